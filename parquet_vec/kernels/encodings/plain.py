"""PLAIN: values back to back. Booleans are bit-packed, and byte arrays follow a four-byte length."""

from __future__ import annotations

from parquet_vec.kernels.encodings.bit_packing import bits_as_bytes
from parquet_vec.kernels.runtime.faults import TRUNCATED, fault
from parquet_vec.kernels.runtime.jit import helper, kernel
from parquet_vec.kernels.runtime.memory import choose, copy_bytes, load_i64, load_u8, store_i64
from parquet_vec.kernels.runtime.rows import Rows
from parquet_vec.kernels.tables import BOOLEANS, FIXED, PREFIXED, Page, is_sparse, report
from parquet_vec.kernels.text.views import view_prefixed


@helper
def end_of_fixed(page: Page) -> int:
    """Return the address after a page's values of a fixed width, or a fault if they are not all there."""
    available = (page.memory.values_end - page.memory.values) // page.found.width
    if page.counts.present > available:
        return fault(TRUNCATED, available)
    return page.memory.values + page.counts.present * page.found.width


@kernel
def decode_fixed(pages: Rows[Page]) -> int:
    """Copy PLAIN values of a fixed width to `found.decoded`, unless they are there already.

    If `found.decoded` is zero, the values may stay in the page, and it is pointed at them.
    """
    for page in pages:
        if page.plan.decoder == FIXED:
            if report(page, end_of_fixed(page)):
                return -1
            page.found.decoded = choose(page.found.decoded, page.found.decoded, page.memory.values)
            if page.found.decoded != page.memory.values:
                copy_bytes(page.found.decoded, page.memory.values, page.found.read_end - page.memory.values)
    return 0


@kernel
def decode_booleans(pages: Rows[Page]) -> int:
    """Decode the pages of PLAIN booleans to a byte for each value."""
    as_bytes = bits_as_bytes()
    for page in pages:
        if page.plan.decoder != BOOLEANS:
            continue
        start = page.memory.values
        end = page.memory.values_end
        count = page.counts.present
        target = page.found.decoded
        after = start + (count + 7 >> 3)
        if report(page, after if after <= end else fault(TRUNCATED, 8 * (end - start))):
            return -1
        for byte in range(count >> 3):
            store_i64(target, byte, load_i64(as_bytes, load_u8(start, byte)))
        copy_bytes(target + (count & ~7), as_bytes + 8 * load_u8(start, count >> 3), count & 7)
    return 0


@kernel
def decode_binary(pages: Rows[Page]) -> int:
    """Write views of PLAIN byte arrays, which point into the pages. Leave sparse pages to `pick_values`."""
    for page in pages:
        if page.plan.decoder == PREFIXED and not is_sparse(page):
            start = page.memory.values
            end = page.memory.values_end
            count = page.counts.present
            after, page.found.has_long = view_prefixed(
                start, end, count, page.plan.is_text, page.memory.origin, page.found.decoded
            )
            if report(page, after):
                return -1
    return 0
