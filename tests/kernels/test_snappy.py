"""The Snappy kernel gives cramjam's bytes and verdicts, in any lane, and stays inside its memory."""

from __future__ import annotations

import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from parquet_vec.kernels.runtime.jit import Output, kernel
from parquet_vec.kernels.runtime.memory import PADDING
from parquet_vec.kernels.snappy.decoder import decompress
from parquet_vec.kernels.snappy.lanes import LANE_BYTES, SOURCE, SOURCE_END, TARGET, TARGET_END
from parquet_vec.kernels.snappy.pieces import MOST_PIECES, cut_into_pieces
from parquet_vec.kernels.snappy.tags import tag_table
from parquet_vec.kernels.text.views import address_of
from tests.fuzz.anatomy import Anatomy
from tests.fuzz.snappy_cases import (
    COMPRESSORS,
    CONTENTS,
    check,
    copy,
    crafted,
    damaged,
    decode,
    expected,
    literal,
    snappy_case,
)
from tests.support.encoders import varint
from tests.support.versions import needs
from tests.support.writers import write_duckdb

BLOCK = 1 << 16
NOISE = random.Random(0).randbytes(BLOCK + 10)
each_compressor = pytest.mark.parametrize("compress", COMPRESSORS.values(), ids=COMPRESSORS)
needs_exact_oracle = needs(cramjam=(2, 15))  # an older one misjudges some crafted streams
each_lane_count = pytest.mark.parametrize("lanes", [1, 2, 3, 4])


def verdict(pages):
    """The verdict on a batch, checked against cramjam with a guard page on either side."""
    first = check(pages, True, 0xFF)
    assert check(pages, False, 0x00) == first
    return first


def content(kind, size):
    return CONTENTS[kind](random.Random(size), size)[:size]


def test_no_jobs_are_sound():
    assert decompress(b"") == -1


@each_compressor
@pytest.mark.parametrize("kind", CONTENTS)
def test_pages_of_every_small_size_and_some_large_ones_come_back(kind, compress):
    data = content(kind, 300_000)
    sizes = [*range(200), 5000, BLOCK - 1, BLOCK, BLOCK + 1, 3 * BLOCK, 300_000]
    pages = [(compress(data[:size]), size) for size in sizes]
    for at_end in (True, False):
        assert decode(pages, at_end, 0xA5) == (-1, [data[:size] for size in sizes])
        for page in pages:
            assert decode([page], at_end, 0xA5) == (-1, [data[: page[1]]])


@given(st.lists(st.lists(st.tuples(st.binary(max_size=70), st.integers(1, 40))), max_size=9))
def test_any_batch_comes_back(batch):
    contents = [b"".join(part * times for part, times in parts) for parts in batch]
    pages = [(COMPRESSORS["pyarrow"](data), len(data)) for data in contents]
    assert decode(pages, True, 0xFF) == (-1, contents)


def test_the_pages_of_duckdb_come_back():
    pytest.importorskip("duckdb")
    data = write_duckdb(None, query="SELECT i, 'row ' || i * i AS s, hash(i) AS h FROM range(60000) AS t(i)")
    file = Anatomy(data)
    sizes = [number.value for number in file.numbers if number.path == (2,) and number.start < file.footer]
    pages = [(data[start:stop], size) for (start, stop), size in zip(file.bodies, sizes, strict=True)]
    assert len(pages) == 3
    assert [verdict(batch) for batch in (pages, *([page] for page in pages))] == [-1] * 4
    rng = random.Random(0)
    assert {verdict([damaged(page, rng)]) for page in pages * 20} == {-1, 0}


@each_lane_count
@pytest.mark.parametrize("trailer", [1, 2, 4])
def test_a_copy_of_every_length_repeats_what_lies_at_every_near_offset(trailer, lanes):
    for after in (0, 40, 100):
        for offset in range(1, 71):
            pages, wanted = [], []
            for length in range(4, 12) if trailer == 1 else range(1, 65):
                wanted += [NOISE[:70] + (NOISE[70 - offset : 70] * 64)[:length] + b"z" * after]
                elements = literal(NOISE[:70], 1) + copy(offset, length, trailer) + literal(b"z") * after
                pages += [(varint(len(wanted[-1])) + elements, len(wanted[-1]))]
            for at in range(0, len(pages), lanes):
                assert decode(pages[at : at + lanes], True, 0xFF) == (-1, wanted[at : at + lanes])


@each_lane_count
@pytest.mark.parametrize(("trailer", "before"), [(1, 1), (1, 256), (1, 2046), (2, 9), (2, 65534), (4, 65540)])
@pytest.mark.parametrize("after", [0, 100])
def test_a_copy_reaches_the_first_byte_and_no_further(trailer, before, after, lanes):
    def page(offset, length):
        elements = literal(NOISE[:before], 3) + copy(offset, length, trailer) + literal(b"z") * after
        return varint(before + length + after) + elements, before + length + after

    for length in [4] if trailer == 1 else [1, 4, 32, 33, 64]:
        others = [page(before, length)] * (lanes - 1)
        assert verdict([*others, page(before, length)]) == -1
        assert verdict([*others, page(before + 1, length)]) == lanes - 1
        assert verdict([page(0, length), *others]) == 0


@each_lane_count
@pytest.mark.parametrize("trailer", range(5))
def test_a_literal_of_every_length_and_form_comes_back(trailer, lanes):
    for length in range(1, 257 if trailer else 61):
        # So many long copies make the lanes move 64 bytes at a time.
        for copies in (0, 2, 60):
            data = b"a" * 65 + NOISE[:length] + NOISE[length - 1 : length] * 64 * copies
            elements = (
                literal(b"a") + copy(1, 64, 2) + literal(NOISE[:length], trailer) + copy(1, 64, 2) * copies
            )
            pages = [(varint(len(data)) + elements, len(data))] * lanes
            assert decode(pages, True, 0xFF) == (-1, [data] * lanes)


@pytest.mark.parametrize(
    ("stream", "size", "sound"),
    [
        ("", 0, False),
        ("00", 0, True),
        ("80", 0, False),
        ("8080808000", 0, True),
        ("808080808000", 0, False),
        ("8180808010 0061", 1, False),
        ("00 00", 0, False),
        ("01", 1, False),
        ("01 0061", 1, True),
        ("01 0061", 2, False),
        ("02 0061", 1, False),
        ("02 0061", 2, False),
        ("01 0061 00", 1, False),
        ("01 046162", 1, False),
        ("01 fcffffffff 61", 1, False),
        ("04 0100", 4, False),
        ("05 0061 0fffffffff", 5, False),
    ],
)
@needs_exact_oracle
def test_a_stream_must_declare_and_make_exactly_its_size(stream, size, sound):
    assert verdict([(bytes.fromhex(stream), size)]) == (-1 if sound else 0)


def test_a_stream_that_is_cut_short_is_damaged_though_its_other_bytes_follow():
    stream = crafted(random.Random(1), 2000)
    source, target = np.frombuffer(stream + bytes(PADDING), np.uint8), np.empty(2000, np.uint8)
    start, out = address_of(source), address_of(target)
    found = [decompress(np.array([start, start + size, out, out + 2000])) for size in range(len(stream) + 1)]
    assert found == [0] * len(stream) + [-1]


@each_lane_count
def test_padding_that_looks_like_a_literal_is_not_read_to_beyond_its_end(lanes):
    stream = varint(5000) + literal(NOISE[:60]) * 5
    for size in range(len(stream) + 1):
        assert check([(stream[:size], 5000)] * lanes, True, literal(NOISE[:60])[0]) >= 0


@needs_exact_oracle
def test_neighbours_in_one_array_keep_their_bytes_and_one_damaged_job_in_thousands_is_named():
    rng = random.Random(2)
    pages = [(crafted(rng, size), size) for size in rng.choices(range(1, 400), k=300)] * 20
    source = np.frombuffer(b"".join(stream for stream, _ in pages) + bytes(PADDING), np.uint8)
    target = np.empty(sum(size for _, size in pages), np.uint8)
    starts = np.cumsum([(0, 0)] + [(len(stream), size) for stream, size in pages], axis=0)
    starts += (address_of(source), address_of(target))
    jobs = np.stack([starts[:-1], starts[1:]], axis=2).reshape(-1, 4)[::-1].copy()
    assert decompress(jobs) == -1
    assert target.tobytes() == b"".join(expected(*page) for page in pages)
    jobs[4321, SOURCE_END] -= 1
    assert decompress(jobs) == 4321


@pytest.mark.parametrize("block", [None, BLOCK])
def test_a_large_page_may_copy_across_its_blocks(block):
    rng = random.Random(3)
    small, large = (crafted(rng, 900), 900), (crafted(rng, 6 * BLOCK, block), 6 * BLOCK)
    assert verdict([large]) == verdict([small, large, small]) == -1
    assert verdict([small, (large[0][:-1], large[1]), small]) == 1


@pytest.mark.parametrize("kind", ["text", "ids"])
def test_a_page_of_more_blocks_than_are_cut_at_once_comes_back(kind):
    data = content(kind, 500_000) * 20
    stream = COMPRESSORS["pyarrow"](data)
    assert decode([(stream, len(data))], True, 0xFF) == (-1, [data])
    reaches_back = varint(len(data) + 64) + stream[len(varint(len(data))) :] + copy(len(data), 64, 4)
    assert decode([(reaches_back, len(data) + 64)], False, 0xFF) == (-1, [data + data[:64]])


@pytest.mark.parametrize("size", [3 * BLOCK, 3 * BLOCK + 5, 13 * BLOCK])
def test_a_large_page_that_makes_more_or_less_than_it_declares_is_damaged(size):
    elements = COMPRESSORS["pyarrow"](content("ids", 12 * BLOCK))[3:]
    assert verdict([(varint(size) + elements, size)]) == 0


@kernel
def cut(lane: Output, pieces: Output) -> int:
    return (cut_into_pieces(lane.start, pieces.start, tag_table()) - pieces.start) // LANE_BYTES


@each_compressor
@pytest.mark.parametrize("kind", ["text", "ids", "ids and noise"])
def test_a_lone_page_is_cut_where_its_compressor_started_afresh(kind, compress):
    # Wrong cuts cost only time, so no result would show them.
    data = content(kind, 12 * BLOCK)
    source = np.frombuffer(compress(data)[3:] + bytes(PADDING), np.uint8)
    lane = np.array([address_of(source), address_of(source) + len(source) - PADDING, 0, len(data), 0, 0])
    pieces = np.zeros((MOST_PIECES, LANE_BYTES // 8), np.int64)
    pieces = pieces[: cut(lane, pieces)]
    assert len(pieces) >= 9
    assert [0, *pieces[:, TARGET_END]] == [*pieces[:, TARGET], lane[TARGET]]
    for index, (start, stop) in enumerate(pieces[:, [SOURCE, SOURCE_END]] - address_of(source)):
        assert expected(varint(BLOCK) + source[start:stop].tobytes(), BLOCK) == data[index * BLOCK :][:BLOCK]


def test_damaged_streams_in_mixed_batches_get_the_verdict_of_cramjam():
    runs = [snappy_case(random.Random(seed)) for seed in range(1000)]
    verdicts = [(run(None), run(None)) for run in runs]
    assert all(first == second for first, second in verdicts)
    assert 300 < sum(first >= 0 for first, _ in verdicts) < 950
