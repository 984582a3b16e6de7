"""A seeded run of the fuzzer, and proof that it sees each kind of failure."""

import ctypes
import signal

import pytest

import parquet_vec as pv
from parquet_vec.decode.leaf_buffers import LeafBuffers
from parquet_vec.decode.workspace import Settings, Workspace
from parquet_vec.kernels.runtime.memory import PADDING
from parquet_vec.kernels.tables import Leaf
from parquet_vec.kernels.toolchain.build import all_kernels
from tests.fuzz import runner
from tests.fuzz.guards import guarded_memory
from tests.fuzz.results import table_contents
from tests.fuzz.specimens import specimens
from tests.support.builder import column_file, leaf
from tests.support.pages import Page

SEEDS = range(30_000)


def test_damaged_files_and_pages_end_in_a_result_or_a_parquet_error():
    findings = [f"python -m tests.fuzz --cases 1 --seed {seed}\n{text}" for seed, text in runner.fuzz(SEEDS)]
    assert not findings, "\n".join(findings[:5])


def test_every_specimen_is_sound_even_after_an_edit_that_moves_its_pages():
    for file in specimens():
        number = next(number for number in file.numbers if number.start < file.footer)
        old = file.data[number.start : number.stop]
        longer = old[:-1] + bytes([old[-1] | 0x80, 0])  # the same number
        moved = file.edited([(number.start, number.stop, longer)])
        assert pv.read_table(moved).to_pydict() == pv.read_table(file.data).to_pydict()


def misbehave(seed):
    """Each odd seed fails in its own way, and the even ones come within a byte of that."""
    if seed == 5:
        signal.raise_signal(signal.SIGALRM)
    if seed == 7:
        raise IndexError("stray")
    with guarded_memory(0xFF, at_end=seed < 2):
        workspace = Workspace(Settings(pv.Limits()))
        workspace.scratch("values", 100)
        memory = workspace.scratch("values", 10)
    ctypes.string_at(memory.ctypes.data + {0: 9 + PADDING, 1: 10 + PADDING, 3: -1}.get(seed, 0), 1)


def test_an_overrun_a_hang_and_a_stray_error_each_name_their_seed():
    findings = dict(runner.fuzz(range(9), misbehave))
    assert findings.pop(7).endswith("IndexError: stray\n")
    assert findings == {1: f"exit code {-signal.SIGSEGV}", 3: f"exit code {-signal.SIGSEGV}", 5: "a hang"}


def assert_all_kernels_are_loaded(_):
    assert all(kernel.body for kernel in all_kernels())


def test_no_case_spends_its_time_on_compiling():
    assert not list(runner.fuzz(range(1), assert_all_kernels_are_loaded))


def test_slots_that_a_kernel_leaves_unwritten_are_noticed(monkeypatch):
    data = column_file(leaf(repetition="optional"), [Page([1, None])])
    for maker in ("file_case", "page_case"):
        monkeypatch.setattr(runner, maker, lambda _: lambda _: table_contents(pv.read_table(data)))
    runner.run_case(0)
    take = LeafBuffers.take

    def take_slots_past_those_written(leaves, rows):
        leaves.table[:, Leaf.nulls] = 0
        leaves.table[:, Leaf.taken_slots] += 8
        return take(leaves, rows)

    monkeypatch.setattr(LeafBuffers, "take", take_slots_past_those_written)
    with pytest.raises(AssertionError, match="never written"):
        runner.run_case(0)
