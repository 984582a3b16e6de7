import pickle
import subprocess
import sys
from datetime import UTC, date, datetime, time
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from parquet_vec.errors import CorruptFileError
from parquet_vec.inspect.metadata import FileMetaData
from tests.filters.prune import footer_of
from tests.support.builder import Chunk, column_file, leaf, text
from tests.support.pages import Page
from tests.support.writers import write, write_duckdb, write_polars

TABLE = pa.table(
    {
        "flag": [True, False, None],
        "count": pa.array([1, 2**64 - 1, None], pa.uint64()),
        "ratio": [0.5, -1.5, 2.0],
        "price": pa.array([Decimal("-1.25"), Decimal("1e25"), None], pa.decimal128(30, 2)),
        "day": [date(2020, 1, 1), date(1900, 1, 1), None],
        "clock": [time(1, 2, 3), time(4), None],
        "moment": [datetime(2020, 1, 1, tzinfo=UTC), datetime(2021, 1, 1, tzinfo=UTC), None],
        "label": ["é", "a", None],
        "blob": [b"\xff", b"", None],
        "items": [[1, 2], [], None],
    }
)


def metadata_of(data):
    return FileMetaData(footer_of(data))


@pytest.mark.parametrize(
    "make",
    [
        lambda: write(TABLE, row_group_size=2, sorting_columns=[pq.SortingColumn(1, True)]),
        lambda: write(
            TABLE, write_statistics=False, bloom_filter_options={"label": {"ndv": 10}}, version="1.0"
        ),
        lambda: write_polars(TABLE),
        lambda: write_duckdb(TABLE),
    ],
    ids=["pyarrow", "pyarrow without statistics", "polars", "duckdb"],
)
def test_metadata_equals_pyarrows(make):
    data = make()
    expected = pq.read_metadata(pa.BufferReader(data)).to_dict()
    assert metadata_of(data).to_dict() == expected


def test_key_value_metadata_stays_bytes():
    table = pa.table({"x": [1]}).replace_schema_metadata({b"key": b"\xff"})
    assert metadata_of(write(table)).metadata[b"key"] == b"\xff"
    assert metadata_of(write({"x": [1]}, store_schema=False)).metadata is None


@pytest.mark.parametrize("indexed", [True, False])
def test_a_chunk_tells_whether_it_has_a_page_index(indexed):
    chunk = metadata_of(write(TABLE, write_page_index=indexed)).row_group(0).column(0)
    assert (chunk.has_column_index, chunk.has_offset_index) == (indexed, indexed)


def test_a_bound_that_python_cannot_hold_is_given_as_stored():
    stamps = (
        metadata_of(write({"x": pa.array([1, 1000], pa.timestamp("ns"))})).row_group(0).column(0).statistics
    )
    assert (stamps.min, stamps.max) == (1, datetime(1970, 1, 1, microsecond=1))
    chunk = Chunk([Page([b"a"])], meta={"statistics": {"min_value": b"a", "max_value": b"\xc3"}})
    assert metadata_of(column_file(text(), chunk)).row_group(0).column(0).statistics.max == b"\xc3"


def test_a_position_outside_the_file_is_an_index_error():
    metadata = metadata_of(write(TABLE))
    with pytest.raises(IndexError, match="no row group 1"):
        metadata.row_group(1)
    with pytest.raises(IndexError, match="no column 10"):
        metadata.row_group(0).column(10)


def test_a_damaged_chunk_is_named_only_when_looked_at():
    group = metadata_of(column_file(leaf(), Chunk([Page([1])], chunk={"meta_data": None}))).row_group(0)
    with pytest.raises(CorruptFileError, match=r'test\.parquet, row group 0, column "x"'):
        group.column(0)


def test_text_from_the_file_cannot_steer_a_terminal():
    metadata = metadata_of(write({"\x1b[2J": ["\x1b[2J\n"]}))
    assert "min: \\x1b[2J\\n" in repr(metadata.row_group(0).column(0))
    assert "\x1b" not in repr(metadata.row_group(0).column(0))


def test_metadata_survives_pickling():
    metadata = metadata_of(write(TABLE))
    assert pickle.loads(pickle.dumps(metadata)) == metadata != metadata_of(write(TABLE[:1]))


def test_reading_metadata_imports_no_heavy_package(tmp_path):
    pq.write_table(TABLE, tmp_path / "a.parquet")
    code = (
        "import sys, parquet_vec; parquet_vec.ParquetFile(sys.argv[1]).metadata.to_dict();"
        "print({'numba', 'pandas', 'pyarrow'} & set(sys.modules))"
    )
    assert (
        subprocess.check_output([sys.executable, "-c", code, tmp_path / "a.parquet"], text=True) == "set()\n"
    )
