"""Finds the files below a directory, a level at a time, and leaves out what a glob or a filter does."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase
from functools import partial
from typing import Any, NamedTuple, Protocol, TypeVar

from parquet_vec.sources.hive_paths import Keys, hive_keys, repeats_a_key
from parquet_vec.storage.folders import Entry, Folders, RemoteFolders, is_hidden
from parquet_vec.system.threads import Crew

T = TypeVar("T")

_MOST_LISTED_APART = 8  # for more directories, a store that lists whole trees does so in fewer requests


class Sieve(Protocol):
    """What a filter needs of a listing."""

    def keeps(self, directories: Sequence[Keys]) -> Sequence[bool]:
        """Whether each directory, by its keys, may have matching rows."""

    def needs_all_values(self, key: str) -> bool:
        """Whether the read has a column whose type follows from all the values of this key."""


class _Directory(NamedTuple):
    path: str
    """It is empty or ends in a slash."""
    depth: int = 0
    ancestors: tuple[object, ...] = ()
    """The identities of the directories above it, so that links are not followed in circles."""


class Walk:
    """The files below `root` that match a glob's `segments`, and those in directories that match.

    fsspec's own `glob` would take a directory that it cannot list for an empty one.
    """

    def __init__(self, folders: Folders, root: str, segments: list[str], sieve: Sieve | None) -> None:
        self._folders, self._root, self._segments, self._sieve = folders, root, segments, sieve
        self._steps = segments[: segments.index("**")] if "**" in segments else segments
        """The segments that each match one level."""
        self._key_names: set[str] = set()
        self.unlisted: dict[_Directory, Keys] = {}
        """The directories that the sieve has ruled out."""

    def files(self) -> list[Entry]:
        """The files, in no order. There is one, if the source has any, even if the sieve keeps none."""
        folders, shows_hidden = self._folders, any(step[0] in "_." for step in self._steps)
        if isinstance(folders, RemoteFolders) and (self._sieve or self._steps) and not shows_hidden:
            tree = folders.small_tree(self._root)
            return self._by_levels() if tree is None else self._matching(tree, self._segments)
        return self._by_levels()

    def _by_levels(self) -> list[Entry]:
        folders: Any = self._folders
        level, files = [_Directory(self._root)], list[Entry]()
        while level:
            has_trees = folders.lists_trees and all(each.depth >= len(self._steps) for each in level)
            if has_trees and not (self._sieve and len(level) <= _MOST_LISTED_APART):
                if self._sieve and not self._steps:
                    return self._without_sieve()
                trees = self._map(lambda directory: folders.tree(directory.path), level)
                listed = [(tree, list[_Directory]()) for tree in trees]
            else:
                listed = self._map(self._children, level)
            found = [file for own, _ in listed for file in own]
            files += self._matching(found, self._segments) if "**" in self._segments else found
            level = [directory for _, below in listed for directory in below]
            if self._sieve:
                if any(repeats_a_key(each.path[len(self._root) :]) for each in level):
                    return self._without_sieve()  # the inner value counts, so the outer one tells nothing
                level = self._sifted(level, self._sieve) or self._needed_anyway(bool(files), self._sieve)
        return files

    def _without_sieve(self) -> list[Entry]:
        self._sieve, self.unlisted = None, {}
        return self._by_levels()

    def _map(self, function: Callable[[_Directory], T], level: list[_Directory]) -> list[T]:
        return each_of(function, level, concurrently=isinstance(self._folders, RemoteFolders))

    def _children(self, parent: _Directory) -> tuple[list[Entry], list[_Directory]]:
        identity = self._folders.identity(parent.path) if parent.depth >= len(self._steps) else None
        if identity and identity in parent.ancestors:
            return [], []
        depth, ancestors = parent.depth + 1, (*parent.ancestors, identity)
        step = self._steps[parent.depth] if parent.depth < len(self._steps) else ""
        shows_hidden = step[:1] in ("_", ".")
        files, directories = [], []
        for child in self._folders.children(parent.path):
            name = child.name
            if (step and not fnmatchcase(name, step)) or (
                is_hidden(name, child.is_directory) and not shows_hidden
            ):
                continue
            if child.is_directory:
                directories.append(_Directory(child.path + "/", depth, ancestors))
            elif depth >= len(self._steps):
                files.append(child)
        return files, directories

    def _matching(self, files: list[Entry], segments: list[str]) -> list[Entry]:
        root = self._root.lstrip("/")
        return [
            file for file in files if _starts_like(file.path.lstrip("/")[len(root) :].split("/"), segments)
        ]

    def _sifted(self, level: list[_Directory], sieve: Sieve) -> list[_Directory]:
        keys = [hive_keys(directory.path[len(self._root) :]) for directory in level]
        self._key_names.update(*keys)
        kept = []
        for directory, own, is_kept in zip(level, keys, sieve.keeps(keys), strict=True):
            if is_kept:
                kept.append(directory)
            else:
                self.unlisted[directory] = own
        return kept

    def _needed_anyway(self, has_files: bool, sieve: Sieve) -> list[_Directory]:
        """Directories with values of a key deeper than the filter's; or one that may have a file."""
        names = set(filter(sieve.needs_all_values, self._key_names))
        needed = [directory for directory, keys in self.unlisted.items() if not names <= keys.keys()]
        if self.unlisted and not (needed or has_files):
            needed = [min(self.unlisted)]
        for directory in needed:
            del self.unlisted[directory]
        return needed


def _starts_like(names: list[str], segments: list[str]) -> bool:
    """Whether a path, or a directory above it, matches; `**` stands for any number of names."""
    if not segments:
        return True
    if segments[0] == "**":
        return any(_starts_like(names[skipped:], segments[1:]) for skipped in range(len(names)))
    return bool(names) and fnmatchcase(names[0], segments[0]) and _starts_like(names[1:], segments[1:])


def each_of(function: Callable[[Any], T], items: Sequence[Any], concurrently: bool) -> list[T]:
    """The function of each item, in order."""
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
