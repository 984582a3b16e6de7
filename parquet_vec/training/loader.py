"""`Loader`: shuffled epochs for a training loop."""

from __future__ import annotations

import copy
import operator
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import astuple, replace
from itertools import repeat
from typing import TYPE_CHECKING, Any, Unpack

from parquet_vec.errors import printable
from parquet_vec.format.schema.schema import Schema, no_such_column
from parquet_vec.lazy_dataset import Dataset
from parquet_vec.option_help import shows_options
from parquet_vec.options import positive
from parquet_vec.stats import ReadStats
from parquet_vec.table import Table
from parquet_vec.training import state as states
from parquet_vec.training.endless import endless_batches, take_over_source, whole_weights, without_end
from parquet_vec.training.epochs import Place, epoch_batches, rest_of_epoch, take_over_epoch
from parquet_vec.training.packing import Pack, packed_schema
from parquet_vec.training.settings import LoaderSettings
from parquet_vec.training.sources import Sources

if TYPE_CHECKING:
    from parquet_vec.option_types import Options

DEFAULT_BUFFER_BYTES = 256 << 20
_BYTES_OF_SOURCE = 256 << 10  # Each source of a mix needs this much of the buffer, and room for a row.
_BYTES_OF_FEW_SOURCES = 4 << 20  # Sources that need no more than this are allowed in any buffer.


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
        self._settings = LoaderSettings(
            batch_size=positive("batch_size", batch_size),
            shuffle=bool(shuffle),
            seed=operator.index(seed),
            rank=rank,
            world_size=world_size,
            drop_last=bool(drop_last),
            buffer_bytes=positive("buffer_bytes", buffer_bytes),
        )
        datasets = _datasets(source, weights, pack, options)
        self._pack = pack
        self._weights: list[int] = []
        """The weights of a loader that has no end. Any other has none."""
        if weights is not None or pack is not None:
            self._weights = whole_weights([1] if weights is None else weights)
        self._sources = Sources(datasets, keeps_index=not self._weights)
        self._place = Place()
        self._column_count = len(self.schema)  # This raises at once if the column cannot be packed.
        for rows in (plan.rows for plan in self._sources.plans):
            if shuffle and rows and rows.order is not None and len(rows.order) > len(rows.numbers):
                raise ValueError("a shuffled epoch has each row once, so rows must have no repeats")
        if not any(plan.sifts_rows for plan in self._sources.plans):
            self._count_rows()

    @property
    def schema(self) -> Schema:
        """The columns of each batch."""
        schemas = [plan.schema for plan in self._sources.plans]
        if self._pack:
            return packed_schema(self._pack, schemas[0].field(0))
        if not self._weights:
            return schemas[0]
        namesakes = zip(*schemas, strict=True)
        return Schema(
            [replace(fields[0], nullable=any(field.nullable for field in fields)) for fields in namesakes]
        )

    def __len__(self) -> int:
        """Return each rank's number of batches in an epoch. Any filters are applied at the first call."""
        if self._weights:
            raise TypeError("a loader with weights or pack has no end, and so no len")
        return self._settings.batches_of_rank(self._count_rows()[0])

    def __bool__(self) -> bool:
        return bool(self._weights) or len(self) > 0

    def labels(self, column: str) -> list[Any]:
        """Return all the labels of a categorical column, in the order of their codes.

        The first call reads the categorical columns of all the rows.
        """
        if (position := self.schema.position(column)) is None:
            raise no_such_column(column, self.schema.names)
        codes = self._sources.readers[0].codes
        if codes is None:
            raise ValueError('labels have fixed codes only if dictionary_mode is "stable"')
        self._count_rows()
        with self._sources.plans[0].workers(ReadStats(), threads=1) as workers:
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
        self._count_rows()
        place = self._place = copy.copy(self._place) if self._place.is_pending else Place(self._place.epoch)
        sources = self._sources
        settings = self._settings
        if self._weights:
            return endless_batches(sources, settings, self._weights, self._pack, self.schema, place)
        return epoch_batches(sources.readers[0], settings, place, sources.workers(0, settings.buffer_bytes))

    def state_dict(self) -> dict[str, Any]:
        """Return the place after the latest batch, as a small dict that JSON can hold."""
        return states.saved(self._arguments(self._settings), self._sources.digests, self._place)

    def load_state_dict(self, state: Mapping[str, Any] | Sequence[Mapping[str, Any]]) -> None:
        """Make the next iteration give the batches that were still to come when the state was saved.

        Given a list of the states of all the ranks of a run, any number of ranks share the rows that were
        left. It raises `ValueError` if a state was saved with other files, columns, rows or arguments.
        """
        settings = self._settings
        if not isinstance(state, list | tuple):
            states.check_form(state)
            self._place = self._place_of(state, settings)
            return
        old_ranks = [settings.of_rank(rank, len(state)) for rank in range(len(state))]
        places = list(map(self._place_of, states.by_rank(state), old_ranks))
        if len(places) == settings.world_size:
            self._place = places[settings.rank]
        elif all(place.is_at_start for place in places):
            self._place = places[0]
        else:
            self._place = self._taken_over(list(zip(old_ranks, places, strict=True)))

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_place": copy.copy(self._place)}

    def __repr__(self) -> str:
        settings = self._settings
        return (
            f"<Loader of {self._column_count} columns in batches of {settings.batch_size:,}, "
            f"rank {settings.rank} of {settings.world_size}, epoch {self._place.epoch}>"
        )

    def _count_rows(self) -> list[int]:
        """Return each source's number of rows, or raise if the ranks or the buffer cannot share them."""
        settings = self._settings
        ranks = settings.world_size
        workers = settings.workers if self._weights else 1
        readers = self._sources.readers
        for reader in readers:
            rows = reader.rows.count_asked
            problem = f"{reader.rows.plan.file_set.name} gives {rows:,} rows"
            if rows < ranks * workers:
                each = f" with {workers} workers each" if workers > 1 else ""
                raise ValueError(f"{problem}, too few for a world_size of {ranks}{each}")
            if not (self._weights or settings.can_share(rows)):
                raise ValueError(
                    f"{problem}, which {ranks} ranks cannot share equally in batches of one; "
                    f"give drop_last=True, which leaves out {rows % ranks}, or a larger batch_size"
                )
        least = sum(_BYTES_OF_SOURCE + int(reader.row_bytes.max()) for reader in readers)
        if len(readers) > 1 and least > max(settings.buffer_bytes, _BYTES_OF_FEW_SOURCES):
            raise ValueError(f"these {len(readers):,} sources need a buffer_bytes of at least {least:,}")
        return [reader.rows.count_asked for reader in readers]

    def _arguments(self, settings: LoaderSettings) -> dict[str, Any]:
        """Return the arguments that a state records."""
        arguments = {name: getattr(settings, name) for name in states.SAVED_SETTINGS}
        if self._weights:
            total = sum(self._weights)
            arguments["weights"] = [round(weight / total, 9) for weight in self._weights]
            arguments["pack"] = self._pack and list(astuple(self._pack))
        return arguments

    def _place_of(self, state: Any, settings: LoaderSettings) -> Place:
        """Return the place of a state, after checking that it was saved with these settings."""
        rows = self._count_rows()
        digests = states.digests_to_match(state, self._sources.readers[0], self._sources.digests)
        place = states.loaded(state, self._arguments(settings), digests)
        if not self._weights and place.batches > settings.batches_of_rank(rows[0]):
            raise ValueError(f"the state is damaged: an epoch has no batch {place.batches}")
        return place

    def _taken_over(self, old_ranks: list[tuple[LoaderSettings, Place]]) -> Place:
        """Return this rank's place, given the settings and place of each rank of another `world_size`."""
        rows = self._count_rows()
        epoch = old_ranks[0][1].epoch
        if not self._weights:
            left = [piece for old, place in old_ranks for piece in rest_of_epoch(old, rows[0], place)]
            return take_over_epoch(self._settings, rows[0], epoch, left)
        by_rank = [place.pieces or [without_end(old)] * len(rows) for old, place in old_ranks]
        pieces = map(take_over_source, repeat(self._settings), rows, zip(*by_rank, strict=True))
        return Place(epoch, max(place.batches for _, place in old_ranks), list(pieces))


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


def for_rank(loader: Loader, rank: int, world_size: int) -> Loader:
    """Return a copy of a loader for another rank or world size."""
    copied = copy.copy(loader)
    copied._settings = loader._settings.of_rank(rank, world_size)
    if copied._settings != loader._settings:
        if loader._place.is_pending and not loader._place.is_at_start:
            raise ValueError("start the process group before loading a state, which depends on the rank")
        start_over(copied)
    return copied


def for_worker(loader: Loader, worker: int, workers: int) -> Loader:
    """Return a loader of one worker's share of a rank's batches. Its `len` is still the rank's."""
    if loader._place.is_pending and not loader._place.is_at_start:
        raise ValueError(
            "a state that was loaded in one process is no place for workers; "
            "use a StatefulDataLoader, or num_workers=0"
        )
    copied = copy.copy(loader)
    copied._settings = loader._settings._replace(worker=worker, workers=workers)
    copied._sources = loader._sources.for_worker()
    start_over(copied)
    return copied


def start_over(loader: Loader) -> None:
    """Make a loader forget the place of a loaded state, but keep its epoch."""
    loader._place = Place(loader._place.epoch)


def scan_filters(loader: Loader) -> None:
    """Find the rows that a loader's filters pass now, so that each of its copies need not."""
    loader._count_rows()


def place_and_counts(loader: Loader) -> tuple[Place, tuple[int, int] | None]:
    """Return a loader's place, and the batches that its worker and its rank have there, unless endless."""
    if loader._weights:
        return loader._place, None
    return loader._place, (loader._settings.batches_of_worker(loader._count_rows()[0]), len(loader))
