"""The `key=value` directories of a path."""

from __future__ import annotations

from collections.abc import Mapping
from urllib.parse import unquote

Keys = Mapping[str, str | None]
HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


def hive_keys(directory: str) -> Keys:
    """The decoded keys, in path order."""
    keys: dict[str, str | None] = {}
    for name in directory.split("/"):
        key, equals, text = name.partition("=")
        if key and equals:
            keys[_decode(key)] = None if text == HIVE_NULL else _decode(text)
    return keys


def repeats_a_key(directory: str) -> bool:
    """Whether two of the directories may have one key."""
    return directory.count("=") > 1 and sum("=" in name for name in directory.split("/")) > len(
        hive_keys(directory)
    )


def _decode(text: str) -> str:
    # Bytes that are not UTF-8 stay distinct, and can still be given as a binary key.
    return unquote(text, errors="surrogateescape") if "%" in text else text
