"""Thrift's compact protocol, scanned into rows of numbers.

struct := field* 0
field  := <byte: id step << 4 | type> [zigzag(id), if the step is 0] value
list   := <byte: size << 4 | type> [varint(size), if that is 15] value*
map    := varint(size) [<byte: key type << 4 | value type> (value value)*]
binary := varint(size) <bytes>

A *layout* has a rule for each field id of each struct, which gives the type to expect and the column to
write. A field with no rule, or of another type, is skipped, and a column that no field writes stays negative.

A number takes one column, and so does a struct, for its position. A binary takes two, for its position and
size. A list takes three, for its start, end and length, and each struct in it may get a row of its own.
Positions count from where the scan starts.
"""

from __future__ import annotations

from parquet_vec.kernels.runtime.faults import BAD_THRIFT, CUT_SHORT, fault
from parquet_vec.kernels.runtime.flow import stack_space
from parquet_vec.kernels.runtime.jit import Input, Output, helper, kernel
from parquet_vec.kernels.runtime.memory import (
    choose,
    fill_bytes,
    greatest,
    least,
    load_i64,
    load_u8,
    shift_right_unsigned,
    store_i64,
)
from parquet_vec.kernels.runtime.rows import Row, Rows, row_at
from parquet_vec.kernels.tables import Chunk, RowGroup, chunk_at

TRUE, FALSE, BYTE, I16, I32, I64, DOUBLE, BINARY, LIST, SET, MAP, STRUCT, UUID = range(1, 14)
FIELD_IDS = 32
"""How many rules a layout has for each struct. Struct 0 skips every field, and a scan starts in struct 1."""
_MAX_DEPTH = 64
_ABSENT = 0x80  # a column with this in every byte is negative


def rule(type: int, column: int = -1, struct: int = 0, table: int = 0) -> int:
    """Return the rule that writes a field of a Thrift `type` to `column`, or to no column if that is -1.

    For a struct or a list of structs, `struct` is the number of their rules in the layout. If each is to get
    a row of its own, `table` is the number of the `Sink` for those rows, counted from 1.
    """
    return type | column + 1 << 8 | struct << 16 | table << 24


class Sink(Row):
    """A table that the scanner appends to. Once it is full, each further row overwrites the last one."""

    address: int
    row_bytes: int
    capacity: int
    count: int
    """How many rows have been appended, which may be more than `capacity`."""


class Frame(Row):
    """A struct, list or map that the scanner is inside."""

    rules: int
    """The address of the rules for the struct's fields."""
    row: int
    field: int
    """The id of the latest field."""
    left: int
    """How many elements are still to come, or -1 in a struct."""
    types: int
    """The types of the next two elements, in four bits each. They differ only in a map."""
    rule: int
    """The rule of the field that holds this struct, list or map."""


class FooterLists(Row):
    """Where a footer's two long lists lie."""

    schema_start: int
    schema_end: int
    schema_size: int
    groups_start: int
    groups_end: int
    group_count: int


_sink_at = row_at(Sink)
_frame_at = row_at(Frame)
_lists_at = row_at(FooterLists)
_stack = stack_space(Frame.nbytes * _MAX_DEPTH)
_two_sinks = stack_space(2 * Sink.nbytes)
_LISTS_BYTES = FooterLists.nbytes
_ROW_GROUP_BYTES = RowGroup.nbytes
_CHUNK_BYTES = Chunk.nbytes
_lists = stack_space(_LISTS_BYTES)


@helper
def _varint(position: int, end: int) -> tuple[int, int]:
    """Return the varint at `position` and the position after it, which is past `end` if it is not whole."""
    if position < end and load_u8(position) < 0x80:
        return load_u8(position), position + 1
    value = shift = 0
    while position < end and shift < 70:
        byte = load_u8(position)
        value |= (byte & 0x7F) << shift
        shift += 7
        position += 1
        if byte < 0x80:
            return value, position
    return 0, end + 1


@helper
def _skip_scalar(position: int, end: int, type: int) -> int:
    """Return the position after an integer or a binary.

    Return a position past `end` for any other type, or for a varint of more than 35 bits.
    """
    value, position = _varint(position, end)
    if shift_right_unsigned(value, 35):
        return end + 1
    if type == BINARY:
        return position + value
    return position if I16 <= type <= I64 else end + 1


@helper
def _skip_short_list(position: int, end: int) -> int:
    """Return the position after a list of under 15 integers or binaries, or past `end` for any other list."""
    if position >= end or load_u8(position) >> 4 == 15:
        return end + 1
    header = load_u8(position)
    position += 1
    for _ in range(header >> 4):
        position = _skip_scalar(position, end, header & 15)
    return position


@helper
def _skip_simple_struct(position: int, end: int) -> int:
    """Return the position after a *simple* struct, or past `end` for any other struct.

    A simple struct has only booleans, and what `_skip_scalar` and `_skip_short_list` can skip.
    """
    while position < end:
        header = load_u8(position)
        position += 1
        if header < 16:
            return end + 1 if header else position
        if header & 15 == LIST:
            position = _skip_short_list(position, end)
        elif not TRUE <= header & 15 <= FALSE:
            position = _skip_scalar(position, end, header & 15)
    return end + 1


@helper
def _skip_simple(position: int, end: int, type: int) -> int:
    """Return the position after a simple struct or a short list, or past `end` for anything else.

    The list may hold simple structs too.
    """
    structs = 1
    if type != STRUCT:
        if type != LIST or position >= end:
            return end + 1
        header = load_u8(position)
        if header & 15 != STRUCT or header >> 4 == 15:
            return _skip_short_list(position, end)
        structs = header >> 4
        position += 1
    for _ in range(structs):
        position = _skip_simple_struct(position, end)
    return position


@helper
def scan_struct(start: int, end: int, layout: int, row: int, sinks: int) -> int:
    """Scan the struct at `start` into a row, and return the address after the struct, or a fault.

    `row` is the address of a row that `clear_row` has made ready. `sinks` is the address of the `Sink`s that
    the layout's rules name, if they name any.
    """
    bottom = frame = _frame_at(_stack())
    position = start
    # These describe the struct or list that the scan is in. A frame keeps those of the ones around it.
    rules = layout + 8 * FIELD_IDS
    field = 0
    left = -1  # the items that remain in a list or a map; a struct has -1
    types = 0
    outer = 0  # the rule of the field that holds this struct or list
    while position < end:  # whatever is next, the end of a struct must still follow
        if left < 0:
            header = load_u8(position)
            position += 1
            type = header & 15
            field += header >> 4
            if 0 < header < 16:
                field, position = _varint(position, end)
                field = shift_right_unsigned(field, 1) ^ -(field & 1)
            found = load_i64(rules, choose(shift_right_unsigned(field, 5), 0, field))
            found = choose(found & 15 == choose(type == FALSE, TRUE, type), found, 0)
        else:
            type = choose(left, types & 15, 0)
            types = types >> 4 | (types & 15) << 4
            type = choose(shift_right_unsigned(type - TRUE, 1), type, BYTE)  # here a boolean takes a byte
            found = choose(type == STRUCT, outer & ~0xFFFF, 0)
            left -= 1
            if type == 0 and left >= 0:
                return fault(BAD_THRIFT, position - start)
            left += type == 0
        column = (found >> 8 & 0xFF) - 1
        value = position - start

        if I16 <= type <= I64 or type == BINARY:
            value, position = _varint(position, end)
            if type == BINARY:
                if not 0 <= value <= end - position:
                    break
                if found:
                    store_i64(row, column + 1, value)
                size = value
                value = position - start
                position += size
            elif type != I64 and shift_right_unsigned(value, 35):
                return fault(BAD_THRIFT, position - start)
            else:
                value = choose(type == I64, value, value & 0xFFFF_FFFF)
                value = shift_right_unsigned(value, 1) ^ -(value & 1)
        elif type == 0:
            if left >= 0 and outer & 0xFF00:
                store_i64(row, outer >> 8 & 0xFF, value)
            if frame.at == bottom.at:
                return position
            frame = frame[-1]
            rules = frame.rules
            row = frame.row
            field = frame.field
            left = frame.left
            types = frame.types
            outer = frame.rule
        elif LIST <= type <= STRUCT:
            # Most of a footer is unwanted, and needs no frames. A simple value is at most three deep.
            if not found and frame[3].at <= bottom[_MAX_DEPTH].at:
                after = _skip_simple(position, end, type)
                if after <= end:
                    position = after
                    continue
            if column >= 0:
                store_i64(row, column, value)
            if frame.at == bottom[_MAX_DEPTH].at:
                return fault(BAD_THRIFT, value)
            frame.rules = rules
            frame.row = row
            frame.field = field
            frame.left = left
            frame.types = types
            frame.rule = outer
            frame = frame[1]
            outer = found
            if type == STRUCT:
                rules = layout + 8 * FIELD_IDS * (found >> 16 & 0xFF)
                field = 0
                left = -1
                if found >> 24:
                    sink = _sink_at(sinks)[(found >> 24) - 1]
                    row = sink.address + sink.row_bytes * least(sink.count, sink.capacity - 1)
                    sink.count += 1
                    clear_row(row, sink.row_bytes)
                    store_i64(row, 0, value)
                continue
            if position >= end:
                break
            types = load_u8(position)
            left = types >> 4
            position += type != MAP
            if type == MAP or left == 15:
                left, position = _varint(position, end)
            if not 0 <= left < end - position:
                break
            if type == MAP:
                types = load_u8(position)
                types = types >> 4 | (types & 15) << 4
                position += left > 0
                left = 2 * left
            else:
                types = (types & 15) * 0x11
            if column >= 0:
                store_i64(row, column + 2, left)
            continue
        elif type > UUID:
            return fault(BAD_THRIFT, value)
        else:
            value = 1 if type == TRUE else 0
            position += (type == BYTE) + 8 * (type == DOUBLE) + 16 * (type == UUID)
        if column >= 0:
            store_i64(row, column, value)
    return fault(CUT_SHORT, 0)


@helper
def clear_row(row: int, size: int) -> None:
    """Make each column of a row negative, as for a field that is absent."""
    fill_bytes(row, _ABSENT, size)


@kernel
def scan_footer(
    data: Input, layout: Input, limit: int, row_groups: Rows[RowGroup], chunks: Output
) -> tuple[int, ...]:
    """Fill a row for each row group and each chunk of a footer, as far as the two tables have space.

    `limit` is the footer's offset in its file. The results are, in order:

    - the footer's size, or a fault
    - the number of row groups, and the number of chunks, even if the tables are too small for them
    - the total of the rows, or -1 if a count is negative or the lists' lengths do not match the tables
    - the number of chunks in each row group that has rows, or -1 if those differ
    - whether any row group has no rows
    - where in the footer the schema ends, and where the list of row groups starts and ends
    """
    lists = _lists_at(_lists())
    groups = _sink_at(_two_sinks())
    columns = groups[1]
    groups.address = row_groups[0].at
    groups.row_bytes = _ROW_GROUP_BYTES
    groups.capacity = row_groups.size
    groups.count = 0
    columns.address = chunks.start
    columns.row_bytes = _CHUNK_BYTES
    columns.count = 0
    columns.capacity = (chunks.end - chunks.start) // _CHUNK_BYTES
    clear_row(lists.at, _LISTS_BYTES)
    end = scan_struct(data.start, data.end, layout.start, lists.at, groups.at)
    rows = listed = fewest = most = has_empty = 0
    for number in range(least(groups.count, row_groups.size)):
        row_group = row_groups[number]
        count = choose(row_group.chunk_count > 0, row_group.chunk_count, 0)
        row_group.chunks = chunk_at(chunks.start)[listed].at
        row_group.limit = limit
        row_group.number = number
        row_group.footer = data.start
        row_group.file = 0
        row_group.wanted = row_group.rows
        row_group.first_row = row_group.row_in_file = rows
        has_empty |= row_group.rows == 0
        row_group.selection = 0
        row_group.wanted_start = 0
        row_group.wanted_stop = row_group.rows
        if row_group.rows:
            fewest, most = least(choose(rows, fewest, count), count), greatest(most, count)
        rows = choose(
            row_group.rows | rows < 0, -1, least(rows + least(row_group.rows, (1 << 62) - 1), 1 << 62)
        )
        listed += count
    if listed != columns.count or groups.count != lists.group_count:
        rows = -1
    return (
        choose(end < 0, end, end - data.start), groups.count, columns.count, rows,
        choose(fewest == most, most, -1), has_empty,
        lists.schema_end, lists.groups_start, lists.groups_end,
    )  # fmt: skip
