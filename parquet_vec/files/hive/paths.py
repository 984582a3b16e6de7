"""The `key=value` directories of many paths."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from itertools import count, repeat
from urllib.parse import unquote

import numpy as np

ABSENT, NULL = 0, 1
"""The codes for a path without the key, and for one that says that it is null."""
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


class PathKeys:
    """The keys of some directories below a root. Each distinct name of each level is parsed once."""

    def __init__(self, directories: Sequence[str]) -> None:
        self.size = len(directories)
        self.has_two_values: dict[str, np.ndarray] = {}
        """For each key, whether each directory's path gives it two values. `codes` has the inner one."""
        distinct = dict(zip(dict.fromkeys(directories), count()))
        texts: dict[str, dict[str | None, int]] = {}
        codes: dict[str, np.ndarray] = {}
        firsts: dict[str, tuple[int, int]] = {}
        for depth, level in enumerate(_levels(distinct)):
            names = dict(zip(dict.fromkeys(level), count()))
            if not (found := _keys_among(list(names), texts)):
                continue
            places = np.fromiter(map(names.__getitem__, level), np.int64, len(level))
            for key, by_name in found.items():
                own, outer = by_name[places], codes.get(key)
                first = int(own.astype(bool).argmax()), depth
                firsts[key] = min(first, firsts.get(key, first))
                if outer is None:
                    codes[key] = own
                    self.has_two_values[key] = np.zeros(len(own), np.bool_)
                else:
                    codes[key] = np.where(own, own, outer)
                    self.has_two_values[key] |= (outer != ABSENT) & (outer != codes[key])
        self.names = sorted(firsts, key=firsts.__getitem__)
        """In the order in which the paths have them."""
        self.texts: dict[str, list[str | None]] = {key: [None, *texts[key]] for key in self.names}
        """Each key's distinct values, of which the first two are for `ABSENT` and `NULL`."""
        self.codes = codes
        """For each key, which of those each directory has."""
        if codes and len(distinct) < self.size:
            places = np.fromiter(map(distinct.__getitem__, directories), np.int64, self.size)
            self.codes = {key: own[places] for key, own in codes.items()}
            self.has_two_values = {key: own[places] for key, own in self.has_two_values.items()}

    def of(self, number: int) -> dict[str, str | None]:
        """The keys of one directory."""
        return {key: self.texts[key][code] for key in self.names if (code := self.codes[key].item(number))}


def _levels(directories: Collection[str]) -> list[list[str]]:
    """For each depth, the name that each directory has there. A directory ends in a slash, or is empty."""
    depths = list(map(str.count, directories, repeat("/")))
    most = max(depths, default=0)
    if min(depths, default=0) < most:
        directories = [path + "/" * (most - depth) for path, depth in zip(directories, depths, strict=True)]
    names = "".join(directories).split("/")[:-1]
    return [names[depth::most] for depth in range(most)]


def _keys_among(names: list[str], texts: dict[str, dict[str | None, int]]) -> dict[str, np.ndarray]:
    """For each key that these directories' names have, each name's code. New values are added to `texts`."""
    found: dict[str, np.ndarray] = {}
    for place, name in enumerate(names):
        key, equals, text = name.partition("=")
        if key and equals:
            if "%" in name:  # bytes that are not UTF-8 stay distinct, and can still be given as a binary key
                key, text = (unquote(part, errors="surrogateescape") for part in (key, text))
            if key not in found:
                found[key] = np.zeros(len(names), np.int64)
                texts.setdefault(key, {None: NULL})
            own = texts[key]
            found[key][place] = NULL if text == _HIVE_NULL else own.setdefault(text, len(own) + 1)
    return found
