"""Waypoints pooled into squares. A long move is vague, so on coarse squares it costs no more than a short one."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csc_array

from solution import Array
from walking.arrays import Sparse, group_sums, pooling, squares_of
from walking.search.decoder import Transition, Waypoints

STAIRS = 0.02  # weight of a move that changes floor
STRIP = 2  # cells across a strip


class Strips:
    """Finds the points near many others at once, and several times as fast as a k-d tree.

    strip 2   . . o o o . .      The points are sorted strip by strip, and from west to east in
    strip 1   . o o + o o .      each. So those within a circle are a few runs of that order.
    strip 0   . . o o o . .
    """

    def __init__(self, position: Array, floor: Array, height: float) -> None:
        self.height = height
        self.corner = complex(position.real.min(), position.imag.min())
        place = (position - self.corner) / height
        self.count = int(place.real.max()) + 1  # on a floor
        self.width = place.imag.max() + 1
        key = (floor * self.count + place.real.astype(int)) * self.width + place.imag
        self.order = np.argsort(key, kind="stable").astype(np.int32)
        self.key = key[self.order]

    def around(self, centre: Array, floor: Array, radius: float) -> tuple[Array, Array]:
        """How many points are within about `radius` of each centre, and their indices, centre by centre."""
        place, radius = ((centre - self.corner) / self.height)[:, None], radius / self.height
        strip = np.floor(place.real - radius) + np.arange(int(2 * radius) + 2)
        squared = radius**2 - np.maximum(abs(strip + 0.5 - place.real) - 0.5, 0) ** 2
        half_chord = np.sqrt(np.maximum(squared, 0)) * (strip >= 0) * (strip < self.count)
        west = (floor[:, None] * self.count + strip) * self.width
        first, end = (
            np.searchsorted(self.key, west + np.clip(place.imag + way * half_chord, -0.25, self.width - 0.5))
            for way in (-1, 1)
        )
        runs = (end - first).ravel()
        index = np.repeat(end.ravel() - runs.cumsum(), runs) + np.arange(runs.sum())
        return (end - first).sum(axis=1), self.order[index]


class Reach(NamedTuple):
    """The pairs of cells that a move may join, source by source."""

    cell: Array  # the sources, which hold the beam
    group: Array  # for each waypoint of the beam, an index into `cell`
    pairs: Array  # how many each source has
    target: Array  # for each pair, any cell
    way: Array  # to the target, from where the shift alone would lead
    prior: Array  # of the target

    def of_source(self, values: Array) -> Array:
        """For each pair, from a value for each source."""
        return np.repeat(values.astype(np.float32), self.pairs)

    def matrix(self, chance: Array, cells: int) -> Sparse:
        """(cells, sources), from a value for each pair."""
        starts = np.r_[0, self.pairs.cumsum()].astype(np.int32)
        return csc_array((chance.astype(np.float32, copy=False), self.target, starts), (cells, len(self.cell)))

    def totals(self, chance: Array) -> Array:
        """For each source."""
        return np.add.reduceat(np.append(chance, np.float32(0)), self.pairs.cumsum() - self.pairs) * (self.pairs > 0)


class Cells:
    """Squares of one size, floor by floor. With `stairs`, a move may change floor."""

    def __init__(self, waypoints: Waypoints, size: float, stairs: bool = False) -> None:
        position, floor, prior, grain = waypoints
        self.size = float(max(size, grain))
        self.of = squares_of(position, floor, size) if size > grain else np.arange(len(position))  # each waypoint's
        self.prior = np.bincount(self.of, prior)
        share = prior / self.prior[self.of]
        self.position = group_sums(self.of, share * position)
        self.floor = floor[np.unique(self.of, return_index=True)[1]]
        self.to_waypoints = pooling(self.of, share).T.tocsr() if size > grain else None
        self.stairs = stairs and np.ptp(floor) > 0
        self.storey = self.floor * (not self.stairs)  # a move keeps to it
        self.strips = Strips(self.position, self.storey, STRIP * self.size)
        self.local = (self.position - self.strips.corner).astype(np.complex64)  # single precision is twice as fast

    def reach(self, beam: Array, shift: complex, radius: float) -> Reach:
        """The cells within about `radius` of each of the beam's cells plus `shift`."""
        cell, group = np.unique(self.of[beam], return_inverse=True)
        count, target = self.strips.around(self.position[cell] + shift, self.storey[cell], radius)
        prior = self.prior.astype(np.float32).take(target)
        if self.stairs:
            prior[self.floor[target] != np.repeat(self.floor[cell], count)] *= STAIRS
        way = self.local.take(target) - np.repeat(self.local[cell] + np.complex64(shift), count)
        return Reach(cell, group, count, target, way, prior)

    def through(self, group: Array, between: Sparse) -> Transition:
        """From the beam into its cells, `between` cells, and out to the waypoints. `group` is each one's column."""
        if self.to_waypoints is None:
            return [between]
        return [pooling(group, np.ones(len(group))), between, self.to_waypoints]
