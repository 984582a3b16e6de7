"""Training data, as pyarrow writes it when it is given no options."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from bench.data.files import Data

_VOCABULARY = 50_000


@dataclass(frozen=True)
class Tokens:
    """An id, and a list of up to 1,024 tokens whose frequencies follow Zipf's law."""

    rows: int

    def write(self, path: Path, data: Data) -> None:
        """Write it at `path`."""
        rng, rows = data.generator(), max(int(data.reshape(self.rows) * data.scale), 100)
        offsets = np.concatenate([[0], rng.integers(16, 1025, rows).cumsum()]).astype(np.int32)
        tokens = (_VOCABULARY ** rng.random(offsets[-1], np.float32)).astype(np.int32)
        pq.write_table(
            pa.table({"id": np.arange(rows), "tokens": pa.ListArray.from_arrays(offsets, tokens)}), path
        )
