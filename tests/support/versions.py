"""For tests that also run on the oldest libraries that the package admits."""

from importlib.metadata import version

import pytest


def has(package, least):
    """Whether a package is at least of this version, given as a number or a tuple."""
    return tuple(map(int, version(package).split(".")[:2])) >= (
        least if isinstance(least, tuple) else (least,)
    )


def needs(**least):
    """A mark for a test whose own data or expected values need newer libraries."""
    return pytest.mark.skipif(not all(has(*pair) for pair in least.items()), reason=f"needs {least}")
