"""Parses the `name=value` directories of many paths at once."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from itertools import count, repeat
from urllib.parse import unquote

import numpy as np

ABSENT = 0
"""The code of a path that has no directory for a partition column."""
NULL = 1
"""The code of a path whose directory says that the value is null."""
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


class PathPartitions:
    """The partition values in the paths of some directories, as text.

    Each partition column is a dictionary: `texts` has its distinct values, and `codes` has each directory's
    place among them. A folder name that many paths share is parsed only once.
    """

    def __init__(self, directories: Sequence[str]) -> None:
        self.size = len(directories)
        self.has_two_values: dict[str, np.ndarray] = {}
        """By partition name, whether each path gives it two values. `codes` then has the inner one."""
        distinct = dict(zip(dict.fromkeys(directories), count()))
        texts: dict[str, dict[str | None, int]] = {}
        """By partition name, its distinct values. The first two are None, for `ABSENT` and `NULL`."""
        codes: dict[str, np.ndarray] = {}
        """By partition name, each directory's index into `texts`."""
        firsts: dict[str, tuple[int, int]] = {}  # the directory and the depth at which each name first occurs
        for depth, level in enumerate(_levels(distinct)):
            folders = dict(zip(dict.fromkeys(level), count()))
            found = _partitions_among(list(folders), texts)
            if not found:
                continue
            positions = np.fromiter(map(folders.__getitem__, level), np.int64, len(level))
            for name, by_folder in found.items():
                key_codes = by_folder[positions]
                outer = codes.get(name)
                first = int(key_codes.astype(bool).argmax()), depth
                firsts[name] = min(first, firsts.get(name, first))
                if outer is None:
                    codes[name] = key_codes
                    self.has_two_values[name] = np.zeros(len(key_codes), np.bool_)
                else:
                    codes[name] = np.where(key_codes, key_codes, outer)
                    self.has_two_values[name] |= (outer != ABSENT) & (outer != codes[name])
        self.names = sorted(firsts, key=firsts.__getitem__)
        """The partition names, in the order in which the paths have them."""
        self.texts: dict[str, list[str | None]] = {name: [None, *texts[name]] for name in self.names}
        """Each partition column's distinct values, of which the first two are for `ABSENT` and `NULL`."""
        self.codes = codes
        """For each partition column, which of those each directory has."""
        if codes and len(distinct) < self.size:
            positions = np.fromiter(map(distinct.__getitem__, directories), np.int64, self.size)
            self.codes = {name: key_codes[positions] for name, key_codes in codes.items()}
            self.has_two_values = {
                name: key_codes[positions] for name, key_codes in self.has_two_values.items()
            }

    def of(self, number: int) -> dict[str, str | None]:
        """Return the partition values of one directory, by name."""
        codes = {name: self.codes[name].item(number) for name in self.names}
        return {name: self.texts[name][code] for name, code in codes.items() if code != ABSENT}


def _levels(directories: Collection[str]) -> list[list[str]]:
    """Return, for each depth, the folder name that each path has there.

    Each path ends in a slash, or is empty.
    """
    depths = list(map(str.count, directories, repeat("/")))
    most = max(depths, default=0)
    if min(depths, default=0) < most:
        directories = [path + "/" * (most - depth) for path, depth in zip(directories, depths, strict=True)]
    names = "".join(directories).split("/")[:-1]
    return [names[depth::most] for depth in range(most)]


def _partitions_among(folders: list[str], texts: dict[str, dict[str | None, int]]) -> dict[str, np.ndarray]:
    """Return, for each partition name among some folder names, each folder's code.

    Values that are met for the first time are added to `texts`.
    """
    found: dict[str, np.ndarray] = {}
    for position, folder in enumerate(folders):
        name, equals, text = folder.partition("=")
        if name and equals:
            if "%" in folder:
                # Bytes that are not UTF-8 stay distinct, and can still be read as a binary column.
                name = unquote(name, errors="surrogateescape")
                text = unquote(text, errors="surrogateescape")
            if name not in found:
                found[name] = np.zeros(len(folders), np.int64)
                texts.setdefault(name, {None: NULL})
            known = texts[name]
            found[name][position] = NULL if text == _HIVE_NULL else known.setdefault(text, len(known) + 1)
    return found
