"""Arrow's PyCapsule interface, in the vectors' own layout and without pyarrow."""

from __future__ import annotations

import atexit
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any, Protocol

from parquet_vec.errors import printable
from parquet_vec.format.schema import Schema
from parquet_vec.format.types import Field
from parquet_vec.interop.arrow_arrays import column_array, record_batch
from parquet_vec.interop.arrow_types import Dialect, record_schema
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


def export_vector(vector: ColumnVector) -> tuple[object, object]:
    """The schema and array capsules of a vector."""
    return column_array(vector, Dialect().column(Field("", vector.type))).__arrow_c_array__()


@contextmanager
def _noticing_release() -> Iterator[None]:
    """arro3 lets go of a released stream only when it is next called, so a thread keeps calling it.

    Otherwise a consumer that stops early, as at a LIMIT, would leave our files open and our threads alive.
    """
    from arro3.core import DataType

    def call_until_done() -> None:
        while not (done.wait(_SECONDS_BETWEEN_CALLS) or _exiting.is_set()):
            DataType.null()

    done, caller = (
        threading.Event(),
        threading.Thread(target=call_until_done, name="parquet_vec", daemon=True),
    )
    caller.start()
    try:
        yield
    finally:
        done.set()
        if caller is not threading.current_thread() and not _exiting.is_set():
            caller.join()


def export_stream(
    schema: Schema, make_batches: Callable[[], Iterator[Batch]], holds_files: bool = False
) -> object:
    """A stream capsule. `make_batches` is called when the consumer pulls the first batch, if it ever does."""
    from arro3.core import RecordBatchReader

    fields = list(map(Dialect().column, schema))
    arrow_schema = record_schema(fields)

    @keeping_interrupts
    def arrow_batches() -> Iterator[Any]:
        started_in_exit = _exiting.is_set()  # by an exit handler, which is free to finish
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

    return RecordBatchReader.from_batches(arrow_schema, arrow_batches()).__arrow_c_stream__()
