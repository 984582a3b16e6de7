"""Scans a footer's row groups and column chunks into tables, without a Python object for each."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from parquet_vec.errors import CorruptFileError
from parquet_vec.format import scanning, thrift
from parquet_vec.kernels.runtime import faults
from parquet_vec.kernels.tables import Chunk, RowGroup
from parquet_vec.kernels.thrift import scan_footer

_USUAL_CHUNK_BYTES = 40
_USUAL_GROUP_BYTES = 256
_FEWEST_BYTES = 4  # no real row group or chunk is described in fewer
_ONE_ROW_GROUP = b"\x49\x1c\x19"  # the start of such a footer, up to the header of its list of chunks


class FooterTables(NamedTuple):
    """A table of a footer's row groups, a table of their chunks, and what else the scanner found.

    The last three members are positions in the footer's bytes.
    """

    row_groups: np.ndarray
    chunks: np.ndarray
    rows: int
    chunks_in_each: int
    has_empty_groups: int
    schema_end: int
    groups_start: int
    groups_end: int


def scan_tables(data: bytes, start: int) -> FooterTables:
    """Scan a footer that lies at the offset `start` of its file.

    The tables' sizes are guessed from the footer's. If they are too small, a second scan has the true counts.
    """
    groups = len(data) // _USUAL_GROUP_BYTES + 1
    chunks = len(data) // _USUAL_CHUNK_BYTES + 1
    while True:
        row_group_table = RowGroup.empty(groups)
        chunk_table = Chunk.empty(chunks)
        status, groups, chunks, *found = scan_footer(
            data, scanning.FOOTER, start, row_group_table, chunk_table
        )
        if status < 0:
            is_short = faults.explain(status)[0] == faults.CUT_SHORT
            problem = "the bytes end too early" if is_short else "an unknown type, or too deep"
            raise CorruptFileError(f"FileMetaData is not valid Thrift ({problem})")
        if groups <= len(row_group_table) and chunks <= len(chunk_table):
            return FooterTables(row_group_table[:groups], chunk_table[:chunks], *found)
        if groups + chunks > len(data) // _FEWEST_BYTES:
            raise CorruptFileError("the footer's row groups and column chunks are empty")
        groups += 1
        chunks += 1


def scan_chunks(structs: Sequence[bytes]) -> tuple[bytes, np.ndarray]:
    """Wrap serialized `ColumnChunk`s in a footer of one row group, and return it and its chunk table."""
    data = b"".join([_ONE_ROW_GROUP, thrift.list_header(len(structs)), *structs, b"\0\0"])
    chunks = scan_tables(data, 0).chunks
    if len(chunks) != len(structs):
        raise CorruptFileError("the column chunks' metadata is not valid Thrift")
    return data, chunks
