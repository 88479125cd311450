"""The ground in the mountains: waypoints and emissions from the learned map of solution.py."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

import solution
from solution import DRIFTS, POSITION, READING, Array, InputError, Sites, Table
from walking.arrays import pooling
from walking.log import Log, walk_numbers
from walking.search.decoder import Emission, Walk, Waypoints
from walking.search.moves import learn_gait, stations
from walking.search.transitions import Transitions

CELLS_PER_SPACING = 4  # sites that show the same readings are pooled into waypoints this fine
BAND = 4  # typical spreads of elevation that one waypoint may span
SECTOR = np.pi / 4  # of bearing, likewise
MOST_WAYPOINTS = 15_000  # bounds the time of a row
BEARING_STEP = 2  # degrees to which a compass reading is rounded, so that its weights can be looked up
PACES = (25, 90, 320, 1200)  # metres between calls, for a walk that does not say
WILD = 0.03  # the least emission, so that a walk outlives a wild reading or a wrong map
WRONG_WAY = 0.8  # share of the traffic that ignores the usual direction; once a walker does, every row does
FRESH = 3  # grains of distance after which a reading counts in full
REST = 0.02  # odds that a call without a distance is made from where the last one was
SUREST_REST = 1e6  # keeps the weight of a rest within single precision
OFFSET_STEPS = np.array([0, 1.5, 3.2, 5.5, 9, 15, 25, 42])  # altimeter offsets either way, in typical spreads
OFFSET_KEPT = 0.97  # chance that the walker's own offset holds from call to call, as the weather changes
PASSING_OFFSET = 0.35  # chance that a call shows an offset that lasts no longer: that of the map at that place
NEARBY = 2  # a reading from nearby is spread over about this many times the range of one from the same spot
REST_CREDIT = 1.5  # the most that a repeated reading speaks for a rest, since a short move repeats it too
SAME_LOG_DRIFT = np.array([0.96, 0.02, 0.01, 0.005, 0.005, 0])  # the chance of each of DRIFTS, without recordings
LEAST_MASS = 1e-12


def pooled(sites: Sites, grain: float) -> Sites:
    """One site for each square, band of elevation and sector of bearing."""
    square = np.round(sites.position / grain)
    band = np.round(sites.elevation / (BAND * np.median(sites.spread)))
    sector = np.round(solution.axial(sites.bearing) / SECTOR)
    group = pd.MultiIndex.from_arrays([pd.factorize(key)[0] for key in (square, band, sector)]).factorize()[0]
    mass = sites.mass.sum(axis=1) + LEAST_MASS
    mean = csr_array((mass / np.bincount(group, mass)[group], (group, np.arange(len(mass)))))
    elevation = mean @ sites.elevation
    flipped = np.cos(sites.bearing - sector * SECTOR) < 0  # a group's sites must all point one way
    forward = mean @ np.exp(1j * (sites.bearing + np.pi * flipped))
    bearing_variance = 2 * (1 - abs(forward))
    both_ways = np.where(flipped[:, None], sites.mass[:, ::-1], sites.mass)
    return Sites(
        position=mean @ sites.position,
        elevation=elevation,
        spread=np.sqrt(mean @ (sites.spread**2 + (sites.elevation - elevation[group]) ** 2)),
        bearing=np.angle(forward),
        concentration=1 / (mean @ (1 / sites.concentration) + 4 * bearing_variance),
        stray=mean @ sites.stray,
        mass=pooling(group, np.ones(len(group))) @ both_ways + LEAST_MASS,
    )


def few_sites(sites: Sites, grain: float) -> tuple[Sites, float]:
    """The sites pooled at that grain, or at a coarser one if there would be too many; and the grain."""
    few = pooled(sites, grain)
    while len(few.position) > MOST_WAYPOINTS and grain < np.ptp(abs(sites.position)):
        grain *= 2
        few = pooled(sites, grain)
    return few, float(grain)


def offset_prior(drift: Array) -> tuple[Array, Array, Array]:
    """The altimeter's offsets, the blur that fills the gaps between them, and their chances; in typical spreads."""
    offsets = np.r_[-OFFSET_STEPS[:0:-1], OFFSET_STEPS]
    widths = np.gradient(offsets)
    scales = np.maximum(DRIFTS, 0.5)  # even one altimeter wanders a little
    chances = np.exp(-0.5 * (offsets[:, None] / scales) ** 2) * widths[:, None]
    blur = widths * (offsets != 0) / 2.5  # a Gaussian of that deviation has the step's height and area
    return offsets, blur, chances / chances.sum(axis=0) @ drift


class Trails:
    """The ground for walks that report elevation and direction. The state's bias is the altimeter's offset."""

    place = POSITION

    def __init__(self, train: Log) -> None:
        self.points = solution.training_points(train.rows)
        trails = solution.learned_map(self.points, same_log=False)
        self.map = solution.drifted(trails)  # as single readings see it, to judge a test file by
        drift = SAME_LOG_DRIFT
        if trails.drift is not None:
            drift = (trails.drift + 1 / len(DRIFTS)) / 2  # a walk pays for a rare offset only once, so rule none out

        sites, grain = few_sites(trails.sites, trails.spacing / CELLS_PER_SPACING)
        mass = sites.mass.sum(axis=1)
        waypoints = Waypoints(sites.position, np.zeros(len(mass), int), mass / mass.sum(), grain)
        self.transitions = Transitions(waypoints, learn_gait(train.rows), beaten=trails.drift is not None)
        self.sites = sites._replace(mass=(1 - WRONG_WAY) * sites.mass / mass[:, None] + WRONG_WAY / 2)

        # Tables for `likelihood`: by waypoint and offset, and by rounded bearing and waypoint.
        spread = float(np.median(sites.spread))
        offsets, blur, self.offset_chances = offset_prior(drift)
        self.shown = (sites.elevation[:, None] + offsets * spread).astype(np.float32)
        self.precision = (1 / np.hypot(sites.spread[:, None], blur * spread)).astype(np.float32)
        degrees = np.r_[0:360:BEARING_STEP, np.nan]
        self.bearings = solution.bearing_weight(self.sites, degrees).astype(np.float32)[..., None]

        self.own_spread = np.quantile(sites.spread, 0.1)  # the instruments' noise, without the map's
        self.own_concentration = np.median(sites.concentration)
        self.noise = spread * float(np.maximum(1, drift @ DRIFTS))

    @staticmethod
    def held_out_groups(rows: pd.DataFrame) -> Array:
        if "track" not in rows:
            raise InputError("no track column, and --cv splits by track; for single readings use solution.py --cv")
        return walk_numbers(rows)

    @staticmethod
    def rivals(train: Log, group: Array, test: Log) -> dict[str, pd.DataFrame]:
        """Other methods' answers, for cross-validation. solution.py compares those for single readings."""
        return {}

    def check(self, test: Log) -> None:
        if not set(READING) <= set(test.rows):
            raise InputError("expected columns elevation and direction, as in the training rows")
        if "track" not in test.rows:
            raise InputError("no track column; name each row's walk (for single readings, use solution.py)")
        solution.check_fit(self.map, self.points, test.rows)

    def size_circles(self, test: Log) -> None:
        """On trails one share serves all walks."""

    @staticmethod
    def training_notes(table: Table) -> list[str]:
        return table.training_notes()

    def reading_notes(self, table: Table, test: Log) -> list[str]:
        return table.reading_notes(self.points, self.noise)

    def likelihood(self, elevation: float, degrees: float) -> Array:
        """(waypoints, offsets): the density of a reading, up to a constant."""
        bearing = self.bearings[-1 if np.isnan(degrees) else round(degrees / BEARING_STEP) % (360 // BEARING_STEP)]
        if np.isnan(elevation):
            return bearing * np.ones_like(self.precision)
        surprise = np.minimum(((np.float32(elevation) - self.shown) * self.precision) ** 2, 80)  # no underflow
        lasting = np.exp(-0.5 * surprise) * self.precision
        passing = lasting @ self.offset_chances.astype(np.float32)
        return (lasting + (PASSING_OFFSET / (1 - PASSING_OFFSET) * passing)[:, None]) * ((1 - PASSING_OFFSET) * bearing)

    def repeating(self, earlier: Array, later: Array) -> tuple[Array, Array]:
        """The density of each later reading if made where the earlier was, on the scale of `likelihood`.

        Also how well it repeats that one, from 0 to 1.
        """
        climb, turn = (later - earlier).T
        spread = np.sqrt(2) * self.own_spread  # a difference has the noise of both readings
        elevation = np.exp(-0.5 * np.minimum((climb / spread) ** 2, 100))
        cosine = np.cos(np.radians(turn))
        bearing = solution.compass_likelihood(cosine, np.array(self.own_concentration / 2)) * (cosine > 0)
        density = np.nan_to_num(elevation / spread, nan=1) * np.nan_to_num(bearing, nan=0.5)
        return density, np.nan_to_num(elevation * bearing / np.sqrt(np.pi * self.own_concentration))

    def rests(self, readings: Array) -> tuple[Array, Array]:
        """Each reading's density if made where the last was, and the odds of that."""
        density, repeats = self.repeating(readings[:-1], readings[1:])
        repeats = np.r_[0, 0, repeats, 0]  # rests come in runs, so one is likely beside another reading that repeats
        return np.r_[0, density], REST + np.maximum(repeats[:-2], repeats[2:]) ** 2

    def rest_evidence(self, readings: Array, station: Array) -> float:
        """How well the later rows of each station repeat its first, as a log ratio to chance."""
        resting = np.flatnonzero(np.diff(station) == 0) + 1
        at_rest = self.repeating(readings[np.searchsorted(station, station[resting])], readings[resting])[0]
        return float(np.log(np.clip(at_rest * NEARBY * self.own_spread, WILD, REST_CREDIT)).sum())

    def emissions(self, readings: Array, distance: Array) -> Iterator[Emission]:
        waypoints = self.transitions.waypoints
        prior = waypoints.prior.astype(np.float32)
        at_rest, rest_odds = self.rests(readings)
        for row, reading in enumerate(readings):
            likelihood = self.likelihood(*reading)
            anywhere = float(prior @ likelihood @ self.offset_chances) + 1e-30
            ratio = likelihood / anywhere + WILD
            if np.isnan(distance[row]):
                yield Emission(ratio, min(float(rest_odds[row] * at_rest[row] / anywhere), SUREST_REST))
            else:  # readings closer than the map's own points meet the same error of the map, so each counts less
                fresh = float(distance[row]) / (FRESH * waypoints.grain)
                yield Emission(ratio**fresh if row and fresh < 1 else ratio)

    def walks(self, test: Log, groups: list[Array], on_trial: bool = False) -> Iterator[tuple[Array, Walk]]:
        """For each group of rows, the station of each row and the walk along those stations."""
        readings = solution.readings_of(test.rows)
        readings[solution.off_the_map(self.points["elevation"].to_numpy(), readings[:, 0], self.noise), 0] = np.nan
        waypoints = self.transitions.waypoints
        all_moves = self.transitions.gait.moves(test.rows)
        sign, zero = self.map.convention
        for rows in groups:
            station, moves = stations(all_moves.take(rows), waypoints.grain)
            fullest = np.lexsort([np.isnan(readings[rows]).sum(axis=1), station])  # a rest counts as one reading
            seen = readings[rows[fullest[np.unique(station, return_index=True)[1]]]]
            facing = np.exp(1j * (sign * np.radians(seen[:, 1]) + zero))
            hypotheses = self.transitions.hypotheses(moves, PACES, facing)
            emissions = self.emissions(seen, moves.distance)
            walk = Walk(waypoints, emissions, hypotheses, self.offset_chances, OFFSET_KEPT)
            walk = walk._replace(rest_evidence=self.rest_evidence(readings[rows], station))
            if on_trial:
                walk = walk._replace(without_moves=self.transitions.hypotheses(moves.blank(), PACES, facing))
            yield station, walk
