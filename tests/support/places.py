"""Files made on disk or in a store, and found again."""

from parquet_vec.files.discovery import find_files
from parquet_vec.stats import ReadStats


class Place:
    """A root to make files in. Each file holds its own relative path."""

    def __init__(self, root, put, options=None):
        self.root, self.put, self.options = root, put, options

    def make(self, *names):
        for name in names:
            self.put(name, name.encode())

    def find(self, source):
        urls = self.root + source if isinstance(source, str) else [self.root + name for name in source]
        return find_files(urls, None, self.options)

    def names(self, source):
        return [contents(found.source).decode() for found in self.find(source)]

    def keys(self, source):
        return [list(found.partition_values.items()) for found in self.find(source)]


def contents(source):
    return source.open().read(0, source.size, ReadStats())
