"""Hands out the batches of a loader that has `weights` or `pack`, and so has no end.

Each source is read, and packed, by itself. The rows of a batch are then drawn from the sources in a fixed
pattern, which is the same on every rank. Saved states depend on that pattern, and on each source's settings.
"""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import astuple, replace
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np

from parquet_vec.decode.values.joining import join_vectors
from parquet_vec.decode.workers import Workers
from parquet_vec.decode.workspace import Workspace
from parquet_vec.errors import Limits
from parquet_vec.format.schema.schema import Schema
from parquet_vec.kernels.rows.mixing import choose_sources
from parquet_vec.read.stream.blocks import Block
from parquet_vec.read.stream.rebatching import take_rows
from parquet_vec.system.finalizers import keeping_interrupts
from parquet_vec.table import Table
from parquet_vec.training import state as states
from parquet_vec.training.epochs import Place
from parquet_vec.training.packing import Pack, Packer, empty_arrays, packed_schema, packed_vectors
from parquet_vec.training.pieces import locate_pieces, read_pieces
from parquet_vec.training.routes import Route
from parquet_vec.training.settings import LoaderSettings
from parquet_vec.training.sources import Sources
from parquet_vec.vectors.base import ColumnVector

_ALL_WEIGHTS = 1 << 40  # Weights become whole numbers with about this sum, so that all machines agree.
# Batches are made a block at a time, so that small ones share the cost of Python.
_BLOCK_BYTES = 8 << 20
_BLOCKS_IN_BUFFER = 32
_BYTES_TO_MIX_ROW = 48  # Choosing a row's source and finding its place take about this much memory.
_MOST_SOURCES_AHEAD = 8  # A source with a smaller share of the buffer than this has no second thread.


def whole_weights(weights: Iterable[float]) -> list[int]:
    """Check the `weights` argument, and return whole numbers in the same proportions."""
    weights = list(map(float, weights))
    if not (all(0 <= weight < math.inf for weight in weights) and any(weights)):
        raise ValueError(f"weights must be finite, not negative and not all zero, unlike {weights}")
    total = math.fsum(weights)
    return [round(weight / total * _ALL_WEIGHTS) for weight in weights]


class Progress(NamedTuple):
    """How far each source has come. Its route is brought up to date only when that is asked for."""

    routes: list[Route]
    taken: np.ndarray
    """For each source, the number of rows that batches have had from it."""
    stops: np.ndarray
    """For each source, the rows of its route that are done, and the tokens done of the next."""

    @classmethod
    def at_start_of(cls, routes: list[Route], taken: Sequence[int]) -> Progress:
        """Return the progress of sources that have all of these routes to come."""
        return cls(routes, np.array(taken, np.int64), np.zeros((len(routes), 2), np.int64))

    def routes_left(self) -> list[Route]:
        """Return what is still to come of each route."""
        return [route.after(*stop) for route, stop in zip(self.routes, self.stops.tolist(), strict=True)]


class Endless(NamedTuple):
    """The batches and states of a loader that has `weights` or `pack`."""

    sources: Sources
    settings: LoaderSettings
    weights: list[int]
    pack: Pack | None

    @property
    def arguments(self) -> dict[str, Any]:
        """The arguments, other than the settings, that a state must have been saved with."""
        shares = [round(weight / _ALL_WEIGHTS, 11) for weight in self.weights]
        return {"weights": shares, "pack": self.pack and list(astuple(self.pack))}

    @property
    def schema(self) -> Schema:
        """The columns of each batch."""
        schemas = [plan.schema for plan in self.sources.plans]
        if self.pack:
            return packed_schema(self.pack, schemas[0].field(0))
        namesakes = zip(*schemas, strict=True)
        return Schema([replace(own[0], nullable=any(field.nullable for field in own)) for own in namesakes])

    def check_rows(self) -> None:
        """Raise if some rank or worker would get no row of a source."""
        settings = self.settings
        for reader in self.sources.readers:
            if (rows := reader.rows.count_asked) < settings.world_size * settings.workers:
                workers = f" with {settings.workers} workers each" if settings.workers > 1 else ""
                raise ValueError(
                    f"{reader.rows.plan.file_set.name} gives {rows:,} rows, "
                    f"too few for a world_size of {settings.world_size}{workers}"
                )

    @keeping_interrupts
    def batches(self, place: Place) -> Iterator[Table]:
        """Yield one worker's batches. They start at `place`, which moves with them."""
        place.is_pending = False
        progress = self._progress(place)
        routes = progress.routes_left()
        progress = Progress.at_start_of(routes, progress.taken.tolist())
        size = self.settings.batch_size
        schema = self.schema
        with ExitStack() as stack:
            read = locate_pieces if self.pack else read_pieces
            streams: list[Any] = []
            for reader, route, workers in zip(
                self.sources.readers, routes, self._workers(routes), strict=True
            ):
                streams.append(read(reader, route.settings, route.all_pieces(), stack.enter_context(workers)))
            if self.pack:
                mixer: _PackedRows | _WholeRows = _PackedRows(self, streams, routes)
            else:
                mixer = _WholeRows(self.sources, streams, workers.new_workspace())
            for rows in self._block_sizes():
                places = self._places_of_sources(progress.taken.tolist(), rows)
                batches, row_stops = mixer.mix(places, rows, size)
                # These are the members of `Progress` after each batch of the block.
                batch_ends = np.arange(size, rows + 1, size)
                counts = [own.searchsorted(batch_ends) for own in places]
                taken = progress.taken + np.stack(counts, axis=1)
                each_source = zip(progress.stops, row_stops, counts, strict=True)
                stops = np.stack(
                    [np.vstack([start, own])[count] for start, own, count in each_source], axis=1
                )
                for number, columns in enumerate(batches):
                    place.detail = progress = Progress(routes, taken[number], stops[number])
                    place.batches += 1
                    yield Table(schema, list(columns), size, workers.stats)

    def saved(self, place: Place) -> dict[str, Any]:
        """Return the entries of a state that hold a place's detail."""
        progress = self._progress(place)
        sources = [
            {"taken": taken, "next_epoch": route.next_epoch, "pieces": list(map(list, route.pieces))}
            for route, taken in zip(progress.routes_left(), progress.taken.tolist(), strict=True)
        ]
        return {**self.arguments, "sources": sources}

    def loaded(self, state: Mapping[str, Any]) -> Place:
        """Return the place of a state that was saved with these sources and settings."""
        saved = state.get("sources")
        if not (isinstance(saved, list) and len(saved) == len(self.weights)):
            raise states.damaged("sources")
        routes = []
        for route, own in zip(self._new_routes(state["epoch"]), saved, strict=True):
            next_epoch = states.number(own, "next_epoch")
            pieces = states.pieces(own, route.settings, route.rows)
            routes.append(route._replace(pieces=pieces, next_epoch=next_epoch))
        taken = [states.number(own, "taken") for own in saved]
        if max(map(abs, self._credits(taken))) > len(taken) * _ALL_WEIGHTS:
            raise states.damaged("taken")
        progress = Progress.at_start_of(routes, taken) if state["batches"] else None
        return Place(state["epoch"], state["batches"], progress)

    def taken_over(self, old_ranks: Sequence[tuple[Endless, Place]]) -> Place:
        """Return this rank's place, given that of each rank of another `world_size`."""
        furthest = max((place for _, place in old_ranks), key=lambda place: place.batches)
        of_sources = zip(*(old._progress(place).routes_left() for old, place in old_ranks), strict=True)
        routes = list(map(Route.taken_over, self._new_routes(furthest.epoch), of_sources))
        return replace(furthest, detail=Progress.at_start_of(routes, furthest.detail.taken))

    def _progress(self, place: Place) -> Progress:
        return place.detail or Progress.at_start_of(self._new_routes(place.epoch), [0] * len(self.weights))

    def _new_routes(self, epoch: int) -> list[Route]:
        """Return each source's route from its start. The loader's `epoch` only changes their seeds.

        Half the buffer is divided equally, since a tiny share would decode each page many times, and half by
        the weights.
        """
        half = self.settings.buffer_bytes // 2
        count = len(self.weights)
        routes = []
        for number, reader in enumerate(self.sources.readers):
            settings = self.settings._replace(
                batch_size=1,
                drop_last=False,
                seed=self.settings.seed + (epoch * count + number << 64),
                buffer_bytes=half // count + half * self.weights[number] // _ALL_WEIGHTS,
            )
            routes.append(Route(settings, reader.rows.count_asked))
        return routes

    def _workers(self, routes: list[Route]) -> list[Workers]:
        """Return each source's threads. Those that have only the caller's share its scratch memory."""
        found = []
        shared: dict[tuple[Limits, bool], Workers] = {}
        for number, route in enumerate(routes):
            buffer_bytes = route.settings.buffer_bytes
            reads_ahead = buffer_bytes * _MOST_SOURCES_AHEAD >= self.settings.buffer_bytes
            workers = self.sources.workers(number, buffer_bytes, reads_ahead)
            if workers.threads == 1:
                workers = shared.setdefault(
                    (workers.settings.limits, workers.settings.verify_checksums), workers
                )
            found.append(workers)
        return found

    def _block_sizes(self) -> Iterator[int]:
        """Yield the rows of each block. They start small, as a full block may be many epochs of a source."""
        if self.pack:
            row_bytes = self.pack.length * sum(field.type.children[0].type.bits // 8 for field in self.schema)
        else:
            row_bytes = max(int(reader.row_bytes.max()) for reader in self.sources.readers)
        block_bytes = min(_BLOCK_BYTES, self.settings.buffer_bytes // _BLOCKS_IN_BUFFER)
        size = self.settings.batch_size
        most_batches = max(block_bytes // ((row_bytes + _BYTES_TO_MIX_ROW) * size), 1)
        batches = 1
        while True:
            yield batches * size
            batches = min(2 * batches, most_batches)

    def _credits(self, taken: list[int]) -> list[int]:
        """Return the rows that each source is owed, times the sum of the weights."""
        rows = sum(taken)
        total = sum(self.weights)
        return [rows * weight - own * total for weight, own in zip(self.weights, taken, strict=True)]

    def _places_of_sources(self, taken: list[int], rows: int) -> list[np.ndarray]:
        """Return, for each source, which of the next rows are its own."""
        choices = np.empty(rows, np.int32)
        choose_sources(np.array(self.weights), sum(self.weights), np.array(self._credits(taken)), choices)
        return [np.flatnonzero(choices == number) for number in range(len(taken))]


class _Mixed(NamedTuple):
    """A block of rows from all the sources."""

    batches: Iterator[Sequence[ColumnVector]]
    """The columns of each batch."""
    stops: list[np.ndarray]
    """For each source, what `Progress.stops` is after each of its rows."""


class _PackedRows:
    """Makes blocks of packed rows. Each source packs straight into its own rows of the block."""

    def __init__(self, endless: Endless, streams: list[Iterator[Any]], routes: list[Route]) -> None:
        assert endless.pack
        self._schema = endless.schema
        self._packers = [
            Packer(endless.pack, documents, route.tokens_done, route.rows, plan.file_set.name)
            for documents, route, plan in zip(streams, routes, endless.sources.plans, strict=True)
        ]

    def mix(self, places: list[np.ndarray], rows: int, size: int) -> _Mixed:
        """Make a block of batches of `size` rows, given each source's places among its `rows`."""
        arrays = empty_arrays(self._schema, rows)
        stops = [packer.fill(own, *arrays) for packer, own in zip(self._packers, places, strict=True)]
        columns = map(packed_vectors, self._schema, arrays, repeat(size))
        return _Mixed(zip(*columns, strict=True), stops)


class _WholeRows:
    """Makes blocks of the sources' rows as they are."""

    def __init__(self, sources: Sources, streams: list[Iterator[Block]], workspace: Workspace) -> None:
        self._plans = sources.plans
        self._is_stable = self._plans[0].options.dictionary_mode == "stable"
        self._streams = streams
        self._workspace = workspace
        self._waiting: list[deque[Block]] = [deque() for _ in streams]
        self._done = [0] * len(streams)

    def mix(self, places: list[np.ndarray], rows: int, size: int) -> _Mixed:
        """Make a block of batches of `size` rows, given each source's places among its `rows`."""
        blocks: deque[Block] = deque()
        stops = []
        for number, own in enumerate(places):
            stops.append(np.zeros((len(own), 2), np.int64))
            stops[-1][:, 0] = np.arange(len(own)) + self._done[number] + 1
            self._done[number] += len(own)
            if len(own):
                blocks.append(self._next_rows(number, len(own)))
        order = np.empty(rows, np.int64)
        order[np.concatenate(places)] = np.arange(rows)
        each_column = zip(*(block.columns for block in blocks), strict=True)
        columns = [join_vectors(parts, self._workspace, self._is_stable).take(order) for parts in each_column]
        for plan in reversed(self._plans):  # The first source's vocabularies decide, as they do the codes.
            plan.mark_dictionaries(columns, is_batch=True)
        if not columns:
            return _Mixed(repeat((), rows // size), stops)
        return _Mixed(zip(*(column.split(size) for column in columns), strict=True), stops)

    def _next_rows(self, number: int, rows: int) -> Block:
        waiting = self._waiting[number]
        missing = rows - sum(block.rows for block in waiting)
        while missing > 0:
            waiting.append(next(self._streams[number]))
            missing -= waiting[-1].rows
        return take_rows(waiting, rows, self._workspace, self._is_stable)
