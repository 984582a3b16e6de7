"""CSV and JSON Lines, a value at a time. In both, text from a file stays text."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from parquet_vec.errors import printable
from parquet_vec.vectors.convert.python_values import require_unique

_FORMULA_SIGNS = "-=+@"
_FORMULA = re.compile(rf"[\t\r]|\s*[{_FORMULA_SIGNS}]")
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]")
_encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False).encode


class Number(str):
    """A number that is kept as its digits, since a float cannot hold it: a decimal, NaN or an infinity."""


def json_line(value: Any) -> str:
    """JSON on one line, with an escape for each character that a terminal might act on."""
    text = _encode(value)
    return (
        text if text.isprintable() else "".join(c if c.isprintable() else json.dumps(c)[1:-1] for c in text)
    )


class JsonLines:
    """An object on each line."""

    quotes_decimals = True
    escaped = '"\\'
    """The printable characters that `cell` changes anywhere in a text."""
    guarded = ""
    """Those that it changes at the start of a text."""
    cell = staticmethod(json_line)

    def heading(self, names: Sequence[str]) -> list[str]:
        """The lines before the first row."""
        return []

    def frame(self, names: Sequence[str]) -> tuple[list[str], str]:
        """What comes before each cell of a line, and after the last."""
        require_unique(names)
        labels = [f"{', ' if number else '{'}{json_line(name)}: " for number, name in enumerate(names)]
        return labels, "}" if names else "{}"


@dataclass(frozen=True)
class Csv:
    """CSV, with the members of `JsonLines`. Text is always quoted, so that an empty field is a null."""

    allows_formulas: bool
    is_for_terminal: bool
    quotes_decimals = False
    escaped = '"'

    @property
    def guarded(self) -> str:
        return "" if self.allows_formulas else _FORMULA_SIGNS

    def heading(self, names: Sequence[str]) -> list[str]:
        return [",".join(map(self.cell, names))]

    def frame(self, names: Sequence[str]) -> tuple[list[str], str]:
        return ["," if number else "" for number in range(len(names))], ""

    def cell(self, value: Any) -> str:
        if value is None:
            return ""
        if isinstance(value, bool):
            return str(value).lower()
        if isinstance(value, int | float | Number):
            return str(value)
        text = value if isinstance(value, str) else json_line(value)
        if not self.allows_formulas and _FORMULA.match(text):
            text = f"'{text}"
        if not text.isprintable():
            text = printable(text) if self.is_for_terminal else _CONTROL.sub(lambda c: printable(c[0]), text)
        return '"' + text.replace('"', '""') + '"'


Format = JsonLines | Csv
