"""Walks in the mountains, and those among them that are easy to lose."""

import numpy as np
import pandas as pd
import pytest

import simulate
from conftest import misses
from walking import WalkLocator


@pytest.fixture(scope="module")
def locator(example):
    return WalkLocator().fit(example[0])


@pytest.fixture
def hikes(example):
    return example[2]


def one(hikes, track):
    return hikes[hikes["track"] == track]


def test_walks_beat_single_readings_even_without_distances(locator, hikes):
    assert misses(locator, hikes).mean() < 60
    assert misses(locator, hikes.drop(columns="distance")).mean() < 150
    assert misses(locator, hikes.assign(track=hikes.index)).mean() > 5000


def test_a_walk_is_answered_alike_alone_and_in_any_company(locator, hikes):
    slow = one(hikes, 3).assign(track="slow", distance=5.0)
    crowd = pd.concat([hikes[:80].assign(track=-1 - np.arange(80)), slow, hikes[:40]], ignore_index=True)
    for test in (crowd, crowd.drop(columns="distance")):
        together = locator.predict(test, radius=True)
        for track in range(5):
            alone = locator.predict(one(test, track), radius=True)
            assert alone.to_numpy() == pytest.approx(together.loc[alone.index].to_numpy(), abs=1e-3)


def test_interleaved_tracks_keep_their_answers_and_order(locator, hikes):
    order = hikes.groupby("track").cumcount().sort_values(kind="stable").index
    assert misses(locator, hikes.loc[order]) == pytest.approx(misses(locator, hikes)[order])


@pytest.mark.parametrize("distance", [0, 2])
def test_a_rest_is_no_fresh_evidence(locator, hikes, distance):
    walk = one(hikes, 2)
    rested = pd.concat([walk[:4], *[walk[3:4].assign(distance=distance)] * 8, walk[4:]])
    assert misses(locator, rested).max() < 150
    assert (
        locator.predict(rested, radius=True)["radius"].min() > 0.9 * locator.predict(walk, radius=True)["radius"].min()
    )
    stray = pd.concat(
        [one(hikes, 0), *[one(hikes, 0)[-1:].assign(elevation=129, direction=265, distance=distance)] * 8]
    )
    assert misses(locator, stray).mean() < 100


def test_a_rest_without_distances_is_recognised(locator, hikes):
    rested = hikes[:64].loc[np.repeat(np.arange(64), np.where(np.arange(64) % 8 == 3, 15, 1))]
    assert misses(locator, rested.drop(columns="distance")).mean() < 300


@pytest.mark.parametrize("wild", [{"elevation": -9999}, {"elevation": 40, "direction": 0}, {"distance": 1e6}])
def test_a_wild_row_spoils_no_other(locator, hikes, wild):
    spoilt, row = hikes.copy(), hikes.index % 8 == 4
    spoilt.loc[row, list(wild)] = list(wild.values())
    assert np.quantile(misses(locator, spoilt)[~row], 0.8) < 100


def test_a_wrong_reading_does_not_drag_its_own_row_away(locator, hikes):
    spoilt, row = hikes.copy(), hikes.index % 8 == 4
    spoilt.loc[row, "elevation"] = np.where(hikes.loc[row, "elevation"] > 90, 20, 170)
    spoilt.loc[row, "direction"] += 70
    assert np.quantile(misses(locator, spoilt)[row], 0.8) < 200


@pytest.mark.parametrize("at_the_join", [np.nan, 250])
def test_two_walks_under_one_name_spoil_neither(locator, hikes, at_the_join):
    joined = hikes[hikes["track"].isin([2, 3])].assign(track=0).fillna({"distance": at_the_join})
    assert misses(locator, joined).mean() < 100


def test_moves_of_five_metres_and_a_kilometre_in_one_walk(locator):
    fine = simulate.simulate_walks(15, 6, 400, apart=15).assign(distance=10.0)
    fine["distance"] = np.hypot(fine["x"].diff(), fine["y"].diff())
    fine["along"] = fine.groupby("track")["distance"].cumsum()
    calls = fine[(fine.index % 400).isin([1, 2, 3, 25, 50, 51, 150, 175, 200, 201, 202, 300, 325, 350])]
    assert np.median(misses(locator, calls.assign(distance=calls.groupby("track")["along"].diff()))) < 80


def test_a_u_turn_and_a_compass_that_points_either_way(locator, hikes):
    walk = one(hikes, 2)
    back = walk[-2::-1].assign(direction=walk["direction"] + 180, distance=walk["distance"].shift(-1))
    assert misses(locator, pd.concat([walk, back])).mean() < 100
    flipped = hikes.assign(direction=hikes["direction"] + 180 * np.random.default_rng(0).integers(2, size=len(hikes)))
    assert np.quantile(misses(locator, flipped), 0.8) < 150


def test_the_pace_is_found_for_each_walk(locator):
    assert np.median(misses(locator, simulate.simulate_walks(15, 8, 10, apart=1000).drop(columns="distance"))) < 150


def test_the_compass_convention_and_a_constant_track_do_not_matter(locator, example, hikes):
    from_east = [table.assign(direction=90 - table["direction"]) for table in (example[0].assign(track=1), hikes[:40])]
    assert misses(WalkLocator().fit(from_east[0]), from_east[1]).mean() < 1.2 * misses(locator, hikes[:40]).mean()


def test_circles_hold_most_walkers_and_are_large_for_the_lost(locator, hikes):
    sure, lost = (locator.predict(test, radius=True)["radius"] for test in (hikes, hikes.assign(track=hikes.index)))
    assert 0.85 < np.mean(misses(locator, hikes) <= sure) < 0.98
    assert sure.median() < 200 and lost.median() > 10_000


def test_a_new_altimeters_offset_is_summed_over():
    table = simulate.simulate_recordings(1, 24, offset=12)
    calls = table[(table["track"] >= 14) & (table.index % 110 // 12 == 5)].assign(distance=250.0)
    assert np.mean(misses(WalkLocator().fit(table[table["track"] < 14]), calls) < 300) > 0.75


def test_an_altimeter_that_reads_high_all_walk_long_is_allowed_for(locator):
    high = simulate.simulate_walks(15, 15, 14)
    assert np.mean(misses(locator, high.assign(elevation=high["elevation"] + 9)) < 200) > 0.85


def test_recordings_make_offsets_likelier_and_show_the_beaten_trails():
    table = simulate.simulate_recordings(1, 8)
    named, unnamed = (WalkLocator().fit(train).ground() for train in (table, table.drop(columns="track")))
    assert named.transitions.beaten and not unnamed.transitions.beaten
    assert named.offset_chances.max() < 0.7 * unnamed.offset_chances.max()


def test_a_walk_against_the_usual_direction_is_not_charged_on_every_row():
    ground = WalkLocator().fit(simulate.simulate(3, backward_share=0)[0]).ground()
    site = len(ground.sites.bearing) // 2
    reading = ground.sites.elevation[site], np.degrees(ground.sites.bearing[site])
    both = [ground.likelihood(reading[0], reading[1] + turn)[site].max() for turn in (0, 180)]
    assert 1 < max(both) / min(both) < 2


def test_no_reading_rules_a_waypoint_out(locator):
    (evidence,) = locator.ground().emissions(np.array([[170.0, 40]]))
    assert evidence.likelihood.min() > 0.01


def test_offsets_serve_in_the_mountains_too(example):
    train, _, hikes = example
    moved = hikes.groupby("track")[["x", "y"]].diff().set_axis(["dx", "dy"], axis=1)
    assert misses(WalkLocator().fit(train), hikes.drop(columns="distance").join(moved)[:80]).mean() < 40


def test_an_offset_may_last_or_pass(locator):
    ground = locator.ground()
    site = len(ground.sites.bearing) // 2
    likelihood = ground.likelihood(ground.sites.elevation[site], np.degrees(ground.sites.bearing[site]))[site]
    assert 0.2 < likelihood[0] / likelihood.max() < 0.5  # a walker's large offset is not ruled out by one call
