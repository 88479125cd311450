"""Mountains: waypoints and evidence from the learned map of solution.py."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

import solution
from solution import DRIFTS, READING, Array, Sites
from walking.io.tables import Log
from walking.search.decoder import Evidence, Walk, Waypoints
from walking.search.movement import Mover, learn_gait, pooling, stations

CELLS_PER_SPACING = 4  # sites that show the same readings are pooled into waypoints this fine
BEARING_STEP = 2  # degrees to which a compass reading is rounded, so that its weights can be looked up
MOST_WAYPOINTS = 15_000
PACES = (25, 90, 320, 1200)  # metres between calls, for a walk that does not say
WILD = 0.03  # evidence that no waypoint falls below, so that a walk outlives a wild reading or a wrong map
WRONG_WAY = 0.8  # share of the traffic that ignores the usual direction; once a walker does, every row does
FRESH = 3  # grains of distance after which a reading counts in full
REST = 0.02  # odds that a call without a distance is made from where the last one was
OFFSET_STEPS = np.array([0, 1.5, 3.2, 5.5, 9, 15, 25, 42])  # altimeter offsets either way, in typical spreads
OFFSET_KEPT = 0.6  # chance that the offset holds from call to call: the weather changes, and so does the map's
SAME_LOG_DRIFT = np.array([0.96, 0.02, 0.01, 0.005, 0.005, 0])  # the chance of each of DRIFTS, without recordings


def pooled(sites: Sites, grain: float) -> Sites:
    """One site for each square, band of elevation and sector of bearing."""
    keys = [np.round(sites.position / grain), np.round(sites.elevation / (4 * np.median(sites.spread)))]
    sector = np.round(solution.axial(sites.bearing) / (np.pi / 4))
    group = pd.MultiIndex.from_arrays([pd.factorize(key)[0] for key in [*keys, sector]]).factorize()[0]
    flipped = np.cos(sites.bearing - sector * np.pi / 4) < 0
    mass = sites.mass.sum(axis=1) + 1e-12
    mean = csr_array((mass / np.bincount(group, mass)[group], (group, np.arange(len(mass)))))
    elevation, forward = mean @ sites.elevation, mean @ np.exp(1j * (sites.bearing + np.pi * flipped))
    return Sites(
        position=mean @ sites.position,
        elevation=elevation,
        spread=np.sqrt(mean @ (sites.spread**2 + (sites.elevation - elevation[group]) ** 2)),
        bearing=np.angle(forward),
        concentration=1 / (mean @ (1 / sites.concentration) + 8 * (1 - abs(forward))),
        stray=mean @ sites.stray,
        mass=pooling(group, 1 + 0 * mass) @ np.where(flipped[:, None], sites.mass[:, ::-1], sites.mass) + 1e-12,
    )


def offset_prior(drift: Array) -> tuple[Array, Array, Array]:
    """The altimeter's offsets, how wide a range each stands for, and its chance; in typical spreads."""
    offsets = np.r_[-OFFSET_STEPS[:0:-1], OFFSET_STEPS]
    widths, scales = np.gradient(offsets), np.maximum(DRIFTS, 0.5)
    chances = np.exp(-0.5 * (offsets[:, None] / scales) ** 2) * widths[:, None]
    return offsets, widths * (offsets != 0), chances / chances.sum(axis=0) @ drift


class Trails:
    """The ground for walks that report elevation and direction."""

    def __init__(self, train: Log) -> None:
        self.points, self.gait = solution.training_points(train.rows), learn_gait(train.rows)
        points = solution.without_echoes(self.points)
        survey = solution.survey_of(points)
        sites, drift = solution.learned_map(survey, same_log=False).sites, SAME_LOG_DRIFT
        if "track" in points:
            sites, drift = solution.for_new_recording(sites, survey, points["track"].to_numpy())
            drift = (drift + 1 / len(drift)) / 2  # a walk pays for a rare offset only once, so rule none out
        grain = survey.spacing / CELLS_PER_SPACING
        while len((few := pooled(sites, grain)).position) > MOST_WAYPOINTS and grain < np.ptp(abs(sites.position)):
            grain *= 2
        mass = few.mass.sum(axis=1)
        self.sites = few._replace(mass=(1 - WRONG_WAY) * few.mass / mass[:, None] + WRONG_WAY / 2)
        waypoints = Waypoints(few.position, np.zeros(len(mass), int), mass / mass.sum(), float(grain))
        self.mover = Mover(waypoints, self.gait)
        self.convention, self.spread = survey.convention, float(np.median(few.spread))
        offsets, widths, self.offset_chances = offset_prior(drift)
        self.shown = (few.elevation[:, None] + offsets * self.spread).astype(np.float32)
        self.precision = (1 / np.hypot(few.spread[:, None], widths * self.spread / 2.5)).astype(np.float32)
        degrees = np.r_[0:360:BEARING_STEP, np.nan]
        self.bearings = solution.bearing_weight(self.sites, degrees).astype(np.float32)[..., None]
        self.steadiest = np.quantile(few.spread, 0.1), np.median(few.concentration)  # the instruments' own noise
        self.noise = self.spread * float(np.maximum(1, drift @ DRIFTS))

    def likelihood(self, elevation: float, degrees: float) -> Array:
        """(waypoints, offsets): the density of a reading, up to a constant."""
        bearing = self.bearings[-1 if np.isnan(degrees) else round(degrees / BEARING_STEP) % (360 // BEARING_STEP)]
        if np.isnan(elevation):
            return bearing * np.ones_like(self.precision)
        surprise = np.minimum(((np.float32(elevation) - self.shown) * self.precision) ** 2, 80)
        return np.exp(-0.5 * surprise) * self.precision * bearing

    def evidence(self, readings: Array, distance: Array) -> Iterator[Evidence]:
        prior, (repeating, rest_odds) = self.mover.waypoints.prior.astype(np.float32), self.rests(readings)
        for row, reading in enumerate(readings):
            likelihood = self.likelihood(*reading)
            usual = float(prior @ likelihood @ self.offset_chances) + 1e-30
            seen = likelihood / usual + WILD
            if np.isnan(distance[row]):
                yield Evidence(seen, min(float(rest_odds[row] * repeating[row] / usual), 1e6))
            else:  # readings closer than the map's own points meet the same error of the map, so each counts less
                fresh = float(distance[row]) / (FRESH * self.mover.waypoints.grain)
                yield Evidence(seen**fresh if row and fresh < 1 else seen)

    def rests(self, readings: Array) -> tuple[Array, Array]:
        """Each reading's density if made where the last was, on the scale of `likelihood`; and the odds of that."""
        (spread, concentration), (climb, turn) = self.steadiest, np.diff(readings, axis=0).T
        cosine = np.cos(np.radians(turn))
        elevation = np.exp(-0.25 * np.minimum((climb / spread) ** 2, 200))
        bearing = solution.compass_likelihood(cosine, np.array(concentration / 2)) * (cosine > 0)
        density = np.nan_to_num(elevation / spread / np.sqrt(2), nan=1) * np.nan_to_num(bearing, nan=0.5)
        # Rests come in runs, so one is likely beside another reading that repeats.
        alike = np.r_[0, 0, np.nan_to_num(elevation * bearing / np.sqrt(np.pi * concentration)), 0]
        return np.r_[0, density], REST + np.maximum(alike[:-2], alike[2:]) ** 2

    def walks(self, test: Log, groups: list[Array]) -> Iterator[tuple[Array, Walk]]:
        """For each group of rows, the station of each row and the walk along those stations."""
        readings, known = solution.numbers_of(test.rows, READING).copy(), self.points[READING].to_numpy()
        solution.check_fit(known, readings, self.noise)
        readings[solution.off_the_map(known[:, 0], readings[:, 0], self.noise), 0] = np.nan
        (sign, zero), waypoints, strides = self.convention, self.mover.waypoints, self.gait.strides(test.rows)
        for rows in groups:
            station, moves = stations(strides.take(rows), waypoints.grain)
            fullest = np.lexsort([np.isnan(readings[rows]).sum(axis=1), station])  # a rest counts as one reading
            seen = readings[rows[fullest[np.unique(station, return_index=True)[1]]]]
            styles = self.mover.styles(moves, PACES, np.exp(1j * (sign * np.radians(seen[:, 1]) + zero)))
            evidence = self.evidence(seen, moves.distance)
            yield station, Walk(waypoints, evidence, styles, self.offset_chances, OFFSET_KEPT)
