"""A pickled split of an encrypted file carries its own part of the footer, sealed."""

import pickle
from base64 import b64encode

import polars as pl
import pyarrow as pa
import pytest

import parquet_vec as pv
from tests.support.encryption import KEY, Kms, by_duckdb, flipped, with_key, with_kms

SIGNED = {"plaintext_footer": True}
WAYS = ["one key", "signed", "ctr with a prefix", "kms", "material beside", "unverified", "duckdb"]


def table_of(rows):
    return pa.table({"id": range(rows), "name": [f"secret {n}" for n in range(rows)]})


def encrypted(way, path, groups):
    """Write a file of so many row groups, and return what decrypts it."""
    table = table_of(2 * groups)
    if way == "duckdb":  # its row groups have 122,880 rows
        by_duckdb(f"SELECT n % 2 AS id, 'secret 1' AS name FROM range({groups * 122_880}) AS t(n)", path)
        return pv.Decryption(KEY)
    ctr = {"encryption_algorithm": "AES_GCM_CTR_V1", "aad_prefix": b"part", "store_aad_prefix": False}
    if (encryption := {"one key": {}, "signed": SIGNED, "ctr with a prefix": ctr}.get(way)) is not None:
        path.write_bytes(with_key(table, encryption=encryption, row_group_size=2))
        return pv.Decryption(KEY, aad_prefix=encryption.get("aad_prefix"))
    encryption = {"internal_key_material": way != "material beside", "double_wrapping": False}
    encryption["plaintext_footer"] = way == "unverified"
    with_kms(table, path, {"kc1": ["id"]}, encryption, row_group_size=2)
    decryption = pv.Decryption(kms=(kms := Kms()))
    if way == "unverified":
        pv.read_table(path, decryption=decryption)
        return pv.Decryption(column_keys={"id": kms.given[-1]})
    return decryption


def travelled(value):
    return pickle.loads(pickle.dumps(value))


@pytest.mark.parametrize("way", WAYS)
def test_a_pickled_split_costs_the_same_however_long_the_footer_is(tmp_path, way):
    costs = []
    for groups in (2, 8) if way == "duckdb" else (3, 60):
        decryption = encrypted(way, path := tmp_path / f"{groups:02}", groups)
        splits = pv.plan_splits(path, target_bytes=1, decryption=decryption)
        tables = [pv.read_table(travelled(split)) for split in splits]
        ids = [n for table in tables for n in table["id"].to_pylist()]
        assert ids == ([0, 1] * (61_440 * groups) if way == "duckdb" else list(range(2 * groups)))
        costs.append((len(pickle.dumps(splits[1])), tables[1].stats.bytes_read))
        assert not any(b"secret" in pickle.dumps(split) for split in splits)
    assert costs[1] == pytest.approx(costs[0], abs=40)


def test_pickled_splits_prune_join_and_divide_again(tmp_path):
    decryption = encrypted("kms", tmp_path / "f", 40)
    splits = travelled(pv.plan_splits(tmp_path / "f", target_bytes=3000, decryption=decryption))
    assert pv.read_table(splits).to_pydict() == table_of(80).to_pydict()
    found = pv.read_table(splits[-1], filters=[("id", "==", 79)])
    assert found["name"].to_pylist() == ["secret 79"]
    assert found.stats.row_groups_skipped == len(splits[-1].row_groups) - 1 > 0
    smaller = travelled(pv.plan_splits(splits, target_bytes=1))
    assert [pv.read_table(split)["id"].to_pylist() for split in smaller] == [
        [n, n + 1] for n in range(0, 80, 2)
    ]
    assert pv.read_table(splits[-1], row_groups=[0])["id"].to_pylist() == [0, 1]
    loader = pv.Loader(splits, 100, shuffle=False, filters=[("id", ">", 77)])
    assert list(loader) == list(travelled(loader))
    assert b"secret" not in pickle.dumps((loader, splits, smaller))


def test_a_pickle_with_the_footer_key_lacks_what_else_opens_its_statistics(tmp_path):
    decryption = encrypted("one key", tmp_path / "f", 2)
    split = travelled(pv.plan_splits(tmp_path / "f", decryption=decryption)[0])
    pv.read_table(split)
    footer_tag = (tmp_path / "f").read_bytes()[-24:-8]
    assert KEY in pickle.dumps(split)
    assert footer_tag not in pickle.dumps(split)


@pytest.mark.parametrize("way", ["one key", "signed"])
def test_a_split_is_refused_with_other_keys(tmp_path, way):
    decryption = encrypted(way, tmp_path / "f", 2)
    (split,) = pv.plan_splits(tmp_path / "f", decryption=decryption)
    for own in (split, travelled(split)):
        for other in (None, pv.Decryption(), pv.Decryption(KEY[::-1]), pv.Decryption(KEY, aad_prefix="x")):
            with pytest.raises(pv.DecryptionError) as raised:
                pv.read_table(own, decryption=other)
            assert raised.value.file == split.path
        assert pv.read_table(own, decryption=pv.Decryption(key_retriever=lambda _: KEY)).num_rows == 4


def test_a_plan_that_verified_no_footer_does_not_spare_a_read_from_verifying(tmp_path):
    decryption = encrypted("unverified", path := tmp_path / "f", 2)
    path.write_bytes(path.read_bytes().replace(b"parquet-cpp", b"parquet-cpq"))
    (split,) = pv.plan_splits(path, decryption=decryption)
    with pytest.raises(pv.DecryptionError, match="signature"):
        pv.read_table(travelled(split), decryption=pv.Decryption(kms=Kms()))


def test_the_pages_of_a_split_are_still_verified(tmp_path):
    decryption = encrypted("one key", path := tmp_path / "f", 2)
    offset = pv.read_metadata(path, decryption=decryption).row_group(1).column(0).data_page_offset
    path.write_bytes(flipped(path.read_bytes(), offset + 20))
    split = pv.plan_splits(path, target_bytes=1, decryption=decryption)[1]
    with pytest.raises(pv.DecryptionError, match='row group 1, column "id"'):
        pv.read_table(travelled(split))


def is_in_pickle(secret, value):
    """Look for bytes as they are, and in base64 at each alignment, as `ARROW:schema` would hold them."""
    spellings = [secret, *(b64encode(bytes(shift) + secret)[4:-4] for shift in range(3))]
    return any(spelling in pickle.dumps(value) for spelling in spellings)


@pytest.mark.parametrize("way", ["split", "dataset", "fixed dataset"])
def test_a_pickle_holds_no_values_from_the_metadata_and_its_reads_still_have_them(tmp_path, way):
    grades = pl.Enum(["a secret grade", "another grade"])
    table = pl.DataFrame({"grade": pl.Series(["another grade"], dtype=grades)}).to_arrow()
    geo = b'{"columns": {"place": {"bbox": [10.123456789, 59.5, 10.5, 60]}}}'
    (path := tmp_path / "staff").write_bytes(with_key(table.replace_schema_metadata({"geo": geo})))
    dataset = pv.dataset(path, decryption=pv.Decryption(KEY))
    sources = {"dataset": dataset, "fixed dataset": dataset.with_fixed_schema()}
    source = sources.get(way) or dataset.plan_splits()[0]
    assert source.schema.metadata[b"geo"] == geo

    assert not is_in_pickle(b"a secret grade", source)
    assert not is_in_pickle(b"10.123456789", source)
    read = pv.read_table(travelled(travelled(source)))
    assert read.to_polars().schema["grade"] == grades
    assert read.schema.metadata[b"geo"] == geo
