"""Plans against the known waypoints."""

import numpy as np
import pytest
import shapely

from solution import InputError
from walking.indoors.fitting import best_stretch, fitted
from walking.indoors.plans import plan_of


@pytest.fixture
def visited(plan):
    """Anywhere in the corridors, as a surveyor's taps are."""
    spots = np.random.default_rng(0).random((900, 2)) @ [76, 52j]
    return spots[shapely.contains_xy(plan.corridors, spots.imag, spots.real)]


@pytest.mark.parametrize("error", [(1, 1.05), (0.9, 1), (76 / 52, 52 / 76)], ids=["tall", "narrow", "swapped"])
def test_a_wrong_size_is_mended(plan, visited, error):
    mended, change = fitted(plan_of(shapely.transform(plan.corridors, lambda points: points * error)), visited)
    assert mended.corridors.bounds == pytest.approx(plan.corridors.bounds, rel=0.012) and "scaled" in change


def test_a_true_plan_is_left_alone(plan, visited):
    assert fitted(plan, visited) == (plan, "")


def test_the_plan_of_another_floor_is_set_aside(visited):
    other = shapely.box(0, 0, 52, 76).difference(shapely.box(6, 6, 46, 70))
    with pytest.raises(InputError, match="outside its corridors"):
        fitted(plan_of(other), visited)


def test_of_the_sizes_that_hold_every_waypoint_the_least_is_best():
    hall = plan_of(shapely.box(0, 0, 100, 100))
    known = np.random.default_rng(0).uniform(1, 90, (300, 2)) @ [1, 1j]
    assert best_stretch(hall, known) == pytest.approx((0.91, 0.91), abs=0.02)
