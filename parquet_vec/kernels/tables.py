"""The tables that a read is made of. Offsets count from the start of a file; other places are addresses.

A *selection* says which rows are wanted, with a bit for each row. It is held as the address of its first bit:
eight times the address of that bit's byte, plus its place in the byte. Zero means that all rows are wanted.

A docstring that follows several columns may describe them together.
"""

from __future__ import annotations

from parquet_vec.kernels.runtime.jit import helper
from parquet_vec.kernels.runtime.memory import Address
from parquet_vec.kernels.runtime.rows import Row, row_at

# A page's decoder says which kernel decodes its values. FIXED, BOOLEANS and PREFIXED are PLAIN values of one
# width, booleans and byte arrays. RUNS is RLE booleans. FIXED_PREFIXES and DELTA_PREFIXES are
# DELTA_BYTE_ARRAY, for fixed and varying lengths. The order matters: the last four decoders read lengths, and
# the last two leave views that point into the page.
NO_DECODER, INDICES, FIXED, BOOLEANS, RUNS, SPLIT, DELTA, ALP = range(8)
FIXED_PREFIXES, DELTA_PREFIXES, DELTA_LENGTHS, PREFIXED = range(8, 12)
# A page's levels are decoded to a validity bitmap, or to a byte each.
NO_LEVELS, BIT_LEVELS, BYTE_LEVELS = range(3)
# A leaf's conversion turns its stored values into those of its type: see `compute/convert.py`.
NO_CONVERSION, TO_ZEROS, TO_SIGNED, TO_UNSIGNED = range(4)
FROM_FIXED_DECIMAL, FROM_BINARY_DECIMAL, FROM_INT96, FROM_WIDE_TIME = range(4, 8)
# A leaf's mapping says what its slots get in the place of its values: see `tasks/mapping.py`.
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
    """Its `total_byte_size`, as the footer states it."""
    chunks_start: int
    chunks_end: int
    """Where its list of chunks starts and ends in the footer."""
    chunk_count: int
    chunks: int
    """The address of its first row in the chunk table."""
    footer: int
    """The address of its file's footer."""
    limit: int
    """The footer's offset in the file, which no page may reach past."""
    file: int
    number: int
    """Its number in its file."""
    first_row: int
    """Its first row's number in the source, which also tells it from every other row group."""
    row_in_file: int
    """Its first row's number in its file."""
    wanted: int
    """How many of its rows are wanted."""
    selection: int
    wanted_start: int
    wanted_stop: int
    """Every wanted row lies in the range from `wanted_start` to this row."""


class Chunk(Row):
    """A column chunk, as the footer describes it. A field that the footer lacks is negative."""

    position: int
    """Where its struct starts in the footer."""
    codec: int
    entries: int
    full_size: int
    stored_size: int
    """The bytes of its pages once they are decompressed, and as the file has them."""
    data_offset: int
    dictionary_offset: int
    index_size: int
    """The bytes of its offset index."""
    elsewhere: int
    elsewhere_size: int
    """The length of the name of another file that holds its pages."""
    encryption: int
    """Where its `ColumnCryptoMetaData` starts in the footer."""
    cipher: int
    """The number of its key, which is above zero once an encrypted chunk has been unlocked."""


class Span(Row):
    """Consecutive pages of a chunk: all of them, unless it `is_cut`."""

    leaf: int
    file: int
    row_group: int
    row_group_id: int
    """The `first_row` of its row group, which tells that from the row groups of other files too."""
    start: int
    stop: int
    """The offsets at which its bytes start and end.

    Unless the span is cut, `stop` is a guess: some writers leave the dictionary page out of a chunk's size.
    """
    limit: int
    """The offset of its file's footer, which no page may reach past."""
    codec: int
    page: int
    """The number of its first page in the chunk."""
    entry: int
    entry_stop: int
    """The range of its entries among those of the chunk."""
    skipped: int
    left: int
    """If the span is a portion of one page, how many of that page's entries come before and after it."""
    wanted_stop: int
    """No entry from this one on is wanted."""
    row: int
    row_stop: int
    """The range of its rows in the chunk. Either end is -1 where only repetition levels can tell."""
    chunk_rows: int
    selection: int
    wanted: int
    """How many of its rows are wanted. This is an estimate where `row` or `row_stop` is unknown."""
    full_size: int
    """The size of its pages once they are decompressed, and of the prefixes that their values share."""
    prefix_bytes: int
    """An estimate of those prefixes' bytes for each entry, or -1 until some pages have been sampled."""
    work: int
    """An estimate of the bytes that decoding it moves through the cache."""
    is_cut: int
    must_be_cut: int
    dictionary_size: int
    """If it is cut, the size of any dictionary page among its pages."""
    ends_indices: int
    """Whether no later span of its chunk needs the dictionary."""
    is_narrow: int
    """Whether the wanted rows are so few, or so close together, that many pages may have none."""
    index_size: int
    """The bytes of its chunk's offset index."""
    cipher: int
    """The number of its chunk's key, or zero if the chunk is not encrypted."""
    first_data_page: int
    """1 if the footer gives its chunk a dictionary page, or else 0. Decryption may correct it."""
    header: int
    """If it is encrypted, the address of the next `OpenedHeader` to scan, at first that of `start`."""
    range: int
    """The row, in its task's table of `ByteRange`s, of the range that holds its bytes."""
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
    """The bytes after the header, as the file has them."""
    full_size: int
    """The bytes after the header, once they are decompressed."""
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
    """Where each of the three kinds of inner header starts, or a negative number if the page lacks it."""


class PagePlan(Row):
    """Which part of a page is decoded, and how. `scan_pages` and `survey_pages` settle that."""

    count: int
    """The entries to decode, which are all of the page's unless this is a portion of it."""
    skipped: int
    """The entries of the page that come before this portion."""
    row: int
    row_stop: int
    """The chunk's rows at which a list's page must start and end, or -1 where only its levels can tell."""
    selection: int
    """The selection of its rows, or zero for all. In a list it is the whole chunk's until `follow_rows`."""
    codec: int
    decoder: int
    level_form: int
    """`NO_LEVELS`, `BIT_LEVELS` or `BYTE_LEVELS`."""
    is_text: int
    """Whether its values must be valid UTF-8."""
    is_dictionary: int
    is_shared: int
    """Whether it is a dictionary that later tasks may need."""
    is_copied: int
    """Whether it may hold the text of unwanted rows, so that its wanted values are copied to the result."""
    is_private: int
    """Whether the page is *private*: its bytes stay out of the result, and last only as long as its task."""
    may_stay: int
    """Whether its values need no decoding, and later steps can take them where they lie."""
    keeps_indices: int
    """Whether its indices are looked up in a step of their own, after the wanted ones have been picked."""


class PageMemory(Row):
    """Where a page's bytes are, and the memory that its steps write to."""

    stored: Address
    """Where its bytes after the header are, as the file has them."""
    body: Address
    """Where it is decompressed to, without any V2 levels."""
    repetitions: Address
    repetitions_end: Address
    definitions: Address
    definitions_end: Address
    values: Address
    values_end: Address
    """The starts and ends of its three sections, which are still encoded."""
    text_bytes: int
    """How many bytes it is asking `place_text` for, or zero once it has them."""
    text_reserve: Address
    text_end: Address
    """The `Reserve` in which it has been given those bytes, and where they end."""
    origin: int
    """The origin, as `text/views.py` defines it, of the buffer that its views point into."""
    buffer: Address
    """What the offsets of its views count from, if they point into a private page, and otherwise zero."""
    levels: Address
    """Its decoded definition levels and then its repetition levels, a byte each."""
    validity: Address
    lengths: Address
    """The decoded lengths of a delta encoding, as int32."""
    positions: Address
    """The int32 positions of its wanted values among all of its values."""
    wanted_indices: Address
    """If it `keeps_indices`, the int32 indices of its wanted values, which overwrite the positions."""
    scratch: Address
    """Space for its values as they are stored, and behind that for what they are converted to."""


class PageCounts(Row):
    """What a page's levels and selection tell, and so where its values go."""

    present: int
    """The number of its values, which are the entries that are not null."""
    skipped_values: int
    """The values that come before this portion of it."""
    entries: int
    rows: int
    slots: int
    picked: int
    """How many of its entries, rows, slots and values are wanted. `picked` counts the values."""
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
    """The value before this page or portion, if its first DELTA_BYTE_ARRAY value takes a prefix of that."""
    table: Address
    table_size: int
    """The entries that its indices refer to, and their number. Without a table, an index is its own entry."""
    passing: Address
    passed: int
    """The values that pass a filter which keeps them, and their number."""
    loose: Address
    loose_count: int
    """Its *loose* views, which belong in the result but still point into a private page, and their number."""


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
    """The number of its chunk in each row group."""
    physical_type: int
    stored_width: int
    width: int
    """The bytes of a value as a decoder writes it, and the bytes of a slot."""
    is_text: int
    """Whether its values must be valid UTF-8."""
    max_repetition: int
    max_definition: int
    slot_level: int
    """The lowest definition level at which an entry has a slot."""
    conversion: int
    unit: int
    """The bits of a narrow integer, or the nanoseconds in a time's tick, negated if it may round down."""
    converted_width: int
    """The bytes of a converted value, or zero if the leaf has no conversion."""
    is_transformed: int
    """Whether its values are recast or mapped."""
    mapping: int
    mapper: Address
    """The `Filter` or `Dictionary` by which kernels map its values. If this is zero, Python maps them."""
    skips_unmatched: int
    """Whether a page needs no decoding if no entry of its dictionary passes the filter."""
    has_views: int
    copies_text: int
    """Whether it holds views and rows are dropped, so that only wanted bytes may reach its text buffers."""

    capacity: int
    """How many entries its arrays must have space for."""
    page_bytes: int
    work: int
    spans: int
    """The estimated text, the work and the number of the spans that are being decoded. `tally` sets them."""
    offset: int
    """Where its values start in their allocation."""
    values: int
    validity: int
    repetitions: int
    definitions: int
    """The addresses of its four arrays. An array that it does not need has the address zero."""

    size: int
    entries: int
    rows: int
    """How many slots, entries and rows those arrays hold. `size` counts the slots."""
    is_open: int
    """Whether the last of those rows may go on in the next page."""
    nulls: int
    taken_slots: int
    taken_entries: int
    taken_rows: int
    """How many slots, entries and rows at the front of the arrays have been handed out already."""
    chunk_row: int
    """How many rows have started in its latest chunk, or -1 if that is not known."""
    table: int
    table_size: int
    table_buffer: int
    table_row_group_id: int
    """Its latest dictionary: the entries, their number, the page's `buffer`, and the row group's id."""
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
    """For a text buffer, its number among its leaf's buffers."""
    is_used: int
    """For a text buffer, whether any view points into it."""


chunk_at = row_at(Chunk)
page_at = row_at(Page)
reserve_at = row_at(Reserve)
PAGE_BYTES = Page.nbytes
SPAN_BYTES = Span.nbytes


@helper
def report(page: Page, status: int) -> int:
    """Record a decoder's `status` in its page, and return 1 if that is a fault, or else 0.

    A status that is not a fault is the address after the bytes that the decoder has read.
    """
    if status < 0:
        page.fault = status
        return 1
    page.found.read_end = status
    return 0


@helper
def keeps_levels(leaf: Leaf) -> int:
    """Return whether a leaf's levels say more than its validity does, and so are kept as bytes."""
    return 1 if leaf.max_repetition + leaf.max_definition > 1 else 0


@helper
def is_sparse(page: Page) -> int:
    """Return whether a page is *sparse*: so few values are wanted that it pays to decode them one by one."""
    is_few = _VALUES_PER_SPARSE_ONE * page.counts.picked < page.counts.present
    return 1 if page.plan.selection and is_few else 0


@helper
def dense_of(page: Page, leaf: Leaf) -> int:
    """Return where a page's values can wait to be spread over its nulls, which is in its last slots."""
    return page.counts.target + (page.counts.slots - page.counts.picked) * leaf.width
