"""The tables that a read is made of. Offsets count from the start of a file; all else is an address.

A selection is the address of a bit: eight times that of its byte, plus its place in that. Zero means all.
"""

from __future__ import annotations

from parquet_vec.kernels.runtime.jit import helper
from parquet_vec.kernels.runtime.memory import Address
from parquet_vec.kernels.runtime.rows import Row, row_at

# Which kernel decodes a page's values. The last four have lengths, and the last two leave views of the page.
NO_DECODER, INDICES, FIXED, BOOLEANS, RUNS, SPLIT, DELTA, ALP = range(8)
FIXED_PREFIXES, DELTA_PREFIXES, DELTA_LENGTHS, PREFIXED = range(8, 12)
# How a page's levels are decoded: to a validity bitmap, or to a byte each.
NO_LEVELS, BIT_LEVELS, BYTE_LEVELS = range(3)
# What turns stored values into those of their type.
NO_CONVERSION, TO_ZEROS, TO_SIGNED, TO_UNSIGNED = range(4)
FROM_FIXED_DECIMAL, FROM_BINARY_DECIMAL, FROM_INT96, FROM_WIDE_TIME = range(4, 8)
# What a leaf's slots get in the place of its values.
NO_MAPPING, TO_VERDICTS, TO_CODES = range(3)
MOST_CLAIMED = 1 << 40
"""Counts and sizes from a file are cut down to this, so that their sums cannot overflow."""
MOST_PREFIX_BYTES = 1 << 22
"""The `prefix_bytes` of a span are cut down to this, so that their product with a count cannot overflow."""
_VALUES_PER_SPARSE_ONE = 6


class RowGroup(Row):
    """A row group, and which of its rows are wanted."""

    position: int
    """Where its struct starts in the footer."""
    rows: int
    byte_size: int
    chunks_start: int
    chunks_end: int
    chunk_count: int
    chunks: int
    """The address of its first row in the chunk table."""
    footer: int
    limit: int
    """The footer's address, and its offset, which no page reaches past."""
    file: int
    number: int
    first_row: int
    """Its first row's number in the source, which also tells it from every other row group."""
    row_in_file: int
    wanted: int
    selection: int
    wanted_start: int
    wanted_stop: int


class Chunk(Row):
    """A column chunk, as the footer describes it."""

    position: int
    codec: int
    entries: int
    full_size: int
    stored_size: int
    data_offset: int
    dictionary_offset: int
    index_size: int
    elsewhere: int
    elsewhere_size: int
    """The length of the name of another file that holds its pages."""
    encryption: int
    cipher: int
    """Above zero once an encrypted chunk is unlocked: the number of its index in its footer."""


class Span(Row):
    """Consecutive pages of a chunk: all of them, unless it `is_cut`."""

    leaf: int
    file: int
    row_group: int
    row_group_id: int
    start: int
    stop: int
    """Only a guess, unless it is cut: some writers leave the dictionary page out of a chunk's size."""
    limit: int
    codec: int
    page: int
    """The number of its first page in the chunk."""
    entry: int
    entry_stop: int
    skipped: int
    left: int
    """If it is a portion of one page: that page's entries before and after its own."""
    wanted_stop: int
    """No entry from this one on is wanted."""
    row: int
    row_stop: int
    """Each is -1 where only repetition levels can tell."""
    chunk_rows: int
    selection: int
    wanted: int
    """Its wanted rows; an estimate where `row` or `row_stop` is unknown."""
    full_size: int
    """The size of its pages once they are decompressed, and of the prefixes that their values share."""
    prefix_bytes: int
    """About the bytes of such prefixes for each entry; -1 until some pages have been sampled."""
    work: int
    """About the bytes that decoding it moves through the cache."""
    is_cut: int
    must_be_cut: int
    dictionary_size: int
    """If it is cut, the size of any dictionary page among its pages."""
    ends_indices: int
    """Whether no later span of its chunk needs the dictionary."""
    is_narrow: int
    """Whether the wanted rows are so few, or so close together, that many pages may have none."""
    index_size: int
    cipher: int
    """Its chunk's, or zero."""
    first_data_page: int
    """1 if the footer says that its chunk has a dictionary page. With a cipher, that is made sure of."""
    header: int
    """With a cipher: the `OpenedHeader` of the page at `start`, while headers are being scanned."""
    range: int
    """The `ByteRange` of its task that holds it."""
    is_tested: int
    """Whether a task has had to decode any of its data pages to find a filter's verdicts."""
    status: int
    """A fault that is raised once a read comes to the span."""


class ByteRange(Row):
    """Bytes of a file that one read brings in."""

    file: int
    start: int
    stop: int
    address: int


class PageHeaderFields(Row):
    """What a page's header says. `read_header` fills in what it leaves unsaid."""

    kind: int
    stored_size: int
    full_size: int
    checksum: int
    stored_count: int
    """The entries of the whole page, nulls included."""
    encoding: int
    repetition_encoding: int
    definition_encoding: int
    repetition_size: int
    definition_size: int
    """The bytes of a V2 page's levels."""
    is_compressed: int
    v1_header: int
    v2_header: int
    dictionary_header: int
    """Each is negative if the page has no such header."""


class PagePlan(Row):
    """Which part of a page is decoded, and how. `scan_pages` and `survey_pages` settle that."""

    count: int
    skipped: int
    """The entries of this portion of the page, which are usually all, and those that come before it."""
    row: int
    row_stop: int
    """The chunk's rows at which a list's page must start and end, or -1 where only its levels can tell."""
    selection: int
    """The selection of its rows, or zero for all. A list's starts with its chunk until `follow_rows`."""
    codec: int
    decoder: int
    level_form: int
    is_text: int
    is_dictionary: int
    is_shared: int
    """Whether it is a dictionary that later tasks may need."""
    is_copied: int
    """Whether it may hold the text of unwanted rows, so that its wanted values are copied to the result."""
    is_private: int
    """Whether its bytes stay out of the result, and so last only as long as its task."""
    may_stay: int
    """Whether its values need no decoding, and later steps can take them where they lie."""
    keeps_indices: int
    """Whether its indices are looked up in a step of their own, after the wanted ones have been picked."""


class PageMemory(Row):
    """Where a page's bytes are, and the memory that its steps write to."""

    stored: Address
    """Its bytes as the file has them."""
    body: Address
    """Where it is decompressed to, without any V2 levels."""
    repetitions: Address
    repetitions_end: Address
    definitions: Address
    definitions_end: Address
    values: Address
    values_end: Address
    """Its three sections, still encoded."""
    text_bytes: int
    """The bytes that it has yet to be given in a text buffer."""
    text_reserve: Address
    text_end: Address
    """The `Reserve` in which it has been given those, and where they end."""
    origin: int
    """What turns an address in that text buffer into a view's last word: see `views.origin_of`."""
    buffer: Address
    """What the offsets of its views count from, if they point into a private page, and otherwise zero."""
    levels: Address
    """Its decoded definition levels and then its repetition levels, a byte each."""
    validity: Address
    lengths: Address
    """The decoded lengths of a delta encoding, as int32."""
    positions: Address
    """Which of its values are wanted, as int32."""
    wanted_indices: Address
    """If it `keeps_indices`, those of its wanted values, as int32. They overwrite the positions."""
    scratch: Address
    """Space for its values as they are stored, and behind that for what they are converted to."""


class PageCounts(Row):
    """What a page's levels and selection tell, and so where its values go."""

    present: int
    """Its values, which are the entries that are not null."""
    skipped_values: int
    """The values that come before this portion of it."""
    entries: int
    rows: int
    slots: int
    picked: int
    """The entries, rows, slots and values that are wanted."""
    slot: int
    target: Address
    """The number and the address of its first slot in its leaf."""


class PageFindings(Row):
    """What decoding a page's values has found so far."""

    read_end: Address
    """The end of the bytes that the latest decoder has read."""
    decoded: Address
    """Where its values are by now, without their nulls. It is zero if they have not been written anywhere."""
    width: int
    """The bytes of each of those values."""
    has_long: int
    """Whether any of its values is too long for a view."""
    carried: Address
    carried_size: int
    """The value that its first one takes a prefix of, if that is in the page before."""
    table: Address
    table_size: int
    """The entries that its indices refer to, and their number. Without a table, an index is its own entry."""
    passing: Address
    passed: int
    """The values that pass a filter which keeps them, and their number."""
    loose: Address
    loose_count: int
    """Its views that belong in the result, but point into a private page."""


class Page(Row):
    """A row of a task's page table. It has a part for each phase of decoding, in their order."""

    span: int
    leaf: int
    row_group_id: int
    number: int
    """The page's number in its chunk."""
    fault: int
    """What is wrong with the page, as in `runtime/faults.py`, or zero."""
    header: PageHeaderFields
    plan: PagePlan
    memory: PageMemory
    counts: PageCounts
    found: PageFindings


class Leaf(Row):
    """How a leaf is stored, and the arrays that its pages are appended to."""

    column: int
    physical_type: int
    stored_width: int
    width: int
    is_text: int
    max_repetition: int
    max_definition: int
    slot_level: int
    conversion: int
    unit: int
    """The bits of a narrow integer, or the nanoseconds of a timestamp's tick: negative to drop any rest."""
    converted_width: int
    """Zero without a conversion."""
    is_transformed: int
    """Whether its values are recast or mapped."""
    mapping: int
    mapper: Address
    """The `Filter` or `Dictionary` by which kernels can map it. Without one, Python does."""
    skips_unmatched: int
    """Whether a page needs no decoding if no entry of its dictionary passes the filter."""
    has_views: int
    copies_text: int
    """Whether it holds views, and rows are dropped: so only the wanted bytes may reach its text buffers."""

    capacity: int
    page_bytes: int
    work: int
    spans: int
    """What the spans that are being decoded add up to."""
    offset: int
    """Where its values start in their allocation."""
    values: int
    validity: int
    repetitions: int
    definitions: int

    size: int
    entries: int
    rows: int
    is_open: int
    """Whether the last of those rows may go on in the next page."""
    nulls: int
    taken_slots: int
    taken_entries: int
    taken_rows: int
    chunk_row: int
    """The rows that have started in its latest chunk; -1 if that is not known."""
    table: int
    table_size: int
    table_buffer: int
    table_row_group_id: int
    """Its latest dictionary, the `buffer` of that page, and whose it is."""
    kept_dictionary: Address
    kept_size: int
    """The latest dictionary that a task of this run has moved out of scratch, with any private text."""
    text_reserve: Address
    """The `Reserve` that is its latest text buffer."""


class Reserve(Row):
    """Memory that Python has allocated, and that tasks take pieces of from the front."""

    start: Address
    free: Address
    end: Address
    index: int
    """For text, its place among its leaf's buffers."""
    is_used: int
    """For text, whether any view points into it."""


chunk_at = row_at(Chunk)
page_at = row_at(Page)
reserve_at = row_at(Reserve)
PAGE_BYTES = Page.nbytes
SPAN_BYTES = Span.nbytes


@helper
def report(page: Page, status: int) -> int:
    """Record what a decoder has returned, which is a fault or the end of its bytes. Return 1 for a fault."""
    if status < 0:
        page.fault = status
        return 1
    page.found.read_end = status
    return 0


@helper
def keeps_levels(leaf: Leaf) -> int:
    """Whether the leaf's levels say more than its validity does."""
    return 1 if leaf.max_repetition + leaf.max_definition > 1 else 0


@helper
def is_sparse(page: Page) -> int:
    """Whether so few of a page's values are wanted that it pays to decode them one by one."""
    is_few = _VALUES_PER_SPARSE_ONE * page.counts.picked < page.counts.present
    return 1 if page.plan.selection and is_few else 0


@helper
def dense_of(page: Page, leaf: Leaf) -> int:
    """Where a page's values can wait to be spread over its nulls: at the end of its own slots."""
    return page.counts.target + (page.counts.slots - page.counts.picked) * leaf.width
