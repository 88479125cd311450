"""Where each kind of move leads."""

import numpy as np
import pytest

from walking.search.decoder import Waypoints
from walking.search.moves import Gait, Moves
from walking.search.transitions import Transitions, towards

GRID = (np.arange(-40, 41) + 1j * np.arange(-40, 41)[:, None]).ravel()
ORIGIN, NO_COMPASS = np.flatnonzero(GRID == 0), np.full(2, np.nan)


def transitions(floor=0, prior=1.0, **options):
    prior = prior * np.ones(len(GRID))
    return Transitions(
        Waypoints(GRID, floor + np.zeros(len(GRID), int), prior / prior.sum(), 1), Gait(step=5), 5, [5], **options
    )


def arrivals(moves):
    belief = np.ones(1)
    for matrix in moves:
        belief = matrix @ belief
    return belief


def test_an_offset_is_surer_along_than_across():
    chance = arrivals(transitions().by_offset(ORIGIN, 10j, along=1, across=2))
    assert np.average(GRID, weights=chance) == pytest.approx(10j, abs=0.1)
    assert chance[GRID == 2 + 10j] > 2 * chance[GRID == 12j]


def test_a_crowded_quarter_gains_nothing():
    uneven = transitions(prior=np.where(GRID.real > 0, 20, 1))
    busy, quiet = (arrivals(uneven.by_offset(np.flatnonzero(at == GRID), 3j, 1, 1)).sum() for at in (20, -20))
    assert busy == pytest.approx(quiet, rel=0.1)


def test_stairs_cost():
    free = arrivals(transitions().by_offset(ORIGIN, 12, 1, 1)).sum()
    assert 0 < arrivals(transitions(floor=GRID.real > 4).by_offset(ORIGIN, 12, 1, 1)).sum() < 0.1 * free
    assert arrivals(transitions(floor=GRID.real > 4, stairs=False).by_offset(ORIGIN, 12, 1, 1)).sum() == 0


def test_a_distance_is_a_ring_on_the_compasses_side_with_room_for_a_u_turn():
    chance = arrivals(transitions().by_distance(ORIGIN, 25, NO_COMPASS))
    assert np.average(abs(GRID), weights=chance) == pytest.approx(25, abs=1.5)
    assert chance[GRID == 0] > 0.01 * chance[GRID == 25]
    chance = arrivals(transitions().by_distance(ORIGIN, 25, np.array([1j, 1j])))
    assert chance[GRID == 25j] > 4 * chance[GRID == 18 + 18j] > 100 * chance[GRID == -25j] > 0


def test_a_long_move_joins_no_more_pairs_than_a_short_one():
    everywhere = np.arange(len(GRID))
    short, long = (max(step.nnz for step in transitions().by_distance(everywhere, far, NO_COMPASS)) for far in (10, 60))
    assert long < short


def test_each_hypothesis_turns_the_offsets_by_its_share_of_the_heading_error():
    turning = Transitions(transitions().waypoints, Gait(step=5, heading_error=0.3), 5, [5])
    moves = Moves(np.array([np.nan, 20 + 0j]), np.ones(2), np.ones(2), np.full(2, np.nan))
    ends = [
        np.average(GRID, weights=arrivals(one.transition(1, ORIGIN)))
        for one in turning.hypotheses(moves, np.zeros(2, bool))
    ]
    assert np.angle(ends) == pytest.approx([-0.36, 0, 0.36], abs=0.01)


def test_the_weight_of_a_compass_averages_one():
    way = np.exp(2j * np.pi * np.arange(360) / 360)
    assert towards(way, 1j).mean() == pytest.approx(1, abs=0.01)


def test_on_beaten_trails_a_walker_seldom_keeps_to_a_byway():
    def carried(**options):
        uneven = transitions(prior=np.where(GRID.real > 0, 50, 1), **options)
        return [arrivals(uneven.by_distance(np.flatnonzero(at == GRID), 2, NO_COMPASS)).sum() for at in (20, -20)]

    assert carried() == pytest.approx([1, 1], abs=0.02)
    assert carried(beaten=True)[0] > 3 * carried(beaten=True)[1]


def test_a_pace_leads_to_the_same_places_once_it_is_kept_for_all_cells():
    paced = transitions()
    first = arrivals(paced.by_pace(ORIGIN, 8, NO_COMPASS))
    paced.by_pace(np.arange(len(GRID)), 8, NO_COMPASS)
    assert paced.paced and arrivals(paced.by_pace(ORIGIN, 8, NO_COMPASS)) == pytest.approx(first)
    assert np.average(abs(GRID), weights=first) == pytest.approx(11, abs=2)


def test_an_unknown_move_beside_a_known_one_is_a_likely_break_and_a_strange_reading_at_a_standstill_a_possible_one():
    distance = np.array([np.nan, 9, np.nan, 9, np.nan, np.nan, np.nan, 0, 9])
    moves = Moves(np.full(9, np.nan, complex), distance, distance, distance)
    jumps = transitions().hypotheses(moves, elsewhere=np.arange(9) > 6)[0].jumps
    assert np.flatnonzero(jumps[1:] > 0.1).tolist() == [1, 3, 5] and jumps[7] == jumps[5] > 100 * jumps[8]


def test_an_offset_that_lands_on_a_thin_trail_speaks_for_itself_without_training_walks():
    trail = Waypoints(np.arange(-1000, 1000, 5) + 0j, np.zeros(400, int), np.full(400, 1 / 400), 5)
    assert arrivals(Transitions(trail, Gait(), 15, [100]).by_offset(np.array([200]), 300 + 0j, 25, 35)).sum() > 4
