"""Codes into a dictionary of values."""

from __future__ import annotations

from functools import lru_cache
from typing import Any, Self

import numpy as np

from parquet_vec.format.types import DataType
from parquet_vec.vectors.base import ColumnVector, VectorType
from parquet_vec.vectors.layout import flat_vector, null_vector
from parquet_vec.vectors.sharing import read_only

_FEW_LABELS, _LABELS_PER_ROW = 1024, 2


@lru_cache(maxsize=256)
def _as_dictionary(type: DataType, ordered: bool) -> DataType:
    return type._replace(dictionary=True, ordered=ordered)


class DictionaryVector(ColumnVector):
    """`codes` (int32, zero under a null) index `dictionary`, a read-only vector without nulls."""

    value_type = VectorType.DICTIONARY
    fixed_labels: int | None = None
    """How many labels, from the first, stay where no row uses them: those of a vocabulary. None is all."""
    is_stable = False
    """Whether the dictionary is a stream's, in which a code has one meaning in every batch."""

    def __init__(
        self,
        codes: np.ndarray,
        dictionary: ColumnVector,
        validity: np.ndarray | None = None,
        ordered: bool = False,
    ) -> None:
        self.codes = read_only(codes)
        self.dictionary = dictionary
        super().__init__(_as_dictionary(dictionary.type, ordered), len(codes), validity)

    @property
    def values(self) -> np.ndarray:
        """The codes."""
        return self.codes

    @property
    def ordered(self) -> bool:
        """Whether the dictionary's order has a meaning, as in an ordered categorical."""
        return self.type.ordered

    def to_codes(self, null_code: int = -1) -> np.ndarray:
        """A copy of the codes, with `null_code` at each null."""
        return np.where(self.is_null(), np.int32(null_code), self.codes)

    def expand(self) -> ColumnVector:
        """A vector of the values themselves."""
        if self.null_count == self.size:
            return null_vector(self.dictionary.type, self.size)
        labels: Any = self.dictionary
        values = labels.values.take(self.codes, axis=0)
        if self.null_count:
            values[self.is_null()] = 0
        expanded = flat_vector(labels.type, values, self.validity, getattr(labels, "buffers", ()))
        expanded.is_part = True
        return expanded

    def without_unused_labels(self) -> Self:
        """These rows, with only the labels that they use and the `fixed_labels`, in the same order."""
        return self if self.fixed_labels is None else self._with_used_labels(self.fixed_labels)

    def for_hand_over(self) -> Self:
        """These rows, with the labels that another library gets.

        It goes through all the labels of each batch, which takes quadratic time if they keep growing.
        """
        if not self.is_stable:
            return self.without_unused_labels() if self.is_part else self
        is_large = self.dictionary.size > max(_FEW_LABELS, _LABELS_PER_ROW * self.size)
        return (
            self._with_used_labels(self.fixed_labels or 0) if is_large and self.dictionary.has_grown else self
        )

    def _with_used_labels(self, fixed: int) -> Self:
        count, is_valid = self.dictionary.size, ~self.is_null()
        present = self.codes[is_valid] if self.null_count else self.codes
        if count > 16 * self.size:  # the time must follow the rows
            used = np.union1d(np.arange(fixed), present)
            codes = used.searchsorted(self.codes).astype(np.int32)
        else:
            is_used = np.arange(count) < fixed
            is_used[present] = True
            if is_used.all():
                return self
            used = np.flatnonzero(is_used)
            codes = (np.cumsum(is_used, dtype=np.int32) - is_used).take(self.codes)
        labels = self.dictionary.take(used)
        labels.is_read_only = True
        vector = self.__class__(codes, labels, self._validity, self.ordered)
        vector.fixed_labels = fixed
        return vector

    def _slice(self, start: int, stop: int, validity: np.ndarray | None) -> Self:
        codes = self.codes[start:stop]
        if self.capacity is not None:  # a refill writes codes of another dictionary
            codes = codes.copy()
        return self._with_codes(codes, validity, self.is_part or stop - start < self.size)

    def _take(self, positions: np.ndarray, validity: np.ndarray | None) -> Self:
        return self._with_codes(self.codes.take(positions), validity, True)

    def _with_codes(self, codes: np.ndarray, validity: np.ndarray | None, is_part: bool) -> Self:
        part = self.__class__(codes, self.dictionary, validity, self.ordered)
        part.fixed_labels, part.is_stable, part.is_part = self.fixed_labels, self.is_stable, is_part
        return part

    def __reduce__(self) -> tuple[Any, ...]:
        own = self if self.is_stable else self.without_unused_labels()
        arguments = own.codes, own.dictionary, self.own_validity(), self.ordered
        return self.__class__, arguments, (self.fixed_labels, self.is_stable, own.dictionary.has_grown)

    def __setstate__(self, state: tuple[int | None, bool, bool]) -> None:
        self.fixed_labels, self.is_stable, self.dictionary.has_grown = state
        self.dictionary.is_read_only = True
