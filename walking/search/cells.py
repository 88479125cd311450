"""Waypoints pooled into squares. A long move is vague, so on coarse squares it costs no more than a short one."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.spatial import KDTree

from solution import Array
from walking.arrays import group_sums, pooling, squares_of
from walking.search.decoder import Transition, Waypoints

STAIRS = 0.02  # weight of a move that changes floor
FLOORS_APART = 1e10  # metres: out of any move's reach


def floor_tree(position: Array, floor: Array) -> KDTree:
    """A k-d tree in which the floors are out of each other's reach."""
    return KDTree(np.stack([position.real, position.imag, FLOORS_APART * floor], axis=1), balanced_tree=False)


class Reach(NamedTuple):
    """The pairs of cells that a move may join."""

    cell: Array  # those that hold the beam
    group: Array  # for each waypoint of the beam, an index into `cell`
    source: Array  # for each pair, an index into `cell`
    target: Array  # for each pair, any cell
    way: Array  # to the target, from where the shift alone would lead
    prior: Array  # of the target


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
        self.by_floor = floor_tree(self.position, self.floor)
        self.targets = floor_tree(self.position, 0 * self.floor) if self.stairs else self.by_floor

    def reach(self, beam: Array, shift: complex, radius: float) -> Reach:
        """The cells within `radius` of each of the beam's cells plus `shift`."""
        cell, group = np.unique(self.of[beam], return_inverse=True)
        start = self.position[cell] + shift
        starts = floor_tree(start, self.floor[cell] * (not self.stairs))
        pairs = starts.sparse_distance_matrix(self.targets, radius, output_type="ndarray")
        source, target = pairs["i"].copy(), pairs["j"].copy()
        prior = self.prior.astype(np.float32)[target]
        if self.stairs:
            prior[self.floor[target] != self.floor[cell][source]] *= STAIRS
        way = (self.position[target] - start[source]).astype(np.complex64)
        return Reach(cell, group, source, target, way, prior)

    def transition(self, reach: Reach, chance: Array) -> Transition:
        """From the beam into its cells, between cells by each pair's `chance`, and out to the waypoints."""
        pairs = reach.target.astype(np.int32), reach.source.astype(np.int32)
        between = coo_array((chance.astype(np.float32), pairs), (len(self.prior), len(reach.cell)))
        if self.to_waypoints is None:
            return [between]
        return [pooling(reach.group, np.ones(len(reach.group))), between, self.to_waypoints]
