"""The bar of the `progress` option."""

import io
import re
import sys
import threading
from types import SimpleNamespace

import pytest

import parquet_vec as pv
from parquet_vec.read import progress
from parquet_vec.read import table as table_driver
from tests.support.writers import write

DATA = write({"n": range(100)})


class Screen(io.StringIO):
    def __init__(self, is_terminal):
        super().__init__()
        self.isatty = lambda: is_terminal
        self.is_drawn_on = threading.Event()

    def flush(self):
        self.is_drawn_on.set()

    def percentages(self):
        return list(map(int, re.findall(r"(\d+)%", self.getvalue())))

    def is_erased(self):
        return re.search(r"\r +\r$", self.getvalue()) is not None


@pytest.fixture
def screen(monkeypatch):
    """Returns a function that replaces a standard stream. Every read then counts as a long one."""

    def screen(name="stderr", is_terminal=True):
        monkeypatch.setattr(sys, name, Screen(is_terminal))
        return getattr(sys, name)

    monkeypatch.setattr(progress, "_SECONDS_BEFORE_BAR", 0)
    monkeypatch.setattr(progress, "_SECONDS_BETWEEN_DRAWS", 0)
    return screen


def test_a_stream_draws_its_share_and_then_erases_the_bar(screen):
    terminal = screen()
    assert sum(map(len, pv.iter_batches(DATA, 25, progress=True))) == 100
    assert terminal.percentages() == [25, 50, 75, 100]
    assert terminal.is_erased()


def test_closing_a_stream_erases_the_bar(screen):
    terminal = screen()
    with pv.iter_batches(DATA, 25, progress=True) as batches:
        next(batches)
    assert terminal.is_erased()


def test_a_failed_table_erases_its_bar_and_leaves_no_thread(screen, monkeypatch):
    terminal = screen()

    def fail_once_drawn(*_):
        assert terminal.is_drawn_on.wait(60)
        raise KeyboardInterrupt

    monkeypatch.setattr(table_driver, "decode_row_groups", fail_once_drawn)
    threads = threading.enumerate()
    with pytest.raises(KeyboardInterrupt):
        pv.read_table(DATA, progress=True)
    assert "Reading" in terminal.getvalue()
    assert terminal.is_erased()
    assert threading.enumerate() == threads


def test_a_notebook_gets_the_bar_on_standard_output(screen, monkeypatch):
    cell = screen("stdout", is_terminal=False)
    shell = SimpleNamespace(kernel=object())
    monkeypatch.setitem(sys.modules, "IPython", SimpleNamespace(get_ipython=lambda: shell))
    list(pv.iter_batches(DATA, 50, progress=True))
    assert cell.percentages() == [50, 100]


@pytest.mark.parametrize(
    ("is_terminal", "is_wanted", "delay"), [(False, True, 0), (True, False, 0), (True, True, 600)]
)
def test_a_log_a_plain_read_and_a_short_read_are_silent(screen, monkeypatch, is_terminal, is_wanted, delay):
    monkeypatch.setattr(progress, "_SECONDS_BEFORE_BAR", delay)
    output = screen(is_terminal=is_terminal)
    assert pv.read_table(DATA, progress=is_wanted) == pv.read_table(DATA)
    list(pv.iter_batches(DATA, 25, progress=is_wanted))
    assert output.getvalue() == ""
