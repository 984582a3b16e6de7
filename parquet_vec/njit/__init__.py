"""Vectors and tables as arguments of a user's own `@njit` functions.

Numba asks an object that it does not know for its `_numba_type_`. That property of vectors and tables imports
this package, which registers everything else. So nobody has to register anything, and a program that passes
no vector to Numba never imports this package.
"""

from parquet_vec.njit import boxing, members  # noqa: F401 (importing them registers them with Numba)
from parquet_vec.njit.vector_types import numba_type_of

__all__ = ["numba_type_of"]
