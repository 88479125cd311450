"""The field's figures."""

import pandas as pd
import pytest

from solution import InputError
from walking import misses


def test_a_floor_missed_adds_15_m_if_both_have_floors():
    answer, truth = pd.DataFrame({"x": [3], "y": [4], "floor": [2]}), pd.DataFrame({"x": [0], "y": [0], "floor": [0]})
    assert misses(answer, truth) == [35] and misses(answer, truth[["x", "y"]]) == [5]


def test_misses_take_whatever_fit_takes_as_y():
    answer = pd.DataFrame({"x": [3.0], "y": 4, "floor": 1, "radius": 9})
    for truth in (pd.DataFrame({"FLOOR": [0], "NCoord": 0, "ECoord": 0}), [[0, 0, 0]]):
        assert misses(answer, truth) == pytest.approx([20])
    with pytest.raises(InputError, match="2 answers but 1"):
        misses(pd.concat([answer] * 2), answer)
