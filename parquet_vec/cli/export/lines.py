"""Batches as lines of CSV or JSON, made on several threads and printed in order."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator
from functools import partial

from parquet_vec.cli.export.cells import cells_of
from parquet_vec.cli.export.formats import Format
from parquet_vec.cli.export.joining import joined
from parquet_vec.cli.output import write_bytes
from parquet_vec.system.resources import usable_cpus
from parquet_vec.system.threads import Crew, Job
from parquet_vec.table import Table

_MOST_THREADS = 4  # Arrow holds the GIL while it prints numbers, so more would only wait


def write_rows(batches: Iterable[Table], format: Format) -> None:
    """Print a line for each row. If a file is damaged, the rows before the damage are printed."""
    threads = min(usable_cpus(), _MOST_THREADS)
    crew = Crew(threads)
    jobs = deque[Job[memoryview]]()

    def write_all_but(count: int) -> None:
        while len(jobs) > count:
            write_bytes(jobs.popleft().result())

    def batches_until_failure() -> Iterator[Table]:
        try:
            yield from batches
        except Exception:
            write_all_but(0)
            raise

    try:
        for batch in batches_until_failure():
            jobs.append(crew.start(partial(_lines, batch, format)))
            write_all_but(threads)
        write_all_but(0)
    finally:
        jobs.clear()
        crew.close()


def _lines(batch: Table, format: Format) -> memoryview:
    labels, ending = format.frame(batch.column_names)
    columns = [cells_of(vector, format) for vector in batch]
    return joined(columns, labels, ending + "\n", batch.num_rows)[0].data
