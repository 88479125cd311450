"""The indoor model on tables: walks, single scans and floors."""

import numpy as np
import pandas as pd
import pytest

import simulate
from conftest import misses, wifi
from walking import WalkLocator
from walking.indoors import building, radio


@pytest.fixture(scope="module")
def locator(indoor):
    return WalkLocator().fit(indoor[0])


def neighbours_miss(train, test):
    known, asked = (wifi(table).fillna(-100).to_numpy() for table in (train, test))
    near = np.argsort(((asked[:, None] - known) ** 2).sum(axis=2))[:, :5]
    return np.hypot(*(train[["x", "y"]].to_numpy()[near].mean(axis=1) - test[["x", "y"]].to_numpy()).T).mean()


def test_walks_beat_single_scans_even_without_movement(locator, indoor):
    test = indoor[1]
    alone = misses(locator, test.drop(columns=["track", "dx", "dy"])).mean()
    assert misses(locator, test).mean() < 0.3 * alone
    assert misses(locator, test.drop(columns=["dx", "dy"])).mean() < alone


def test_a_walk_is_answered_alike_alone(locator, indoor):
    assert misses(locator, indoor[1][16:24]) == pytest.approx(misses(locator, indoor[1])[16:24], abs=1e-3)


def test_a_heading_error_shared_by_a_walk_is_undone(indoor):
    def turned(table):
        moved = (table["dy"] + 1j * table["dx"]).to_numpy() * np.exp(0.4j * (-1.0) ** table["track"].to_numpy())
        return table.assign(dx=moved.imag, dy=moved.real)

    locator = WalkLocator().fit(turned(indoor[0]))
    assert locator.ground().transitions.gait.heading_error == pytest.approx(0.4, abs=0.1)
    assert misses(locator, turned(indoor[1])).mean() < 2


def test_silent_rows_and_unknown_access_points(locator, indoor):
    test = indoor[1]
    silent = test.copy()
    silent.loc[test.index % 4 == 0, wifi(test).columns] = np.nan
    assert misses(locator, silent).mean() < 2
    extra = pd.concat([test, pd.Series(-40, test.index, name="wifi_new")], axis=1)
    assert misses(locator, extra) == pytest.approx(misses(locator, test))


def test_the_scans_of_a_rest_share_one_weight(locator, indoor):
    scan = indoor[1][:1].assign(dx=0.0, dy=0.0)
    rest = pd.concat([scan] * 30, ignore_index=True)
    rest[wifi(rest).columns] += np.arange(30)[:, None] % 2
    assert (
        locator.predict(rest, radius=True)["radius"].min() >= 0.9 * locator.predict(scan, radius=True)["radius"].min()
    )


def test_single_scans_beat_nearest_neighbours_and_name_the_floor(survey):
    locator, train, test = survey
    assert misses(locator, test).mean() < 0.85 * neighbours_miss(train, test)
    assert np.mean(locator.predict(wifi(test))["floor"] == test["floor"]) > 0.97


@pytest.mark.parametrize(("side", "routers"), [(10, 4), (300, 500)])
def test_a_flat_and_a_campus(side, routers):
    table = simulate.simulate_survey(1, 360, side, floors=1, routers=routers)
    assert misses(WalkLocator().fit(table[:300]), table[300:]).mean() < 1.1 * neighbours_miss(table[:300], table[300:])


def test_unrelated_scans_under_one_track_are_answered_as_alone():
    table = simulate.simulate_survey(2, 340, side=300, floors=1, routers=500)
    locator, test = WalkLocator().fit(table[:300]), table[300:]
    assert misses(locator, test.assign(track=1)).mean() < 1.1 * misses(locator, test).mean()


def test_repeats_a_hair_apart_count_as_one_place(survey):
    locator, train, test = survey
    repeats = pd.concat([train.assign(x=train["x"] + hair) for hair in (0, 0.001, 0.002)])
    assert misses(WalkLocator().fit(repeats), test).mean() < 1.1 * misses(locator, test).mean()


def test_a_phone_that_reads_low_loses_little(survey):
    locator, _, test = survey
    low = test.copy()
    low[wifi(test).columns] -= 6
    assert misses(locator, low).mean() < 1.15 * misses(locator, test).mean()


def test_the_overall_level_tells_spots_apart():
    spots = pd.DataFrame({"x": 10 * np.arange(5), "y": 0, "wifi_a": -40 - 10 * np.arange(5)})
    spots["wifi_b"] = spots["wifi_a"] - 5
    assert misses(WalkLocator().fit(spots), spots).max() < 2


def test_floors_with_their_own_access_points_stay_apart_and_a_walk_may_change_floor():
    floors = [simulate.simulate_survey(level, 30, floors=1, routers=8).assign(floor=level) for level in range(4)]
    train = pd.concat([on.rename(columns=lambda name, k=k: name.replace("_", f"_{k}")) for k, on in enumerate(floors)])
    locator = WalkLocator().fit(train)
    assert misses(locator, train).mean() < 1.5
    assert locator.predict(wifi(train))["floor"].tolist() == train["floor"].tolist()
    lift = wifi(train.iloc[[0, 0, 30, 30]]).assign(track=0, distance=[np.nan, 0, 20, 0])
    assert locator.predict(lift)["floor"].tolist() == [0, 0, 1, 1]


def test_the_more_scans_the_moves_tie_together_the_less_each_counts(locator, indoor, monkeypatch):
    asked, worth = [], radio.Radio.worth
    monkeypatch.setattr(radio.Radio, "worth", lambda *given: asked.append(given[1]) or worth(*given))
    walk, unmeasured = indoor[1][:8], indoor[1][:8].drop(columns=["dx", "dy"])
    for test in (walk, unmeasured.assign(distance=6), unmeasured):
        locator.predict(test)
    assert set(asked) == {8, 4.5, building.UNTIED}


def test_a_wild_scan_does_not_drag_its_row_away():
    table = simulate.simulate_survey(2, 340, side=300, floors=1, routers=500)
    path = table[300:].sort_values("x")[::6].assign(track=0)
    path[["dx", "dy"]] = path[["x", "y"]].diff()
    path.loc[path.index[-1], wifi(path).columns] = wifi(path).iloc[0]
    locator = WalkLocator().fit(table[:300])
    locator.ground().radio.tuning.weights[:] *= 10  # a model that is very sure of itself
    assert misses(locator, path)[-1] < 40


def test_only_single_scans_are_hedged(locator, indoor, monkeypatch):
    test = indoor[1][:3].assign(track=[0, 0, 1], **dict.fromkeys(wifi(indoor[1]).columns[20:], np.nan))
    hedged = locator.predict(test)
    monkeypatch.setattr(building, "HEDGE", 0)
    assert (abs(locator.predict(test) - hedged).sum(axis=1) > 0.01).tolist() == [False, False, True]


def test_a_dense_survey_of_a_small_room_is_no_longitude():
    laps = simulate.simulate_laps(0, laps=1, rows=4000)
    assert misses(WalkLocator().fit(moved := laps.assign(x=laps["x"] + 40, y=laps["y"] + 40)), moved[:50]).mean() < 2
