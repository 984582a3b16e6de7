"""Levels become lists, structs and maps, in today's layouts and in the old ones."""

import numpy as np
import pyarrow as pa
import pytest

import parquet_vec as pv
from tests.support.builder import build_file, column_file, group, leaf, list_of, text
from tests.support.compare import joined
from tests.support.pages import Page
from tests.support.writers import write


def required_list(repeated):
    return group("x", [repeated], converted="LIST")


def entries(name, children, converted=None):
    return group(name, children, "repeated", converted)


# Each leaf stores 1 and 2 in the first row, and nothing in the second.
OLD_LAYOUTS = {
    "bare repeated leaf": (leaf(repetition="repeated"), 1, [1, 2]),
    "bare repeated group": (entries("x", [leaf("a")]), 1, [{"a": 1}, {"a": 2}]),
    "two levels": (required_list(leaf("element", repetition="repeated")), 1, [1, 2]),
    "two levels of pairs": (
        required_list(entries("element", [leaf("a"), leaf("b")])),
        2,
        [{"a": 1, "b": 1}, {"a": 2, "b": 2}],
    ),
    "group named array": (required_list(entries("array", [leaf("a")])), 1, [{"a": 1}, {"a": 2}]),
    "group named tuple": (required_list(entries("x_tuple", [leaf("a")])), 1, [{"a": 1}, {"a": 2}]),
    "three levels with other names": (required_list(entries("bag", [leaf("array_element")])), 1, [1, 2]),
    "map with other names": (
        group("x", [entries("map", [leaf("k"), leaf("v")], "MAP_KEY_VALUE")], converted="MAP"),
        2,
        [(1, 1), (2, 2)],
    ),
    "map annotated as its entries": (
        group("x", [entries("map", [leaf("key"), leaf("value")])], converted="MAP_KEY_VALUE"),
        2,
        [(1, 1), (2, 2)],
    ),
    "map without values": (group("x", [entries("key_value", [leaf("key")])], converted="MAP"), 1, [1, 2]),
}


@pytest.mark.parametrize("layout", OLD_LAYOUTS)
def test_the_compatibility_rules_of_the_format(layout):
    node, leaves, first_row = OLD_LAYOUTS[layout]
    page = Page([1, 2], definition=[1, 1, 0], repetition=[0, 1, 0])
    assert pv.read_table(build_file([node], [[[page]] * leaves]))["x"].to_pylist() == [first_row, []]


def test_two_level_lists_inside_each_other():
    node = required_list(entries("array", [leaf("array", repetition="repeated")], "LIST"))
    page = Page([1, 2, 3], definition=[2, 2, 1, 2, 0], repetition=[0, 2, 1, 1, 0])
    assert pv.read_table(column_file(node, [page]))["x"].to_pylist() == [[[1, 2], [], [3]], []]


def test_the_leaves_of_a_struct_may_break_their_pages_in_different_places():
    def pages(values, cuts):
        repetition = [0, 1, 1, 0, 0, 1]
        return [Page(values[a:b], definition=[2] * (b - a), repetition=repetition[a:b]) for a, b in cuts]

    node = list_of("x", group("element", [leaf("n"), text("s")]))
    data = build_file(
        [node], [[pages(range(6), [(0, 1), (1, 5), (5, 6)]), pages("abcdef", [(0, 3), (3, 6)])]]
    )
    items = [{"n": number, "s": letter} for number, letter in enumerate("abcdef")]
    expected = [items[:3], items[3:4], items[4:]]
    assert pv.read_table(data)["x"].to_pylist() == joined(pv.iter_batches(data, batch_size=1)) == expected


def test_lists_are_offsets_and_items():
    vector = pv.read_table(write({"x": [[1, None], None, [], [4]]}, row_group_size=3))["x"]
    assert isinstance(vector, pv.ListVector)
    assert vector.offsets.tolist() == [0, 2, 2, 2, 3]
    assert vector.is_null().tolist() == [False, True, False, False]
    assert vector.items.to_pylist() == [1, None, 4]


def test_thirty_lists_inside_each_other():
    rows = [7]
    for _ in range(30):
        rows = [rows, None, []]
    assert pv.read_table(write({"x": rows}))["x"].to_pylist() == rows


def test_one_row_of_many_items():
    rows = [[1], list(range(300_000)), None, [2]]
    data = write({"x": rows}, data_page_size=4096)
    assert pv.read_table(data)["x"].to_pylist() == joined(pv.iter_batches(data, batch_size=1)) == rows


def test_fixed_size_lists_with_null_rows():
    rows = [[1.0, 2.0], None, [3.0, None], None]
    vector = pv.read_table(write({"x": pa.array(rows, pa.list_(pa.float32(), 2))}))["x"]
    assert vector.to_pylist() == rows
    np.testing.assert_array_equal(vector.to_numpy(), [[1, 2], [np.nan] * 2, [3, np.nan], [np.nan] * 2])


def test_a_dotted_name_reads_only_that_field_with_the_nulls_of_its_parents():
    rows = [{"b": {"c": 1}, "other": "x"}, None, {"b": None, "other": "y"}, {"b": {"c": None}, "other": None}]
    data = write({"a": rows})
    table = pv.read_table(data, columns=["a.b.c"])
    assert table.to_pydict() == {"a.b.c": [1, None, None, None]}
    assert table.stats.pages_decoded == 1
    assert pv.read_table(data, columns=["a.b"]).to_pydict() == {"a.b": [{"c": 1}, None, None, {"c": None}]}


def test_a_required_field_of_a_null_struct_is_null():
    node = group("a", [leaf("b")], "optional")
    assert pv.read_table(column_file(node, [Page([1, None])]), columns=["a.b"]).to_pydict() == {
        "a.b": [1, None]
    }


def nested_page(definition, repetition):
    return [Page([7] * definition.count(2), definition=definition, repetition=repetition)]


LIST, PAIRS = list_of("x", leaf("element")), list_of("x", group("element", [leaf("a"), leaf("b")]))
DAMAGED = {
    "starts in mid-row": build_file([LIST], [[nested_page([2, 2], [1, 0])]]),
    "level above the maximum": build_file([LIST], [[nested_page([2, 3], [0, 0])]]),
    "too few rows": build_file([LIST], [[nested_page([2, 2], [0, 1])]], row_group={"num_rows": 2}),
    "too many rows": build_file([LIST], [[nested_page([2, 2], [0, 0])]], row_group={"num_rows": 1}),
    "leaves of two lengths": build_file([PAIRS], [[nested_page([2] * 3, [0, 1, 1]), nested_page([2], [0])]]),
}


@pytest.mark.parametrize("damage", DAMAGED)
def test_levels_that_make_no_rows_are_corrupt(damage):
    with pytest.raises(pv.CorruptFileError) as raised:
        pv.read_table(DAMAGED[damage])
    assert raised.value.column.startswith("x")
