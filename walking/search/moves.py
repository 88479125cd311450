"""What a row's offset or distance says of the way from the row before, as learned from the training walks."""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd

from solution import FEWEST_TO_JUDGE, Array, positions_of
from walking.arrays import robust_fit, shared_variance
from walking.log import column, first_rows, walk_numbers
from walking.search.stations import News, Stations, stations_of

MOVE = ["dx", "dy", "along", "across", "distance"]  # the columns that tell of one
SKEW = 1.2  # counted steps err less than headings do, so an offset is surer along its way than across
WILDEST_TURN = 0.6  # radians; a larger error of heading is a mistake, not a bias
PEAK_WIDTH = 1.45  # the median miss over the width of the peak, for errors in a plane with heavy tails
SLACK = 1.5  # usual moves; a short move errs like one this much longer


class Moves(NamedTuple):
    """What is known of the move to each row of a walk. NaN is unknown."""

    offset: Array
    along: Array  # standard deviation of the offset in its own direction
    across: Array
    distance: Array  # in a straight line

    def take(self, rows: Array) -> Moves:
        return Moves(*(field[rows] for field in self))

    def unmeasured(self) -> Array:
        return np.isnan(self.offset) & np.isnan(self.distance)

    def length(self) -> Array:
        return np.where(np.isnan(self.offset), self.distance, abs(self.offset))

    def blank(self) -> Moves:
        return Moves(*(field * np.nan for field in self))

    def tied_rows(self) -> float:
        """How many rows the moves tie to the walk's first: an offset ties one, and a distance half of one."""
        return float(np.where(np.isnan(self.offset), 0.5 * ~np.isnan(self.distance), 1)[1:].sum())


def offsets_of(rows: pd.DataFrame) -> Array:
    return column(rows, "dy") + 1j * column(rows, "dx")


class Gait(NamedTuple):
    """How the moves that rows report relate to true ones. The defaults serve without training walks."""

    stride: complex = 1  # true offset = stride * reported; the angle is the compass's bias
    lead: complex = 0  # see `shrink`
    slip: float = 0.7  # noise of an offset, along each axis: slip + drift * length
    drift: float = 0.1
    step: float = 0.0  # length of a usual move
    heading_error: float = 0.1  # radians: the part of the error of a heading that a whole walk shares
    straightness: float = 0.95  # straight-line length of a move over its reported distance
    mirrored: bool = False  # the map's y runs down, say, while dy is north
    shrink: complex = 1  # marked places are about equally far apart: shrink * that offset + lead * its direction

    def seen_in(self, true: Array, guess: Array, walk: Array) -> Gait:
        """With the step and the heading error of some true offsets and our guesses at them."""
        step = float(np.median(abs(true)))
        angle = np.clip(np.angle(true * guess.conj()), -WILDEST_TURN, WILDEST_TURN)
        weight = np.minimum(abs(guess), step)  # the angle of a short move means little
        return self._replace(step=step, heading_error=math.sqrt(shared_variance(angle, walk, weight)))

    def scaled(self, rows: pd.DataFrame) -> Moves:
        """The rows' own moves on the map's scale. Rows from phone traces state their noise, as `along` and `across`."""
        offset = offsets_of(rows)
        offset = self.stride * (offset.conj() if self.mirrored else offset)
        along, across = (column(rows, name).copy() for name in ("along", "across"))
        return Moves(offset, along, across, self.straightness * column(rows, "distance"))

    def between_marks(self, offset: Array, given: Array) -> Array:
        """Scaled offsets, drawn towards the usual length where their stations are `given`."""
        return np.where(given & (offset != 0), self.shrink * offset + self.lead * np.exp(1j * np.angle(offset)), offset)

    def judged(self, moves: Moves, given: Array) -> Moves:
        """Scaled moves between stations, with the error to expect of each."""
        noise = self.slip + self.drift * abs(moves.offset / self.stride)
        return moves._replace(
            offset=self.between_marks(moves.offset, given),
            along=np.where(moves.along > 0, moves.along, noise / SKEW),
            across=np.where(moves.across > 0, moves.across, noise * SKEW),
        )


def moves_between(stations: Stations, moves: Moves) -> Moves:
    """The move to each station, from those of the rows."""
    along, across = (np.sqrt(stations.legs(noise**2)) for noise in (moves.along, moves.across))
    return Moves(stations.legs(moves.offset), along, across, stations.legs(moves.length()))


def with_distances(gait: Gait, true: Array, reported: Array) -> Gait:
    low, ratio, high = np.quantile(abs(true) / reported, [0.25, 0.5, 0.75])
    return gait._replace(straightness=float(ratio)) if high - low < ratio / 2 else gait


def with_offsets(gait: Gait, true: Array, reported: Array, walk: Array, given: Array) -> Gait:
    slack = SLACK * float(np.median(abs(reported)))
    scale = abs(reported) + slack
    plain, mirror = (robust_fit(offset[:, None], true, scale)[0] for offset in (reported, reported.conj()))
    # Along one straight corridor the two fit alike, so a mirror must fit far better.
    mirrored = bool(np.median(abs(true - mirror * reported.conj())) < np.median(abs(true - plain * reported)) / 2)
    learned = gait._replace(stride=mirror if mirrored else plain, mirrored=mirrored)
    scaled = learned.stride * (reported.conj() if mirrored else reported)
    if given.sum() >= FEWEST_TO_JUDGE:
        shrink, lead = robust_fit(np.c_[scaled, np.exp(1j * np.angle(scaled))][given], true[given], scale[given])
        learned = learned._replace(shrink=shrink, lead=lead)
    guess = learned.between_marks(scaled, given)
    miss = abs(true - guess)
    if np.median(miss) >= np.median(abs(true)) / 2:
        return gait
    drift = float(np.median(miss / scale)) / PEAK_WIDTH
    return learned._replace(slip=slack * drift, drift=drift).seen_in(true, guess, walk)


def training_stations(train: pd.DataFrame, apart: float, new: Array | None) -> tuple[Array, Stations]:
    """The order that puts one walk after another, and the stations in it. `new` marks the rows with readings."""
    order = np.argsort(walk_numbers(train), kind="stable")
    train = train.iloc[order]
    news = None if new is None else News(new[order], *np.zeros((2, len(order)), bool))
    moves = Gait(straightness=1).scaled(train)
    return order, stations_of(first_rows(train), moves.offset, moves.length(), apart, news)


def marked_rows(train: pd.DataFrame, apart: float, new: Array) -> Array:
    """Whether each row is a place of its own, and not merely logged on the way between two `given` stations."""
    order, stations = training_stations(train, apart, new)
    on_the_way = (stations.share > 0) & stations.given[stations.after]
    return ~on_the_way[np.argsort(order)] | new


def learn_gait(train: pd.DataFrame, apart: float, new: Array | None = None) -> Gait:
    """Fitted to the stations of the training walks, as far as what they report explains how they moved."""
    gait = Gait()
    if not {"dx", "distance"} & set(train):
        return gait
    order, stations = training_stations(train, apart, new)
    train = train.iloc[order]
    moved = np.where(first_rows(train), np.nan, np.diff(positions_of(train), prepend=0))
    distance, offset = column(train, "distance"), offsets_of(train)
    true, distance, offset = map(stations.legs, (moved, distance, offset))
    if (usable := ~np.isnan(true) & (distance > 0)).sum() >= FEWEST_TO_JUDGE:
        gait = with_distances(gait, true[usable], distance[usable])
    if (usable := ~np.isnan(true) & (abs(offset) > 0)).sum() >= FEWEST_TO_JUDGE:
        walk = walk_numbers(train)[stations.row]
        gait = with_offsets(gait, true[usable], offset[usable], walk[usable], stations.given[usable])
    return gait
