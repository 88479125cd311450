"""The field's figures."""

import pandas as pd

from walking import misses


def test_a_floor_missed_adds_15_m_if_both_have_floors():
    answer, truth = pd.DataFrame({"x": [3], "y": [4], "floor": [2]}), pd.DataFrame({"x": [0], "y": [0], "floor": [0]})
    assert misses(answer, truth) == [35] and misses(answer, truth[["x", "y"]]) == [5]
