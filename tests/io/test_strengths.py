"""Unheard is what the file uses for it."""

import numpy as np
import pytest

from conftest import misses, wifi
from walking import WalkLocator


@pytest.mark.parametrize("code", [-1, 0, 100, -90, -100, -105, -200])
def test_any_stand_in_for_unheard_is_a_blank(survey, code):
    locator, train, test = survey
    assert misses(locator, test.fillna(code)) == pytest.approx(misses(locator, test))
    assert np.array_equal(WalkLocator().fit(train.fillna(code)).train.scans.dbm.data, locator.train.scans.dbm.data)


def test_one_scan_shows_no_spike_but_training_tells(survey):
    locator, _, test = survey
    scan = wifi(test[:1]).dropna(axis=1)
    silent = wifi(test).columns.difference(scan.columns)[0]
    assert locator.predict(scan.assign(**{silent: -100})).equals(locator.predict(scan))


def test_long_range_radios_are_heard(survey):
    locator, train, test = survey
    weak_train, weak_test = (table.assign(**(wifi(table) - 35)) for table in (train, test))
    assert misses(WalkLocator().fit(weak_train), weak_test) == pytest.approx(misses(locator, test), abs=0.01)
