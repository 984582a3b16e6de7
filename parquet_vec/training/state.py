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
from parquet_vec.training.pieces import Piece
from parquet_vec.training.settings import LoaderSettings
from parquet_vec.training.stored_partitions import files_left_by_directories
from parquet_vec.vectors import bitmaps
from parquet_vec.vectors.binary import BinaryColumnVector

VERSION = 2
"""The version covers a state's keys, its digests, and the order of rows that `order.py` decides.

Version 2 adds the entries for `weights`, `pack` and a change of ranks. A state without those has version 1.
"""
_LARGEST_NUMBER = 1 << 62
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
    state: Mapping[str, Any], reader: WindowReader, own: Mapping[str, str]
) -> Mapping[str, str]:
    """Return the digests that a state must have to be loaded.

    Those are the loader's `own`, unless the state leaves out files in which the filters find no row, as
    `stored_partitions.py` explains.
    """
    if state["files"] == own["files"]:
        return own
    is_left = files_left_by_directories(reader.rows.plan)
    if is_left.all() or not is_left[reader.rows.row_groups.table[:, RowGroup.file]].all():
        return own
    return digests(reader, np.flatnonzero(is_left))


def saved(
    settings: LoaderSettings, own: Mapping[str, str], epoch: int, batches: int, detail: Mapping[str, Any]
) -> dict[str, Any]:
    """Return the state after so many batches of an epoch. `own` has the loader's digests."""
    version = VERSION if detail else 1
    return {"version": version, "epoch": epoch, "batches": batches, **settings._asdict(), **own, **detail}


def check_form(state: Any) -> None:
    """Raise unless a state has a known version, and the entries that all states have."""
    if not isinstance(state, Mapping):
        raise TypeError(f"a state is a dict from state_dict(), not a {type(state).__name__}")
    if state.get("version", 1) not in range(1, VERSION + 1):
        raise ValueError(
            f"the state has version {state['version']!r}, and this release loads versions up to {VERSION}"
        )
    for key in ("version", "epoch", "batches", *LoaderSettings._fields, *_DIGESTS):
        if key not in state:
            raise ValueError(f"this is no state of a Loader: it lacks {key!r}")
    if state["version"] > 1 and "pieces" not in state and "sources" not in state:
        raise ValueError("the state is damaged: it has version 2, but neither 'pieces' nor 'sources'")
    for key in ("epoch", "batches", "rank", "world_size"):
        number(state, key)


def check_match(state: Mapping[str, Any], arguments: Mapping[str, Any], own: Mapping[str, str]) -> None:
    """Raise unless a state was saved with a loader's arguments and digests."""
    for name, value in arguments.items():
        if state.get(name) != value:
            advice = "; give a list of the states of all the ranks" if name in ("rank", "world_size") else ""
            raise ValueError(
                f"the state was saved with {name}={state.get(name)!r}, but this loader has {value!r}{advice}"
            )
    for name, difference in _DIGESTS.items():
        if state[name] != own[name]:
            raise ValueError(f"the state was saved with {difference}")


def by_rank(given: Sequence[Any]) -> list[Mapping[str, Any]]:
    """Return the states of all the ranks of a run in their order, or raise if that is not what is given."""
    for state in given:
        check_form(state)
        if state["workers"] != 1:
            raise ValueError("the state of a DataLoader's worker resumes only on the same rank and worker")
    ordered = sorted(given, key=lambda state: state["rank"])
    found = [(state["rank"], state["world_size"]) for state in ordered]
    if not found or found != [(rank, len(found)) for rank in range(len(found))]:
        raise ValueError(f"give one state of each rank, but these have the ranks and world sizes {found}")
    if len(epochs := {state["epoch"] for state in ordered}) > 1:
        raise ValueError(f"the states are of different epochs, {sorted(epochs)}")
    return ordered


def number(entries: Any, key: str, most: int = _LARGEST_NUMBER) -> int:
    """Return an entry of a state, after checking that it is a whole number from zero to `most`."""
    value = entries.get(key) if isinstance(entries, Mapping) else None
    if type(value) is not int or not 0 <= value <= most:
        raise damaged(key)
    return value


def pieces(entries: Mapping[str, Any], settings: LoaderSettings, rows: int) -> list[Piece]:
    """Return a state's pieces, after checking that a source of so many rows has them."""
    try:
        found = list(map(Piece._make, entries["pieces"]))
    except (KeyError, TypeError):
        raise damaged("pieces") from None
    for piece in found:
        if not all(type(value) is int and 0 <= value <= _LARGEST_NUMBER for value in piece):
            raise damaged("pieces")
        if piece.rank >= piece.world_size:
            raise damaged("pieces")
        if not piece.start < piece.stop <= Piece.whole(piece.settings(settings), rows, piece.epoch).stop:
            raise damaged("pieces")
    return found


def damaged(key: str) -> ValueError:
    """Return the error for an entry that no loader would have saved."""
    return ValueError(f"the state is damaged: its {key!r} is missing or impossible")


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
