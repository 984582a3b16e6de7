"""What a case is, and what comes of running one."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import StrEnum
from time import perf_counter
from typing import Any

OURS = "parquet_vec"
MAPPED = "mapped"
"""Our read with `memory_map=True`. It is not the default, so it is shown beside the ratio."""


class Role(StrEnum):
    """What a contender's figure is for."""

    OURS = "ours"
    RIVAL = "rival"
    REFERENCE = "reference"
    """Checked and shown, but not part of the ratio."""


def time_once(work: Callable[[], Any]) -> float:
    """Seconds to build a result; freeing it is not counted."""
    start = perf_counter()
    result = work()
    seconds = perf_counter() - start
    del result
    return seconds


@dataclass(frozen=True, eq=False)
class Entry:
    """One contender at one setting. `run` does the whole job, from the path on."""

    name: str
    run: Callable[[], Any]
    setting: str = ""
    role: Role = Role.RIVAL
    streams: bool = False
    """Whether `run` returns an iterable of batches."""
    counts: Callable[[], dict[str, int]] = dict
    """Counts to show beside the time, taken in a run of their own."""
    prepare: Callable[[], Any] = lambda: None
    """What happens before each timed run, outside the clock."""
    clock: Callable[[], float] | None = None
    """Does the job somewhere else, and returns the seconds that it took there."""
    arrange: Callable[[Any], Any] = lambda result: result
    """Puts a result in the order of the others, outside the clock."""

    def time(self) -> float:
        """Seconds for one run."""
        self.prepare()
        return self.clock() if self.clock else time_once(self.work)

    def work(self) -> Any:
        """Do the job, keeping no batch of a stream."""
        return deque(self.run(), maxlen=0) if self.streams else self.run()

    def answer(self) -> Any:
        """Do the job, keeping all of its result."""
        return self.arrange(list(self.run()) if self.streams else self.run())


def ours(run: Callable[[], Any], **fields: Any) -> Entry:
    """Our entry."""
    return Entry(OURS, run, role=Role.OURS, **fields)


@dataclass
class Score:
    """A contender's figure at its best setting, or why it has none."""

    name: str
    role: Role
    value: float | None = None
    setting: str = ""
    repeats: int = 0
    error: str = ""
    differs: bool = False
    counts: dict[str, int] = field(default_factory=dict)


@dataclass
class Result:
    """One case at one thread count."""

    case: str
    row: str
    """The row of the summary that it counts in."""
    threads: int
    scores: list[Score]
    unit: str = "s"
    floor: dict[str, float] = field(default_factory=dict)
    gil_share: float | None = None
    measured_on: str = ""

    @property
    def suite(self) -> str:
        """The name of its case's suite."""
        return self.case.partition("/")[0]

    @property
    def failed(self) -> bool:
        """Whether we could not do the job, or a result differs from ours."""
        return any(score.differs or (score.role == Role.OURS and score.error) for score in self.scores)

    def best(self, role: Role) -> Score | None:
        """The lowest figure of that role."""
        scores = [score for score in self.scores if score.role == role and score.value is not None]
        return min(scores, key=lambda score: score.value, default=None)

    @property
    def ratio(self) -> float | None:
        """The fastest rival's time, or the most frugal one's memory, over ours."""
        own, rival = self.best(Role.OURS), self.best(Role.RIVAL)
        return rival.value / own.value if own and rival and not self.failed else None


def describe(error: BaseException) -> str:
    """An error in one line."""
    return f"{type(error).__name__}: {error}".splitlines()[0][:200]
