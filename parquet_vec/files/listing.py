"""The files of a source as they were listed, and the footers that reads have needed so far."""

from __future__ import annotations

import os
from copy import copy
from typing import Any

from parquet_vec.decode.row_groups import File
from parquet_vec.files.discovery import find_some_files
from parquet_vec.files.found_files import FoundFiles
from parquet_vec.files.hive.partition_columns import HivePartitions
from parquet_vec.files.walk import DirectoryFilter
from parquet_vec.options import ReadOptions
from parquet_vec.storage.source import Source
from parquet_vec.system.platform import is_url


class Listing:
    """Threads share it without a lock: two that need one thing at once both make it, and either will do."""

    _complete: Listing | None = None

    def __init__(
        self, source: Any, options: ReadOptions, directory_filter: DirectoryFilter | None = None
    ) -> None:
        """Directories that the directory filter rules out are left for `complete`."""
        self.options = options
        self.opened: dict[Source, File] = {}
        """Footers that were read with these options. No pages are kept."""
        self._take(find_some_files(source, options.filesystem, options.storage_options, directory_filter))
        if self.unlisted:
            self._path = path = os.fsdecode(source)
            is_relative = options.filesystem is None and not (
                is_url(path) or os.path.isabs(os.path.expanduser(path))
            )
            self._working_directory = os.getcwd() if is_relative else None

    def _take(self, found: FoundFiles) -> None:
        self.found, self.unlisted, found.are_mapped = found, len(found.unlisted), self.options.memory_map
        has_partitions = found.unlisted or "=" in "".join(found.directories)
        self.partitions = HivePartitions(found.directories, found.unlisted) if has_partitions else None

    @property
    def partitions_so_far(self) -> HivePartitions | None:
        """The partition columns of all the directories if those have been listed by now, and else
        `partitions`."""
        return (self._complete or self).partitions

    def complete(self) -> Listing:
        """The listing of all the directories."""
        if not self.unlisted:
            return self
        if self._complete is None:
            path, then = self._path, self._working_directory
            path = os.path.join(then, path) if then and then != os.getcwd() else path
            found = find_some_files(path, self.options.filesystem, self.options.storage_options)
            complete = copy(self)
            complete.opened = self.opened
            complete._take(self.found.completed_by(found))
            vars(self).setdefault("_complete", complete)
        return vars(self)["_complete"]

    def __getstate__(self) -> dict[str, Any]:
        """The footers stay behind, but each source still knows the version that it has read."""
        return {**vars(self), "opened": {}}
