"""Adapts a `pyarrow.fs` filesystem to the few fsspec calls that a `Store` makes."""

from __future__ import annotations

from typing import Any

from pyarrow.fs import FileSelector, FileType


class ArrowFilesystem:
    """A pyarrow filesystem with fsspec's method names.

    fsspec has such a wrapper too, but fsspec may not be installed, and its wrapper takes `?` and `#` in a
    file's name for parts of a URL.
    """

    protocol = "pyarrow"
    async_impl = False

    def __init__(self, filesystem: Any) -> None:
        self._filesystem = filesystem
        self.storage_options: dict[str, Any] = {}

    def unstrip_protocol(self, path: str) -> str:
        """Return the path unchanged, so that error messages spell it as the user did."""
        return path

    def invalidate_cache(self, path: str | None = None) -> None:
        """Do nothing, since pyarrow keeps no listings."""

    def _parent(self, path: str) -> str:
        return path.rpartition("/")[0]

    def info(self, path: str) -> dict[str, Any]:
        """Return a path's type, size and modification time."""
        return _details(self._filesystem.get_file_info(path))

    def ls(self, path: str, detail: bool = True) -> list[dict[str, Any]]:
        """Return the details of each file and directory that is directly in a directory."""
        return list(map(_details, self._listing(path, recursive=False)))

    def find(self, path: str, detail: bool = True) -> dict[str, dict[str, Any]]:
        """Return the details of the files at any depth in a directory, by path."""
        return {info.path: _details(info) for info in self._listing(path, recursive=True) if info.is_file}

    def _listing(self, path: str, recursive: bool) -> list[Any]:
        listing = self._filesystem.get_file_info(FileSelector(path.rstrip("/") or path, recursive=recursive))
        return list(listing)

    def cat_file(self, path: str, start: int, end: int) -> bytes:
        """Return a range of a file's bytes."""
        with self._filesystem.open_input_file(path) as file:
            file.seek(min(start, file.size()))  # the file may have been replaced by a shorter one
            return file.read(end - start)


def _details(info: Any) -> dict[str, Any]:
    if info.type == FileType.NotFound:
        raise FileNotFoundError(info.path)
    kind = "directory" if info.type == FileType.Directory else "file"
    return {"name": info.path, "type": kind, "size": info.size, "mtime": info.mtime_ns}
