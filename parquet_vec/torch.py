"""Parquet as a PyTorch dataset. Nothing else in the package imports `torch`."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import torch
from torch import distributed
from torch.utils.data import IterableDataset, get_worker_info

from parquet_vec.table import Table
from parquet_vec.training.arrays import ToArrays
from parquet_vec.training.loader import Loader, for_rank, for_worker, start_over

__all__ = ["ParquetDataset"]
_NO_EPOCH = -1


class ParquetDataset(IterableDataset):
    """A `Loader` whose batches are dicts of tensors. Give it to a `DataLoader` with `batch_size=None`.

    Without `rank` and `world_size`, it takes those of `torch.distributed`. Each worker has its own buffer.
    `length` and `fill` are as for `to_padded`, and `null_value` as for `to_numpy`; each is one value, or a
    mapping from column names. A `transform` makes what it likes of each `Table` instead.
    """

    def __init__(
        self,
        source: Any,
        batch_size: int,
        *,
        rank: int | None = None,
        world_size: int | None = None,
        length: int | Mapping[str, int] | None = None,
        fill: Any = 0,
        null_value: Any = None,
        transform: Callable[[Table], Any] | None = None,
        **options: Any,
    ) -> None:
        if (rank is None) != (world_size is None) and world_size != 1:
            raise ValueError("give both rank and world_size, or neither to take those of torch.distributed")
        self._awaits_ranks = world_size is None
        ranks = 1 if world_size is None else world_size
        self._loader = Loader(source, batch_size, rank=rank or 0, world_size=ranks, **options)
        len(self)  # any filters' columns are scanned here, and not again in each worker
        self._transform = transform or ToArrays(self._loader.schema, length, fill, null_value, _tensor)
        self._epoch = torch.tensor(_NO_EPOCH).share_memory_()  # so that persistent workers see it
        self._is_in_worker = self._keeps_place = False

    def __len__(self) -> int:
        """The batches of an epoch, from all of this rank's workers together."""
        self._take_ranks()
        return len(self._loader)

    def set_epoch(self, epoch: int) -> None:
        """Choose the order of the iterations to come, in workers too."""
        self._loader.set_epoch(epoch)
        self._epoch.fill_(epoch)

    def __iter__(self) -> Iterator[Any]:
        loader = self._own_loader()
        if not self._keeps_place:
            start_over(loader)  # torchdata drops an iteration unused, if its state is of an ended epoch
            if self._epoch != _NO_EPOCH:
                loader.set_epoch(int(self._epoch))
        self._keeps_place = False
        return map(self._transform, loader)

    def state_dict(self) -> dict[str, Any]:
        """The place that this process has come to. A `StatefulDataLoader` gathers those of its workers."""
        return self._own_loader().state_dict()

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Make this process's next iteration go on from a state."""
        self._own_loader().load_state_dict(state)
        self._keeps_place = True

    def __getstate__(self) -> dict[str, Any]:
        self._take_ranks()  # a spawned worker is in no process group
        return self.__dict__

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self._epoch.share_memory_()

    def _take_ranks(self) -> None:
        """The process group may start after the dataset is made."""
        if self._awaits_ranks and distributed.is_available() and distributed.is_initialized():
            self._loader = for_rank(self._loader, distributed.get_rank(), distributed.get_world_size())
            self._awaits_ranks = False

    def _own_loader(self) -> Loader:
        self._take_ranks()
        if (worker := get_worker_info()) and not self._is_in_worker:
            self._loader, self._is_in_worker = for_worker(self._loader, worker.id, worker.num_workers), True
            self._keeps_place = True  # the shared epoch may move on before all the workers have started
        return self._loader


def _tensor(array: np.ndarray) -> torch.Tensor:
    """A function of ours, since it must be pickled for spawned workers."""
    return torch.from_numpy(array)
