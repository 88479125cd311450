"""Floor plans: where one can walk, and where on a floor a surveyor would put a new waypoint."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.ndimage import distance_transform_edt
from scipy.spatial import KDTree

from solution import Array, InputError, coordinates
from walking.search.decoder import Waypoints
from walking.search.movement import distance_to

PIXEL = 0.5  # metres, on any floor under MOST_PIXELS across
MOST_PIXELS = 1500
MARGIN = 20  # metres around the known waypoints that are open to walkers, if there is no plan
GRID = 1.25  # metres between generated waypoints; about what a surveyor's tap is good for
MOST_GENERATED = 12_000  # on a floor
IN_WALL = 0.7  # metres by which a waypoint may lie inside a shop
CORNER_BEND = 0.5  # metres that a wall must stray from a straight line to have a corner
BANDS = np.array([0, 0.6, 1.2, 2, 3, 5, 8, 13, 21])  # metres from a wall, a corner or a known waypoint


class Plan(NamedTuple):
    corridors: Any  # a shapely area, in metres
    walls: list[Array]  # positions along each outline
    corners: Array


def read_plan(folder: Path) -> Plan:
    """The floor's outline less its shops. The outline's bounding box maps onto the floor's width and height."""
    if not (folder / "geojson_map.json").exists():
        raise InputError(f"{folder}: no usable floor plan (geojson_map.json is missing)")
    import shapely  # the `indoor` extra
    from shapely.geometry import shape

    try:
        size = json.loads((folder / "floor_info.json").read_bytes())["map_info"]
        features = json.loads((folder / "geojson_map.json").read_bytes())["features"]
        areas = [shape(feature["geometry"]) for feature in features if feature["geometry"]]
        low, high = np.reshape(areas[0].bounds, (2, 2))
        if not (high > low).all():
            raise ValueError("its outline is empty")
        scale = np.array([size["width"], size["height"]], float) / (high - low)
        outline, *shops = shapely.make_valid(shapely.transform(areas, lambda points: (points - low) * scale))
        corridors = outline.difference(shapely.union_all(shops)).buffer(0)
    except (OSError, ValueError, LookupError, TypeError, AttributeError, shapely.errors.ShapelyError) as error:
        raise InputError(f"{folder}: no usable floor plan ({error})") from None
    walls = [shapely.get_coordinates(ring) @ [1j, 1] for ring in shapely.get_rings(shapely.get_parts(corridors))]
    if not walls:
        raise InputError(f"{folder}: no usable floor plan (it has no corridors)")
    return Plan(corridors, walls, shapely.get_coordinates(corridors.simplify(CORNER_BEND)) @ [1j, 1])


class Raster:
    """Square pixels over a site, for look-ups that must be quick."""

    def __init__(self, covered: Array) -> None:
        self.origin = covered.real.min() - MARGIN + 1j * (covered.imag.min() - MARGIN)
        spans = np.array([np.ptp(covered.real), np.ptp(covered.imag)]) + 2 * MARGIN
        self.size = max(PIXEL, spans.max() / MOST_PIXELS)
        self.rows, self.columns = (int(count) + 2 for count in spans / self.size)

    def centres(self) -> Array:
        rows, columns = np.arange(self.rows)[:, None], np.arange(self.columns)
        return self.origin + self.size * (rows + 1j * columns)

    def index(self, position: Array, storey: Array | int = 0) -> Array:
        """Into a flat array of the pixels of one storey after another."""
        scaled = (position - self.origin) / self.size + (0.5 + 0.5j)
        row, column = np.clip(scaled.real, 0, self.rows - 1), np.clip(scaled.imag, 0, self.columns - 1)
        return (storey * self.rows + row.astype(int)) * self.columns + column.astype(int)


def clearance(plan: Plan | None, known: Array, raster: Raster) -> Array:
    """Each pixel's distance to the nearest wall, negative inside shops. Without a plan, a wall is far from all."""
    centres = raster.centres()
    if plan is None:
        unvisited = np.ones(centres.size, bool)
        unvisited[raster.index(known)] = False
        return MARGIN - raster.size * distance_transform_edt(unvisited.reshape(centres.shape)).ravel()
    import shapely

    inside = shapely.contains_xy(plan.corridors, centres.imag, centres.real)
    depth = np.where(inside, distance_transform_edt(inside) - 0.5, 0.5 - distance_transform_edt(~inside))
    return raster.size * depth.ravel()


class Storey(NamedTuple):
    """One floor's plan, and the waypoints of its training walks."""

    level: int
    plan: Plan | None
    visited: Array  # positions
    walk: Array  # of each visit


def new_visits(storey: Storey) -> tuple[Array, Array]:
    """The places that a single walk stood at, and how far each is from the nearest of another walk."""
    ranks = np.arange(min(40, len(storey.visited))) + 1
    away, near = KDTree(coordinates(storey.visited)).query(coordinates(storey.visited), ranks)
    gap = np.where(storey.walk[near] != storey.walk[:, None], away, np.inf).min(axis=1)
    return storey.visited[gap > 0], gap[gap > 0]


def liking(chosen: Array, offered: Array) -> Array:
    """For each offered distance, how much more often than by chance one in its band was chosen."""
    picks, offers = (np.bincount(np.searchsorted(BANDS, part), minlength=len(BANDS) + 1) for part in (chosen, offered))
    return ((picks + 2) / (offers * len(chosen) / len(offered) + 2))[np.searchsorted(BANDS, offered)]


def storey_waypoints(storey: Storey, room: Array, raster: Raster) -> tuple[Array, Array]:
    """The known waypoints and a grid over the corridors, with a prior that sums to one.

    The grid favours the distances from walls, corners and known waypoints at which new ones were put.
    """
    place = np.unique(storey.visited)
    step = max(GRID, np.sqrt(np.sum(room > -IN_WALL) * raster.size**2 / MOST_GENERATED))
    grid = np.unique(np.round(raster.centres().ravel()[room > -IN_WALL] / step)) * step
    grid = np.r_[grid[room[raster.index(grid)] > -IN_WALL], place[:1]]
    new, gap = new_visits(storey)
    share = liking(gap, distance_to(place, grid))
    if storey.plan is not None:
        share *= liking(room[raster.index(new)], room[raster.index(grid)])
        # Corners lie on walls, so the two likings overlap and this one counts half.
        share *= liking(distance_to(storey.plan.corners, new), distance_to(storey.plan.corners, grid)) ** 0.5
    novel = np.clip(len(new) / len(storey.visited), 0.05, 0.9)
    return np.r_[place, grid], np.r_[np.full(len(place), (1 - novel) / len(place)), novel * share / share.sum()]


class Layout:
    """The waypoints of all the floors of a site, and pixels over them."""

    def __init__(self, storeys: list[Storey]) -> None:
        walls = [wall for storey in storeys if storey.plan for wall in storey.plan.walls]
        self.raster = Raster(np.concatenate([*(storey.visited for storey in storeys), *walls]))
        self.levels = np.array([storey.level for storey in storeys])
        rooms = [clearance(storey.plan, storey.visited, self.raster) for storey in storeys]
        parts = [storey_waypoints(storey, room, self.raster) for storey, room in zip(storeys, rooms, strict=True)]
        position, prior = map(np.concatenate, zip(*parts, strict=True))
        floor = np.repeat(self.levels, [len(part) for part, _ in parts])
        self.waypoints = Waypoints(position, floor, prior / prior.sum(), GRID)

    def pixel(self, position: Array, floor: Array) -> Array:
        return self.raster.index(position, np.searchsorted(self.levels, floor))
