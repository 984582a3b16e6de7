"""Stored values whose bytes are not yet those of their type: big-endian decimals and INT96 timestamps."""

from __future__ import annotations

from parquet_vec.kernels.compute.views import VIEW_BYTES, view_data
from parquet_vec.kernels.runtime.faults import DECIMAL_OVERFLOW, FINER_THAN_UNIT, OUT_OF_RANGE, fault
from parquet_vec.kernels.runtime.jit import Input, Output, helper, kernel
from parquet_vec.kernels.runtime.memory import (
    divide_unsigned,
    least,
    load_i32,
    load_i64,
    load_u8,
    load_u32,
    store_i64,
    swap_bytes,
)

_NANOSECONDS_PER_DAY = 86_400 * 10**9
_JULIAN_DAY_OF_1970 = 2_440_588
_LARGEST = (1 << 63) - 1


@helper
def _from_big_endian(source: int, length: int, width: int, target: int) -> int:
    """Write a signed integer as `width` little-endian bytes, and return whether it fits."""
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
def fixed_decimals(values: Input, length: int, count: int, width: int, target: Output) -> int:
    """Convert padded big-endian values of `length` bytes to little-endian ones of `width`."""
    done = 0
    if length <= 8 and width == 8:
        for first in range(0, count & ~3, 4):
            for index in range(4):
                word = load_i64(values.start + (first + index) * length)
                store_i64(target.start, first + index, swap_bytes(word) >> 64 - 8 * length)
        done = count & ~3
    if 8 < length <= 16 and width == 16:
        for index in range(count):
            source = values.start + index * length
            store_i64(target.start, 2 * index, swap_bytes(load_i64(source + length - 8)))
            store_i64(target.start, 2 * index + 1, swap_bytes(load_i64(source)) >> 128 - 8 * length)
        return 0
    for index in range(done, count):
        if not _from_big_endian(values.start + index * length, length, width, target.start + index * width):
            return fault(DECIMAL_OVERFLOW, 8 * width)
    return 0


@kernel
def binary_decimals(views: Input, addresses: Input, count: int, width: int, target: Output) -> int:
    """Convert big-endian values of any length to little-endian ones of `width` bytes."""
    for index in range(count):
        view = views.start + index * VIEW_BYTES
        source = view_data(view, addresses.start)
        if not _from_big_endian(source, load_u32(view), width, target.start + index * width):
            return fault(DECIMAL_OVERFLOW, 8 * width)
    return 0


@helper
def _count_ticks(values: int, count: int, tick: int, exact: int, target: int) -> int:
    per_day = _NANOSECONDS_PER_DAY // tick
    last_day, last_day_ticks = _LARGEST // per_day, _LARGEST % per_day
    for index in range(count):
        nanoseconds, julian_day = load_i64(values + 12 * index), load_i32(values + 12 * index + 8)
        ticks, day = divide_unsigned(nanoseconds, tick), julian_day - _JULIAN_DAY_OF_1970
        if (
            0 <= nanoseconds < _NANOSECONDS_PER_DAY
            and -last_day < day < last_day
            and ticks * tick == nanoseconds
        ):
            store_i64(target, index, day * per_day + ticks)
            continue
        if exact and nanoseconds % tick:
            return fault(FINER_THAN_UNIT, 0)
        ticks = nanoseconds // tick
        if not 0 <= ticks < per_day:
            day, ticks = day + ticks // per_day, ticks % per_day
        too_late = day > last_day or (day == last_day and ticks > last_day_ticks)
        too_early = day < -last_day - 1 or (day == -last_day - 1 and per_day - ticks > last_day_ticks + 1)
        # Spark counts microseconds from the Julian epoch in 64 bits, and that sum wraps for its last
        # 6,000 years. Wrapping back gives what it wrote.
        if too_late or (too_early and not (tick == 1000 and julian_day >= -last_day - 1)):
            return fault(OUT_OF_RANGE, 0)
        store_i64(target, index, day * per_day + ticks)
    return 0


@kernel
def int96_timestamps(values: Input, count: int, tick: int, exact: int, target: Output) -> int:
    """Convert nanoseconds within a Julian day to ticks of `tick` nanoseconds since 1970."""
    if tick == 1000:  # a constant divisor is several times faster
        return _count_ticks(values.start, count, 1000, exact, target.start)
    return _count_ticks(values.start, count, tick, exact, target.start)
