"""Lines, tables and progress bars, in which text from a file stays text."""

from __future__ import annotations

import errno
import os
import shutil
import stat
import sys
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from click.exceptions import Exit
from rich.cells import cell_len, set_cell_size

from parquet_vec.cli.export.formats import Number, json_line
from parquet_vec.errors import printable

if TYPE_CHECKING:
    from rich.progress import Progress

_GAP = "  "
_NARROWEST_CUT = 36  # a UUID or a timestamp stays whole


def write(lines: Iterable[str]) -> None:
    """Print lines, as UTF-8."""
    write_bytes("".join(f"{line}\n" for line in lines).encode())


def write_bytes(data: bytes | memoryview) -> None:
    """Print bytes. If their reader has gone, as after `| head`, end the command quietly."""
    try:
        while data:  # with `python -u`, a write may take only a part
            data = data[sys.stdout.buffer.write(data) :]
        sys.stdout.buffer.flush()
    except OSError as error:
        if not _has_reader_gone(error):
            raise
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes again at exit
        raise Exit from None


def _has_reader_gone(error: OSError) -> bool:
    """On Windows, a write to a closed pipe fails with EINVAL."""
    if error.errno == errno.EINVAL:
        return stat.S_ISFIFO(os.fstat(sys.stdout.fileno()).st_mode)
    return isinstance(error, BrokenPipeError)


def progress_bar() -> Progress:
    """A bar on stderr, if that is a terminal. It leaves no trace."""
    from rich.console import Console  # slow to import, and most commands have no bar
    from rich.progress import Progress

    is_hidden = not sys.stderr.isatty()
    return Progress(console=Console(stderr=True, quiet=is_hidden), transient=True, disable=is_hidden)


def write_records(records: Sequence[Mapping[str, Any]]) -> None:
    """Print dicts as a table under their keys. Integers get thousands separators."""
    columns = [[_grouped(record[name]) for record in records] for name in records[0]] if records else []
    write_table([name.replace("_", " ") for name in records[0]] if records else [], columns)


def _grouped(value: Any) -> Any:
    return Number(f"{value:,}") if type(value) is int else value


def write_table(names: Sequence[str], columns: Sequence[Sequence[Any]]) -> None:
    """Print aligned columns. On a terminal, long cells are cut, and what is still too wide goes on below."""
    room = shutil.get_terminal_size().columns if sys.stdout.isatty() else sys.maxsize
    texts = [list(map(_shown, [name, *values])) for name, values in zip(names, columns, strict=True)]
    widths = [max(map(cell_len, cells)) for cells in texts]
    cut = _widest_cut(widths, room)
    aligned = [
        _aligned(cells, min(width, room if is_numeric else cut), to_right=is_numeric)
        for cells, width, is_numeric in zip(texts, widths, map(_has_numbers, columns), strict=True)
    ]
    for number, block in enumerate(_blocks(aligned, room)):
        write([""] if number else [])
        write(_GAP.join(cells).rstrip() for cells in zip(*block, strict=True))


def _blocks(columns: list[list[str]], room: int) -> Iterator[list[list[str]]]:
    block: list[list[str]] = []
    used = 0
    for column in columns:
        if block and used + cell_len(column[0]) > room:
            yield block
            block = []
            used = 0
        block.append(column)
        used += cell_len(column[0]) + len(_GAP)
    yield block


def _shown(value: Any) -> str:
    return printable(value) if isinstance(value, str) else json_line(value)


def _has_numbers(values: Sequence[Any]) -> bool:
    return any(type(value) in (int, float, Number) for value in values)


def _widest_cut(widths: list[int], room: int) -> int:
    """The greatest width of a cell at which all the columns fit side by side."""

    def total(cut: int) -> int:
        return sum(min(width, cut) + len(_GAP) for width in widths) - len(_GAP)

    fitting = bisect_right(range(max(widths, default=0) + 1), room, key=total) - 1
    return min(max(fitting, _NARROWEST_CUT), room)


def _aligned(cells: list[str], width: int, to_right: bool) -> list[str]:
    """The heading, a rule and the cells, all of one width."""
    cells = [cell if cell_len(cell) <= width else set_cell_size(cell, width - 1) + "…" for cell in cells]
    cells.insert(1, "-" * width)
    if to_right:
        return [" " * (width - cell_len(cell)) + cell for cell in cells]
    return [set_cell_size(cell, width) for cell in cells]
