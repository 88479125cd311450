"""Pictures of cross-validation."""

import numpy as np
import pandas as pd
import pytest

from walking.io import diagnosis
from walking.phones.folders import Floor


def test_each_method_gets_the_distribution_of_its_misses():
    misses = {"$\\a$": np.arange(101.0), "wide": np.arange(101.0) * 100}
    figure = diagnosis.distribution_figure({name: pd.DataFrame({"miss": miss}) for name, miss in misses.items()})
    figure.draw_without_rendering()  # would fail on the name, were it read as mathematics
    first, second = figure.axes[0].lines
    assert first.get_xdata() == pytest.approx(first.get_ydata()) and second.get_xdata()[-1] == 10_000
    assert figure.axes[0].get_xscale() == "symlog"


def test_the_worst_long_traces_are_drawn_four_ways_on_their_floor(held, plan):
    floor = Floor("F1", plan.walls, known=np.array([3j, 4j, 4j, 20 + 1j]))
    _, worst, _ = diagnosis.folder_cv_figure(held, {("s", 0): floor}, count=3).axes
    assert worst.get_title() == "$b$: 75% of the error\ns, F1"
    paths = [line.get_xydata()[-1].tolist() for line in worst.lines[:4]]
    assert paths == [[5, 0], [5, 3], [7, 0], [9, 9]]  # true, ours, the sensors', Wi-Fi's
    assert worst.lines[-1].get_xydata().tolist() == [[4, 0], [1, 20]]  # the trace's own waypoints were held out
    assert [patch.get_label() for patch in worst.patches] == ["corridors"]
