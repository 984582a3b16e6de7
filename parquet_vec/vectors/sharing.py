"""Arrays that several results share are read-only, so that writing through one cannot change another."""

from __future__ import annotations

import numpy as np


def read_only(array: np.ndarray) -> np.ndarray:
    """Return a read-only view of an array."""
    view = array.view()
    # The argument is `write`. Passing it by keyword takes twice as long.
    view.setflags(False)  # type: ignore[call-arg]
    return view


def unlocked(array: np.ndarray) -> np.ndarray:
    """Return a writable view of an array, or a copy if the memory under it is immutable."""
    view = array.view()
    try:
        view.setflags(write=True)
    except ValueError:
        return array.copy()
    return view
