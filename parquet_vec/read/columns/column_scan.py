"""Decodes columns across row groups and files, which may store a column differently, or not at all.

A column's form is the way in which one file stores it. A `LeafScan` decodes only one form, so a `ColumnScan`
cuts its row groups into segments wherever the form changes, and gives each segment a `LeafScan`. Columns
whose forms change at the same files make up a group, and share their segments. In the usual case, where all
files have one schema, there is one group with one segment.
"""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import pairwise
from operator import attrgetter
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from parquet_vec.decode.leaf_scan import LeafScan
from parquet_vec.decode.row_groups import File, RowGroups
from parquet_vec.decode.spans import ChunkSpans
from parquet_vec.decode.tables import columns_of
from parquet_vec.decode.values.assembly import assemble
from parquet_vec.decode.workers import Workers
from parquet_vec.errors import Failure
from parquet_vec.format.schema.field_trees import stored_leaves
from parquet_vec.format.schema.types import ColumnDescriptor, DataType, Field
from parquet_vec.kernels.tables import RowGroup
from parquet_vec.plan.columns.numbered_column import NumberedColumn
from parquet_vec.plan.columns.result_column import ResultColumn
from parquet_vec.vectors.base import ColumnVector

if TYPE_CHECKING:
    from parquet_vec.decode.values.dictionary_encoder import DictionaryEncoder
    from parquet_vec.read.columns.missing_columns import NumberQueue

_IS_CHECKED = attrgetter("is_checked")
_NO_FORM = -1

OnProgress = Callable[[float], None]


class _ColumnGroup:
    """Columns whose forms change at the same files. Their leaves are decoded together."""

    def __init__(
        self, positions: list[int], result_columns: Sequence[ResultColumn], forms: np.ndarray | None
    ) -> None:
        self.positions = positions
        """The places of these columns among all those of the scan."""
        self.result_columns = result_columns
        self.forms = forms
        """A number for each file, equal where files store these columns alike. It is None if all do."""
        self.is_checked = any(map(_IS_CHECKED, result_columns))
        self.segments: deque[_Segment] = deque()
        self.error: Failure | None = None


class _Segment:
    """Consecutive row groups whose files store each column of a group alike, or all lack it."""

    def __init__(self, form: int, fields: list[Field | None], scan: LeafScan | None) -> None:
        self.form = form
        self.fields = fields
        """Each column as the files store it, or None for a missing column."""
        self.scan = scan
        self.rows = 0
        """The number of rows that are queued and not yet taken."""
        self.kept: ColumnVector | None = None
        """All the rows of the group's only column, if a filter has decoded them already."""
        self.files: deque[tuple[int, ...]] | None = None
        """Each row group's file and its queued rows. Only missing or checked columns need them."""
        self.numbers: dict[int, NumberQueue] = {}
        """The queued values of each numbered column, by the column's position in the scan."""

    def take_files(self, rows: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the numbers of the files that the next rows are from, and the count of rows from each."""
        assert self.files is not None
        files = []
        counts = []
        while rows:
            file, count = self.files.popleft()
            if count > rows:
                self.files.appendleft((file, count - rows))
                count = rows
            if count:
                files.append(file)
                counts.append(count)
            rows -= count
        return np.array(files, np.int64), np.array(counts, np.int64)


class ListedChunks(NamedTuple):
    """The chunks of one segment, ready to be added to a scan. It keeps their remote bytes alive."""

    segment: _Segment
    row_groups: RowGroups
    chunks: ChunkSpans | None


class ColumnScan:
    """Decodes some columns for the wanted rows of any number of row groups.

    A caller takes four steps, and a stream repeats them:

    1. `list_chunks` finds the column chunks of some row groups, and starts to fetch them if they are remote.
    2. `add` queues the wanted rows of those chunks.
    3. `fill` decodes the next so many queued rows, on the workers' threads.
    4. `take` assembles those rows into vectors.
    """

    def __init__(
        self,
        result_columns: Sequence[ResultColumn],
        files: Sequence[File],
        workers: Workers,
        mode: str | None,
        reuses_memory: bool = False,
        kept_name: str | None = None,
    ) -> None:
        """Prepare to decode columns of some files.

        `mode` is a stream's `dictionary_mode`, or None if all the rows will be taken at once. With
        `reuses_memory`, the vectors of one `take` last only until the next `fill`. `kept_name` names a column
        whose rows a filter may have decoded already.
        """
        self._result_columns = result_columns
        self._files = files
        self._workers = workers
        self._mode = mode
        self._reuses_memory = reuses_memory
        self._drops_rows = False
        """Whether a filter or the `rows` option has left out rows of any row group so far."""
        self._stable_encoders: dict[int, dict[int, DictionaryEncoder]] = defaultdict(dict)
        groups = group_by_forms(result_columns, files)
        if kept_name is not None:
            groups = _with_column_apart(groups, result_columns, kept_name)
        self._groups = []
        for positions, forms in groups:
            members = result_columns if len(groups) == 1 else [result_columns[n] for n in positions]
            self._groups.append(_ColumnGroup(positions, members, forms))

    @property
    def error(self) -> Failure | None:
        """The reason why `fill` made fewer rows ready than were asked for."""
        return next((group.error for group in self._groups if group.error), None)

    def list_chunks(self, row_groups: RowGroups) -> list[ListedChunks]:
        """Find the chunks of the next row groups. The caller keeps the result until their rows are taken."""
        self._drops_rows = self._drops_rows or row_groups.bitmaps is not None
        listed = []
        for group in self._groups:
            segments = group.segments
            if row_groups.kept and len(group.result_columns) == 1:
                field = group.result_columns[0].in_file(first_file(row_groups).footer)
                if field == row_groups.kept.field:
                    segment = _Segment(_NO_FORM, [field], None)
                    segment.kept = row_groups.kept.vector
                    segments.append(segment)
                    listed.append(ListedChunks(segment, row_groups, None))
                    continue
            for form, alike in alike_row_groups(row_groups, group.forms):
                if not segments or segments[-1].form != form:
                    segments.append(self._new_segment(group, form, first_file(alike)))
                segment = segments[-1]
                chunks = segment.scan.list_chunks(alike) if segment.scan else None
                listed.append(ListedChunks(segment, alike, chunks))
        return listed

    def add(self, listed: list[ListedChunks]) -> None:
        """Queue the wanted rows of the chunks that `list_chunks` has found."""
        for segment, row_groups, chunks in listed:
            segment.rows += row_groups.wanted
            if segment.scan and chunks:
                segment.scan.add(chunks)
            if segment.files is not None:
                segment.files.extend(columns_of(row_groups.table, RowGroup.file, RowGroup.wanted))
                for queue in segment.numbers.values():
                    queue.add(row_groups)

    def fill(self, rows: int, on_progress: OnProgress | None = None) -> int:
        """Decode until `rows` queued rows are ready, and return how many are. If fewer, `error` says why.

        `on_progress` is called now and then with the share of the work that is done.
        """
        ready_in_all = rows
        share_before = 0.0
        for group in self._groups:
            ready = 0
            for segment in group.segments:
                wanted = filled = min(rows - ready, segment.rows)
                if on_progress and wanted:
                    share = wanted * len(group.positions) / (rows * len(self._result_columns))
                    self._workers.on_progress = partial(_report_part, on_progress, share_before, share)
                    share_before += share
                if segment.scan and wanted:
                    filled = segment.scan.fill(wanted)
                    group.error = segment.scan.error or group.error
                ready += filled
                if filled < wanted or ready == rows:
                    break
            ready_in_all = min(ready_in_all, ready)
        return ready_in_all

    def take(self, rows: int) -> list[ColumnVector]:
        """Return the next rows of each column, which `fill` has made ready."""
        if len(self._groups) == 1:
            columns = self._take_from_group(self._groups[0], rows)
        else:
            by_position: dict[int, ColumnVector] = {}
            for group in self._groups:
                by_position.update(zip(group.positions, self._take_from_group(group, rows), strict=True))
            columns = [by_position[position] for position in range(len(self._result_columns))]
        if self._drops_rows and self._mode != "stable":
            # A dictionary must not give away the values of rows that were not asked for.
            pairs = zip(self._result_columns, columns, strict=True)
            columns = [result_column.without_dropped_labels(column) for result_column, column in pairs]
        return columns

    def _take_from_group(self, group: _ColumnGroup, rows: int) -> list[ColumnVector]:
        """Return the next rows of a group's columns. Rows from several segments are joined by copying."""
        pieces = []
        while rows:
            segment = group.segments[0]
            if count := min(rows, segment.rows):
                pieces.append(self._take_from_segment(group, segment, count))
                segment.rows -= count
                rows -= count
            else:
                group.segments.popleft()
        if len(pieces) == 1:
            return pieces[0]
        is_stable = self._mode == "stable"
        from parquet_vec.decode.values.joining import join_vectors

        return [join_vectors(each, self._workers.workspace, is_stable) for each in zip(*pieces, strict=True)]

    def _take_from_segment(self, group: _ColumnGroup, segment: _Segment, rows: int) -> list[ColumnVector]:
        """Return the next rows of a group's columns, all of which lie in one segment."""
        if segment.kept is not None:
            first = segment.kept.size - segment.rows
            return [segment.kept.between(first, first + rows)]
        workspace = self._workers.workspace
        leaves = iter(segment.scan.take(rows) if segment.scan else ())
        files = () if segment.files is None else segment.take_files(rows)
        columns = []
        for position, field in zip(group.positions, segment.fields, strict=True):
            if field is not None:
                columns.append(assemble(field, leaves, rows, workspace))
            elif position in segment.numbers:
                columns.append(segment.numbers[position].take(rows, workspace))
            else:
                columns.append(self._missing_column(position, *files))
        if group.is_checked:
            for result_column, column in zip(group.result_columns, columns, strict=True):
                if result_column.is_checked:
                    from parquet_vec.read.columns.declared_rows import check_declared_rows

                    check_declared_rows(result_column.field, column, self._files, *files)
        return columns

    def _missing_column(self, position: int, files: np.ndarray, counts: np.ndarray) -> ColumnVector:
        """Return rows of a column that some files lack, given those files' numbers and their row counts."""
        from parquet_vec.read.columns.missing_columns import missing_column_rows

        result_column = self._result_columns[position]
        has_stable_codes = self._mode == "stable" and result_column.field.type.dictionary
        encoder = self._encoder(position, 0, result_column.field.type) if has_stable_codes else None
        return missing_column_rows(result_column, files, counts, self._workers.workspace, encoder)

    def _new_segment(self, group: _ColumnGroup, form: int, file: File) -> _Segment:
        """Start a segment for the files that store a group's columns as `file` does."""
        fields = [result_column.in_file(file.footer) for result_column in group.result_columns]
        leaves: list[ColumnDescriptor] = []
        encoders = {}
        for position, field in zip(group.positions, fields, strict=True):
            if field is None:
                continue
            for number, leaf in stored_leaves(field):
                if leaf.logical_type.dictionary:
                    encoders[len(leaves)] = self._encoder(position, number, leaf.logical_type)
                leaves.append(leaf)
        is_stream = self._mode is not None
        scan = LeafScan(leaves, encoders, self._workers, is_stream, self._reuses_memory) if leaves else None
        segment = _Segment(form, fields, scan)
        if group.is_checked or not all(fields):
            segment.files = deque()
            for position, result_column in zip(group.positions, group.result_columns, strict=True):
                if isinstance(result_column, NumberedColumn):
                    from parquet_vec.read.columns.missing_columns import NumberQueue

                    segment.numbers[position] = NumberQueue(result_column)
        return segment

    def _encoder(self, position: int, leaf: int, type: DataType) -> DictionaryEncoder:
        """Return the encoder of a column's leaf. In the stable mode, all segments get the same one."""
        result_column = self._result_columns[position]
        stable = result_column.stable_encoders
        if stable is None:
            stable = self._stable_encoders[position]
        if (encoder := stable.get(leaf)) is None:
            vocabulary = result_column.vocabularies.get(leaf)
            from parquet_vec.decode.values.dictionary_encoder import DictionaryEncoder

            encoder = DictionaryEncoder(type, self._workers.new_workspace(), vocabulary, self._mode)
            if self._mode == "stable":
                stable[leaf] = encoder
        return encoder


def decode_in_steps(
    scan: ColumnScan | LeafScan, chunks: Any, rows: int, rows_per_step: int
) -> Iterator[tuple[list[Any], int]]:
    """Decode the chunks that a scan has listed, which have `rows` wanted rows, in bounded memory.

    Each step yields what the scan's `take` returns, and its number of rows. Damage raises at its step.
    """
    scan.add(chunks)
    for left in range(rows, 0, -rows_per_step):
        count = min(left, rows_per_step)
        if scan.fill(count) < count and scan.error:
            raise scan.error()
        yield scan.take(count), count


def group_by_forms(
    result_columns: Sequence[ResultColumn], files: Sequence[File]
) -> list[tuple[list[int], np.ndarray | None]]:
    """Group the columns whose forms change at the same files.

    Return a pair for each group. It has the group's positions in `result_columns`, and an array that numbers
    each file's form, or None if all the files have the same form.
    """
    footers = {id(file.footer.schema): file.footer for file in files}
    if len(footers) == 1:
        return [(list(range(len(result_columns))), None)] if result_columns else []
    groups: dict[tuple[int, ...], list[int]] = defaultdict(list)
    for position, result_column in enumerate(result_columns):
        # Files that store a column alike give the same field object, so a form is known by its identity.
        seen: dict[int, int] = {}
        fields = [result_column.in_file(footer) for footer in footers.values()]
        forms = tuple([seen.setdefault(id(field), len(seen)) for field in fields])
        groups[forms].append(position)
    numbers = {schema: number for number, schema in enumerate(footers)}
    schemas = [numbers[id(file.footer.schema)] for file in files]
    return [
        (positions, np.take(forms, schemas) if any(forms) else None) for forms, positions in groups.items()
    ]


def _with_column_apart(
    groups: list[tuple[list[int], np.ndarray | None]], result_columns: Sequence[ResultColumn], name: str
) -> list[tuple[list[int], np.ndarray | None]]:
    """Return the groups, with the column of this name moved to a group of its own."""
    divided = []
    for positions, forms in groups:
        others = [position for position in positions if result_columns[position].field.name != name]
        named = [position for position in positions if result_columns[position].field.name == name]
        divided += [(some, forms) for some in (others, named) if some]
    return divided


def alike_row_groups(row_groups: RowGroups, forms: np.ndarray | None) -> list[tuple[int, RowGroups]]:
    """Cut row groups wherever their files' form changes, and return each form with its row groups.

    `forms` has a number for each file, or is None if all the files have the same form.
    """
    if forms is None:
        return [(0, row_groups)] if len(row_groups) else []
    form_of = forms[row_groups.table[:, RowGroup.file]]
    changes = np.flatnonzero(form_of[1:] != form_of[:-1]) + 1
    bounds = pairwise([0, *changes.tolist(), len(form_of)])
    return [(form_of.item(start), row_groups[start:stop]) for start, stop in bounds if start < stop]


def first_file(row_groups: RowGroups) -> File:
    """Return the file of the first row group."""
    return row_groups.files[row_groups.table.item(0, RowGroup.file)]


def _report_part(on_progress: OnProgress, share_before: float, share: float, done: float) -> None:
    """Report the progress of a whole scan, when the share `done` of one of its segments is decoded."""
    on_progress(share_before + share * done)
