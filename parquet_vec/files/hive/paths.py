"""The `name=value` directories of many paths."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from itertools import count, repeat
from urllib.parse import unquote

import numpy as np

ABSENT, NULL = 0, 1
"""The codes for a path without the partition column, and for one that says that it is null."""
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


class PathPartitions:
    """The partition columns of some directories below a root. Each distinct name of each level is parsed
    once."""

    def __init__(self, directories: Sequence[str]) -> None:
        self.size = len(directories)
        self.has_two_values: dict[str, np.ndarray] = {}
        """For each partition column, whether each directory's path gives it two values. `codes` has the
        inner one."""
        distinct = dict(zip(dict.fromkeys(directories), count()))
        texts: dict[str, dict[str | None, int]] = {}
        codes: dict[str, np.ndarray] = {}
        firsts: dict[str, tuple[int, int]] = {}
        for depth, level in enumerate(_levels(distinct)):
            names = dict(zip(dict.fromkeys(level), count()))
            if not (found := _partitions_among(list(names), texts)):
                continue
            places = np.fromiter(map(names.__getitem__, level), np.int64, len(level))
            for name, by_folder in found.items():
                own, outer = by_folder[places], codes.get(name)
                first = int(own.astype(bool).argmax()), depth
                firsts[name] = min(first, firsts.get(name, first))
                if outer is None:
                    codes[name] = own
                    self.has_two_values[name] = np.zeros(len(own), np.bool_)
                else:
                    codes[name] = np.where(own, own, outer)
                    self.has_two_values[name] |= (outer != ABSENT) & (outer != codes[name])
        self.names = sorted(firsts, key=firsts.__getitem__)
        """In the order in which the paths have them."""
        self.texts: dict[str, list[str | None]] = {name: [None, *texts[name]] for name in self.names}
        """Each partition column's distinct values, of which the first two are for `ABSENT` and `NULL`."""
        self.codes = codes
        """For each partition column, which of those each directory has."""
        if codes and len(distinct) < self.size:
            places = np.fromiter(map(distinct.__getitem__, directories), np.int64, self.size)
            self.codes = {name: own[places] for name, own in codes.items()}
            self.has_two_values = {name: own[places] for name, own in self.has_two_values.items()}

    def of(self, number: int) -> dict[str, str | None]:
        """The partition columns of one directory."""
        return {
            name: self.texts[name][code] for name in self.names if (code := self.codes[name].item(number))
        }


def _levels(directories: Collection[str]) -> list[list[str]]:
    """For each depth, the name that each directory has there. A directory ends in a slash, or is empty."""
    depths = list(map(str.count, directories, repeat("/")))
    most = max(depths, default=0)
    if min(depths, default=0) < most:
        directories = [path + "/" * (most - depth) for path, depth in zip(directories, depths, strict=True)]
    names = "".join(directories).split("/")[:-1]
    return [names[depth::most] for depth in range(most)]


def _partitions_among(names: list[str], texts: dict[str, dict[str | None, int]]) -> dict[str, np.ndarray]:
    """For each partition column that these directories' names have, each name's code. New values are added
    to `texts`."""
    found: dict[str, np.ndarray] = {}
    for place, folder in enumerate(names):
        name, equals, text = folder.partition("=")
        if name and equals:
            if (
                "%" in folder
            ):  # bytes that are not UTF-8 stay distinct, and can still be given as a binary partition column
                name, text = (unquote(part, errors="surrogateescape") for part in (name, text))
            if name not in found:
                found[name] = np.zeros(len(names), np.int64)
                texts.setdefault(name, {None: NULL})
            own = texts[name]
            found[name][place] = NULL if text == _HIVE_NULL else own.setdefault(text, len(own) + 1)
    return found
