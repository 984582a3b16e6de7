"""Types, fields and schemas equal those of pyarrow."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import parquet_vec as pv
from tests.support.handover import write

TYPES = [
    pa.null(), pa.bool_(), pa.int8(), pa.int64(), pa.uint32(), pa.float16(), pa.float32(), pa.float64(),
    pa.decimal128(9, 2), pa.decimal128(30, 2), pa.decimal256(50, 0), pa.date32(), pa.time32("ms"),
    pa.time64("ns"), pa.timestamp("us"), pa.timestamp("us", "UTC"), pa.timestamp("ms"), pa.duration("ns"),
    pa.string(), pa.binary(), pa.binary(3), pa.list_(pa.int64()), pa.list_(pa.int32()),
    pa.list_(pa.field("item", pa.int64(), nullable=False)), pa.map_(pa.string(), pa.int64()),
    pa.struct({"x": pa.list_(pa.string())}), pa.struct({"y": pa.list_(pa.string())}),
    pa.dictionary(pa.int32(), pa.string()), pa.dictionary(pa.int32(), pa.string(), ordered=True),
]  # fmt: skip


def schema_of(type):
    return pv.ParquetFile(write(pa.nulls(0, type))).schema


@pytest.mark.parametrize("type", TYPES, ids=str)
def test_a_type_equals_the_one_that_was_written_and_no_other(type):
    own = schema_of(type)["a"].type
    assert [other for other in TYPES if own == other] == [other for other in TYPES if other == own] == [type]
    assert [own != other for other in TYPES] == [type != other for other in TYPES]
    assert [other != own for other in TYPES] == [type != other for other in TYPES]
    assert own in set(TYPES)


def test_a_field_compares_its_name_and_nullability_too():
    own = schema_of(pa.int64())["a"]
    assert own == pa.field("a", pa.int64()) == own
    assert own in {pa.field("a", pa.int64())}
    assert own not in [pa.field("b", "int64"), pa.field("a", "int32"), pa.field("a", "int64", nullable=False)]


def test_a_schema_equals_the_one_that_pyarrow_reads():
    data = write(pa.array(["x"], pa.large_string()))
    own = pv.ParquetFile(data).schema
    assert own == pq.read_schema(pa.BufferReader(data)) == own
    assert own != pa.schema({"a": pa.int64()})
