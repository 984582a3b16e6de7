"""A file's parsed footer, and excerpts of it that hold only some of its row groups."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from parquet_vec.errors import CorruptFileError, DecryptionError, Limits, ParquetError
from parquet_vec.format import thrift
from parquet_vec.format.footer_tables import FooterTables, scan_tables
from parquet_vec.format.schema.types import ColumnDescriptor
from parquet_vec.format.shared_metadata import SharedMetadata, decode_row_groups, shared_metadata_of
from parquet_vec.format.structs import ColumnChunk
from parquet_vec.format.thrift import Struct
from parquet_vec.kernels.tables import Chunk, RowGroup
from parquet_vec.kernels.thrift import STRUCT

MAGIC = b"PAR1"
Read = Callable[[int, int], bytes]
"""A function that takes an offset and a size, and returns those bytes of a file."""
ROW_LIMIT = 1 << 62
# Between the schema and the row groups lies the row count, which is not used: some writers leave it at zero.
_ROW_COUNT = re.compile(rb"\x16[\x80-\xff]*[\x00-\x7f]\x19")
_NO_ROW_COUNT = b"\x16\x00\x19"
_EMPTY_LIST = bytes([STRUCT])


class Footer:
    """A parsed footer. Its contents never change, so threads may share it."""

    decryption: Any = None
    """The `Decryption` that the file was opened with, if any."""
    _tables: FooterTables | None = None
    _row_groups: Sequence[Any] | None = None
    _positions_in_excerpt: dict[int, int] | None = None
    """For a footer made from an excerpt, maps a row group's number in the file to its position here."""

    def __init__(
        self,
        name: str,
        data: bytes,
        start: int,
        limits: Limits,
        is_for_reading: bool = False,
        like: Footer | None = None,
    ) -> None:
        """Parse the footer `data`, which lies at the offset `start` of the file `name`.

        With `is_for_reading`, a kernel scans the row groups at once. Without it no kernel runs until `tables`
        is used, so that inspecting a file does not load any.

        `like` is the footer of a similar file. A footer for reading reuses its schema if that is the same.
        """
        self.name = name
        self.data = data
        self.limits = limits
        self.start = start
        """The footer's offset in the file; no page reaches past it."""
        if is_for_reading:
            self._tables = scan_tables(data, start)
            shared_metadata = self._shared_metadata(self._tables, like)
        else:
            shared_metadata = SharedMetadata(data, limits, name=name)
            self._row_groups = shared_metadata.row_groups
        self.shared_metadata = shared_metadata
        self.schema = shared_metadata.schema
        self.metadata = shared_metadata.metadata
        self.leaf_count = shared_metadata.tree.leaf_count
        tables = self._tables
        if tables and 0 < tables.rows < ROW_LIMIT and tables.chunks_in_each == self.leaf_count:
            self.num_rows = tables.rows
            self.num_row_groups = len(tables.row_groups)
        else:
            self.num_rows = self._check_row_groups()
            self.num_row_groups = len(self.row_groups)
            if tables:
                self._check_tables(tables)

    def _shared_metadata(self, tables: FooterTables, like: Footer | None) -> SharedMetadata:
        """Return the footer's metadata without its row groups, so that similar files can share one object."""
        data = self.data
        schema_end = tables.schema_end
        groups_start = tables.groups_start
        groups_end = tables.groups_end
        if not (0 < schema_end < groups_start and _ROW_COUNT.fullmatch(data, schema_end, groups_start)):
            return SharedMetadata(data, self.limits)
        tail = b"".join([_NO_ROW_COUNT, _EMPTY_LIST, data[groups_end:]])
        return shared_metadata_of(
            data[:schema_end], tail, self.limits, like.shared_metadata if like else None
        )

    def _check_row_groups(self) -> int:
        """Check each row group's row count and number of chunks, and return the total of the rows."""
        for number, group in enumerate(self.row_groups):
            if group.num_rows < 0:
                raise CorruptFileError("the row count is missing or negative", row_group=number)
            if len(group.columns) != self.leaf_count and group.num_rows:
                problem = f"{len(group.columns)} column chunks, but the schema has {self.leaf_count} leaves"
                raise CorruptFileError(problem, row_group=number)
        rows = sum([group.num_rows for group in self.row_groups])
        if rows >= ROW_LIMIT:
            raise CorruptFileError(f"the row groups claim {rows:,} rows")
        return rows

    def _check_tables(self, tables: FooterTables) -> None:
        """Raise unless the scanned tables agree with the decoded structs, which are what has been checked.

        Kernels trust the tables. The two can differ if a damaged footer holds a Thrift field twice.
        """
        is_whole = tables.chunks_in_each == self.leaf_count or not tables.rows
        if not is_whole or (tables.rows, len(tables.row_groups)) != (self.num_rows, self.num_row_groups):
            raise CorruptFileError("the footer's lists of row groups or column chunks contradict each other")

    @property
    def created_by(self) -> str | None:
        """The name and version of the file's writer, if it gives them."""
        return self.shared_metadata.created_by

    @property
    def tables(self) -> FooterTables:
        """The row groups and column chunks as the tables that a read uses. They are scanned at first use."""
        if self._tables is None:
            try:
                tables = scan_tables(self.data, self.start)
                self._check_tables(tables)
            except ParquetError as error:
                raise error.at(self.name) from None
            # Threads that scan at once must agree, since a row group holds the address of its chunks.
            vars(self).setdefault("_tables", tables)
        return self._tables  # type: ignore[return-value]

    @property
    def row_groups(self) -> Sequence[Any]:
        """The row groups as structs, for inspection. Their `columns` are the positions of their chunks."""
        if self._row_groups is None:
            self._row_groups = decode_row_groups(self.data)
        return self._row_groups

    def has_row_group(self, number: int) -> bool:
        """Return whether the file's row group of this number is here. An excerpt's footer lacks some."""
        if self._positions_in_excerpt is None:
            return 0 <= number < self.num_row_groups
        return number in self._positions_in_excerpt

    def position_of(self, row_group: int) -> int:
        """Return a row group's position in this footer, which differs from its number only in an excerpt."""
        return row_group if self._positions_in_excerpt is None else self._positions_in_excerpt[row_group]

    def group_rows(self, row_group: int) -> int:
        """Return the number of rows in a row group."""
        if self._tables is None:
            return self.row_groups[row_group].num_rows
        return self._tables.row_groups.item(self.position_of(row_group), RowGroup.rows)

    def first_chunk(self, row_group: int) -> int:
        """Return the row of the chunk table at which a row group's chunks start."""
        row_groups, chunks = self.tables[:2]
        address = row_groups.item(self.position_of(row_group), RowGroup.chunks)
        return (address - row_groups.item(0, RowGroup.chunks)) // chunks.strides[0]

    def chunk_numbers(self, row_groups: Sequence[int], leaves: Sequence[int] | np.ndarray) -> np.ndarray:
        """Return the chunk table's row for each of these leaves in each of these row groups, as a matrix."""
        firsts = np.array(list(map(self.first_chunk, row_groups)), np.int64)
        return firsts[:, None] + np.asarray(leaves, np.int64)

    def chunk(self, row_group: int, leaf: int, struct: type[Struct] = ColumnChunk) -> Any:
        """Decode one column chunk's metadata into `struct`, which declares the fields that are wanted."""
        return thrift.decode(struct, self.data, self._position(row_group, leaf))[0]

    def _position(self, row_group: int, leaf: int) -> int:
        if self._tables is None:
            return self.row_groups[row_group].columns[leaf]
        return self._tables.chunks.item(self.first_chunk(row_group) + leaf, Chunk.position)

    @property
    def has_locked_chunks(self) -> bool:
        """Whether a read must first `unlock` its chunks."""
        return self.shared_metadata.has_encrypted_columns

    def cipher(self, row_group: int, leaf: int) -> Any:
        """Return the `ChunkCipher` of a chunk, or None unless it is encrypted and its key is available."""
        return self.chunk(row_group, leaf).meta_data.cipher

    def require_key(self, row_group: int, column: ColumnDescriptor) -> None:
        """Raise if a chunk is encrypted and its key is not available."""
        if self.chunk(row_group, column.index).crypto_metadata:
            raise DecryptionError.without_keys("the column").at(self.name, row_group, column.path)

    def unlock(self, row_groups: Sequence[int], columns: Sequence[ColumnDescriptor]) -> None:
        """Raise if any of these chunks is encrypted and its key is not available.

        The footer of an encrypted file overrides this, and also fills in those chunks' rows of the chunk
        table.
        """
        for row_group in row_groups:
            for column in columns:
                self.require_key(row_group, column)

    def column_order(self, leaf: int) -> str | None:
        """Return the order of a leaf's bounds: "type", "total", "unknown", or None if the file has none."""
        orders = self.shared_metadata.column_orders
        if len(orders) != self.leaf_count:
            return "unknown" if orders else None
        if orders[leaf].type:
            return "type"
        return "total" if orders[leaf].total else "unknown"

    def excerpts(self, groups: Sequence[Sequence[int]]) -> list[Excerpt]:
        """Return an excerpt of this footer for each list of row group numbers."""
        tables = self.tables
        data = self.data
        head, tail = data[: tables.groups_start], data[tables.groups_end :]
        starts = [*tables.row_groups[:, RowGroup.position].tolist(), tables.groups_end]
        first_rows = tables.row_groups[:, RowGroup.row_in_file].tolist()
        excerpts = []
        for numbers in groups:
            positions = list(map(self.position_of, numbers))
            structs = b"".join([data[starts[position] : starts[position + 1]] for position in positions])
            rows = [first_rows[position] for position in positions]
            excerpts.append(Excerpt(head, structs, tail, self.start, tuple(numbers), rows))
        return excerpts

    def without_keys(self) -> Footer:
        """Return this footer without the keys that decrypt its chunks."""
        return self if self.decryption is None else Footer(self.name, self.data, self.start, self.limits)

    def __reduce__(self) -> tuple[Any, ...]:
        return Footer, (self.name, self.data, self.start, self.limits)


class Excerpt(NamedTuple):
    """A footer's bytes, cut down to some row groups. Its cost does not grow with the file's other ones.

    `structs` holds the Thrift of those row groups. `head` and `tail` are the footer's bytes before and after
    its list of row groups.
    """

    head: bytes
    structs: bytes
    tail: bytes
    start: int
    row_groups: tuple[int, ...]
    first_rows: list[int]
    seal: Any = None
    """In an excerpt of an encrypted file: the `Seal` that decrypts `head`, `structs` and `tail`."""

    def footer(self, name: str, limits: Limits, make: Callable[..., Footer] = Footer) -> Footer:
        """Build a footer that has only these row groups, under the numbers that they have in the file."""
        data = b"".join([self.head, thrift.list_header(len(self.row_groups)), self.structs, self.tail])
        footer = make(name, data, self.start, limits, is_for_reading=True)
        footer._positions_in_excerpt = {number: position for position, number in enumerate(self.row_groups)}
        footer.tables.row_groups[:, RowGroup.number] = self.row_groups
        footer.tables.row_groups[:, RowGroup.row_in_file] = self.first_rows
        return footer
