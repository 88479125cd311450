"""WalkLocator, and the choice of ground."""

import numpy as np
import pytest

from conftest import LINE, WALK
from solution import InputError
from walking import WalkLocator


def test_one_stray_strength_leaves_the_elevations_in_use(walk):
    train, test = (text.replace("\n", ",wifi_a\n", 1) for text in (LINE, WALK))
    assert walk(train.replace("10,90", "10,90,-50"), test.replace("12,90,", "12,90,,-50")) == walk(LINE, WALK)


def test_the_python_interface_checks_its_input(indoor):
    train, test = indoor[0][:80], indoor[1][:3].set_axis(list("abc"))
    with pytest.raises(InputError, match="not fitted"):
        WalkLocator().predict(test)
    locator = WalkLocator().fit(train)
    assert list(locator.predict(test).index) == list("abc")
    with pytest.raises(InputError, match="row b, column track"):
        locator.predict(test.assign(track=[1, np.nan, 1]))
    with pytest.raises(InputError, match="must hold numbers"):
        locator.predict(test.assign(wifi_1="weak"))
