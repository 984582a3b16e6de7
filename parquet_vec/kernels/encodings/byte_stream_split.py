"""BYTE_STREAM_SPLIT: the first byte of every value, then the second byte of every value, and so on."""

from __future__ import annotations

from parquet_vec.kernels.pages import PAGE_BYTES, PRESENT, VALUES, VALUES_END, report
from parquet_vec.kernels.runtime.faults import TRUNCATED, fault
from parquet_vec.kernels.runtime.jit import Output, helper, kernel
from parquet_vec.kernels.runtime.memory import load_i64, load_u8, store_u8
from parquet_vec.kernels.runtime.simd import interleaver

_sixteen_of_2, _sixteen_of_4, _sixteen_of_8, _sixteen_of_16 = map(interleaver, (2, 4, 8, 16))


@helper
def _join_streams(source: int, count: int, width: int, target: int) -> None:
    done = 0
    while done + 16 <= count:
        if width == 4:
            _sixteen_of_4(source + done, count, target + 4 * done)
        elif width == 8:
            _sixteen_of_8(source + done, count, target + 8 * done)
        elif width == 2:
            _sixteen_of_2(source + done, count, target + 2 * done)
        elif width == 16:
            _sixteen_of_16(source + done, count, target + 16 * done)
        else:
            break
        done += 16
    for index in range(done, count):
        for stream in range(width):
            store_u8(target, index * width + stream, load_u8(source, stream * count + index))


@kernel
def decode(pages: Output, width: int, target: Output) -> int:
    """Write values of `width` bytes."""
    position = target.start
    for page in range(pages.start, pages.end, PAGE_BYTES):
        start, end, count = load_i64(page, VALUES), load_i64(page, VALUES_END), load_i64(page, PRESENT)
        after = start + count * width
        if report(page, after if after <= end else fault(TRUNCATED, (end - start) // width)):
            return -1
        _join_streams(start, count, width, position)
        position += count * width
    return 0
