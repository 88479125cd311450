"""Waypoints pooled into squares."""

import numpy as np
import pytest

from walking.search.cells import Cells, Strips
from walking.search.decoder import Waypoints


def test_a_cell_lies_at_the_mean_of_its_prior_and_keeps_to_one_floor():
    waypoints = Waypoints(np.array([0, 4, 4, 30j]), np.array([0, 0, 1, 0]), np.array([0.1, 0.3, 0.2, 0.4]), 1)
    cells = Cells(waypoints, 10)
    assert cells.position == pytest.approx([3, 4, 30j]) and cells.floor.tolist() == [0, 1, 0]
    assert cells.to_waypoints @ cells.prior == pytest.approx(waypoints.prior)


@pytest.mark.parametrize("seed", range(5))
def test_strips_find_every_point_of_the_floor_within_the_radius_and_few_others(seed):
    rng = np.random.default_rng(seed)
    points, centres = (rng.uniform(-side, side, (200, 2)) @ [1, 1j] for side in (30, 45))
    floor, centre_floor = rng.integers(-1, 2, (2, 200))
    count, index = Strips(points, floor, height=2).around(centres, centre_floor, 9)
    found = np.zeros((200, 200), int)
    np.add.at(found, (np.repeat(np.arange(200), count), index), 1)
    apart = np.where(centre_floor[:, None] == floor, abs(centres[:, None] - points), np.inf)
    assert (found[apart < 9] == 1).all() and not found[apart > 11].any()
