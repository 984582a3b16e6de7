"""Cuts stretches into tiles, at their pages. This is part of the order that `order.py` describes."""

from __future__ import annotations

import numpy as np

from parquet_vec.decode.pages.page_finder import PageMap
from parquet_vec.decode.workers import Workers
from parquet_vec.format.schema.types import ColumnDescriptor
from parquet_vec.kernels.pages.headers import PageLocation
from parquet_vec.kernels.tables import RowGroup
from parquet_vec.read.random.row_sizes import leaf_bytes
from parquet_vec.read.random.windows import WindowReader
from parquet_vec.training.ranges import RowRanges

# More tiles in a window mix better, and fewer decode less twice. So many fit in it:
_MOST_TILES = 128
_TILES_OF_SEVERAL_PAGES = 48  # at least, if tiles are lengthened to decode few pages twice
_FEW_TILES = 16  # at least, if they are lengthened to decode few bytes twice
_FEWEST_TILES = 10  # and a page that is larger still is cut up, into
_PIECES_OF_PAGES = 16
_PAGES_TO_WASTE, _BYTES_TO_WASTE = 3, 16  # a tile's own, for each that a cut makes two tiles decode
_BYTES_FOR_DICTIONARY = 4  # a tile's own, for each of the dictionaries that it must decode and keep
_LEAVES_HEEDED = 8


def cut_at_pages(
    stretches: RowRanges, reader: WindowReader, window_bytes: int, workers: Workers
) -> RowRanges:
    """The tiles of some ascending stretches. Small ones, such as whole row groups, stay as they are."""
    is_large = stretches.sizes * stretches.row_bytes > window_bytes // _TILES_OF_SEVERAL_PAGES
    row_groups = np.unique(reader.rows.row_group_of(stretches.starts[is_large])).tolist()
    heeded = {row_group: _heaviest_leaves(reader, row_group) for row_group in row_groups}
    maps = iter(
        reader.page_maps(
            [(row_group, leaf) for row_group in row_groups for leaf in heeded[row_group]], workers
        )
    )
    cuts = [stretches.starts]
    for row_group in row_groups:
        if own := list(filter(None, [next(maps) for _ in heeded[row_group]])):
            nbytes = reader.rows.row_groups.table.item(row_group, RowGroup.wanted) * reader.row_bytes.item(
                row_group
            )
            first_rows = _first_rows(own, nbytes, len(reader.leaves_of(row_group)), window_bytes)
            cuts.append(reader.rows.ordinals_at(row_group, first_rows))
    tiles = stretches.cut_at(np.concatenate(cuts))
    sizes = tiles.sizes * tiles.row_bytes
    pieces = -(sizes // -max(window_bytes // _PIECES_OF_PAGES, 1))
    return tiles.divided(np.where(sizes > window_bytes // _FEWEST_TILES, pieces, 1))


def _heaviest_leaves(reader: WindowReader, row_group: int) -> list[ColumnDescriptor]:
    leaves = reader.leaves_of(row_group)
    sizes = leaf_bytes(reader.rows.row_groups[row_group : row_group + 1], leaves)[0]
    return [leaves[number] for number in (-sizes).argsort(kind="stable")[:_LEAVES_HEEDED]]


def _first_rows(maps: list[PageMap], nbytes: int, leaves: int, window_bytes: int) -> np.ndarray:
    """The rows at which the tiles of a row group of `nbytes` start: every so many pages of its heaviest leaf.

    Those of its `leaves` that have no `maps` are taken to be like the others.
    """
    guide = np.unique(maps[0].first_rows)[:-1]
    wasted_pages = wasted_bytes = 0  # were there a cut at every page of the guide
    for other in maps[1:]:
        sizes = other.page_locations[
            other.page_locations[:, PageLocation.is_dictionary] == 0, PageLocation.full_size
        ]
        cut_through = len(np.setdiff1d(guide, other.first_rows)) * leaves // len(maps)
        wasted_pages += cut_through
        wasted_bytes += cut_through * int(sizes.sum()) // len(sizes)
    pages, dictionaries = len(guide), sum(map(_dictionary_bytes, maps)) * leaves // len(maps)
    tile_bytes = max(
        window_bytes // _MOST_TILES,
        min(_PAGES_TO_WASTE * wasted_pages * nbytes // pages**2, window_bytes // _TILES_OF_SEVERAL_PAGES),
        min(_BYTES_TO_WASTE * wasted_bytes // pages, window_bytes // _FEW_TILES),
        min(_BYTES_FOR_DICTIONARY * dictionaries, window_bytes // _FEW_TILES),
    )
    return guide[:: max((2 * tile_bytes * pages // nbytes + 1) // 2, 1)].copy()


def _dictionary_bytes(chunk: PageMap) -> int:
    """The size of the dictionary, by the share of the pages that need it."""
    first, others = chunk.page_locations[0].tolist(), chunk.page_locations[1:]
    if not first[PageLocation.is_dictionary]:
        return 0
    return (
        first[PageLocation.full_size] * int(others[:, PageLocation.has_indices].sum()) // max(len(others), 1)
    )
