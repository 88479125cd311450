"""Answers and circles against brute force."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from walking.search import answers
from walking.search.decoder import Posterior


@given(st.integers(0, 10**6))
def test_the_answer_minimises_the_expected_miss_and_its_circle_holds_its_share(seed):
    rng = np.random.default_rng(seed)
    places, floors, chance = rng.random((30, 2)) @ [100, 100j], rng.integers(4, size=30), rng.dirichlet(np.ones(30))
    (x, y, floor, radius, *_), _ = answers.summary([Posterior(places, floors, chance, 0.01)] * 2)
    grid, away = (np.arange(100) + 1j * np.arange(100)[:, None]).reshape(-1, 1), abs(y + 1j * x - places)
    assert away @ chance < 1.01 * (abs(grid - places) @ chance).min()
    assert floor == np.argmin(abs(np.arange(4)[:, None] - floors) @ chance)
    assert chance[away < radius - 0.01].sum() <= answers.CIRCLE_SHARE <= chance[away <= radius].sum()


def test_a_hedged_answer_lies_between_the_median_and_the_mean():
    posterior = Posterior(np.array([0, 10 + 0j]), np.zeros(2), np.array([0.7, 0.3]), 0.01)
    plain, hedged = answers.summary([posterior, posterior._replace(hedge=0.6)])[:, 1]
    assert plain < 0.01 and 0.5 < hedged < 3
