"""Generated waypoints and their prior."""

import numpy as np
import pytest
import shapely

from conftest import misses
from walking import WalkLocator
from walking.arrays import distance_to
from walking.indoors.layout import Visits, density_ratio, over_plans


def layout_of(plan, visited):
    visits = Visits(visited, np.zeros(len(visited), int), np.arange(len(visited)))
    return over_plans(visits, visits, {0: plan})


def test_waypoints_keep_to_the_corridors(plan):
    layout = layout_of(plan, np.array([2 + 2j, 2 + 8j]))
    position = layout.waypoints.position
    assert not ((abs(position.real - 14) < 8.5) & (abs(position.imag - 14) < 8.5)).any()
    assert abs(position - (50 + 50j)).min() < 1


def test_generated_waypoints_favour_the_distances_that_known_ones_keep(plan):
    def share(visited, wanted):
        waypoints = layout_of(plan, visited).waypoints
        position, prior = waypoints.position[len(visited) :], waypoints.prior[len(visited) :]
        return prior[wanted(position)].sum() / prior.sum()

    def from_walls(visited):  # in a corridor far from all of them
        position, _, prior, _ = layout_of(plan, visited).waypoints
        away = shapely.distance(plan.corridors.boundary, shapely.points(position.imag, position.real))
        return np.average(away, weights=prior * (position.real > 48))

    along = np.arange(7.0, 22, 1)
    middle, beside = (np.r_[off + 1j * along, along + 1j * off] for off in (26, 24.5))
    assert from_walls(beside) < 0.7 * from_walls(middle)
    assert share(middle, lambda at: at.real > 48) < 0.5 * share(middle[::9], lambda at: at.real > 48)


def test_generated_waypoints_favour_corners_if_known_ones_do(plan):
    def share(corners):
        waypoints = layout_of(plan._replace(corners=corners), visited).waypoints
        position, prior = waypoints.position[len(visited) :], waypoints.prior[len(visited) :]
        return prior[distance_to(plan.corners, position) < 1.2].sum() / prior.sum()

    visited = plan.corners[abs(plan.corners.real - 26) < 23][::2]
    visited = np.unique(np.r_[visited + 0.3, visited + 0.3j])
    assert share(plan.corners) > 1.1 * share(np.array([1000j]))


def test_density_ratio_is_the_ratio_of_shares():
    offered = np.repeat([1.0, 4.0], 5000)
    assert density_ratio(np.repeat([1.0, 4.0], [900, 100]), offered)[[0, -1]] == pytest.approx([1.8, 0.2], abs=0.01)


def test_generated_waypoints_reach_unsurveyed_places(indoor):
    train, test = indoor
    found = misses(WalkLocator().fit(train[train["x"] != 12]), test)
    assert np.median(found[test["x"] == 12]) < 4.5  # the nearest known one is 6 m off
