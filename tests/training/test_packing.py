"""Joining lists of tokens into rows of one length."""

import json
from collections import Counter
from itertools import cycle, islice

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import parquet_vec as pv
from parquet_vec.training.pieces import Piece
from tests.support.training import on_ranks, small_pages
from tests.support.writers import write

LENGTHS = st.lists(st.sampled_from([None, 0, 1, 2, 7, 16, 150]), min_size=4, max_size=30).map(
    lambda lengths: [*lengths, 3]
)
END = -1
INT32 = pa.int32()


def documents_of(lengths, first=0):
    """Token `i` of document `n` is `1000 * n + i`."""
    numbered = enumerate(lengths, first)
    return [None if length is None else list(range(1000 * n, 1000 * n + length)) for n, length in numbered]


def file_of(documents, type=INT32):
    return small_pages({"id": range(len(documents)), "tokens": pa.array(documents, pa.list_(type))})


def rows_of(batches):
    """The tokens and the positions, as two matrices."""
    batches = list(batches)
    return [np.vstack([np.from_dlpack(batch[name]) for batch in batches]) for name in ("tokens", "positions")]


@settings(max_examples=30)
@given(
    LENGTHS,
    st.integers(1, 40),
    st.integers(1, 5),
    st.sampled_from([None, END]),
    st.sampled_from([400, 10**6]),
)
def test_the_rows_are_the_documents_end_to_end(lengths, length, size, separator, buffer_bytes):
    documents = documents_of(lengths)
    pack = pv.Pack("tokens", length, separator)
    loader = pv.Loader(file_of(documents), size, pack=pack, shuffle=False, buffer_bytes=buffer_bytes)
    tokens, positions = rows_of(islice(loader, 6))
    ended = [own if separator is None else [*own, separator] for own in documents if own]
    expected = list(islice(cycle(pair for own in ended for pair in enumerate(own)), 6 * size * length))
    assert tokens.shape == (6 * size, length)
    assert list(zip(positions.flat, tokens.flat, strict=True)) == expected


@settings(max_examples=20)
@given(
    LENGTHS,
    st.integers(1, 40),
    st.integers(0, 12),
    st.sampled_from([None, END]),
    st.sampled_from([2000, 10**6]),
)
def test_a_state_of_mixed_and_packed_sources_resumes_exactly(lengths, length, done, separator, buffer_bytes):
    files = [file_of(documents_of(lengths)), file_of(documents_of([40, 5, 0, 9], 50), pa.int64())]
    options = {"pack": pv.Pack("tokens", length, separator), "weights": [3, 1], "buffer_bytes": buffer_bytes}
    loader, resumed = (pv.Loader(files, 3, rank=1, world_size=2, **options) for _ in range(2))
    batches = iter(loader)
    list(islice(batches, done))
    resumed.load_state_dict(json.loads(json.dumps(loader.state_dict())))
    assert list(islice(resumed, 5)) == list(islice(batches, 5))
    assert resumed.state_dict() == loader.state_dict()


@settings(max_examples=20)
@given(LENGTHS, st.lists(st.tuples(st.integers(1, 3), st.integers(0, 4)), min_size=2, max_size=4))
def test_no_token_is_lost_or_repeated_however_often_the_ranks_change(lengths, runs):
    """In the end one rank goes on to the end of an epoch that no other has begun."""
    documents = documents_of(lengths)
    data = file_of(documents)
    seen = Counter()
    states = None
    for world_size, steps in runs:
        loaders = on_ranks(world_size, states, data, 2, pack=pv.Pack("tokens", 9), buffer_bytes=50_000)
        for batch in (batch for loader in loaders for batch in islice(loader, steps)):
            tokens, positions = rows_of([batch])
            assert (tokens % 1000 == positions).all()
            seen.update(tokens.flat)
        states = [loader.state_dict() for loader in loaders]
    coming = [Piece(*state["pieces"][0][-1]) for state in states if state["pieces"]]
    epochs = max((own.start // (len(documents) // own.world_size) for own in coming), default=0) + 2
    expected = Counter([token for own in documents for token in own or ()] * epochs)
    [loader] = on_ranks(1, states, data, 2, pack=pv.Pack("tokens", 9), buffer_bytes=50_000)
    missing = expected.total() - seen.total()
    seen.update(rows_of(islice(loader, missing // 18 + 1))[0].flat[:missing])
    assert seen == expected


def test_with_weights_each_row_is_of_one_source_and_the_shares_are_of_tokens():
    files = [file_of(documents_of([3] * 20)), file_of(documents_of([500] * 4, 50))]
    tokens, _ = rows_of(islice(pv.Loader(files, 5, pack=pv.Pack("tokens", 16), weights=[0.8, 0.2]), 10))
    assert sorted((tokens >= 50_000).sum(axis=1)) == [0] * 40 + [16] * 10


@pytest.mark.parametrize("type", [pa.uint8(), pa.int16(), pa.uint16(), pa.uint32(), pa.int64()])
def test_tokens_keep_their_type(type):
    data = file_of([[1, 2, 250]], type)
    batch = next(iter(pv.Loader(data, 1, pack=pv.Pack("tokens", np.int64(5), np.int64(9)))))
    assert batch.to_arrow().to_pydict() == {"tokens": [[1, 2, 250, 9, 1]], "positions": [[0, 1, 2, 3, 0]]}
    assert np.from_dlpack(batch["tokens"]).dtype == type.to_pandas_dtype()


def test_a_share_of_a_filtered_dataset_is_packed_from_a_field_of_fixed_size():
    lists = pa.array([[n, n] for n in range(40)], pa.list_(pa.int32(), 2))
    data = write({"id": range(40), "text": pa.StructArray.from_arrays([lists], ["tokens"])})
    share, _ = pv.dataset(data, filters=[("id", ">", 9)]).split([0.5, 0.5])
    ids = share.read()["id"].to_pylist()
    batch = next(iter(pv.Loader(share, len(ids), pack=pv.Pack("text.tokens", 2))))
    assert sorted(batch[0].to_pylist()) == [[n, n] for n in ids]


@pytest.mark.parametrize(
    ("documents", "options", "error", "message"),
    [
        ([[1, None]], {}, ValueError, "null among its tokens"),
        ([[], None] * 100, {}, ValueError, "no tokens"),
        ([[1]], {"pack": pv.Pack("id", 4)}, TypeError, "lists of integers"),
        ([[1]], {"pack": pv.Pack("tokens", 4, 1 << 31)}, ValueError, "does not fit"),
        ([[1]], {"pack": "tokens"}, TypeError, "parquet_vec.Pack"),
        ([[1]], {"columns": ["id", "tokens"]}, ValueError, "leave columns out"),
    ],
)
def test_what_cannot_be_packed_is_refused(documents, options, error, message):
    with pytest.raises(error, match=message):
        next(iter(pv.Loader(file_of(documents), 1, **{"pack": pv.Pack("tokens", 4)} | options)))
