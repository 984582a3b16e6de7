"""`Dataset.split`: disjoint random shares, which are the same however they are read."""

import pickle
import shutil
from functools import cache

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import parquet_vec as pv
from tests.support.writers import write


@cache
def numbered(start, stop, row_group_size=70):
    return write({"id": np.arange(start, stop)}, row_group_size=row_group_size)


def ids(source, **options):
    return pv.read_table(source, **options)["id"].to_pylist()


@pytest.fixture
def folder(tmp_path):
    for year in range(3):
        (directory := tmp_path / "data" / f"year={year}").mkdir(parents=True)
        (directory / "part.parquet").write_bytes(numbered(300 * year, 300 * year + 300))
    return tmp_path / "data"


@settings(max_examples=40)
@given(st.sampled_from([1, 2, 63, 64, 65, 1000]), st.lists(st.integers(0, 9), max_size=3), st.integers())
def test_each_row_is_in_one_share_and_a_file_is_divided_to_within_a_row(rows, parts, seed):
    fractions = np.array([*parts, 1]) / (sum(parts) + 1)
    shares = list(map(ids, pv.dataset(numbered(0, rows)).split(fractions, seed=seed)))
    assert sorted(n for share in shares for n in share) == list(range(rows))
    assert np.abs(list(map(len, shares)) - fractions * rows).max() < 1.001


def test_a_row_is_as_likely_to_be_drawn_as_any_other_whatever_its_neighbours_are():
    source = pv.dataset(numbered(0, 300))
    drawn = np.array([np.isin(range(300), ids(source.split([0.3, 0.7], seed=n)[0])) for n in range(300)])
    assert np.abs(drawn.mean(axis=0) - 0.3).max() < 0.12
    for distance in (1, 2, 3, 16, 64, 128, 256):
        assert abs((drawn[:, distance:] & drawn[:, :-distance]).mean() - 0.09) < 0.012


def test_a_large_file_is_divided_alike_whichever_of_its_row_groups_are_read():
    data = numbered(0, 200_000, 30_001)
    first, second = (share.read()["id"].to_numpy() for share in pv.dataset(data).split([0.3, 0.7]))
    assert abs(len(first) - 60_000) <= 4
    assert (np.sort(np.concatenate([first, second])) == np.arange(200_000)).all()
    assert abs(np.isin(first + (1 << 16), first).sum() - 0.09 * (200_000 - (1 << 16))) < 500
    share, _ = pv.dataset(data).split([0.3, 0.7])
    assert ids(share, row_groups=[2]) == first[first // 30_001 == 2].tolist()


def test_files_of_one_row_are_divided_too():
    files = [numbered(n, n + 1) for n in range(200)]
    assert 20 < pv.dataset(files).split([0.2, 0.8])[0].count_rows() < 60


def test_a_file_has_the_same_shares_whichever_directory_it_is_opened_through(tmp_path):
    path = tmp_path / "language=en" / "part.parquet"
    path.parent.mkdir()
    path.write_bytes(numbered(0, 100))
    expected = ids(pv.dataset(path.read_bytes()).split([0.8, 0.2])[1])
    for source in tmp_path, path.parent, path, [path]:
        assert ids(pv.dataset(source).split([0.8, 0.2])[1]) == expected


def test_a_share_of_some_splits_cannot_be_widened_to_other_row_groups(folder):
    share, _ = pv.dataset(pv.plan_splits(folder, target_bytes=1)[:2]).split([0.5, 0.5])
    with pytest.raises(ValueError, match="row_groups cannot be changed"):
        pv.read_table(share.plan_splits(target_bytes=1)[0], row_groups=None)


def test_a_share_of_a_share_divides_it_afresh():
    train, _ = pv.dataset(numbered(0, 1000)).split([0.8, 0.2])
    first, second = map(ids, train.split([0.25, 0.75]))
    assert (len(first), len(second)) == (200, 600)
    assert sorted(first + second) == ids(train)


def test_every_way_to_read_a_share_gives_the_same_rows(folder):
    _, share = pv.dataset(folder).split([0.7, 0.3], seed=5)
    expected = ids(share)
    splits = pickle.loads(pickle.dumps(share.plan_splits(target_bytes=1)))
    assert share.count_rows() == len(expected) == 270
    assert share.head(100)["id"].to_pylist() == expected[:100]
    assert ids(pickle.loads(pickle.dumps(share)), threads=1, partitioning=None) == expected
    assert ids(splits) == [n for split in splits for n in ids(split)] == expected
    assert ids(pv.dataset(pv.plan_splits(folder, target_bytes=1)).split([0.7, 0.3], seed=5)[1]) == expected
    assert len(list(share.iter_batches(50))) == 6
    with pytest.raises(TypeError, match="not known"):
        len(share.iter_batches(50))
    for options in ({}, {"schema": share.schema}):
        assert [n for batch in share.iter_batches(50, **options) for n in batch["id"]] == expected
    assert sorted(n for batch in pv.Loader(share, 32, buffer_bytes=2000) for n in batch["id"]) == expected
    frame = share.scan_polars()
    assert frame.filter(pl.col("year") > 0).collect()["id"].to_list() == expected[90:]
    assert frame.head(7).collect()["id"].to_list() == expected[:7]


def test_dask_reads_only_a_share(folder):
    from parquet_vec.dask import read_parquet

    share, _ = pv.dataset(folder, rows=slice(500)).split([0.5, 0.5])
    assert read_parquet(share).compute(scheduler="sync")["id"].tolist() == ids(share)


def test_options_narrow_a_share_and_never_change_a_rows_share(folder):
    share, _ = pv.dataset(folder).split([0.5, 0.5])
    own = ids(share)
    late = [n for n in own if n >= 600]
    assert ids(share, filters=[("year", "==", 2)]) == ids(share, filters=[("id", ">=", 600)]) == late
    assert ids(pv.dataset(folder, filters=[("year", "==", 2)]).split([0.5, 0.5])[0]) == late
    assert ids(share, rows=slice(600, None)) == late
    asked = [*range(899, 500, -1), *range(20)] * 2
    expected = [n for n in asked if n in own]
    assert ids(share, rows=asked) == expected
    assert [n for batch in share.iter_batches(64, rows=asked) for n in batch["id"]] == expected
    assert [n for batch in pv.Loader(share, 64, shuffle=False, rows=asked) for n in batch["id"]] == expected


def test_no_option_widens_a_share():
    share, other = pv.dataset(numbered(0, 500), filters=[("id", "<", 300)]).split([0.5, 0.5])
    [split] = share.plan_splits()
    assert sorted(ids(share) + ids(other)) == list(range(300))
    for source in (share, split):
        assert ids(source, filters=None, rows=None, row_groups=range(8)) == ids(share)
    with pytest.raises(ValueError, match="different options"):
        ids([split, *other.plan_splits()])
    for name, value in [("rows", slice(100)), ("row_groups", [1])]:
        share, _ = pv.dataset(numbered(0, 500), **{name: value}).split([0.5, 0.5])
        with pytest.raises(ValueError, match=f"{name} cannot be changed"):
            share.read(**{name: None})


def test_rows_keep_their_shares_when_files_are_moved_renamed_or_added(folder, tmp_path):
    before = ids(pv.dataset(folder).split([0.5, 0.5])[0])
    moved = shutil.move(folder, tmp_path / "run=2")
    (moved / "year=0" / "part.parquet").rename(moved / "year=0" / "z.parquet")
    (moved / "year=0" / "a.parquet").write_bytes(numbered(900, 1000))
    assert ids(pv.dataset(moved).split([0.5, 0.5])[0], filters=[("id", "<", 900)]) == before


@pytest.mark.parametrize("fractions", [[], [0.5], [80, 20], [1.5, -0.5], [float("nan"), 1]])
def test_fractions_that_do_not_make_a_whole_are_refused(fractions):
    with pytest.raises(ValueError, match="add up to 1"):
        pv.dataset(numbered(0, 10)).split(fractions)
