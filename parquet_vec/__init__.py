"""A vectorized Parquet reader: Python parses, Numba kernels decode, and the results are NumPy columns."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from parquet_vec.api import iter_batches, plan_splits, read_metadata, read_schema, read_table
from parquet_vec.errors import (
    CorruptFileError,
    DecryptionError,
    LimitExceededError,
    Limits,
    ParquetError,
    UnsupportedFeatureError,
)
from parquet_vec.format.schema.schema import Schema
from parquet_vec.format.schema.types import ColumnDescriptor, DataType, Field
from parquet_vec.lazy_dataset import Dataset, dataset
from parquet_vec.options import ReadOptions
from parquet_vec.stats import ReadStats
from parquet_vec.system.pool import release_unused
from parquet_vec.table import Table
from parquet_vec.vectors.base import ColumnVector, VectorType
from parquet_vec.vectors.binary import BinaryColumnVector
from parquet_vec.vectors.fixed import (
    BooleanColumnVector,
    DoubleColumnVector,
    FixedBinaryColumnVector,
    FloatColumnVector,
    IntColumnVector,
    LongColumnVector,
)
from parquet_vec.vectors.nested import ListVector, MapVector, StructVector

if TYPE_CHECKING:
    from parquet_vec.encryption.keys import Decryption
    from parquet_vec.pandas_reader import read_parquet
    from parquet_vec.parquet_file import ParquetFile
    from parquet_vec.pyarrow_names import ParquetDataset, read_pandas
    from parquet_vec.read.splits import Split
    from parquet_vec.read.stream.batch_reader import BatchReader
    from parquet_vec.training.loader import Loader
    from parquet_vec.training.packing import Pack
    from parquet_vec.vectors.dictionary import DictionaryVector

__version__ = "0.2.0"

__all__ = [
    "BatchReader",
    "BinaryColumnVector",
    "BooleanColumnVector",
    "ColumnDescriptor",
    "ColumnVector",
    "CorruptFileError",
    "DataType",
    "Dataset",
    "Decryption",
    "DecryptionError",
    "DictionaryVector",
    "DoubleColumnVector",
    "Field",
    "FixedBinaryColumnVector",
    "FloatColumnVector",
    "IntColumnVector",
    "LimitExceededError",
    "Limits",
    "ListVector",
    "Loader",
    "LongColumnVector",
    "MapVector",
    "Pack",
    "ParquetDataset",
    "ParquetError",
    "ParquetFile",
    "ReadOptions",
    "ReadStats",
    "Schema",
    "Split",
    "StructVector",
    "Table",
    "UnsupportedFeatureError",
    "VectorType",
    "dataset",
    "iter_batches",
    "plan_splits",
    "read_metadata",
    "read_pandas",
    "read_parquet",
    "read_schema",
    "read_table",
    "release_unused",
]

_LAZY_MODULES = {
    "BatchReader": "read.stream.batch_reader",
    "Decryption": "encryption.keys",
    "DictionaryVector": "vectors.dictionary",
    "Loader": "training.loader",
    "Pack": "training.packing",
    "ParquetDataset": "pyarrow_names",
    "ParquetFile": "parquet_file",
    "Split": "read.splits",
    "read_pandas": "pyarrow_names",
    "read_parquet": "pandas_reader",
}
"""The module of each public name that a plain read does not use. It is imported when the name is used."""


def __getattr__(name: str) -> Any:
    if name not in _LAZY_MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"{__name__}.{_LAZY_MODULES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
