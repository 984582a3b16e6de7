"""Gives each page of a page table its memory, and finds its sections.

A page's *sections* are its repetition levels, its definition levels and its values. Once they have been
found, V1 and V2 pages look the same. Its *body* is its decompressed bytes, without any V2 levels.
"""

from __future__ import annotations

from parquet_vec.kernels.pages.headers import BIT_PACKED, DATA_PAGE, RLE
from parquet_vec.kernels.runtime.faults import BAD_LEVEL_ENCODING, BAD_LEVELS_LENGTH, fault
from parquet_vec.kernels.runtime.jit import Output, helper, kernel
from parquet_vec.kernels.runtime.memory import (
    bit_length,
    copy_bytes,
    least,
    load_u32,
    store_i64,
)
from parquet_vec.kernels.runtime.rows import Rows
from parquet_vec.kernels.tables import (
    BIT_LEVELS,
    BYTE_LEVELS,
    DELTA_LENGTHS,
    FIXED,
    FIXED_PREFIXES,
    INDICES,
    Leaf,
    Page,
    Span,
    keeps_levels,
    page_at,
    report,
)
from parquet_vec.kernels.text.views import origin_of

# These flags say which steps a table's pages need. Below them, bit `1 << decoder` is set for each decoder.
HAS_BIT_LEVELS, HAS_BYTE_LEVELS, HAS_V1_LEVELS = (1 << bit for bit in range(16, 19))
HAS_CHECKSUMS, HAS_SELECTION, HAS_TRANSFORMED, HAS_SHARED_DICTIONARY = (1 << bit for bit in range(20, 24))
HAS_CONVERSION, HAS_KEPT_INDICES, HAS_LOOSE_TEXT, HAS_SKIPPED = (1 << bit for bit in range(24, 28))
LEAST_CHECKSUM = -(1 << 31)
"""A checksum below this is absent."""

_LARGEST_SCRATCH = 1 << 56  # no allocation succeeds, and adding a page's size cannot overflow


@helper
def bitmap_bytes(bits: int) -> int:
    """Return the bytes to allocate for a bitmap that is written a word at a time."""
    return (bits >> 3) + 16


@helper
def positions_bytes(count: int) -> int:
    """Return the bytes to allocate for `count` int32 positions that are written eight at a time."""
    return 4 * count + 32


@helper
def _is_of_chunk(page: Page, other: Page) -> int:
    return 1 if page.leaf == other.leaf and page.row_group_id == other.row_group_id else 0


@helper
def _body_size(page: Page) -> int:
    """Return the bytes of a decompressed page, without any V2 levels."""
    return page.header.full_size - page.header.repetition_size - page.header.definition_size


@helper
def _describe(page: Page, span: Span, leaf: Leaf) -> None:
    """Settle how a page is decoded, from its header and its leaf."""
    plan = page.plan
    memory = page.memory
    counts = page.counts
    if not plan.is_dictionary:
        if leaf.max_repetition:
            plan.selection = span.selection
        if leaf.max_definition:
            plan.level_form = BYTE_LEVELS if keeps_levels(leaf) else BIT_LEVELS
    page.found.width = leaf.stored_width
    plan.is_text = leaf.is_text
    counts.present = counts.entries = counts.rows = counts.slots = counts.picked = plan.count
    memory.repetitions = memory.stored
    memory.repetitions_end = memory.definitions = memory.stored + page.header.repetition_size
    memory.definitions_end = memory.definitions + page.header.definition_size

    has_indices = plan.decoder == INDICES
    may_have_unwanted = plan.selection or plan.is_dictionary or has_indices or span.skipped or span.left
    plan.is_copied = 1 if leaf.copies_text and may_have_unwanted else 0
    plan.is_private = 1 if plan.is_copied or leaf.is_transformed or leaf.conversion else 0
    plan.keeps_indices = 1 if has_indices and (plan.selection or plan.is_copied) else 0
    if plan.decoder >= DELTA_LENGTHS and not plan.is_private:
        memory.text_bytes = _body_size(page)
    # A transform takes its values in scratch, where picking and conversion leave theirs anyway.
    if plan.decoder == FIXED and (plan.selection or leaf.conversion or not leaf.is_transformed):
        plan.may_stay = 1


@helper
def _needs_of(page: Page, leaf: Leaf) -> int:
    needs = 1 << page.plan.decoder
    if page.plan.level_form:
        needs |= HAS_BIT_LEVELS if page.plan.level_form == BIT_LEVELS else HAS_BYTE_LEVELS
        if page.header.kind == DATA_PAGE:
            needs |= HAS_V1_LEVELS
    if page.header.checksum >= LEAST_CHECKSUM:
        needs |= HAS_CHECKSUMS
    if page.plan.selection:
        needs |= HAS_SELECTION
    if page.plan.skipped:
        needs |= HAS_SKIPPED
    if page.plan.keeps_indices:
        needs |= HAS_KEPT_INDICES
    if page.plan.is_copied:
        needs |= HAS_LOOSE_TEXT
    if leaf.is_transformed:
        needs |= HAS_TRANSFORMED
    if leaf.conversion:
        needs |= HAS_CONVERSION
    return needs


@kernel
def survey_pages(pages: Rows[Page], spans: Rows[Span], leaves: Rows[Leaf]) -> tuple[int, int]:
    """Settle how each page is decoded. Return the flags of the steps needed, and a bit for each codec."""
    needs = codecs = shared = dictionary = 0
    for page in pages:
        span = spans[page.span]
        _describe(page, span, leaves[page.leaf])
        needs |= _needs_of(page, leaves[page.leaf])
        codecs |= 1 << page.plan.codec
        # The dictionary of a cut chunk is shared, unless the last page that needs it is in this task too.
        if page.plan.is_dictionary:
            page.plan.is_shared = span.is_cut
            shared += page.plan.is_shared
            dictionary = page.at if page.plan.is_shared else 0
        elif dictionary and span.ends_indices and _is_of_chunk(page, page_at(dictionary)):
            page_at(dictionary).plan.is_shared = dictionary = 0
            shared -= 1
    if shared:
        needs |= HAS_SHARED_DICTIONARY
    return needs, codecs


@kernel
def give_scratch(
    pages: Rows[Page], leaves: Rows[Leaf], bodies: int, levels: int, values: int
) -> tuple[int, int, int]:
    """Give each page its places in three stretches of scratch, and return the addresses where those end.

    The stretches start at `bodies`, `levels` and `values`, so a call with three zeros measures them. `levels`
    also holds validity, positions and lengths.
    """
    for page in pages:
        plan = page.plan
        memory = page.memory
        leaf = leaves[page.leaf]
        count = plan.count
        memory.body = bodies if plan.codec else memory.definitions_end
        if plan.codec and not memory.text_bytes:
            bodies += _body_size(page)
        memory.origin = origin_of(memory.body, 0)
        memory.buffer = memory.body if plan.is_private else 0

        memory.levels = levels
        if plan.level_form == BYTE_LEVELS:
            levels += 2 * count
        memory.validity = levels
        if plan.level_form:  # a selection leaves a second bitmap
            levels += bitmap_bytes(count) * (2 if plan.selection else 1)
        memory.positions = memory.wanted_indices = levels
        if plan.selection or plan.keeps_indices:  # indices wait behind the positions to be picked
            levels += positions_bytes(count) + (4 * count if plan.decoder == INDICES else 0)
        memory.lengths = levels
        if FIXED_PREFIXES <= plan.decoder <= DELTA_LENGTHS:
            levels += 8 * count

        memory.scratch = values
        page.found.decoded = 0 if plan.may_stay else values
        waits_in_scratch = plan.is_dictionary or plan.selection or leaf.is_transformed or leaf.conversion
        if waits_in_scratch and plan.decoder != INDICES:
            values = least(values + count * (page.found.width + leaf.converted_width), _LARGEST_SCRATCH)
    return bodies, levels, values


@kernel
def place_bodies(pages: Rows[Page], codec: int, has_targets: int, jobs: Output) -> int:
    """Write to `jobs` a job for each page that `codec` must decompress, and return their number.

    A job is four int64 addresses: the start and end of its source, and those of its target. If `has_targets`,
    the pages have their slots, and PLAIN values of a fixed width are decompressed straight to their place.
    For codec 0 there are no jobs, and a page is copied only if it has been given a text buffer.
    """
    job = jobs.start
    for page in pages:
        if page.plan.codec != codec:
            continue
        source = page.memory.stored + page.header.repetition_size + page.header.definition_size
        size = _body_size(page)
        if (
            codec
            and has_targets
            and page.plan.decoder == FIXED
            and page.found.decoded
            and size == page.counts.present * page.found.width
        ):
            page.memory.body = page.found.decoded
        page.memory.values, page.memory.values_end = page.memory.body, page.memory.body + size
        if codec and size:  # an empty page may have no bytes at all, which no codec accepts
            store_i64(job, 0, source)
            store_i64(job, 1, page.memory.stored + page.header.stored_size)
            store_i64(job, 2, page.memory.body)
            store_i64(job, 3, page.memory.body + size)
            job += 32
        elif source != page.memory.body:
            copy_bytes(page.memory.body, source, size)
    return job - jobs.start >> 5


@helper
def _pass_levels(page: Page, encoding: int, max_level: int) -> int:
    """Move a V1 page's `values` past one section of levels. Return where the levels start, or a fault."""
    start = page.memory.values
    size = page.header.stored_count * bit_length(max_level) + 7 >> 3
    if max_level and encoding != BIT_PACKED:
        if encoding != RLE:
            return fault(BAD_LEVEL_ENCODING, encoding)
        size = load_u32(start)
        start += 4
    page.memory.values = start + size
    if page.memory.values > page.memory.values_end:
        return fault(BAD_LEVELS_LENGTH, page.memory.values - page.memory.body)
    return start


@kernel
def find_v1_levels(pages: Rows[Page], leaves: Rows[Leaf]) -> int:
    """Find the levels that start each V1 page. Return -1 for a fault, or else whether any are BIT_PACKED."""
    has_old = 0
    for page in pages:
        if page.header.kind == DATA_PAGE:
            leaf = leaves[page.leaf]
            repetitions = _pass_levels(page, page.header.repetition_encoding, leaf.max_repetition)
            if report(page, repetitions):
                return -1
            page.memory.repetitions, page.memory.repetitions_end = repetitions, page.memory.values
            definitions = _pass_levels(page, page.header.definition_encoding, leaf.max_definition)
            if report(page, definitions):
                return -1
            page.memory.definitions, page.memory.definitions_end = definitions, page.memory.values
            if leaf.max_repetition and page.header.repetition_encoding == BIT_PACKED:
                has_old = 1
            if leaf.max_definition and page.header.definition_encoding == BIT_PACKED:
                has_old = 1
    return has_old
