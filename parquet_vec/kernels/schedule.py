"""Which spans a stream's step takes, and which of those each task takes."""

from __future__ import annotations

from parquet_vec.kernels.runtime.jit import Input, Output, brief_kernel, helper
from parquet_vec.kernels.runtime.memory import choose, greatest, least, load_i64, load_u8, store_i64
from parquet_vec.kernels.runtime.rows import Row, Rows
from parquet_vec.kernels.snappy_lanes import LANES
from parquet_vec.kernels.tables import MOST_CLAIMED, Leaf, Span

_SNAPPY = 1


class Cursor(Row):
    """A leaf's waiting spans, as places in a list that has the rows of all spans, by leaf."""

    next: int
    stop: int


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
    """List the next spans of each leaf that has not `failed`, until it would have `rows`. Return how many.

    A repeated leaf takes at least as many entries as it holds if it `doubles`. Given `step_entries`, it
    takes about that many at most, or as many as it holds.
    """
    count = 0
    for number in range(leaves.size):
        leaf, cursor = leaves[number], cursors[number]
        missing, held = rows - leaf.rows + leaf.taken_rows + leaf.is_open, leaf.entries - leaf.taken_entries
        if missing <= 0 or load_u8(failed.start, number):
            continue
        entries, fewest, most = 0, 0, 1 << 62
        if leaf.max_repetition:
            # The rows in a list's pages are only a guess, and falling short costs a copy of those before.
            missing, fewest = missing + (missing >> 4) + 1, held * doubles
            most = choose(step_entries, greatest(held, step_entries), most)
        while cursor.next < cursor.stop and (missing > 0 or entries < fewest) and entries < most:
            span = spans[load_i64(by_leaf.start, cursor.next)]
            store_i64(popped.start, count, load_i64(by_leaf.start, cursor.next))
            missing -= least(span.wanted, MOST_CLAIMED)
            entries += least(span.entry_stop - span.entry, MOST_CLAIMED)
            count, cursor.next = count + 1, cursor.next + 1
    return count


@helper
def _fewest_spans(spans: Rows[Span], first: int, threads: int) -> int:
    """Snappy wants a span for each lane, unless that would leave another thread none of the leaf's."""
    if spans[first].prefix_bytes:  # such spans may take far more memory than their pages do
        return 1
    left = 0
    for row in range(first, least(first + LANES * threads, spans.size)):
        left += spans[row].leaf == spans[first].leaf
    return choose(spans[first].codec == _SNAPPY, least(LANES, (left + threads - 1) // threads), 1)


@brief_kernel
def end_tasks(
    spans: Rows[Span], work: int, smallest: int, usual: int, largest: int, threads: int, stops: Output
) -> int:
    """Write the row at which each task ends, and return how many tasks there are.

    The last ones are small, so that the threads end together.
    """
    count = stop = 0
    while stop < spans.size:
        first, done, fewest = stop, 0, _fewest_spans(spans, stop, threads)
        enough = choose(threads > 1, greatest(least(work // (2 * threads), usual), smallest), usual)
        while stop < spans.size and done < choose(stop - first < fewest, largest, enough):
            stop, done = stop + 1, done + spans[stop].work
        store_i64(stops.start, count, stop)
        count, work = count + 1, work - done
    return count
