"""What a row's offset or distance, or the lack of both, says about the way from the row before."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import coo_array, csr_array
from scipy.spatial import KDTree

from solution import FEWEST_TO_JUDGE, Array, coordinates, positions_of
from walking.search.decoder import Moves, Style, Waypoints

CELLS_PER_MOVE = 7  # waypoints are pooled this finely for a move, so a long one costs no more than a short one
DISTANCE_NOISE = 0.13  # of a reported distance against the straight line, as a share of it
SHORTCUT = 0.015  # weight of ending well short of the distance walked: a loop or a U-turn
PACE_NOISE = 0.55  # standard deviation of the logarithm of a move that nobody measured
BACKWARD = 0.02  # weight of a move that goes against a compass reading
COMPASS_LEADS = 0.8  # prior chance that a walker's compass shows the way of travel, not just the trail's line
JUMP = 1e-5  # chance that a move is wrong, or crosses a gap in the map
GAP = 0.2  # chance that a walk's one unmeasured move is a long break; each of many is far less likely to be
UNRELATED = 0.1  # prior weight of a walk without measured moves being no walk, against that of one pace
HEADING_ERRORS = np.array([-1.2, 0, 1.2])  # three equal guesses with the mean and variance of a normal law
STAIRS = 0.02  # weight of a move that changes floor


class Strides(NamedTuple):
    """What is known of the move to each row of a walk. NaN is unknown."""

    offset: Array
    along: Array  # standard deviation of the offset in its own direction
    across: Array
    distance: Array  # in a straight line

    def take(self, rows: Array) -> Strides:
        return Strides(*(field[rows] for field in self))


def column(table: pd.DataFrame, name: str) -> Array:
    return table[name].to_numpy(float) if name in table else np.full(len(table), np.nan)


def previous_rows(table: pd.DataFrame) -> Array:
    """The index of the row before each in its walk, or -1."""
    order = pd.Series(np.arange(len(table)))
    track = table["track"].to_numpy() if "track" in table else order
    return order.groupby(track).shift(fill_value=-1).to_numpy()


def robust_fit(features: Array, target: Array, scale: Array) -> Array:
    """Least squares for errors of about `scale`, reweighted so that wild rows have no say."""
    weight = 1 / scale
    for _ in range(6):
        fit = np.linalg.lstsq(weight[:, None] * features, weight * target, rcond=1e-6)[0]
        miss = abs(target - features @ fit) / scale
        weight = 1 / scale / np.hypot(1, miss / (1.5 * np.median(miss) + 1e-9))
    return fit


def shared_part(errors: Array, group: Array, weight: Array) -> float:
    """The weighted mean product of two errors, real or complex, made in the same group."""

    def over_pairs(values: Array) -> float:
        sums = np.bincount(group, values.real) + 1j * np.bincount(group, values.imag)
        return float(np.sum(abs(sums) ** 2) - np.sum(abs(values) ** 2))

    return max(over_pairs(weight * errors), 0) / (over_pairs(weight) + 1e-9)


class Gait(NamedTuple):
    """How the moves that a table reports relate to true ones. The defaults serve without training walks."""

    stride: complex = 1  # true offset = stride * reported + lead * its direction; the angle is the compass's bias
    lead: complex = 0
    slip: float = 0.7  # noise of an offset, along each axis: slip + drift * length
    drift: float = 0.1
    step: float = 0.0  # length of a usual move
    heading_bias: float = 0.1  # radians: the part of the error of a heading that a whole walk shares
    straightness: float = 0.95  # straight-line length of a move over its reported distance

    def seen_in(self, true: Array, guess: Array, walk: Array) -> Gait:
        """With the step and the heading bias of some true moves and our guesses at them."""
        step, wildest = float(np.median(abs(true))), 0.6
        angle = np.clip(np.angle(true * guess.conj()), -wildest, wildest)
        return self._replace(step=step, heading_bias=math.sqrt(shared_part(angle, walk, np.minimum(abs(guess), step))))

    def strides(self, table: pd.DataFrame) -> Strides:
        offset = column(table, "dy") + 1j * column(table, "dx")
        noise, skew = self.slip + self.drift * abs(offset), 1.2  # steps err less than headings do
        expected = self.stride * offset + self.lead * np.exp(1j * np.angle(offset)) * (offset != 0)
        return Strides(expected, noise / skew, noise * skew, self.straightness * column(table, "distance"))


def learn_gait(train: pd.DataFrame) -> Gait:
    """Fitted to the training walks, if what they report explains how they moved."""
    previous, position, gait = previous_rows(train), positions_of(train), Gait()
    true, reported = position - position[previous], Gait(straightness=1).strides(train)
    if (usable := (previous >= 0) & (reported.distance > 0)).sum() >= FEWEST_TO_JUDGE:
        low, ratio, high = np.quantile(abs(true[usable]) / reported.distance[usable], [0.25, 0.5, 0.75])
        if high - low < ratio / 2:
            gait = gait._replace(straightness=float(ratio))
    if (usable := (previous >= 0) & (abs(reported.offset) > 0)).sum() >= FEWEST_TO_JUDGE:
        true, offset = true[usable], reported.offset[usable]
        slack = 1.5 * float(np.median(abs(offset)))  # a short move errs like one this much longer
        features, usual = np.c_[offset, offset / abs(offset)], abs(offset) + slack
        miss = abs(true - features @ (fit := robust_fit(features, true, usual)))
        if np.median(miss) < np.median(abs(true)) / 2:
            drift = float(np.median(miss / usual)) / 1.45  # the width of the peak, for errors with heavy tails
            gait = gait._replace(stride=fit[0], lead=fit[1], slip=slack * drift, drift=drift)
            gait = gait.seen_in(true, features @ fit, pd.factorize(train["track"])[0][usable])
    return gait


def distance_to(targets: Array, position: Array) -> Array:
    return KDTree(coordinates(targets)).query(coordinates(position))[0]


def pooling(group: Array, weight: Array) -> Any:
    """The sparse matrix that sums rows by group, each times its weight."""
    return csr_array((weight.astype(np.float32), (group, np.arange(len(group)))))


def tree_of(position: Array, floor: Array) -> KDTree:
    """A k-d tree in which the floors are out of each other's reach."""
    return KDTree(np.stack([position.real, position.imag, 1e10 * floor], axis=1), balanced_tree=False)


class Reach(NamedTuple):
    """The pairs of cells that a move may join."""

    group: Array  # for each waypoint of the beam, an index into `cell`
    cell: Array
    source: Array  # for each pair, an index into `cell`
    target: Array
    way: Array  # to the target, from where the shift alone would lead
    prior: Array  # of the target


class Cells:
    """The waypoints pooled into squares, floor by floor."""

    def __init__(self, waypoints: Waypoints, size: float, stairs: bool = False) -> None:
        position, floor, prior, grain = waypoints
        self.size, self.of = float(max(size, grain)), np.arange(len(position))
        if size > grain:
            square = pd.factorize(np.round(position / size))[0]
            self.of = pd.factorize(square + len(square) * floor)[0]
        self.prior = np.bincount(self.of, prior)
        share = prior / self.prior[self.of]
        self.position = np.bincount(self.of, share * position.real) + 1j * np.bincount(self.of, share * position.imag)
        self.floor = floor[np.unique(self.of, return_index=True)[1]]
        self.spread = pooling(self.of, share).T.tocsr() if size > grain else None
        self.stairs, self.floor_tree = stairs and np.ptp(floor) > 0, tree_of(self.position, self.floor)
        self.tree = tree_of(self.position, 0 * self.floor) if self.stairs else self.floor_tree

    def reach(self, beam: Array, shift: complex, radius: float) -> Reach:
        """The cells within `radius` of each of the beam's cells plus `shift`."""
        cell, group = np.unique(self.of[beam], return_inverse=True)
        start = self.position[cell] + shift
        tree = tree_of(start, self.floor[cell] * (not self.stairs))
        pairs = tree.sparse_distance_matrix(self.tree, radius, output_type="ndarray")
        source, target = pairs["i"].copy(), pairs["j"].copy()
        prior = self.prior.astype(np.float32)[target]
        if self.stairs:
            prior[self.floor[target] != self.floor[cell][source]] *= STAIRS
        return Reach(group, cell, source, target, (self.position[target] - start[source]).astype(np.complex64), prior)

    def moves(self, reach: Reach, chance: Array) -> Moves:
        pairs = reach.target.astype(np.int32), reach.source.astype(np.int32)
        step = coo_array((chance.astype(np.float32), pairs), (len(self.prior), len(reach.cell)))
        return [step] if self.spread is None else [pooling(reach.group, np.ones(len(reach.group))), step, self.spread]


class Mover:
    """Makes the moves over one set of waypoints. With `stairs`, a move may change floor."""

    def __init__(self, waypoints: Waypoints, gait: Gait, stairs: bool = True) -> None:
        self.waypoints, self.gait, self.stairs = waypoints, gait, stairs
        self.levels, self.crowding = dict[int, Cells](), dict[Cells, Array]()

    def cells(self, size: float) -> Cells:
        level = max(0, round(2 * np.log2(max(size, 1e-9) / self.waypoints.grain)))
        if level not in self.levels:
            self.levels[level] = Cells(self.waypoints, self.waypoints.grain * 2 ** (level / 2), self.stairs)
        return self.levels[level]

    def density_around(self, cells: Cells) -> Array:
        """The prior's mass a square metre near each cell, so that a crowded quarter gains nothing by it."""
        if cells not in self.crowding:
            coarse = self.cells((width := max(0.8 * self.gait.step, 1.5 * cells.size)) / 2)
            pairs = cells.floor_tree.sparse_distance_matrix(coarse.floor_tree, 2.5 * width, output_type="ndarray")
            mass = coarse.prior[pairs["j"]] * np.exp(-0.5 * (pairs["v"] / width) ** 2)
            self.crowding[cells] = (np.bincount(pairs["i"], mass, len(cells.prior)) / width**2).astype(np.float32)
        return self.crowding[cells]

    def by_offset(self, beam: Array, offset: complex, along: float, across: float) -> Moves:
        """Student's t around the reported offset, favouring waypoints that are likely for their area."""
        cells = self.cells(min(along, across) / 2)
        along, across = (math.hypot(noise, cells.size / 3) for noise in (along, across))
        reach, freedom = cells.reach(beam, offset, 5 * max(along, across)), 8
        miss = reach.way * np.complex64(np.exp(-1j * np.angle(offset)))
        square = (miss.real / along) ** 2 + (miss.imag / across) ** 2
        chance = reach.prior / (1 + square / freedom) ** (freedom / 2 + 1)
        chance /= along * across * self.density_around(cells)[reach.cell][reach.source]
        return cells.moves(reach, chance)

    def by_length(self, beam: Array, length: float, measured: bool, facing: Array) -> Moves:
        """A ring of a measured length, or a blur around a pace, on the side that the two compasses point to."""
        cells = self.cells(length / CELLS_PER_MOVE * (1 if measured else 2))
        noise = math.hypot(DISTANCE_NOISE * length, cells.size / 2)
        reach = cells.reach(beam, 0, length + 3 * noise if measured else 3 * length + cells.size)
        apart = abs(reach.way) + np.float32(1e-6)
        if measured:
            ring = 1 / (1 + ((apart - length) / noise) ** 2 / 5)  # cubed: Student's t with 5 degrees of freedom
            chance = reach.prior * (ring * ring * ring + np.float32(SHORTCUT) * (apart < length))
        else:
            ratio = np.sqrt(apart**2 + (cells.size / 3) ** 2) / length
            chance = reach.prior * np.exp(-0.5 * np.minimum((np.log(ratio) / PACE_NOISE) ** 2, 50)) / ratio
        chance *= towards(reach.way, apart, facing[0])
        total = np.bincount(reach.source, chance, len(reach.cell)) + 0.1 * cells.prior[reach.cell]  # a dead end leaks
        return cells.moves(reach, chance * towards(reach.way, apart, facing[1]) / total[reach.source])

    def styles(self, strides: Strides, paces: Sequence[float], facing: Array | None = None) -> list[Style]:
        """A style for each pace, each error of the headings and each meaning of the compass, where these matter."""
        offset, unknown = strides.offset, np.full(len(strides.offset), np.nan)
        unmeasured, bias = np.isnan(offset) & np.isnan(strides.distance), self.gait.heading_bias
        across = np.sqrt(np.maximum(strides.across**2 - (bias * abs(offset)) ** 2, strides.across**2 / 2))

        def moves(pace: float, turn: float, facing: Array, row: int, beam: Array) -> Moves:
            if not np.isnan(offset[row]):
                return self.by_offset(beam, offset[row] * np.exp(1j * turn), strides.along[row], across[row])
            length = pace if unmeasured[row] else float(strides.distance[row])
            return self.by_length(beam, length, not unmeasured[row], facing[row - 1 : row + 1])

        def nowhere(row: int, beam: Array) -> Moves:
            return [coo_array((len(self.waypoints.prior), len(beam)), dtype=np.float32)]

        paces = paces if unmeasured[1:].any() else paces[:1]
        turns = [0.0] if np.isnan(offset[1:]).all() else [*{*(bias * HEADING_ERRORS)}]
        compasses = [(1.0, unknown)]
        if facing is not None and np.isnan(offset[1:]).any():
            compasses = [(COMPASS_LEADS, facing), (1 - COMPASS_LEADS, unknown)]
        jumps = JUMP + GAP * unmeasured / max(unmeasured[1:].sum(), 1) ** 3
        choices = product(paces, turns, compasses)
        styles = [Style(chance, partial(moves, pace, turn, way), jumps) for pace, turn, (chance, way) in choices]
        if len(offset) > 1 and unmeasured[1:].all():  # rows under one name may also have nothing to do with each other
            styles.append(Style(UNRELATED, nowhere, np.ones(len(offset))))
        return styles


def towards(way: Array, apart: Array, compass: complex) -> Array | float:
    """A weight that averages one: BACKWARD against a compass reading, and highest straight along it."""
    if np.isnan(compass):
        return 1.0
    ahead = (way * np.complex64(np.conj(compass))).real / apart
    return BACKWARD + (1 - BACKWARD) * (1 + np.tanh(3 * ahead) + 3.5 * np.exp(8 * (ahead - 1))) / 1.5


def ties(strides: Strides) -> float:
    """How many rows the moves of a walk tie to its first: an offset ties one, and a distance half of one."""
    return float(np.where(np.isnan(strides.offset), 0.5 * ~np.isnan(strides.distance), 1)[1:].sum())


def stations(strides: Strides, grain: float) -> tuple[Array, Strides]:
    """Each row's station, and the moves between stations. Rows less than a grain from the first share one."""
    length = np.where(np.isnan(strides.offset), strides.distance, abs(strides.offset))
    station, walked = np.zeros(len(length), int), 0.0
    for row in range(1, len(length)):
        walked += length[row]
        stays = walked < grain
        station[row], walked = station[row - 1] + (not stays), walked if stays else 0.0
    leg = np.r_[0, station[:-1] + 1]  # the station that each move leads towards
    first = np.unique(station, return_index=True)[1]

    def total(values: Array) -> Array:
        return np.bincount(leg, values)[: len(first)]

    offset = total(strides.offset.real) + 1j * total(strides.offset.imag)
    return station, Strides(offset, strides.along[first], strides.across[first], total(length))
