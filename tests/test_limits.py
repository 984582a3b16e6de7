"""`Limits`: false claims are refused quickly, and honest large files read."""

import json
import struct

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import parquet_vec as pv
from tests.support.builder import Chunk, column_file, group, leaf, list_of, text
from tests.support.encoders import rle_run
from tests.support.pages import DictionaryPage, Page, dictionary_pages
from tests.support.processes import run_python
from tests.support.writers import write

MOST = 2**31 - 1


def with_footer(footer, length=None):
    return b"PAR1" + footer + struct.pack("<I", length or len(footer)) + b"PAR1"


def claiming_rows(rows, page):
    return column_file(leaf(), Chunk([page], meta={"num_values": rows}), row_group={"num_rows": rows})


def nested(depth):
    node = leaf()
    for _ in range(depth):
        node = group("g", [node])
    return column_file(node, [Page([1])])


FALSE_CLAIMS = {
    "footer": with_footer(b"\0", 2**32 - 1),
    "list in the footer": with_footer(b"\x29\xfc\xff\xff\xff\xff\x07"),
    "string in the footer": with_footer(b"\x68\xff\xff\xff\xff\x07"),
    "depth of thrift": with_footer(b"\xfc" * 100_000),
    "depth of the schema": column_file(
        leaf(), footer={"schema": [{"name": "g", "num_children": 1}] * 5000 + [leaf().element]}
    ),
    "stored page": column_file(leaf(), [Page([1], header={"compressed_page_size": MOST})]),
    **{
        f"{codec} page": column_file(
            text(), Chunk([Page(["a"], header={"uncompressed_page_size": MOST})], codec)
        )
        for codec in ("SNAPPY", "GZIP", "BROTLI", "ZSTD", "LZ4", "LZ4_RAW")
    },
    "dictionary": column_file(
        text(), [DictionaryPage(["a"], inner={"num_values": MOST}), Page([0], "RLE_DICTIONARY")]
    ),
    "fixed length": column_file(leaf("x", "FIXED_LEN_BYTE_ARRAY", type_length=MOST), [Page([b"a"] * 100)]),
    "list items": column_file(
        list_of("x", leaf()), Chunk([Page([1], definition=[2], repetition=[0])], meta={"num_values": 2**40})
    ),
    "values of a page": claiming_rows(MOST, Page([1], inner={"num_values": MOST})),
    **{f"2**{power} rows": claiming_rows(2**power, Page([1])) for power in (28, 31, 35, 61, 62)},
}

_READ_WITHIN_6_GB = """
    import json, resource, sys, time
    from pathlib import Path
    import parquet_vec as pv

    def outcome(read, path):
        started = time.process_time()
        try:
            read(path)
        except pv.ParquetError as error:
            return error.file == str(path), time.process_time() - started
        return False, 0

    resource.setrlimit(resource.RLIMIT_AS, (6 * 10**9,) * 2)
    reads = [
        pv.read_table,
        lambda path: list(pv.iter_batches(path)),
        lambda path: pv.read_table(path, rows=slice(None, None, -1)),
        lambda path: pv.read_table(path, filters=[("x", "is not", None)]),
    ]
    for _ in range(2):  # the first round may compile kernels
        paths = Path(sys.argv[1]).iterdir()
        outcomes = {path.name: [outcome(read, path) for read in reads] for path in paths}
    print(json.dumps(outcomes))
"""


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("claims")
    for number, data in enumerate(FALSE_CLAIMS.values()):
        (folder / str(number)).write_bytes(data)
    found = json.loads(run_python(_READ_WITHIN_6_GB, folder))
    return {name: found[str(number)] for number, name in enumerate(FALSE_CLAIMS)}


@pytest.mark.parametrize("claim", FALSE_CLAIMS)
def test_a_tiny_file_with_a_huge_claim_is_refused_within_a_second_and_6_gb(outcomes, claim):
    for is_refused_by_name, seconds in outcomes[claim]:
        assert is_refused_by_name
        assert seconds < 1


@pytest.mark.parametrize(
    ("limit", "too_low", "enough", "data"),
    [
        ("footer_bytes", 1000, 2000, column_file(leaf(), [Page([1])], footer={"created_by": "x" * 1000})),
        ("page_bytes", 3999, 4000, column_file(leaf(), Chunk([Page([0] * 1000)], "ZSTD"))),
        ("nesting_depth", 4, 5, nested(5)),
        ("result_bytes", 20_000, 200_000, column_file(leaf(), dictionary_pages([7], [0] * 10_000))),
        ("dictionary_bytes", 1000, 10_000, column_file(text(), [Page([f"{n:020}" for n in range(100)])])),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_each_limit_refuses_by_its_name_and_can_be_raised(limit, too_low, enough, data):
    def rows(value):
        options = {"read_dictionary": ["x"]} if limit == "dictionary_bytes" else {}
        return sum(map(len, pv.iter_batches(data, limits=pv.Limits(**{limit: value}), **options)))

    with pytest.raises(pv.LimitExceededError, match=rf"<buffer>.*Limits\.{limit}"):
        rows(too_low)
    assert rows(enough) == pq.read_metadata(pa.BufferReader(data)).num_rows


def test_a_table_past_the_result_limit_still_streams(tmp_path):
    pq.write_table(pa.table({"x": np.arange(4_000_000)}), path := tmp_path / "large.parquet")
    limits = pv.Limits(result_bytes=16 << 20)
    with pytest.raises(pv.LimitExceededError, match='column "x"'):
        pv.read_table(path, limits=limits)
    assert sum(batch["x"].values.sum() for batch in pv.iter_batches(path, limits=limits)) == sum(
        range(4_000_000)
    )


@pytest.mark.parametrize("threads", [1, 64])
@pytest.mark.parametrize("columns", [1, 6])
def test_memory_that_was_reserved_on_a_guess_does_not_count_towards_the_result_limit(threads, columns):
    rows, length = 120_000 // columns, 60
    values = pa.array([f"{number:0{length}}" for number in range(rows)])
    table = pa.table({f"x{number}": values for number in range(columns)})
    data = write(table, use_dictionary=False, compression="zstd", max_rows_per_page=2500)
    size = columns * rows * (16 + 4 + length)  # a view, and the value as its page has it

    result = pv.read_table(data, threads=threads, limits=pv.Limits(result_bytes=size * 103 // 100))
    assert result.to_pydict() == table.to_pydict()
    with pytest.raises(pv.LimitExceededError, match="result_bytes"):
        pv.read_table(data, threads=threads, limits=pv.Limits(result_bytes=size * 90 // 100))


def test_the_deepest_schema_that_the_default_allows_reads():
    value = pv.read_table(nested(100))["g"][0]
    for _ in range(99):
        value = value["g"]
    assert value == {"x": 1}


def test_a_few_bytes_that_honestly_hold_fifty_million_rows_read():
    rows = 50_000_000
    page = Page([0], "RLE_DICTIONARY", body=b"\x01" + rle_run(0, rows, 1), inner={"num_values": rows})
    chunk = Chunk([DictionaryPage([7]), page], meta={"num_values": rows})
    data = column_file(leaf(), chunk, row_group={"num_rows": rows})
    assert pv.read_table(data)["x"].values.sum() == 7 * rows
    assert pv.read_table(data, rows=[rows - 1])["x"].to_pylist() == [7]


def test_a_page_that_shrinks_ten_thousandfold_reads():
    value = bytes(100 << 20)
    data = column_file(leaf("x", "BYTE_ARRAY"), Chunk([Page([value])], "ZSTD"))
    assert len(data) * 10_000 < len(value)
    assert pv.read_table(data)["x"].to_pylist() == [value]


def test_a_footer_of_a_hundred_megabytes_reads():
    entry = {"key": "notes", "value": bytes(100 << 20)}
    file = pv.ParquetFile(column_file(leaf(), [Page([1])], footer={"key_value_metadata": [entry]}))
    assert file.metadata.metadata[b"notes"] == entry["value"]
    assert file.read().to_pydict() == {"x": [1]}


def test_room_for_unwanted_list_items_does_not_add_up_to_the_limit():
    lists = pa.FixedSizeListArray.from_arrays(np.arange(10_000_000, dtype=np.int32) % 1000, 1000)
    data, limits = write({"x": lists}), pv.Limits(result_bytes=40 << 20)
    table = pv.read_table(data, rows=range(0, 10_000, 50), limits=limits)
    assert table["x"].to_numpy().tolist() == [list(range(1000))] * 200


@pytest.mark.slow
def test_over_two_gigabytes_of_text_in_one_column():
    value, rows = "x" * 2**20, 2100
    array = pa.DictionaryArray.from_arrays(np.zeros(100, np.int32), [value]).cast(pa.string())
    data = write(
        {"x": pa.chunked_array([array] * (rows // 100))},
        use_dictionary=False,
        compression="zstd",
        write_batch_size=8,
        row_group_size=700,
    )
    vector = pv.read_table(data)["x"]
    assert len(vector) == rows
    assert all(vector[row] == value for row in range(0, rows, 99))
