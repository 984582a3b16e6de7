"""Reads a Snappy element's first bytes, by a table of the 256 tags. `decoder.py` has the grammar.

An element's *trailer* is the number in the bytes after its tag: part or all of a copy's offset, or a long
literal's length less one. Its *size* is its bytes of source, and its *length* is its bytes of output.

The operations take the table and the element's address. Each loads up to five bytes, and checks nothing.
"""

from __future__ import annotations

import struct
from operator import lshift
from typing import Any, NamedTuple

from llvmlite import ir

from parquet_vec.kernels.runtime.jit import primitive
from parquet_vec.kernels.runtime.memory import BYTE, WORD, choose, constant_table, pointer

STRIDE, WIDE_STRIDE = 32, 64
"""A *short* element takes at most one stride of its source and of its target. Each stride has a table."""


class Tag(NamedTuple):
    """A row of the table, whose fields are numbers or IR values."""

    short_mask: Any
    """The mask of the trailer in a short copy, and zero in any other element."""
    offset: Any
    """What a copy adds to its trailer. A short literal has its length here, and a long one has zero."""
    length: Any
    """The bytes of output, to which a literal adds its trailer."""
    trailer_bits: Any
    size: Any
    """The bytes of source, to which a literal adds its trailer."""


# A row is one word, since the inner loop is short of loads. The outer fields cost nothing to take out,
# and on ARM neither does the mask, since an AND can shift its operand.
_SHIFTS = Tag(16, 0, 32, 40, 56)
_WIDTHS = Tag(16, 16, 8, 8, 8)


def describe(tag: int, stride: int = STRIDE) -> Tag:
    """Return the table's row for a tag."""
    kind = tag & 3
    length = (tag >> 2) + 1
    if kind == 0 and length <= 60:
        return Tag(0, length if length < stride else 0, length, 0, 1 + length)
    if kind == 0:
        return Tag(0, 0, 1, 8 * (length - 60), 2 + length - 60)
    if kind == 1:
        return Tag(0xFF, tag >> 5 << 8, 4 + (tag >> 2 & 7), 8, 2)
    if kind == 2:
        return Tag(0xFFFF if length <= stride else 0, 0, length, 16, 3)
    return Tag(0, 0, length, 32, 5)


def _table(stride: int) -> Any:
    def rows() -> bytes:
        return struct.pack("<256Q", *(sum(map(lshift, describe(tag, stride), _SHIFTS)) for tag in range(256)))

    return constant_table(rows)


tag_table = _table(STRIDE)
wide_tag_table = _table(WIDE_STRIDE)


def read(builder: Any, bits: int, address: Any, skip: Any = 0) -> Any:
    """Emit the load of an unsigned number of `bits` bits that lies `skip` bytes after an address."""
    first_byte = pointer(builder, BYTE, address, WORD(skip) if isinstance(skip, int) else skip)
    return builder.zext(
        builder.load(builder.bitcast(first_byte, ir.IntType(bits).as_pointer()), align=1), WORD
    )


def look_up(builder: Any, tags: Any, source: Any) -> Tag:
    """Emit the load of the table's row for the element at `source`."""
    row = builder.load(pointer(builder, WORD, tags, read(builder, 8, source)))
    fields = zip(_SHIFTS, _WIDTHS, strict=True)
    return Tag(
        *(builder.and_(builder.lshr(row, WORD(shift)), WORD((1 << bits) - 1)) for shift, bits in fields)
    )


def literal_flag(builder: Any, source: Any) -> Any:
    """Emit a word that is 1 if the element at `source` is a literal, and otherwise 0."""
    return builder.zext(
        builder.icmp_signed("==", builder.and_(read(builder, 8, source), WORD(3)), WORD(0)), WORD
    )


def short_size(builder: Any, source: Any) -> Any:
    """Emit a short element's size without the table. This takes more instructions, but is ready sooner."""
    tag = read(builder, 8, source)
    sizes = builder.add(builder.lshr(tag, WORD(2)), WORD(1)), builder.and_(tag, WORD(3))
    return builder.add(choose.function(builder, literal_flag(builder, source), *sizes), WORD(1))


def trailer(builder: Any, tag: Tag, source: Any) -> Any:
    """Emit the load of an element's trailer, which is zero if it has none."""
    return builder.and_(read(builder, 32, source, 1), builder.not_(builder.shl(WORD(-1), tag.trailer_bits)))


def _with_literal_trailer(field: str) -> Any:
    """Make an operation that gives a field of an element's `Tag`, plus its trailer if it is a literal."""

    def total(builder: Any, tags: Any, source: Any) -> Any:
        tag = look_up(builder, tags, source)
        more = choose.function(builder, literal_flag(builder, source), trailer(builder, tag, source), WORD(0))
        return builder.add(getattr(tag, field), more)

    return primitive("int")(total)


element_length = _with_literal_trailer("length")
element_size = _with_literal_trailer("size")
is_literal = primitive("int")(literal_flag)


@primitive("int")
def element_offset(builder: Any, tags: Any, source: Any) -> Any:
    """Return how many bytes back in the output a copy starts."""
    tag = look_up(builder, tags, source)
    return builder.add(tag.offset, trailer(builder, tag, source))
