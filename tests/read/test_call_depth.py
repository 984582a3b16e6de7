"""A plain read is few enough calls deep for a newcomer to follow."""

import inspect

import numpy as np
import pytest

import parquet_vec as pv
from parquet_vec.decode import run
from tests.support.writers import write


@pytest.mark.parametrize(("rows", "threads"), [(10, 1), (2_000_000, 1), (2_000_000, 2)])
def test_a_plain_read_is_at_most_ten_frames_from_the_call_to_its_task(tmp_path, monkeypatch, rows, threads):
    path = tmp_path / "numbers.parquet"
    path.write_bytes(write({"n": np.arange(rows)}, use_dictionary=False))
    stacks = []
    run_tasks = run.run_tasks

    def note_stack_and_run(*arguments):
        """This function's frame is counted in the place of the kernel's."""
        names = [frame.function for frame in inspect.stack(0)]
        stacks.append(names[: names.index("read_table") + 1])
        run_tasks(*arguments)

    monkeypatch.setattr(run, "run_tasks", note_stack_and_run)
    assert pv.read_table(path, threads=threads).num_rows == rows
    (stack,) = stacks
    assert len(stack) <= 10, stack
