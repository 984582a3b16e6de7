"""VARIANT columns as Python values, in frames, for Arrow and on the command line."""

import datetime as dt
import json
import pickle
import uuid
from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given

import parquet_vec as pv
from parquet_vec.cli.export.values import json_values
from parquet_vec.vectors.variant.decoder import MAX_DEPTH
from tests.support import variants
from tests.support.compare import assert_same, joined
from tests.support.variants import stored_file, variant_file
from tests.support.writers import pyarrow_read, write, write_duckdb
from tests.vectors.variant.strategies import columns, shapes, widths

EVENTS = [{"id": 1, "tags": ["a", None, 2.5], "user": {"name": "Ann"}}, "text", None, {"id": "x"}]
EVENT = {"id": int, "tags": [str]}
NO_NAMES, ONE_NAME, TWO_NAMES = (variants.metadata(names) for names in ("", "a", "ab"))


def read(data, **options):
    return pv.read_table(data, **options)["v"]


def one_value(metadata, value):
    return read(stored_file([{"metadata": metadata, "value": value}]))


@given(columns, shapes, widths)
def test_any_values_come_back_however_they_are_shredded(values, shape, width):
    assert_same(
        read(variant_file(values, shape, width)).to_pylist(), [None if v is ... else v for v in values]
    )


def published_value(path):
    """The metadata, and then the value."""
    data = path.read_bytes()
    assert data[0] >> 6 == 0
    size = 3 + data[1] + data[2 + data[1]]
    return one_value(data[:size], data[size:])[0]


def test_apaches_shredded_files_give_their_published_values_or_errors(corpus, subtests):
    folder = corpus / "shredded_variant"
    cases = [case for case in json.loads((folder / "cases.json").read_text()) if "parquet_file" in case]
    assert len(cases) > 60
    for case in cases:
        with subtests.test(case["parquet_file"]):
            vector = pv.read_table(folder / case["parquet_file"])["var"]
            if "error_message" in case:
                for use in (vector.to_pylist, lambda vector=vector: vector.extract("", "int64")):
                    with pytest.raises(pv.ParquetError, match='column "var": a VARIANT is'):
                        use()
                assert "invalid" in repr(vector)
            else:
                names = case.get("variant_files") or [case["variant_file"]]
                assert_same(vector.to_pylist(), [name and published_value(folder / name) for name in names])


@pytest.mark.parametrize(
    ("number", "value"),
    [
        (47, None), (49, False), (51, -34), (53, -1234), (55, -12345), (57, -9876543210),
        (59, float(np.float32(-10.11))), (61, -14.3), (63, dt.date(1957, 11, 7)),
        (65, dt.datetime(1957, 11, 7, 12, 33, 54, 123456, dt.UTC)),
        (67, dt.datetime(1957, 11, 7, 12, 33, 54, 123456)), (69, Decimal("-12345.6789")),
        (71, Decimal("-123456789.987654321")), (73, Decimal("-9876543210.123456789")), (75, "iceberg"),
        (77, pd.Timestamp("2024-11-07T12:33:54.123456789Z")),
        (79, pd.Timestamp("2024-11-07T12:33:54.123456789")),
        (81, uuid.UUID("f24f9b64-81fa-49d1-b74e-8c09a6e31c56")),
    ],
)  # fmt: skip
def test_apaches_encoded_primitives_are_those_that_its_notes_name(corpus, number, value):
    assert_same(pv.read_table(corpus / f"shredded_variant/case-{number:03}.parquet")["var"][0], value)


@pytest.mark.parametrize(
    "shredding", ["", ", SHREDDING {'v': 'NULL'}", ", SHREDDING {'v': 'STRUCT(z BIGINT)'}"]
)
def test_files_of_duckdb(tmp_path, shredding):
    row = """{'z': range, 'price': 1.25, 'at': TIMESTAMP '2024-01-02 03:04:05', 'time': TIME '01:02',
        'user': {'tags': ['é', NULL], 'blob': 'x'::BLOB, 'ok': true, 'day': DATE '1999-12-31'}}"""
    duckdb.execute(
        f"COPY (SELECT {row}::VARIANT v FROM range(3)) TO '{tmp_path}/v' (FORMAT parquet{shredding})"
    )
    user = {"tags": ["é", None], "blob": b"x", "ok": True, "day": dt.date(1999, 12, 31)}
    same = {
        "price": Decimal("1.25"),
        "at": dt.datetime(2024, 1, 2, 3, 4, 5),
        "time": dt.time(1, 2),
        "user": user,
    }
    table = pv.read_table(tmp_path / "v")
    assert str(table.schema["v"].type) == "variant"
    assert_same(table["v"].to_pylist(), [same | {"z": z} for z in range(3)])
    assert table["v"].extract("user.tags[0]", "string").to_pylist() == ["é"] * 3


@pytest.mark.parametrize("shape", [None, EVENT])
def test_rows_frames_slices_streams_and_pickles_have_the_values(shape):
    data = variant_file([*EVENTS, ...], shape)
    table, expected = pv.read_table(data), [*EVENTS, None]
    assert table.to_pylist() == [{"v": value} for value in expected]
    assert table.to_pandas()["v"].tolist() == table["v"].to_numpy().tolist() == list(table["v"]) == expected
    assert pickle.loads(pickle.dumps(table[1:]))["v"].to_pylist() == expected[1:]
    assert joined(pv.iter_batches(data, batch_size=2)) == expected
    assert read(data, rows=[3, 0]).to_pylist() == [EVENTS[3], EVENTS[0]]
    assert read(data, read_dictionary=["v.metadata", "v.value"]).to_pylist() == expected
    assert "{'id': 1, 'tags': ['a', None, 2.5]," in repr(table)


def test_variants_inside_lists_and_structs():
    field, rows = variants.variant_field(EVENT), variants.stored_rows(EVENTS, EVENT)
    schema = pa.schema([("items", pa.list_(field)), ("record", pa.struct([field]))])
    table = pv.read_table(write(pa.table({"items": [rows], "record": [{"v": rows[0]}]}, schema)))
    assert table.to_pylist() == [{"items": EVENTS, "record": {"v": EVENTS[0]}}]
    items, record = table.to_pandas().iloc[0]
    assert (items.tolist(), record) == (EVENTS, {"v": EVENTS[0]})


def test_spark_4_0_names_its_variants_only_in_its_own_schema():
    plain, (row,) = pa.struct(list(variants.variant_field().type)[::-1]), variants.stored_rows([{"a": 1}])
    declared = {
        "v": ("variant", plain, row),
        "list": ({"elementType": "variant"}, pa.list_(plain), [row]),
        "map": ({"valueType": "variant"}, pa.map_(pa.string(), plain), [("k", row)]),
        "struct": ({"fields": [{"name": "v", "type": "variant"}]}, pa.struct({"v": plain}), {"v": row}),
        "other": ({"fields": 5}, plain, row),
    }
    fields = [{"name": name, "type": spark} for name, (spark, _, _) in declared.items()]
    columns = {name: pa.array([value], type) for name, (_, type, value) in declared.items()}
    keys = {"org.apache.spark.sql.parquet.row.metadata": json.dumps({"fields": fields})}
    one = {"a": 1}
    expected = {"v": one, "list": [one], "map": [("k", one)], "struct": {"v": one}, "other": row}
    assert pv.read_table(write(pa.table(columns, metadata=keys))).to_pylist() == [expected]


def test_arrow_gets_the_stored_struct_with_the_extensions_name():
    data = write_duckdb(None, query="SELECT {'a': range, 'b': ['text']}::VARIANT AS v FROM range(3)")
    events = pv.read_table(data)
    stored = pyarrow_read(data, arrow_extensions_enabled=False)
    for arrow in (events.to_arrow(), pa.table(events), pa.table(pv.iter_batches(data))):
        assert arrow.schema.field("v").metadata[b"ARROW:extension:name"] == b"arrow.parquet.variant"
        assert arrow.to_pylist() == stored.to_pylist()
    assert read(write(events.to_arrow())).to_pylist() == [{"a": a, "b": ["text"]} for a in range(3)]
    assert events.to_polars().to_dicts() == stored.to_pylist()


@pytest.mark.parametrize("shape", [None, {"day": dt.date, "nan": float, "bytes": bytes}])
def test_json_has_what_a_column_of_each_type_would_give(shape):
    value = {"day": dt.date(2024, 1, 31), "nan": float("nan"), "bytes": b"\xff", "price": Decimal("1.50")}
    value |= {"at": [dt.datetime(2024, 1, 31, tzinfo=dt.UTC)], "long": Decimal("0." + "3" * 20)}
    texts = {"day": "2024-01-31", "nan": "NaN", "bytes": "\\xff", "price": 1.5, "long": "0." + "3" * 20}
    assert json_values(read(variant_file([value], shape))) == [
        texts | {"at": ["2024-01-31T00:00:00.000000Z"]}
    ]


INVALID = {
    "no metadata": (b"", b"\0", ""),
    "metadata without its offsets": (b"\x01\x05\0", b"\0", ""),
    "a name past the metadata": (b"\x01\x01\0\x09a", b"\x02\x01\0\0\x01\0", "a"),
    "no value": (NO_NAMES, b"", ""),
    "a short integer": (NO_NAMES, b"\x18\x01", ""),
    "a short text": (NO_NAMES, b"\x15ab", ""),
    "a huge text": (NO_NAMES, b"\x40\xff\xff\xff\xffab", ""),
    "half a length": (NO_NAMES, b"\x40\0\0", ""),
    "text that is not UTF-8": (NO_NAMES, b"\x09\xc3(", ""),
    "a scale of 39": (NO_NAMES, b"\x20\x27\x01\0\0\0", ""),
    "a huge array": (NO_NAMES, b"\x13\xff\xff\xff\xff\0\0", "[0]"),
    "offsets that descend": (NO_NAMES, b"\x03\x02\x01\0\x02\0\0", "[0]"),
    "an element that runs into the next": (NO_NAMES, b"\x03\x02\0\x01\x02\x0c\0", "[0]"),
    "an id past the names": (ONE_NAME, b"\x02\x01\x01\0\x01\0", "a"),
    "a field past its object": (ONE_NAME, b"\x02\x01\0\x05\x01\0\0\0\0\0\0", "a"),
    "a name twice": (variants.metadata("aa"), b"\x02\x02\0\x01\0\x01\x02\0\0", "a"),
}


@pytest.mark.parametrize("case", INVALID)
def test_an_invalid_value_raises(case):
    metadata, value, path = INVALID[case]
    vector = one_value(metadata, value)
    for use in (vector.to_pylist, lambda: vector.extract(path, "string")):
        with pytest.raises(pv.CorruptFileError, match='column "v": a VARIANT is invalid'):
            use()


@pytest.mark.parametrize(("metadata", "value"), [(b"\x02\0\0", b"\0"), (NO_NAMES, bytes([21 << 2]))])
def test_a_newer_version_or_type_is_refused(metadata, value):
    vector = one_value(metadata, value)
    for use in (vector.to_pylist, lambda: vector.extract("", "int64")):
        with pytest.raises(pv.UnsupportedFeatureError, match="unknown"):
            use()


def test_a_value_that_is_both_shredded_and_encoded_raises():
    vector = read(stored_file([{"metadata": NO_NAMES, "value": b"\0", "typed_value": 1}], int))
    with pytest.raises(pv.CorruptFileError, match="both"):
        vector.to_pylist()


@pytest.mark.parametrize("bad", [0, 1, 37, 98])
@pytest.mark.parametrize("shape", [None, [int]])
def test_an_error_names_the_first_row_at_fault(shape, bad):
    rows = variants.stored_rows([[row, "text"] for row in range(100)], shape)
    (rows[bad]["typed_value"][1] if shape else rows[bad])["value"] = b"\x15a" if shape else b"\x03\x02"
    rows[99]["metadata"] = b""
    vector = read(stored_file(rows, shape))
    for use in (vector.to_pylist, lambda: vector.extract("[1]", "string")):
        with pytest.raises(pv.CorruptFileError, match=f"ends too early, in row {bad} of this vector"):
            use()


def test_fields_that_share_their_bytes_cannot_multiply():
    value = b"\0"
    for _ in range(30):
        value = bytes([2, 2, 0, 1, 0, 0, len(value)]) + value
    with pytest.raises(pv.CorruptFileError, match="overlap"):
        one_value(TWO_NAMES, value).to_pylist()


def test_depth_is_bounded():
    def nested(depth):
        heads = (b"\x0f\x01\0\0\0\0" + (10 * inner + 1).to_bytes(4, "little") for inner in range(depth))
        return one_value(NO_NAMES, b"".join(reversed(list(heads))) + b"\x04")

    assert json.dumps(nested(MAX_DEPTH)[0]) == "[" * MAX_DEPTH + "true" + "]" * MAX_DEPTH
    for depth in (MAX_DEPTH + 1, 100_000):
        with pytest.raises(pv.LimitExceededError, match="deep"):
            nested(depth).to_pylist()


def test_a_preview_leaves_a_large_value_undecoded():
    assert repr(read(variant_file([["x" * 100] * 1000, 5], [str]))).endswith("[…, 5]")
