"""What a result can hold in place of a leaf's values."""

from __future__ import annotations

from collections.abc import Callable
from typing import Protocol

import numpy as np

from parquet_vec.vectors.base import ColumnVector


class Mapper(Protocol):
    """Turns values into dictionary codes, or into a filter's verdicts."""

    width: int
    takes_turns: bool
    """Whether tasks must call `map` one at a time, in file order."""

    def map(self, values: ColumnVector, pages: np.ndarray) -> np.ndarray | None:
        """What the dictionary entries and plain values of these pages map to. They last only for the call.

        None means that there are only entries, each of which maps to its own index.
        """

    def settle(self, pages: np.ndarray) -> int:
        """Fill the slots of those pages whose keys need no decoding, and return how many pages that was."""

    def vector(self, memory: np.ndarray, slot: int, size: int, validity: np.ndarray | None) -> ColumnVector:
        """The vector of `size` mapped slots, from `slot` on, in an array of bytes."""

    def drop(self, slots: int) -> None:
        """Note that so many slots have left the front of that array."""

    def checkpoint(self) -> Callable[[], None]:
        """What undoes all the mapping from now on."""
