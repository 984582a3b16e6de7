"""The reader of ALP pages."""

from __future__ import annotations

from parquet_vec.decode.encodings.base import Pages, ValuesVectorReader
from parquet_vec.kernels import tables
from parquet_vec.kernels.encodings import alp


class AlpVectorReader(ValuesVectorReader):
    """FLOAT and DOUBLE values in the ALP (adaptive lossless floating-point) encoding."""

    decoder = tables.ALP

    def decode(self, pages: Pages) -> int:
        return alp.decode(pages.table)
