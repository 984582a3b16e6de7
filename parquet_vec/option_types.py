"""Gives the read options to type checkers and editors. Nothing imports this module at run time.

`ReadOptions` declares and explains the options, but a type checker can only learn keyword arguments from a
`TypedDict`. tests/test_signatures.py fails if the two differ.

A function that takes an option by position must not have it among its keywords too, hence the partial sets.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, TypedDict

from parquet_vec.encryption.keys import Decryption
from parquet_vec.errors import Limits


class _NeverPositional(TypedDict, total=False):
    filters: Any
    rows: Any
    schema: Any
    match_by: str | None
    file_column: str | None
    row_column: str | None
    read_dictionary: Any
    dictionary_mode: str | None
    binary_columns: Iterable[str] | None
    int96_unit: str | None
    partitioning: Any
    page_checksum_verification: bool | None
    use_statistics: bool | None
    limits: Limits | None
    threads: int | None
    memory_map: bool | None
    storage_options: Mapping[str, Any] | None
    decryption: Decryption | None
    progress: bool | None

    # These are pyarrow's names.
    use_threads: bool
    coerce_int96_timestamp_unit: str | None
    use_pandas_metadata: bool
    pre_buffer: bool
    buffer_size: int
    memory_pool: Any


class OptionsWithoutColumnsOrRowGroups(_NeverPositional, total=False):
    """The read options other than `columns` and `row_groups`."""

    filesystem: Any


class OptionsWithoutColumns(OptionsWithoutColumnsOrRowGroups, total=False):
    """The read options other than `columns`."""

    row_groups: Iterable[int] | None


class OptionsWithoutFilesystem(_NeverPositional, total=False):
    """The read options other than `filesystem`."""

    columns: Iterable[str] | None
    row_groups: Iterable[int] | None


class Options(OptionsWithoutColumns, total=False):
    """All the read options."""

    columns: Iterable[str] | None
