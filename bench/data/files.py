"""Recipes for files, and the folder that keeps what they make."""

import hashlib
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

import duckdb
import numpy as np
import platformdirs
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from bench.data import columns, tables, text
from bench.data.columns import Column, draw_table

DEFAULT_FOLDER = platformdirs.user_cache_path("parquet_vec_bench")
_GENERATORS = b"".join(Path(module.__file__).read_bytes() for module in (columns, tables, text))


@dataclass(frozen=True)
class Data:
    """One set of files: where they are kept, how large they are, and whether it is the confirming set."""

    folder: Path = DEFAULT_FOLDER
    scale: float = 1.0
    confirm: bool = False

    def reshape(self, number: float) -> float:
        """A size or count as this set has it."""
        return number * 0.83 if self.confirm else number

    def generator(self) -> np.random.Generator:
        """This set's random numbers, from their start."""
        return np.random.default_rng(2 if self.confirm else 1)

    def path(self, recipe: "Recipe | Path") -> Path:
        """The recipe's file or directory, generated if it is not there yet."""
        if isinstance(recipe, Path):
            return recipe
        key = hashlib.sha256(repr((recipe, self.scale, self.confirm)).encode() + _GENERATORS)
        path = self.folder.absolute() / f"{key.hexdigest()[:16]}.parquet"
        if not path.exists():
            self.folder.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=self.folder) as scratch:  # an interrupted run leaves no half
                recipe.write(draft := Path(scratch, path.name), self)
                draft.rename(path)
        return path


class Recipe(Protocol):
    """Makes a file or a directory of them. Its `repr` identifies the result."""

    def write(self, path: Path, data: Data) -> None:
        """Write it at `path`."""


def _write_duckdb(table: pa.Table, path: Path) -> None:
    duckdb.connect().from_arrow(table).write_parquet(str(path))


WRITERS = {
    "pyarrow": pq.write_table,
    "polars": lambda table, path: pl.from_arrow(table).write_parquet(path),
    "duckdb": _write_duckdb,
    "fastparquet": lambda table, path: table.to_pandas().to_parquet(path, engine="fastparquet"),
}


@dataclass(frozen=True)
class Random:
    """Random columns. `options` go to the writer; with several `files`, each has a share of the rows."""

    columns: dict[str, Column]
    rows: int
    options: dict[str, Any] = field(default_factory=dict)
    writer: str = "pyarrow"
    files: int = 1
    exact: bool = False
    """Keep the row counts in the confirming set, for a case that is about them."""

    def write(self, path: Path, data: Data) -> None:
        """Write it at `path`."""
        reshape = float if self.exact else data.reshape
        rows = max(int(reshape(self.rows) * data.scale), 100)
        table = draw_table(self.columns, data.generator(), rows)
        options = dict(self.options)
        for name in options.keys() & {"row_group_size", "max_rows_per_page"}:
            options[name] = int(reshape(options[name]))
        if self.files == 1:
            WRITERS[self.writer](table, path, **options)
            return
        path.mkdir()
        step = self.rows // self.files
        for start in range(0, rows, step):
            WRITERS[self.writer](table.slice(start, step), path / f"{start:09}.parquet", **options)


@dataclass(frozen=True)
class Tpch:
    """A TPC-H table as tpchgen-cli writes it. The specification fixes its values, so it has no seed."""

    table: str = "lineitem"
    codec: str = "UNCOMPRESSED"
    factor: float = 0.2

    def write(self, path: Path, data: Data) -> None:
        """Write it at `path`."""
        command = [
            Path(sys.executable).with_name("tpchgen-cli"),
            "parquet",
            "--quiet",
            f"--tables={self.table}",
            f"--scale-factor={max(data.reshape(self.factor) * data.scale, 0.001)}",
            f"--compression={self.codec}",
            f"--row-group-bytes={int(data.reshape(7 << 20))}",
            f"--output-dir={path.parent}",
        ]
        subprocess.run(command, check=True)
        path.with_stem(self.table).rename(path)


@dataclass(frozen=True)
class Default:
    """Lineitem or one of `tables.TABLES`, as a writer stores it when it is given no options."""

    kind: str
    writer: str
    share: float = 1.0
    """How much to write, as a multiple of the table's usual size."""

    def _lineitem(self, data: Data) -> pa.Table:
        # TPC-H has no seed, so each set takes its own end of a larger table.
        factor = max(0.5, 0.2 * self.share)
        larger = pq.read_table(data.path(Tpch(factor=factor)))
        rows = min(max(int(len(larger) * (0.2 / factor) * self.share), 10), len(larger))
        end = larger.slice(len(larger) - rows if data.confirm else 0, rows)
        # A table that was built with no options is nullable throughout, and has no views.
        types = {f.name: pa.string() if pa.types.is_string_view(f.type) else f.type for f in end.schema}
        return end.cast(pa.schema(types))

    def write(self, path: Path, data: Data) -> None:
        """Write it at `path`."""
        if self.kind == "lineitem":
            table = self._lineitem(data)
        else:
            make, rows = tables.TABLES[self.kind]
            rows = max(int(data.reshape(rows) * data.scale * self.share), 10)
            table = make(data.generator(), rows, data.confirm)
        WRITERS[self.writer](table.combine_chunks(), path)
