"""Encrypted files from Apache, pyarrow and DuckDB read as what was written."""

import pickle
import struct

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

import parquet_vec as pv
from parquet_vec import vectorized as vz
from tests.support import compact
from tests.support.builder import Chunk, column_file, leaf
from tests.support.encryption import APACHE_KEYS, KEY, Kms, by_duckdb, footer_start, with_key, with_kms
from tests.support.pages import dictionary_pages
from tests.support.thresholds import small_thresholds

ROWS = 6000
TABLE = pa.table(
    {
        "id": range(ROWS),
        "name": [None if n % 7 == 0 else f"name {n % 90}" for n in range(ROWS)],
        "tags": [None if n % 11 == 0 else list(range(n % 4)) for n in range(ROWS)],
        "point": [{"x": n / 2, "y": str(n)} for n in range(ROWS)],
    }
)
LAYOUT = {"row_group_size": 2500, "max_rows_per_page": 100, "write_page_index": True}
ONE_KEY = pv.Decryption(KEY)
APACHE_COLUMNS = {"double_field": APACHE_KEYS["kc1"], "float_field": APACHE_KEYS["kc2"]}


def assert_reads_every_way(source, expected, decryption):
    rows = expected.to_pylist()
    assert pv.read_table(source, decryption=decryption).to_pylist() == rows
    with small_thresholds():
        batches = pv.iter_batches(source, 700, decryption=decryption, threads=2)
        assert [row for batch in batches for row in batch.to_pylist()] == rows
        assert pv.read_table(source, decryption=decryption, rows=[4321, 5]).to_pylist() == [
            rows[4321],
            rows[5],
        ]
        found = pv.read_table(source, decryption=decryption, filters=[("id", "==", 2777)])
        assert found.to_pylist() == [rows[2777]]


@pytest.mark.parametrize("how", ["keys", "retriever"])
@pytest.mark.parametrize(
    "name",
    [
        "uniform_encryption",
        "encrypt_columns_and_footer",
        "encrypt_columns_and_footer_aad",
        "encrypt_columns_and_footer_ctr",
        "encrypt_columns_and_footer_disable_aad_storage",
        "encrypt_columns_plaintext_footer",
    ],
)
def test_apache_files(corpus, name, how):
    prefix = b"tester" if "aad" in name else None
    decryption = pv.Decryption(key_retriever=lambda id: APACHE_KEYS[id.decode()], aad_prefix=prefix)
    if how == "keys":
        decryption = pv.Decryption(KEY, APACHE_COLUMNS, aad_prefix=prefix)
    # Their INT96 values are nanoseconds in 4713 BC, which no unit holds.
    table = pv.read_table(corpus / f"{name}.parquet.encrypted", decryption=decryption, int96_unit="us")
    assert table["double_field"].to_pylist() == [n * 1.1111111 for n in range(50)]
    assert table["float_field"].to_pylist() == pytest.approx([n * 1.1 for n in range(50)])
    assert table["int64_field"].to_pylist() == [[2 * n * 10**12, (2 * n + 1) * 10**12] for n in range(50)]
    assert table["ba_field"].to_pylist() == [None if n % 2 else b"parquet%03d" % n for n in range(50)]


def test_apache_key_material_beside_the_file(corpus):
    path = corpus / "external_key_material_java.parquet.encrypted"
    table = pv.read_table(path, decryption=pv.Decryption(kms=Kms()))
    assert table.to_pydict() == {
        "integers": list(range(100)),
        "strings": [chr(ord("a") + n % 10) + str(n) for n in range(100)],
    }


def test_apache_bloom_filters_and_indexes_prune(corpus):
    path = corpus / "encrypt_columns_and_footer_bloom_filter.parquet.encrypted"
    file = pv.ParquetFile(path, decryption=pv.Decryption(KEY, APACHE_COLUMNS))
    assert file.read()["double_field"].to_pylist() == [n + 0.5 for n in range(2000)]
    assert file.read(filters=[("double_field", "==", 700.25)]).stats.row_groups_skipped == 1
    found = file.read(columns=["double_field"], filters=[("double_field", "==", 1700.5)])
    assert found.to_pydict() == {"double_field": [1700.5]}
    assert found.stats.pages_decoded < len(file.pages("double_field"))


@pytest.mark.parametrize(
    ("size", "algorithm", "plaintext_footer", "options"),
    [
        (16, "AES_GCM_V1", False, {"data_page_version": "1.0"}),
        (24, "AES_GCM_V1", True, {"data_page_version": "2.0", "compression": "zstd"}),
        (
            32,
            "AES_GCM_V1",
            False,
            {"compression": "none", "write_page_checksum": True, "use_dictionary": False},
        ),
        (16, "AES_GCM_CTR_V1", True, {"data_page_version": "1.0", "compression": "none"}),
        (24, "AES_GCM_CTR_V1", False, {"data_page_version": "2.0", "write_page_checksum": True}),
        (32, "AES_GCM_CTR_V1", False, {"dictionary_pagesize_limit": 200, "write_page_index": False}),
    ],
)
def test_pyarrow_with_one_key(tmp_path, size, algorithm, plaintext_footer, options):
    key, encryption = (
        bytes(range(size)),
        {"encryption_algorithm": algorithm, "plaintext_footer": plaintext_footer},
    )
    (path := tmp_path / "f").write_bytes(data := with_key(TABLE, key, encryption, **LAYOUT | options))
    assert_reads_every_way(data if plaintext_footer else path, TABLE, pv.Decryption(key))


@pytest.mark.parametrize("is_inside", [True, False])
@pytest.mark.parametrize("is_double", [True, False])
def test_pyarrow_with_wrapped_keys(tmp_path, is_double, is_inside):
    encryption = {
        "double_wrapping": is_double,
        "internal_key_material": is_inside,
        "plaintext_footer": is_inside,
    }
    path = with_kms(
        TABLE, tmp_path / "f.parquet", {"kc1": ["id"], "kc2": ["tags", "point.y"]}, encryption, **LAYOUT
    )
    assert_reads_every_way(path, TABLE, pv.Decryption(kms=(kms := Kms())))
    assert sorted(kms.asked) == ["kc1", "kc2", *([] if is_double else ["kc2"]), "kf"]


def test_duckdb(tmp_path):
    query = f"SELECT n AS id, 'name ' || n % 9 AS name, [n, NULL] AS tags FROM range({ROWS}) AS t(n)"
    expected = {"id": range(ROWS), "name": [f"name {n % 9}" for n in range(ROWS)]}
    expected["tags"] = [[n, None] for n in range(ROWS)]
    path = by_duckdb(query, tmp_path / "f", KEY * 2)
    assert_reads_every_way(path, pa.table(expected), pv.Decryption(KEY * 2))
    assert [page.num_values for page in pv.ParquetFile(path, decryption=pv.Decryption(KEY * 2)).pages(1)] == [
        9,
        ROWS,
    ]


def _module(plaintext, aad, is_ctr=False):
    nonce = bytes(12)
    if is_ctr:
        body = Cipher(algorithms.AES(KEY), modes.CTR(nonce + b"\0\0\0\1")).encryptor().update(plaintext)
    else:
        body = AESGCM(KEY).encrypt(nonce, plaintext, b"id" + aad)
    return struct.pack("<I", 12 + len(body)) + nonce + body


def _as_parquet_mr(page, ordinal, is_ctr):
    """It pads a header, and leaves a V2 page's levels in plaintext, before its module."""
    frame, is_dictionary = page._frame, ordinal < 0
    place = bytes(4) + (b"" if is_dictionary else struct.pack("<h", ordinal))

    def encrypted_frame(page_type, inner_name, inner, raw, stored):
        levels = inner.get("definition_levels_byte_length", 0)
        stored = stored[:levels] + _module(stored[levels:], bytes([2 + is_dictionary]) + place, is_ctr)
        header = frame(page_type, inner_name, inner, raw, stored).removesuffix(stored)
        return _module(header + bytes(5), bytes([4 + is_dictionary]) + place) + stored

    page._frame = encrypted_frame
    return page


@pytest.mark.parametrize("created_by", ["parquet-mr version 1.15.0", "another"])
@pytest.mark.parametrize(("version", "is_ctr"), [(1, False), (2, False), (2, True)])
def test_levels_outside_the_module_and_an_untold_dictionary(version, is_ctr, created_by):
    values = [None if n % 13 == 0 else n for n in range(4500)]
    lists = [values[n : n + 900] for n in range(0, 4500, 900)]
    pages = dictionary_pages(range(4500), *lists, version=version, crc=True)
    chunk = Chunk(
        [_as_parquet_mr(page, ordinal, is_ctr) for ordinal, page in enumerate(pages, -1)],
        "SNAPPY",
        meta={"dictionary_page_offset": None, "data_page_offset": 4},
        chunk={8: ("Empty", {1: ("Empty", {})})},
    )
    data = column_file(leaf("id", "INT32", "optional"), chunk, footer={"created_by": created_by})
    crypto = compact.encode("Empty", {1: ("Empty", {1 + is_ctr: ("Empty", {2: ("binary", b"id")})})})
    footer = crypto + _module(data[footer_start(data) : -8], b"\0")
    data = b"PARE" + data[4 : footer_start(data)] + footer + struct.pack("<I", len(footer)) + b"PARE"
    assert_reads_every_way(data, pa.table({"id": values}), ONE_KEY)


def test_headers_with_long_statistics(tmp_path):
    table = pa.table({"id": range(ROWS), "text": [f"{n:0900}" for n in range(ROWS)]})
    (path := tmp_path / "f").write_bytes(with_key(table, max_rows_per_page=500, write_page_index=False))
    assert_reads_every_way(path, table, ONE_KEY)


def test_empty_files_and_pages():
    assert pv.read_table(with_key(TABLE.slice(0, 0)), decryption=ONE_KEY).column_names == TABLE.column_names
    nulls = pa.table({"x": pa.nulls(9, pa.string())})
    for algorithm in ("AES_GCM_V1", "AES_GCM_CTR_V1"):
        data = with_key(nulls, encryption={"encryption_algorithm": algorithm}, compression="none")
        assert pv.read_table(data, decryption=ONE_KEY).to_pydict() == nulls.to_pydict()


def test_statistics_and_indexes_prune_under_column_keys(tmp_path):
    path = with_kms(TABLE, tmp_path / "f", {"kc1": ["id"], "kc2": ["name"]}, **LAYOUT)
    pq.write_table(TABLE, plain := tmp_path / "plain", **LAYOUT)
    options = {"columns": ["name"], "filters": [("id", "==", 2777)]}
    stats = pv.read_table(path, decryption=pv.Decryption(kms=Kms()), **options).stats
    assert (stats.row_groups_skipped, stats.pages_decoded) == (
        2,
        pv.read_table(plain, **options).stats.pages_decoded,
    )


def test_inspection_and_raw_pages(tmp_path):
    path = with_kms(TABLE, tmp_path / "f", {"kc1": ["id"]}, **LAYOUT)
    decryption = pv.Decryption(kms=Kms())
    file = pickle.loads(pickle.dumps(pv.ParquetFile(path, decryption=decryption)))
    assert file.metadata.row_group(1).column(0).statistics.max == 4999
    assert sum(page.num_values for page in file.pages("id") if page.is_data) == ROWS
    assert file.column_sizes()[0].data_pages == ROWS // 100
    assert file.read(columns=["id"])["id"].to_pylist() == list(range(ROWS))
    with vz.ParquetVectorizedRecordReader() as reader:
        reader.initialize(path, decryption=decryption)
        pages = reader.column_reader(reader.schema.column("id")).page_reader
        assert pages.read_dictionary_page().to_pylist() == list(range(2500))
        assert pages.read_page().value_count == 100


@pytest.fixture
def folder(tmp_path):
    for part in range(3):
        (tmp_path / f"part={part}").mkdir()
        rows, path = (
            TABLE.select(["id", "name"]).slice(2000 * part, 2000),
            tmp_path / f"part={part}/f.parquet",
        )
        with_kms(rows, path, {"kc1": ["id"]}, {"internal_key_material": False}, row_group_size=1000)
    return tmp_path


def test_datasets_splits_and_remote_files(folder):
    fsspec = pytest.importorskip("fsspec")
    decryption, wanted = pv.Decryption(kms=Kms()), [("id", ">=", 2500)]
    expected = TABLE.filter(pc.field("id") >= 2500)["id"].to_pylist()
    trips = pv.dataset(folder, decryption=decryption)
    assert trips.read(filters=wanted)["id"].to_pylist() == expected
    assert pickle.loads(pickle.dumps(trips)).count_rows([("part", "==", 1), *wanted]) == 1500
    batches = pv.iter_batches(folder, 900, schema=trips.schema, filters=wanted, decryption=decryption)
    assert [n for batch in batches for n in batch["id"].to_pylist()] == expected
    assert trips.head(2, filters=wanted)["id"].to_pylist() == expected[:2]
    splits = pickle.loads(pickle.dumps(trips.plan_splits(filters=wanted, target_bytes=1)))
    assert len(splits) == 4
    assert [n for split in splits for n in pv.read_table(split)["id"].to_pylist()] == expected
    (memory := fsspec.filesystem("memory")).put(str(folder), "/encrypted", recursive=True)
    try:
        assert (
            pv.read_table("memory://encrypted", decryption=decryption, filters=wanted)["id"].to_pylist()
            == expected
        )
    finally:
        memory.rm("/encrypted", recursive=True)


def test_dask(folder):
    pytest.importorskip("dask")
    from parquet_vec.dask import read_parquet

    frame = read_parquet(folder, decryption=pv.Decryption(kms=Kms()))
    assert frame["id"].sum().compute() == sum(range(ROWS))


def test_one_task_takes_files_with_different_prefixes_and_algorithms():
    files = [
        with_key(
            TABLE.slice(10 * n, 10),
            encryption={"encryption_algorithm": algorithm, "aad_prefix": b"p" * n or None},
        )
        for n, algorithm in enumerate(["AES_GCM_V1", "AES_GCM_CTR_V1"] * 3)
    ]
    assert pv.read_table(files, decryption=ONE_KEY).to_pylist() == TABLE.slice(0, 60).to_pylist()


def test_pages_that_would_be_read_in_place_or_in_portions(tmp_path):
    table = pa.table({"plain": np.arange(600_000), "same": np.full(600_000, 7)})
    options = {"compression": "none", "use_dictionary": ["same"], "max_rows_per_page": 600_000}
    (path := tmp_path / "f").write_bytes(with_key(table, **options))
    assert pa.table(pv.read_table(path, decryption=ONE_KEY)).equals(table)
    assert pa.table(pv.iter_batches(path, decryption=ONE_KEY)).equals(table)


@pytest.mark.parametrize("version", ["1.0", "2.0"])
def test_a_shuffled_epoch(tmp_path, version):
    path = with_kms(TABLE, tmp_path / "f", {"kc1": ["id", "tags"]}, data_page_version=version, **LAYOUT)
    loader = pv.Loader(path, 500, buffer_bytes=100_000, decryption=pv.Decryption(kms=Kms()))
    rows = [row for batch in loader for row in batch.to_pylist()]
    assert rows != TABLE.to_pylist() == sorted(rows, key=lambda row: row["id"])
