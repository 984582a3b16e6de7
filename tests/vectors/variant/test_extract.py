"""Typed vectors from paths into VARIANT columns."""

import datetime as dt
import json
import pickle
import uuid
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given

import parquet_vec as pv
from tests.support import variants
from tests.support.compare import assert_same
from tests.support.variants import stored_file, variant_file
from tests.vectors.variant.strategies import columns, shapes, widths

AT = dt.datetime(2024, 1, 2, 3, 4, 5)
KINDS = {"string": str, "binary": bytes, "bool": bool, "date": dt.date, "time": dt.time, "uuid": uuid.UUID}


def read(values, shape=None, width=1):
    return pv.read_table(variant_file(values, shape, width))["v"]


def paths_in(value):
    steps = (
        value
        if isinstance(value, dict)
        else range(-len(value), len(value))
        if isinstance(value, list)
        else ()
    )
    return {(), *((step, *rest) for step in steps for rest in paths_in(value[step]))}


def value_at(value, path):
    for step in path:
        value = value[step] if (step,) in paths_in(value) else None
    return value


@given(columns, shapes, widths)
def test_every_path_gives_what_the_values_hold(values, shape, width):
    vector = read(values, shape, width)
    for path in sorted(set().union(*map(paths_in, values), [("b", 0)]), key=str)[:12]:
        text = "".join(f"[{json.dumps(step, ensure_ascii=False)}]" for step in path)
        found = [value_at(value, path) for value in values]
        for name, kind in KINDS.items():
            assert_same(
                vector.extract(text, name).to_pylist(), [v if type(v) is kind else None for v in found]
            )
        floats = [float(v) if type(v) in (int, float, Decimal) else None for v in found]
        assert_same(vector.extract(text, "float64").to_pylist(), floats)


@pytest.mark.parametrize(
    "shape", [None, {"user": None}, {"id": int}, {"user": {"tags": [str]}}, {"user": {"tags": [int]}}, [str]]
)
def test_rows_may_have_the_path_shredded_encoded_or_not_at_all(shape):
    tags = [["a", "more than twelve bytes"], [], [1, "b"], "none", [None], ["é" * 40]]
    values = [
        *({"id": 1, "user": {"tags": each, "x": 1}} for each in tags),
        {"user": 1},
        {},
        ["a"],
        None,
        ...,
    ]
    vector, nulls = read(values, shape), [None] * 5
    first, last = (vector.extract(f"user.tags[{index}]", "string") for index in (0, -1))
    assert first.to_pylist() == pa.array(first).to_pylist() == ["a", None, None, None, None, "é" * 40, *nulls]
    assert last.to_pylist() == ["more than twelve bytes", None, "b", None, None, "é" * 40, *nulls]
    assert vector[2:5].extract("$.user.tags[0]", "int8").to_pylist() == [1, None, None]
    assert vector[:0].extract("id", "int64").to_pylist() == []


@pytest.mark.parametrize("shape", [None, int, float])
@pytest.mark.parametrize(
    ("type", "expected"),
    [
        ("int64", [1, -300, 2**62, 2, None, None, None, None]),
        ("int8", [1, None, None, 2, None, None, None, None]),
        ("uint64", [1, None, 2**62, 2, None, 10**19, None, None]),
        ("decimal(4, 2)", [1, None, None, 2, Decimal("0.25"), None, None, None]),
        ("decimal(38, 19)", [1, -300, 2**62, 2, Decimal("0.25"), None, None, None]),
        ("decimal(60, 30)", [1, -300, 2**62, 2, Decimal("0.25"), 10**19, None, None]),
        ("float64", [1, -300, 2**62, 2, 0.25, 1e19, 3, 1e300]),
        ("float32", [1, -300, 2**62, 2, 0.25, float(np.float32(1e19)), 3, None]),
    ],
)
def test_numbers_go_to_any_type_that_holds_them(shape, type, expected):
    values = [1, -300, 2**62, Decimal("2.00"), Decimal("0.25"), Decimal(10**19), 3.0, 1e300, "1", True]
    result = read(values, shape).extract("", type)
    assert (str(result.type), result.to_pylist()) == (type, [*expected, None, None])
    assert not result.values[result.is_null()].any()


def test_timestamps_keep_their_digits_and_whether_they_are_instants():
    finer, instant = AT.replace(microsecond=1), AT.replace(tzinfo=dt.UTC)
    vector = read([AT, finer, instant, dt.datetime(9999, 1, 1)])
    assert vector.extract("", "timestamp[ns]").to_pylist() == [AT, finer, None, None]
    assert vector.extract("", "timestamp[s]").to_pylist() == [AT, None, None, dt.datetime(9999, 1, 1)]
    assert vector.extract("", pa.timestamp("ms", "Asia/Tokyo")).to_pylist() == [None, None, instant, None]


def test_apaches_primitives_are_extracted_as_they_are_decoded(corpus):
    names = {bool: "bool", int: "int64", float: "float64", Decimal: "decimal(38, 9)"}
    names |= {kind: name for name, kind in KINDS.items()}
    for number in [*range(5, 38, 2), *range(49, 82, 2)]:
        vector = pv.read_table(corpus / f"shredded_variant/case-{number:03}.parquet")["var"]
        (value,) = vector
        type = names.get(value.__class__) or f"timestamp[ns{', UTC' * bool(value.tzinfo)}]"
        assert vector.extract("$", type).to_pylist() == [value]


def test_a_shredded_column_is_handed_over_uncopied():
    vector = read([{"id": 1}, {"id": 2}, {}], {"id": int})
    assert np.shares_memory(
        vector.extract("id", "int64").values, vector["typed_value"]["id"]["typed_value"].values
    )


@pytest.mark.parametrize("shape", [None, {"name": int}])
def test_text_leaves_the_other_fields_behind(shape):
    name = read([{"name": "more than twelve bytes", "password": "hunter2"}], shape).extract("name", "string")
    assert b"hunter2" not in pickle.dumps(name) + b"".join(filter(None, pa.array(name).buffers()))


def test_text_is_checked_wherever_its_characters_lie():
    for text in ("😀" * 9, "é" * 15, "日" * 11):
        texts = [
            "x" * shift + text[:length] + "x" * (length % 4) for shift in range(4) for length in range(16)
        ]
        assert read(texts).extract("", "string").to_pylist() == texts
    one, type = pv.BinaryColumnVector.from_values, read([1]).type
    for place in range(40):
        for byte in (b"\x80", b"\xe2"):
            value = bytes([1 | 40 << 2]) + b"x" * place + byte + b"x" * (39 - place)
            with pytest.raises(pv.CorruptFileError, match="UTF-8"):
                pv.StructVector([one([b"\x01\0\0"]), one([value])], type).extract("", "string")


def test_fields_are_found_in_any_order():
    row = {"metadata": variants.metadata("cab"), "value": b"\x02\x03\0\x01\x02\0\x01\x02\x03\x04\0\0"}
    assert pv.read_table(stored_file([row]))["v"].extract("c", "bool").to_pylist() == [True]


@pytest.mark.parametrize(
    ("path", "value"),
    [("$a", 1), ("$.a.0", 2), ('["b.c"]', 3), ("['b.c']", 3), (r'["\"]"]', 4), ("a b", 5), ("a[0]", None)],
)
def test_keys_of_any_spelling(path, value):
    assert read([{"$a": 1, "a": {"0": 2}, "b.c": 3, '"]': 4, "a b": 5}]).extract(path, int)[0] == value


def test_mistakes_are_named():
    vector = read([{"a": 1}], {"a": int})
    for path in ("a..b", "a[", "a[x]", "a.", "a[0]b"):
        with pytest.raises(ValueError, match="is not a path"):
            vector.extract(path, "int64")
    for type in ("list", "binary[3]", pv.DataType("duration", 64, "us")):
        with pytest.raises(TypeError, match="type"):
            vector.extract("a", type)
    with pytest.raises(TypeError, match="for variants"):
        vector["typed_value"].extract("a", "int64")
    vector["value"].fill(b"")
    with pytest.raises(ValueError, match="filled"):
        vector.extract("a", "int64")
