"""Arrow's PyCapsule interface, in the vectors' own layout and without pyarrow."""

from __future__ import annotations

import atexit
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any, Protocol

from parquet_vec.errors import printable
from parquet_vec.format.schema.schema import Schema
from parquet_vec.format.schema.types import Field
from parquet_vec.format.writers.arrow_schema import BROKEN, StoredSchema
from parquet_vec.interop.arrow.arrays import column_array, record_batch
from parquet_vec.interop.arrow.requested_schema import Request, cast_stream
from parquet_vec.interop.arrow.types import ArrowField, CapsuleDialect, Dialect, record_schema
from parquet_vec.system.finalizers import keeping_interrupts
from parquet_vec.vectors.base import ColumnVector

_SECONDS_BETWEEN_CALLS = 0.05
# Polars pulls from its own threads, and aborts the process if one is in Python while the interpreter ends.
_exiting = threading.Event()
atexit.register(_exiting.set)


class Batch(Protocol):
    """Columns of one length."""

    @property
    def columns(self) -> Sequence[ColumnVector]:
        """The vectors, in the schema's order."""

    @property
    def num_rows(self) -> int:
        """Their length."""


def export_vector(vector: ColumnVector, requested_schema: object = None) -> tuple[object, object]:
    """Return the schema and array capsules of a vector."""
    field = Field("", vector.type)
    if requested_schema is None:
        return column_array(vector, Dialect().column(field)).__arrow_c_array__()
    request = Request(requested_schema)
    array = column_array(vector, request.array_field(field))
    return request.cast_array(array).__arrow_c_array__()


def _hinted_fields(schema: Schema, vectors: Sequence[ColumnVector] | None) -> list[ArrowField]:
    """Return the columns' Arrow fields, with the metadata and extension types that their writer stored."""
    plain = CapsuleDialect()
    try:
        hinted = CapsuleDialect(StoredSchema(schema.metadata))
    except BROKEN:
        return list(map(plain.column, schema))
    fields = []
    for position, field in enumerate(schema):
        try:
            column = hinted.column(field)
            fits = not hinted.has_types or _is_accepted(
                column, None if vectors is None else vectors[position]
            )
        except Exception:  # the hint is broken, or an extension type's own code refuses it
            fits = False
        fields.append(column if fits else plain.column(field))
    return fields


def _is_accepted(column: ArrowField, vector: ColumnVector | None) -> bool:
    """Ask the libraries that are loaded, one of which may be the consumer, whether the stored types fit."""
    if pyarrow := sys.modules.get("pyarrow"):
        pyarrow.field(column.schema)
    if sys.modules.get("polars"):
        from parquet_vec.interop.to_polars import enums_fit

        return enums_fit(column, vector)
    return True


@contextmanager
def _noticing_release() -> Iterator[None]:
    """arro3 lets go of a released stream only when it is next called, so a thread keeps calling it.

    Otherwise a consumer that stops early, as at a LIMIT, would leave our files open and our threads alive.
    """
    from arro3.core import DataType

    def call_until_done() -> None:
        while not (done.wait(_SECONDS_BETWEEN_CALLS) or _exiting.is_set()):
            DataType.null()

    done = threading.Event()
    caller = threading.Thread(target=call_until_done, name="parquet_vec", daemon=True)
    caller.start()
    try:
        yield
    finally:
        done.set()
        if caller is not threading.current_thread() and not _exiting.is_set():
            caller.join()


def export_stream(
    schema: Schema,
    make_batches: Callable[[], Iterator[Batch]],
    requested_schema: object = None,
    vectors: Sequence[ColumnVector] | None = None,
) -> object:
    """Return a stream capsule.

    `make_batches` is called only when the consumer pulls the first batch. DuckDB asks for a stream more than
    once, so exporting one must consume nothing.

    For a table, which is a single batch, `vectors` are its columns. For a reader they are None.
    """
    from arro3.core import RecordBatchReader

    holds_files = vectors is None
    request = None if requested_schema is None else Request(requested_schema)
    fields = request.record_fields(schema) if request else _hinted_fields(schema, vectors)
    arrow_schema = record_schema(fields, request.metadata if request else schema.metadata)

    @keeping_interrupts
    def arrow_batches() -> Iterator[Any]:
        started_in_exit = _exiting.is_set()  # an exit handler that starts a stream may finish it
        try:
            with _noticing_release() if holds_files and not started_in_exit else nullcontext():
                for batch in make_batches():
                    # A reader's batches share text only with each other, and all go to this consumer.
                    yield record_batch(arrow_schema, fields, batch.columns, batch.num_rows, not holds_files)
                    if _exiting.is_set() and not started_in_exit:
                        raise RuntimeError("the interpreter is exiting")
        except Exception as error:
            if "\0" not in str(error):
                raise
            # The message becomes a C string, and a NUL inside it aborts the process.
            raise RuntimeError(printable(f"{type(error).__name__}: {error}")) from None

    stream = RecordBatchReader.from_batches(arrow_schema, _EndsOnce(arrow_batches()))
    if request:
        stream = request.cast_stream(stream)
    elif not holds_files and sys.modules.get("pyarrow") and any(map(_is_ordered, fields)):
        # arro3 drops a dictionary's ordered flag, so a cast restores it. A reader's stream goes without the
        # flag, since its later batches may contradict the order.
        stream = cast_stream(stream, arrow_schema)
    return stream.__arrow_c_stream__()


def _is_ordered(field: ArrowField) -> bool:
    return field.type.ordered or any(map(_is_ordered, field.children))


class _EndsOnce:
    """An iterator that raises if it is read again after its end.

    Polars pulls from the same stream for every `collect` of a lazy frame, and would silently find no rows.
    """

    def __init__(self, batches: Iterator[Any]) -> None:
        self._batches = batches
        self._has_ended = False

    def __iter__(self) -> _EndsOnce:
        return self

    def __next__(self) -> Any:
        if self._has_ended:
            raise ValueError("this Arrow stream has been read already; make a new one for each pass")
        self._has_ended = True  # stays set if `next` raises anything
        batch = next(self._batches)
        self._has_ended = False
        return batch
