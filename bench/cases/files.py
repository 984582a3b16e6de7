"""The files that several suites share."""

from itertools import product
from typing import Any

from bench.data.columns import Column
from bench.data.files import Random, Tpch

MILLION = 1_000_000
UNCOMPRESSED = {"compression": "none"}
PLAIN = {"use_dictionary": False}
LINEITEM = Tpch()
MIXED = {
    "id": Column("sequence"),
    "amount": Column("double", 0.1),
    "count": Column("int32"),
    "time": Column("timestamp"),
    "flag": Column("bool"),
    "city": Column("labels-100", 0.1),
    "note": Column("text"),
}


def single(kind: str, nulls: float | None = 0.0, rows: int = 2 * MILLION, **options: Any) -> Random:
    """One uncompressed column, "x"."""
    return Random({"x": Column(kind, nulls)}, rows, UNCOMPRESSED | options)


def shaped(**shape: int) -> Random:
    """Three uncompressed columns, in pages or row groups of some size."""
    columns = {name: MIXED[name] for name in ("id", "amount", "city")}
    return Random(columns, MILLION, UNCOMPRESSED | {"use_dictionary": ["city"]} | shape)


TINY_GROUPS = shaped(row_group_size=500)
TINY_FILES = Random(MIXED, 200_000, files=800, exact=True)
WIDE = Random({f"c{n}": Column("double") for n in range(3000)}, 2000, {"row_group_size": 500})


def classic_twelve(rows: int, row_group_size: int) -> dict[str, Random]:
    """int32 and text, plain and dictionary, at three levels of nulls, in V2 pages of 10,000 slots."""
    kinds = {
        "int32-plain": "int32",
        "int32-dictionary": "int32-100",
        "string-plain": "text",
        "string-dictionary": "labels-100",
    }
    levels = {"required": None, "optional": 0.0, "half-null": 0.5}
    shape = {"row_group_size": row_group_size, "max_rows_per_page": 10_000, "data_page_version": "2.0"}
    return {
        f"{name}-{level}": single(kinds[name], levels[level], rows, use_dictionary="dict" in name, **shape)
        for name, level in product(kinds, levels)
    }
