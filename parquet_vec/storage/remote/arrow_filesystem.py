"""A `pyarrow.fs` filesystem, behind the few calls of fsspec's that a store makes."""

from __future__ import annotations

from typing import Any

from pyarrow.fs import FileSelector, FileType


class ArrowFilesystem:
    """It needs no fsspec, whose own wrapper also takes `?` and `#` in a name for parts of a URL."""

    protocol, async_impl = "pyarrow", False

    def __init__(self, filesystem: Any) -> None:
        self._filesystem = filesystem
        self.storage_options: dict[str, Any] = {}

    def unstrip_protocol(self, path: str) -> str:
        """What errors call a path: what the user does."""
        return path

    def invalidate_cache(self, path: str | None = None) -> None:
        """pyarrow keeps no listings."""

    def _parent(self, path: str) -> str:
        return path.rpartition("/")[0]

    def info(self, path: str) -> dict[str, Any]:
        """A path's details."""
        return _details(self._filesystem.get_file_info(path))

    def ls(self, path: str, detail: bool = True) -> list[dict[str, Any]]:
        """The details of what is directly in a directory."""
        return list(map(_details, self._listing(path, recursive=False)))

    def find(self, path: str, detail: bool = True) -> dict[str, dict[str, Any]]:
        """The details of the files at any depth in a directory, by path."""
        return {info.path: _details(info) for info in self._listing(path, recursive=True) if info.is_file}

    def _listing(self, path: str, recursive: bool) -> list[Any]:
        listing = self._filesystem.get_file_info(FileSelector(path.rstrip("/") or path, recursive=recursive))
        return list(listing)

    def cat_file(self, path: str, start: int, end: int) -> bytes:
        """A range of a file."""
        with self._filesystem.open_input_file(path) as file:
            file.seek(start)
            return file.read(end - start)


def _details(info: Any) -> dict[str, Any]:
    if info.type == FileType.NotFound:
        raise FileNotFoundError(info.path)
    kind = "directory" if info.type == FileType.Directory else "file"
    return {"name": info.path, "type": kind, "size": info.size, "mtime": info.mtime_ns}
