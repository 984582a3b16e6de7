"""Structs of very many fields, whose paths must cost no more than their number."""

import sys
import tracemalloc

import pytest

import parquet_vec as pv
from tests.support.builder import build_file, group, leaf, list_of, text
from tests.support.pages import Page


def wide(fields):
    """A struct `s` and a list of structs `l`, with no rows, and the paths of the leaves of each."""
    leaves = [text(f"c{number}") for number in range(fields)]
    data = build_file([group("s", leaves), list_of("l", group("element", leaves))], [])
    return data, [f"s.c{n}" for n in range(fields)], [f"l.list.element.c{n}" for n in range(fields)]


def lines_run(function, *arguments):
    lines, earlier = 0, sys.gettrace()

    def trace(frame, event, argument):
        nonlocal lines
        lines += 1
        return trace

    sys.settrace(trace)
    try:
        function(*arguments)
    finally:
        sys.settrace(earlier)
    return lines


def fields_by_name(struct):
    return [struct[name] for name in struct.names]


USES = {
    "whole": lambda data, fields, items: pv.read_table(data),
    "columns": lambda data, fields, items: pv.read_table(data, columns=fields),
    "fields by name": lambda data, fields, _: fields_by_name(pv.read_table(data)["s"]),
    "read_dictionary": lambda data, fields, items: pv.read_table(data, read_dictionary=fields + items),
    "binary_columns": lambda data, fields, items: pv.read_table(data, binary_columns=fields + items),
    "filters": lambda data, fields, items: pv.read_table(data, filters=[(f, "!=", "") for f in fields]),
    "by path": lambda data, fields, items: list(map(pv.ParquetFile(data).schema.column, fields + items)),
    "by number": lambda data, fields, _: list(map(pv.ParquetFile(data).schema.column, range(len(fields)))),
}


@pytest.mark.parametrize("use", USES.values(), ids=USES)
def test_ten_times_the_fields_take_ten_times_the_work(use):
    use(*wide(2))
    assert lines_run(use, *wide(400)) < 11 * lines_run(use, *wide(40))


def test_an_exact_name_comes_before_a_deeper_field():
    inner = group("a", [leaf("b"), leaf("c")])
    data = build_file([group("s", [inner, leaf("a.b")])], [[[Page([1])], [Page([2])], [Page([3])]]])
    assert pv.read_table(data, columns=["s.a.b", "s.a.c"]).to_pylist() == [{"s.a.b": 3, "s.a.c": 2}]


def peak_bytes(function):
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "wrap", [lambda node: node, lambda node: group("g", [node])], ids=["leaves", "groups"]
)
def test_a_long_name_over_many_leaves_is_refused_before_it_is_copied(wrap):
    data = build_file([group("n" * 200_000, [wrap(leaf("c"))] * 5000)], [])

    def read():
        with pytest.raises(pv.LimitExceededError, match="paths are too long"):
            pv.read_table(data)

    assert peak_bytes(read) < 50 * len(data)


def test_a_long_name_over_a_few_leaves_is_read():
    name = "." * 50_000
    data = build_file([group(name, [text("a")]), text("b")], [[[Page(["x"])], [Page(["y"])]]])
    assert pv.read_table(data).to_pylist() == [{name: {"a": "x"}, "b": "y"}]
    assert peak_bytes(lambda: pv.read_table(data, binary_columns=["b"])) < 50 * len(data)
