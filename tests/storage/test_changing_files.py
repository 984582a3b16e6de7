"""A file that is cut short, rewritten, replaced or deleted gives its old rows or an error."""

import os
import pickle
from contextlib import nullcontext

import pyarrow as pa
import pytest

import parquet_vec as pv
from parquet_vec.decode.requests import _ANSWERS, Requests
from parquet_vec.kernels.tasks.state import CHECK_IN, Run
from tests.support.large_files import write_large
from tests.support.thresholds import CHECK_IN_MICROSECONDS


def cut_short(path):
    os.truncate(path, path.stat().st_size // 2)


def rewrite(path):
    write_large(other := path.with_name("other"), first=3)
    with path.open("r+b") as file:
        file.write(other.read_bytes())


def replace(path):
    write_large(other := path.with_name("other"), first=3)
    other.replace(path)


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("change", [cut_short, rewrite, replace, os.unlink])
def test_a_file_that_changes_in_mid_stream_gives_its_old_rows_or_an_error(tmp_path, change, threads):
    expected = write_large(path := tmp_path / "data.parquet")
    batches = pv.iter_batches(path, 10_000, threads=threads)
    seen = [next(batches).to_arrow()]
    change(path)
    keeps_old_contents = change in (replace, os.unlink)
    with nullcontext() if keeps_old_contents else pytest.raises(pv.CorruptFileError, match=path.name):
        seen.extend(batch.to_arrow() for batch in batches)
    table = pa.concat_tables(seen)
    assert table.equals(expected if keeps_old_contents else expected.slice(0, table.num_rows))


@pytest.mark.parametrize("change", [cut_short, rewrite])
def test_a_file_that_changes_under_a_table_read_is_refused(tmp_path, monkeypatch, change):
    write_large(path := tmp_path / "data.parquet")
    changes, check_in = [change], Requests.check_in

    def change_after_the_first_task(requests, *arguments):
        while changes and requests._run[Run.work_done]:
            changes.pop()(path)
        check_in(requests, *arguments)

    monkeypatch.setitem(_ANSWERS, CHECK_IN, change_after_the_first_task)
    with CHECK_IN_MICROSECONDS.lowered_to(0), pytest.raises(pv.CorruptFileError, match="has changed"):
        pv.read_table(path, threads=1)


def test_an_unpickled_file_refuses_other_contents(tmp_path):
    write_large(path := tmp_path / "data.parquet")
    pickled = pickle.dumps(pv.ParquetFile(path))
    replace(path)
    with pytest.raises(pv.CorruptFileError, match="has changed"):
        pickle.loads(pickled).read()
