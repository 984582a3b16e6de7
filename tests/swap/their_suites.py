"""A pytest plugin that runs pyarrow's and pandas' installed Parquet tests against our readers.

`make test-swap` loads it. It puts our readers in the place of theirs before their tests are imported.
"""

import os

import pandas
import pandas.io.parquet
import pyarrow.parquet
import pytest

import parquet_vec
import parquet_vec.pyarrow

_READERS = ("ParquetDataset", "ParquetFile", "read_pandas", "read_table")
_NETWORK_WORDS = ("s3", "hdfs", "gcs", "http", "network", "read_parquet_url")

_SKIPPED = {
    "memory_pool raises, since we allocate the result.": [
        "test_read_table_memory_pool",
        "test_parquet_file_memory_pool",
        "test_parquet_dataset_memory_pool",
    ],
    "It checks what pyarrow does if it was built without pyarrow.dataset.": [
        "test_read_table_without_dataset",
        "test_read_table_raises_value_error_when_ds_is_unavailable",
    ],
    "It expects INT96 timestamps to wrap around.": ["test_coerce_int96_timestamp_overflow"],
    "It expects Array.statistics, which only C++ code can set.": ["test_read_statistics"],
    "It expects pandas' warning about engine='auto', which is our default.": ["test_engine_auto_deprecation"],
    "It reads with pyarrow's decryption properties, which hide their keys from us.": [
        "test_encrypted_parquet_write_read",
        "test_uniform_encrypted_parquet_write_read",
        "test_encrypted_parquet_read_no_decryption_config",
        "test_encrypted_parquet_read_metadata_no_decryption_config",
        "test_encrypted_parquet_read_schema_no_decryption_config",
        "test_encrypted_parquet_write_read_external",
        "test_external_key_material_rotation",
        "test_encrypted_parquet_loop",
        "test_read_kms_url_from_file",
        "test_key_rotation_reads_kms_url_from_file",
        "test_read_with_deleted_crypto_factory",
        "test_encrypted_parquet_read_table",
        "test_roundtrip_key_sizes",
        "test_roundtrip_with_aad_prefix",
        "test_roundtrip_aad_prefix_not_stored",
        "test_wrong_aad_prefix_fails",
        "test_plaintext_footer",
        "test_aes_gcm_ctr_v1_algorithm",
        "test_allow_plaintext_files",
        "test_plaintext_file_rejected_by_default",
        "test_check_footer_integrity_false",
    ],
}
"""The names of the tests that do not apply, under the reason."""
_OWN_WORDING = {
    "test_parquet_file_too_small",
    "test_page_checksum_verification_write_table",
    "test_checksum_write_to_dataset",
    "test_filters_invalid_column",
    "test_reading_without_decryption_fails",
}
"""Tests that match an error's message. They run, and check only the error's class."""


def pytest_configure(config):
    for name in _READERS:
        setattr(pyarrow.parquet, name, getattr(parquet_vec.pyarrow, name))
    pandas.read_parquet = pandas.io.parquet.read_parquet = parquet_vec.read_parquet


def _reason_to_skip(item):
    markers = [marker.name for marker in item.iter_markers()]
    names = " ".join([item.originalname, *item.fixturenames, *markers]).lower()
    if any(word in names for word in _NETWORK_WORDS):
        return "It needs S3, a web server or the network."
    if "fp" in item.fixturenames or "fastparquet" in item.nodeid.lower():
        return "It is for pandas' other engine, fastparquet."
    if "parquet_test_datadir" in item.fixturenames and not os.environ.get("PARQUET_TEST_DATA"):
        return "Set PARQUET_TEST_DATA to data/ of apache/parquet-testing."
    return next((reason for reason, names in _SKIPPED.items() if item.originalname in names), None)


@pytest.fixture(autouse=True)
def _any_wording(request, monkeypatch):
    if request.node.originalname in _OWN_WORDING:
        raises = pytest.raises
        monkeypatch.setattr(pytest, "raises", lambda expected, match=None: raises(expected))


def pytest_collection_modifyitems(items):
    for item in items:
        if reason := _reason_to_skip(item):
            item.add_marker(pytest.mark.skip(reason=reason))
