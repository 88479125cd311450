"""Look-ups by pixel against exact distances."""

import numpy as np
import pytest
import shapely

from walking.indoors.raster import Raster

RASTER = Raster(np.array([0, 76 + 52j]))
SOME = np.random.default_rng(0).random((200, 2)) @ [76, 52j]


def test_clearance_is_the_signed_distance_to_a_wall(plan):
    away = shapely.distance(plan.corridors.boundary, shapely.points(SOME.imag, SOME.real))
    exact = np.where(shapely.contains_xy(plan.corridors, SOME.imag, SOME.real), away, -away)
    assert RASTER.clearance(plan.corridors)[RASTER.index(SOME)] == pytest.approx(exact, abs=0.6)


def test_a_shifted_pixel_finds_the_nearest_spot_of_its_floor():
    spots, floor = np.array([10 + 10j, 30 + 20j, 30 + 20j]), np.array([0, 0, 1])
    pixels = RASTER.index(np.full(2, 10 + 10j), np.array([0, 1]))
    nearest = RASTER.territories(spots, floor, 2)
    assert nearest[pixels].tolist() == [0, 2] and nearest[pixels + RASTER.step(18 + 9j)].tolist() == [1, 2]
