"""The read options, as `help`, `inspect.signature` and a type checker see them."""

import inspect
import pydoc
import re
import subprocess
import sys
from pathlib import Path

import pytest

import parquet_vec as pv
from parquet_vec import dask, option_types, vectorized
from parquet_vec.options import _PYARROW_OPTIONS

OPTIONS = set(pv.ReadOptions._fields)


def functions_with_options():
    """Yield each public function or method that has `**options` in its source."""
    public = [getattr(module, name) for module in (pv, vectorized) for name in module.__all__]
    for thing in [*public, dask.read_parquet]:
        members = vars(thing).values() if inspect.isclass(thing) else [thing]
        for function in filter(inspect.isfunction, members):
            is_public = function.__name__ == "__init__" or not function.__name__.startswith("_")
            has_keywords = function.__code__.co_flags & inspect.CO_VARKEYWORDS
            if is_public and has_keywords and "options" in function.__annotations__:
                yield function


def test_the_typed_options_are_those_that_a_read_takes():
    assert set(option_types.Options.__annotations__) == OPTIONS | _PYARROW_OPTIONS


def test_each_option_is_explained_once():
    explained = re.findall(r"^    (\w+): ", inspect.getdoc(pv.ReadOptions), re.MULTILINE)
    assert explained == list(pv.ReadOptions._fields)


@pytest.mark.parametrize("function", list(functions_with_options()), ids=lambda f: f.__qualname__)
def test_a_read_function_shows_its_options(function):
    assert set(inspect.signature(function).parameters) >= OPTIONS
    shown = pydoc.plain(pydoc.render_doc(function))
    assert all(f" {name}: " in shown for name in OPTIONS)
    typed = getattr(option_types, re.fullmatch(r"Unpack\[(\w+)\]", function.__annotations__["options"])[1])
    named = set(function.__annotations__)
    if function is pv.ParquetFile.read_row_group:
        named.add("row_groups")
    assert set(typed.__annotations__) | named >= OPTIONS


def test_a_signature_has_the_defaults_that_a_read_uses():
    arguments = inspect.signature(pv.read_table).bind("path")
    arguments.apply_defaults()
    assert pv.ReadOptions().updated(arguments.kwargs) == pv.ReadOptions()


USER_PROGRAM = """
import parquet_vec as pv

table = pv.read_table("f", columns=["a"], filters=[("a", ">", 1)], use_threads=False, progress=True)
column = table.column("a")
column.values.sum(), column.is_null(), column.validity, column.null_count, column.type, column.buffers
column.offsets, column.items.values, column.fields[0].values, column["name"], column.to_offsets()
column.codes, column.dictionary.to_pylist(), column.ordered, column.expand(), column.to_codes()
column.to_padded(8), column.extract("a.b", "int64").values, table["a"].values, table[:3].head().shape
pv.ParquetFile("f", threads=1).iter_batches(10, [0], ["a"], filters=None)
pv.Loader("f", 8, seed=1, columns=["a"])

pv.read_table("f", colums=["a"])  # wrong
pv.iter_batches("f", threads="two")  # wrong
pv.dataset("f").head(colums=["a"])  # wrong
pv.ParquetFile("f").read(filter=None)  # wrong
pv.Loader("f", 8, colums=["a"])  # wrong
column.valeus  # wrong
table["a"].valeus  # wrong
"""


def test_mypy_rejects_the_wrong_lines_of_a_program_and_no_others(tmp_path):
    program = tmp_path / "program.py"
    program.write_text(USER_PROGRAM)
    # From the project's folder, mypy reuses the cache that `make lint` has filled.
    command = [sys.executable, "-m", "mypy", program]
    output = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, text=True).stdout
    rejected = {int(line) for line in re.findall(r"program\.py:(\d+): error", output)}
    wrong = {number for number, line in enumerate(USER_PROGRAM.splitlines(), 1) if line.endswith("# wrong")}
    assert rejected == wrong, output
