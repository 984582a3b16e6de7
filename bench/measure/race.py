"""Contenders take turns; those that cannot win retire early; the winners' results are compared."""

import gc
from math import inf
from statistics import median
from time import perf_counter

from polars.exceptions import PanicException

from bench.measure.equality import comparable, equal
from bench.model import Entry, Role, Score, describe

FAILURES = (Exception, PanicException)
MAX_ROUNDS = 200
HOPELESS = 2.5
"""A rival's setting that is this many times slower than the best of all, in its first run, runs no more."""
BEHIND = 1.3
"""Nor does one that is this many times slower after two runs."""
OUTCLASSED = 1.2
"""Nor does any setting that is this many times slower than its library's best, once a run counts."""
NOISE_SECONDS = 0.005
"""A smaller gap than this proves nothing in the first runs."""
SET_UP_SECONDS = 0.02
"""A first run may lose this much to lazy set-up."""

Times = dict[Entry, list[float]]


def _retires(entry: Entry, times: Times, warm_up: bool) -> bool:
    best = {other: min(samples) for other, samples in times.items() if samples}
    own = min(seconds for other, seconds in best.items() if other.name == entry.name)
    is_rival = entry.role == Role.RIVAL
    leader = min(seconds for other, seconds in best.items() if other.role == Role.RIVAL) if is_rival else inf
    runs = len(times[entry])
    gap = best[entry] - (NOISE_SECONDS if runs < 4 else 0)
    behind = gap > BEHIND * leader if runs > 1 else gap - SET_UP_SECONDS > HOPELESS * leader
    return behind or (runs > warm_up and gap > OUTCLASSED * own)


def _take_turns(
    entries: list[Entry], seconds: float, rounds: int, warm_up: bool
) -> tuple[Times, dict[str, str]]:
    times: Times = {entry: [] for entry in entries}
    errors: dict[str, str] = {}
    running, spent = list(entries), 0.0
    for number in range(MAX_ROUNDS):
        if number >= rounds and spent >= seconds:
            break
        start = perf_counter()
        for entry in running[:: -1 if number % 2 else 1]:  # so that nobody always follows the same rival
            try:
                times[entry].append(entry.time())
            except FAILURES as error:
                errors[entry.name] = describe(error)
                times[entry].clear()
        spent += perf_counter() - start if number else 0
        running = [entry for entry in running if times[entry] and not _retires(entry, times, warm_up)]
    return {entry: samples[warm_up:] or samples for entry, samples in times.items() if samples}, errors


def race(entries: list[Entry], seconds: float, rounds: int = 4, warm_up: bool = True) -> list[Score]:
    """Each contender's median at its best setting, over at least `rounds` turns and `seconds` in all.

    With `warm_up`, a contender's first run is left out, unless it is its only one.
    Results are compared with that of the first contender that has one, which is us unless we fail.
    """
    gc.collect()
    times, errors = _take_turns(entries, seconds, rounds, warm_up)
    scores, expected = [], None
    for name, role in {entry.name: entry.role for entry in entries}.items():
        settings = [entry for entry in times if entry.name == name]
        if not settings:
            scores.append(Score(name, role, error=errors[name]))
            continue
        best = min(settings, key=lambda entry: median(times[entry]))
        score = Score(name, role, median(times[best]), best.setting, len(times[best]))
        try:
            answer = comparable(best.answer())
            expected = answer if expected is None else expected
            score.differs = answer is not expected and not equal(expected, answer)
            score.counts = best.counts()
        except FAILURES as error:
            score.differs, score.error = True, f"result not comparable: {describe(error)}"
        scores.append(score)
    return scores
