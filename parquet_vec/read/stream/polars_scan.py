"""Makes a dataset the source of a Polars lazy frame.

It registers a Python source, since `scan_arrow_c_stream` would use one stream for every `collect`.
"""

from __future__ import annotations

import atexit
import threading
import time
import weakref
from collections.abc import Generator, Iterator
from functools import partial
from typing import Any

import polars as pl
from polars.io.plugins import register_io_source

from parquet_vec.errors import UnsupportedFeatureError
from parquet_vec.extras import is_before
from parquet_vec.filters.conditions import AdvisoryCondition
from parquet_vec.filters.foreign.polars_terms import PolarsTranslator
from parquet_vec.format.schema.schema import Schema
from parquet_vec.interop.to_polars import IS_VERSION_1, to_polars
from parquet_vec.read.stream.batch_reader import WHOLE_BLOCKS
from parquet_vec.system.finalizers import keeping_interrupts
from parquet_vec.system.platform import at_fork
from parquet_vec.table import Table
from parquet_vec.vectors.operations.combine import nulls

_ROWS_PER_FRAME = 1 << 17  # Polars gives each frame to one thread, so a block is cut into several.
_SECONDS_TO_UNWIND = 0.1
_FIRST_WITH_SOUND_SOURCES = "1.35"
"""An older Polars may drop a predicate that it meant for a source, and finds an enum's labels in its rows."""


def scan_polars(dataset: Any) -> pl.LazyFrame:
    """Return the lazy frame of a dataset whose schema is fixed. Each `collect` is a new read."""
    scan = _Scan(dataset)
    traits: dict[str, Any] = {} if IS_VERSION_1 else {"is_pure": True, "explain_name": "parquet_vec"}
    frame = register_io_source(scan, schema=scan.dtypes, **traits)
    if is_before(pl.__version__, _FIRST_WITH_SOUND_SOURCES):
        if pl.Enum in scan.dtypes.values():
            raise UnsupportedFeatureError(
                f"a scan of enums needs Polars {_FIRST_WITH_SOUND_SOURCES} or later"
            )
        # A step that Polars cannot see through keeps predicates from reaching the source.
        return frame.map_batches(lambda rows: rows, predicate_pushdown=False, streamable=True)
    return frame


class _Scan:
    """The function that Polars calls, with what a query needs, each time that it reads the source."""

    def __init__(self, dataset: Any) -> None:
        self._dataset = dataset
        self._schema = schema = dataset.schema
        self.dtypes = to_polars(schema, [nulls(field.type, 0) for field in schema], 0).schema

    def __call__(
        self, columns: list[str] | None, predicate: pl.Expr | None, limit: int | None, batch_size: int | None
    ) -> Iterator[pl.DataFrame]:
        return _Pulled(self._frames(columns, predicate, limit))

    @keeping_interrupts
    def _frames(
        self, columns: list[str] | None, predicate: pl.Expr | None, limit: int | None
    ) -> Generator[pl.DataFrame, None, None]:
        """Yield the frames that a query needs, with its predicate applied.

        Polars includes the predicate's columns in `columns`. `limit` counts rows before the predicate.
        """
        options: dict[str, Any] = {"columns": self._schema.names if columns is None else columns}
        if IS_VERSION_1 and not options["columns"]:  # In Polars 1, a frame without columns has no rows.
            options["columns"] = self._schema.names[:1]
        if limit is not None:
            yield self._frame(self._dataset.head(limit, **options), options["columns"], predicate)
            return
        if predicate is not None:
            # Our conditions pass at least the predicate's rows, and `_frame` then applies the predicate.
            conjunctions = PolarsTranslator(self._schema, self.dtypes).translate(predicate).conjunctions
            advisory = [list(map(AdvisoryCondition._make, conditions)) for conditions in conjunctions]
            options["filters"] = advisory if all(advisory) else None
        with self._dataset.iter_batches(WHOLE_BLOCKS, **options) as batches:
            for batch in batches:
                yield from self._frame(batch, options["columns"], predicate).iter_slices(_ROWS_PER_FRAME)
        if IS_VERSION_1:  # Polars 1 panics if a source gives no frame.
            yield pl.DataFrame(schema={name: self.dtypes[name] for name in options["columns"]})

    def _frame(self, table: Table, names: list[str], predicate: pl.Expr | None) -> pl.DataFrame:
        """Convert some columns to a frame with the dtypes that the scan has declared, and filter it."""
        table = table.select(names)  # A read also gives its `file_column` and `row_column`.
        frame = to_polars(Schema(table.schema, self._schema.metadata), table.columns, table.num_rows)
        # An enum is a categorical where its labels are not the stored ones, and the cast then raises.
        unlike = {
            name: self.dtypes[name] for name, dtype in frame.schema.items() if dtype != self.dtypes[name]
        }
        if unlike:
            frame = frame.cast(pl.Schema(unlike))
        return frame if predicate is None else frame.filter(predicate)


class _Pulled:
    """An iterator of frames that can be stopped when the interpreter exits.

    Polars pulls frames from its own threads, and the process aborts if one of those is running Python at
    exit.
    """

    def __init__(self, frames: Generator[pl.DataFrame, None, None]) -> None:
        self._frames = frames
        self._pulling = threading.Lock()
        self._is_stopped = False
        _under_way[id(self)] = weakref.ref(self, partial(_under_way.pop, id(self)))

    def __iter__(self) -> _Pulled:
        return self

    def __next__(self) -> pl.DataFrame:
        with self._pulling:
            if self._is_stopped:
                raise RuntimeError("the interpreter is exiting")
            return next(self._frames)

    def stop(self) -> None:
        """Wait for any frame that is being made, and refuse to make more."""
        self._is_stopped = True
        with self._pulling:
            self._frames.close()


_under_way: dict[int, weakref.ref[_Pulled]] = {}
"""The live iterators. A `WeakSet` will not do, since its callback is Python and would swallow a Ctrl-C."""
at_fork(after_in_child=_under_way.clear)


@atexit.register
def _stop_all() -> None:
    stopped = [frames for reference in _under_way.copy().values() if (frames := reference())]
    for frames in stopped:
        frames.stop()
    if stopped:
        time.sleep(_SECONDS_TO_UNWIND)  # Polars gives no sign when it has let go of our frames.
