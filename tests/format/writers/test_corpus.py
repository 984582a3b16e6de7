"""Each file of apache/parquet-testing reads right or is refused. Odd files follow that repository's notes."""

import csv

import numpy as np
import pyarrow.parquet as pq
import pytest

import parquet_vec as pv
from tests.support.compare import assert_same, assert_same_arrow

PYARROW_IS_NO_ORACLE = ("int96_from_spark", "incorrect_map_schema", "large_string_map", "corrupt-checksum")


def check_each(corpus, subtests, check):
    paths = sorted(corpus.glob("*.parquet"))
    assert paths
    for path in paths:
        if not any(name in path.name for name in PYARROW_IS_NO_ORACLE):
            with subtests.test(path.name):
                check(path)


def test_every_file_equals_what_pyarrow_reads(corpus, subtests):
    def check(path):
        expected = pq.read_table(path, coerce_int96_timestamp_unit="us")
        assert_same_arrow(pv.read_table(path).to_arrow(), expected)

    check_each(corpus, subtests, check)


def test_every_file_streams_what_pyarrow_reads(corpus, subtests):
    def check(path):
        expected = pq.read_table(path, coerce_int96_timestamp_unit="us")
        size, rows = expected.num_rows // 4 + 1, 0
        for batch in pv.iter_batches(path, batch_size=size):
            assert_same_arrow(batch.to_arrow(), expected.slice(rows, size))
            rows += batch.num_rows
        assert rows == expected.num_rows

    check_each(corpus, subtests, check)


def test_every_file_gives_the_python_values_that_pyarrow_gives(corpus, subtests):
    def check(path):
        if path.name != "nested_structs.rust.parquet":  # its timestamps are past the year 9999
            expected = pq.read_table(path, coerce_int96_timestamp_unit="us").slice(0, 200)
            for vector, column in zip(pv.read_table(path).columns, expected.columns, strict=True):
                assert_same(vector[:200].to_pylist(), column.to_pylist())

    check_each(corpus, subtests, check)


@pytest.mark.parametrize(
    "name",
    ["binary_packed", "byte_array", "encoding_optional_column", "encoding_required_column"],
)
def test_delta_files_hold_their_published_values(corpus, name):
    with open(corpus / f"delta_{name}_expect.csv", newline="") as lines:
        expected = list(csv.reader(lines))[1:]
    rows = pv.read_table(corpus / f"delta_{name}.parquet").to_pylist()
    assert [["" if value is None else str(value) for value in row.values()] for row in rows] == expected


@pytest.mark.parametrize("name", ["datapage_v1", "rle-dict-uncompressed"])
def test_wrong_checksums_are_refused_unless_verification_is_off(corpus, name):
    path = corpus / f"{name}-corrupt-checksum.parquet"
    with pytest.raises(pv.CorruptFileError, match="checksum"):
        pv.read_table(path)
    assert_same_arrow(pv.read_table(path, page_checksum_verification=False).to_arrow(), pq.read_table(path))


@pytest.mark.parametrize("name", ["uniform_encryption", "encrypt_columns_plaintext_footer"])
def test_encrypted_files_say_so(corpus, name):
    with pytest.raises(pv.DecryptionError, match="encrypted") as raised:
        pv.read_table((corpus / f"{name}.parquet.encrypted").read_bytes())
    assert raised.value.file


def test_columns_beside_encrypted_ones_still_read(corpus):
    path, columns = (
        corpus / "encrypt_columns_plaintext_footer.parquet.encrypted",
        ["boolean_field", "ba_field"],
    )
    assert_same_arrow(pv.read_table(path, columns=columns).to_arrow(), pq.ParquetFile(path).read(columns))


def test_int96_from_spark_keeps_dates_outside_the_nanosecond_range(corpus):
    vector = pv.read_table(corpus / "int96_from_spark.parquet")["a"]
    stamps = ["2024-01-01T20:34:56.123456", "2024-01-01T01:00", "9999-12-31T03:00", "2024-12-30T23:00"]
    expected = [*stamps, "NaT", "290000-12-30T23:00"]
    assert vector.unit == "us"
    np.testing.assert_array_equal(vector.to_numpy(), np.array(expected, "datetime64[us]"))


def test_a_map_with_optional_keys_reads(corpus):
    (row,) = pv.read_table(corpus / "incorrect_map_schema.parquet").to_pylist()
    assert row == {"my_map": [("parent", "another"), ("name", "report")]}


@pytest.mark.slow
def test_over_two_gigabytes_of_text_in_a_map(corpus):
    maps = pv.read_table(corpus / "large_string_map.brotli.parquet")["arr"]
    assert len(maps) == 2
    for row in range(2):
        ((key, value),) = maps[row]
        assert (len(key), key.count("a"), value) == (2**30, 2**30, 1)
        del key
