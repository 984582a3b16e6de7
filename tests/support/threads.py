"""The threads that are alive, including those that `threading` did not start."""

import sys


def live_threads():
    """The identities of the threads that are in Python code."""
    return set(sys._current_frames())
