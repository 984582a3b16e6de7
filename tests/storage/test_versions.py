"""No read mixes two versions of a file, however alike they are."""

import gzip
import io
import os
import pickle
import time

import numpy as np
import pytest

import parquet_vec as pv
from tests.support.writers import write

NUMBERS = np.arange(400_000)


def version(first, **options):
    columns = {"n": NUMBERS + first}
    return write(columns, row_group_size=20_000, use_dictionary=False, compression="none", **options)


OLD, NEW = version(0), version(1)
OLD_WITH_SAME_FOOTER, NEW_WITH_SAME_FOOTER = (version(first, write_statistics=False) for first in (0, 1))


def saved(tmp_path, data):
    (path := tmp_path / "file").write_bytes(data)
    while time.time_ns() - path.stat().st_ctime_ns < 20_000_000:  # file times tick slowly
        time.sleep(0.005)
    return path


def overwrite(path, data):
    before = path.stat()
    assert before.st_size == len(data)
    with path.open("r+b") as file:
        file.write(data)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize("opener", [str, io.FileIO])
@pytest.mark.parametrize("mode", [None, 0o600])
def test_an_overwrite_that_keeps_size_time_and_footer_stops_a_stream(tmp_path, opener, mode):
    path = saved(tmp_path, OLD_WITH_SAME_FOOTER)
    batches = pv.iter_batches(opener(path), 1000, threads=1)
    next(batches)
    overwrite(path, NEW_WITH_SAME_FOOTER)
    if mode:
        path.chmod(mode)
    with pytest.raises(pv.CorruptFileError, match="has changed"):
        list(batches)


@pytest.mark.parametrize(
    "opener",
    [
        pv.ParquetFile,
        lambda path: pv.ParquetFile(path, memory_map=True),
        lambda path: pickle.loads(pickle.dumps(pv.ParquetFile(path))),
    ],
    ids=["open", "mapped", "pickled"],
)
def test_an_old_footer_is_not_used_for_new_contents(tmp_path, opener):
    file = opener(path := saved(tmp_path, OLD))
    overwrite(path, NEW)
    with pytest.raises(pv.CorruptFileError, match="has changed"):
        file.read()


def test_the_file_under_another_file_object_is_watched(tmp_path):
    with gzip.open(path := saved(tmp_path, gzip.compress(OLD, 0))) as source:
        file = pv.ParquetFile(source)
        overwrite(path, gzip.compress(NEW, 0))
        with pytest.raises(pv.CorruptFileError, match="has changed"):
            file.read(row_groups=[0])


@pytest.mark.parametrize(
    "change",
    [
        lambda path: path.chmod(0o400),
        lambda path: path.chmod(path.stat().st_mode),
        lambda path: path.with_name("link").hardlink_to(path),
        lambda path: path.rename(path.with_name("renamed")),
        os.unlink,
    ],
    ids=["chmod", "same mode", "link", "rename", "delete"],
)
def test_a_change_that_leaves_the_bytes_alone_spoils_no_read(tmp_path, change):
    batches = pv.iter_batches(path := saved(tmp_path, OLD), 1000, threads=2)
    splits, first = pickle.dumps(pv.plan_splits(path)), next(batches)
    change(path)
    assert np.array_equal(np.concatenate([batch["n"].values for batch in (first, *batches)]), NUMBERS)
    if path.exists():
        assert sum(pv.read_table(split).num_rows for split in pickle.loads(splits)) == len(NUMBERS)


@pytest.mark.parametrize("tagged", [["GET"], ["HEAD"], []], ids=["GET", "HEAD", "neither"])
def test_a_replaced_url_is_refused_whichever_responses_carry_an_etag(web, tagged):
    web.tagged = tagged
    file = pv.ParquetFile(web.put("file", OLD))
    assert np.array_equal(file.read()["n"].values, NUMBERS)
    pickled = pickle.dumps(file)
    web.put("file", NEW)
    for stale in (file, pickle.loads(pickled)):
        with pytest.raises(pv.CorruptFileError, match="has changed"):
            stale.read()
