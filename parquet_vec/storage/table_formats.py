"""Recognises directories in which a log tells which of the files are the table's rows."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from urllib.parse import unquote

from parquet_vec.errors import UnsupportedFeatureError
from parquet_vec.stats import ReadStats
from parquet_vec.storage.folders import (
    DELTA_LOG,
    HUDI_PREFIX,
    ICEBERG_METADATA,
    SPARK_LOG,
    Folders,
    base_name,
)

_ICEBERG_SUFFIXES = (".metadata.json", ".metadata.json.gz")
_FORMATS = {
    DELTA_LOG: (
        "a Delta Lake",
        "read it with `from deltalake import DeltaTable` and `pv.read_table(DeltaTable({table!r}))`",
    ),
    ICEBERG_METADATA: (
        "an Iceberg",
        'read it through its pyiceberg catalog, with `table = catalog.load_table("namespace.name")` and '
        "`pv.read_table(table)`",
    ),
    HUDI_PREFIX: (
        "a Hudi",
        "use that format's library; or, unless rows were deleted without rewriting their files, pass a list "
        "of the live files, from hudi.HudiTable(path).get_file_slices()",
    ),
}
"""For each marker, its kind of table and the advice on reading one."""
_SPARK_BATCH = re.compile(r"([0-9]+)(\.compact)?")
_LOGGED_NAME = re.compile(r'"path": ?"[^"]*/([^"/]*)"')


def refuse_tables(folders: Folders, root: str, files: Sequence[str]) -> None:
    """Raise if these files, which `folders` has listed from `root`, may have rows that are not live."""
    for table, marker, members in _marked(folders, root, files):
        if marker == SPARK_LOG:
            _refuse_uncommitted(folders, table, members)
        elif marker != ICEBERG_METADATA or _has_iceberg_metadata(folders, table):
            kind, advice = _FORMATS[HUDI_PREFIX if marker.startswith(HUDI_PREFIX) else marker]
            problem = f"this is {kind} table, and its directory also keeps deleted and superseded rows"
            name = folders.name_of(table.rstrip("/") or table or ".")
            raise UnsupportedFeatureError(problem, name).advising(advice.format(table=name))


def _marked(folders: Folders, root: str, files: Sequence[str]) -> Iterator[tuple[str, str, Sequence[str]]]:
    """Yield each directory that may be a table, with its marker and the listed files that are below it."""
    below: dict[str, list[str]] = {directory: [] for directory, _ in folders.markers}
    if below:
        for file in files:
            for directory in _directories_above(file):
                if directory in below:
                    below[directory].append(file)
    for directory, marker in sorted(folders.markers):
        if below[directory]:
            yield directory, marker, below[directory]
    for directory, marker in _markers_above(folders, folders.resolved(root)):
        yield directory, marker, files


def _directories_above(path: str) -> list[str]:
    return ["", *(path[: slash.end()] for slash in re.finditer("/", path))]


def _markers_above(folders: Folders, directory: str) -> Iterator[tuple[str, str]]:
    """Yield the markers in the directories above `directory`, which may be a part of a table.

    The search climbs only from names that tables give their own directories: partitions, and Iceberg's
    `data`. Hudi needs no search, because it puts a marker in each partition.
    """
    while True:
        parent, slash, name = directory.rstrip("/").rpartition("/")
        directory = parent + slash
        if not directory:  # what lies beside a bucket is someone else's
            return
        if name == "data":
            yield directory, ICEBERG_METADATA
        if "=" not in name:
            return
        for log in (DELTA_LOG, SPARK_LOG):
            if _exists(folders, directory + log):
                yield directory, log


def _exists(folders: Folders, path: str) -> bool:
    if path not in folders.probed:
        try:
            folders.probed[path] = folders.entry(path) is not None
        except OSError:  # a reader may have rights to one partition only, and stores say so in many ways
            folders.probed[path] = False
    return folders.probed[path]


def _visible_files(folders: Folders, directory: str) -> list[str]:
    with suppress(OSError):
        return folders.children(directory + "/")[0]
    return []


def _has_iceberg_metadata(folders: Folders, table: str) -> bool:
    return any(file.endswith(_ICEBERG_SUFFIXES) for file in _visible_files(folders, table + ICEBERG_METADATA))


def _refuse_uncommitted(folders: Folders, table: str, files: Sequence[str]) -> None:
    """Raise for a file that a Spark stream wrote, but did not record in its log.

    The stream writes a log of each batch's files, and now and then compacts all its logs so far into one.
    """
    children = _visible_files(folders, table + SPARK_LOG)
    logs = {int(batch[1]): log for log in children if (batch := _SPARK_BATCH.fullmatch(base_name(log)))}
    if not logs:
        return
    committed: set[str] = set()
    for number in sorted(logs, reverse=True):
        source = folders.source(logs[number])
        text = source.open().read(0, source.size, ReadStats()).decode(errors="replace")
        committed.update(map(unquote, _LOGGED_NAME.findall(text)))
        if logs[number].endswith(".compact"):
            break
    for file in files:
        if base_name(file) not in committed:
            problem = (
                f"this file is in the output of a Spark stream, but not in its {SPARK_LOG}, so it may repeat "
                "rows of a batch that was tried again. Pass a list of the files to read"
            )
            raise UnsupportedFeatureError(problem, folders.name_of(file))
