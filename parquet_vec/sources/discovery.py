"""From what a user calls the source to its files, in a fixed order, with their Hive keys."""

from __future__ import annotations

import errno
import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from functools import partial
from itertools import chain, takewhile
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar
from urllib.parse import unquote

from parquet_vec.storage.file_objects import file_object_source
from parquet_vec.storage.folders import Entry, Folders, LocalFolders, RemoteFolders, is_hidden
from parquet_vec.storage.source import BufferSource, FileSource, Source
from parquet_vec.storage.table_formats import refuse_tables
from parquet_vec.system.platform import is_url, with_slashes
from parquet_vec.system.threads import Crew

if TYPE_CHECKING:
    from parquet_vec.storage.stores import Store

T = TypeVar("T")
Options = Mapping[str, Any] | None

HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
_WILDCARD = re.compile(r"[*?\[]")


class Found(NamedTuple):
    """A file, and the decoded `key=value` directories between the root and it, in path order."""

    source: Source
    keys: dict[str, str | None]


class _Listing(NamedTuple):
    """The files that one path stands for. `root` is empty or ends in a slash."""

    folders: Folders
    root: str
    files: list[Entry]


def find_files(source: Any, filesystem: Any = None, storage_options: Options = None) -> list[Found]:
    """The files of a path, URL, directory, glob, buffer, file object, or list of those.

    A list keeps its order; the files of a directory or glob are sorted by path.
    """
    if _is_path(source):
        path = os.fsdecode(source)
        if filesystem is None and not storage_options and os.path.isfile(path):
            return [Found(FileSource(path), {})]
        listing = _list(*_Locator(filesystem, storage_options).locate(path))
        return _with_keys(listing, len(listing.root))
    if isinstance(source, list | tuple):
        return _find_each(source, _Locator(filesystem, storage_options))
    return [Found(_in_hand(source), {})]


def single_file(source: Any, filesystem: Any = None, storage_options: Options = None) -> Source:
    """The one file that a path, URL, buffer or file object is."""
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
        hint = "; read a glob with read_table or iter_batches" if _WILDCARD.search(path) else ""
        raise FileNotFoundError(errno.ENOENT, f"No such file{hint}", folders.name_of(path))
    if entry.is_directory:
        problem = "ParquetFile opens one file; read a directory with read_table or iter_batches"
        raise IsADirectoryError(errno.EISDIR, problem, folders.name_of(path))
    return folders.source(entry)


def _is_path(source: Any) -> bool:
    # Some of fsspec's open files claim to be paths too.
    return isinstance(source, str) or (hasattr(source, "__fspath__") and not hasattr(source, "read"))


def _in_hand(source: Any) -> Source:
    """The source of a buffer or file object."""
    try:
        return BufferSource(source)
    except TypeError:
        if not (hasattr(source, "read") and hasattr(source, "seek")):
            expected = "a path, URL, buffer or seekable binary file"
            raise TypeError(f"source must be {expected}, not {type(source).__name__}") from None
    return file_object_source(source)


class _Locator:
    """Tells where each path is. Paths in one filesystem share its store."""

    def __init__(self, filesystem: Any, storage_options: Options) -> None:
        self._filesystem, self._options = filesystem, storage_options
        self.remote: dict[int, tuple[Store, dict[str, bool]]] = {}

    def locate(self, path: str) -> tuple[Folders, str]:
        if not path:
            raise FileNotFoundError(errno.ENOENT, "The path is empty", path)
        if self._filesystem is None and not is_url(path):
            return LocalFolders(), with_slashes(os.path.expanduser(path))
        from parquet_vec.storage.locations import resolve
        from parquet_vec.storage.stores import store_for

        filesystem, within = resolve(path, self._filesystem, self._options)
        if path.endswith("/") and _WILDCARD.search(within):
            within = _as_root(within)  # fsspec drops the slash
        if filesystem is None:
            return LocalFolders(), within
        if id(filesystem) not in self.remote:
            # fsspec keeps listings for as long as the process lives, and a stale one would lose files.
            filesystem.invalidate_cache()
            self.remote[id(filesystem)] = store_for(filesystem), {}
        return RemoteFolders(*self.remote[id(filesystem)]), within


def _find_each(sources: Sequence[Any], locator: _Locator) -> list[Found]:
    if not sources:
        raise FileNotFoundError("the list of files is empty")
    places = [locator.locate(os.fsdecode(source)) for source in sources if _is_path(source)]
    listings = _map(lambda place: _list(*place), places, concurrently=bool(locator.remote))
    root_length = len(_common_root([listing.root for listing in listings]))
    found, rest = [], iter(listings)
    for source in sources:
        found += _with_keys(next(rest), root_length) if _is_path(source) else [Found(_in_hand(source), {})]
    return found


def _common_root(roots: list[str]) -> str:
    """The nearest shared directory that is no partition, so that a key counts even if all files share it."""
    levels = zip(*(root.split("/")[:-1] for root in set(roots)), strict=False)
    directories = [names[0] for names in takewhile(lambda names: len(set(names)) == 1, levels)]
    while directories and "=" in directories[-1]:
        directories.pop()
    return "".join(f"{name}/" for name in directories)


def _map(function: Callable[[Any], T], items: Sequence[Any], concurrently: bool) -> list[T]:
    if not concurrently or len(items) < 2:
        return [function(item) for item in items]
    from parquet_vec.storage.remote import CONCURRENT_REQUESTS

    crew, jobs = Crew(CONCURRENT_REQUESTS), []
    try:
        jobs += [crew.start(partial(function, item)) for item in items]
        return [job.result() for job in jobs]
    finally:
        jobs.clear()  # after an error, those that have not begun never do
        crew.close()


def _list(folders: Folders, path: str) -> _Listing:
    entry = folders.entry(path)
    if entry is not None and not entry.is_directory:
        return _Listing(folders, _directory_of(path), [entry])
    files: Iterable[Entry]
    if entry is not None:
        root, problem = _as_root(path), "No data files in the directory"
        files = folders.files_below(root)
    elif _WILDCARD.search(path):
        root, segments = _split_pattern(folders, path)
        files, problem = _glob(folders, root, segments), "No files match"
    else:
        root, files, problem = "", (), "No such file or directory"
    ordered = sorted(files, key=lambda file: file.path)
    if not ordered:
        raise FileNotFoundError(errno.ENOENT, problem, folders.name_of(path))
    refuse_tables(folders, root, ordered)
    return _Listing(folders, root, ordered)


def _as_root(directory: str) -> str:
    return directory if directory.endswith("/") or not directory else directory + "/"


def _directory_of(path: str) -> str:
    if path.startswith(("http://", "https://")):
        path = path.partition("?")[0]  # a signature has slashes and equals signs
    return path[: path.rfind("/") + 1]


def _split_pattern(folders: Folders, pattern: str) -> tuple[str, list[str]]:
    """The directory before the first wildcard, and the rest. A name that exists is no wildcard."""
    root, rest = os.path.splitdrive(pattern)
    segments = rest.rstrip("/").split("/")
    while len(segments) > 1 and (not _WILDCARD.search(segments[0]) or folders.entry(root + segments[0])):
        root += segments.pop(0) + "/"
    if pattern.endswith("/"):
        segments.append("*")  # as in a shell, only directories match
    return root, [segment.replace("[^", "[!") for segment in segments if segment]


def _glob(folders: Folders, root: str, segments: list[str]) -> list[Entry]:
    """The files that match, and those in directories that match.

    fsspec's own `glob` would take a directory that it cannot list for an empty one.
    """
    depth = segments.index("**") if "**" in segments else len(segments)
    steps = [partial(_matching_children, folders, segment) for segment in segments[:depth]]
    matches = [Entry(root, True)] if folders.entry(root) else []
    for step in [*steps, partial(_matching_files, folders, segments[depth:])]:
        matches = list(
            chain.from_iterable(_map(step, matches, concurrently=isinstance(folders, RemoteFolders)))
        )
    return matches


def _matching_children(folders: Folders, segment: str, parent: Entry) -> list[Entry]:
    """A hidden name matches only a segment that starts like one."""
    children = folders.children(_as_root(parent.path)) if parent.is_directory else []
    matches = (child for child in children if fnmatchcase(child.name, segment))
    return [match for match in matches if segment[0] in "_." or not is_hidden(match.name, match.is_directory)]


def _matching_files(folders: Folders, segments: list[str], parent: Entry) -> list[Entry]:
    if not parent.is_directory:
        return [] if segments else [parent]
    root = _as_root(parent.path)
    return [
        file
        for file in folders.files_below(root)
        if _starts_like(file.path[len(root) :].split("/"), segments)
    ]


def _starts_like(names: list[str], segments: list[str]) -> bool:
    """Whether a path, or a directory above it, matches; `**` stands for any number of names."""
    if not segments:
        return True
    if segments[0] == "**":
        return any(_starts_like(names[skipped:], segments[1:]) for skipped in range(len(names)))
    return bool(names) and fnmatchcase(names[0], segments[0]) and _starts_like(names[1:], segments[1:])


def _with_keys(listing: _Listing, root_length: int) -> list[Found]:
    found, directory = [], ""
    keys: dict[str, str | None] = {}
    for file in listing.files:
        below_root = _directory_of(file.path)[root_length:]
        if below_root != directory:
            directory, keys = below_root, _hive_keys(below_root)
        found.append(Found(listing.folders.source(file), dict(keys)))
    return found


def _hive_keys(directory: str) -> dict[str, str | None]:
    pairs = (name.partition("=") for name in directory.split("/"))
    return {
        _decode(key): None if text == HIVE_NULL else _decode(text)
        for key, equals, text in pairs
        if key and equals
    }


def _decode(text: str) -> str:
    # Bytes that are not UTF-8 stay distinct, and can still be given as a binary key.
    return unquote(text, errors="surrogateescape")
