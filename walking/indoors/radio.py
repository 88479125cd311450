"""The likelihood of a scan: a radio map whose shape and weights are learned by locating held-out scans."""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

import solution
from solution import FOLDS, Array
from walking.arrays import shared_variance
from walking.indoors.radio_map import FAINTEST, Fingerprints, RadioMap, Shape, Signals
from walking.search.cells import FLOORS_APART

USUAL_WEIGHTS = np.array([1.0, 0.5, 2.2])  # of the strengths, the hearing and the cosine
FEW_PLACES_WEIGHTS = USUAL_WEIGHTS * [4, 1, 1]  # a handful of places are told apart by their strengths
DECIBELS = 16  # the first guess at that part of the shape
WALKS_RIDGE = 10  # the pull towards those, worth about this many scans
PLACES_RIDGE = 40  # stronger for a survey of places, whose held-out scans share their day and phone with the rest
SHAPE_RIDGE = 10  # the same for the usual shape, in places
USUAL_CORRELATION = 0.3  # of the errors of a walk's scans, if there are no walks to tell
USUAL_SCANS_A_WALK = 6.0
TUNING_SCANS = 300  # of a fold: enough to learn seven numbers
TUNING_SPOTS = 600  # decoys that they are told from
FEWEST_GROUPS = 10  # to hold some out


def fit_weights(terms: Array, truth: Array, pull: float) -> tuple[float, Array]:
    """Logistic regression: the loss of the weights that best pick each scan's true spot, and those weights."""
    scan = np.arange(len(truth))
    terms = terms - terms[:, scan, truth, None]
    weights = USUAL_WEIGHTS.copy()
    ridge = np.diag(pull / USUAL_WEIGHTS**2)
    for _ in range(4):  # Newton's method
        chance = softmax(np.maximum(np.tensordot(weights.astype(np.float32), terms, 1), FAINTEST), axis=1)
        weighted = terms * chance
        mean = weighted.sum(axis=2)
        slope = mean.sum(axis=1) + ridge @ (weights - USUAL_WEIGHTS)
        curvature = weighted.reshape(len(terms), -1) @ terms.reshape(len(terms), -1).T - mean @ mean.T + ridge
        weights = np.clip(weights - np.linalg.solve(curvature, slope), weights / 2, weights * 2)
    return float(-np.log(chance[scan, truth] + 1e-6).mean()), weights  # a wild scan costs no more than that


class Trial(NamedTuple):
    """Held-out scans, to be told from decoy spots by a map of the rest."""

    rest: Fingerprints
    held: Fingerprints
    group: Array  # of each held scan
    position: Array  # of the spots
    floor: Array
    truth: Array  # each held scan's spot

    def places(self) -> int:
        return int(self.truth.max()) + 1

    def terms(self, shape: Shape) -> Array:
        return RadioMap(self.rest, self.position, self.floor, shape).terms(self.held.signals)

    def correlation(self, shape: Shape, weights: Array) -> float:
        """How alike the directions are in which the scans of one group miss."""
        chance = softmax(np.tensordot(weights, self.terms(shape), 1), axis=1)
        miss = chance @ self.position - self.held.position
        return shared_variance(np.exp(1j * np.angle(miss)), self.group, np.ones(len(miss)))


def trials_of(known: Fingerprints, group: Array, gap: float) -> list[Trial]:
    """As many folds as it takes to try enough different places."""
    rng = np.random.default_rng(0)
    trials: list[Trial] = []
    for out in solution.folds(group, FOLDS):
        rows = rng.permutation(np.flatnonzero(out))[:TUNING_SCANS]
        held = known.take(rows)
        _, first, truth = np.unique(held.position + FLOORS_APART * held.floor, return_index=True, return_inverse=True)
        decoy = rng.integers(len(out), size=min(TUNING_SPOTS, 2 * len(np.unique(known.position))))
        moved = known.position[decoy] + gap * (rng.normal(size=(len(decoy), 2)) @ [1, 1j])
        position = np.r_[held.position[first], moved]
        floor = np.r_[held.floor[first], known.floor[decoy]]
        trials.append(Trial(known.take(np.flatnonzero(~out)), held, group[rows], position, floor, truth))
        if sum(trial.places() for trial in trials) >= TUNING_SCANS / 4:
            break
    return trials


def learn_shape(trials: list[Trial], usual: Shape, pull: float) -> tuple[Shape, Array]:
    """The shape under which the trials go best, and the weights of the terms with it."""
    places = sum(trial.places() for trial in trials)

    @cache
    def fitted(*shape: float) -> tuple[float, Array]:
        fits = [fit_weights(trial.terms(Shape(*shape)), trial.truth, pull) for trial in trials]
        losses, weights = zip(*fits, strict=True)
        oddness = np.sum(np.log(np.divide(shape, usual)) ** 2)
        return np.mean(losses) + SHAPE_RIDGE * oddness / places, np.mean(weights, axis=0)

    shape = Shape(*solution.minimise(lambda *shape: fitted(*shape)[0], list(usual), factors=[2]))
    return shape, fitted(*shape)[1]


class Tuning(NamedTuple):
    shape: Shape
    weights: Array
    correlation: float = USUAL_CORRELATION
    scans_a_walk: float = USUAL_SCANS_A_WALK


def tune(known: Fingerprints, group: Array, gap: float) -> Tuning:
    """`group` numbers the scans that would give each other away.

    `gap` is the usual distance from a new place to the nearest surveyed one, and scales the first guess.
    """
    usual = Shape(cell=gap / 3, length=5 * gap, nugget=0.25, decibels=DECIBELS)
    groups = group.max() + 1
    if groups < FEWEST_GROUPS:
        return Tuning(usual, FEW_PLACES_WEIGHTS if len(np.unique(known.position)) < FEWEST_GROUPS else USUAL_WEIGHTS)
    trials = trials_of(known, group, gap)
    in_walks = len(np.unique(known.position)) > 2 * groups
    shape, weights = learn_shape(trials, usual, WALKS_RIDGE if in_walks else PLACES_RIDGE)
    if not in_walks:
        return Tuning(shape, weights)
    correlation = float(np.mean([trial.correlation(shape, weights) for trial in trials]))
    return Tuning(shape, weights, correlation, scans_a_walk=float(np.mean(np.bincount(group)[group])))


class Radio(NamedTuple):
    """The likelihood of scans at the spots of a map."""

    map: RadioMap
    tuning: Tuning

    def log_likelihood(self, signals: Signals, tied: Array | float) -> Array:
        """(scans, spots), for scans that are each one of so many `tied` together by the moves of a walk.

        Those share their error, so n of them count as an effective number, n / (1 + correlation * (n - 1)).
        """
        _, weights, correlation, scans_a_walk = self.tuning
        worth = 1 / (1 + correlation * (np.minimum(tied, scans_a_walk) - 1))
        terms = self.map.terms(signals)
        terms *= weights.astype(np.float32)[:, None, None]
        return terms.sum(axis=0) * np.reshape(worth, (-1, 1)).astype(np.float32)
