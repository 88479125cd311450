"""The tutorial runs on a file that it was not written for, and is stored with its pictures."""

import shutil

import nbformat
from nbclient import NotebookClient

import simulate
from conftest import ROOT, process


def pictures(notebook):
    return sum("image/png" in output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", []))


def test_the_tutorial_runs_on_any_training_file(tmp_path):
    simulate.write_case(tmp_path / "docs", *simulate.simulate(7, 300, 50))
    shutil.copy(ROOT / "solution.py", tmp_path)
    notebook = nbformat.read(ROOT / "docs/tutorial.ipynb", as_version=4)
    assert pictures(notebook) == 4
    notebook.cells[0].source = 'TRAIN, TEST = "train.csv", "test.csv"'
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path / "docs"}}).execute()
    assert pictures(notebook) == 4
    assert process(tmp_path / "docs/mountains.py").rows.shape == (50, 2)
