"""What is missing, wrong or changed is refused with its place, and keys stay secret."""

import pickle
import subprocess
import sys
import traceback
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pytest

import parquet_vec as pv
from tests.support.encryption import (
    APACHE_KEYS,
    KEY,
    Kms,
    flipped,
    footer_start,
    modules,
    with_key,
    with_kms,
)

TABLE = pa.table({"a": range(1000, 1040), "b": range(2000, 2040), "c": [f"secret {n}" for n in range(40)]})
SAME_SIZES = {"row_group_size": 20, "max_rows_per_page": 10, "use_dictionary": False, "compression": "none"}
ONE_KEY, OTHER = pv.Decryption(KEY), b"another key 1234"
SIGNED, CTR = {"plaintext_footer": True}, {"encryption_algorithm": "AES_GCM_CTR_V1"}


def refusal(source, decryption=ONE_KEY, **options):
    with pytest.raises(pv.DecryptionError) as raised:
        pv.read_table(source, decryption=decryption, **options)
    assert raised.value.file
    return raised.value


def place(error):
    return error.row_group, error.column, error.page


def test_every_byte_of_every_page_is_verified():
    data = with_key(TABLE.select(["a"]), **SAME_SIZES, write_page_index=False, write_page_checksum=True)
    for number, (start, stop) in enumerate(modules(data)):
        for position in range(start, stop):
            assert place(refusal(flipped(data, position))) == (number // 4, "a", number // 2 % 2)


@pytest.mark.parametrize("encryption", [{}, SIGNED])
def test_every_byte_of_the_footer_is_verified(encryption):
    data = with_key(TABLE.select(["a"]), encryption=encryption, store_schema=False)
    # An encrypted footer has no tag on the few bytes before it, of which only the identifier matters.
    for position in range(footer_start(data) + (0 if encryption else 16), len(data) - 8):
        assert "footer" in (problem := refusal(flipped(data, position)).problem) or "file" in problem


@pytest.mark.parametrize("first", [0, 1], ids=["with header", "alone"])
@pytest.mark.parametrize("other", [1, 2, 6], ids=["page", "column", "row group"])
def test_swapped_pages(other, first):
    data = with_key(TABLE, **SAME_SIZES, write_page_index=False)
    found = modules(data)
    start, stop, later, end = (
        found[first][0],
        found[1][1],
        found[2 * other + first][0],
        found[2 * other + 1][1],
    )
    assert stop - start == end - later
    swapped = data[:start] + data[later:end] + data[stop:later] + data[start:stop] + data[end:]
    assert place(refusal(swapped, columns=["a"], row_groups=[0])) == (0, "a", 0)


def test_a_dropped_dictionary_page():
    data = with_key(TABLE.select(["c"]), max_rows_per_page=10, write_page_index=False)
    start, end = modules(data)[2][0], footer_start(data)
    dropped = data[:4] + data[start:end] + bytes(start - 4) + data[end:]
    assert place(refusal(dropped)) == place(refusal(dropped, rows=[5])) == (0, "c", 0)
    with pytest.raises(pv.DecryptionError, match="page 0"):
        next(pv.iter_batches(dropped, 5, decryption=ONE_KEY))


def test_pages_of_another_file_with_the_same_key():
    one, other = (with_key(TABLE, write_page_index=False) for _ in range(2))
    assert place(refusal(other[: footer_start(other)] + one[footer_start(one) :])) == (0, "a", 0)


def test_a_stream_stops_before_a_changed_page():
    data = with_key(TABLE.select(["a"]), **SAME_SIZES, write_page_index=False)
    batches = pv.iter_batches(flipped(data, modules(data)[7][0] + 20), 10, decryption=ONE_KEY)
    assert [next(batches)["a"].to_pylist()[0] for _ in range(3)] == [1000, 1010, 1020]
    with pytest.raises(pv.DecryptionError, match='row group 1, column "a", page 1'):
        next(batches)


@pytest.mark.parametrize(("last", "name"), [(2, "column index"), (1, "offset index")])
def test_changed_indexes(last, name):
    data = with_key(TABLE.select(["a"]), max_rows_per_page=10, write_page_index=True)
    error = refusal(flipped(data, modules(data)[-last][0] + 20), filters=[("a", "==", 1015)])
    assert name in error.problem
    assert place(error) == (0, "a", None)


@pytest.mark.parametrize(("distance", "name"), [(20, "header"), (200, "bitset")])
def test_changed_bloom_filters(corpus, distance, name):
    data = (corpus / "encrypt_columns_and_footer_bloom_filter.parquet.encrypted").read_bytes()
    decryption = pv.Decryption(KEY, {"double_field": APACHE_KEYS["kc1"]})
    offset = pv.read_metadata(data, decryption=decryption).row_group(0).column(0).bloom_filter_offset
    options = {"columns": [], "filters": [("double_field", "==", 7.25)]}
    assert f"bloom filter {name}" in refusal(flipped(data, offset + distance), decryption, **options).problem


def test_ctr_pages_have_no_tag_but_their_headers_and_checksums_count():
    options = SAME_SIZES | {"write_page_index": False}
    data = with_key(TABLE, encryption=CTR, **options)
    assert (
        pv.read_table(flipped(data, modules(data)[1][1] - 8), decryption=ONE_KEY)["a"].to_pylist()[9] == 1008
    )
    assert place(refusal(flipped(data, modules(data)[2][0] + 20))) == (0, "a", 1)
    data = with_key(TABLE, encryption=CTR, write_page_checksum=True, **options)
    with pytest.raises(pv.CorruptFileError, match="checksum"):
        pv.read_table(flipped(data, modules(data)[1][1] - 8), decryption=ONE_KEY)


def test_gcm_pages_cannot_be_passed_off_as_ctr():
    data = with_key(TABLE, **SAME_SIZES)
    assert data[footer_start(data) + 1] == 0x1C  # the union's first member
    assert place(refusal(flipped(data, footer_start(data) + 1, 0x30))) == (0, "a", 0)


def test_missing_and_wrong_keys(corpus):
    path = corpus / "encrypt_columns_and_footer.parquet.encrypted"
    assert "footer is encrypted" in refusal(path, None).problem
    assert "footer's key is missing" in refusal(path, pv.Decryption()).problem
    assert "footer does not match" in refusal(path, pv.Decryption(OTHER)).problem
    error = refusal(path, columns=["int32_field", "float_field"])
    assert (place(error), "missing" in error.problem) == ((0, "float_field", None), True)
    error = refusal(path, pv.Decryption(KEY, {"float_field": OTHER}), columns=["float_field"])
    assert (place(error), "wrong" in error.problem) == ((0, "float_field", None), True)


def test_a_plaintext_footer_needs_its_key_only_to_be_verified(corpus):
    path = corpus / "encrypt_columns_plaintext_footer.parquet.encrypted"
    column_keys = {"double_field": APACHE_KEYS["kc1"]}
    assert "double_field" in pv.read_schema(path).names
    table = pv.ParquetFile(path).read(columns=["double_field"], decryption=pv.Decryption(None, column_keys))
    assert table["double_field"].to_pylist()[1] == 1.1111111
    assert "signature" in refusal(path, pv.Decryption(OTHER, column_keys)).problem
    assert (
        "footer's key" in refusal(path, pv.Decryption(key_retriever={}.get), columns=["int32_field"]).problem
    )
    # Anyone could have written such a column, and such a footer.
    assert (
        "not encrypted"
        in refusal(path, pv.Decryption(None, {"int32_field": KEY}), columns=["int32_field"]).problem
    )


def test_aad_prefixes():
    stored, unstored = (
        with_key(TABLE, encryption={"aad_prefix": b"part 1", "store_aad_prefix": stores})
        for stores in (True, False)
    )
    right, wrong = pv.Decryption(KEY, aad_prefix="part 1"), pv.Decryption(KEY, aad_prefix=b"part 2")
    for data, decryption in ((stored, ONE_KEY), (stored, right), (unstored, right)):
        assert pv.read_table(data, decryption=decryption).to_pydict() == TABLE.to_pydict()
    for data, decryption in (
        (stored, wrong),
        (unstored, wrong),
        (unstored, ONE_KEY),
        (with_key(TABLE), right),
    ):
        assert "AAD prefix" in refusal(data, decryption).problem


@pytest.mark.parametrize("length", [5, 7])
def test_the_end_of_an_aad_prefix_cannot_be_moved(length):
    data = with_key(TABLE, encryption={"aad_prefix": b"part10"})
    start = footer_start(data)
    prefix = data.index(b"part10", start)
    aad = b"part10" + data[prefix + 8 : prefix + 16]
    claimed, identifier = aad[:length], aad[length:]
    # Each of the two fields is a header, a length and the bytes, so the footer keeps its size.
    fields = bytes([len(claimed)]) + claimed + bytes([data[prefix + 6], len(identifier)]) + identifier
    forged = data[: prefix - 1] + fields + data[prefix + 16 :]
    assert pv.read_table(forged, decryption=ONE_KEY).to_pydict() == TABLE.to_pydict()
    assert "AAD prefix" in refusal(forged, pv.Decryption(KEY, aad_prefix=claimed)).problem


def test_a_key_for_a_column_is_not_one_for_a_longer_name_with_a_dot(tmp_path):
    table = pa.table({"price": [1], "price.currency": ["NOK"], "cost": [2], "cost.currency": ["PEN"]})
    table = table.append_column("size", [[{"width": 3}]])
    column_keys = {"kc1": ["price"], "kc2": ["price.currency"]}
    path = with_kms(table, tmp_path / "f", column_keys, SIGNED | {"double_wrapping": False})
    pv.read_table(path, columns=["price"], decryption=pv.Decryption(kms=(kms := Kms())))
    keys = {"price": kms.given[-1]}
    assert pv.read_table(path, decryption=pv.Decryption(None, keys, kms=kms)).to_pydict() == table.to_pydict()
    unverified = pv.Decryption(None, {"cost": KEY, "size": KEY})
    assert pv.read_table(path, columns=["cost.currency"], decryption=unverified)[0].to_pylist() == ["PEN"]
    assert "not encrypted" in refusal(path, unverified, columns=["size"]).problem


def test_a_file_that_is_not_encrypted_is_refused(tmp_path):
    pa.parquet.write_table(TABLE, plain := tmp_path / "plain.parquet")
    (tmp_path / "encrypted.parquet").write_bytes(with_key(TABLE))
    for source in (plain, tmp_path, pv.plan_splits(plain)[0], pv.dataset(plain)):
        assert refusal(source).file == str(plain)
    with pytest.raises(pv.DecryptionError, match="not encrypted"):
        pv.ParquetFile(plain).read(decryption=ONE_KEY)


def test_only_the_keys_of_wanted_columns_are_asked_for_and_only_once(tmp_path):
    path = with_kms(TABLE, tmp_path / "f", {"kc1": ["a"], "kc2": ["c"]}, row_group_size=5)
    kms = Kms({name: APACHE_KEYS[name] for name in ("kf", "kc1")})
    decryption = pv.Decryption(kms=kms)
    with ThreadPoolExecutor(4) as pool:
        tables = pool.map(lambda _: pv.read_table(path, columns=["a", "b"], decryption=decryption), range(4))
        assert all(table.to_pydict() == TABLE.select(["a", "b"]).to_pydict() for table in tables)
    assert pv.read_schema(path, decryption=decryption).names == ["a", "b", "c"]
    assert kms.asked == ["kf", "kc1"]
    groups = pv.read_metadata(path, decryption=decryption).to_dict()["row_groups"]
    assert [[chunk["is_stats_set"] for chunk in group["columns"]] for group in groups] == [
        [True, True, False]
    ] * 8
    assert kms.asked == ["kf", "kc1", "kc2"]
    error = refusal(path, decryption)
    assert (place(error), type(error.__cause__)) == ((0, "c", None), KeyError)


def test_key_material_that_is_missing_or_damaged(tmp_path):
    path = with_kms(TABLE, tmp_path / "f", {"kc1": ["a"]}, {"internal_key_material": False})
    material, decryption = tmp_path / "_KEY_MATERIAL_FOR_f.json", pv.Decryption(kms=Kms())
    assert "by its path" in refusal(path.read_bytes(), decryption).problem
    assert "kms" in refusal(path, pv.Decryption(column_keys={})).problem
    for text in (material.read_text().replace("wrappedDEK", "x"), "[" * 100_000, '{"footerKey": 7}'):
        material.write_text(text)
        assert "incomplete" in refusal(path, decryption).problem
    material.unlink()
    assert "missing" in refusal(path, decryption).problem


def test_pickles_hold_no_fetched_key_and_nothing_decrypted(tmp_path):
    path = with_kms(TABLE, tmp_path / "f", {"kc1": ["a"]})
    decryption = pv.Decryption(kms=(kms := Kms()))
    (split,), file = pv.plan_splits(path, decryption=decryption), pv.ParquetFile(path, decryption=decryption)
    trips = pv.dataset(path, decryption=decryption)
    assert pv.read_table(split).to_pydict() == file.read().to_pydict() == trips.read().to_pydict()
    for each in (split, file, trips, decryption):
        assert not any(secret in pickle.dumps(each) for secret in [*kms.given, b"secret 9"])
    assert pv.read_table(pickle.loads(pickle.dumps(split))).to_pydict() == TABLE.to_pydict()
    assert refusal(split, None)
    assert KEY not in pickle.dumps(pv.read_metadata(with_key(TABLE), decryption=ONE_KEY))


def test_keys_are_in_no_repr_or_error():
    data, decryption = with_key(TABLE), pv.Decryption(KEY, {"a": KEY})
    shown = [decryption, pv.ReadOptions(decryption=decryption), pv.plan_splits(data, decryption=decryption)]
    for mistake in (
        lambda: pv.Decryption(KEY.decode()),
        lambda: pv.Decryption(KEY + b"6"),
        lambda: pv.Decryption(column_keys=KEY),
        lambda: pv.Decryption(column_keys={KEY: "a"}),
        lambda: pv.Decryption(key_retriever=KEY),
        lambda: pv.Decryption(kms=KEY),
        lambda: pv.read_table(data, decryption=KEY),
        lambda: pv.read_table(data, decryption=pv.Decryption(key_retriever=lambda _: KEY.decode())),
        lambda: pv.read_table(data, decryption=pv.Decryption(KEY + KEY)),
    ):
        with pytest.raises((TypeError, ValueError, pv.DecryptionError)) as raised:
            mistake()
        shown += traceback.format_exception(raised.value)
    assert KEY.decode() not in repr(shown)


def test_metadata_needs_no_numba_and_only_decryption_needs_the_extra(tmp_path):
    path = with_kms(TABLE, tmp_path / "f", {"kc1": ["a"]}, SIGNED)
    (tmp_path / "g").write_bytes(with_key(TABLE))
    script = f"""
import sys, parquet_vec as pv
pv.ParquetFile({str(path)!r}).metadata.to_dict()
assert "cryptography" not in sys.modules
file = pv.ParquetFile({str(tmp_path / "g")!r}, decryption=pv.Decryption({KEY!r}))
assert file.metadata.to_dict() and file.pages("a") and "numba" not in sys.modules
"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
