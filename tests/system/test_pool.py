"""Freed memory is used again, up to a bound; memory that anything still uses never is."""

import gc
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import parquet_vec as pv
from parquet_vec.system import pool

SIZE, ROWS = pool.SMALLEST_POOLED, 40_000


@pytest.fixture(autouse=True)
def empty_pool():
    pv.release_unused()
    yield
    pv.release_unused()


def block_of(array):
    """A weak reference to the mapping under an array from the pool."""
    return weakref.ref(memoryview(array.base).obj)


def test_a_freed_block_is_used_again_once():
    block = block_of(pool.empty(SIZE))
    first, second = pool.empty(SIZE), pool.empty(SIZE)
    assert block_of(first)() is block()
    assert not np.shares_memory(first, second)


@pytest.mark.parametrize("size", [0, 1, SIZE - 1, SIZE, SIZE + 1, (4 << 20) - 1, (4 << 20) + 1])
def test_an_array_has_the_size_asked_for_whatever_is_idle(size):
    for other in (size * 9 // 10, size * 11 // 10):
        pool.empty(other)
    array = pool.empty(size)
    assert (array.shape, array.dtype, array.flags.writeable) == ((size,), np.uint8, True)


def test_a_small_array_does_not_hold_a_large_block():
    block = block_of(pool.empty(16 * SIZE))
    assert block_of(pool.empty(SIZE))() is not block()


@pytest.mark.parametrize(
    "view_of",
    [
        lambda array: array[5:][5:],
        lambda array: array.view(np.int64).reshape(-1, 2).T,
        lambda array: array.data[8:],
        lambda array: np.frombuffer(array[8:].data, np.uint8),
        lambda array: np.ndarray(10, np.int32, array, 16),
        pa.py_buffer,
    ],
    ids=["slice", "other type", "memoryview", "array of a memoryview", "array of a buffer", "Arrow buffer"],
)
def test_a_block_is_in_use_as_long_as_any_view_of_it(view_of):
    array = pool.empty(SIZE)
    block, view = block_of(array), view_of(array)
    del array
    other = pool.empty(SIZE)
    assert block_of(other)() is not block()
    del view
    assert block_of(pool.empty(SIZE))() is block()


def written(seed):
    numbers = np.random.default_rng(seed).integers(10**14, 10**15, ROWS)
    words = pa.array(numbers).cast(pa.string())
    lists = pa.ListArray.from_arrays(np.arange(ROWS + 1, dtype=np.int32), numbers)
    kinds = pa.DictionaryArray.from_arrays((numbers % 50).astype(np.int32), words[:50])
    table, sink = pa.table({"n": numbers, "s": words, "l": lists, "d": kinds}), pa.BufferOutputStream()
    pq.write_table(table, sink, use_dictionary=["d"])
    return sink.getvalue()


@pytest.fixture(scope="module")
def files():
    return written(1), written(2)


def columns(table):
    return zip(table.column_names, table.columns, strict=True)


KEEPERS = {
    "table": lambda table: table,
    "values": lambda table: {"n": table["n"].values[:]},
    "to_numpy": lambda table: {"n": table["n"].to_numpy()},
    "vector slices": lambda table: {name: vector[:ROWS] for name, vector in columns(table)},
    "to_arrow": lambda table: table.to_arrow(),
    "array capsules": lambda table: {name: pa.array(vector) for name, vector in columns(table)},
    "stream capsule": pa.table,
    "unread stream": pa.RecordBatchReader.from_stream,
    "to_pandas": lambda table: table.to_pandas(),
    "to_polars": lambda table: table.to_polars(),
}


@pytest.mark.parametrize("keeper", KEEPERS)
def test_later_reads_leave_alone_what_is_kept_of_a_result(files, keeper):
    kept = KEEPERS[keeper](pv.read_table(files[0]))
    gc.collect(1)
    later = [pv.read_table(files[1]) for _ in range(2)]
    for size in range(SIZE, 1 << 20, SIZE // 2):
        later.append(pool.empty(size))
        later[-1].fill(0xEE)
    actual, rows = pa.table(kept), range(0, ROWS, 97)
    expected = pq.read_table(files[0], columns=actual.column_names)
    for ours, theirs in zip(actual.columns, expected.columns, strict=True):
        assert [ours[row].as_py() for row in rows] == [theirs[row].as_py() for row in rows]


def test_threads_never_get_the_same_block():
    def keeps_its_mark(mark):
        arrays = []
        for _ in range(200):
            arrays = [*arrays[-2:], pool.empty(SIZE)]
            arrays[-1].fill(mark)
            if any(array[0] != mark or array[-1] != mark for array in arrays):
                return False
        return True

    with ThreadPoolExecutor(4) as threads:
        assert all(threads.map(keeps_its_mark, range(4)))


def blocks_kept(count, size):
    """How many of so many blocks outlive their arrays. No page of theirs is ever touched."""
    arrays = [pool.empty(size) for _ in range(count)]
    blocks = [block_of(array) for array in arrays]
    del arrays
    return sum(block() is not None for block in blocks)


def test_the_idle_blocks_are_bounded_in_number():
    assert 0 < blocks_kept(1000, SIZE) <= pool._MOST_IDLE_REGIONS


def test_the_idle_blocks_are_bounded_in_bytes():
    assert 0 < blocks_kept(12, pool._MOST_IDLE_BYTES // 8) <= 8


def test_a_block_that_has_waited_long_goes_when_another_is_made(monkeypatch):
    block, later = block_of(pool.empty(SIZE)), pool.monotonic() + 3600
    monkeypatch.setattr(pool, "monotonic", lambda: later)
    pool.empty(16 * SIZE)
    assert block() is None


def test_release_unused_frees_only_idle_blocks():
    live = pool.empty(SIZE)
    live.fill(7)
    idle = block_of(pool.empty(SIZE))
    assert idle() is not None
    pv.release_unused()
    assert idle() is None
    assert (live == 7).all()


def test_more_than_the_system_can_give_is_a_memory_error():
    with pytest.raises(MemoryError):
        pool.empty(1 << 62)
