"""The kinds of damage that kernels report.

A *fault* is a negative number. Its magnitude has the kind in the low byte, and one detail above that, such as
the index that was out of range. `decode/pages/fault_errors.py` has the messages for pages.
"""

from __future__ import annotations

from parquet_vec.kernels.runtime.jit import helper

(
    TRUNCATED,
    BAD_WIDTH,
    BAD_INDEX,
    BAD_LEVEL,
    BAD_LEVELS_LENGTH,
    BAD_NESTING,
    BAD_DELTA_HEADER,
    BAD_LENGTH,
    BAD_PREFIX,
    NOT_UTF8,
    DECIMAL_OVERFLOW,
    OUT_OF_RANGE,
    FINER_THAN_UNIT,
    BAD_THRIFT,
    CUT_SHORT,
    BAD_CHUNK,
    BAD_HEADER,
    LARGE_PAGE,
    LARGE_VALUES,
    PAGE_PAST_END,
    TOO_MANY_VALUES,
    EMPTY_PAGES,
    LATE_DICTIONARY,
    BAD_ENCODING,
    BAD_LEVEL_ENCODING,
    STARTS_IN_ROW,
    ROW_COUNT,
    NOT_AUTHENTIC,
    BAD_ALP,
    NEWER_ALP,
    WIDE_TIME,
) = range(1, 32)


@helper
def fault(kind: int, detail: int) -> int:
    """Return the fault of a kind, with the low 48 bits of `detail`."""
    return -(kind | (detail & 0xFFFF_FFFF_FFFF) << 8)


def explain(status: int) -> tuple[int, int]:
    """Return the kind and the detail of a fault."""
    return -status & 0xFF, -status >> 8
