import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import parquet_vec as pv
from tests.support import strategies
from tests.support.builder import Chunk, column_file, leaf
from tests.support.compare import assert_same, joined
from tests.support.pages import Page
from tests.support.writers import write

TEN = write({"x": range(10)}, row_group_size=4)
LARGE = pa.table({"id": np.arange(200_000), "label": np.arange(200_000).astype(str)})
LARGE_PAGES = {"max_rows_per_page": 1000, "use_dictionary": False, "compression": "none"}


def xs(source, rows, **options):
    return pv.read_table(source, rows=rows, **options)["x"].to_pylist()


def selections(count):
    ends = st.none() | st.integers(-count - 5, count + 5)
    slices = st.builds(slice, ends, ends, st.sampled_from([None, None, 1, 3, 50, -1, -7]))
    return slices | st.lists(st.integers(0, count - 1), max_size=40) if count else slices


@pytest.mark.parametrize(
    "types", [st.sampled_from(strategies.FLAT_TYPES), strategies.nested_types()], ids=["flat", "nested"]
)
@settings(max_examples=80)
@given(data=st.data(), layout=strategies.layouts(), use_dictionary=st.booleans())
def test_rows_are_those_that_indexing_a_list_gives(types, data, layout, use_dictionary):
    file = write(data.draw(strategies.tables(types)), use_dictionary=use_dictionary, **layout)
    values = pv.read_table(file)["x"].to_pylist()
    rows = data.draw(selections(len(values)))
    expected = values[rows] if isinstance(rows, slice) else [values[row] for row in rows]
    assert_same(xs(file, rows), expected)
    assert_same(joined(pv.iter_batches(file, rows=rows, batch_size=13), "x"), expected)


@pytest.mark.parametrize("rows", [[9, 0, 9, 4], (9, 0, 9, 4), np.array([9, 0, 9, 4], np.uint8)], ids=type)
def test_rows_come_in_the_order_asked_with_repeats(rows):
    assert xs(TEN, rows) == [9, 0, 9, 4]
    assert [row["x"] for row in pv.ParquetFile(TEN).iter_rows(rows=rows)] == [9, 0, 9, 4]


@pytest.mark.parametrize("rows", [[], slice(0), slice(20, 30), range(0)], ids=str)
def test_no_rows_give_a_typed_empty_table(rows):
    table = pv.read_table(TEN, rows=rows)
    assert (table.num_rows, table.schema) == (0, pv.read_table(TEN).schema)


@pytest.mark.parametrize(("rows", "error"), [([10], IndexError), ([-11], IndexError), ([1.5], TypeError)])
def test_a_row_that_does_not_exist_raises(rows, error):
    with pytest.raises(error):
        xs(TEN, rows)


def test_rows_apply_before_filters():
    assert xs(TEN, slice(5), filters=[("x", ">", 2)]) == [3, 4]
    assert xs(TEN, [8, 1, 5, 8], filters=[("x", ">", 2)]) == [8, 5, 8]


def test_rows_are_counted_over_all_files(tmp_path):
    for number in range(3):
        pq.write_table(pa.table({"x": range(10 * number, 10 * number + 10)}), tmp_path / f"{number}.parquet")
    assert xs(tmp_path, [25, 3, 10, 25]) == [25, 3, 10, 25]
    assert xs(tmp_path, slice(8, -8)) == list(range(8, 22))
    assert xs(tmp_path, slice(12, 25), filters=[("x", ">", 21)]) == [22, 23, 24]


def test_stats_count_the_row_groups_outside_the_rows():
    assert pv.read_table(TEN, rows=[9]).stats.row_groups_skipped == 2


@pytest.mark.parametrize("indexed", [True, False])
def test_the_first_ten_rows_cost_one_page_of_each_column(indexed):
    data = write(LARGE, write_page_index=indexed, **LARGE_PAGES)
    table = pv.read_table(data, rows=slice(10))
    assert (table["id"].to_pylist(), table.stats.pages_decoded) == (list(range(10)), 2)
    assert table.stats.bytes_read < len(data) / 4


@pytest.mark.parametrize("indexed", [True, False])
def test_scattered_rows_decode_only_their_pages(indexed):
    table = pv.read_table(write(LARGE, write_page_index=indexed, **LARGE_PAGES), rows=[150_000, 7, 8, 99_999])
    assert (table["label"].to_pylist(), table.stats.pages_decoded) == (["150000", "7", "8", "99999"], 6)


def test_the_offset_index_spares_reading_the_other_pages():
    data = write(LARGE, write_page_index=True, **LARGE_PAGES)
    assert pv.read_table(data, rows=[7, 199_999]).stats.bytes_read < len(data) / 20


def _changed(name, change):
    return lambda pages: [pages[0], pages[1] | {name: change(pages[1][name])}, *pages[2:]]


@pytest.mark.parametrize(
    "damage",
    [
        lambda pages: pages[::-1],
        lambda pages: pages[1:],
        _changed("first_row_index", lambda row: 100),
        _changed("offset", lambda offset: 1 << 40),
        _changed("compressed_page_size", lambda size: -size),
    ],
    ids=["reversed", "first page missing", "row past the end", "offset past the end", "negative size"],
)
def test_an_offset_index_that_contradicts_itself_is_dropped(damage):
    chunk = Chunk([Page([0, 1]), Page([2, 3]), Page([4, 5])], offset_index={"page_locations": damage})
    assert xs(column_file(leaf(), chunk), [3, 0, 5]) == [3, 0, 5]


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("offset_index", [None, {}], ids=["no index", "index"])
def test_a_row_that_continues_on_the_next_page_is_whole(version, offset_index):
    pages = [
        Page([1, 2, 3], version=version, definition=[1, 1, 1], repetition=[0, 0, 1]),
        Page([4, 5], version=version, definition=[1, 1], repetition=[1, 0]),
        Page([6], version=version, definition=[1], repetition=[0]),
    ]
    data = column_file(leaf(repetition="repeated"), Chunk(pages, offset_index=offset_index))
    assert [xs(data, [row]) for row in range(4)] == [[[1]], [[2, 3, 4]], [[5]], [[6]]]


def test_an_indexed_page_with_both_kinds_of_header_is_counted_by_its_own():
    pages = [Page(range(start, start + 1000)) for start in range(0, 12_000, 1000)]
    v1_header = {"num_values": 1000, "encoding": 0}
    pages[6] = Page(range(6000, 6500), version=2, header={"data_page_header": v1_header})
    chunk = Chunk(pages, meta={"num_values": 12_000}, offset_index={"page_locations": _every_thousand})
    with pytest.raises(pv.CorruptFileError):
        list(pv.iter_batches(column_file(leaf(), chunk, row_group={"num_rows": 12_000}), rows=[6900, 11_900]))


def _every_thousand(locations):
    return [location | {"first_row_index": 1000 * page} for page, location in enumerate(locations)]


@pytest.mark.parametrize("rows", [slice(1, None), slice(None, None, -1)])
def test_a_false_row_count_is_found_before_rows_are_selected(rows):
    data = column_file(leaf(), Chunk([Page([1])], meta={"num_values": 2**50}), row_group={"num_rows": 2**50})
    with pytest.raises(pv.CorruptFileError, match="the pages end before"):
        pv.read_table(data, rows=rows)
