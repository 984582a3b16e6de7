"""Makes the errors for the faults of spans, and adds to errors their file, row group, column and page."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import numpy as np

from parquet_vec.decode.leaf_buffers import LeafBuffers
from parquet_vec.decode.pages import codecs
from parquet_vec.decode.pages.decoders import decoder_of
from parquet_vec.decode.pages.fault_errors import fault_error
from parquet_vec.decode.pages.stored_pages import StoredChunk
from parquet_vec.decode.row_groups import File, read_file
from parquet_vec.decode.workspace import Workspace
from parquet_vec.errors import CorruptFileError, DecryptionError, ParquetError
from parquet_vec.format.enums import Codec, name_of
from parquet_vec.format.schema.types import ColumnDescriptor
from parquet_vec.kernels.runtime import faults
from parquet_vec.kernels.tables import Span


def locate(
    error: ParquetError, span: np.ndarray, page: int | None, files: Sequence[File], leaves: LeafBuffers
) -> ParquetError:
    """Add the place of a span's page to an error. Every fault of a read gets its place here."""
    file = files[span[Span.file]]
    column = leaves.columns[span[Span.leaf]]
    return error.at(file.source.name, span.item(Span.row_group), column.path, page)


def span_error(
    span: np.ndarray, files: Sequence[File], leaves: LeafBuffers, workspace: Workspace
) -> ParquetError:
    """Return the error for the fault of a span."""
    file = files[span[Span.file]]
    column = leaves.columns[span[Span.leaf]]
    is_about_chunk = faults.explain(span.item(Span.status))[0] == faults.BAD_CHUNK
    try:
        error = _explain(span, file, column, workspace)
    except ParquetError as found:
        error = found.with_traceback(None)
    return locate(error, span, None if is_about_chunk else span.item(Span.page), files, leaves)


def _explain(span: np.ndarray, file: File, column: ColumnDescriptor, workspace: Workspace) -> ParquetError:
    """Return or raise a span's error. Python's own checks have the words for some faults, and raise."""
    kind, detail = faults.explain(span.item(Span.status))
    if kind == faults.LARGE_PAGE:
        return workspace.settings.limits.exceeded("page_bytes", detail, "the page's size")
    if kind == faults.NOT_AUTHENTIC:
        return DecryptionError.mismatch("the page header")
    if kind == faults.BAD_CHUNK:
        chunk = StoredChunk(
            file.footer, span.item(Span.row_group), column, partial(read_file, file, workspace)
        )
        codecs.check_supported(name_of(Codec, chunk.codec))
        return CorruptFileError("the column chunk's metadata contradicts itself")
    if kind == faults.BAD_ENCODING:
        decoder_of(detail, column.physical_type)
    return fault_error(span.item(Span.status))
