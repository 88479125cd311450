"""The three terms against their plain formulas."""

import numpy as np
import pytest

from walking.indoors import radio_map

QUIET = -97


def test_the_terms_match_their_plain_formulas():
    def scans(dbm):
        row, column = np.nonzero(dbm)
        return radio_map.signals_of(row, column, dbm[row, column] - QUIET, np.ones(len(row)), dbm.shape)

    here, floor, shape = np.zeros(1, complex), np.zeros(1, int), radio_map.Shape(1, 10, 0.25, 16)
    known, asked = np.array([[-50.0, -70, -80, 0]]), np.array([[-55.0, -72, 0, -60]])
    terms = radio_map.RadioMap(radio_map.Fingerprints(scans(known), here, floor), here, floor, shape).terms(
        scans(asked), credit=2
    )
    share = 1 / 1.25  # kriging's weight for one place
    miss = asked[0, :2] - QUIET - (known[0, :2] - QUIET) * share / (share + 0.03)
    misfits = miss @ miss - np.array([0, miss.sum() ** 2 / (3 + radio_map.GAIN_DOUBT)])
    chance = radio_map.RARELY_HEARD + (radio_map.USUALLY_HEARD - radio_map.RARELY_HEARD) * share
    hearing = 2 * np.log(chance / radio_map.RARELY_HEARD) + radio_map.SILENCE * np.log(
        (1 - chance) / (1 - radio_map.RARELY_HEARD)
    )
    one, two = np.exp(known[0, :3] / 16), np.exp(asked[0, :2] / 16)
    unlike = 1 - one[:2] @ two / np.linalg.norm(one) / np.linalg.norm(two) + radio_map.DOUBT_DISTANCE * (1 - share)
    strengths = np.log((misfits / 3 + radio_map.LEAST_VARIANCE) ** (-np.sqrt(3) / 2) @ [radio_map.SAME_GAIN, 1])
    expected = [strengths, hearing / np.sqrt(3), 2 * (1 - share) - np.log(unlike)]
    assert terms.ravel() == pytest.approx(expected, rel=1e-3)


def test_a_stale_reading_hardly_turns_the_unit_vector():
    signals = radio_map.signals_of(np.zeros(2), np.arange(2), np.full(2, 40.0), np.array([1, 0.1]), (1, 2))
    assert signals.moments(16)[2].toarray()[0] == pytest.approx(np.array([1, 0.1]) / np.hypot(1, 0.1))
