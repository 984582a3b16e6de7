"""Narrows a read to one of the random shares that `Dataset.split` makes.

Each stretch of a file's rows has a random order, which is cut in the proportions of the shares. That follows
from the seed and the file's fingerprint alone. So a row stays in its share whatever a read's options are, and
whichever other files there are. Users count on that across releases, so these rules are frozen.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Iterable
from functools import lru_cache
from hashlib import blake2b
from itertools import accumulate, pairwise

import numpy as np

from parquet_vec.decode.row_groups import RowGroups
from parquet_vec.decode.workspace import Workspace
from parquet_vec.errors import CorruptFileError
from parquet_vec.files.file_set import FileSet, Fingerprint, Share
from parquet_vec.kernels.compute.bitmap import copy_range
from parquet_vec.kernels.rows.shuffle import permute
from parquet_vec.kernels.tables import RowGroup
from parquet_vec.options import ReadOptions
from parquet_vec.vectors import bitmaps

_WHOLE = 1 << 48  # A share's bounds are whole numbers up to this, so that all machines round them alike.
_STRETCH = 1 << 16


def new_shares(
    fractions: Iterable[float], seed: int, options: ReadOptions, holds_splits: bool
) -> list[Share]:
    """Check the arguments of `Dataset.split`, and return the shares of a dataset that has these options."""
    fractions = list(map(float, fractions))
    if not all(0 <= fraction <= 1 for fraction in fractions) or abs(math.fsum(fractions) - 1) > 1e-6:
        raise ValueError(f"fractions must be from 0 to 1 and add up to 1, unlike {fractions}")
    bounds = [min(round(total * _WHOLE), _WHOLE) for total in accumulate(fractions[:-1])]
    fixed: tuple[str, ...] = ()
    if options.rows is not None:
        fixed = ("rows", "row_groups")
    elif options.row_groups is not None or holds_splits:
        fixed = ("row_groups",)
    return [Share(operator.index(seed), *ends, fixed) for ends in pairwise([0, *bounds, _WHOLE])]


def narrow_to_share(row_groups: RowGroups, file_set: FileSet, workspace: Workspace) -> RowGroups:
    """Return the row groups that have wanted rows in the files' share, narrowed to those rows."""
    bits = row_groups.empty_bitmap(workspace)
    extents = row_groups.table[:, [RowGroup.file, RowGroup.row_in_file, RowGroup.rows]].tolist()
    first_bit = 0
    for file, first_row, rows in extents:
        fingerprint = file_set.fingerprint(file)
        if not 0 <= first_row <= fingerprint.rows - rows:
            raise CorruptFileError("a row group lies outside its file", file_set.files[file].source.name)
        for start in range(first_row - first_row % _STRETCH, first_row + rows, _STRETCH):
            first = max(start, first_row)
            count = min(start + _STRETCH, first_row + rows) - first
            drawn = _drawn(file_set.shares, fingerprint, start)
            copy_range(drawn, first - start, bits, first_bit + first - first_row, count)
        first_bit += rows
    if row_groups.is_selective:
        bits &= row_groups.bitmap(workspace)
    return row_groups.narrowed(bits)


@lru_cache(maxsize=1)  # Small row groups lie in the same stretch.
def _drawn(shares: tuple[Share, ...], fingerprint: Fingerprint, start: int) -> np.ndarray:
    """Return a bitmap of the stretch from a file's row `start` on. Each share is drawn from the last."""
    rows = np.arange(min(fingerprint.rows - start, _STRETCH))
    for depth, share in enumerate(shares):
        digest = blake2b(f"{share.seed} {depth} {fingerprint.digest} {start}".encode()).digest()
        order = np.empty(len(rows), np.int32)
        permute(int.from_bytes(digest[:7], "little"), order)
        # Rounding at random gives a small share its due of many small files.
        rounding = int.from_bytes(digest[7:], "little") % _WHOLE
        first, stop = ((len(rows) * bound + rounding) // _WHOLE for bound in (share.start, share.stop))
        rows = rows[order[first:stop]]
    is_drawn = np.zeros(_STRETCH, np.bool_)
    is_drawn[rows] = True
    return bitmaps.pack(is_drawn)
