"""Kinds of table that people have. Each takes a generator, a row count, and whether it is for confirming."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.random import Generator

from bench.data.text import source_lines, worded_lines

_DOCUMENT_LINES = 100
_START_MICROSECONDS = 1_700_000_000_000_000


def _skewed(rng: Generator, rows: int, count: int) -> np.ndarray:
    """Numbers below `count`, whose frequencies follow Zipf's law."""
    weights = 1 / np.arange(1, count + 1)
    return rng.choice(rng.permutation(count), rows, p=weights / weights.sum())


def _with_nulls(rng: Generator, values: pa.Array, share: float) -> pa.Array:
    return pc.if_else(rng.random(len(values)) < share, None, values)


def dictionaries(rng: Generator, rows: int, confirm: bool) -> pa.Table:
    """Trips: labels, codes, days and prices, each with few distinct values."""
    words = pc.unique(pc.list_flatten(pc.utf8_split_whitespace(worded_lines(confirm)["text"][:200_000])))
    words = words.filter(pc.match_substring_regex(words, r"^\w{4,24}$"))

    def labels(count: int) -> pa.Array:
        return words.take(rng.choice(len(words), count, replace=False)).take(_skewed(rng, rows, count))

    return pa.table(
        {
            "day": pa.array(np.sort(rng.integers(19_000, 19_365, rows, np.int32)), pa.date32()),
            "vendor": labels(3),
            "payment": labels(6),
            "origin": labels(260),
            "destination": labels(260),
            "street": _with_nulls(rng, labels(5000), 0.05),
            "promotion": _with_nulls(rng, labels(40), 0.7),
            "zone": _skewed(rng, rows, 260).astype(np.int32),
            "passengers": _with_nulls(rng, pa.array(_skewed(rng, rows, 7)), 0.03),
            "minutes": rng.geometric(0.06, rows),
            "fare": np.round(rng.lognormal(2.5, 0.6, rows) * 2) / 2,
            "surcharge": _skewed(rng, rows, 5) * 0.25,
        }
    )


def documents(rng: Generator, rows: int, confirm: bool) -> pa.Table:
    """Passages of source and docstrings, of about 5 kB, each from a place of its own."""
    lines = source_lines(confirm)
    lengths = rng.lognormal(np.log(_DOCUMENT_LINES), 0.8, rows).astype(np.int64) + 1
    starts = rng.integers(0, len(lines) - lengths)
    offsets = np.concatenate([[0], np.cumsum(lengths)])
    taken = lines["text"].take(np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], lengths))
    text = pc.binary_join(pa.ListArray.from_arrays(offsets, taken.combine_chunks()), "\n")
    return pa.table({"id": np.arange(rows), "path": lines["path"].take(starts), "text": text})


def lines(rng: Generator, rows: int, confirm: bool) -> pa.Table:
    """Lines of about 40 bytes in the order written, from the top again if there are too few."""
    worded = worded_lines(confirm)
    return worded.take((rng.integers(len(worded)) + np.arange(rows)) % len(worded))


def measurements(rng: Generator, rows: int, confirm: bool) -> pa.Table:
    """Readings of devices: ids, timestamps and numbers, most with too many values for a dictionary."""
    times = _START_MICROSECONDS + np.cumsum(rng.exponential(20_000, rows).astype(np.int64))
    return pa.table(
        {
            "id": 10**9 + np.cumsum(rng.geometric(0.7, rows)),
            "device": rng.integers(0, 5_000_000, rows),
            "time": pa.array(times, pa.timestamp("us")),
            "received": pa.array((times // 1000 + rng.geometric(0.005, rows)) * 1000, pa.timestamp("us")),
            "level": np.round(500 + np.cumsum(rng.normal(0, 0.5, rows)), 3),
            "error": _with_nulls(rng, pa.array(rng.normal(0, 1, rows)), 0.02),
            "voltage": rng.normal(3.3, 0.1, rows).astype(np.float32),
        }
    )


TABLES = {
    "dictionaries": (dictionaries, 2_000_000),
    "documents": (documents, 20_000),
    "lines": (lines, 1_500_000),
    "measurements": (measurements, 1_500_000),
}
"""Each kind's maker and its rows."""
