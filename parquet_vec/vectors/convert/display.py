"""Short previews of vectors and tables. A preview takes bounded work, however large the data is."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from html import escape
from typing import TYPE_CHECKING, Any

from parquet_vec.errors import ParquetError, printable
from parquet_vec.kernels.text.views import MAX_INLINE

if TYPE_CHECKING:
    from parquet_vec.vectors.base import ColumnVector

_ROWS = 10
_COLUMNS = 20
_PARTS = 4  # the items of a list, or the fields of a struct, that one cell shows
_DEPTH = 3  # the levels of nesting that one cell shows
_CELL_CHARACTERS = 36
_LINE_CHARACTERS = 120
_CELL_BYTES = 4 * (_CELL_CHARACTERS + 1)
_VARIANT_BYTES = 1 << 14
_MORE = "…"


def vector_text(vector: ColumnVector) -> str:
    """Return a vector's class, type and size, and then its first and last values."""
    return f"{_vector_title(vector)}\n[{', '.join(_cells(vector))}]"


def vector_html(vector: ColumnVector) -> str:
    """Return the preview of a vector as an HTML table."""
    return _html(_vector_title(vector), [_cells(vector)], 0)


def table_text(names: Sequence[str], vectors: Sequence[ColumnVector], num_rows: int) -> str:
    """Return a table's size, and then the first and last rows of the columns that fit on a line."""
    columns: list[list[str]] = []
    room = _LINE_CHARACTERS
    for column in _columns(names, vectors):
        width = max(map(len, column))
        room -= width + 2
        columns.append([cell.ljust(width) for cell in column] if room >= 0 else [_MORE] * len(column))
        if room < 0:
            break
    lines = ("  ".join(line).rstrip() for line in zip(*columns, strict=True))
    return "\n".join([_table_title(names, num_rows), *lines])


def table_html(names: Sequence[str], vectors: Sequence[ColumnVector], num_rows: int) -> str:
    """Return a table's size, and then the first and last rows of its first columns, as HTML."""
    return _html(_table_title(names, num_rows), list(_columns(names, vectors)), 2)


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _vector_title(vector: ColumnVector) -> str:
    nulls = f", {_count(vector.null_count, 'null')}" if vector.null_count else ""
    type_name = _clip(str(vector.type), _LINE_CHARACTERS)
    return f"{type(vector).__name__} of {type_name}: {_count(vector.size, 'row')}{nulls}"


def _table_title(names: Sequence[str], num_rows: int) -> str:
    return f"Table: {_count(num_rows, 'row')}, {_count(len(names), 'column')}"


def _columns(names: Sequence[str], vectors: Sequence[ColumnVector]) -> Iterable[list[str]]:
    """Yield the name, type and cells of each column that is shown."""
    for number, (name, vector) in enumerate(zip(names[: _COLUMNS + 1], vectors, strict=False)):
        column = [_clip(name), _clip(str(vector.type)), *_cells(vector)]
        yield column if number < _COLUMNS else [_MORE] * len(column)


def _html(title: str, columns: list[list[str]], heading_rows: int) -> str:
    def line(cells: Iterable[str], tag: str) -> str:
        return f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in cells)}</tr>"

    lines = list(zip(*columns, strict=True))
    head = "".join(line(cells, "th") for cells in lines[:heading_rows])
    body = "".join(line(cells, "td") for cells in lines[heading_rows:])
    # The classes keep notebooks from typesetting the text between two dollar signs.
    start = '<table class="tex2jax_ignore mathjax_ignore">'
    return f"{start}<caption>{escape(title)}</caption><thead>{head}</thead><tbody>{body}</tbody></table>"


def _clip(text: str, width: int = _CELL_CHARACTERS) -> str:
    shown = printable(text[: width + 1])
    return shown if len(shown) <= width else shown[: width - 1] + _MORE


def _cells(vector: ColumnVector) -> list[str]:
    size = vector.size
    half = _ROWS // 2
    shown = range(size) if size <= _ROWS else [*range(half), None, *range(size - half, size)]
    return [_MORE if row is None else _clip(_cell(vector, row, _DEPTH)) for row in shown]


def _cell(vector: Any, row: int, depth: int) -> str:
    type = vector.type
    validity = vector.validity
    if validity is not None and not validity[row >> 3] >> (row & 7) & 1:
        return "null"
    if type.dictionary:
        return _cell(vector.between(row, row + 1).expand(), 0, depth)
    if type.is_variant:
        return _variant_cell(vector.between(row, row + 1))
    if type.is_nested:
        return _nested_cell(vector, row, depth - 1) if depth else _MORE
    if type.is_text:
        return repr(_first_bytes(vector, row).decode(errors="ignore"))  # the cut may fall inside a character
    if type.kind == "binary":
        return repr(_first_bytes(vector, row))
    if type.kind == "fixed_binary":
        return repr(vector.values[row, :_CELL_BYTES].tobytes())
    return str(vector.values[row] if type.kind == "float" and type.bits == 32 else vector[row])


def _variant_cell(one_row: Any) -> str:
    try:
        return repr(one_row[0]) if _stored_size(one_row) <= _VARIANT_BYTES else _MORE
    except ParquetError:
        return "invalid"


def _stored_size(vector: Any) -> int:
    """Estimate the bytes of a vector's values. Past `_VARIANT_BYTES`, the estimate may be too low."""
    if vector.size > _VARIANT_BYTES:
        return vector.size
    if vector.type.is_nested:
        return sum(map(_stored_size, vector.fields if vector.type.kind == "struct" else [vector.items]))
    flat = vector.expand() if vector.type.dictionary else vector
    return flat.size + (int(flat.values.view("<i4")[:, 0].sum()) if hasattr(flat, "buffers") else 0)


def _nested_cell(vector: Any, row: int, depth: int) -> str:
    if vector.type.kind == "struct":
        count = len(vector.fields)
        fields = zip(vector.type.children[:_PARTS], vector.fields, strict=False)
        parts = [f"{_clip(child.name)}: {_cell(field, row, depth)}" for child, field in fields]
    else:
        items = range(vector.offsets[row], vector.offsets[row + 1])
        count = len(items)
        sides = vector.items.fields if vector.type.kind == "map" else [vector.items]
        parts = [": ".join(_cell(side, item, depth) for side in sides) for item in items[:_PARTS]]
    text = ", ".join(parts if count <= _PARTS else [*parts, _MORE])
    return f"[{text}]" if vector.type.kind == "list" else f"{{{text}}}"


def _first_bytes(vector: Any, row: int) -> bytes:
    view = vector.values[row]
    length, _, buffer, offset = view.view("<i4").tolist()
    data = view[4:] if length <= MAX_INLINE else vector.buffers[buffer][offset:]
    return data[: min(length, _CELL_BYTES)].tobytes()
