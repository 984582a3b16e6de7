"""Parquet as a PyTorch dataset. Nothing else in the package imports `torch`."""

from __future__ import annotations

import inspect
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
import torch
from torch import distributed
from torch.utils.data import IterableDataset, get_worker_info

from parquet_vec.option_help import shows_options
from parquet_vec.table import Table
from parquet_vec.training.arrays import ToArrays
from parquet_vec.training.loader import (
    DEFAULT_BUFFER_BYTES,
    Loader,
    for_rank,
    for_worker,
    place_and_counts,
    scan_filters,
    start_over,
)
from parquet_vec.training.packing import Pack

if TYPE_CHECKING:
    from parquet_vec.option_types import Options

__all__ = ["ParquetDataset"]
_NO_EPOCH = -1
_MOST_WORKERS = 4096
# Accelerate's two ways to divide batches: rank 0 deals out its own, or each rank keeps some of its own.
_ACCELERATE_DIVIDERS = {"DataLoaderDispatcher", "IterableDatasetShard"}


class ParquetDataset(IterableDataset):
    """A `Loader` whose batches are dicts of tensors. Give it to a `DataLoader` with `batch_size=None`.

    Without `rank` and `world_size`, it takes those of `torch.distributed`. Each worker has its own buffer.
    `length` and `fill` are as for `to_padded`, and `null_value` as for `to_numpy`; each is one value, or a
    mapping from column names. A `transform` makes what it likes of each `Table` instead.

    Until `set_epoch` is called, it goes on to the next epoch when one has handed out its last batch.
    """

    @shows_options
    def __init__(
        self,
        source: Any,
        batch_size: int,
        *,
        shuffle: bool = True,
        seed: int = 0,
        rank: int | None = None,
        world_size: int | None = None,
        drop_last: bool = False,
        buffer_bytes: int = DEFAULT_BUFFER_BYTES,
        weights: Sequence[float] | None = None,
        pack: Pack | None = None,
        length: int | Mapping[str, int] | None = None,
        fill: Any = 0,
        null_value: Any = None,
        transform: Callable[[Table], Any] | None = None,
        **options: Unpack[Options],
    ) -> None:
        if (rank is None) != (world_size is None) and world_size != 1:
            raise ValueError("give both rank and world_size, or neither to take those of torch.distributed")
        self._awaits_ranks = world_size is None
        self._world_size = 1 if world_size is None else world_size
        self._loader = Loader(
            source,
            batch_size,
            shuffle=shuffle,
            seed=seed,
            rank=rank or 0,
            world_size=self._world_size,
            drop_last=drop_last,
            buffer_bytes=buffer_bytes,
            weights=weights,
            pack=pack,
            **options,
        )
        self._take_ranks()
        scan_filters(self._loader)
        self._transform = transform or ToArrays(self._loader.schema, length, fill, null_value, _tensor)
        self._epoch = torch.tensor(_NO_EPOCH).share_memory_()  # so that persistent workers see it
        self._has_chosen_epoch = False
        self._counter = _EpochCounter()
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

    def __bool__(self) -> bool:
        return bool(self._loader)

    def labels(self, column: str) -> list[Any]:
        """Return all the labels of a categorical column, in the order of their codes."""
        return self._loader.labels(column)

    def set_epoch(self, epoch: int) -> None:
        """Choose the order of the iterations to come, in workers too."""
        self._loader.set_epoch(epoch)
        self._epoch.fill_(epoch)
        self._has_chosen_epoch = True
        self._is_read_by_workers.fill_(False)

    def __iter__(self) -> Iterator[Any]:
        loader = self._own_loader()
        self._refuse_second_division()
        self._is_read_by_workers.fill_(self._is_in_worker)
        if not self._keeps_place:
            start_over(loader)  # torchdata drops an iteration unused, if its state is of an ended epoch
            loader.set_epoch(self._counter.next_epoch if self._epoch == _NO_EPOCH else int(self._epoch))
        self._keeps_place = False
        return map(self._transform, self._counter.iterate(loader))

    def state_dict(self) -> dict[str, Any]:
        """Return the place after the latest batch. With workers, ask a `StatefulDataLoader` instead."""
        if self._is_read_by_workers and get_worker_info() is None:
            raise RuntimeError(
                "workers are reading this dataset, so it does not know which batches have been used; "
                "use torchdata's StatefulDataLoader, and save that loader's state_dict()"
            )
        return self._own_loader().state_dict()

    def load_state_dict(self, state: Mapping[str, Any] | Sequence[Mapping[str, Any]]) -> None:
        """Make this process's next iteration go on from a state, or from those of all of a run's ranks."""
        self._own_loader().load_state_dict(state)
        if not self._is_in_worker:
            self._counter.go_to(place_and_counts(self._loader)[0].epoch)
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
            if not self._has_chosen_epoch:
                self._loader.set_epoch(self._counter.next_epoch)
            self._keeps_place = True  # the shared epoch may move on before all the workers have started
        return self._loader


class _EpochCounter:
    """Counts the epochs that have ended, in memory that a rank shares with its workers.

    The main process runs none of the dataset's code while workers read it. So each worker records when it has
    handed out its last batch, and the one that completes the rank's batches moves the count on. A pass that
    is dropped earlier is no epoch, except that an iteration without end counts as soon as it starts.
    """

    def __init__(self) -> None:
        self._epoch = torch.tensor(0).share_memory_()
        self._finished = torch.zeros((_MOST_WORKERS, 2), dtype=torch.int64).share_memory_()
        """For each worker, a number that stands for the pass that it has finished, and its batches."""
        self._passes = 0
        self._least_epoch = 0
        """A persistent worker may start its second endless pass before another has started its first."""

    @property
    def next_epoch(self) -> int:
        """The epoch of the next pass."""
        return max(int(self._epoch), self._least_epoch)

    def go_to(self, epoch: int) -> None:
        """Make an epoch that of the next pass."""
        self._epoch.fill_(epoch)
        self._least_epoch = 0

    def iterate(self, loader: Loader) -> Iterator[Table]:
        """Start a pass over a loader, and return its batches."""
        batches = iter(loader)
        place, counts = place_and_counts(loader)
        worker = get_worker_info()
        number, workers = (worker.id, worker.num_workers) if worker else (0, 1)
        of_worker, total = counts or (1, workers)
        self._passes += 1
        # A DataLoader draws a seed whenever it starts workers, and gives each that seed plus its number.
        this_pass = hash((worker.seed - number if worker else 0, self._passes, place.epoch))
        if total and not of_worker:
            return batches  # No one waits for this worker, which may start after the epoch has ended.
        self._finished[number] = 0
        self.go_to(place.epoch)

        def finish() -> None:
            self._finished[number] = torch.tensor([this_pass, of_worker])
            passes, finished = self._finished[:workers].T
            if finished[passes == this_pass].sum() == total:
                self._epoch.fill_(place.epoch + 1)

        def watched() -> Iterator[Table]:
            for batch in batches:
                if place.batches == of_worker:
                    finish()
                yield batch

        if counts is None:
            self._least_epoch = place.epoch + 1
        elif place.batches < of_worker:
            return watched()
        finish()
        return batches

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self._epoch.share_memory_()
        self._finished.share_memory_()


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
    """Return an array as a tensor.

    Unlike `torch.from_numpy` itself, this can be pickled for spawned workers.
    """
    return torch.from_numpy(array)
