"""A stream gives the batches before a fault, and blames the place that a table read does."""

import io
from concurrent.futures import CancelledError

import numpy as np
import pytest

import parquet_vec as pv
from tests.support.builder import Chunk, column_file, leaf, list_of
from tests.support.encoders import length_prefixed, rle_run
from tests.support.pages import Page
from tests.support.writers import write

LIST = list_of("x", leaf("element"))
PAIRS = [Page([1, 2] * 50, definition=[2, 2] * 50, repetition=[0, 1] * 50)]
SMALL = pv.Limits(result_bytes=4 << 20)


def batches_before_error(source, batch_size, **options):
    batches = []
    with pytest.raises(pv.ParquetError) as raised:
        batches.extend(pv.iter_batches(source, batch_size, **options))
    return len(batches), raised.value


@pytest.mark.parametrize("threads", [1, 3])
def test_a_source_whose_read_is_cancelled_does_not_pass_for_the_end(threads):
    class Cancelling(io.BytesIO):
        def read(self, *size):
            self._check()
            return super().read(*size)

        def readinto(self, target):
            self._check()
            return super().readinto(target)

        def _check(self):
            if 12 << 20 < self.tell() < 16 << 20:
                raise CancelledError

    file = Cancelling(write({"x": np.arange(3_000_000)}, use_dictionary=False, compression="none"))
    with pytest.raises(CancelledError):
        list(pv.iter_batches(file, threads=threads))


@pytest.mark.parametrize(
    "damage", [{"header": {"compressed_page_size": lambda size: size - 2}}, {"inner": {"num_values": 60}}]
)
def test_an_error_names_the_damaged_page_and_not_a_later_one_that_it_upsets(damage):
    pages = [Page(range(50), crc=True, **(damage if number == 1 else {})) for number in range(4)]
    data = column_file(leaf(), Chunk(pages, "SNAPPY"))
    assert batches_before_error(data, 50)[1].page == 1
    with pytest.raises(pv.CorruptFileError) as raised:
        pv.read_table(data)
    assert raised.value.page == 1


def test_a_stream_gives_the_batches_before_a_chunk_that_passes_the_limit():
    levels = length_prefixed(rle_run(0, 1 << 30, 1))
    nulls = Page([None], levels=levels, inner={"num_values": 1 << 30})
    chunks = [[Page([1] * 50)]] * 3 + [Chunk([nulls] * 64, meta={"num_values": 1 << 36})]  # too many portions
    footer = {"row_groups": lambda groups: [*groups[:3], groups[3] | {"num_rows": 1 << 36}]}
    data = column_file(leaf("x", "INT32", "optional"), *chunks, footer=footer)
    count, error = batches_before_error(data, 50, limits=SMALL)
    assert (count, error.row_group) == (3, 3)


def test_a_page_that_passes_the_limit_is_named():
    large = Chunk([Page([b"a"] * 20, header={"uncompressed_page_size": 1 << 23})], "SNAPPY")
    data = column_file(leaf("x", "BYTE_ARRAY"), *[[Page([b"a"] * 20)]] * 3, large)
    count, error = batches_before_error(data, 20, limits=SMALL)
    assert (count, error.row_group, error.column) == (3, 3, "x")


def test_levels_that_contradict_each_other_name_their_file_and_row_group(tmp_path):
    damaged = [Page([1], definition=[1, 2], repetition=[0, 1])]
    (tmp_path / "a.parquet").write_bytes(column_file(LIST, PAIRS, PAIRS))
    (tmp_path / "b.parquet").write_bytes(column_file(LIST, PAIRS, damaged, PAIRS))
    with pytest.raises(pv.CorruptFileError) as raised:
        pv.read_table(tmp_path)
    for error in raised.value, batches_before_error(tmp_path, 50)[1]:
        assert (error.file, error.row_group, error.column) == (str(tmp_path / "b.parquet"), 1, "x")


def test_an_error_while_finding_the_unit_of_int96_names_the_file():
    nulls = Page([None], levels=length_prefixed(rle_run(0, 1 << 30, 1)), inner={"num_values": 1 << 30})
    chunk = Chunk([nulls], meta={"num_values": 1 << 30})
    data = column_file(leaf("x", "INT96", "optional"), chunk, row_group={"num_rows": 1 << 30})
    with pytest.raises(pv.LimitExceededError) as raised:
        list(pv.iter_batches(data, limits=SMALL))
    assert raised.value.file == "<buffer>"
