"""What the radio model learns."""

import numpy as np
import pytest

from conftest import wifi
from walking import WalkLocator
from walking.indoors import radio


def test_scans_that_err_together_count_less_in_a_walk(indoor):
    train = indoor[0].assign(x=indoor[0]["x"] + 10 * (-1) ** indoor[0]["track"])  # each walk is mislabelled alike
    ground = WalkLocator().fit(train).ground()
    assert ground.radio.tuning.correlation > 0.2 and ground.radio.worth(8) < 0.5 * ground.radio.worth(1)


def test_fit_weights_recovers_the_weights_that_chose_the_spots():
    rng, true = np.random.default_rng(0), np.array([1.6, 0.3, 1.2])
    terms = rng.normal(size=(3, 3000, 20)).astype(np.float32)
    truth = np.argmax(np.tensordot(true, terms, 1) + rng.gumbel(size=(3000, 20)), axis=1)
    assert radio.fit_weights(terms, truth, 10)[1] == pytest.approx(true, rel=0.12)


def test_the_shape_and_weights_are_learned(survey):
    locator, train, _ = survey
    noisy = train.copy()
    noisy[wifi(train).columns] += np.random.default_rng(0).normal(0, 12, wifi(train).shape)
    clear, blurred = locator.ground().radio, WalkLocator().fit(noisy).ground().radio
    assert blurred.tuning.weights[0] < clear.tuning.weights[0] and blurred.map.shape != clear.map.shape


def test_places_pull_harder_towards_the_usual_weights_than_walks(survey, indoor, monkeypatch):
    pulls, fit = [], radio.fit_weights
    monkeypatch.setattr(radio, "fit_weights", lambda *given: pulls.append(given[2]) or fit(*given))
    for train in (survey[1][:40], indoor[0]):
        WalkLocator().fit(train)
    assert pulls[0] > pulls[-1]


def test_doubt_earns_less_credit_where_walkers_keep_to_the_survey(indoor):
    rng = np.random.default_rng(0)
    fits, doubt = rng.normal(size=(3000, 20)), rng.random(20)
    truth = np.argmax(fits + 1.0 * doubt + rng.gumbel(size=fits.shape), axis=1)
    assert radio.fit_credit(fits, doubt, truth) == pytest.approx(1, rel=0.2)
    assert WalkLocator().fit(indoor[0]).ground().radio.tuning.credit < 0.8 * radio.USUAL_CREDIT
