"""Lists directories, local or in a store, and tells what kind of thing is at a path."""

from __future__ import annotations

import os
import stat
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from parquet_vec.storage.source import FileSource, Source
from parquet_vec.system import platform

if TYPE_CHECKING:
    from parquet_vec.storage.remote.stores import Store

# A "marker" is a name whose presence suggests that its directory belongs to a table format.
DELTA_LOG = "_delta_log"
ICEBERG_METADATA = "metadata"
HUDI_PREFIX = ".hoodie"
SPARK_LOG = "_spark_metadata"
_MARKERS = frozenset(
    [DELTA_LOG, ICEBERG_METADATA, HUDI_PREFIX, SPARK_LOG]
    + [f"{HUDI_PREFIX}_partition_metadata{extension}" for extension in ("", ".parquet", ".orc")]
)


class Entry(NamedTuple):
    """A path that exists."""

    path: str
    is_directory: bool


def is_hidden(name: str, is_directory: bool) -> bool:
    """Return whether a name is a writer's bookkeeping or a copy in progress, and so holds no data.

    As in Spark, a directory such as `_name=value` is a partition despite its underscore.
    """
    if name.startswith("_") and not (is_directory and "=" in name):
        return True
    return name.startswith(".") or name.endswith(("_$folder$", "._COPYING_"))


class LocalFolders:
    """Lists this machine's directories, and remembers the links and markers that one listing meets."""

    lists_trees = False
    """Whether listing a whole tree at once costs fewer requests than listing its directories one by one."""

    def __init__(self, working_directory: str = "") -> None:
        """Relative paths start from `working_directory`, even if the process moves later."""
        self._working_directory = working_directory
        self.links: set[str] = set()
        """The directories seen so far that may be links, each with a final slash."""
        self.markers: set[tuple[str, str]] = set()
        """The directory and the name of each marker seen so far."""
        self.probed: dict[str, bool] = {}
        """For each marker that was looked for above the root, whether its path exists."""

    def name_of(self, path: str) -> str:
        """Return the name that error messages use for a path."""
        return path

    def resolved(self, root: str) -> str:
        """Return a directory's absolute path, with its links resolved."""
        return platform.with_slashes(os.path.realpath(root))

    def source(self, path: str) -> Source:
        """Return the source for a file."""
        return FileSource(path, self._working_directory)

    def entry(self, path: str) -> Entry | None:
        """Return what is at a path, or None if the path does not exist."""
        try:
            return Entry(path, stat.S_ISDIR(os.stat(path or ".").st_mode))
        except OSError as error:
            if platform.is_absent(error):
                return None
            raise

    def children(self, root: str, shows_hidden: bool = False) -> tuple[list[str], list[str]]:
        """Return the files and the directories directly in `root`. A directory's path ends in a slash."""
        files = []
        directories = []
        with os.scandir(root or ".") as listing:
            for child in listing:
                name = child.name
                is_directory = child.is_dir()
                # There may be millions of names. This quick test passes every marker and hidden name.
                if name[0] in "_.m" or name[-1] in "$_":
                    if name in _MARKERS:
                        self.markers.add((root, name))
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
    """Lists a store's directories. It has the methods and attributes of `LocalFolders`."""

    def __init__(self, store: Store, probed: dict[str, bool]) -> None:
        self._store = store
        self.probed = probed  # all the paths of a list share one dict, which saves requests
        self.name_of = store.name_of
        self.lists_trees = store.lists_trees
        self._details: dict[str, Mapping[str, Any]] = {}
        """The details, such as size and version, that the store has given for each path."""
        self._look_ups: dict[str, Callable[[], dict[str, Any]]] = {}
        """The function that waits for each look-up that has been started, until `entry` takes its result."""
        self._tails: dict[str, Any] = {}
        """The last bytes that have come with a file's look-up, until its source takes them."""
        self.links: set[str] = set()
        self.markers: set[tuple[str, str]] = set()

    def resolved(self, root: str) -> str:
        """Return a directory's path as it is, since a store has no links."""
        return root

    def source(self, path: str) -> Source:
        """Return the source for a file that has been listed or looked up."""
        from parquet_vec.storage.remote.source import RemoteSource

        return RemoteSource(self._store, path, self._details[path], self._tails.pop(path, b""))

    def start_look_up(self, path: str, among: int = 1) -> Callable[[], dict[str, Any]] | None:
        """Start to look up one of `among` paths, as `Store.start_look_up` does, for `entry` to use."""
        wait = self._store.start_look_up(path, among)
        if wait is not None:
            self._look_ups[path] = wait
        return wait

    def entry(self, path: str) -> Entry | None:
        """Return what is at a path, or None if the path does not exist."""
        try:
            if path in self._look_ups or self.start_look_up(path):
                details = self._look_ups.pop(path)()
                self._tails[path] = details.pop("tail", b"")
            else:
                details = self._store.look_up(path)
            self._details[path] = details
            return Entry(path, details["type"] == "directory")
        except FileNotFoundError:
            if self._store.has_directories:
                return None
            raise  # a web server cannot be searched for a pattern

    def children(self, root: str, shows_hidden: bool = False) -> tuple[list[str], list[str]]:
        """Return the files and the directories directly in `root`. A directory's path ends in a slash."""
        files = []
        directories = []
        for details in self._store.call(root, lambda filesystem: filesystem.ls(root, detail=True)):
            path = details["name"].rstrip("/")
            is_directory = details["type"] == "directory"
            if path.strip("/") == root.strip("/"):  # some stores list a directory among its own children
                continue
            directory, slash, name = path.rpartition("/")
            if name in _MARKERS:
                self.markers.add((directory + slash, name))
            if (is_hidden(name, is_directory) or self._store.is_bookkeeping(path)) and not shows_hidden:
                continue
            self._details[path] = details
            if is_directory:
                directories.append(path + "/")
            else:
                files.append(path)
        return files, directories

    def tree(self, root: str) -> list[str]:
        """Return the files at any depth below `root` that are not hidden. It needs `lists_trees`."""
        found = self._store.call(root, lambda filesystem: filesystem.find(root, detail=True))
        return list(self._visible(root, found))

    def small_tree(self, root: str) -> list[str] | None:
        """Return what `tree` does if one request can list it all, and else None."""
        found = self._store.small_tree(root)
        return None if found is None else list(self._visible(root, found))

    def _visible(self, root: str, found: Mapping[str, Any]) -> Iterator[str]:
        """Yield the files of a listed tree that are not hidden, and note the markers in their paths."""
        for path, details in found.items():
            *directories, name = path.lstrip("/").removeprefix(root.lstrip("/")).split("/")
            hidden = is_hidden(name, False) or any(is_hidden(part, True) for part in directories)
            if name and not (hidden or self._store.is_bookkeeping(path)):
                self._details[path] = details
                yield path
            for marker in _MARKERS.intersection([*directories, name]):
                self.markers.add((path[: f"/{path}/".rindex(f"/{marker}/")], marker))

    def __getstate__(self) -> dict[str, Any]:
        """Leave the files' bytes out of a pickle."""
        return {**vars(self), "_look_ups": {}, "_tails": {}}


Folders = LocalFolders | RemoteFolders


def are_remote_files(places: Sequence[tuple[Folders, str]]) -> bool:
    """Look up some paths at once, where their stores can. Return True if each is then known to be a file.

    This needs no threads. The folders keep each answer, or failure, for `entry`.
    """
    waits = [
        folders.start_look_up(path, among=len(places))
        if isinstance(folders, RemoteFolders) and not path.endswith("/")
        else None
        for folders, path in places
    ]
    try:
        return all(wait and wait()["type"] == "file" for wait in waits)
    except OSError:
        return False


def base_name(path: str) -> str:
    """Return the last name in the path of a file or a directory."""
    return path.rstrip("/").rpartition("/")[2]
