"""Turns the locations in a table's log into sources."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from parquet_vec.options import ReadOptions
from parquet_vec.storage.source import FileSource, Source
from parquet_vec.system.platform import is_url

if TYPE_CHECKING:
    from parquet_vec.storage.remote.stores import Store

# Hadoop writes `file:/data`. On Windows, the slash before a drive belongs to the URL.
_FILE_SCHEME = re.compile(r"\Afile:(//(localhost)?)?(/(?=[A-Za-z]:))?")


def plain_location(location: str) -> str:
    """Return a location without its scheme if that is `file`. Nothing in it is unescaped."""
    return _FILE_SCHEME.sub("", location)


class Locator:
    """Makes the sources of one table's files.

    A remote file is reached as the caller's `filesystem` or `storage_options` say. If there are none,
    `own_filesystem` takes its URL, and returns the table's own filesystem and the path within that.
    """

    def __init__(self, options: ReadOptions, own_filesystem: Callable[[str], tuple[Any, str]]) -> None:
        self._options = options
        self._own_filesystem = own_filesystem
        self._stores: dict[int, tuple[Any, Store]] = {}
        """By each filesystem's `id`, that filesystem, which must stay alive, and its store."""

    def source(self, location: str, size: int | None) -> Source:
        """Return the source of a path or a URL. A store is asked for the file's size only if it is None."""
        options = self._options
        location = plain_location(location)
        if options.filesystem is None and not is_url(location):
            return FileSource(location)
        from parquet_vec.storage.remote.locations import resolve, store_for
        from parquet_vec.storage.remote.redaction import redact
        from parquet_vec.storage.remote.source import RemoteSource

        if options.filesystem is None and options.storage_options is None:
            given, path = self._own_filesystem(location)
        else:
            given = options.filesystem
            path = location
        filesystem, path = resolve(path, given, options.storage_options)
        if filesystem is None:
            return FileSource(path)
        if id(filesystem) not in self._stores:
            self._stores[id(filesystem)] = filesystem, store_for(filesystem)
        source = RemoteSource(self._stores[id(filesystem)][1], path, {"size": size})
        source.name = redact(location)  # The table's own filesystem may know only a relative path.
        return source
