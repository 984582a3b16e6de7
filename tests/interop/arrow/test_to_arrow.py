import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import parquet_vec as pv
from tests.support import thresholds
from tests.support.handover import COLUMNS, read_by_pyarrow, run_without, write
from tests.support.versions import needs


@pytest.mark.parametrize("store_schema", [True, False])
@pytest.mark.parametrize("name", COLUMNS)
def test_types_and_values_are_those_of_pyarrows_reader(name, store_schema):
    data = write(COLUMNS[name], store_schema=store_schema)
    table, expected = pv.read_table(data), read_by_pyarrow(data)
    for ours, theirs in [(table, expected), (table[1:], expected[1:]), (table[:0], expected[:0])]:
        converted = ours.to_arrow()
        converted.validate(full=True)
        assert converted.schema == theirs.schema
        assert converted.to_pylist() == theirs.to_pylist()


def test_metadata_and_extension_types_are_restored():
    tensors = pa.FixedShapeTensorArray.from_numpy_ndarray(np.ones((1, 2, 2)))
    fields = [pa.field("id", pa.int8(), False, {"unit": "m", "PARQUET:field_id": "7"}), ("t", tensors.type)]
    data = write(pa.table([[1], tensors], schema=pa.schema(fields, {"owner": b"\xff"})))
    assert pv.read_table(data).to_arrow().equals(read_by_pyarrow(data), check_metadata=True)


@needs(pyarrow=21)
def test_projected_columns_keep_their_stored_types():
    inner = pa.StructArray.from_arrays([pa.array([1]), pa.array(["x"], pa.large_string())], ["n", "text"])
    data = write(pa.table({"s": inner, "view": pa.array(["y"], pa.string_view())}))
    converted = pv.read_table(data, columns=["view", "s.text"]).to_arrow()
    assert converted.schema.types == [pa.string_view(), pa.large_string()]


def test_an_extension_type_that_refuses_its_storage_is_ignored(tmp_path):
    field = pa.field("a", pa.int64(), metadata={"ARROW:extension:name": "arrow.uuid"})
    pq.write_table(pa.table([[1]], schema=pa.schema([field])), tmp_path / "a")
    converted = pv.read_table(tmp_path / "a").to_arrow()
    assert converted.equals(pa.table({"a": [1]}))


def test_a_required_field_under_a_null_struct_can_be_written_again():
    converted = pv.read_table(write(COLUMNS["required_field"])).to_arrow()
    assert read_by_pyarrow(write(converted))["a"].to_pylist() == [{"a": "x"}, None]


def test_numbers_are_not_copied():
    table = pv.read_table(write(pa.array([1, 2, 3])))
    assert table.to_arrow()["a"].chunk(0).buffers()[1].address == table["a"].values.ctypes.data


@pytest.mark.parametrize("values", [["x" * 40] * 9, [["x" * 40]] * 9, [[1] * 40] * 9])
@thresholds.LARGEST_SMALL_OFFSET.lowered_to(100)
def test_a_column_past_32_bit_offsets_is_chunked(values):
    column = pv.read_table(write(pa.array(values))).to_arrow()["a"]
    assert column.num_chunks > 1
    assert column.equals(pa.chunked_array([values]))


@thresholds.LARGEST_SMALL_OFFSET.lowered_to(100)
def test_one_row_past_32_bit_offsets_gets_large_types():
    column = pv.read_table(write(pa.array([["x" * 60] * 2]))).to_arrow()["a"]
    assert column.equals(pa.chunked_array([[["x" * 60] * 2]], pa.large_list(pa.large_string())))


@pytest.mark.slow
def test_over_2_gb_of_text_keeps_the_string_type():
    table = pv.read_table(write(pa.array(["x" * 2**20])), rows=[0] * 2100)
    column = table.to_arrow()["a"]
    assert (column.type, len(column), column[-1].as_py()) == (pa.string(), 2100, "x" * 2**20)


@pytest.mark.parametrize(
    ("package", "method"), [("pyarrow", "to_arrow"), ("pandas", "to_pandas"), ("polars", "to_polars")]
)
def test_a_missing_package_names_its_extra(package, method, tmp_path):
    (tmp_path / "a").write_bytes(write(pa.array([1])))
    program = f"try: pv.read_table(sys.argv[1]).{method}()\nexcept ImportError as error: print(error)"
    assert f'pip install ".[{package}]"' in run_without([package], program, tmp_path / "a")
