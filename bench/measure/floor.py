"""What a whole file costs on one thread with no decoding: the bytes, the codec, and the result written once.

The parts are timed apart, so a read that lands its bytes straight in the result can beat their sum.
"""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

import cramjam
import numpy as np
import pyarrow.parquet as pq
from fastparquet.cencoding import NumpyIO, ThriftObject

from bench.model import time_once

_WINDOW_BYTES = 1 << 20
_VALUE_BYTES = {"BOOLEAN": 1, "INT32": 4, "FLOAT": 4, "INT64": 8, "DOUBLE": 8, "INT96": 8, "BYTE_ARRAY": 16}
_CODECS = {
    "SNAPPY": cramjam.snappy.decompress_raw_into,
    "ZSTD": cramjam.zstd.decompress_into,
    "GZIP": cramjam.gzip.decompress_into,
    "BROTLI": cramjam.brotli.decompress_into,
}


def _compressed_pages(path: Path, chunk: pq.ColumnChunkMetaData) -> Iterator[tuple[np.ndarray, int]]:
    """Each page's compressed part, and that part's size once decompressed."""
    start = chunk.dictionary_page_offset or chunk.data_page_offset
    data = np.fromfile(path, np.uint8, chunk.total_compressed_size, offset=start)
    while len(data):
        stream = NumpyIO(data)
        header = ThriftObject.from_buffer(stream, "PageHeader")
        page, data = np.split(data[stream.tell() :], [header.compressed_page_size])
        v2 = header.data_page_header_v2
        levels = v2.definition_levels_byte_length + v2.repetition_levels_byte_length if v2 else 0
        if len(page) > levels and not (v2 and v2.is_compressed is False):
            yield page[levels:], header.uncompressed_page_size - levels


def _read_bytes(path: Path, window: np.ndarray) -> None:
    with path.open("rb", buffering=0) as file:
        for offset in range(0, path.stat().st_size, len(window)):
            os.preadv(file.fileno(), [window], offset)


def _best_of_three(work: Callable[[], object]) -> float:
    return min(time_once(work) for _ in range(3))


def floor(path: Path, result_width: int | None = None) -> dict[str, float]:
    """Seconds for each part; nothing for a file whose codec is not timed here.

    `result_width` is the bytes that the result takes for each stored value, if not the value's own.
    """
    metadata = pq.read_metadata(path)
    pages, result_bytes = [], 0
    for group in map(metadata.row_group, range(metadata.num_row_groups)):
        for index in range(group.num_columns):
            chunk = group.column(index)
            width = _VALUE_BYTES.get(chunk.physical_type) or metadata.schema.column(index).length
            result_bytes += chunk.num_values * (width if result_width is None else result_width)
            if chunk.compression in _CODECS:
                pages += [(_CODECS[chunk.compression], *page) for page in _compressed_pages(path, chunk)]
            elif chunk.compression != "UNCOMPRESSED":
                return {}
    scratch = np.empty(max([_WINDOW_BYTES, *(size for *_, size in pages)]), np.uint8)
    result = np.empty(result_bytes, np.uint8)
    return {
        "read": _best_of_three(lambda: _read_bytes(path, scratch[:_WINDOW_BYTES])),
        "codec": _best_of_three(lambda: [codec(page, scratch[:size]) for codec, page, size in pages]),
        "write": _best_of_three(lambda: result.fill(1)),
    }
