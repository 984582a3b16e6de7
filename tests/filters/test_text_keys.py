"""Hive keys that stay text, compared with numbers, booleans, dates and times."""

import json
from datetime import UTC, date, datetime, time
from decimal import Decimal
from urllib.parse import quote

import numpy as np
import pytest

import parquet_vec as pv
from parquet_vec.cli.main import main
from tests.support.compare import joined
from tests.support.writers import write

MONTHS = ["01", "02", "1", "11", None]
DAYS = ["2024-01-05", "2024-01-05 10:30:00", "2024-02-01"]


@pytest.fixture(params=[False, True], ids=["in directories", "also stored"])
def partitioned(request, tmp_path):
    def partitioned(keys):
        for key in keys:
            folder = tmp_path / f"k={'__HIVE_DEFAULT_PARTITION__' if key is None else quote(key)}"
            folder.mkdir()
            stored = {"k": [key]} if request.param else {}
            (folder / "0.parquet").write_bytes(write({"x": [key or "null"], **stored}))
        return str(tmp_path)

    return partitioned


@pytest.mark.parametrize(
    ("keys", "op", "literal", "expected"),
    [
        (MONTHS, ">=", 2, ["02", "11"]),
        (MONTHS, "==", 1, ["01", "1"]),
        (MONTHS, "==", "1", ["1"]),
        (MONTHS, "!=", np.int8(1), ["02", "11"]),
        (MONTHS, "<", 1.5, ["01", "1"]),
        (MONTHS, "in", ["01", 11], ["01", "11"]),
        (MONTHS, "not in", range(3), ["11", "null"]),
        (MONTHS, "not in", [1, 2, None], ["11"]),
        (MONTHS, "in", [11, None], ["11", "null"]),
        (MONTHS, "is", None, ["null"]),
        (["0.10", "1e-1", "NaN", "-2.5"], "==", 0.1, ["0.10", "1e-1"]),
        (["0.10", "NaN"], "!=", Decimal("0.1"), ["NaN"]),
        (["0.10", "NaN"], "in", [np.nan], ["NaN"]),
        (["0.10", "NaN"], "==", np.nan, []),
        (["True", "false", "true"], "==", True, ["True", "true"]),
        (DAYS, "==", date(2024, 1, 5), DAYS[:1]),
        (DAYS, ">", datetime(2024, 1, 5, 9), DAYS[1:]),
        (DAYS, ">=", np.datetime64("2024-02"), DAYS[2:]),
        (["2024-01-05T01:00+01:00"], "==", datetime(2024, 1, 5, tzinfo=UTC), ["2024-01-05T01:00+01:00"]),
        (["09:30", "10:00:00"], "==", time(10), ["10:00:00"]),
    ],
)
def test_a_text_key_compares_by_value(partitioned, keys, op, literal, expected):
    source, filters = partitioned(keys), [("k", op, literal)]
    for options in [{}, {"read_dictionary": ["k"], "use_statistics": False}]:
        assert sorted(pv.read_table(source, filters=filters, **options)["x"].to_pylist()) == expected
    assert sorted(joined(pv.iter_batches(source, filters=filters), "x")) == expected
    splits = pv.plan_splits(source, filters=filters)
    assert sorted(joined([pv.read_table(split, filters=filters) for split in splits], "x")) == expected


@pytest.mark.parametrize(
    ("odd", "literal"), [("unknown", 1), ("2024_01", 1), ("2024-1-5", date(2024, 1, 5)), ("1a", True)]
)
def test_a_key_without_such_a_value_raises(partitioned, odd, literal):
    with pytest.raises(TypeError, match=f'filter on "k": the key "{odd}" is no'):
        pv.read_table(partitioned([odd]), filters=[("k", "==", literal)])


@pytest.mark.parametrize(
    ("keys", "condition", "expected"),
    [
        (["01", "11"], "k == 1", ["01"]),
        (MONTHS, "k == 1", ["01", "1"]),
        (MONTHS, "k == '1'", ["1"]),
        (MONTHS, "k == 01", ["01"]),
        (MONTHS, "k >= 2", ["02", "11"]),
        (MONTHS, "k in 01,2", ["01", "02"]),
        (["10", "1a", "1e1"], "k in 10,1a", ["10", "1a"]),
        (["False", "True"], "k == true", ["True"]),
        (DAYS, "k == 2024-01-05T10:30", DAYS[1:2]),
        (["Lima", "Oslo"], "k > 5", ["Lima", "Oslo"]),
    ],
)
def test_the_command_line_compares_by_value_too(partitioned, capsys, keys, condition, expected):
    assert main(["cat", partitioned(keys), "-f", condition]) == 0
    assert sorted(json.loads(line)["x"] for line in capsys.readouterr().out.splitlines()) == expected


def test_the_command_line_fails_where_only_some_keys_are_numbers(partitioned, capsys):
    assert main(["cat", partitioned(["01", "unknown"]), "-f", "k == 1"]) == 1
    assert "in quotes" in capsys.readouterr().err
