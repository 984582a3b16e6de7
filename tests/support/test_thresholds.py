"""A threshold that a test lowers takes effect everywhere, or is refused."""

import importlib

import pytest

from tests.support import thresholds
from tests.support.thresholds import StaleThresholdError, Threshold

HOME = "SIZE = 9\ndef size(): return SIZE"


@pytest.fixture
def package(tmp_path, monkeypatch):
    """An empty package that can be imported, with a name of its own."""
    (folder := tmp_path / tmp_path.name).mkdir()
    monkeypatch.syspath_prepend(tmp_path)
    return folder


def test_every_threshold_is_where_it_is_said_to_be_and_can_be_lowered():
    named = [value for value in vars(thresholds).values() if isinstance(value, Threshold)]
    for threshold in [*named, *thresholds.SMALL_VALUES]:
        assert threshold.bindings


def test_modules_that_import_a_threshold_see_it_lowered_and_restored_but_a_namesake_stays(package):
    (package / "home.py").write_text(HOME)
    (package / "copy.py").write_text("from .home import SIZE as OTHER\ndef size(): return OTHER")
    (package / "namesake.py").write_text(HOME)

    def sizes():
        return [
            importlib.import_module(f"{package.name}.{name}").size() for name in ("home", "copy", "namesake")
        ]

    with Threshold("home.SIZE", package).lowered_to(1):
        assert sizes() == [1, 1, 9]
    assert sizes() == [9, 9, 9]


@pytest.mark.parametrize(
    ("source", "problem"),
    [
        ("RENAMED = 9", "not defined"),
        ("from .elsewhere import SIZE", "not defined"),
        ("SIZE = 9", "never read"),
        (f"{HOME}\nTWICE = 2 * SIZE", "only once"),
        (f"{HOME}\ndef other(size=SIZE): pass", "only once"),
        (f"{HOME}\n@functools.cache\ndef other(): return SIZE", "only once"),
    ],
)
def test_refuses_a_threshold_that_lowering_would_miss(package, source, problem):
    (package / "home.py").write_text(source)
    with pytest.raises(StaleThresholdError, match=problem), Threshold("home.SIZE", package).lowered_to(1):
        pass
