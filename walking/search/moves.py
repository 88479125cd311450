"""What a row's offset or distance says of the way from the row before, as learned from the training walks."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
import pandas as pd

from solution import FEWEST_TO_JUDGE, Array, positions_of
from walking.arrays import group_sums, robust_fit, shared_variance
from walking.log import column, previous_rows, walk_numbers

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

    def blank(self) -> Moves:
        return Moves(*(field * np.nan for field in self))

    def tied_rows(self) -> float:
        """How many rows the moves tie to the walk's first: an offset ties one, and a distance half of one."""
        return float(np.where(np.isnan(self.offset), 0.5 * ~np.isnan(self.distance), 1)[1:].sum())


def offsets_of(rows: pd.DataFrame) -> Array:
    return column(rows, "dy") + 1j * column(rows, "dx")


class Gait(NamedTuple):
    """How the moves that rows report relate to true ones. The defaults serve without training walks."""

    stride: complex = 1  # true offset = stride * reported + lead * its direction; the angle is the compass's bias
    lead: complex = 0
    slip: float = 0.7  # noise of an offset, along each axis: slip + drift * length
    drift: float = 0.1
    step: float = 0.0  # length of a usual move
    heading_error: float = 0.1  # radians: the part of the error of a heading that a whole walk shares
    straightness: float = 0.95  # straight-line length of a move over its reported distance

    def seen_in(self, true: Array, guess: Array, walk: Array) -> Gait:
        """With the step and the heading error of some true offsets and our guesses at them."""
        step = float(np.median(abs(true)))
        angle = np.clip(np.angle(true * guess.conj()), -WILDEST_TURN, WILDEST_TURN)
        weight = np.minimum(abs(guess), step)  # the angle of a short move means little
        return self._replace(step=step, heading_error=math.sqrt(shared_variance(angle, walk, weight)))

    def moves(self, rows: pd.DataFrame) -> Moves:
        """Rows from phone traces state their own noise, as `along` and `across`."""
        offset = offsets_of(rows)
        expected = self.stride * offset + self.lead * np.exp(1j * np.angle(offset)) * (offset != 0)
        noise = self.slip + self.drift * abs(offset)
        along, across = column(rows, "along"), column(rows, "across")
        return Moves(
            expected,
            along=np.where(along > 0, along, noise / SKEW),
            across=np.where(across > 0, across, noise * SKEW),
            distance=self.straightness * column(rows, "distance"),
        )


def with_distances(gait: Gait, true: Array, reported: Array) -> Gait:
    low, ratio, high = np.quantile(abs(true) / reported, [0.25, 0.5, 0.75])
    return gait._replace(straightness=float(ratio)) if high - low < ratio / 2 else gait


def with_offsets(gait: Gait, true: Array, reported: Array, walk: Array) -> Gait:
    slack = SLACK * float(np.median(abs(reported)))
    scale = abs(reported) + slack
    features = np.c_[reported, reported / abs(reported)]
    fit = robust_fit(features, true, scale)
    miss = abs(true - features @ fit)
    if np.median(miss) >= np.median(abs(true)) / 2:
        return gait
    drift = float(np.median(miss / scale)) / PEAK_WIDTH
    gait = gait._replace(stride=fit[0], lead=fit[1], slip=slack * drift, drift=drift)
    return gait.seen_in(true, features @ fit, walk)


def learn_gait(train: pd.DataFrame) -> Gait:
    """Fitted to the training walks, as far as what they report explains how they moved."""
    previous = previous_rows(train)
    position = positions_of(train)
    true = position - position[previous]
    distance, offset = column(train, "distance"), offsets_of(train)
    gait = Gait()
    if (usable := (previous >= 0) & (distance > 0)).sum() >= FEWEST_TO_JUDGE:
        gait = with_distances(gait, true[usable], distance[usable])
    if (usable := (previous >= 0) & (abs(offset) > 0)).sum() >= FEWEST_TO_JUDGE:
        gait = with_offsets(gait, true[usable], offset[usable], walk_numbers(train)[usable])
    return gait


def stations(moves: Moves, grain: float) -> tuple[Array, Moves]:
    """Each row's station, and the moves between stations. Rows less than a grain from the first share one."""
    length = np.where(np.isnan(moves.offset), moves.distance, abs(moves.offset))
    station = np.zeros(len(length), int)
    walked = 0.0
    for row in range(1, len(length)):
        walked += length[row]
        station[row] = station[row - 1]
        if not walked < grain:  # an unknown length moves on too
            station[row] += 1
            walked = 0.0
    leg = np.r_[0, station[:-1] + 1]  # the station that each move leads towards
    first = np.unique(station, return_index=True)[1]
    offset = group_sums(leg, moves.offset)[: len(first)]
    distance = np.bincount(leg, length)[: len(first)]
    return station, Moves(offset, moves.along[first], moves.across[first], distance)
