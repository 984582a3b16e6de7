"""Answers many questions that each take a few small reads in turn, with one round trip for each turn."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import NamedTuple

from parquet_vec.format.footer import Read

Fetch = Callable[[Iterable[tuple[int, int, int]]], object]
"""Asks for (file, start, stop) ranges at once. They stay for as long as its result is kept."""
_MOST_AT_ONCE = 64  # each may read megabytes


class Question(NamedTuple):
    """`answer` must ask for the same bytes, in the same order, each time that it is called."""

    file: int
    read: Read
    answer: Callable[[Read], bool]


class _UnreadError(Exception):
    """Its arguments are the offset and the size that a question needs next."""


def answer_all(questions: Sequence[Question], fetch: Fetch | None) -> list[bool]:
    """Without `fetch`, each question reads by itself."""
    if fetch is None:
        return [question.answer(question.read) for question in questions]
    starts = range(0, len(questions), _MOST_AT_ONCE)
    return [
        answer for start in starts for answer in _in_rounds(questions[start : start + _MOST_AT_ONCE], fetch)
    ]


def _in_rounds(questions: Sequence[Question], fetch: Fetch) -> list[bool]:
    """A question is stopped at the first bytes that it lacks, and asked again once they have come."""
    answers, known = [False] * len(questions), [dict[tuple[int, int], bytes]() for _ in questions]
    waiting: Iterable[int] = range(len(questions))
    while waiting:
        needs = {}
        for number in waiting:
            try:
                answers[number] = questions[number].answer(partial(_recall, known[number]))
            except _UnreadError as need:
                needs[number] = need.args
        held = fetch((questions[number].file, start, start + size) for number, (start, size) in needs.items())
        for number, (start, size) in needs.items():
            known[number][start, size] = questions[number].read(start, size)
        del held
        waiting = needs
    return answers


def _recall(known: dict[tuple[int, int], bytes], start: int, size: int) -> bytes:
    if (start, size) not in known:
        raise _UnreadError(start, size)
    return known[start, size]
