"""`Loader`: shuffled epochs for a training loop."""

from __future__ import annotations

import copy
import operator
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Unpack

from parquet_vec.errors import printable
from parquet_vec.format.schema.schema import Schema, no_such_column
from parquet_vec.lazy_dataset import Dataset
from parquet_vec.option_help import shows_options
from parquet_vec.options import positive
from parquet_vec.stats import ReadStats
from parquet_vec.table import Table
from parquet_vec.training import state as states
from parquet_vec.training.endless import Endless, whole_weights
from parquet_vec.training.epochs import Epochs, Place
from parquet_vec.training.packing import Pack
from parquet_vec.training.settings import LoaderSettings
from parquet_vec.training.sources import Sources

if TYPE_CHECKING:
    from parquet_vec.option_types import Options

DEFAULT_BUFFER_BYTES = 256 << 20


class Loader:
    """Gives `Table`s to a training loop. Each iteration is an epoch, in which the ranks get every row once.

    The rows are shuffled within about `buffer_bytes`, in an order that follows from `seed` and `set_epoch`.
    Give every rank the same arguments, apart from `rank`. The source and the options are those of
    `read_table`.

    With `weights`, the source is a list of sources, which get those shares of the rows. With `pack`, lists of
    tokens are joined into rows of one length. With either, an iteration has no end.
    """

    @shows_options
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
        buffer_bytes: int = DEFAULT_BUFFER_BYTES,
        weights: Sequence[float] | None = None,
        pack: Pack | None = None,
        **options: Unpack[Options],
    ) -> None:
        world_size = positive("world_size", world_size)
        rank = operator.index(rank)
        if not 0 <= rank < world_size:
            raise ValueError(f"rank must be from 0 to {world_size - 1}, not {rank}")
        settings = LoaderSettings(
            batch_size=positive("batch_size", batch_size),
            shuffle=bool(shuffle),
            seed=operator.index(seed),
            rank=rank,
            world_size=world_size,
            drop_last=bool(drop_last),
            buffer_bytes=positive("buffer_bytes", buffer_bytes),
        )
        datasets = _datasets(source, weights, pack, options)
        self._kind: Epochs | Endless
        if weights is None and pack is None:
            self._kind = Epochs(Sources(datasets, keeps_index=True), settings)
        else:
            shares = whole_weights([1] if weights is None else weights)
            self._kind = Endless(Sources(datasets, keeps_index=False), settings, shares, pack)
        self._place = Place()
        self._column_count = len(self.schema)  # This raises at once if the column cannot be packed.
        plans = self._kind.sources.plans
        for rows in (plan.rows for plan in plans):
            if shuffle and rows and rows.order is not None and len(rows.order) > len(rows.numbers):
                raise ValueError("a shuffled epoch has each row once, so rows must have no repeats")
        if not any(plan.sifts_rows for plan in plans):
            self._kind.check_rows()

    @property
    def schema(self) -> Schema:
        """The columns of each batch."""
        return self._kind.schema

    def __len__(self) -> int:
        """Return each rank's number of batches in an epoch. Any filters are applied at the first call."""
        if isinstance(self._kind, Endless):
            raise TypeError("a loader with weights or pack has no end, and so no len")
        self._kind.check_rows()
        return self._kind.batch_counts(Place())[1]

    def __bool__(self) -> bool:
        return isinstance(self._kind, Endless) or len(self) > 0

    def labels(self, column: str) -> list[Any]:
        """Return all the labels of a categorical column, in the order of their codes.

        The first call reads the categorical columns of all the rows.
        """
        if (position := self.schema.position(column)) is None:
            raise no_such_column(column, self.schema.names)
        sources = self._kind.sources
        codes = sources.readers[0].codes
        if codes is None:
            raise ValueError('labels have fixed codes only if dictionary_mode is "stable"')
        self._kind.check_rows()
        with sources.plans[0].workers(ReadStats(), threads=1) as workers:
            found = codes.all_labels(position, workers)
        if len(found) != 1:
            advice = "name one of its fields in columns" if found else "name it in read_dictionary"
            raise ValueError(f'column "{printable(column)}" is not one categorical; {advice}')
        return found[0].to_pylist()

    def set_epoch(self, epoch: int) -> None:
        """Choose the order of the iterations to come. A loaded state of the same epoch still holds."""
        if (epoch := operator.index(epoch)) < 0:
            raise ValueError(f"epoch must not be negative, but is {epoch}")
        if not (self._place.is_pending and self._place.epoch == epoch):
            self._place = Place(epoch)

    def __iter__(self) -> Iterator[Table]:
        """Return the batches from the start of an epoch, or from a state if one has just been loaded."""
        self._kind.check_rows()
        self._place = copy.copy(self._place) if self._place.is_pending else Place(self._place.epoch)
        return self._kind.batches(self._place)

    def state_dict(self) -> dict[str, Any]:
        """Return the place after the latest batch, as a small dict that JSON can hold."""
        kind = self._kind
        place = self._place
        kind.check_rows()
        return states.saved(
            kind.settings, kind.sources.digests, place.epoch, place.batches, kind.saved(place)
        )

    def load_state_dict(self, state: Mapping[str, Any] | Sequence[Mapping[str, Any]]) -> None:
        """Make the next iteration give the batches that were still to come when the state was saved.

        Given a list of the states of all the ranks of a run, any number of ranks share the rows that were
        left. It raises `ValueError` if a state was saved with other files, columns, rows or arguments.
        """
        kind: Any = self._kind
        kind.check_rows()
        if not isinstance(state, list | tuple):
            self._place = _place_of(state, kind)
            return
        old_ranks = []
        for rank, own in enumerate(states.by_rank(state)):
            old = kind._replace(settings=kind.settings._replace(rank=rank, world_size=len(state)))
            old_ranks.append((old, _place_of(own, old)))
        if len(old_ranks) == kind.settings.world_size:
            self._place = old_ranks[kind.settings.rank][1]
        elif all(place.is_at_start for _, place in old_ranks):
            self._place = old_ranks[0][1]
        else:
            self._place = kind.taken_over(old_ranks)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_place": copy.copy(self._place)}

    def __repr__(self) -> str:
        settings = self._kind.settings
        return (
            f"<Loader of {self._column_count} columns in batches of {settings.batch_size:,}, "
            f"rank {settings.rank} of {settings.world_size}, epoch {self._place.epoch}>"
        )


def _datasets(
    source: Any, weights: Sequence[float] | None, pack: Pack | None, options: Options
) -> list[Dataset]:
    """Return a dataset for each source. Without `weights`, a list is the files of one source."""
    if pack is not None:
        if not isinstance(pack, Pack):
            raise TypeError(f"pack must be a parquet_vec.Pack, not {pack!r}")
        if options.get("columns") is not None and list(options["columns"] or ()) != [pack.column]:
            raise ValueError("a packed batch has only the packed column and its positions; leave columns out")
        options = options | {"columns": [pack.column]}
    if weights is None:
        return [Dataset(source, **options)]
    if not isinstance(source, list | tuple) or len(source) != len(weights):
        raise ValueError(f"with {len(weights)} weights, the source must be a list of {len(weights)} sources")
    return [Dataset(each, **options) for each in source]


def _place_of(state: Any, kind: Epochs | Endless) -> Place:
    """Check a state, and return its place."""
    states.check_form(state)
    states.check_match(state, kind.arguments | kind.settings._asdict(), kind.sources.digests_to_match(state))
    return kind.loaded(state)


def for_rank(loader: Loader, rank: int, world_size: int) -> Loader:
    """Return a copy of a loader for another rank or world size."""
    own = copy.copy(loader)
    own._kind = loader._kind._replace(
        settings=loader._kind.settings._replace(rank=rank, world_size=world_size)
    )
    if own._kind.settings != loader._kind.settings:
        if loader._place.is_pending and not loader._place.is_at_start:
            raise ValueError("start the process group before loading a state, which depends on the rank")
        start_over(own)
    return own


def for_worker(loader: Loader, worker: int, workers: int) -> Loader:
    """Return a loader of one worker's share of a rank's batches. Its `len` is still the rank's."""
    if loader._place.is_pending and not loader._place.is_at_start:
        raise ValueError(
            "a state that was loaded in one process is no place for workers; "
            "use a StatefulDataLoader, or num_workers=0"
        )
    own = copy.copy(loader)
    settings = loader._kind.settings._replace(worker=worker, workers=workers)
    own._kind = loader._kind._replace(sources=loader._kind.sources.for_worker(), settings=settings)
    start_over(own)
    return own


def start_over(loader: Loader) -> None:
    """Make a loader forget the place of a loaded state, but keep its epoch."""
    loader._place = Place(loader._place.epoch)


def scan_filters(loader: Loader) -> None:
    """Find the rows that a loader's filters pass now, so that each of its copies need not."""
    loader._kind.check_rows()


def place_and_counts(loader: Loader) -> tuple[Place, tuple[int, int] | None]:
    """Return a loader's place, and the batches that its worker and its rank have there, unless endless."""
    kind = loader._kind
    return loader._place, kind.batch_counts(loader._place) if isinstance(kind, Epochs) else None
