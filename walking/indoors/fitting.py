"""Checks a floor plan against the known waypoints, and mends its scale if they show it to be wrong."""

import numpy as np
from scipy.special import expit
lazy import shapely

from solution import FEWEST_TO_JUDGE, Array, InputError
from walking.indoors.layout import IN_WALL
from walking.indoors.plans import Plan, plan_of
from walking.indoors.raster import Raster

TRUE_SHARE = 0.98  # share of the waypoints that lie in the corridors of a true plan, or within IN_WALL of them
USABLE = 0.95  # under this, even at the best scale, it is the plan of something else
STRETCHES = np.exp(np.arange(-0.3, 0.3, 0.008))  # tried along each axis, in steps narrower than a corridor
FINER = np.exp(np.arange(-0.008, 0.008, 0.001))
TAP_NOISE = 0.4  # metres by which a surveyor's tap strays over a wall
STRAY = 0.01  # weight of a waypoint that lies anywhere
MOST_WAYPOINTS = 400  # enough to fit two numbers


def share_inside(plan: Plan, known: Array) -> float:
    return float(np.mean(shapely.distance(plan.corridors, shapely.points(known.imag, known.real)) < IN_WALL))


def best_stretch(plan: Plan, known: Array) -> tuple[float, float]:
    """The factors east and north by which to stretch the plan, so that the waypoints are likeliest."""
    raster = Raster(np.concatenate(plan.walls))
    log_chance = np.log(expit(raster.clearance(plan.corridors) / TAP_NOISE) + STRAY)

    def best(easts: Array, norths: Array) -> tuple[float, float, float]:
        shrunk = 1j * known.imag / easts[:, None, None] + known.real / norths[:, None]
        # A larger plan has more corridor to be in by chance, hence the second term.
        fits = log_chance[raster.index(shrunk)].mean(axis=2) - np.log(np.outer(easts, norths))
        east, north = np.unravel_index(fits.argmax(), fits.shape)
        return fits.max(), float(easts[east]), float(norths[north])

    _, _, width, height = plan.corridors.bounds
    starts = [(1, 1), (height / width, width / height)]  # as stated, or with width and height swapped
    _, east, north = max(best(east * STRETCHES, north * STRETCHES) for east, north in starts)
    return best(east * FINER, north * FINER)[1:]


def fitted(plan: Plan, visited: Array) -> tuple[Plan, str]:
    """The plan, and what was done to it if anything. One that cannot be fitted is an InputError."""
    known = np.unique(visited)
    known = known[:: 1 + len(known) // MOST_WAYPOINTS]
    inside = share_inside(plan, known)
    if inside < TRUE_SHARE and len(known) >= FEWEST_TO_JUDGE:
        east, north = best_stretch(plan, known)
        stretched = plan_of(shapely.transform(plan.corridors, lambda points: points * [east, north]))
        if share_inside(stretched, known) >= max(USABLE, inside + 1 - TRUE_SHARE):
            return stretched, f"the plan was scaled by {east:.3f} east and {north:.3f} north to fit the waypoints"
    if inside < USABLE:
        raise InputError(f"no usable floor plan ({1 - inside:.0%} of the waypoints lie outside its corridors)")
    return plan, ""
