"""The readers of levels and other small integers, and of RLE booleans."""

from __future__ import annotations

from abc import abstractmethod

import numpy as np

from parquet_vec.encodings.base import ValuesVectorReader, VectorReader
from parquet_vec.encodings.pages import Pages
from parquet_vec.encodings.workspace import Heap, Workspace
from parquet_vec.kernels.encodings import hybrid, legacy
from parquet_vec.kernels.pages import PRESENT, STATUS, VALUES
from parquet_vec.vectors.layout import INTS


def _width_of(bound: int) -> int:
    if not 0 <= bound < 1 << 32:
        raise ValueError(f"the bound must be from 0 to 2**32 - 1, not {bound}")
    return int(bound).bit_length()


class LevelsVectorReader(VectorReader):
    """An encoding that a page's repetition or definition levels may have."""

    @abstractmethod
    def decode_levels(
        self, pages: Pages, section: int, count: int, target: np.ndarray, workspace: Workspace
    ) -> None:
        """Write the `count` levels in one section of a run of pages, a byte each."""


class RunLengthBitPackingHybridVectorReader(LevelsVectorReader):
    """The RLE / bit-packing hybrid, for integers of `bit_width` bits and, if given, at most `bound`."""

    _has_length_prefix = True

    def __init__(self, bit_width: int, bound: int | None = None) -> None:
        if not 0 <= bit_width <= 32:
            raise ValueError(f"the bit width must be from 0 to 32, not {bit_width}")
        self.bit_width = int(bit_width)
        self.bound = (1 << self.bit_width) - 1 if bound is None else int(bound)

    def decode(self, pages: Pages, target: np.ndarray, workspace: Workspace, heap: Heap) -> None:
        if hybrid.decode_keys(pages.table, self.bit_width, None, self.bound + 1, None, self.width, target):
            raise pages.error()

    def decode_levels(
        self, pages: Pages, section: int, count: int, target: np.ndarray, workspace: Workspace
    ) -> None:
        if hybrid.decode_bytes(pages.table, section, self.bit_width, self.bound, target):
            raise pages.error()


class BooleanRunLengthVectorReader(ValuesVectorReader):
    """RLE booleans: the hybrid at a width of 1, after a four-byte length."""

    def decode(self, pages: Pages, target: np.ndarray, workspace: Workspace, heap: Heap) -> None:
        if hybrid.decode_bytes(pages.table, VALUES, 1, 1, target):
            raise pages.error()


class ByteBitPackingVectorReader(LevelsVectorReader):
    """Integers of at most `bound`, packed from the most (`"big"`) or least (`"little"`) significant bit."""

    def __init__(self, bound: int, bit_order: str = "big") -> None:
        if bit_order not in ("big", "little"):
            raise ValueError(f'bit_order must be "big" or "little", not {bit_order!r}')
        self.bound, self.bit_width, self.bit_order = bound, _width_of(bound), bit_order

    def decode(self, pages: Pages, target: np.ndarray, workspace: Workspace, heap: Heap) -> None:
        self._unpack(pages, VALUES, target)

    def decode_levels(
        self, pages: Pages, section: int, count: int, target: np.ndarray, workspace: Workspace
    ) -> None:
        wide = workspace.scratch("wide levels", count * self.width)
        self._unpack(pages, section, wide)
        target[:count] = INTS.view(wide, count)

    def _unpack(self, pages: Pages, section: int, target: np.ndarray) -> None:
        is_big_endian = self.bit_order == "big"
        if legacy.decode_bit_packed(pages.table, section, self.bit_width, is_big_endian, self.bound, target):
            raise pages.error()


class BitPackingVectorReader(ByteBitPackingVectorReader):
    """The deprecated BIT_PACKED encoding: integers of at most `bound`, most significant bit first."""

    def __init__(self, bound: int) -> None:
        super().__init__(bound, "big")


class BoundedIntVectorReader(VectorReader):
    """The run-length format that parquet-mr 1.x had for integers of at most `bound`."""

    _has_length_prefix = True

    def __init__(self, bound: int) -> None:
        if bound == 0:
            raise ValueError("a bound of 0 stores nothing; use ZeroIntegerVectorReader")
        self.bound, self.bit_width = bound, _width_of(bound)

    def decode(self, pages: Pages, target: np.ndarray, workspace: Workspace, heap: Heap) -> None:
        if legacy.decode_bounded(pages.table, VALUES, self.bit_width, self.bound, target):
            raise pages.error()


class ZeroIntegerVectorReader(VectorReader):
    """Integers with a bound of zero, such as the levels of a required column. They take no bytes."""

    def decode(self, pages: Pages, target: np.ndarray, workspace: Workspace, heap: Heap) -> None:
        rows = pages.rows
        INTS.view(target, rows[:, PRESENT].sum()).fill(0)
        rows[:, STATUS] = rows[:, VALUES]
