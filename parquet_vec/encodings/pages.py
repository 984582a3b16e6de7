"""A run of pages in memory, as kernels take it."""

from __future__ import annotations

from typing import Any

import numpy as np

from parquet_vec.encodings.workspace import Room
from parquet_vec.errors import CorruptFileError
from parquet_vec.kernels.pages import PAGE_FIELDS, STATUS
from parquet_vec.kernels.runtime import faults

_PROBLEMS = {
    faults.BAD_HEADER: "the page header is incomplete, or its sizes contradict each other",
    faults.PAGE_PAST_END: "a page of {detail:,} bytes reaches past the end of the data",
    faults.TOO_MANY_VALUES: "the page claims {detail:,} values, which is more than it can have",
    faults.TRUNCATED: "the page ends early, after {detail:,} values",
    faults.BAD_WIDTH: "a bit width of {detail}",
    faults.BAD_KEY: "dictionary index {detail}, but the dictionary has {bound} values",
    faults.BAD_LEVEL: "a level or boolean of {detail}, which is past its maximum",
    faults.BAD_LEVELS_LENGTH: "the levels claim {detail:,} bytes, which is more than the page has",
    faults.BAD_NESTING: "the repetition and definition levels contradict each other",
    faults.BAD_DELTA_HEADER: "the header of the delta encoding is not valid",
    faults.BAD_LENGTH: "a value of {detail:,} bytes does not fit the page or the type",
    faults.BAD_PREFIX: "a prefix of {detail:,} bytes is longer than the value before it",
    faults.NOT_UTF8: "the text is not UTF-8; name the column in binary_columns to read it as bytes",
    faults.DECIMAL_OVERFLOW: "a decimal is far beyond its stated precision: it does not fit {detail} bits",
}


def fault_error(status: int, bound: int | None = None, page: int | None = None) -> CorruptFileError:
    """The error for a kernel's fault."""
    kind, detail = faults.explain(status)
    if kind == faults.BAD_KEY and bound is None:
        kind = faults.BAD_LEVEL
    return CorruptFileError(_PROBLEMS[kind].format(detail=detail, bound=bound), page=page)


class Pages:
    """`table` is the page table. `room` is where the values lie, if views may point to them."""

    __slots__ = ("first", "present", "room", "table")

    def __init__(self, table: bytearray, first: int | None, present: int, room: Room | None = None) -> None:
        self.table = table
        self.first = first
        """The number of the first page in its column chunk."""
        self.present = present
        """The number of values, nulls left out."""
        self.room: Any = room

    @property
    def rows(self) -> np.ndarray:
        """The page table, as a row of numbers for each page."""
        return np.frombuffer(self.table, np.int64).reshape(-1, PAGE_FIELDS)

    def fault(self) -> tuple[int, int]:
        """The position in the run of the page at which a kernel stopped, and its status."""
        statuses = self.rows[:, STATUS]
        position = int((statuses < 0).argmax())
        return position, int(statuses[position])

    def error(self, bound: int | None = None) -> CorruptFileError:
        """The error for the fault at which a kernel stopped."""
        position, status = self.fault()
        return fault_error(status, bound, None if self.first is None else self.first + position)
