"""A stream's rows, as a dict for each."""

from __future__ import annotations

from collections.abc import Generator, Iterator
from inspect import GEN_CLOSED, getgeneratorstate
from typing import Any

from parquet_vec.read.batches import BatchReader
from parquet_vec.system.finalizers import keeping_interrupts


class RowIterator:
    """An iterator that, unlike a generator, cannot be looped over again to find nothing."""

    def __init__(self, batches: BatchReader) -> None:
        self._batches, self._rows = batches, _rows(batches)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        if getgeneratorstate(self._rows) == GEN_CLOSED:
            raise ValueError("the rows have been read already; call iter_rows again")
        return self._rows

    def __next__(self) -> dict[str, Any]:
        return next(self._rows)

    def close(self) -> None:
        """Stop reading, and free the threads and files."""
        self._rows.close()
        self._batches.close()


@keeping_interrupts
def _rows(batches: BatchReader) -> Generator[dict[str, Any], None, None]:
    with batches:
        for batch in batches:
            yield from batch.to_pylist()
