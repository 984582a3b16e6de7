"""Whole encrypted files, read to memory. Each read fetches its keys anew."""

from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet.encryption as pe

from bench.contenders.libraries import PYARROW, pv
from bench.contenders.whole import read_ours, read_pyarrow
from bench.data.encrypted import KEY, Kms
from bench.model import Entry, ours


def encrypted(path: Path, *, threads: int, has_column_keys: bool) -> list[Entry]:
    """Our table against pyarrow's."""

    def own() -> Any:
        decryption = pv().Decryption(kms=Kms()) if has_column_keys else pv().Decryption(KEY)
        return read_ours(path, threads, decryption=decryption)

    def rival(**options: Any) -> Any:
        if has_column_keys:
            properties = pe.CryptoFactory(lambda _: Kms()).file_decryption_properties(
                pe.KmsConnectionConfig()
            )
        else:
            properties = pe.create_decryption_properties(KEY)
        return read_pyarrow(path, threads, decryption_properties=properties, **options)

    mapped = partial(rival, pre_buffer=False, memory_map=True)
    return [
        ours(own),
        Entry(PYARROW, mapped, "ParquetFile, memory_map"),
        Entry(PYARROW, partial(mapped, binary_type=pa.binary_view()), "memory_map, views"),
        Entry(PYARROW, rival, "ParquetFile"),
    ]
