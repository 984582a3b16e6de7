"""Rows that a read drops leave no bytes in its result, however the result is made and sent on."""

import pickle

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import parquet_vec as pv
from parquet_vec import vectorized as vz
from tests.support.writers import write

SECRET = b"SECRET"
MODES = ["stable", "per_batch", "aligned"]
ROWS, GROUP_ROWS = 240, 60
# For each way to pick rows: its options, and the rows that it gives.
PICKS = {
    "filter": ({"filters": [("tenant", "==", 3)]}, range(3, ROWS, 5)),
    "filter on text": ({"filters": [("long", ">", "a")]}, range(3, ROWS, 5)),
    "either filter": ({"filters": [[("id", "<", 9)], [("id", ">", 230)]]}, [*range(9), *range(231, ROWS)]),
    "whole row group": ({"filters": [("id", ">=", 60), ("id", "<", 120)]}, range(60, 120)),
    "whole groups, then part": ({"filters": [("id", "<", 130)]}, range(130)),
    "no match": ({"filters": [("tenant", "==", 2), ("id", "==", 3)]}, []),
    "slice": ({"rows": slice(55, 130)}, range(55, 130)),
    "reversed": ({"rows": slice(200, 20, -7)}, range(200, 20, -7)),
    "reordered": ({"rows": [130, 7, 7, 239, 8]}, [130, 7, 7, 239, 8]),
    "reordered and filtered": ({"rows": [133, 7, 8, 3], "filters": [("tenant", "==", 3)]}, [133, 8, 3]),
}
LAYOUTS = {
    "dictionary": {},
    "plain": {"use_dictionary": False, "compression": "none"},
    "fallback": {"dictionary_pagesize_limit": 60, "data_page_size": 100, "write_batch_size": 8},
    "indexed pages": {"data_page_size": 1, "write_batch_size": 16, "write_page_index": True},
    "delta": {
        "use_dictionary": False,
        "column_encoding": {"long": "DELTA_BYTE_ARRAY", "list.list.element": "DELTA_LENGTH_BYTE_ARRAY"},
    },
}
LABELLED = ["long", "short", "fixed", "number", "list.list.element", "struct.text"]


def table_of(kept):
    """Every value of a row that is not kept holds `SECRET`."""
    short = [f"{'public' if row in kept else 'SECRET'}{row % 100:02}" for row in range(ROWS)]
    long = [None if row % 11 == 0 else f"{text} and more than a view holds" for row, text in enumerate(short)]
    return pa.table(
        {
            "id": range(ROWS),
            "tenant": np.arange(ROWS) % 5,
            "long": [text or f"{short[row]}, too" for row, text in enumerate(long)],
            "nullable": long,
            "short": short,
            "fixed": pa.array([text.encode() for text in short], pa.binary(8)),
            "number": np.array(short, "S8").view(np.int64),
            "list": [text and [text, None, text[:8]] for text in long],
            "struct": [{"text": text} for text in long],
            "map": pa.array([text and [(text, text)] for text in long], pa.map_(pa.string(), pa.string())),
        }
    )


def held(vector):
    """The bytes of all the arrays that a vector has."""
    members = [getattr(vector, name, None) for name in ("values", "validity", "offsets")]
    arrays = [array.tobytes() for array in [*members, *getattr(vector, "buffers", ())] if array is not None]
    below = [getattr(vector, name) for name in ("items", "dictionary") if hasattr(vector, name)]
    return b"".join([*arrays, *map(held, [*below, *getattr(vector, "fields", ())])])


def ipc(table):
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return sink.getvalue().to_pybytes()


def leaks(table, secret=SECRET):
    """The places that hold the secret."""
    places = {f"column {name}": held(table[name]) for name in table.column_names}
    places |= {"index": b"".join(map(held, table.saved_index.columns)), "pickle": pickle.dumps(table)}
    places |= {"capsule": ipc(pa.table(table)), "to_arrow": ipc(table.to_arrow())}
    return [place for place, data in places.items() if secret in data]


@pytest.fixture(params=PICKS)
def pick(request):
    options, rows = PICKS[request.param]
    return table_of(rows), options, list(rows)


@pytest.mark.parametrize("read_dictionary", [None, LABELLED], ids=["values", "labels"])
@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_a_table_holds_no_dropped_row(pick, layout, read_dictionary):
    whole, options, rows = pick
    data = write(whole, row_group_size=GROUP_ROWS, **layout)
    table = pv.read_table(data, read_dictionary=read_dictionary, **options)
    assert table.to_pylist() == whole.take(pa.array(rows, pa.int64())).to_pylist()
    assert leaks(table) == []


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("layout", ["dictionary", "fallback"])
def test_a_stream_holds_no_dropped_row_outside_a_stable_dictionary(pick, layout, mode):
    whole, options, rows = pick
    data = write(whole, row_group_size=GROUP_ROWS, **LAYOUTS[layout])
    options = {"dictionary_mode": mode, "read_dictionary": None if mode == "stable" else LABELLED, **options}
    batches = list(pv.iter_batches(data, 50, **options))
    assert [row for batch in batches for row in batch["id"].to_pylist()] == rows
    assert [place for batch in batches for place in leaks(batch)] == []
    assert SECRET not in ipc(pa.table(pv.iter_batches(data, 50, **options)))


@pytest.mark.parametrize("mode", MODES)
def test_a_refilled_vector_holds_no_dropped_row_outside_a_stable_dictionary(pick, mode):
    whole, options, rows = pick
    labelled = None if mode == "stable" else LABELLED
    with vz.ParquetVectorizedRecordReader() as reader:
        data = write(whole, row_group_size=GROUP_ROWS)
        reader.initialize(data, dictionary_mode=mode, read_dictionary=labelled, **options)
        nested = [field for field in reader.schema if field.type.is_nested]
        for descriptor in [*reader.schema.columns, *nested]:
            vector, total = vz.allocate_vector(descriptor, 50), 0
            while count := reader.read_vector(descriptor, vector):
                total += count
                sent = pickle.dumps(vector) + ipc(pa.table({"a": pa.array(vector)}))
                assert SECRET not in held(vector) + sent, descriptor
            assert total == len(rows)


@pytest.mark.parametrize("read_dictionary", [None, ["tenant"]], ids=["values", "labels"])
@pytest.mark.parametrize(
    "options",
    [
        {"filters": [("tenant", ">", "a")]},
        {"filters": [("id", "in", [4, 5])]},
        {"filters": [("id", "==", 5)]},
        {"filters": [("id", "==", -1)]},
        {"rows": slice(4, 6)},
        {"rows": [5, 4]},
    ],
    ids=str,
)
def test_the_keys_of_dropped_files_are_in_no_result(tmp_path, options, read_dictionary):
    for number, tenant in enumerate(["SECRET, and long enough", "SECRET", "public, and long enough"]):
        (tmp_path / f"tenant={tenant}").mkdir()
        pq.write_table(pa.table({"id": [2 * number, 2 * number + 1]}), tmp_path / f"tenant={tenant}" / "0")
    options = {"read_dictionary": read_dictionary, **options}
    assert leaks(pv.read_table(tmp_path, **options)) == []
    for mode in MODES[1:] if read_dictionary else MODES:
        assert not any(map(leaks, pv.iter_batches(tmp_path, dictionary_mode=mode, **options)))
    if options.get("rows") != [5, 4]:
        assert not any(leaks(pv.read_table(split)) for split in pv.plan_splits(tmp_path, **options))


def test_files_that_differ_hold_no_dropped_row(pick):
    whole, options, rows = pick
    later = whole.slice(120).drop_columns("nullable")
    later = later.set_column(3, "short", later["short"].cast(pa.binary()))
    table = pv.read_table([write(whole.slice(0, 120)), write(later)], read_dictionary=["long"], **options)
    assert table["id"].to_pylist() == rows
    assert leaks(table) == []


def test_the_saved_index_and_the_frames_hold_no_dropped_row(pick):
    whole, options, rows = pick
    frame = whole.select(["id", "tenant", "long", "nullable"]).to_pandas().set_index("long")
    table = pv.read_table(write(pa.table(frame), row_group_size=GROUP_ROWS), columns=["nullable"], **options)
    assert table.to_pandas().index.tolist() == frame.index[rows].tolist()
    assert leaks(table) == []
    assert SECRET not in pickle.dumps(table.to_pandas()) + table.to_polars().write_ipc(None).getvalue()


def test_a_vocabulary_keeps_its_own_labels_and_no_others():
    data = write(table_of([3]))
    table = pv.read_table(data, columns=["short"], rows=[3], read_dictionary={"short": ["given"]})
    assert table["short"].dictionary.to_pylist() == ["given", "public03"]
    assert leaks(table) == []


def test_a_saved_categorical_keeps_its_labels_and_the_other_columns_do_not():
    whole = table_of([3])
    whole = whole.append_column("category", pa.array(["unused", "used"] * (ROWS // 2)).dictionary_encode())
    table = pv.read_table(write(whole), rows=[3], read_dictionary=["long"])
    assert table["category"].dictionary.to_pylist() == ["unused", "used"]
    assert leaks(table) == []


@pytest.mark.parametrize("mode", MODES[1:])
def test_a_pickled_refilled_vector_holds_only_its_own_rows(mode):
    with vz.ParquetVectorizedRecordReader() as reader:
        reader.initialize(write(table_of(range(10))), dictionary_mode=mode, read_dictionary=LABELLED)
        for column in reader.schema.columns:
            vector = vz.allocate_vector(column, 10)
            assert reader.read_vector(column, vector) == 10
            assert SECRET not in pickle.dumps(vector), column


def test_a_passing_dictionary_entry_of_a_dropped_row_stays_out_of_the_result():
    notes = [None if row % 7 == 0 else f"note {row:04} of more than twelve bytes" for row in range(900)]
    data = write(pa.table({"id": range(900), "note": notes}))
    table = pv.read_table(data, filters=[("id", "<", 3), ("note", ">", "a")])
    assert table["note"].to_pylist() == notes[1:3]
    assert sum(map(len, table["note"].buffers)) == len(notes[1] + notes[2])


def test_the_dictionary_of_a_wanted_row_group_leaves_out_the_text_of_other_row_groups():
    """pyarrow writes all of an array's labels to each row group."""
    labels = pa.array(["public, and longer than a view"] * 4 + ["SECRET, and longer than a view"] * 4)
    table = pa.table({"tenant": [1] * 4 + [2] * 4, "x": labels.dictionary_encode()})
    data = write(table, row_group_size=4, store_schema=False)
    read = pv.read_table(data, filters=[("tenant", "==", 1)])
    assert read["x"].to_pylist() == labels[:4].to_pylist()
    assert b"SECRET" not in b"".join([pickle.dumps(read), *map(bytes, read["x"].buffers)])


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_wanted_text_of_any_length_is_copied_without_its_neighbours(layout):
    wanted = [f"{length:0{length}}" for length in [*range(13, 80), *range(80, 12, -1)]]
    texts = [text for value in wanted for text in (value, "SECRET" * 12)]
    data = write(pa.table({"long": texts, "list": [[text] for text in texts]}), **layout)
    table = pv.read_table(data, rows=slice(0, None, 2))
    assert table.to_pylist() == [{"long": text, "list": [text]} for text in wanted]
    assert leaks(table) == []
