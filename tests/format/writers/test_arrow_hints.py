import base64
import io
import random
import struct

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import parquet_vec as pv
from parquet_vec.format.writers.arrow_hints import ArrowHints
from tests.support.handover import run_without, write

ZONED, LABEL = pa.timestamp("us", "Asia/Tokyo"), pa.dictionary(pa.int8(), pa.string(), ordered=True)
HINTED = pa.schema({"t": ZONED, "d": pa.duration("s"), "l": pa.list_(LABEL, 2)})
UNHINTED = ["timestamp[us, UTC]", "int64", "list<string>"]


def with_stored_schema(text):
    """A file of the `HINTED` columns that stores this text in place of their schema."""
    sink = io.BytesIO()
    with pq.ParquetWriter(sink, HINTED, store_schema=False) as writer:
        writer.add_key_value_metadata({"ARROW:schema": text})
    return sink.getvalue()


def encoded(schema):
    return base64.b64encode(schema.serialize())


def types_in(data):
    return [str(field.type) for field in pv.ParquetFile(data).schema]


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        (ZONED, "timestamp[us, Asia/Tokyo]"),
        (pa.timestamp("s", "+05:30"), "timestamp[ms, +05:30]"),
        (pa.timestamp("ns"), "timestamp[ns]"),
        (pa.timestamp("us", "Mars/Olympus"), "timestamp[us, UTC]"),
        *[(pa.duration(unit), f"duration[{unit}]") for unit in ("s", "ms", "us", "ns")],
        (pa.list_(pa.float32(), 3), "list<float32>[3]"),
        (LABEL, "dictionary<string, ordered>"),
        (pa.dictionary(pa.int32(), ZONED), "dictionary<timestamp[us, Asia/Tokyo]>"),
        (pa.large_list(LABEL), "list<dictionary<string, ordered>>"),
        (pa.list_view(pa.duration("ms")), "list<duration[ms]>"),
        (pa.map_(pa.string(), ZONED), "map<string, timestamp[us, Asia/Tokyo]>"),
        (pa.struct({"x": pa.int8(), "y": pa.duration("s")}), "struct<x: int8, y: duration[s]>"),
    ],
)
def test_the_stored_schema_refines_the_type(written, expected):
    assert types_in(write(pa.nulls(0, written))) == [expected]


def test_leaf_descriptors_get_the_refined_type():
    column = pv.ParquetFile(write(pa.nulls(0, pa.list_(ZONED)))).schema.column("a")
    assert (column.logical_type.tz, column.stored_type.tz) == ("Asia/Tokyo", "UTC")


def test_an_order_that_the_writer_did_not_store_is_not_claimed():
    frame = pd.DataFrame({"a": pd.Categorical([1, 3], [3, 2, 1], ordered=True)})
    assert types_in(frame.to_parquet()) == ["dictionary<int64>"]


@pytest.mark.parametrize(
    "text",
    [
        b"",
        b"not base64!",
        encoded(HINTED)[:40],
        encoded(HINTED.remove(2)),
        encoded(pa.schema([field.with_name("other") for field in HINTED])),
        encoded(pa.schema({"t": pa.duration("s"), "d": ZONED, "l": pa.struct({"x": LABEL})})),
    ],
)
def test_a_hint_that_is_broken_or_no_longer_fits_is_ignored(text):
    assert types_in(with_stored_schema(text)) == UNHINTED


def test_damaged_hints_never_fail_a_conversion():
    generator, original = random.Random(1), HINTED.serialize().to_pybytes()
    for _ in range(300):
        damaged = bytearray(original)
        damaged[generator.randrange(len(damaged))] = generator.choice([0, 4, 255, generator.randrange(256)])
        table = pv.read_table(with_stored_schema(base64.b64encode(damaged)))
        assert table.to_arrow().column_names == HINTED.names


def test_fields_that_share_their_children_are_not_expanded():
    type = pa.int8()
    for _ in range(50):
        type = pa.struct({"a": type, "b": pa.int8()})
    data = bytearray(HINTED.set(0, pa.field("t", type)).serialize().to_pybytes())

    def target(position):
        return position + struct.unpack_from("<I", data, position)[0]

    def member(table, slot):
        vtable = table - struct.unpack_from("<i", data, table)[0]
        return target(table + struct.unpack_from("<H", data, vtable + 4 + 2 * slot)[0])

    field = target(member(member(target(8), 2), 1) + 4)
    for _ in range(50):
        children = member(field, 5)
        field = target(children + 4)
        struct.pack_into("<I", data, children + 8, field - children - 8)
    assert types_in(with_stored_schema(base64.b64encode(data)))[:2] == ["timestamp[us, UTC]", "duration[s]"]


@pytest.mark.parametrize("text", [b'"categorical"', b'{"categorical": 1}', b'["categorical"', b"\xff"])
def test_broken_pandas_metadata_is_ignored(text):
    field = pv.ParquetFile(write(pa.array(["x"]))).schema[0]
    assert ArrowHints({b"pandas": text}, ["a"]).apply(0, field) is field


def test_hints_need_neither_pyarrow_nor_numba(tmp_path):
    (tmp_path / "a").write_bytes(write(pa.nulls(0, ZONED)))
    printed = run_without(["pyarrow", "numba"], "print(pv.ParquetFile(sys.argv[1]).schema)", tmp_path / "a")
    assert printed == "a: timestamp[us, Asia/Tokyo]"
