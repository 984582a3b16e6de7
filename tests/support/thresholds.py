"""Every constant of the package that tests lower, so that small inputs take the paths of large ones.

Tests lower constants only through this module. If one is renamed or moved, correct its line here.
"""

import ast
import importlib
import re
from contextlib import ExitStack, contextmanager
from functools import cache, cached_property
from pathlib import Path

import parquet_vec

_PACKAGE = Path(parquet_vec.__file__).parent


class StaleThresholdError(Exception):
    """A constant is not where this module says, or lowering it would have no effect."""


class Threshold:
    """A constant, given by its dotted path below the package that defines it."""

    def __init__(self, path, package=_PACKAGE):
        self.home, self.name = f"{package.name}.{path}".rsplit(".", 1)
        self._package = package

    def __repr__(self):
        return f"{self.home}.{self.name}"

    @contextmanager
    def lowered_to(self, value):
        """Give the constant this value, in a `with` block or in the test that this decorates."""
        with ExitStack() as stack:
            for module, name in self.bindings:
                stack.callback(setattr, module, name, getattr(module, name))
                setattr(module, name, value)
            yield

    @cached_property
    def bindings(self):
        """The module that defines the constant and those that import it, each with its name for it.

        All of them are imported here, since one that was imported later would keep the lowered value.
        """
        sources = _sources(self._package)
        word = re.compile(rf"\b{self.name}\b")
        trees = {module: ast.parse(source) for module, source in sources.items() if word.search(source)}
        if self.home not in trees or not _assigns(trees[self.home], self.name):
            self._refuse("is not defined there")
        bindings, is_read = [], False
        for module, tree in trees.items():
            names = [self.name] if module == self.home else _imported_names(tree, self.name)
            if not names and _assigns(tree, self.name):
                continue  # this module has a constant of its own with the same name
            reads = _reads(tree, self.name, names)
            if reads and ".kernels." in module:
                self._refuse(f"would be compiled into a kernel of {module}")
            if not reads <= _nodes_that_each_call_evaluates(tree):
                self._refuse(f"is read only once by {module}, on import or in a cached function")
            is_read = is_read or bool(reads)
            holder = importlib.import_module(module)
            bindings += [(holder, name) for name in names if hasattr(holder, name)]
        if not is_read:
            self._refuse("is never read")
        return bindings

    def _refuse(self, problem):
        raise StaleThresholdError(f"{self} {problem}: see {__file__}")


@cache
def _sources(package):
    """The text of each module of a package, by the module's name."""
    return {
        ".".join(path.relative_to(package.parent).with_suffix("").parts): path.read_text("utf-8")
        for path in package.rglob("*.py")
    }


def _assigns(tree, name):
    return any(
        isinstance(node, ast.Name) and node.id == name and isinstance(node.ctx, ast.Store)
        for node in ast.walk(tree)
    )


def _imported_names(tree, name):
    aliases = [node for node in ast.walk(tree) if isinstance(node, ast.alias)]
    return [alias.asname or name for alias in aliases if alias.name == name]


def _reads(tree, attribute, names):
    """The nodes that read one of the names, or the attribute of anything."""
    return {
        node
        for node in ast.walk(tree)
        if (isinstance(node, ast.Name) and node.id in names and isinstance(node.ctx, ast.Load))
        or (isinstance(node, ast.Attribute) and node.attr == attribute)
    }


def _nodes_that_each_call_evaluates(tree):
    nodes = set()
    for function in ast.walk(tree):
        if isinstance(function, ast.FunctionDef | ast.AsyncFunctionDef) and not _is_cached(function):
            nodes.update(node for statement in function.body for node in ast.walk(statement))
    return nodes


def _is_cached(function):
    names = [ast.unparse(decorator).partition("(")[0] for decorator in function.decorator_list]
    return any(name.endswith("cache") for name in names)


CHECK_IN_MICROSECONDS = Threshold("decode.run._CHECK_IN_MICROSECONDS")
FILTER_BATCH_BYTES = Threshold("read.filter.wanted_row_groups._BYTES_AT_ONCE")
KEPT_BYTES_OF_THREAD = Threshold("read.filter.wanted_row_groups._KEPT_BYTES_OF_THREAD")
LARGEST_READ = Threshold("system.platform._LARGEST_READ")
LARGEST_RESERVE = Threshold("decode.workspace._LARGEST_RESERVE")
LARGEST_SMALL_OFFSET = Threshold("vectors.binary.MAX_SMALL_OFFSET")
LARGEST_TEXT_BUFFER = Threshold("vectors.operations.repack.MAX_BUFFER_BYTES")
PRINTED_BATCH_BYTES = Threshold("cli.rows._BATCH_BYTES")
REORDERING_WINDOW_BYTES = Threshold("read.random.reordered._WINDOW_BYTES")
STALL_SECONDS = Threshold("storage.remote.http._STALL_SECONDS")

# With these, a file of a few kilobytes takes the paths of a large one: threads, indexes and cut chunks.
SMALL_VALUES = {
    Threshold("decode.leaf_buffers._MOST_SHARED_BYTES"): 0,
    Threshold("decode.leaf_scan._ENTRIES_PER_STEP"): 16,
    Threshold("decode.schedule.SMALLEST_TASK"): 256,
    Threshold("decode.schedule.STREAM_TASK"): 2048,
    Threshold("decode.schedule.TABLE_TASK"): 2048,
    Threshold("decode.schedule._LARGE_SPAN"): 1024,
    Threshold("decode.spans._CUT_SPAN_MEMORY"): 128,
    Threshold("decode.spans._MOST_STREAMED"): 256,
    Threshold("decode.spans._MOST_WORK"): 1024,
    Threshold("decode.spans._PORTION_TO_PAGE"): 0,
    Threshold("decode.spans._SMALLEST_PARTIAL_READ"): 64,
    Threshold("decode.spans._SMALLEST_PORTION"): 96,
    Threshold("read.filter.matching._RESIDUAL_ROWS_PER_STEP"): 64,
    Threshold("read.filter.matching._ROWS_PER_STEP"): 64,
    Threshold("read.stream.blocks._LEAST_SECONDS_TO_USE"): 0,
    Threshold("read.stream.blocks._MOST_SELECTIVE_BYTES"): 2000,
    Threshold("read.stream.blocks._SMALLEST_BLOCK"): 900,
    Threshold("vectors.dictionary._ROWS_PER_STEP"): 64,
    FILTER_BATCH_BYTES: 600,
}


@contextmanager
def small_thresholds():
    """A context in which small files are read as large ones are."""
    with ExitStack() as stack:
        for threshold, value in SMALL_VALUES.items():
            stack.enter_context(threshold.lowered_to(value))
        yield
