"""The likelihood of a scan: a radio map whose shape and weights are learned by locating held-out scans."""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

import solution
from solution import FOLDS, Array
from walking.arrays import shared_variance
from walking.indoors.radio_map import FAINTEST, Fingerprints, RadioMap, Shape, Signals

USUAL_WEIGHTS = np.array([1.0, 0.5, 2.2])  # of the strengths, the hearing and the cosine
FEW_PLACES_WEIGHTS = USUAL_WEIGHTS * [4, 1, 1]  # a handful of places are told apart by their strengths
USUAL_CREDIT = 2.0  # what full doubt of the map adds to the cosine term, so that a mismatch is excused
CREDITS = np.geomspace(0.5, USUAL_CREDIT, 9, dtype=np.float32)  # those tried; more draws walks off the survey
CREDIT_RIDGE = 5  # the pull towards the usual one, in scans
WILD_CHANCE = 1e-6  # bounds what a wild scan costs
DECIBELS = 16  # the first guess at that part of the shape
WALKS_RIDGE = 10  # the pull towards those, worth about this many scans
PLACES_RIDGE = 40  # stronger for a survey of places, whose held-out scans share their day and phone with the rest
SHAPE_RIDGE = 10  # the same for the usual shape, in places
USUAL_CORRELATION = 0.3  # of the errors of a walk's scans, if there are no walks to tell
USUAL_SCANS_A_WALK = 6.0
TUNING_SCANS = 300  # of a fold: enough to learn seven numbers
TUNING_SPOTS = 600  # decoys that they are told from
FEWEST_GROUPS = 10  # to hold some out
FLOORS_APART = 1e10  # metres added for each floor, so that one number names a place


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
    return float(-np.log(chance[scan, truth] + WILD_CHANCE).mean()), weights


def fit_credit(fits: Array, doubt: Array, truth: Array) -> float:
    """The weight on each spot's `doubt` that, added to the (scans, spots) `fits`, best picks the true spots."""
    scan = np.arange(len(truth))
    chances = np.array([softmax(fits + credit * doubt, axis=1)[scan, truth] for credit in CREDITS])
    losses = -np.log(chances + WILD_CHANCE).sum(axis=1) + CREDIT_RIDGE * np.log(CREDITS / USUAL_CREDIT) ** 2
    return float(CREDITS[losses.argmin()])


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

    def map(self, shape: Shape) -> RadioMap:
        return RadioMap(self.rest, self.position, self.floor, shape)

    def terms(self, shape: Shape) -> Array:
        return self.map(shape).terms(self.held.signals, USUAL_CREDIT)

    def in_walks(self, shape: Shape, weights: Array) -> tuple[float, float]:
        """How alike the directions are in which the scans of one walk miss, and the best credit for doubt."""
        radio = self.map(shape)
        fits = np.tensordot(weights.astype(np.float32), radio.terms(self.held.signals, credit=0), 1)
        doubt = np.float32(weights[2]) * radio.doubt
        credit = fit_credit(fits, doubt, self.truth)
        miss = softmax(fits + credit * doubt, axis=1) @ self.position - self.held.position
        return shared_variance(np.exp(1j * np.angle(miss)), self.group, np.ones(len(miss))), credit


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
    credit: float = USUAL_CREDIT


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
    correlation, credit = np.mean([trial.in_walks(shape, weights) for trial in trials], axis=0).tolist()
    return Tuning(shape, weights, correlation, float(np.mean(np.bincount(group)[group])), credit)


class Radio(NamedTuple):
    """The likelihood of scans at the spots of a map."""

    map: RadioMap
    tuning: Tuning

    def log_likelihood(self, signals: Signals) -> Array:
        """(scans, spots)."""
        terms = self.map.terms(signals, self.tuning.credit)
        terms *= self.tuning.weights.astype(np.float32)[:, None, None]
        return terms.sum(axis=0)

    def worth(self, tied: float) -> float:
        """The weight of a scan that is one of so many `tied` together by the moves of a walk.

        Those share their error, so n of them count as an effective number, n / (1 + correlation * (n - 1)).
        """
        return 1 / (1 + self.tuning.correlation * (min(tied, self.tuning.scans_a_walk) - 1))
