"""The readers of levels and other small integers, and of RLE booleans."""

from __future__ import annotations

from parquet_vec.decode.encodings.base import Pages, ValuesVectorReader, VectorReader
from parquet_vec.kernels.encodings import dictionary_indices, hybrid, legacy
from parquet_vec.kernels.tables import INDICES, RUNS, Page


def _width_of(bound: int) -> int:
    if not 0 <= bound < 1 << 32:
        raise ValueError(f"the bound must be from 0 to 2**32 - 1, not {bound}")
    return int(bound).bit_length()


class RunLengthBitPackingHybridVectorReader(VectorReader):
    """The RLE / bit-packing hybrid, for integers of `bit_width` bits and, if given, at most `bound`."""

    decoder = INDICES
    _has_length_prefix = True

    def __init__(self, bit_width: int, bound: int | None = None) -> None:
        if not 0 <= bit_width <= 32:
            raise ValueError(f"the bit width must be from 0 to 32, not {bit_width}")
        self.bit_width = int(bit_width)
        self.bound = (1 << self.bit_width) - 1 if bound is None else int(bound)

    def decode(self, pages: Pages) -> int:
        pages.table[:, Page.found.table_size] = self.bound + 1
        return dictionary_indices.decode_indices(pages.table, self.bit_width)


class BooleanRunLengthVectorReader(ValuesVectorReader):
    """RLE booleans: the hybrid at a width of 1, after a four-byte length."""

    decoder = RUNS

    def decode(self, pages: Pages) -> int:
        return hybrid.decode_booleans(pages.table)


class ByteBitPackingVectorReader(VectorReader):
    """Integers of at most `bound`, packed from the most (`"big"`) or least (`"little"`) significant bit."""

    def __init__(self, bound: int, bit_order: str = "big") -> None:
        if bit_order not in ("big", "little"):
            raise ValueError(f'bit_order must be "big" or "little", not {bit_order!r}')
        self.bound = bound
        self.bit_width = _width_of(bound)
        self.bit_order = bit_order

    def decode(self, pages: Pages) -> int:
        return legacy.decode_bit_packed(pages.table, self.bit_width, self.bit_order == "big", self.bound)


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
        self.bound = bound
        self.bit_width = _width_of(bound)

    def decode(self, pages: Pages) -> int:
        return legacy.decode_bounded(pages.table, self.bit_width, self.bound)


class ZeroIntegerVectorReader(VectorReader):
    """Integers with a bound of zero, such as the levels of a required column. They take no bytes."""

    def decode(self, pages: Pages) -> int:
        return legacy.decode_bit_packed(pages.table, 0, False, 0)
