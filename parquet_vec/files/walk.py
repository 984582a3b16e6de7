"""Finds the files below a directory, a level at a time, and leaves out what a glob or a filter does."""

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
    """What a filter needs of a listing."""

    def keeps(self, directories: HivePartitions) -> np.ndarray:
        """Whether each directory, by its partition columns, may have matching rows."""

    def needs_all_values(self, name: str) -> bool:
        """Whether the read has a column whose type follows from all the values of this partition column."""

    def needs_first_file(self, partitions: Iterable[str]) -> bool:
        """Whether it takes the footer of the source's first file to tell what these partition columns
        mean."""


class Walk:
    """The files below `root` that match a glob's `segments`, and those in directories that match.

    fsspec's own `glob` would take a directory that it cannot list for an empty one.
    """

    def __init__(
        self, folders: Folders, root: str, segments: list[str], directory_filter: DirectoryFilter | None
    ) -> None:
        self._folders, self._root, self._segments, self._directory_filter = (
            folders,
            root,
            segments,
            directory_filter,
        )
        self._steps = segments[: segments.index("**")] if "**" in segments else segments
        """The segments that each match one level."""
        self._partition_names: set[str] = set()
        self._partitions_of_all_unlisted: set[str] = set()
        self.unlisted: list[str] = []
        """The directories that the directory filter has ruled out."""

    def files(self) -> list[str]:
        """The files, in no order. There is one, if the source has any, even if the directory filter keeps
        none."""
        folders, shows_hidden = self._folders, any(step[0] in "_." for step in self._steps)
        if (
            isinstance(folders, RemoteFolders)
            and (self._directory_filter or self._steps)
            and not shows_hidden
        ):
            tree = folders.small_tree(self._root)
            return self._by_levels() if tree is None else self._matching(tree)
        return self._by_levels()

    def _by_levels(self) -> list[str]:
        folders: Any = self._folders
        level, files, is_remote = [self._root], list[str](), isinstance(folders, RemoteFolders)
        while level:
            has_trees = folders.lists_trees and all(self._depth(each) >= len(self._steps) for each in level)
            if has_trees and not (self._directory_filter and len(level) <= _MOST_LISTED_APART):
                if self._directory_filter and not self._steps:
                    return self._without_directory_filter()
                listed = [(tree, list[str]()) for tree in each_of(folders.tree, level, is_remote)]
            else:
                listed = each_of(
                    self._matching_children if self._steps else folders.children, level, is_remote
                )
            found = [file for own, _ in listed for file in own]
            files += self._matching(found) if "**" in self._segments else found
            level = [directory for _, below in listed for directory in below]
            if folders.links:
                level = [directory for directory in level if not self._closes_a_circle(directory)]
            if self._directory_filter:
                partitions = HivePartitions(self._below_root(level))
                self._partition_names.update(partitions.names)
                if partitions.names:
                    level = self._set_aside(level, partitions, ~self._directory_filter.keeps(partitions))
                level = level or self._needed_anyway(files, self._directory_filter)
        return files

    def _without_directory_filter(self) -> list[str]:
        self._directory_filter, self.unlisted = None, []
        return self._by_levels()

    def _below_root(self, paths: list[str]) -> list[str]:
        # Stores differ on a slash at the start.
        start = len(self._root) - self._root.startswith("/") + bool(paths and paths[0].startswith("/"))
        return [path[start:] for path in paths]

    def _depth(self, directory: str) -> int:
        return self._below_root([directory])[0].count("/")

    def _matching_children(self, parent: str) -> tuple[list[str], list[str]]:
        """A hidden name matches only a segment that starts like one."""
        if (depth := self._depth(parent)) >= len(self._steps):
            return self._folders.children(parent)
        step = self._steps[depth]
        files, directories = (
            [path for path in paths if fnmatchcase(base_name(path), step)]
            for paths in self._folders.children(parent, shows_hidden=step[0] in "_.")
        )
        return files if depth + 1 == len(self._steps) else [], directories

    def _matching(self, files: list[str]) -> list[str]:
        return list(
            compress(
                files, (_starts_like(path.split("/"), self._segments) for path in self._below_root(files))
            )
        )

    def _closes_a_circle(self, directory: str) -> bool:
        """Whether a link has led back to a directory above this one, within what the steps have matched."""
        names = directory[len(self._root) :].split("/")
        chain = list(accumulate((f"{name}/" for name in names[:-1]), initial=self._root))[len(self._steps) :]
        if self._folders.links.isdisjoint(chain):
            return False
        *above, own = (os.stat(path or ".") for path in chain)
        # Some of Windows' drives number every file 0.
        return bool(own.st_ino) and any(os.path.samestat(own, other) for other in above)

    def _set_aside(
        self, directories: list[str], partitions: HivePartitions, is_unlisted: np.ndarray
    ) -> list[str]:
        """Return the others."""
        if is_unlisted.any():
            own = {name for name in partitions.names if ABSENT not in partitions.codes[name][is_unlisted]}
            self._partitions_of_all_unlisted = (
                self._partitions_of_all_unlisted & own if self.unlisted else own
            )
            self.unlisted += compress(directories, is_unlisted.tolist())
        return list(compress(directories, (~is_unlisted).tolist()))

    def _needed_anyway(self, files: list[str], directory_filter: DirectoryFilter) -> list[str]:
        """Directories with values of a partition column deeper than the filter's, and one that may have
        the first file."""
        names = list(
            filter(
                directory_filter.needs_all_values, self._partition_names - self._partitions_of_all_unlisted
            )
        )
        lacks_file = not files
        if files and self.unlisted and directory_filter.needs_first_file(self._partition_names):
            lacks_file = min(self.unlisted) < min(files)
        if not (names or lacks_file):
            return []
        directories, self.unlisted = sorted(self.unlisted), []
        partitions, is_spared = (
            HivePartitions(self._below_root(directories)),
            np.ones(len(directories), np.bool_),
        )
        for name in names:
            is_spared &= partitions.codes.get(name, ABSENT) != ABSENT
        if lacks_file and is_spared.all():
            is_spared[:1] = False
        return self._set_aside(directories, partitions, is_spared)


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
        return list(map(function, items))
    from parquet_vec.storage.remote.source import CONCURRENT_REQUESTS

    crew, jobs = Crew(CONCURRENT_REQUESTS), []
    try:
        jobs += [crew.start(partial(function, item)) for item in items]
        return [job.result() for job in jobs]
    finally:
        jobs.clear()  # after an error, those that have not begun never do
        crew.close()
