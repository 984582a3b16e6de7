"""Joins rows that were decoded apart, and merges their dictionaries."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from parquet_vec.decode.values.dictionary_buffer import DictionaryBuffer, DictionaryState
from parquet_vec.decode.workspace import Workspace
from parquet_vec.kernels.compute import gather
from parquet_vec.vectors import bitmaps
from parquet_vec.vectors.base import ColumnVector
from parquet_vec.vectors.dictionary import DictionaryVector
from parquet_vec.vectors.layout import INTS
from parquet_vec.vectors.operations.combine import concatenate, joined_validity


def merge_pieces(
    codes: np.ndarray, validity: np.ndarray | None, pieces: list[tuple[np.ndarray, Any]], workspace: Workspace
) -> DictionaryVector:
    """Return one vector for consecutive pieces of `codes`, each of which has its own dictionary.

    The codes are rewritten in place. A piece's dictionary is a `DictionaryBuffer`, or a `DictionaryVector`
    whose codes the piece holds.
    """
    sources = [_describe(source) for _, source in pieces]
    dictionary, is_ordered, has_duplicates = sources[0]
    if len(sources) == 1 and not has_duplicates:
        return DictionaryVector(codes, dictionary, validity, is_ordered)
    is_ordered = all(is_ordered for _, is_ordered, _ in sources)
    merged = DictionaryBuffer(dictionary.type._replace(dictionary=True, ordered=is_ordered), workspace)
    remaps = [merged.add_dictionary(values) for values, _, _ in sources]
    has_duplicates = merged.canonical is not None or any(has_duplicates for _, _, has_duplicates in sources)
    is_remapped = False
    for (piece, _), remap in zip(pieces, remaps, strict=True):
        if remap is not None:
            gather.take(remap, INTS.width, piece, len(piece), piece)
            is_remapped = True
    is_ordered = merged.is_ordered
    if has_duplicates:
        distinct = DictionaryBuffer(dictionary.type, workspace)
        gather.take(distinct.add_values(merged.vector), INTS.width, codes, len(codes), codes)
        merged = distinct
    if is_remapped and validity is not None:
        codes *= bitmaps.unpack(validity, len(codes))
    return DictionaryVector(codes, merged.vector, validity, is_ordered)


def _describe(source: Any) -> tuple[ColumnVector, bool, bool]:
    """Return a piece's dictionary, whether it is ordered, and whether a merge has left duplicates in it."""
    if isinstance(source, DictionaryVector):
        return source.dictionary, source.ordered, False
    has_duplicates = source.state is DictionaryState.MERGED and source.canonical is not None
    return source.vector, source.is_ordered, has_duplicates


def join_vectors(
    vectors: Sequence[ColumnVector], workspace: Workspace, is_stable: bool = False
) -> ColumnVector:
    """Concatenate vectors of one type. `is_stable` says that each dictionary starts with those before it."""
    return concatenate(vectors, partial(_join_dictionaries, workspace, is_stable))


def _join_dictionaries(
    workspace: Workspace, is_stable: bool, parts: Sequence[DictionaryVector]
) -> DictionaryVector:
    codes = np.concatenate([part.codes for part in parts])
    validity = joined_validity(parts)
    if is_stable:
        latest = max(reversed(parts), key=lambda part: part.dictionary.size)
        return DictionaryVector(codes, latest.dictionary, validity, latest.ordered)
    pieces = np.split(codes, np.cumsum([part.size for part in parts[:-1]]))
    return merge_pieces(codes, validity, list(zip(pieces, parts, strict=True)), workspace)
