"""Readings from hikes that the training rows did not record."""

import numpy as np
import pandas as pd
import pytest

import simulate
import solution
from conftest import area, misses
from solution import READING, Locator


def split(seed, offset=12, known=10):
    table = simulate.simulate_recordings(seed, 30, offset)
    train, test = table[table["track"] < known], table[table["track"] >= 10]
    return train, test[solution.position_tree(solution.positions_of(train)).query(test[solution.POSITION])[0] < 200]


def learned(train):
    before = solution.learned_map(train.drop(columns="track"), same_log=False)
    after = solution.learned_map(train, same_log=False)
    return before.sites, after.sites, after.drift


def test_naming_the_recordings_lowers_the_error_on_new_ones():
    def error(train, test):
        return area(Locator().fit(train).predict(test), test)

    cases = [split(seed, known=3) for seed in range(4)]
    assert np.mean([error(train, test) / error(train.drop(columns="track"), test) for train, test in cases]) < 0.95


def differences(offset=0, oncoming=0, own=False, recordings=100):
    """What some recordings of one level road teach, against sites that are walked eastwards."""
    rng, x, track = np.random.default_rng(0), np.arange(0, 60_000, 20.0), np.arange(3000) % recordings
    elevation = 100 + rng.normal(0, 1, 3000) + rng.normal(0, offset, 100)[track]
    points = pd.DataFrame({"x": x, "y": 0, "elevation": elevation, "direction": 90 + 180 * (track < oncoming)})
    sites = solution.plain_sites(1j * x, elevation if own else 100 + 0 * x, np.pi / 2 + 0 * x, sigma=1, kappa=4)
    makers = np.c_[track, track] if own else np.full((3000, 2), -1)
    return solution.learn_differences(
        sites._replace(mass=sites.mass * [1, 0]), makers, solution.points_of(points), track
    )


@pytest.mark.parametrize(("offset", "likeliest"), [(0, 0), (12, 3)])
def test_drift_is_learned_from_how_recordings_differ(offset, likeliest):
    drift, _ = differences(offset)
    assert drift.argmax() == likeliest and drift.max() > 0.4


def test_a_recording_is_not_explained_by_its_own_sites():
    assert differences(offset=12, own=True)[0][0] < 0.15


@pytest.mark.parametrize("oncoming", [0, 20])
def test_the_share_that_ignores_the_usual_direction_is_learned(oncoming):
    assert differences(oncoming=oncoming)[1] == pytest.approx(2 * oncoming / 100, abs=0.03)


def test_copies_for_drift_keep_the_mass_and_widen_the_spread():
    sites, _, drift = learned(split(0)[0])
    copies = solution.drifted(solution.TrailMap(sites, None, {}, drift=drift)).sites
    assert copies.mass.sum() == pytest.approx(sites.mass.sum(), rel=0.02)
    variance, own = (np.average(some.spread**2, weights=some.mass.sum(axis=1)) for some in (copies, sites))
    assert variance == pytest.approx(own + drift @ (solution.DRIFTS * np.median(sites.spread)) ** 2, rel=0.1)


def test_those_who_ignore_it_are_spread_over_both_directions(monkeypatch):
    monkeypatch.setattr(solution, "learn_differences", lambda *_: (np.ones(6) / 6, 0.4))
    before, after, _ = learned(split(0)[0])
    along, expected = (sites.mass[:, 0] / sites.mass.sum(axis=1) for sites in (after, before))
    assert along == pytest.approx(0.6 * expected + 0.2)


def test_recordings_on_unknown_trails_do_not_inflate_the_circles():
    train = split(0)[0]
    apart = train.assign(x=train["x"] + 60_000 * train["track"] * (train["track"] < 4))
    assert solution.calibrated_share(solution.training_points(apart), ("learned", 4, 4)) < 0.99


def test_a_trail_that_one_recording_took_counts_for_less():
    train = split(0)[0]
    far = train["track"] == 0
    before, after, _ = learned(train.assign(x=train["x"] + 200_000 * far))
    kept, alone = after.mass.sum(axis=1) / before.mass.sum(axis=1), before.position.imag > 100_000
    assert np.median(kept[alone]) < 0.4 * np.median(kept[~alone])


def test_too_few_recordings_change_nothing(world):
    train, test = world
    assert Locator().fit(train.assign(track=train.index % 2)).predict(test).equals(Locator().fit(train).predict(test))


def test_circles_hold_nine_in_ten_of_new_recordings():
    inside = []
    for train, test in map(split, range(3)):
        test = test[::5]
        locator = Locator().fit(train)
        inside.append(misses(locator, test) <= locator.predict(test[READING], radius=True)["radius"])
    assert 0.85 < np.concatenate(inside).mean() < 0.96


def test_cv_keeps_recordings_whole(run, monkeypatch):
    train, trained, learn = split(0)[0], [], solution.make_map
    monkeypatch.setattr(solution, "make_map", lambda rows, *more: trained.append(rows) or learn(rows, *more))
    assert "10 recordings" in run(train.assign(track="hike " + train["track"].astype(str)), None, "--cv").out
    assert {size for points in trained for size in points.groupby("track").size()} == {110}


def test_a_recording_named_on_its_first_row_only_is_whole(run):
    train = split(0)[0]
    assert run(train.assign(track=train["track"].where(~train["track"].duplicated()))).out == run(train).out
    named = train.assign(track="hike " + train["track"].astype(str))
    assert run(named.to_csv(index=False).replace("hike ", "hike\xa0", 3)) == run(named)


def test_by_group_keeps_the_mean_and_gives_the_clustered_standard_error():
    errors = pd.DataFrame({"miss": [1.0, 3, 10, 2, 2, 6]}, index=list("aabccc"))
    grouped, sums = solution.by_group(errors)["miss"], np.array([4 - 8, 10 - 4, 10 - 12])
    assert grouped.mean() == 4 and grouped.sem() == pytest.approx(np.sqrt(3 / 2 * np.sum(sums**2)) / 6)


def test_the_many_rows_of_a_few_recordings_rule_out_no_drift():
    assert differences(recordings=3)[0][0] < 0.5 < 0.8 < differences(recordings=100)[0][0]


def test_new_recordings_do_not_favour_the_gaps_of_the_training_log():
    train = simulate.simulate(20, 400, 400, steady=True)[0].assign(track=np.arange(400) % 4)
    asked, plain = (solution.learned_map(train, same_log).sites.mass for same_log in (True, False))
    assert np.array_equal(asked, plain)


def test_a_name_is_kept_though_its_row_is_left_out(run, walk):
    train, test = split(0)
    first = ~train["track"].duplicated()
    train = train.assign(direction=train["direction"].mask(first))
    for script in (run, walk):
        assert script(train.assign(track=train["track"].where(first)), test[:8]) == script(train, test[:8])


def test_rows_that_each_have_a_name_of_their_own_are_no_recordings(run, walk, example):
    train, _, hikes = example
    for script in (run, walk):
        assert script(train.assign(track=train.index), hikes[:8]) == script(train, hikes[:8])
