"""Reads beside a thread that runs Python without a pause, as in a web server or a training loop."""

import resource
import threading
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from bench.contenders.libraries import PYARROW
from bench.contenders.streams import PYARROW_SETTINGS, stream_ours, stream_pyarrow
from bench.contenders.whole import read_ours
from bench.model import OURS, Entry, ours, time_once

_PYARROW_BATCH_ROWS = 65_536


def _beside_busy_thread(work: Callable[[], Any]) -> tuple[float, int]:
    """The seconds that the work takes, and how often the busy thread has to wait for the GIL meanwhile."""
    is_done, waits = [], []

    def spin() -> None:
        before = resource.getrusage(resource.RUSAGE_THREAD).ru_nvcsw
        while not is_done:
            pass
        waits.append(resource.getrusage(resource.RUSAGE_THREAD).ru_nvcsw - before)

    thread = threading.Thread(target=spin)
    thread.start()
    try:
        seconds = time_once(work)
    finally:
        is_done.append(True)
        thread.join()
    return seconds, waits[0]


def busy(contenders: Callable[..., list[Entry]], path: Path, **options: Any) -> list[Entry]:
    """Our entry and pyarrow's among some contenders, each timed beside a busy thread."""
    entries = [entry for entry in contenders(path, **options) if entry.name in (OURS, PYARROW)]
    return [replace(own, clock=lambda own=own: _beside_busy_thread(own.work)[0]) for own in entries]


def default_streams(path: Path, *, threads: int) -> list[Entry]:
    """Batches of each library's default size."""
    rival = partial(stream_pyarrow, path, threads, _PYARROW_BATCH_ROWS)
    return [
        ours(partial(stream_ours, path, threads), streams=True),
        *[
            Entry(PYARROW, partial(rival, **own), name, streams=True)
            for name, own in PYARROW_SETTINGS.items()
        ],
    ]


def hand_offs(path: Path, smaller: Path, *, threads: int) -> list[Entry]:
    """How often our whole read takes the GIL from a busy thread, against that count for a smaller file."""

    def count(own: Path) -> int:
        # The read takes the GIL back at least once, though on one CPU the busy thread may never see that.
        return max(_beside_busy_thread(partial(read_ours, own, threads))[1], 1)

    read = partial(read_ours, path, threads)
    return [
        ours(read, clock=partial(count, path)),
        Entry("a quarter of the file", read, clock=partial(count, smaller)),
    ]
