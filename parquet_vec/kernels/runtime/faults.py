"""What kernels find wrong. A fault is a negative number: its kind in the low byte, and one detail above."""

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
    """The fault of a kind, with a detail of up to 48 bits."""
    return -(kind | (detail & 0xFFFF_FFFF_FFFF) << 8)


def explain(status: int) -> tuple[int, int]:
    """The kind and the detail of a fault."""
    return -status & 0xFF, -status >> 8
