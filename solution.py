#!/usr/bin/env python3
"""Lost in the Mountains: choose where to land, given a hiker's elevation and compass bearing.

The error is pi * distance^2, so the best landing point is the mean of the places where the hiker
may be, each weighted by its chance. Bayes' rule gives the chances; the rest is making the map.

reading    an elevation and a bearing (degrees clockwise from north); either may be blank
point      a training row: a position and the reading made there
link       two points taken to be neighbours on a trail
site       a spot on a link, with a prior mass and the reading expected there
recording  the points that share a `track`: one hike, made with one altimeter
heading    a point and a way to leave it: 2 * point along its compass bearing, 2 * point + 1 against,
           so heading // 2 is the point and heading ^ 1 turns round

Positions are complex numbers, north + i * east, so abs() is a distance and angle() is a bearing.
In order: the posterior, the classic map, the learned map, fast sums, checks, Locator,
cross-validation. Everything after those is input and output.
"""

from __future__ import annotations

import argparse
import csv
import gc
import io
import math
import os
import re
import signal
import stat
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cache, partial
from itertools import chain, islice, product
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

try:
    import numpy as np
    import pandas as pd
    from scipy.spatial import KDTree
    from scipy.special import i0e, stdtrit
except KeyboardInterrupt:  # these imports are most of a short run
    sys.exit(130)

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Array = np.ndarray[Any, np.dtype[Any]]
Progress = Callable[[Sequence[Any]], Iterable[Any]]  # wraps a long loop, perhaps to draw a bar
POSITION, READING = ["x", "y"], ["elevation", "direction"]
DEGREE = math.pi / 180


# ---- The posterior -------------------------------------------------------------------------------

UNDERFLOW = -200  # lower exponents give numbers too small to matter, and slow to compute with


class Sites(NamedTuple):
    """Where a hiker may be, and what the instruments would show there. One row a site."""

    position: Array
    elevation: Array
    spread: Array  # standard deviation of an altimeter reading
    bearing: Array  # radians
    concentration: Array  # von Mises kappa of the doubled compass angle, about 1 / (4 * variance)
    stray: Array  # weight of a compass reading that could be anything
    mass: Array  # (sites, 2): prior for walking along the bearing, and against it

    def take(self, index: Array) -> Sites:
        return Sites(*(field[index] for field in self))


def log_elevation_likelihood(sites: Sites, elevation: Array) -> Array:
    """Gaussian altimeter noise. `elevation` broadcasts against the sites; a blank says nothing."""
    log = -0.5 * ((elevation - sites.elevation) / sites.spread) ** 2 - np.log(sites.spread)
    return np.where(np.isnan(elevation), 0, log)


def compass_likelihood(cosine: Array, concentration: Array) -> Array:
    """Von Mises noise on twice the angle between compass and trail: a trail looks the same both ways."""
    log = (cosine**2 - 1) * (2 * concentration)  # cos 2a - 1 = 2 (cos^2 a - 1)
    log -= np.log(i0e(concentration))
    return np.exp(np.maximum(log, UNDERFLOW, out=log), out=log)


def bearing_weight(sites: Sites, degrees: Array) -> Array:
    """(bearings, sites): the compass's likelihood, times the prior mass for the way the hiker faces."""
    angle = np.radians(degrees)
    cosine = np.c_[np.cos(angle), np.sin(angle)] @ [np.cos(sites.bearing), np.sin(sites.bearing)]
    weight = compass_likelihood(cosine, sites.concentration)
    weight += sites.stray
    weight *= np.where(cosine > 0, *sites.mass.T)
    weight[np.isnan(angle)] = sites.mass.mean(axis=1) * (1 + sites.stray)
    return weight


def posterior(sites: Sites, readings: Array) -> Array:
    """(readings, sites): the chance of each site, by Bayes' rule. Land at `posterior(...) @ sites.position`."""
    log = log_elevation_likelihood(sites, readings[:, :1])
    chance = np.exp(np.maximum(log - log.max(axis=1, keepdims=True), UNDERFLOW))
    chance *= bearing_weight(sites, readings[:, 1])
    return chance / chance.sum(axis=1, keepdims=True)


# ---- The classic map -----------------------------------------------------------------------------

CLASSIC_NEIGHBOURS, CLASSIC_REACH, CLASSIC_STEP = 3, 800, 25  # the write-up's; metres


class TrailMap(NamedTuple):
    sites: Sites
    links: Array  # (links, 2) end positions
    learned: dict[str, float]  # for people to read


def positions_of(table: pd.DataFrame) -> Array:
    return table[POSITION].to_numpy(float) @ [1j, 1]


def unpack(points: pd.DataFrame) -> tuple[Array, Array, Array]:
    return positions_of(points), points["elevation"].to_numpy(), np.radians(points["direction"].to_numpy())


def coordinates(position: Array) -> Array:
    """(points, 2) x and y, for the libraries that take no complex numbers."""
    return np.c_[position.imag, position.real]


def tree_of(position: Array) -> KDTree:
    """A k-d tree. It cannot split twins and would search them one by one, so they are nudged apart."""
    twin = pd.Index(position).duplicated()
    return KDTree(coordinates(position + 1j * twin * twin.cumsum() * np.spacing(abs(position).max() + 1)))


def nearest(position: Array, count: int) -> Array:
    """(points, count) indices of each point's nearest others, nearest first; itself if alone."""
    tree, ranks = tree_of(position), list(range(2, min(count + 1, len(position)) + 1))
    return tree.query(tree.data, ranks or [1])[1]


def plain_sites(position: Array, elevation: Array, bearing: Array, sigma: float, kappa: float) -> Sites:
    """Sites with equal mass, two-way traffic and one noise level."""
    one = np.ones(len(position))
    return Sites(position, elevation, sigma * one, bearing, kappa * one, stray=0 * one, mass=np.c_[one, one])


def classic_map(points: pd.DataFrame, sigma: float, kappa: float) -> TrailMap:
    """The write-up's map: straight links to the nearest few points, with evenly spaced sites."""
    position, elevation, compass = unpack(points)
    neighbours = nearest(position, CLASSIC_NEIGHBOURS)
    start, end = np.repeat(np.arange(len(position)), neighbours.shape[1]), neighbours.ravel()
    length = abs(position[end] - position[start])
    repeated = (end < start) & (neighbours[end] == start[:, None]).any(axis=1)
    keep = (length > 0) & (length <= CLASSIC_REACH) & ~repeated
    start, end, count = start[keep], end[keep], np.maximum(2, length[keep] // CLASSIC_STEP).astype(int)
    links = position[np.c_[start, end]]
    if not keep.any():
        return TrailMap(plain_sites(position, elevation, compass, sigma, kappa), links, {})
    share = (np.arange(count.sum()) - np.repeat(count.cumsum() - count, count)) / np.repeat(count, count)
    start, end = np.repeat(start, count), np.repeat(end, count)
    chord, climb = position[end] - position[start], elevation[end] - elevation[start]
    spots, heights = position[start] + share * chord, elevation[start] + share * climb
    return TrailMap(plain_sites(spots, heights, np.angle(chord), sigma, kappa), links, {})


# ---- The learned map -----------------------------------------------------------------------------

# Lengths count in spacings between points, so the map's scale does not matter.
CANDIDATES = 24  # nearest points considered for a link
SIDESTEP_COST = 4.0  # how much more a link pays for going across a compass bearing than along it
ONCOMING_COST = 5.0  # squared spacings that a link pays for each log-odds against meeting oncoming traffic
TAKEN_COST = 9.0  # how much dearer a point is once it has paired off with another
LAYER_GAP = 1.5  # typical elevation gaps beyond which two points look like separate recordings
HOPS = 16  # points on each side of a link that tell its traffic
HILL_LENGTH = 4.5  # spacings over which the trail keeps its slope
LOCAL_PULL = 0.75  # power on the noise seen near a link; under 1, since one wild reading can make it huge
SITES_PER_LINK = 6
SITE_BUDGET = 60_000  # dense maps have short links, which need fewer sites
LEARNING_ROWS = 4000  # enough to learn a dozen numbers
FEWEST_TO_LEARN = 20  # fewer left-out points cannot improve on the first guesses
MAX_POINTS = 300_000  # larger training sets are thinned, which bounds time and memory


# Step 1: thread the points into trails.


class Survey(NamedTuple):
    """The training points, and the scales that stand in for metres."""

    position: Array
    elevation: Array
    compass: Array  # radians clockwise from north
    convention: tuple[int, float]  # what made the file's bearings so
    neighbours: Array  # (points, CANDIDATES)
    spacing: float  # typical distance between neighbours
    gap: float  # typical elevation difference between neighbours
    resolution: float  # the altimeter's rounding step
    wild: Array  # points so far off the rest, in position or elevation, that they may be typos


def axial(angle: Array) -> Array:
    """An angle folded into a quarter turn each way: a trail has no front or back."""
    return angle - np.pi * np.round(angle / np.pi)


def batches(count: int, size: int) -> list[Array]:
    return [np.arange(first, min(first + size, count)) for first in range(0, count, size)]


def compass_convention(compass: Array, chord: Array) -> tuple[int, float]:
    """(sign, offset) that turn readings into bearings, in case x and y are swapped or zero is east."""
    conventions = [(1, 0.0), (-1, np.pi / 2), (-1, 0.0), (1, np.pi / 2)]
    fits = np.array([np.cos(2 * (sign * compass + zero - np.angle(chord))).mean() for sign, zero in conventions])
    fits[0] += 4 / np.sqrt(len(compass))  # chance alone must not overrule the usual one
    return conventions[fits.argmax()]


def off_centre(values: Array) -> Array:
    """Distances from the median, in units that put 99 % of the different values within 1."""
    different = np.unique(values)
    centre = np.median(different.real) + 1j * np.median(different.imag)
    return abs(values - centre) / (np.quantile(abs(different - centre), 0.99, method="lower") or np.inf)


def without_echoes(points: pd.DataFrame) -> pd.DataFrame:
    """At most MAX_POINTS, sorted so that row order cannot matter. Near copies would teach zero noise."""
    position, elevation, compass = unpack(points)
    order = np.lexsort([position.real, position.imag, compass, elevation])
    hair = 1e-4 * np.ptp(np.quantile(coordinates(position), [0.1, 0.9], axis=0), axis=0).max()
    same_reading = (np.diff(elevation[order]) == 0) & (np.diff(compass[order]) == 0)
    order = order[np.r_[True, ~(same_reading & (abs(np.diff(position[order])) < hair))]]
    order = np.random.default_rng(0).permutation(order)[:MAX_POINTS]
    return points.iloc[order[np.argsort(position[order], kind="stable")]]


def survey_of(points: pd.DataFrame) -> Survey:
    position, elevation, compass = unpack(points)
    distinct = np.unique(position, return_index=True)[1]
    beside = distinct[nearest(position[distinct], 3)]
    chord = position[beside] - position[distinct, None]
    sign, zero = compass_convention(compass[distinct], chord[:, -1])
    spacing = float(np.median(abs(chord))) or 1.0
    steps = np.diff(np.unique(elevation))
    resolution = float(np.quantile(steps, 0.25, method="lower")) if len(steps) else 1.0
    gaps = abs(elevation[beside] - elevation[distinct, None]) / np.hypot(1, abs(chord) / spacing / 2)
    gap = float(np.hypot(np.median(gaps), resolution / 2))
    wild = np.maximum(off_centre(position), off_centre(elevation)) > 2
    neighbours = nearest(position, CANDIDATES)
    return Survey(position, elevation, sign * compass + zero, (sign, zero), neighbours, spacing, gap, resolution, wild)


def link_costs(survey: Survey, point: Array, one_way: float) -> tuple[Array, Array]:
    """For both headings of each point, (headings, CANDIDATES): a link's cost, and the heading it leads on to."""
    other, forward = survey.neighbours[point], np.exp(1j * survey.compass)
    chord = (survey.position[other] - survey.position[point, None]) / survey.spacing
    leaving, arriving, length = chord / forward[point, None], chord / forward[other], abs(chord)
    # Recordings of one road can differ by 100 m in altitude; each is best kept as its own trail.
    climb = abs(survey.elevation[other] - survey.elevation[point, None]) / np.hypot(1, length / 2)
    cost = length**2 + np.maximum(climb / survey.gap - LAYER_GAP, 0) ** 2
    cost += SIDESTEP_COST * (leaving.imag**2 + arriving.imag**2)
    cost += ONCOMING_COST * one_way * (leaving.real * arriving.real < 0)
    cost[survey.wild[other] != survey.wild[point, None]] = np.inf
    both = np.stack([np.where(leaving.real > 0, cost, np.inf), np.where(leaving.real < 0, cost, np.inf)], axis=1)
    return both.reshape(2 * len(point), -1), np.repeat(2 * other + (arriving.real < 0), 2, axis=0)


def paired(following: Array) -> Array:
    """Whether each heading's link was chosen from its other end too."""
    return following[following ^ 1] == np.arange(len(following)) ^ 1


def thread(survey: Survey) -> Array:
    """The heading that follows each heading: the cheapest point ahead, or itself at a dead end."""
    oncoming = np.mean(np.cos(survey.compass[survey.neighbours[:, :4]] - survey.compass[:, None]) < 0)
    one_way = np.log(1 / np.clip(oncoming, 0.02, 0.5) - 1)
    parts = [link_costs(survey, point, one_way) for point in batches(len(survey.position), 20_000)]
    cost, onward = map(np.concatenate, zip(*parts, strict=True))
    heading = np.arange(len(cost))

    def cheapest() -> Array:
        best = cost.argmin(axis=1)
        return np.where(np.isfinite(cost[heading, best]), onward[heading, best], heading)

    # Those whose first choice went to another try again. That bridges gaps instead of doubling links.
    first = cheapest()
    settled = paired(first) & (first != heading)
    cost[settled[onward ^ 1]] *= TAKEN_COST
    return np.where(settled, first, cheapest())


class Stretches(NamedTuple):
    """The trail around each of some links: HOPS points up to its start, and HOPS from its end on."""

    point: Array  # (links, 2 * HOPS)
    against: Array  # whether that point's hiker faced against the link's direction
    along: Array  # distance along the trail from the link's start, in spacings
    share: Array  # (links, spots): how far along the link each spot of interest lies, 0 to 1

    @property
    def length(self) -> Array:
        return self.along[:, HOPS, None]


def middle(field: Array, hops: int) -> Array:
    """The columns for the `hops` points on each side of the link."""
    return field[:, HOPS - hops : HOPS + hops]


def stretches(survey: Survey, following: Array, back: Array, onward: Array, share: Array) -> Stretches:
    """Walk out both ways from links, given the headings that lead away from their two ends."""
    ends = [np.array([back, onward])]
    for _ in range(HOPS - 1):
        ends.append(following[ends[-1]])
    behind, ahead = np.stack(ends, axis=-1)
    heading = np.c_[behind[:, ::-1] ^ 1, ahead]
    position = survey.position[heading // 2]
    along = abs(np.diff(position, prepend=position[:, :1])).cumsum(axis=1) / survey.spacing
    return Stretches(heading // 2, heading % 2 == 1, along - along[:, HOPS - 1, None], share)


# Step 2: the height and bearing of the trail between points, and how unsure they are.


class Noise(NamedTuple):
    """What is learned about one instrument."""

    variance: float
    trust: float  # weight of that map-wide variance against the one seen near a link
    shape: list[float]  # how fast the trail changes, relative to the noise


class Estimate(NamedTuple):
    mean: Array  # (links, spots)
    variance: Array  # of a new reading, in units of the instrument's noise variance
    misfit: Array  # (links, 1): mean squared surprise of the nearby readings, in real units

    def widened(self, variance: float, trust: float) -> Array:
        """The variance in real units: the map-wide noise, pulled towards what is seen nearby."""
        return self.variance * variance * ((trust + self.misfit / variance) / (trust + 1)) ** LOCAL_PULL


def krige(values: Array, covariance: Array, cross: Array) -> Estimate:
    """Gaussian-process regression around an unknown level, for a whole batch of small problems.

    values (links, n) have covariance (links, n, n), and `cross` (links, n, spots) with the spots.
    The unknown level absorbs any constant, so covariances are given less the trail's own variance.
    """
    links, count = values.shape
    system, sides = np.ones((links, count + 1, count + 1)), np.ones((links, count + 1, 1 + cross.shape[2]))
    system[:, :count, :count], system[:, count, count] = covariance, 0  # the extra row: weights sum to one
    sides[:, :count, 0], sides[:, count, 0], sides[:, :count, 1:] = values, 0, cross
    solved = np.linalg.solve(system, sides)
    fitted = np.einsum("ln,lns->ls", values, solved[:, :count])
    variance = 1 - np.einsum("lns,lns->ls", sides[..., 1:], solved[..., 1:])
    return Estimate(fitted[:, 1:], np.maximum(variance, 1), abs(fitted[:, :1]) / (count - 1))


def trail_height(survey: Survey, near: Stretches) -> Callable[..., Estimate]:
    """A smooth (Matern 3/2) profile through the six nearest points on the trail, for any hilliness."""

    def covariance(apart: Array) -> Array:
        hills = abs(apart) / HILL_LENGTH
        return (1 + hills) * np.exp(-hills) - 1

    along, seen = middle(near.along, 3)[..., None], survey.elevation[middle(near.point, 3)]
    among, cross = covariance(along - along.swapaxes(1, 2)), covariance(along - (near.share * near.length)[:, None])
    return lambda hilliness: krige(seen, hilliness * among + np.eye(6), hilliness * cross)


def trail_bearing(survey: Survey, near: Stretches) -> Callable[..., Estimate]:
    """A bearing that drifts at random, seen by four compasses and, on average, as the chords between them."""
    point, along = middle(near.point, 2), middle(near.along, 2)
    seen = np.empty((len(point), 7))  # in order along the trail: compass, chord, compass, ...
    seen[:, ::2], seen[:, 1::2] = survey.compass[point], np.angle(np.diff(survey.position[point]))
    axis = np.angle(np.exp(2j * seen[:, 2:5]) @ [1, 0.5, 1])[:, None] / 2
    axis += np.pi * (np.cos(axis - seen[:, 3:4]) < 0)
    turns, length = axial(seen - axis), np.diff(along) + 1e-6

    # Two views drift apart by the mean distance between the parts of the trail that they see.
    centre = (along[:, [0, 0, 1, 1, 2, 2, 3], None] + along[:, [0, 1, 1, 2, 2, 3, 3], None]) / 2
    apart, to_spots = abs(centre - centre.swapaxes(1, 2)), abs(centre - (near.share * near.length)[:, None])
    compasses, chords, outer = [0, 2, 4, 6], [1, 3, 5], [0, 1, 5, 6]
    apart[:, chords, chords] = length / 3
    to_spots[:, 3] = near.length * (near.share**2 + (1 - near.share) ** 2) / 2

    def estimate(winding: float, jitter: float, corners: float) -> Estimate:
        among = -winding / 2 * apart
        among[:, compasses, compasses] += 1
        among[:, chords, chords] += jitter / length**2  # position errors swing a short chord
        among[:, outer, outer] += corners  # a sharp turn may lie between the link and its neighbours
        turn = krige(turns, among, -winding / 2 * to_spots)
        return turn._replace(mean=turn.mean + axis)

    return estimate


def minimise(loss: Callable[..., float], start: list[float], factors: Sequence[float]) -> list[float]:
    """Scale one positive setting at a time, by each of the factors, for as long as the loss clearly falls."""
    best, least, worthwhile = start, loss(*start), 5e-4
    for factor, index in product(factors, range(len(start))):
        for power in (1, -1):
            for _ in range(4):
                trial = [*best[:index], best[index] * factor**power, *best[index + 1 :]]
                if not (value := loss(*trial)) < least - worthwhile:
                    break
                best, least = trial, value
    return best


def learn_noise(estimate: Callable[..., Estimate], miss: Callable[[Array], Array], start: Noise, step: float) -> Noise:
    """The noise under which left-out readings, rounded to `step`, are likeliest.

    Likelihood is by Student's t with 2 degrees of freedom, so that wild readings have little say.
    """
    variance_per_scale = 1.85  # of Gaussian noise, over the squared scale that this t fits to it

    @cache
    def left_out(*shape: float) -> tuple[Estimate, Array]:
        guess = estimate(*shape)
        return guess, miss(guess.mean) ** 2 + step**2 / 12

    @cache
    def loss_and_scale(trust: float, *shape: float) -> tuple[float, float]:
        guess, squares = left_out(*shape)
        scale = 2 * float(np.median(squares / guess.variance))
        for _ in range(4):  # fixed-point steps to the best scale for this shape
            scale *= float(np.mean(3 * squares / (2 * guess.widened(scale, trust) + squares))) ** 1.5
        variance = guess.widened(scale, trust)
        return float(np.mean(np.log(variance) + 3 * np.log1p(squares / variance / 2))) / 2, scale

    trust, *shape = minimise(lambda *settings: loss_and_scale(*settings)[0], [start.trust, *start.shape], (4, 2))
    return Noise(variance_per_scale * loss_and_scale(trust, *shape)[1], trust, shape)


def concentration_of(bearing: Estimate, compass: Noise) -> Array:
    return 1 / (4 * (bearing.widened(compass.variance, compass.trust) + DEGREE**2 / 3))


def learn_stray(bearing: Estimate, compass: Noise, seen: Array) -> float:
    """The weight of compass readings that have nothing to do with the trail."""
    weights = np.geomspace(0.002, 0.3, 12)
    likelihood = compass_likelihood(np.cos(bearing.mean - seen), concentration_of(bearing, compass))
    return float(weights[np.log((likelihood + weights) / (1 + weights)).sum(axis=0).argmax()])


# Step 3: traffic, the density of hikers along each link in each direction.

USUAL_TRAFFIC = {"spacing": -1.0, "long link": -1.0}  # as dense as the points nearby; other weights are 0


def traffic_features(near: Stretches, same_log: bool) -> dict[str, Array]:
    """What the log density of hikers is linear in. Each broadcasts to (links, spots, 2 directions)."""
    least_spacing, least_share = 0.02, 0.025  # keep the logarithms finite

    def spacing(hops: int) -> Array:
        steps = np.diff(middle(near.along, hops))
        taken = np.maximum(np.count_nonzero(steps, axis=1), 1)  # a dead end stops the count
        return (steps.sum(axis=1) / taken)[:, None, None] + least_spacing

    wide, length = spacing(HOPS), near.length[..., None]
    same_way = np.stack([~near.against, near.against], axis=-1)  # (links, 2 * HOPS, 2)
    features = {
        "level": np.ones((*near.share.shape, 2)),
        "spacing": np.log(wide),
        "near spacing": np.log(spacing(4) / wide),
        "long link": np.log(np.maximum(length / wide / 3, 1)),  # it may be no trail at all
        "one-way": np.log(middle(same_way, 3).mean(axis=1)[:, None] + least_share),
    }
    if same_log:  # a log kept at a steady rate has no second row close to one that faces the same way
        spot, apart = near.share[..., None] * length, np.where(same_way, abs(near.along)[..., None], np.inf)
        behind, ahead = apart[:, :HOPS].min(axis=1)[:, None], apart[:, HOPS:].min(axis=1)[:, None]
        room = 0.4 * wide  # about the least step of such a log, of which we hold half the rows
        features["beside a point"] = np.exp(-((np.minimum(behind + spot, ahead - spot) / room) ** 2))
    return features


def stacked(features: dict[str, Array]) -> Array:
    return np.stack(np.broadcast_arrays(*features.values()), axis=-1)


def learn_traffic(at_points: dict[str, Array], at_sites: dict[str, Array], exposure: Array) -> dict[str, float]:
    """Poisson regression: weights that make the features of the sites average out like the points'."""
    observed = stacked(at_points)[:, 0, 0].sum(axis=0)  # a left-out point faces along its own link
    sites = stacked(at_sites).reshape(len(exposure), -1)
    usual, ridge = np.array([USUAL_TRAFFIC.get(name, 0.0) for name in at_sites]), 3 * np.eye(len(at_sites))
    usual[list(at_sites).index("level")] = np.log(len(at_points["level"]) / (exposure @ np.exp(sites @ usual)))
    weights = usual.copy()
    for _ in range(20):  # Newton's method, with a cap on the step
        expected = exposure * np.exp(sites @ weights)
        slope = observed - expected @ sites - ridge @ (weights - usual)
        step = np.linalg.solve((sites.T * expected) @ sites + ridge, slope)
        weights += step / max(1, abs(step).max())
        if abs(step).max() < 0.01:
            break
    return dict(zip(at_sites, weights, strict=True))


# Step 4: learn the settings by predicting each point from the trail around it, then lay the sites.


class Settings(NamedTuple):
    altimeter: Noise
    compass: Noise
    stray: float
    traffic: dict[str, float]
    same_log: bool  # the readings to come may be rows of the training log, and so favour its gaps


def leave_out(survey: Survey, following: Array, point: Array) -> tuple[Array, Stretches]:
    """Those points that have a trail on both sides, and that trail as it would be without them."""
    back, onward = following[2 * point + 1], following[2 * point]
    before, after = abs(survey.position[np.array([back, onward]) // 2] - survey.position[point])
    near = stretches(survey, following, back, onward, (before / (before + after + 1e-12))[:, None])
    fair = (middle(near.point, 3) != point[:, None]).all(axis=1) & (near.length[:, 0] > 0)
    return point[fair], Stretches(*(field[fair] for field in near))


def learn_settings(survey: Survey, following: Array, sample: Stretches, belief: Array, same_log: bool) -> Settings:
    """`sample` is some of the links, each believed in by `belief`."""
    altimeter = Noise(variance=survey.gap**2, trust=4, shape=[50])
    compass = Noise(variance=(10 * DEGREE) ** 2, trust=4, shape=[3, 1, 1])
    points = np.arange(len(survey.position))
    point, held = leave_out(survey, following, points[:: math.ceil(len(points) / LEARNING_ROWS)])
    if len(point) < FEWEST_TO_LEARN:
        return Settings(altimeter, compass, stray=0.02, traffic=USUAL_TRAFFIC, same_log=same_log)
    level, way, bearing = survey.elevation[point, None], survey.compass[point, None], trail_bearing(survey, held)
    altimeter = learn_noise(trail_height(survey, held), lambda guess: guess - level, altimeter, survey.resolution)
    compass = learn_noise(bearing, lambda guess: axial(guess - way), compass, DEGREE)
    count = sample.share.shape[1]
    exposure = np.repeat(belief * sample.length / count, 2 * count) + 1e-12
    traffic = learn_traffic(traffic_features(held, same_log), traffic_features(sample, same_log), exposure)
    return Settings(altimeter, compass, learn_stray(bearing(*compass.shape), compass, way), traffic, same_log)


def lay_sites(survey: Survey, near: Stretches, belief: Array, settings: Settings) -> Sites:
    ends, (sign, zero), altimeter = middle(near.point, 1), survey.convention, settings.altimeter
    height = trail_height(survey, near)(*altimeter.shape)
    bearing = trail_bearing(survey, near)(*settings.compass.shape)
    # A site stands for a piece of the link, so it also spreads over the climb across that piece.
    blur = (np.gradient(height.mean, axis=1) ** 2 + survey.resolution**2) / 12
    features = traffic_features(near, settings.same_log)
    density = np.exp(stacked(features) @ [settings.traffic.get(name, 0) for name in features])
    # A dead end keeps a little mass. Far off the map it is probably a typo: a last resort.
    dead_end = (near.length == 0) * np.where(survey.wild[ends[:, :1]], 1e-6, 0.1)
    mass = (belief * near.length)[..., None] * density + dead_end[..., None]
    return Sites(
        position=np.ravel(survey.position[ends[:, :1]] + near.share * np.diff(survey.position[ends])),
        elevation=height.mean.ravel(),
        spread=np.sqrt(height.widened(altimeter.variance, altimeter.trust) + blur).ravel(),
        bearing=sign * (bearing.mean.ravel() - zero),
        concentration=concentration_of(bearing, settings.compass).ravel(),
        stray=np.full(near.share.size, settings.stray),
        mass=mass.reshape(-1, 2) / near.share.shape[1],
    )


def learned_map(survey: Survey, same_log: bool, progress: Progress = iter) -> TrailMap:
    following = thread(survey)
    # Every heading gives half a link, so a link that both ends chose counts in full.
    heading, mutual = np.arange(len(following)), paired(following)
    start = heading[~mutual | (heading // 2 <= following // 2)]
    belief = np.where(mutual[start], 1, 0.5)[:, None]
    count = int(np.clip(SITE_BUDGET // len(start), 2, SITES_PER_LINK))

    def around(link: Array) -> Stretches:
        share = np.tile((np.arange(count) + 0.5) / count, (len(link), 1))
        return stretches(survey, following, start[link] ^ 1, following[start[link]], share)

    some = np.arange(0, len(start), math.ceil(len(survey.position) / LEARNING_ROWS))
    settings = learn_settings(survey, following, around(some), belief[some], same_log)
    parts = [lay_sites(survey, around(link), belief[link], settings) for link in progress(batches(len(start), 10_000))]
    sites = Sites._make(map(np.concatenate, zip(*parts, strict=True)))

    # For people to see: leave out the links with under a twentieth of the usual traffic.
    links = survey.position[np.c_[start, following[start]] // 2]
    length, mass = (belief * abs(np.diff(links))).ravel(), sites.mass.reshape(len(links), -1).sum(axis=1)
    walked = mass * length.sum() >= mass.sum() * length / 20
    learned = {
        "altimeter noise": math.sqrt(settings.altimeter.variance),
        "compass noise": math.sqrt(settings.compass.variance) / DEGREE,
        "trail length": float(length[walked].sum()),
        "one-way": max(0.0, float(1 - 2 * np.mean((following ^ heading) % 2))),
    }
    return TrailMap(sites, links[walked], learned)


# Step 5, if the rows name their recordings: allow for a hiker who made none of them.

FEWEST_RECORDINGS = 3
DRIFTS = np.array([0, 3, 6, 12, 24, 48])  # how far another altimeter may be off, in typical spreads
USUAL_DRIFT = 15.0  # metres that a day's weather moves an altimeter by; a prior, which recordings overrule
SAME_PLACE = 3.0  # spacings within which two recordings count as passing the same place
ONE_OFF = 0.7  # of the recordings that pass a place, this many were a whim that nobody will repeat


def popularity(survey: Survey, recording: Array) -> Array:
    """The share of each point's traffic that will come again: little, if only one recording went there."""
    apart = abs(survey.position[survey.neighbours] - survey.position[:, None])
    close = apart <= np.maximum(SAME_PLACE * survey.spacing, apart[:, :1])
    passing = np.sort(np.c_[recording, np.where(close, recording[survey.neighbours], recording[:, None])])
    return 1 - ONE_OFF / (1 + np.count_nonzero(np.diff(passing), axis=1))


def learn_differences(sites: Sites, makers: Array, survey: Survey, recording: Array) -> tuple[Array, float]:
    """The chance of each of the DRIFTS, and that a hiker ignores the usual direction of travel.

    Each point is explained by the nearby sites whose `makers`, (sites, 2), are other recordings.
    """
    point = np.arange(0, len(recording), math.ceil(len(recording) / LEARNING_ROWS))
    ranks, (sign, zero) = np.arange(min(CANDIDATES, len(makers))) + 1, survey.convention
    away, index = tree_of(sites.position).query(coordinates(survey.position[point]), ranks)
    near, others = sites.take(index), (makers[index] != recording[point, None, None]).all(axis=2)
    cosine = np.cos(survey.compass[point, None] - zero - sign * near.bearing)
    match = others * np.exp(-0.5 * (away / survey.spacing) ** 2) * compass_likelihood(cosine, near.concentration)
    widths = DRIFTS * np.median(sites.spread)
    spreads = np.hypot(near.spread, widths[:, None, None])
    log = log_elevation_likelihood(near._replace(spread=spreads), survey.elevation[point, None])
    ways = np.array([np.where(cosine > 0, near.mass[..., 0], near.mass[..., 1]), near.mass.mean(axis=2)])
    met = match.sum(axis=1) > 0.2
    likelihood = np.einsum("dps,wps->pdw", np.exp(np.maximum(log, UNDERFLOW)) * match, ways)[met]

    # The rows of a recording err together, so all the rows count as one witness a recording.
    _, owner, rows = np.unique(recording[point[met]], return_inverse=True, return_counts=True)
    say = rows[owner] ** -0.5 * len(rows) / (np.sqrt(rows).sum() or 1)
    # Imagined recordings keep a few real ones from ruling anything out.
    imagined_drift, imagined_way = 3 / (1 + (widths / USUAL_DRIFT) ** 2), np.full(2, 0.5)
    drift, way = imagined_drift, imagined_way
    for _ in range(20):  # expectation-maximisation
        blame = likelihood * drift[:, None] * way
        counts = np.tensordot(say, blame / blame.sum(axis=(1, 2), keepdims=True), axes=1)
        drift, way = counts.sum(axis=1) + imagined_drift, counts.sum(axis=0) + imagined_way
    return drift / drift.sum(), float(way[1] / way.sum())


def for_new_recording(sites: Sites, survey: Survey, recording: Array) -> tuple[Sites, Array]:
    """The sites with the traffic that a new recording can expect, and the chance of each of the DRIFTS."""
    makers = tree_of(survey.position).query(coordinates(sites.position), [1, min(2, len(recording))])[1]
    some = np.arange(0, len(makers), 3)  # two sites a link are enough to compare recordings
    drift, free = learn_differences(sites.take(some), recording[makers[some]], survey, recording)
    mass = (1 - free) * sites.mass + free * sites.mass.mean(axis=1, keepdims=True)
    return sites._replace(mass=mass * popularity(survey, recording)[makers[:, :1]]), drift


def drifted(sites: Sites, drift: Array) -> Sites:
    """Add wider copies of the sites for the DRIFTS. Blurred copies can be sparse, so the drifts take turns."""
    site, turns = np.arange(len(sites.spread)), len(DRIFTS) - 1
    which = np.r_[0 * site, 1 + site % turns]
    copies, weight = sites.take(np.r_[site, site]), drift[which] * np.where(which, turns, 1)
    spread = np.hypot(copies.spread, DRIFTS[which] * np.median(sites.spread))
    return copies._replace(spread=spread, mass=copies.mass * weight[:, None])


# ---- Fast sums and search circles ----------------------------------------------------------------

COVERAGE = 0.9  # chance that the search circle holds the hiker
CIRCLE_SITES = 20_000  # a sample this large is enough to size a search circle


def in_reach(sites: Sites, levels: Array, margin: float) -> Sites:
    """The sites within exp(-margin) of the best for some of the sorted `levels`. Sites sort by elevation."""
    if np.isnan(levels[-1]):
        return sites
    above = np.searchsorted(sites.elevation, levels)
    beside = sites.take(np.clip([above - 1, above], 0, len(sites.elevation) - 1))
    attained = log_elevation_likelihood(beside, levels).max(axis=0).min()
    possible = log_elevation_likelihood(sites, np.clip(sites.elevation, levels[0], levels[-1]))
    return sites.take(np.flatnonzero(possible >= attained - margin))


def posterior_mean(sites: Sites, readings: Array, progress: Progress = iter) -> Array:
    """The landing points, `posterior(sites, readings) @ sites.position`, without that huge matrix.

    A weight is an elevation term times a bearing term, so the sums for every pairing of a block of
    elevations with their bearings are one matrix product, and each reading is a look-up.
    """
    sites, landing = sites.take(np.argsort(sites.elevation, kind="stable")), np.zeros(len(readings), complex)
    order, block = np.argsort(readings[:, 0]), 64
    firsts = np.unique(readings[order, 0], return_index=True)[1]
    for rows in progress(np.split(order, firsts[block::block]) if len(order) else []):
        (levels, level), (bearings, way) = (np.unique(part, return_inverse=True) for part in readings[rows].T)
        near = in_reach(sites, levels, margin=32)
        sums, peak = np.zeros((3, len(levels), len(bearings))), np.full((len(levels), 1), -np.inf)
        for chunk in map(near.take, batches(len(near.position), 256)):
            log = log_elevation_likelihood(chunk, levels[:, None])
            earlier, peak = peak, np.maximum(peak, log.max(axis=1, keepdims=True))  # so nothing underflows
            moments = np.array([chunk.position.real, chunk.position.imag, np.ones(len(chunk.position))])
            weighted = np.exp(np.maximum(log - peak, UNDERFLOW)) * moments[:, None]
            sums *= np.exp(earlier - peak)
            sums += (weighted.reshape(3 * len(levels), -1) @ bearing_weight(chunk, bearings).T).reshape(sums.shape)
        landing[rows] = ((sums[0] + 1j * sums[1]) / sums[2])[level, way]
    return landing


def search_radii(sites: Sites, readings: Array, landing: Array, shares: Array, progress: Progress = iter) -> Array:
    """(readings, shares): the radius around each landing point that holds each share of the posterior."""
    rings, growth = 600, 0.04  # counting into ever wider rings is cheaper than sorting by distance
    sites = sites.take(np.random.default_rng(0).permutation(len(sites.position))[:CIRCLE_SITES])
    sites = sites.take(np.argsort(sites.elevation, kind="stable"))
    level, way = (np.unique(part, return_inverse=True)[1] for part in readings.T)
    _, first, reading = np.unique(level * len(readings) + way, return_index=True, return_inverse=True)
    radii = np.zeros((len(first), len(shares)))
    for batch in progress(batches(len(first), 16)):
        rows = first[batch]
        near = in_reach(sites, np.unique(readings[rows, 0]), margin=8)
        ring = (np.log1p(abs(near.position - landing[rows, None])) / growth).astype(int)
        ring += rings * np.arange(len(rows))[:, None]
        held = np.bincount(ring.ravel(), posterior(near, readings[rows]).ravel(), rings * len(rows))
        inside = held.reshape(-1, rings).cumsum(axis=1)
        radii[batch] = [np.expm1(growth * (1 + np.interp(shares, row, np.arange(rings)))) for row in inside]
    return radii[reading]


# ---- Checks: tables that would give a wrong answer -----------------------------------------------

MAX_VALUE = 1e9  # no map is this wide, and its square is still safe
FEWEST_TO_JUDGE = 20  # rows before a table is judged as a whole
FOOT = 0.3048


class InputError(ValueError):
    """A fault that the user can mend; the message says how."""


def numbers_of(table: Any, columns: list[str]) -> Array:
    """(rows, columns) numbers: by name from a DataFrame, or in that order from an array."""
    if isinstance(table, pd.DataFrame) and not isinstance(table.columns, pd.RangeIndex):
        if missing := [name for name in columns if name not in table]:
            raise InputError(f"expected columns {', '.join(columns)}; add {', '.join(missing)}")
        table = table[columns]
    try:
        values = pd.DataFrame(table).astype("Float64").to_numpy(float, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise InputError(f"{', '.join(columns)} must hold numbers ({error}); convert or blank the rest") from None
    if values.shape[1] != len(columns):
        raise InputError(f"expected {len(columns)} columns ({', '.join(columns)}), found {values.shape[1]}")
    if (abs(values) > MAX_VALUE).any():
        raise InputError(f"{', '.join(columns)} must be within {MAX_VALUE:.0e}; blank the wild values")
    return values


def without_fix(position: Array, elevation: Array) -> Array:
    """Rows whose position is a receiver's stand-in for none. Two of three signs give it away."""
    place, places = pd.factorize(position)
    if len(places) < FEWEST_TO_JUDGE:
        return np.zeros(len(position), bool)
    like_a_code = (position.real == position.imag) & (position.real <= 0)  # 0, 0 or -9999, -9999
    far = off_centre(position) > 5
    scattered = pd.Series(elevation).groupby(place).transform("std").to_numpy() > elevation.std() / 3
    return np.sum([like_a_code, far, scattered], axis=0) >= 2


def check_metres(position: Array) -> None:
    """Degrees are small numbers, and differ by next to nothing between neighbours."""
    places = np.unique(position[(position != 0) & (off_centre(position) < 5)])
    if len(places) < 2 or (np.sort(abs(coordinates(places)).max(axis=0)) > [90, 360]).any():
        return
    extent, spacing = np.ptp(coordinates(places), axis=0).max(), abs(places[nearest(places, 1)[:, 0]] - places)
    if extent < 1 or (np.median(spacing) < 0.02 and extent < abs(places).min()):
        raise InputError("x and y look like longitude and latitude; project them to metres, as in UTM")


def check_degrees(direction: Array) -> None:
    given = direction[~np.isnan(direction)]
    if len(given) >= FEWEST_TO_JUDGE:
        low, high = np.quantile(given, [0.05, 0.95])
        if max(-low, high) < 6.3 and np.mean(given % 1 > 0) > 0.5:
            raise InputError("direction looks like radians; convert it to degrees, or head it 'direction (rad)'")
        if high - low > 4 * 360:
            raise InputError("direction spans many turns and looks like mils; convert it to degrees")


def mismatch(known: Array, readings: Array) -> float:
    """How unlike the histograms of two sets of complete readings are, from 0 to 1."""
    edges, sectors = np.quantile(known[:, 0], np.linspace(0, 1, 9)), 6

    def histogram(rows: Array) -> Array:
        cell = sectors * np.searchsorted(edges, rows[:, 0]) + (rows[:, 1] * sectors // 180 % sectors).astype(int)
        return np.bincount(cell, minlength=sectors * (len(edges) + 1)) / max(len(rows), 1)

    one, two = histogram(known), histogram(readings)
    return float(np.sum((one - two) ** 2 / (one + two + 1e-12)) / 2)


def off_the_map(known: Array, elevation: Array, noise: float) -> Array:
    """Elevations that miss the range of the `known` by a quarter of it, and by far more than noise."""
    return abs(elevation - (known.min() + known.max()) / 2) > 0.75 * np.ptp(known) + 10 * noise


def check_fit(known: Array, readings: Array, noise: float) -> None:
    """Refuse readings that are mostly off the map, or far more like the `known` once a usual slip is undone."""
    check_degrees(readings[:, 1])
    readings = readings[~np.isnan(readings).any(axis=1)]
    if len(readings) < FEWEST_TO_JUDGE:
        return
    known, readings = (rows[:: math.ceil(len(rows) / LEARNING_ROWS)] for rows in (known, readings))
    shift = np.median(readings[:, 0]) - np.median(known[:, 0])
    shifted = f"the elevations are about {abs(shift):.0f} too {'high' if shift > 0 else 'low'}"
    slips = {
        "the elevations are in feet": readings * [FOOT, 1],
        "the training elevations are in feet": readings / [FOOT, 1],
        "the elevations are in kilometres": readings * [1000, 1],
        "the directions are in gon": readings * [1, 0.9],
        "the directions of one file count from east": [0, 90] + readings * [1, -1],
        "elevation and direction are swapped": readings[:, ::-1],
    }
    if abs(shift) > 10 * noise:  # altimeters do differ by less
        slips[shifted] = readings - [shift, 0]
    cause = min(slips, key=lambda slip: mismatch(known, slips[slip]))
    mended = mismatch(known, readings) > 2.5 * mismatch(known, slips[cause]) + 0.02
    if mended or off_the_map(known[:, 0], readings[:, 0], noise).mean() > 0.5:
        raise InputError(f"the readings do not fit the training rows: probably {cause}; give both alike")


def training_points(table: pd.DataFrame) -> pd.DataFrame:
    """The complete rows with a fix, each once, and a `track` number if there are recordings to learn from."""
    points = pd.DataFrame(numbers_of(table, POSITION + READING), columns=POSITION + READING).dropna()
    if points.empty:
        raise InputError("no row has all of x, y, elevation and direction; add at least one")
    points = points[~without_fix(*unpack(points)[:2])]
    check_metres(positions_of(points))
    check_degrees(points["direction"].to_numpy())
    points = points.assign(direction=points["direction"] % 360).drop_duplicates()
    if "track" in table:
        names = table["track"].iloc[points.index].ffill().map(str)
        if names.nunique() >= FEWEST_RECORDINGS:
            points["track"] = pd.factorize(names, sort=True)[0]
    return points


# ---- The solver ----------------------------------------------------------------------------------

METHODS = ("classic", "learned")
EXACT_READINGS = 5000  # more readings than this are rounded to a fine grid


def joined(readings: Any, positions: Any) -> pd.DataFrame:
    """A training table from scikit-learn's X and y."""
    left, right = numbers_of(readings, READING), numbers_of(positions, POSITION)
    if len(left) != len(right):
        raise InputError(f"{len(left)} readings but {len(right)} positions; give one x, y for each")
    table = pd.DataFrame(np.c_[left, right], columns=READING + POSITION)
    named = isinstance(readings, pd.DataFrame) and "track" in readings
    return table.assign(track=readings["track"].to_numpy()) if named else table


class Locator:
    """The solver: `Locator().fit(train).predict(test)`. `sigma` and `kappa` are the classic method's.

    It follows scikit-learn's conventions without inheriting them, since that import would double a run.
    """

    _estimator_type = "regressor"  # what scikit-learn asks before 1.6

    def __init__(self, method: str = "learned", sigma: float = 4, kappa: float = 4, progress: Progress = iter) -> None:
        self.method, self.sigma, self.kappa, self.progress = method, sigma, kappa, progress

    def fit(self, X: Any, y: Any = None) -> Locator:
        """Learn from readings X and positions y, or from one table that has both, and perhaps `track`."""
        if self.method not in METHODS:
            raise InputError(f"unknown method {self.method!r}; choose from {', '.join(METHODS)}")
        if not (0 < self.sigma < math.inf and 0 <= self.kappa < math.inf):
            raise InputError("sigma must be above 0, and kappa 0 or more")
        return self.learn(training_points(pd.DataFrame(X) if y is None else joined(X, y)))

    def learn(self, points: pd.DataFrame) -> Locator:
        """`fit`, for points that are already checked."""
        self.points, self.fitted_with = points, (self.method, self.sigma, self.kappa)
        self.circle_share: float | None = None  # costs several fits, so found when first needed
        if self.method == "classic":
            self.map = classic_map(points, self.sigma, self.kappa)
            return self
        survey = survey_of(points := without_echoes(points))
        self.map = learned_map(survey, same_log="track" not in points, progress=self.progress)
        if "track" in points:
            sites, drift = for_new_recording(self.map.sites, survey, points["track"].to_numpy())
            self.map = self.map._replace(sites=drifted(sites, drift))
        return self

    def predict(self, X: Any, radius: bool = False) -> Any:
        """x and y, and `radius` if asked for: a DataFrame for a DataFrame of readings, else an array."""
        if not self.__sklearn_is_fitted__():
            from sklearn.exceptions import NotFittedError

            raise NotFittedError("this Locator is not fitted yet; call fit before predict")
        check_fit(self.points[READING].to_numpy(), numbers_of(X, READING), self.noise())
        readings = self.readings(X)
        landing = posterior_mean(self.map.sites, readings, self.progress)
        answer = pd.DataFrame({"x": landing.imag, "y": landing.real})
        if radius:
            self.circle_share = self.circle_share or self.honest_share()
            shares = np.array([self.circle_share])
            answer["radius"] = search_radii(self.map.sites, readings, landing, shares, self.progress)[:, 0]
        return answer.set_axis(X.index) if isinstance(X, pd.DataFrame) else answer.to_numpy()

    def score(self, X: Any, y: Any) -> float:
        """R^2 of the positions: 1 less our error over the mean position's."""
        truth = positions_of(joined(X, y))
        error = np.mean(abs(numbers_of(self.predict(X), POSITION) @ [1j, 1] - truth) ** 2)
        return float(1 - error / truth.var()) if truth.var() else float(error == 0)

    def noise(self) -> float:
        return float(np.quantile(self.map.sites.spread, 0.75))

    def readings(self, test: Any) -> Array:
        """(rows, 2) readings as the posterior takes them."""
        elevation, bearing = numbers_of(test, READING).T
        if self.map.learned:
            wild = off_the_map(self.points["elevation"].to_numpy(), elevation, self.noise())
            elevation = np.where(wild, np.nan, elevation)
            if len(elevation) > EXACT_READINGS:
                # A grid far finer than the noise lets readings share their sums. Whole numbers lie on it.
                step = 2 ** min(0, np.floor(np.log2(np.quantile(self.map.sites.spread, 0.1) / 4)))
                elevation, bearing = np.round(elevation / step) * step, np.round(bearing * 2) / 2
        return np.c_[elevation, bearing % 360]

    def honest_share(self) -> float:
        """The share of the posterior whose circle holds COVERAGE of hikers that the map has not seen."""
        group, enough = groups_of(self.points), 2000
        if len(group) < 100 or group.max() < 2:  # too few to judge by
            return COVERAGE
        shares, found = 1 - np.geomspace(0.4, 0.001, 25), list[Array]()
        for out in self.progress(folds(group, min(10, group.max() + 1), 0)[: math.ceil(10 * enough / len(group))]):
            inner, held = Locator(*self.fitted_with).learn(self.points[~out]), self.points[out]
            if "track" in held:  # no circle finds a hiker on a trail that the map lacks
                away = tree_of(positions_of(inner.points)).query(held[POSITION])[0]
                held = held[away <= SAME_PLACE * survey_of(inner.points).spacing]
            held = held[:: 1 + len(held) // enough]
            readings = inner.readings(held)
            landing = posterior_mean(inner.map.sites, readings)
            miss = abs(landing - positions_of(held))[:, None]
            found.append(miss <= search_radii(inner.map.sites, readings, landing, shares))
        inside = np.concatenate(found)
        return float(np.interp(COVERAGE, inside.mean(axis=0), shares)) if len(inside) >= FEWEST_TO_JUDGE else COVERAGE

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {"method": self.method, "sigma": self.sigma, "kappa": self.kappa, "progress": self.progress}

    def set_params(self, **params: Any) -> Locator:
        if unknown := params.keys() - self.get_params().keys():
            raise InputError(f"unknown parameter {min(unknown)!r}; choose from {', '.join(self.get_params())}")
        vars(self).update(params)
        return self

    def __repr__(self) -> str:
        return f"Locator({self.method!r}, sigma={self.sigma}, kappa={self.kappa})"

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "map")

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import InputTags, RegressorTags, Tags, TargetTags

        targets = TargetTags(required=False, multi_output=True, single_output=False)
        return Tags("regressor", targets, regressor_tags=RegressorTags(), input_tags=InputTags(allow_nan=True))


# ---- Cross-validation ----------------------------------------------------------------------------

ZERO_SCORE_ERROR, FULL_SCORE_ERROR = 1.7e9, 1.0e9  # m^2
FOLDS = 5


def search_area(answer: Array, truth: Array) -> Array:
    return np.pi * abs(answer - truth) ** 2


def contest_score(error: float) -> float:
    return float(np.clip(100 * (ZERO_SCORE_ERROR - error) / (ZERO_SCORE_ERROR - FULL_SCORE_ERROR), 0, 100))


def groups_of(points: pd.DataFrame) -> Array:
    """Numbers 0, 1, ... for the rows that would give each other away: a recording, or else twins."""
    return pd.factorize(points["track"].to_numpy() if "track" in points else positions_of(points))[0]


def folds(group: Array, count: int, seed: int) -> list[Array]:
    """Masks of held-out rows, with each group whole. These are scikit-learn's shuffled KFold of the groups."""
    shuffled = np.random.RandomState(seed).permutation(group.max() + 1)
    return [np.isin(group, held) for held in np.array_split(shuffled, count)]


def by_group(errors: pd.DataFrame) -> pd.DataFrame:
    """One row for each index value, with the mean of all rows and an honest spread: a group errs together."""
    excess = (errors - errors.mean()).groupby(level=0).sum()
    return errors.mean() + excess * len(excess) / len(errors)


def rival_answers(points: pd.DataFrame, out: Array) -> dict[str, Array]:
    """Landing points for the held-out rows, by the methods that the write-up compares itself with."""
    from sklearn.ensemble import RandomForestRegressor  # slow to import, so only where it is used

    def features(table: pd.DataFrame) -> Array:
        _, elevation, compass = unpack(table)
        return np.c_[elevation / 20, np.cos(2 * compass), np.sin(2 * compass)]

    train, test = points[~out], points[out]
    known, asked, position = features(train), features(test), positions_of(train)
    alike = position[KDTree(known).query(asked, np.arange(min(20, len(train))) + 1)[1]]
    forest = RandomForestRegressor(30, min_samples_leaf=10, max_samples=min(len(train), 20_000), random_state=0)
    return {
        "mean position": np.full(len(test), position.mean()),
        "kNN, k = 5": alike[:, :5].mean(axis=1),
        "kNN, k = 20": alike.mean(axis=1),
        "random forest": forest.fit(known, coordinates(position)).predict(asked) @ [1j, 1],
        "kernel on points": posterior_mean(plain_sites(*unpack(train), sigma=8, kappa=5), test[READING].to_numpy()),
    }


def method_answers(method: str, points: pd.DataFrame, out: Array) -> Array:
    locator = Locator(method).learn(points[~out])
    return posterior_mean(locator.map.sites, locator.readings(points[out]))


def own_answers(estimator: Any, train: pd.DataFrame, test: pd.DataFrame) -> Array:
    from sklearn.base import clone

    given = READING + ["track"] if isinstance(estimator, Locator) and "track" in train else READING
    answer = clone(estimator, safe=False).fit(train[given], train[POSITION]).predict(test[READING])
    values = numbers_of(answer, POSITION)
    if len(values) != len(test) or np.isnan(values).any():
        raise InputError(f"{estimator!r} must answer every reading with an x and a y")
    return values @ [1j, 1]


def cross_validate(
    train: pd.DataFrame,
    estimators: Mapping[str, Any] | None = None,
    methods: Sequence[str] = METHODS,
    progress: Progress = iter,
    aside: Callable[..., Iterable[Any]] = map,
) -> pd.DataFrame:
    """Held-out errors on the write-up's two shuffles: a column a method, a row a position or recording.

    `estimators` adds models, by name, that have `fit(readings, positions)` and `predict(readings)`.
    `aside` maps the write-up's rivals over the folds, perhaps in another process.
    """
    points, estimators = training_points(train), estimators or {}
    group = groups_of(points)
    if (groups := group.max() + 1) < FOLDS and "track" not in points:
        raise InputError(f"five folds need at least 5 different positions, found {groups}; add more")
    masks = [out for seed in (0, 1) for out in folds(group, min(FOLDS, groups), seed)]
    rivals = aside(partial(rival_answers, points), masks)
    ours = [{name: method_answers(name, points, out) for name in methods} for out in progress(masks)]
    errors = []
    for out, theirs, answers in zip(masks, rivals, ours, strict=True):
        if taken := estimators.keys() & (answers := theirs | answers):
            raise InputError(f"the name {min(taken)!r} is taken by a built-in method; choose another")
        answers |= {name: own_answers(model, points[~out], points[out]) for name, model in estimators.items()}
        truth = positions_of(points[out])
        errors.append(pd.DataFrame({name: search_area(at, truth) for name, at in answers.items()}, group[out]))
    return by_group(pd.concat(errors)).rename_axis("recording" if "track" in points else "position")


# ==== The method ends here. The rest is input and output. =========================================

# ---- Reading tables ------------------------------------------------------------------------------

MAX_FILE_BYTES = 100_000_000  # about 4 million training rows or 12 million readings
LENGTHS = {
    "m|met(er|re)s?|masl": 1.0,
    "km|kilomet(er|re)s?": 1000.0,
    "cm|centimet(er|re)s?": 0.01,
    "mm|millimet(er|re)s?": 0.001,
    "ft|feet|foot": FOOT,
    "yd|yards?": 3 * FOOT,
    "mi|miles?": 5280 * FOOT,
}
ANGLES = {"°|deg(ree)?s?": 1.0, "rad(ian)?s?": 1 / DEGREE, "gons?": 0.9}
ANY_UNIT = "|".join([*LENGTHS, *ANGLES, "mils?|nmi?|dbm"])  # a mil is 1/6000, 1/6300 or 1/6400 of a turn
NO_UNIT = re.compile(r"(east|north)(ing)?|[ensxy]|utm|zone|gps|true|magnetic|compass|a?msl|asl|local|xb")  # xb0: °
TITLE = re.compile(rf"(.*?)(\s*[(\[].*|[\s_/,]+(?:in[\s_])?(?:{ANY_UNIT})|)$", re.DOTALL)

BLANKS = {"", "na", "n/a", "#n/a", "nan", "null", "none"}
DECORATION = re.compile(r"^'|(?<=\d)\s*(m|deg|°|dbm)$|(?<=\d)[\s'’](?=\d{3}(?!\d))")  # '12, 34°, 1 234
EITHER_WAY = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")  # 1,234: a thousand, or just over one?
THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(?P<mark>[.,])\d{3}(\1\d{3})*(?!\1)(?P<fraction>[.,]\d+)?")
NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?")


@contextmanager
def naming(path: Path | str) -> Iterator[None]:
    """Put a file's name in front of the faults found while working on it."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; check the path and its disk") from None


class Column(NamedTuple):
    name: str  # empty for a column that is ignored
    unit: float | None = None  # in metres or degrees, if the title states one


def split_title(title: str) -> tuple[str, str]:
    """'Elevation (m)' -> 'elevation', ' (m)'."""
    name, rest = TITLE.findall(title.strip("#'\" \t\xa0").lower())[0][:2]
    return name.replace(" ", "_"), rest


def stated_unit(title: str, units: dict[str, float]) -> float | None:
    """The size of the unit in a title. What may be a unit that we do not know is refused."""
    rest = split_title(title)[1]
    words = re.findall(r"[^\W\d_]+|[°%]", rest)
    sizes = {size for spelling, size in units.items() for word in words if re.fullmatch(spelling, word)}
    altered = re.search(rf"(nautical|\b10+) *({ANY_UNIT})\b", rest)
    if altered or len(sizes) > 1 or not (sizes or all(map(NO_UNIT.fullmatch, words))):
        usual = "degrees" if units is ANGLES else "metres"
        raise InputError(f"column {title.strip()!r:.40}: unknown unit; convert it to {usual}, and say so or nothing")
    return sizes.pop() if sizes else None


def contest_column(title: str, wanted: Sequence[str]) -> Column:
    name = split_title(title)[0]
    if name not in wanted:
        return Column("")
    return Column(name, None if name == "track" else stated_unit(title, ANGLES if name == "direction" else LENGTHS))


class Header(NamedTuple):
    lines: int  # how many the rows come after
    separator: str
    columns: list[Column]


def find_header(top: list[str], required: list[str], column_of: Callable[[str], Column]) -> Header:
    """The first of the top lines that names most of the columns we use."""
    headers, faults = [], []
    for (index, line), separator in product(enumerate(top), ",;\t| "):
        if separator not in line + "," or not re.search("[a-z]", line.lower()):
            continue
        if separator == " ":  # a unit in brackets belongs to the word before it
            titles = re.findall(r'"[^"]*"|[^\s(\[]+(?:\s*[(\[][^)\]]*[)\]])?', line.lstrip("# "))
        else:
            titles = next(csv.reader([line.rstrip(separator + " \t\n")], delimiter=separator, skipinitialspace=True))
        try:
            headers.append(Header(index + 1, separator, [column_of(title) for title in titles]))
        except InputError as fault:
            faults.append(fault)

    def names(header: Header) -> set[str]:
        return {column.name for column in header.columns if column.name}

    if complete := [header for header in headers if names(header) and names(header) >= set(required)]:
        return max(complete, key=lambda header: (len(names(header)), -len(header.columns)))
    if faults:
        raise faults[0]
    closest = [top[header.lines - 1] for header in headers if names(header)] or list(filter(str.strip, top))
    found = repr(closest[0].strip()[:60]) if closest else "an empty file"
    expected = f"expected a header naming {', '.join(required) or 'the columns'}"
    raise InputError(f"{expected}, found {found}; check the header, and that the training file comes first")


def numbered_rows(lines: Iterable[str], header: Header) -> Iterator[tuple[int, list[str]]]:
    """Each row's first line and its cells. A quoted cell may run over several lines."""
    reader = csv.reader(chain(lines, ["\n"]), delimiter=header.separator, skipinitialspace=True)
    line, following = 0, header.lines + 1
    with suppress(csv.Error):  # a cell of over 128 KiB
        for cells in reader:
            line, following = following, header.lines + reader.line_num + 1
            yield line, cells
        if not cells:  # or else the empty line that we added ended up inside a quote
            return
        following = line
    raise InputError(f"line {following}: a cell never ends; close the quote")


class Sheet(NamedTuple):
    """The cells of a file that are filled and wanted. Blank cells and other columns take no memory."""

    header: Header
    lines: Array  # of the rows that hold anything
    skipped: Array  # lines of separators alone
    line: Array  # of each cell
    column: Array
    code: Array  # index into `texts`
    texts: Array


def sheet_of(rows: list[tuple[int, list[str]]], header: Header) -> Sheet:
    width, wanted = len(header.columns), np.array([bool(column.name) for column in header.columns])
    lines, counts = np.array([line for line, _ in rows], np.int32), np.array([len(cells) for _, cells in rows])
    flat = np.fromiter(chain.from_iterable(cells for _, cells in rows), object, counts.sum())
    filled = np.flatnonzero(flat)
    code, texts = pd.factorize(flat[filled])
    texts = np.array([text.strip() for text in texts], object)
    filled, code = filled[texts.astype(bool)[code]], code[texts.astype(bool)[code]]
    row = np.searchsorted(counts.cumsum(), filled, side="right")
    column, held = filled - (counts.cumsum() - counts)[row], np.bincount(row, minlength=len(rows))
    if (column >= width).any():
        line = lines[row[column >= width][0]]
        raise InputError(f"line {line}: over {width} cells; a decimal comma is likely, so write 20.5 for 20,5")
    if header.separator == " " and (short := (held > 0) & (held < width)).any():
        raise InputError(f"line {lines[short][0]}: under {width} cells, so columns may shift; separate by commas")
    for alone in np.flatnonzero((counts == 1) & (held == 1) & (width > 1)):
        if not NUMBER.fullmatch(text := rows[alone][1][0].strip()):
            raise InputError(f"line {lines[alone]}: {text!r:.40} is no row of the table; remove it")
    keep, skipped = wanted[column], lines[(held == 0) & (counts > 1)]
    cells = lines[row[keep]], column[keep].astype(np.min_scalar_type(width)), code[keep].astype(np.int32)
    return Sheet(header, lines[held > 0], skipped, *cells, texts)


def read_sheet(path: Path, required: list[str], column_of: Callable[[str], Column], bare: Sequence[str] = ()) -> Sheet:
    """`bare` names the first columns of a file that is our own output, which has no header."""
    with open(path, "rb") as file:
        size = os.path.getsize(path)  # 0 for a pipe
        if size > MAX_FILE_BYTES or len(raw := file.read(size or MAX_FILE_BYTES + 1)) > MAX_FILE_BYTES:
            raise InputError(f"over the limit of {MAX_FILE_BYTES // 10**6} MB; split or thin the file")
    encoding = "utf-16" if raw.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig"
    text = io.TextIOWrapper(io.BytesIO(raw), encoding, "backslashreplace")
    top = list(islice(text, 50))
    if any("\0" in line for line in top):
        raise InputError("expected CSV text, found binary data; unzip it, or save it as CSV in UTF-8")
    if bare and top and len(first := top[0].split()) >= len(bare) and all(map(NUMBER.fullmatch, first)):
        header = Header(0, " ", [Column(name) for name in [*bare, *[""] * (len(first) - len(bare))]])
    else:
        header = find_header([line[: csv.field_size_limit()] for line in top], required, column_of)
    names = pd.Index([column.name for column in header.columns if column.name])
    if names.has_duplicates:
        raise InputError(f"two columns are named {names[names.duplicated()][0]}; rename or remove one")

    rows, parts, texts = numbered_rows(chain(top[header.lines :], text), header), [], 0
    while chunk := list(islice(rows, 1 + 100_000 // (len(header.columns) + 8))):
        parts.append(sheet_of(chunk, header))
        parts[-1].code[:] += texts
        texts += len(parts[-1].texts)
    sheet = Sheet(header, *(np.concatenate([getattr(part, field) for part in parts]) for field in Sheet._fields[1:]))
    merged, distinct = pd.factorize(sheet.texts)
    return sheet._replace(code=merged.astype(np.int32)[sheet.code], texts=distinct)


def parse_number(cell: str, decimal_marks: str) -> float:
    """A cell as people write it, given the decimal marks seen in its file; infinite if it cannot be read."""
    text = DECORATION.sub("", cell.lower()).replace("−", "-")
    if text in BLANKS:
        return np.nan
    if EITHER_WAY.fullmatch(text) and len(decimal_marks) != 1:
        return np.inf
    if (match := THOUSANDS.fullmatch(text)) and (match["fraction"] or match["mark"] not in decimal_marks):
        text = text.replace(match["mark"], "")
    return float(text.replace(",", ".")) if NUMBER.fullmatch(text) else np.inf


def numbers_in(sheet: Sheet) -> Array:
    """The number that each of the sheet's texts stands for, NaN for a blank. A `track` stays text."""
    numeric = np.array([column.name != "track" for column in sheet.header.columns])[sheet.column]
    used = np.zeros(len(sheet.texts), bool)
    used[sheet.code[numeric]] = True
    cells = np.where(used, sheet.texts, "0")
    numbers = np.array(pd.to_numeric(cells, errors="coerce"), float)
    doubtful, marks = np.isnan(numbers), "."
    if sheet.header.separator == ";" or "," in "".join(cells[doubtful]):  # then 1.234 may be over a thousand
        telling = " ".join(cell for cell in cells if not EITHER_WAY.fullmatch(cell))
        doubtful[:], marks = True, "".join({*re.findall(r"([.,])\d+(?![\d.,])", telling)})
    numbers[doubtful] = [parse_number(cell, marks) for cell in cells[doubtful]]
    if (faulty := abs(numbers) > MAX_VALUE).any():
        cell = np.argmax(faulty[sheet.code] & numeric)
        text, name = sheet.texts[sheet.code[cell]], sheet.header.columns[sheet.column[cell]].name
        fault = f"is no number within {MAX_VALUE:.0e}; write digits alone, like 315 or 12.5"
        if EITHER_WAY.search(text):
            fault = "is ambiguous; write it like 1234.5, with no thousands mark"
        raise InputError(f"line {sheet.line[cell]}, column {name}: {text!r:.40} {fault}")
    return numbers


def frame_of(sheet: Sheet, numbers: Array, names: Sequence[str]) -> pd.DataFrame:
    """Those of the named columns that the sheet has, by line number, in metres and degrees."""
    table = pd.DataFrame(index=sheet.lines)
    for index, (name, unit) in enumerate(sheet.header.columns):
        if name in names:
            values = sheet.texts if name == "track" else numbers * (unit or 1)
            cells, column = sheet.column == index, np.full(len(table), np.nan, values.dtype)
            column[np.searchsorted(sheet.lines, sheet.line[cells])] = values[sheet.code[cells]]
            table[name] = column
    return table


class Table(NamedTuple):
    path: Path | str
    rows: pd.DataFrame
    elevation_unit: float | None  # as the file stated it; `rows` holds metres
    skipped: Array  # lines of separators alone

    def note(self, lines: Any, what: str) -> list[str]:
        return [f"{self.path}: {len(lines)} row(s) {what}, first on line {lines[0]}"] if len(lines) else []


def table_of(path: Path, sheet: Sheet, rows: pd.DataFrame) -> Table:
    return Table(path, rows, dict(sheet.header.columns).get("elevation"), sheet.skipped)


def read_table(path: Path, required: list[str], optional: Sequence[str] = (), bare: Sequence[str] = ()) -> Table:
    with naming(path):
        names = [*required, *optional]
        sheet = read_sheet(path, required, lambda title: contest_column(title, names), bare)
        return table_of(path, sheet, frame_of(sheet, numbers_in(sheet), names))


def in_one_unit(train: Table, test: Table) -> tuple[Table, Table]:
    """If one file states feet, say, and the other nothing, the readings must show what the other holds."""
    units = train.elevation_unit, test.elevation_unit
    if None not in units or (unit := units[0] or units[1] or 1) == 1 or test.rows.empty:
        return train, test
    converted = [
        table if stated else table._replace(rows=table.rows.assign(elevation=table.rows["elevation"] * unit))
        for table, stated in zip((train, test), units, strict=True)
    ]
    known, readings = (table.rows[READING].dropna().to_numpy() for table in (train, test))
    if min(len(known), len(readings)) >= FEWEST_TO_JUDGE:
        as_metres = mismatch(known, readings)
        as_stated = mismatch(*(table.rows[READING].dropna().to_numpy() for table in converted))
        if max(as_metres, as_stated) > 1.5 * min(as_metres, as_stated):
            return (train, test) if as_metres < as_stated else (converted[0], converted[1])
    raise InputError(f"{test.path}: only one of the two files states the elevation's unit; state it in both headers")


def truth_for(table: Table, rows: int, columns: list[str]) -> pd.DataFrame:
    if len(truth := table.rows[columns].dropna()) != rows or not rows:
        raise InputError(f"{table.path}: {len(truth)} complete rows for {rows} readings; give one each, at least one")
    return truth


# ---- Reports -------------------------------------------------------------------------------------

KATTIS_BYTES = 128 * 1024  # the default source limit of Kattis's problem tools


def training_notes(train: Table) -> list[str]:
    complete = train.rows.dropna(subset=POSITION + READING)
    notes = train.note(train.rows.index.difference(complete.index), "with a blank left out")
    return notes + train.note(complete.index[without_fix(*unpack(complete)[:2])], "without a GPS fix left out")


def skipped_notes(test: Table) -> list[str]:
    moving = test.skipped[test.skipped < np.max(test.rows.index.to_numpy(), initial=0)]
    return test.note(moving, "skipped as empty, so later answers move up")


def reading_notes(test: Table, known: Array, noise: float) -> list[str]:
    lines, far = test.rows.index, off_the_map(known, test.rows["elevation"].to_numpy(float), noise)
    notes = test.note(lines[far], "far outside the training elevations") + skipped_notes(test)
    return notes + test.note(lines[test.rows[READING].isna().any(axis=1)], "with a blank answered from the rest")


def answer_text(answer: pd.DataFrame) -> str:
    line = " ".join("%d" if kind.kind == "i" else "%.2f" for kind in answer.dtypes) + "\n"
    values = answer.to_numpy()
    return "".join(line * len(rows) % tuple(values[rows].ravel().tolist()) for rows in batches(len(values), 100_000))


def kattis_program(text: str, path: Path) -> bytes:
    program = f'#!/usr/bin/env python3\n# Lost in the Mountains: the landing points.\nprint("""\\\n{text}""", end="")\n'
    if len(program) > KATTIS_BYTES:
        raise InputError(f"{path}: {len(program)} bytes is over Kattis's limit of 128 KiB; use fewer readings")
    return program.encode("ascii")


def paired_interval(change: pd.Series[float]) -> tuple[float, float]:
    """The 95 % interval of a mean difference, by Student's t: a few recordings say less than a normal law would."""
    margin = stdtrit(len(change) - 1, 0.975) * np.sqrt(change.var() / len(change))
    return change.mean() - margin, change.mean() + margin


def cv_report(errors: pd.DataFrame, learned: dict[str, float]) -> str:
    design = f"{min(FOLDS, len(errors))}-fold cross-validation, two shuffles, {len(errors)} {errors.index.name}s"
    lines = [
        f"{design}. An estimate, not an official score.",
        "",
        f"{'method':18}{'mean error':>11}{'std error':>11}{'score':>7}{'share':>8}",
    ]
    for name, mean, standard_error in zip(errors.columns, errors.mean(), errors.sem(), strict=True):
        share = mean / (errors["mean position"].mean() or np.inf)
        lines.append(f"{name:18}{mean:11.3e}{standard_error:11.1e}{contest_score(mean):7.1f}{share:8.1%}")
    lines += ["", "The score's 0-100 scale fits the contest's map only; share is of the mean position's error."]
    if learned:
        change = errors["learned"] - errors["classic"]
        low, high = paired_interval(change)
        lines += [
            f"learned - classic: {change.mean():+.3e}, 95% interval {low:+.3e} to {high:+.3e}",
            "",
            "Learned from all the rows:",
            f"  altimeter noise  {learned['altimeter noise']:.1f} m (or the file's unit, if it states none)",
            f"  compass noise    {learned['compass noise']:.1f} degrees",
            f"  trail length     {learned['trail length'] / 1000:.1f} km",
            f"  one-way traffic  {learned['one-way']:.0%} (0% is both ways alike)",
        ]
    return "\n".join(lines) + "\n"


def truth_report(answer: pd.DataFrame, truth: Array, centre: complex) -> str:
    miss, error = abs(positions_of(answer) - truth), search_area(positions_of(answer), truth).mean()
    baseline = search_area(np.array(centre), truth).mean()
    parts = [f"mean distance {miss.mean():.2f} m", f"mean error {error:.3e}"]
    if baseline:
        parts.append(f"{error / baseline:.1%} of the mean position's")
    if abs(baseline / ZERO_SCORE_ERROR - 1) < 0.15:  # the score's scale means nothing on a map of another size
        parts.append(f"unofficial score {contest_score(error):.1f}")
    if "radius" in answer:
        parts.append(f"{np.mean(miss <= answer['radius']):.1%} inside their circles")
    return ", ".join(parts)


# ---- Pictures ------------------------------------------------------------------------------------


def new_figure(panels: int, shown: Array) -> tuple[Figure, list[Axes]]:
    """Panels in the shape of the positions `shown`: stacked if those are wide, else side by side."""
    from matplotlib.figure import Figure  # optional and slow to import

    shape = float(np.clip((np.ptp(shown.real) + 1) / (np.ptp(shown.imag) + 1), 0.3, 2.5))
    across = min(panels, math.ceil(math.sqrt(panels * shape) - 0.1))
    down, width = math.ceil(panels / across), 5.5 / math.sqrt(shape)
    inches = max(across * (width + 1.3), 7.5), down * (width * shape + 0.9) + 0.6  # with room for labels and a legend
    figure = Figure(figsize=inches, layout="constrained")
    axes = [figure.add_subplot(down, across, index + 1) for index in range(panels)]
    for panel in axes:
        panel.set_aspect("equal", adjustable="datalim")
    return figure, axes


def draw_lines(axes: Axes, lines: Array, **style: Any) -> None:
    """Each row of `lines` as one stroke."""
    path = np.c_[lines, np.full(len(lines), complex(np.nan, np.nan))].ravel()
    axes.plot(path.imag, path.real, **style)


def main_places(position: Array, chance: Array, reach: float) -> tuple[Array, Array]:
    """Up to 20 places and their shares, likeliest first. A place pools the sites within `reach` of a peak."""
    cell = pd.factorize(np.round(3 * position / reach))[0]
    share = np.bincount(cell, chance)
    likely = np.argsort(-share)[:1000]
    spot = (np.bincount(cell, chance * position.real) + 1j * np.bincount(cell, chance * position.imag))[likely]
    spot, share = spot / share[likely], share[likely]
    close, places = abs(spot - spot[:, None]) <= reach, list[tuple[complex, float]]()
    while len(places) < 20 and (around := close @ share).max() > 0.002:
        taken = share * close[around.argmax()]
        places.append((taken @ spot / taken.sum(), taken.sum()))
        share = share - taken
    return np.array([centre for centre, _ in places]), np.array([held for _, held in places])


def draw_posterior(axes: Axes, locator: Locator, first: pd.DataFrame, truth: Array | None) -> None:
    sites, known = locator.map.sites, coordinates(positions_of(locator.points))
    reach = 0.04 * np.ptp(np.quantile(known, [0.01, 0.99], axis=0), axis=0).max() or 1
    place, share = main_places(sites.position / 1000, posterior(sites, locator.readings(first))[0], reach / 1000)
    axes.scatter(place.imag, place.real, 1200 * share, "#e69f00", alpha=0.7, lw=0, label="place (area: its chance)")
    x, y, radius = locator.predict(first, radius=True).iloc[0] / 1000
    style: dict[str, Any] = {"textcoords": "offset points", "ha": "center", "va": "center", "weight": "bold"}
    for rank, (spot, held) in enumerate(zip(place[share >= 0.04], share[share >= 0.04], strict=True)):
        # Labels lean away from the star, to the left and right in turn, so that they keep off each other.
        lean = np.angle(spot - complex(y, x)) + (-1) ** rank
        beside = (14 + math.sqrt(1200 * held) / 2) * np.exp(1j * lean)
        axes.annotate(f"{held:.0%}", (spot.imag, spot.real), (beside.imag, beside.real), **style)
    circle = radius * np.exp(1j * np.linspace(0, 2 * np.pi, 200))
    axes.plot(x, y, "k*", markersize=15, markerfacecolor="none", label="landing point")
    axes.plot(x + circle.real, y + circle.imag, "k--", lw=1, label=f"{COVERAGE:.0%} search circle")
    if truth is not None:
        axes.plot(truth[0].imag / 1000, truth[0].real / 1000, "x", color="#0072b2", ms=9, mew=2, label="true position")
    axes.set_title("Elevation {:g}, bearing {:g}°".format(*first[READING].iloc[0]))
    axes.figure.legend(loc="outside lower center", ncols=4, markerscale=0.7, frameon=False)


def map_figure(locator: Locator, first: pd.DataFrame, truth: Array | None = None) -> Figure:
    """The training points and, if there is a first reading, its posterior."""
    position, elevation, _ = unpack(locator.points)
    figure, panels = new_figure(1 + len(first), position)
    for axes in panels:
        draw_lines(axes, locator.map.links / 1000, color="0.6", linewidth=0.7, zorder=0)
        axes.set(xlabel="x (km)", ylabel="y (km)")
    low, high = np.quantile(elevation, [0.002, 0.998])  # one wild row must not take the whole scale
    x, y = coordinates(position / 1000).T
    dots = panels[0].scatter(x, y, 7, elevation, vmin=low, vmax=high, lw=0, rasterized=len(x) > 5000)
    figure.colorbar(dots, ax=panels[0], label="elevation", shrink=0.8)
    panels[0].set_title("Training points and recovered trails")
    if len(first):
        draw_posterior(panels[1], locator, first, truth)
    return figure


def comparison_figure(errors: pd.DataFrame, label: str) -> Figure:
    figure, (axes,) = new_figure(1, np.array([0, 50 + 100j]))
    axes.errorbar(errors.mean(), errors.columns, xerr=errors.sem(), fmt="o", capsize=4, color="#0072b2")
    axes.set(title="Cross-validation", xlabel=f"{label} ± one standard error; lower is better", aspect="auto")
    axes.invert_yaxis()
    axes.grid(axis="x", alpha=0.3)
    return figure


def picture(figure: Figure, path: Path) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format=path.suffix[1:], dpi=110)
    return buffer.getvalue()


# ---- The command line ----------------------------------------------------------------------------

EXAMPLES = """examples:
  %(prog)s train.csv test.csv > answer.txt
  %(prog)s train.csv test.csv --kattis mountains.py
  %(prog)s train.csv --cv --plot comparison.png
  %(prog)s train.csv test.csv --radius --truth truth.csv
  %(prog)s train.csv --reading 143 34 --plot map.png"""


def progress_bar(steps: Sequence[Any]) -> Iterator[Any]:
    """Draws on stderr, if that is a terminal, once a loop has taken half a second."""
    started, drawn = time.monotonic(), ""
    try:
        for done, step in enumerate(steps):
            bar = f"\r[{'#' * (30 * done // len(steps)):30}] {done / len(steps):4.0%}"
            if bar != drawn and time.monotonic() - started > 0.5 and sys.stderr.isatty():
                print(drawn := bar, end="", file=sys.stderr, flush=True)
            yield step
    finally:
        if drawn:
            print("\r" + " " * len(drawn), end="\r", file=sys.stderr, flush=True)


@contextmanager
def helpers(count: int) -> Iterator[Callable[..., Iterable[Any]]]:
    """A `map` that runs on other processes. They leave Ctrl-C to this one, and all use one core each."""
    from multiprocessing import Pool

    from threadpoolctl import threadpool_limits

    with threadpool_limits(1), Pool(count, signal.signal, (signal.SIGINT, signal.SIG_IGN)) as pool:
        yield pool.imap


def is_stream(path: Path) -> bool:
    """Whether a path is a device, a pipe or a file that the shell opened for us. Those are never replaced."""
    try:
        found = path.stat()
    except FileNotFoundError:
        return False
    ours = any(os.path.samestat(found, os.fstat(descriptor)) for descriptor in (1, 2))
    return ours or not stat.S_ISREG(found.st_mode) or path.parent == Path("/dev/fd")


def write_files(contents: dict[Path, bytes]) -> None:
    """Each file whole or not at all: drafts are written beside their targets, then renamed."""
    drafts: dict[Path, Path] = {}
    try:
        for path, content in contents.items():
            with naming(path):
                if is_stream(path):
                    with open(path, "ab") as stream:
                        stream.write(content)
                    continue
                drafts[path] = path.resolve().with_name(f".mountains-{os.getpid()}-{len(drafts)}")
                drafts[path].write_bytes(content)
                if path.exists():
                    drafts[path].chmod(path.stat().st_mode)
        for path, draft in drafts.items():
            draft.replace(path.resolve())
    finally:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)


class Parser(argparse.ArgumentParser):
    """The options that every command of this project has."""

    def __init__(self, description: str, examples: str) -> None:
        super().__init__(description=description, epilog=examples, formatter_class=argparse.RawTextHelpFormatter)
        self.add_argument("train", type=Path, help="CSV file of readings with their positions x, y in metres")
        self.add_argument("test", type=Path, nargs="?", help="CSV file of readings to locate")
        self.add_argument("--cv", action="store_true", help="cross-validate on the training file")
        self.add_argument("-o", "--output", type=Path, metavar="FILE", help="write here instead of to stdout")
        self.add_argument("--radius", action="store_true", help="add a column: the radius of the 90%% search circle")
        self.add_argument("--truth", type=Path, metavar="FILE", help="score against true x, y, on stderr")
        self.add_argument("--plot", type=Path, metavar="FILE", help="draw a picture: .png, .svg or .pdf")

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}; see --help")

    def checked(self, argv: Sequence[str] | None) -> argparse.Namespace:
        args = self.parse_intermixed_args(argv)
        if args.cv and (args.test or args.radius or args.truth):
            self.error("--cv makes no sense with a test file, --radius or --truth")
        if args.plot and args.plot.suffix.lower() not in (".png", ".svg", ".pdf"):
            self.error(f"{args.plot}: a picture's name must end in .png, .svg or .pdf")
        taken = [Path(__file__), Path(sys.argv[0]), *filter(None, [args.train, args.test, args.truth])]
        for path in filter(None, map(vars(args).get, ["output", "plot", "kattis"])):
            for other in taken:
                same_file = path.is_file() and other.exists() and path.samefile(other)
                if same_file or os.path.realpath(path) == os.path.realpath(other):
                    raise InputError(f"{path}: writing it would overwrite {other}; choose another path")
            taken.append(path)
        return args


class Outcome(NamedTuple):
    """Everything a run produces. Nothing is written until all of it exists."""

    text: str
    files: dict[Path, bytes]
    notes: list[str]

    def sent_to(self, output: Path | None) -> Outcome:
        return Outcome("", {output: self.text.encode(), **self.files}, self.notes) if output else self


def options_of(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = Parser("Choose a landing point for each reading of elevation and direction.", EXAMPLES)
    parser.add_argument("--method", choices=METHODS, default="learned", help="classic is the write-up's method")
    parser.add_argument("--reading", type=float, nargs=2, action="append", metavar=("E", "D"), help="locate just this")
    parser.add_argument("--kattis", type=Path, metavar="FILE", help="write a submission that prints the answers")
    args = parser.checked(argv)
    if args.reading and (args.test or args.cv):
        parser.error("--reading makes no sense with a test file or --cv")
    if args.kattis and args.radius:
        parser.error("--kattis makes no sense with --radius")
    if (args.truth or args.kattis) and not args.test:
        parser.error(f"{'--truth' if args.truth else '--kattis'} needs a test file")
    just_the_map = args.plot and not args.radius and not args.output
    if not (args.test or args.reading or args.cv or just_the_map):
        parser.error("give a test file, --reading or --cv")
    return args


def compare(args: argparse.Namespace, train: Table) -> Outcome:
    methods = ["classic"] if args.method == "classic" else METHODS
    with naming(args.train), helpers(1) as aside:  # scikit-learn's import and forests take as long as the maps
        errors = cross_validate(train.rows, methods=methods, progress=progress_bar, aside=aside)
        learned = Locator(args.method, progress=progress_bar).fit(train.rows).map.learned
    files = {args.plot: picture(comparison_figure(errors, "mean error (m²)"), args.plot)} if args.plot else {}
    return Outcome(cv_report(errors, learned), files, training_notes(train))


def solve(argv: Sequence[str] | None) -> Outcome:
    args = options_of(argv)
    train = read_table(args.train, POSITION + READING, ["track"])
    if args.cv:
        return compare(args, train).sent_to(args.output)
    if args.test:
        train, test = in_one_unit(train, read_table(args.test, READING))
    else:
        typed = np.reshape(args.reading or [], (-1, 2)) * [train.elevation_unit or 1, 1]
        test = Table("--reading", pd.DataFrame(typed, np.arange(len(typed)) + 1, READING), None, np.zeros(0))
    truth = None
    if args.truth:
        truth = positions_of(truth_for(read_table(args.truth, POSITION, bare=POSITION), len(test.rows), POSITION))
    with naming(train.path):
        locator = Locator(args.method, progress=progress_bar).fit(train.rows)
    with naming(test.path):
        answer = locator.predict(test.rows, args.radius)

    text, files = answer_text(answer), {}
    notes = training_notes(train) + reading_notes(test, locator.points["elevation"].to_numpy(), locator.noise())
    if truth is not None:
        notes.append(truth_report(answer, truth, positions_of(locator.points).mean()))
    if args.kattis:
        files[args.kattis] = kattis_program(text, args.kattis)
        notes.append(f"{args.kattis}: prints {len(answer)} answers; submit it as Python 3")
        text = text if args.output else ""
    if args.plot:
        files[args.plot] = picture(map_figure(locator, test.rows[:1], truth), args.plot)
    return Outcome(text, files, notes).sent_to(args.output)


def main(argv: Sequence[str] | None = None, job: Callable[[Sequence[str] | None], Outcome] = solve) -> int:
    """Run a job and deliver its outcome. Whatever the user can mend becomes one line on stderr."""
    gc.freeze()  # or the collector would keep going through the libraries' objects, at exit too
    try:
        text, files, notes = job(argv)
        write_files(files)
        # A buffer of our own reports a full disk here, and whether or not Python's is switched off.
        with naming("stdout"), suppress(BrokenPipeError), open(sys.stdout.fileno(), "w", closefd=False) as stdout:
            stdout.write(text)
        sys.stderr.writelines(f"{note}\n" for note in notes)
        return 0
    except KeyboardInterrupt:
        return 130
    except ModuleNotFoundError as error:
        package = str(error.name).split(".")[0].replace("sklearn", "scikit-learn")
        message = f"{error}; run: pip install {package}"
    except MemoryError:
        message = "out of memory; split or thin the files"
    except (InputError, OSError) as error:
        message = str(error)
    print(f"error: {message}", file=sys.stderr)
    return 2


# Notebooks may rely on these. walks.py and walking/ may also use FOR_WALKS, and nothing else.
__all__ = ["InputError", "Locator", "cross_validate"]
FOR_WALKS = {
    "basics": "Array POSITION READING Progress axial batches coordinates minimise positions_of",
    "the map": "DRIFTS Sites bearing_weight compass_likelihood for_new_recording learned_map survey_of without_echoes",
    "checks": "InputError MAX_VALUE check_fit check_metres numbers_of off_the_map training_points without_fix",
    "folds": "FEWEST_RECORDINGS FEWEST_TO_JUDGE FOLDS by_group folds",
    "titles": "Column LENGTHS contest_column split_title stated_unit",
    "tables": "Sheet Table frame_of in_one_unit naming numbers_in read_sheet table_of truth_for",
    "reports": "answer_text reading_notes skipped_notes training_notes",
    "pictures": "comparison_figure draw_lines new_figure picture",
    "commands": "Outcome Parser helpers main progress_bar",
}

if __name__ == "__main__":
    sys.exit(main())
