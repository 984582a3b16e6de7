"""Imports the optional libraries that only some features need."""

from __future__ import annotations

import re
import sys
from functools import cache
from importlib import import_module
from typing import Any

LIBRARIES = {
    "cryptography": ("encryption", "47"),
    "dask": ("dask", "2024.8"),
    "deltalake": ("deltalake", "1.8"),
    "fsspec": ("remote", "2024.2"),
    "pandas": ("pandas", "2.2.2"),
    "polars": ("polars", "1.20"),
    "pyarrow": ("pyarrow", "17"),
    "pyiceberg": ("iceberg", "0.12"),
}
"""For each library, the extra that installs it and the oldest version that works.

An installer checks that version only if it is given the extra, so `require` checks it too.
"""


def require(package: str) -> Any:
    """Import a library, or say how to get a version that works."""
    extra, oldest = LIBRARIES[package]
    try:
        module = import_module(package)
    except ImportError as error:
        raise ImportError(f"this needs {package}; {_advice(extra)}", name=package) from error
    if is_before(module.__version__, oldest):
        problem = f"this needs {package} {oldest} or later, but {module.__version__} is installed"
        raise ImportError(f"{problem}; {_advice(extra)}", name=package)
    return module


def is_instance(value: object, module: str, name: str) -> bool:
    """Do an `isinstance` test without importing the class.

    A library that is not imported has made no values.
    """
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


@cache
def is_before(version: str, other: str) -> bool:
    """Return whether one version is older than another, by their numbers."""
    return list(map(int, re.findall(r"\d+", version))) < list(map(int, re.findall(r"\d+", other)))


def _advice(extra: str) -> str:
    return f'install the "{extra}" extra: pip install ".[{extra}]"'
