"""Chooses the spans that a scan decodes in its next step, and adds up the memory that they need."""

from __future__ import annotations

from parquet_vec.kernels.runtime.jit import Input, Output, brief_kernel, helper
from parquet_vec.kernels.runtime.memory import choose, greatest, least, load_i64, load_u8, store_i64
from parquet_vec.kernels.runtime.rows import Row, Rows
from parquet_vec.kernels.spans.listing import WORK_OF_CHUNK
from parquet_vec.kernels.tables import MOST_CLAIMED, Leaf, Span

_SPARE_TEXT = 4 << 10


class Cursor(Row):
    """The part of `by_leaf`, a list of the spans' rows in order of leaf, that one leaf has yet to decode."""

    next: int
    stop: int


@brief_kernel
def start_cursors(spans: Rows[Span], by_leaf: Output, cursors: Rows[Cursor]) -> None:
    """Write the spans' rows to the int64 `by_leaf` in order of leaf, and give each cursor its part."""
    for cursor in cursors:
        cursor.stop = 0
    for span in spans:
        cursors[span.leaf].stop += 1
    total = 0
    for cursor in cursors:
        count = cursor.stop
        cursor.next = cursor.stop = total
        total += count
    for row in range(spans.size):
        cursor = cursors[spans[row].leaf]
        store_i64(by_leaf.start, cursor.stop, row)
        cursor.stop += 1


@brief_kernel
def pop_spans(
    spans: Rows[Span],
    by_leaf: Input,
    cursors: Rows[Cursor],
    leaves: Rows[Leaf],
    failed: Input,
    rows: int,
    doubles: int,
    step_entries: int,
    popped: Output,
) -> int:
    """Take each leaf's next spans until it would hold `rows` rows, and return how many spans that takes.

    Their rows in `spans` are written to `popped` as int64. A leaf whose byte in `failed` is set takes none.

    If `doubles` is set, a repeated leaf that lacks rows takes at least as many entries as it holds. If
    `step_entries` is not zero, it stops at that many entries, or at as many as it holds if that is more.
    """
    count = 0
    for number in range(leaves.size):
        leaf = leaves[number]
        cursor = cursors[number]
        missing = rows - leaf.rows + leaf.taken_rows + leaf.is_open
        held = leaf.entries - leaf.taken_entries
        if missing <= 0 or load_u8(failed.start, number):
            continue
        entries = 0
        fewest = 0
        most = 1 << 62
        if leaf.max_repetition:
            # The rows in a list's pages are only a guess, and falling short costs a copy of those before.
            missing += (missing >> 4) + 1
            fewest = held * doubles
            most = choose(step_entries, greatest(held, step_entries), most)
        while cursor.next < cursor.stop and (missing > 0 or entries < fewest) and entries < most:
            span = spans[load_i64(by_leaf.start, cursor.next)]
            store_i64(popped.start, count, load_i64(by_leaf.start, cursor.next))
            missing -= least(span.wanted, MOST_CLAIMED)
            entries += least(span.entry_stop - span.entry, MOST_CLAIMED)
            count += 1
            cursor.next += 1
    return count


@helper
def _text_to_expect(span: Span) -> int:
    """Estimate, generously, the bytes that a span of text takes in its leaf's text buffers."""
    if not span.selection:
        return span.full_size
    rows = span.chunk_rows
    if span.is_cut and span.row >= 0 and span.row_stop >= 0:
        rows = span.row_stop - span.row
    elif span.is_cut:
        rows = least(span.entry_stop - span.entry, rows)
    share = 1.25 * least(span.wanted, rows) / greatest(rows, 1)
    return least(span.full_size, int(share * span.full_size) + _SPARE_TEXT)


@brief_kernel
def tally(spans: Rows[Span], leaves: Rows[Leaf]) -> tuple[int, int]:
    """Add up, in each leaf's row, the capacity, text and work that its spans need.

    Return the work of all the spans, and the row of the first that has a fault, or -1.
    """
    for leaf in leaves:
        leaf.capacity = leaf.entries - leaf.taken_entries
        leaf.page_bytes = 0
        leaf.work = 0
        leaf.spans = 0
    work = 0
    faulty = -1
    for index in range(spans.size - 1, -1, -1):
        span = spans[index]
        leaf = leaves[span.leaf]
        if span.status:
            faulty = index
        else:
            entries = span.entry_stop - span.entry if leaf.max_repetition else span.wanted
            leaf.capacity = least(leaf.capacity + entries, 1 << 62)
        leaf.page_bytes += _text_to_expect(span)
        leaf.spans += 1
        leaf.work += span.work
        work += span.work
    return work, faulty


@brief_kernel
def dictionary_bytes_to_expect(spans: Rows[Span], leaves: Rows[Leaf]) -> int:
    """Estimate, generously, the bytes of the decoded dictionaries that must outlive their tasks."""
    size = 0
    for span in spans:
        if span.dictionary_size:
            leaf = leaves[span.leaf]
            # A value of four bytes or more becomes a slot, and its text may be kept too.
            growth = 1 + leaf.width // (4 if leaf.has_views or leaf.is_transformed else leaf.stored_width)
            size = least(size + least(growth, 16) * span.dictionary_size + WORK_OF_CHUNK, MOST_CLAIMED)
    return size
