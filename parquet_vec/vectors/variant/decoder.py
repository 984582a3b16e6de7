"""Encoded VARIANT values as Python objects. The grammar is in `kernels/variant/encoding.py`."""

from __future__ import annotations

import struct
from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

from parquet_vec.errors import LimitExceededError
from parquet_vec.kernels.variant import encoding
from parquet_vec.kernels.variant.encoding import (
    BINARY,
    DECIMAL4,
    DECIMAL16,
    INT8,
    INT64,
    PAYLOAD_BYTES,
    STRING,
)
from parquet_vec.vectors.base import ColumnVector
from parquet_vec.vectors.layout import from_bytes
from parquet_vec.vectors.variant.primitives import TYPES, decimal_type, fault_error

MAX_DEPTH = 200
"""The deepest nesting of objects and arrays allowed. Python recurses to print, compare or pickle them."""
Convert = Callable[[ColumnVector], list[Any]]
_CONSTANTS = None, True, False
_CODES = {2: "H", 4: "I"}


def _numbers(data: bytes, start: int, count: int, width: int) -> Sequence[int]:
    """Read `count` unsigned little-endian integers of `width` bytes each."""
    if width == 1:
        return data[start : start + count]
    if width in _CODES:
        return struct.unpack_from(f"<{count}{_CODES[width]}", data, start)
    return [int.from_bytes(data[at : at + 3], "little") for at in range(start, start + 3 * count, 3)]


def _text(data: bytes) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError:
        raise fault_error(encoding.NOT_UTF8) from None


def read_names(metadata: bytes | None) -> list[str]:
    """Parse a variant's metadata into the names that its field ids stand for."""
    if not metadata:
        raise fault_error(encoding.BAD_METADATA)
    if metadata[0] & 15 != encoding.VERSION:
        raise fault_error(encoding.NEWER_VERSION)
    width = (metadata[0] >> 6) + 1
    count = int.from_bytes(metadata[1 : 1 + width], "little")
    if not count and len(metadata) > width:  # the specification's own examples leave out the one offset
        return []
    start = 1 + (count + 2) * width
    if start > len(metadata):
        raise fault_error(encoding.BAD_METADATA)
    offsets = list(_numbers(metadata, 1 + width, count + 1, width))
    if offsets != sorted(offsets) or start + offsets[-1] > len(metadata):
        raise fault_error(encoding.BAD_METADATA)
    return [_text(metadata[start + first : start + after]) for first, after in pairwise(offsets)]


class Decoder:
    """Decodes VARIANT values into the containers that it is given.

    Nulls, booleans, integers and text are set at once. Other primitives wait for `finish`, which converts
    those of each type as one vector, so that they become the same objects as a column of that type gives.
    """

    def __init__(self) -> None:
        self._put_off: dict[tuple[int, int], list[tuple[Any, Any, bytes]]] = defaultdict(list)

    def decode(self, data: bytes, names: list[str], container: Any, key: Any) -> None:
        """Decode one value into `container[key]`, either now or in `finish`."""
        if not data:
            raise fault_error(encoding.CUT_SHORT)
        self._fill(container, [(key, 0, len(data))], data, 0, names, 0)

    def _fill(
        self, container: Any, extents: Any, data: bytes, base: int, names: list[str], depth: int
    ) -> None:
        """Decode values into a container.

        `extents` has each value's key or index in the container, and its start and end relative to `base`.
        The bytes of two values never overlap.
        """
        for key, start, end in extents:
            if start >= end:
                raise fault_error(encoding.BAD_OFFSET)
            start += base + 1  # past the header byte
            end += base
            header = data[start - 1]
            if header & 2:  # an object or an array
                if depth == MAX_DEPTH:
                    raise LimitExceededError(f"a VARIANT is more than {MAX_DEPTH} objects and arrays deep")
                container[key], inner, values = _open(data, start, end, names)
                self._fill(container[key], inner, data, values, names, depth + 1)
                continue
            if header & 1:  # a short string, whose length is in its header
                type = STRING
                after = start + (header >> 2)
            elif (type := header >> 2) >= len(PAYLOAD_BYTES):
                raise fault_error(encoding.NEWER_TYPE)
            elif BINARY <= type <= STRING:
                start += 4
                after = start + int.from_bytes(data[start - 4 : start], "little")
            else:
                after = start + PAYLOAD_BYTES[type]
            if after > end:
                raise fault_error(encoding.CUT_SHORT)
            if type == STRING:
                container[key] = _text(data[start:after])
            elif type < INT8:
                container[key] = _CONSTANTS[type]
            elif type <= INT64:
                container[key] = int.from_bytes(data[start:after], "little", signed=True)
            elif DECIMAL4 <= type <= DECIMAL16:
                self._put_off[type, data[start]].append((container, key, data[start + 1 : after]))
            else:
                self._put_off[type, 0].append((container, key, data[start:after]))

    def finish(self, convert: Convert) -> None:
        """Set the values that were put off."""
        for (id, scale), entries in self._put_off.items():
            if scale > encoding.MAX_SCALE:
                raise fault_error(encoding.BAD_SCALE)
            type = TYPES.get(id) or decimal_type(scale, 8 * (PAYLOAD_BYTES[id] - 1))
            values = convert(from_bytes([payload for _, _, payload in entries], type))
            for (container, key, _), value in zip(entries, values, strict=True):
                container[key] = value


def _open(data: bytes, start: int, end: int, names: list[str]) -> tuple[Any, Any, int]:
    """Parse the object or array whose header byte lies just before `start`.

    Return a container of Nones for it, the places of its values as `_fill` takes them, and their base.
    """
    header = data[start - 1]
    is_object = not header & 1
    width = (header >> 2 & 3) + 1
    id_width = (header >> 4 & 3) + 1 if is_object else 0
    is_large = header & (64 if is_object else 16)
    ids = start + (4 if is_large else 1)
    count = int.from_bytes(data[start:ids], "little")
    values = ids + count * id_width + (count + 1) * width
    if values > end:
        raise fault_error(encoding.CUT_SHORT)
    offsets = list(_numbers(data, ids + count * id_width, count + 1, width))
    ascending = sorted(offsets)
    ends = offsets[1:]
    if values + offsets[-1] > end:
        raise fault_error(encoding.CUT_SHORT)
    if offsets != ascending:
        # An object's values may be in any order, but must not share bytes. If they could, a few bytes
        # would be able to stand for any number of objects.
        following = dict(pairwise(ascending))
        if not is_object or len(set(offsets)) <= count or offsets[-1] != ascending[-1]:
            raise fault_error(encoding.BAD_OFFSET)
        ends = [following[offset] for offset in offsets[:-1]]
    if not is_object:
        return [None] * count, zip(range(count), offsets, ends, strict=False), values
    try:
        blank = dict.fromkeys([names[id] for id in _numbers(data, ids, count, id_width)])
    except IndexError:
        raise fault_error(encoding.BAD_ID) from None
    if len(blank) < count:
        raise fault_error(encoding.REPEATED_NAME)
    return blank, zip(blank, offsets, ends, strict=False), values
