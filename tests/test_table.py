import pickle

import pyarrow as pa
import pytest

import parquet_vec as pv
from tests.support.compare import exact
from tests.support.handover import COLUMNS, available, write
from tests.support.versions import has

DATA = {"id": [1, None, 3], "city": ["Oslo", "Lima", None], "point": [[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]]}


@pytest.fixture
def table():
    return pv.read_table(write(pa.table(DATA)))


def test_columns_are_found_by_name_or_position(table):
    assert (table.column_names, table.num_columns, len(table)) == (list(DATA), 3, 3)
    assert table["city"] is table[1] is table[-2] is table.column("city")
    assert "city" in table
    with pytest.raises(KeyError, match='did you mean "city"'):
        table["City"]
    with pytest.raises(IndexError, match="3 columns"):
        table[3]


def test_python_values_come_by_column_or_by_row(table):
    assert table.to_pydict() == DATA
    assert table.to_pylist() == pa.table(DATA).to_pylist()


def test_a_slice_shares_schema_and_stats(table):
    part = table[1:3]
    assert part.to_pydict() == {name: values[1:] for name, values in DATA.items()}
    assert part.schema is table.schema
    assert part.stats is table.stats
    assert table[::-2].to_pylist() == pa.table(DATA).to_pylist()[::-2]


def test_to_numpy_takes_options_for_all_columns_or_for_each(table):
    arrays = table.to_numpy(null_value={"id": -1}, width=2)
    assert {name: array.tolist() for name, array in arrays.items()} == DATA | {"id": [1, -1, 3]}
    assert arrays["point"].shape == (3, 2)
    with pytest.raises(ValueError, match=r'column "id".*null_value'):
        table.to_numpy()
    with pytest.raises(KeyError, match="ids"):
        table.to_numpy(null_value={"ids": 0})


@pytest.mark.parametrize("method", ["to_pydict", "to_pylist", "to_numpy", "to_polars"])
def test_a_repeated_name_is_never_lost_in_silence(method):
    table = pv.read_table(write(pa.table([[1], [2]], ["x", "x"])))
    assert [table[0][0], table[1][0]] == [1, 2]
    assert table.to_pandas().to_numpy().tolist() == [[1, 2]]
    assert table.to_arrow().columns == pa.table([[1], [2]], ["x", "x"]).columns
    with pytest.raises(ValueError, match='named "x"'):
        getattr(table, method)()


def test_a_table_without_columns_keeps_its_rows():
    table = pv.read_table(write(pa.table(DATA)), columns=[])
    assert table.to_pylist() == [{}, {}, {}]
    assert table.to_arrow().shape == table.to_pandas().shape == (3, 0)
    assert table.to_polars().shape == (3 if has("polars", 2) else 0, 0)
    assert pa.table(table).shape == (3, 0)


@pytest.mark.parametrize("name", available("int8", "string", "categorical", "fixed_list", "map", "zoned"))
def test_a_table_survives_pickling(name):
    table = pv.read_table(write(COLUMNS[name]))
    copy = pickle.loads(pickle.dumps(table))
    assert exact(copy.to_pydict()) == exact({"a": COLUMNS[name].to_pylist()})
    assert (copy.schema, copy.stats) == (table.schema, table.stats)


def test_head_and_shape():
    table = pv.read_table(write({"n": range(7), "text": list("abcdefg")}))
    assert (table.shape, table.head().shape, table.head(0).shape) == ((7, 2), (5, 2), (0, 2))
    assert table.head(2).to_pydict() == {"n": [0, 1], "text": ["a", "b"]}
    assert table.head(100) == table
    with pytest.raises(ValueError, match="negative"):
        table.head(-1)


def test_nbytes_counts_the_arrays_of_every_kind_of_vector():
    columns = {"n": [1, None], "text": ["a", "b" * 20], "list": [[1], [2, 3]], "struct": [{"x": 1.5}] * 2}
    table = pv.read_table(write(columns | {"city": ["Oslo"] * 2}), read_dictionary=["city"])
    sizes = [table.select([name]).nbytes for name in table.column_names]
    assert sizes == [2 * 8 + 1, 2 * 16 + 20, 3 * 8 + 3 * 8, 2 * 8, 2 * 4 + 16]
    assert table.nbytes == sum(sizes)
    assert table.select(["text"]).head(1).nbytes == 16
    assert table.select(["text"]).head(0).nbytes == 0
