"""Finds the files that a user's source stands for, in a fixed order."""

from __future__ import annotations

import errno
import os
import re
from collections.abc import Iterable, KeysView, Mapping, Sequence, Set
from contextlib import suppress
from itertools import takewhile
from typing import TYPE_CHECKING, Any, NamedTuple, cast

from parquet_vec.files.found_files import FoundFiles, directory_of
from parquet_vec.storage.folders import Entry, Folders, LocalFolders, RemoteFolders, are_remote_files
from parquet_vec.storage.source import BufferSource, FileSource, Source
from parquet_vec.system.platform import absolute, is_url, with_slashes

if TYPE_CHECKING:
    from parquet_vec.files.walk import DirectoryFilter
    from parquet_vec.storage.remote.stores import Store

Options = Mapping[str, Any] | None

_WILDCARD = re.compile(r"[*?\[]")
# On S3, a query chooses a filesystem that knows versions. Two colons chain filesystems.
_ORIGIN = re.compile(r"(?!.*::)(?:https?://[^/]+/|s3://[^/]+/(?!.*\?))")


class Found(NamedTuple):
    """A file, and the decoded `key=value` directories between the root and it, in path order."""

    source: Source
    partition_values: dict[str, str | None]


class _Match(NamedTuple):
    """The files that one path stands for. `root` is empty or ends in a slash."""

    folders: Folders
    root: str
    files: list[str]
    unlisted: Sequence[str] = ()


def materialized(source: Any) -> Any:
    """Return a collection of sources as a list, so that it can be used twice.

    Return any other source as it is.
    """
    if type(source) is str or _is_path(source) or hasattr(source, "read") or not isinstance(source, Iterable):
        return source
    if getattr(getattr(source, "dtype", None), "kind", "") not in ("O", "U", "T"):
        with suppress(TypeError):
            memoryview(cast(Any, source)).release()
            return source
    if isinstance(source, Set) and not isinstance(source, KeysView):
        return sorted(source, key=str)  # a set's own order differs from run to run
    return list(source)


def opened_if_file(source: Any, options: Mapping[str, Any]) -> Any:
    """Return the path of one local file as a source that is open already, and any other source as it is.

    This is for a read that begins at once. It saves the wait for the GIL that listing the path would take.
    """
    if not _is_path(source) or options.get("filesystem") is not None or options.get("storage_options"):
        return source
    try:
        file = FileSource(source)
        return file if file.open_ahead() else source
    except (OSError, ValueError):  # listing the path explains these
        return source


def find_files(source: Any, filesystem: Any = None, storage_options: Options = None) -> list[Found]:
    """Return the files of a path, URL, directory, glob, buffer, file object, or list of those.

    A list keeps its order. The files of a directory or a glob are sorted by path.
    """
    from parquet_vec.files.hive.paths import PathPartitions

    found = find_some_files(source, filesystem, storage_options)
    partitions = PathPartitions(found.directories)
    return [Found(found.source(number), partitions.of(number)) for number in range(len(found))]


def find_some_files(
    source: Any, filesystem: Any, storage_options: Options, directory_filter: DirectoryFilter | None = None
) -> FoundFiles:
    """Find files as `find_files` does, but do not list the directories that a filter rules out."""
    found = FoundFiles()
    if _is_path(source):
        path = os.fsdecode(source)
        if filesystem is None and not storage_options and os.path.isfile(path):
            return found.add_source(FileSource(path))
        folders, path = _Locator(filesystem, storage_options).locate(path)
        match = _list(folders, path, directory_filter)
        found.unlisted = match.unlisted
        return found.add_paths(folders, match.files, len(match.root))
    if isinstance(source, list | tuple):
        return _find_each(source, _Locator(filesystem, storage_options))
    return found.add_source(_in_hand(source))


def single_file(source: Any, filesystem: Any = None, storage_options: Options = None) -> Source:
    """Return the source of a path, URL, buffer or file object that must be exactly one file."""
    if isinstance(source, list | tuple):
        raise TypeError("ParquetFile opens one file; read a list with read_table or iter_batches")
    if not _is_path(source):
        return _in_hand(source)
    path = os.fsdecode(source)
    if filesystem is None and not storage_options and os.path.isfile(path):
        return FileSource(path)
    folders, path = _Locator(filesystem, storage_options).locate(path)
    entry = folders.entry(path)
    if entry is None:
        advice = "; read a glob with read_table or iter_batches" if _WILDCARD.search(path) else ""
        raise FileNotFoundError(errno.ENOENT, f"No such file{advice}", folders.name_of(path))
    if entry.is_directory:
        problem = "ParquetFile opens one file; read a directory with read_table or iter_batches"
        raise IsADirectoryError(errno.EISDIR, problem, folders.name_of(path))
    return folders.source(path)


def _is_path(source: Any) -> bool:
    # Some of fsspec's open files claim to be paths too.
    return isinstance(source, str) or (hasattr(source, "__fspath__") and not hasattr(source, "read"))


def _in_hand(source: Any) -> Source:
    """Return the source of a buffer or a file object."""
    if isinstance(source, Source):
        return source
    try:
        return BufferSource(source)
    except TypeError:
        if not (hasattr(source, "read") and hasattr(source, "seek")):
            expected = "a path, URL, buffer or seekable binary file"
            raise TypeError(f"source must be {expected}, not {type(source).__name__}") from None
    from parquet_vec.storage.file_objects import file_object_source

    return file_object_source(source)


class _Locator:
    """Finds the filesystem that each path is in. Paths in the same filesystem share one store."""

    def __init__(self, filesystem: Any, storage_options: Options) -> None:
        self._filesystem = filesystem
        self._options = storage_options
        self.remote: dict[int, tuple[Store, dict[str, bool]]] = {}
        """By each filesystem's `id`, its store and the markers that have been looked for in it."""
        self._by_origin: dict[str, Any] = {}
        """The filesystem of each bucket or web server, which fsspec is slow to find for every URL."""

    def locate(self, path: str) -> tuple[Folders, str]:
        """Return the folders that can list a path, and the path as they spell it."""
        if not path:
            raise FileNotFoundError(errno.ENOENT, "The path is empty", path)
        if self._filesystem is None and not is_url(path):
            return _local(with_slashes(os.path.expanduser(path)))
        from parquet_vec.storage.remote.locations import resolve, store_for

        origin = _ORIGIN.match(path)
        if origin and origin[0] in self._by_origin:
            filesystem, within = resolve(path, self._by_origin[origin[0]], None)
        else:
            filesystem, within = resolve(path, self._filesystem, self._options)
            if origin and self._filesystem is None:
                self._by_origin[origin[0]] = filesystem
        if path.endswith("/") and _WILDCARD.search(within):
            within = _as_root(within)  # fsspec drops the slash
        if filesystem is None:
            return _local(within)
        if id(filesystem) not in self.remote:
            # fsspec keeps listings for as long as the process lives, and a stale one would lose files.
            filesystem.invalidate_cache()
            self.remote[id(filesystem)] = store_for(filesystem), {}
        folders = RemoteFolders(*self.remote[id(filesystem)])
        return folders, _as_root(within) if path.endswith("/") and folders.lists_trees else within


def _local(path: str) -> tuple[Folders, str]:
    """Return this machine's folders and the path. A relative path is tied to the present directory."""
    return LocalFolders("" if absolute(path) == path else absolute("")), path


def _find_each(sources: Sequence[Any], locator: _Locator) -> FoundFiles:
    """Return the files of a list of sources. Remote paths are listed concurrently."""
    from parquet_vec.files.walk import each_of

    if not sources:
        raise FileNotFoundError("the list of files is empty")
    locations = [locator.locate(os.fsdecode(source)) for source in sources if _is_path(source)]
    needs_threads = bool(locator.remote) and not are_remote_files(locations)
    listings = each_of(lambda location: _list(*location), locations, concurrently=needs_threads)
    root_length = len(_common_root([listing.root for listing in listings]))
    found = FoundFiles()
    rest = iter(listings)
    for source in sources:
        if _is_path(source):
            folders, _, files, _ = next(rest)
            found.add_paths(folders, files, root_length)
        else:
            found.add_source(_in_hand(source))
    return found


def _common_root(roots: list[str]) -> str:
    """Return the nearest directory above all the roots that is not itself a partition.

    A `name=value` directory then gives a column even if all the files are in it.
    """
    levels = zip(*(root.split("/")[:-1] for root in set(roots)), strict=False)
    directories = [names[0] for names in takewhile(lambda names: len(set(names)) == 1, levels)]
    while directories and "=" in directories[-1]:
        directories.pop()
    return "".join(f"{name}/" for name in directories)


def _list(folders: Folders, path: str, directory_filter: DirectoryFilter | None = None) -> _Match:
    """Return the files that one path stands for, whether it is a file, a directory or a glob."""
    is_pattern = bool(_WILDCARD.search(path))
    # It takes a store two requests to tell that a path is a directory, so a final slash is believed.
    is_assumed_directory = folders.lists_trees and path.endswith("/") and not is_pattern
    entry = Entry(path, True) if is_assumed_directory else folders.entry(path)
    if entry is not None and not entry.is_directory:
        return _Match(folders, directory_of(path), [path])
    if entry is None and not is_pattern:
        raise FileNotFoundError(errno.ENOENT, "No such file or directory", folders.name_of(path))
    root, segments = (_as_root(path), []) if entry else _split_pattern(folders, path)
    from parquet_vec.files.walk import Walk

    walk = Walk(folders, root, segments, directory_filter)
    files = sorted(walk.files()) if entry or folders.entry(root) else []
    if not files:
        if is_assumed_directory and folders.entry(path) is None:
            raise FileNotFoundError(errno.ENOENT, "No such file or directory", folders.name_of(path))
        problem = "No data files in the directory" if entry else "No files match"
        raise FileNotFoundError(errno.ENOENT, problem, folders.name_of(path))
    from parquet_vec.storage.table_formats import refuse_tables

    refuse_tables(folders, root, files)
    return _Match(folders, root, files, [directory[len(root) :] for directory in walk.unlisted])


def _as_root(directory: str) -> str:
    return directory if directory.endswith("/") or not directory else directory + "/"


def _split_pattern(folders: Folders, pattern: str) -> tuple[str, list[str]]:
    """Return the directory before a glob's first wildcard, and the glob's segments from there on.

    A name that exists is taken literally, even if it has a character such as `[`.
    """
    root, rest = os.path.splitdrive(pattern)
    segments = rest.rstrip("/").split("/")
    while len(segments) > 1 and (not _WILDCARD.search(segments[0]) or folders.entry(root + segments[0])):
        root += segments.pop(0) + "/"
    if pattern.endswith("/"):
        segments.append("*")  # as in a shell, only directories match
    return root, [segment.replace("[^", "[!") for segment in segments if segment]
