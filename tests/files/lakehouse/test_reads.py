"""Every kind of read gives a table's live rows, in either format, whatever its options are."""

import pickle
from pathlib import Path

import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from hypothesis import given
from hypothesis import strategies as st

import parquet_vec as pv

pytest.importorskip("deltalake")
pytest.importorskip("pyiceberg")

import deltalake

from bench.lakehouse import delta_commits, iceberg_commits

ROWS_OF_FILE = 40
ROWS_OF_GROUP = 10
# The first file loses its first rows and a whole row group, the second nothing, and the third everything.
DELETED = [[0, 1, 7, *range(10, 20), 25, 39], [], range(ROWS_OF_FILE), [3]]


def rows_of_file(number):
    ids = range(number * ROWS_OF_FILE, (number + 1) * ROWS_OF_FILE)
    columns = {
        "id": ids,
        "text": [f"the text of row {n}" for n in ids],
        "items": [[n] * (n % 3) for n in ids],
    }
    return pa.table(columns | {"part": [f"p{number}"] * ROWS_OF_FILE})


def delta_table(path, deleted):
    properties = deltalake.WriterProperties(max_row_group_size=ROWS_OF_GROUP)
    for number in range(len(deleted)):
        rows = rows_of_file(number)
        deltalake.write_deltalake(
            path, rows, mode="append", partition_by="part", writer_properties=properties
        )
    changes = [delta_commits.protocol("deletionVectors")]
    for number, (add, rows) in enumerate(zip(delta_commits.actions(path, "add"), deleted, strict=True)):
        changes += delta_commits.deletion(path, add, rows, inline=number > 0) if rows else []
    delta_commits.commit(path, *changes)
    return deltalake.DeltaTable(path)


def iceberg_table(path, deleted):
    catalog = iceberg_commits.new_catalog(f"file://{path}")
    properties = {"write.parquet.row-group-limit": str(ROWS_OF_GROUP)}
    table = catalog.create_table("db.t", rows_of_file(0).schema, properties=properties)
    deletes = {}
    for number in reversed(range(len(deleted))):  # A scan has the newest file first.
        table.append(rows_of_file(number))
        deletes[table.scan().plan_files()[0].file.file_path] = list(deleted[number])
    iceberg_commits.commit_deletes(table, iceberg_commits.position_deletes(table, deletes))
    return table


@pytest.fixture(scope="module", params=[delta_table, iceberg_table])
def make_table(request):
    return request.param


@pytest.fixture(scope="module")
def table(make_table, tmp_path_factory):
    return make_table(tmp_path_factory.mktemp("table"), DELETED)


@pytest.fixture(scope="module")
def live(table):
    """The rows of the library's own scan."""
    scan = table.scan()
    rows = scan.to_arrow() if hasattr(scan, "to_arrow") else pa.table(scan)
    assert len(rows) == sum(ROWS_OF_FILE - len(own) for own in DELETED)
    return by_id(rows.to_pylist())


@pytest.fixture(scope="module")
def dataset(table):
    return pv.dataset(table)


def by_id(rows):
    return sorted(rows, key=lambda row: row["id"])


def rows_of(tables):
    return [row for table in tables for row in table.to_pylist()]


def pickled(value):
    return pickle.loads(pickle.dumps(value))


def test_every_kind_of_read_gives_the_live_rows(table, dataset, live):
    splits = [pickled(split) for split in pv.plan_splits(table, target_bytes=1)]
    assert pv.read_table(table).to_arrow().to_pylist() == pickled(dataset).read().to_pylist() == live
    assert rows_of(pv.iter_batches(table, 7)) == pa.table(dataset).to_pylist() == live
    assert rows_of(map(pv.read_table, splits)) == pv.read_table(splits).to_pylist() == live
    assert dataset.count_rows() == sum(split.num_rows for split in splits) == len(live)
    assert rows_of(pv.Loader(table, 7, shuffle=False)) == live
    assert by_id(rows_of(pickled(pv.Loader(table, 7, buffer_bytes=2000)))) == live
    for count in (0, 1, 26, 66, 1000):
        assert dataset.head(count).to_pylist() == live[:count]


def test_query_engines_get_the_live_rows(table, dataset, live):
    from parquet_vec.dask import read_parquet

    lazy = dataset.scan_polars()
    assert lazy.collect().to_dicts() == live
    assert lazy.head(3).collect().to_dicts() == live[:3]
    assert lazy.filter(pl.col("id") < 9).collect().to_dicts() == live[:6]
    assert lazy.select(pl.len()).collect().item() == len(live)
    assert read_parquet(table)["id"].compute().tolist() == [row["id"] for row in live]


def test_the_stand_ins_for_pandas_and_pyarrow_refuse_a_table(table):
    from parquet_vec.pyarrow import ParquetDataset, read_table

    for read in (pv.read_parquet, read_table, ParquetDataset):
        with pytest.raises(TypeError):
            read(table)


@given(st.data())
def test_row_numbers_count_only_live_rows(dataset, live, data):
    rows = data.draw(st.slices(len(live)) | st.lists(st.integers(-len(live), len(live) - 1)))
    lowest = data.draw(st.sampled_from([None, 22, 125]))
    picked = live[rows] if isinstance(rows, slice) else [live[number] for number in rows]
    expected = [row for row in picked if row["id"] >= (lowest or 0)]
    options = {"rows": rows, "filters": lowest and [("id", ">=", lowest)]}
    assert dataset.read(**options).to_pylist() == rows_of(dataset.iter_batches(9, **options)) == expected
    if [row["id"] for row in picked] == sorted({row["id"] for row in picked}) and len(picked) > 1:
        splits = dataset.plan_splits(target_bytes=data.draw(st.sampled_from([1, 1 << 20])), **options)
        assert rows_of(map(pv.read_table, splits)) == expected
        assert not splits or pv.read_table(splits).to_pylist() == expected


def test_a_streams_length_leaves_out_the_deleted_rows(make_table, tmp_path):
    dataset = pv.dataset(make_table(tmp_path, DELETED[:1]))
    for options in [{}, {"rows": slice(2, 20)}, {"read_dictionary": ["text"], "dictionary_mode": "aligned"}]:
        batches = dataset.iter_batches(3, **options)
        assert len(batches) == sum(1 for _ in batches)


def test_no_option_brings_a_deleted_row_back(dataset, live):
    ids = [row["id"] for row in live]
    for options in [
        {"rows": slice(None)},
        {"filters": [("id", ">=", 0)], "use_statistics": False},
        {"filters": pc.field("id") * 2 >= pc.field("id")},
        {"schema": pa.schema({"id": pa.int32()})},
        {"schema": {"id": "float64"}},
        {"schema": None, "match_by": "field_id", "partitioning": None},
        {"read_dictionary": ["text"], "memory_map": False},
    ]:
        assert pv.dataset(dataset, **options).read()["id"].to_pylist() == ids
        assert [row["id"] for row in rows_of(dataset.iter_batches(**options))] == ids
        assert dataset.head(8, **options)["id"].to_pylist() == ids[:8]
    first = dataset.plan_splits(target_bytes=1)[0]
    assert pv.read_table(first, row_groups=None, schema=None).to_pylist() == live[:25]
    assert pv.read_table(first, row_groups=[2, 1, 0], rows=slice(7, 11))["id"].to_pylist() == [28, 29, 2, 3]
    with pytest.raises(IndexError):
        dataset.read(rows=[len(live)])


def test_a_schema_with_none_of_the_tables_columns_is_refused(dataset):
    with pytest.raises(KeyError, match='did you mean "id"'):
        dataset.read(schema=pa.schema({"ID": pa.int64()}))


def test_random_shares_have_each_live_row_once(dataset, live):
    shares = dataset.split([0.5, 0.5], seed=1)
    assert by_id(rows_of(share.read() for share in shares)) == live
    for share in shares:
        rows = share.read().to_pylist()
        assert rows_of(map(pv.read_table, share.plan_splits(target_bytes=1))) == rows
        assert by_id(rows_of(pv.Loader(share, 7))) == rows_of(share.iter_batches()) == rows
        assert (share.head(20).to_pylist(), share.count_rows()) == (rows[:20], len(rows))


def test_deleted_text_is_in_no_result(dataset):
    for options in ({}, {"read_dictionary": ["text"]}):
        data = pickle.dumps(dataset.read(**options))
        assert b"the text of row 26" in data
        assert b"the text of row 25" not in data


def test_a_rows_number_in_its_file_counts_the_deleted_rows(dataset, live):
    found = dataset.read(columns=[], file_column="file", row_column="row")
    assert found["row"].to_pylist() == [row["id"] % ROWS_OF_FILE for row in live]
    assert found["file"].to_pylist() == [dataset.files[row["id"] // ROWS_OF_FILE] for row in live]


def test_a_loaders_state_notices_other_deletes(make_table, tmp_path):
    one, same, other = (
        pv.Loader(make_table(tmp_path / name, [[row]]), 4) for name, row in [("a", 3), ("b", 3), ("c", 4)]
    )
    same.load_state_dict(one.state_dict())
    with pytest.raises(ValueError, match="other filters or rows"):
        other.load_state_dict(one.state_dict())


def test_the_log_rules_files_out_unopened(make_table, tmp_path):
    dataset = pv.dataset(make_table(tmp_path, [[0], [0], [0]]))
    for file in dataset.files[::2]:
        Path(file).unlink()
    for filters, count in [
        ([("part", "==", "p1")], 39),
        ([("id", ">=", 40), ("id", "<", 50)], 9),
        ([[("id", "==", 41)], [("text", "is", None)]], 1),
        (pc.field("id").isin([41, 79, 500]), 2),
        ([("id", "<", 0)], 0),
    ]:
        assert dataset.count_rows(filters) == len(rows_of(dataset.iter_batches(filters=filters))) == count
    assert dataset.read(filters=[("id", "<", 0)]).column_names == ["id", "text", "items", "part"]
    with pytest.raises(FileNotFoundError):
        dataset.read(filters=[("id", "==", 41)], use_statistics=False)


def test_an_emptied_table_has_its_columns(make_table, tmp_path):
    table = make_table(tmp_path, [[0]])
    schema = pv.read_schema(table)
    table.delete()
    dataset = pv.dataset(table)
    assert dataset.schema == dataset.read().schema == dataset.head().schema == schema
    assert dataset.files == dataset.plan_splits() == list(dataset.iter_batches()) == []
    assert dataset.count_rows() == len(dataset.scan_polars().collect()) == 0
