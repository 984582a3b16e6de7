"""Finds the files below a directory, a level at a time, skipping what a glob or a filter rules out."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Sequence
from fnmatch import fnmatchcase
from functools import partial
from itertools import accumulate, compress
from typing import Any, Protocol, TypeVar

import numpy as np

from parquet_vec.files.hive.partition_columns import HivePartitions
from parquet_vec.files.hive.paths import ABSENT
from parquet_vec.storage.folders import Folders, RemoteFolders, base_name
from parquet_vec.system.threads import Crew

T = TypeVar("T")

_MOST_LISTED_APART = 8  # for more directories, a store that lists whole trees does so in fewer requests


class DirectoryFilter(Protocol):
    """Tells a walk which directories a read can leave unlisted."""

    def keeps(self, directories: HivePartitions) -> np.ndarray:
        """Return, for each directory, whether its partition values allow rows that match."""

    def needs_all_values(self, name: str) -> bool:
        """Return whether the read infers a partition column's type, which takes all of its values."""

    def needs_first_file(self, partitions: Iterable[str]) -> bool:
        """Return whether the source's first footer is needed to interpret these partition columns."""


class Walk:
    """A search for the files below `root` that match a glob's `segments`, or are in directories that do.

    fsspec's own `glob` is not used, because it takes a directory that it cannot list for an empty one.
    """

    def __init__(
        self, folders: Folders, root: str, segments: list[str], directory_filter: DirectoryFilter | None
    ) -> None:
        self._folders = folders
        self._root = root
        self._segments = segments
        self._directory_filter = directory_filter
        self._steps = segments[: segments.index("**")] if "**" in segments else segments
        """The glob's segments before any `**`. Each of them matches exactly one level."""
        self._partition_names: set[str] = set()
        """The partition names that have been met in any directory."""
        self._partitions_of_all_unlisted: set[str] = set()
        """The partition names that are in the path of every unlisted directory."""
        self.unlisted: list[str] = []
        """The directories that the directory filter has ruled out."""

    def files(self) -> list[str]:
        """Return the files, in no order.

        If the source has any file, at least one is returned, even if the filter keeps no directory. An empty
        result takes its columns from that file.
        """
        is_selective = self._directory_filter or self._steps
        shows_hidden = any(step[0] in "_." for step in self._steps)
        if isinstance(self._folders, RemoteFolders) and is_selective and not shows_hidden:
            # S3 lists up to 1,000 objects in one request. Past that, going down by levels is cheaper.
            tree = self._folders.small_tree(self._root)
            if tree is not None:
                return self._matching(tree)
        return self._by_levels()

    def _by_levels(self) -> list[str]:
        """Return the files, listing all the directories of one depth before any of the next."""
        folders: Any = self._folders
        is_remote = isinstance(folders, RemoteFolders)
        files: list[str] = []
        level = [self._root]
        listed: list[tuple[list[str], list[str]]]
        while level:
            if not self._prefers_trees(level):
                list_children = self._matching_children if self._steps else folders.children
                listed = each_of(list_children, level, is_remote)
            elif self._directory_filter and not self._steps:
                return self._without_directory_filter()
            else:
                listed = [(tree, []) for tree in each_of(folders.tree, level, is_remote)]
            found = [file for own_files, _ in listed for file in own_files]
            files += self._matching(found) if "**" in self._segments else found
            level = [directory for _, below in listed for directory in below]
            if folders.links:
                level = [directory for directory in level if not self._closes_a_circle(directory)]
            if self._directory_filter:
                level = self._kept_by(self._directory_filter, level)
                level = level or self._needed_anyway(files, self._directory_filter)
        return files

    def _prefers_trees(self, level: list[str]) -> bool:
        """Return whether to list everything below some directories at once, and not only their children."""
        if not self._folders.lists_trees:
            return False
        if self._directory_filter and len(level) <= _MOST_LISTED_APART:
            return False
        return all(self._depth(directory) >= len(self._steps) for directory in level)

    def _kept_by(self, directory_filter: DirectoryFilter, level: list[str]) -> list[str]:
        """Return the directories that a filter keeps, and set the others aside."""
        partitions = HivePartitions(self._below_root(level))
        self._partition_names.update(partitions.names)
        if not partitions.names:
            return level
        return self._set_aside(level, partitions, ~directory_filter.keeps(partitions))

    def _without_directory_filter(self) -> list[str]:
        """Start again and list the whole tree, since the filter keeps too much to save any requests."""
        self._directory_filter = None
        self.unlisted = []
        return self._by_levels()

    def _below_root(self, paths: list[str]) -> list[str]:
        # A store may list paths with a slash at the start though the root has none, or the reverse.
        start = len(self._root.removeprefix("/"))
        if paths and paths[0].startswith("/"):
            start += 1
        return [path[start:] for path in paths]

    def _depth(self, directory: str) -> int:
        return self._below_root([directory])[0].count("/")

    def _matching_children(self, parent: str) -> tuple[list[str], list[str]]:
        """Return the files and directories in `parent` that match the glob's segment for their depth.

        A hidden name matches only a segment that itself starts with `_` or `.`.
        """
        depth = self._depth(parent)
        if depth >= len(self._steps):
            return self._folders.children(parent)
        step = self._steps[depth]
        files, directories = self._folders.children(parent, shows_hidden=step[0] in "_.")
        directories = [path for path in directories if fnmatchcase(base_name(path), step)]
        if depth + 1 < len(self._steps):  # only the last step can match a file
            return [], directories
        return [path for path in files if fnmatchcase(base_name(path), step)], directories

    def _matching(self, files: list[str]) -> list[str]:
        """Return the files that match the glob, or that are in a directory that does."""
        matches = (_starts_like(path.split("/"), self._segments) for path in self._below_root(files))
        return list(compress(files, matches))

    def _closes_a_circle(self, directory: str) -> bool:
        """Return whether a link has led back to a directory above this one, so that the walk would never end.

        The levels that the glob's steps match are left out, since there are only so many of them.
        """
        names = directory[len(self._root) :].split("/")
        chain = list(accumulate((f"{name}/" for name in names[:-1]), initial=self._root))[len(self._steps) :]
        if self._folders.links.isdisjoint(chain):
            return False
        *above, innermost = (os.stat(path or ".") for path in chain)
        # Some of Windows' drives number every file 0.
        return bool(innermost.st_ino) and any(os.path.samestat(innermost, other) for other in above)

    def _set_aside(
        self, directories: list[str], partitions: HivePartitions, is_unlisted: np.ndarray
    ) -> list[str]:
        """Add the directories that `is_unlisted` marks to `unlisted`, and return the others."""
        if is_unlisted.any():
            shared = {name for name in partitions.names if ABSENT not in partitions.codes[name][is_unlisted]}
            if self.unlisted:
                shared &= self._partitions_of_all_unlisted
            self._partitions_of_all_unlisted = shared
            self.unlisted += compress(directories, is_unlisted.tolist())
        return list(compress(directories, (~is_unlisted).tolist()))

    def _needed_anyway(self, files: list[str], directory_filter: DirectoryFilter) -> list[str]:
        """Take back, and return, the ruled-out directories that must be listed all the same.

        Some may hide values of a deeper partition column whose type is inferred from all its values. One may
        hold the source's first file.
        """
        with_unseen_values = self._partition_names - self._partitions_of_all_unlisted
        names = list(filter(directory_filter.needs_all_values, with_unseen_values))
        lacks_file = not files
        if files and self.unlisted and directory_filter.needs_first_file(self._partition_names):
            lacks_file = min(self.unlisted) < min(files)
        if not (names or lacks_file):
            return []
        directories = sorted(self.unlisted)
        if not names:
            self.unlisted = directories[1:]
            return directories[:1]
        self.unlisted = []
        partitions = HivePartitions(self._below_root(directories))
        is_spared = np.ones(len(directories), np.bool_)
        for name in names:
            is_spared &= partitions.codes.get(name, ABSENT) != ABSENT
        if lacks_file and is_spared.all():
            is_spared[:1] = False
        return self._set_aside(directories, partitions, is_spared)


def _starts_like(names: list[str], segments: list[str]) -> bool:
    """Return whether a path, or a directory above it, matches a glob. `**` stands for any number of names."""
    if not segments:
        return True
    if segments[0] == "**":
        return any(_starts_like(names[skipped:], segments[1:]) for skipped in range(len(names)))
    return bool(names) and fnmatchcase(names[0], segments[0]) and _starts_like(names[1:], segments[1:])


def each_of(function: Callable[[Any], T], items: Sequence[Any], concurrently: bool) -> list[T]:
    """Return the result of a function for each item, in order, using threads if `concurrently` is set."""
    if not concurrently or len(items) < 2:
        return list(map(function, items))
    from parquet_vec.storage.remote.stores import CONCURRENT_REQUESTS

    crew = Crew(CONCURRENT_REQUESTS)
    jobs = []
    try:
        jobs += [crew.start(partial(function, item)) for item in items]
        return [job.result() for job in jobs]
    finally:
        jobs.clear()  # after an error, this cancels the jobs that have not begun
        crew.close()
