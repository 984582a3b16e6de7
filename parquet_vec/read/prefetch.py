"""Asks a remote store for all the bytes of some parts at once, so that their latencies overlap."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import groupby

from parquet_vec.column.chunk import Chunk, Part
from parquet_vec.column.page_selection import PageSelector, may_use_index
from parquet_vec.column.page_walk import PageWalker
from parquet_vec.errors import ParquetError
from parquet_vec.format.statistics import ChunkWithStatistics
from parquet_vec.format.structs import ColumnChunk
from parquet_vec.plan.projection import Output
from parquet_vec.storage.source import Source

Request = tuple[Source, tuple[int, int]]


def prefetch_pages(parts: Iterable[Part], outputs: Sequence[Output], walker: PageWalker) -> list[object]:
    """Fetch the pages that a read of these parts will visit. They stay for as long as the result is kept."""
    chunks = _remote_chunks(parts, outputs)
    if not chunks:
        return []
    indexed = [may_use_index(chunk, walker) for chunk in chunks]
    indexes = [
        (c.part.source, _offset_index(c.description))
        for c, is_indexed in zip(chunks, indexed, strict=True)
        if is_indexed
    ]
    kept = _request(indexes, walker)
    requests = [
        (chunk.part.source, span)
        for chunk, is_indexed in zip(chunks, indexed, strict=True)
        for span in (PageSelector(chunk, walker).ranges() if is_indexed else [(chunk.start, chunk.stop)])
    ]
    return kept + _request(requests, walker)


def prefetch_indexes(parts: Iterable[Part], outputs: Sequence[Output], walker: PageWalker) -> list[object]:
    """Fetch the page indexes of these columns."""
    requests: list[Request] = []
    for chunk in _remote_chunks(parts, outputs):
        full = chunk.part.footer.chunk(chunk.part.row_group, chunk.column.index, ChunkWithStatistics)
        if full.column_index_offset > 0:
            column_index = full.column_index_offset, full.column_index_offset + full.column_index_length
            requests += [(chunk.part.source, column_index), (chunk.part.source, _offset_index(full))]
    return _request(requests, walker)


def _offset_index(description: ColumnChunk) -> tuple[int, int]:
    return description.offset_index_offset, description.offset_index_offset + description.offset_index_length


def _remote_chunks(parts: Iterable[Part], outputs: Sequence[Output]) -> list[Chunk]:
    chunks = []
    for part in [part for part in parts if part.source.is_remote and part.rows]:
        fields = [output.in_file(part.footer) for output in outputs]
        for leaf in {leaf.index: leaf for field in fields if field for leaf in field.leaves()}.values():
            try:
                chunks.append(Chunk(part, leaf))
            except ParquetError:
                continue  # the read itself reports it, when it gets there
    return chunks


def _request(requests: list[Request], walker: PageWalker) -> list[object]:
    kept: list[object] = []
    for source, group in groupby(requests, key=lambda request: request[0]):
        reader = source.open()
        ranges = sorted(span for _, span in group if 0 <= span[0] < span[1] <= source.size)
        kept += reader, reader.prefetch(ranges, walker.workspace.stats)
    return kept
