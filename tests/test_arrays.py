"""The shared numerical tools."""

import numpy as np
import pytest

from walking.arrays import robust_fit, shared_variance


def test_the_error_that_a_group_shares_is_measured():
    rng, group = np.random.default_rng(0), np.repeat(np.arange(2000), 5)
    errors = rng.normal(0, 2, 2000)[group] + rng.normal(0, 3, len(group))
    assert shared_variance(errors, group, np.ones(len(group))) == pytest.approx(4, rel=0.15)


def test_wild_rows_have_no_say_in_a_robust_fit():
    feature = np.arange(1.0, 51)[:, None]
    target = np.where(np.arange(50) % 10, 2 * feature[:, 0], 900)
    assert robust_fit(feature, target, np.ones(50)) == pytest.approx([2], abs=0.01)
