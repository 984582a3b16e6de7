"""Turns the faults that kernels report about pages into errors."""

from __future__ import annotations

import numpy as np

from parquet_vec.decode.values.conversion import FinerThanUnitError
from parquet_vec.errors import CorruptFileError, LimitExceededError, ParquetError, UnsupportedFeatureError
from parquet_vec.format.enums import DICTIONARY_ENCODINGS, EncodingId, name_of
from parquet_vec.format.schema.times import NANOSECONDS
from parquet_vec.kernels.pages.headers import MOST_EMPTY_PAGES
from parquet_vec.kernels.runtime import faults
from parquet_vec.kernels.tables import Page

_PROBLEMS = {
    faults.BAD_THRIFT: "the page header is not valid Thrift",
    faults.CUT_SHORT: "the pages end before all the chunk's values are found",
    faults.LATE_DICTIONARY: "a dictionary page is not the first page of its chunk",
    faults.BAD_LEVEL_ENCODING: "levels cannot have the encoding {encoding}",
    faults.STARTS_IN_ROW: "the first value does not start a row",
    faults.ROW_COUNT: "the levels have {detail:,} rows, which is not what the row group has",
    faults.EMPTY_PAGES: f"over {MOST_EMPTY_PAGES} pages hold no values",
    faults.LARGE_VALUES: "the page's values take {detail:,} bytes, and 2 GiB is the most",
    faults.BAD_HEADER: "the page header is incomplete, or its sizes contradict each other",
    faults.PAGE_PAST_END: "a page of {detail:,} bytes reaches past the end of the data",
    faults.TOO_MANY_VALUES: "the page claims {detail:,} values, which is more than it can have",
    faults.TRUNCATED: "the page ends early, after {detail:,} values",
    faults.BAD_WIDTH: "a bit width of {detail}",
    faults.BAD_INDEX: "dictionary index {detail}, but the dictionary has {bound} values",
    faults.BAD_LEVEL: "a level or boolean of {detail}, which is past its maximum",
    faults.BAD_LEVELS_LENGTH: "the levels claim {detail:,} bytes, which is more than the page has",
    faults.BAD_NESTING: "the repetition and definition levels contradict each other",
    faults.BAD_DELTA_HEADER: "the header of the delta encoding is not valid",
    faults.BAD_ALP: "the ALP encoding has a size, an offset or an exponent that is not valid",
    faults.BAD_LENGTH: "a value of {detail:,} bytes does not fit the page or the type",
    faults.BAD_PREFIX: "a prefix of {detail:,} bytes is longer than the value before it",
    faults.DECIMAL_OVERFLOW: "a decimal is far beyond its stated precision: it does not fit {detail} bits",
}


def fault_error(status: int, bound: int | None = None) -> ParquetError:
    """Return the error for a kernel's fault. `bound` is the size of the dictionary, if there is one."""
    kind, detail = faults.explain(status)
    if kind == faults.FINER_THAN_UNIT:
        return FinerThanUnitError("a timestamp has nanoseconds").advising(
            'pass int96_unit="ns" to keep them, or "us" to drop them'
        )
    if kind == faults.OUT_OF_RANGE:
        (unit,) = (unit for unit, tick in NANOSECONDS.items() if tick == detail)
        return LimitExceededError(f'a timestamp is out of range in "{unit}"').advising(
            "pass a coarser int96_unit"
        )
    if kind == faults.NOT_UTF8:
        advice = "name the column in binary_columns to read it as bytes"
        return CorruptFileError("the text is not UTF-8").advising(advice)
    if kind == faults.WIDE_TIME:
        return LimitExceededError(f"a time or timestamp is out of range for its unit in {detail} bits")
    if kind == faults.NEWER_ALP:
        return UnsupportedFeatureError("the page is in a mode of the ALP encoding that is not supported")
    if kind == faults.BAD_INDEX and bound is None:
        kind = faults.BAD_LEVEL
    problem = _PROBLEMS[kind].format(detail=detail, bound=bound, encoding=name_of(EncodingId, detail))
    is_limit = kind in (faults.EMPTY_PAGES, faults.LARGE_VALUES)
    return LimitExceededError(problem) if is_limit else CorruptFileError(problem)


def is_bad_index(error: ParquetError) -> bool:
    """Return True if an error is about an index that lies outside its dictionary."""
    return error.problem.startswith(_PROBLEMS[faults.BAD_INDEX].partition("{")[0])


def first_fault(table: np.ndarray) -> tuple[int, ParquetError]:
    """Return the row of the page at which a kernel has stopped, and its error."""
    row = int((table[:, Page.fault] < 0).argmax())
    has_dictionary = table.item(row, Page.header.encoding) in DICTIONARY_ENCODINGS
    bound = table.item(row, Page.found.table_size) if has_dictionary else None
    return row, fault_error(table.item(row, Page.fault), bound)
