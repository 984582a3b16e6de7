import tracemalloc

import pyarrow as pa
import pytest

import parquet_vec as pv
from tests.support.handover import COLUMNS, vector_of, write


@pytest.mark.parametrize("name", COLUMNS)
def test_every_type_shows_its_size_and_its_nulls(name):
    vector = vector_of(COLUMNS[name])
    title, values = repr(vector).split("\n")
    assert f"{len(COLUMNS[name])} rows" in title
    assert "null" in values
    assert "<td>null</td>" in vector._repr_html_()


def test_a_long_vector_shows_both_ends():
    assert repr(vector_of(range(1000))).endswith("[0, 1, 2, 3, 4, …, 995, 996, 997, 998, 999]")


def test_a_table_shows_names_types_and_rows():
    table = pv.read_table(write(pa.table({"city": ["Oslo", None], "stops": [[1, 2], []]})))
    assert repr(table).splitlines() == [
        "Table: 2 rows, 2 columns",
        "city    stops",
        "string  list<int64>",
        "'Oslo'  [1, 2]",
        "null    []",
    ]


def test_a_wide_table_is_cut():
    table = pv.read_table(write(pa.table({f"column{number}": [1] for number in range(50)})))
    assert max(map(len, repr(table).splitlines())) <= 125
    assert "column49" not in table._repr_html_()


def test_huge_cells_are_not_converted():
    table = pv.read_table(write(pa.table({"text": ["é" * 2_000_000], "list": [[list(range(200_000))]]})))
    repr(table)
    tracemalloc.start()
    shown = repr(table) + table._repr_html_()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert "éé…" in shown
    assert peak < 100_000


def test_text_from_the_file_stays_text():
    hostile = "<script>\x1b[2J"
    table = pv.read_table(write(pa.table({hostile: [hostile], "struct": [{hostile: 1}]})))
    for shown in (table, *table.columns):
        assert "\x1b" not in repr(shown)
        assert "<script>" not in shown._repr_html_()
        assert "&lt;script&gt;" in shown._repr_html_()
