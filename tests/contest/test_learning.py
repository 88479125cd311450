"""What the learned map recovers from simulated worlds, whose truth is known."""

import numpy as np
import pandas as pd
import pytest

import simulate
import solution
from conftest import ROOT, area
from solution import POSITION, Locator


def error(train, test, method="learned"):
    return area(Locator(method).fit(train).predict(test), test)


@pytest.mark.parametrize("steady", [False, True])
def test_learned_beats_classic(steady):
    worlds = [simulate.simulate(seed, steady=steady) for seed in (20, 21, 22)]
    assert np.mean([error(*world) / error(*world, "classic") for world in worlds]) < 0.96


def test_noise_length_and_traffic_are_recovered(world):
    learned = Locator().fit(world[0]).map.learned
    assert learned["altimeter noise"] == pytest.approx(simulate.ALTIMETER_NOISE, rel=0.15)
    assert learned["compass noise"] == pytest.approx(simulate.COMPASS_NOISE, rel=0.15)
    assert learned["trail length"] == pytest.approx(1000 * sum(simulate.TRAIL_KM), rel=0.15)
    assert learned["one-way"] < 0.05


def test_one_way_traffic_is_seen_and_used():
    one_way = simulate.simulate(3, backward_share=0)
    assert Locator().fit(one_way[0]).map.learned["one-way"] > 0.8
    assert error(*one_way) < 0.9 * error(*simulate.simulate(3))


def test_more_rows_help():
    train, test = simulate.simulate(5, 6000, 4000)
    assert error(train, test) < error(train[:1334], test) < error(train[:300], test)


def test_thinning_a_huge_training_set_keeps_the_map(world, monkeypatch):
    whole = error(*world)
    monkeypatch.setattr(solution, "MAX_POINTS", 1000)
    assert whole < error(*world) < 1.1 * whole


def test_row_order_and_copies_change_nothing(world):
    train, test = world
    copies = pd.concat([train] * 4).sample(frac=1, random_state=0)
    assert Locator().fit(copies).predict(test).equals(Locator().fit(train).predict(test))
    assert error(pd.concat([train] * 4), test, "classic") == error(train, test, "classic")


BOTH_FILES = {
    "offset": lambda table: table.assign(x=table["x"] + 6e6, y=table["y"] + 6e6),
    "feet": lambda table: table.assign(elevation=(table["elevation"] / 0.3048).round()),
    "bearings from east": lambda table: table.assign(direction=90 - table["direction"]),
    "x and y swapped": lambda table: table.rename(columns={"x": "y", "y": "x"}),
    "y pointing south": lambda table: table.assign(y=-table["y"]),
}
EXTRA_ROWS = {
    "wild elevation": lambda train: train[:1].assign(elevation=-9999),
    "wild position": lambda train: train[:1].assign(x=-6e6),
    "wild everything": lambda train: train[:1] * 0 - 9999,
    "many wild elevations": lambda train: train[:40].assign(elevation=-9999, x=train["x"] + 1),
    "copies rounded otherwise": lambda train: train.round(),
}


@pytest.mark.parametrize("change", BOTH_FILES.values(), ids=BOTH_FILES)
def test_units_and_conventions_cost_nothing(world, change):
    assert error(*map(change, world)) < 1.01 * error(*world)


@pytest.mark.parametrize("extra", EXTRA_ROWS.values(), ids=EXTRA_ROWS)
def test_stray_rows_cost_nothing(world, extra):
    train, test = world
    assert error(pd.concat([train, extra(train)]), test) < 1.01 * error(train, test)


def test_circles_hold_nine_in_ten_and_beat_a_fixed_radius(world):
    answer = Locator().fit(world[0]).predict(world[1], radius=True)
    miss = abs(solution.positions_of(answer) - solution.positions_of(world[1]))
    inside = np.mean(miss <= answer["radius"])
    assert 0.86 < inside < 0.94
    assert answer["radius"].mean() < np.quantile(miss, inside)


def test_an_elevation_off_the_map_counts_as_blank(world):
    locator, test = Locator().fit(world[0]), world[1][:5]
    assert locator.predict(test.assign(elevation=9000)).equals(locator.predict(test.assign(elevation=np.nan)))


def test_a_steady_log_gains_from_its_gaps():
    train, test = simulate.simulate(20, steady=True)
    blind = solution.learned_map(train, same_log=False).sites
    landing = solution.posterior_mean(blind, test[solution.READING].to_numpy(float))
    assert error(train, test) < 0.99 * solution.search_area(landing, solution.positions_of(test)).mean()


def test_cross_validation_learns_nothing_from_shuffled_positions(world):
    train = world[0][:400].copy()
    train[POSITION] = np.random.default_rng(0).permutation(train[POSITION].to_numpy())
    # A twin in another fold would give its position away.
    twins = pd.concat([train, train.assign(direction=train["direction"] + 1)])
    errors = solution.cross_validate(twins)
    assert errors.index.nunique() == 400
    assert errors.mean().idxmin() == "mean position"


def test_the_example_is_the_simulators_and_near_the_published_statistics():
    train = pd.read_csv(ROOT / "data/train.csv")
    pd.testing.assert_frame_equal(train, simulate.simulate(15)[0], check_dtype=False)
    position, elevation, compass = solution.unpack(train)
    other = solution.nearest(position, 1)[:, 0]
    assert np.pi * position.var() == pytest.approx(1.69e9, rel=0.1)
    assert np.median(abs(position - position[other])) == pytest.approx(70, rel=0.3)
    assert np.median(abs(elevation - elevation[other])) == 2
    assert np.degrees(np.median(abs(solution.axial(compass - compass[other])))) == pytest.approx(12, abs=2)
    assert np.mean(np.cos(compass - compass[other]) < 0) == pytest.approx(0.5, abs=0.05)
