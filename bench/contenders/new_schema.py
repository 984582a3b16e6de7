"""Reads of a schema that the process has never seen: before each, every column gets a new name."""

import os
import secrets
from base64 import b64decode, b64encode
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import pyarrow.parquet as pq

from bench.contenders.selective import compared, value_at
from bench.model import Entry

TAG = "TAG00000"
"""The end of every column's name in a file that is to be renamed."""
_TAIL_BYTES = 8


class _Footer:
    """A file's footer. A new tag is as long as the old, so nothing in it moves."""

    def __init__(self, path: Path) -> None:
        metadata = pq.read_metadata(path)
        self._path, self._arrow_schema = path, metadata.metadata[b"ARROW:schema"]
        with path.open("rb") as file:
            self._start = file.seek(-_TAIL_BYTES - metadata.serialized_size, os.SEEK_END)
            self._around = file.read().split(self._arrow_schema)

    def retag(self, tag: str) -> None:
        def renamed(part: bytes) -> bytes:
            return part.replace(TAG.encode(), tag.encode())

        arrow_schema = b64encode(renamed(b64decode(self._arrow_schema)))
        with self._path.open("r+b") as file:
            file.seek(self._start)
            file.write(arrow_schema.join(map(renamed, self._around)))


def _renaming(path: Path, entries_for: Callable[[str], list[Entry]]) -> list[Entry]:
    footers = [_Footer(file) for file in (path.iterdir() if path.is_dir() else [path])]
    current = entries_for(TAG)

    def rename() -> None:
        tag = secrets.token_hex(len(TAG) // 2)
        for footer in footers:
            footer.retag(tag)
        current[:] = entries_for(tag)

    return [
        replace(entry, run=lambda number=number: current[number].run(), prepare=rename)
        for number, entry in enumerate(current)
    ]


def new_schema(path: Path, *, threads: int, contenders: Callable[..., list[Entry]]) -> list[Entry]:
    """Contenders that name no column. The file, or each file of the directory, is changed in place."""
    return _renaming(path, lambda tag: contenders(path, threads=threads))


def lookup_in_new_schema(path: Path, *, threads: int, column: str, op: str, quantile: float) -> list[Entry]:
    """As `selective.filtered`, on a column that is renamed with the others."""
    entries = partial(compared, path, threads, op=op, value=value_at(path, column, quantile))
    return _renaming(path, lambda tag: entries(column=column.replace(TAG, tag)))
