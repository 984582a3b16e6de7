"""Arrays that several results share are read-only, so that writing through one cannot change another."""

from __future__ import annotations

import numpy as np


def read_only(array: np.ndarray) -> np.ndarray:
    """The same memory, which cannot be written through the result."""
    view = array.view()
    view.setflags(False)  # type: ignore[call-arg]  # `write`, which takes twice as long by keyword
    return view


def unlocked(array: np.ndarray) -> np.ndarray:
    """The array for an owner that may write: the same memory, unless that is itself immutable."""
    view = array.view()
    try:
        view.setflags(write=True)
    except ValueError:
        return array.copy()
    return view
