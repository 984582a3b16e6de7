"""SIMD operations, as LLVM vector IR: one source gives NEON and SSE or AVX.

Registers also take `& | ^ + - >>`, with another register or with a number for every lane, and `>=`,
which gives all ones in each lane where it holds.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from llvmlite import ir

from parquet_vec.kernels.runtime.jit import primitive
from parquet_vec.kernels.runtime.memory import BYTE, WORD, call, pointer

LANE = ir.IntType(32)
BYTES, LANES = ir.VectorType(BYTE, 16), ir.VectorType(LANE, 4)


def _target() -> tuple[str, str, str]:
    """The triple, processor and features that Numba compiles for."""
    from numba.core.registry import cpu_target

    return cpu_target.target_context.codegen().magic_tuple()


def _is_arm() -> bool:
    return _target()[0].startswith(("aarch64", "arm64"))


def _pick(builder: Any, first: Any, second: Any, lanes: Iterable[int]) -> Any:
    order = list(lanes)
    return builder.shuffle_vector(first, second, ir.VectorType(LANE, len(order))(order))


def _splat(builder: Any, value: Any, type: Any) -> Any:
    if value.type == type:
        return value
    first = builder.insert_element(type(None), builder.trunc(value, type.element), LANE(0))
    return _pick(builder, first, first, [0] * type.count)


def _load(builder: Any, type: Any, address: Any, index: Any = None) -> Any:
    return builder.load(pointer(builder, type, address, index), align=1)


def _suffix(type: Any) -> str:
    return f"v{type.count}i{type.element.width}"


def _lanewise(instruction: str) -> Callable[..., Any]:
    return lambda builder, left, right: getattr(builder, instruction)(left, _splat(builder, right, left.type))


def _at_least(builder: Any, left: Any, right: Any) -> Any:
    return builder.sext(builder.icmp_unsigned(">=", left, _splat(builder, right, left.type)), left.type)


OPERATORS = {name: _lanewise(name) for name in ("and_", "or_", "xor", "add", "sub")}
OPERATORS |= {"rshift": _lanewise("lshr"), "ge": _at_least}

load_bytes = primitive("U8x16")(lambda builder, *place: _load(builder, BYTES, *place))
load_lanes = primitive("U32x4")(lambda builder, *place: _load(builder, LANES, *place))
repeat_byte = primitive("U8x16")(lambda builder, value: _splat(builder, value, BYTES))
repeat_lane = primitive("U32x4")(lambda builder, value: _splat(builder, value, LANES))
repeat_word = primitive("U8x16")(
    lambda builder, value: builder.bitcast(_splat(builder, value, ir.VectorType(WORD, 2)), BYTES)
)
as_lanes = primitive("U32x4")(lambda builder, register: builder.bitcast(register, LANES))


@primitive("None")
def store_register(builder: Any, address: Any, index: Any, register: Any) -> None:
    """Store 16 bytes."""
    builder.store(register, pointer(builder, register.type, address, index), align=1)


@primitive("same")
def greater_lanes(builder: Any, one: Any, other: Any) -> Any:
    """The greater of each pair of lanes."""
    return call(builder, f"llvm.umax.{_suffix(one.type)}", one.type, one, other)


@primitive("same")
def lesser_lanes(builder: Any, one: Any, other: Any) -> Any:
    """The lesser of each pair of lanes."""
    return call(builder, f"llvm.umin.{_suffix(one.type)}", one.type, one, other)


@primitive("int")
def sum_lanes(builder: Any, register: Any) -> Any:
    """The sum of a register's lanes, in 32 bits."""
    wide = builder.zext(register, ir.VectorType(LANE, register.type.count))
    return builder.zext(call(builder, f"llvm.vector.reduce.add.{_suffix(wide.type)}", LANE, wide), WORD)


@primitive("int")
def greatest_lane(builder: Any, register: Any) -> Any:
    """The greatest of a register's lanes."""
    type = register.type
    return builder.zext(
        call(builder, f"llvm.vector.reduce.umax.{_suffix(type)}", type.element, register), WORD
    )


@primitive("int")
def low_word(builder: Any, register: Any) -> Any:
    """The first eight bytes of a register."""
    return builder.extract_element(builder.bitcast(register, ir.VectorType(WORD, 2)), LANE(0))


@primitive("int")
def low_bytes(builder: Any, first: Any, second: Any) -> Any:
    """The low byte of each of eight 32-bit lanes, as one word."""
    halves = builder.bitcast(first, BYTES), builder.bitcast(second, BYTES)
    return builder.bitcast(_pick(builder, *halves, range(0, 32, 4)), WORD)


@primitive("int")
def bytes_at_least(builder: Any, address: Any, bound: Any) -> Any:
    """A bit for each of 64 bytes, set where the byte is at least `bound`."""
    if not _is_arm():
        block = _load(builder, ir.VectorType(BYTE, 64), address)
        return builder.bitcast(builder.icmp_unsigned(">=", block, _splat(builder, bound, block.type)), WORD)
    # NEON has no instruction that collects a bit from each lane, and LLVM's own way takes twice as long.
    weights, bounds = BYTES([1 << lane % 8 for lane in range(16)]), _splat(builder, bound, BYTES)
    quarters = [_at_least(builder, _load(builder, BYTES, address, WORD(n)), bounds) for n in range(4)]
    sums = [builder.and_(quarter, weights) for quarter in quarters]
    for _ in range(3):
        pairs = zip(sums[::2], sums[1::2] or sums, strict=True)
        sums = [call(builder, "llvm.aarch64.neon.addp.v16i8", BYTES, *pair) for pair in pairs]
    return builder.extract_element(builder.bitcast(sums[0], ir.VectorType(WORD, 2)), LANE(0))


@primitive("U8x16")
def shuffle_bytes(builder: Any, table: Any, indices: Any) -> Any:
    """Byte `i` is `table[indices[i]]`, or zero for an index of 128 or more. No index lies between.

    LLVM has no portable form of this instruction, so the two common ones are named.
    """
    if _is_arm():
        return call(builder, "llvm.aarch64.neon.tbl1.v16i8", BYTES, table, indices)
    if "+ssse3" in _target()[2]:
        return call(builder, "llvm.x86.ssse3.pshuf.b.128", BYTES, table, indices)
    result, within = BYTES(None), builder.and_(indices, BYTES([15] * 16))
    for lane in map(LANE, range(16)):
        found = builder.extract_element(table, builder.extract_element(within, lane))
        result = builder.insert_element(result, found, lane)
    return builder.select(builder.icmp_signed("<", indices, BYTES(None)), BYTES(None), result)


def bytes_before(distance: int) -> Any:
    """An operation on two consecutive registers: for each byte of the second, the one `distance` earlier."""
    lanes = range(16 - distance, 32 - distance)
    return primitive("U8x16")(lambda builder, first, second: _pick(builder, first, second, lanes))


def interleaver(streams: int) -> Any:
    """An operation that stores, in turns, 16 bytes from each of some streams that are `stride` apart."""

    def interleave(builder: Any, source: Any, stride: Any, target: Any) -> None:
        starts = [builder.add(source, builder.mul(stride, WORD(stream))) for stream in range(streams)]
        registers = [_load(builder, BYTES, start) for start in starts]
        zipped = [[half + lane // 2 + 16 * (lane % 2) for lane in range(16)] for half in (0, 8)]
        for _ in range(streams.bit_length() - 1):
            pairs = zip(registers[: streams // 2], registers[streams // 2 :], strict=True)
            registers = [_pick(builder, *pair, lanes) for pair in pairs for lanes in zipped]
        for index, register in enumerate(registers):
            builder.store(register, pointer(builder, BYTES, target, WORD(index)), align=1)

    return primitive("None")(interleave)


def gatherer(width: int) -> Any:
    """An operation that stores the eight table entries, of `width` bytes, that two registers of keys name."""
    entry = BYTES if width == 16 else ir.IntType(8 * width)

    def gather_eight(builder: Any, table: Any, first: Any, second: Any, target: Any) -> None:
        halves = [builder.bitcast(keys, ir.VectorType(WORD, 2)) for keys in (first, second)]
        pairs = [builder.extract_element(half, LANE(lane)) for half in halves for lane in range(2)]
        keys = [
            key
            for pair in pairs
            for key in (builder.and_(pair, WORD(0xFFFF_FFFF)), builder.lshr(pair, WORD(32)))
        ]
        # All loads come first: the compiler cannot move them past a store, and so could not pair the stores.
        for lane, value in enumerate([_load(builder, entry, table, key) for key in keys]):
            builder.store(value, pointer(builder, entry, target, WORD(lane)), align=1)

    return primitive("None")(gather_eight)


@primitive("U32x4")
def running_sums(builder: Any, lanes: Any) -> Any:
    """Each lane plus all those before it."""
    lanes = builder.add(lanes, _pick(builder, LANES(None), lanes, range(3, 7)))
    return builder.add(lanes, _pick(builder, LANES(None), lanes, range(2, 6)))


repeat_last_lane = primitive("U32x4")(lambda builder, lanes: _pick(builder, lanes, lanes, [3] * 4))
