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

# Each thread has scratch memory of its own. By default there is one thread for this much buffer, so that
# their scratch does not outgrow it.
_BUFFER_OF_THREAD = 32 << 20
_MOST_BYTES = 1 << 58  # Sums of row sizes stay well within an int64 below this.


class Loader:
    """Gives `Table`s to a training loop. Each iteration is an epoch, in which the ranks get every row once.

    The rows are shuffled within about `buffer_bytes`, in an order that follows from `seed` and `set_epoch`.
    Give every rank the same arguments, apart from `rank`. The source and the options are those of
    `read_table`.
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
        world_size = positive("world_size", world_size)
        rank = operator.index(rank)
        if not 0 <= rank < world_size:
            raise ValueError(f"rank must be from 0 to {world_size - 1}, not {rank}")
        self._settings = LoaderSettings(
            batch_size=positive("batch_size", batch_size),
            shuffle=bool(shuffle),
            seed=operator.index(seed),
            rank=rank,
            world_size=world_size,
            drop_last=bool(drop_last),
            buffer_bytes=positive("buffer_bytes", buffer_bytes),
        )
        self._dataset = Dataset(source, **options)
        self._place = Place()
        self._readers: dict[int, WindowReader] = {}
        rows = self._plan.rows
        if shuffle and rows and rows.order is not None and len(rows.order) > len(rows.numbers):
            raise ValueError("a shuffled epoch has each row once, so rows must have no repeats")
        if not self._plan.filter:
            len(self)  # This raises at once if the rows cannot be shared among the ranks.

    @property
    def schema(self) -> Schema:
        """The columns of each batch."""
        return self._plan.schema

    def __len__(self) -> int:
        """Return each rank's number of batches in an epoch. Any filters are applied at the first call."""
        return self._settings.batches_of_rank(self._rows_in_epoch)

    def set_epoch(self, epoch: int) -> None:
        """Choose the order of the iterations to come. A loaded state of the same epoch still holds."""
        if (epoch := operator.index(epoch)) < 0:
            raise ValueError(f"epoch must not be negative, but is {epoch}")
        if not (self._place.is_pending and self._place.epoch == epoch):
            self._place = Place(epoch)

    def __iter__(self) -> Iterator[Table]:
        """Return the batches of a whole epoch, or of the rest of one if a state has just been loaded."""
        done = self._place.batches if self._place.is_pending else 0
        rows = self._rows_in_epoch
        self._place = Place(self._place.epoch, done)
        return epoch_batches(self._reader, self._settings, rows, self._place, self._workers())

    def state_dict(self) -> dict[str, Any]:
        """Return the place after the latest batch, as a small dict that JSON can hold."""
        return states.saved(self._settings, self._digests, self._place.epoch, self._place.batches)

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Make the next iteration give the batches that were still to come when the state was saved.

        It raises `ValueError` if the state was saved with other files, columns, rows or arguments.
        """
        digests = states.digests_to_match(state, self._reader, self._digests)
        self._place = Place(*states.loaded(state, self._settings, digests, len(self)))

    def __getstate__(self) -> dict[str, Any]:
        """Leave out the open files, but keep the filters' matches, so that a worker need not scan again."""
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
        """The reader of this process. A forked child needs a new one, since it may inherit a held lock."""
        if (process := os.getpid()) not in self._readers:
            self._readers[process] = self._new_reader()
        return self._readers[process]

    def _new_reader(self) -> WindowReader:
        self._plan.unlock()  # The sizes of an encrypted column are encrypted too.
        rows = NumberedRows(self._plan, self._matches)
        reader = WindowReader(rows, self._plan.table_result_columns)
        if (reader.row_bytes.astype(float) * (rows.firsts[1:] - rows.firsts[:-1])).sum() > _MOST_BYTES:
            raise LimitExceededError(f"the row groups claim {rows.count:,} rows", self._plan.file_set.name)
        return reader

    @property
    def _rows_in_epoch(self) -> int:
        """The number of rows that all the ranks get. It raises if some rank would get an empty batch.

        An empty batch would give a loss of NaN, or an error on one rank that leaves the others waiting.
        """
        rows = self._reader.rows.count_asked
        ranks = self._settings.world_size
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
    """Return a copy of a loader for another rank or world size."""
    own = copy.copy(loader)
    own._settings = loader._settings._replace(rank=rank, world_size=world_size)
    return own


def start_over(loader: Loader) -> None:
    """Make a loader forget the place of a loaded state, but keep its epoch."""
    loader._place = Place(loader._place.epoch)


def for_worker(loader: Loader, worker: int, workers: int) -> Loader:
    """Return a loader of one worker's share of a rank's batches. Its `len` is still the rank's."""
    if loader._place.is_pending and loader._place.batches:
        raise ValueError(
            "a state that was loaded in one process is no place for workers; use a StatefulDataLoader"
        )
    own = copy.copy(loader)
    own._settings = loader._settings._replace(worker=worker, workers=workers)
    own._dataset = Dataset(loader._dataset, threads=loader._dataset.options.threads or 1)
    return own
