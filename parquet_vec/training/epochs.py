"""Hands out one epoch of a loader in batches, or the rest of one that other ranks have begun."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from parquet_vec.format.schema.schema import Schema
from parquet_vec.read.stream.batch_reader import cut_blocks
from parquet_vec.read.stream.rebatching import in_whole_batches
from parquet_vec.system.finalizers import keeping_interrupts
from parquet_vec.table import Table
from parquet_vec.training import state as states
from parquet_vec.training.pieces import Piece, between, count_rows, read_pieces
from parquet_vec.training.settings import LoaderSettings
from parquet_vec.training.sources import Sources


@dataclass
class Place:
    """How far a loader has come: its epoch, and the number of batches of it that are done."""

    epoch: int = 0
    batches: int = 0
    detail: Any = None
    """What those numbers do not tell: a `Rest` after a change of ranks, or an endless loader's `Progress`."""
    is_pending: bool = True
    """True until an iteration is asked for a batch. Until then, the next iteration starts from here."""

    @property
    def is_at_start(self) -> bool:
        """Whether the whole epoch is still to come."""
        return not self.batches and self.detail is None


class Rest(NamedTuple):
    """What was left of an epoch when the number of ranks changed. Batches are counted from there."""

    rows: int
    """The rows of all the ranks."""
    pieces: list[Piece]
    """This rank's share of them."""


class Epochs(NamedTuple):
    """The batches and states of a loader that has neither `weights` nor `pack`."""

    sources: Sources
    settings: LoaderSettings

    @property
    def arguments(self) -> dict[str, Any]:
        """The arguments, other than the settings, that a state must have been saved with."""
        return {"weights": None, "pack": None}

    @property
    def schema(self) -> Schema:
        """The columns of each batch."""
        return self.sources.plans[0].schema

    def check_rows(self) -> None:
        """Raise if some rank would get an empty batch."""
        rows = self._rows
        ranks = self.settings.world_size
        problem = f"{self.sources.plans[0].file_set.name} gives {rows:,} rows"
        if rows < ranks:
            raise ValueError(f"{problem}, too few for a world_size of {ranks}")
        if not self._can_share(rows):
            raise ValueError(
                f"{problem}, which {ranks} ranks cannot share equally in batches of one; "
                f"give drop_last=True, which leaves out {rows % ranks}, or a larger batch_size"
            )

    def batch_counts(self, place: Place) -> tuple[int, int]:
        """Return the number of batches that this worker has in a place's epoch, and that its rank has."""
        rest = self._rest(place)
        return len(self._batch_starts(rest)) + self._has_halves(rest), self.settings.batches_of_rank(
            rest.rows
        )

    @keeping_interrupts
    def batches(self, place: Place) -> Iterator[Table]:
        """Yield one worker's batches. They start at `place`, which moves with them."""
        place.is_pending = False
        if place.batches >= self.batch_counts(place)[0]:
            return
        [reader] = self.sources.readers
        plan = reader.rows.plan
        size = self.settings.batch_size
        rest = self._rest(place)
        last = len(self._batch_starts(rest)) - 1
        has_halves = self._has_halves(rest)
        pieces = between(rest.pieces, min(place.batches, last) * size)
        with self.sources.workers(0, self.settings.buffer_bytes) as workers:
            blocks = read_pieces(reader, self.settings, pieces, workers)
            if place.detail:
                is_stable = plan.options.dictionary_mode == "stable"
                blocks = in_whole_batches(blocks, workers.new_workspace(), size, is_stable)
            for batch, _ in cut_blocks(blocks, plan, plan.schema, size, workers.stats):
                if has_halves and place.batches >= last:
                    if place.batches == last:  # A resumed epoch may have had the first half already.
                        place.batches += 1
                        yield batch[: (size + 1) // 2]
                    batch = batch[(size + 1) // 2 :]
                place.batches += 1
                yield batch

    def saved(self, place: Place) -> dict[str, Any]:
        """Return the entries of a state that hold a place's detail."""
        if place.detail is None:
            return {}
        return {"rows_left": place.detail.rows, "pieces": list(map(list, place.detail.pieces))}

    def loaded(self, state: Mapping[str, Any]) -> Place:
        """Return the place of a state that was saved with these sources and settings."""
        place = Place(state["epoch"], state["batches"])
        if state["version"] > 1:
            rows = states.number(state, "rows_left", self._rows)
            place.detail = Rest(rows, states.pieces(state, self.settings, self._rows))
            if count_rows(place.detail.pieces) != Piece.whole(self.settings, rows, place.epoch).stop:
                raise states.damaged("pieces")
        states.number(state, "batches", self.batch_counts(place)[1])
        return place

    def taken_over(self, old_ranks: Sequence[tuple[Epochs, Place]]) -> Place:
        """Return this rank's place, given that of each rank of another `world_size`."""
        epoch = old_ranks[0][1].epoch
        left = [piece for old, place in old_ranks for piece in old._pieces_left(place)]
        rows = count_rows(left)
        if not self._can_share(rows):
            raise ValueError(
                f"the {rows:,} rows left of epoch {epoch} cannot give {self.settings.world_size} ranks "
                f"the same number of batches; call set_epoch({epoch + 1}) instead, to go on without them"
            )
        return Place(epoch, 0, Rest(rows, between(left, *self.settings.rows_of_rank(rows))))

    @property
    def _rows(self) -> int:
        return self.sources.readers[0].rows.count_asked

    def _can_share(self, rows: int) -> bool:
        """Return whether all the ranks can make the same number of batches of these rows, with none empty.

        An empty batch would give a loss of NaN, or an error on one rank that leaves the others waiting.
        """
        return rows >= self.settings.world_size * self.settings.batches_of_rank(rows)

    def _rest(self, place: Place) -> Rest:
        return place.detail or Rest(self._rows, [Piece.whole(self.settings, self._rows, place.epoch)])

    def _batch_starts(self, rest: Rest) -> range:
        return range(0, count_rows(rest.pieces), self.settings.batch_size)

    def _has_halves(self, rest: Rest) -> bool:
        """Return whether this worker hands out its last batch in two halves.

        A rank with one row fewer than another may have one batch fewer, and the other would wait for it.
        """
        settings = self.settings
        first, last = settings.rows_of_rank(rest.rows)
        is_short = last - first <= (settings.batches_of_rank(rest.rows) - 1) * settings.batch_size
        return is_short and settings.worker == settings.workers - 1

    def _pieces_left(self, place: Place) -> list[Piece]:
        rest = self._rest(place)
        size = self.settings.batch_size
        done = place.batches * size
        if self._has_halves(rest) and place.batches == len(self._batch_starts(rest)):
            done -= size // 2
        return between(rest.pieces, done)
