"""The vector of codes into a dictionary, whose entries are called labels.

A dictionary may hold labels that only other rows use, such as rows that a filter dropped. Those must not
leave the process, so a pickle or an export gets only the labels that the vector's rows use, and its
`fixed_labels`.

Codes are always int32. Users' compiled loops then need only one signature, and the dictionary of a stream may
outgrow any narrower type.
"""

from __future__ import annotations

from functools import lru_cache
from typing import Any, Self

import numpy as np

from parquet_vec.format.schema.types import DataType
from parquet_vec.system.lazy import cached_property
from parquet_vec.vectors.base import ColumnVector, VectorType
from parquet_vec.vectors.binary import BinaryColumnVector
from parquet_vec.vectors.layout import flat_vector, null_vector
from parquet_vec.vectors.sharing import read_only

# With more labels than this for each row, sorting the codes is quicker than going through the labels.
_SORTED_LABELS_PER_ROW = 16
_ROWS_PER_STEP = 1 << 16


@lru_cache(maxsize=256)
def _as_dictionary(type: DataType, ordered: bool) -> DataType:
    return type._replace(dictionary=True, ordered=ordered)


class _SparseLabels:
    """The dictionary of a pickled vector.

    Of its `size` labels, only those at the ascending `codes` are kept.
    """

    def __init__(self, known: Any, codes: np.ndarray, size: int) -> None:
        self._known = known
        self._codes = codes
        self.type = known.type
        self.size = size

    def take(self, codes: np.ndarray) -> ColumnVector:
        """Return the labels of some codes, all of which must be among the known ones."""
        return self._known.take(self._codes.searchsorted(codes))

    @cached_property
    def with_blanks(self) -> ColumnVector:
        """All the labels, with an empty or zero value for each that is not known."""
        known = self._known
        values = np.zeros((self.size, *known.values.shape[1:]), known.values.dtype)
        values[self._codes] = known.values
        labels = flat_vector(self.type, values, None, getattr(known, "buffers", ()))
        labels.is_read_only = True
        return labels


class DictionaryVector(ColumnVector):
    """A column as `codes` into `dictionary`, which is a read-only vector without nulls.

    The codes are int32, and the code of a null is zero.
    """

    value_type = VectorType.DICTIONARY
    fixed_labels: int | None = None
    """How many of the first labels are pickled and exported even if no row uses them. None means all."""

    def __init__(
        self,
        codes: np.ndarray,
        dictionary: ColumnVector | _SparseLabels,
        validity: np.ndarray | None = None,
        ordered: bool = False,
    ) -> None:
        self.codes = read_only(codes)
        self._labels = dictionary
        super().__init__(_as_dictionary(dictionary.type, ordered), len(codes), validity)

    @property
    def dictionary(self) -> ColumnVector:
        """The labels. In an unpickled vector, those that the pickle left out are empty or zero."""
        return self._labels.with_blanks if isinstance(self._labels, _SparseLabels) else self._labels

    @property
    def label_count(self) -> int:
        """The size of `dictionary`. An unpickled vector knows it without building the dictionary."""
        return self._labels.size

    @property
    def values(self) -> np.ndarray:  # type: ignore[override]
        """The codes."""
        return self.codes

    @property
    def ordered(self) -> bool:
        """Whether the dictionary's order has a meaning, as in an ordered categorical."""
        return self.type.ordered

    def to_codes(self, null_code: int = -1) -> np.ndarray:
        """Return a copy of the codes, with `null_code` at each null."""
        return np.where(self.is_null(), np.int32(null_code), self.codes)

    def expand(self) -> ColumnVector:
        """Return a plain vector in which each code is replaced by its label."""
        labels: Any = self._labels
        if self.null_count == self.size:
            return null_vector(labels.type, self.size)
        if isinstance(labels, _SparseLabels):
            return self.without_unused_labels(0).expand()
        values = labels.values.take(self.codes, axis=0)
        if self.null_count:
            values[self.is_null()] = 0
        expanded = flat_vector(labels.type, values, self.validity, getattr(labels, "buffers", ()))
        expanded.is_part = True
        return expanded

    def for_export(self) -> Self:
        """Return the same rows with only the labels that may be handed to another library."""
        return self.without_unused_labels(self.fixed_labels)

    def without_unused_labels(self, fixed: int | None) -> Self:
        """Return the same rows with only the first `fixed` labels and those in use, in their old order.

        If `fixed` is None, all the labels are kept.
        """
        kept = self._kept_codes(fixed)
        if kept is None:
            return self
        if self._has_few_rows:
            codes = kept.searchsorted(self.codes).astype(np.int32)
        else:
            renumbered = np.zeros(self.label_count, np.int32)
            renumbered[kept] = np.arange(len(kept))
            codes = renumbered.take(self.codes)
        vector = self.__class__(codes, self._labels_at(kept), self._validity, self.ordered)
        vector.fixed_labels = fixed
        return vector

    @property
    def _has_few_rows(self) -> bool:
        return self.label_count > _SORTED_LABELS_PER_ROW * self.size

    def _kept_codes(self, fixed: int | None) -> np.ndarray | None:
        """Return, in order, the codes that are below `fixed` or in use.

        Return None if that is all of them.
        """
        if fixed is None or fixed >= self.label_count:
            return None
        if self._has_few_rows:
            return np.union1d(np.arange(fixed), self._present_codes())
        is_kept = np.arange(self.label_count) < fixed
        for rows in self.split(max(self.label_count, _ROWS_PER_STEP)):
            is_kept[rows._present_codes()] = True
            if is_kept.all():  # in a large table, the first rows often use every label
                return None
        return np.flatnonzero(is_kept)

    def _present_codes(self) -> np.ndarray:
        return self.codes[~self.is_null()] if self.null_count else self.codes

    def _labels_at(self, codes: np.ndarray) -> ColumnVector:
        labels = self._labels.take(codes)
        if isinstance(labels, BinaryColumnVector):
            labels = labels.repacked()
        labels.is_read_only = True
        return labels

    def _slice(self, start: int, stop: int, validity: np.ndarray | None) -> Self:
        codes = self.codes[start:stop]
        if self.capacity is not None:  # a refill would overwrite these with codes of another dictionary
            codes = codes.copy()
        return self._with_codes(codes, validity)

    def _take(self, positions: np.ndarray, validity: np.ndarray | None) -> Self:
        return self._with_codes(self.codes.take(positions), validity)

    def _with_codes(self, codes: np.ndarray, validity: np.ndarray | None) -> Self:
        part = self.__class__(codes, self._labels, validity, self.ordered)
        part.fixed_labels = self.fixed_labels
        return part

    def __copy__(self) -> Self:
        """Copy the rows but share the whole dictionary, which never changes and here stays in the process."""
        validity = self.validity
        return self._with_codes(self.codes.copy(), None if validity is None else validity.copy())

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self.__copy__()

    def __reduce__(self) -> tuple[Any, ...]:
        kept = self._kept_codes(self.fixed_labels)
        labels = self._labels
        if kept is not None:
            labels = _SparseLabels(self._labels_at(kept), kept.astype(np.int32), self.label_count)
        return _unpickle, (self.codes, labels, self.own_validity(), self.ordered, self.fixed_labels)


def _unpickle(
    codes: np.ndarray, labels: Any, validity: np.ndarray | None, ordered: bool, fixed_labels: int | None
) -> DictionaryVector:
    if isinstance(labels, ColumnVector):
        labels.is_read_only = True
    vector = DictionaryVector(codes, labels, validity, ordered)
    vector.fixed_labels = fixed_labels
    return vector
