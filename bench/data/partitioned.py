"""Directories of Hive partitions."""

from dataclasses import dataclass
from itertools import product
from math import prod
from pathlib import Path

import pyarrow.parquet as pq

from bench.data.columns import Column, draw_table
from bench.data.files import Data


@dataclass(frozen=True)
class Partitioned:
    """`keys` has the number of values of each key, from the top down. The scale changes only the rows."""

    columns: dict[str, Column]
    keys: dict[str, int]
    files_in_each: int
    rows_in_file: int = 1000

    def write(self, path: Path, data: Data) -> None:
        """Write it at `path`."""
        rows = max(int(data.reshape(self.rows_in_file) * data.scale), 10)
        files = prod(self.keys.values()) * self.files_in_each
        table = draw_table(self.columns, data.generator(), rows * files)
        places = product(*map(range, [*self.keys.values(), self.files_in_each]))
        for number, (*values, part) in enumerate(places):
            directory = path.joinpath(*map("{}={}".format, self.keys, values))
            directory.mkdir(parents=True, exist_ok=True)
            pq.write_table(table.slice(number * rows, rows), directory / f"part-{part:02}.parquet")
