"""`read_parquet` gives the frames of `pandas.read_parquet`, except where those lose data."""

import io
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pandas.testing import assert_frame_equal

import parquet_vec as pv
from parquet_vec import pandas_reader
from tests.support.processes import run_python

pytestmark = pytest.mark.usefixtures("in_folder")


@pytest.fixture(autouse=True, params=["small", "large"])
def _size(request, monkeypatch):
    if request.param == "large":
        monkeypatch.setattr(pandas_reader, "_FEWEST_ROWS_TO_SHARE", 0)


@pytest.mark.parametrize("path", ["ships", "bare", "frame", "ranged", "indexed", "hive", "months", "empty"])
@pytest.mark.parametrize("options", [{}, {"dtype_backend": "pyarrow"}, {"dtype_backend": "numpy_nullable"}])
def test_a_whole_read_equals_pandas(path, options):
    frame, expected = pv.read_parquet(path, **options), pd.read_parquet(path, **options)
    assert_frame_equal(frame, expected, check_index_type=True, check_exact=True)
    assert frame.attrs == expected.attrs


@pytest.mark.parametrize(
    ("path", "options"),
    [
        ("indexed", {"columns": ["fare", "paid"]}),
        ("indexed", {"columns": []}),
        ("ranged", {"filters": [("fare", ">", 2)]}),
        ("frame", {"filters": [("fare", ">", 99)], "columns": ["fare", "year", "city"]}),
        ("hive", {"filters": [("year", "=", 2024)]}),
        ("hive", {"filters": [("year", "=", 1), ("fare", ">", 0)]}),
        ("hive", {"filters": [("fare", ">", 99)], "columns": ["fare", "year", "city"]}),
        ("ships", {"columns": ["crew", "crew", "hull.paint"], "engine": "pyarrow"}),
        ("ships", {"read_dictionary": ["port"], "use_threads": False, "memory_pool": None}),
        ("ships", {"to_pandas_kwargs": {"date_as_object": False, "strings_to_categorical": True}}),
        ("plain", {"partitioning": ["year"]}),
    ],
)
def test_options_have_pandas_meaning(path, options):
    assert_frame_equal(pv.read_parquet(path, **options), pd.read_parquet(path, **options), check_exact=True)


@pytest.mark.parametrize("path", ["ships", "frame", "hive"])
def test_a_frame_can_be_edited_without_changing_its_source(path):
    source = path if path == "hive" else io.BytesIO(Path(path).read_bytes())
    frame = pv.read_parquet(source)
    for position in range(frame.shape[1]):
        frame.iloc[[0], position] = frame.iloc[[1], position].array
    assert_frame_equal(pv.read_parquet(source), pd.read_parquet(path))


def test_integers_that_floats_would_round_stay_exact(tmp_path):
    pq.write_table(pa.table({"id": [2**53 + 1, None], "n": [2**53, None]}), tmp_path / "file")
    expected = pd.DataFrame({"id": pd.array([2**53 + 1, None], "Int64"), "n": [2.0**53, None]})
    assert_frame_equal(pv.read_parquet(tmp_path / "file"), expected, check_exact=True)


def test_later_files_keep_their_digits(tmp_path):
    pd.DataFrame({"x": pd.array([0.5], "Float32")}).to_parquet(tmp_path / "a")
    pd.DataFrame({"x": [0.1], "id": [2**53 + 1]}).to_parquet(tmp_path / "b")
    expected = pd.DataFrame({"x": [0.5, 0.1], "id": pd.array([None, 2**53 + 1], "Int64")})
    assert_frame_equal(pv.read_parquet(tmp_path), expected, check_exact=True)


@pytest.mark.parametrize("n", [2, 2.5, 9])
def test_a_filter_keeps_the_categories_that_pandas_keeps(tmp_path, n):
    pd.DataFrame({"c": pd.Categorical(["a", "b"]), "n": [1, 3]}).to_parquet(tmp_path / "a")
    pd.DataFrame({"c": pd.Categorical(["z"]), "n": [2]}).to_parquet(tmp_path / "b")
    filters = [("n", "=", n)]
    assert_frame_equal(pv.read_parquet(tmp_path, filters=filters), pd.read_parquet(tmp_path, filters=filters))


def test_a_key_that_was_saved_as_text_keeps_its_zeros(tmp_path):
    pd.DataFrame({"zip": ["01234"], "n": [1]}).to_parquet(tmp_path, partition_cols=["zip"])
    assert pv.read_parquet(tmp_path)["zip"].tolist() == ["01234"]


def test_a_null_key_is_read(tmp_path):
    pd.DataFrame({"city": [None, "Oslo"], "n": [1, 2]}).to_parquet(tmp_path, partition_cols=["city"])
    assert pv.read_parquet(tmp_path).sort_values("n")["city"].isna().tolist() == [True, False]


def test_frames_with_other_dtypes_and_indexes_are_joined(tmp_path):
    pd.DataFrame({"n": pd.array([1], "Int8")}).to_parquet(tmp_path / "a")
    pd.DataFrame({"n": [1000, 2000, 3000]}, index=[7, 3, 4]).to_parquet(tmp_path / "b")
    assert pv.read_parquet(tmp_path).to_dict("list") == {"n": [1, 1000, 2000, 3000]}


def test_the_other_engine_is_refused():
    with pytest.raises(ValueError, match="fastparquet"):
        pv.read_parquet("frame", engine="fastparquet")


def test_pandas_and_pyarrow_are_imported_only_when_needed(folder):
    program = f"""
        import sys
        import parquet_vec as pv

        print("parquet_vec.pandas_reader" in sys.modules, pv.read_parquet and "pandas" in sys.modules)
        print("pyarrow" in sys.modules)
        import parquet_vec.pyarrow as pq

        pq.ParquetFile({str(folder / "bare")!r}).read(["port", "decks"])
        print("pandas" in sys.modules)
    """
    assert run_python(program).split() == ["False"] * 4
