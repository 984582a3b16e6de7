"""A file of the values at which libraries' predicates differ."""

import io
import math
import operator
import random
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq

COMPARISONS = (operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge)
_ROWS, _DAY_MS = 48, 86_400_000
_FLOATS = [-math.inf, -1.0, -0.0, 0.0, 0.1, 2.5, 3.0, 2.0**24, math.inf, math.nan]
_TEXTS = ["", "1", "a", "ab", "b", "é"]
_COLUMNS = {
    "i8": (pa.int8(), [-128, -1, 0, 1, 2, 3, 127]),
    "i64": (pa.int64(), [-1, 0, 1, 2, 3, 300, 2**24, 2**24 + 1]),
    "u64": (pa.uint64(), [0, 1, 3, 2**53, 2**53 + 1, 2**63 - 1]),
    "f32": (pa.float32(), _FLOATS),
    "f64": (pa.float64(), [*_FLOATS, 2.0**53]),
    "decimal": (pa.decimal128(9, 2), [Decimal(text) for text in ("-1", "0", "0.1", "2.5", "2.51", "3")]),
    "flag": (pa.bool_(), [False, True]),
    "day": (pa.date32(), [-1, 0, 1, 2]),
    "naive": (pa.timestamp("ms"), [-1, 0, 1, _DAY_MS, _DAY_MS + 1]),
    "zoned": (pa.timestamp("ns", "Europe/Oslo"), [-1, 0, 1, 2, _DAY_MS * 10**6]),
    "clock": (pa.time64("us"), [0, 1, 2]),
    "span": (pa.duration("ms"), [-1, 0, 1, 1000]),
    "text": (pa.string(), _TEXTS),
    "label": (pa.dictionary(pa.int32(), pa.string()), _TEXTS[::-1]),
    "bytes": (pa.binary(), [b"", b"a", b"a\0", b"\xff"]),
    "pair": (pa.struct({"x": pa.float64()}), [{"x": x} for x in (None, 0.1, 1.0, 3.0, math.nan)]),
    "items": (pa.list_(pa.int8()), [[], [1], [1, None]]),
}


def mixed_file():
    """The table and its bytes. Its first rows ascend, so that statistics prune; the others are mixed."""
    draw, columns = random.Random(0), {"id": range(_ROWS)}
    for name, (type, values) in _COLUMNS.items():
        ascending = [value for value in [*values, None] for _ in range(2)]
        columns[name] = pa.array(ascending + draw.choices([*values, None], k=_ROWS - len(ascending)), type)
    table, sink = pa.table(columns), io.BytesIO()
    pq.write_table(table, sink, row_group_size=8, write_page_index=True, write_batch_size=2, data_page_size=1)
    return table, sink.getvalue()
