"""Recipes for tables that their own libraries write, at their defaults."""

import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
from deltalake import write_deltalake

from bench.data.columns import Column, draw_table
from bench.data.files import Data
from bench.lakehouse import delta_commits, iceberg_commits


@dataclass(frozen=True)
class _Appended:
    """A table of some appends. Each row has the chance `deleted` of being deleted afterwards."""

    columns: dict[str, Column]
    rows: int
    appends: int
    deleted: float = 0.0

    def parts(self, data: Data) -> list[pa.Table]:
        size = max(int(data.reshape(self.rows) * data.scale) // self.appends, 100)
        table = draw_table(self.columns, data.generator(), size * self.appends)
        return [table.slice(start, size) for start in range(0, len(table), size)]

    def deleted_rows(self, rows: int, generator: np.random.Generator) -> list[int]:
        return np.flatnonzero(generator.random(rows) < self.deleted).tolist()


class Delta(_Appended):
    """A Delta table, whose deletes are deletion vectors."""

    def write(self, path: Path, data: Data) -> None:
        """Write it at `path`."""
        for part in self.parts(data):
            write_deltalake(path, part, mode="append")
        if self.deleted:
            generator = data.generator()
            changes = [delta_commits.protocol("deletionVectors", "timestampNtz")]
            for add in delta_commits.actions(path, "add"):
                changes += delta_commits.deletion(path, add, self.deleted_rows(len(part), generator))
            delta_commits.commit(path, *changes)


class Iceberg(_Appended):
    """An Iceberg table, with a file of position deletes for each data file, as Spark writes them."""

    def write(self, path: Path, data: Data) -> None:
        """Write the table, and put the location of its metadata in a text file at `path`.

        `path` is moved afterwards, and the table cannot be, since its metadata has absolute paths.
        """
        warehouse = data.folder.absolute() / f"{path.stem}.warehouse"
        shutil.rmtree(warehouse, ignore_errors=True)
        parts = self.parts(data)
        table = iceberg_commits.new_catalog(f"file://{warehouse}").create_table("db.t", parts[0].schema)
        for part in parts:
            table.append(part)
        if self.deleted:
            generator = data.generator()
            files = [task.file for task in table.scan().plan_files()]
            deletes = [{own.file_path: self.deleted_rows(own.record_count, generator)} for own in files]
            iceberg_commits.commit_deletes(
                table, *[iceberg_commits.position_deletes(table, own) for own in deletes]
            )
        path.write_text(table.metadata_location)
