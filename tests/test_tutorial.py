"""The tutorial runs on a file that it was not written for, and is stored with its pictures."""

import shutil

import nbformat
import numpy as np
from nbclient import NotebookClient

import simulate
import solution
from benchmarks.readings import tutorial_solver
from conftest import ROOT, area, process
from solution import POSITION, READING


def pictures(notebook):
    return sum("image/png" in output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", []))


def test_the_tutorial_runs_on_any_training_file(tmp_path):
    simulate.write_case(tmp_path / "docs", *simulate.simulate(7, 300, 50))
    shutil.copy(ROOT / "solution.py", tmp_path)
    shutil.copy(ROOT / "data/simulate.py", tmp_path)
    notebook = nbformat.read(ROOT / "docs/tutorial.ipynb", as_version=4)
    assert pictures(notebook) == 6
    notebook.cells[0].source = 'TRAIN, TEST = "train.csv", "test.csv"'
    for cell in notebook.cells:
        cell.source = cell.source.replace("seed) for seed in range(12)", "seed, 300, 50) for seed in range(2)")
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path / "docs"}}).execute()
    assert pictures(notebook) == 6
    assert process(tmp_path / "docs/mountains.py").rows.shape == (50, 2)


def test_the_solver_is_short_stands_alone_and_beats_the_write_up():
    cells = nbformat.read(ROOT / "docs/tutorial.ipynb", as_version=4).cells
    source = "\n".join(cell.source for cell in cells if "solver" in cell.metadata.get("tags", []))
    assert sum(bool(line.strip()) and not line.startswith("#") for line in source.splitlines()) <= 40
    assert "solution" not in source
    names, ratios = tutorial_solver(), []
    for train, test in map(simulate.simulate, (30, 31, 32)):
        model = names["ByHand"](names["link"], names["weigh_by_traffic"], names["widen_in_gaps"])
        landing = model.fit(train[READING], train[POSITION]).predict(test[READING]) @ [1j, 1]
        classic = area(solution.Locator("classic").fit(train).predict(test), test)
        ratios.append(solution.search_area(landing, solution.positions_of(test)).mean() / classic)
    assert np.mean(ratios) < 0.97
