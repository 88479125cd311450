"""Which way a compass reading points on a mirrored map."""

import numpy as np
import pytest

import simulate
from walking.mountains.compass import AS_STATED, conventions

MIRRORED_X, MIRRORED_Y = (-1, 0.0), (-1, np.pi)


@pytest.mark.parametrize(("axis", "shown"), [("x", MIRRORED_X), ("y", MIRRORED_Y)])
def test_recordings_show_which_axis_is_mirrored_and_loose_rows_leave_both(axis, shown):
    train = simulate.simulate_recordings(0, 3)
    train[axis] *= -1
    assert conventions(train, MIRRORED_X) == [shown]
    assert conventions(train.drop(columns="track"), MIRRORED_X) == [MIRRORED_X, MIRRORED_Y]


def test_recordings_listed_newest_first_do_not_turn_a_sound_compass():
    assert conventions(simulate.simulate_recordings(0, 3)[::-1], AS_STATED) == [AS_STATED]
