"""Batches the reads of many remote bloom filters, so that they share their round trips.

Probing a bloom filter takes a few small reads, each of which depends on the one before. Here every probe runs
until it needs bytes that it lacks. All those bytes are fetched together, and the probes run again.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import NamedTuple

from parquet_vec.format.footer import Read

Fetch = Callable[[Iterable[tuple[int, int, int]]], object]
"""A function that requests (file, start, stop) ranges together. The bytes are kept while its result lives."""
_MOST_AT_ONCE = 64  # each question may read megabytes


class Question(NamedTuple):
    """A yes-or-no question about one file, which `answer` settles with the read function that it is given.

    `answer` may be called several times, and must ask for the same bytes in the same order each time.
    """

    file: int
    read: Read
    answer: Callable[[Read], bool]


class _UnreadError(Exception):
    """Interrupts a question. Its arguments are the offset and the size of the bytes that are needed next."""


def answer_all(questions: Sequence[Question], fetch: Fetch | None) -> list[bool]:
    """Return the answer to each question. Without `fetch`, the questions read their own bytes in turn."""
    if fetch is None:
        return [question.answer(question.read) for question in questions]
    answers = []
    for start in range(0, len(questions), _MOST_AT_ONCE):
        answers += _in_rounds(questions[start : start + _MOST_AT_ONCE], fetch)
    return answers


def _in_rounds(questions: Sequence[Question], fetch: Fetch) -> list[bool]:
    """Answer questions together. Each stops at the first bytes that it lacks, and restarts once they come."""
    answers = [False] * len(questions)
    known: list[dict[tuple[int, int], bytes]] = [{} for _ in questions]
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
    """Serve a read from the bytes fetched so far, or interrupt the question that asks for it."""
    if (start, size) not in known:
        raise _UnreadError(start, size)
    return known[start, size]
