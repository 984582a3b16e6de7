"""`Loader`: shuffled epochs for a training loop."""

from __future__ import annotations

import copy
import operator
import os
from collections.abc import Iterator, Mapping
from typing import Any

from parquet_vec.decode.workers import Workers
from parquet_vec.errors import LimitExceededError
from parquet_vec.format.schema.schema import Schema
from parquet_vec.lazy_dataset import Dataset
from parquet_vec.options import positive
from parquet_vec.plan.plan import Plan
from parquet_vec.read.random.numbered_rows import Matches, NumberedRows, find_matches
from parquet_vec.read.random.windows import WindowReader
from parquet_vec.stats import ReadStats
from parquet_vec.system.lazy import cached_property
from parquet_vec.system.resources import usable_cpus
from parquet_vec.table import Table
from parquet_vec.training import state as states
from parquet_vec.training.epochs import Place, epoch_batches
from parquet_vec.training.settings import LoaderSettings

_BUFFER_OF_THREAD = 32 << 20  # each has scratch of its own, which must not outgrow the buffer
_MOST_BYTES = 1 << 58


class Loader:
    """`Table`s for a training loop. Each iteration is an epoch, in which the ranks get every row once.

    The rows are shuffled within about `buffer_bytes`, in an order that follows from `seed` and `set_epoch`.
    Give every rank the same other arguments. It takes what `read_table` takes.
    """

    def __init__(
        self,
        source: Any,
        batch_size: int,
        *,
        shuffle: bool = True,
        seed: int = 0,
        rank: int = 0,
        world_size: int = 1,
        drop_last: bool = False,
        buffer_bytes: int = 256 << 20,
        **options: Any,
    ) -> None:
        world_size, rank = positive("world_size", world_size), operator.index(rank)
        if not 0 <= rank < world_size:
            raise ValueError(f"rank must be from 0 to {world_size - 1}, not {rank}")
        self._settings = LoaderSettings(
            positive("batch_size", batch_size), bool(shuffle), operator.index(seed), rank, world_size,
            bool(drop_last), positive("buffer_bytes", buffer_bytes),
        )  # fmt: skip
        self._dataset, self._place = Dataset(source, **options), Place()
        self._readers: dict[int, WindowReader] = {}
        rows = self._plan.rows
        if shuffle and rows and rows.order is not None and len(rows.order) > len(rows.numbers):
            raise ValueError("a shuffled epoch has each row once, so rows must have no repeats")
        if not self._plan.filter:
            len(self)  # which raises if the rows cannot be shared out

    @property
    def schema(self) -> Schema:
        """The columns of each batch."""
        return self._plan.schema

    def __len__(self) -> int:
        """The batches of an epoch, which every rank has as many of. Any filters' columns are scanned once."""
        return self._settings.batches_of_rank(self._rows_in_epoch)

    def set_epoch(self, epoch: int) -> None:
        """Choose the order of the iterations to come. A loaded state of the same epoch still holds."""
        if (epoch := operator.index(epoch)) < 0:
            raise ValueError(f"epoch must not be negative, but is {epoch}")
        if not (self._place.is_pending and self._place.epoch == epoch):
            self._place = Place(epoch)

    def __iter__(self) -> Iterator[Table]:
        """An epoch from its start, or the rest of one if a state has just been loaded."""
        done = self._place.batches if self._place.is_pending else 0
        rows, self._place = self._rows_in_epoch, Place(self._place.epoch, done)
        return epoch_batches(self._reader, self._settings, rows, self._place, self._workers())

    def state_dict(self) -> dict[str, Any]:
        """The place after the latest batch, as a small dict that JSON can hold."""
        return states.saved(self._settings, self._digests, self._place.epoch, self._place.batches)

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Make the next iteration give the batches that were still to come, unless the state is refused."""
        digests = states.digests_to_match(state, self._reader, self._digests)
        self._place = Place(*states.loaded(state, self._settings, digests, len(self)))

    def __getstate__(self) -> dict[str, Any]:
        """What the filters have found comes along."""
        own = {name: value for name, value in vars(self).items() if name != "_plan"}
        return own | {"_place": copy.copy(self._place), "_readers": {}}

    def __repr__(self) -> str:
        settings = self._settings
        return (
            f"<Loader of {len(self.schema)} columns in batches of {settings.batch_size:,}, "
            f"rank {settings.rank} of {settings.world_size}, epoch {self._place.epoch}>"
        )

    @cached_property
    def _plan(self) -> Plan:
        return self._dataset.plan({}, ReadStats())

    @cached_property
    def _matches(self) -> Matches:
        with self._plan.workers(ReadStats()) as workers:
            return find_matches(self._plan, workers)

    @property
    def _reader(self) -> WindowReader:
        """Each process has its own, since a fork may come while a thread holds one of its locks."""
        if (process := os.getpid()) not in self._readers:
            self._readers[process] = self._new_reader()
        return self._readers[process]

    def _new_reader(self) -> WindowReader:
        self._plan.unlock()  # the sizes of an encrypted column are encrypted too
        rows = NumberedRows(self._plan, self._matches)
        reader = WindowReader(rows, self._plan.table_result_columns)
        if (reader.row_bytes.astype(float) * (rows.firsts[1:] - rows.firsts[:-1])).sum() > _MOST_BYTES:
            raise LimitExceededError(f"the row groups claim {rows.count:,} rows", self._plan.file_set.name)
        return reader

    @property
    def _rows_in_epoch(self) -> int:
        """An empty batch would give a loss of NaN, or an error that leaves the other ranks waiting."""
        rows, ranks = self._reader.rows.count_asked, self._settings.world_size
        problem = f"{self._plan.file_set.name} gives {rows:,} rows"
        if rows < ranks:
            raise ValueError(f"{problem}, too few for a world_size of {ranks}")
        if rows < ranks * self._settings.batches_of_rank(rows):
            raise ValueError(
                f"{problem}, which {ranks} ranks cannot share equally in batches of one; "
                f"give drop_last=True, which leaves out {rows % ranks}, or a larger batch_size"
            )
        return rows

    @cached_property
    def _digests(self) -> dict[str, str]:
        return states.digests(self._reader)

    def _workers(self) -> Workers:
        most = max(self._settings.buffer_bytes // _BUFFER_OF_THREAD, 2)
        return self._plan.workers(ReadStats(), self._plan.options.threads or min(usable_cpus(), most))


def for_rank(loader: Loader, rank: int, world_size: int) -> Loader:
    """A loader like another, for a rank."""
    own = copy.copy(loader)
    own._settings = loader._settings._replace(rank=rank, world_size=world_size)
    return own


def start_over(loader: Loader) -> None:
    """Forget a loaded place, and keep its epoch."""
    loader._place = Place(loader._place.epoch)


def for_worker(loader: Loader, worker: int, workers: int) -> Loader:
    """A loader of one worker's share of a rank's batches. Its `len` is still the rank's."""
    if loader._place.is_pending and loader._place.batches:
        raise ValueError(
            "a state that was loaded in one process is no place for workers; use a StatefulDataLoader"
        )
    own = copy.copy(loader)
    own._settings = loader._settings._replace(worker=worker, workers=workers)
    own._dataset = Dataset(loader._dataset, threads=loader._dataset.options.threads or 1)
    return own
