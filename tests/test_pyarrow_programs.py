"""Programs written for `pyarrow.parquet`, one for each way of reading that its manual shows.

Each runs twice, with `pq` standing for either library, and must give the same result.
"""

import io
from datetime import datetime

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet
import pytest
from pyarrow import fs

import parquet_vec as pv

FERRIES = pa.table(
    {
        "port": ["Kiel", "Oslo", "Kiel", "Riga", None, "Oslo"],
        "decks": [9, 12, None, 7, 8, 12],
        "knots": [21.5, 22.0, 18.0, None, 25.5, 19.0],
        "built": [datetime(2000 + n, 1, 1) for n in range(6)],
        "stops": [["a"], [], None, ["b", "c"], ["a"], []],
    }
)
NULLABLE = {pa.int64(): pd.Int64Dtype(), pa.string(): pd.StringDtype()}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("my files")
    pyarrow.parquet.write_table(FERRIES, folder / "ferries", row_group_size=4)
    pyarrow.parquet.write_table(
        FERRIES, folder / "old", use_deprecated_int96_timestamps=True, store_schema=False
    )
    pyarrow.parquet.write_to_dataset(FERRIES.drop_null(), folder / "fleet", ["port"])
    FERRIES.to_pandas().set_axis(pd.Index(list("uvwxyz"), name="code")).to_parquet(folder / "frame")
    return folder


PROGRAMS = """
pq.read_table("ferries")
pq.read_table("ferries", columns=["knots", "port"])
pq.read_table("ferries", use_threads=False, memory_map=True)
pq.read_table("ferries", use_threads=True, pre_buffer=False, buffer_size=4096)
pq.read_table("ferries", read_dictionary=["port"]).schema.names
pq.read_table("ferries", read_dictionary=["port"]).to_pandas()["port"].tolist()[:4]
pq.read_table("ferries", filters=[("decks", "<", 10)])
pq.read_table("ferries", filters=pc.field("knots") > pc.field("decks") * 2)
pq.read_table("ferries", filters=pyarrow.parquet.filters_to_expression([("port", "not in", ["Oslo"])]))
pq.read_table("old", coerce_int96_timestamp_unit="ms")
pq.read_table("ferries", filesystem=fs.LocalFileSystem())
pq.read_table((folder / "ferries").as_uri())
pq.read_table(pa.BufferReader((folder / "ferries").read_bytes()))
pq.read_table(pa.py_buffer((folder / "ferries").read_bytes()))
pq.read_table(io.BytesIO((folder / "ferries").read_bytes()))
pq.read_table(pa.memory_map("ferries"))
pq.read_table(pa.OSFile("ferries"))
pq.read_table("fleet", columns=["decks", "knots"])
pq.read_table("fleet", filters=pc.field("port") == "Oslo").to_pydict()
pq.read_table("frame").to_pandas()
pq.read_table("frame", columns=["knots"], use_pandas_metadata=True).to_pandas()
pq.read_pandas("frame", ["knots"]).to_pandas()
pq.read_metadata("ferries").num_rows
pq.read_metadata("ferries", memory_map=True).row_group(1).column(1).statistics.max
pq.read_metadata("ferries").schema.to_arrow_schema()
pq.read_schema("ferries").names
pa.schema(pq.read_schema("frame"))
pa.schema(pq.read_schema("frame")).pandas_metadata
pq.ParquetFile("ferries").schema_arrow
pq.ParquetFile("frame").schema_arrow.pandas_metadata
pq.ParquetFile("ferries").num_row_groups
pq.ParquetFile("ferries").read()
pq.ParquetFile("ferries").read(["port"], use_threads=False)
pq.ParquetFile("ferries", read_dictionary=["port"]).read_row_group(0)
pq.ParquetFile("ferries").read_row_group(1)
pq.ParquetFile("ferries").read_row_group(1, ["stops"])
pq.ParquetFile("ferries").read_row_groups([1, 0, 0], columns=["decks"])
pq.ParquetFile("ferries").scan_contents()
[batch.to_pydict() for batch in pq.ParquetFile("ferries").iter_batches()]
[batch.to_pydict() for batch in pq.ParquetFile("ferries").iter_batches(3, [0], ["knots"])]
pq.ParquetDataset("fleet").read().to_pydict()
pq.ParquetDataset("fleet", filters=[("port", "=", "Kiel")]).read(["knots"])
pq.ParquetDataset("fleet").files
pq.ParquetDataset("fleet", fs.LocalFileSystem()).schema.names
pq.ParquetDataset("frame").read_pandas(columns=["knots"]).to_pandas()
pq.read_table("ferries").take([5, 0, 0])
pq.read_table("ferries").take(pa.array([2, 1], pa.uint8()))
pq.read_table("ferries").take(pa.chunked_array([[2], [1]]))
pq.read_table("frame").take([5, 0]).to_pandas()[["knots"]]
pq.read_table("ferries").slice(2)
pq.read_table("ferries").slice(4, 9)
pq.read_table("ferries").slice(9, 1)
pq.read_table("ferries").slice(length=0)
pq.read_table("ferries").select(["stops", 0, -2, "stops"])
pq.read_table("ferries").select([]).num_rows
pq.read_table("frame").select(["knots"]).to_pandas()
pq.read_table("frame").select(["knots", "code"]).to_pandas()
pq.read_table("ferries").to_pandas(types_mapper=pd.ArrowDtype)
pq.read_table("frame").to_pandas(types_mapper=pd.ArrowDtype)
pq.read_table("ferries").to_pandas(types_mapper=NULLABLE.get)
"""


@pytest.mark.parametrize("program", PROGRAMS.strip().splitlines())
def test_a_program_gives_what_it_does_with_pyarrow(program, folder, monkeypatch):
    monkeypatch.chdir(folder)
    names = {"io": io, "pa": pa, "pc": pc, "pd": pd, "fs": fs, "pyarrow": pyarrow, "NULLABLE": NULLABLE}
    ours, theirs = (eval(program, {**names, "folder": folder, "pq": pq}) for pq in (pv, pyarrow.parquet))
    if isinstance(theirs, pd.DataFrame):
        pd.testing.assert_frame_equal(ours, theirs)
    else:
        assert (ours.to_arrow() if isinstance(ours, pv.Table) else ours) == theirs


def test_a_files_schema_is_an_arrow_schema_too(folder):
    assert pa.schema(pv.ParquetFile(folder / "ferries").schema) == FERRIES.schema


def test_use_threads_is_one_thread_unless_threads_are_given():
    assert pv.ReadOptions().updated({"use_threads": False}).threads == 1
    assert pv.ReadOptions(threads=3).updated({"use_threads": True}).threads == 3
    assert pv.ReadOptions().updated({"threads": 2, "use_threads": False}).threads == 2


def test_a_files_own_columns_hold_until_others_or_none_are_given(folder):
    file = pv.ParquetFile(folder / "ferries", columns=["port"])
    assert file.read_row_group(0).column_names == next(file.iter_batches()).column_names == ["port"]
    assert file.read(None).column_names == FERRIES.column_names


def test_taken_rows_keep_their_labels(tmp_path):
    frame = pd.DataFrame({"n": [1, 2, 3]}, pd.RangeIndex(10, 16, 2))
    frame.to_parquet(tmp_path / "t")
    taken = pv.read_table(tmp_path / "t").take([2, 0, 1]).take([0, 1])
    pd.testing.assert_frame_equal(taken.to_pandas(), frame.take([2, 0]))


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda table: table.select([]).take([6]), IndexError),
        (lambda table: table.take([-1]), IndexError),
        (lambda table: table.take([0, None]), TypeError),
        (lambda table: table.slice(-1), IndexError),
        (lambda table: table.slice(0, -1), IndexError),
        (lambda table: table.select(["Port"]), KeyError),
        (lambda table: table.select("port"), TypeError),
    ],
)
def test_rows_and_columns_that_are_not_there_raise(folder, call, error):
    with pytest.raises(error):
        call(pv.read_table(folder / "ferries"))
