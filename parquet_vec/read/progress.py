"""The bar that the `progress` option shows during a long read, on a terminal or in a notebook.

rich only renders the line. Its live display would take over the program's standard output, refuse a second
bar, and need ipywidgets in a notebook, whereas a carriage return works in both places.
"""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager
from time import monotonic
from typing import TextIO, TypeVar

from parquet_vec.system.finalizers import keeping_interrupts

T = TypeVar("T")

_SECONDS_BEFORE_BAR = 0.5  # A shorter read shows nothing.
_SECONDS_BETWEEN_DRAWS = 0.1


@contextmanager
def table_progress() -> Iterator[Callable[[float], None]]:
    """Keep a bar moving from another thread, and give the function that sets its share.

    Until that is first called, as while a filter finds the rows, the bar shows only the time.
    """
    screen = _screen()
    if screen is None:
        yield lambda share: None
        return
    bar = _Bar(screen)
    has_ended = threading.Event()

    def keep_drawing() -> None:
        with closing(bar):
            while not has_ended.wait(_SECONDS_BETWEEN_DRAWS):
                bar.draw()

    thread = threading.Thread(target=keep_drawing, name="parquet_vec progress", daemon=True)
    try:
        thread.start()
        yield bar.set_share
    finally:
        has_ended.set()
        if thread.is_alive():
            thread.join()


def stream_progress(
    batches: Generator[tuple[T, float], None, None],
) -> Generator[tuple[T, float], None, None]:
    """Return the same batches and shares, and draw a bar as they are taken.

    A stream has no thread for this, which would go on drawing after its loop was left.
    """
    screen = _screen()
    return batches if screen is None else _drawing(batches, _Bar(screen))


@keeping_interrupts
def _drawing(
    batches: Generator[tuple[T, float], None, None], bar: _Bar
) -> Generator[tuple[T, float], None, None]:
    with closing(bar), closing(batches):
        for batch, share in batches:
            bar.set_share(share)
            bar.draw()
            yield batch, share
            del batch  # Its block is freed before the next one is decoded.


def _screen() -> TextIO | None:
    """Return the stream on which someone can watch a bar, if there is one."""
    ipython = sys.modules.get("IPython")
    if ipython and hasattr(ipython.get_ipython(), "kernel"):
        return sys.stdout  # A notebook would color standard error as a warning.
    return sys.stderr if sys.stderr and sys.stderr.isatty() else None


class _Bar:
    """One line, which is drawn over itself and leaves no trace."""

    def __init__(self, screen: TextIO) -> None:
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeElapsedColumn

        self._screen = screen
        self._console = Console(file=screen, force_jupyter=False, force_terminal=True)
        columns = "Reading", BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
        self._progress = Progress(*columns, console=self._console)
        self._task = self._progress.add_task("", total=None)
        self._share: float | None = None
        self._next_draw = monotonic() + _SECONDS_BEFORE_BAR
        self._drawn_width = 0

    def set_share(self, share: float) -> None:
        """Set the share of the read that is done, from 0 to 1."""
        self._share = share

    def draw(self) -> None:
        """Draw the bar, unless the read has just begun or the bar has just been drawn."""
        if monotonic() < self._next_draw:
            return
        self._next_draw = monotonic() + _SECONDS_BETWEEN_DRAWS
        if self._share is not None:
            self._progress.update(self._task, total=1, completed=self._share)
        self._drawn_width = self._console.width - 1  # A line that reached the edge could wrap.
        with self._console.capture() as captured:
            self._console.print(self._progress, width=self._drawn_width)
        self._write(captured.get().splitlines()[0])

    def close(self) -> None:
        """Erase the bar."""
        if self._drawn_width:
            self._write(" " * self._drawn_width + "\r")

    def _write(self, text: str) -> None:
        self._screen.write(f"\r{text}")
        self._screen.flush()
