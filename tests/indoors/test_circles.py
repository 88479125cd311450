"""Circles that are sized on held-out scans and walks."""

import numpy as np
import pytest

import simulate
from conftest import misses, wifi
from walking import WalkLocator


@pytest.mark.parametrize("sureness", [0.4, 1, 4])
def test_circles_hold_nine_in_ten_however_sure_the_model_is(sureness):
    table = simulate.simulate_survey(3, 700, floors=1)
    locator, test = WalkLocator().fit(table[:300]), table[300:]
    locator.ground().radio.tuning.weights[:] *= sureness
    assert 0.85 < np.mean(misses(locator, test) <= locator.predict(wifi(test), radius=True)["radius"]) < 0.98


@pytest.mark.parametrize("columns", [[], ["dx", "dy"]], ids=["with moves", "without"])
def test_circles_of_walks_grow_where_the_scans_of_a_walk_mislead_together(columns):
    walks = simulate.simulate_floor(1, 110)
    walks[["x", "y"]] += np.random.default_rng(0).normal(0, 3, (110, 2))[walks["track"]]
    locator, test = WalkLocator().fit(walks[:560]), walks[560:].drop(columns=columns)
    locator.ground().radio.tuning.weights[:] *= 4
    assert 0.82 < np.mean(misses(locator, test) <= locator.predict(test, radius=True)["radius"]) < 0.97
