"""The notebooks run from top to bottom, and draw."""

from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

FOLDER = Path(__file__).parents[1] / "notebooks"


@pytest.fixture(
    params=["1-tour", "2-inside-a-file", "3-dictionary-merging", "4-your-own-kernel", "5-training"]
)
def notebook(request):
    return nbformat.read(FOLDER / f"{request.param}.ipynb", as_version=4)


def outputs(notebook):
    return [output for cell in notebook.cells for output in cell.get("outputs", [])]


def test_is_stored_without_outputs(notebook):
    assert outputs(notebook) == []


def test_runs_and_draws(notebook, monkeypatch):
    monkeypatch.delenv("MPLBACKEND", raising=False)
    NotebookClient(notebook, resources={"metadata": {"path": FOLDER}}).execute()
    assert any("image/png" in output.get("data", {}) for output in outputs(notebook))
