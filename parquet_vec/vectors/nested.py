"""Lists, maps and structs."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np

from parquet_vec.format.schema.schema import no_such_column
from parquet_vec.format.schema.types import DataType
from parquet_vec.vectors.base import ColumnVector, VectorType
from parquet_vec.vectors.fixed import FixedWidthVector
from parquet_vec.vectors.sharing import read_only


class ListVector(ColumnVector):
    """Row `i` is `items[offsets[i]:offsets[i + 1]]`. Offsets are int64 from zero; a null has no items."""

    value_type = VectorType.LIST
    _has_sound_offsets = False

    def __init__(
        self, offsets: np.ndarray, items: ColumnVector, type: DataType, validity: np.ndarray | None = None
    ) -> None:
        self.offsets = read_only(offsets)
        self.items = items
        super().__init__(type, len(offsets) - 1, validity)

    def _slice(self, start: int, stop: int, validity: np.ndarray | None) -> Self:
        first, last = int(self.offsets[start]), int(self.offsets[stop])
        offsets = self.offsets[start : stop + 1] - first
        return self.__class__(offsets, self.items.between(first, last), self.type, validity)

    def _take(self, positions: np.ndarray, validity: np.ndarray | None) -> Self:
        from parquet_vec.vectors.operations.runs import Runs

        runs = Runs.of_lists(self.checked_offsets(), positions)
        items = self.items
        if isinstance(items, FixedWidthVector) and not items.null_count:
            taken: ColumnVector = items.around(read_only(runs.copy_from(items.values)), items.type, None)
        else:
            taken = items.take(runs.positions())
        return self.__class__(runs.offsets, taken, self.type, validity)

    def checked_offsets(self) -> np.ndarray:
        """Return the offsets, checked for a kernel, since a vector built by hand may have wrong ones."""
        if not self._has_sound_offsets:
            offsets = np.ascontiguousarray(self.offsets, np.int64)
            if offsets[0] < 0 or offsets[-1] > self.items.size or (offsets[1:] < offsets[:-1]).any():
                raise IndexError(f"the offsets do not ascend within the {self.items.size} items")
            self.offsets = read_only(offsets)
            self._has_sound_offsets = True
        return self.offsets

    def to_padded(self, length: int | None = None, fill: Any = 0) -> tuple[np.ndarray, np.ndarray]:
        """Return lists of numbers as a new matrix of `length` columns, and each row's count of items.

        Longer lists are cut, and shorter ones end in `fill`. By default the longest list sets the length. A
        null list has no items, and a null item becomes `fill`. The counts are int64.
        """
        from parquet_vec.vectors.convert.tensors import to_padded

        return to_padded(self, length, fill)

    def __reduce__(self) -> tuple[Any, ...]:
        return self.__class__, (self.offsets, self.items, self.type, self.own_validity())


class MapVector(ListVector):
    """A list whose `items` are a `StructVector` of a key and a value."""

    value_type = VectorType.MAP


class StructVector(ColumnVector):
    """A column of structs. `vector["name"]` is one field, and `fields` has all of them in order.

    Every field is null in the rows where the struct is null.
    """

    value_type = VectorType.STRUCT

    def __init__(
        self, fields: Sequence[ColumnVector], type: DataType, validity: np.ndarray | None = None
    ) -> None:
        self.fields = list(fields)
        self._positions: dict[str, int] | None = None
        super().__init__(type, self.fields[0].size, validity)

    @property
    def names(self) -> list[str]:
        """The fields' names."""
        return [child.name for child in self.type.children]

    def __getitem__(self, key: Any) -> Any:
        """Return the field of a name. A position or a slice selects rows, as for any vector."""
        if not isinstance(key, str):
            return super().__getitem__(key)
        if self._positions is None:  # backwards, so that the first of a repeated name wins
            self._positions = {name: position for position, name in reversed(list(enumerate(self.names)))}
        if key not in self._positions:
            raise no_such_column(key, self.names)
        return self.fields[self._positions[key]]

    def extract(self, path: str, type: Any) -> ColumnVector:
        """Return a variant's values at a path like `"user.tags[0]"`, as a vector of a type like `"int64"`.

        A row is null if it lacks the path, or if its value there is of another kind or does not fit the type.
        """
        from parquet_vec.vectors.variant.extract import extract

        if not self.type.is_variant:
            raise TypeError(f"extract is for variants, not for {self.type}")
        return extract(self, path, type)

    def variant_values(self, convert: Callable[[ColumnVector], list[Any]]) -> list[Any]:
        """Return a variant's rows as Python dicts, lists and scalars.

        `convert` turns a flat vector into a list of Python values.
        """
        from parquet_vec.vectors.variant.values import variant_values

        return variant_values(self, convert)

    def _slice(self, start: int, stop: int, validity: np.ndarray | None) -> Self:
        return self.__class__([field.between(start, stop) for field in self.fields], self.type, validity)

    def _take(self, positions: np.ndarray, validity: np.ndarray | None) -> Self:
        return self.__class__([field.take(positions) for field in self.fields], self.type, validity)

    def __reduce__(self) -> tuple[Any, ...]:
        return self.__class__, (self.fields, self.type, self.own_validity())
