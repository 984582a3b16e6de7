"""A case of the benchmark."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from bench.contenders.whole import whole
from bench.data.files import Recipe
from bench.model import Entry


@dataclass(frozen=True)
class Case:
    """A job on some files. Its suite is the part of its name before the slash."""

    name: str
    files: list[Recipe | Path]
    contenders: Callable[..., list[Entry]] | None = whole
    """Takes the files' paths, `threads` and `options`. `None` measures peak memory instead of time."""
    options: dict[str, Any] = field(default_factory=dict)
    target: str = ""
    """The one row of the summary that it counts in, if that is not named as its suite is."""
    rounds: int = 4
    """The fewest turns."""
    warm_up: bool = True
    """Whether the first turn is left out, unless it is the only one."""
    floor: Callable[[Path], dict[str, float]] | None = None
    """The seconds that no reader of the file can save, in parts. Whole reads need not say."""
    gil: bool = False
    """Whether to measure the share of our read that holds the GIL. Whole reads need not say."""
    copies: bool = False
    """Whether the contenders change the files, and so are given copies."""
    unit: str = "s"
    """What the contenders' clocks count."""

    @property
    def suite(self) -> str:
        """The name of its suite."""
        return self.name.partition("/")[0]

    @property
    def row(self) -> str:
        """Its key in `TARGETS`."""
        return self.target or self.suite
