"""Directories, local or in a store: what a path is, and which data files are below it."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from parquet_vec.storage.source import FileSource, Source
from parquet_vec.system import platform

if TYPE_CHECKING:
    from parquet_vec.storage.stores import Store

DELTA_LOG, ICEBERG_METADATA, HUDI_PREFIX, SPARK_LOG = "_delta_log", "metadata", ".hoodie", "_spark_metadata"
_MARKERS = frozenset(
    [DELTA_LOG, ICEBERG_METADATA, HUDI_PREFIX, SPARK_LOG]
    + [f"{HUDI_PREFIX}_partition_metadata{extension}" for extension in ("", ".parquet", ".orc")]
)


class Entry(NamedTuple):
    """A path that exists, with what a store told of it."""

    path: str
    is_directory: bool = False
    details: Mapping[str, Any] | None = None

    @property
    def name(self) -> str:
        """The last part of the path."""
        return self.path.rpartition("/")[2]

    @property
    def directory(self) -> str:
        """The rest of the path, which is empty or ends in a slash."""
        return self.path[: self.path.rfind("/") + 1]


def is_hidden(name: str, is_directory: bool) -> bool:
    """Whether a name is a writer's bookkeeping, or a copy in progress. As in Spark, `_key=value/` is data."""
    if name.startswith("_") and not (is_directory and "=" in name):
        return True
    return name.startswith(".") or name.endswith(("_$folder$", "._COPYING_"))


class LocalFolders:
    """This machine's directories, for one listing."""

    lists_trees = False
    """Whether a whole tree costs fewer requests than its directories one by one."""

    def __init__(self) -> None:
        self.markers: set[tuple[str, str]] = set()
        """The directory and name of everything seen so far that may belong to a table format."""
        self.probed: dict[str, bool] = {}
        """Whether each path that was looked for above the root exists."""

    def name_of(self, path: str) -> str:
        """What errors call a path."""
        return path

    def resolved(self, root: str) -> str:
        """A directory's path from the top, without links."""
        return platform.with_slashes(os.path.realpath(root))

    def source(self, entry: Entry) -> Source:
        """The source of a file."""
        return FileSource(entry.path)

    def entry(self, path: str) -> Entry | None:
        """What is at a path, if anything."""
        try:
            return Entry(path, stat.S_ISDIR(os.stat(path or ".").st_mode))
        except OSError as error:
            if platform.is_absent(error):
                return None
            raise

    def children(self, root: str) -> list[Entry]:
        """What is directly in `root`, which is empty or ends in a slash."""
        with os.scandir(root or ".") as listing:
            children = {child.name: Entry(root + child.name, child.is_dir()) for child in listing}
        self.markers.update((root, name) for name in _MARKERS if name in children)
        return list(children.values())

    def identity(self, root: str) -> object:
        """What is the same for all the names of a directory; None if that is not known."""
        status = os.stat(root or ".")
        return (status.st_dev, status.st_ino) if status.st_ino else None  # some of Windows' drives have none


class RemoteFolders:
    """A store's directories, with the methods of `LocalFolders`."""

    def __init__(self, store: Store, probed: dict[str, bool]) -> None:
        self._store, self.probed = store, probed  # the items of a list share it, to save requests
        self.name_of, self.lists_trees = store.name_of, store.lists_trees
        self.markers: set[tuple[str, str]] = set()

    def resolved(self, root: str) -> str:
        """A directory's path from the top."""
        return root

    def source(self, entry: Entry) -> Source:
        """The source of a file."""
        from parquet_vec.storage.remote import RemoteSource

        return RemoteSource(self._store, entry.path, entry.details or {})

    def entry(self, path: str) -> Entry | None:
        """What is at a path, if anything."""
        try:
            return _entry(path, self._store.look_up(path))
        except FileNotFoundError:
            if self._store.has_directories:
                return None
            raise  # a web server cannot be searched for a pattern

    def children(self, root: str) -> list[Entry]:
        """What is directly in `root`, which is empty or ends in a slash."""
        listing = self._store.call(root, lambda filesystem: filesystem.ls(root, detail=True))
        entries = [_entry(details["name"].rstrip("/"), details) for details in listing]
        entries = [entry for entry in entries if entry.path.strip("/") != root.strip("/")]
        self.markers.update((entry.directory, entry.name) for entry in entries if entry.name in _MARKERS)
        return entries

    def identity(self, root: str) -> object:
        """A store has no links."""
        return None

    def tree(self, root: str) -> list[Entry]:
        """If it `lists_trees`: the files at any depth, hidden names and directory markers left out."""
        found = self._store.call(root, lambda filesystem: filesystem.find(root, detail=True))
        return list(self._visible(root, found))

    def small_tree(self, root: str) -> list[Entry] | None:
        """As `tree`, if one request gives all of it."""
        found = self._store.small_tree(root)
        return None if found is None else list(self._visible(root, found))

    def _visible(self, root: str, found: Mapping[str, Any]) -> Iterator[Entry]:
        for path, details in found.items():
            *directories, name = path.lstrip("/").removeprefix(root.lstrip("/")).split("/")
            hidden = is_hidden(name, False) or any(is_hidden(part, True) for part in directories)
            if name and not hidden:
                yield _entry(path, details)
            for marker in _MARKERS.intersection([*directories, name]):
                self.markers.add((path[: f"/{path}/".rindex(f"/{marker}/")], marker))


Folders = LocalFolders | RemoteFolders


def _entry(path: str, details: Mapping[str, Any]) -> Entry:
    return Entry(path, details["type"] == "directory", details)
