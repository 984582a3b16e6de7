"""Raises errors that a program written for pyarrow can catch."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow as pa

from parquet_vec.errors import ParquetError, UnsupportedFeatureError


# OSError comes before ArrowInvalid, so that its `__new__` is used when Dask unpickles the error.
class ReadError(ParquetError, OSError, pa.ArrowInvalid):
    """A read has failed. pyarrow raises `ArrowInvalid` for some damage and `OSError` for other damage."""


class UnsupportedReadError(ReadError, pa.ArrowNotImplementedError):
    """A file or an argument needs something that this reader does not do."""


@contextmanager
def as_pyarrow_errors() -> Iterator[None]:
    """Turn the errors for a bad file, an unknown column and an unknown row group into `ReadError`s."""
    try:
        yield
    except pa.ArrowException:
        raise
    except ParquetError as error:
        kind = UnsupportedReadError if isinstance(error, UnsupportedFeatureError) else ReadError
        raise kind(error.problem, error.file, error.row_group, error.column, error.page) from error
    except LookupError as error:
        raise ReadError(" ".join(map(str, error.args))) from error


def refuse_unsupported(memory_pool: Any = None, decryption_properties: Any = None, **_: Any) -> None:
    """Raise if any of pyarrow's arguments cannot be honoured."""
    if memory_pool is not None:
        raise UnsupportedReadError("memory_pool is not supported, since parquet_vec allocates the result")
    if decryption_properties is not None:
        advice = "use parquet_vec.read_table(source, decryption=parquet_vec.Decryption(...)).to_arrow()"
        raise UnsupportedReadError(f"decryption_properties hide their keys from parquet_vec; {advice}")


def refuse_other_dates(wanted: list[tuple[str, pa.Field]], fragment: Any) -> None:
    """Raise if a `schema` asks for dates that our cast would not give as pyarrow's does.

    We take the day of a timestamp in UTC, and pyarrow in its zone. We take an integer for days, and pyarrow's
    date64 takes it for milliseconds.
    """
    for name, field in wanted:
        if pa.types.is_date(field.type) and name in fragment.physical_schema.names:
            type = fragment.physical_schema.field(name).type
            is_local = getattr(type, "tz", None) not in (None, "UTC")
            if is_local or (pa.types.is_integer(type) and field.type == pa.date64()):
                raise UnsupportedReadError(f'"{name}" cannot be read as {field.type}; cast it after the read')
