"""Positions that rows bring along: a trailhead, a GPS fix, another model's answer. Each is one more emission."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from solution import Array
from walking.arrays import distance_to
from walking.log import FIX, column, first_rows
from walking.search.decoder import Emission, Waypoints
from walking.search.ground import Route

EDGE = 6  # power by which a fix's weight falls outside its circle; inside, it is nearly even
UNRELATED = 0.78  # radii between the misses of two fixes that share none of them, at the median
LEAST_SHARED = 0.1  # of the error of a walk's fixes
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
    """Of each waypoint, given the fixes of one station, which share one weight."""
    log = np.zeros(len(waypoints.prior))
    shares = fixes.radius**-2 / np.sum(fixes.radius**-2)
    for position, radius, floor, share in zip(*fixes, shares, strict=True):
        log -= share * np.log1p((abs(waypoints.position - position) / radius) ** EDGE)
        log += share * np.log(WRONG_FLOOR) * (abs(waypoints.floor - floor) > 0.5)
    density = np.exp(log - log.max())
    return (density / (waypoints.prior @ density) + WRONG_FIX).astype(np.float32)


def worth(start: Array, radius: Array) -> float:
    """The weight of each of a walk's fixes, given where each puts the start of the reported path.

    Those differ less than the radii allow if the fixes err together, as another model's answers do.
    """
    if len(start) < 2:
        return 1
    apart = np.median(abs(np.diff(start)) / np.maximum(radius[1:], radius[:-1]))
    shared = max(1 - float(apart / UNRELATED) ** 2, LEAST_SHARED)
    return 1 / (1 + shared * (len(start) - 1))


def with_fixes(emissions: Iterable[Emission], fixes: Fixes, route: Route, waypoints: Waypoints) -> Iterator[Emission]:
    """Each fix counts for its nearest station, moved along the reported path to there."""
    row = np.flatnonzero(fixes.known())
    station = route.stations.of_rows()[row]
    fixes = Fixes(fixes.position[row] - route.path[row], fixes.radius[row], fixes.floor[row])
    first = np.searchsorted(station, np.arange(len(route.stations.row) + 1))
    emissions = iter(emissions)
    for stations in route.walks:
        one_each = first[stations][first[stations] < first[stations + 1]]
        power = worth(fixes.position[one_each], fixes.radius[one_each])
        for index, emission in zip(stations, emissions, strict=False):
            if first[index] < first[index + 1]:
                start, radius, floor = (field[first[index] : first[index + 1]] for field in fixes)
                weight = likelihood(waypoints, Fixes(start + route.path[route.stations.row[index]], radius, floor))
                emission = Emission(emission.likelihood * weight[:, None] ** power, rest=0)  # a rest would pass it by
            yield emission
