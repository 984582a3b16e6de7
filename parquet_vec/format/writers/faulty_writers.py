"""Which writers' statistics are believed, judged by a file's `created_by`.

A chunk's bounds are believed unless its writer is known to get them wrong. Column indexes and bloom filters
are false far more often, so they are believed only if their writer is known to get them right.
"""

from __future__ import annotations

import re
from functools import lru_cache
from typing import NamedTuple

from parquet_vec.format.enums import PhysicalType
from parquet_vec.format.schema.types import ColumnDescriptor


class _Fault(NamedTuple):
    """A writer's known mistake in the bounds of some types. `_FAULTS` is the one place that lists them."""

    writer: str
    """A pattern for the start of `created_by`."""
    fixed_in: tuple[int, ...] | None
    """The first version that is right, or None if none is known. A file without a version counts as older."""
    leaves: set[str] | None
    """The affected leaves, by the names that `_sort_of` gives them. None means all leaves."""
    in_pages: bool = True
    """False if each page's bounds are right, and only their merging into the chunk's is wrong."""


_BYTE_DECIMALS = {"fixed decimal", "binary decimal"}
_DECIMALS = {"decimal", *_BYTE_DECIMALS}
_NOT_SIGNED_NUMBERS = {"uint", "bytes", "json", *_BYTE_DECIMALS}

_FAULTS = (
    # These compare everything as signed. Before 1.8, parquet-mr also overwrites the bytes of its bounds.
    _Fault(r"parquet-mr(?!-)", (1, 10), _NOT_SIGNED_NUMBERS),
    _Fault(r"parquet-cpp(?!-)", (1, 3), _NOT_SIGNED_NUMBERS),
    # Each byte of a decimal is compared as signed.
    _Fault(r"parquet-cpp(?!-)", None, _BYTE_DECIMALS),
    _Fault(r"parquet-cpp-arrow", (4,), _BYTE_DECIMALS),
    # Negative decimals sort last; in parquet-rs, large unsigned integers also sort first.
    _Fault(r"parquet-rs", (14,), {"uint", *_BYTE_DECIMALS}),
    _Fault(r"github\.com/(parquet-go|segmentio)/parquet-go", None, _BYTE_DECIMALS),
    _Fault(r"ClickHouse", (26,), _DECIMALS),
    # The bounds of a JSON column leave out some of its values, and may be pieces of others.
    _Fault(r"ClickHouse", None, {"json"}),
    # Decimals of different lengths are not aligned.
    _Fault(r"parquet-rs", None, {"binary decimal"}),
    # A decimal's bounds are not stored as its values are.
    _Fault(r"hyparquet", None, _DECIMALS),
    # Merging ignores a type's signedness, forgets the pages before a NaN, and takes a prefix for equal.
    _Fault(r"Polars", (2, 1), {"float", *_NOT_SIGNED_NUMBERS}, in_pages=False),
    _Fault(r"Polars", (2, 1), {"float16"}),
    # The name that early Polars gives. Some of those versions state too low a maximum.
    _Fault(r"Arrow2", None, None),
)
_VERSION = re.compile(r" (?:version )?v?([0-9]{1,9}(?:\.[0-9]{1,9}){0,2})")
# The version must follow the name directly. Other writers borrow a name and add to it, as in
# "parquet-mr-trino", "parquet-mr compatible Photon" and "parquet-cpp-velox".
_WRITES_SOUND_INDEXES = re.compile(
    r"(parquet-mr|parquet-cpp-arrow|parquet-rs|DuckDB|impala|Polars( \(\w+\))?) version v?[0-9]"
)


def writes_sound_indexes(created_by: str | None) -> bool:
    """Return whether a writer is known to get its column indexes and bloom filters right."""
    return _WRITES_SOUND_INDEXES.match(created_by or "") is not None


def sound_bounds(created_by: str | None, column: ColumnDescriptor) -> tuple[bool, bool]:
    """Return whether to believe the bounds that a writer gives a leaf's chunks, and those of its pages."""
    sort = _sort_of(column)
    faults = [fault for fault in _faults_of((created_by or "")[:200]) if sort in (fault.leaves or {sort})]
    return not faults, writes_sound_indexes(created_by) and not any(fault.in_pages for fault in faults)


@lru_cache(maxsize=64)
def _faults_of(created_by: str) -> list[_Fault]:
    found = _VERSION.search(created_by.partition("(build")[0])
    version = tuple(map(int, found[1].split("."))) if found else ()
    of_writer = [fault for fault in _FAULTS if re.match(fault.writer, created_by)]
    return [fault for fault in of_writer if fault.fixed_in is None or version < fault.fixed_in]


def _sort_of(column: ColumnDescriptor) -> str:
    """Return a name for the way in which writers compare this leaf's values."""
    type = column.stored_type
    physical = column.physical_type
    if physical < PhysicalType.BYTE_ARRAY:
        # A narrow unsigned integer never sets the sign bit of its INT32, so it sorts as a signed one does.
        return "int" if type.kind == "uint" and type.bits < 32 else type.kind
    if type.kind == "decimal":
        return "binary decimal" if physical is PhysicalType.BYTE_ARRAY else "fixed decimal"
    if type.kind == "json":
        return "json"
    return "float16" if type.kind == "float" else "bytes"
