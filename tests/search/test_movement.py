"""Gaits, stations and moves."""

import numpy as np
import pytest

from walking.search.decoder import Waypoints
from walking.search.movement import Gait, Mover, Strides, learn_gait, shared_part, stations

GRID = (np.arange(-40, 41) + 1j * np.arange(-40, 41)[:, None]).ravel()
ORIGIN, NO_COMPASS = np.flatnonzero(GRID == 0), np.full(2, np.nan)


def mover(floor=0, prior=1.0, **options):
    prior = prior * np.ones(len(GRID))
    return Mover(Waypoints(GRID, floor + np.zeros(len(GRID), int), prior / prior.sum(), 1), Gait(step=5), **options)


def arrivals(moves):
    belief = np.ones(1)
    for matrix in moves:
        belief = matrix @ belief
    return belief


def test_stride_and_straightness_are_learned(indoor):
    train = indoor[0].assign(distance=np.where(indoor[0]["dx"].isna(), np.nan, 7.5))
    gait = learn_gait(train)
    assert abs(gait.strides(train).offset[1:8]).mean() == pytest.approx(6, abs=0.5)
    assert gait.straightness == pytest.approx(0.8) and gait.step == pytest.approx(6)


def test_shuffled_rows_teach_nothing(indoor):
    assert learn_gait(indoor[0].assign(track=0, distance=6.0).sample(frac=1, random_state=0)) == Gait()


def test_the_error_that_a_group_shares_is_measured():
    rng, group = np.random.default_rng(0), np.repeat(np.arange(2000), 5)
    errors = rng.normal(0, 2, 2000)[group] + rng.normal(0, 3, len(group))
    assert shared_part(errors, group, np.ones(len(group))) == pytest.approx(4, rel=0.15)


def test_small_moves_add_up_between_stations():
    distance = np.array([np.nan, 0, 4, 4, 4, 100, 0, np.nan])
    station, moves = stations(Strides(np.full(8, np.nan, complex), distance, distance, distance), grain=10)
    assert station.tolist() == [0, 0, 0, 0, 1, 2, 2, 3]
    assert moves.distance[1:] == pytest.approx([12, 100, np.nan], nan_ok=True)


def test_an_offset_is_surer_along_than_across():
    chance = arrivals(mover().by_offset(ORIGIN, 10j, along=1, across=2))
    assert np.average(GRID, weights=chance) == pytest.approx(10j, abs=0.1)
    assert chance[GRID == 2 + 10j] > 2 * chance[GRID == 12j]


def test_a_crowded_quarter_gains_nothing():
    uneven = mover(prior=np.where(GRID.real > 0, 20, 1))
    busy, quiet = (arrivals(uneven.by_offset(np.flatnonzero(at == GRID), 3j, 1, 1)).sum() for at in (20, -20))
    assert busy == pytest.approx(quiet, rel=0.1)


def test_stairs_cost():
    free = arrivals(mover().by_offset(ORIGIN, 10, 1, 1)).sum()
    assert 0 < arrivals(mover(floor=GRID.real > 4).by_offset(ORIGIN, 10, 1, 1)).sum() < 0.1 * free
    assert arrivals(mover(floor=GRID.real > 4, stairs=False).by_offset(ORIGIN, 10, 1, 1)).sum() == 0


def test_a_distance_is_a_ring_on_the_compasses_side_with_room_for_a_u_turn():
    chance = arrivals(mover().by_length(ORIGIN, 25, True, NO_COMPASS))
    assert np.average(abs(GRID), weights=chance) == pytest.approx(25, abs=1.5)
    assert chance[GRID == 0] > 0.01 * chance[GRID == 25]
    chance = arrivals(mover().by_length(ORIGIN, 25, True, np.array([1j, 1j])))
    assert chance[GRID == 25j] > 4 * chance[GRID == 18 + 18j] > 100 * chance[GRID == -25j] > 0


def test_a_long_move_joins_no_more_pairs_than_a_short_one():
    everywhere = np.arange(len(GRID))
    short, long = (max(step.nnz for step in mover().by_length(everywhere, far, True, NO_COMPASS)) for far in (10, 60))
    assert long < short
