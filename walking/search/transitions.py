"""The chance of each next waypoint, for the three things that a row may say of its move.

an offset               a distance              nothing
                          . - - .                 . : : .
  o ------> (:)          (   o   )               : : o : :
                          ' - - '                 ' : : '
a blur at its end       a ring                  a wide ring at a guessed pace
"""

import math
from collections import Counter
from collections.abc import Sequence
from functools import partial
from itertools import product

import numpy as np
from scipy.sparse import coo_array, hstack

from solution import Array, batches
from walking.arrays import Sparse
from walking.search.cells import Cells, Reach, Strips
from walking.search.decoder import Hypothesis, Transition, Waypoints
from walking.search.moves import Gait, Moves

CELLS_PER_MOVE = 7  # waypoints are pooled this finely for a measured distance
CELLS_PER_PACE = 3.5
BATCH = 1000  # cells whose transitions are worked out at once
OFFSET_FREEDOM = 8  # of Student's t for the error of an offset: somewhat heavier tails than a Gaussian's
OFFSET_REACH = 4.5  # standard deviations, beyond which those tails are cut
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
SLOW = 3  # metres: scans that err alike look like a walker who lingers, so a pace under this pays at every move
JUMP = 1e-5  # chance that a measured move is wrong, or crosses a gap in the map
PAUSE = 0.003  # chance that an unmeasured one is a pause in the recording; with much less, the beam drops it
BREAK = 0.2  # chance that an unmeasured move beside a measured one is a long break
UNRELATED = 0.1  # prior weight of a walk without measured moves being no walk, against that of one pace
HEADING_ERRORS = np.array([-1.2, 0, 1.2])  # three equal guesses with the mean and variance of a normal law


def towards(way: Array, compass: complex) -> Array | float:
    """A weight that averages one: BACKWARD against a compass reading, and highest straight along it."""
    if np.isnan(compass):
        return 1.0
    cosine = (way * np.complex64(np.conj(compass))).real / (abs(way) + np.float32(1e-6))
    half_ahead = 1 + np.tanh(HALF_SHARPNESS * cosine)  # averages 1
    straight_on = CONE_WEIGHT * np.exp(CONE_CONCENTRATION * (cosine - 1))
    return BACKWARD + (1 - BACKWARD) * (half_ahead + straight_on) / (1 + CONE_MEAN)


class Transitions:
    """Makes the transitions over one set of waypoints.

    Stations are about `apart` from each other where moves are measured, and one of the `paces` where not.
    With `stairs`, a move may change floor. With `beaten`, the prior comes from repeated recordings, and a
    walker is likelier to keep to the trails that many of them took.
    """

    def __init__(
        self,
        waypoints: Waypoints,
        gait: Gait,
        apart: float,
        paces: Sequence[float],
        stairs: bool = True,
        beaten: bool = False,
    ) -> None:
        self.apart = apart
        self.paces = paces
        self.waypoints = waypoints
        self.gait = gait
        self.stairs = stairs
        self.beaten = beaten
        self.levels: dict[int, Cells] = {}
        self.paced: dict[float, Sparse] = {}
        self.cells_paced: Counter[float] = Counter()
        self.densities: dict[tuple[Cells, float], Array] = {}

    def cells(self, size: float) -> Cells:
        """Cells of about that size. Sizes go in steps of root two, so that a few serve all moves."""
        grain = self.waypoints.grain
        level = round(2 * np.log2(max(size, grain) / grain))
        if level not in self.levels:
            self.levels[level] = Cells(self.waypoints, grain * 2 ** (level / 2), self.stairs)
        return self.levels[level]

    def density_around(self, cells: Cells, step: float) -> Array:
        """The prior's mass a square metre near each cell, so that a crowded quarter gains nothing by it."""
        if (cells, step) not in self.densities:
            width = max(0.8 * step, 1.5 * cells.size)  # of a Gaussian blur: about one move
            coarse = self.cells(width / 2)
            count, near = Strips(coarse.position, coarse.floor, width).around(cells.position, cells.floor, 2.5 * width)
            cell = np.repeat(np.arange(len(count)), count)
            mass = coarse.prior[near] * np.exp(-0.5 * (abs(coarse.position[near] - cells.position[cell]) / width) ** 2)
            self.densities[cells, step] = np.bincount(cell, mass, len(count)) / width**2
        return self.densities[cells, step]

    def by_offset(self, beam: Array, offset: complex, along: float, across: float) -> Transition:
        """Student's t around the reported offset, favouring waypoints that are likely for their area."""
        cells = self.cells(min(along, across) / 2)
        blur = cells.size / 3  # about the standard deviation within a cell
        along, across = math.hypot(along, blur), math.hypot(across, blur)
        reach = cells.reach(beam, offset, OFFSET_REACH * max(along, across))
        miss = reach.way * np.complex64(np.exp(-1j * np.angle(offset)))  # turned so that real is along
        square = (miss.real / along) ** 2 + (miss.imag / across) ** 2
        chance = reach.prior / (1 + square / OFFSET_FREEDOM) ** (OFFSET_FREEDOM / 2 + 1)
        step = self.gait.step or self.cells(abs(offset)).size  # without training walks, this move is the usual one
        expected = along * across * self.density_around(cells, step)[reach.cell]
        if abs(offset) < SHORT * along:  # to land on the waypoint just left proves nothing
            expected = np.maximum(expected, reach.totals(chance))
        return cells.through(reach.group, reach.matrix(chance / reach.of_source(expected), len(cells.prior)))

    def leaving(self, cells: Cells, reach: Reach, chance: Array) -> Array:
        """The chances of the pairs, scaled so that each source's sum to about one, or to less at a dead end."""
        if self.beaten:
            kept = BYWAY * (cells.prior[reach.cell] + 1 / len(cells.prior))
            return chance / reach.of_source((reach.totals(chance) + kept) / BYWAY_RETURN)
        return chance / reach.of_source(reach.totals(chance) + DEAD_END * cells.prior[reach.cell])

    def with_compass(self, cells: Cells, reach: Reach, chance: Array, facing: Array) -> Sparse:
        """`facing` is the compass at both ends. That on arrival is evidence, so it comes after the scaling."""
        chance = self.leaving(cells, reach, chance * towards(reach.way, facing[0]))
        return reach.matrix(chance * towards(reach.way, facing[1]), len(cells.prior))

    def by_distance(self, beam: Array, distance: float, facing: Array) -> Transition:
        """A ring: Student's t around the reported distance."""
        cells = self.cells(distance / CELLS_PER_MOVE)
        noise = math.hypot(DISTANCE_NOISE * distance, cells.size / 2)
        reach = cells.reach(beam, 0, distance + 3 * noise)
        apart = abs(reach.way)
        root = 1 / (1 + ((apart - distance) / noise) ** 2 / DISTANCE_FREEDOM)
        ring = root * root * root  # the power is (DISTANCE_FREEDOM + 1) / 2
        chance = reach.prior * (ring + np.float32(SHORTCUT) * (apart < distance))
        return cells.through(reach.group, self.with_compass(cells, reach, chance, facing))

    def at_pace(self, cells: Cells, beam: Array, pace: float, facing: Array) -> Sparse:
        """(cells, those of the beam): a log-normal length around the pace."""
        reach = cells.reach(beam, 0, 3 * pace + cells.size)
        ratio = np.sqrt(abs(reach.way) ** 2 + (cells.size / 3) ** 2) / pace
        surprise = np.minimum((np.log(ratio) / PACE_NOISE) ** 2, 50)  # more would underflow, slowly
        between = self.with_compass(cells, reach, reach.prior * np.exp(-0.5 * surprise) / ratio, facing)
        between.data *= math.sqrt(min(1, pace / SLOW))
        return between

    def by_pace(self, beam: Array, pace: float, facing: Array) -> Transition:
        """A wide ring. Without a compass it is the same at every row, so once that pays it is kept for all cells."""
        cells = self.cells(pace / CELLS_PER_PACE)
        cell, group = np.unique(cells.of[beam], return_inverse=True)
        self.cells_paced[pace] += len(cell)
        if not np.isnan(facing).all() or self.cells_paced[pace] < len(cells.prior):
            return cells.through(group, self.at_pace(cells, beam, pace, facing))
        if pace not in self.paced:
            one_of_each = np.unique(cells.of, return_index=True)[1]
            parts = [self.at_pace(cells, one_of_each[some], pace, facing) for some in batches(len(one_of_each), BATCH)]
            self.paced[pace] = hstack(parts, format="csc")
        return cells.through(group, self.paced[pace][:, cell])

    def nowhere(self, row: int, beam: Array) -> Transition:
        return [coo_array((len(self.waypoints.prior), len(beam)), dtype=np.float32)]

    def hypotheses(self, moves: Moves, elsewhere: Array, facings: Sequence[Array] = ()) -> list[Hypothesis]:
        """One for each pace, each error of the headings and each meaning of the compass, where these matter.

        `elsewhere` marks the stations whose readings show a jump.
        """
        rows = len(moves.offset)
        unmeasured = moves.unmeasured()
        has_offset = ~np.isnan(moves.offset)
        # The error that the walk shares is summed over, so each move keeps only the rest of its own.
        shared = (self.gait.heading_error * abs(moves.offset)) ** 2
        across = np.sqrt(np.maximum(moves.across**2 - shared, moves.across**2 / 2))

        def transition(pace: float, turn: float, compass: Array, row: int, beam: Array) -> Transition:
            if has_offset[row]:
                turned = moves.offset[row] * np.exp(1j * turn)
                return self.by_offset(beam, turned, moves.along[row], across[row])
            if unmeasured[row]:
                return self.by_pace(beam, pace, compass[row - 1 : row + 1])
            return self.by_distance(beam, float(moves.distance[row]), compass[row - 1 : row + 1])

        paces = self.paces if unmeasured[1:].any() else self.paces[:1]
        turns = np.unique(self.gait.heading_error * HEADING_ERRORS) if has_offset[1:].any() else [0.0]
        no_compass = np.full(rows, np.nan)
        compasses = [(1.0, no_compass)]
        if facings and not has_offset[1:].all():
            compasses = [(COMPASS_LEADS / len(facings), facing) for facing in facings]
            compasses.append((1 - COMPASS_LEADS, no_compass))
        beside_a_move = np.r_[False, ~unmeasured[:-1]] | np.r_[~unmeasured[1:], False]
        in_a_lift = elsewhere & (moves.distance < self.apart)  # a longer move outweighs one strange reading
        jumps = np.select([unmeasured & (beside_a_move | elsewhere), unmeasured | in_a_lift], [BREAK, PAUSE], JUMP)
        found = [
            Hypothesis(prior, partial(transition, pace, turn, compass), jumps, may_rest=unmeasured)
            for pace, turn, (prior, compass) in product(paces, turns, compasses)
        ]
        if rows > 1 and unmeasured[1:].all():  # rows under one name may also have nothing to do with each other
            found.append(Hypothesis(UNRELATED, self.nowhere, np.ones(rows)))
        return found
