"""The chance of each next waypoint, for the three things that a row may say of its move.

an offset               a distance              nothing
                          . - - .                 . : : .
  o ------> (:)          (   o   )               : : o : :
                          ' - - '                 ' : : '
a blur at its end       a ring                  a wide ring at a guessed pace
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from itertools import product

import numpy as np
from scipy.sparse import coo_array

from solution import Array
from walking.search.cells import Cells
from walking.search.decoder import Hypothesis, Transition, Waypoints
from walking.search.moves import Gait, Moves

CELLS_PER_MOVE = 7  # waypoints are pooled this finely for a measured distance, and half as finely for a pace
OFFSET_FREEDOM = 8  # of Student's t for the error of an offset: somewhat heavier tails than a Gaussian's
OFFSET_REACH = 5  # standard deviations, beyond which those tails are cut
SHORT = 2  # standard deviations, under which an offset may be none at all
DISTANCE_NOISE = 0.13  # of a reported distance against the straight line, as a share of it
DISTANCE_FREEDOM = 5  # trails bend, so its tails are heavier still
SHORTCUT = 0.015  # weight of ending well short of the distance walked: a loop or a U-turn
PACE_NOISE = 0.55  # standard deviation of the logarithm of a move that nobody measured
DEAD_END = 0.1  # of a cell's prior: with less than this within reach, a walker is unlikely to have been there
BYWAY = 3  # the same where recordings show which trails are used, in that cell's prior and in a usual cell's
BYWAY_RETURN = 1.6  # a usual walker then has this much less than all, and gets it back

BACKWARD = 0.02  # weight of a move that goes against a compass reading
HALF_SHARPNESS = 3  # how quickly the weight falls from the half ahead of the compass to the half behind
CONE_CONCENTRATION = 8  # von Mises kappa of going straight on: about 20 degrees
CONE_WEIGHT = 3.5  # at its peak, beside 2 for the half ahead
CONE_MEAN = 0.5  # that cone's average over all ways: CONE_WEIGHT / sqrt(2 pi CONE_CONCENTRATION)

COMPASS_LEADS = 0.8  # prior chance that a walker's compass shows the way of travel, not just the trail's line
JUMP = 1e-5  # chance that a single move is wrong, or crosses a gap in the map
BREAK = 0.2  # chance that a walk's one unmeasured move is a long break; each of many is far less likely to be
UNRELATED = 0.1  # prior weight of a walk without measured moves being no walk, against that of one pace
HEADING_ERRORS = np.array([-1.2, 0, 1.2])  # three equal guesses with the mean and variance of a normal law


def towards(way: Array, apart: Array, compass: complex) -> Array | float:
    """A weight that averages one: BACKWARD against a compass reading, and highest straight along it."""
    if np.isnan(compass):
        return 1.0
    cosine = (way * np.complex64(np.conj(compass))).real / apart
    half_ahead = 1 + np.tanh(HALF_SHARPNESS * cosine)  # averages 1
    straight_on = CONE_WEIGHT * np.exp(CONE_CONCENTRATION * (cosine - 1))
    return BACKWARD + (1 - BACKWARD) * (half_ahead + straight_on) / (1 + CONE_MEAN)


class Transitions:
    """Makes the transitions over one set of waypoints.

    With `stairs`, a move may change floor. With `beaten`, the prior comes from repeated recordings, and a
    walker is likelier to keep to the trails that many of them took.
    """

    def __init__(self, waypoints: Waypoints, gait: Gait, stairs: bool = True, beaten: bool = False) -> None:
        self.waypoints = waypoints
        self.gait = gait
        self.stairs = stairs
        self.beaten = beaten
        self.levels: dict[int, Cells] = {}
        self.densities: dict[Cells, Array] = {}

    def cells(self, size: float) -> Cells:
        """Cells of about that size. Sizes go in steps of root two, so that a few serve all moves."""
        grain = self.waypoints.grain
        level = round(2 * np.log2(max(size, grain) / grain))
        if level not in self.levels:
            self.levels[level] = Cells(self.waypoints, grain * 2 ** (level / 2), self.stairs)
        return self.levels[level]

    def density_around(self, cells: Cells) -> Array:
        """The prior's mass a square metre near each cell, so that a crowded quarter gains nothing by it."""
        if cells not in self.densities:
            width = max(0.8 * self.gait.step, 1.5 * cells.size)  # of a Gaussian blur: about one move
            coarse = self.cells(width / 2)
            pairs = cells.by_floor.sparse_distance_matrix(coarse.by_floor, 2.5 * width, output_type="ndarray")
            mass = coarse.prior[pairs["j"]] * np.exp(-0.5 * (pairs["v"] / width) ** 2)
            self.densities[cells] = (np.bincount(pairs["i"], mass, len(cells.prior)) / width**2).astype(np.float32)
        return self.densities[cells]

    def by_offset(
        self, beam: Array, offset: complex, along: float, across: float, on_trial: bool = False
    ) -> Transition:
        """Student's t around the reported offset, favouring waypoints that are likely for their area."""
        cells = self.cells(min(along, across) / 2)
        blur = cells.size / 3  # about the standard deviation within a cell
        along, across = math.hypot(along, blur), math.hypot(across, blur)
        reach = cells.reach(beam, offset, OFFSET_REACH * max(along, across))
        miss = reach.way * np.complex64(np.exp(-1j * np.angle(offset)))  # turned so that real is along
        square = (miss.real / along) ** 2 + (miss.imag / across) ** 2
        chance = reach.prior / (1 + square / OFFSET_FREEDOM) ** (OFFSET_FREEDOM / 2 + 1)
        chance /= along * across * self.density_around(cells)[reach.cell][reach.source]
        if on_trial and abs(offset) < SHORT * along:  # to land on the waypoint just left proves nothing
            chance /= np.maximum(np.bincount(reach.source, chance), 1).astype(np.float32)[reach.source]
        return cells.transition(reach, chance)

    def by_length(self, beam: Array, length: float, measured: bool, facing: Array) -> Transition:
        """A ring of a measured length, or a blur around a pace. `facing` is the compass at both ends."""
        cells = self.cells(length / CELLS_PER_MOVE * (1 if measured else 2))
        noise = math.hypot(DISTANCE_NOISE * length, cells.size / 2)
        reach = cells.reach(beam, 0, length + 3 * noise if measured else 3 * length + cells.size)
        apart = abs(reach.way) + np.float32(1e-6)
        if measured:
            root = 1 / (1 + ((apart - length) / noise) ** 2 / DISTANCE_FREEDOM)
            ring = root * root * root  # Student's t; the power is (DISTANCE_FREEDOM + 1) / 2
            chance = reach.prior * (ring + np.float32(SHORTCUT) * (apart < length))
        else:
            ratio = np.sqrt(apart**2 + (cells.size / 3) ** 2) / length
            surprise = np.minimum((np.log(ratio) / PACE_NOISE) ** 2, 50)  # more would underflow, slowly
            chance = reach.prior * np.exp(-0.5 * surprise) / ratio  # log-normal
        chance *= towards(reach.way, apart, facing[0])
        total: Array = np.bincount(reach.source, chance, len(reach.cell))
        if self.beaten:
            total = (total + BYWAY * (cells.prior[reach.cell] + 1 / len(cells.prior))) / BYWAY_RETURN
        else:
            total = total + DEAD_END * cells.prior[reach.cell]
        # The compass on arrival is evidence, so it comes after the chances are made to sum to one.
        return cells.transition(reach, chance * towards(reach.way, apart, facing[1]) / total[reach.source])

    def nowhere(self, row: int, beam: Array) -> Transition:
        return [coo_array((len(self.waypoints.prior), len(beam)), dtype=np.float32)]

    def hypotheses(
        self, moves: Moves, paces: Sequence[float], facing: Array | None = None, on_trial: bool = False
    ) -> list[Hypothesis]:
        """One for each pace, each error of the headings and each meaning of the compass, where these matter."""
        rows = len(moves.offset)
        unmeasured = moves.unmeasured()
        has_offset = ~np.isnan(moves.offset)
        # The error that the walk shares is summed over, so each move keeps only the rest of its own.
        shared = (self.gait.heading_error * abs(moves.offset)) ** 2
        across = np.sqrt(np.maximum(moves.across**2 - shared, moves.across**2 / 2))

        def transition(pace: float, turn: float, compass: Array, row: int, beam: Array) -> Transition:
            if has_offset[row]:
                turned = moves.offset[row] * np.exp(1j * turn)
                return self.by_offset(beam, turned, moves.along[row], across[row], on_trial)
            length = pace if unmeasured[row] else float(moves.distance[row])
            return self.by_length(beam, length, not unmeasured[row], compass[row - 1 : row + 1])

        paces = paces if unmeasured[1:].any() else paces[:1]
        turns = np.unique(self.gait.heading_error * HEADING_ERRORS) if has_offset[1:].any() else [0.0]
        no_compass = np.full(rows, np.nan)
        compasses = [(1.0, no_compass)]
        if facing is not None and not has_offset[1:].all():
            compasses = [(COMPASS_LEADS, facing), (1 - COMPASS_LEADS, no_compass)]
        jumps = JUMP + BREAK * unmeasured / max(unmeasured[1:].sum(), 1) ** 3
        found = [
            Hypothesis(prior, partial(transition, pace, turn, compass), jumps)
            for pace, turn, (prior, compass) in product(paces, turns, compasses)
        ]
        if rows > 1 and unmeasured[1:].all():  # rows under one name may also have nothing to do with each other
            found.append(Hypothesis(UNRELATED, self.nowhere, np.ones(rows)))
        return found
