"""The entry point: names the commands, and turns each failure into one line."""

from __future__ import annotations

import atexit
import gc
import sys

import click

from parquet_vec import __version__
from parquet_vec.cli import check, describe, rows, stats, warmup
from parquet_vec.errors import ParquetError, printable

_INTERRUPTED = 130


@click.group(
    commands=[
        describe.schema, describe.meta, describe.pages, rows.head, rows.tail, rows.cat, rows.count,
        stats.stats, check.check, warmup.warmup,
    ],
    context_settings={"help_option_names": ["-h", "--help"]},
)  # fmt: skip
@click.version_option(__version__, message="%(prog)s %(version)s")
def _app() -> None:
    """Look inside Parquet files.

    A FILE is a path, a URL, or - for standard input, which is the default. A SOURCE may also be a directory
    or a quoted glob, and several are read as one table.
    """


def main(arguments: list[str] | None = None) -> int:
    """Run a command. The status is 2 for wrong usage, and 1 for any other failure."""
    if arguments is None:
        arguments = sys.argv[1:]
        atexit.register(gc.freeze)  # or the exit takes long to collect Numba's objects
    try:
        return _app(arguments or ["--help"], "parquet-vec", standalone_mode=False) or 0
    except click.Abort:
        return _INTERRUPTED
    except click.ClickException as error:
        return _fail(error.format_message(), error.exit_code)
    except KeyError as error:
        return _fail(str(error.args[0]))
    except ParquetError as error:
        return _fail(error.without_advice())
    except (OSError, ImportError, IndexError, TypeError, ValueError) as error:
        return _fail(str(error))


def _fail(message: str, status: int = 1) -> int:
    print(f"parquet-vec: {printable(message)}", file=sys.stderr)
    return status
