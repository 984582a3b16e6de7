"""Merges the metadata that pandas, Arrow and GeoParquet embed in many files.

A hint about a column holds for the rows of all the files only if they agree on it.
"""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from parquet_vec.errors import ParquetError
from parquet_vec.format.footer import Footer
from parquet_vec.format.schema.schema import Schema, path_among
from parquet_vec.format.schema.types import Field
from parquet_vec.format.writers import arrow_schema, pandas_index
from parquet_vec.format.writers.arrow_schema import TYPE_KEYS, StoredField, StoredSchema
from parquet_vec.format.writers.pandas_index import (
    ATTRS_KEY,
    OR_COLUMN,
    index_names,
    level_names,
    only_counts_rows,
    saved_ranges,
    split_index,
    stored_name,
)

_GEO = b"geo"
_NO_DTYPE = {"pandas_type": "object", "numpy_type": "object", "metadata": None}


def common_metadata(schemas: Sequence[Schema]) -> Mapping[bytes, bytes]:
    """Return the first file's metadata, without whatever would give another file's values a wrong meaning."""
    metadata = dict(schemas[0].metadata)
    if any(schema.metadata.get(ATTRS_KEY) != metadata.get(ATTRS_KEY) for schema in schemas):
        metadata.pop(ATTRS_KEY, None)
    if _GEO in metadata and not _geometries_agree(schemas):
        del metadata[_GEO]
    if arrow_schema.KEY in metadata and not _stored_types_agree(schemas):
        del metadata[arrow_schema.KEY]
    if pandas_index.KEY in metadata:
        try:
            metadata[pandas_index.KEY] = _common_frame(schemas)
        except pandas_index.BROKEN:
            del metadata[pandas_index.KEY]
    return metadata


def without_types_of(
    names: Iterable[str], metadata: Mapping[bytes, bytes], schemas: Sequence[Schema]
) -> Mapping[bytes, bytes]:
    """Return the metadata without its hints for the types of some columns, which are read as others."""
    metadata = dict(metadata)
    paths = [path_among(schemas, name) or (name,) for name in names]
    columns = {".".join(path[:length]) for path in paths for length in range(1, len(path) + 1)}
    with suppress(*pandas_index.BROKEN):
        frame = json.loads(metadata[pandas_index.KEY])
        frame["columns"] = [
            entry | _NO_DTYPE if stored_name(entry) in columns else entry for entry in frame["columns"]
        ]
        metadata[pandas_index.KEY] = json.dumps(frame).encode()
    with suppress(*arrow_schema.BROKEN, ParquetError):
        stored = StoredSchema(metadata)
        fields = filter(None, (schema.find(name) for schema in schemas for name in columns))
        if stored.may_have_types and any(_claims(stored, field, stored.find(field)) for field in fields):
            del metadata[arrow_schema.KEY]
    return metadata


def label_ranges(footers: Sequence[Footer], metadata: Mapping[bytes, bytes]) -> list[list[range]] | None:
    """Return the ranges of row labels that pandas saved for each file.

    Return None if some file's ranges do not fit its rows, or if all the ranges merely count rows from 0.
    """
    first = split_index(metadata)[0]
    count = len(saved_ranges(first))
    if not count:
        return None
    found = []
    only_count = True
    for footer in footers:
        if not footer.num_rows:
            found.append([range(0)] * count)
            continue
        levels = first if footer.metadata is metadata else split_index(footer.metadata)[0]
        if levels and levels == index_names(first):
            # This file has a column in the range's place. It gets labels too, but they are not used.
            found.append([range(footer.num_rows)])
        else:
            found.append(saved_ranges(levels))
        # Each file of a partitioned frame has the whole frame's range, which no longer fits its rows.
        if list(map(len, found[-1])) != [footer.num_rows] * count:
            return None
        only_count = only_count and only_counts_rows(levels)
    return None if only_count and only_counts_rows(first) else found


def _common_frame(schemas: Sequence[Schema]) -> bytes:
    """Return pandas metadata that describes the frames of all the files."""
    indexes = [split_index(schema.metadata) for schema in schemas]
    names = level_names(indexes[0][0])
    has_one_index = all(level_names(levels) == names for levels, _ in indexes)
    distinct = {rest: schema for (_, rest), schema in zip(indexes, schemas, strict=True) if rest}
    unhinted = [schema for (_, rest), schema in zip(indexes, schemas, strict=True) if not rest]
    if has_one_index and len(distinct) == 1 and not unhinted:
        return schemas[0].metadata[pandas_index.KEY]
    frames = [(_frame(schema), schema) for schema in [*distinct.values(), *unhinted]]
    common = json.loads(schemas[0].metadata[pandas_index.KEY])
    common["columns"] = _common_columns(frames)
    if not has_one_index:
        common["index_columns"] = _range_or_column(frames, [levels for levels, _ in indexes], schemas)
    for section, nothing in (("column_indexes", []), ("attributes", {})):
        if any(frame.get(section) != common.get(section) for frame, _ in frames):
            common[section] = nothing
    if len({frame.get("creator", {}).get("library") for frame, _ in frames}) > 1:
        common["creator"] = {}
    return json.dumps(common).encode()


def _range_or_column(
    frames: list[tuple[dict[str, Any], Schema]], indexes: list[list[Any]], schemas: Sequence[Schema]
) -> list[Any]:
    """Return the index for files of which some saved a range, and the others a column of integers.

    Files that disagree about their index in any other way get no index.
    """
    ranges = [levels for levels in indexes if len(levels) == len(saved_ranges(levels)) == 1]
    others = [levels for levels in indexes if not saved_ranges(levels)]
    if not ranges or not others or len(ranges) + len(others) < len(indexes) or len(others[0]) != 1:
        return []
    (column,) = others[0]
    label = ranges[0][0]["name"]
    entries = [e for frame, _ in frames for e in frame["columns"] if e.get("field_name") == column]
    fits = (
        all(levels == [column] for levels in others)
        and all(levels[0]["name"] == label for levels in ranges)
        and all((entry["name"], entry["numpy_type"]) == (label, "int64") for entry in entries)
        and sum(column in schema.names for schema in schemas) == len(others)
    )
    return [ranges[0][0] | {OR_COLUMN: column}] if fits and entries else []


def _frame(schema: Schema) -> dict[str, Any]:
    return json.loads(schema.metadata.get(pandas_index.KEY) or b'{"columns": []}')


def _common_columns(frames: list[tuple[dict[str, Any], Schema]]) -> list[dict[str, Any]]:
    """Return each column's entry for pandas. It loses its dtype if the files with values disagree on that."""
    entries: dict[str, dict[str, Any]] = {}
    dtypes: dict[str, list[Any]] = {}
    for frame, schema in frames:
        entries_by_name = {stored_name(entry): entry for entry in frame["columns"]}
        for name in entries_by_name.keys() | schema.names:
            entry = entries_by_name.get(name)
            if entry and entry["pandas_type"] == "empty":
                entries.setdefault(name, entry)
                continue
            dtypes.setdefault(name, []).append(entry and _dtype(entry))
            if entry and (name not in entries or entries[name]["pandas_type"] == "empty"):
                entries[name] = entry
    disputed = {name for name, found in dtypes.items() if found.count(found[0]) < len(found)}
    return [
        entry | _NO_DTYPE if name in disputed else entry for name, entry in sorted(entries.items(), key=str)
    ]


def _dtype(entry: dict[str, Any]) -> tuple[Any, ...]:
    if entry["pandas_type"] == "categorical":  # the rest describes the codes
        return ("categorical",)
    return entry["pandas_type"], entry["numpy_type"], (entry["metadata"] or {}).get("timezone")


def _geometries_agree(schemas: Sequence[Schema]) -> bool:
    first = {field.name: field.type.extension for field in schemas[0]}
    pairs = ((first.get(field.name), field.type.extension) for schema in schemas[1:] for field in schema)
    return all(ours.agrees_with(theirs) for ours, theirs in pairs if ours and theirs)


def _stored_types_agree(schemas: Sequence[Schema]) -> bool:
    """Return whether each extension type or enum of the first file is the same in all the others."""
    try:
        first = StoredSchema(schemas[0].metadata)
        if not first.may_have_types:
            return True
        claims = {field.name: _claims(first, field, first.find(field)) for field in schemas[0]}
        claims = {name: claimed for name, claimed in claims.items() if claimed}
        for schema in schemas[1:]:
            fields = [field for field in map(schema.find, claims) if field and field.type.kind != "null"]
            if fields:
                stored = StoredSchema(schema.metadata)
                if any(_claims(stored, field, stored.find(field)) != claims[field.name] for field in fields):
                    return False
    except (*arrow_schema.BROKEN, ParquetError):
        return False
    return True


def _claims(schema: StoredSchema, field: Field, stored: StoredField | None) -> list[Any]:
    """Return the Arrow metadata that changes a field's type, at any depth of the field."""
    if stored is None:
        return []
    found: list[Any] = sorted(
        pair for pair in schema.metadata(stored).items() if pair[0].startswith(TYPE_KEYS)
    )
    counterparts = (stored.children_for(field) if field.type.children else None) or []
    for child, counterpart in zip(field.type.children, counterparts, strict=False):
        if below := _claims(schema, child, counterpart):
            found.append((child.name, below))
    return found
