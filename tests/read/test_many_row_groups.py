"""Reading a file piece by piece is linear: a piece costs the same however many row groups the file has."""

import pickle

import numpy as np
import pandas as pd
import pytest

import parquet_vec as pv
from parquet_vec.dask import read_parquet
from parquet_vec.format import footer
from tests.format.schema.test_wide_structs import lines_run, peak_bytes

FEW, MANY, GROUP_ROWS = 400, 4000, 4


@pytest.fixture(scope="module")
def paths(tmp_path_factory):
    """For each number of row groups, a file whose column counts its rows, and whose index counts from 5."""
    folder = tmp_path_factory.mktemp("groups")
    for groups in (FEW, MANY):
        rows = np.arange(groups * GROUP_ROWS)
        frame = pd.DataFrame({"a": rows}, pd.RangeIndex(5, 5 + len(rows)))
        frame.to_parquet(folder / str(groups), row_group_size=GROUP_ROWS)
    return {groups: folder / str(groups) for groups in (FEW, MANY)}


def last_split(path, **options):
    return pv.plan_splits(path, target_bytes=1, **options)[-1]


def sent(split):
    return pickle.loads(pickle.dumps(split))


def every_row(path):
    return last_split(path, rows=list(range(pv.ParquetFile(path).num_rows)))


# What is opened once, and how it gives the file's last four rows.
PIECES = {
    "split": (last_split, lambda split, _: pv.read_table(split)),
    "pickled split": (last_split, lambda split, _: pv.read_table(sent(split))),
    "pickled split of rows": (every_row, lambda split, _: pv.read_table(sent(split))),
    "streamed split": (last_split, lambda split, _: next(pv.iter_batches(split))),
    "rows": (pv.ParquetFile, lambda file, _: file.read(rows=slice(-4, None))),
    "listed rows": (pv.ParquetFile, lambda file, _: file.read(rows=[-4, -3, -2, -1])),
    "filtered rows": (pv.ParquetFile, lambda f, _: f.read(rows=slice(-4, None), filters=[("a", ">", 0)])),
    "streamed rows": (pv.ParquetFile, lambda file, _: next(file.iter_batches(rows=slice(-4, None)))),
    "row group": (pv.ParquetFile, lambda file, last: file.read(row_groups=[last])),
    "split with another row group": (
        lambda path: pv.plan_splits(path, target_bytes=1)[0],
        lambda split, last: pv.read_table(split, row_groups=[last]),
    ),
}


@pytest.mark.parametrize(("prepare", "read"), PIECES.values(), ids=PIECES)
def test_a_piece_costs_the_same_among_ten_times_the_row_groups(paths, prepare, read):
    def costs(groups):
        source, rows = prepare(paths[groups]), range((groups - 1) * GROUP_ROWS, groups * GROUP_ROWS)
        assert read(source, groups - 1).to_pandas()["a"].to_dict() == {row + 5: row for row in rows}
        return np.array(
            [
                lines_run(read, source, groups - 1),
                peak_bytes(lambda: read(source, groups - 1)),
                read(source, groups - 1).stats.bytes_read,
            ]
        )

    assert (costs(MANY) < 1.5 * costs(FEW)).all()


def test_the_splits_of_a_file_share_its_footer_but_do_not_pickle_it(paths):
    first, second = sent(pv.plan_splits(paths[FEW], target_bytes=1)[:2])
    size = len(pickle.dumps(first))
    reads = [pv.read_table(split, row_groups=[7]) for split in (first, second)]
    assert [table["a"].to_pylist() for table in reads] == [[28, 29, 30, 31]] * 2
    assert 20 * reads[1].stats.bytes_read < reads[0].stats.bytes_read
    assert len(pickle.dumps(first)) < 1.1 * size
    with pytest.raises(pv.LimitExceededError):
        pv.read_table(second, row_groups=[7], limits=pv.Limits(footer_bytes=100))


def test_a_split_with_other_row_groups_still_refuses_a_changed_file(paths, tmp_path):
    path = tmp_path / "changing"
    path.write_bytes(paths[FEW].read_bytes())
    split = last_split(path)
    pv.read_table(split, row_groups=[0])
    path.write_bytes(paths[MANY].read_bytes())
    with pytest.raises(pv.CorruptFileError):
        pv.read_table(split, row_groups=[0])


def test_dask_scans_and_sends_a_footer_only_a_few_times_over(paths, monkeypatch):
    scanned, scan = [], footer.scan_tables
    monkeypatch.setattr(
        footer, "scan_tables", lambda data, start: scanned.append(len(data)) or scan(data, start)
    )

    def costs(groups):
        frame = read_parquet(paths[groups], target_bytes=1)
        scanned.clear()
        last = frame.partitions[groups - 1].compute(scheduler="sync")
        assert last["a"].tolist() == list(range((groups - 1) * GROUP_ROWS, groups * GROUP_ROWS))
        return np.array([sum(scanned), len(pickle.dumps(frame)) / groups])

    assert (costs(MANY) < 1.5 * costs(FEW)).all()
