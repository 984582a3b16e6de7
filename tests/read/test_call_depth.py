"""A plain read is few enough calls deep for a newcomer to follow."""

import inspect
import threading

import numpy as np
import pytest

import parquet_vec as pv
from parquet_vec.decode.task import Task
from tests.support.writers import write


@pytest.mark.parametrize(("rows", "threads"), [(10, 1), (2_000_000, 1), (2_000_000, 2)])
def test_a_plain_read_is_at_most_ten_frames_from_the_call_to_its_task(tmp_path, monkeypatch, rows, threads):
    path = tmp_path / "numbers.parquet"
    path.write_bytes(write({"n": np.arange(rows)}, use_dictionary=False))
    caller = threading.get_ident()
    caller_has_task = threading.Event()
    stacks = []
    run = Task.run

    def run_and_note_stack(*arguments):
        """This function's frame is counted in the place of that of `Task.run`."""
        if threading.get_ident() == caller:
            names = [frame.function for frame in inspect.stack(0)]
            stacks.append(names[: names.index("read_table") + 1])
            caller_has_task.set()
        caller_has_task.wait(10)  # The other thread must not take all the tasks.
        run(*arguments)

    monkeypatch.setattr(Task, "run", run_and_note_stack)
    assert pv.read_table(path, threads=threads).num_rows == rows
    deepest = max(stacks, key=len)
    assert len(deepest) <= 10, deepest
