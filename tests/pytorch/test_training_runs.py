"""Whole training runs, with real process groups, Accelerate and Lightning. `make test-torch` runs these."""

import json
import math
import socket
from collections import Counter

import numpy as np
import pytest

import parquet_vec as pv
from tests.support.processes import run_python
from tests.support.ranks import on_gloo_ranks
from tests.support.training import small_pages

WORDS = 64
"""A document counts up through the words, and starts again at 1 after the last. Zero is the separator."""

LANGUAGE_MODEL = """
    import json, os, sys, torch, torch.distributed as dist
    from itertools import islice
    from pathlib import Path
    import parquet_vec as pv
    from parquet_vec.torch import ParquetDataset

    folder, rank, world_size = Path(sys.argv[1]), int(sys.argv[3]), int(os.environ["WORLD_SIZE"])
    dist.init_process_group("gloo", f"file://{sys.argv[2]}", rank=rank, world_size=world_size)
    sources = [pv.dataset(folder / name).split([0.9, 0.1])[0] for name in ("web", "code")]
    pack = pv.Pack("tokens", 32, separator=0)
    dataset = ParquetDataset(sources, 4, weights=[0.75, 0.25], pack=pack, buffer_bytes=200_000)

    class Model(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.words, self.places = torch.nn.Embedding(64, 32), torch.nn.Embedding(32, 32)
            self.layer = torch.nn.TransformerEncoderLayer(32, 2, 64, dropout=0, batch_first=True)
            self.head = torch.nn.Linear(32, 64)

        def forward(self, words, positions):
            mask = torch.nn.Transformer.generate_square_subsequent_mask(32)
            inputs = self.words(words) + self.places(positions.minimum(torch.arange(32)))
            return self.head(self.layer(inputs, mask, is_causal=True))

    torch.manual_seed(0)
    model = torch.nn.parallel.DistributedDataParallel(Model())
    optimizer = torch.optim.Adam(model.parameters(), 0.01)
    if (folder / "checkpoint").exists():
        checkpoint = torch.load(folder / "checkpoint")
        model.load_state_dict(checkpoint["model"])
        optimizer.load_state_dict(checkpoint["optimizer"])
        dataset.load_state_dict(checkpoint["data"])

    losses, tokens = [], []
    for batch in islice(torch.utils.data.DataLoader(dataset, None), 20):
        words = batch["tokens"] % 64
        scores = model(words, batch["positions"])
        loss = torch.nn.functional.cross_entropy(scores[:, :-1].flatten(0, 1), words[:, 1:].flatten())
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
        tokens += batch["tokens"].flatten().tolist()

    states = [None] * world_size
    dist.all_gather_object(states, dataset.state_dict())
    if rank == 0:
        checkpoint = {"model": model.state_dict(), "optimizer": optimizer.state_dict(), "data": states}
        torch.save(checkpoint, folder / "checkpoint")
    dist.barrier()
    dist.destroy_process_group()
    print(json.dumps({"losses": losses, "tokens": tokens, "state": states[rank]}))
"""


def tokens_of(source):
    return [token for document in source.read()["tokens"].to_pylist() for token in document]


def test_a_language_model_learns_on_two_ranks_and_goes_on_with_the_other_tokens_on_three(tmp_path):
    """Each token is unique: its word is the remainder by 64, and the quotient is its serial number."""
    rng = np.random.default_rng(0)
    for name, first in [("web", 1), ("code", 1_000_000)]:
        lengths = rng.integers(5, 80, 600)
        serials = np.split(np.arange(lengths.sum()) + first, lengths.cumsum()[:-1])
        documents = [own * WORDS + own % (WORDS - 1) + 1 for own in serials]
        (tmp_path / name).write_bytes(small_pages({"tokens": documents}))
    before = on_gloo_ranks(2, LANGUAGE_MODEL, tmp_path, tmp_path / "two")
    after = on_gloo_ranks(3, LANGUAGE_MODEL, tmp_path, tmp_path / "three")

    assert before[0]["losses"][0] > math.log(WORDS) * 0.9
    assert after[0]["losses"][0] < before[0]["losses"][0] / 2
    assert np.mean(after[0]["losses"][-5:]) < 0.5
    seen = Counter(token for rank in before + after for token in rank["tokens"] if token)
    assert set(seen.values()) == {1}
    assert np.mean([token < 1_000_000 * WORDS for token in seen]) == pytest.approx(0.75, abs=0.01)

    # One rank now finishes the epoch of the larger source, which must give exactly its other tokens.
    sources = [pv.dataset(tmp_path / name).split([0.9, 0.1])[0] for name in ("web", "code")]
    assert seen.keys() <= {*tokens_of(sources[0]), *tokens_of(sources[1])}
    missing = set(tokens_of(sources[0])) - seen.keys()
    pack = pv.Pack("tokens", 32, separator=0)
    loader = pv.Loader(sources, 4, weights=[0.75, 0.25], pack=pack, buffer_bytes=200_000)
    loader.load_state_dict([rank["state"] for rank in after])
    tokens = (token for batch in loader for token in batch["tokens"].to_numpy().flat)
    of_web = (token for token in tokens if 0 < token < 1_000_000 * WORDS)
    assert {next(of_web) for _ in missing} == missing


@pytest.fixture
def path(tmp_path):
    columns = {"id": np.arange(400), "tokens": [[n] * 4 for n in range(400)]}
    (tmp_path / "rows.parquet").write_bytes(small_pages(columns))
    return tmp_path / "rows.parquet"


def test_under_lightning_each_epoch_has_a_new_order_that_the_ranks_share(path, tmp_path, monkeypatch):
    program = """
        import json, sys, lightning, torch, torch.distributed as dist
        import parquet_vec as pv
        from parquet_vec.torch import ParquetDataset
        from torch.utils.data import DataLoader

        dist.init_process_group("gloo", f"file://{sys.argv[2]}", rank=int(sys.argv[3]), world_size=2)

        class Module(lightning.LightningModule):
            def __init__(self):
                super().__init__()
                self.weight = torch.nn.Parameter(torch.ones(1))
                self.epochs = [[], [], []]

            def training_step(self, batch, _):
                self.epochs[self.current_epoch] += batch["tokens"][:, 0].tolist()
                return self.weight.square().sum()

            def configure_optimizers(self):
                return torch.optim.SGD(self.parameters(), 0.1)

        def epochs(workers, persistent=False, **options):
            dataset = ParquetDataset(sys.argv[1], 10, **options)
            trainer = lightning.Trainer(
                accelerator="cpu", devices=2, strategy="ddp", max_epochs=3, barebones=True,
                limit_train_batches=20 if options else None,
            )
            module = Module()
            trainer.fit(module, DataLoader(dataset, None, num_workers=workers, persistent_workers=persistent))
            return module.epochs

        pack = pv.Pack("tokens", 4)
        runs = [epochs(0), epochs(2), epochs(2, True), epochs(0, pack=pack), epochs(2, True, pack=pack)]
        print(json.dumps(runs))
    """
    with socket.create_server(("127.0.0.1", 0)) as free:
        monkeypatch.setenv("MASTER_PORT", str(free.getsockname()[1]))
    for first, second in zip(*on_gloo_ranks(2, program, path, tmp_path / "group"), strict=True):
        assert len(set(map(tuple, first))) == 3
        for ours, theirs in zip(first, second, strict=True):
            assert sorted(ours + theirs) == list(range(400))


def test_a_lightning_run_that_follows_the_manual_resumes_with_the_order_of_its_next_epoch(path, tmp_path):
    program = """
        import json, sys, lightning, torch
        from lightning.pytorch.callbacks import ModelCheckpoint
        from parquet_vec.torch import ParquetDataset
        from torch.utils.data import DataLoader

        class Module(lightning.LightningModule):
            def __init__(self, workers):
                super().__init__()
                self.weight = torch.nn.Parameter(torch.ones(1))
                self.dataset = ParquetDataset(sys.argv[1], 100)
                self.workers = workers
                self.ids = []

            def train_dataloader(self):
                self.dataset.set_epoch(self.current_epoch)
                return DataLoader(self.dataset, batch_size=None, num_workers=self.workers)

            def training_step(self, batch, _):
                self.ids += batch["id"].tolist()
                return self.weight.square().sum()

            def validation_step(self, batch, _):
                pass

            def configure_optimizers(self):
                return torch.optim.SGD(self.parameters(), 0.1)

        def run(workers, validation, epochs, checkpoint=None):
            saver = ModelCheckpoint(sys.argv[2])
            trainer = lightning.Trainer(
                accelerator="cpu", max_epochs=epochs, reload_dataloaders_every_n_epochs=1,
                callbacks=[saver], logger=False, enable_progress_bar=False,
            )
            module = Module(workers)
            trainer.fit(module, val_dataloaders=validation, ckpt_path=checkpoint)
            return module.ids, saver.best_model_path

        runs = []
        for options in [(0, None), (2, None), (0, [0])]:  # Validation makes Lightning save a little earlier.
            before, checkpoint = run(*options, 2)
            runs.append([run(*options, 4)[0], before + run(*options, 4, checkpoint)[0]])
        print(json.dumps(runs))
    """
    for whole, resumed in json.loads(run_python(program, path, tmp_path).splitlines()[-1]):
        assert len(np.unique(np.reshape(whole, (4, 400)), axis=0)) == 4
        assert resumed == whole


def test_under_accelerate_packed_rows_train_a_model_whoever_divides_them(path, tmp_path):
    program = """
        import json, sys, torch, torch.distributed as dist
        from itertools import islice
        from accelerate import Accelerator
        import parquet_vec as pv
        from parquet_vec.torch import ParquetDataset
        from torch.utils.data import DataLoader

        dist.init_process_group("gloo", f"file://{sys.argv[2]}", rank=int(sys.argv[3]), world_size=2)
        accelerator = Accelerator(cpu=True)
        model = torch.nn.Embedding(400, 1)
        model, optimizer = accelerator.prepare(model, torch.optim.SGD(model.parameters(), 0.1))

        def loader(**options):
            return DataLoader(ParquetDataset(sys.argv[1], 10, pack=pv.Pack("tokens", 4), **options), None)

        def trained_on(batches):
            ids = []
            for batch in islice(batches, 20):
                accelerator.backward(model(batch["tokens"]).square().mean())
                optimizer.step()
                ids += batch["tokens"][:, 0].tolist()
            return ids

        print(json.dumps([trained_on(loader()), trained_on(accelerator.prepare(loader(world_size=1)))]))
        dist.barrier()
        dist.destroy_process_group()
    """
    for ours, theirs in zip(*on_gloo_ranks(2, program, path, tmp_path / "group"), strict=True):
        assert sorted(ours + theirs) == list(range(400))
