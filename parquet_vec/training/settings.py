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

    @property
    def window_bytes(self) -> int:
        """The size of a window. It is half the buffer, since one is handed out while the next is decoded."""
        return max(min(self.buffer_bytes, 1 << 50) // 2, 1)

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
