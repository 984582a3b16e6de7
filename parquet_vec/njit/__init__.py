"""Vectors and tables as arguments of a user's own `@njit` functions.

Numba asks an object that it does not know for its `_numba_type_`. That property of vectors and tables imports
this package, which registers everything else. So nobody has to register anything, and a program that passes
no vector to Numba never imports this package. (An entry point would import it into every program that uses
Numba, and `typeof_impl.register` would make reading import Numba.)

Numba documents no way to do the following, so these names come from its source. The tests use each of them.

- To share memory with an array: `types.MemInfoPointer`, `pyapi.nrt_meminfo_new_from_pyobject`, `context.nrt`,
  `context.populate_array`, and an array's `data` and `nitems`.
- To obey `boundscheck`: `context.enable_boundscheck` and `cgutils.do_boundscheck`.
- To compile wide tables quickly: `models.PrimitiveModel`, and a type's `key` and `mangling_args`.
"""

from parquet_vec.njit import boxing, members  # noqa: F401 (importing them registers them with Numba)
from parquet_vec.njit.vector_types import numba_type_of

__all__ = ["numba_type_of"]
