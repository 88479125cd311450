"""Readings from hikes that the training rows did not record."""

import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyRegressor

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


def one_by_one(locator, test):
    """Too few at a time to tell a drift."""
    return pd.concat(locator.predict(test[first : first + 19]) for first in range(0, len(test), 19))


def test_naming_the_recordings_lowers_the_error_of_a_few_readings():
    def error(train, test):
        return area(one_by_one(Locator().fit(train), test[::3]), test[::3])

    cases = [split(seed, known=3) for seed in range(4)]
    assert np.mean([error(train, test) / error(train.drop(columns="track"), test) for train, test in cases]) < 0.95


@pytest.mark.parametrize(("offset", "oncoming", "likeliest"), [(0, 0, 0), (12, 0, 3), (0, 0.3, 0)])
def test_the_readings_alone_show_the_drift_and_the_oncoming_share(offset, oncoming, likeliest):
    rng, x = np.random.default_rng(0), np.arange(3000.0)
    sites = solution.plain_sites(1j * x, 100 + 0 * x, np.pi / 2 + 0 * x, sigma=1, kappa=4)
    elevation = np.sort(rng.normal(100, np.hypot(1, offset), 400))
    readings = np.c_[elevation, 90 + 180 * (rng.random(400) < oncoming)]
    densities = solution.version_densities(sites._replace(mass=sites.mass * [1, 0]), readings)
    shares, decisive = solution.shown_shares(densities, solution.SAME_LOG_SHARES)
    assert shares.sum(axis=1).argmax() == likeliest and shares[:, 1].sum() == pytest.approx(oncoming, abs=0.05)
    assert decisive == bool(offset or oncoming)


def test_another_days_altimeter_is_allowed_for_and_noted(run, example):
    train, test = example[0], example[1].assign(elevation=example[1]["elevation"] + 10)
    result, heedless = run(train, test, "--radius"), one_by_one(Locator().fit(train), test[:400])
    answer = pd.DataFrame(result.rows, columns=["x", "y", "radius"])
    assert "drift" in result.err and area(answer[:400], test[:400]) < 0.92 * area(heedless, test[:400])
    assert np.mean(np.hypot(answer["x"] - test["x"], answer["y"] - test["y"]) <= answer["radius"]) > 0.85


def test_a_sound_reading_is_answered_alike_in_any_company(run, example):
    train, test, _ = example
    result = run(train, test)
    assert not result.err and np.array_equal(result.rows[:5], run(train, test[:5]).rows)


def test_readings_of_one_height_show_no_drift(run, example):
    by_height = example[1].sort_values("elevation")
    assert not any(run(example[0], part).err for part in (by_height[:200], by_height[-200:], by_height[-60:]))


def test_drifted_readings_are_not_sought_in_the_gaps_of_the_training_log(example):
    locator, readings = Locator().fit(example[0]), example[1][READING].to_numpy(float) + [10, 0]
    trails = solution.trusted(locator.map, locator.points, readings)
    assert np.array_equal(trails.plain.mass, solution.learned_map(locator.points, same_log=False).sites.mass)


def test_a_track_that_names_regions_is_overruled_by_the_readings(run, example):
    train, test, _ = example
    result = run(train.assign(track=pd.qcut(train["y"], 5, labels=False)), test)
    assert result.out == run(train, test).out and "learned from these readings" in result.err


def test_copies_for_drift_keep_the_mass_widen_the_spread_and_turn_some_round():
    sites, _, shares = learned(split(0)[0])
    copies = solution.drifted(solution.TrailMap(sites, None, {}, drift=shares)).sites
    ahead, back = sites.mass.sum(axis=0)
    assert copies.mass.sum(axis=0) == pytest.approx([0.9 * ahead + 0.1 * back, 0.1 * ahead + 0.9 * back], rel=0.03)
    variance, own = (np.average(some.spread**2, weights=some.mass.sum(axis=1)) for some in (copies, sites))
    added = shares.sum(axis=1) @ (solution.DRIFTS * np.median(sites.spread)) ** 2
    assert variance == pytest.approx(own + added, rel=0.1)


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


def test_any_estimator_may_ask_for_the_recordings():
    class Spy(DummyRegressor):
        def fit(self, X, y):
            seen[self.strategy] = "track" in X
            return super().fit(X, y)

    class Asking(Spy):
        takes_track = True

    seen, train = {}, split(0, known=3)[0]
    errors = solution.cross_validate(train, {"a": Spy(), "b": Asking(strategy="median")}, methods=[])
    assert seen == {"mean": False, "median": True} and Locator.takes_track
    assert errors.index.value_counts().tolist() == [220] * 3 and (errors >= 0).all(axis=None)
    assert solution.paired_interval(errors["a"]) == pytest.approx(
        solution.paired_interval(solution.by_group(errors["a"]))
    )


def test_a_recording_named_on_its_first_row_only_is_whole(run):
    train = split(0)[0]
    assert run(train.assign(track=train["track"].where(~train["track"].duplicated()))).out == run(train).out
    named = train.assign(track="hike " + train["track"].astype(str))
    assert run(named.to_csv(index=False).replace("hike ", "hike\xa0", 3)) == run(named)


def test_by_group_keeps_the_mean_and_gives_the_clustered_standard_error():
    errors = pd.DataFrame({"miss": [1.0, 3, 10, 2, 2, 6]}, index=list("aabccc"))
    grouped, sums = solution.by_group(errors)["miss"], np.array([4 - 8, 10 - 4, 10 - 12])
    assert grouped.mean() == 4 and grouped.sem() == pytest.approx(np.sqrt(3 / 2 * np.sum(sums**2)) / 6)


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


def test_rows_that_mostly_have_a_name_of_their_own_are_no_recordings(run, walk, example):
    train, _, hikes = example
    for script in (run, walk):
        assert script(train.assign(track=train.index * 3 // 4), hikes[:8]) == script(train, hikes[:8])
