"""`read_table` and `ParquetFile`: options and statistics."""

import io
import threading

import numpy as np
import pyarrow as pa
import pytest

import parquet_vec as pv
from tests.support.trips import COLUMNS, DATA, Trickle
from tests.support.writers import write


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "trips.parquet"
    path.write_bytes(DATA)
    return path


def test_a_file_describes_itself_and_reads_more_than_once(path):
    with pv.ParquetFile(path) as file:
        assert (file.num_rows, file.num_row_groups, file.schema.names) == (10, 3, list(COLUMNS))
        assert file.schema.column("fare").physical_type.name == "DOUBLE"
        assert file.read(columns=["id"]).to_pydict() == {"id": COLUMNS["id"]}
        table = file.read()
    assert table.to_pydict() == COLUMNS


@pytest.mark.parametrize("columns", [["fare", "id"], ["city"], []])
def test_columns_come_in_the_order_asked(columns):
    table = pv.read_table(DATA, columns=columns)
    assert (table.column_names, table.num_rows) == (columns, 10)
    assert table.to_pydict() == {name: COLUMNS[name] for name in columns}


def test_an_unknown_column_suggests_the_nearest(path):
    with pytest.raises(KeyError, match=r'"Fare".*trips\.parquet.*did you mean "fare"'):
        pv.read_table(path, columns=["Fare"])


def test_an_exact_name_wins_over_a_path():
    data = write({"a": [{"b": 1, "c": 2}], "a.b": [3]})
    assert pv.read_table(data, columns=["a.b", "a.c"]).to_pydict() == {"a.b": [3], "a.c": [2]}


def test_two_columns_of_one_name_are_both_kept():
    table = pv.read_table(write(pa.table([[1], ["a"]], names=["x", "x"])))
    assert table.column_names == ["x", "x"]
    assert (table[0].to_pylist(), table[1].to_pylist()) == ([1], ["a"])


@pytest.mark.parametrize(("row_groups", "ids"), [([1], [4, 5, 6, 7]), ([2, 0], [8, 9, 0, 1, 2, 3]), ([], [])])
def test_row_groups_come_in_the_order_asked(row_groups, ids):
    assert pv.read_table(DATA, row_groups=row_groups)["id"].to_pylist() == ids


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"row_groups": [3]}, IndexError),
        ({"threads": 0}, ValueError),
        ({"threads": -1}, ValueError),
        ({"int96_unit": "days"}, ValueError),
        ({"binary_columns": ["missing"]}, KeyError),
        ({"colums": ["id"]}, TypeError),
    ],
    ids=str,
)
def test_wrong_options_raise_the_usual_errors(options, error):
    with pytest.raises(error):
        pv.read_table(DATA, **options)


def test_options_are_keyword_only():
    with pytest.raises(TypeError):
        pv.read_table(DATA, ["id"])


@pytest.fixture(scope="module")
def wide():
    """Four required columns of 2 MB, PLAIN and uncompressed, in two row groups."""
    schema = pa.schema([pa.field(name, pa.int64(), nullable=False) for name in "abcd"])
    table = pa.table([np.arange(250_000)] * 4, schema=schema)
    return write(table, compression="none", use_dictionary=False, row_group_size=125_000)


def test_one_thread_means_the_calling_thread(wide):
    source = Trickle(wide)
    assert pv.read_table(source, threads=1).num_rows == 250_000
    assert source.threads == {threading.get_ident()}


def test_threads_share_one_file_object(wide):
    table = pv.read_table(io.BytesIO(wide), threads=4)
    assert all(np.array_equal(table[name].values, np.arange(250_000)) for name in "abcd")


@pytest.mark.parametrize("threads", [1, 3])
def test_stats_count_the_data_pages(threads):
    assert pv.read_table(DATA, threads=threads).stats.pages_decoded == 15
    assert pv.read_table(DATA, columns=["id"], row_groups=[2], threads=threads).stats.pages_decoded == 1


def test_stats_count_the_bytes_taken_from_the_source(wide):
    class Counting(Trickle):
        bytes_read = 0

        def readinto(self, target):
            count = self.inner.readinto(target)
            self.bytes_read += count
            return count

    source = Counting(wide)
    stats = pv.read_table(source, columns=["b"], threads=1).stats
    assert 2_000_000 < stats.bytes_read == source.bytes_read < 2_500_000
    assert stats.read_calls >= 2


def test_a_plain_required_column_is_allocated_once(wide):
    assert 8_000_000 <= pv.read_table(wide, threads=1).stats.bytes_allocated < 12_000_000
