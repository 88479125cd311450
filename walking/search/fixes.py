"""Positions that rows bring along: a trailhead, a GPS fix, another model's answer. Each is one more emission."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from solution import COVERAGE, Array
from walking.arrays import distance_to
from walking.log import FIX, column, first_rows
from walking.search.decoder import Emission, Waypoints
from walking.search.ground import Route

FREEDOM = 4  # of Student's t for the miss of a fix: other people's circles have heavy tails too
RADIUS = np.sqrt(FREEDOM * ((1 - COVERAGE) ** (-2 / FREEDOM) - 1))  # in scales: holds COVERAGE of that t in a plane
WRONG_FIX = 0.02  # the least emission, so that a walk outlives a wrong fix
WRONG_FLOOR = 0.02  # weight of a waypoint on another floor than the fix names
OFF_THE_MAP = 10  # radii from every waypoint


class Fixes(NamedTuple):
    """For each row; NaN is none."""

    position: Array
    radius: Array  # no less than the waypoints' grain
    floor: Array

    def known(self) -> Array:
        return ~np.isnan(self.position)

    def off_the_map(self, waypoints: Waypoints) -> Array:
        far = self.known()
        if far.any():
            far[far] = distance_to(waypoints.position, self.position[far]) > OFF_THE_MAP * self.radius[far]
        return far


def fixes_of(rows: pd.DataFrame, waypoints: Waypoints) -> Fixes:
    x, y, radius, floor = (column(rows, name) for name in FIX)
    return Fixes(y + 1j * x, np.hypot(radius, waypoints.grain), floor)


def usable_fixes(rows: pd.DataFrame, waypoints: Waypoints) -> Fixes:
    """Without those that are off the map, or that merely repeat the last row's."""
    fixes = fixes_of(rows, waypoints)
    repeated = (fixes.position == np.roll(fixes.position, 1)) & ~first_rows(rows)
    return fixes._replace(position=np.where(repeated | fixes.off_the_map(waypoints), np.nan, fixes.position))


def likelihood(waypoints: Waypoints, fixes: Fixes) -> Array:
    """Of each waypoint, given the fixes of one station. Those err together, so they share one weight."""
    log = np.zeros(len(waypoints.prior))
    shares = fixes.radius**-2 / np.sum(fixes.radius**-2)
    for position, radius, floor, share in zip(*fixes, shares, strict=True):
        square = (RADIUS * abs(waypoints.position - position) / radius) ** 2
        log -= share * (FREEDOM / 2 + 1) * np.log1p(square / FREEDOM)
        log += share * np.log(WRONG_FLOOR) * (abs(waypoints.floor - floor) > 0.5)
    density = np.exp(log - log.max())
    return (density / (waypoints.prior @ density) + WRONG_FIX).astype(np.float32)


def with_fixes(emissions: Iterable[Emission], fixes: Fixes, route: Route, waypoints: Waypoints) -> Iterator[Emission]:
    """Each fix counts for its nearest station, moved along the reported path to there."""
    row = np.flatnonzero(fixes.known())
    station = route.stations.of_rows()[row]
    moved = fixes.position[row] + route.path[route.stations.row[station]] - route.path[row]
    first = np.searchsorted(station, np.arange(len(route.stations.row) + 1)).tolist()
    for emission, start, end in zip(emissions, first, first[1:], strict=False):
        if start < end:
            own = row[start:end]
            weight = likelihood(waypoints, Fixes(moved[start:end], fixes.radius[own], fixes.floor[own]))
            emission = Emission(emission.likelihood * weight[:, None], rest=0)  # a rest would pass the fix by
        yield emission
