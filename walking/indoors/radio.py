"""The radio map: how well a Wi-Fi scan fits each place, learned from scans with known positions."""

from __future__ import annotations

from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.spatial import KDTree
from scipy.special import softmax

import solution
from solution import Array, batches, coordinates
from walking.search.movement import distance_to, pooling, shared_part

QUIET = -97.0  # dBm; strengths count from here, about where a phone stops hearing
NEIGHBOURS = 16  # surveyed places that predict the signals at a spot
RARE, USUAL = 0.01, 0.8  # chance of hearing an access point that nobody heard there, and one that everybody did
SILENCE = 0.6  # weight of not hearing one; phones differ most in what they miss
LEAST_VARIANCE = 5.0  # dB^2 that even a perfect map leaves
GAIN_DOUBT = 2.0  # access points' worth of belief that a phone reads like the survey's
USUAL_WEIGHTS = np.array([1.0, 0.5, 2.2])  # of the strengths, the hearing and the cosine
EXCUSE, BENEFIT = 0.7, 2.0  # what doubt of the map adds to the cosine distance, and to its log weight
USUAL_SAMENESS, USUAL_COMPANY = 0.3, 6.0  # of the errors in a walk, and its scans, if there are no walks to tell
TILE = 512  # spots that share a list of access points, so that memory does not grow as spots times all of them
TUNING_SCANS, TUNING_SPOTS = 300, 600
FEWEST_GROUPS = 10  # to hold some out


class Scans(NamedTuple):
    """Sparse (scans, access points) matrices with the same cells filled."""

    level: Any  # dB above QUIET
    weight: Any  # 1 for a fresh reading, less for one that the phone had cached

    def take(self, rows: Array) -> Scans:
        return Scans(self.level[rows], self.weight[rows])

    def holding(self, values: Array) -> Any:
        return csr_array((values.astype(np.float32), self.weight.indices, self.weight.indptr), self.weight.shape)

    def moments(self, decibels: float) -> list[Any]:
        """The weights, the weighted levels, and unit vectors in which the strong access points stand out."""
        weight, level = self.weight.data, self.level.data
        power = weight * np.exp(np.minimum(level, 80) / decibels)
        length = np.repeat(np.sqrt(row_sums(self.holding(power**2))), np.diff(self.weight.indptr))
        return [self.weight, self.holding(weight * level), self.holding(power / length)]


def scans_of(row: Array, access_point: Array, dbm: Array, weight: Array, shape: tuple[int, int]) -> Scans:
    """From readings, at most one for each scan and access point."""
    cells = row.astype(np.int32), access_point.astype(np.int32)
    level = np.maximum(dbm - QUIET, 0.1)  # never zero, which a sparse matrix may drop
    return Scans(*(csr_array((part.astype(np.float32), cells), shape) for part in (level, weight)))


def row_sums(matrix: Any) -> Array:
    return matrix @ np.ones(matrix.shape[1], np.float32)


class Fingerprints(NamedTuple):
    """Scans and where they were made."""

    scans: Scans
    position: Array
    floor: Array

    def take(self, rows: Array) -> Fingerprints:
        return Fingerprints(self.scans.take(rows), self.position[rows], self.floor[rows])


class Shape(NamedTuple):
    """What is learned about the signals of one building."""

    cell: float  # metres within which scans are averaged into one place
    length: float  # metres over which signals stay alike
    nugget: float  # the noise of a single scan, against the variation between places
    decibels: float  # for the cosine, a signal this much stronger counts e times as much


class Tile(NamedTuple):
    spots: Array
    access_points: Array
    level: Array  # (access points, spots): the strength expected, if heard
    square: Array
    hearing: Array  # log odds for hearing it, against a place where nobody did
    silence: Array  # (spots): the log chance of hearing nothing
    unit: Array
    doubt: Array  # (spots): 0 where the expected scan is certain, 1 where it is a guess


def kriging_weights(places: Array, visits: Array, spots: Array, shape: Shape) -> tuple[Any, Array]:
    """Sparse (spots, places): the best weighted sum of the nearby places; and the variance that it leaves."""
    ranks = np.arange(min(NEIGHBOURS, len(places)))
    away, near = KDTree(coordinates(places)).query(coordinates(spots), ranks + 1)
    around = ((places[near] - spots[:, None]) / shape.length).astype(np.complex64)
    among = np.exp(-abs(around[:, None] - around[..., None]))
    among[:, ranks, ranks] += shape.nugget * (1 + 1 / visits[near]) / 2  # repeats at a place share half their noise
    alike = np.exp(-away / shape.length).astype(np.float32)
    weight, starts = np.linalg.solve(among, alike[..., None])[..., 0], np.arange(len(spots) + 1) * len(ranks)
    blend = csr_array((weight.ravel(), near.ravel(), starts), (len(spots), len(places)))
    return blend, 1 - (weight * alike).sum(axis=1)


def floor_tiles(known: Fingerprints, spots: Array, index: Array, shape: Shape) -> list[Tile]:
    place = pd.factorize(np.round(known.position / shape.cell))[0]
    visits = np.bincount(place)
    places = (np.bincount(place, known.position.real) + 1j * np.bincount(place, known.position.imag)) / visits
    means = [pooling(place, 1 / visits[place]) @ moment for moment in known.scans.moments(shape.decibels)]
    order, tiles = KDTree(coordinates(spots)).indices, []  # a k-d tree lists near spots together
    for batch in (order[rows] for rows in batches(len(spots), TILE)):
        blend, doubt = kriging_weights(places, visits, spots[batch], shape)
        used = np.unique(blend.indices)
        nearby, blend = [mean[used] for mean in means], blend[:, used]
        access_points = np.unique(nearby[0].indices)
        share, level, unit = ((blend @ mean[:, access_points].toarray()).T.copy() for mean in nearby)
        share = np.clip(share, 0, 1)
        level = np.clip(level / (share + 0.03), 0, 100)  # an access point that is seldom heard is weak
        chance = RARE + (USUAL - RARE) * share
        silence = SILENCE * np.log((1 - chance) / (1 - RARE))
        unit /= np.linalg.norm(unit, axis=0) + 1e-9
        hearing = np.log(chance / RARE) - silence
        tiles.append(Tile(index[batch], access_points, level, level**2, hearing, silence.sum(axis=0), unit, doubt))
    return tiles


class RadioMap:
    """The signals expected at some spots."""

    def __init__(self, known: Fingerprints, position: Array, floor: Array, shape: Shape) -> None:
        self.shape, self.count, self.tiles = shape, len(position), list[Tile]()
        self.ever_heard = np.bincount(known.scans.weight.indices, minlength=known.scans.weight.shape[1]) > 0
        for level in np.unique(floor):
            here, index = np.flatnonzero(known.floor == level), np.flatnonzero(floor == level)
            if len(here):
                self.tiles += floor_tiles(known.take(here), position[index], index, shape)

    def terms(self, scans: Scans) -> Array:
        """(3, scans, spots): how well the strengths fit, which access points are heard, and the cosine.

        The first two are log likelihoods over the root of the count, since access points err together.
        """
        keep = np.flatnonzero(self.ever_heard)
        weight, level, unit = (scans := Scans(*(part[:, keep] for part in scans))).moments(self.shape.decibels)
        count, total = row_sums(weight)[:, None] + 1, row_sums(level)[:, None]
        squares = row_sums(scans.holding(level.data * scans.level.data))[:, None]
        weight, level, unit = weight.tocsc(), level.tocsc(), unit.tocsc()
        gain, misfit, hearing, cosine = np.zeros((4, len(count), self.count), np.float32)
        for tile in self.tiles:
            columns = np.searchsorted(keep, tile.access_points)
            heard = weight[:, columns].tocsr()
            gain[:, tile.spots] = heard @ tile.level
            misfit[:, tile.spots] = heard @ tile.square - 2 * (level[:, columns].tocsr() @ tile.level)
            hearing[:, tile.spots] = heard @ tile.hearing + tile.silence
            # Where the expected scan is a guess, a match proves less and a mismatch is excused.
            unlike = np.maximum(1 - unit[:, columns].tocsr() @ tile.unit + EXCUSE * tile.doubt, 0.01)
            cosine[:, tile.spots] = BENEFIT * tile.doubt - np.log(unlike)
        misfit += squares - (total - gain) ** 2 / (count + GAIN_DOUBT)  # a phone may read every signal high or low
        root = np.sqrt(count)
        strengths = -0.5 * root * np.log(np.maximum(misfit, 0) / count + LEAST_VARIANCE)
        return np.array([strengths, hearing / root, cosine]) * (count > 1)


def fit_weights(terms: Array, truth: Array) -> tuple[float, Array]:
    """Logistic regression: the weights that best pick each scan's true spot, and their loss."""
    terms = terms - terms[:, np.arange(len(truth)), truth, None]
    weights, ridge = USUAL_WEIGHTS.copy(), np.diag(10 / USUAL_WEIGHTS**2)
    for _ in range(4):  # Newton's method
        chance = softmax(np.maximum(np.tensordot(weights.astype(np.float32), terms, 1), -60), axis=1)
        weighted = terms * chance
        mean = weighted.sum(axis=2)
        curve = weighted.reshape(3, -1) @ terms.reshape(3, -1).T - mean @ mean.T + ridge
        step = np.linalg.solve(curve, mean.sum(axis=1) + ridge @ (weights - USUAL_WEIGHTS))
        weights = np.clip(weights - step, weights / 2, weights * 2)
    return float(-np.log(chance[np.arange(len(truth)), truth] + 1e-6).mean()), weights


def held_out_gaps(position: Array, floor: Array, group: Array) -> Array:
    """Each row's distance to the nearest row of its floor in another fold; infinite if there is none."""
    gaps = np.full(len(position), np.inf)
    for out in solution.folds(group, min(solution.FOLDS, group.max() + 1), 0):
        for level in np.unique(floor[out]):
            if (known := ~out & (floor == level)).any():
                held = out & (floor == level)
                gaps[held] = distance_to(np.unique(position[known]), position[held])
    return gaps


class Trial(NamedTuple):
    """Held-out scans, to be told from decoy spots by a map of the rest."""

    rest: Fingerprints
    held: Fingerprints
    group: Array  # of each held scan
    position: Array  # of the spots
    floor: Array
    truth: Array  # each held scan's spot

    def terms(self, shape: Shape) -> Array:
        return RadioMap(self.rest, self.position, self.floor, shape).terms(self.held.scans)

    def sameness(self, shape: Shape, weights: Array) -> float:
        """How alike the directions are in which the scans of one group miss."""
        miss = softmax(np.tensordot(weights, self.terms(shape), 1), axis=1) @ self.position - self.held.position
        return shared_part(np.exp(1j * np.angle(miss)), self.group, np.ones(len(miss)))


def trials_of(known: Fingerprints, group: Array, gap: float) -> list[Trial]:
    """As many folds as it takes to try enough different places."""
    trials, rng = list[Trial](), np.random.default_rng(0)
    for out in solution.folds(group, solution.FOLDS, 0):
        held = known.take(rows := rng.permutation(np.flatnonzero(out))[:TUNING_SCANS])
        _, first, truth = np.unique(held.position + 1e9 * held.floor, return_index=True, return_inverse=True)
        decoy = rng.integers(len(out), size=min(TUNING_SPOTS, 2 * len(np.unique(known.position))))
        moved = known.position[decoy] + gap * (rng.normal(size=(len(decoy), 2)) @ [1, 1j])
        spots = np.r_[held.position[first], moved], np.r_[held.floor[first], known.floor[decoy]]
        trials.append(Trial(known.take(np.flatnonzero(~out)), held, group[rows], *spots, truth))
        if sum(trial.truth.max() + 1 for trial in trials) >= TUNING_SCANS / 4:
            break
    return trials


class Radio:
    """A radio map whose shape and weights are learned by locating held-out groups of scans.

    `group` numbers the scans that would give each other away. `gap` is the usual distance from a
    new place to the nearest surveyed one.
    """

    def __init__(self, known: Fingerprints, group: Array, gap: float, position: Array, floor: Array) -> None:
        shape = usual = Shape(cell=gap / 3, length=5 * gap, nugget=0.25, decibels=16)
        self.weights, self.sameness, self.company = USUAL_WEIGHTS, USUAL_SAMENESS, USUAL_COMPANY
        if group.max() + 1 >= FEWEST_GROUPS:
            trials = trials_of(known, group, gap)
            places = sum(trial.truth.max() + 1 for trial in trials)

            @cache
            def fitted(*shape: float) -> tuple[float, Array]:
                fits = [fit_weights(trial.terms(Shape(*shape)), trial.truth) for trial in trials]
                losses, weights = zip(*fits, strict=True)
                oddness = np.sum(np.log(np.divide(shape, usual)) ** 2)  # few places are weak evidence for it
                return np.mean(losses) + 10 * oddness / places, np.mean(weights, axis=0)

            shape = Shape(*solution.minimise(lambda *shape: fitted(*shape)[0], list(usual), factors=[2]))
            self.weights = fitted(*shape)[1]
            if len(np.unique(known.position)) > 2 * (group.max() + 1):  # the groups are walks, not places
                self.sameness = float(np.mean([trial.sameness(shape, self.weights) for trial in trials]))
                self.company = float(np.mean(np.bincount(group)[group]))
        self.map = RadioMap(known, position, floor, shape)

    def log_likelihood(self, scans: Scans, company: Array | float) -> Array:
        """(scans, spots). A scan made in the `company` of that many others of a walk shares their error."""
        trust = 1 / (1 + self.sameness * (np.minimum(company, self.company) - 1))
        terms = self.map.terms(scans)
        terms *= self.weights.astype(np.float32)[:, None, None]
        return terms.sum(axis=0) * np.reshape(trust, (-1, 1)).astype(np.float32)
