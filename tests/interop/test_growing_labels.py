"""What a stream's batches hand over grows with their rows, not with the labels seen before them."""

import io

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import parquet_vec as pv
from tests.support.handover import write

GROUPS, ROWS = 6, 30_000
LABELS = {
    "to_arrow": lambda reader: [batch.to_arrow()["a"].chunk(0) for batch in reader],
    "to_pandas": lambda reader: [pa.array(batch.to_pandas()["a"]) for batch in reader],
    "batch": lambda reader: [pa.table(batch)["a"].chunk(0) for batch in reader],
    "reader": lambda reader: pa.table(reader)["a"].chunks,
}


@pytest.mark.parametrize("way", LABELS)
def test_new_labels_in_each_row_group_are_not_handed_over_again_and_again(way):
    texts = [f"label {number}" if number % 7 else None for number in range(GROUPS * ROWS)]
    groups = [pa.array(texts[n : n + ROWS]).dictionary_encode() for n in range(0, len(texts), ROWS)]
    with pq.ParquetWriter(sink := io.BytesIO(), pa.schema({"a": groups[0].type})) as writer:
        for group in groups:
            writer.write_table(pa.table({"a": group}))
    chunks = LABELS[way](pv.iter_batches(sink.getvalue(), ROWS))
    assert [text for chunk in chunks for text in chunk.to_pylist()] == texts
    assert max(len(chunk.dictionary) for chunk in chunks) <= 65_536


@pytest.mark.parametrize("way", LABELS)
def test_labels_that_every_row_group_has_are_all_handed_over(way):
    labels = [str(number) for number in range(5000)]
    data = write(pa.DictionaryArray.from_arrays(pa.array(range(6), "int32"), labels), row_group_size=2)
    assert [chunk.dictionary.to_pylist() for chunk in LABELS[way](pv.iter_batches(data, 3))] == [labels] * 2
