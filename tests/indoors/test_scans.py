"""What counts of a scan."""

import numpy as np
import pandas as pd
import pytest

import simulate
from conftest import misses, wifi
from walking import WalkLocator
from walking.io.tables import log_of


def test_a_strength_that_repeats_the_last_rows_counts_little(locator):
    rows = pd.DataFrame({"track": list("aab"), "wifi_0": [-50, -50, -50], "wifi_1": [-60, -61, -61]})
    weight = locator.ground().reader.signals(log_of(rows, locator.train)).weight.toarray()[:, :2]
    assert weight[1, 0] < 0.5 and np.delete(weight.ravel(), 2).tolist() == [1] * 5


@pytest.mark.parametrize("repeated", [False, True])
def test_a_throttled_phone_may_leave_blanks_or_repeat_its_scan(locator, repeated):
    walks = simulate.simulate_floor(0, 75).query("track >= 55").reset_index(drop=True)
    fresh = walks.index % 8 == 0
    blanks = walks.assign(**wifi(walks).where(pd.Series(fresh), axis=0))
    repeats = walks.assign(**wifi(walks).iloc[walks.index // 8 * 8].set_axis(walks.index))
    found = misses(locator, repeats if repeated else blanks)
    assert found == pytest.approx(misses(locator, blanks)) and np.median(found) < 3


def test_one_scan_is_answered_as_in_a_batch_and_unused_wifi_is_reported(walk, survey):
    _, train, test = survey
    scans = wifi(test[:3]).assign(**{f"wifi_new{k}": [-60 - k, np.nan, np.nan] for k in range(35)})
    scans.iloc[1] = np.nan
    batch, alone = walk(train, scans).rows, walk(train, scans[:1].dropna(axis=1))
    assert alone.rows[0] == pytest.approx(batch[0]) and "access points that training lacks" in alone.err
    assert walk(train, scans[1:2]).rows[0] == pytest.approx(batch[1])


@pytest.fixture(scope="module")
def locator(indoor):
    return WalkLocator().fit(indoor[0])
