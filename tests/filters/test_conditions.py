import pickle

import numpy as np
import pyarrow as pa
import pytest

from parquet_vec.filters.conditions import parse_filters

A, B = ("a", "<", 1), ("b", "is not", None)


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (None, []),
        ([], []),
        ([A, B], [[A, B]]),
        ((A, B), [[A, B]]),
        ([[A], [A, B]], [[A], [A, B]]),
        ([["a", "=", 1]], [[("a", "==", 1)]]),
    ],
)
def test_filters_become_an_or_of_ands(given, expected):
    assert parse_filters(given) == expected


@pytest.mark.parametrize(
    "members", [[1, 2], {1, 2}, range(1, 3), iter([1, 2]), np.array([1, 2]), pa.array([1, 2])], ids=type
)
def test_the_members_of_in_are_read_once_and_survive_pickling(members):
    [[(column, op, read)]] = pickle.loads(pickle.dumps(parse_filters([("a", "in", members)])))
    assert (column, op, list(read)) == ("a", "in", [1, 2])


@pytest.mark.parametrize(
    ("given", "error", "message"),
    [
        ("a > 1", TypeError, "list of"),
        (A, TypeError, r"write \[\('a', '<', 1\)\]"),
        ([A, [B]], TypeError, "mix"),
        ([("a", "<")], TypeError, "column, op, value"),
        ([(0, "<", 1)], TypeError, "column, op, value"),
        ([[A], []], ValueError, "empty"),
        ([("a", "like", "x")], ValueError, "no operator 'like'"),
        ([("a", "==", None)], ValueError, r"write \('a', 'is', None\)"),
        ([("a", "!=", None)], ValueError, r"write \('a', 'is not', None\)"),
        ([("a", "is", True)], ValueError, "only None"),
        ([("a", "in", "abc")], TypeError, r"write \['abc'\]"),
        ([("a", "in", 3)], TypeError, r"write \[3\]"),
    ],
)
def test_a_malformed_filter_says_what_to_write(given, error, message):
    with pytest.raises(error, match=message):
        parse_filters(given)
