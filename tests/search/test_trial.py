"""Wrong moves cost no more than having none."""

import numpy as np
import pandas as pd
import pytest

from conftest import misses
from walking import WalkLocator
from walking.io.tables import log_of
from walking.mountains import trails
from walking.search import locating, trial
from walking.search.decoder import Emission, Hypothesis, Walk, Waypoints
from walking.search.moves import Gait


@pytest.fixture(scope="module")
def locator(example):
    return WalkLocator().fit(example[0])


def offsets(hikes):
    return hikes.drop(columns="distance").join(hikes.groupby("track")[["x", "y"]].diff().set_axis(["dx", "dy"], axis=1))


def totals(hikes):
    return hikes.assign(**hikes.filter(["distance", "dx", "dy"]).groupby(hikes["track"]).cumsum())


SLIPS = {
    "feet": lambda hikes: hikes.assign(distance=hikes["distance"] / 0.3048),
    "kilometres": lambda hikes: hikes.assign(distance=hikes["distance"] / 1000),
    "zero": lambda hikes: hikes.assign(distance=0),
    "odometer": totals,
    "axes swapped": lambda hikes: offsets(hikes).rename(columns={"dx": "dy", "dy": "dx"}),
    "dy reversed": lambda hikes: offsets(hikes).assign(dy=lambda rows: -rows["dy"]),
    "offsets from the start": lambda hikes: totals(offsets(hikes)),
}


@pytest.mark.parametrize("slip", SLIPS.values(), ids=SLIPS)
def test_a_file_of_wrong_moves_is_answered_as_one_without(locator, example, slip):
    hikes = example[2][:80]
    assert misses(locator, slip(hikes)) == pytest.approx(misses(locator, hikes.drop(columns="distance")))


def test_one_wrong_walk_among_sound_ones_is_set_aside_and_named(walk, example):
    train, _, hikes = example
    wrong = (hikes["track"] == 7).to_numpy()
    result, sound = walk(train, hikes.mask(hikes["track"] == 7, SLIPS["feet"](hikes))), walk(train, hikes)
    assert "1 of 25 walk(s), first 7" in result.err and "set aside" in result.err and not sound.err
    assert np.array_equal(result.rows[~wrong], sound.rows[~wrong])
    assert np.hypot(*(result.rows - hikes[["x", "y"]].to_numpy())[wrong].T).mean() < 150


def test_a_sound_file_has_few_of_its_walks_tried(locator, example, monkeypatch):
    tried, ratio = [], trial.log_ratio
    monkeypatch.setattr(trial, "log_ratio", lambda *walk: tried.append(walk) or ratio(*walk))
    locator.predict(example[2])
    assert len(tried) == 1


@pytest.mark.parametrize(
    ("ratios", "wrong"), [([9, 9, 4, 2, 2, -1], 6), ([9, -4, -5, -6, -7, -7], 1), ([5], 0), ([11, 11, 0, -1, -1], 2)]
)
def test_a_slip_that_most_walks_show_spoils_the_rest_but_a_few_walks_off_the_map_do_not(monkeypatch, ratios, wrong):
    monkeypatch.setattr(trial, "log_ratio", float)
    assert trial.wrong_moves(zip(ratios), len(ratios)).sum() == wrong


@pytest.mark.parametrize(("east", "north"), [(0, 0), (-1, -1), (1, -1)])
def test_wrong_moves_indoors(indoor, east, north):
    locator, test = WalkLocator().fit(indoor[0]), indoor[1]
    wrong = test.assign(dx=east * test["dx"], dy=north * test["dy"])
    assert misses(locator, wrong).mean() < 1.01 * misses(locator, test.drop(columns=["dx", "dy"])).mean()


@pytest.mark.parametrize(
    ("factor", "mirror", "rival"),
    [(1j, False, 1j), (1, True, 1), (3, False, 3), (0.3, False, None), (1.4, False, None)],
)
def test_a_rival_gait_is_found_where_the_readings_trace_a_grossly_different_path(factor, mirror, rival):
    rng = np.random.default_rng(0)
    path, run = (rng.normal(0, 5, (200, 2)) @ [1, 1j]).cumsum(), np.arange(200) // 10
    alone = factor * (path.conj() if mirror else path) + 100 * run + rng.normal(0, 1, (200, 2)) @ [1, 1j]
    found = trial.rival_gait(Gait(), pd.DataFrame({"run": run, "path": path, "alone": alone, "information": 1.0}))
    assert (found and (found.stride, found.mirrored)) == (rival and (pytest.approx(rival, abs=0.05), mirror))


def test_an_odometer_in_training_is_harmless(walk, example):
    train, _, hikes = example
    train = train.assign(track=train.index // 700)
    assert walk(train.assign(distance=train.index * 90), hikes[:8]) == walk(train, hikes[:8])


def test_a_long_walk_is_worth_no_more_than_a_few_rows():
    def staying(chance):
        return [Hypothesis(1, lambda row, beam: [np.full((1, 1), chance)], np.zeros(40))]

    one = Waypoints(np.zeros(1), np.zeros(1), np.ones(1), 1)
    walk = Walk(one, [Emission(np.ones((1, 1)))] * 40, staying(np.exp(-0.5)))
    assert trial.log_ratio(walk, [staying(1), staying(0.1)]) == pytest.approx(0.5 * trial.INDEPENDENT_ROWS, rel=0.05)


def test_offsets_are_not_tried_against_a_compass_that_they_do_not_use(locator, example):
    for hikes, compasses in ((example[2][:8], 2), (offsets(example[2][:8]), 1)):
        ((_, (without_moves,)),) = locating.trials(locator.ground(), log_of(hikes, locator.train), None)
        assert len(without_moves) == compasses * len(trails.PACES) + 1
