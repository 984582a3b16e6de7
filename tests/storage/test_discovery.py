"""Which files a source stands for: the same on disk, on S3 and in any other filesystem."""

import io
import os
from pathlib import Path

import pytest

from parquet_vec.files.discovery import find_files, single_file
from tests.support.places import contents


def test_a_directory_is_its_data_files_in_path_order(place):
    data = ["_set/000000_0", "_set/B.PARQUET", "_set/_k=1/a", "_set/a/z.parquet", "_set/b.parquet"]
    place.make(
        *reversed(data), "_set/_SUCCESS", "_set/.b.parquet.crc", "_set/_temporary/0/c", "_set/a_$folder$"
    )
    place.make("_set2/other", "_set/b.parquet._COPYING_")
    assert place.names("_set") == place.names("_set/") == data


def test_globs(place):
    place.make("a.pq", "b.csv", "_c.pq", "x/d.pq", "x/y/e.pq", "x/_tmp/f.pq", "spark.pq/g")
    assert place.names("?.pq") == ["a.pq"]
    assert place.names("[ab].*") == ["a.pq", "b.csv"]
    assert place.names("*.pq") == ["a.pq", "spark.pq/g"]
    assert place.names("*/*.pq") == ["x/d.pq"]
    assert place.names("**/*.pq") == ["a.pq", "spark.pq/g", "x/d.pq", "x/y/e.pq"]
    assert place.names("*/**/y/*") == ["x/y/e.pq"]
    assert place.names("x/**") == ["x/d.pq", "x/y/e.pq"]
    assert place.names("_*.pq") == ["_c.pq"]
    assert place.names("[^ax].*") == place.names("[!ax].*") == ["b.csv"]
    assert place.names("*.pq/") == ["spark.pq/g"]


def test_a_name_that_exists_is_no_glob(place):
    place.make("a[1].pq", "a1.pq", "v[2]/b.pq", "v2/b.pq")
    assert place.names("a[1].pq") == ["a[1].pq"]
    assert place.names("v[2]/*.pq") == ["v[2]/b.pq"]


def test_a_list_keeps_its_order_and_repeats(place):
    place.make("a", "_b", "set/c", "set/d")
    assert place.names(["set", "_b", "a", "set/c*"]) == ["set/c", "set/d", "_b", "a", "set/c"]


def test_keys_are_the_decoded_directories_below_the_root(place):
    place.make("env=prod/t/z=a%2Fb+c/plain/a%20b=007/f=1", "env=prod/t/z=__HIVE_DEFAULT_PARTITION__/e=/f")
    expected = [[("z", None), ("e", "")], [("z", "a/b+c"), ("a b", "007")]]
    assert place.keys("env=prod/t") == place.keys("env=prod/t/z=*") == expected
    assert place.keys("env=prod/t/z=a%2Fb+c/plain/a%20b=007/f=1") == [[]]


def test_listed_files_keep_the_keys_that_they_share(place):
    place.make("env=prod/t/y=1/m=1/f", "env=prod/t/y=1/m=2/f")
    assert place.keys(["env=prod/t/y=1/m=1/f", "env=prod/t/y=1/m=2"]) == [
        [("y", "1"), ("m", "1")],
        [("y", "1"), ("m", "2")],
    ]


@pytest.mark.parametrize("source", ["missing", "set", "set/*", "missing/*", "a/*", ["a", "missing"], []])
def test_finding_nothing_is_an_error(place, source):
    place.make("a", "set/_SUCCESS")
    with pytest.raises(FileNotFoundError):
        place.find(source)


def test_a_directory_is_not_a_single_file(place):
    place.make("set/a")
    with pytest.raises(IsADirectoryError, match="read_table"):
        single_file(place.root + "set", None, place.options)


def test_directory_markers_on_s3_are_not_files(s3):
    for marker in ["set/", "set/k=1/"]:
        s3.put(marker, b"")
    url = s3.put("set/k=1/a", b"a")
    for source in ["set", "set/*", "set/*/*"]:
        assert [found.source.name for found in find_files(s3.url(source), None, s3.options)] == [url]


@pytest.mark.parametrize("source", ["set", "set/*/*"])
def test_a_directory_that_cannot_be_listed_is_an_error(source):
    class Guarded(pytest.importorskip("fsspec").AbstractFileSystem):
        def ls(self, path, detail=True):
            if path.strip("/") == "set/b":
                raise PermissionError("denied")
            names = {"": ["set"], "set": ["set/a", "set/b"], "set/a": ["set/a/f"]}.get(path.strip("/"), [])
            return [{"name": n, "size": 1, "type": "file" if n[-1] == "f" else "directory"} for n in names]

    with pytest.raises(PermissionError):
        find_files(source, Guarded())


def test_links_are_followed_but_not_in_circles(disk):
    disk.make("set/a", "elsewhere/b")
    os.symlink(disk.root + "set", disk.root + "set/again")
    os.symlink(disk.root + "elsewhere", disk.root + "set/more")
    assert disk.names("set") == disk.names("set/**/[ab]") == ["set/a", "elsewhere/b"]


def test_relative_paths_home_and_file_urls(disk, monkeypatch):
    disk.make("k=1/a.pq")
    monkeypatch.chdir(disk.root)
    monkeypatch.setenv("HOME", disk.root)
    for source in [".", Path(), "*/*.pq", "**/*.pq", ["k=1/a.pq"], "~", f"file://{disk.root}"]:
        assert [(contents(file), keys) for file, keys in find_files(source)] == [(b"k=1/a.pq", {"k": "1"})]


def test_a_list_may_mix_paths_buffers_and_file_objects(disk):
    disk.make("a")
    found = find_files([b"bytes", Path(disk.root, "a"), io.BytesIO(b"object")])
    assert [contents(file) for file, _ in found] == [b"bytes", b"a", b"object"]


def test_wrong_arguments(memory):
    with pytest.raises(TypeError, match="not int"):
        find_files(3)
    with pytest.raises(TypeError, match="fsspec or pyarrow filesystem"):
        find_files("a", "s3")
    with pytest.raises(ValueError, match="not both"):
        find_files("a", memory, {"anon": True})
