"""However a read is divided among spans, tasks and threads, it gives the data that was written."""

from random import Random

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import parquet_vec as pv
from tests.fuzz.guards import guarded_memory
from tests.support.compare import assert_same, joined
from tests.support.strategies import FLAT_TYPES, arrays, layouts, nested_types
from tests.support.thresholds import small_thresholds
from tests.support.writers import write

ROWS = 300
TEXTS = [pa.string(), pa.binary()]
KINDS = {"flat": st.sampled_from(FLAT_TYPES), "text": st.sampled_from(TEXTS), "nested": nested_types()}
ENCODINGS = {
    "plain": {"use_dictionary": False},
    "dictionary": {},
    "fallback": {"dictionary_pagesize_limit": 8, "write_batch_size": 8},
}
SELECTIONS = {
    "all": lambda rng: True,
    "most": lambda rng: rng.random() < 0.95,
    "half": lambda rng: rng.random() < 0.5,
    "few": lambda rng: rng.random() < 0.02,
}


@st.composite
def reads(draw, types):
    """A file of two columns of one type, the options of a read, and the values of each that it must give."""
    column = draw(arrays(draw(types), max_rows=ROWS).filter(len))
    rng, is_wanted = Random(draw(st.integers(0, 1000))), SELECTIONS[draw(st.sampled_from(list(SELECTIONS)))]
    start, stop = draw(st.just((0, ROWS)) | st.tuples(st.integers(0, 100), st.integers(100, ROWS)))
    wanted = [start <= row < stop and is_wanted(rng) for row in range(len(column))]
    rows = [row for row in range(len(column)) if wanted[row]]
    table = pa.table({"x": column, "wanted": wanted, "y": column[::-1]})
    data = write(table, **draw(layouts()), **ENCODINGS[draw(st.sampled_from(list(ENCODINGS)))])
    options = draw(st.sampled_from([{"rows": rows}, {"filters": [("wanted", "==", True)]}]))
    expected = {name: table[name].take(pa.array(rows, pa.int64())) for name in "xy"}
    return data, options | {"columns": ["x", "y"]}, expected


def read_every_way(source, batch_size, **options):
    """A table and a stream's batches, on one thread and on three."""
    with small_thresholds(), guarded_memory(0xA5, at_end=True, reserves=batch_size % 2 == 0):
        tables = [[pv.read_table(source, threads=threads, **options)] for threads in (1, 3)]
        streams = [
            list(pv.iter_batches(source, batch_size, threads=threads, **options)) for threads in (1, 3)
        ]
    return tables, streams


def assert_holds(batches, expected):
    for name, column in expected.items():
        chunks = [batch.to_arrow()[name].cast(column.type).chunks for batch in batches]
        found = pa.chunked_array([chunk for own in chunks for chunk in own], column.type)
        found.validate(full=True)
        assert_same(found.to_pylist(), column.to_pylist())


batch_sizes = st.sampled_from([50, 7, 101, 1000])


@pytest.mark.parametrize("on_disk", [False, True], ids=["in memory", "on disk"])
@pytest.mark.parametrize("kind", KINDS)
@given(data=st.data(), batch_size=batch_sizes)
def test_tables_and_streams_hold_the_wanted_rows(tmp_path_factory, kind, on_disk, data, batch_size):
    source, options, expected = data.draw(reads(KINDS[kind]))
    if on_disk:
        (path := tmp_path_factory.getbasetemp() / "tasks.parquet").write_bytes(source)
    tables, streams = read_every_way(path if on_disk else source, batch_size, **options)
    for batches in tables + streams:
        assert_holds(batches, expected)
    assert all(batch.num_rows == batch_size for batches in streams for batch in batches[:-1])


@pytest.mark.parametrize("mode", ["stable", "per_batch", "aligned"])
@given(read=reads(st.sampled_from([*TEXTS, pa.int16(), pa.int64(), pa.binary(5)])), batch_size=batch_sizes)
def test_codes_stand_for_the_values_and_do_not_depend_on_the_threads(mode, read, batch_size):
    source, options, expected = read
    options = options | {"read_dictionary": ["x"], "dictionary_mode": mode}
    for alone, threaded in read_every_way(source, batch_size, **options):
        for name, column in expected.items():
            assert joined(alone, name) == joined(threaded, name) == column.to_pylist()
        codes = [[batch["x"].codes.tolist() for batch in batches] for batches in (alone, threaded)]
        assert codes[0] == codes[1]


@pytest.mark.parametrize("version", ["1.0", "2.0"])
@pytest.mark.parametrize("encoding", ENCODINGS)
def test_long_and_short_columns_share_their_tasks(version, encoding):
    rng = Random(0)
    words = [f"word {number} " * (number % 4) for number in range(200)] + [None] * 20
    columns = {
        "nulls": pa.nulls(2000, pa.int32()),
        "number": range(2000),
        "text": rng.choices(words, k=2000),
        "flag": rng.choices([True, False, None], k=2000),
        "texts": [rng.choices(words, k=rng.randrange(4)) for _ in range(2000)],
        "point": [{"a": row, "b": rng.choice(words)} if row % 5 else None for row in range(2000)],
    }
    table = pa.table(columns)
    data = write(
        table, row_group_size=700, max_rows_per_page=90, data_page_version=version, **ENCODINGS[encoding]
    )
    tables, streams = read_every_way(data, 333)
    for batches in tables + streams:
        assert_holds(batches, {name: table[name] for name in columns})
