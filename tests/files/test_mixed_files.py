"""What a file's rows mean does not depend on the files beside it."""

import numpy as np
import pyarrow as pa
import pytest

import parquet_vec as pv
from tests.support.builder import build_file, leaf
from tests.support.pages import Page
from tests.support.writers import write

VALUES = [0.1, 0.2, 0.7, 0.9]


@pytest.mark.parametrize("layout", [{"row_group_size": 1}, {"write_page_index": True}], ids=str)
@pytest.mark.parametrize(
    ("op", "literal", "expected"),
    [
        ("==", 0.1, [0]),
        ("!=", 0.1, [1, 2, 3]),
        (">=", 0.7, [2, 3]),
        (">", 0.1, [1, 2, 3]),
        ("in", (0.1, 0.2), [0, 1]),
        ("not in", (0.1, np.nan), [1, 2, 3]),
        ("<", 1e300, [0, 1, 2, 3]),
        ("is not", None, [0, 1, 2, 3]),
    ],
)
def test_a_float_is_rounded_to_each_files_own_width(op, literal, expected, layout):
    widths = ("float32", "float64", "float16")
    files = [write(pa.table({"id": range(4), "x": np.array(VALUES, width)}), **layout) for width in widths]
    filters = [("x", op, literal)]
    splits = pv.plan_splits(files, filters=filters)
    for tables in (
        [pv.read_table(files, filters=filters)],
        pv.iter_batches(files, filters=filters),
        map(pv.read_table, splits),
    ):
        assert [row for table in tables for row in table["id"].to_pylist()] == expected * 3


@pytest.mark.parametrize(
    ("writer", "expected"),
    [
        ("DuckDB", None),
        ("DuckDB (version v1.4.1 (build b390a7c376))", None),
        ("DuckDB (version v1.5.0 (build b390a7c376))", "NULL"),
        ("parquet-cpp-arrow version 20.0.0", "NULL"),
    ],
)
def test_a_text_key_null_is_a_null_if_its_writer_spells_nulls_so(tmp_path, writer, expected):
    for name in ("NULL", "Oslo"):
        (tmp_path / f"city={name}").mkdir()
        (tmp_path / f"city={name}" / "0").write_bytes(
            build_file([leaf("a")], [[[Page([1])]]], footer={"created_by": writer})
        )
    assert pv.read_table(tmp_path)["city"].to_pylist() == [expected, "Oslo"]
