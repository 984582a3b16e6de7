"""What a footer says beside its row groups: the schema, the writer and the key-value metadata."""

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

_LARGEST_SHARED = 1 << 20


class ColumnOrder(Struct):
    type: Empty | None = field(1, Empty)
    total: Empty | None = field(2, Empty)


class _ColumnOrders(Struct):
    column_orders: Sequence[ColumnOrder] = field(7, list_of(ColumnOrder), ())


class _PerThread(threading.local):
    """The footer's struct, with each chunk as its position, which the thread's own decoder tells."""

    def __init__(self) -> None:
        positions = list_of(thrift.per_thread.decoder.position_type())
        row_group = thrift.redeclared(RowGroup, columns=positions)
        self.whole = thrift.redeclared(FileMetaData, row_groups=list_of(row_group))
        self.without_schema = thrift.redeclared(self.whole, schema=None)


_per_thread = _PerThread()


def decode_row_groups(data: bytes) -> Sequence[Any]:
    """A footer's row groups, whose `columns` are the positions of their chunks."""
    return thrift.decode(_per_thread.without_schema, data)[0].row_groups or ()


class SharedMetadata:
    """It never changes, so footers that differ only in their row groups share one."""

    def __init__(
        self, data: bytes, limits: Limits, tree: SchemaTree | None = None, name: str | None = None
    ) -> None:
        """`data` is a footer, with or without its row groups. `tree` is its schema, if that is known.

        Errors in its fields give the file's `name`, unless it is shared and so has none.
        """
        parsed: structs.FileMetaData = thrift.decode(
            _per_thread.without_schema if tree else _per_thread.whole, data
        )[0]
        self.data, self.tree = data, tree or SchemaTree(parsed.schema, limits)
        if parsed.row_groups is None:
            raise CorruptFileError("the footer has no list of row groups")
        self.row_groups: Sequence[Any] = parsed.row_groups
        self.has_encrypted_columns = parsed.encryption_algorithm is not None
        self.version, self.created_by = parsed.version, parsed.created_by
        self.metadata = {entry.key: entry.value for entry in parsed.key_value_metadata}
        # The schema must not refer to this object: a cycle would keep its bytes until a collection.
        hints = ArrowHints(self.metadata, self.tree.names, self.created_by)
        build = partial(_build_field, self.tree, hints, name)
        self.schema = Schema.lazy(self.tree.names, build, self.metadata)

    @cached_property
    def column_orders(self) -> Sequence[ColumnOrder]:
        """Each leaf's, or one that is unknown."""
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
    """The shared metadata of a footer that has `head` through its schema, and then `tail`, with no row
    groups.

    It is the one that it may be `like`, or a recent one, if the bytes are the same. Else it may share a tree.
    """
    if like and like.data.startswith(head):
        is_same = len(like.data) == len(head) + len(tail) and like.data.endswith(tail)
        return like if is_same else SharedMetadata(head + tail, limits, like.tree)
    build = _recent_metadata if len(head) + len(tail) <= _LARGEST_SHARED else SharedMetadata
    return build(head + tail, limits)


_recent_metadata = lru_cache(maxsize=8)(SharedMetadata)
