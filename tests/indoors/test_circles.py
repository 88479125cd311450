"""Circles of single scans."""

import numpy as np
import pytest

import simulate
from conftest import misses, wifi
from walking import WalkLocator


@pytest.mark.parametrize("sureness", [0.4, 1, 2])
def test_circles_hold_nine_in_ten_however_sure_the_model_is(sureness):
    table = simulate.simulate_survey(3, 700, floors=1)
    locator, test = WalkLocator().fit(table[:300]), table[300:]
    locator.ground().radio.tuning.weights[:] *= sureness
    assert 0.85 < np.mean(misses(locator, test) <= locator.predict(wifi(test), radius=True)["radius"]) < 0.95
