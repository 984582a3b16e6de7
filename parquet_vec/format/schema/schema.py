"""`Schema`, which lists the columns of a file or a result, and finds them by name or path."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any, TypeAlias

from parquet_vec.errors import printable
from parquet_vec.format.schema.types import ColumnDescriptor, Field, as_variant, is_pyarrow
from parquet_vec.format.schema.variant_paths import variant_at

Path: TypeAlias = tuple[str, ...]
"""The exact names of a column and of the struct fields below it. Any of them may hold dots."""


class Schema:
    """Fields, by name or position. `schema.column(path)` gives the descriptor of a leaf."""

    __slots__ = ("_build", "_fields", "_leaves", "_namesakes", "_paths", "_positions", "metadata", "names")

    def __init__(self, fields: Iterable[Field], metadata: Mapping[bytes, bytes] | None = None) -> None:
        built = list(fields)
        self._fields: list[Any] = built
        self._build: Callable[[int], Field] = built.__getitem__
        self.names = [field.name for field in built]
        self.metadata = metadata or {}
        # These indexes are made at their first use.
        self._positions: dict[str, int] | None = None
        self._namesakes: dict[int, tuple[object, dict[str, list[int]]]] = {}
        self._leaves: list[ColumnDescriptor] | None = None
        self._paths: dict[str, list[int]] | None = None

    @classmethod
    def lazy(cls, names: list[str], build: Callable[[int], Field], metadata: Mapping[bytes, bytes]) -> Schema:
        """Return a schema that builds each field at first use, so that unread columns cost nothing."""
        schema = cls((), metadata)
        schema.names = names
        schema._fields = [None] * len(names)
        schema._build = build
        return schema

    def field(self, key: int | str) -> Field:
        """Return the field at a position, or of a name.

        `"a.b"` means the field `b` of the struct `a`, unless a column has exactly that name.
        """
        if isinstance(key, str):
            if found := self.find(key):
                return found
            raise no_such_column(key, self.names)
        field = self._fields[key]
        if field is None:
            field = self._fields[key] = self._build(key % len(self.names))
        return field

    __getitem__ = field

    def find(self, name: str, occurrence: int = 0) -> Field | None:
        """Return the field of a name as `field` does, or None if there is none.

        If several columns have the name, `occurrence` says which of them is meant, counting from zero.
        """
        path = self.path_to(name)
        return self.field_at(path, occurrence) if path else None

    def path_to(self, name: str) -> Path | None:
        """Return the path that a dotted name stands for, or None. At each level an exact name comes first."""
        if self.position(name) is not None:
            return (name,)
        for parent in dotted_prefixes(name):
            position = self.position(parent)
            if position is None:
                continue
            if rest := self._path_below(self.field(position), name[len(parent) + 1 :]):
                return parent, *rest
        return None

    def _path_below(self, field: Field, name: str) -> Path | None:
        if self._child(field, name):
            return (name,)
        for parent in dotted_prefixes(name):
            child = self._child(field, parent)
            if child and (rest := self._path_below(child, name[len(parent) + 1 :])):
                return parent, *rest
        keys = tuple(name.split("."))
        return keys if field.type.is_variant and variant_at(field, keys) else None

    def field_at(self, path: Path, occurrence: int = 0, is_variant: bool = False) -> Field | None:
        """Return the field at a path, or None. A struct's field comes as a column, with a dotted name.

        With `is_variant`, the path may lead into a variant that this schema shows as a plain struct.
        """
        if occurrence:
            positions = self._positions_in(self.names, self.names).get(path[0], [])
            return self.field(positions[occurrence]) if occurrence < len(positions) else None
        position = self.position(path[0])
        if position is None:
            return None
        if len(path) == 1:
            return self.field(position)
        found = self._below(self.field(position), path[1:], is_variant)
        if found is None:
            return None
        return replace(found, name=".".join(path))

    def _below(self, field: Field, path: Path, is_variant: bool) -> Field | None:
        """Return the field at a path below another. It is nullable if any struct around it is."""
        if child := self._child(field, path[0]):
            child = replace(child, nullable=child.nullable or field.nullable)
            return self._below(child, path[1:], is_variant) if path[1:] else child
        if is_variant and field.type.kind == "struct":
            field = field.with_type(as_variant(field.type))
        return variant_at(field, path) if field.type.is_variant else None

    def _child(self, field: Field, name: str) -> Field | None:
        """Return a struct's first field of exactly this name."""
        if field.type.kind != "struct":
            return None
        children = field.type.children
        positions = self._positions_in(children, (child.name for child in children)).get(name)
        return children[positions[0]] if positions else None

    def _positions_in(self, owner: object, names: Iterable[str]) -> dict[str, list[int]]:
        """Return the positions of each name among a schema's or a struct's fields, cached for `owner`."""
        if id(owner) not in self._namesakes:
            self._namesakes[id(owner)] = owner, _positions_of(names)  # a live owner's id is not reused
        return self._namesakes[id(owner)][1]

    def position(self, name: str) -> int | None:
        """Return the position of the first field of exactly this name, or None."""
        if self._positions is None:
            self._positions = dict(zip(reversed(self.names), range(len(self.names) - 1, -1, -1), strict=True))
        return self._positions.get(name)

    def column(self, key: int | str) -> ColumnDescriptor:
        """Return the leaf at a position, at a dotted path, or of a column that has only one leaf."""
        if not isinstance(key, str):
            return self._all_leaves()[key]
        field = self.find(key)
        leaves = list(field.leaves()) if field else self.leaves_at(key)
        if len(leaves) == 1:
            return leaves[0]
        if field:
            raise KeyError(printable(f'"{key}" is not one leaf; it has {[leaf.path for leaf in leaves]}'))
        raise no_such_column(key, [leaf.path for leaf in self.columns])

    def leaves_at(self, path: str) -> list[ColumnDescriptor]:
        """Return the leaves with exactly this path, which includes the inner groups of lists and maps."""
        leaves = self._all_leaves()
        if self._paths is None:
            self._paths = _positions_of(leaf.path for leaf in leaves)
        return [leaves[position] for position in self._paths.get(path, ())]

    @property
    def columns(self) -> list[ColumnDescriptor]:
        """All leaves, in order."""
        return list(self._all_leaves())

    def _all_leaves(self) -> list[ColumnDescriptor]:
        if self._leaves is None:
            self._leaves = [leaf for field in self for leaf in field.leaves()]
        return self._leaves

    def to_arrow_schema(self) -> Any:
        """The `pyarrow.Schema` that `Table.to_arrow` gives for these columns."""
        from parquet_vec.interop.arrow.to_arrow import to_arrow_schema

        return to_arrow_schema(self)

    def __arrow_c_schema__(self) -> object:
        return self.to_arrow_schema().__arrow_c_schema__()

    def __len__(self) -> int:
        return len(self.names)

    def __iter__(self) -> Iterator[Field]:
        return map(self.field, range(len(self.names)))

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and self.find(name) is not None

    def __eq__(self, other: object) -> bool:
        if is_pyarrow(other, "Schema"):
            return self.to_arrow_schema() == other
        return isinstance(other, Schema) and list(self) == list(other)

    def __reduce__(self) -> tuple[Any, ...]:
        return Schema, (list(self), self.metadata)

    def __repr__(self) -> str:
        lines = (f"{printable(f.name)}: {f.type}{'' if f.nullable else ' not null'}" for f in self)
        return "\n".join(lines)


def occurrences(names: Iterable[str]) -> Iterator[tuple[str, int]]:
    """Yield each name with the number of times that it has come before, which tells repeated names apart."""
    seen: dict[str, int] = {}
    for name in names:
        seen[name] = seen.get(name, -1) + 1
        yield name, seen[name]


def path_among(schemas: Iterable[Schema], name: str) -> Path | None:
    """Return the one path that a dotted name stands for in all these schemas, as if they were united."""
    paths = filter(None, (schema.path_to(name) for schema in schemas))
    return min(paths, key=lambda path: path[:-1], default=None)


def dotted_prefixes(path: str) -> Iterator[str]:
    """Yield the text before each dot of a path, shortest first."""
    end = -1
    while (end := path.find(".", end + 1)) >= 0:
        yield path[:end]


def _positions_of(names: Iterable[str]) -> dict[str, list[int]]:
    positions: dict[str, list[int]] = {}
    for position, name in enumerate(names):
        positions.setdefault(name, []).append(position)
    return positions


def no_such_column(name: str, names: list[str], where: str | None = None) -> KeyError:
    """Return the error for a column that is not among `names`. It suggests the closest name."""
    folded = {other.lower(): other for other in names}
    from difflib import get_close_matches

    close = get_close_matches(name.lower(), folded, n=1)
    advice = f'; did you mean "{folded[close[0]]}"?' if close else ""
    return KeyError(printable(f'no column "{name}"{f" in {where}" if where else ""}{advice}'))
