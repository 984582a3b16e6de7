"""A file that is cut short, rewritten, replaced or deleted gives its old rows or an error."""

import os
import pickle
from contextlib import nullcontext

import pyarrow as pa
import pytest

import parquet_vec as pv
from tests.support.large_files import write_large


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
    changes, preadv = [change], os.preadv

    def read_then_change(*arguments):
        size = preadv(*arguments)
        while changes:
            changes.pop()(path)
        return size

    monkeypatch.setattr(os, "preadv", read_then_change)
    with pytest.raises(pv.CorruptFileError, match="has changed"):
        pv.read_table(path, threads=1)


def test_an_unpickled_file_refuses_other_contents(tmp_path):
    write_large(path := tmp_path / "data.parquet")
    pickled = pickle.dumps(pv.ParquetFile(path))
    replace(path)
    with pytest.raises(pv.CorruptFileError, match="has changed"):
        pickle.loads(pickled).read()
