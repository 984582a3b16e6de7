"""pyarrow's filesystems, and file URLs."""

import pickle
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import fs

import parquet_vec as pv

TABLE = pa.table({"n": [1, 2, 3, 4], "k": ["a b", "a b", "c/d", "e"]})


@pytest.fixture(params=["local", "subtree", "s3", "fsspec"])
def arrow_place(request, tmp_path):
    """A filesystem, and a directory of it with a partitioned dataset."""
    if request.param == "s3":
        s3 = request.getfixturevalue("s3")
        keys = {"access_key": s3.options["key"], "secret_key": s3.options["secret"], "region": "us-east-1"}
        place = fs.S3FileSystem(endpoint_override=s3.options["endpoint_url"], **keys), f"{s3.bucket}/set"
    elif request.param == "fsspec":
        place = fs.PyFileSystem(fs.FSSpecHandler(request.getfixturevalue("memory"))), "/set"
    elif request.param == "subtree":
        place = fs.SubTreeFileSystem(str(tmp_path), fs.LocalFileSystem()), "set #1"
    else:
        place = fs.LocalFileSystem(), f"{tmp_path}/set"
    pq.write_to_dataset(TABLE, place[1], ["k"], filesystem=place[0], basename_template="{i}.parquet")
    return place


@pytest.mark.parametrize("is_wrapped", [False, True])
def test_a_pyarrow_filesystem_reads_every_kind_of_source(arrow_place, is_wrapped):
    filesystem, root = arrow_place
    if is_wrapped:
        filesystem = pytest.importorskip("fsspec.implementations.arrow").ArrowFSWrapper(filesystem)
    one = f"{root}/k=e/0.parquet"
    for source in (root, f"{root}/", f"{root}/*/*.parquet", [f"{root}/k=a%20b", f"{root}/k=c%2Fd", one]):
        assert pv.read_table(source, filesystem=filesystem).to_pydict() == TABLE.to_pydict()
    file = pickle.loads(pickle.dumps(pv.ParquetFile(one, filesystem=filesystem)))
    assert file.read().to_pydict() == {"n": [4]}
    with pytest.raises(FileNotFoundError, match="absent"):
        pv.read_table(f"{root}/absent", filesystem=filesystem)


def test_neither_a_pyarrow_filesystem_nor_a_file_url_needs_fsspec(tmp_path, monkeypatch):
    pq.write_table(TABLE, tmp_path / "t")
    monkeypatch.setitem(sys.modules, "fsspec", None)
    subtree = fs.SubTreeFileSystem(str(tmp_path), fs.LocalFileSystem())
    assert pv.read_table("t", filesystem=subtree).to_arrow() == TABLE
    assert pv.read_table("*", filesystem=subtree).to_arrow() == TABLE
    assert pv.read_table("t", filesystem=tmp_path.as_uri()).to_arrow() == TABLE


def test_something_else_is_no_filesystem():
    with pytest.raises(TypeError, match="fsspec or pyarrow filesystem, not int"):
        pv.read_table("t", filesystem=3)


@pytest.mark.parametrize("name", ["my data", "k=a%20b", "100%", "ø#?[1]"])
def test_a_file_url_is_read_whether_or_not_it_is_encoded(tmp_path, name):
    (folder := tmp_path / name).mkdir()
    pq.write_table(TABLE, folder / "t")
    for url in (folder.as_uri(), f"file://{folder}", folder.as_uri().replace("//", "//localhost")):
        assert pv.read_table(f"{url}/t").to_arrow() == TABLE
        assert pv.read_table(f"{url}/*").to_arrow() == TABLE


def test_of_two_names_a_file_url_means_the_decoded_one(tmp_path):
    for name in ("a b", "a%20b"):
        pq.write_table(pa.table({"name": [name]}), tmp_path / name)
    for name in ("a b", "a%20b"):
        assert pv.read_table((tmp_path / name).as_uri())["name"][0] == name
