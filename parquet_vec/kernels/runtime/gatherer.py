"""Looks up eight table entries with scalar loads, which beat x86's own gather on many processors."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from llvmlite import ir

from parquet_vec.kernels.runtime.jit import primitive
from parquet_vec.kernels.runtime.memory import WORD, disguised, load_u32, pointer
from parquet_vec.kernels.runtime.simd import BYTES, LANE
from parquet_vec.kernels.runtime.target import is_arm


def _indices_by_words(builder: Any, lanes: Any) -> Iterator[Any]:
    words = builder.bitcast(lanes, ir.VectorType(WORD, 4))
    for pair in [builder.extract_element(words, LANE(index)) for index in range(4)]:
        yield from (builder.and_(pair, WORD(0xFFFF_FFFF)), builder.lshr(pair, WORD(32)))


def _indices_by_the_stack(builder: Any, lanes: Any) -> Iterator[Any]:
    with builder.goto_entry_block():
        space = builder.alloca(lanes.type)
    builder.store(lanes, space)
    address = disguised(builder, builder.ptrtoint(space, WORD))  # or LLVM takes them from the lanes after all
    return (load_u32.function(builder, address, WORD(lane)) for lane in range(8))


def gatherer(width: int) -> Any:
    """Make an operation `(table, indices, target)` that copies eight entries of `width` bytes to `target`.

    `table` and `target` are addresses, and `indices` is a `U32x8`.
    """
    entry = BYTES if width == 16 else ir.IntType(8 * width)

    def gather_eight(builder: Any, table: Any, lanes: Any, target: Any) -> None:
        # ARM pairs its stores if all the loads come first. x86 has too few registers for that, and loads an
        # index from memory in fewer steps than it takes one from a lane.
        indices = (_indices_by_words if is_arm() else _indices_by_the_stack)(builder, lanes)
        values = (builder.load(pointer(builder, entry, table, index), align=1) for index in indices)
        for lane, value in enumerate(list(values) if is_arm() else values):
            builder.store(value, pointer(builder, entry, target, WORD(lane)), align=1)

    return primitive("None")(gather_eight)
