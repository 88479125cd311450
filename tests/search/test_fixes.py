"""Positions that rows bring along."""

import re

import numpy as np
import pytest

from benchmarks.laws import finer, fixed, mean_miss
from conftest import ROOT, misses, wifi
from walking import WalkLocator
from walking.search import fixes


@pytest.fixture(scope="module")
def locator(example):
    return WalkLocator().fit(example[0])


@pytest.fixture
def pairs(example):
    """Walks of two calls, which fit many places."""
    return example[2].groupby("track").head(2)


def test_a_trailhead_finds_a_lost_walk(locator, pairs):
    started = fixed(pairs, radius=50, rows=~pairs["track"].duplicated())
    assert mean_miss(locator, started) < 150 and mean_miss(locator, pairs) > 2000


def test_the_manuals_trailhead(monkeypatch):
    monkeypatch.chdir(ROOT)
    code = re.findall(r"```python\n(.*?)```", (ROOT / "docs/walks.md").read_text("utf-8"), re.DOTALL)
    exec("".join(code), names := {})
    assert names["helped"]["radius"].mean() < names["answer"]["radius"].mean()


def test_a_fix_far_off_the_map_changes_nothing_and_is_noted(walk, example):
    train, hikes = example[0], example[2][:16]
    result = walk(
        train, hikes.assign(fix_x=np.where(hikes.index == 9, 5e5, np.nan), fix_radius=50).eval("fix_y = fix_x")
    )
    assert result.out == walk(train, hikes).out and "1 fix(es), first in walk 1, lie far off" in result.err


def test_a_wrong_fix_does_not_derail_a_walk(locator, example):
    hikes = example[2]
    wrong = fixed(hikes[::-1].set_axis(hikes.index), radius=50, rows=hikes.index % 8 == 3).filter(like="fix_")
    assert np.quantile(misses(locator, hikes.join(wrong)), 0.8) < 100


def test_a_fix_between_stations_counts_from_where_it_was_made(indoor):
    steps = finer(indoor[1][:16], step=1).drop(columns=wifi(indoor[1]).columns[1:]).assign(wifi_0=np.nan)
    found = misses(WalkLocator().fit(indoor[0]), fixed(steps, radius=0.1, rows=np.arange(len(steps)) % 15 == 2))
    assert np.median(found) < 1.6


def test_a_fix_may_name_the_floor(survey):
    locator, _, test = survey
    silent = fixed(test[:9], radius=3).assign(**dict.fromkeys(wifi(test), np.nan), fix_floor=test["floor"])
    assert locator.predict(silent)["floor"].equals(test["floor"][:9])


def test_fixes_that_err_together_count_as_one():
    misses = np.random.default_rng(0).normal(0, 1 / 2.146, (200, 2)) @ [1, 1j]  # nine in ten within a radius of 1
    assert 200 * fixes.worth(misses, np.ones(200)) > 5
    assert 200 * fixes.worth(misses[0] + misses / 10, np.ones(200)) == pytest.approx(1, abs=0.05)


def test_vague_fixes_that_share_a_bias_cost_nothing(indoor):
    locator, test = WalkLocator().fit(indoor[0]), indoor[1]
    biased = fixed(test.assign(x=test["x"] + 12), radius=15, noise=2).assign(x=test["x"])
    assert mean_miss(locator, biased) < mean_miss(locator, test) + 0.2
