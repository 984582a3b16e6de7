"""Which labels leave the process with some rows, and what that costs."""

import copy
import io
import pickle
import tracemalloc

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import parquet_vec as pv
from tests.support.versions import needs
from tests.support.writers import write

ROWS = 120
OURS = [("tenant", "==", 1)]
TEXT = [f"{'public' if row % 3 == 1 else 'SECRET'}{row % 50:02} and a long tail" for row in range(ROWS)]
TABLE = pa.table(
    {
        "tenant": np.arange(ROWS) % 3,
        "text": [text if row % 7 else None for row, text in enumerate(TEXT)],
        "number": np.array(TEXT, "S8").view(np.int64),
        "fixed": pa.array([text[:8].encode() for text in TEXT], pa.binary(8)),
        "nested": [{"items": [text, None]} for text in TEXT],
    }
)
LABELLED = {"read_dictionary": ["text", "number", "fixed", "nested.items.list.element"]}
DATA = write(TABLE, row_group_size=50)
OUR_ROWS = list(range(1, ROWS, 3))


def ipc(source):
    reader = pa.RecordBatchReader.from_stream(source)
    with pa.ipc.new_stream(sink := io.BytesIO(), reader.schema) as writer:
        for batch in reader:
            writer.write_batch(batch)
    return sink.getvalue()


def sent(table):
    """The bytes of every way out."""
    frames = pickle.dumps(table.to_pandas()) + table.to_polars().write_ipc(None).getvalue()
    return pickle.dumps((table, np.asarray(table, object))) + ipc(table) + ipc(table.to_arrow()) + frames


def unpickled(value):
    return pickle.loads(pickle.dumps(value))


READS = {
    "stream": lambda: pv.iter_batches(DATA, 16, filters=OURS, **LABELLED),
    "rows": lambda: pv.iter_batches(DATA, 16, rows=OUR_ROWS, **LABELLED),
    "reordered rows": lambda: pv.iter_batches(DATA, 16, rows=OUR_ROWS[::-1], **LABELLED),
    "head": lambda: [pv.dataset(DATA, filters=OURS, **LABELLED).head(ROWS)],
    "slice": lambda: [pv.read_table(DATA, **LABELLED)[1::3]],
    "take": lambda: [pv.read_table(DATA, **LABELLED).take(OUR_ROWS)],
    "splits": lambda: pv.iter_batches(pv.plan_splits(DATA, filters=OURS, **LABELLED), 16),
    "loader": lambda: pv.Loader(DATA, 16, filters=OURS, **LABELLED),
}


@needs(polars=2)  # Polars 1.20 cannot write a struct of lists of categoricals, even its own.
@pytest.mark.parametrize("read", READS)
def test_no_label_of_a_dropped_row_leaves(read):
    rows = []
    for batch in READS[read]():
        loaded = unpickled(batch)
        assert b"SECRET" not in sent(batch) + sent(loaded)
        assert loaded == batch
        assert loaded.to_pandas()["number"].tolist() == batch["number"].to_pylist()
        assert loaded.to_polars().to_dicts() == loaded.to_arrow().to_pylist() == batch.to_pylist()
        rows += batch.to_arrow().to_pylist()
    assert sorted(rows, key=repr) == sorted(TABLE.take(OUR_ROWS).to_pylist(), key=repr)


@pytest.mark.parametrize("text", [pa.dictionary(pa.int32(), pa.string()), pa.string_view()], ids=str)
def test_no_label_of_a_dropped_row_is_in_a_requested_layout(text):
    reader = pv.iter_batches(DATA, 16, columns=["text"], filters=OURS, read_dictionary=["text"])
    written = ipc(pa.RecordBatchReader.from_stream(reader, pa.schema({"text": text})))
    assert b"public" in written
    assert b"SECRET" not in written


def test_a_type_does_not_make_a_column_a_saved_categorical():
    plain = TABLE.select(["tenant", "text"])
    saved = pa.table({"tenant": [1], "text": pa.array(["public"]).dictionary_encode()})
    files = [write(saved)] * 20 + [write(plain)]
    reads = [
        (write(plain), {"schema": {"text": saved["text"].type}}),
        (files, {}),
        (files, {"schema": saved.schema}),
    ]
    for source, options in reads:
        batches = pv.iter_batches(source, 30, filters=OURS, **options)
        for table in [pv.read_table(source, filters=OURS, **options), *batches]:
            assert b"SECRET" not in sent(table)


def test_a_pickle_keeps_the_codes_and_blanks_the_other_labels():
    data = write(pa.table({"text": ["a", "b", None, "", "c"], "number": [5, 6, None, 0, 7]}))
    loaded = unpickled(pv.read_table(data, read_dictionary=["text", "number"])[1:4])
    for table in (loaded, unpickled(loaded)):
        assert [column.to_codes().tolist() for column in table] == [[1, -1, 2]] * 2
        assert [column.dictionary.to_pylist() for column in table] == [["", "b", "", ""], [0, 6, 0, 0]]
        assert [list(column.cat.categories) for _, column in table.to_pandas().items()] == [["b", ""], [6, 0]]
    assert unpickled(loaded[2:])["text"].dictionary.to_pylist() == [""] * 4
    assert unpickled(loaded[1:2]).to_polars().rows() == [(None, None)]


@pytest.mark.parametrize("duplicate", [lambda vector: vector, copy.copy, copy.deepcopy])
def test_inside_the_process_the_codes_are_those_of_the_whole_source(duplicate):
    batch = next(pv.iter_batches(DATA, 5, filters=OURS, **LABELLED))
    labels = list(dict.fromkeys(filter(None, TABLE["text"].to_pylist()[:50])))
    vector = duplicate(batch["text"])
    assert vector.dictionary.to_pylist()[: len(labels)] == labels
    assert vector.codes[0] == labels.index(TEXT[1])
    assert b"SECRET" not in pickle.dumps(vector)


def test_a_pickled_loader_dataset_or_split_holds_no_label(tmp_path):
    pq.write_table(TABLE, tmp_path / "f", row_group_size=50, write_statistics=False)
    dataset = pv.dataset(tmp_path / "f", filters=OURS, **LABELLED)
    loader, splits = pv.Loader(dataset, 16), dataset.plan_splits()
    for source in (loader, dataset.iter_batches(), pv.iter_batches(splits)):
        list(source)
    assert b"SECRET" not in pickle.dumps((dataset, loader, splits))
    with pytest.raises(TypeError, match="pickle"):
        pickle.dumps(dataset.iter_batches())


@pytest.mark.parametrize("mode", ["stable", "per_batch"])
@pytest.mark.parametrize("is_categorical", [False, True])
def test_a_batch_costs_what_its_rows_do_however_many_labels_its_chunk_has(is_categorical, mode):
    labels = pa.array(np.arange(200_000)).cast(pa.string())
    table = pa.table({"a": labels.dictionary_encode() if is_categorical else labels})
    data = write(table, dictionary_pagesize_limit=1 << 30)
    with pv.iter_batches(data, 100, read_dictionary=["a"], dictionary_mode=mode, threads=1) as reader:
        batch = next(reader)
    assert batch["a"].dictionary.size == len(labels)

    def send_on():
        loaded = unpickled(batch)
        return len(sent(batch)), len(sent(loaded)), loaded.to_pylist(), repr(loaded)

    assert max(send_on()[:2]) < 50_000
    tracemalloc.start()
    try:
        send_on()
        assert tracemalloc.get_traced_memory()[1] < len(labels)
    finally:
        tracemalloc.stop()


def test_a_struct_that_gains_fields_keeps_only_its_saved_categories():
    def file(**fields):
        return write(pa.table({"s": pa.StructArray.from_arrays(list(fields.values()), list(fields))}))

    secret, kept = pa.array(["public", "SECRET"]), pa.array(["used", "unused"]).dictionary_encode()
    files = [file(mixed=secret.take([0, 0]).dictionary_encode()), file(kept=kept, mixed=secret)]
    table = pv.read_table(files, rows=[0, 2])
    assert b"SECRET" not in sent(table)
    assert pa.array(table["s"]["kept"]).dictionary.to_pylist() == ["used", "unused"]
