"""The `schema` and `match_by` options."""

import datetime as dt
import re
import uuid
from decimal import Decimal

import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import parquet_vec as pv
from tests.support.directories import by_table, make
from tests.support.writers import write

DAY, MIDNIGHT = dt.date(2024, 2, 29), dt.datetime(2024, 2, 29)


def test_a_whole_schema_fixes_the_columns_their_order_and_their_types(tmp_path, read):
    make(
        tmp_path, {"k=007/f": {"x": [1], "dropped": [0]}, "k=8/f": {"y": ["a"], "x": ["2"], "dropped": ["a"]}}
    )
    schema = pa.schema(
        {"k": pa.int16(), "y": pa.large_string(), "new": pa.list_(pa.bool_()), "x": pa.uint8()}
    )
    rows = [{"k": 7, "y": None, "new": None, "x": 1}, {"k": 8, "y": "a", "new": None, "x": 2}]
    assert read(tmp_path, schema=schema) == rows
    assert read(tmp_path, schema=schema, filters=[("x", ">", 1)], columns=["k"]) == [{"k": 8}]
    assert pv.read_table(tmp_path, schema=schema).to_arrow().equals(pa.Table.from_pylist(rows, schema))
    for same in pv.read_schema(tmp_path, schema=schema), pl.from_arrow(schema.empty_table()).schema:
        assert read(tmp_path, schema=same) == rows
    with pytest.raises(KeyError, match='no column "dropped" in the schema'):
        read(tmp_path, schema=schema, columns=["dropped"])


def test_a_dict_overrides_the_types_that_it_names(tmp_path, read):
    files = {"k=1/f": {"zip": [10001], "s": [{"a": 1, "b": 2}]}, "k=2/f": {"zip": ["N1"], "s": [{"a": "3"}]}}
    assert read(make(tmp_path, files), schema={"zip": str, "k": "string", "s.a": pa.int8()}) == [
        {"zip": "10001", "s": {"a": 1, "b": 2}, "k": "1"},
        {"zip": "N1", "s": {"a": 3, "b": None}, "k": "2"},
    ]
    with pytest.raises(KeyError, match='did you mean "zip"'):
        read(tmp_path, schema={"Zip": str})


def test_the_dtype_that_pandas_saved_gives_way_to_an_override(tmp_path):
    pa.table({"x": [1, 2], "y": [1, 2]}).to_pandas().astype("Int32").to_parquet(tmp_path / "f")
    frame = pv.read_table(tmp_path, schema={"x": float}).to_pandas()
    assert list(map(str, frame.dtypes)) == ["float64", "Int32"]


WIDE = 10**30
CASTS = [  # a stored type, the one wanted, a value and what it becomes, and one that does not fit
    (pa.int64(), pa.int8(), -128, -128, 128),
    (pa.int32(), pa.uint32(), 7, 7, -1),
    (pa.uint64(), pa.int64(), 2**63 - 1, 2**63 - 1, 2**63),
    (pa.int32(), pa.float32(), 2**24, 2.0**24, 2**24 + 1),
    (pa.uint64(), pa.float64(), 2**63, 2.0**63, 2**64 - 1),
    (pa.int8(), pa.bool_(), 1, True, 2),
    (pa.bool_(), pa.float64(), True, 1.0, None),
    (pa.float64(), pa.int64(), -(2.0**63), -(2**63), 2.0**63),
    (pa.float64(), pa.uint8(), 255.0, 255, 0.5),
    (pa.float64(), pa.int32(), 3.0, 3, float("nan")),
    (pa.float64(), pa.float32(), float("inf"), float("inf"), 0.1),
    (pa.float32(), pa.float16(), 0.5, 0.5, 1e9),
    (pa.float64(), pa.decimal128(5, 2), 0.25, Decimal("0.25"), 0.1),
    (pa.decimal128(5, 2), pa.float64(), Decimal("0.25"), 0.25, Decimal("0.10")),
    (pa.decimal128(9, 2), pa.decimal128(3, 1), Decimal("-99.90"), Decimal("-99.9"), Decimal("0.05")),
    (pa.decimal128(9, 2), pa.decimal128(4, 2), Decimal("99.99"), Decimal("99.99"), Decimal("100.00")),
    (pa.decimal128(38, 2), pa.int64(), Decimal("-5.00"), -5, Decimal(f"{WIDE}.00")),
    (pa.int64(), pa.decimal128(20, 10), -(10**9), Decimal(-(10**9)), 10**10),
    (pa.timestamp("us"), pa.timestamp("s"), MIDNIGHT, MIDNIGHT, MIDNIGHT.replace(microsecond=1)),
    (pa.timestamp("ms"), pa.timestamp("us", "UTC"), MIDNIGHT, MIDNIGHT.replace(tzinfo=dt.UTC), None),
    (pa.timestamp("us"), pa.date32(), MIDNIGHT, DAY, MIDNIGHT.replace(hour=1, microsecond=1)),
    (pa.date32(), pa.timestamp("ns"), DAY, MIDNIGHT, dt.date(9999, 1, 1)),
    (pa.time64("us"), pa.time32("s"), dt.time(1), dt.time(1), None),
    (pa.duration("s"), pa.duration("ms"), dt.timedelta(1), dt.timedelta(1), None),
    (pa.int64(), pa.string(), -(2**63), str(-(2**63)), None),
    (pa.decimal128(38, 2), pa.string(), Decimal(f"{WIDE}.50"), f"{WIDE}.50", None),
    (pa.date32(), pa.string(), DAY, "2024-02-29", None),
    (pa.string(), pa.int64(), "0000000000000042", 42, "forty-two and a half"),
    (pa.string(), pa.date32(), "2024-02-29", DAY, "2023-02-29"),
    (pa.binary(16), pa.uuid(), bytes(16), uuid.UUID(int=0), None),
    (pa.binary(16), pa.binary(), b"sixteen bytes ..", b"sixteen bytes ..", None),
    (pa.binary(), pa.binary(2), b"ab", b"ab", b"abc"),
    (pa.float64(), pa.string(), None, None, 1.5),
]


@pytest.mark.parametrize(("stored", "wanted", "value", "result", "misfit"), CASTS, ids=str)
@pytest.mark.parametrize("use_dictionary", [False, True])
def test_a_cast_is_exact_or_names_the_value(tmp_path, stored, wanted, value, result, misfit, use_dictionary):
    columns = {"x": pa.array([value, None, value], stored), "n": range(3)}
    make(tmp_path, {"good": columns}, use_dictionary=use_dictionary)
    schema, rows = {"x": wanted}, [{"x": result, "n": 0}, {"x": None, "n": 1}, {"x": result, "n": 2}]
    assert by_table(tmp_path, schema=schema) == rows
    assert by_table(tmp_path, schema=schema, filters=[("n", ">", 0)]) == rows[1:]
    assert by_table(tmp_path, schema=schema, read_dictionary=["x"]) == rows
    if result is not None:
        assert by_table(tmp_path, schema=schema, filters=[("x", "==", result)]) == rows[::2]
    if misfit is not None:
        make(tmp_path, {"misfit": {"x": pa.array([value, misfit], stored)}}, use_dictionary=use_dictionary)
        shown = re.escape(misfit.isoformat() if isinstance(misfit, dt.date) else str(misfit))
        with pytest.raises(pv.ParquetError, match=f"misfit.*column \"x\".*value '?{shown}'? does not fit"):
            by_table(tmp_path, schema=schema)


NUMBERS = [
    pa.int8(),
    pa.uint16(),
    pa.int32(),
    pa.uint32(),
    pa.int64(),
    pa.uint64(),
    pa.float32(),
    pa.float64(),
]
EDGES = st.builds(
    lambda sign, bits, step: sign * 2**bits + step, *map(st.sampled_from, [(-1, 1), range(65), (-1, 0, 1)])
)


def holds(type, number):
    if pa.types.is_floating(type):
        return pa.scalar(float(number), type).as_py() == number
    lowest = -(2 ** (type.bit_width - 1)) * pa.types.is_signed_integer(type)
    return lowest <= number < lowest + 2**type.bit_width


@pytest.mark.parametrize("stored", NUMBERS, ids=str)
@given(st.sampled_from(NUMBERS), st.data())
def test_a_number_is_cast_exactly_if_its_new_type_holds_it(stored, wanted, data):
    number = data.draw(EDGES.filter(lambda number: holds(stored, number)) | st.just(0))
    file = write({"x": pa.array([float(number) if pa.types.is_floating(stored) else number], stored)})
    if holds(wanted, number):
        assert by_table(file, schema={"x": wanted}) == [{"x": number}]
    else:
        with pytest.raises(pv.ParquetError, match="does not fit"):
            by_table(file, schema={"x": wanted})


@pytest.mark.parametrize("use_dictionary", [False, True])
def test_text_that_a_cast_makes_survives_a_long_stream(use_dictionary):
    numbers = [10**15 + n % 5000 for n in range(300_000)]
    file = write({"x": numbers}, use_dictionary=use_dictionary, data_page_size=1 << 14)
    batches = list(pv.iter_batches(file, 70_000, schema={"x": str}))
    assert [text for batch in batches for text in batch["x"].to_pylist()] == list(map(str, numbers))


@pytest.mark.parametrize("unit", ["s", "us", "ns"])
def test_int96_is_read_in_the_declared_unit(tmp_path, read, unit):
    make(tmp_path, {"f": {"t": [MIDNIGHT]}}, use_deprecated_int96_timestamps=True)
    schema = pa.schema({"t": pa.timestamp(unit, "UTC")})
    assert read(tmp_path, schema=schema) == [{"t": MIDNIGHT.replace(tzinfo=dt.UTC)}]


def test_struct_fields_are_dropped_added_and_cast(tmp_path, read):
    required = pa.struct([pa.field("a", pa.int8(), False)])
    files = {"a": {"s": pa.array([{"a": 1}, None], required), "l": [[{"a": "x"}, None], None]}}
    make(tmp_path, files | {"b": {"s": [{"a": 1, "b": 2}], "l": [[{"b": 3}]]}})
    struct = pa.struct({"b": pa.float64()})
    assert read(tmp_path, schema=pa.schema({"s": struct, "l": pa.list_(struct)})) == [
        {"s": {"b": None}, "l": [{"b": None}, None]},
        {"s": None, "l": None},
        {"s": {"b": 2.0}, "l": [{"b": 3.0}]},
    ]


@pytest.mark.parametrize(
    ("field", "good", "bad", "problem"),
    [
        (pa.field("x", pa.int64(), False), [1], {"x": [1, None]}, "null"),
        (pa.field("x", pa.int64(), False), [1], {"y": [1]}, "null"),
        (
            pa.field("x", pa.struct([pa.field("a", pa.int64(), False)])),
            [{"a": 1}, None],
            {"x": [{"b": 1}]},
            "null",
        ),
        (
            pa.field("x", pa.list_(pa.field("item", pa.int64(), False))),
            [[1], None],
            {"x": [[None, 1]]},
            "null",
        ),
        (pa.field("x", pa.list_(pa.int64(), 2)), [[1, 2], None], {"x": [[1]]}, "length 1"),
        (pa.field("x", pa.list_(pa.int64())), [[1]], {"x": [1]}, "int64 here"),
    ],
)
def test_rows_that_are_not_as_declared_name_their_file(tmp_path, read, field, good, bad, problem):
    make(tmp_path, {"a": {"x": good}, "an empty one": {"x": pa.array([], pa.bool_())}, "z": {"x": good}})
    assert read(tmp_path, schema=pa.schema([field])) == [{"x": value} for value in good * 2]
    with pytest.raises(pv.ParquetError, match=f'bad, column "x".*{problem}'):
        read(make(tmp_path, {"bad": bad}), schema=pa.schema([field]))


def test_a_stream_with_a_whole_schema_opens_each_file_as_it_comes_to_it(tmp_path, opened):
    make(tmp_path, {f"f{n:02}": {"x": [2 * n, 2 * n + 1]} for n in range(40)} | {"last": b"PAR1 half"})
    batches = pv.iter_batches(tmp_path, 2, schema=pa.schema({"x": pa.int64()}), threads=1)
    assert (next(batches)["x"].to_pylist(), opened) == ([0, 1], ["f00"])
    assert [next(batches)["x"][0] for _ in range(39)] == list(range(2, 80, 2))
    with pytest.raises(pv.CorruptFileError, match="last"):
        next(batches)


@pytest.mark.parametrize("mode", ["stable", "per_batch"])
@pytest.mark.parametrize("size", [1, 4, 7, 100])
def test_such_a_stream_has_whole_batches_and_its_dictionaries(tmp_path, mode, size):
    words = [[f"word {(n * step) % 11}" for step in range(n % 6)] for n in range(12)]
    make(
        tmp_path, {f"f{n:02}": {"x": own, "s": [{"w": word} for word in own]} for n, own in enumerate(words)}
    )
    schema = pa.schema({"x": pa.string(), "s": pa.struct({"w": pa.string()})})
    reader = pv.iter_batches(
        tmp_path, size, schema=schema, read_dictionary=["x", "s.w"], dictionary_mode=mode
    )
    batches, expected = list(reader), [word for own in words for word in own]
    assert [batch["x"].to_pylist() for batch in batches] == [
        expected[n : n + size] for n in range(0, 30, size)
    ]
    for column in (lambda batch: batch["x"], lambda batch: batch["s"]["w"]) if mode == "stable" else ():
        labels = column(batches[-1]).dictionary.to_pylist()
        assert [labels[code] for batch in batches for code in column(batch).codes] == expected


def with_id(name, type, number):
    return pa.field(name, type, metadata={"PARQUET:field_id": str(number)})


def test_field_ids_follow_columns_whose_names_were_swapped_or_used_again(tmp_path, read):
    def schema(first, second, inner, inner_id):
        items = pa.list_(with_id("element", pa.struct([with_id(inner, pa.int64(), inner_id)]), 4))
        return pa.schema(
            [with_id(first, pa.int64(), 1), with_id(second, pa.int64(), 2), with_id("l", items, 3)]
        )

    make(tmp_path, {"f": pa.table([[1], [2], [[{"old": 5}]]], schema=schema("a", "b", "old", 5))})
    options = {"match_by": "field_id", "filters": [("a", "==", 2)]}
    assert read(tmp_path, schema=schema("b", "a", "new", 5), **options) == [
        {"b": 1, "a": 2, "l": [{"new": 5}]}
    ]
    assert read(tmp_path, schema=schema("b", "a", "old", 6), **options) == [
        {"b": 1, "a": 2, "l": [{"old": None}]}
    ]
    with pytest.raises(pv.ParquetError, match=r"plain.*no field ids"):
        read(make(tmp_path, {"plain": {"a": [1]}}), schema=schema("a", "b", "old", 5), **options)


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"schema": ["x"]}, TypeError),
        ({"schema": pa.int8()}, TypeError),
        ({"schema": {"x": "number"}}, TypeError),
        ({"schema": {"x": pa.month_day_nano_interval()}}, TypeError),
        ({"match_by": "position"}, ValueError),
        ({"match_by": "field_id"}, ValueError),
        ({"match_by": "field_id", "schema": pa.schema({"x": pa.int8()})}, ValueError),
    ],
)
def test_wrong_options(options, error):
    with pytest.raises(error, match=r"schema|match_by|column"):
        pv.read_table(write({"x": [1]}), **options)


@pytest.mark.parametrize(
    ("schema", "problem"),
    [
        ({"ORDER_ID": pa.int64()}, 'has "ORDER_ID", but here the name is "order_id"'),
        ({"order_id": pa.int64(), "S": pa.int64()}, 'has "S", but here the name is "s"'),
        ({"s": pa.struct({"A": pa.int64()})}, 'has "A", but here the name is "a"'),
        ({"order_id": pa.int64(), "YEAR": pa.int64()}, 'has "YEAR", but here the name is "year"'),
        ({"year": pa.int64(), "driver": pa.int64()}, 'other than its Hive keys, such as "driver"'),
    ],
)
def test_a_whole_schema_that_misses_the_columns_is_refused(tmp_path, read, schema, problem):
    make(tmp_path, {f"year={year}/f": {"order_id": [1], "s": [{"a": 1}]} for year in (1, 2)})
    with pytest.raises(pv.ParquetError, match=problem):
        read(tmp_path, schema=pa.schema(schema))


def test_one_file_is_refused_a_schema_of_other_columns():
    with pytest.raises(pv.ParquetError, match="no file has any"):
        pv.ParquetFile(write({"x": [1]})).read(schema=pa.schema({"y": pa.int64()}))


def test_a_schema_of_only_later_columns_or_of_keys_is_read(tmp_path, read):
    make(tmp_path, {"k=1/f": {"x": [1]}, "k=2/f": {"x": [2], "X": [3]}, "k=3/f": {"x": [4], "new": [5]}})
    new = pa.schema({"new": pa.int64()})
    assert read(tmp_path, schema=new) == [{"new": None}, {"new": None}, {"new": 5}]
    assert read(tmp_path, schema=new, filters=[("k", "==", 1)]) == [{"new": None}]
    assert read(tmp_path, schema=pa.schema({"k": pa.int64()})) == [{"k": 1}, {"k": 2}, {"k": 3}]
    both = pa.schema({"x": pa.int64(), "X": pa.int64()})
    assert [row["X"] for row in read(tmp_path, schema=both)] == [None, 3, None]
