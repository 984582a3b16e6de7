"""Gives each page of a page table its memory, and finds its sections, in which V1 and V2 look the same."""

from __future__ import annotations

from parquet_vec.kernels.pages.headers import BIT_PACKED, DATA_PAGE, RLE
from parquet_vec.kernels.runtime.faults import BAD_LEVEL_ENCODING, BAD_LEVELS_LENGTH, fault
from parquet_vec.kernels.runtime.jit import Input, Output, brief_kernel, helper, kernel
from parquet_vec.kernels.runtime.memory import (
    bit_length,
    choose,
    copy_bytes,
    least,
    load_u32,
    store_i64,
)
from parquet_vec.kernels.runtime.rows import Rows
from parquet_vec.kernels.tables import (
    BIT_LEVELS,
    DELTA_LENGTHS,
    FIXED,
    FIXED_PREFIXES,
    INDICES,
    Leaf,
    Page,
    Span,
    keeps_levels,
    report,
)
from parquet_vec.kernels.text.views import origin_of

# What the pages of a table call for. The low bits are those of their decoders.
HAS_BIT_LEVELS, HAS_BYTE_LEVELS, HAS_V1_LEVELS = (1 << bit for bit in range(16, 19))
HAS_CHECKSUMS, HAS_SELECTION, HAS_TRANSFORMED, HAS_SHARED_DICTIONARY = (1 << bit for bit in range(20, 24))
HAS_CONVERSION, HAS_KEPT_INDICES, HAS_LOOSE_TEXT, HAS_SKIPPED = (1 << bit for bit in range(24, 28))
LEAST_CHECKSUM = -(1 << 31)
"""A checksum below this is absent."""

_LARGEST_SCRATCH = 1 << 56  # no allocation succeeds, and adding a page's size cannot overflow
_LARGEST_TEXT_BUFFER = 1 << 30  # an offset in a view has 31 bits


@helper
def bitmap_bytes(bits: int) -> int:
    """The bytes of a bitmap that is written a word at a time."""
    return (bits >> 3) + 16


@helper
def positions_bytes(count: int) -> int:
    """The bytes of a list of positions that is written eight at a time."""
    return 4 * count + 32


@helper
def _is_of_chunk(page: Page, other: Page) -> int:
    return 1 if page.leaf == other.leaf and page.row_group_id == other.row_group_id else 0


@kernel
def measure_scratch(pages: Rows[Page], spans: Rows[Span], leaves: Rows[Leaf]) -> tuple[int, ...]:
    """Lay out scratch for the pages, as offsets. Return what they call for, their codecs, and three sizes."""
    needs = codecs = bodies = levels = scratch = shared = 0
    dictionary = pages[0]
    for page in pages:
        leaf, span, count = leaves[page.leaf], spans[page.span], page.count
        is_data = page.is_dictionary == 0
        page.selection = choose(is_data & (leaf.max_repetition > 0), span.selection, page.selection)
        page.level_form = is_data * ((leaf.max_definition > 0) + keeps_levels(leaf))
        page.width, page.is_text = leaf.stored_width, leaf.is_text
        page.present = page.entries = page.rows = page.slots = page.picked = count
        page.repetitions = page.stored
        page.repetitions_end = page.definitions = page.stored + page.repetition_size
        page.definitions_end = page.definitions + page.definition_size

        size = page.full_size - page.repetition_size - page.definition_size
        has_indices = page.decoder == INDICES
        is_copied = choose(
            page.selection | page.is_dictionary | has_indices | span.skipped | span.left, leaf.copies_text, 0
        )
        page.is_private = is_copied | leaf.is_transformed | leaf.conversion != 0
        page.keeps_indices = has_indices & (page.selection | is_copied != 0)
        is_text_of_result = (page.decoder >= DELTA_LENGTHS) & (page.is_private == leaf.is_transformed)
        page.text_bytes = choose(is_text_of_result, size, 0)
        page.body, bodies = bodies, bodies + choose(page.codec, size - page.text_bytes, 0)
        page.levels, levels = levels, levels + choose(page.level_form > BIT_LEVELS, 2 * count, 0)
        # A selection leaves a second bitmap, and positions; indices wait behind those to be picked.
        page.validity = levels
        levels += choose(page.level_form, bitmap_bytes(count), 0) << (page.selection != 0)
        page.positions = levels
        levels += choose(
            page.selection | page.keeps_indices, positions_bytes(count) + 4 * count * has_indices, 0
        )
        has_lengths = (page.decoder >= FIXED_PREFIXES) & (page.decoder <= DELTA_LENGTHS)
        page.lengths, levels = levels, levels + choose(has_lengths, 8 * count, 0)
        needs_scratch = choose(
            has_indices, 0, page.is_dictionary | page.selection | leaf.is_transformed | leaf.conversion
        )
        size = count * (page.width + leaf.converted_width)
        page.scratch, scratch = scratch, least(scratch + choose(needs_scratch, size, 0), _LARGEST_SCRATCH)
        # Python takes transformed values in one array. All other steps can take plain ones where they lie.
        is_moved = choose(page.selection | leaf.conversion, 0, leaf.is_transformed)
        page.decoded = (page.decoder != FIXED) | is_moved

        if page.is_dictionary:
            dictionary, page.is_shared, shared = page, span.is_cut, shared + span.is_cut
        elif span.ends_indices & dictionary.is_shared and _is_of_chunk(page, dictionary):
            dictionary.is_shared, shared = 0, shared - 1

        is_v1 = (page.kind == DATA_PAGE) & (page.level_form > 0)
        codecs |= 1 << page.codec
        needs |= (
            1 << page.decoder
            | (HAS_BIT_LEVELS >> 1 << page.level_form) * (page.level_form > 0)
            | HAS_V1_LEVELS * is_v1
            | HAS_CHECKSUMS * (page.checksum >= LEAST_CHECKSUM)
            | HAS_SELECTION * (page.selection != 0)
            | HAS_TRANSFORMED * leaf.is_transformed
            | HAS_CONVERSION * (leaf.conversion != 0)
            | HAS_SKIPPED * (page.skipped != 0)
            | HAS_KEPT_INDICES * page.keeps_indices
            | HAS_LOOSE_TEXT * is_copied
        )
    return needs | HAS_SHARED_DICTIONARY * (shared > 0), codecs, bodies, levels, scratch


@brief_kernel
def anchor_scratch(pages: Rows[Page], bodies: Input, levels: Input, scratch: Input) -> None:
    """Turn those offsets into addresses."""
    for page in pages:
        page.body = choose(page.codec, page.body + bodies.start, page.definitions_end)
        page.levels += levels.start
        page.validity += levels.start
        page.positions += levels.start
        page.lengths += levels.start
        page.scratch += scratch.start
        page.decoded *= page.scratch
        page.origin, page.buffer = origin_of(page.body, 0), choose(page.is_private, page.body, 0)


@brief_kernel
def next_text_buffer(pages: Rows[Page], first: int) -> tuple[int, ...]:
    """The next pages, from `first` on, that share a text buffer: their start and stop, and its size."""
    while first < pages.size and pages[first].text_bytes == 0:
        first += 1
    stop, size = first, 0
    while stop < pages.size and pages[stop].leaf == pages[first].leaf:
        page = pages[stop]
        if (
            size
            and page.text_bytes
            and (page.is_private != pages[first].is_private or size + page.text_bytes > _LARGEST_TEXT_BUFFER)
        ):
            break
        stop, size = stop + 1, size + page.text_bytes
    return first, stop, size


@brief_kernel
def fill_text_buffer(pages: Rows[Page], first: int, stop: int, buffer: Output, index: int) -> None:
    """Give those pages their places in the buffer of that index."""
    position = buffer.start
    for number in range(first, stop):
        page = pages[number]
        if page.text_bytes:
            page.body, page.origin = position, origin_of(buffer.start, index)
            page.buffer = choose(page.is_private, buffer.start, page.buffer)
            position, page.text_bytes, page.in_text_buffer = position + page.text_bytes, 0, 1


@kernel
def place_bodies(pages: Rows[Page], codec: int, has_targets: int, jobs: Output) -> int:
    """List the pages of a codec, as the starts and ends of a source and a target. Return how many.

    Pages without one are copied if they have a text buffer. Plain values go straight to their place.
    """
    job = jobs.start
    for page in pages:
        if page.codec != codec:
            continue
        levels = page.repetition_size + page.definition_size
        source, size = page.stored + levels, page.full_size - levels
        if (
            codec
            and has_targets
            and page.decoder == FIXED
            and page.decoded
            and size == page.present * page.width
        ):
            page.body = page.decoded
        page.values, page.values_end = page.body, page.body + size
        if codec and size:  # an empty page may have no bytes at all, which no codec accepts
            store_i64(job, 0, source)
            store_i64(job, 1, page.stored + page.stored_size)
            store_i64(job, 2, page.body)
            store_i64(job, 3, page.body + size)
            job += 32
        elif source != page.body:
            copy_bytes(page.body, source, size)
    return job - jobs.start >> 5


@helper
def _pass_levels(page: Page, encoding: int, max_level: int) -> int:
    """Move a V1 page's values past one section of levels, and return where that starts, or a fault."""
    start, size = page.values, page.stored_count * bit_length(max_level) + 7 >> 3
    if max_level and encoding != BIT_PACKED:
        if encoding != RLE:
            return fault(BAD_LEVEL_ENCODING, encoding)
        start, size = start + 4, load_u32(start)
    page.values = start + size
    return choose(page.values <= page.values_end, start, fault(BAD_LEVELS_LENGTH, page.values - page.body))


@kernel
def find_v1_levels(pages: Rows[Page], leaves: Rows[Leaf]) -> int:
    """Find the levels that start each V1 page. Return -1 for a fault, or else whether any are BIT_PACKED."""
    has_old = 0
    for page in pages:
        if page.kind == DATA_PAGE:
            leaf = leaves[page.leaf]
            page.repetitions = _pass_levels(page, page.repetition_encoding, leaf.max_repetition)
            page.repetitions_end = page.values
            if report(page, page.repetitions):
                return -1
            page.definitions = _pass_levels(page, page.definition_encoding, leaf.max_definition)
            page.definitions_end = page.values
            if report(page, page.definitions):
                return -1
            has_old |= (page.repetition_encoding == BIT_PACKED) & (leaf.max_repetition > 0)
            has_old |= (page.definition_encoding == BIT_PACKED) & (leaf.max_definition > 0)
    return has_old
