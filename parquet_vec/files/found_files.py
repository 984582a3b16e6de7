"""Holds the files of a source in order.

A read may need only one file of thousands, so each is just a path until its `Source` is asked for.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate
from typing import TYPE_CHECKING, Any

from parquet_vec.storage.source import Source

if TYPE_CHECKING:
    from parquet_vec.storage.folders import Folders


class FoundFiles:
    """The files of a source, which are known by their numbers in its order."""

    unlisted: Sequence[str] = ()
    """The directories below the root that a filter has ruled out, and that were therefore not listed."""
    are_mapped = False

    def __init__(self) -> None:
        self.directories: list[str] = []
        """Each file's path between the root and its name. Its partition values come from there."""
        self._paths: list[str] = []
        self._folders: list[Folders | None] = []
        self._sources: dict[int, Source] = {}

    def __len__(self) -> int:
        return len(self._paths)

    def add_source(self, source: Source) -> FoundFiles:
        """Add a file that has no partition columns."""
        self._sources[len(self._paths)] = source
        self._paths.append(source.name)
        self._folders.append(None)
        self.directories.append("")
        return self

    def add_paths(self, folders: Folders, paths: list[str], root_length: int) -> FoundFiles:
        """Add files whose paths start with a root of this length."""
        self._paths += paths
        self._folders += [folders] * len(paths)
        # Only a lone path can be an HTTP URL, whose query `directory_of` must drop.
        located = map(directory_of, paths) if len(paths) == 1 else paths
        self.directories += [path[root_length : path.rfind("/") + 1] for path in located]
        return self

    def name(self, number: int) -> str:
        """Return the name that error messages use for a file."""
        folders = self._folders[number]
        path = self._paths[number]
        return folders.name_of(path) if folders else path

    def source(self, number: int) -> Source:
        """Return a file's source, which is the same object each time."""
        source = self._sources.get(number)
        if source is None and (folders := self._folders[number]):
            source = self._sources.setdefault(number, folders.source(self._paths[number]))
        assert source is not None
        source.is_mapped = self.are_mapped
        return source

    def has_all_before(self, number: int) -> bool:
        """Return whether every file that sorts before this one has been listed."""
        return not self.unlisted or self._below_root(number) < min(self.unlisted)

    def completed_by(self, later: FoundFiles) -> FoundFiles:
        """Return these files, together with those that a later listing found in the unlisted directories.

        The directories that were listed the first time keep the files that they had then.
        """
        unlisted = set(self.unlisted)
        found = FoundFiles()
        pairs = [(self, number) for number in range(len(self))]
        for number, directory in enumerate(later.directories):
            if not unlisted.isdisjoint(accumulate(f"{name}/" for name in directory.split("/"))):
                pairs.append((later, number))
        pairs.sort(key=lambda pair: pair[0]._below_root(pair[1]))
        for origin, number in pairs:
            if origin is self:  # its source knows the version that has been read
                found._sources[len(found)] = self.source(number)
            found._paths.append(origin._paths[number])
            found._folders.append(origin._folders[number])
            found.directories.append(origin.directories[number])
        return found

    def __getstate__(self) -> dict[str, Any]:
        """Return a copy of the state, since other threads may add sources while it is pickled."""
        return {**vars(self), "_sources": self._sources.copy()}

    def _below_root(self, number: int) -> str:
        return self.directories[number] + self._paths[number].rpartition("/")[2]


def directory_of(path: str) -> str:
    """Return a path up to and including its last slash."""
    if path.startswith(("http://", "https://")):
        path = path.partition("?")[0]  # a signature has slashes and equals signs
    return path[: path.rfind("/") + 1]
