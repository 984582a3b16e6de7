"""Stands in for `pyarrow.parquet`: write `import parquet_vec.pyarrow as pq`.

The four ways to read take pyarrow's arguments and return pyarrow's objects, but this package decodes the
pages. Every other name, such as `write_table` or `FileMetaData`, is pyarrow's own.
"""

from typing import Any

from parquet_vec.extras import require

require("pyarrow")

import pyarrow.parquet as _theirs  # noqa: E402
from pyarrow.parquet import *  # noqa: E402, F403

from parquet_vec.pyarrow.dataset import ParquetDataset, read_pandas, read_table  # noqa: E402, F401
from parquet_vec.pyarrow.file import ParquetFile  # noqa: E402, F401

__all__ = list(_theirs.core.__all__)


def __getattr__(name: str) -> Any:
    """Give pyarrow's submodules too, such as `encryption` once it has been imported."""
    return getattr(_theirs, name)
