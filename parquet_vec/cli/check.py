"""The `check` command, which decodes whole files and reports their damage."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import click
from click.exceptions import Exit

from parquet_vec.cli.arguments import json_option, sources_argument
from parquet_vec.cli.export.formats import json_line
from parquet_vec.cli.output import progress_bar, write
from parquet_vec.errors import ParquetError, printable
from parquet_vec.files.discovery import find_files
from parquet_vec.files.opening import open_file
from parquet_vec.inspect.damage import find_damage
from parquet_vec.options import DEFAULTS
from parquet_vec.stats import ReadStats
from parquet_vec.storage.source import Source


@dataclass
class _Verdict:
    file: str
    rows: int = 0
    problems: list[ParquetError] = field(default_factory=list)

    def lines(self) -> list[str]:
        lines = [problem.without_advice() for problem in self.problems]
        return lines or [printable(f"{self.file}: ok, {self.rows:,} rows")]

    def as_json(self) -> dict[str, Any]:
        details = ("row_group", "column", "page", "problem")
        problems = [{"error": type(e).__name__, **{n: getattr(e, n) for n in details}} for e in self.problems]
        return {"file": self.file, "ok": not problems, "rows": self.rows, "problems": problems}


@click.command()
@sources_argument
@json_option
def check(sources: list[Any], as_json: bool) -> None:
    """Decode everything, and name each damaged page."""
    files = [found.source for source in sources for found in find_files(source, None, None)]
    with progress_bar() as bar:
        task = bar.add_task("Checking", total=len(files))
        verdicts = [_check_file(file, partial(bar.advance, task)) for file in files]
    with suppress(Exit):  # a closed pipe must not hide the status
        if as_json:
            write(json_line(verdict.as_json()) for verdict in verdicts)
        else:
            write(line for verdict in verdicts for line in verdict.lines())
    if failed := sum(bool(verdict.problems) for verdict in verdicts):
        raise ParquetError(f"{failed:,} of {len(files):,} files cannot be read in full")


def _check_file(source: Source, advance: Callable[[float], None]) -> _Verdict:
    """Decode one file. `advance` is called with each fraction of its rows that has been decoded."""
    verdict = _Verdict(source.name)
    try:
        file = open_file(source, source.open(), DEFAULTS.limits, ReadStats(), is_for_reading=True)
        verdict.rows = file.footer.num_rows
        for number in range(file.footer.num_row_groups):
            verdict.problems += find_damage(file, number, lambda rows: advance(rows / max(verdict.rows, 1)))
    except ParquetError as error:
        verdict.problems.append(error.at(source.name))
    except OSError as error:  # the other files still deserve their verdicts
        verdict.problems.append(ParquetError(error.strerror or str(error), source.name))
    return verdict
