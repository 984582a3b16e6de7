"""Cleans up after a dropped object without losing Ctrl-C.

Python raises `KeyboardInterrupt` in whatever Python code runs next, and discards an error that leaves a
finalizer. So our finalizers call only functions that are written in C.
"""

from __future__ import annotations

from _thread import interrupt_main, start_new_thread
from collections.abc import Callable, Generator, Iterator
from functools import partial, wraps
from operator import call
from typing import Any, ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")


class Finalizer(partial):
    """A call of a built-in function, made when this object is dropped."""

    __del__ = partial.__call__


def weak_callback(*steps: Callable[[], None]) -> Callable[[Any], object]:
    """Return a callback for a weak reference that calls some built-in functions in turn."""
    return partial(next, filter(call, steps))  # no step gives a true value, so one `next` runs them all


def keeping_interrupts(generator: Callable[P, Iterator[T]]) -> Callable[P, Generator[T, None, None]]:
    """Decorate a generator that cleans up when it is dropped, so that Ctrl-C during that is sent again."""

    @wraps(generator)
    def guarded(*arguments: P.args, **keywords: P.kwargs) -> Generator[T, None, None]:
        items = generator(*arguments, **keywords)
        del arguments, keywords
        try:
            yield from items
        except KeyboardInterrupt as interrupt:
            if not isinstance(interrupt.__context__, GeneratorExit):
                raise
            start_new_thread(interrupt_main, ())  # sent from this thread, it would strike here again

    return guarded
