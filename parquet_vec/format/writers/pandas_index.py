"""The index that pandas saves in a file's metadata: each level is a column's name, or a range of labels."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

KEY = b"pandas"
ATTRS_KEY = b"PANDAS_ATTRS"
UNNAMED_LEVEL = "__index_level_"
"""The prefix of the name of a column that stores an index level without a name."""
BROKEN = (ValueError, TypeError, KeyError, AttributeError, OverflowError, RecursionError)
"""The exceptions that metadata of an unexpected shape can raise."""
OR_COLUMN = "or_column"
"""Our addition to a range, for many files: the column of integers that some of them have in its place."""
_LEVELS = re.compile(rb'"index_columns":\s*')
_DECODER = json.JSONDecoder()


def stored_name(entry: Mapping[str, Any]) -> Any:
    """Return the name in the file of the column that an entry describes. Old writers give only a label."""
    return entry.get("field_name") or entry["name"]


def split_index(metadata: Mapping[bytes, bytes]) -> tuple[list[Any], str]:
    """Return the index's levels, and the rest of the metadata unparsed, since a wide file's is long."""
    text = metadata.get(KEY) or b""
    if found := _LEVELS.search(text):
        try:
            rest = text[found.end() :].decode()
            levels, end = _DECODER.raw_decode(rest)
            return list(levels), text[: found.start()].decode() + rest[end:]
        except BROKEN:
            pass
    return [], text.decode(errors="replace")


def index_names(levels: list[Any]) -> list[str]:
    """Return the names of the columns among an index's levels."""
    names = (level.get(OR_COLUMN) if isinstance(level, dict) else level for level in levels)
    return [name for name in names if isinstance(name, str)]


def saved_ranges(levels: list[Any]) -> list[range]:
    """Return the range of labels for each level that was saved as a range."""
    try:
        ranges = [range(at["start"], at["stop"], at["step"]) for at in levels if not isinstance(at, str)]
    except BROKEN:
        return []
    numbers = (number for labels in ranges for number in (labels.start, labels.stop, labels.step))
    return ranges if all(abs(number) < 1 << 61 for number in numbers) else []


def level_names(levels: list[Any]) -> list[Any]:
    """Return the levels without their ranges' bounds. The result is the same for all files of one frame."""
    return [[level.get("name")] if isinstance(level, dict) else level for level in levels]


def only_counts_rows(levels: list[Any]) -> bool:
    """Return whether an index is pandas' default range, which is made anew for whatever rows are read."""
    if level_names(levels) != [[None]] or index_names(levels):
        return False
    return (levels[0].get("start"), levels[0].get("step")) == (0, 1)


def with_row_labels(metadata: Mapping[bytes, bytes], labels: Sequence[Any]) -> Mapping[bytes, bytes]:
    """Return the metadata with its saved ranges replaced by the ranges among these row labels.

    Metadata can hold labels only as ranges. If the labels lack a range for any saved one, all the ranges are
    removed from the index.
    """
    levels = split_index(metadata)[0]
    saved = saved_ranges(levels)
    ranges = [each for each in labels if isinstance(each, range)]
    if not saved or (not labels and only_counts_rows(levels)):
        return metadata
    if len(ranges) != len(saved) or any(OR_COLUMN in level for level in levels if isinstance(level, dict)):
        levels = [level for level in levels if isinstance(level, str)]
    elif ranges == saved:
        return metadata
    else:
        bounds = ({"start": each.start, "stop": each.stop, "step": each.step} for each in ranges)
        levels = [level if isinstance(level, str) else level | next(bounds) for level in levels]
    try:
        return {**metadata, KEY: json.dumps(json.loads(metadata[KEY]) | {"index_columns": levels}).encode()}
    except BROKEN:
        return metadata  # Broken metadata is never applied, so its stale ranges do no harm.
