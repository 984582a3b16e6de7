"""Directories of Delta Lake, Iceberg and Hudi tables are refused, however they are reached."""

import json

import pytest

import parquet_vec as pv

LAYOUTS = {
    "Delta Lake": ("", ["_delta_log/00000000000000000000.json"]),
    "Iceberg": ("data/", ["metadata/00001-7b4d.metadata.json", "metadata/snap-1.avro"]),
    "Hudi": ("", [".hoodie/hoodie.properties", "y=1/m=2/.hoodie_partition_metadata"]),
}
ADVICE = {
    "Delta Lake": r"DeltaTable\('.*lake/t'\)",
    "Iceberg": "load_table",
    "Hudi": "list of the live files",
}


@pytest.mark.parametrize("kind", LAYOUTS)
def test_every_way_to_a_tables_files_is_refused_but_a_list_of_them(place, kind):
    data, bookkeeping = LAYOUTS[kind]
    files = [f"lake/t/{data}y=1/m=2/{name}.parquet" for name in ("live", "superseded")]
    place.make(*files, *(f"lake/t/{name}" for name in bookkeeping), "lake/plain/other.parquet")
    within = ["", "y=1", "y=1/m=2/", "y=1/*/*.parquet", "y=1/m=2/l*", "*/*/*.parquet", "**/*.parquet"]
    around = ["lake", "lake/t", "lake/**/*.parquet", f"lake/*/{data}y=1", ["lake/plain", "lake/t"]]
    for source in [f"lake/t/{data}{rest}" for rest in within] + around:
        with pytest.raises(pv.UnsupportedFeatureError, match=f"{kind} table.*{ADVICE[kind]}"):
            place.find(source)
    assert place.names(files) == files
    assert place.names(files[0]) == files[:1]
    assert place.names("lake/**/other.parquet") == place.names("lake/plain") == ["lake/plain/other.parquet"]


def test_a_spark_streams_output_is_refused_only_with_files_that_were_never_committed(place):
    def commit(batch, *names):
        lines = [json.dumps({"path": f"hdfs://elsewhere/k=1/{name}", "action": "add"}) for name in names]
        place.put(f"out/_spark_metadata/{batch}", "\n".join(["v1", *lines]).encode())

    files = ["out/k=1/a", "out/k=1/b c"]
    place.make(*files, "out/_spark_metadata/.10.crc", "out/_spark_metadata/8", "out2/other")
    commit("9.compact", "a")
    commit(10, "b%20c")
    assert place.names("out") == place.names("out/k=1") == files
    assert place.names("out*") == [*files, "out2/other"]
    place.make("out/k=1/retried")
    for source in ["out", "out/k=1", "*/*/*"]:
        with pytest.raises(pv.UnsupportedFeatureError, match=r"retried: .*Spark"):
            place.find(source)


def test_hudi_partitions_need_no_keys(place):
    place.make("t/2024/01/a.parquet", "t/2024/01/.hoodie_partition_metadata.parquet")
    with pytest.raises(pv.UnsupportedFeatureError, match="Hudi"):
        place.find("t/2024")


def test_directories_that_only_have_the_names_are_read(place):
    place.make("t/data/k=1/a", "t/metadata/b")
    assert place.names("t") == ["t/data/k=1/a", "t/metadata/b"]
    assert place.names("t/data") == place.names("t/data/k=1") == ["t/data/k=1/a"]


def test_a_table_is_found_from_a_link_or_the_working_directory(disk, tmp_path, monkeypatch):
    disk.make("t/_delta_log/0.json", "t/k=1/a")
    (tmp_path / "link").symlink_to(tmp_path / "t/k=1")
    for directory, source in [(".", "link"), ("t", "."), ("t", "*"), ("t", "k=1"), ("t/k=1", "*")]:
        monkeypatch.chdir(tmp_path / directory)
        with pytest.raises(pv.UnsupportedFeatureError, match="Delta Lake"):
            pv.read_table(source)


def test_an_ordinary_directory_costs_no_request_beyond_its_listing(s3):
    s3.put("set/k=1/a", b"")
    filesystem = pytest.importorskip("s3fs").S3FileSystem(**s3.options)
    filesystem.info(s3.url("set")), filesystem.find(s3.url("set"))
    needed = len(s3.requests)
    with pytest.raises(pv.CorruptFileError, match="empty"):
        pv.read_table(s3.url("set"), storage_options=s3.options)
    assert len(s3.requests) == 2 * needed


def test_rights_to_one_partition_are_enough(memory):
    class Guarded(type(memory)):
        def info(self, path, **options):
            if "k=1" not in path:
                raise PermissionError(path)
            return super().info(path, **options)

        def ls(self, path, **options):
            return self.info(path) and super().ls(path, **options)

    memory.pipe("/t/data/k=1/a", b"")
    with pytest.raises(pv.CorruptFileError, match="empty"):
        pv.read_table("/t/data/k=1", filesystem=Guarded())
