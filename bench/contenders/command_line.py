"""A whole process that prints a file as CSV or JSON Lines."""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from bench.contenders.libraries import POLARS
from bench.model import OURS, Entry, Role, time_once

_PROGRAM = "import sys; from parquet_vec.cli.main import main; sys.exit(main())"
_SINKS = {"csv": "sink_csv", "json": "sink_ndjson"}


def _run(command: list[Any], output: Any) -> None:
    subprocess.run(command, stdout=output, check=True)


def _read_back(command: list[Any], format: str, schema: pl.Schema) -> pl.DataFrame:
    """The two spell timestamps and quotes differently, so their values are compared."""
    with tempfile.NamedTemporaryFile() as output:
        _run(command, output)
        frame = (pl.read_csv if format == "csv" else pl.read_ndjson)(output.name, schema=schema)
    return frame.with_columns(pl.col(pl.String).str.strip_prefix("'"))  # our guard against formulas is on


def cat(path: Path, *, threads: int, format: str) -> list[Entry]:
    """Timed with the output discarded. Each process sizes its threads by the CPUs that it inherits."""
    sink = f"import sys, polars; polars.scan_parquet(sys.argv[1]).{_SINKS[format]}('/dev/stdout')"
    commands = {
        (OURS, Role.OURS): [sys.executable, "-c", _PROGRAM, "cat", f"--{format}", path],
        (POLARS, Role.RIVAL): [sys.executable, "-c", sink, path],
    }
    return [
        Entry(
            name,
            partial(_read_back, command, format, pl.scan_parquet(path).collect_schema()),
            role=role,
            clock=partial(time_once, partial(_run, command, subprocess.DEVNULL)),
        )
        for (name, role), command in commands.items()
    ]
