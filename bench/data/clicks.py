"""A web shop's log of page views, as pyarrow writes it when it is given no options."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from bench.data.files import Data

_SHARES = {"/home?from=": 0.2, "/search?q=": 0.25, "/product/": 0.4, "/cart?add=": 0.1, "/checkout/": 0.05}
_VIEWS_PER_VISITOR = 20
_VISITORS_AT_ONCE = 5000


@dataclass(frozen=True)
class Clicks:
    """Columns `time`, `visitor` and `url`, in order of time. Visitors are numbered from zero, and overlap."""

    rows: int

    def write(self, path: Path, data: Data) -> None:
        """Write it at `path`."""
        rng = data.generator()
        rows = max(int(data.reshape(self.rows) * data.scale), 100)
        times = rng.integers(1, 50, rows).cumsum().astype("datetime64[ms]")
        visitors = np.arange(rows) // _VIEWS_PER_VISITOR + rng.integers(0, _VISITORS_AT_ONCE, rows)
        sections = pa.array(list(_SHARES)).take(rng.choice(len(_SHARES), rows, p=list(_SHARES.values())))
        numbers = pa.array((1e7 ** rng.random(rows)).astype(np.int64)).cast(pa.string())
        urls = pc.binary_join_element_wise(sections, numbers, "")
        pq.write_table(pa.table({"time": times, "visitor": visitors, "url": urls}), path)
