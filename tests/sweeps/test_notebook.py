from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

from tests.sweeps.helpers import TIMEOUT_S, rows_of

pytestmark = pytest.mark.cluster


def test_the_example_runs_and_its_table_keeps_itself_current(tmp_path):
    notebook = nbformat.read(Path(__file__).parents[2] / "examples/sweep.ipynb", as_version=4)
    NotebookClient(notebook, timeout=TIMEOUT_S, resources={"metadata": {"path": tmp_path}}).execute()

    shown = [output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", [])]
    (live,) = [
        data["text/html"]
        for data in shown
        if "<th" in data.get("text/html", "") and "Tries" in data["text/html"]
    ]
    assert "finished. 8 attempts: 8 completed." in live
    assert any("image/png" in data for data in shown)
    assert [row["valid_submission"] for row in rows_of(tmp_path / "runs/notebook")] == [True] * 8
