"""`parquet_vec.torch`, with the real package. `make test-torch` runs these."""

import multiprocessing
from itertools import islice

import numpy as np
import pyarrow as pa
import pytest
import torch
from torch.utils.data import DataLoader
from torchdata.stateful_dataloader import StatefulDataLoader

import parquet_vec as pv
from parquet_vec.torch import ParquetDataset
from tests.support.ranks import on_gloo_ranks
from tests.support.training import small_pages
from tests.support.writers import write

ROWS = 1001
pytestmark = pytest.mark.filterwarnings(
    "ignore:This DataLoader will create", "ignore:'set_vital' is deprecated"
)


@pytest.fixture
def path(tmp_path):
    (tmp_path / "ids.parquet").write_bytes(small_pages({"id": np.arange(ROWS)}))
    return tmp_path / "ids.parquet"


def ids_of(batches):
    return [batch["id"].tolist() for batch in batches]


def test_each_kind_of_column_becomes_what_a_model_takes():
    table = {
        "small": pa.array([1, None], pa.int8()),
        "point": pa.array([[1, 2], [3, 4]], pa.list_(pa.float32(), 2)),
        "tokens": [[5, 6, 7, 8], [9]],
        "label": ["b", None],
        "day": pa.array([3, 4], pa.date32()),
        "image": [{"bytes": b"\xff", "width": 2}, {"bytes": b"", "width": 0}],
    }
    options = {
        "length": {"tokens": 3},
        "fill": -100,
        "null_value": -1,
        "read_dictionary": {"label": ["a", "b"]},
    }
    (batch,) = ParquetDataset(write(table), 2, shuffle=False, **options)
    image = batch.pop("image")
    assert (image["bytes"], image["width"].tolist()) == ([b"\xff", b""], [2, 0])
    assert {name: (tensor.dtype, tensor.tolist()) for name, tensor in batch.items()} == {
        "small": (torch.int8, [1, -1]),
        "point": (torch.float32, [[1, 2], [3, 4]]),
        "tokens": (torch.int64, [[5, 6, 7], [9, -100, -100]]),
        "tokens_lengths": (torch.int64, [3, 1]),
        "label": (torch.int64, [1, -1]),
        "day": (torch.int64, [3, 4]),
    }


def test_what_would_come_out_wrong_raises():
    with pytest.raises(ValueError, match=r'column "x".*null_value'):
        list(ParquetDataset(write({"x": [1, None]}), 2))
    with pytest.raises(ValueError, match='"x_lengths" twice'):
        ParquetDataset(write({"x": [[1]], "x_lengths": [1]}), 2)
    with pytest.raises(ValueError, match="both rank and world_size"):
        ParquetDataset(write({"x": [1, 2]}), 2, world_size=2)


def test_a_column_has_one_dtype_whether_or_not_a_batch_has_nulls():
    data = write(
        {"n": [1, None], "flag": [True, None], "pair": pa.array([[1, 2], [3, None]], pa.list_(pa.int8(), 2))}
    )
    for batch in ParquetDataset(data, 1, null_value=0.0):
        assert [tensor.dtype for tensor in batch.values()] == [torch.int64, torch.bool, torch.int8]
    with pytest.raises(ValueError, match='"flag": null_value -1 does not fit in bool'):
        list(ParquetDataset(data, 1, null_value=-1))


def test_workers_that_are_slow_to_start_keep_the_epoch_of_their_iteration(path):
    dataset, has_moved_on = ParquetDataset(path, 100), multiprocessing.Event()
    dataset.set_epoch(0)
    options = {"num_workers": 2, "multiprocessing_context": "fork"}
    expected = ids_of(DataLoader(dataset, None, **options))
    batches = iter(DataLoader(dataset, None, worker_init_fn=lambda _: has_moved_on.wait(), **options))
    dataset.set_epoch(1)
    has_moved_on.set()
    assert ids_of(batches) == expected


def test_a_transform_takes_the_table(path):
    assert list(ParquetDataset(path, 600, transform=len)) == [600, 401]


def test_torch_takes_vectors_by_dlpack():
    table = pv.read_table(write({"x": pa.array([[1, 2], [3, 4]], pa.list_(pa.float32(), 2))}))
    assert torch.from_dlpack(table["x"]).tolist() == [[1, 2], [3, 4]]


@pytest.mark.parametrize(("start", "persistent"), [("fork", False), ("fork", True), ("spawn", True)])
def test_workers_share_each_epoch(path, start, persistent):
    dataset = ParquetDataset(path, 32, buffer_bytes=4000, filters=[("id", "!=", 7)])
    loader = DataLoader(
        dataset, None, num_workers=2, multiprocessing_context=start, persistent_workers=persistent
    )
    epochs = []
    for epoch in (0, 1, 0):
        dataset.set_epoch(epoch)
        epochs.append(ids_of(loader))
        assert len(epochs[-1]) == len(loader)
        assert sorted(n for batch in epochs[-1] for n in batch) == [n for n in range(ROWS) if n != 7]
    assert epochs[0] == epochs[2] != epochs[1]


@pytest.mark.parametrize(
    ("workers", "start", "done"),
    [*((workers, None, done) for workers in (0, 3) for done in (0, 4, 10, 11, 12)), (2, "spawn", 5)],
)
def test_a_stateful_data_loader_resumes(path, workers, start, done):
    def make():
        dataset = ParquetDataset(path, 100, buffer_bytes=4000)
        options = {
            "num_workers": workers,
            "multiprocessing_context": start,
            "persistent_workers": bool(start),
        }
        return StatefulDataLoader(dataset, None, **options)

    loader, resumed = make(), make()
    loader.dataset.set_epoch(2)
    batches = iter(loader)
    list(islice(batches, done))
    resumed.load_state_dict(loader.state_dict())
    if done <= len(loader):  # or else the epoch has ended, and the next begins
        assert ids_of(resumed) == ids_of(batches)
    for each in (loader, resumed):
        each.dataset.set_epoch(3)
    assert ids_of(resumed) == ids_of(loader)


@pytest.mark.parametrize("workers", [0, 2])
@pytest.mark.parametrize("done", [3, None])
def test_without_set_epoch_a_state_is_followed_by_the_next_epochs(path, workers, done):
    loader, resumed = (
        StatefulDataLoader(ParquetDataset(path, 100), None, num_workers=workers) for _ in range(2)
    )
    ids_of(loader)
    batches = iter(loader)
    list(islice(batches, done))
    resumed.load_state_dict(loader.state_dict())
    if done:
        assert ids_of(resumed) == ids_of(batches)
    for _ in range(2):
        assert ids_of(resumed) == ids_of(loader)


def epoch_of(path, size, epoch, workers, steps=None, **options):
    dataset = ParquetDataset(path, size, **options)
    dataset.set_epoch(epoch)
    return ids_of(islice(DataLoader(dataset, None, num_workers=workers), steps))


@pytest.mark.parametrize(
    ("size", "workers", "start", "persistent"),
    [
        (50, 0, None, False),
        (50, 2, "fork", False),
        (50, 2, "fork", True),
        (50, 2, "spawn", True),
        (600, 3, "fork", True),  # One worker has no batch.
    ],
)
def test_an_epoch_ends_with_its_last_batch_until_set_epoch_is_called(path, size, workers, start, persistent):
    dataset = ParquetDataset(path, size)
    options = {"num_workers": workers, "multiprocessing_context": start, "persistent_workers": persistent}
    loader = DataLoader(dataset, None, **options)
    for epoch in range(3):
        if size == 50:
            next(iter(loader))
        torch.manual_seed(0)
        assert ids_of(islice(loader, len(loader))) == epoch_of(path, size, epoch, workers)
    dataset.set_epoch(1)
    assert ids_of(loader) == ids_of(loader) == epoch_of(path, size, 1, workers)


@pytest.mark.parametrize(("workers", "persistent"), [(0, False), (2, False), (2, True)])
def test_each_iteration_without_end_has_another_order(path, workers, persistent):
    dataset = ParquetDataset([path, path], 10, weights=[1, 1])
    loader = DataLoader(dataset, None, num_workers=workers, persistent_workers=persistent)
    for epoch in range(3):
        assert ids_of(islice(loader, 4)) == epoch_of([path, path], 10, epoch, workers, 4, weights=[1, 1])


@pytest.mark.parametrize(("workers", "start"), [(0, None), (2, "fork"), (2, "spawn")])
def test_a_stateful_data_loader_resumes_mixed_and_packed_sources(workers, start):
    files = [
        write({"id": [list(range(100 * n, 101 * n)) for n in own]}) for own in (range(30), range(30, 40))
    ]

    def make():
        dataset = ParquetDataset(files, 4, weights=[3, 1], pack=pv.Pack("id", 16, separator=-1))
        return StatefulDataLoader(dataset, None, num_workers=workers, multiprocessing_context=start)

    loader, resumed = make(), make()
    batches = iter(loader)
    first, *_ = islice(batches, 7)
    assert {name: tensor.shape for name, tensor in first.items()} == {"id": (4, 16), "positions": (4, 16)}
    resumed.load_state_dict(loader.state_dict())
    assert ids_of(islice(resumed, 20)) == ids_of(islice(batches, 20))


def test_labels_name_the_codes_that_workers_give():
    words = [f"word {n // 100}" for n in range(500)]
    data = write({"word": words, "text": words}, row_group_size=100)
    dataset = ParquetDataset(data, 50, read_dictionary=["word"])
    labels = dataset.labels("word")
    assert labels == sorted(set(words))
    for batch in DataLoader(dataset, None, num_workers=2):
        assert [labels[code] for code in batch["word"]] == batch["text"]


def test_a_state_of_one_process_is_not_given_to_workers(path):
    dataset = ParquetDataset(path, 100)
    dataset.load_state_dict(dataset.state_dict() | {"batches": 3})
    with pytest.raises(ValueError, match="StatefulDataLoader"):
        list(DataLoader(dataset, None, num_workers=1))


@pytest.mark.parametrize(("start", "persistent"), [("fork", False), ("fork", True), ("spawn", True)])
def test_the_state_of_a_dataset_is_right_or_refused_while_workers_read_it(path, start, persistent):
    dataset = ParquetDataset(path, 10)
    options = {"num_workers": 1, "multiprocessing_context": start, "persistent_workers": persistent}
    loader = DataLoader(dataset, None, **options)
    for epoch in range(2):
        dataset.set_epoch(epoch)
        state = dataset.state_dict()
        assert (state["epoch"], state["batches"]) == (epoch, 0)
        list(islice(loader, 50))
        with pytest.raises(RuntimeError, match="StatefulDataLoader"):
            dataset.state_dict()
    list(islice(DataLoader(dataset, None), 50))
    assert dataset.state_dict()["batches"] == 50


def test_ranks_come_from_a_process_group_that_starts_later(path, tmp_path):
    program = """
        import json, sys, torch, torch.distributed as dist
        from parquet_vec.torch import ParquetDataset
        dataset, rank = ParquetDataset(sys.argv[1], 100), int(sys.argv[3])
        dist.init_process_group("gloo", f"file://{sys.argv[2]}", rank=rank, world_size=2)
        ids, start = [], ["fork", "spawn"][rank]
        for batch in torch.utils.data.DataLoader(dataset, None, num_workers=1, multiprocessing_context=start):
            dist.all_reduce(torch.ones(1))
            ids.append(batch["id"].tolist())
        dist.destroy_process_group()
        print(json.dumps(ids))
    """
    first, second = on_gloo_ranks(2, program, path, tmp_path / "group")
    assert len(first) == len(second) == 6
    assert sorted(n for batch in first + second for n in batch) == list(range(ROWS))


def test_under_accelerate_every_row_comes_or_the_iteration_says_what_to_pass(path, tmp_path):
    program = """
        import json, sys, torch.distributed as dist
        from accelerate import Accelerator, skip_first_batches
        from torch.utils.data import DataLoader, IterableDataset
        from parquet_vec.torch import ParquetDataset

        rank = int(sys.argv[3])
        dist.init_process_group("gloo", f"file://{sys.argv[2]}", rank=rank, world_size=2)
        accelerator = Accelerator(cpu=True)

        def loader(workers=0, start=None, stacked=None, **options):
            dataset = ParquetDataset(sys.argv[1], 100, **options)
            return DataLoader(dataset, stacked, num_workers=workers, multiprocessing_context=start)

        def prepared(loader, dispatches=None):
            accelerator.dataloader_config.dispatch_batches = dispatches
            return accelerator.prepare(loader)

        def outcome(batches):
            try:
                return [n for batch in batches for n in batch["id"].flatten().tolist()]
            except ValueError as error:
                return str(error)

        class Wrapper(IterableDataset):
            def __iter__(self):
                return iter(loader().dataset)

        own_share = {"rank": rank, "world_size": 2}
        refused = [
            prepared(loader()),
            prepared(loader(**own_share)),
            prepared(loader(1, "spawn")),
            prepared(DataLoader(Wrapper(), None)),
            prepared(loader(stacked=1), dispatches=False),
            prepared(loader(1, "fork", stacked=1, **own_share), dispatches=False),
        ]
        by_dataset = [loader(), skip_first_batches(loader(), 0)]
        by_accelerate = [prepared(loader(world_size=1)), prepared(loader(3, "fork", world_size=1))]
        groups = {"refused": refused, "by dataset": by_dataset, "by Accelerate": by_accelerate}
        outcomes = {name: list(map(outcome, loaders)) for name, loaders in groups.items()}
        # Only the rank that dispatches hears from its workers, so the other does not wait for batches.
        outcomes["refused"] += [outcome(prepared(loader(1, "fork")))] if rank == 0 else []
        print(json.dumps(outcomes))
        dist.barrier()
        dist.destroy_process_group()
    """
    first, second = on_gloo_ranks(2, program, path, tmp_path / "group")
    for message in first["refused"] + second["refused"]:
        assert "world_size=1" in message
    for ours, theirs in zip(first["by dataset"], second["by dataset"], strict=True):
        assert sorted(ours + theirs) == list(range(ROWS))
    for ours, theirs in zip(first["by Accelerate"], second["by Accelerate"], strict=True):
        assert set(ours + theirs) == set(range(ROWS))
        assert len(ours) == len(theirs) == 501  # Accelerate repeats a row to make the two equal
