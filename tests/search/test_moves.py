"""Gaits and stations."""

import numpy as np
import pytest

from walking.search.moves import Gait, Moves, learn_gait, stations


def test_stride_and_straightness_are_learned(indoor):
    train = indoor[0].assign(distance=np.where(indoor[0]["dx"].isna(), np.nan, 7.5))
    gait = learn_gait(train)
    assert abs(gait.moves(train).offset[1:8]).mean() == pytest.approx(6, abs=0.5)
    assert gait.straightness == pytest.approx(0.8) and gait.step == pytest.approx(6)


def test_shuffled_rows_teach_nothing(indoor):
    assert learn_gait(indoor[0].assign(track=0, distance=6.0).sample(frac=1, random_state=0)) == Gait()


def test_small_moves_add_up_between_stations():
    distance = np.array([np.nan, 0, 4, 4, 4, 100, 0, np.nan])
    station, moves = stations(Moves(np.full(8, np.nan, complex), distance, distance, distance), grain=10)
    assert station.tolist() == [0, 0, 0, 0, 1, 2, 2, 3]
    assert moves.distance[1:] == pytest.approx([12, 100, np.nan], nan_ok=True)
