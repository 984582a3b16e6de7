"""A whole Delta Lake or Iceberg table. Each run loads the table's log anew."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from bench.contenders.libraries import library, pv
from bench.contenders.whole import polars_entries
from bench.measure.floor import floor
from bench.model import Entry, Role, ours


def _loader(path: Path) -> Callable[[], Any]:
    if path.is_dir():
        return lambda: library("deltalake").DeltaTable(path)
    return lambda: library("pyiceberg.table").StaticTable.from_metadata(path.read_text())


def _in_one_order(entries: list[Entry]) -> list[Entry]:
    """The libraries promise no order of rows, so results are sorted before they are compared."""
    return [
        replace(entry, arrange=lambda rows: library("polars").DataFrame(rows).sort("id")) for entry in entries
    ]


def against_library(path: Path, *, threads: int) -> list[Entry]:
    """To a pyarrow table, against each way that the format's own library has."""
    load = _loader(path)

    def read() -> Any:
        return pv().read_table(load(), threads=threads)

    if path.is_dir():
        rivals = [Entry("deltalake", lambda: library("pyarrow").table(load().scan()), "scan")]
        if "deletionVectors" not in (load().protocol().reader_features or ()):
            rivals.append(Entry("deltalake", lambda: load().to_pyarrow_table(), "to_pyarrow_table"))
    else:
        rivals = [Entry("pyiceberg", lambda: load().scan().to_arrow())]
    # `DeltaTable.scan` gives text as views too.
    own = ours(lambda: library("pyarrow").table(read()), setting="views")
    offsets = Entry("to_arrow", lambda: read().to_arrow(), "offsets", Role.REFERENCE)
    return _in_one_order([own, offsets, *rivals])


def table_floor(path: Path) -> dict[str, float]:
    """The floors of all the table's data files together."""
    floors = [floor(Path(file)) for file in pv().dataset(_loader(path)()).files]
    return {part: sum(own[part] for own in floors) for part in floors[0]}


def against_polars(path: Path, *, threads: int) -> list[Entry]:
    """Each library to its own table."""
    load = _loader(path)
    scan = library("polars").scan_delta if path.is_dir() else library("polars").scan_iceberg
    own = ours(lambda: pv().read_table(load(), threads=threads))
    return _in_one_order([own, *polars_entries(lambda: scan(load()))])
