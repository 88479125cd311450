"""The laws: the rate does not matter, more input never hurts, and circles hold nine in ten."""

import re

import numpy as np
import pandas as pd
import pytest

import simulate
from benchmarks import laws
from benchmarks.laws import mean_miss
from conftest import ROOT, misses, wifi
from walking import WalkLocator


@pytest.fixture(scope="module")
def locator(indoor):
    return WalkLocator().fit(indoor[0])


@pytest.fixture(scope="module")
def ratios(indoor):
    return laws.ratios(*indoor)


@pytest.mark.parametrize("law", ["standing", "one name", "mirrored", "cut, blank", "cut, repeated", "wide beam"])
def test_the_same_walks_logged_another_way_are_answered_about_as_well(ratios, law):
    assert ratios[law] < 1.25


@pytest.mark.parametrize("law", ["walk/alone", "moves/none", "true/ours", "track/none"])
def test_more_input_does_no_harm(ratios, law):
    assert ratios[law] < 1.05


@pytest.mark.parametrize("relogged", [laws.standing, lambda hikes: laws.finer(hikes, 10)], ids=["standing", "cut"])
def test_the_rate_does_not_matter_on_trails(example, relogged):
    locator, hikes = WalkLocator().fit(example[0]), example[2][:80]
    assert mean_miss(locator, relogged(hikes)) == pytest.approx(mean_miss(locator, hikes), rel=0.15)


@pytest.mark.parametrize("axis", ["x", "y"])
def test_a_mirrored_axis_does_not_matter_on_trails(example, axis):
    train, _, hikes = example
    mirrored = [table.assign(**{axis: -table[axis]}) for table in (train, hikes)]
    assert mean_miss(WalkLocator().fit(mirrored[0]), mirrored[1]) < 1.25 * mean_miss(WalkLocator().fit(train), hikes)


def test_training_at_another_rate_teaches_as_much(locator, indoor):
    train, test = indoor
    assert mean_miss(WalkLocator().fit(laws.finer(train)), laws.finer(test)) < mean_miss(locator, test) + 1


def test_a_phone_that_stands_still_is_answered_as_its_scan_alone(survey):
    locator, _, test = survey
    still = laws.standing(wifi(test).assign(track=test.index), rows=15)
    expected = locator.predict(wifi(test), radius=True).to_numpy()
    assert locator.predict(still, radius=True).to_numpy() == pytest.approx(np.repeat(expected, 15, axis=0), abs=1e-3)


def test_a_recording_that_is_resumed_elsewhere_is_answered_as_two_walks(locator, indoor):
    assert misses(locator, indoor[1].assign(track=0)) == pytest.approx(misses(locator, indoor[1]), abs=1e-3)


def test_rows_before_the_first_scan_have_wide_circles(walk, indoor):
    train, test = indoor
    result = walk(train, test[:3].assign(**dict.fromkeys(wifi(test), np.nan)), "--radius")
    assert result.rows[:, 2].min() > 20 and "3 row(s) without a known access point" in result.err
    assert not walk(train, laws.finer(test[:8])).err


def test_a_stream_of_scans_is_located_better_than_each_alone_in_circles_that_hold():
    laps = simulate.simulate_laps(0)
    train, test = laps[laps["track"] < 3], laps[laps["track"] >= 3]
    locator = WalkLocator().fit(train)
    fast, slow = (mean_miss(locator, rows) for rows in (test, test[::4]))
    assert fast < slow < 0.8 * mean_miss(locator, laws.alone(test))
    assert 0.8 < np.mean(misses(locator, test) <= locator.predict(test, radius=True)["radius"]) < 0.99


def test_the_manuals_live_position_is_as_good_as_that_from_the_whole_history(locator, indoor):
    code = re.findall(r"```python\n(.*?)```", (ROOT / "docs/walks.md").read_text("utf-8"), re.DOTALL)
    exec(next(block for block in code if "def live" in block), names := {})
    rows = laws.finer(indoor[1][:8], step=2)
    shown = rows.drop(columns=["x", "y", "track"]).to_dict("records")
    live = pd.DataFrame(names["live"](locator, shown, scans=4))
    whole = pd.concat([locator.predict(rows[:end])[-1:] for end in range(1, len(rows) + 1)])
    errors = [np.hypot(*(found[["x", "y"]].to_numpy() - rows[["x", "y"]].to_numpy()).T) for found in (live, whole)]
    assert errors[0].mean() < errors[1].mean() + 0.5
