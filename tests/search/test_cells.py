"""Waypoints pooled into squares."""

import numpy as np
import pytest

from walking.search.cells import Cells
from walking.search.decoder import Waypoints


def test_a_cell_lies_at_the_mean_of_its_prior_and_keeps_to_one_floor():
    waypoints = Waypoints(np.array([0, 4, 4, 30j]), np.array([0, 0, 1, 0]), np.array([0.1, 0.3, 0.2, 0.4]), 1)
    cells = Cells(waypoints, 10)
    assert cells.position == pytest.approx([3, 4, 30j]) and cells.floor.tolist() == [0, 1, 0]
    assert cells.to_waypoints @ cells.prior == pytest.approx(waypoints.prior)
