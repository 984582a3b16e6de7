"""BYTE_STREAM_SPLIT: the first byte of every value, then the second byte of every value, and so on."""

from __future__ import annotations

from parquet_vec.kernels.encodings.plain import end_of_fixed
from parquet_vec.kernels.runtime.faults import TRUNCATED, fault
from parquet_vec.kernels.runtime.jit import helper, kernel
from parquet_vec.kernels.runtime.memory import choose, load_u8, store_u8
from parquet_vec.kernels.runtime.rows import Rows
from parquet_vec.kernels.runtime.simd import interleaver
from parquet_vec.kernels.tables import SPLIT, Page, report

_sixteen_of_2, _sixteen_of_4, _sixteen_of_8, _sixteen_of_16 = map(interleaver, (2, 4, 8, 16))


@helper
def _join_streams(source: int, stride: int, count: int, width: int, target: int) -> None:
    """Write `count` values of `width` bytes, from `width` streams that start `stride` bytes apart."""
    done = 0
    while done + 16 <= count:
        if width == 4:
            _sixteen_of_4(source + done, stride, target + 4 * done)
        elif width == 8:
            _sixteen_of_8(source + done, stride, target + 8 * done)
        elif width == 2:
            _sixteen_of_2(source + done, stride, target + 2 * done)
        elif width == 16:
            _sixteen_of_16(source + done, stride, target + 16 * done)
        else:
            break
        done += 16
    for index in range(done, count):
        for stream in range(width):
            store_u8(target, index * width + stream, load_u8(source, stream * stride + index))


@kernel
def decode(pages: Rows[Page]) -> int:
    """Decode the BYTE_STREAM_SPLIT pages.

    A portion does not know how many values its page has, so it takes a stream's length from the page's size.
    """
    for page in pages:
        if page.plan.decoder == SPLIT:
            if report(page, end_of_fixed(page)):
                return -1
            skipped = page.counts.skipped_values
            count = page.counts.present
            available = (page.memory.values_end - page.memory.values) // page.found.width
            if count and skipped + count > available:
                return -report(page, fault(TRUNCATED, available))
            stride = choose(page.plan.count < page.header.stored_count, available, count)
            _join_streams(page.memory.values + skipped, stride, count, page.found.width, page.found.decoded)
    return 0
