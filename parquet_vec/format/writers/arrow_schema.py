"""The Arrow schema that a writer left under `ARROW:schema`, read one field at a time.

Slot numbers are those of Arrow's Message.fbs and Schema.fbs. An IPC reader would decode every field of a
wide file, give up on the whole schema for one unknown type, and take exponential time over fields that
share their children. Here the Parquet schema steers the walk, and every access is bounds-checked.
"""

from __future__ import annotations

import struct
from binascii import a2b_base64
from collections.abc import Mapping
from typing import Any

from flatbuffers.number_types import (
    BoolFlags,
    Int16Flags,
    Int32Flags,
    SOffsetTFlags,
    Uint8Flags,
    UOffsetTFlags,
    VOffsetTFlags,
)
from flatbuffers.table import Table

from parquet_vec.format.schema.schema import dotted_prefixes
from parquet_vec.format.schema.types import Field
from parquet_vec.system.lazy import cached_property

KEY = b"ARROW:schema"
BROKEN = (struct.error, TypeError, ValueError)
"""The exceptions that reading a damaged schema can raise."""
_ENUM_KEY = b"_PL_ENUM"
TYPE_KEYS = (b"ARROW:extension:", _ENUM_KEY)
"""Prefixes of the metadata keys that give a field another type: an extension type, or a Polars enum."""

# These are members of Arrow's `Type` union.
INT = 2
DECIMAL = 7
TIMESTAMP = 10
LIST = 12
STRUCT = 13
FIXED_SIZE_LIST = 16
MAP = 17
DURATION = 18
DATE = 8
TIME = 9
LARGE_BINARY = 19
LARGE_UTF8 = 20
LARGE_LIST = 21
BINARY_VIEW = 23
UTF8_VIEW = 24
LIST_VIEW = 25
LARGE_LIST_VIEW = 26
_NESTED_KINDS = {STRUCT: "struct", MAP: "map"} | dict.fromkeys(
    (LIST, LARGE_LIST, FIXED_SIZE_LIST, LIST_VIEW, LARGE_LIST_VIEW), "list"
)
_UNITS = dict(enumerate(("s", "ms", "us", "ns")))
_CONTINUATION = b"\xff\xff\xff\xff"
_read_reference = UOffsetTFlags.packer_type.unpack_from
_read_distance = SOffsetTFlags.packer_type.unpack_from
_read_offset = VOffsetTFlags.packer_type.unpack_from


class _Node(Table):
    """A flatbuffer table, read by slot number."""

    def __init__(self, data: bytes, position: int) -> None:
        self.Bytes = data
        self.Pos = position

    # The library's versions of these three make extra calls to check types, at several times the cost.
    def Get(self, flags: Any, position: int) -> Any:
        return flags.packer_type.unpack_from(self.Bytes, position)[0]

    def Indirect(self, position: int) -> int:
        return position + _read_reference(self.Bytes, position)[0]

    def Offset(self, place: int) -> int:
        data = self.Bytes
        vtable = self.Pos - _read_distance(data, self.Pos)[0]
        return _read_offset(data, vtable + place)[0] if place < _read_offset(data, vtable)[0] else 0

    def number(self, slot: int, flags: Any, default: int = 0) -> int:
        offset = self.Offset(4 + 2 * slot)
        return self.Get(flags, self.Pos + offset) if offset else default

    def string(self, slot: int) -> bytes:
        offset = self.Offset(4 + 2 * slot)
        return self.String(self.Pos + offset) if offset else b""

    def node(self, slot: int) -> _Node:
        offset = self.Offset(4 + 2 * slot)
        if not offset:
            raise ValueError("a table is missing")
        return _Node(self.Bytes, self.Indirect(self.Pos + offset))

    def entries(self, slot: int) -> range:
        """Return the positions of the references in a flatbuffer vector of tables."""
        offset = self.Offset(4 + 2 * slot)
        if not offset:
            return range(0)
        start = self.Vector(offset)
        return range(start, start + 4 * self.VectorLen(offset), 4)


class StoredField(_Node):
    """One field of the embedded Arrow schema. Any member may raise one of `BROKEN`."""

    @property
    def name(self) -> str:
        """The field's name."""
        return self.string(0).decode()

    @property
    def type_id(self) -> int:
        """The member of Arrow's `Type` union; for a dictionary, that of its values."""
        return self.number(2, Uint8Flags)

    @property
    def is_dictionary(self) -> bool:
        """Whether the field was dictionary-encoded."""
        return self.Offset(4 + 2 * 4) != 0

    @property
    def is_ordered(self) -> bool:
        """Whether a dictionary's order had a meaning."""
        return bool(self.node(4).number(2, BoolFlags))

    @property
    def time_zone(self) -> str:
        """A timestamp's zone, or an empty string."""
        return self.node(3).string(1).decode()

    @property
    def unit(self) -> str | None:
        """The unit of a timestamp, a time or a duration, or None if it is unknown."""
        default = 0 if self.type_id == TIMESTAMP else 1
        return _UNITS.get(self.node(3).number(0, Int16Flags, default))

    @property
    def is_date64(self) -> bool:
        """Whether the field is a date that is counted in milliseconds."""
        return self.type_id == DATE and self.node(3).number(0, Int16Flags, 1) == 1

    @property
    def list_size(self) -> int:
        """The items in each row of a fixed-size list."""
        return self.node(3).number(0, Int32Flags)

    @property
    def decimal_bits(self) -> int:
        """The width of a decimal."""
        return self.node(3).number(2, Int32Flags, 128)

    @property
    def integer(self) -> tuple[int, bool]:
        """An integer's width, and whether it is signed."""
        details = self.node(3)
        return details.number(0, Int32Flags), bool(details.number(1, BoolFlags))

    @property
    def keys_sorted(self) -> bool:
        """Whether a map's keys were sorted."""
        return bool(self.node(3).number(0, BoolFlags))

    def children_for(self, field: Field) -> list[StoredField] | None:
        """Return the stored counterpart of each child of a nested field, or None if the shapes differ."""
        entries = self.entries(5)
        if _NESTED_KINDS.get(self.type_id) != field.type.kind or len(entries) != len(field.type.children):
            return None
        return [StoredField(self.Bytes, self.Indirect(entry)) for entry in entries]


class StoredSchema:
    """The embedded Arrow schema. The constructor and any method may raise one of `BROKEN`."""

    def __init__(self, metadata: Mapping[bytes, bytes]) -> None:
        self.data = a2b_base64(metadata.get(KEY) or b"")
        start = 8 if self.data.startswith(_CONTINUATION) else 4
        root = _Node(self.data, start)
        self._schema = _Node(self.data, root.Indirect(start)).node(2)
        self._entries = self._schema.entries(1)
        self._children: dict[int, dict[str, StoredField]] = {}
        # Strings can be shared, so a few bytes could stand for any amount of metadata.
        self._allowance = 8 * len(self.data)

    def __len__(self) -> int:
        return len(self._entries)

    @property
    def may_have_types(self) -> bool:
        """False if no field has one of the `TYPE_KEYS`. This searches the bytes, and walks no fields."""
        return any(key in self.data for key in TYPE_KEYS)

    @property
    def may_have_enums(self) -> bool:
        """False if no field is a Polars enum, whose metadata lists its labels."""
        return _ENUM_KEY in self.data

    def field(self, number: int) -> StoredField:
        """Return the top-level field at a position."""
        return StoredField(self.data, self._schema.Indirect(self._entries[number]))

    def find(self, field: Field) -> StoredField | None:
        """Return the counterpart of a result's column, which may be a struct's field under a dotted name."""
        leaf = next(field.leaves(), None)
        if leaf is not None and leaf.index < len(self):
            guess = self.field(leaf.index)  # in a flat file this is right, and spares indexing all the names
            if guess.name == field.name:
                return guess
        return self._by_name.get(field.name) or self._below(self._by_name, field.name)

    def metadata(self, field: StoredField) -> dict[bytes, bytes]:
        """Return a field's key-value metadata."""
        pairs = (_Node(self.data, field.Indirect(entry)) for entry in field.entries(6))
        return {self._spend(pair.string(0)): self._spend(pair.string(1)) for pair in pairs}

    @cached_property
    def _by_name(self) -> dict[str, StoredField]:
        return self._named(self._entries)

    def _named(self, entries: range) -> dict[str, StoredField]:
        fields = (StoredField(self.data, self._schema.Indirect(entry)) for entry in entries)
        return {self._spend(field.string(0)).decode(): field for field in fields}

    def _below(self, fields: dict[str, StoredField], path: str) -> StoredField | None:
        for name in dotted_prefixes(path):
            if (parent := fields.get(name)) and parent.type_id == STRUCT:
                if parent.Pos not in self._children:
                    self._children[parent.Pos] = self._named(parent.entries(5))
                children = self._children[parent.Pos]
                rest = path[len(name) + 1 :]
                if found := children.get(rest) or self._below(children, rest):
                    return found
        return None

    def _spend(self, text: bytes) -> bytes:
        """Count a string against the allowance of text, and return it."""
        self._allowance -= len(text) + 1
        if self._allowance < 0:
            raise ValueError("the schema holds more text than it has bytes")
        return text
