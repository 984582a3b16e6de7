"""The files of a source, in order. Of thousands a read may need one, so until then each is only a path."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

from parquet_vec.storage.folders import Folders
from parquet_vec.storage.source import Source


class FoundFiles:
    """`directories` has each file's path between the root and its name, which is where its partition
    columns are."""

    unlisted: Sequence[str] = ()
    """Likewise, the directories that a filter has ruled out."""
    are_mapped = False

    def __init__(self) -> None:
        self.directories: list[str] = []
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
        located = map(directory_of, paths) if len(paths) == 1 else paths
        self.directories += [path[root_length : path.rfind("/") + 1] for path in located]
        return self

    def name(self, number: int) -> str:
        """What errors call a file."""
        folders, path = self._folders[number], self._paths[number]
        return folders.name_of(path) if folders else path

    def source(self, number: int) -> Source:
        """A file's source, which is the same each time."""
        source = self._sources.get(number)
        if source is None and (folders := self._folders[number]):
            source = self._sources.setdefault(number, folders.source(self._paths[number]))
        assert source is not None
        source.is_mapped = self.are_mapped
        return source

    def has_all_before(self, number: int) -> bool:
        """Whether no unlisted directory comes before a file."""
        return not self.unlisted or self._below_root(number) < min(self.unlisted)

    def completed_by(self, later: FoundFiles) -> FoundFiles:
        """These files, whatever has become of them, and a later listing's in the unlisted directories."""
        unlisted, found = set(self.unlisted), FoundFiles()
        places = [(self, number) for number in range(len(self))]
        for number, directory in enumerate(later.directories):
            if not unlisted.isdisjoint(accumulate(f"{name}/" for name in directory.split("/"))):
                places.append((later, number))
        places.sort(key=lambda place: place[0]._below_root(place[1]))
        for own, number in places:
            if own is self:  # its source knows the version that has been read
                found._sources[len(found)] = self.source(number)
            found._paths.append(own._paths[number])
            found._folders.append(own._folders[number])
            found.directories.append(own.directories[number])
        return found

    def __getstate__(self) -> dict[str, Any]:
        """A copy, since other threads may add sources meanwhile."""
        return {**vars(self), "_sources": self._sources.copy()}

    def _below_root(self, number: int) -> str:
        return self.directories[number] + self._paths[number].rpartition("/")[2]


def directory_of(path: str) -> str:
    """A path up to its last slash."""
    if path.startswith(("http://", "https://")):
        path = path.partition("?")[0]  # a signature has slashes and equals signs
    return path[: path.rfind("/") + 1]
