"""The arguments that several commands take. A source may be standard input, or any other pipe."""

from __future__ import annotations

import shutil
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, BinaryIO

import click

from parquet_vec.storage.file_objects import is_pipe


def _one_source(context: click.Context, _: object, given: str) -> Any:
    if given == "-":
        if sys.stdin is None or sys.stdin.isatty():
            raise click.UsageError("name a file, or send one to standard input")
        stream = sys.stdin.buffer
        return stream if stream.seekable() and not is_pipe(stream) else _copy_of(stream, "<stdin>", context)
    if "://" not in given and Path(given).is_fifo():
        with open(given, "rb") as pipe:
            return _copy_of(pipe, given, context)
    return given


def _copy_of(pipe: BinaryIO, name: str, context: click.Context) -> BinaryIO:
    """Copy a pipe to a temporary file, since a Parquet file's footer comes last and must be read first."""
    copy: Any = context.with_resource(tempfile.TemporaryFile())  # noqa: SIM115
    shutil.copyfileobj(pipe, copy)
    copy.raw.name = name  # for errors
    return copy


def _each_source(context: click.Context, parameter: object, given: Sequence[str]) -> list[Any]:
    found = {name: _one_source(context, parameter, name) for name in dict.fromkeys(given or "-")}
    return [found[name] for name in given or "-"]


def _all_sources(context: click.Context, parameter: object, given: Sequence[str]) -> Any:
    """Return the sources as a list, or a single source by itself.

    In a list, a lone file would get partition values from the folders above it.
    """
    found = _each_source(context, parameter, given)
    return found if len(found) > 1 else found[0]


file_argument = click.argument("file", default="-", callback=_one_source)
source_argument = click.argument("source", nargs=-1, callback=_all_sources)
sources_argument = click.argument("sources", metavar="[SOURCE]...", nargs=-1, callback=_each_source)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
rows_option = click.option(
    "--rows", "-n", "wanted", type=click.IntRange(1), default=10, metavar="N", help="How many rows."
)
columns_option = click.option(
    "--columns",
    "-c",
    multiple=True,
    metavar="NAMES",
    help="Column names, with commas between. May be repeated.",
)
filters_option = click.option(
    "--filter",
    "-f",
    "filters",
    multiple=True,
    metavar="TEST",
    help="Such as 'fare > 50', 'city in Oslo,Lima' or 'tip is not null'. Repeat it for AND.",
)
