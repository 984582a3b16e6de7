"""SIMD operations, written as LLVM vector IR so that one source gives NEON, SSE and AVX.

A *register* is a vector of unsigned numbers, and a *lane* is one of those numbers. Registers also take
`& | ^ + - >>`, with another register or with a number for every lane, and `>=`, which gives all ones in
each lane where it holds.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from llvmlite import ir

from parquet_vec.kernels.runtime.jit import primitive
from parquet_vec.kernels.runtime.memory import BYTE, WORD, call, least, low_bits, pointer
from parquet_vec.kernels.runtime.target import has_feature, is_arm

LANE = ir.IntType(32)
BYTES = ir.VectorType(BYTE, 16)
LANES = ir.VectorType(LANE, 8)


def register_type(name: str) -> Any:
    """Return the IR type of the annotation `U8x16`, `U32x8` or `U8xN`."""
    return {"U8x16": BYTES, "U32x8": LANES}.get(name) or ir.VectorType(
        BYTE, 32 if has_feature("avx2") else 16
    )


def _pick(builder: Any, first: Any, second: Any, lanes: Iterable[int]) -> Any:
    """Emit a register of the given `lanes`, which are numbered through `first` and then `second`."""
    order = list(lanes)
    return builder.shuffle_vector(first, second, ir.VectorType(LANE, len(order))(order))


def splat(builder: Any, value: Any, type: Any) -> Any:
    """Emit a register of `type` with `value` in every lane. A register of that type stays as it is."""
    if value.type == type:
        return value
    first = builder.insert_element(type(None), builder.trunc(value, type.element), LANE(0))
    return _pick(builder, first, first, [0] * type.count)


def _load(builder: Any, type: Any, address: Any, index: Any = None) -> Any:
    return builder.load(pointer(builder, type, address, index), align=1)


def _suffix(type: Any) -> str:
    return f"v{type.count}i{type.element.width}"


def _lanewise(instruction: str) -> Callable[..., Any]:
    return lambda builder, left, right: getattr(builder, instruction)(left, splat(builder, right, left.type))


def _at_least(builder: Any, left: Any, right: Any) -> Any:
    return builder.sext(builder.icmp_unsigned(">=", left, splat(builder, right, left.type)), left.type)


OPERATORS = {name: _lanewise(name) for name in ("and_", "or_", "xor", "add", "sub")}
OPERATORS |= {"rshift": _lanewise("lshr"), "ge": _at_least}

load_bytes = primitive("U8x16")(lambda builder, *place: _load(builder, BYTES, *place))
load_lanes = primitive("U32x8")(lambda builder, *place: _load(builder, LANES, *place))
load_widest = primitive("U8xN")(lambda builder, *place: _load(builder, register_type("U8xN"), *place))
widest_size = primitive("int")(lambda builder: WORD(register_type("U8xN").count))
repeat_byte = primitive("U8x16")(lambda builder, value: splat(builder, value, BYTES))
repeat_lane = primitive("U32x8")(lambda builder, value: splat(builder, value, LANES))
repeat_word = primitive("U8x16")(
    lambda builder, value: builder.bitcast(splat(builder, value, ir.VectorType(WORD, 2)), BYTES)
)


@primitive("U8xN")
def repeat_to_widest(builder: Any, register: Any) -> Any:
    """Return the widest register, filled with copies of a register of sixteen bytes."""
    return _pick(builder, register, register, range(register_type("U8xN").count))


@primitive("None")
def store_register(builder: Any, address: Any, index: Any, register: Any) -> None:
    """Store a register, at an index in units of its size."""
    builder.store(register, pointer(builder, register.type, address, index), align=1)


@primitive("same")
def greater_lanes(builder: Any, one: Any, other: Any) -> Any:
    """Return a register with the greater of each pair of lanes."""
    return call(builder, f"llvm.umax.{_suffix(one.type)}", one.type, one, other)


@primitive("same")
def lesser_lanes(builder: Any, one: Any, other: Any) -> Any:
    """Return a register with the lesser of each pair of lanes."""
    return call(builder, f"llvm.umin.{_suffix(one.type)}", one.type, one, other)


@primitive("int")
def sum_lanes(builder: Any, register: Any) -> Any:
    """Return the sum of a register's lanes, which is taken in 32 bits."""
    wide = builder.zext(register, ir.VectorType(LANE, register.type.count))
    return builder.zext(call(builder, f"llvm.vector.reduce.add.{_suffix(wide.type)}", LANE, wide), WORD)


@primitive("int")
def greatest_lane(builder: Any, register: Any) -> Any:
    """Return the greatest of a register's lanes."""
    type = register.type
    return builder.zext(
        call(builder, f"llvm.vector.reduce.umax.{_suffix(type)}", type.element, register), WORD
    )


@primitive("int")
def low_word(builder: Any, register: Any) -> Any:
    """Return the first eight bytes of a register of sixteen."""
    return builder.extract_element(builder.bitcast(register, ir.VectorType(WORD, 2)), LANE(0))


@primitive("int")
def low_bytes(builder: Any, lanes: Any) -> Any:
    """Return a word made of the low byte of each of eight lanes."""
    return builder.bitcast(builder.trunc(lanes, ir.VectorType(BYTE, 8)), WORD)


@primitive("int")
def has_high_bit(builder: Any, register: Any) -> Any:
    """Return a number that is not zero if any byte of a register is 128 or more."""
    if is_arm():
        return builder.lshr(greatest_lane.function(builder, register), WORD(7))
    signs = builder.icmp_signed("<", register, register.type(None))
    return builder.zext(builder.bitcast(signs, ir.IntType(register.type.count)), WORD)


@primitive("int")
def bytes_at_least(builder: Any, address: Any, bound: Any) -> Any:
    """Return a bit for each of the 64 bytes at `address`, which is set if the byte is at least `bound`."""
    if not is_arm():
        block = _load(builder, ir.VectorType(BYTE, 64), address)
        return builder.bitcast(builder.icmp_unsigned(">=", block, splat(builder, bound, block.type)), WORD)
    # NEON has no instruction that collects a bit from each lane, and LLVM's own way takes twice as long.
    weights = BYTES([1 << lane % 8 for lane in range(16)])
    bounds = splat(builder, bound, BYTES)
    quarters = [_at_least(builder, _load(builder, BYTES, address, WORD(n)), bounds) for n in range(4)]
    sums = [builder.and_(quarter, weights) for quarter in quarters]
    for _ in range(3):
        pairs = zip(sums[::2], sums[1::2] or sums, strict=True)
        sums = [call(builder, "llvm.aarch64.neon.addp.v16i8", BYTES, *pair) for pair in pairs]
    return builder.extract_element(builder.bitcast(sums[0], ir.VectorType(WORD, 2)), LANE(0))


@primitive("same")
def shuffle_bytes(builder: Any, table: Any, indices: Any) -> Any:
    """Return a register whose byte `i` is `table[indices[i]]`, or zero if that index is 128 or more.

    No index may be from 16 to 127. Each sixteen bytes of a wider register are shuffled on their own. LLVM has
    no portable form of this instruction, so the common processors' own are named.
    """
    if table.type.count == 32 and has_feature("avx2"):
        return call(builder, "llvm.x86.avx2.pshuf.b", table.type, table, indices)
    if table.type.count == 32:
        pairs = zip(_halves(builder, table), _halves(builder, indices), strict=True)
        low, high = (shuffle_bytes.function(builder, *pair) for pair in pairs)
        return _pick(builder, low, high, range(32))
    if is_arm():
        return call(builder, "llvm.aarch64.neon.tbl1.v16i8", BYTES, table, indices)
    if has_feature("ssse3"):
        return call(builder, "llvm.x86.ssse3.pshuf.b.128", BYTES, table, indices)
    result = BYTES(None)
    within = builder.and_(indices, BYTES([15] * 16))
    for lane in map(LANE, range(16)):
        found = builder.extract_element(table, builder.extract_element(within, lane))
        result = builder.insert_element(result, found, lane)
    return builder.select(builder.icmp_signed("<", indices, BYTES(None)), BYTES(None), result)


def _halves(builder: Any, register: Any) -> list[Any]:
    half = register.type.count // 2
    return [_pick(builder, register, register, range(start, start + half)) for start in (0, half)]


@primitive("U32x8")
def shuffle_into_lanes(builder: Any, first: Any, second: Any, indices: Any) -> Any:
    """Return eight 32-bit lanes: four from the bytes of `first`, and four from those of `second`.

    Each byte of `indices` picks one byte, as in `shuffle_bytes`.
    """
    table = _pick(builder, first, second, range(32))
    return builder.bitcast(
        shuffle_bytes.function(builder, table, builder.bitcast(indices, table.type)), LANES
    )


@primitive("U32x8")
def bit_fields(builder: Any, lanes: Any, starts: Any, width: Any) -> Any:
    """Return from each lane the `width` bits that begin at its lane of `starts`. They must fit in it."""
    if is_arm() or has_feature("avx2"):
        mask = splat(builder, low_bits.function(builder, WORD(-1), width), LANES)
        return builder.and_(builder.lshr(lanes, starts), mask)
    # SSE shifts all lanes alike, so a multiplication first moves each field to the top of its lane.
    spare = splat(builder, builder.and_(builder.neg(width), WORD(31)), LANES)
    ones = splat(builder, least.function(builder, width, WORD(1)), LANES)
    factors = builder.shl(ones, builder.and_(builder.sub(spare, starts), LANES([31] * 8)))
    return builder.lshr(builder.mul(lanes, factors), spare)


def bytes_before(distance: int) -> Any:
    """Make an operation that gives, for each byte of a register, the byte that is `distance` before it.

    The operation takes the previous register, and then that register.
    """

    def earlier(builder: Any, first: Any, second: Any) -> Any:
        return _pick(
            builder, first, second, range(first.type.count - distance, 2 * first.type.count - distance)
        )

    return primitive("same")(earlier)


def interleaver(streams: int) -> Any:
    """Make an operation `(source, stride, target)` that interleaves 16 bytes from each of some streams.

    The streams start `stride` bytes apart. `target` gets the first byte of each, then the second, and so on.
    """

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


@primitive("U32x8")
def running_sums(builder: Any, lanes: Any) -> Any:
    """Return a register in which each lane is the sum of the lanes up to and including it.

    Only the last step moves a number from one half of the register to the other.
    """
    parts = [lanes] if has_feature("avx2") else _halves(builder, lanes)
    for distance in (1, 2):
        count = parts[0].type.count
        order = [(count if lane % 4 >= distance else 4) + lane - distance for lane in range(count)]
        parts = [builder.add(part, _pick(builder, part.type(None), part, order)) for part in parts]
    lanes = _pick(builder, parts[0], parts[-1], range(8))
    return builder.add(lanes, _pick(builder, lanes, LANES(None), (8, 8, 8, 8, 3, 3, 3, 3)))


@primitive("U32x8")
def plus_last_lane(builder: Any, repeated: Any, lanes: Any) -> Any:
    """Return `repeated`, which has one number in all its lanes, with the last of `lanes` added to each."""
    if has_feature("avx2"):  # its shuffle across halves is slow, so the next sum must not wait for one
        return builder.add(repeated, _pick(builder, lanes, lanes, [7] * 8))
    sums = builder.add(lanes, repeated)
    return _pick(builder, sums, sums, [7] * 8)
