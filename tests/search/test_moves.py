"""Gaits."""

import numpy as np
import pytest

from benchmarks.laws import finer, mirrored
from walking.search.moves import Gait, learn_gait


def test_stride_and_straightness_are_learned(indoor):
    train = indoor[0].assign(distance=np.where(indoor[0]["dx"].isna(), np.nan, 7.5))
    gait = learn_gait(train, apart=5)
    assert abs(gait.stride) == pytest.approx(1 / 1.12, abs=0.07)
    assert gait.straightness == pytest.approx(0.8) and gait.step == pytest.approx(6)


def test_only_moves_between_marked_places_are_drawn_to_their_usual_length(indoor):
    gait = learn_gait(indoor[0], apart=5)
    assert abs(gait.between_marks(np.array([4j, 4j]), np.array([True, False]))) == pytest.approx([6, 4], abs=0.2)


def test_a_row_a_step_teaches_the_same_stride_and_a_mirror_is_found(indoor):
    coarse, fine = (learn_gait(mirrored(train), apart=5) for train in (indoor[0], finer(indoor[0])))
    assert coarse.mirrored and fine.mirrored and not learn_gait(indoor[0], apart=5).mirrored
    assert fine.stride == pytest.approx(coarse.stride, abs=0.05) and fine.step > 4


def test_shuffled_rows_teach_nothing(indoor):
    assert learn_gait(indoor[0].assign(track=0, distance=6.0).sample(frac=1, random_state=0), apart=5) == Gait()
