"""The tuned kNN against scikit-learn's."""

import numpy as np
import pytest
from sklearn.neighbors import KNeighborsRegressor

from conftest import wifi
from walking.indoors import neighbours
from walking.io.tables import log_of


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_the_answers_are_scikit_learns(survey, metric):
    locator, train, test = survey
    near, distance = neighbours.most_alike(locator.train, log_of(test, locator.train), 2, metric == "cosine")
    known, asked = ((wifi(table) - wifi(train).min(axis=None) + 1).fillna(0) ** 2 for table in (train, test))
    model = KNeighborsRegressor(5, weights="distance", metric=metric).fit(known, train[["x", "y"]])
    assert np.mean(near[:, :5] == model.kneighbors(asked)[1]) > 0.98  # ties may fall either way
    answer = neighbours.blend(locator.train, near[:, :5], distance[:, :5] ** (2 if metric == "cosine" else 1))
    assert np.median(abs(answer[["x", "y"]].to_numpy() - model.predict(asked))) < 0.01


def test_noisier_scans_take_more_neighbours(survey):
    train = survey[1]
    noisy = train.assign(**(wifi(train) + np.random.default_rng(0).normal(0, 10, wifi(train).shape)))
    clear, blurred = (neighbours.tuned_choice(log_of(table), np.arange(len(table))) for table in (train, noisy))
    assert clear.neighbours < blurred.neighbours
