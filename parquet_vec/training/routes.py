"""Follows one rank through the epochs of one source, for a loader that has no end."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import count
from typing import NamedTuple

from parquet_vec.training.pieces import Piece, between, count_rows
from parquet_vec.training.settings import LoaderSettings


class Route(NamedTuple):
    """All that a rank or worker has still to read: some pieces, and its share of each epoch from one on."""

    settings: LoaderSettings
    rows: int
    """The number of rows in the source."""
    pieces: Sequence[Piece] = ()
    next_epoch: int = 0

    def share_of(self, epoch: int) -> Piece:
        """Return all that this rank or worker reads of an epoch."""
        return Piece.whole(self.settings, self.rows, epoch)

    def all_pieces(self) -> Iterator[Piece]:
        """Yield the pieces of the route, without end."""
        yield from self.pieces
        yield from map(self.share_of, count(self.next_epoch))

    def after(self, rows: int, tokens_done: int = 0) -> Route:
        """Return what is left after so many rows, and so many tokens of the next. It has a first piece."""
        pieces = between(self.pieces, rows)
        next_epoch = self.next_epoch
        if not pieces:
            epochs, start = divmod(rows - count_rows(self.pieces), self.share_of(0).stop)
            pieces = [self.share_of(next_epoch + epochs)._replace(start=start)]
            next_epoch += epochs + 1
        pieces[0] = pieces[0]._replace(tokens_done=max(pieces[0].tokens_done, tokens_done))
        return self._replace(pieces=pieces, next_epoch=next_epoch)

    def tokens_done(self, row: int) -> int:
        """Return how many tokens of one of the route's rows had been packed before the route began."""
        return self.after(row).pieces[0].tokens_done

    def taken_over(self, old_routes: Sequence[Route]) -> Route:
        """Return this rank's route, given that of each rank of another `world_size`.

        Ranks that pack reach an epoch at different times. Every epoch that one has begun stays divided as it
        was, and the new ranks share what is left of those.
        """
        next_epoch = max(old.next_epoch for old in old_routes)
        left = []
        for old in old_routes:
            left += [*old.pieces, *map(old.share_of, range(old.next_epoch, next_epoch))]
        own = between(sorted(left), *self.settings.rows_of_rank(count_rows(left)))
        return self._replace(pieces=own, next_epoch=next_epoch)
