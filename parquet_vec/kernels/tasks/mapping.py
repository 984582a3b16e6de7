"""The steps for leaves whose slots get something other than their stored values.

A leaf may be recast, mapped to a filter's verdicts, or mapped to dictionary codes. Only its dictionary
entries and its wanted plain values are transformed, and its indices then look up the results. Kernels do that
if the leaf has a `mapper`, and otherwise Python does.
"""

from __future__ import annotations

from parquet_vec.kernels.compute.compare import Term, test_values
from parquet_vec.kernels.compute.gather import take
from parquet_vec.kernels.compute.intern import (
    SLOTS_PER_VALUE,
    VALUES_PER_STEP,
    intern,
    same_bytes,
    same_views,
)
from parquet_vec.kernels.pages.picking import move_loose_text
from parquet_vec.kernels.rows.selection import list_flags, number_positions
from parquet_vec.kernels.runtime.flow import stack_space
from parquet_vec.kernels.runtime.jit import Output, helper, kernel
from parquet_vec.kernels.runtime.memory import (
    Address,
    buffer_at,
    copy_bytes,
    fill_bytes,
    least,
    load_u8,
    store_i64,
)
from parquet_vec.kernels.runtime.rows import Row, row_at, rows_at
from parquet_vec.kernels.tables import INDICES, NO_DECODER, TO_CODES, TO_VERDICTS, Leaf, Page
from parquet_vec.kernels.tasks.memory import give_back_text, place_text, take_scratch
from parquet_vec.kernels.tasks.state import (
    GROW_MAPPER,
    TRANSFORM,
    Worker,
    ask,
    leaves_of,
    pages_at,
    pages_of,
    spans_of,
)
from parquet_vec.kernels.text.views import count_outside


class Filter(Row):
    """The `mapper` of a leaf that is mapped to verdicts."""

    terms: Address
    term_count: int
    """The address and the length of its table of `Term`s."""
    keeps_values: int
    """Whether the values that pass are kept. A verdict is then an int32: the place of its value, or zero."""
    kept: Address
    kept_count: int
    kept_capacity: int
    """The array of the kept values, how many it holds, and how many it has space for."""


class Dictionary(Row):
    """The `mapper` of a leaf that is mapped to codes: the arrays of a `DictionaryBuffer`, and their use."""

    width: int
    has_views: int
    values: Address
    size: int
    """The array of its distinct values, and their number."""
    text: Address
    text_size: int
    """The buffer of its long values, and the bytes of it that are in use."""
    table: Address
    """The hash table. If this is zero, the values are one dictionary page, which others may only repeat."""
    table_slots: int
    seed: int
    values_capacity: int
    text_capacity: int
    """The bytes that `values` and `text` have space for."""
    most_bytes: int
    """Python is asked once the dictionary takes more memory than this, since it may have passed a limit."""
    bytes_hashed: int
    merges: int
    """Counts for the read's statistics: the bytes hashed, and the dictionary pages merged."""


_BYTE_ARRAY = 6
_filter_at = row_at(Filter)
_dictionary_at = row_at(Dictionary)
_terms_at = rows_at(Term)
_one_address = stack_space(8)
_another_address = stack_space(8)


@helper
def _end_of_leaf(worker: Worker, first: int) -> int:
    """Return the row after the last page that has the same leaf as the page in row `first`."""
    pages = pages_of(worker)
    stop = first + 1
    while stop < pages.size and pages[stop].leaf == pages[first].leaf:
        stop += 1
    return stop


@helper
def _only_buffer(buffer: int, space: int) -> Output:
    """Return the `addresses` for views that all point into one buffer, as those of a private page do.

    `space` is the address of a word that can hold them.
    """
    store_i64(space, 0, buffer)
    return buffer_at(space, 8)


@kernel
def _pick_passing_values(worker: Worker, page: Page, verdicts: int) -> None:
    """Copy the values that pass to scratch, and ask for a text buffer for the long ones."""
    count = page.counts.picked
    width = page.found.width
    page.memory.positions = take_scratch(worker, 4 * count)
    page.found.passed = list_flags(buffer_at(verdicts, count), buffer_at(page.memory.positions, 4 * count))
    size = page.found.passed * width
    page.found.passing = take_scratch(worker, size)
    values = buffer_at(page.found.decoded, count * width)
    positions = buffer_at(page.memory.positions, 4 * page.found.passed)
    take(values, width, positions, page.found.passed, buffer_at(page.found.passing, size))
    leaf = leaves_of(worker)[page.leaf]
    if leaf.physical_type == _BYTE_ARRAY and not leaf.conversion:
        page.memory.text_bytes = count_outside(buffer_at(page.found.passing, size))
    if page.memory.text_bytes:
        page.found.loose = page.found.passing
        page.found.loose_count = page.found.passed
        page.found.has_long = 1
        page.plan.is_private = 0


@kernel
def _test_page(worker: Worker, page: Page, test: Filter) -> None:
    """Replace a page's values with their verdicts."""
    verdicts = take_scratch(worker, page.counts.picked)
    values = buffer_at(page.found.decoded, page.counts.picked * page.found.width)
    addresses = _only_buffer(page.memory.buffer, _one_address())
    terms = _terms_at(test.terms, test.term_count)
    test_values(terms, values, addresses, buffer_at(verdicts, page.counts.picked))
    if test.keeps_values:
        _pick_passing_values(worker, page, verdicts)
    page.found.decoded = verdicts


@kernel
def _keep_values(worker: Worker, row: int, test: Filter) -> None:
    """Append a page's passing values to those that are kept, and make their places its verdicts."""
    page = pages_of(worker)[row]
    if test.kept_count + page.found.passed > test.kept_capacity:
        ask(worker, GROW_MAPPER, row, 0)
    width = page.found.width
    copy_bytes(test.kept + test.kept_count * width, page.found.passing, page.found.passed * width)
    page.found.decoded = take_scratch(worker, 4 * page.counts.picked)
    positions = buffer_at(page.memory.positions, 4 * page.found.passed)
    number_positions(positions, test.kept_count, buffer_at(page.found.decoded, 4 * page.counts.picked))
    test.kept_count += page.found.passed


@helper
def _transform_at_once(worker: Worker, first: int, stop: int, leaf: Leaf) -> None:
    """Test or recast the pages from `first` to `stop`, of one leaf. This need not wait for earlier tasks."""
    pages = pages_of(worker)
    if leaf.mapping == TO_VERDICTS and leaf.mapper:
        for row in range(first, stop):
            if pages[row].plan.decoder != INDICES:
                _test_page(worker, pages[row], _filter_at(leaf.mapper))
        if _filter_at(leaf.mapper).keeps_values:
            place_text(worker)
            move_loose_text(pages_at(pages[first].at, stop - first))
            give_back_text(worker)
    elif leaf.is_transformed and leaf.mapping != TO_CODES:
        ask(worker, TRANSFORM, first, stop)


@helper
def _repeats_dictionary(page: Page, dictionary: Dictionary) -> int:
    """Return whether a page is a dictionary with exactly the values of `dictionary`, in the same order."""
    if not page.plan.is_dictionary or page.counts.picked != dictionary.size:
        return 0
    size = dictionary.size * dictionary.width
    if not dictionary.has_views:
        return same_bytes(page.found.decoded, dictionary.values, size)
    own_text = _only_buffer(page.memory.buffer, _one_address())
    held_text = _only_buffer(dictionary.text, _another_address())
    return same_views(
        buffer_at(page.found.decoded, size), own_text, buffer_at(dictionary.values, size), held_text
    )


@helper
def _has_space(dictionary: Dictionary, count: int, text_size: int) -> int:
    """Return whether so many values, with so much long text, would fit if they were all new."""
    size = dictionary.size + count
    if (
        size * dictionary.width > dictionary.values_capacity
        or size * SLOTS_PER_VALUE > dictionary.table_slots
    ):
        return 0
    return 1 if dictionary.text_size + text_size <= dictionary.text_capacity else 0


@kernel
def _merge_page(worker: Worker, row: int, dictionary: Dictionary) -> None:
    """Replace a page's values with their codes, and add those that are new to the dictionary."""
    page = pages_of(worker)[row]
    width = dictionary.width
    codes = take_scratch(worker, 4 * page.counts.picked)
    addresses = _only_buffer(page.memory.buffer, _one_address()) if dictionary.has_views else buffer_at(0, 0)
    for first in range(0, page.counts.picked, VALUES_PER_STEP):
        count = least(page.counts.picked - first, VALUES_PER_STEP)
        values = buffer_at(page.found.decoded + first * width, count * width)
        text_size = count_outside(values) if dictionary.has_views else 0
        if not _has_space(dictionary, count, text_size):
            ask(worker, GROW_MAPPER, row, text_size)
        table = buffer_at(dictionary.table, 8 * dictionary.table_slots)
        distinct = buffer_at(dictionary.values, dictionary.values_capacity)
        text = buffer_at(dictionary.text, dictionary.text_capacity)
        dictionary.size, dictionary.text_size, hashed = intern(
            values, addresses, width, table, dictionary.seed, distinct, dictionary.size,
            text, dictionary.text_size, False, buffer_at(codes + 4 * first, 4 * count),
        )  # fmt: skip
        dictionary.bytes_hashed += hashed
        if dictionary.size * (width + 8 * SLOTS_PER_VALUE) + dictionary.text_size > dictionary.most_bytes:
            ask(worker, GROW_MAPPER, row, 0)
    dictionary.merges += page.plan.is_dictionary
    page.found.decoded = codes


@kernel
def _map_to_codes(worker: Worker, first: int, stop: int, leaf: Leaf) -> None:
    """Map some pages of a leaf to codes. Python maps the rest, from the first page that kernels cannot."""
    for row in range(first, stop):
        page = pages_of(worker)[row]
        dictionary = _dictionary_at(leaf.mapper)
        if leaf.mapper and page.plan.decoder == INDICES:
            continue
        if leaf.mapper and dictionary.table:
            _merge_page(worker, row, dictionary)
        elif leaf.mapper and _repeats_dictionary(page, dictionary):
            page.found.decoded = 0  # each index is its own code
        else:
            ask(worker, TRANSFORM, row, stop)
            return


@helper
def _transform_in_turn(worker: Worker, first: int, stop: int, leaf: Leaf) -> None:
    """Map some pages of a leaf to codes, or keep the values that pass its filter.

    Tasks do this in file order, so that the result does not depend on the threads.
    """
    if leaf.mapping == TO_CODES:
        _map_to_codes(worker, first, stop, leaf)
    elif leaf.mapper and _filter_at(leaf.mapper).keeps_values:
        for row in range(first, stop):
            if pages_of(worker)[row].plan.decoder != INDICES:
                _keep_values(worker, row, _filter_at(leaf.mapper))


@kernel
def transform_leaves(worker: Worker, is_in_turn: int) -> None:
    """Transform the task's pages, a leaf at a time. A task calls this before its turn, and then in it."""
    pages = pages_of(worker)
    first = 0
    while first < pages.size:
        stop = _end_of_leaf(worker, first)
        leaf = leaves_of(worker)[pages[first].leaf]
        if is_in_turn:
            _transform_in_turn(worker, first, stop, leaf)
        else:
            _transform_at_once(worker, first, stop, leaf)
        first = stop


@kernel
def settle_verdicts(worker: Worker) -> None:
    """Give failing verdicts, without decoding, to each page whose dictionary has no entry that passes.

    This applies to leaves that have `skips_unmatched`. The span of any other data page that is mapped to
    verdicts is marked as `is_tested`.
    """
    table = passes = 0
    for page in pages_of(worker):
        leaf = leaves_of(worker)[page.leaf]
        if leaf.mapping != TO_VERDICTS or page.plan.is_dictionary:
            continue
        if leaf.skips_unmatched and page.plan.decoder == INDICES and page.found.table_size:
            if page.found.table != table:
                table = page.found.table
                passes = position = 0
                while position < page.found.table_size * page.found.width and not passes:
                    passes = load_u8(table, position)
                    position += 1
            if not passes:
                fill_bytes(page.counts.target, 0, page.counts.slots * page.found.width)
                page.plan.decoder = NO_DECODER
                page.found.decoded = page.counts.target
                page.counts.picked = page.counts.slots
                worker.pages_decoded -= 1
                continue
        spans_of(worker)[page.span].is_tested = 1
