"""`parquet_vec.pyarrow` gives what `pyarrow.parquet` gives, except where that loses data."""

import base64
import io
import pickle
from datetime import date, datetime
from inspect import signature
from pathlib import Path

import fsspec
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds
import pyarrow.parquet as theirs
import pyarrow.parquet.encryption as pe
import pytest
from pyarrow import fs

import parquet_vec as pv
import parquet_vec.pyarrow as ours
from parquet_vec.pyarrow import tables

pytestmark = pytest.mark.usefixtures("in_folder")
NAN = float("nan")


def described(result):
    """Return a result in a form that compares types, metadata and labels, and in which NaN equals NaN."""
    if isinstance(result, list):
        return list(map(described, result))
    if isinstance(result, pa.Table | pa.RecordBatch):
        result.validate(full=True)
        schema = result.schema.to_string(truncate_metadata=False)
        values = repr([column.to_pylist() for column in result.columns])
        dictionaries = [column for column in result.columns if "dictionary" in str(column.type)]
        return type(result), result.shape, schema, values, dictionaries
    return result


def in_memory(path):
    filesystem = fsspec.filesystem("memory")
    filesystem.pipe("/swap/file", Path(path).read_bytes())
    return filesystem


def rewritten(pq):
    sink = io.BytesIO()
    pq.write_table(pq.read_table("ships"), sink)
    return pq.read_table(sink)


def year_partitioning(flavor=None):
    return ds.partitioning(pa.schema({"year": pa.int16()}), flavor=flavor)


IDIOMS = {
    "whole": lambda pq: pq.read_table("ships"),
    "no stored schema, and INT96": lambda pq: pq.read_table(Path("bare")),
    "INT96 unit": lambda pq: pq.read_table("bare", coerce_int96_timestamp_unit="ms"),
    "columns": lambda pq: pq.read_table("ships", columns=["decks", "port", "decks"], use_threads=False),
    "no columns": lambda pq: pq.read_table("ships", columns=[]),
    "struct fields": lambda pq: pq.read_table("ships", columns=["hull.size.beam", "hull", "hull.paint"]),
    "computed": lambda pq: pq.read_table("ships", columns={"twice": pc.field("decks") * 2}),
    "compute": lambda pq: pc.sum(pq.read_table("ships")["decks"]).as_py(),
    "group": lambda pq: pq.read_table("ships").group_by("port").aggregate([("decks", "max")]).sort_by("port"),
    "write back": rewritten,
    "dictionaries": lambda pq: pq.read_table(
        "ships", read_dictionary=["port", "decks", "stops.list.element", "stops", "unknown"]
    ),
    "views": lambda pq: pq.read_table("bare", binary_type=pa.binary_view(), list_type=pa.LargeListType),
    "schema": lambda pq: pq.read_table("ships", schema=pa.schema({"decks": pa.int8(), "new": pa.string()})),
    "schema in another case": lambda pq: pq.read_table("ships", schema=pa.schema({"Port": pa.string()})),
    "schema of keys": lambda pq: pq.read_table(
        "hive", schema=pa.schema({"year": pa.int16(), "x": pa.int8()})
    ),
    "filter on a new column": lambda pq: pq.read_table(
        "ships", schema=pa.schema({"crew": pa.int64(), "new": pa.int8()}), filters=pc.field("new").is_null()
    ),
    "pickled": lambda pq: pickle.loads(pickle.dumps(pq.ParquetDataset("hive"))).read(),
    "open file": lambda pq: pq.read_table(io.BytesIO(Path("ships").read_bytes())),
    "pyarrow's file": lambda pq: pq.read_table(pa.memory_map("ships")),
    "pyarrow's open file": lambda pq: pq.ParquetFile(pa.OSFile("ships")).read(),
    "a file system's open file": lambda pq: pq.read_table(fs.LocalFileSystem().open_input_file("ships")),
    "buffer": lambda pq: pq.read_table(pa.py_buffer(Path("ships").read_bytes())),
    "URI": lambda pq: pq.read_table(Path("ships").resolve().as_uri()),
    "mapped": lambda pq: pq.read_table("ships", memory_map=True, buffer_size=4096, pre_buffer=False),
    "subtree": lambda pq: pq.read_table("hive", filesystem=fs.SubTreeFileSystem(".", fs.LocalFileSystem())),
    "fsspec": lambda pq: pq.read_table("/swap/file", filesystem=in_memory("ships")),
    "list": lambda pq: pq.read_table(["ships", "ships"]),
    "index": lambda pq: pq.read_pandas("indexed", ["fare", "city"]),
    "set of columns": lambda pq: pq.read_pandas("indexed", {"fare", "city"}),
    "saved range": lambda pq: pq.read_table("ranged", filters=[("fare", ">", 2)]),
    "Hive": lambda pq: pq.read_table("hive"),
    "padded numbers": lambda pq: pq.read_table("months", filters=[("month", "=", 2)]),
    "Hive filter": lambda pq: pq.read_table("hive", filters=[("paid", "=", "true"), ("year", ">", 1000)]),
    "no match": lambda pq: pq.read_table("hive", filters=[("year", "=", 1)]),
    "only keys": lambda pq: pq.read_table("hive", columns=["city"]),
    "no keys": lambda pq: pq.read_table("hive", partitioning=None),
    "typed keys": lambda pq: pq.read_table("hive", partitioning=year_partitioning("hive")),
    "key of bytes": lambda pq: pq.read_table(
        "hive", partitioning=ds.partitioning(pa.schema({"city": pa.binary()}), flavor="hive")
    ),
    "file names": lambda pq: pq.read_table("hive", columns=["kind", "__filename", "year"]),
    "absent key": lambda pq: pq.read_table(
        "months",
        partitioning=ds.partitioning(pa.schema({"month": pa.string(), "day": pa.int8()}), flavor="hive"),
    ),
    "named levels": lambda pq: pq.read_table("plain", partitioning=["year"], filters=[("year", "=", 2024)]),
    "typed levels": lambda pq: pq.read_table("plain", partitioning=year_partitioning()),
    "prefixes": lambda pq: pq.read_table("plain", ignore_prefixes=["p"]),
    "empty directory": lambda pq: pq.read_table("empty"),
    "dataset": lambda pq: pq.ParquetDataset("hive", filters=[("year", "=", 2024)]).read(["fare", "year"]),
    "dataset's parts": lambda pq: [(d := pq.ParquetDataset("hive")).files, d.schema, len(d.fragments)],
    "file": lambda pq: pq.ParquetFile("ships").read(),
    "file's leaves": lambda pq: pq.ParquetFile("ships").read(["hull.size.beam", "unknown", "crew"]),
    "leaves in lists": lambda pq: pq.ParquetFile("ships").read(["cabins.list.element.name"]),
    "file's index": lambda pq: pq.ParquetFile("indexed").read(["fare"], use_pandas_metadata=True),
    "row groups": lambda pq: pq.ParquetFile("ships", read_dictionary=[0]).read_row_groups([1, 0, 1]),
    "no row groups": lambda pq: pq.ParquetFile("ships").read_row_groups([]),
    "batches": lambda pq: list(pq.ParquetFile("bare").iter_batches(5)),
    "batches of dictionaries": lambda pq: list(pq.ParquetFile("ships").iter_batches(3)),
    "batch size as a float": lambda pq: list(pq.ParquetFile("bare").iter_batches(1e4)),
    "some batches": lambda pq: list(pq.ParquetFile("ships").iter_batches(1, [1], ["port"])),
    "scan": lambda pq: pq.ParquetFile("ships").scan_contents(["port"]),
    "metadata": lambda pq: pq.ParquetFile("ships", metadata=pq.read_metadata("ships")).metadata,
}


@pytest.mark.parametrize("idiom", IDIOMS.values(), ids=IDIOMS)
def test_an_idiom_gives_what_pyarrow_gives(idiom):
    assert described(idiom(ours)) == described(idiom(theirs))


@pytest.mark.parametrize(
    "condition",
    [
        ("draft", "==", 0.1),
        ("draft", "<=", 0.1),
        ("draft", "in", [0.1, NAN]),
        ("knots", "!=", 21.5),
        ("knots", "in", [0.0]),
        ("knots", "not in", [NAN]),
        ("decks", "not in", [12]),
        ("decks", "in", [7, None]),
        ("decks", "==", None),
        ("class", "<", "y"),
        ("berth", "==", 3),
        ("sold", ">=", date(2020, 1, 1)),
        (("hull", "size", "length"), ">", 2),
    ],
    ids=repr,
)
def test_filters_follow_pyarrows_rules(condition):
    expected = theirs.read_table("ships").filter(theirs.filters_to_expression([[condition]]))
    assert ours.read_table("ships", filters=[[condition]])["crew"] == expected["crew"]


def nightly_job(pq, output):
    """Sum the fares of each city, stream a file into another, and return what was written."""
    trips = pq.read_table("hive", columns=["city", "fare", "seats"], filters=[("year", ">=", 2023)])
    trips = trips.filter(pc.is_valid(trips["fare"])).append_column("tip", pa.array([0.5] * 2))
    trips = trips.set_column(0, "city", trips["city"].cast(pa.string()))
    totals = trips.group_by("city").aggregate([("fare", "sum"), ("tip", "mean")]).sort_by("city")
    pq.write_to_dataset(totals, output / "totals", partition_cols=["city"])
    with pq.ParquetFile("ships") as source, pq.ParquetWriter(output / "copy", source.schema_arrow) as writer:
        most = source.metadata.row_group(0).column(1).statistics.max
        for batch in source.iter_batches(batch_size=2):
            writer.write_batch(batch.filter(pc.less(batch["decks"], most)))
    return [theirs.read_table(output / "totals"), theirs.read_table(output / "copy"), source.closed]


def test_a_job_needs_only_its_import_changed(tmp_path):
    assert described(nightly_job(ours, tmp_path / "a")) == described(nightly_job(theirs, tmp_path / "b"))


def test_other_names_are_pyarrows_own():
    replaced = {name for name in theirs.core.__all__ if getattr(ours, name) is not getattr(theirs, name)}
    assert replaced == {"ParquetDataset", "ParquetFile", "read_pandas", "read_table"}


@pytest.mark.parametrize("use_threads", [False, True])
def test_text_that_is_converted_in_pieces_keeps_its_order_and_nulls(tmp_path, monkeypatch, use_threads):
    monkeypatch.setattr(tables, "_PIECE_BYTES", 500)
    table = pa.table({"text": [None if n % 7 == 0 else "x" * (n % 70) + str(n % 3) for n in range(1000)]})
    theirs.write_table(table, tmp_path / "file")
    read = ours.read_table(tmp_path / "file", use_threads=use_threads)
    assert read["text"].num_chunks > 10
    assert read == table


@pytest.mark.parametrize("type", [pa.string(), pa.large_binary()], ids=str)
@pytest.mark.parametrize("nulls", [0, 0.3, 1])
def test_repetitive_text_is_read_as_codes_and_comes_out_plain(tmp_path, monkeypatch, type, nulls):
    monkeypatch.setattr(tables, "_PIECE_BYTES", 100_000)
    random = np.random.default_rng(0)
    labels = pa.array(["é" * (length // 2) + "x" * (length % 2) for length in range(80)], type)
    codes = pa.array(random.integers(0, 80, 70_000), mask=random.random(70_000) < nulls)
    table = pa.table({"label": labels.take(codes), "unique": pa.array(np.arange(70_000)).cast(pa.string())})
    for name in "ab":
        theirs.write_table(table, tmp_path / name, row_group_size=30_000)
    decoded = ours.ParquetDataset(tmp_path)._decode(None, use_threads=True, use_pandas_metadata=False)
    assert [column.pieces[0].type.dictionary for column in decoded.columns] == [True, False]
    assert decoded.to_table() == pa.concat_tables([table, table])
    assert ours.ParquetFile(tmp_path / "a").read_row_group(1) == table.slice(30_000, 30_000)


def test_int96_does_not_wrap(tmp_path):
    table = pa.table({"until": [datetime(9999, 12, 31)]})
    theirs.write_table(table, tmp_path / "file", use_deprecated_int96_timestamps=True)
    assert ours.read_table(tmp_path / "file") == ours.ParquetFile(tmp_path / "file").read() == table
    with pytest.raises(pa.ArrowInvalid, match="until"):
        list(ours.ParquetFile(tmp_path / "file").iter_batches())


def test_later_files_keep_their_columns_fields_and_digits(tmp_path):
    first = {"x": pa.array([0.5], pa.float32()), "s": [{"a": 1}], "old": [1]}
    theirs.write_to_dataset(pa.table(first | {"k": [1]}), tmp_path, ["k"])
    theirs.write_to_dataset(pa.table({"new": [7], "x": [0.1], "s": [{"b": 2}], "k": [2]}), tmp_path, ["k"])
    second = {"x": 0.1, "s": {"a": None, "b": 2}, "old": None, "new": 7, "k": 2}
    assert list(ours.read_table(tmp_path).to_pylist()[1].items()) == list(second.items())
    assert ours.read_table(tmp_path, filters=[("k", "=", 2)]).column_names == list(second)


def test_statistics_do_not_drop_a_nan_that_matches(tmp_path):
    theirs.write_table(pa.table({"x": [1.0, NAN], "row": [0, 1]}), tmp_path / "file")
    assert ours.read_table(tmp_path / "file", filters=[("x", "!=", 1.0)])["row"].to_pylist() == [1]


def test_keys_that_would_become_one_number_stay_text(tmp_path):
    theirs.write_to_dataset(pa.table({"agent": ["007", "7"], "n": [1, 2]}), tmp_path, ["agent"])
    assert ours.read_table(tmp_path)["agent"].to_pylist() == ["007", "7"]


@pytest.mark.parametrize("declared", [False, True])
def test_a_hive_key_has_the_labels_of_all_directories(declared):
    schema = pa.schema({"year": pa.dictionary(pa.int32(), pa.int32())})
    labels = pa.array([7, 2024, 999, 2023], pa.int32())
    years = ds.partitioning(schema, flavor="hive", dictionaries={"year": labels})
    options = {"filters": [("year", "=", 2024)], "partitioning": years if declared else "hive"}
    assert ours.read_table("hive", **options)["year"] == theirs.read_table("hive", **options)["year"]


WORDS = pa.table(
    {"word": list("bacadbefeg"), "n": [1, 3, 1, 2, 2, 3, 7, 8, 9, 9], "tags": [["x"], ["y"]] * 5}
)


@pytest.mark.parametrize("use_dictionary", [True, False])
@pytest.mark.parametrize(
    "filters", [None, [("n", "=", 2)], [("n", "=", 2.5)], [("n", ">", 99)], [("word", "=", "e")]]
)
@pytest.mark.parametrize("copies", [1, 2])
def test_each_row_group_has_its_own_dictionary_with_all_its_labels(tmp_path, use_dictionary, filters, copies):
    theirs.write_table(WORDS, tmp_path / "file", row_group_size=3, use_dictionary=use_dictionary)
    source = [tmp_path / "file"] * copies
    options = {"read_dictionary": ["word", "tags.list.element"], "filters": filters}
    table, expected = ours.read_table(source, **options), theirs.read_table(source, **options)
    assert table.equals(expected, check_metadata=True)
    assert list(table["word"].to_pandas().cat.categories) == list(expected["word"].to_pandas().cat.categories)
    files = [pq.ParquetFile(source[0], read_dictionary=["word"]) for pq in (ours, theirs)]
    assert files[0].read().equals(files[1].read())


@pytest.mark.parametrize("batch_size", [1, 2, 4, 7, 100])
@pytest.mark.parametrize("columns", [None, ["n"], []])
@pytest.mark.parametrize("row_groups", [None, [3, 1, 0]])
def test_batches_are_cut_where_pyarrow_cuts_them(tmp_path, batch_size, columns, row_groups):
    theirs.write_table(WORDS, tmp_path / "file", row_group_size=3)
    files = [pq.ParquetFile(tmp_path / "file", read_dictionary=["word"]) for pq in (ours, theirs)]
    batches, expected = (list(file.iter_batches(batch_size, row_groups, columns)) for file in files)
    assert described(batches) == described(expected)


@pytest.mark.parametrize("leaf", ["word", "tags.list.element"])
def test_a_file_gives_one_dictionary_to_a_nested_or_plain_column(tmp_path, leaf):
    table = WORDS.set_column(2, "tags", pa.array([[word] for word in WORDS["word"].to_pylist()]))
    theirs.write_table(table, tmp_path / "file", row_group_size=3, use_dictionary=["n", "tags.list.element"])
    file, expected = (pq.ParquetFile(tmp_path / "file", read_dictionary=[leaf]) for pq in (ours, theirs))
    assert file.read().equals(expected.read())
    assert list(map(len, file.iter_batches(4))) == list(map(len, expected.iter_batches(4)))


def test_a_repeated_leaf_is_read_as_a_dictionary_by_its_bare_name(corpus):
    path = corpus / "repeated_primitive_no_list.parquet"
    table, expected = (pq.read_table(path, read_dictionary=["String_list"]) for pq in (ours, theirs))
    assert table.equals(expected, check_metadata=True)


def test_help_shows_pyarrows_arguments():
    for name in ("read_table", "ParquetFile", "ParquetDataset"):
        assert signature(getattr(ours, name)) == signature(getattr(theirs, name))


def test_a_batch_of_much_text_is_not_divided(tmp_path):
    theirs.write_table(pa.table({"text": [f"{n:0100000}" for n in range(100)]}), tmp_path / "file")
    assert list(map(len, ours.ParquetFile(tmp_path / "file").iter_batches(80))) == [80, 20]


def test_a_null_or_absent_key_is_as_pyarrow_has_it(tmp_path):
    theirs.write_to_dataset(pa.table({"k": ["a", None, "B"], "n": [1, 2, 3]}), tmp_path / "null", ["k"])
    theirs.write_to_dataset(pa.table({"k": [1, 2], "n": [1, 2]}), tmp_path / "absent", ["k"])
    theirs.write_table(pa.table({"n": [3]}), tmp_path / "absent" / "z")
    for name in ("null", "absent"):
        for filters in (None, pc.field("k").is_null(), pc.field("n") > 1):
            expected = theirs.read_table(tmp_path / name, filters=filters)
            assert ours.read_table(tmp_path / name, filters=filters).equals(expected)


@pytest.mark.parametrize(
    ("first", "later"),
    [
        (pa.array([1], pa.int8()), [2, None]),
        (pa.array([0.5], pa.float32()), [0.25, NAN, None]),
        ([1], [2.0]),
        (pa.array([1], pa.timestamp("ms")), pa.array([2000], pa.timestamp("us"))),
        (["a"], pa.array(["b"]).dictionary_encode()),
        (pa.array(["a"]).dictionary_encode(), pa.array(["b", "a"]).dictionary_encode()),
        ([{"a": 1, "b": 2}], [{"a": 3}]),
        ([[1]], pa.nulls(1)),
        (["1"], [2]),
    ],
)
def test_the_first_file_gives_the_type_if_that_loses_nothing(tmp_path, first, later):
    theirs.write_table(pa.table({"x": first}), tmp_path / "a")
    theirs.write_table(pa.table({"x": later}), tmp_path / "b")
    assert described(ours.read_table(tmp_path)) == described(theirs.read_table(tmp_path))


@pytest.mark.parametrize("type", [pa.date64(), pa.timestamp("s")], ids=str)
def test_times_that_arrow_rs_stores_as_integers_are_as_pyarrow_has_them(type):
    sink = io.BytesIO()
    with theirs.ParquetWriter(sink, pa.schema({"x": pa.int64()}), store_schema=False) as writer:
        writer.write_table(pa.table({"x": [86_400_000, None]}))
        writer.add_key_value_metadata({"ARROW:schema": base64.b64encode(pa.schema({"x": type}).serialize())})
    assert ours.read_table(sink).equals(theirs.read_table(sink))


def test_files_whose_extension_types_differ_are_refused(tmp_path):
    for unit in "MD":
        pd.DataFrame({"period": pd.period_range("2020", periods=1, freq=unit)}).to_parquet(tmp_path / unit)
    for pq in (theirs, ours):
        with pytest.raises(pa.ArrowTypeError):
            pq.read_table(tmp_path)


def test_a_row_group_of_nulls_has_no_labels(tmp_path):
    theirs.write_table(pa.table({"word": ["a", None, "a"]}), tmp_path / "file", row_group_size=1)
    table, expected = (pq.read_table(tmp_path, read_dictionary=["word"]) for pq in (ours, theirs))
    assert table.equals(expected)


def test_the_directory_of_a_lakehouse_table_is_refused(tmp_path):
    theirs.write_table(WORDS, tmp_path / "file")
    (tmp_path / "_delta_log").mkdir()
    with pytest.raises(NotImplementedError, match="Delta Lake"):
        ours.read_table(tmp_path)


def test_a_filter_on_a_column_that_the_first_file_lacks_needs_a_schema_as_in_pyarrow(tmp_path):
    later = pa.table({"n": [2], "new": ["x"]})
    theirs.write_table(pa.table({"n": [1]}), tmp_path / "a")
    theirs.write_table(later, tmp_path / "b")
    for pq in (theirs, ours):
        with pytest.raises(pa.ArrowInvalid, match="new"):
            pq.read_table(tmp_path, filters=[("new", "=", "x")])
        assert pq.read_table(tmp_path, filters=[("new", "=", "x")], schema=later.schema) == later


def test_a_schema_that_would_lose_values_is_refused(tmp_path):
    theirs.write_table(pa.table({"fare": [0.1]}), tmp_path / "a")
    theirs.write_table(pa.table({"Fare": [0.5]}), tmp_path / "b")
    with pytest.raises(pa.ArrowInvalid, match="Fare"):
        ours.read_table(tmp_path, schema=pa.schema({"fare": pa.float64()}))
    with pytest.raises(pa.ArrowInvalid, match="exactly"):
        ours.read_table(tmp_path / "a", schema=pa.schema({"fare": pa.float32()}))


def test_an_open_file_outlives_its_path(tmp_path):
    theirs.write_table(WORDS, tmp_path / "file")
    with ours.ParquetFile(tmp_path / "file") as file:
        (tmp_path / "file").unlink()
        assert file.read() == WORDS
    with pytest.raises(pa.ArrowInvalid, match="closed"):
        file.read()


@pytest.mark.parametrize("caught", [pa.ArrowInvalid, OSError, pv.ParquetError])
def test_damage_can_be_caught_as_pyarrows_error(caught):
    data = bytearray(Path("ships").read_bytes())
    data[4:40] = bytes(36)
    with pytest.raises(caught, match="port") as raised:
        ours.read_table(io.BytesIO(data))
    assert str(pickle.loads(pickle.dumps(raised.value))) == str(raised.value)
    with pytest.raises(caught, match="port"):
        list(ours.ParquetFile(io.BytesIO(data)).iter_batches())


@pytest.mark.parametrize(
    ("mistake", "error"),
    [
        (lambda pq: pq.read_table("missing"), FileNotFoundError),
        (lambda pq: pq.read_table("ships", columns=["unknown"]), pa.ArrowInvalid),
        (lambda pq: pq.read_table("ships", filters=[("unknown", "=", 1)]), pa.ArrowInvalid),
        (lambda pq: pq.read_table("ships", filters=[("port", "=", 1)]), pa.ArrowNotImplementedError),
        (lambda pq: pq.read_table("ships", filters=[]), ValueError),
        (lambda pq: pq.read_table("ships", columns="port"), ValueError),
        (lambda pq: pq.read_table("ships", colums=["port"]), TypeError),
        (lambda pq: pq.read_table("ships", thrift_string_size_limit=2), OSError),
        (lambda pq: pq.ParquetFile("ships").read_row_group(2), (pa.ArrowInvalid, OSError)),
        (lambda pq: pq.ParquetFile("ships").read_row_group(-1), (pa.ArrowInvalid, OSError)),
    ],
)
def test_a_mistake_raises_pyarrows_error(mistake, error):
    for pq in (theirs, ours):
        with pytest.raises(error):
            mistake(pq)


def test_an_argument_that_cannot_be_honoured_raises():
    with pytest.raises(NotImplementedError, match="memory_pool"):
        ours.read_table("ships", memory_pool=pa.system_memory_pool())
    with pytest.raises(NotImplementedError, match="metadata"):
        ours.ParquetFile("ships", metadata=theirs.read_metadata("bare"))
    with pytest.raises(NotImplementedError, match=r"parquet_vec\.Decryption"):
        ours.read_table("ships", decryption_properties=pe.create_decryption_properties(bytes(16)))
    with pytest.raises(pa.ArrowInvalid, match="__filename"):
        ours.read_table("/swap/file", columns=["__filename"], filesystem=in_memory("ships"))
    for name, type in [("seen", pa.date32()), ("decks", pa.date64())]:
        with pytest.raises(NotImplementedError, match=name):
            ours.read_table("ships", schema=pa.schema({name: type}))
