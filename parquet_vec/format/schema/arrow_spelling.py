"""Types as pyarrow prints them. pyarrow hashes that text, so a type that equals one of its own must too."""

from __future__ import annotations

from typing import Any

_FLOATS = {16: "halffloat", 32: "float", 64: "double"}
_MOST_DIGITS_IN_128_BITS = 38


def arrow_spelling(type: Any) -> str:
    """The text of the pyarrow type that a `DataType` equals, with pyarrow's default names for items."""
    if type.dictionary:
        values = arrow_spelling(type.as_values())
        return f"dictionary<values={values}, indices=int32, ordered={type.ordered:d}>"
    match type.kind:
        case "int" | "uint":
            return f"{type.kind}{type.bits}" if type.bits <= 64 else "decimal128(38, 0)"
        case "float":
            return _FLOATS[type.bits]
        case "decimal":
            is_wide = type.bits > 128 or type.precision > _MOST_DIGITS_IN_128_BITS
            return f"decimal{256 if is_wide else 128}({type.precision}, {type.scale})"
        case "date":
            return "date32[day]"
        case "time":
            return f"time{type.bits}[{type.unit}]"
        case "timestamp" | "duration":
            return f"{type.kind}[{type.unit}, tz={type.tz}]" if type.tz else f"{type.kind}[{type.unit}]"
        case "fixed_binary" | "interval":
            return f"fixed_size_binary[{type.length}]"
        case "json" | "uuid":
            return f"extension<arrow.{type.kind}>"
        case "list":
            item = _field_spelling("item", type.children[0])
            return f"list<{item}>" if type.length is None else f"fixed_size_list<{item}>[{type.length}]"
        case "map":
            return f"map<{', '.join(arrow_spelling(part.type) for part in type.children[0].type.children)}>"
        case "struct":
            return f"struct<{', '.join(_field_spelling(child.name, child) for child in type.children)}>"
    return type.kind


def _field_spelling(name: str, field: Any) -> str:
    return f"{name}: {arrow_spelling(field.type)}{'' if field.nullable else ' not null'}"
