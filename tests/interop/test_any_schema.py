import polars as pl
import pyarrow as pa
from hypothesis import given
from polars.testing import assert_frame_equal

import parquet_vec as pv
from tests.support.compare import assert_same
from tests.support.strategies import COMMON_TYPES, FLAT_TYPES, nested_types, tables
from tests.support.versions import has
from tests.support.writers import pyarrow_read, write

IS_NEW = has("pyarrow", 27)  # an older one cannot write every type, and loses time zones inside maps


@given(tables(nested_types(FLAT_TYPES if IS_NEW else COMMON_TYPES, fixed_size_lists=IS_NEW), max_rows=40))
def test_any_nested_table_reaches_arrow_and_python_unchanged(written):
    data = write(written)
    table, expected = pv.read_table(data)[3:], written[3:].to_pylist()
    if IS_NEW:
        assert table.to_arrow().schema == pyarrow_read(data).schema
    assert_same(table.to_pylist(), expected)
    for exported in (table.to_arrow(), pa.table(table)):
        exported.validate(full=True)
        assert_same(exported.to_pylist(), expected)


@given(tables(nested_types(COMMON_TYPES, fixed_size_lists=IS_NEW), max_rows=40))
def test_any_nested_table_reaches_polars_and_pandas(written):
    table = pv.read_table(write(written))
    if has("polars", 2):
        assert_frame_equal(table.to_polars(), pl.from_arrow(written))
    else:  # it takes no maps from Arrow, and compares what lies under a null
        assert_same(table.to_polars().to_dicts(), pl.read_parquet(write(written)).to_dicts())
    assert table.to_pandas()["x"].isna().tolist() == written["x"].is_null().to_pylist()
