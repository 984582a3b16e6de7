"""Real text: the Python sources of the standard library and of packages that the benchmark needs anyway."""

import sysconfig
import zlib
from collections.abc import Iterator
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

_PACKAGES = ["fsspec", "matplotlib", "numba", "numpy", "pandas", "polars", "pyarrow", "rich"]
_NOT_EVERYWHERE = {"site-packages", "dist-packages", "test", "idlelib", "lib2to3", "tkinter", "turtledemo"}


def _sources() -> Iterator[tuple[str, Path]]:
    """Each file's name, which is the same on every machine, and its path."""
    library = Path(sysconfig.get_path("stdlib"))
    for top in sorted(library.iterdir()):
        if top.name not in _NOT_EVERYWHERE:
            paths = [top] if top.suffix == ".py" else sorted(top.rglob("*.py"))
            yield from ((path.relative_to(library).as_posix(), path) for path in paths)
    for package in _PACKAGES:
        top = Path(find_spec(package).origin).parent
        yield from ((path.relative_to(top.parent).as_posix(), path) for path in sorted(top.rglob("*.py")))


@cache
def source_lines(confirm: bool) -> pa.Table:
    """The lines of half the files, as `path`, `number` and `text`. The two sets share no file."""
    names, numbers, texts = [], [], []
    for name, path in _sources():
        if zlib.crc32(name.encode()) % 2 == confirm:
            lines = path.read_text("utf-8", "replace").splitlines()
            names += [name] * len(lines)
            numbers += range(1, len(lines) + 1)
            texts += lines
    return pa.table({"path": names, "number": pa.array(numbers, pa.int32()), "text": texts})


def worded_lines(confirm: bool) -> pa.Table:
    """The same without indentation, and without the lines that are next to empty."""
    lines = source_lines(confirm)
    texts = pc.utf8_trim_whitespace(lines["text"])
    return lines.set_column(2, "text", texts).filter(pc.greater(pc.binary_length(texts), 3))
