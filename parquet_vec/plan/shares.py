"""Narrows a read to one of the random shares that `Dataset.split` makes.

Each file's rows have a random order, which is cut in the proportions of the shares. That order follows from
the seed and the file's fingerprint alone. So a row stays in its share whatever a read's options are, and
whichever other files there are. Users count on that across releases, so these rules are frozen.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Iterable, Sequence
from hashlib import blake2b
from itertools import accumulate, pairwise

import numpy as np

from parquet_vec.decode.row_groups import RowGroups
from parquet_vec.decode.workspace import Workspace
from parquet_vec.errors import CorruptFileError
from parquet_vec.files.file_set import FileSet, Fingerprint, Share
from parquet_vec.kernels.rows.shares import mark_drawn
from parquet_vec.kernels.tables import RowGroup
from parquet_vec.options import ReadOptions

_WHOLE = 1 << 48  # A share's bounds are whole numbers up to this, so that all machines round them alike.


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
        mark_drawn(_draws(file_set.shares, fingerprint), first_row, rows, bits, first_bit)
        first_bit += rows
    if row_groups.is_selective:
        bits &= row_groups.bitmap(workspace)
    return row_groups.narrowed(bits)


def _draws(shares: Sequence[Share], fingerprint: Fingerprint) -> np.ndarray:
    """Return a file's table of `Draw`s, which has one for each time that the dataset was split."""
    draws = []
    count = fingerprint.rows
    for depth, share in enumerate(shares):
        digest = blake2b(f"{share.seed} {depth} {fingerprint.digest}".encode(), digest_size=14).digest()
        key = int.from_bytes(digest[:7], "little")
        # Rounding at random gives a small share its due of many small files.
        rounding = int.from_bytes(digest[7:], "little") % _WHOLE
        start = (count * share.start + rounding) // _WHOLE
        stop = (count * share.stop + rounding) // _WHOLE
        draws.append([key, count, start, stop])
        count = stop - start
    return np.array(draws, np.int64)
