"""A loader's saved state: a place in an epoch, and what must be the same for that place to mean the same."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from xxhash import xxh3_64

from parquet_vec.decode.row_groups import File
from parquet_vec.format.schema.field_trees import flat_fields
from parquet_vec.kernels.tables import RowGroup
from parquet_vec.plan.columns.result_column import ResultColumn
from parquet_vec.plan.plan import Plan
from parquet_vec.read.random.windows import WindowReader
from parquet_vec.stats import ReadStats
from parquet_vec.training.settings import LoaderSettings
from parquet_vec.training.stored_partitions import files_left_by_directories
from parquet_vec.vectors.binary import BinaryColumnVector

VERSION = 1
"""It covers the keys, the digests, and the order of rows in `order.py`."""
_SAMPLED_FILES, _SAMPLED_TWINS, _SAMPLE_BYTES = 4, 64, 4 << 10
_DIGESTS = {
    "files": "other files",
    "columns": "other columns, types, partition values or vocabularies",
    "rows": "other filters or rows",
}


def digests(reader: WindowReader, files: np.ndarray | None = None) -> dict[str, str]:
    """The digests of what is read, as if the plan had only the `files` of these numbers.

    Files are known by their contents, so they may be moved or copied.
    """
    rows, plan = reader.rows, reader.rows.plan
    files = np.arange(len(rows.row_groups.files)) if files is None else files
    places = rows.row_groups.table[:, [RowGroup.file, RowGroup.number, RowGroup.rows, RowGroup.wanted]]
    places[:, 0] = files.searchsorted(places[:, 0])
    # The sizes of the rows follow from the rest, unless a release has changed how.
    numbers: list[Any] = [places, reader.row_bytes, [] if (order := rows.order_asked) is None else order]
    bits = rows.matches.bits[
        : -(int(rows.row_groups.table[rows.matches.is_partial, RowGroup.rows].sum()) // -8)
    ]
    return {
        "files": _digest(_contents([rows.row_groups.files[number] for number in files.tolist()])),
        "columns": _digest(
            piece for result_column in plan.result_columns for piece in _describe(result_column, plan, files)
        ),
        "rows": _digest([*(np.ascontiguousarray(own, "<i8") for own in numbers), bits]),
    }


def digests_to_match(state: Any, reader: WindowReader, own: Mapping[str, str]) -> Mapping[str, str]:
    """A loader's `own` digests, unless the state leaves out files in which the filters find no row."""
    if not isinstance(state, Mapping) or state.get("files") == own["files"]:
        return own
    is_left = files_left_by_directories(reader.rows.plan)
    if is_left.all() or not is_left[reader.rows.row_groups.table[:, RowGroup.file]].all():
        return own
    return digests(reader, np.flatnonzero(is_left))


def saved(settings: LoaderSettings, own: Mapping[str, str], epoch: int, batches: int) -> dict[str, Any]:
    """The state after so many batches of an epoch."""
    return {"version": VERSION, "epoch": epoch, "batches": batches, **settings._asdict(), **own}


def loaded(
    state: Any, settings: LoaderSettings, own: Mapping[str, str], most_batches: int
) -> tuple[int, int]:
    """The epoch of a state, and its batches that are done."""
    if not isinstance(state, Mapping):
        raise TypeError(f"a state is a dict from state_dict(), not a {type(state).__name__}")
    if "version" in state and state["version"] != VERSION:
        raise ValueError(
            f"the state has version {state['version']!r}, and this release loads version {VERSION}"
        )
    if missing := [key for key in saved(settings, own, 0, 0) if key not in state]:
        raise ValueError(f"this is no state of a Loader: it lacks {missing[0]!r}")
    for name, value in settings._asdict().items():
        if state[name] != value:
            raise ValueError(
                f"the state was saved with {name}={state[name]!r}, but this loader has {value!r}"
            )
    for name, difference in _DIGESTS.items():
        if state[name] != own[name]:
            raise ValueError(f"the state was saved with {difference}")
    epoch, batches = state["epoch"], state["batches"]
    if not (type(epoch) is type(batches) is int and epoch >= 0 and 0 <= batches <= most_batches):
        raise ValueError(f"the state is damaged: there is no batch {batches!r} of epoch {epoch!r}")
    return epoch, batches


def _digest(pieces: Iterable[Any]) -> str:
    whole = xxh3_64()
    for piece in pieces:
        whole.update(xxh3_64(piece).digest())
    return whole.hexdigest()


def _contents(files: Sequence[File]) -> Iterable[Any]:
    """Files with the same values in another order can have the same footer, so some bytes are read too."""
    footers = [file.footer.data for file in files]
    yield from footers
    marks = [xxh3_64(footer).digest() for footer in footers]
    counts = Counter(marks)
    twins = [file for file, mark in zip(files, marks, strict=True) if counts[mark] > 1]
    for file in (*_evenly(files, _SAMPLED_FILES), *_evenly(twins, _SAMPLED_TWINS)):
        yield file.pages.open().read(0, min(_SAMPLE_BYTES, file.pages.size), ReadStats())


def _evenly(files: Sequence[File], most: int) -> Sequence[File]:
    return files[:: max(-(len(files) // -most), 1)]


def _describe(result_column: ResultColumn, plan: Plan, files: np.ndarray) -> Iterable[Any]:
    name, mode = result_column.field.name, plan.options.dictionary_mode
    types = [leaf.type for leaf in flat_fields(result_column.field)]
    leaves = [[type.kind, type.bits, type.unit, type.scale, type.dictionary and mode] for type in types]
    partition = plan.file_set.partition_columns.get(name)
    yield json.dumps([name, leaves, partition and partition[1].take(files).to_pylist()], default=str).encode()
    for labels in result_column.vocabularies.values():
        yield from labels.to_offsets() if isinstance(labels, BinaryColumnVector) else [labels.values]  # type: ignore[attr-defined]
