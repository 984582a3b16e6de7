"""How compiled code holds a vector, and the LLVM IR that reads one.

A vector is its record's address, a copy of the record's words, and one counted reference to all its memory.
LLVM knows that no store can change the copy, so it keeps the words in registers and vectorises loops, even
those that look up `table["name"]` in every row.

Every array or child that is taken from a vector counts that same reference, so it keeps the memory alive
wherever it goes. Numba removes the counts that it can prove needless.
"""

from __future__ import annotations

from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import models, register_model

from parquet_vec.kernels.text.views import MAX_INLINE, VIEW_BYTES
from parquet_vec.njit.records import Word
from parquet_vec.njit.vector_types import NumbaVector

Value: TypeAlias = Any
"""An LLVM value."""

BIT = ir.IntType(1)
INT8 = ir.IntType(8)
INT32 = ir.IntType(32)
INT64 = ir.IntType(64)
BYTE_POINTER = INT8.as_pointer()
# Compiling slows down with the size of the copy, so the later columns of a wide table are read from memory.
_MOST_COPIED_WORDS = 200
# These are the positions of the int32s in a view. A short value's bytes start where the prefix does.
_VIEW_LENGTH, _VIEW_PREFIX, _VIEW_BUFFER, _VIEW_OFFSET = range(4)


class _Words(types.Type):
    """Some int64s as one LLVM value. Numba would visit each item of a tuple whenever it counts references."""

    def __init__(self, count: int) -> None:
        super().__init__(f"words[{count}]")
        self.count = count


@register_model(_Words)
class _WordsModel(models.PrimitiveModel):
    def __init__(self, manager: Any, type: _Words) -> None:
        super().__init__(manager, type, ir.ArrayType(INT64, type.count))


class _VectorModel(models.StructModel):
    def __init__(self, manager: Any, type: NumbaVector) -> None:
        members = [
            ("owner", types.MemInfoPointer(types.voidptr)),
            ("record", types.int64),
            ("words", _Words(_copied_words(type))),
        ]
        super().__init__(manager, type, members)


for _type_class in NumbaVector.__subclasses__():  # Numba finds a model by the exact class
    register_model(_type_class)(_VectorModel)


def _copied_words(type: NumbaVector) -> int:
    return min(type.word_count, _MOST_COPIED_WORDS)


def read_only_array(item: types.Type) -> types.Array:
    """Return the type of the arrays that show a vector's memory."""
    return types.Array(item, 1, "C", readonly=True)


def load(builder: ir.IRBuilder, type: ir.Type, address: Value, position: Value) -> Value:
    """Load the item at a position of the array that starts at an int64 address."""
    pointer = builder.gep(builder.inttoptr(address, type.as_pointer()), [position], inbounds=True)
    return builder.load(pointer, align=1)  # a page's values may be used where they lie in a file


def pack(builder: ir.IRBuilder, type: NumbaVector, owner: Value, record: Value, known: list[Value]) -> Value:
    """Build a vector. Its first words may be `known` already, and the others are loaded from its record."""
    count = _copied_words(type)
    loaded = [load(builder, INT64, record, INT64(position)) for position in range(len(known), count)]
    words = _aggregate(builder, ir.ArrayType(INT64, count), known[:count] + loaded)
    return _aggregate(builder, ir.LiteralStructType([owner.type, INT64, words.type]), [owner, record, words])


def _aggregate(builder: ir.IRBuilder, type: ir.Type, members: list[Value]) -> Value:
    """Build an LLVM array or struct from its members."""
    value = type(ir.Undefined)
    for position, member in enumerate(members):
        value = builder.insert_value(value, member, position)
    return value


class NativeVector:
    """Emits the code that reads one vector. Every `row` is an int64 that has been through `checked_row`."""

    def __init__(self, context: Any, builder: ir.IRBuilder, type: Any, value: Value) -> None:
        self.context = context
        self.builder = builder
        self.type = type
        self._owner, self._record, self._words = (builder.extract_value(value, n) for n in range(3))

    def word(self, position: int) -> Value:
        """Return one of the copied words."""
        return self.builder.extract_value(self._words, int(position))

    def checked_row(self, row_type: types.Integer, row: Value) -> Value:
        """Treat an index as Numba treats an array's: count a negative one from the end, and check on request.

        The request is that of the function being compiled, so this must be emitted into the user's function.
        """
        builder = self.builder
        size = self.word(Word.SIZE)
        if row_type.signed:
            row = builder.select(builder.icmp_signed("<", row, INT64(0)), builder.add(row, size), row)
        if self.context.enable_boundscheck:
            cgutils.do_boundscheck(self.context, builder, row, size)
        return row

    def child(self, position: int) -> Value:
        """Return a new reference to one of the vector's children."""
        type = self.type.children[position]
        first = self.type.child_words[position]
        stop = min(first + type.word_count, _copied_words(self.type))
        known = [self.word(position) for position in range(first, stop)]
        record = self.builder.add(self._record, INT64(8 * first))
        child = pack(self.builder, type, self._owner, record, known)
        self.context.nrt.incref(self.builder, type, child)
        return child

    def is_null(self, row: Value) -> Value:
        """Return whether a row is null. LLVM moves the test for a missing bitmap out of a loop."""
        builder = self.builder
        validity = self.word(Word.VALIDITY)
        result = cgutils.alloca_once_value(builder, BIT(0))
        with builder.if_then(builder.icmp_unsigned("!=", validity, INT64(0))):
            byte = load(builder, INT8, validity, builder.lshr(row, INT64(3)))
            shifted = builder.lshr(byte, builder.trunc(builder.and_(row, INT64(7)), INT8))
            builder.store(builder.not_(builder.trunc(shifted, BIT)), result)
        return builder.load(result)

    def number(self, row: Value) -> Value:
        """Return a row's value, for a vector of numbers."""
        stored = load(self.builder, self._stored_type(self.type.value), self.word(Word.DATA), row)
        if self.type.value == types.boolean:
            return self.builder.icmp_unsigned("!=", stored, INT8(0))
        return stored

    def numbers(self) -> Value:
        """Return all the values as an array, for a vector of numbers."""
        return self._array(self.type.value, self.word(Word.DATA), self.word(Word.SIZE))

    def code(self, row: Value) -> Value:
        """Return a row's dictionary code, or -1 for a null."""
        stored = load(self.builder, INT32, self.word(Word.DATA), row)
        return self.builder.select(self.is_null(row), INT32(-1), stored)

    def start(self, row: Value) -> Value:
        """Return the position of a list's first item."""
        return load(self.builder, INT64, self.word(Word.DATA), row)

    def stop(self, row: Value) -> Value:
        """Return the position after a list's last item."""
        return self.start(self.builder.add(row, INT64(1)))

    def length(self, row: Value) -> Value:
        """Return the number of bytes in a row of text or bytes. A null has none."""
        if self.type.width is None:
            return self._view_number(row, _VIEW_LENGTH)
        return self.builder.select(self.is_null(row), INT64(0), INT64(self.type.width))

    def bytes(self, row: Value) -> Value:
        """Return a row of text or bytes as an array."""
        return self._array(types.uint8, self._bytes_address(row), self.length(row))

    def matches(self, row: Value, text_type: types.Buffer, text: Value, comparison: str) -> Value:
        """Return whether a row is not null and starts with `text`, and their lengths pass a comparison."""
        builder = self.builder
        wanted = cgutils.create_struct_proxy(text_type)(self.context, builder, value=text)
        result = cgutils.alloca_once_value(builder, BIT(0))
        with builder.if_then(builder.icmp_signed(comparison, self.length(row), wanted.nitems)):
            # LLVM replaces this call with a few loads if the text is a constant.
            signature = ir.FunctionType(INT32, [BYTE_POINTER, BYTE_POINTER, INT64])
            memcmp = cgutils.get_or_insert_function(builder.module, signature, "memcmp")
            stored = builder.inttoptr(self._bytes_address(row), BYTE_POINTER)
            difference = builder.call(memcmp, [stored, wanted.data, wanted.nitems])
            is_same = builder.icmp_signed("==", difference, INT32(0))
            builder.store(builder.and_(is_same, builder.not_(self.is_null(row))), result)
        return builder.load(result)

    def _stored_type(self, item: types.Type) -> ir.Type:
        """Return the LLVM type that a number or a boolean has in an array."""
        return INT8 if item == types.boolean else self.context.get_value_type(item)

    def _row_address(self, row: Value, width: int) -> Value:
        return self.builder.add(self.word(Word.DATA), self.builder.mul(row, INT64(width)))

    def _view_number(self, row: Value, position: int) -> Value:
        number = load(self.builder, INT32, self._row_address(row, VIEW_BYTES), INT64(position))
        return self.builder.zext(number, INT64)

    def _bytes_address(self, row: Value) -> Value:
        if self.type.width is not None:
            return self._row_address(row, self.type.width)
        # A branch would be mispredicted where short and long values are mixed. So a short value also looks up
        # a buffer's address: the first, which `addresses()` has even if there are no buffers.
        builder = self.builder
        is_short = builder.icmp_unsigned("<=", self.length(row), INT64(MAX_INLINE))
        mask = builder.sext(builder.not_(is_short), INT64)
        buffer = builder.and_(self._view_number(row, _VIEW_BUFFER), mask)
        buffer_address = load(builder, INT64, self.word(Word.BUFFERS), buffer)
        in_buffer = builder.add(buffer_address, self._view_number(row, _VIEW_OFFSET))
        in_view = builder.add(self._row_address(row, VIEW_BYTES), INT64(4 * _VIEW_PREFIX))
        return builder.select(is_short, in_view, in_buffer)

    def _array(self, item: types.Type, address: Value, size: Value) -> Value:
        """Return a new reference to a read-only array of the vector's memory."""
        context = self.context
        builder = self.builder
        type = read_only_array(item)
        item_size = INT64(np.dtype(item.name).itemsize)
        array = cgutils.create_struct_proxy(type)(context, builder)
        data = builder.inttoptr(address, self._stored_type(item).as_pointer())
        context.populate_array(
            array, data=data, shape=[size], strides=[item_size], itemsize=item_size, meminfo=self._owner
        )
        value = array._getvalue()
        context.nrt.incref(builder, type, value)
        return value
