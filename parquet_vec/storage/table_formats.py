"""Recognises Delta Lake, Iceberg and Hudi tables, whose directories keep rows that they no longer have."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import suppress

from parquet_vec.errors import UnsupportedFeatureError
from parquet_vec.storage.folders import DELTA_LOG, HUDI_PREFIX, ICEBERG_METADATA, Folders

_ICEBERG_SUFFIXES = (".metadata.json", ".metadata.json.gz")
_LIVE_FILES = {
    "a Delta Lake": "deltalake.DeltaTable(path).file_uris()",
    "an Iceberg": "[task.file.file_path for task in table.scan().plan_files()] with pyiceberg",
    "a Hudi": "hudi.HudiTable(path).get_file_slices()",
}


def refuse_tables(folders: Folders, root: str, directories: Iterable[str]) -> None:
    """Raise if one of these directories, which `folders` has listed from `root`, is part of such a table."""
    for table, kind in _tables(folders, root, directories):
        problem = (
            f"this is {kind} table, and its directory also keeps deleted and superseded rows. Use that "
            f"format's library; or, unless rows were deleted without rewriting their files, pass a list "
            f"of the live files, from {_LIVE_FILES[kind]}"
        )
        raise UnsupportedFeatureError(problem, folders.name_of(table.rstrip("/") or table or "."))


def _tables(folders: Folders, root: str, directories: Iterable[str]) -> Iterator[tuple[str, str]]:
    if folders.markers:
        holders = {holder for directory in set(directories) for holder in _with_parents(directory)}
        for directory, name in sorted(folders.markers):
            if directory in holders and (kind := _kind(folders, directory, name)):
                yield directory, kind
    yield from _tables_above(folders, folders.resolved(root))


def _with_parents(directory: str) -> Iterator[str]:
    yield ""
    yield from (directory[: end + 1] for end, character in enumerate(directory) if character == "/")


def _kind(folders: Folders, directory: str, marker: str) -> str | None:
    if marker == ICEBERG_METADATA:
        return "an Iceberg" if _has_iceberg_metadata(folders, directory) else None
    return "a Hudi" if marker.startswith(HUDI_PREFIX) else "a Delta Lake"


def _tables_above(folders: Folders, directory: str) -> Iterator[tuple[str, str]]:
    """Looks up only from the names that tables give their directories. Hudi marks each partition itself."""
    while True:
        parent, slash, name = directory.rstrip("/").rpartition("/")
        directory = parent + slash
        if not directory:  # what lies beside a bucket is someone else's
            return
        if name == "data" and _has_iceberg_metadata(folders, directory):
            yield directory, "an Iceberg"
        if "=" not in name:
            return
        with suppress(PermissionError):  # a reader may have rights to one partition only
            if folders.entry(directory + DELTA_LOG):
                yield directory, "a Delta Lake"


def _has_iceberg_metadata(folders: Folders, directory: str) -> bool:
    with suppress(FileNotFoundError, NotADirectoryError, PermissionError):
        children = folders.children(f"{directory}{ICEBERG_METADATA}/")
        return any(child.path.endswith(_ICEBERG_SUFFIXES) for child in children)
    return False
