"""VARIANT values and files, by a slow and obvious encoder that follows the specification."""

import datetime as dt
import struct
import uuid
from decimal import Decimal

import pyarrow as pa

from tests.support.writers import write

_EPOCH, _MICROSECOND = dt.datetime(1970, 1, 1), dt.timedelta(microseconds=1)
_EXTENSION = {"ARROW:extension:name": "arrow.parquet.variant", "ARROW:extension:metadata": ""}
_SHREDDED_AS = {
    int: pa.int64(), float: pa.float64(), str: pa.string(), bytes: pa.binary(), bool: pa.bool_(),
    dt.date: pa.date32(),
}  # fmt: skip


def _packed(numbers, width):
    return b"".join(number.to_bytes(width, "little") for number in numbers)


def _width(largest, least):
    return max((largest.bit_length() + 7) // 8, least)


def _offsets(parts):
    return [sum(map(len, parts[:count])) for count in range(len(parts) + 1)]


def names_in(value):
    """The keys at any depth, each once, in the order met."""
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    own = list(value) if isinstance(value, dict) else []
    return list(dict.fromkeys(own + [name for item in items for name in names_in(item)]))


def metadata(names, width=1):
    parts = [name.encode() for name in names]
    width = _width(max(len(parts), sum(map(len, parts))), width)
    return bytes([1 | width - 1 << 6]) + _packed([len(parts), *_offsets(parts)], width) + b"".join(parts)


def _primitive(id, payload=b""):
    return bytes([id << 2]) + payload


def _signed(first_id, number, widths, prefix=b""):
    step = next(
        step for step, width in enumerate(widths) if -1 << 8 * width - 1 <= number < 1 << 8 * width - 1
    )
    return _primitive(first_id + step, prefix + number.to_bytes(widths[step], "little", signed=True))


def encode(value, names, width=1):
    """With a `width` above 1, the long forms are used, and an object's values lie in reverse."""
    match value:
        case None | bool():
            return _primitive({None: 0, True: 1, False: 2}[value])
        case int():
            return _signed(3, value, [1, 2, 4, 8])
        case float():
            return _primitive(7, struct.pack("<d", value))
        case Decimal():
            sign, digits, exponent = value.as_tuple()
            return _signed(8, int(Decimal((sign, digits, 0))), [4, 8, 16], bytes([-exponent]))
        case dt.datetime():
            return _signed(
                12 if value.tzinfo else 13, (value.replace(tzinfo=None) - _EPOCH) // _MICROSECOND, [8]
            )
        case dt.date():
            return _signed(11, (value - _EPOCH.date()).days, [4])
        case dt.time():
            return _signed(17, (dt.datetime.combine(_EPOCH, value) - _EPOCH) // _MICROSECOND, [8])
        case uuid.UUID():
            return _primitive(20, value.bytes)
        case bytes():
            return _primitive(15, _packed([len(value)], 4) + value)
        case str() if width == 1 and len(value.encode()) < 64:
            return bytes([1 | len(value.encode()) << 2]) + value.encode()
        case str():
            return _primitive(16, _packed([len(value.encode())], 4) + value.encode())
    keys = sorted(value) if isinstance(value, dict) else range(len(value))
    parts = [encode(value[key], names, width) for key in keys]
    is_large, offsets = len(parts) > 255 or width > 1, _offsets(parts)
    count, offset_width = _packed([len(parts)], 4 if is_large else 1), _width(offsets[-1], width)
    if isinstance(value, list):
        header = 3 | offset_width - 1 << 2 | is_large << 4
        return bytes([header]) + count + _packed(offsets, offset_width) + b"".join(parts)
    if width > 1:
        offsets, parts = [offsets[-1] - after for after in offsets[1:]] + offsets[-1:], parts[::-1]
    id_width = _width(len(names), width)
    header = 2 | offset_width - 1 << 2 | id_width - 1 << 4 | is_large << 6
    ids = _packed(map(names.index, keys), id_width)
    return bytes([header]) + count + ids + _packed(offsets, offset_width) + b"".join(parts)


def _group_type(shape):
    """A shape is None, a Python class, a list of one shape, or a dict of shapes."""
    if isinstance(shape, dict):
        typed = pa.struct([pa.field(name, _group_type(inner), False) for name, inner in shape.items()])
    elif isinstance(shape, list):
        typed = pa.list_(pa.field("element", _group_type(shape[0]), False))
    else:
        typed = _SHREDDED_AS.get(shape)
    return pa.struct([("value", pa.binary()), *([] if typed is None else [("typed_value", typed)])])


def _shred(value, shape, names, width):
    if isinstance(shape, dict) and isinstance(value, dict):
        rest = {key: item for key, item in value.items() if key not in shape}
        typed = {key: _shred(value[key], shape[key], names, width) if key in value else {} for key in shape}
        return {"value": encode(rest, names, width) if rest else None, "typed_value": typed}
    if isinstance(shape, list) and isinstance(value, list):
        return {"typed_value": [_shred(item, shape[0], names, width) for item in value]}
    return {"typed_value": value} if type(value) is shape else {"value": encode(value, names, width)}


def stored_rows(values, shape=None, width=1):
    """Each value as its stored fields. An Ellipsis is a null row, and None a variant's own null."""
    return [
        None if value is ... else {"metadata": metadata(names, width), **_shred(value, shape, names, width)}
        for value, names in zip(values, map(names_in, values), strict=True)
    ]


def variant_field(shape=None, name="v"):
    fields = [pa.field("metadata", pa.binary(), False), *_group_type(shape)]
    return pa.field(name, pa.struct(fields), metadata=_EXTENSION)


def stored_file(rows, shape=None, **options):
    """A file, by pyarrow, whose column "v" has these stored fields."""
    return write(pa.table({"v": rows}, pa.schema([variant_field(shape)])), **options)


def variant_file(values, shape=None, width=1, **options):
    return stored_file(stored_rows(values, shape, width), shape, **options)
