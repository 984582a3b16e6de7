"""Copies the table entries that indices name. An entry is `width` opaque bytes.

Since entries are opaque, one kernel serves every flat type, and there is little to compile.
"""

from __future__ import annotations

from parquet_vec.kernels.runtime.gatherer import gatherer
from parquet_vec.kernels.runtime.jit import Input, Output, U32x8, brief_kernel, helper, kernel
from parquet_vec.kernels.runtime.memory import copy_bytes, load_i64, load_u32
from parquet_vec.kernels.runtime.simd import load_lanes

_eight_of_1, _eight_of_4, _eight_of_8, _eight_of_16 = map(gatherer, (1, 4, 8, 16))


@helper
def is_common_width(width: int) -> int:
    """Return whether `gather_eight` takes entries of this width."""
    return 1 if width == 4 or width == 8 or width == 16 or width == 1 else 0


@helper
def gather_eight(table: int, width: int, indices: U32x8, target: int) -> None:
    """Copy to `target` the table's entries at eight indices, which the caller has checked."""
    if width == 4:
        _eight_of_4(table, indices, target)
    elif width == 8:
        _eight_of_8(table, indices, target)
    elif width == 16:
        _eight_of_16(table, indices, target)
    else:
        _eight_of_1(table, indices, target)


@helper
def gather(table: int, width: int, indices: int, count: int, target: int) -> None:
    """Copy to `target` the table's entries at `count` 32-bit indices, which the caller has checked.

    The target may be the indices themselves if the width is 4, and the table if the indices ascend.
    """
    groups = count >> 3 if is_common_width(width) else 0
    for group in range(groups):
        gather_eight(table, width, load_lanes(indices, group), target + 8 * width * group)
    for index in range(8 * groups, count):
        copy_bytes(target + width * index, table + width * load_u32(indices, index), width)


@kernel
def take(table: Input, width: int, indices: Input, count: int, target: Output) -> None:
    """Copy to `target` the entries of `width` bytes at `count` 32-bit indices, which the caller has checked.

    This is `gather` for buffers.
    """
    gather(table.start, width, indices.start, count, target.start)


@brief_kernel
def copy_rows(source: Input, rows: Input, row_bytes: int, are_of_target: int, target: Output) -> None:
    """Copy rows of `row_bytes` bytes from one table to another.

    The int64 `rows` are rows of the target if `are_of_target` is set, and otherwise rows of the source. The
    other table's rows are taken in order.
    """
    for index in range(rows.end - rows.start >> 3):
        row = load_i64(rows.start, index)
        if are_of_target:
            copy_bytes(target.start + row * row_bytes, source.start + index * row_bytes, row_bytes)
        else:
            copy_bytes(target.start + index * row_bytes, source.start + row * row_bytes, row_bytes)
