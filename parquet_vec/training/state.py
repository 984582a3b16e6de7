"""Saves and checks a loader's state.

A state is a place in an epoch. It also has the settings, and digests of the files, columns and rows, because
that place means the same only while those are the same.
"""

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
from parquet_vec.training.epochs import Place
from parquet_vec.training.pieces import Piece
from parquet_vec.training.settings import LoaderSettings
from parquet_vec.training.stored_partitions import files_left_by_directories
from parquet_vec.vectors import bitmaps
from parquet_vec.vectors.binary import BinaryColumnVector

VERSION = 2
"""The version covers a state's keys, its digests, and the order of rows that `order.py` decides.

Version 2 adds the entries for `weights`, `pack` and a change of ranks. A state without those has version 1.
"""
SAVED_SETTINGS = [name for name in LoaderSettings._fields if name != "sharers"]
_SAMPLED_FILES = 4
_SAMPLED_TWINS = 64  # Twins are files whose footers are equal.
_SAMPLE_BYTES = 4 << 10
_DIGESTS = {
    "files": "other files",
    "columns": "other columns, types, partition values or vocabularies",
    "rows": "other filters or rows",
}


def digests(reader: WindowReader, files: np.ndarray | None = None) -> dict[str, str]:
    """Return the digests of what a loader reads, as if its plan had only the `files` of these numbers.

    Files are known by their contents, so they may be moved or copied.
    """
    rows = reader.rows
    plan = rows.plan
    table = rows.row_groups.table
    if files is None:
        files = np.arange(len(rows.row_groups.files))
    places = table[:, [RowGroup.file, RowGroup.number, RowGroup.rows, RowGroup.wanted]]
    places[:, 0] = files.searchsorted(places[:, 0])
    order: Any = [] if rows.order_asked is None else rows.order_asked
    # The rows' sizes follow from the rest. They are included in case a release changes their estimate.
    numbers = [np.ascontiguousarray(array, "<i8") for array in (places, reader.row_bytes, order)]
    partial_rows = int(table[rows.matches.is_partial, RowGroup.rows].sum())
    bits = rows.matches.bits[: bitmaps.byte_length(partial_rows)]
    descriptions = (piece for column in plan.result_columns for piece in _describe(column, plan, files))
    return {
        "files": _digest(_contents([rows.row_groups.files[number] for number in files.tolist()])),
        "columns": _digest(descriptions),
        "rows": _digest([*numbers, bits]),
    }


def digests_to_match(
    state: Mapping[str, Any], reader: WindowReader, current: Mapping[str, str]
) -> Mapping[str, str]:
    """Return the digests that a state must have to be loaded.

    Those are the `current` ones, unless the state leaves out files in which the filters find no row, as
    `stored_partitions.py` explains.
    """
    if state["files"] == current["files"]:
        return current
    is_left = files_left_by_directories(reader.rows.plan)
    if is_left.all() or not is_left[reader.rows.row_groups.table[:, RowGroup.file]].all():
        return current
    return digests(reader, np.flatnonzero(is_left))


def saved(arguments: Mapping[str, Any], digests: Mapping[str, str], place: Place) -> dict[str, Any]:
    """Return the state of a place."""
    state = {"version": 1, "epoch": place.epoch, "batches": place.batches, **arguments, **digests}
    if place.pieces or "weights" in arguments:
        pieces = [list(map(list, of_source)) for of_source in place.pieces_left() or ()]
        state |= {"version": 2, "pieces": pieces}
        state["seal"] = _seal(state)
    return state


def check_form(state: Any) -> None:
    """Raise unless a state has a known version, and is as that version is saved."""
    if not isinstance(state, Mapping):
        raise TypeError(f"a state is a dict from state_dict(), not a {type(state).__name__}")
    if state.get("version", 1) not in range(1, VERSION + 1):
        raise ValueError(
            f"the state has version {state['version']!r}, and this release loads versions up to {VERSION}"
        )
    for key in ("version", "epoch", "batches", *SAVED_SETTINGS, *_DIGESTS):
        if key not in state:
            raise ValueError(f"this is no state of a Loader: it lacks {key!r}")
    for key in ("epoch", "batches", "rank"):
        if type(state[key]) is not int or state[key] < 0:
            raise ValueError(f"the state is damaged: its {key!r} is {state[key]!r}")
    if state["version"] > 1 and state.get("seal") != _seal(state):
        raise ValueError("the state is damaged: it has version 2, but not the place that was saved in it")


def loaded(state: Mapping[str, Any], arguments: Mapping[str, Any], digests: Mapping[str, str]) -> Place:
    """Return the place of a state. It raises unless that was saved with a loader's arguments and digests."""
    for name in ("weights", "pack", *SAVED_SETTINGS):
        if state.get(name) != (value := arguments.get(name)):
            advice = "; give a list of the states of all the ranks" if name in ("rank", "world_size") else ""
            raise ValueError(
                f"the state was saved with {name}={state.get(name)!r}, but this loader has {value!r}{advice}"
            )
    for name, difference in _DIGESTS.items():
        if state[name] != digests[name]:
            raise ValueError(f"the state was saved with {difference}")
    pieces = state["pieces"] if state["version"] > 1 else ()
    return Place(state["epoch"], state["batches"], [list(map(Piece._make, each)) for each in pieces] or None)


def by_rank(given: Sequence[Any]) -> list[Mapping[str, Any]]:
    """Return the states of all the ranks of a run in their order, or raise if that is not what is given."""
    for state in given:
        check_form(state)
    ordered = sorted(given, key=lambda state: state["rank"])
    found = [(state["rank"], state["world_size"]) for state in ordered]
    if not found or found != [(rank, len(found)) for rank in range(len(found))]:
        raise ValueError(f"give one state of each rank, but these have the ranks and world sizes {found}")
    if len(epochs := {state["epoch"] for state in ordered}) > 1:
        raise ValueError(f"the states are of different epochs, {sorted(epochs)}")
    return ordered


def _seal(state: Mapping[str, Any]) -> str:
    """Return a digest of a state's place, which saves checking each of its numbers against the others."""
    return _digest([json.dumps([state["batches"], state.get("pieces")], default=str).encode()])


def _digest(pieces: Iterable[Any]) -> str:
    whole = xxh3_64()
    for piece in pieces:
        whole.update(xxh3_64(piece).digest())
    return whole.hexdigest()


def _contents(files: Sequence[File]) -> Iterable[Any]:
    """Yield the bytes by which files are recognised: every footer, and the first bytes of a few files.

    Footers alone are not enough, since files with the same values in another order can have equal ones.
    """
    footers = [file.footer.data for file in files]
    yield from footers
    marks = [xxh3_64(footer).digest() for footer in footers]
    counts = Counter(marks)
    twins = [file for file, mark in zip(files, marks, strict=True) if counts[mark] > 1]
    for file in (*_evenly(files, _SAMPLED_FILES), *_evenly(twins, _SAMPLED_TWINS)):
        yield file.pages.open().read(0, min(_SAMPLE_BYTES, file.pages.size), ReadStats())


def _evenly(files: Sequence[File], most: int) -> Sequence[File]:
    """Return at most so many of the files, evenly spaced."""
    return files[:: max(-(len(files) // -most), 1)]


def _describe(result_column: ResultColumn, plan: Plan, files: np.ndarray) -> Iterable[Any]:
    """Yield the bytes by which a column is recognised: its name, types, Hive values and vocabularies."""
    name = result_column.field.name
    mode = plan.options.dictionary_mode
    types = [leaf.type for leaf in flat_fields(result_column.field)]
    leaves = [[type.kind, type.bits, type.unit, type.scale, type.dictionary and mode] for type in types]
    partition = plan.file_set.partition_columns.get(name)
    yield json.dumps([name, leaves, partition and partition[1].take(files).to_pylist()], default=str).encode()
    for labels in result_column.vocabularies.values():
        if isinstance(labels, BinaryColumnVector):
            yield from labels.to_offsets()
        else:
            yield labels.values
