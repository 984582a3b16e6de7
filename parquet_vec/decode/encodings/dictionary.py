"""The reader of dictionary-encoded pages."""

from __future__ import annotations

from typing import Any

import numpy as np

from parquet_vec.decode.encodings.base import Pages, VectorReader
from parquet_vec.format.enums import EncodingId
from parquet_vec.format.schema.types import ColumnDescriptor
from parquet_vec.kernels.encodings import dictionary_indices
from parquet_vec.kernels.tables import INDICES, Page
from parquet_vec.kernels.text import views
from parquet_vec.vectors.base import ColumnVector
from parquet_vec.vectors.layout import flat_vector, layout_of


class DictionaryVectorReader(VectorReader):
    """PLAIN_DICTIONARY and RLE_DICTIONARY pages, given the vector of their chunk's dictionary."""

    decoder = INDICES

    def __init__(self, column: ColumnDescriptor, dictionary: Any) -> None:
        if (
            not isinstance(dictionary, ColumnVector)
            or dictionary.type.is_nested
            or dictionary.type.dictionary
        ):
            raise TypeError("a dictionary-encoded page needs dictionary=, a flat vector of its entries")
        self.dictionary: Any = dictionary
        self.width = layout_of(dictionary.type).width
        self.type = dictionary.type
        if self.dictionary.values.nbytes != dictionary.size * self.width:
            raise TypeError(f"the dictionary's array does not hold {self.type} values")
        self._count_includes_nulls = column.max_definition_level > 0

    def decode(self, pages: Pages) -> int:
        entries = views.address_of(self.dictionary.values), self.dictionary.size, EncodingId.RLE_DICTIONARY
        pages.table[:, [Page.found.table, Page.found.table_size, Page.header.encoding]] = entries
        return dictionary_indices.decode_indices(pages.table, dictionary_indices.WIDTH_IN_PAGE)

    def _as_vector(self, values: np.ndarray, count: int, buffers: list[np.ndarray]) -> ColumnVector:
        entries_text = getattr(self.dictionary, "buffers", ())
        return flat_vector(self.type, layout_of(self.type).view(values, count), None, entries_text)
