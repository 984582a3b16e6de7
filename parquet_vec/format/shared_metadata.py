"""The contents of a footer other than its row groups: the schema, the writer and the key-value metadata.

The files of one dataset have one schema, and building its fields costs more than reading a small file. So
footers that agree in these bytes share one `SharedMetadata`, and the last few are kept for later reads. The
ones that are kept hold no row groups and no data.
"""

from __future__ import annotations

import threading
from collections.abc import Sequence
from functools import lru_cache, partial
from typing import Any

from parquet_vec.errors import CorruptFileError, Limits, ParquetError
from parquet_vec.format import structs, thrift
from parquet_vec.format.schema.nesting import SchemaTree
from parquet_vec.format.schema.schema import Schema
from parquet_vec.format.schema.types import Field
from parquet_vec.format.structs import Empty, FileMetaData, RowGroup
from parquet_vec.format.thrift import Struct, field, list_of
from parquet_vec.format.writers.arrow_hints import ArrowHints
from parquet_vec.system.lazy import cached_property

_LARGEST_SHARED = 1 << 20  # metadata of more bytes than this is not kept for later reads


class ColumnOrder(Struct):
    type: Empty | None = field(1, Empty)
    total: Empty | None = field(2, Empty)


class _ColumnOrders(Struct):
    column_orders: Sequence[ColumnOrder] = field(7, list_of(ColumnOrder), ())


class _PerThread(threading.local):
    """Variants of `FileMetaData` in which each column chunk decodes to its position in the footer.

    A position comes from the decoder that is running, so each thread needs variants of its own.
    """

    def __init__(self) -> None:
        positions = list_of(thrift.per_thread.decoder.position_type())
        row_group = thrift.redeclared(RowGroup, columns=positions)
        self.whole = thrift.redeclared(FileMetaData, row_groups=list_of(row_group))
        self.without_schema = thrift.redeclared(self.whole, schema=None)


_per_thread = _PerThread()


def decode_row_groups(data: bytes) -> Sequence[Any]:
    """Decode a footer's row groups. Their `columns` are the positions of their chunks in `data`."""
    return thrift.decode(_per_thread.without_schema, data)[0].row_groups or ()


class SharedMetadata:
    """A footer's schema, writer and key-value metadata. It never changes, so footers may share it."""

    def __init__(
        self, data: bytes, limits: Limits, tree: SchemaTree | None = None, name: str | None = None
    ) -> None:
        """Decode a footer's bytes, which may or may not include its row groups.

        `tree` is the footer's schema, if that has been parsed before. `name` is the file that errors in a
        field will name. Metadata that several files share has no name.
        """
        parsed: structs.FileMetaData = thrift.decode(
            _per_thread.without_schema if tree else _per_thread.whole, data
        )[0]
        self.data = data
        self.tree = tree or SchemaTree(parsed.schema, limits)
        if parsed.row_groups is None:
            raise CorruptFileError("the footer has no list of row groups")
        self.row_groups: Sequence[Any] = parsed.row_groups
        self.has_encrypted_columns = parsed.encryption_algorithm is not None
        self.version = parsed.version
        self.created_by = parsed.created_by
        self.metadata = {entry.key: entry.value for entry in parsed.key_value_metadata}
        # The schema must not refer to this object: a cycle would keep its bytes until a collection.
        hints = ArrowHints(self.metadata, self.tree.names, self.created_by)
        build = partial(_build_field, self.tree, hints, name)
        self.schema = Schema.lazy(self.tree.names, build, self.metadata)

    @cached_property
    def column_orders(self) -> Sequence[ColumnOrder]:
        """The sort order of each leaf. If the list is damaged, this is a single unknown order."""
        try:
            return thrift.decode(_ColumnOrders, self.data)[0].column_orders
        except CorruptFileError:
            return [ColumnOrder()]


def _build_field(tree: SchemaTree, hints: ArrowHints, name: str | None, number: int) -> Field:
    try:
        return hints.apply(number, tree.field(number))
    except ParquetError as error:
        raise error.at(name) from None


def shared_metadata_of(
    head: bytes, tail: bytes, limits: Limits, like: SharedMetadata | None
) -> SharedMetadata:
    """Return the metadata of the footer `head + tail`, reusing earlier work where the bytes are the same.

    `head` ends with the schema, and `tail` is the rest, with an empty list of row groups. `like` is the
    metadata of a similar file. It is returned if it is identical, and lends its schema if only that is.
    """
    if like and like.data.startswith(head):
        is_same = len(like.data) == len(head) + len(tail) and like.data.endswith(tail)
        return like if is_same else SharedMetadata(head + tail, limits, like.tree)
    build = _recent_metadata if len(head) + len(tail) <= _LARGEST_SHARED else SharedMetadata
    return build(head + tail, limits)


_recent_metadata = lru_cache(maxsize=8)(SharedMetadata)
