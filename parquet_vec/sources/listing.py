"""The files of a source as they were listed, and the footers that reads have needed so far."""

from __future__ import annotations

import os
from collections.abc import Sequence
from copy import copy
from typing import Any

from parquet_vec.column.parts import File
from parquet_vec.options import ReadOptions
from parquet_vec.sources.discovery import Found, find_some_files
from parquet_vec.sources.hive_paths import Keys
from parquet_vec.sources.partitions import HiveKeys
from parquet_vec.sources.walk import Sieve
from parquet_vec.storage.source import Source


class Listing:
    """Threads share it without a lock: two that need one thing at once both make it, and either will do."""

    _complete: Listing | None = None

    def __init__(self, source: Any, options: ReadOptions, sieve: Sieve | None = None) -> None:
        """Directories that the sieve rules out are left for `complete`."""
        self.options = options
        self.opened: dict[Source, File] = {}
        """Footers that were read with these options. No pages are kept."""
        self._take(*find_some_files(source, options.filesystem, options.storage_options, sieve))
        if self.unlisted:
            self._path = os.fsdecode(source)
            self._working_directory = None if self.found[0].source.is_remote else os.getcwd()

    def _take(self, found: list[Found], unlisted: Sequence[Keys]) -> None:
        self.found, self.unlisted = found, len(unlisted)
        keys = [each.keys for each in found]
        self.keys = HiveKeys(keys, unlisted) if unlisted or any(keys) else None
        for each in found if self.options.memory_map else ():
            each.source.is_mapped = True

    def complete(self) -> Listing:
        """The listing of all the directories."""
        if not self.unlisted:
            return self
        if self._complete is None:
            path, then = self._path, self._working_directory
            if then and then != os.getcwd() and not path.startswith(("~", "file:")):
                path = os.path.join(then, path)
            found, _ = find_some_files(path, self.options.filesystem, self.options.storage_options)
            known, complete = {each.source.name: each for each in self.found}, copy(self)
            complete.opened = self.opened
            complete._take([known.get(each.source.name, each) for each in found], ())
            vars(self).setdefault("_complete", complete)
        return vars(self)["_complete"]

    def __getstate__(self) -> dict[str, Any]:
        """The footers stay behind, but each source still knows the version that it has read."""
        return {**vars(self), "opened": {}}
