"""Keeps a dataset's files as they were listed, and the footers that its reads have needed so far."""

from __future__ import annotations

import os
from copy import copy
from typing import TYPE_CHECKING, Any

from parquet_vec.decode.row_groups import File
from parquet_vec.files.discovery import find_some_files
from parquet_vec.files.found_files import FoundFiles
from parquet_vec.format.footer import Footer
from parquet_vec.options import ReadOptions
from parquet_vec.storage.source import Source
from parquet_vec.system.platform import is_url

if TYPE_CHECKING:
    from parquet_vec.files.hive.partition_columns import HivePartitions
    from parquet_vec.files.lakehouse.table import TableColumns
    from parquet_vec.files.walk import DirectoryFilter


class Listing:
    """The files of a source, their partitions, and the footers that have been read.

    Threads share a listing without a lock. If two need the same thing at once, both make it, and either
    result will do.
    """

    table_columns: TableColumns | None = None
    """The columns of the Delta Lake or Iceberg table that the files belong to, if they do."""
    first_footer: Footer | None = None
    """The footer of the source's first file with rows, once a read has needed it."""
    _complete: Listing | None = None

    def __init__(
        self, source: Any, options: ReadOptions, directory_filter: DirectoryFilter | None = None
    ) -> None:
        """List a source. The directories that `directory_filter` rules out are left for `complete`."""
        self.options = options
        self.opened: dict[Source, File] = {}
        """The files whose footers have been read with these options. Their pages are not kept."""
        self._take(find_some_files(source, options.filesystem, options.storage_options, directory_filter))
        if self.unlisted:
            self._path = os.fsdecode(source)
            is_local = options.filesystem is None and not is_url(self._path)
            is_relative = is_local and not os.path.isabs(os.path.expanduser(self._path))
            self._working_directory = os.getcwd() if is_relative else None

    def _take(self, found: FoundFiles) -> None:
        found.are_mapped = self.options.memory_map
        self.found = found
        self.unlisted = len(found.unlisted)
        self.partitions: HivePartitions | None = None
        if found.unlisted or "=" in "".join(found.directories):
            from parquet_vec.files.hive import partition_columns

            self.partitions = partition_columns.HivePartitions(found.directories, found.unlisted)

    def set_directories(self, directories: list[str]) -> None:
        """Take each file's partition values from these `name=value` directories, and not from its path."""
        self.found.directories = directories
        self._take(self.found)

    @property
    def names(self) -> list[str]:
        """The paths or URLs of the files that have been listed."""
        return list(map(self.found.name, range(len(self.found))))

    @property
    def partitions_so_far(self) -> HivePartitions | None:
        """The partitions of the complete listing if that has been made, and else those of this one."""
        return (self._complete or self).partitions

    def complete(self) -> Listing:
        """Return a listing that includes the directories that were ruled out. It is made only once."""
        if not self.unlisted:
            return self
        if self._complete is None:
            path = self._path
            if self._working_directory and self._working_directory != os.getcwd():
                path = os.path.join(self._working_directory, path)
            found = find_some_files(path, self.options.filesystem, self.options.storage_options)
            complete = copy(self)
            complete.opened = self.opened
            complete._take(self.found.completed_by(found))
            vars(self).setdefault("_complete", complete)
        return vars(self)["_complete"]

    def __getstate__(self) -> dict[str, Any]:
        """Leave the footers out of a pickle. Each source still knows which version of its file was read."""
        return {**vars(self), "opened": {}, "first_footer": None}
