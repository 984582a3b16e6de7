"""Converts stored values whose bytes are not yet those of their type: narrow integers, decimals and times.

The private kernels take the addresses of `count` values and of their target.
"""

from __future__ import annotations

from parquet_vec.kernels.runtime.faults import (
    DECIMAL_OVERFLOW,
    FINER_THAN_UNIT,
    OUT_OF_RANGE,
    WIDE_TIME,
    fault,
)
from parquet_vec.kernels.runtime.jit import helper, kernel
from parquet_vec.kernels.runtime.memory import (
    choose,
    divide_unsigned,
    fill_bytes,
    least,
    load_i32,
    load_i64,
    load_u8,
    load_u32,
    low_bits,
    store_i32,
    store_i64,
    swap_bytes,
)
from parquet_vec.kernels.runtime.rows import Rows
from parquet_vec.kernels.runtime.simd import load_lanes, store_register
from parquet_vec.kernels.tables import (
    FROM_BINARY_DECIMAL,
    FROM_FIXED_DECIMAL,
    FROM_INT96,
    FROM_WIDE_TIME,
    INDICES,
    TO_SIGNED,
    TO_ZEROS,
    Leaf,
    Page,
    dense_of,
    report,
)
from parquet_vec.kernels.text.views import MAX_INLINE, VIEW_BYTES

_NANOSECONDS_PER_DAY = 86_400 * 10**9
_JULIAN_DAY_OF_1970 = 2_440_588
_LARGEST = (1 << 63) - 1


@kernel
def _narrow_integers(values: int, count: int, bits: int, is_signed: int, target: int) -> None:
    """Extend the low `bits` bits of each int32 to all 32, with a sign if `is_signed`.

    The stored high bits are ignored, since some writers extend the sign of an unsigned integer, and some do
    not extend that of a signed one.
    """
    mask = low_bits(-1, bits)
    sign = is_signed << bits - 1
    for index in range(count >> 3):
        store_register(target, index, (load_lanes(values, index) & mask ^ sign) - sign)
    for index in range(count & ~7, count):
        store_i32(target, index, (load_u32(values, index) & mask ^ sign) - sign)


@helper
def _from_big_endian(source: int, length: int, width: int, target: int) -> int:
    """Write a signed big-endian integer of `length` bytes as `width` little-endian bytes.

    Return whether it fits. The source must be padded.
    """
    word = 0
    for index in range(width >> 3):
        if length > 0:
            taken = least(length, 8)
            length -= taken
            word = swap_bytes(load_i64(source + length)) >> 64 - 8 * taken
        else:
            word >>= 63
        store_i64(target, index, word)
    while length > 0 and load_u8(source, length - 1) == word >> 63 & 0xFF:
        length -= 1
    return 1 if length == 0 else 0


@kernel
def _fixed_decimals(values: int, length: int, count: int, width: int, target: int) -> int:
    """Convert padded big-endian values of `length` bytes to little-endian ones of `width`.

    Return 0, or a fault if a value does not fit.
    """
    done = 0
    if length <= 8 and width == 8:
        for first in range(0, count & ~3, 4):
            for index in range(4):
                word = load_i64(values + (first + index) * length)
                store_i64(target, first + index, swap_bytes(word) >> 64 - 8 * length)
        done = count & ~3
    if 8 < length <= 16 and width == 16:
        for index in range(count):
            source = values + index * length
            store_i64(target, 2 * index, swap_bytes(load_i64(source + length - 8)))
            store_i64(target, 2 * index + 1, swap_bytes(load_i64(source)) >> 128 - 8 * length)
        return 0
    for index in range(done, count):
        if not _from_big_endian(values + index * length, length, width, target + index * width):
            return fault(DECIMAL_OVERFLOW, 8 * width)
    return 0


@kernel
def _binary_decimals(views: int, buffer: int, count: int, width: int, target: int) -> int:
    """Convert views of big-endian values of any length to little-endian ones of `width` bytes.

    Long values are in `buffer`. Return 0, or a fault if a value does not fit.
    """
    for index in range(count):
        view = views + index * VIEW_BYTES
        source = choose(load_u32(view) > MAX_INLINE, buffer + load_u32(view, 3), view + 4)
        if not _from_big_endian(source, load_u32(view), width, target + index * width):
            return fault(DECIMAL_OVERFLOW, 8 * width)
    return 0


@kernel
def _usual_microseconds(values: int, count: int, target: int) -> int:
    """Convert INT96 timestamps to microseconds since 1970, with no branch and a constant divisor.

    Return whether every value was usual enough for that. If not, `_count_ticks` must convert them again.
    """
    per_day = _NANOSECONDS_PER_DAY // 1000
    unusual = 0
    for index in range(count):
        nanoseconds = load_i64(values + 12 * index)
        julian_day = load_u32(values + 12 * index + 8)
        ticks = divide_unsigned(nanoseconds, 1000)
        unusual |= nanoseconds - 1000 * ticks | ticks >> 37 | julian_day >> 26
        store_i64(target, index, (julian_day - _JULIAN_DAY_OF_1970) * per_day + ticks)
    return 0 if unusual else 1


@kernel
def _count_ticks(values: int, count: int, tick: int, exact: int, target: int) -> int:
    """Convert INT96 timestamps to int64 ticks of `tick` nanoseconds since 1970.

    An INT96 is the nanoseconds within a day, and then that Julian day. Return 0, or a fault if a time is out
    of range, or if `exact` is set and a time is not a whole number of ticks.
    """
    per_day = _NANOSECONDS_PER_DAY // tick
    last_day = _LARGEST // per_day
    last_day_ticks = _LARGEST % per_day
    for index in range(count):
        nanoseconds = load_i64(values + 12 * index)
        julian_day = load_i32(values + 12 * index + 8)
        day = julian_day - _JULIAN_DAY_OF_1970
        ticks = nanoseconds // tick
        if exact and ticks * tick != nanoseconds:
            return fault(FINER_THAN_UNIT, 0)
        if not 0 <= ticks < per_day:
            day, ticks = day + ticks // per_day, ticks % per_day
        too_late = day > last_day or (day == last_day and ticks > last_day_ticks)
        too_early = day < -last_day - 1 or (day == -last_day - 1 and per_day - ticks > last_day_ticks + 1)
        # Spark counts microseconds from the Julian epoch in 64 bits, and that sum wraps for its last
        # 6,000 years. Wrapping back gives what it wrote.
        if too_late or (too_early and not (tick == 1000 and julian_day >= -last_day - 1)):
            return fault(OUT_OF_RANGE, tick)
        store_i64(target, index, day * per_day + ticks)
    return 0


@kernel
def _narrow_times(values: int, count: int, width: int, target: int) -> int:
    """Convert signed counts of `width + 4` bytes to `width` bytes, or return a fault if one does not fit."""
    lost = 0
    for index in range(count):
        source = values + index * (width + 4)
        if width == 4:
            store_i32(target, index, load_i32(source))
        else:
            store_i64(target, index, load_i64(source))
        sign = load_i32(source + width - 4) >> 31
        lost |= load_i32(source + width) ^ sign
    return fault(WIDE_TIME, 8 * width) if lost else 0


@kernel
def convert_values(pages: Rows[Page], leaves: Rows[Leaf]) -> int:
    """Convert the wanted values of the pages that have a conversion and no indices. Return -1 for a fault.

    The values go to the page's slots, or to scratch if they are a dictionary's or will be transformed.
    """
    for page in pages:
        leaf = leaves[page.leaf]
        if page.plan.decoder == INDICES or not leaf.conversion:
            continue
        values = page.found.decoded
        count = page.counts.picked
        width = leaf.converted_width
        unit = leaf.unit
        status = 0
        target = dense_of(page, leaf)
        if page.plan.is_dictionary or leaf.is_transformed:
            target = page.memory.scratch + page.plan.count * page.found.width
        if leaf.conversion == FROM_FIXED_DECIMAL:
            status = _fixed_decimals(values, page.found.width, count, width, target)
        elif leaf.conversion == FROM_BINARY_DECIMAL:
            status = _binary_decimals(values, page.memory.buffer, count, width, target)
        elif leaf.conversion == FROM_INT96:
            tick = choose(unit > 0, unit, -unit)
            if tick != 1000 or not _usual_microseconds(values, count, target):
                status = _count_ticks(values, count, tick, unit > 0, target)
        elif leaf.conversion == FROM_WIDE_TIME:
            status = _narrow_times(values, count, width, target)
        elif leaf.conversion == TO_ZEROS:
            fill_bytes(target, 0, count * width)
        else:
            _narrow_integers(values, count, unit, leaf.conversion == TO_SIGNED, target)
        if report(page, status):
            return -1
        page.found.decoded = target
        page.found.width = width
        page.memory.buffer = 0
    return 0
