"""The length of a stream, which progress bars ask for."""

import pyarrow as pa
import pytest

import parquet_vec as pv
from tests.support.writers import write

DATA = write({"n": range(25), "city": ["Oslo"] * 25}, row_group_size=10)


@pytest.mark.parametrize("mode", ["stable", "per_batch", "aligned"])
@pytest.mark.parametrize("dictionaries", [None, ["city"]])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"columns": ["n"]},
        {"columns": []},
        {"rows": slice(9, 22, 2)},
        {"rows": [24, 0, 0, 11, 3]},
        {"rows": []},
        {"row_groups": [2, 0]},
    ],
    ids=str,
)
def test_the_length_is_the_number_of_batches_that_are_left(mode, dictionaries, options):
    stream = pv.iter_batches(DATA, 4, dictionary_mode=mode, read_dictionary=dictionaries, **options)
    total = len(stream)
    assert [len(stream) for _ in stream] == list(reversed(range(total)))
    assert stream


def test_batches_go_on_from_one_file_to_the_next():
    assert len(pv.iter_batches([DATA, DATA], 10)) == 5


def test_a_filtered_stream_has_no_length_but_is_true_and_can_be_listed():
    stream = pv.iter_batches(DATA, 4, filters=[("n", "<", 5)])
    with pytest.raises(TypeError, match="not known"):
        len(stream)
    assert stream
    assert list(map(len, list(stream))) == [4, 1]


def test_a_stream_that_opens_its_files_late_gives_no_wrong_length():
    stream = pv.iter_batches([DATA] * 300, 1000, schema=pa.schema({"n": pa.int64()}))
    with pytest.raises(TypeError, match="not known"):
        len(stream)
