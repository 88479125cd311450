"""Pictures of walks."""

import numpy as np
import pandas as pd

from solution import positions_of
from walking.io import pictures


def test_the_picture_tells_walks_apart_and_keeps_names_as_text():
    answer = pd.DataFrame({"track": ["$\\a$", "b"] * 2, "x": [0, 9, 1, 8], "y": [0, 5, 2, 6], "radius": [1, 1, 3, 4]})
    panel = pictures.Panel("Walks", np.ones(4, bool), np.zeros(1, complex), [])
    figure = pictures.walks_figure(answer, positions_of(answer) + 1, [panel])
    figure.draw_without_rendering()  # would fail on the name, were it read as mathematics
    ends = [line for line in figure.axes[0].lines if line.get_marker() == "s" and len(line.get_xdata())]
    assert [line.get_xydata().tolist() for line in ends] == [[[1, 2]], [[8, 6]]]
    assert ends[0].get_color() != ends[1].get_color()
    assert [circles.get_offsets().tolist() for circles in figure.axes[0].collections[:2]] == [[[1, 2]], [[8, 6]]]
    assert "true position" in [text.get_text() for text in figure.legends[0].get_texts()]


def test_single_scans_are_points_joined_to_their_true_places():
    answer = pd.DataFrame({"track": [0, 1], "x": [0, 9], "y": [0, 5], "radius": 1})
    (axes,) = pictures.table_figure(answer, answer + 1, answer).axes
    assert not axes.collections and not axes.texts
    assert [[0, 0], [1, 1]] in [line.get_xydata()[:2].tolist() for line in axes.lines]
