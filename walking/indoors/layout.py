"""The waypoints of a building and their prior: the known places, and a grid of new ones.

A table may cover a desk or a campus, so its grid takes its scale from the gaps between its places.
A mall's surveyors tap their waypoints on a plan, so its grid fills the corridors and learns their habits.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

import solution
from solution import FOLDS, Array, coordinates
from walking.arrays import distance_to, squares_of
from walking.groups import PLACE_SIZE
from walking.indoors.plans import Plan
from walking.indoors.raster import Raster
from walking.search.cells import Cells
from walking.search.decoder import Waypoints

NOVELTY = (0.05, 0.9)  # bounds on the chance of standing where nobody stood before: neither is ever certain
MARKED_NOVELTY = 0.25  # where a survey scans at each place many times: people come back to marked places
SCATTERED_NOVELTY = 0.5  # and where it does not

STEPS_PER_GAP = 3  # of the grid, in the usual gap between a new place and the known ones
MOST_STEPS = 30  # from a known place to the grid's edge
MOST_GENERATED = 10_000  # or two for each known place, if that is more
THINNED = 1.5  # steps of the grid between the places that are kept of a dense walk
WIDEST_GAP = 30  # usual gaps; one lone place must not stretch the grid

GRID = 1.25  # metres between generated waypoints on a plan; about what a surveyor's tap is good for
MOST_ON_A_FLOOR = 12_000
IN_WALL = 0.7  # metres by which a waypoint may lie inside a shop
BANDS = np.array([0, 0.6, 1.2, 2, 3, 5, 8, 13, 21])  # metres from a wall, a corner or a known waypoint
IMAGINED_VISITS = 2  # in each band, so that a few real ones rule nothing out
RADIO_SPOTS = 2.5  # metres between the spots of a mall's radio map; Wi-Fi tells nothing finer there


class Visits(NamedTuple):
    """Where the training rows, or their scans, were made."""

    position: Array
    floor: Array
    group: Array  # numbers those that would give each other away

    def take(self, rows: Array) -> Visits:
        return Visits(*(field[rows] for field in self))


class SpotIndex(NamedTuple):
    """Finds the spot of the radio map that lies at some shift from each waypoint."""

    raster: Raster
    pixel: Array  # of each waypoint
    spot: Array  # of each pixel

    def at(self, shift: complex) -> Array:
        return self.spot.take(self.pixel + self.raster.step(shift), mode="clip")


class Layout(NamedTuple):
    waypoints: Waypoints
    spots: tuple[Array, Array]  # the positions and floors at which the radio map is worked out
    gap: float  # the usual distance from a new scan to the nearest known one
    spot_index: SpotIndex | None = None  # None if the spots are the waypoints, and every scan is made at one


def held_out_gaps(visits: Visits) -> Array:
    """Each visit's distance to the nearest one of its floor in another fold; infinite if there is none."""
    position, floor, group = visits
    gaps = np.full(len(position), np.inf)
    for out in solution.folds(group, min(FOLDS, group.max(initial=0) + 1)) if len(group) else []:
        for level in np.unique(floor[out]):
            known = ~out & (floor == level)
            held = out & (floor == level)
            if known.any():
                gaps[held] = distance_to(np.unique(position[known]), position[held])
    return gaps


def prior_of(known: int, weight: Array, novelty: float) -> Array:
    """For so many known places, all alike, and then for a grid of new ones by their `weight`."""
    novelty = float(np.clip(novelty, *NOVELTY))
    return np.r_[np.full(known, (1 - novelty) / known), novelty * weight / weight.sum()]


def grid_around(known: Array, step: float, reach: float) -> tuple[Array, Array]:
    """The nodes of a square grid within `reach` of the known places, and how far each is from them."""
    steps = np.arange(-np.ceil(reach / step), np.ceil(reach / step) + 1)
    nodes = np.unique(np.round(known / step))
    for way in (1, 1j):
        nodes = pd.Index((nodes[:, None] + way * steps).ravel()).unique().to_numpy()
    away = distance_to(known, step * nodes)
    return step * nodes[away < reach], away[away < reach]


def novelty_of(visits: Visits, gaps: Array, places: int) -> float:
    """The chance that a new row is made at none of the known places."""
    in_walks = places > 2 * (visits.group.max() + 1)
    if in_walks or (gaps == 0).any():  # they tell how often a walker stands where none stood before
        return float(np.mean(gaps > 0))
    return SCATTERED_NOVELTY if places > len(gaps) / 2 else MARKED_NOVELTY


def around_places(visits: Visits) -> Layout:
    """The surveyed places, and a grid that thins out away from them as the gaps of held-out rows do."""
    gaps = held_out_gaps(visits)
    first = np.unique(squares_of(visits.position, visits.floor, PLACE_SIZE / 10), return_index=True)[1]
    novelty = novelty_of(visits, gaps, len(first))
    position, floor, _ = visits.take(first)
    gaps = gaps[first]
    gaps = gaps[(gaps > 0) & np.isfinite(gaps)]
    gaps = np.clip(gaps, PLACE_SIZE, WIDEST_GAP * max(PLACE_SIZE, float(np.median(gaps)))) if len(gaps) else np.ones(1)

    reach = 1.2 * np.quantile(gaps, 0.95)  # a little past nearly all
    step = max(np.median(gaps) / STEPS_PER_GAP, reach / MOST_STEPS)
    if novelty > NOVELTY[1]:  # no place is marked, so those of a dense walk need be no closer than the grid
        keep = np.unique(squares_of(position, floor, THINNED * step), return_index=True)[1]
        position, floor = position[keep], floor[keep]
    most = max(MOST_GENERATED, 2 * len(position))
    levels = np.unique(floor)
    while True:
        grids = [grid_around(position[floor == level], step, reach) for level in levels]
        nodes, away = map(np.concatenate, zip(*grids, strict=True))
        if len(nodes) <= most:
            break
        step *= 1.05 * np.sqrt(len(nodes) / most)  # a little more than should do, so that one try is enough
    prior = prior_of(len(position), np.exp(-away / np.mean(gaps)), novelty)
    floors = np.r_[floor, np.repeat(levels, [len(grid) for grid, _ in grids])]
    waypoints = Waypoints(np.r_[position, nodes], floors, prior / prior.sum(), float(step))
    return Layout(waypoints, (waypoints.position, waypoints.floor), float(np.median(gaps)))


def new_visits(visits: Visits) -> tuple[Array, Array]:
    """The places of a floor that a single walk stood at, and how far each is from the nearest of another walk."""
    ranks = np.arange(min(40, len(visits.position))) + 1  # few walks have more waypoints of their own nearby
    away, near = KDTree(coordinates(visits.position)).query(coordinates(visits.position), ranks)
    gap = np.where(visits.group[near] != visits.group[:, None], away, np.inf).min(axis=1)
    return visits.position[gap > 0], gap[gap > 0]


def density_ratio(chosen: Array, offered: Array) -> Array:
    """For each offered distance, how much more often than by chance one in its band was chosen."""
    picks, offers = (np.bincount(np.searchsorted(BANDS, part), minlength=len(BANDS) + 1) for part in (chosen, offered))
    by_chance = offers * len(chosen) / len(offered)
    return ((picks + IMAGINED_VISITS) / (by_chance + IMAGINED_VISITS))[np.searchsorted(BANDS, offered)]


def floor_waypoints(visits: Visits, plan: Plan | None, raster: Raster) -> tuple[Array, Array]:
    """The known waypoints of a floor and a grid over its corridors, with a prior that sums to one.

    The grid favours the distances from walls, corners and known waypoints at which new ones were put.
    """
    known = np.unique(visits.position)
    room = raster.clearance(plan.corridors) if plan else raster.clearance_around(known)
    is_open = room > -IN_WALL
    step = max(GRID, np.sqrt(is_open.sum() * raster.size**2 / MOST_ON_A_FLOOR))
    grid = np.unique(np.round(raster.centres().ravel()[is_open] / step)) * step
    grid = np.r_[grid[is_open[raster.index(grid)]], known[:1]]  # never empty
    new, gap = new_visits(visits)
    weight = density_ratio(gap, distance_to(known, grid))
    if plan:
        weight *= density_ratio(room[raster.index(new)], room[raster.index(grid)])
        # Corners lie on walls, so the two ratios overlap and this one counts half.
        weight *= density_ratio(distance_to(plan.corners, new), distance_to(plan.corners, grid)) ** 0.5
    return np.r_[known, grid], prior_of(len(known), weight, len(new) / len(visits.position))


def over_plans(visits: Visits, scans: Visits, plans: Mapping[int, Plan]) -> Layout:
    """The waypoints of every floor that has visits, whether or not it has a plan."""
    levels = np.unique(visits.floor)
    walls = [wall for level in levels if level in plans for wall in plans[level].walls]
    raster = Raster(np.concatenate([visits.position, *walls]))
    parts = [floor_waypoints(visits.take(visits.floor == level), plans.get(level), raster) for level in levels]
    position, prior = map(np.concatenate, zip(*parts, strict=True))
    floor = np.repeat(levels, [len(part) for part, _ in parts])
    waypoints = Waypoints(position, floor, prior / prior.sum(), GRID)

    spots = Cells(waypoints, RADIO_SPOTS)
    pixel = raster.index(position, np.searchsorted(levels, floor))
    spot = raster.territories(spots.position, np.searchsorted(levels, spots.floor), len(levels))
    gaps = held_out_gaps(scans)
    gaps = gaps[np.isfinite(gaps)]
    gap = 2 * float(np.median(gaps)) if len(gaps) else 0  # scans lie along lines, so the gaps between lines are wider
    return Layout(waypoints, (spots.position, spots.floor), max(gap, RADIO_SPOTS), SpotIndex(raster, pixel, spot))
