"""Which of a listing's files one read needs. They are opened all at once, or a few at a time."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice

import numpy as np

from parquet_vec.column.parts import File
from parquet_vec.errors import CorruptFileError, ParquetError
from parquet_vec.format.schema import Schema
from parquet_vec.format.types import Field
from parquet_vec.options import ReadOptions
from parquet_vec.plan.filter_plan import UNSUITED_TYPES
from parquet_vec.plan.key_filter import KeyFilter, can_rule_out, filtered_columns
from parquet_vec.plan.plan import Plan
from parquet_vec.sources.file_set import FileSet, Promise
from parquet_vec.sources.listing import Listing
from parquet_vec.sources.opening import FOOTERS_IN_FLIGHT, Opener
from parquet_vec.sources.partitions import HiveKeys, KeyColumn, key_columns, saved_types
from parquet_vec.stats import ReadStats

_UNREADABLE = (ParquetError, OSError)


class FileChoice:
    """`numbers` are the files that the filters' Hive keys leave; if none, one that types the empty result."""

    def __init__(
        self,
        listing: Listing,
        options: ReadOptions,
        stats: ReadStats,
        promise: Promise | None = None,
        is_gradual: bool = False,
        is_for_reading: bool = True,
    ) -> None:
        """Unless it `is_gradual`, the files will be opened together."""
        self._options, self._promise, self._is_gradual = options, promise, is_gradual
        self._opener = Opener(listing, options, stats, is_for_reading)
        self._ruling_keys: dict[str, KeyColumn] = {}
        self._elsewhere: dict[str, Schema | None] = {}
        self._are_matches = False
        """Whether the ruling keys have passed the chosen files, and failed others."""
        self._listing = listing
        if listing.keys and can_rule_out(options):
            self.numbers: Sequence[int] = self._remaining(listing.keys)
        else:
            self._choose_all()

    def _choose_all(self) -> None:
        self._listing, self._ruling_keys = self._listing.complete(), {}
        self.numbers = range(len(self._listing.found))

    def _remaining(self, keys: HiveKeys) -> Sequence[int]:
        """The directories' names give a guess, and one footer tells whether the keys mean what they seem."""
        listing, key_filter = self._listing, KeyFilter(self._options)
        count, columns = len(listing.found), key_filter.columns(keys)
        may_match = key_filter.verdicts(keys, columns)
        guess = np.flatnonzero(may_match[:count]).tolist()
        if not listing.unlisted and len(guess) == count:
            return guess
        if not self._is_gradual:
            self._open(guess)
        sample = next((number for number in guess if self._open([number])[0].footer.num_rows), None)
        if sample is None:
            sample = next((number for number, file in self._readable(listing) if file.footer.num_rows), None)
        if sample is not None:
            footer = self._open([sample])[0].footer
            confirmed = key_filter.columns(keys, (sample, footer))
            if _meanings(confirmed) != _meanings(columns):
                columns, may_match = confirmed, key_filter.verdicts(keys, confirmed)
        if listing.unlisted and (
            sample is None or may_match[count:].any() or not self._has_settled_types(keys, key_filter, sample)
        ):
            self._listing = listing.complete()
            return self._remaining(self._listing.keys or HiveKeys([""] * len(self._listing.found)))
        self._ruling_keys, numbers = columns, np.flatnonzero(may_match).tolist()
        has_no_rows = not numbers or (numbers == guess and sample is not None and sample not in guess)
        self._are_matches = not has_no_rows and len(numbers) < len(may_match)
        return [sample or 0] if has_no_rows else numbers

    def _has_settled_types(self, keys: HiveKeys, key_filter: KeyFilter, sample: int) -> bool:
        """Whether the keys have the types that they would have if all the directories were listed."""
        footer = self._open([sample])[0].footer
        names = [name for name in keys.names if key_filter.needs_all_values(name)]
        saved = saved_types(footer.metadata, names)
        return all(name in footer.schema.names or keys.is_settled(name, saved.get(name)) for name in names)

    def _open(self, numbers: Iterable[int]) -> list[File]:
        return self._opener.open(list(map(self._listing.found.source, numbers)))

    def _readable(
        self,
        listing: Listing,
        numbers: Sequence[int] = (),
        skipped: tuple[type[Exception], ...] = _UNREADABLE,
    ) -> Iterator[tuple[int, File]]:
        """Some files or all, opened as they are asked for. One that has been ruled out need not be sound."""
        numbers, start = numbers or range(len(listing.found)), 0
        while sources := list(map(listing.found.source, numbers[start : start + _count_to_open(start)])):
            with suppress(*skipped):
                self._opener.open(sources)
            for source in sources:
                start += 1
                if source not in self._opener.files:
                    break
                yield numbers[start - 1], self._opener.files[source]

    def whole(self) -> FileSet:
        """All the chosen files."""
        file_set = self.file_set(self.numbers)
        for name, column in self._ruling_keys.items():
            if (
                name in file_set.keys
                and file_set.keys[name][0].type.as_values() != column.field.type.as_values()
            ):
                self._choose_all()  # the files disagree on what the key is, so it has ruled out none
                return self.file_set(self.numbers)
        return file_set

    def plan(self, file_set: FileSet | None = None) -> Plan:
        """If a filter fails on a column that has only nulls in the chosen files, the others type it."""
        file_set, options = file_set or self.whole(), self._options
        if self._are_matches and self._keys_decide(file_set):
            return Plan(file_set, options._replace(filters=None))
        try:
            return Plan(file_set, options)
        except UNSUITED_TYPES:
            may_change = self._ruling_keys and not self.has_fixed_types
            if not (
                may_change and any(map(file_set.has_only_nulls, filtered_columns(options) or file_set.names))
            ):
                raise
        self._choose_all()
        return Plan(self.file_set([number for number, _ in self._readable(self._listing)]), options)

    def _keys_decide(self, file_set: FileSet) -> bool:
        """Whether the filters are on keys alone, and no file was chosen out of doubt about its value."""
        names, ruling = filtered_columns(self._options), self._ruling_keys
        if names is None or not names <= ruling.keys() & file_set.keys.keys():
            return False
        # A file's value is null here if its path lacks the key, or if it stores the key.
        return not any(
            ruling[name].is_stored or "NULL" in ruling[name].texts or file_set.keys[name][1].null_count
            for name in names
        )

    @property
    def has_fixed_types(self) -> bool:
        """Whether the columns' types are the same whichever files are opened."""
        return self._promise is not None or isinstance(self._options.schema, Schema)

    def for_schema(self) -> FileSet:
        """The files that have a say in the columns. A damaged one fails only the reads of its partition."""
        options = self._options
        most = 1 if isinstance(options.schema, Schema) and options.rows is None else None
        try:
            self._open(self.numbers[:most])
        except CorruptFileError:
            files = self._readable(self._listing, self.numbers, (CorruptFileError,))
            if not (self._listing.keys and (sound := [number for number, _ in islice(files, most)])):
                raise
            self.numbers = sound
        return self.file_set(self.numbers[:1]) if most else self.whole()

    def open_next(self, done: int, count: int | None = None) -> dict[int, File]:
        """Some of the chosen files after the first `done`. One that cannot be opened raises in its turn."""
        count = _count_to_open(done) if count is None else min(count, FOOTERS_IN_FLIGHT)
        numbers, files = self.numbers[done : done + count], {}
        try:
            self._open(numbers)
        except _UNREADABLE:
            if self._listing.found.source(numbers[0]) not in self._opener.files:
                raise
        for number in numbers:
            if (file := self._opener.files.get(self._listing.found.source(number))) is None:
                break
            files[number] = file
        return files

    def release(self, files: Iterable[File]) -> None:
        """Let go of what is held of some files."""
        self._opener.release(file.source for file in files)

    def file_set(self, numbers: Sequence[int]) -> FileSet:
        """Some of the chosen files."""
        listing, options = self._listing, self._options
        reader = listing.found.source(numbers[0]).open() if len(numbers) == 1 else None
        file_set = FileSet(self._open(numbers), reader)
        if len(numbers) < len(listing.found) or listing.unlisted:
            file_set.elsewhere, file_set.search_elsewhere = self._elsewhere, self._search
            if isinstance(options.schema, Schema):
                file_set.label_ranges = None
        if listing.keys and options.partitioning is not None:
            file_set.keys = key_columns(listing.keys, numbers, file_set, options)
        if self._promise:
            file_set.keep(self._promise)
        return file_set

    def _search(self, name: str) -> Schema | None:
        """The schema of a Hive key, or else of the first file that has a column."""
        listing, options = self._listing.complete(), self._options
        if listing.keys and name in listing.keys.names and options.partitioning is not None:
            return Schema([listing.keys.column(name, options.key_type(name)).field])
        schemas = (file.footer.schema for _, file in self._readable(listing))
        return next((schema for schema in schemas if name in schema or schema.leaves_at(name)), None)


def _count_to_open(done: int) -> int:
    """As many as have been opened, so that a read that stops early has not opened many in vain."""
    return min(max(done, 1), FOOTERS_IN_FLIGHT)


def _meanings(columns: dict[str, KeyColumn]) -> list[tuple[Field, int, bool]]:
    return [(column.field, column.values.null_count, column.is_stored) for column in columns.values()]
