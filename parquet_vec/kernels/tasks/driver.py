"""Runs one task, which takes the pages of some spans from their bytes to their leaves' slots.

Every read goes through here. Each step takes the whole page table. Values are decoded back to back and then,
if there are nulls, spread to their slots. A step is loaded when a task first needs it, and one that finds a
fault raises through `check`.
"""

from __future__ import annotations

from parquet_vec.kernels.compute.convert import convert_values
from parquet_vec.kernels.compute.levels import count_entries, follow_rows
from parquet_vec.kernels.encodings.alp import decode as decode_alp
from parquet_vec.kernels.encodings.byte_stream_split import decode as decode_split
from parquet_vec.kernels.encodings.delta import decode as decode_deltas
from parquet_vec.kernels.encodings.delta_binary import read_lengths, view_values
from parquet_vec.kernels.encodings.dictionary_indices import WIDTH_IN_PAGE, decode_indices
from parquet_vec.kernels.encodings.hybrid import decode_booleans as decode_boolean_runs
from parquet_vec.kernels.encodings.hybrid import decode_levels, decode_validity
from parquet_vec.kernels.encodings.plain import decode_binary, decode_booleans, decode_fixed
from parquet_vec.kernels.pages.picking import (
    find_loose_text,
    look_up_indices,
    move_loose_text,
    pick_indices,
    pick_values,
)
from parquet_vec.kernels.pages.sections import (
    HAS_BIT_LEVELS,
    HAS_BYTE_LEVELS,
    HAS_CHECKSUMS,
    HAS_CONVERSION,
    HAS_KEPT_INDICES,
    HAS_LOOSE_TEXT,
    HAS_SELECTION,
    HAS_SHARED_DICTIONARY,
    HAS_SKIPPED,
    HAS_TRANSFORMED,
    HAS_V1_LEVELS,
    find_v1_levels,
    give_scratch,
    survey_pages,
)
from parquet_vec.kernels.pages.slots import append_slots, fill_slots, link_dictionaries
from parquet_vec.kernels.rows.selection import select_entries, select_slots
from parquet_vec.kernels.runtime.jit import helper, kernel
from parquet_vec.kernels.runtime.memory import buffer_at
from parquet_vec.kernels.tables import (
    ALP,
    BOOLEANS,
    DELTA,
    DELTA_LENGTHS,
    DELTA_PREFIXES,
    FIXED,
    FIXED_PREFIXES,
    INDICES,
    PREFIXED,
    RUNS,
    SPLIT,
)
from parquet_vec.kernels.tasks.mapping import settle_verdicts, transform_leaves
from parquet_vec.kernels.tasks.memory import (
    give_back_text,
    keep_dictionaries,
    place_text,
    scratch_buffer,
    take_scratch,
)
from parquet_vec.kernels.tasks.rare_steps import (
    decode_shared_prefixes,
    drop_skipped_levels,
    drop_skipped_values,
    rewrite_old_levels,
)
from parquet_vec.kernels.tasks.reading import decompress_pages, read_pages, verify_checksums
from parquet_vec.kernels.tasks.state import Worker, check, leaves_of, library_of, pages_of, run_at, spans_of
from parquet_vec.kernels.tasks.turns import DICTIONARIES_TURN, ONLY_TURN, SLOTS_TURN, end_turn, wait_for_turn

_HAS_TEXT = 1 << PREFIXED | 1 << DELTA_LENGTHS | 1 << DELTA_PREFIXES
_NEEDS_DICTIONARIES_TURN = 1 << INDICES | HAS_SHARED_DICTIONARY | HAS_TRANSFORMED


@kernel
def run_task(worker: Worker) -> None:
    """Append the wanted rows of the worker's spans to their leaves."""
    read_pages(worker)
    _give_memory(worker)
    if worker.needs & HAS_CHECKSUMS and run_at(worker.run).verifies_checksums:
        verify_checksums(worker)
    if worker.needs & HAS_V1_LEVELS:  # they are compressed along with the values
        decompress_pages(worker, False)
        _find_v1_levels(worker)
    _decode_levels(worker)

    wait_for_turn(worker, SLOTS_TURN)
    nulls = _append_slots(worker)
    end_turn(worker, SLOTS_TURN if worker.needs & _NEEDS_DICTIONARIES_TURN else ONLY_TURN)

    if not worker.needs & HAS_V1_LEVELS:
        decompress_pages(worker, True)
    _decode_values(worker)
    _pick_and_convert_values(worker)

    if worker.needs & _NEEDS_DICTIONARIES_TURN:
        wait_for_turn(worker, DICTIONARIES_TURN)
        _link_dictionaries(worker)
        end_turn(worker, DICTIONARIES_TURN)

    _decode_indices(worker)
    if nulls or worker.needs & HAS_TRANSFORMED:
        library = library_of(worker)
        fill_slots(pages_of(worker), leaves_of(worker), buffer_at(library.moves, library.moves_size))


@helper
def _give_memory(worker: Worker) -> None:
    """Find which steps the pages need, and give each the scratch or text buffer that it is decoded in."""
    pages, leaves = pages_of(worker), leaves_of(worker)
    worker.needs, worker.codecs = survey_pages(pages, spans_of(worker), leaves)
    bodies, levels, values = give_scratch(pages, leaves, 0, 0, 0)
    give_scratch(
        pages,
        leaves,
        take_scratch(worker, bodies),
        take_scratch(worker, levels),
        take_scratch(worker, values),
    )
    if worker.needs & _HAS_TEXT:
        place_text(worker)


@helper
def _find_v1_levels(worker: Worker) -> None:
    has_old_levels = find_v1_levels(pages_of(worker), leaves_of(worker))
    check(worker, has_old_levels)
    if has_old_levels:
        rewrite_old_levels(worker)


@helper
def _decode_levels(worker: Worker) -> None:
    """Count each page's values, slots and rows, and find which of them are wanted."""
    pages, leaves = pages_of(worker), leaves_of(worker)
    if worker.needs & HAS_SKIPPED:
        drop_skipped_levels(worker)
    if worker.needs & HAS_BIT_LEVELS:
        check(worker, decode_validity(pages))
    if worker.needs & HAS_BYTE_LEVELS:
        check(worker, decode_levels(pages, leaves))
        count_entries(pages, leaves)
    if worker.needs & HAS_SELECTION:
        select_slots(pages)


@helper
def _append_slots(worker: Worker) -> int:
    """Append the pages' slots to their leaves, and return the number of nulls.

    A list's rows are selected only now, since where a page's rows start depends on all the pages before it.
    """
    pages, leaves = pages_of(worker), leaves_of(worker)
    if worker.needs & HAS_BYTE_LEVELS:
        check(worker, follow_rows(pages, spans_of(worker), leaves))
        if worker.needs & HAS_SELECTION:
            select_entries(pages, leaves)
    data_pages, nulls = append_slots(pages, leaves)
    check(worker, data_pages)
    worker.pages_decoded += data_pages
    return nulls


@helper
def _decode_values(worker: Worker) -> None:
    """Decode the dictionaries, and the data pages that do not index one. Each decoder takes its own pages."""
    pages = pages_of(worker)
    needs = worker.needs
    if needs & HAS_SKIPPED:
        drop_skipped_values(worker)
    if needs & 1 << BOOLEANS:
        check(worker, decode_booleans(pages))
    if needs & 1 << FIXED:
        check(worker, decode_fixed(pages))
    if needs & 1 << PREFIXED:
        check(worker, decode_binary(pages))
    if needs & 1 << RUNS:
        check(worker, decode_boolean_runs(pages))
    if needs & 1 << DELTA:
        check(worker, decode_deltas(pages))
    if needs & 1 << DELTA_LENGTHS:
        check(worker, read_lengths(pages, DELTA_LENGTHS, buffer_at(0, 0)))
        check(worker, view_values(pages, DELTA_LENGTHS))
    if needs & 1 << DELTA_PREFIXES:
        decode_shared_prefixes(worker, DELTA_PREFIXES)
    if needs & 1 << FIXED_PREFIXES:
        decode_shared_prefixes(worker, FIXED_PREFIXES)
    if needs & 1 << SPLIT:
        check(worker, decode_split(pages))
    if needs & 1 << ALP:
        check(worker, decode_alp(pages))
    if needs & _HAS_TEXT:
        give_back_text(worker)


@helper
def _pick_and_convert_values(worker: Worker) -> None:
    """Keep the wanted values, and convert and transform them as far as that needs no earlier task."""
    if worker.needs & HAS_SELECTION:
        check(worker, pick_values(pages_of(worker), leaves_of(worker)))
    if worker.needs & HAS_CONVERSION:
        check(worker, convert_values(pages_of(worker), leaves_of(worker)))
    if worker.needs & HAS_TRANSFORMED:
        transform_leaves(worker, False)


@helper
def _link_dictionaries(worker: Worker) -> None:
    """Give each page of indices its transformed dictionary, and hand dictionaries on to later tasks."""
    if worker.needs & HAS_TRANSFORMED:
        transform_leaves(worker, True)
    if worker.needs & HAS_SHARED_DICTIONARY:
        keep_dictionaries(worker)
    link_dictionaries(pages_of(worker), leaves_of(worker))


@helper
def _decode_indices(worker: Worker) -> None:
    """Look up the wanted indices, and copy the wanted text out of private pages."""
    pages, leaves = pages_of(worker), leaves_of(worker)
    if worker.needs & HAS_TRANSFORMED:
        settle_verdicts(worker)
    if worker.needs & 1 << INDICES:
        check(worker, decode_indices(pages, WIDTH_IN_PAGE))
    if not worker.needs & (HAS_KEPT_INDICES | HAS_LOOSE_TEXT):
        return
    used_entries = pick_indices(pages, leaves)
    check(worker, used_entries)
    if worker.needs & HAS_LOOSE_TEXT:
        find_loose_text(pages, leaves, scratch_buffer(worker, used_entries))
        place_text(worker)
        move_loose_text(pages)
        give_back_text(worker)
    look_up_indices(pages, leaves)
