"""Hand-made files, in which any field can be odd or wrong.

column_file(leaf("x", "INT32", "optional"), Chunk([Page([1, None]), Page([3], version=2)], "SNAPPY"))
build_file([text("a"), leaf("b")], [[Chunk([Page(["x"])]), Chunk([Page([1])])]], footer={"num_rows": 0})
"""

import struct
from dataclasses import dataclass, field
from typing import NamedTuple

from tests.support import compact, encoders
from tests.support.pages import CODECS, ENCODINGS, DictionaryPage, override

TYPES = ["BOOLEAN", "INT32", "INT64", "INT96", "FLOAT", "DOUBLE", "BYTE_ARRAY", "FIXED_LEN_BYTE_ARRAY"]
REPETITIONS = ["required", "optional", "repeated"]
CONVERTED_TYPES = [
    "UTF8", "MAP", "MAP_KEY_VALUE", "LIST", "ENUM", "DECIMAL", "DATE", "TIME_MILLIS", "TIME_MICROS",
    "TIMESTAMP_MILLIS", "TIMESTAMP_MICROS", "UINT_8", "UINT_16", "UINT_32", "UINT_64", "INT_8", "INT_16",
    "INT_32", "INT_64", "JSON", "BSON", "INTERVAL",
]  # fmt: skip


class Node(NamedTuple):
    """A `SchemaElement` and its children."""

    element: dict
    children: tuple = ()


class Column(NamedTuple):
    """What the pages of a leaf need to know of it."""

    path: list
    type: str
    max_definition: int
    max_repetition: int


def _element(name, repetition, converted):
    number = None if converted is None else CONVERTED_TYPES.index(converted)
    return {"name": name, "repetition_type": REPETITIONS.index(repetition), "converted_type": number}


def leaf(name="x", type="INT32", repetition="required", converted=None, **element):
    """A leaf; `element` holds further fields, such as `type_length` or `logicalType`."""
    return Node(_element(name, repetition, converted) | {"type": TYPES.index(type)} | element)


def text(name="x", repetition="required"):
    """A leaf of UTF-8 text."""
    return leaf(name, "BYTE_ARRAY", repetition, "UTF8")


def group(name, children, repetition="required", converted=None, **element):
    """A group of nodes."""
    return Node(_element(name, repetition, converted) | {"num_children": len(children)} | element, children)


def list_of(name, item, repetition="optional"):
    """A list in the standard three levels."""
    return group(name, [group("list", [item], "repeated")], repetition, "LIST")


@dataclass
class Chunk:
    """A column chunk. The dicts hold overrides; for the indexes, `{}` writes a true one and None none."""

    pages: list
    codec: str = "UNCOMPRESSED"
    meta: dict = field(default_factory=dict)
    """Overrides of the `ColumnMetaData`, such as `{"statistics": statistics(values, "INT32")}`."""
    chunk: dict = field(default_factory=dict)
    offset_index: dict | None = None
    column_index: dict | None = None

    @property
    def data_pages(self):
        return [page for page in self.pages if not isinstance(page, DictionaryPage)]


def statistics(values, type):
    """True `Statistics` of the values, in Python's order and without NaN."""
    comparable = [value for value in values if value is not None and value == value]
    bounds = {"min_value": min(comparable), "max_value": max(comparable)} if comparable else {}
    prefix = 4 if type == "BYTE_ARRAY" else 0
    encoded = {name: encoders.plain([bound], type)[prefix:] for name, bound in bounds.items()}
    return encoded | {"null_count": sum(value is None for value in values)}


def column_file(node, *chunks, **options):
    """A file of one leaf, with a row group for each `Chunk` or list of pages."""
    return build_file([node], [[chunk] for chunk in chunks], **options)


def build_file(schema, row_groups, footer=None, row_group=None):
    """A file of the nodes in `schema`. A row group is a list of one `Chunk`, or list of pages, per leaf.

    `footer` overrides fields of the `FileMetaData`, and `row_group` those of every `RowGroup`.
    """
    out, columns = bytearray(b"PAR1"), list(_columns(schema, [], 0, 0))
    groups, indexes = [], []
    for given in row_groups:
        chunks = [chunk if isinstance(chunk, Chunk) else Chunk(chunk) for chunk in given]
        start = len(out)
        written = [_write_chunk(out, *pair, indexes) for pair in zip(chunks, columns, strict=True)]
        rows = sum(page.num_rows for page in chunks[0].data_pages) if chunks else 0
        groups.append({"columns": written, "total_byte_size": len(out) - start, "num_rows": rows})
    for fields, name, data in indexes:
        fields.setdefault(f"{name}_offset", len(out))
        fields.setdefault(f"{name}_length", len(data))
        out += data
    metadata = {
        "version": 2,
        "schema": [{"name": "schema", "num_children": len(schema)}, *_elements(schema)],
        "num_rows": sum(fields["num_rows"] for fields in groups),
        "row_groups": [override(fields, row_group or {}) for fields in groups],
        "created_by": "parquet-cpp-arrow version 27.0.0",  # a writer whose indexes are believed
        "column_orders": [{"TYPE_ORDER": {}} for _ in columns],
    }
    data = compact.encode("FileMetaData", override(metadata, footer or {}))
    return bytes(out) + data + struct.pack("<I", len(data)) + b"PAR1"


def _elements(nodes):
    for node in nodes:
        yield node.element
        yield from _elements(node.children)


def _columns(nodes, path, definition, repetition):
    for element, children in nodes:
        kind = REPETITIONS[element["repetition_type"]]
        inner = [*path, element["name"]]
        levels = definition + (kind != "required"), repetition + (kind == "repeated")
        if "type" in element:
            yield Column(inner, TYPES[element["type"]], *levels)
        yield from _columns(children, inner, *levels)


def _write_chunk(out, chunk, column, indexes):
    """Append the pages to `out` and the indexes to `indexes`, and return the `ColumnChunk`."""
    start, locations, row = len(out), [], 0
    for page in chunk.pages:
        data = page.to_bytes(column, chunk.codec)
        if not isinstance(page, DictionaryPage):
            locations.append({"offset": len(out), "compressed_page_size": len(data), "first_row_index": row})
            row += page.num_rows
        out += data
    growth = 0 if chunk.codec == "UNCOMPRESSED" else _uncompressed_size(chunk, column) - (len(out) - start)
    meta = {
        "type": TYPES.index(column.type),
        "encodings": sorted({ENCODINGS["RLE"], *(ENCODINGS[page.encoding] for page in chunk.pages)}),
        "path_in_schema": column.path,
        "codec": list(CODECS).index(chunk.codec),
        "num_values": sum(page.num_values for page in chunk.data_pages),
        "total_uncompressed_size": len(out) - start + growth,
        "total_compressed_size": len(out) - start,
        "data_page_offset": locations[0]["offset"] if locations else len(out),
        "dictionary_page_offset": start if len(locations) < len(chunk.pages) else None,
    }
    fields = override({"file_offset": 0, "meta_data": override(meta, chunk.meta)}, chunk.chunk)
    if chunk.column_index is not None:
        index = override(_column_index(chunk, column), chunk.column_index)
        indexes.append((fields, "column_index", compact.encode("ColumnIndex", index)))
    if chunk.offset_index is not None:
        index = override({"page_locations": locations}, chunk.offset_index)
        indexes.append((fields, "offset_index", compact.encode("OffsetIndex", index)))
    return fields


def _uncompressed_size(chunk, column):
    return sum(len(page.to_bytes(column, "UNCOMPRESSED")) for page in chunk.pages)


def _column_index(chunk, column):
    def values(page):
        indexed = page.encoding.endswith("DICTIONARY")
        return [chunk.pages[0].values[index] for index in page.present] if indexed else page.present

    bounds = [statistics(values(page), column.type) for page in chunk.data_pages]
    return {
        "null_pages": [not page.present for page in chunk.data_pages],
        "min_values": [page.get("min_value", b"") for page in bounds],
        "max_values": [page.get("max_value", b"") for page in bounds],
        "boundary_order": 0,
        "null_counts": [page.num_nulls for page in chunk.data_pages],
    }
