"""Opens a loader's sources, and keeps what all its iterations share."""

from __future__ import annotations

import copy
import os
from typing import Any

from parquet_vec.decode.workers import Workers
from parquet_vec.errors import LimitExceededError, printable
from parquet_vec.files.schemas.union import unify
from parquet_vec.format.schema.schema import Schema
from parquet_vec.format.writers.pandas_index import index_names, split_index
from parquet_vec.lazy_dataset import Dataset
from parquet_vec.plan.plan import Plan
from parquet_vec.read.random.numbered_rows import Matches, NumberedRows, find_matches
from parquet_vec.read.random.windows import WindowReader
from parquet_vec.stats import ReadStats
from parquet_vec.system.lazy import cached_property
from parquet_vec.system.resources import usable_cpus
from parquet_vec.training import state as states

# Each thread has scratch memory of its own. By default there is one thread for this much buffer, so that
# their scratch does not outgrow it.
_BUFFER_OF_THREAD = 32 << 20
_MOST_BYTES = 1 << 58  # Sums of row sizes stay well within an int64 below this.
_SHARED_OPTIONS = ("dictionary_mode", "limits", "page_checksum_verification", "use_statistics")


class Sources:
    """The datasets of a loader, which are read with the same columns, types and dictionary codes."""

    def __init__(self, datasets: list[Dataset], keeps_index: bool) -> None:
        """`keeps_index` says whether batches carry the index that pandas saved, as a plain loader's do."""
        self._datasets = datasets if len(datasets) == 1 else _with_common_columns(datasets)
        self._keeps_index = keeps_index
        self._readers: dict[int, list[WindowReader]] = {}

    @cached_property
    def plans(self) -> list[Plan]:
        """The plan of each source."""
        plans = [dataset.plan({}, ReadStats()) for dataset in self._datasets]
        if not self._keeps_index:
            for plan in plans:
                plan.index_result_columns = []
        return plans

    @property
    def readers(self) -> list[WindowReader]:
        """The readers of this process. A forked child needs new ones, since it may inherit a held lock."""
        if (process := os.getpid()) not in self._readers:
            first, *others = map(_new_reader, self.plans, self._matches)
            for other in others:
                other.share_codes_of(first)
            self._readers[process] = [first, *others]
        return self._readers[process]

    @cached_property
    def digests(self) -> dict[str, str]:
        """The digests of the files, columns and rows, each with a word for every source."""
        each = list(map(states.digests, self.readers))
        return {name: " ".join(of_source[name] for of_source in each) for name in each[0]}

    def workers(self, number: int, buffer_bytes: int) -> Workers:
        """Return the threads for one source, which has so much of the buffer."""
        plan = self.plans[number]
        most = max(buffer_bytes // _BUFFER_OF_THREAD, 2)
        return plan.workers(ReadStats(), plan.options.threads or min(usable_cpus(), most))

    def for_worker(self) -> Sources:
        """Return a copy that reads on one thread, unless `threads` was given."""
        copied = copy.copy(self)
        copied._datasets = [Dataset(each, threads=each.options.threads or 1) for each in self._datasets]
        return copied

    def __getstate__(self) -> dict[str, Any]:
        """Leave out the open files, but keep the filters' matches, so that a worker need not scan again."""
        return {name: value for name, value in vars(self).items() if name != "plans"} | {"_readers": {}}

    @cached_property
    def _matches(self) -> list[Matches]:
        matches = []
        for plan in self.plans:
            with plan.workers(ReadStats()) as workers:
                matches.append(find_matches(plan, workers))
        return matches


def _new_reader(plan: Plan, matches: Matches) -> WindowReader:
    plan.unlock()  # The sizes of an encrypted column are encrypted too.
    rows = NumberedRows(plan, matches)
    reader = WindowReader(rows, plan.table_result_columns)
    if (reader.row_bytes.astype(float) * (rows.firsts[1:] - rows.firsts[:-1])).sum() > _MOST_BYTES:
        raise LimitExceededError(f"the row groups claim {rows.count:,} rows", plan.file_set.name)
    return reader


def _with_common_columns(datasets: list[Dataset]) -> list[Dataset]:
    """Return the datasets with the first one's order of columns, and types that hold the values of all.

    An index that pandas saved is left out unless all have it, since pandas saves one only for some frames.
    """
    shared = set.intersection(*(set(dataset.schema.names) for dataset in datasets))
    names = [name for name in datasets[0].schema.names if name in shared]
    for number, dataset in enumerate(datasets):
        schema = dataset.schema
        index = index_names(split_index(schema.metadata or {})[0]) if dataset.options.columns is None else ()
        if unshared := sorted(set(schema.names).difference(shared, index)):
            raise ValueError(
                f'source {number} has the column "{printable(unshared[0])}", and another lacks it; '
                "give columns that all the sources have"
            )
        for option in _SHARED_OPTIONS:
            if getattr(dataset.options, option) != getattr(datasets[0].options, option):
                raise ValueError(f"the sources must have the same {option}")
    datasets = [each if each.schema.names == names else Dataset(each, columns=names) for each in datasets]
    common = [
        unify([(f"source {number}", field) for number, field in enumerate(fields)])
        for fields in zip(*(dataset.schema for dataset in datasets), strict=True)
    ]
    conformed = []
    for dataset in datasets:
        pairs = zip(common, dataset.schema, strict=True)
        if types := {field.name: field.type for field, each in pairs if field.type != each.type}:
            declared = dataset.options.schema or {}
            if isinstance(declared, Schema):
                raise ValueError(f"the schema of one source does not fit the others, which need {types}")
            dataset = Dataset(dataset, schema={**declared, **types})
        conformed.append(dataset)
    return conformed
