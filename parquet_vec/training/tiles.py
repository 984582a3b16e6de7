"""Cuts stretches into tiles, at their pages. This is part of the order that `order.py` describes.

More tiles in a window mix its rows better. But a page that lies in two tiles is decoded for both, and so is a
dictionary. Tiles therefore end where the largest leaf's pages do, and grow if that would waste too much.
"""

from __future__ import annotations

from itertools import islice

import numpy as np

from parquet_vec.decode.pages.page_finder import PageMap
from parquet_vec.decode.workers import Workers
from parquet_vec.format.schema.types import ColumnDescriptor
from parquet_vec.kernels.pages.headers import PageLocation
from parquet_vec.kernels.tables import RowGroup
from parquet_vec.read.random.row_sizes import leaf_bytes
from parquet_vec.read.random.windows import WindowReader
from parquet_vec.training.ranges import RowRanges

_MOST_TILES = 128  # A window has about this many tiles if nothing calls for longer ones.
_TILES_OF_SEVERAL_PAGES = 48  # It still has this many if tiles grow so that fewer pages are decoded twice.
_FEW_TILES = 16  # It still has this many if tiles grow so that fewer bytes are decoded twice.
# A tile so large that a window holds fewer than `_FEWEST_TILES` is cut up, even within a page, into pieces
# of which a window holds `_PIECES_OF_PAGES`.
_FEWEST_TILES = 10
_PIECES_OF_PAGES = 16
_PAGES_TO_WASTE = 3  # A tile aims at this many pages of its own for each page that is decoded twice.
_BYTES_TO_WASTE = 16  # It aims at this many bytes of its own for each byte that is decoded twice.
_BYTES_FOR_DICTIONARY = 4  # It aims at this many bytes for each byte of the dictionaries that it needs.
_LEAVES_HEEDED = 8  # Only the pages of the largest leaves are looked at.


def cut_at_pages(
    stretches: RowRanges, reader: WindowReader, window_bytes: int, workers: Workers
) -> RowRanges:
    """Return the tiles of some ascending stretches. Small ones, such as small row groups, stay whole."""
    rows = reader.rows
    is_large = stretches.sizes * stretches.row_bytes > window_bytes // _TILES_OF_SEVERAL_PAGES
    positions = np.unique(rows.row_group_of(stretches.starts[is_large])).tolist()
    heeded = {position: _heaviest_leaves(reader, position) for position in positions}
    chunks = [(position, leaf) for position in positions for leaf in heeded[position]]
    all_maps = iter(reader.page_maps(chunks, workers))
    cuts = [stretches.starts]
    for position in positions:
        maps = list(filter(None, islice(all_maps, len(heeded[position]))))
        if maps:
            nbytes = rows.row_groups.table.item(position, RowGroup.wanted) * reader.row_bytes.item(position)
            first_rows = _first_rows(maps, nbytes, len(reader.leaves_of(position)), window_bytes)
            cuts.append(rows.ordinals_at(position, first_rows))
    tiles = stretches.cut_at(np.concatenate(cuts))
    sizes = tiles.sizes * tiles.row_bytes
    pieces = -(sizes // -max(window_bytes // _PIECES_OF_PAGES, 1))
    return tiles.divided(np.where(sizes > window_bytes // _FEWEST_TILES, pieces, 1))


def _heaviest_leaves(reader: WindowReader, position: int) -> list[ColumnDescriptor]:
    """Return the few largest leaves of the row group at a position, the largest first."""
    leaves = reader.leaves_of(position)
    sizes = leaf_bytes(reader.rows.row_groups[position : position + 1], leaves)[0]
    return [leaves[number] for number in (-sizes).argsort(kind="stable")[:_LEAVES_HEEDED]]


def _first_rows(maps: list[PageMap], nbytes: int, leaves: int, window_bytes: int) -> np.ndarray:
    """Return the rows at which the tiles of a row group start. `nbytes` is its decoded size.

    A tile starts at every so many pages of the first map's leaf, which is called the guide. The row group has
    `leaves` leaves, and those without a map are taken to be like the others.
    """
    guide = np.unique(maps[0].first_rows)[:-1]
    # These count what would be decoded twice, if a tile started at every page of the guide.
    wasted_pages = 0
    wasted_bytes = 0
    for other in maps[1:]:
        is_data = other.page_locations[:, PageLocation.is_dictionary] == 0
        sizes = other.page_locations[is_data, PageLocation.full_size]
        cut_through = len(np.setdiff1d(guide, other.first_rows)) * leaves // len(maps)
        wasted_pages += cut_through
        wasted_bytes += cut_through * int(sizes.sum()) // len(sizes)
    pages = len(guide)
    dictionaries = sum(map(_dictionary_bytes, maps)) * leaves // len(maps)
    tile_bytes = max(
        window_bytes // _MOST_TILES,
        min(_PAGES_TO_WASTE * wasted_pages * nbytes // pages**2, window_bytes // _TILES_OF_SEVERAL_PAGES),
        min(_BYTES_TO_WASTE * wasted_bytes // pages, window_bytes // _FEW_TILES),
        min(_BYTES_FOR_DICTIONARY * dictionaries, window_bytes // _FEW_TILES),
    )
    pages_in_tile = (2 * tile_bytes * pages // nbytes + 1) // 2  # This rounds to the nearest whole number.
    return guide[:: max(pages_in_tile, 1)].copy()


def _dictionary_bytes(chunk: PageMap) -> int:
    """Return the size of a chunk's dictionary, scaled by the share of its pages that use the dictionary."""
    first = chunk.page_locations[0].tolist()
    if not first[PageLocation.is_dictionary]:
        return 0
    data_pages = chunk.page_locations[1:]
    users = int(data_pages[:, PageLocation.has_indices].sum())
    return first[PageLocation.full_size] * users // max(len(data_pages), 1)
