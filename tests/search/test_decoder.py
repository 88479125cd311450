"""The decoder against enumerating every path."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from conftest import misses
from walking import WalkLocator
from walking.search import answers, decoder
from walking.search.decoder import Emission, Hypothesis, Walk, Waypoints
from walking.search.moves import Gait
from walking.search.transitions import Transitions


def random_walk(seed, places, rows, biases=1, hypotheses=1):
    rng = np.random.default_rng(seed)
    waypoints = Waypoints(np.arange(places) + 0j, np.zeros(places, int), rng.dirichlet(np.ones(places)), 1)
    evidence = [Emission(rng.random((places, biases)) + 0.01, rng.choice([0, 0.3])) for _ in range(rows)]
    tables = rng.random((hypotheses, rows, places, places)) * (rng.random((hypotheses, rows, places, places)) < 0.6)
    ways = [
        Hypothesis(rng.uniform(0.3, 1), lambda row, beam, table=table: [table[row][:, beam]], np.full(rows, 0.01))
        for table in tables
    ]
    return Walk(waypoints, evidence, ways, rng.dirichlet(np.ones(biases)), 0.7), tables


def posteriors(walk):
    count = len(walk.waypoints.prior)
    return np.array([np.bincount(row.position.real.astype(int), row.chance, count) for row in decoder.decode(walk)])


@given(st.integers(0, 10**6), st.integers(1, 3), st.integers(1, 4), st.integers(1, 2), st.integers(1, 2))
def test_forward_backward_matches_enumerating_every_path(seed, places, rows, biases, hypotheses):
    walk, tables = random_walk(seed, places, rows, biases, hypotheses)
    prior, expected = walk.waypoints.prior, np.zeros((rows, places))
    for hypothesis, table in zip(walk.hypotheses, tables, strict=True):
        for path in itertools.product(itertools.product(range(places), range(biases)), repeat=rows):
            chance = (
                hypothesis.prior * prior[path[0][0]] * walk.biases[path[0][1]] * walk.emissions[0].likelihood[path[0]]
            )
            for row, (last, here) in enumerate(itertools.pairwise(path), 1):
                drift = 0.7 * (here[1] == last[1]) + 0.3 * walk.biases[here[1]]
                move = table[row, here[0], last[0]] + 0.01 * prior[here[0]]
                chance *= move * drift * walk.emissions[row].likelihood[here] + walk.emissions[row].rest * (
                    here == last
                )
            expected[range(rows), [place for place, _ in path]] += chance
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(decoder, "HOPELESS", 1e-99)
        assert posteriors(walk) == pytest.approx(expected / expected[0].sum(), abs=1e-3)


def test_a_long_walk_decoded_in_windows_is_as_decoded_whole(monkeypatch):
    walk, _ = random_walk(0, 5, 3 * decoder.WINDOW)
    windowed = posteriors(walk)
    monkeypatch.setattr(decoder, "WINDOW", 10**6)
    assert windowed == pytest.approx(posteriors(walk), abs=1e-3)


def test_the_beam_loses_next_to_nothing(indoor, monkeypatch):
    locator, test = WalkLocator().fit(indoor[0]), indoor[1][:24]
    beamed = misses(locator, test).mean()
    monkeypatch.setattr(decoder, "beam_of", lambda belief: np.arange(len(belief)))
    assert beamed == pytest.approx(misses(locator, test).mean(), abs=0.1)


def test_a_beam_wider_than_16_bits_is_followed(monkeypatch):
    monkeypatch.setattr(decoder, "WIDEST_BEAM", 40_000)
    places = 36_000
    waypoints = Waypoints(np.arange(places) + 0j, np.zeros(places, int), np.full(places, 1 / places), 1)
    transitions = Transitions(waypoints, Gait(), 1, [1])
    evidence = [Emission(np.ones((places, 1))), Emission(1e-9 + (np.arange(places)[:, None] == 35_000))]
    monkeypatch.setattr(decoder, "BEAM_SHARE", 1 - 1e-9)
    hypothesis = Hypothesis(1, lambda row, beam: transitions.by_offset(beam, 7, 0.1, 0.1), np.zeros(2) + 1e-12)
    assert answers.answers(decoder.decode(Walk(waypoints, evidence, [hypothesis])))["y"].tolist() == pytest.approx(
        [34_993, 35_000], abs=0.1
    )
