#!/usr/bin/env python3
"""Lost in the Mountains: choose where to land, given a hiker's elevation and compass bearing.

The error is pi * distance^2, so the best landing point is the mean of the places where the hiker
may be, each weighted by its chance. Bayes' rule gives the chances; the rest is making the map.

reading    an elevation and a bearing (degrees clockwise from north); either may be blank
point      a training row: a position and the reading made there
link       two points taken to be neighbours on a trail
site       a spot on a link, with a prior mass and the reading expected there
spacing    the typical distance between neighbouring points, which is the learned map's unit of length
recording  the points that share a `track`: one hike, made with one altimeter

Positions are complex numbers, north + i * east. So abs() is a distance, angle() is a bearing, and
dividing by exp(i * bearing) turns a vector so that its real part is ahead and the other part sideways.

In order: the posterior, the classic map, the learned map, fast sums, Locator, cross-validation.
Everything after those is input, its checks, and output.
"""

import argparse
import csv
import gc
import io
import math
import os
import re
import signal
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent import futures
from contextlib import ExitStack, contextmanager, suppress
from functools import cache, partial
from itertools import chain, compress, islice, product, zip_longest
from pathlib import Path
from typing import Any, NamedTuple, NoReturn, TextIO
lazy from multiprocessing import parent_process

try:
    import numpy as np
    import pandas as pd
    from scipy.spatial import KDTree
    from scipy.special import i0e, stdtrit
    from threadpoolctl import threadpool_limits
except KeyboardInterrupt:  # these imports are most of a short run
    sys.exit(130)

# These are slow to import, and the contest's job needs none of them.
lazy from matplotlib.axes import Axes
lazy from matplotlib.figure import Figure
lazy from sklearn.base import clone
lazy from sklearn.ensemble import RandomForestRegressor
lazy from sklearn.exceptions import NotFittedError
lazy from sklearn.metrics import r2_score
lazy from sklearn.utils import InputTags, RegressorTags, Tags, TargetTags
lazy from sklearn.utils.metadata_routing import MetadataRequest

__all__ = ["InputError", "Locator", "cross_validate"]

type Array = np.ndarray[Any, np.dtype[Any]]
type Progress = Callable[[Sequence[Any]], Iterable[Any]]  # wraps a long loop, perhaps to draw a bar
POSITION = ["x", "y"]
READING = ["elevation", "direction"]
DEGREE = math.pi / 180
TINY = 1e-12  # keeps a divisor or a weight above zero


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
    """Von Mises noise, the Gaussian of angles, given the cosine between compass and trail.

    It acts on twice the angle, because a trail looks the same walked either way.
    """
    log = (cosine**2 - 1) * (2 * concentration)  # cos 2a - 1 = 2 (cos^2 a - 1)
    log -= np.log(i0e(concentration))  # so that it averages 1 over all angles
    return np.exp(np.maximum(log, UNDERFLOW, out=log), out=log)


def bearing_weight(sites: Sites, degrees: Array) -> Array:
    """(bearings, sites): the compass's likelihood, times the prior mass for the way the hiker faces."""
    angle = np.radians(degrees)
    cosine = np.c_[np.cos(angle), np.sin(angle)] @ [np.cos(sites.bearing), np.sin(sites.bearing)]
    weight = compass_likelihood(cosine, sites.concentration)
    weight += sites.stray
    weight *= np.where(cosine > 0, *sites.mass.T)
    weight[np.isnan(angle)] = sites.mass.mean(axis=1) * (1 + sites.stray)  # the average over all bearings
    return weight


def posterior(sites: Sites, readings: Array) -> Array:
    """(readings, sites): the chance of each site, by Bayes' rule. Land at `posterior(...) @ sites.position`."""
    log = log_elevation_likelihood(sites, readings[:, :1])
    chance = np.exp(np.maximum(log - log.max(axis=1, keepdims=True), UNDERFLOW))
    chance *= bearing_weight(sites, readings[:, 1])
    return chance / chance.sum(axis=1, keepdims=True)


# ---- The classic map -----------------------------------------------------------------------------

# The published write-up's constants.
CLASSIC_NEIGHBOURS = 3
CLASSIC_REACH = 800  # metres: the longest link
CLASSIC_STEP = 25  # metres between sites


class TrailMap(NamedTuple):
    """The sites and, from `learned` on, what only the learned map knows."""

    sites: Sites
    links: Array  # (links, 2) end positions, for pictures
    learned: dict[str, float]  # for people to read
    spacing: float = 0.0
    convention: tuple[int, float] = (1, 0.0)  # see compass_convention
    drift: Array | None = None  # (DRIFTS, habits): the shares of step 5, if the readings may have drifted
    plain: Sites | None = None  # the sites before `drifted` widened them


def positions_of(table: pd.DataFrame) -> Array:
    return table[POSITION].to_numpy(float) @ [1j, 1]


def unpack(rows: pd.DataFrame) -> tuple[Array, Array, Array]:
    """Positions, elevations, and compass readings in radians."""
    return positions_of(rows), rows["elevation"].to_numpy(), np.radians(rows["direction"].to_numpy())


def coordinates(position: Array) -> Array:
    """(points, 2) x and y, for the libraries that take no complex numbers."""
    return np.c_[position.imag, position.real]


def position_tree(position: Array) -> KDTree:
    """A k-d tree. It cannot split twins and would search them one by one, so they are nudged apart."""
    twin = pd.Index(position).duplicated()
    least_step = np.spacing(abs(position).max() + 1)
    return KDTree(coordinates(position + 1j * twin * twin.cumsum() * least_step))


def nearest(position: Array, count: int) -> Array:
    """(points, count) indices of each point's nearest others, nearest first; itself if alone."""
    tree = position_tree(position)
    ranks = list(range(2, min(count + 1, len(position)) + 1))  # rank 1 is the point itself
    return tree.query(tree.data, ranks or [1])[1]


def plain_sites(position: Array, elevation: Array, bearing: Array, sigma: float, kappa: float) -> Sites:
    """Sites with equal mass, two-way traffic and one noise level."""
    one = np.ones(len(position))
    return Sites(position, elevation, sigma * one, bearing, kappa * one, stray=0 * one, mass=np.c_[one, one])


def classic_map(rows: pd.DataFrame, sigma: float, kappa: float) -> TrailMap:
    """The write-up's map: straight links to the nearest few points, with evenly spaced sites."""
    position, elevation, compass = unpack(rows)
    neighbours = nearest(position, CLASSIC_NEIGHBOURS)
    start = np.repeat(np.arange(len(position)), neighbours.shape[1])
    end = neighbours.ravel()
    length = abs(position[end] - position[start])
    repeated = (end < start) & (neighbours[end] == start[:, None]).any(axis=1)
    keep = (length > 0) & (length <= CLASSIC_REACH) & ~repeated
    ends = np.c_[start, end][keep]
    if not keep.any():
        return TrailMap(plain_sites(position, elevation, compass, sigma, kappa), position[ends], {})

    count = np.maximum(2, length[keep] // CLASSIC_STEP).astype(int)  # sites on each link
    rank = np.arange(count.sum()) - np.repeat(count.cumsum() - count, count)  # 0, 1, ... along each link
    share = rank / np.repeat(count, count)
    start, end = np.repeat(ends, count, axis=0).T
    chord = position[end] - position[start]
    height = elevation[start] + share * (elevation[end] - elevation[start])
    sites = plain_sites(position[start] + share * chord, height, np.angle(chord), sigma, kappa)
    return TrailMap(sites, position[ends], {})


# ---- The learned map -----------------------------------------------------------------------------
#
# Step 0: take the measure of the points.
#
# One map has its points 5 m apart and another 500 m. So lengths are counted in spacings and climbs in
# typical climbs, both measured here, and no later constant depends on the map's scale.

MAX_POINTS = 300_000  # larger training sets are thinned, which bounds time and memory
CANDIDATES = 24  # nearest points considered for a link
NEAR_DUPLICATE = 1e-4  # of the map's width: what rounding a copy of a row moves it by
CHANCE_FIT = 4  # over the root of the count: more than luck can add to the fit of a compass
WILD_POINT = 2  # times as far out as 99 % of the points, in position or elevation: perhaps a typo


class Points(NamedTuple):
    """The training points, and the scales that stand in for metres."""

    position: Array
    elevation: Array
    compass: Array  # radians clockwise from north
    convention: tuple[int, float]  # what made the file's bearings so
    neighbours: Array  # (points, CANDIDATES)
    spacing: float
    climb: float  # typical elevation difference between neighbours
    resolution: float  # the altimeter's rounding step
    wild: Array


def axial(angle: Array) -> Array:
    """An angle folded into a quarter turn each way: a trail has no front or back."""
    return angle - np.pi * np.round(angle / np.pi)


def batches(count: int, size: int) -> list[Array]:
    return [np.arange(first, min(first + size, count)) for first in range(0, count, size)]


def without_near_duplicates(rows: pd.DataFrame) -> pd.DataFrame:
    """At most MAX_POINTS, sorted so that row order cannot matter. Near duplicates would teach zero noise."""
    position, elevation, compass = unpack(rows)
    order = np.lexsort([position.real, position.imag, compass, elevation])
    width = np.ptp(np.quantile(coordinates(position), [0.1, 0.9], axis=0), axis=0).max()
    same_reading = (np.diff(elevation[order]) == 0) & (np.diff(compass[order]) == 0)
    same_place = abs(np.diff(position[order])) < NEAR_DUPLICATE * width
    order = order[np.r_[True, ~(same_reading & same_place)]]
    order = np.random.default_rng(0).permutation(order)[:MAX_POINTS]
    return rows.iloc[order[np.argsort(position[order], kind="stable")]]


def compass_convention(compass: Array, chord: Array) -> tuple[tuple[int, float], float]:
    """The (sign, zero) with which `sign * compass + zero` best follows the chords between neighbours, and how well.

    The file's x and y may be swapped or mirrored, or its bearings may count from east.
    """
    conventions = [(1, 0.0), (-1, np.pi / 2), (-1, 0.0), (1, np.pi / 2)]
    fits = np.array([np.cos(2 * (sign * compass + zero - np.angle(chord))).mean() for sign, zero in conventions])
    fits[0] += CHANCE_FIT / np.sqrt(len(compass))
    return conventions[fits.argmax()], fits.max()


def off_centre(values: Array) -> Array:
    """Distances from the median, in units that put 99 % of the different values within 1."""
    different = np.unique(values)
    centre = np.median(different.real) + 1j * np.median(different.imag)
    return abs(values - centre) / (np.quantile(abs(different - centre), 0.99, method="lower") or np.inf)


def noise_growth(length: Array) -> Array:
    """How much more two elevations differ across so many spacings than at one spot, where only noise parts them."""
    return np.hypot(1, length / 2)


def points_of(rows: pd.DataFrame) -> Points:
    position, elevation, compass = unpack(rows)
    distinct = np.unique(position, return_index=True)[1]
    beside = distinct[nearest(position[distinct], 3)]
    chord = position[beside] - position[distinct, None]
    (sign, zero), _ = compass_convention(compass[distinct], chord[:, -1])
    spacing = float(np.median(abs(chord))) or 1.0
    steps = np.diff(np.unique(elevation))
    resolution = float(np.quantile(steps, 0.25, method="lower")) if len(steps) else 1.0
    climbs = abs(elevation[beside] - elevation[distinct, None]) / noise_growth(abs(chord) / spacing)
    return Points(
        position,
        elevation,
        compass=sign * compass + zero,
        convention=(sign, zero),
        neighbours=nearest(position, CANDIDATES),
        spacing=spacing,
        climb=float(np.hypot(np.median(climbs), resolution / 2)),  # never zero, even on level ground
        resolution=resolution,
        wild=np.maximum(off_centre(position), off_centre(elevation)) > WILD_POINT,
    )


# Step 1: thread the points into trails.
#
# A hiker walks along the trail, so the next point of it lies ahead of the compass and the last one
# behind. Each point links to its cheapest neighbour on both sides. A link costs its squared length,
# and more if it runs across a compass bearing, so P takes A although C is nearer:
#
#                         C ->
#         B -> ------- P -> ------- A ->
#
# A *heading* is a point and one of its two ways out: along its compass, or against it. The trails are
# one array, `following`, which gives for each heading the heading that carries on from the next point.

SIDESTEP_COST = 4.0  # how much more a link pays for going across a compass bearing than along it
ONCOMING_COST = 5.0  # squared spacings that a link pays for each log-odds against meeting oncoming traffic
LEAST_ONCOMING = 0.02  # share of oncoming traffic allowed for even if none is seen
TAKEN_COST = 9.0  # how much dearer a point is once it has paired off with another
LAYER_GAP = 1.5  # typical climbs beyond which two points look like separate recordings
HOPS = 16  # points on each side of a link that tell its traffic
BATCH = 10_000  # points or links handled at once, which bounds memory


def heading_of(point: Array, against: Array | bool) -> Array:
    return 2 * point + against


def point_of(heading: Array) -> Array:
    return heading // 2


def is_against(heading: Array) -> Array:
    return heading % 2 == 1


def turned(heading: Array) -> Array:
    """The same point, left the other way."""
    return heading ^ 1


def link_costs(points: Points, point: Array, one_way: float) -> tuple[Array, Array]:
    """For both headings of each point, (headings, CANDIDATES): a link's cost, and the heading it leads on to."""
    other = points.neighbours[point]
    chord = (points.position[other] - points.position[point, None]) / points.spacing
    length = abs(chord)
    facing = np.exp(1j * points.compass)
    leaving = chord / facing[point, None]  # as the hiker at the start sees it: real is ahead, imag sideways
    arriving = chord / facing[other]
    # Recordings of one road can differ by 100 m in altitude; each is best kept as its own trail.
    climb = abs(points.elevation[other] - points.elevation[point, None]) / noise_growth(length)
    cost = length**2 + np.maximum(climb / points.climb - LAYER_GAP, 0) ** 2
    cost += SIDESTEP_COST * (leaving.imag**2 + arriving.imag**2)
    cost += ONCOMING_COST * one_way * (leaving.real * arriving.real < 0)
    cost[points.wild[other] != points.wild[point, None]] = np.inf
    ahead = np.where(leaving.real > 0, cost, np.inf)
    behind = np.where(leaving.real < 0, cost, np.inf)
    onward = heading_of(other, against=arriving.real < 0)
    return np.stack([ahead, behind], axis=1).reshape(2 * len(point), -1), np.repeat(onward, 2, axis=0)


def is_mutual(following: Array) -> Array:
    """Whether each heading's link was chosen from both ends: go on, turn round, go on, and you are back."""
    return following[turned(following)] == turned(np.arange(len(following)))


def thread(points: Points) -> Array:
    """`following`: for each heading the cheapest one ahead, or itself at a dead end."""
    closest = points.neighbours[:, :4]
    oncoming = np.mean(np.cos(points.compass[closest] - points.compass[:, None]) < 0)
    one_way = np.log(1 / np.clip(oncoming, LEAST_ONCOMING, 0.5) - 1)  # log odds; 0 for two-way traffic
    parts = [link_costs(points, point, one_way) for point in batches(len(points.position), BATCH)]
    cost, onward = map(np.concatenate, zip(*parts, strict=True))
    heading = np.arange(len(cost))

    def cheapest() -> Array:
        best = cost.argmin(axis=1)
        return np.where(np.isfinite(cost[heading, best]), onward[heading, best], heading)

    # Those whose first choice went to another try again. That bridges gaps instead of doubling links.
    first_choice = cheapest()
    settled = is_mutual(first_choice) & (first_choice != heading)
    cost[settled[turned(onward)]] *= TAKEN_COST
    return np.where(settled, first_choice, cheapest())


class LinkContext(NamedTuple):
    """The trail around each of some links, a row a link. A dead end repeats its last point.

    column     0    ...   HOPS - 1         HOPS    ...   2 * HOPS - 1
               o---- ... ----o======x=======o---- ... ----o
    along     < 0            0     spot   length
    """

    point: Array
    against: Array  # whether that point's hiker faced against the link's direction
    along: Array  # distance along the trail, in spacings
    share: Array  # (links, spots): how far along the link each spot of interest lies, 0 to 1

    @property
    def length(self) -> Array:
        return self.along[:, HOPS, None]


def middle(field: Array, hops: int) -> Array:
    """The columns for the `hops` points on each side of the link."""
    return field[:, HOPS - hops : HOPS + hops]


def context_of(points: Points, following: Array, back: Array, onward: Array, share: Array) -> LinkContext:
    """Walk out both ways from links, given the headings that lead away from their two ends."""
    ends = [np.array([back, onward])]
    for _ in range(HOPS - 1):
        ends.append(following[ends[-1]])
    behind, ahead = np.stack(ends, axis=-1)
    heading = np.c_[turned(behind[:, ::-1]), ahead]  # now all face along the link
    position = points.position[point_of(heading)]
    walked = abs(np.diff(position, prepend=position[:, :1])).cumsum(axis=1) / points.spacing
    return LinkContext(point_of(heading), is_against(heading), walked - walked[:, HOPS - 1, None], share)


# Step 2: the height and bearing of the trail between points, and how unsure they are.
#
# Readings near a spot are noisy views of the trail there, and the farther away, the less they tell.
# Kriging is the weighted average of them with the least expected error. It also says how large that
# error is: small beside a point, and growing into a gap.
#
#                       . - ~ ~ - .
#         -o==o==o== <     spread    > ==o==o-
#                       ' - _ _ - '

HILL_LENGTH = 4.5  # spacings over which the trail keeps its slope
HEIGHT_HOPS = 3  # points on each side of a link that tell its height
LOCAL_PULL = 0.75  # power on the noise seen near a link; under 1, since one wild reading can make it huge


class Noise(NamedTuple):
    """What is learned about one instrument."""

    variance: float
    trust: float  # weight of that map-wide variance against the one seen near a link
    shape: list[float]  # how fast the trail changes, relative to the noise


class Estimate(NamedTuple):
    mean: Array  # (links, spots)
    variance: Array  # of a new reading, in units of the instrument's noise variance
    local_noise: Array  # (links, 1): that noise variance, going by the nearby readings alone

    def widened(self, noise: float, trust: float) -> Array:
        """The variance in real units: the map-wide noise, pulled towards what is seen nearby."""
        return self.variance * noise * ((trust + self.local_noise / noise) / (trust + 1)) ** LOCAL_PULL


def krige(values: Array, among: Array, with_spots: Array) -> Estimate:
    """Ordinary kriging, for a batch of links at once.

    `values` (links, n) have the covariances `among` (links, n, n) with each other, and `with_spots`
    (links, n, spots) with the truth at the spots. The best weights sum to one, so they solve

        | among  1 |   | weights    |     | with_spots |
        | 1      0 | @ | multiplier |  =  | 1          |

    where the multiplier is Lagrange's. Adding a constant to all covariances changes nothing, so they
    are given less the trail's own variance, in units of the noise variance.
    """
    links, count = values.shape
    system = np.pad(among, [(0, 0), (0, 1), (0, 1)], constant_values=1)
    system[:, count, count] = 0
    spot_sides = np.pad(with_spots, [(0, 0), (0, 1), (0, 0)], constant_values=1)
    # Solving for the values as well gives their squared distance from what the covariances expect.
    value_side = np.c_[values, np.zeros(links)][..., None]
    solved = np.linalg.solve(system, np.concatenate([value_side, spot_sides], axis=2))
    weights = solved[..., 1:]
    return Estimate(
        mean=(value_side * weights).sum(axis=1),
        variance=np.maximum(1 - (spot_sides * weights).sum(axis=1), 1),  # never under the noise itself
        local_noise=abs((value_side * solved[..., :1]).sum(axis=1)) / (count - 1),
    )


def trail_height(points: Points, context: LinkContext) -> Callable[..., Estimate]:
    """A smooth profile through the nearest points on the trail, as a function of the hilliness to be learned."""

    def covariance(apart: Array) -> Array:
        hills = abs(apart) / HILL_LENGTH
        return (1 + hills) * np.exp(-hills) - 1  # Matern 3/2, whose slope changes gradually

    seen = points.elevation[middle(context.point, HEIGHT_HOPS)]
    along = middle(context.along, HEIGHT_HOPS)[..., None]
    among = covariance(along - along.swapaxes(1, 2))
    with_spots = covariance(along - (context.share * context.length)[:, None])
    noise = np.eye(2 * HEIGHT_HOPS)
    return lambda hilliness: krige(seen, hilliness * among + noise, hilliness * with_spots)


# A link's bearing has seven views. A compass sees it at a point, and a chord sees its average between two:
#
#         o-----------o===========o-----------o
#         0     1     2     3     4     5     6
COMPASSES = [0, 2, 4, 6]
CHORDS = [1, 3, 5]
OUTER_VIEWS = [0, 1, 5, 6]
OWN_CHORD = 3


def interleaved(at_compasses: Array, at_chords: Array) -> Array:
    views = np.empty((len(at_compasses), len(COMPASSES + CHORDS)))
    views[:, COMPASSES] = at_compasses
    views[:, CHORDS] = at_chords
    return views


def rough_bearing(views: Array) -> Array:
    """(links, 1): the mean line of the link's own three views, pointing the way of its chord."""
    chord = views[:, OWN_CHORD, None]
    doubled = np.exp(2j * views[:, OWN_CHORD - 1 : OWN_CHORD + 2]) @ [1, 0.5, 1]  # a short chord is the least sure
    line = np.angle(doubled)[:, None] / 2
    return line + np.pi * (np.cos(line - chord) < 0)


def trail_bearing(points: Points, context: LinkContext) -> Callable[..., Estimate]:
    """A bearing that wanders at random along the trail, as a function of three settings to be learned."""
    point = middle(context.point, 2)
    along = middle(context.along, 2)
    views = interleaved(points.compass[point], np.angle(np.diff(points.position[point])))
    rough = rough_bearing(views)
    turns = axial(views - rough)  # small angles, which can be averaged like any number

    # Two views wander apart by the mean distance between the parts of the trail that they see.
    length = np.diff(along) + 1e-6  # a dead end's chord has none
    centre = interleaved(along, (along[:, :-1] + along[:, 1:]) / 2)[..., None]
    apart = abs(centre - centre.swapaxes(1, 2))
    apart[:, CHORDS, CHORDS] = length / 3  # between two random spots of one chord
    to_spots = abs(centre - (context.share * context.length)[:, None])
    to_spots[:, OWN_CHORD] = context.length * (context.share**2 + (1 - context.share) ** 2) / 2

    def estimate(winding: float, jitter: float, corners: float) -> Estimate:
        among = -winding / 2 * apart
        among[:, COMPASSES, COMPASSES] += 1  # the compass's noise is the unit
        among[:, CHORDS, CHORDS] += jitter / length**2  # position errors swing a short chord
        among[:, OUTER_VIEWS, OUTER_VIEWS] += corners  # a sharp turn may lie between the link and its neighbours
        turn = krige(turns, among, -winding / 2 * to_spots)
        return turn._replace(mean=turn.mean + rough)

    return estimate


def concentration_of(bearing: Estimate, compass: Noise) -> Array:
    least_variance = DEGREE**2 / 3  # a compass is read to about a degree
    return 1 / (4 * (bearing.widened(compass.variance, compass.trust) + least_variance))


# Step 3: traffic, the density of hikers along each link in each direction.
#
# The training points were drawn from the same hikers as the readings. So where points lie close,
# many walk, and a metre of trail there deserves more prior mass than a metre in a quiet stretch:
#
#         o-o-oo-o-o-------o----------o--------o-oo-o-o
#            busy               quiet             busy
#
# The log density is a weighted sum of a few features of the link's context. Step 4 learns the weights.

USUAL_TRAFFIC = {"spacing": -1.0, "long link": -1.0}  # as dense as the points nearby; other weights are 0
NEAR_HOPS = 4  # points on each side that tell a short busy stretch
WAY_HOPS = 3  # points on each side that tell the way of the traffic
LONG_LINK = 3  # times the spacing around it, beyond which a link may be no trail at all
LOG_STEP = 0.4  # of that spacing: about the least step of a steady log, of which we hold half the rows
LEAST_SPACING = 0.02  # this and the next keep the logarithms finite
LEAST_SHARE = 0.025


def traffic_features(context: LinkContext, same_log: bool) -> dict[str, Array]:
    """Each broadcasts to (links, spots, 2 directions). `same_log`: the readings may be rows of the training log."""

    def spacing(hops: int) -> Array:
        steps = np.diff(middle(context.along, hops))
        taken = np.maximum(np.count_nonzero(steps, axis=1), 1)  # a dead end stops the count
        return (steps.sum(axis=1) / taken)[:, None, None] + LEAST_SPACING

    wide = spacing(HOPS)
    length = context.length[..., None]
    same_way = np.stack([~context.against, context.against], axis=-1)  # (links, 2 * HOPS, 2)
    features = {
        "level": np.ones((*context.share.shape, 2)),
        "spacing": np.log(wide),
        "near spacing": np.log(spacing(NEAR_HOPS) / wide),
        "long link": np.log(np.maximum(length / wide / LONG_LINK, 1)),
        "one-way": np.log(middle(same_way, WAY_HOPS).mean(axis=1)[:, None] + LEAST_SHARE),
    }
    if same_log:  # a log kept at a steady rate has no second row close to one that faces the same way
        spot = context.share[..., None] * length
        apart = np.where(same_way, abs(context.along)[..., None], np.inf)
        behind = apart[:, :HOPS].min(axis=1)[:, None] + spot
        ahead = apart[:, HOPS:].min(axis=1)[:, None] - spot
        features["beside a point"] = np.exp(-((np.minimum(behind, ahead) / (LOG_STEP * wide)) ** 2))
    return features


def stacked(features: dict[str, Array]) -> Array:
    return np.stack(np.broadcast_arrays(*features.values()), axis=-1)


# Step 4: learn the settings by leaving points out, then lay the sites.
#
# Take a point out and join its neighbours. It is now a test reading whose true place we know:
#
#         o-----o-----P-----o-----o     becomes     o-----o=====x=====o-----o
#
# The best settings make such readings likeliest. That is far steadier to tune on than the contest's
# error, which a few large misses dominate.

LEARNING_ROWS = 4000  # enough to learn a dozen numbers
FEWEST_TO_LEARN = 20  # fewer left-out points cannot improve on the first guesses
WORTHWHILE = 5e-4  # a smaller fall in a mean log loss is no reason to go on
STRAY_WEIGHTS = np.geomspace(0.002, 0.3, 12)  # those tried
TRAFFIC_RIDGE = 3  # the pull towards USUAL_TRAFFIC, worth about this many points
SITES_PER_LINK = 6
SITE_BUDGET = 60_000  # dense maps have short links, which need fewer sites
DEAD_END_MASS = 0.1  # of a usual link's, so that a lone point can still be the answer
WILD_MASS = 1e-6  # the same for a wild point: a last resort
DRAWN_TRAFFIC = 0.05  # of the usual; quieter links are left out of pictures and the trail length


class Settings(NamedTuple):
    altimeter: Noise
    compass: Noise
    stray: float
    traffic: dict[str, float]
    same_log: bool


def leave_out(points: Points, following: Array, point: Array) -> tuple[Array, LinkContext]:
    """Those points that have a trail on both sides, and that trail as it would be without them."""
    back = following[heading_of(point, against=True)]
    onward = following[heading_of(point, against=False)]
    before = abs(points.position[point_of(back)] - points.position[point])
    after = abs(points.position[point_of(onward)] - points.position[point])
    context = context_of(points, following, back, onward, share=(before / (before + after + TINY))[:, None])
    sees_itself = (middle(context.point, HEIGHT_HOPS) == point[:, None]).any(axis=1)  # at a dead end or in a loop
    fair = ~sees_itself & (context.length[:, 0] > 0)
    return point[fair], LinkContext(*(field[fair] for field in context))


def minimise(loss: Callable[..., float], start: list[float], factors: Sequence[float]) -> list[float]:
    """Scale one positive setting at a time up and down, by each of the factors, while the loss clearly falls."""
    most_steps = 4  # a few rows must not drive a setting without bound
    best, least = start, loss(*start)
    for factor, index, power in product(factors, range(len(start)), (1, -1)):
        for _ in range(most_steps):
            trial = best.copy()
            trial[index] *= factor**power
            value = loss(*trial)
            if not value < least - WORTHWHILE:
                break
            best, least = trial, value
    return best


def learn_noise(estimate: Callable[..., Estimate], miss: Callable[[Array], Array], start: Noise, step: float) -> Noise:
    """The noise under which left-out readings, rounded to `step`, are likeliest.

    Likelihood is by Student's t, whose heavy tails give wild readings little say.
    """
    freedom = 2
    variance_per_scale = 1.85  # for standard normal z, the `excess` mean(3 z^2 / (2 s + z^2)) is 1 at s = 1 / 1.85
    overshoot = (freedom + 1) / freedom  # 1 over the steepest that log excess can fall with log scale

    @cache
    def left_out(*shape: float) -> tuple[Estimate, Array]:
        guess = estimate(*shape)
        return guess, miss(guess.mean) ** 2 + step**2 / 12  # the variance of rounding

    @cache
    def loss_and_scale(trust: float, *shape: float) -> tuple[float, float]:
        guess, squares = left_out(*shape)
        scale = freedom * float(np.median(squares / guess.variance))
        for _ in range(4):
            excess = np.mean((freedom + 1) * squares / (freedom * guess.widened(scale, trust) + squares))
            scale *= float(excess) ** overshoot  # the excess is 1 at the best scale
        variance = guess.widened(scale, trust)
        loss = np.mean(np.log(variance) + (freedom + 1) * np.log1p(squares / variance / freedom)) / 2
        return float(loss), scale

    trust, *shape = minimise(lambda *settings: loss_and_scale(*settings)[0], [start.trust, *start.shape], (4, 2))
    return Noise(variance_per_scale * loss_and_scale(trust, *shape)[1], trust, shape)


def learn_stray(bearing: Estimate, compass: Noise, seen: Array) -> float:
    """The weight of compass readings that have nothing to do with the trail."""
    likelihood = compass_likelihood(np.cos(bearing.mean - seen), concentration_of(bearing, compass))
    fits = np.log((likelihood + STRAY_WEIGHTS) / (1 + STRAY_WEIGHTS)).sum(axis=0)
    return float(STRAY_WEIGHTS[fits.argmax()])


def learn_traffic(at_points: dict[str, Array], at_sites: dict[str, Array], exposure: Array) -> dict[str, float]:
    """Poisson regression: weights that make the features of the sites average out like the points'.

    `exposure` is the length of trail that each site stands for.
    """
    observed = stacked(at_points)[:, 0, 0].sum(axis=0)  # a left-out point faces along its own link
    sites = stacked(at_sites).reshape(len(exposure), -1)
    usual = np.array([USUAL_TRAFFIC.get(name, 0.0) for name in at_sites])
    usual[list(at_sites).index("level")] = np.log(len(at_points["level"]) / (exposure @ np.exp(sites @ usual)))
    ridge = TRAFFIC_RIDGE * np.eye(len(usual))
    weights = usual.copy()
    for _ in range(20):  # Newton's method
        expected = exposure * np.exp(sites @ weights)
        slope = observed - expected @ sites - ridge @ (weights - usual)
        step = np.linalg.solve((sites.T * expected) @ sites + ridge, slope)
        weights += step / max(1, abs(step).max())  # a longer step could overshoot, as exp() grows so fast
        if abs(step).max() < 0.01:
            break
    return dict(zip(at_sites, weights, strict=True))


def learn_settings(points: Points, following: Array, sample: LinkContext, belief: Array, same_log: bool) -> Settings:
    """`sample` is some of the links, each believed in by `belief`."""
    altimeter = Noise(variance=points.climb**2, trust=4, shape=[50])  # first guesses
    compass = Noise(variance=(10 * DEGREE) ** 2, trust=4, shape=[3, 1, 1])
    every = math.ceil(len(points.position) / LEARNING_ROWS)
    point, held = leave_out(points, following, np.arange(0, len(points.position), every))
    if len(point) < FEWEST_TO_LEARN:
        return Settings(altimeter, compass, stray=0.02, traffic=USUAL_TRAFFIC, same_log=same_log)

    true_height = points.elevation[point, None]
    altimeter = learn_noise(trail_height(points, held), lambda mean: mean - true_height, altimeter, points.resolution)
    true_bearing = points.compass[point, None]
    bearing = trail_bearing(points, held)
    compass = learn_noise(bearing, lambda mean: axial(mean - true_bearing), compass, DEGREE)
    stray = learn_stray(bearing(*compass.shape), compass, true_bearing)
    count = sample.share.shape[1]
    exposure = np.repeat(belief * sample.length / count, 2 * count) + TINY
    traffic = learn_traffic(traffic_features(held, same_log), traffic_features(sample, same_log), exposure)
    return Settings(altimeter, compass, stray, traffic, same_log)


def lay_sites(points: Points, context: LinkContext, belief: Array, settings: Settings) -> Sites:
    """A site at each spot of the links, with the height and bearing of step 2 and the traffic of step 3."""
    start, end = np.hsplit(middle(context.point, 1), 2)
    position = points.position[start] + context.share * (points.position[end] - points.position[start])

    height = trail_height(points, context)(*settings.altimeter.shape)
    variance = height.widened(settings.altimeter.variance, settings.altimeter.trust)
    # A site stands for a piece of the link, so it also spreads evenly over the climb across that piece.
    variance += (np.gradient(height.mean, axis=1) ** 2 + points.resolution**2) / 12
    bearing = trail_bearing(points, context)(*settings.compass.shape)
    sign, zero = points.convention

    features = traffic_features(context, settings.same_log)
    density = np.exp(stacked(features) @ [settings.traffic.get(name, 0) for name in features])
    dead_end = (context.length == 0) * np.where(points.wild[start], WILD_MASS, DEAD_END_MASS)
    mass = (belief * context.length)[..., None] * density + dead_end[..., None]
    return Sites(
        position=position.ravel(),
        elevation=height.mean.ravel(),
        spread=np.sqrt(variance).ravel(),
        bearing=sign * (bearing.mean.ravel() - zero),  # as the file's compass would show it
        concentration=concentration_of(bearing, settings.compass).ravel(),
        stray=np.full(position.size, settings.stray),
        mass=mass.reshape(-1, 2) / position.shape[1],
    )


def trail_map(points: Points, same_log: bool, progress: Progress = iter) -> TrailMap:
    """Steps 1 to 4."""
    following = thread(points)
    # Every heading gives half a link. One that both ends chose is listed once, and counts in full.
    heading = np.arange(len(following))
    mutual = is_mutual(following)
    start = heading[~mutual | (point_of(heading) <= point_of(following))]
    belief = np.where(mutual[start], 1, 0.5)[:, None]
    count = int(np.clip(SITE_BUDGET // len(start), 2, SITES_PER_LINK))

    def around(link: Array) -> LinkContext:
        share = np.tile((np.arange(count) + 0.5) / count, (len(link), 1))
        return context_of(points, following, turned(start[link]), following[start[link]], share)

    some = np.arange(0, len(start), math.ceil(len(points.position) / LEARNING_ROWS))  # as sparse as the left-out
    settings = learn_settings(points, following, around(some), belief[some], same_log)
    parts = [lay_sites(points, around(link), belief[link], settings) for link in progress(batches(len(start), BATCH))]
    sites = Sites._make(map(np.concatenate, zip(*parts, strict=True)))

    links = points.position[point_of(np.c_[start, following[start]])]
    length = (belief * abs(np.diff(links))).ravel()
    mass = sites.mass.reshape(len(links), -1).sum(axis=1)
    walked = mass * length.sum() >= DRAWN_TRAFFIC * mass.sum() * length
    oncoming = np.mean(is_against(following) != is_against(heading))
    learned = {
        "altimeter noise": math.sqrt(settings.altimeter.variance),
        "compass noise": math.sqrt(settings.compass.variance) / DEGREE,
        "trail length": float(length[walked].sum()),
        "one-way": max(0.0, float(1 - 2 * oncoming)),
    }
    return TrailMap(sites, links[walked], learned, points.spacing, points.convention)


# Step 5: allow for a hiker whose instruments and habits are not those of the training rows.
#
#         Monday     o--o--o--o--o-->       120 m
#         Friday    <--o--o--o--o--o        131 m: the same trail, another day's altimeter, the other way
#
# So the map has twelve versions: six DRIFTS, each for a hiker who keeps to the usual direction of travel
# and for one who goes against it. The readings' own likelihood shows their shares, with no positions needed.

FEWEST_RECORDINGS = 3
DRIFTS = np.array([0, 3, 6, 12, 24, 48])  # how far another altimeter may be off, in typical spreads
SAME_LOG_SHARES = np.outer([0.98, *[0.004] * 5], [0.99, 0.01])  # (DRIFTS, habits), unless the rows name recordings
USUAL_DRIFT = 15.0  # metres that a day's weather moves a new recording's altimeter by
HABITS = [0.9, 0.1]  # shares of new recordings that keep to the usual direction, and that go against it
IMAGINED_READINGS = 3  # what those priors are worth
DECISIVE = 15  # gain in log likelihood for which the readings overrule them; sound files reach about half
DRIFT_SITES = 12_000  # over the drift: enough sites for a map that it blurs
PASSING_RADIUS = 3.0  # spacings within which two recordings count as passing the same place
ONE_OFF = 0.7  # of the recordings that pass a place, this many were a whim that nobody will repeat


def popularity(points: Points, recording: Array) -> Array:
    """The share of each point's traffic that will come again: little, if only one recording went there."""
    apart = abs(points.position[points.neighbours] - points.position[:, None])
    close = apart <= np.maximum(PASSING_RADIUS * points.spacing, apart[:, :1])
    passing = np.sort(np.c_[recording, np.where(close, recording[points.neighbours], recording[:, None])])
    different = 1 + np.count_nonzero(np.diff(passing), axis=1)
    return 1 - ONE_OFF / different


def learned_map(rows: pd.DataFrame, same_log: bool, progress: Progress = iter) -> TrailMap:
    """Before any drift. Readings from a new recording are never rows of the training log, whatever `same_log` says."""
    rows = without_near_duplicates(rows)
    points = points_of(rows)
    if "track" not in rows:
        return trail_map(points, same_log, progress)
    trails = trail_map(points, same_log=False, progress=progress)
    point = position_tree(points.position).query(coordinates(trails.sites.position))[1]
    mass = trails.sites.mass * popularity(points, rows["track"].to_numpy())[point, None]
    drift = 1 / (1 + (DRIFTS * np.median(trails.sites.spread) / USUAL_DRIFT) ** 2)
    return trails._replace(sites=trails.sites._replace(mass=mass), drift=np.outer(drift / drift.sum(), HABITS))


def drifted(trails: TrailMap) -> TrailMap:
    """The map with wider copies of its sites for any `drift`."""
    sites = trails.plain or trails.sites
    if trails.drift is None:
        return trails._replace(plain=sites)
    site = np.arange(len(sites.spread))
    turns = len(DRIFTS) - 1  # a blurred map can be sparse, so the drifts take turns
    which = np.r_[np.zeros_like(site), 1 + site % turns]
    usual, reverse = np.hsplit(trails.drift[which] * np.where(which, turns, 1)[:, None], 2)
    copies = sites.take(np.r_[site, site])
    spread = np.hypot(copies.spread, DRIFTS[which] * np.median(sites.spread))
    mass = usual * copies.mass + reverse * copies.mass[:, ::-1]
    return trails._replace(sites=copies._replace(spread=spread, mass=mass), plain=sites)


def version_densities(sites: Sites, readings: Array) -> Array:
    """(readings, DRIFTS, 3): for both habits, and then of the elevation alone. Readings sort by elevation."""
    density = np.zeros((len(readings), len(DRIFTS), 3))
    sites = sites.take(np.argsort(sites.elevation, kind="stable"))
    for index, drift in enumerate(DRIFTS):
        some = sites.take(np.arange(0, len(sites.mass), 1 + drift * len(sites.mass) // DRIFT_SITES))
        spread = np.hypot(some.spread, drift * np.median(sites.spread))
        some = some._replace(spread=spread, mass=some.mass / some.mass.sum())
        for rows in batches(len(readings), 32):
            near = in_reach(some, readings[rows, 0], margin=8)
            by_elevation = np.exp(np.maximum(log_elevation_likelihood(near, readings[rows, :1]), UNDERFLOW))
            for way, bearing in enumerate([readings[rows, 1], readings[rows, 1] + 180, np.array([np.nan])]):
                density[rows, index, way] = (by_elevation * bearing_weight(near, bearing)).sum(axis=1)
    return density + TINY


def shown_shares(densities: Array, prior: Array) -> tuple[Array, bool]:
    """The shares under which the readings are likeliest, and whether they overrule the prior."""
    (density, of_height), shares = np.split(densities, [2], axis=2), prior
    for _ in range(50):  # expectation-maximisation: split each reading by Bayes' rule, then count the parts
        joint = density * shares
        counts = (joint / joint.sum(axis=(1, 2), keepdims=True)).sum(axis=0) + IMAGINED_READINGS * prior
        shares = counts / counts.sum()
    gain, by_height = (np.log((p * shares).sum((1, 2)) / (p * prior).sum((1, 2))).sum() for p in (density, of_height))
    return shares, gain > max(DECISIVE, by_height)  # readings that were chosen by height gain only by their heights


def trusted(trails: TrailMap, known: pd.DataFrame, readings: Array) -> TrailMap:
    """The map of the `known` rows in the shares that the readings show, if they are decisive; or else the same map."""
    if trails.plain is None or len(few := sample_of(readings)) < FEWEST_TO_JUDGE:
        return trails
    many = sample_of(readings, LEARNING_ROWS)
    densities = version_densities(trails.plain, few if trails.drift is None else many)
    shares, overruled = shown_shares(densities, SAME_LOG_SHARES if trails.drift is None else trails.drift)
    if not overruled:
        return trails
    if trails.drift is None:  # the readings are no rows of the training log, so they need not lie in its gaps
        trails = learned_map(known, same_log=False)
        shares, _ = shown_shares(version_densities(trails.sites, many), SAME_LOG_SHARES)
    elif not shown_shares(densities, SAME_LOG_SHARES)[1]:  # they are like its own rows, whatever `track` names
        return learned_map(known.drop(columns="track"), same_log=True)
    return drifted(trails._replace(drift=shares))


# ---- Fast sums and search circles ----------------------------------------------------------------

LEVEL_BLOCK = 64  # elevations summed at once; with SITE_BLOCK, this keeps the matrices in the cache
SITE_BLOCK = 256
COVERAGE = 0.9  # chance that the search circle holds the hiker
CIRCLE_SITES = 20_000  # a sample this large is enough to size a search circle
RING_GROWTH = 0.04  # each ring is this much wider than the last
RINGS = 600  # they reach past MAX_VALUE


def in_reach(sites: Sites, levels: Array, margin: float) -> Sites:
    """The sites within exp(-margin) of the best for some of the sorted `levels`. Sites sort by elevation."""
    if np.isnan(levels[-1]):
        return sites
    above = np.searchsorted(sites.elevation, levels)
    beside = sites.take(np.clip([above - 1, above], 0, len(sites.elevation) - 1))
    attained = log_elevation_likelihood(beside, levels).max(axis=0).min()
    possible = log_elevation_likelihood(sites, np.clip(sites.elevation, levels[0], levels[-1]))
    return sites.take(np.flatnonzero(possible >= attained - margin))


def mean_table(sites: Sites, levels: Array, bearings: Array) -> Array:
    """(levels, bearings): the posterior mean for every pairing of an elevation with a bearing.

    A site's weight is an elevation term times a bearing term, so the sums are matrix products.
    """
    sums = np.zeros((3, len(levels), len(bearings)))  # of weight * north, weight * east and weight
    peak = np.full((len(levels), 1), -np.inf)  # the sums are kept over exp(peak), so that they cannot underflow
    for block in map(sites.take, batches(len(sites.position), SITE_BLOCK)):
        log = log_elevation_likelihood(block, levels[:, None])
        new_peak = np.maximum(peak, log.max(axis=1, keepdims=True))
        sums *= np.exp(peak - new_peak)
        peak = new_peak
        moments = np.array([block.position.real, block.position.imag, np.ones(len(block.position))])
        by_level = np.exp(np.maximum(log - peak, UNDERFLOW)) * moments[:, None]
        sums += (by_level.reshape(3 * len(levels), -1) @ bearing_weight(block, bearings).T).reshape(sums.shape)
    north, east, total = sums
    return (north + 1j * east) / total


def posterior_mean(sites: Sites, readings: Array, progress: Progress = iter) -> Array:
    """The landing points, `posterior(sites, readings) @ sites.position`, without that huge matrix."""
    sites = sites.take(np.argsort(sites.elevation, kind="stable"))
    order = np.argsort(readings[:, 0])
    level_starts = np.unique(readings[order, 0], return_index=True)[1]
    landing = np.zeros(len(readings), complex)
    for rows in progress(np.split(order, level_starts[LEVEL_BLOCK::LEVEL_BLOCK]) if len(order) else []):
        levels, level = np.unique(readings[rows, 0], return_inverse=True)
        bearings, bearing = np.unique(readings[rows, 1], return_inverse=True)
        near = in_reach(sites, levels, margin=32)  # the rest are lost in rounding
        landing[rows] = mean_table(near, levels, bearings)[level, bearing]
    return landing


def search_radii(sites: Sites, readings: Array, landing: Array, progress: Progress = iter) -> Array:
    """The radius around each landing point that holds COVERAGE of the posterior.

    Counting the sites into ever wider rings is cheaper than sorting them by distance.
    """
    sites = sites.take(np.random.default_rng(0).permutation(len(sites.position))[:CIRCLE_SITES])
    sites = sites.take(np.argsort(sites.elevation, kind="stable"))
    level, bearing = (np.unique(part, return_inverse=True)[1] for part in readings.T)
    _, distinct, reading = np.unique(level * len(readings) + bearing, return_index=True, return_inverse=True)
    radii = np.zeros(len(distinct))
    for batch in progress(batches(len(distinct), 16)):
        rows = distinct[batch]
        near = in_reach(sites, np.unique(readings[rows, 0]), margin=8)  # the rest hardly move a circle
        ring = (np.log1p(abs(near.position - landing[rows, None])) / RING_GROWTH).astype(int)
        ring += RINGS * np.arange(len(rows))[:, None]  # each reading gets rings of its own
        held = np.bincount(ring.ravel(), posterior(near, readings[rows]).ravel(), RINGS * len(rows))
        inside = held.reshape(-1, RINGS).cumsum(axis=1)
        radii[batch] = [np.expm1(RING_GROWTH * (1 + np.interp(COVERAGE, row, np.arange(RINGS)))) for row in inside]
    return radii[reading]


# ---- The solver ----------------------------------------------------------------------------------

METHODS = ("classic", "learned")
EXACT_READINGS = 5000  # more readings than this are rounded to a fine grid


def make_map(rows: pd.DataFrame, method: str, classic: Sequence[float] = (4, 4), progress: Progress = iter) -> TrailMap:
    """The map that single readings are located on, from rows that `training_points` has checked."""
    if method == "classic":
        return classic_map(rows, *classic)
    return drifted(learned_map(rows, same_log=True, progress=progress))


def readings_for(trails: TrailMap, known: pd.DataFrame, test: Any) -> Array:
    """(rows, 2) readings as the posterior takes them, on a map made from the `known` rows."""
    elevation, bearing = readings_of(test).T
    if trails.learned:
        wild = off_the_map(known["elevation"].to_numpy(), elevation, trails.sites.spread)
        elevation = np.where(wild, np.nan, elevation)
        if len(elevation) > EXACT_READINGS:
            # A grid far finer than the noise lets readings share their sums. Whole numbers lie on it.
            finest = np.quantile(trails.sites.spread, 0.1) / 4
            step = 2 ** min(0, np.floor(np.log2(finest)))
            elevation = np.round(elevation / step) * step
            bearing = np.round(bearing * 2) / 2
    return np.c_[elevation, bearing % 360]


def answers_on(
    trails: TrailMap, known: pd.DataFrame, test: pd.DataFrame, radius: bool = False, progress: Progress = iter
) -> tuple[pd.DataFrame, TrailMap]:
    """x, y and any radius for the test rows, and the version of the map that they were found on."""
    readings = readings_for(trails, known, test)
    trails = trusted(trails, known, readings)
    landing = posterior_mean(trails.sites, readings, progress)
    answer = pd.DataFrame(coordinates(landing), test.index, POSITION)
    return answer.assign(radius=search_radii(trails.sites, readings, landing, progress)) if radius else answer, trails


class Estimator:
    """scikit-learn's conventions for a regressor. Inheriting them from it would double a run, by the import."""

    _parameters: tuple[str, ...]
    learn: Callable[..., Any]  # from a table
    locate: Callable[..., pd.DataFrame]  # x, y in metres for a table
    takes_track = True  # cross_validate names the recordings to any estimator that says so
    titles = READING  # of X in fit, and so of an array
    answered: Sequence[Column] = ()  # the columns of y in fit

    def places(self, y: Any) -> Table:
        return table_of(titled(y, [column.title for column in self.answered] or POSITION), POSITION)

    def fit(self, X: Any, y: Any = None) -> Any:
        """Learn from readings X and their positions y, or from one table that has both."""
        rows = titled(X, READING)
        readings = rows.drop(columns=[column.title for column in self.places(rows[:0]).columns.values()])
        self.titles, self.answered = list((readings if y is None else rows).columns), ()
        self.n_features_in_ = len(self.titles)
        vars(self).pop("feature_names_in_", None)
        if rows is X:
            self.feature_names_in_ = np.array(self.titles, object)
        if y is not None:
            self.answered = list(self.places(y).columns.values())
            if len(y) != len(rows):
                raise InputError(f"{len(rows)} readings but {len(y)} positions; give one x, y for each")
            titles = [column.title for column in self.answered]
            rows = pd.concat([readings, titled(y, titles)[titles].set_axis(rows.index)], axis=1)
        return self.learn(rows)

    def asked(self, X: Any) -> pd.DataFrame:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"this {type(self).__name__} is not fitted yet; call fit before predict")
        return titled(X, self.titles if np.shape(X)[1:] == (len(self.titles),) else READING)

    def predict(self, X: Any, radius: bool = False) -> Any:
        """The columns of y, in its units, or else x and y; and `radius` if asked for. An array for an array."""
        answer = self.locate(self.asked(X), radius)
        if columns := [column for column in self.answered if column.name in answer]:
            columns += [one._replace(name="radius", title="radius") for one in columns if one.name == "x"] * radius
            answer = pd.DataFrame({c.title: answer[c.name] / c.unit if c.unit else answer[c.name] for c in columns})
        return answer if isinstance(X, pd.DataFrame) else answer.to_numpy()

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R^2 of the positions: 1 less our error over the mean position's."""
        truth, answer = self.places(y).rows, self.locate(self.asked(X))
        return r2_score(truth[POSITION], answer[POSITION], sample_weight=sample_weight, multioutput="variance_weighted")

    def get_metadata_routing(self) -> Any:
        request = MetadataRequest(owner=type(self).__name__)
        request.score.add_request(param="sample_weight", alias=True)
        return request

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "map")

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self._parameters}

    def set_params(self, **params: Any) -> Any:
        if unknown := params.keys() - self._parameters:
            raise InputError(f"unknown parameter {min(unknown)!r}; choose from {', '.join(self._parameters)}")
        vars(self).update(params)
        return self

    def __sklearn_tags__(self) -> Any:
        targets = TargetTags(required=False, multi_output=True, single_output=False)
        return Tags("regressor", targets, regressor_tags=RegressorTags(), input_tags=InputTags(allow_nan=True))


class Locator(Estimator):
    """The solver: `Locator().fit(train).predict(test)`. `sigma` and `kappa` are the classic method's."""

    _parameters = ("method", "sigma", "kappa", "progress")
    units: Mapping[str, float] = {}  # those that the training titles stated

    def __init__(self, method: str = "learned", sigma: float = 4, kappa: float = 4, progress: Progress = iter) -> None:
        self.method = method
        self.sigma = sigma
        self.kappa = kappa
        self.progress = progress

    def learn(self, train: pd.DataFrame | Table) -> Locator:
        if self.method not in METHODS:
            raise InputError(f"unknown method {self.method!r}; choose from {', '.join(METHODS)}")
        if not (0 < self.sigma < math.inf and 0 <= self.kappa < math.inf):
            raise InputError("sigma must be above 0, and kappa 0 or more")
        train = table_of(train, POSITION + READING, "track")
        self.points, self.units = training_points(train), train.units
        self.map = make_map(self.points, self.method, (self.sigma, self.kappa), self.progress)
        return self

    def locate(self, test: pd.DataFrame, radius: bool = False) -> pd.DataFrame:
        table = vetted(self.map, self.points, self.units, table_of(test, READING))
        return answers_on(self.map, self.points, table.rows, radius, self.progress)[0]

    def __repr__(self) -> str:
        return f"Locator({self.method!r}, sigma={self.sigma}, kappa={self.kappa})"


# ---- Cross-validation ----------------------------------------------------------------------------

ZERO_SCORE_ERROR = 1.7e9  # m^2
FULL_SCORE_ERROR = 1.0e9
FOLDS = 5
SHUFFLES = (0, 1)  # the write-up's seeds
type Answers = dict[str, pd.DataFrame]  # by method


def search_area(answer: Array, truth: Array) -> Array:
    return np.pi * abs(answer - truth) ** 2


def contest_score(error: float) -> float:
    return float(np.clip(100 * (ZERO_SCORE_ERROR - error) / (ZERO_SCORE_ERROR - FULL_SCORE_ERROR), 0, 100))


def folds(group: Array, count: int = FOLDS, seed: int = 0) -> list[Array]:
    """Masks of held-out rows, with each group whole. These are scikit-learn's shuffled KFold of the groups."""
    shuffled = np.random.RandomState(seed).permutation(group.max() + 1)
    return [np.isin(group, held) for held in np.array_split(shuffled, count)]


def by_group(errors: Any) -> Any:
    """A row for each index value. Their mean is that of all rows, and their spread allows for a group's shared luck."""
    excess = (errors - errors.mean()).groupby(level=0).sum()
    return errors.mean() + excess * len(excess) / len(errors)


def rival_answers(rows: pd.DataFrame, out: Array) -> Answers:
    """Landing points for the held-out rows, by the methods that the write-up compares itself with."""

    def features(table: pd.DataFrame) -> Array:
        _, elevation, compass = unpack(table)
        return np.c_[elevation / 20, np.cos(2 * compass), np.sin(2 * compass)]  # 20 m count like 30 degrees

    train, test = rows[~out], rows[out]
    known, asked = features(train), features(test)
    position = positions_of(train)
    alike = position[KDTree(known).query(asked, np.arange(min(20, len(train))) + 1)[1]]
    forest = RandomForestRegressor(30, min_samples_leaf=10, max_samples=min(len(train), 20_000), random_state=0)
    landings = {
        "mean position": np.full(len(test), position.mean()),
        "kNN, k = 5": alike[:, :5].mean(axis=1),
        "kNN, k = 20": alike.mean(axis=1),
        "random forest": forest.fit(known, coordinates(position)).predict(asked) @ [1j, 1],
        "kernel on points": posterior_mean(plain_sites(*unpack(train), sigma=8, kappa=5), test[READING].to_numpy()),
    }
    return {name: pd.DataFrame(coordinates(at), columns=POSITION) for name, at in landings.items()}


def own_answers(estimator: Any, X: pd.DataFrame, y: pd.DataFrame, out: Array) -> pd.DataFrame:
    values = numbers_of(clone(estimator, safe=False).fit(X[~out], y[~out]).predict(X[out]), list(y.columns))
    if len(values) != out.sum() or not np.isfinite(values).all():
        raise InputError(f"{estimator!r} must answer every row with {', '.join(y.columns)}")
    return pd.DataFrame(values, columns=y.columns).round({"floor": 0})


def held_out_answers(masks: list[Array], built_in: Iterable[Answers], own: Mapping[str, Any], y: Any) -> Answers:
    """Mask after mask, by row number. `built_in` has each mask's answers, and `own` an (estimator, X) by name."""
    found: dict[str, list[pd.DataFrame]] = {}
    for out, answers in zip(masks, built_in, strict=True):
        if taken := own.keys() & answers:
            raise InputError(f"the name {min(taken)!r} is taken by a built-in method; choose another")
        answers |= {name: own_answers(model, X, y, out) for name, (model, X) in own.items()}
        for name, answer in answers.items():
            found.setdefault(name, []).append(answer.set_axis(np.flatnonzero(out)))
    return {name: pd.concat(parts) for name, parts in found.items()}


def cross_validate(
    train: pd.DataFrame | Table,
    estimators: Mapping[str, Any] | None = None,
    methods: Sequence[str] = METHODS,
    progress: Progress = iter,
    aside: Callable[..., Iterable[Any]] = map,
) -> pd.DataFrame:
    """Each held-out row's error, in the write-up's first shuffle and then in the second: a column a method.

    The index numbers the rows that would give each other away: a recording, or else the twins at a position.
    `estimators` adds models, by name, that have `fit(readings, positions)` and `predict(readings)`.
    `aside` maps the write-up's rivals over the folds, perhaps in another process.
    """
    rows = training_points(train)
    truth = positions_of(rows)
    group, names = pd.factorize(rows["track"].to_numpy() if "track" in rows else truth)
    if len(names) < FOLDS and "track" not in rows:
        raise InputError(f"five folds need at least 5 different positions, found {len(names)}; add more")
    masks = [out for seed in SHUFFLES for out in folds(group, min(FOLDS, len(names)), seed)]
    rivals = aside(partial(rival_answers, rows), masks)
    splits = ((rows[~out], rows[out]) for out in progress(masks))
    ours = [{name: answers_on(make_map(known, name), known, held)[0] for name in methods} for known, held in splits]
    given = {False: rows[READING], True: rows.drop(columns=POSITION)}
    own = {name: (model, given[getattr(model, "takes_track", False)]) for name, model in (estimators or {}).items()}
    answers = held_out_answers(masks, (a | b for a, b in zip(rivals, ours, strict=True)), own, rows[POSITION])
    index = pd.Index(group[answers["mean position"].index], name="recording" if "track" in rows else "position")
    return pd.DataFrame({name: search_area(positions_of(at), truth[at.index]) for name, at in answers.items()}, index)


# ==== The method ends here. The rest is input and output. =========================================

# ---- Checks: tables that would give a wrong answer -----------------------------------------------

MAX_VALUE = 1e9  # no map is this wide, and its square is still safe
FEWEST_TO_JUDGE = 20  # rows before a table is judged as a whole
FAR_OFF = 5  # times as far out as 99 % of the positions: no part of this map
FOOT = 0.3048
FIT_READINGS = 400  # this many readings and FIT_SITES, drawn at random, are enough to judge a file
FIT_SITES = 2000
GLANCE = 64  # readings that are enough to rule out most slips
STRANGERS = 0.1  # share of readings that the map need not explain
SOUND = 0.1  # mean agreement above which no slip need be looked for: a slip leaves none
SLIGHT = 0.01  # a gain in agreement that means nothing, however steady
CLEAR = 3  # standard errors of a gain in agreement that chance does not give
SLIP_GAIN = 50  # in total log density, which choosing a part of a file seldom mimics


class InputError(ValueError):
    """A fault that the user can mend; the message says how."""


def titled(data: Any, titles: list[str]) -> pd.DataFrame:
    """A DataFrame with titles as it is, or else an array under those."""
    if isinstance(data, pd.DataFrame) and not isinstance(data.columns, pd.RangeIndex):
        return data
    if np.shape(data)[1:] != (len(titles),):
        raise InputError(f"expected {len(titles)} columns ({', '.join(titles):.60}), found the shape {np.shape(data)}")
    return pd.DataFrame(data).set_axis(titles, axis=1)


def numbers_of(table: Any, columns: list[str]) -> Array:
    """(rows, columns) numbers: by name from a DataFrame, or in that order from an array."""
    table = titled(table, columns)
    if missing := [name for name in columns if name not in table.columns]:
        raise InputError(f"expected columns {', '.join(columns)}; add {', '.join(missing)}")
    return table[columns].to_numpy(float, na_value=np.nan)


def without_fix(position: Array, elevation: Array) -> Array:
    """Rows whose position is a receiver's stand-in for none. Two of three signs give it away."""
    place, places = pd.factorize(position)
    if len(places) < FEWEST_TO_JUDGE:
        return np.zeros(len(position), bool)
    like_a_code = (position.real == position.imag) & (position.real <= 0)  # 0, 0 or -9999, -9999
    far = off_centre(position) > FAR_OFF
    many_heights = pd.Series(elevation).groupby(place).transform("std").to_numpy() > elevation.std() / 3
    return np.sum([like_a_code, far, many_heights], axis=0) >= 2


def check_metres(rows: pd.DataFrame, indoors: bool = False) -> None:
    """Longitude and latitude are small numbers, and differ by next to nothing between neighbours."""
    position = positions_of(rows)
    places = np.unique(position[(position != 0) & (off_centre(position) < FAR_OFF)])
    if len(places) < 2 or (np.sort(abs(coordinates(places)).max(axis=0)) > [90, 360]).any():
        return
    extent = np.ptp(coordinates(places), axis=0).max()
    spacing = np.median(abs(places[nearest(places, 1)[:, 0]] - places))
    if extent < 1 or (not indoors and spacing < 0.02 and extent < abs(places).min()):  # 0.02 degrees are about 2 km
        raise InputError("x and y look like longitude and latitude; project them to metres, or head them 'x (m)'")


def readings_of(table: Any) -> Array:
    """(rows, 2) elevations and directions. Codes for no bearing, like -9999 or a phone's -1, are blanks."""
    elevation, direction = numbers_of(table, READING).T
    far = abs(direction - 180) > 720
    is_code = far & (len(np.unique(direction[far])) <= 2)
    is_code |= (direction == -1) & (direction >= 0).any() & (direction[(direction < 0) & ~far] == -1).all()
    return np.c_[elevation, np.where(is_code, np.nan, direction)]


def other_angles(direction: Array) -> dict[str, float]:
    """The units besides degrees that the directions could be in, with their sizes."""
    units = {"radians": 1 / DEGREE} if np.mean(direction % 1 > 0) > 0.5 else {}
    return units | ({"gon": 360 / 400, "mils": 360 / 6400} if direction.max() > 360 else {})


def check_degrees(rows: pd.DataFrame) -> None:
    """Refuse a compass that follows the trails far better in another unit."""
    position, _, compass = unpack(rows.drop_duplicates(POSITION))
    if len(position) >= FEWEST_TO_JUDGE and (units := other_angles(rows["direction"].to_numpy())):
        chord = position[nearest(position, 3)[:, -1]] - position
        fits = {name: compass_convention(size * compass, chord)[1] for name, size in units.items()}
        unit = max(fits, key=fits.__getitem__)
        if fits[unit] > compass_convention(compass, chord)[1] + CHANCE_FIT / np.sqrt(len(position)):
            raise InputError(f"direction follows the trails only if read as {unit}; convert it to degrees")


def off_the_map(known: Array, elevation: Array, spread: Array | float) -> Array:
    """Elevations that miss the range of the `known` by a quarter of it, and by far more than the sites' spread."""
    margin = np.ptp(known) / 4 + 10 * np.quantile(spread, 0.75)
    return (elevation < known.min() - margin) | (elevation > known.max() + margin)


def judged(sites: Sites, readings: Array, stretch: float = 1) -> tuple[Array, Array]:
    """For each reading, its log density on the map, and its agreement: log p(bearing | elevation) / p(bearing).

    Choosing readings by height or by heading does not lower the agreement, but a slip does.
    `stretch` is the factor by which they were rescaled, which a density must allow for.
    """
    sites = sites.take(np.random.default_rng(0).permutation(len(sites.mass))[:FIT_SITES])
    relief = np.ptp(np.quantile(sites.elevation, [0.05, 0.95])) + 1
    sites = sites._replace(spread=np.maximum(sites.spread, relief / 150))  # or the sample would leave holes
    prior = sites.mass.mean(axis=1) * (1 + sites.stray)
    joint, apart = np.zeros((2, len(readings)))
    for rows in batches(len(readings), LEVEL_BLOCK):
        by_elevation = np.exp(np.maximum(log_elevation_likelihood(sites, readings[rows, :1]), UNDERFLOW))
        by_bearing = bearing_weight(sites, readings[rows, 1]) / prior.sum()
        joint[rows] = np.einsum("rs,rs->r", by_elevation, by_bearing)
        apart[rows] = (by_elevation @ prior / prior.sum() + TINY) * by_bearing.sum(axis=1)
    on_the_map = joint * stretch  # rescaled readings, as from feet, are denser or thinner by that factor
    anywhere = STRANGERS / (6 * relief) * min(stretch, 1)  # over far more than the map's range; no gain from kilometres
    turns = max(1, np.ptp(readings[:, 1]) / 360) if len(readings) else 1  # as of mils, or of swapped columns
    density = (on_the_map + anywhere) / turns**2  # such bearings are spread thinner, and are unusual too
    return np.log(density), np.log(STRANGERS + (1 - STRANGERS) * joint / apart)


def sample_of(readings: Array, count: int = FIT_READINGS) -> Array:
    """Some complete readings, each once: a rest is no more evidence than a single call."""
    drawn = np.random.default_rng(0).choice(len(readings), min(len(readings), count), replace=False)
    return np.unique(readings[drawn][~np.isnan(readings[drawn]).any(axis=1)], axis=0)


def slips(readings: Array, heights: Array, noise: float, stated: set[str]) -> Iterator[tuple[str, Array, float]]:
    """The usual slips that no title rules out: each cause, the readings with it undone, and their stretch."""
    for unit, size in other_angles(readings[:, 1]).items() if "direction" not in stated else []:
        yield f"the directions are in {unit}", readings * [1, size], size
    if "elevation" not in stated:
        yield "the elevations are in feet", readings * [FOOT, 1], FOOT
        yield "the elevations are in kilometres", readings * [1000, 1], 1000
    if "training elevation" not in stated:
        yield "the training elevations are in feet", readings / [FOOT, 1], 1 / FOOT
    yield "the directions of one file count from east", [0, 90] + readings * [1, -1], 1
    yield "the directions of one file run counterclockwise", readings * [1, -1], 1
    yield "elevation and direction are swapped", readings[:, ::-1], 1
    if abs(shift := np.median(readings[:, 0]) - np.median(heights)) > 10 * noise:  # altimeters differ by less
        way = "high" if shift > 0 else "low"
        yield f"the elevations are about {abs(shift):.0f} too {way}", readings - [shift, 0], 1


def check_fit(trails: TrailMap, known: pd.DataFrame, test: pd.DataFrame, stated: set[str]) -> None:
    """Refuse readings that are mostly off the map, or that fit it far better once a slip is undone."""
    readings = sample_of(readings_of(test))
    if len(readings) < FEWEST_TO_JUDGE:
        return
    heights, spread = known["elevation"].to_numpy(), trails.sites.spread
    off = off_the_map(heights, readings[:, 0], spread).mean() > 0.5
    density, agreement = judged(trails.sites, readings)
    gains, glance = {}, slice(None, None, 1 + len(readings) // GLANCE)
    for cause, mended, stretch in (
        slips(readings, heights, spread.mean(), stated) if off or agreement.mean() < SOUND else []
    ):
        if not off and (judged(trails.sites, mended[glance], stretch)[0] - density[glance]).sum() < 0:
            continue  # a few readings already rule it out
        new_density, new_agreement = judged(trails.sites, mended, stretch)
        # The readings of one valley or heading err together, so by chance they may fit some other one.
        varied = mended[:, 0].std() > heights.std() / 3 and abs(np.exp(1j * DEGREE * mended[:, 1]).mean()) < 0.5
        gain = (new_density - density).sum()
        if off or (varied and gain > SLIP_GAIN and (new_agreement - agreement).mean() > SLIGHT):
            gains[cause] = gain
    if gains:
        cause = max(gains, key=gains.__getitem__)
        raise InputError(f"the readings do not fit the training rows: probably {cause}; give both alike")


def vetted(trails: TrailMap, known: pd.DataFrame, units: Mapping[str, float], test: Table) -> Table:
    """The readings in the map's unit, if they fit it. `units` are those that training stated, which are believed.

    If one file states feet, say, and the other nothing, the map must show which unit the other is in.
    """
    in_train, in_test = units.get("elevation"), test.units.get("elevation")
    if not (in_train and in_test) and (if_alike := in_train or 1 / (in_test or 1)) != 1 and len(test.rows):
        some = sample_of(readings_of(test.rows))
        gain = judged(trails.sites, some * [if_alike, 1])[1] - judged(trails.sites, some)[1]
        if len(some) < FEWEST_TO_JUDGE or abs(gain.mean()) <= CLEAR * gain.std() / np.sqrt(len(gain)):
            raise InputError("only one of the two files states the elevation's unit; state it in both headers")
        if gain.mean() > 0:
            test = test._replace(rows=test.rows.assign(elevation=test.rows["elevation"] * if_alike))
    check_fit(trails, known, test.rows, {*test.units, *(f"training {name}" for name in units)})
    return test


def with_recordings(table: pd.DataFrame) -> pd.DataFrame:
    """A `track` on every row, where a blank continues the one above; or none, if most name a single row."""
    if "track" not in table:
        return table
    names = table["track"].astype("string").ffill().fillna("")
    return table.assign(track=names) if names.nunique() <= len(table) / 2 else table.drop(columns="track")


def training_points(train: pd.DataFrame | Table) -> pd.DataFrame:
    """The complete rows with a fix, each once, and a `track` number if there are recordings to learn from."""
    table = (train := table_of(train, POSITION + READING, "track")).rows
    rows = pd.DataFrame(np.c_[numbers_of(table, POSITION), readings_of(table)], columns=POSITION + READING).dropna()
    if rows.empty:
        raise InputError("no row has all of x, y, elevation and direction; add at least one")
    rows = rows[~without_fix(*unpack(rows)[:2])]
    if "x" not in train.units:
        check_metres(rows)
    if "direction" not in train.units:
        check_degrees(rows)
    rows = rows.assign(direction=rows["direction"] % 360).drop_duplicates()
    if "track" in (table := with_recordings(table)):
        numbers, names = pd.factorize(table["track"].iloc[rows.index], sort=True)
        if len(names) >= FEWEST_RECORDINGS:
            rows["track"] = numbers
    return rows


# ---- Reading tables ------------------------------------------------------------------------------

MAX_FILE_BYTES = 100_000_000  # about 4 million training rows or 12 million readings
TOP_LINES = 50  # the header is among these
CHUNK = 4_000_000  # characters parsed at once, which bounds pandas's working memory
LENGTHS = {"m|met(er|re)s?|masl": 1, "km|kilomet(er|re)s?": 1000, "cm|centimet(er|re)s?": 0.01}
LENGTHS |= {"mm|millimet(er|re)s?": 0.001, "ft|feet|foot": FOOT, "yd|yards?": 3 * FOOT, "mi|miles?": 5280 * FOOT}
ANGLES = {"°|deg(ree)?s?": 1.0, "rad(ian)?s?": 1 / DEGREE, "gons?": 0.9}
PLAIN_UNIT = r"[\s_/,(\[]*(in[\s_])?(?:{})(?![a-z](?<!°.))(?!\s*[x×*/^]\s*\d)"  # not "mils", nor "m x 10"
IN_BRACKETS = re.compile(r"[,;|](?=[^()\[\]]{0,40}[)\]])")  # separates no titles
TITLE = re.compile(rf"(.*?)(\s*[(\[].*|[\s_/,]+(?:in[\s_])?(?:{'|'.join(LENGTHS | ANGLES)})|)$", re.DOTALL)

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
    zero: float = 0  # the bearing that a direction counts from
    text: bool = False
    optional: bool = False  # it may turn out to hold no numbers
    title: str = ""  # the user's own


def split_title(title: str) -> tuple[str, str]:
    """'Elevation (m)' -> 'elevation', ' (m)'."""
    name, rest = TITLE.findall(title.strip("#'\" \t\xa0").lower())[0][:2]
    return name.replace(" ", "_"), rest


def measured_column(name: str, title: str) -> Column:
    """A known unit that opens the rest of the title is converted. Anything else there is a note."""
    rest, units = split_title(title)[1], ANGLES if name == "direction" else LENGTHS
    size = next((size for spelling, size in units.items() if re.match(PLAIN_UNIT.format(spelling), rest)), None)
    if name != "direction":
        return Column(name, size, title=title)
    zeros = [90 * quarter for quarter, way in enumerate(["north", "east", "south", "west"]) if f"from {way}" in rest]
    sense = re.search(r"(counter|anti)?[- ]?clockwise|\b(c)?cw\b", rest)
    counter = any(sense.groups()) if sense else "from east" in rest  # as in mathematics
    return Column(name, -(size or 1) if counter else size, sum(zeros), title=title)


def columns_of(titles: list[str], numbers: Sequence[str], text: str = "") -> list[Column]:
    """What the titles stand for, given the names of the columns of numbers and of the one of text."""
    columns = [Column("")] * len(titles)
    for index, title in enumerate(titles):
        if (name := split_title(title)[0]) == text or name in numbers:
            columns[index] = Column(name, text=True, title=title) if name == text else measured_column(name, title)
    units = {column.name: column.unit or 1 for column in columns}
    for east, north in (("x", "y"), ("dx", "dy")):
        if units.keys() >= {east, north} and units[east] != units[north]:
            raise InputError(f"columns {east} and {north} differ in unit; state the same one in both titles")
    return columns


class Header(NamedTuple):
    line: int
    separator: str
    columns: list[Column]


def find_header(top: list[str], required: Sequence[str], named: Callable[[list[str]], list[Column]]) -> Header:
    """The first of the top lines that names most of the columns we use."""
    headers: dict[tuple[bool, int, int], Header] = {}  # by merit: complete, with most names and fewest others
    faults = []
    for (number, line), separator in product(enumerate(top, 1), ",;\t| "):
        if separator == " ":  # a unit in brackets belongs to the word before it
            titles = re.findall(r'"[^"]*"|[^\s(\[]+(?:\s*[(\[][^)\]]*[)\]])?', line.lstrip("# "))
        else:
            whole = IN_BRACKETS.sub("," if separator == ";" else ";", line)
            titles = next(csv.reader([whole.rstrip(separator + " \t\n")], delimiter=separator, skipinitialspace=True))
        try:
            columns = named(titles) if separator in line + "," else []
        except InputError as fault:
            faults.append(fault)
            continue
        if names := {column.name for column in columns if column.name and not column.optional}:
            headers.setdefault((names >= set(required), len(names), -len(columns)), Header(number, separator, columns))
    if headers and max(headers)[0]:
        return headers[max(headers)]
    closest = top[headers[max(headers)].line - 1] if headers else next(filter(str.strip, top), "")
    found = repr(closest.strip()[:60]) if closest else "an empty file"
    expected = f"expected a header naming {', '.join(required) or 'the columns'}, found {found}"
    raise faults[0] if faults else InputError(f"{expected}; check the header, and that the training file comes first")


def check_row(cells: list[str], line: int, header: Header) -> None:
    width = len(header.columns)
    if cells[-1].endswith("\0"):
        raise InputError(f"line {line}: a cell never ends; close the quote")
    if any(cells[width:]):
        raise InputError(f"line {line}: over {width} cells; a decimal comma is likely, so write 20.5 for 20,5")
    if header.separator == " " and sum(map(bool, cells)) < width:
        raise InputError(f"line {line}: under {width} cells, so columns may shift; separate by commas")
    if len(cells) == 1 < width and not NUMBER.fullmatch(cells[0]):
        raise InputError(f"line {line}: {cells[0]!r:.40} is no row of the table; remove it")


def even_chunks(file: TextIO, header: Header, empty: list[int]) -> Iterator[tuple[Array, str]]:
    """Line numbers and text of rows that are all equally wide. Lines of separators alone go to `empty`.

    pandas numbers no lines, drops or shifts the cells of long rows, and in version 2 can fail on short ones.
    """
    done, separator, columns = header
    width = 1 + max(index for index, column in enumerate(columns) if column.name)
    row = (separator * (len(columns) - 1) + "\n").encode()  # what is left of a plain row without its cells
    contents = bytes(set(range(256)) - set(f'{separator}"\n'.encode()))
    while text := file.read(CHUNK) + file.readline():
        text = text.removesuffix("\n") + "\n"
        skeleton = text.encode().translate(None, contents)
        count = skeleton.count(b"\n")
        even = separator != " " and skeleton.count(row) * len(row) == len(skeleton)
        if even and not re.search(f"\n[{separator} \t\xa0]*\n", "\n" + text):
            yield done + 1 + np.arange(count), text
            done += count
            continue
        # An open quote runs into the NUL that we add, or into the csv module's limit of 128 KiB a cell.
        reader = csv.reader(chain(io.StringIO(text), file, "\0"), delimiter=separator, skipinitialspace=True)
        kept, mended = [], io.StringIO()
        writer = csv.writer(mended, delimiter=separator)
        while reader.line_num < count:
            line, cells = done + reader.line_num + 1, ["\0"]
            with suppress(csv.Error):
                cells = list(map(str.strip, next(reader)))
            if any(cells):
                check_row(cells, line, header)
                writer.writerow(cells[:width] + [""] * (width - len(cells)))
                kept.append(line)
            elif len(cells) > 1:
                empty.append(line)
        yield np.array(kept, int), mended.getvalue()
        done += reader.line_num


def parse_number(cell: str, decimal_marks: str) -> float:
    """A cell as people write it, given the decimal marks seen in its file; infinite if it cannot be read."""
    text = DECORATION.sub("", cell.strip().lower()).replace("−", "-")
    if text in BLANKS:
        return np.nan
    if EITHER_WAY.fullmatch(text) and len(decimal_marks) != 1:
        return np.inf
    if (match := THOUSANDS.fullmatch(text)) and (match["fraction"] or match["mark"] not in decimal_marks):
        text = text.replace(match["mark"], "")
    return float(text.replace(",", ".")) if NUMBER.fullmatch(text) else np.inf


def values_in(cells: pd.Series[Any], column: Column, decimal_marks: str) -> Any:
    """The cells as text, metres or degrees. Only what pandas made no numbers of is left to `parse_number`."""
    if column.text:
        return cells.map({text: " ".join(str(text).split()) or None for text in cells.dropna().unique()}).astype(object)
    if cells.dtype.kind in "if":
        numbers = cells.to_numpy(float)
    else:
        code, texts = pd.factorize(cells)  # a blank gets -1
        numbers = np.array([parse_number(str(text), decimal_marks) for text in texts.tolist()] + [np.nan])[code]
    if not column.optional and len(faulty := np.flatnonzero(abs(numbers) > MAX_VALUE)):
        line, text = cells.index[int(faulty[0])], str(cells.iloc[faulty[0]])
        fault = f"is no number within {MAX_VALUE:.0e}; write digits alone, like 315 or 12.5"
        if EITHER_WAY.search(text):
            fault = "is ambiguous; write it like 1234.5, with no thousands mark"
        title = column.title.strip() or column.name
        raise InputError(f"{cells.index.name or 'row'} {line}, column {title:.40}: {text!r:.40} {fault}")
    return numbers * (column.unit or 1) + column.zero if column.unit or column.zero else numbers


def read_rows(file: TextIO, header: Header, commas: bool, empty: list[int]) -> pd.DataFrame:
    """The named columns, by line number, in metres and degrees. With decimal `commas` about, 1.234 may be 1234."""
    used = {index: column for index, column in enumerate(header.columns) if column.name}
    texts = {index: object for index, column in used.items() if commas or column.text}
    parse: Any = partial(pd.read_csv, sep=header.separator, header=None, usecols=list(used), dtype=texts)
    parse = partial(parse, keep_default_na=False, na_values=[""], low_memory=False)
    parts = (parse(io.BytesIO(text.encode())).set_axis(at) for at, text in even_chunks(file, header, empty) if text)
    cells = pd.concat(list(parts) or [pd.DataFrame(columns=list(used))]).rename_axis("line")
    numeric = (cells[index].dropna().unique() for index in texts if not (used[index].text or used[index].optional))
    telling = " ".join(text for text in chain.from_iterable(numeric) if not EITHER_WAY.fullmatch(text.strip()))
    marks = "".join({*re.findall(r"([.,])\d+(?![\d.,])", telling)}) if commas else "."
    table = {column.name: values_in(cells[index], column, marks) for index, column in used.items()}
    rows = pd.DataFrame(table, cells.index, copy=False)
    rows.attrs["units"] = {one.name: one.unit for one in used.values() if one.unit}  # for Locator().fit(table.rows)
    return rows


class Table(NamedTuple):
    """The rows of a file or a DataFrame, under our names and in our units."""

    path: Path | str
    rows: pd.DataFrame
    columns: Mapping[str, Column] = {}
    empty: Sequence[int] = ()  # lines of separators alone

    @property
    def units(self) -> dict[str, float]:
        """Those that titles stated."""
        return self.rows.attrs.get("units", {}) | {name: one.unit for name, one in self.columns.items() if one.unit}

    def note(self, lines: Any, what: str) -> list[str]:
        return [f"{self.path}: {len(lines)} row(s) {what}, first on line {lines[0]}"] if len(lines) else []

    def training_notes(self) -> list[str]:
        complete = self.rows.iloc[np.flatnonzero(~np.isnan(readings_of(self.rows).sum(axis=1)))].dropna(subset=POSITION)
        notes = self.note(self.rows.index.difference(complete.index), "with a blank left out")
        return notes + self.note(complete.index[without_fix(*unpack(complete)[:2])], "without a GPS fix left out")

    def empty_notes(self) -> list[str]:
        last = np.max(self.rows.index.to_numpy(), initial=0)
        return self.note([line for line in self.empty if line < last], "skipped as empty, so later answers move up")

    def reading_notes(self, known: pd.DataFrame, spread: Array | float) -> list[str]:
        far = off_the_map(known["elevation"].to_numpy(), self.rows["elevation"].to_numpy(float), spread)
        blank = np.isnan(readings_of(self.rows).sum(axis=1))
        notes = self.note(self.rows.index[far], "far outside the training elevations") + self.empty_notes()
        return notes + self.note(self.rows.index[blank], "with a blank answered from the rest")

    def as_truth(self, count: int) -> pd.DataFrame:
        truth = self.rows.dropna()
        if len(truth) != count or not count:
            raise InputError(f"{self.path}: {len(truth)} complete rows for {count} readings; give one for each")
        return truth


def by_name(columns: list[Column]) -> dict[str, Column]:
    """Those that are used."""
    if twins := [name for name, count in Counter(column.name for column in columns).items() if name and count > 1]:
        raise InputError(f"two columns are named {twins[0]}; rename or remove one")
    return {column.name: column for column in columns if column.name}


def table_of(frame: pd.DataFrame | Table, numbers: Sequence[str] = (), text: str = "", named: Any = None) -> Table:
    """A DataFrame, read as `read_table` would read a file with its titles."""
    if isinstance(frame, Table):
        return frame
    named = named or partial(columns_of, numbers=numbers, text=text)
    columns = by_name(found := named(list(map(str, frame))))
    cells = frame.copy().loc[:, [bool(column.name) for column in found]].set_axis(list(columns), axis=1)
    plain = cells.select_dtypes(["number", "bool"], exclude="timedelta").astype(float)  # in bulk, for speed
    sound = set(compress(plain, ~(abs(plain) > MAX_VALUE).any()))
    odd = [one for one in columns.values() if one.name not in sound or one.text or one.unit or one.zero]
    parsed = pd.DataFrame({one.name: np.asarray(values_in(cells[one.name], one, ".")) for one in odd}, frame.index)
    rows = pd.concat([plain.drop(columns=parsed.columns, errors="ignore"), parsed], axis=1)
    rows.attrs = frame.attrs
    return Table("", rows, columns)


def read_table(path: Path, required: list[str], text: str = "", bare: Sequence[str] = (), named: Any = None) -> Table:
    """The `required` columns and the one of `text`, or else the columns that `named(titles)` gives.

    `bare` names the first columns of a file that is our own output, which has no header.
    """
    named = named or partial(columns_of, numbers=required, text=text)
    with naming(path), open(path, "rb") as file:
        size = os.path.getsize(path)  # 0 for a pipe
        if size > MAX_FILE_BYTES or len(raw := file.read(size or MAX_FILE_BYTES + 1)) > MAX_FILE_BYTES:
            raise InputError(f"over the limit of {MAX_FILE_BYTES // 10**6} MB; split or thin the file")
        encoding = "utf-16" if raw.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig"
        if "\0" in (content := raw.decode(encoding, "ignore")):
            raise InputError("expected CSV text, found binary data; unzip it, or save it as CSV in UTF-8")
        lines = io.TextIOWrapper(io.BytesIO(raw), encoding, "backslashreplace")
        top = list(islice(lines, TOP_LINES))
        if bare and top and len(first := top[0].split()) >= len(bare) and all(map(NUMBER.fullmatch, first)):
            header = Header(0, " ", [Column(name) for name, _ in zip_longest(bare, first, fillvalue="")])
        else:
            header = find_header([line[: csv.field_size_limit()] for line in top], required, named)
        columns = by_name(header.columns)
        # Whether a comma may be a decimal mark: always beside semicolons, and beside commas only in quotes.
        commas = re.search({";": ";", ",": r'"[-+−\d. ]+,\d'}.get(header.separator, r",\d"), content)
        lines.seek(0)
        lines.read(sum(map(len, top[: header.line])))
        empty: list[int] = []
        return Table(path, read_rows(lines, header, bool(commas), empty), columns, empty)


# ---- Reports -------------------------------------------------------------------------------------

KATTIS_BYTES = 128 * 1024  # the default source limit of Kattis's problem tools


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
    """The 95 % interval of a mean difference, by Student's t. Rows that share an index share their luck."""
    change = by_group(change)
    margin = stdtrit(len(change) - 1, 0.975) * np.sqrt(change.var() / len(change))
    return change.mean() - margin, change.mean() + margin


def cv_report(held: pd.DataFrame, learned: dict[str, float]) -> str:
    errors = by_group(held)
    design = f"{min(FOLDS, len(errors))}-fold cross-validation, two shuffles, {len(errors)} {errors.index.name}s"
    heading = "method             mean error  std error  score   share  score by shuffle"
    lines = [f"{design}. An estimate, not an official score.", "", heading]
    for name, mean, standard_error in zip(errors.columns, errors.mean(), errors.sem(), strict=True):
        share = mean / (errors["mean position"].mean() or np.inf)
        scores = "".join(f"{contest_score(half.mean()):9.1f}" for half in np.split(held[name].to_numpy(), 2))
        lines.append(f"{name:18}{mean:11.3e}{standard_error:11.1e}{contest_score(mean):7.1f}{share:8.1%}{scores}")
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
    miss = abs(positions_of(answer) - truth)
    error, baseline = (search_area(np.array(at), truth).mean() for at in (positions_of(answer), centre))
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
    shape = float(np.clip((np.ptp(shown.real) + 1) / (np.ptp(shown.imag) + 1), 0.3, 2.5))  # height over width
    across = min(panels, math.ceil(math.sqrt(panels * shape) - 0.1))  # so that the whole is about square
    down = math.ceil(panels / across)
    width = 5.5 / math.sqrt(shape)  # inches of one panel; the additions below are room for labels and a legend
    inches = max(across * (width + 1.3), 7.5), down * (width * shape + 0.9) + 0.6
    figure = Figure(figsize=inches, layout="constrained")
    equal: dict[str, Any] = {"aspect": "equal", "adjustable": "datalim", "xmargin": 0.1}
    return figure, [figure.add_subplot(down, across, index + 1, **equal) for index in range(panels)]


def draw_lines(axes: Axes, lines: Array, **style: Any) -> None:
    """Each row of `lines` as one stroke."""
    path = np.c_[lines, np.full(len(lines), complex(np.nan, np.nan))].ravel()
    axes.plot(path.imag, path.real, **style)


def main_places(position: Array, chance: Array, reach: float) -> tuple[Array, Array]:
    """Up to 20 places and their shares, likeliest first. A place pools the sites within `reach` of a peak."""
    cell = pd.factorize(np.round(3 * position / reach))[0]  # small squares, so that few spots need comparing
    share = np.bincount(cell, chance)
    likely = np.argsort(-share)[:1000]
    spot = (np.bincount(cell, chance * position.real) + 1j * np.bincount(cell, chance * position.imag))[likely]
    share = share[likely]
    spot /= share
    close = abs(spot - spot[:, None]) <= reach
    places: list[tuple[complex, float]] = []
    while len(places) < 20 and (around := close @ share).max() > 0.002:
        taken = share * close[around.argmax()]
        places.append((taken @ spot / taken.sum(), taken.sum()))
        share = share - taken
    return np.array([centre for centre, _ in places]), np.array([held for _, held in places])


def draw_posterior(axes: Axes, locator: Locator, first: pd.DataFrame, truth: Array | None) -> None:
    extent = np.ptp(np.quantile(locator.points[POSITION], [0.01, 0.99], axis=0), axis=0).max()
    reach = extent / 25 or 1  # about the width of a large dot
    chance = posterior(locator.map.sites, readings_for(locator.map, locator.points, first))[0]
    place, share = main_places(locator.map.sites.position / 1000, chance, reach / 1000)
    axes.scatter(place.imag, place.real, 1200 * share, "#e69f00", alpha=0.7, lw=0, label="place (area: its chance)")
    x, y, radius = answers_on(locator.map, locator.points, first, radius=True)[0].iloc[0] / 1000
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


def comparison_figure(errors: pd.DataFrame) -> Figure:
    figure, (axes,) = new_figure(1, np.array([0, 50 + 100j]))
    change = errors.sub(errors["classic"], axis=0).drop(columns="classic") * 100 / (errors["classic"].mean() or np.inf)
    margins = [np.ptp(paired_interval(change[name])) / 2 for name in change]
    axes.errorbar(change.mean(), change.columns, xerr=margins, fmt="o", capsize=4, color="#0072b2")
    axes.axvline(0, color="k", linewidth=1)
    axes.set(title="Paired differences from classic", xlabel="change in error (%), 95% interval", aspect="auto")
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


def start_worker() -> None:
    """A worker keeps to one core, leaves Ctrl-C to its parent, and ends with it."""
    threadpool_limits(1)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    parent: Any = parent_process()
    threading.Thread(target=lambda: parent.join() or os._exit(1), daemon=True).start()


@contextmanager
def workers(count: int) -> Iterator[Callable[..., Iterable[Any]]]:
    """A `map` that runs on other processes, with one core each."""
    with threadpool_limits(1), ExitStack() as stack:
        executor = futures.ProcessPoolExecutor(count, initializer=start_worker)
        stack.callback(executor.shutdown, cancel_futures=True)
        held: list[int] = []  # a Ctrl-C during a fork would be lost, or reach a worker that is not ready for it
        with ExitStack() as starting:
            if threading.current_thread() is threading.main_thread():
                usual = signal.signal(signal.SIGINT, lambda number, _: held.append(number))
                starting.callback(signal.signal, signal.SIGINT, usual)
            if os.name == "posix":  # a fresh interpreter inherits the mask, but no handler
                mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
                starting.callback(signal.pthread_sigmask, signal.SIG_SETMASK, mask)
            executor.map(int, range(count))  # starts the workers
        if held:
            raise KeyboardInterrupt
        yield executor.map


def is_stream(path: Path) -> bool:
    """Whether a path is a device, a pipe or a file that the shell opened for us. Those are never replaced."""
    with suppress(FileNotFoundError):
        ours = (os.fstat(stream.fileno()) for stream in (sys.__stdout__, sys.__stderr__) if stream)
        return any(map(partial(os.path.samestat, path.stat()), ours)) or not path.is_file() or path.match("/dev/fd/*")
    return False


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
    output: Path | None = None  # for the text, instead of stdout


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
    with naming(args.train), workers(1) as aside:  # scikit-learn's import and forests take as long as the maps
        errors = cross_validate(train, methods=methods, progress=progress_bar, aside=aside)
        learned = Locator(args.method, progress=progress_bar).learn(train).map.learned
    files = {args.plot: picture(comparison_figure(errors), args.plot)} if args.plot else {}
    return Outcome(cv_report(errors, learned), files, train.training_notes())


def solve(argv: Sequence[str] | None) -> Outcome:
    args = options_of(argv)
    train = read_table(args.train, POSITION + READING, text="track")
    if args.cv:
        return compare(args, train)._replace(output=args.output)
    typed = pd.DataFrame(args.reading or [], columns=[train.columns[name].title for name in READING], dtype=float)
    asked = table_of(typed.set_axis(typed.index + 1), READING)._replace(path="--reading")
    test = read_table(args.test, READING) if args.test else asked
    truth = args.truth and positions_of(read_table(args.truth, POSITION, bare=POSITION).as_truth(len(test.rows)))
    with naming(train.path):
        locator = Locator(args.method, progress=progress_bar).learn(train)
    with naming(test.path):
        test = vetted(locator.map, locator.points, locator.units, test)
    answer, trails = answers_on(locator.map, locator.points, test.rows, args.radius, progress_bar)

    text = answer_text(answer)
    files = {}
    notes = train.training_notes() + test.reading_notes(locator.points, locator.map.sites.spread)
    if trails is not locator.map:
        notes.append(f"{test.path}: the altimeter's drift and the way of travel were learned from these readings")
        locator.map = trails  # for the picture
    if truth is not None:
        notes.append(truth_report(answer, truth, positions_of(locator.points).mean()))
    if args.kattis:
        files[args.kattis] = kattis_program(text, args.kattis)
        notes.append(f"{args.kattis}: prints {len(answer)} answers; submit it as Python 3")
        text = text if args.output else ""
    if args.plot:
        files[args.plot] = picture(map_figure(locator, test.rows[:1], truth), args.plot)
    return Outcome(text, files, notes, args.output)


def write_stdout(text: str) -> None:
    if text and not sys.stdout:
        raise InputError("stdout is closed; name a file with -o")
    with naming("stdout"), suppress(BrokenPipeError):
        try:
            print(text[:-1], end=text[-1:], flush=True)  # unbuffered, only a second write notices a full disk
        except OSError:
            sys.stdout.close()  # or Python would try again at exit
            raise


def main(argv: Sequence[str] | None = None, job: Callable[[Sequence[str] | None], Outcome] = solve) -> int:
    """Run a job and deliver its outcome. Whatever the user can mend becomes one line on stderr."""
    gc.freeze()  # or the collector would keep going through the libraries' objects, at exit too
    try:
        text, files, notes, output = job(argv)
        write_files({output: text.encode(), **files} if output else files)
        write_stdout("" if output else text)
        sys.stderr.writelines(f"{note}\n" for note in notes)
        return 0
    except KeyboardInterrupt:
        return 130
    except ModuleNotFoundError as error:
        package = str(error.name).split(".")[0].replace("sklearn", "scikit-learn")
        message = f"{error}; run: pip install {package}"
    except MemoryError, pd.errors.ParserError, futures.BrokenExecutor:  # pandas is only given even rows
        message = "out of memory, or a worker was killed; split or thin the files"
    except (InputError, OSError) as error:
        message = str(error)
    print(f"error: {message}", file=sys.stderr)
    return 2


if __name__ == "__main__":
    sys.exit(main())
