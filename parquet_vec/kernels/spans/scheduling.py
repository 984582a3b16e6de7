"""Divides spans among tasks, and estimates the scratch that a task needs."""

from __future__ import annotations

from parquet_vec.kernels.runtime.jit import Input, Output, brief_kernel, helper
from parquet_vec.kernels.runtime.memory import (
    choose,
    copy_bytes,
    fill_bytes,
    greatest,
    least,
    load_i64,
    store_i64,
)
from parquet_vec.kernels.runtime.rows import Rows
from parquet_vec.kernels.snappy.lanes import LANES
from parquet_vec.kernels.spans.listing import WORK_OF_CHUNK
from parquet_vec.kernels.tables import MOST_CLAIMED, PAGE_BYTES, SPAN_BYTES, Leaf, Span
from parquet_vec.kernels.tasks.state import Task

SNAPPY, ZSTD = 1, 6
_USUAL_PAGE = 2 << 10
_USUAL_DICTIONARY = 1 << 20


@brief_kernel
def sort_spans(spans: Rows[Span], ranks: Input, starts: Output, ordered: Rows[Span]) -> None:
    """Copy spans in order of their leaves' ranks, and otherwise in their own order.

    `ranks` has an int64 for each leaf, or is None for the leaves' own numbers. `starts` is scratch for
    counting, with an int64 for each possible rank and one more.
    """
    fill_bytes(starts.start, 0, starts.end - starts.start)
    for span in spans:
        rank = load_i64(ranks.start, span.leaf) if ranks.start else span.leaf
        store_i64(starts.start, rank + 1, load_i64(starts.start, rank + 1) + 1)
    for address in range(starts.start + 8, starts.end, 8):
        store_i64(address, 0, load_i64(address) + load_i64(address - 8))
    for span in spans:
        rank = load_i64(ranks.start, span.leaf) if ranks.start else span.leaf
        copy_bytes(ordered[load_i64(starts.start, rank)].at, span.at, SPAN_BYTES)
        store_i64(starts.start, rank, load_i64(starts.start, rank) + 1)


@helper
def _fewest_spans(spans: Rows[Span], first: int, threads: int) -> int:
    """Return how many spans the task that starts at `first` should have at least.

    Snappy needs a span for each lane, unless that would leave another thread none of the leaf's spans.
    """
    if spans[first].prefix_bytes:  # such spans may take far more memory than their pages do
        return 1
    left = 0
    for row in range(first, least(first + LANES * threads, spans.size)):
        left += spans[row].leaf == spans[first].leaf
    return choose(spans[first].codec == SNAPPY, least(LANES, (left + threads - 1) // threads), 1)


@helper
def pages_to_expect(spans: int, stored_bytes: int) -> int:
    """Guess the rows that a task's page table needs."""
    return 2 * spans + least(stored_bytes // _USUAL_PAGE, 512) + 1


@helper
def _scratch_to_expect(span: Span, leaf: Leaf) -> int:
    """Estimate the scratch that a span takes, apart from its stored bytes and the page table."""
    entries = least(span.entry_stop - span.entry, MOST_CLAIMED)
    size = WORK_OF_CHUNK + (entries >> 2)
    if span.codec:
        size += span.full_size
    values = least(entries * least(leaf.stored_width + leaf.converted_width, 1 << 16), 4 * span.full_size)
    if span.selection or leaf.is_transformed or leaf.conversion:
        size += values
    elif span.first_data_page:
        size += least(least(values, _USUAL_DICTIONARY), 4 * span.dictionary_size if span.is_cut else values)
    if span.selection or leaf.copies_text:
        size += 8 * entries
    if leaf.max_repetition + leaf.max_definition > 1:
        size += 2 * entries
    return size


@brief_kernel
def list_tasks(
    spans: Rows[Span],
    leaves: Rows[Leaf],
    first_small: int,
    smallest: int,
    usual: int,
    largest: int,
    threads: int,
    tasks: Rows[Task],
) -> tuple[int, int, int, int]:
    """Divide spans among tasks. The last tasks are small, so that the threads end together.

    The spans before `first_small` are in order of leaf. A task takes spans until it has the `usual` work, or
    near the end as little as `smallest`. To fill Snappy's lanes it may go on up to `largest`.

    Return the number of tasks, the most stored bytes that one reads, about the most other scratch that one
    needs, and a bit for each codec that a span has.
    """
    work = codecs = 0
    for span in spans:
        work += span.work
        codecs |= 1 << span.codec
    count = stop = most_stored = most_scratch = 0
    while stop < spans.size:
        task = tasks[count]
        task.first_span = first = stop
        task.work = task.turns_taken = task.waiter = stored = scratch = 0
        task.follows = (
            threads > 1 and first > 0 and (first > first_small or spans[first - 1].leaf == spans[first].leaf)
        )
        fewest = _fewest_spans(spans, first, threads)
        enough = greatest(least(work // (2 * threads), usual), smallest) if threads > 1 else usual
        while stop < spans.size and task.work < (largest if stop - first < fewest else enough):
            task.work += spans[stop].work
            scratch += _scratch_to_expect(spans[stop], leaves[spans[stop].leaf])
            stored += least(spans[stop].stop - spans[stop].start, MOST_CLAIMED)
            stop += 1
        most_stored = greatest(most_stored, stored)
        task.span_count = stop - first
        most_scratch = greatest(most_scratch, scratch + PAGE_BYTES * pages_to_expect(stop - first, task.work))
        work -= task.work
        count += 1
    return count, most_stored, most_scratch, codecs
