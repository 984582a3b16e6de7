"""The steps of a task that few files need. Each is a kernel of its own, so that the others do not load it."""

from __future__ import annotations

from parquet_vec.kernels.encodings.delta_binary import (
    find_first_prefixes,
    join,
    measure,
    read_lengths,
    view_values,
)
from parquet_vec.kernels.encodings.legacy import rewrite_levels
from parquet_vec.kernels.pages.portions import SECTION_GROWTH, drop_levels, drop_values
from parquet_vec.kernels.runtime.jit import kernel
from parquet_vec.kernels.tables import DELTA_PREFIXES
from parquet_vec.kernels.tasks.memory import place_text, scratch_buffer
from parquet_vec.kernels.tasks.state import CARRY_VALUES, Worker, ask, check, leaves_of, pages_of


@kernel
def rewrite_old_levels(worker: Worker) -> None:
    """Rewrite BIT_PACKED levels in the hybrid encoding."""
    size = 0
    for page in pages_of(worker):
        if page.plan.level_form:
            size += 3 * page.header.stored_count + 32
    rewrite_levels(pages_of(worker), leaves_of(worker), scratch_buffer(worker, size))


@kernel
def drop_skipped_levels(worker: Worker) -> None:
    """Make the levels of each portion of a page start at the portion's first entry."""
    size = 0
    for page in pages_of(worker):
        if page.plan.skipped:
            size += page.memory.repetitions_end - page.memory.repetitions + SECTION_GROWTH
            size += page.memory.definitions_end - page.memory.definitions + SECTION_GROWTH
    check(worker, drop_levels(pages_of(worker), leaves_of(worker), scratch_buffer(worker, size)))


@kernel
def drop_skipped_values(worker: Worker) -> None:
    """Make the encoded values of each portion of a page start at the portion's first value."""
    size = 0
    for page in pages_of(worker):
        if page.counts.skipped_values:
            size += page.memory.values_end - page.memory.values + SECTION_GROWTH
    check(worker, drop_values(pages_of(worker), scratch_buffer(worker, size)))


@kernel
def decode_shared_prefixes(worker: Worker, decoder: int) -> None:
    """Decode DELTA_BYTE_ARRAY pages, whose size is known only once their lengths are."""
    pages = pages_of(worker)
    first_prefixes, portion_bytes = find_first_prefixes(pages, decoder)
    carried_bytes = ask(worker, CARRY_VALUES, decoder, 0) if first_prefixes else 0
    check(worker, read_lengths(pages, decoder, scratch_buffer(worker, portion_bytes + carried_bytes)))
    largest = measure(pages, decoder)
    check(worker, largest)
    if decoder == DELTA_PREFIXES:
        place_text(worker)
        join(pages, decoder, scratch_buffer(worker, 0))
        check(worker, view_values(pages, decoder))
    else:
        join(pages, decoder, scratch_buffer(worker, largest))
