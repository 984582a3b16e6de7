"""The files of a source, in order. Of thousands a read may need one, so until then each is only a path."""

from __future__ import annotations

from collections.abc import Sequence

from parquet_vec.storage.folders import Folders
from parquet_vec.storage.source import Source


class FoundFiles:
    """`directories` has each file's path between the root and its name, which is where its Hive keys are."""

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
        """Add a file that has no Hive keys."""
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

    def take_sources(self, other: FoundFiles) -> None:
        """Use the sources that an earlier listing of the same path has made, which know their versions."""
        known = {other._paths[number]: source for number, source in list(other._sources.items())}
        self._sources = {number: known[path] for number, path in enumerate(self._paths) if path in known}


def directory_of(path: str) -> str:
    """A path up to its last slash."""
    if path.startswith(("http://", "https://")):
        path = path.partition("?")[0]  # a signature has slashes and equals signs
    return path[: path.rfind("/") + 1]
