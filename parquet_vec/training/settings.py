"""A loader's own arguments, and each rank's and worker's share of the rows, which follow from them."""

from __future__ import annotations

from typing import NamedTuple


class LoaderSettings(NamedTuple):
    """The arguments of `Loader`, and which of a rank's `workers` this one is."""

    batch_size: int
    shuffle: bool
    seed: int
    rank: int
    world_size: int
    drop_last: bool
    buffer_bytes: int
    worker: int = 0
    workers: int = 1
    sharers: int = 0
    """For one source of a mix, how many times its share goes into the buffer. No state has this."""

    @property
    def window_bytes(self) -> int:
        """The size of a window. It is half the buffer, since one is handed out while the next is decoded."""
        return max(min(self.buffer_bytes, 1 << 50) // 2, 1)

    def of_rank(self, rank: int, world_size: int) -> LoaderSettings:
        """Return the same settings for another rank."""
        return self._replace(rank=rank, world_size=world_size)

    def can_share(self, rows: int) -> bool:
        """Return whether all the ranks can make the same number of batches of these rows, with none empty.

        An empty batch would give a loss of NaN, or an error on one rank that leaves the others waiting.
        """
        return rows >= self.world_size * self.batches_of_rank(rows)

    def own_rows(self, rows: int) -> range:
        """Return the places of this worker's rows among all the `rows` of an epoch."""
        first, last = self.rows_of_rank(rows)
        start, stop = self.rows_of_worker(last - first)
        return range(first + start, first + stop)

    def batches_of_worker(self, rows: int) -> int:
        """Return this worker's number of batches. The last worker makes up the number of its rank."""
        first, last = self.rows_of_rank(rows)
        start, stop = self.rows_of_worker(last - first)
        if self.worker == self.workers - 1:
            return self.batches_of_rank(rows) - start // self.batch_size
        return (stop - start) // self.batch_size

    def batches_of_rank(self, rows: int) -> int:
        """Return the number of batches that each rank makes of a source with so many rows."""
        step = self.batch_size * self.world_size
        return rows // step if self.drop_last else -(rows // -step)

    def rows_of_rank(self, rows: int) -> tuple[int, int]:
        """Return where this rank's rows start and stop among all the `rows` of an epoch."""
        if self.drop_last:
            rows -= rows % (self.batch_size * self.world_size)
        return rows * self.rank // self.world_size, rows * (self.rank + 1) // self.world_size

    def rows_of_worker(self, rows: int) -> tuple[int, int]:
        """Return where this worker's rows start and stop among its rank's. The last has the last batch."""
        batches = -(rows // -self.batch_size)
        start = batches * self.worker // self.workers * self.batch_size
        stop = batches * (self.worker + 1) // self.workers * self.batch_size
        return start, min(stop, rows)
