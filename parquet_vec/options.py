"""Declares and checks the options that all the read functions take."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from parquet_vec.decode.values.conversion import INT96_UNITS
from parquet_vec.errors import Limits
from parquet_vec.filters.conditions import parse_filters
from parquet_vec.format.schema.schema import Schema
from parquet_vec.format.schema.types import DataType

if TYPE_CHECKING:
    from parquet_vec.encryption.keys import Decryption

DEFAULT_BATCH_SIZE = 65_536
DEFAULT_SPLIT_BYTES = 128 << 20
DICTIONARY_MODES = ("stable", "per_batch", "aligned")
_PYARROW_OPTIONS = frozenset([
    "use_threads", "coerce_int96_timestamp_unit",
    "use_pandas_metadata", "pre_buffer", "buffer_size", "memory_pool",  # these have no effect here
])  # fmt: skip


class ReadOptions(NamedTuple):
    """The keyword arguments of every read function.

    Options:
        columns: The names to read, in order. "a.b" is the field b of the struct a.
        filters: Conditions as (column, op, value) tuples, in a list for AND or a list of lists for OR. A
            pyarrow or Polars expression also works.
        rows: A slice, or row numbers in any order. It applies before `filters`.
        row_groups: The numbers of the row groups to read from one file, in order.
        schema: A whole schema, Arrow's or ours, which fixes the columns and their types. A dict from names
            to types changes only those columns.
        match_by: Whether a file's columns are matched to a whole `schema` by "name" or by "field_id".
        file_column: The name of a further column, which has the path or URL of each row's file.
        row_column: The name of a further column, which has each row's number in its file, from zero.
        read_dictionary: The columns to read as codes and a dictionary, or a dict from each such column to
            its vocabulary.
        dictionary_mode: Whether the batches of a stream share one growing dictionary ("stable"), have their
            own ("per_batch"), or end with each row group and use its dictionary ("aligned").
        binary_columns: The text columns to read as bytes, with no UTF-8 check.
        int96_unit: The unit of INT96 timestamps. By default it is "us", or "ns" if the values need that.
        partitioning: A dict from Hive keys to their types, or None to ignore name=value directories.
        page_checksum_verification: False ignores the checksums of pages.
        use_statistics: False stops filters from skipping data by statistics, bloom filters and page indexes.
        limits: A `Limits`, which bounds the memory that a file can make the read use.
        threads: The most threads to use. By default it is the number of CPUs that the process may use.
        memory_map: True maps local files. That can be faster, but a file that is cut short during the read
            kills the process.
        filesystem: An fsspec or pyarrow file system, in which the paths are looked up.
        storage_options: The settings of a URL's store, such as its credentials.
        decryption: A `Decryption`, with the keys of encrypted files. With it, other files are refused.
        progress: True shows a bar during a long read, on a terminal or in a notebook.
    """

    # A new option also needs a line above, and one in option_types.py.
    columns: Sequence[str] | None = None
    filters: Any = None
    rows: Any = None
    row_groups: Sequence[int] | None = None
    schema: Any = None
    match_by: str = "name"
    file_column: str | None = None
    row_column: str | None = None
    read_dictionary: Any = None
    dictionary_mode: str = "stable"
    binary_columns: Sequence[str] | None = None
    int96_unit: str | None = None
    partitioning: Any = "hive"
    page_checksum_verification: bool = True
    use_statistics: bool = True
    limits: Limits = Limits()
    threads: int | None = None
    memory_map: bool = False
    filesystem: Any = None
    storage_options: Mapping[str, Any] | None = None
    decryption: Decryption | None = None
    progress: bool = False

    def __repr__(self) -> str:
        """Hide the storage options, since debuggers and error trackers print a function's variables."""
        shown = self._asdict() | {"storage_options": self.storage_options and ...}
        return f"ReadOptions({', '.join(f'{name}={value!r}' for name, value in shown.items())})"

    def updated(self, given: Mapping[str, Any]) -> ReadOptions:
        """Return these options with the `given` ones in their place.

        Those are checked, and iterators become lists.
        """
        changes = {}
        if not _PYARROW_OPTIONS.isdisjoint(given):
            given = _from_pyarrow(given)
        for name, value in given.items():
            if name not in self._fields:
                from difflib import get_close_matches

                close = get_close_matches(name, self._fields, n=1)
                raise TypeError(
                    f"unknown option {name!r}" + (f"; did you mean {close[0]!r}?" if close else "")
                )
            if value is None and name != "partitioning":
                value = self._field_defaults[name]
            changes[name] = _CHECKS[name](name, value) if value is not None and name in _CHECKS else value
        return self._replace(**changes) if changes else self

    def narrowed(self, given: Mapping[str, Any]) -> ReadOptions:
        """Return what `updated` does, except that rows must match both these filters and the given ones."""
        options = self.updated(given)
        if self.filters and "filters" in given:
            both = [ours + theirs for ours in self.filters for theirs in options.filters or [[]]]
            return options._replace(filters=both)
        return options

    def declared_type(self, name: str) -> DataType | None:
        """Return the type that `schema` gives a column, if it gives one."""
        if isinstance(self.schema, Schema):
            position = self.schema.position(name)
            return None if position is None else self.schema.field(position).type
        return self.schema.get(name) if self.schema else None

    def partition_type(self, name: str) -> DataType | None:
        """Return the type that `schema` or `partitioning` gives a partition column, if either does."""
        return self.declared_type(name) or (self.partitioning[name] if self.names_partition(name) else None)

    def names_partition(self, name: str) -> bool:
        """Return whether `partitioning` gives the type of a partition column."""
        return isinstance(self.partitioning, Mapping) and name in self.partitioning


def _from_pyarrow(given: Mapping[str, Any]) -> dict[str, Any]:
    """Return the options with pyarrow's names translated to ours. Where both are given, ours wins."""
    own: dict[str, Any] = {} if given.get("use_threads", True) else {"threads": 1}
    if unit := given.get("coerce_int96_timestamp_unit"):
        own["int96_unit"] = unit
    return own | {name: value for name, value in given.items() if name not in _PYARROW_OPTIONS}


def _names(option: str, given: Iterable[str]) -> list[str]:
    names = [] if isinstance(given, str | bytes) else list(given)
    if isinstance(given, str | bytes) or not all(isinstance(name, str) for name in names):
        raise TypeError(f"{option} must be a list of column names, not {given!r}")
    return names


def _name(option: str, given: str) -> str:
    if not isinstance(given, str):
        raise TypeError(f"{option} must be a name for the column, not {given!r}")
    return given


def _rows(option: str, given: Any) -> Any:
    """Return a copy of the row numbers, so that the caller may go on to shuffle the original."""
    if isinstance(given, slice | range):
        return given
    return np.asarray(given if hasattr(given, "__len__") else list(given)).copy()


def _copied_containers(given: Any) -> Any:
    """Return a copy of nested dicts and lists. Other objects, such as a client's session, stay shared."""
    if type(given) is list:
        return list(map(_copied_containers, given))
    if type(given) is dict:
        return {key: _copied_containers(value) for key, value in given.items()}
    return given


def _vocabularies(option: str, given: Any) -> dict[str, list[Any] | None]:
    if not isinstance(given, Mapping):
        return dict.fromkeys(_names(option, given))
    if any(isinstance(values, str | bytes) for values in given.values()):
        raise TypeError(f"a vocabulary in {option} must be a list of values")
    return {name: None if given[name] is None else list(given[name]) for name in _names(option, given)}


def _one_of(*allowed: str) -> Any:
    def check(option: str, given: str) -> str:
        if given not in allowed:
            raise ValueError(f"{option} must be one of {', '.join(map(repr, allowed))}, not {given!r}")
        return given

    return check


def positive(option: str, given: int) -> int:
    """Return an integer argument, after checking that it is at least 1."""
    if isinstance(given, bool):
        raise TypeError(f"{option} must be a number, not {given}")
    if operator.index(given) < 1:
        raise ValueError(f"{option} must be at least 1, not {given}")
    return operator.index(given)


def _limits(option: str, given: Limits) -> Limits:
    if not isinstance(given, Limits):
        raise TypeError(f"{option} must be a parquet_vec.Limits, not {given!r}")
    return given


def _schema(option: str, given: Any) -> Any:
    from parquet_vec.interop.arrow.given_schema import given_schema

    return given_schema(given)


def _partitioning(option: str, given: Any) -> Any:
    if isinstance(given, Mapping):
        from parquet_vec.format.schema.type_names import named_type

        return {name: named_type(type, f'the partition key "{name}"') for name, type in given.items()}
    if given != "hive":
        raise ValueError(f'{option} must be "hive", None or a dict of types, not {given!r}')
    return given


def _decryption(option: str, given: Decryption) -> Decryption:
    from parquet_vec.encryption.keys import Decryption

    if not isinstance(given, Decryption):  # the message leaves the value out, since it may be a key
        raise TypeError(f"{option} must be a parquet_vec.Decryption, not {type(given).__name__}")
    return given


_CHECKS = {
    "schema": _schema,
    "match_by": _one_of("name", "field_id"),
    "partitioning": _partitioning,
    "decryption": _decryption,
    "columns": _names,
    "file_column": _name,
    "row_column": _name,
    "filters": lambda _, given: parse_filters(given),
    "rows": _rows,
    "storage_options": lambda _, given: _copied_containers(dict(given)),
    "row_groups": lambda _, given: [operator.index(number) for number in given],
    "read_dictionary": _vocabularies,
    "dictionary_mode": _one_of(*DICTIONARY_MODES),
    "binary_columns": _names,
    "int96_unit": _one_of(*INT96_UNITS),
    "limits": _limits,
    "threads": positive,
}
DEFAULTS = ReadOptions()
