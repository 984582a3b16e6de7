"""Directories, local or in a store: what a path is, and which data files are below it."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from parquet_vec.storage.source import FileSource, Source
from parquet_vec.system import platform

if TYPE_CHECKING:
    from parquet_vec.storage.remote.stores import Store

DELTA_LOG, ICEBERG_METADATA, HUDI_PREFIX, SPARK_LOG = "_delta_log", "metadata", ".hoodie", "_spark_metadata"
_MARKERS = frozenset(
    [DELTA_LOG, ICEBERG_METADATA, HUDI_PREFIX, SPARK_LOG]
    + [f"{HUDI_PREFIX}_partition_metadata{extension}" for extension in ("", ".parquet", ".orc")]
)


class Entry(NamedTuple):
    """A path that exists."""

    path: str
    is_directory: bool


def is_hidden(name: str, is_directory: bool) -> bool:
    """Whether a name is a writer's bookkeeping, or a copy in progress. As in Spark, `_key=value/` is data."""
    if name.startswith("_") and not (is_directory and "=" in name):
        return True
    return name.startswith(".") or name.endswith(("_$folder$", "._COPYING_"))


class LocalFolders:
    """This machine's directories, for one listing."""

    lists_trees = False
    """Whether a whole tree costs fewer requests than its directories one by one."""

    def __init__(self, working_directory: str = "") -> None:
        """`working_directory` is what relative paths start from, which may have changed by their use."""
        self._working_directory = working_directory
        self.links: set[str] = set()
        """The directories seen so far that may be links, each with a final slash."""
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

    def source(self, path: str) -> Source:
        """The source of a file."""
        return FileSource(path, self._working_directory)

    def entry(self, path: str) -> Entry | None:
        """What is at a path, if anything."""
        try:
            return Entry(path, stat.S_ISDIR(os.stat(path or ".").st_mode))
        except OSError as error:
            if platform.is_absent(error):
                return None
            raise

    def children(self, root: str, shows_hidden: bool = False) -> tuple[list[str], list[str]]:
        """The files directly in `root`, and the directories, each with a final slash as `root` has."""
        files, directories = [], []
        with os.scandir(root or ".") as listing:
            for child in listing:
                name, is_directory = child.name, child.is_dir()
                if name[0] in "_.m" or name[-1] in "$_":  # there may be millions, and few are of note
                    self.markers.update([(root, name)] if name in _MARKERS else ())
                    if is_hidden(name, is_directory) and not shows_hidden:
                        continue
                if is_directory:
                    directories.append(f"{root}{name}/")
                    if child.is_symlink() or platform.HAS_JUNCTIONS:
                        self.links.add(directories[-1])
                else:
                    files.append(root + name)
        return files, directories


class RemoteFolders:
    """A store's directories, with the methods of `LocalFolders`."""

    def __init__(self, store: Store, probed: dict[str, bool]) -> None:
        self._store, self.probed = store, probed  # the items of a list share it, to save requests
        self.name_of, self.lists_trees = store.name_of, store.lists_trees
        self._details: dict[str, Mapping[str, Any]] = {}
        """What the store has told of each path."""
        self.links: set[str] = set()
        self.markers: set[tuple[str, str]] = set()

    def resolved(self, root: str) -> str:
        """A directory's path from the top."""
        return root

    def source(self, path: str) -> Source:
        """The source of a file that has been listed or looked up."""
        from parquet_vec.storage.remote.source import RemoteSource

        return RemoteSource(self._store, path, self._details[path])

    def entry(self, path: str) -> Entry | None:
        """What is at a path, if anything."""
        try:
            details = self._details[path] = self._store.look_up(path)
            return Entry(path, details["type"] == "directory")
        except FileNotFoundError:
            if self._store.has_directories:
                return None
            raise  # a web server cannot be searched for a pattern

    def children(self, root: str, shows_hidden: bool = False) -> tuple[list[str], list[str]]:
        """The files directly in `root`, and the directories, each with a final slash as `root` has."""
        files, directories = list[str](), list[str]()
        for details in self._store.call(root, lambda filesystem: filesystem.ls(root, detail=True)):
            path, is_directory = details["name"].rstrip("/"), details["type"] == "directory"
            if path.strip("/") == root.strip("/"):
                continue
            directory, slash, name = path.rpartition("/")
            self.markers.update([(directory + slash, name)] if name in _MARKERS else ())
            if shows_hidden or not is_hidden(name, is_directory):
                self._details[path] = details
                (directories if is_directory else files).append(path + "/" * is_directory)
        return files, directories

    def tree(self, root: str) -> list[str]:
        """If it `lists_trees`: the files at any depth, hidden names and directory markers left out."""
        found = self._store.call(root, lambda filesystem: filesystem.find(root, detail=True))
        return list(self._visible(root, found))

    def small_tree(self, root: str) -> list[str] | None:
        """As `tree`, if one request gives all of it."""
        found = self._store.small_tree(root)
        return None if found is None else list(self._visible(root, found))

    def _visible(self, root: str, found: Mapping[str, Any]) -> Iterator[str]:
        for path, details in found.items():
            *directories, name = path.lstrip("/").removeprefix(root.lstrip("/")).split("/")
            hidden = is_hidden(name, False) or any(is_hidden(part, True) for part in directories)
            if name and not hidden:
                self._details[path] = details
                yield path
            for marker in _MARKERS.intersection([*directories, name]):
                self.markers.add((path[: f"/{path}/".rindex(f"/{marker}/")], marker))


Folders = LocalFolders | RemoteFolders


def base_name(path: str) -> str:
    """The last name in the path of a file or a directory."""
    return path.rstrip("/").rpartition("/")[2]
