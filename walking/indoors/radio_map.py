"""The signals expected at each spot of a building, and three measures of how well a scan fits them."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.spatial import KDTree

from solution import Array, batches, coordinates
from walking.arrays import Sparse, group_sums, pooling

LOUDEST = 80  # dB above the quiet level; a stronger signal would drown all others in the cosine
NEIGHBOURS = 16  # surveyed places that predict the signals at a spot
RARELY_HEARD = 0.025  # chance of hearing an access point that nobody heard there
USUALLY_HEARD = 0.7  # and one that everybody did
SELDOM = 0.03  # an access point heard in so small a share of the scans is taken to be weak
SILENCE = 0.6  # weight of not hearing one; phones differ most in what they miss
LEAST_VARIANCE = 15.0  # dB^2 that even a perfect map leaves
LEAST_DISTANCE = 0.01  # the same for the cosine distance
SAME_GAIN = 1.0  # prior odds that a phone reads like the survey's
GAIN_DOUBT = 1.5  # access points' worth of belief that another phone's gain is small
DOUBT_DISTANCE = 0.7  # what full doubt of the map adds to the cosine distance, so that a match proves less
FAINTEST = -60  # log chance; less underflows in single precision
TILE = 512  # spots that share a list of access points, so that memory does not grow as spots times all of them


class Signals(NamedTuple):
    """Scans as the radio map takes them: sparse (scans, access points) matrices with the same cells filled."""

    level: Sparse  # dB above the quiet level, about where the survey's receivers stop hearing
    weight: Sparse  # 1 for a fresh reading, less for one that the phone had cached

    def take(self, rows: Array) -> Signals:
        return Signals(self.level[rows], self.weight[rows])

    def heard(self) -> Array:
        """How many access points each scan has."""
        return np.diff(self.weight.indptr)

    def holding(self, values: Array) -> Sparse:
        """A matrix with those values in the same cells."""
        return csr_array((values.astype(np.float32), self.weight.indices, self.weight.indptr), self.weight.shape)

    def moments(self, decibels: float) -> list[Sparse]:
        """The weights, the weighted levels, and unit vectors in which the strong access points stand out."""
        weight, level = self.weight.data, self.level.data
        power = weight * np.exp(np.minimum(level, LOUDEST) / decibels)
        length = np.repeat(np.sqrt(row_sums(self.holding(power**2))), self.heard())
        return [self.weight, self.holding(weight * level), self.holding(power / length)]


def signals_of(scan: Array, access_point: Array, level: Array, weight: Array, shape: tuple[int, int]) -> Signals:
    """From readings, at most one for each scan and access point."""
    cells = scan.astype(np.int32), access_point.astype(np.int32)
    level = np.maximum(level, 0.1)  # never zero, which a sparse matrix may drop
    return Signals(*(csr_array((part.astype(np.float32), cells), shape) for part in (level, weight)))


def row_sums(matrix: Sparse) -> Array:
    return matrix @ np.ones(matrix.shape[1], np.float32)


class Fingerprints(NamedTuple):
    """Scans and where they were made."""

    signals: Signals
    position: Array
    floor: Array

    def take(self, rows: Array) -> Fingerprints:
        return Fingerprints(self.signals.take(rows), self.position[rows], self.floor[rows])


class Shape(NamedTuple):
    """What is learned about the signals of one building."""

    cell: float  # metres within which scans are averaged into one place
    length: float  # metres over which signals stay alike
    nugget: float  # the noise of a single scan, against the variation between places
    decibels: float  # for the cosine, a signal this much stronger counts e times as much


class Tile(NamedTuple):
    """What is expected at some neighbouring spots, of the access points heard around them."""

    spots: Array
    access_points: Array
    level: Array  # (access points, spots): the strength, if heard
    hearing: Array  # log odds for hearing it, against a place where nobody did
    unit: Array  # the scan as a unit vector
    silence: Array  # (spots): the log chance of hearing nothing
    doubt: Array  # (spots): 0 where the expected scan is certain, 1 where it is a guess


def kriging_weights(places: Array, visits: Array, spots: Array, shape: Shape) -> tuple[Sparse, Array]:
    """(spots, places): the best weighted sum of the nearby places; and the variance that it leaves."""
    ranks = np.arange(min(NEIGHBOURS, len(places)))
    away, near = KDTree(coordinates(places)).query(coordinates(spots), ranks + 1)
    around = ((places[near] - spots[:, None]) / shape.length).astype(np.complex64)
    among = np.exp(-abs(around[:, None] - around[..., None]))
    among[:, ranks, ranks] += shape.nugget * (1 + 1 / visits[near]) / 2  # repeats at a place share half their noise
    with_spot = np.exp(-away / shape.length).astype(np.float32)
    weight = np.linalg.solve(among, with_spot[..., None])[..., 0]
    row_starts = np.arange(len(spots) + 1) * len(ranks)
    blend = csr_array((weight.ravel(), near.ravel(), row_starts), (len(spots), len(places)))
    return blend, 1 - (weight * with_spot).sum(axis=1)


def tile_of(spots: Array, blend: Sparse, doubt: Array, means: list[Sparse]) -> Tile:
    """`means` are the places' mean `Signals.moments`, and `blend` their weights at the spots."""
    used = np.unique(blend.indices)
    blend = blend[:, used]
    nearby = [mean[used] for mean in means]
    access_points = np.unique(nearby[0].indices)
    share, level, unit = ((blend @ mean[:, access_points].toarray()).T.copy() for mean in nearby)
    share = np.clip(share, 0, 1)  # of the scans that hear each access point
    level = np.clip(level / (share + SELDOM), 0, 100)
    chance = RARELY_HEARD + (USUALLY_HEARD - RARELY_HEARD) * share
    silence = SILENCE * np.log((1 - chance) / (1 - RARELY_HEARD))
    hearing = np.log(chance / RARELY_HEARD) - silence
    unit /= np.linalg.norm(unit, axis=0) + 1e-9
    return Tile(spots, access_points, level, hearing, unit, silence.sum(axis=0), doubt)


def floor_tiles(known: Fingerprints, spots: Array, index: Array, shape: Shape) -> list[Tile]:
    """The tiles of one floor. `index` numbers its spots among those of all floors."""
    place = pd.factorize(np.round(known.position / shape.cell))[0]
    visits = np.bincount(place)
    places = group_sums(place, known.position) / visits
    means = [pooling(place, 1 / visits[place]) @ moment for moment in known.signals.moments(shape.decibels)]
    order = KDTree(coordinates(spots)).indices  # a k-d tree lists near spots together
    parts = [order[batch] for batch in batches(len(spots), TILE)]
    return [tile_of(index[part], *kriging_weights(places, visits, spots[part], shape), means) for part in parts]


class RadioMap:
    """The signals expected at some spots."""

    def __init__(self, known: Fingerprints, position: Array, floor: Array, shape: Shape) -> None:
        self.shape = shape
        self.count = len(position)
        self.ever_heard = np.unique(known.signals.weight.indices)
        self.tiles: list[Tile] = []
        for level in np.unique(floor):
            index = np.flatnonzero(floor == level)
            if len(here := np.flatnonzero(known.floor == level)):
                self.tiles += floor_tiles(known.take(here), position[index], index, shape)
        tiled = np.concatenate([np.zeros(0, int), *(tile.spots for tile in self.tiles)])
        self.column_of_spot = np.full(self.count, len(tiled))  # a floor without scans shares one column of zeros
        self.column_of_spot[tiled] = np.arange(len(tiled))
        self.doubt = np.concatenate([*(tile.doubt for tile in self.tiles), [0]], dtype=np.float32)[self.column_of_spot]

    def terms(self, signals: Signals, credit: float) -> Array:
        """(3, scans, spots): how well the strengths fit, which access points are heard, and the cosine.

        The first two are log likelihoods over the root of the count, since access points err together.
        The third gains `credit` times the doubt.
        """
        active = np.intersect1d(signals.weight.indices, self.ever_heard)
        signals = Signals(*(part[:, active] for part in signals))
        weight, level, unit = (moment.toarray() for moment in signals.moments(self.shape.decibels))
        count = weight.sum(axis=1, keepdims=True) + 1
        total = level.sum(axis=1, keepdims=True)
        squares = (level * signals.level.toarray()).sum(axis=1, keepdims=True)
        column_of = np.full(self.ever_heard.max(initial=0) + 1, -1)
        column_of[active] = np.arange(len(active))
        expected_total, misfit, hearing, cosine = np.zeros((4, len(count), self.count), np.float32)
        done = 0  # the columns go tile by tile, and are put in order at the end
        for tile in self.tiles:
            spots = slice(done, done + len(tile.spots))
            done = spots.stop
            shared = np.flatnonzero(column_of[tile.access_points] >= 0)  # the tile's rows that any scan heard
            columns = column_of[tile.access_points[shared]]
            heard, expected = weight[:, columns], tile.level[shared]
            expected_total[:, spots] = heard @ expected
            # The sum of (seen - expected)^2, multiplied out; the seen squares are added below.
            misfit[:, spots] = heard @ expected**2 - 2 * (level[:, columns] @ expected)
            hearing[:, spots] = heard @ tile.hearing[shared] + tile.silence
            distance = 1 - unit[:, columns] @ tile.unit[shared] + DOUBT_DISTANCE * tile.doubt
            cosine[:, spots] = credit * tile.doubt - np.log(np.maximum(distance, LEAST_DISTANCE))
        misfit += squares
        root = np.sqrt(count)

        def log_likelihood(misfit: Array) -> Array:
            return -0.5 * root * np.log(np.maximum(misfit, 0) / count + LEAST_VARIANCE)

        # Sum over the phone being like the survey's, and being one that reads every signal high or low.
        same_gain = log_likelihood(misfit)
        other_gain = log_likelihood(misfit - (total - expected_total) ** 2 / (count + GAIN_DOUBT))
        strengths = other_gain + np.log(1 + SAME_GAIN * np.exp(np.maximum(same_gain - other_gain, FAINTEST)))
        return (np.array([strengths, hearing / root, cosine]) * (count > 1)).take(self.column_of_spot, axis=2)
