"""The values of large plain pages go from a file on disk straight to the result."""

import os

import numpy as np
import pyarrow as pa
import pytest

import parquet_vec as pv
from parquet_vec.column.ranges import ByteRanges
from tests.fuzz.guards import guarded_memory
from tests.support.writers import write

ROWS = 50_000
NUMBERS = np.random.default_rng(0).integers(0, 1 << 62, ROWS)
TABLE = pa.table(
    {
        "number": NUMBERS,
        "nullable": pa.array(NUMBERS, mask=NUMBERS % 9 == 0),
        "text": pa.array(NUMBERS, mask=NUMBERS % 7 == 0).cast(pa.string()),
        "lists": pa.ListArray.from_arrays(np.arange(ROWS + 1) // 2 * 2, NUMBERS),
    }
)


@pytest.fixture
def ranges_with_holes(monkeypatch):
    found, read_holes = [], ByteRanges.read_holes
    monkeypatch.setattr(
        ByteRanges, "read_holes", lambda own, *rest: found.append(1) or read_holes(own, *rest)
    )
    return found


@pytest.mark.parametrize("name", TABLE.column_names)
@pytest.mark.parametrize("version", ["1.0", "2.0"])
@pytest.mark.parametrize("options", [{"use_dictionary": False}, {"dictionary_pagesize_limit": 20_000}])
def test_the_values_are_right_and_hardly_a_byte_is_read_twice(
    tmp_path, ranges_with_holes, name, version, options
):
    data = write(TABLE.select([name]), compression="none", data_page_version=version, **options)
    (path := tmp_path / "file").write_bytes(data)
    with guarded_memory(0xA5, at_end=True), pv.ParquetFile(path) as file:
        table = file.read(threads=1)
    assert ranges_with_holes
    assert table.to_arrow()[name].cast(TABLE[name].type) == TABLE[name]
    assert 0.9 * len(data) < table.stats.bytes_read < 1.1 * len(data)


def test_a_file_that_is_cut_short_before_its_holes_are_read_gives_an_error(tmp_path, monkeypatch):
    (path := tmp_path / "file").write_bytes(
        write(TABLE.select(["number"]), compression="none", use_dictionary=False)
    )
    read_holes = ByteRanges.read_holes
    monkeypatch.setattr(
        ByteRanges, "read_holes", lambda *given: os.truncate(path, 1000) or read_holes(*given)
    )
    with pytest.raises(pv.CorruptFileError, match="has changed"):
        pv.read_table(path, threads=1)
