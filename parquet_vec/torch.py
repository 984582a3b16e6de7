"""Parquet as a PyTorch dataset. Nothing else in the package imports `torch`."""

from __future__ import annotations

import inspect
import traceback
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
# Accelerate's two ways to divide batches: rank 0 deals out its own, or each rank keeps some of its own.
_ACCELERATE_DIVIDERS = {"DataLoaderDispatcher", "IterableDatasetShard"}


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
        self._world_size = 1 if world_size is None else world_size
        self._loader = Loader(source, batch_size, rank=rank or 0, world_size=self._world_size, **options)
        len(self)  # any filters' columns are scanned here, and not again in each worker
        self._transform = transform or ToArrays(self._loader.schema, length, fill, null_value, _tensor)
        self._epoch = torch.tensor(_NO_EPOCH).share_memory_()  # so that persistent workers see it
        self._is_read_by_workers = torch.tensor(False).share_memory_()  # the workers set it
        self._is_in_worker = False
        self._keeps_place = False
        """Whether the next iteration goes on from the loader's place, and does not start its epoch again.

        torchdata loads a worker's state after `set_epoch`, and starts again at once if that epoch had ended.
        So a loaded state holds for one iteration only.
        """

    def __len__(self) -> int:
        """Return the number of batches in an epoch, from all of this rank's workers together."""
        self._take_ranks()
        return len(self._loader)

    def set_epoch(self, epoch: int) -> None:
        """Choose the order of the iterations to come, in workers too."""
        self._loader.set_epoch(epoch)
        self._epoch.fill_(epoch)
        self._is_read_by_workers.fill_(False)

    def __iter__(self) -> Iterator[Any]:
        loader = self._own_loader()
        self._refuse_second_division()
        self._is_read_by_workers.fill_(self._is_in_worker)
        if not self._keeps_place:
            start_over(loader)  # torchdata drops an iteration unused, if its state is of an ended epoch
            if self._epoch != _NO_EPOCH:
                loader.set_epoch(int(self._epoch))
        self._keeps_place = False
        return map(self._transform, loader)

    def state_dict(self) -> dict[str, Any]:
        """Return the place after the latest batch. With workers, ask a `StatefulDataLoader` instead."""
        if self._is_read_by_workers and get_worker_info() is None:
            raise RuntimeError(
                "workers are reading this dataset, so it does not know which batches have been used; "
                "use torchdata's StatefulDataLoader, and save that loader's state_dict()"
            )
        return self._own_loader().state_dict()

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Make this process's next iteration go on from a state."""
        self._own_loader().load_state_dict(state)
        self._keeps_place = True
        self._is_read_by_workers.fill_(self._is_in_worker)

    def __getstate__(self) -> dict[str, Any]:
        self._take_ranks()  # a spawned worker is in no process group
        self._refuse_second_division()  # a spawned worker cannot see the call stack that started it
        return self.__dict__

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self._epoch.share_memory_()
        self._is_read_by_workers.share_memory_()

    def _take_ranks(self) -> None:
        """Take the rank from `torch.distributed`, whose process group may start after the dataset is made."""
        if self._awaits_ranks and distributed.is_available() and distributed.is_initialized():
            self._world_size = distributed.get_world_size()
            self._loader = for_rank(self._loader, distributed.get_rank(), self._world_size)
            self._awaits_ranks = False

    def _refuse_second_division(self) -> None:
        """Raise if the batches are one rank's share, and Accelerate is about to divide them again."""
        if self._world_size > 1 and _is_called_by_accelerate_divider():
            raise ValueError(
                f"this dataset gives each of {self._world_size} ranks its share of the rows, and Accelerate "
                "would divide one share again and lose the rest; leave the DataLoader out of prepare(), "
                "or give the dataset world_size=1 so that only Accelerate divides the rows"
            )

    def _own_loader(self) -> Loader:
        """Return the loader for this rank and, inside a worker, for that worker's share."""
        self._take_ranks()
        worker = get_worker_info()
        if worker and not self._is_in_worker:
            self._loader = for_worker(self._loader, worker.id, worker.num_workers)
            self._is_in_worker = True
            self._keeps_place = True  # the shared epoch may move on before all the workers have started
        return self._loader


def _is_called_by_accelerate_divider() -> bool:
    """Return whether Accelerate is dividing this dataset's batches among the ranks.

    Accelerate tells a dataset nothing, so only the call stack shows it. A forked worker inherits that stack.
    """
    return any(
        frame.f_globals.get("__name__") == "accelerate.data_loader"
        and frame.f_code.co_qualname.partition(".")[0] in _ACCELERATE_DIVIDERS
        for frame, _ in traceback.walk_stack(inspect.currentframe())
    )


def _tensor(array: np.ndarray) -> torch.Tensor:
    """Return an array as a tensor. Unlike `torch.from_numpy` itself, this can be pickled for
    spawned workers.
    """
    return torch.from_numpy(array)
