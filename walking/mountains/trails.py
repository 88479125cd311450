"""The ground in the mountains: waypoints and emissions from the learned map of solution.py."""

from collections.abc import Iterator
from itertools import chain

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

import solution
from solution import DRIFTS, POSITION, READING, Array, Column, InputError, Sites, Table
from walking.arrays import pooling
from walking.log import Log, first_rows, walk_numbers
from walking.mountains.compass import conventions, facing
from walking.search.decoder import Emission, Waypoints
from walking.search.ground import Evidence, Route
from walking.search.moves import learn_gait
from walking.search.stations import News, pools_of
from walking.search.transitions import Transitions

CELLS_PER_SPACING = 4  # sites that show the same readings are pooled into waypoints this fine
BAND = 4  # typical spreads of elevation that one waypoint may span
SECTOR = np.pi / 4  # of bearing, likewise
MOST_WAYPOINTS = 15_000  # bounds the time of a row
BEARING_STEP = 2  # degrees to which a compass reading is rounded, so that its weights can be looked up
PACES = (25, 90, 320, 1200)  # metres between calls, for a walk that does not say
WILD = 0.03  # the least emission, so that a walk outlives a wild reading or a wrong map
WRONG_WAY = 0.8  # share of the traffic that ignores the usual direction; once a walker does, every row does
APART = 3  # grains between stations; closer readings meet the same error of the map
REST = 0.02  # odds that a call without a distance is made from where the last one was
SUREST_REST = 1e6  # keeps the weight of a rest within single precision
OFFSET_STEPS = np.array([0, 1.5, 3.2, 5.5, 9, 15, 25, 42])  # altimeter offsets either way, in typical spreads
OFFSET_KEPT = 0.97  # chance that the walker's own offset holds from call to call, as the weather changes
PASSING_OFFSET = 0.35  # chance that a call shows an offset that lasts no longer: that of the map at that place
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


def as_table(log: Log) -> Table:
    return Table("", log.rows, {name: Column(name, unit) for name, unit in log.units.items()})


class Trails:
    """The ground for walks that report elevation and direction. The state's bias is the altimeter's offset."""

    place = POSITION
    self_locating = np.inf  # these readings show a jump by themselves

    def __init__(self, train: Log) -> None:
        self.points = solution.training_points(as_table(train))
        self.units = train.units
        trails = solution.learned_map(self.points, same_log=False)
        self.map = solution.drifted(trails)  # as single readings see it, to judge a test file by
        self.conventions = conventions(train.rows, trails.convention)
        drift = SAME_LOG_DRIFT
        if trails.drift is not None:
            drift = (trails.drift.sum(axis=1) + 1 / len(DRIFTS)) / 2  # a walk pays for a rare offset only once

        sites, grain = few_sites(trails.sites, trails.spacing / CELLS_PER_SPACING)
        mass = sites.mass.sum(axis=1)
        waypoints = Waypoints(sites.position, np.zeros(len(mass), int), mass / mass.sum(), grain)
        gait = learn_gait(train.rows, APART * grain)
        self.transitions = Transitions(waypoints, gait, APART * grain, PACES, beaten=trails.drift is not None)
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

    def vetted(self, test: Log) -> Log:
        """The rows in the training rows' unit, if they fit the map."""
        if not set(READING) <= set(test.rows):
            raise InputError("expected columns elevation and direction, as in the training rows")
        if "track" not in test.rows:
            raise InputError("no track column; name each row's walk (for single readings, use solution.py)")
        return test._replace(rows=solution.vetted(self.map, self.points, self.units, as_table(test)).rows)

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

    def emissions(self, readings: Array) -> Iterator[Emission]:
        waypoints = self.transitions.waypoints
        prior = waypoints.prior.astype(np.float32)
        at_rest, rest_odds = self.rests(readings)
        for row, reading in enumerate(readings):
            likelihood = self.likelihood(*reading)
            anywhere = float(prior @ likelihood @ self.offset_chances) + 1e-30
            rest = rest_odds[row] * at_rest[row] / anywhere
            yield Emission(likelihood / anywhere + WILD, min(float(rest), SUREST_REST))

    def heard(self, test: Log) -> tuple[Log, News]:
        """Of a fast stream, the middle reading of each pool is new."""
        readings = solution.readings_of(test.rows)
        readings[solution.off_the_map(self.points["elevation"].to_numpy(), readings[:, 0], self.noise), 0] = np.nan
        repeated = (readings == np.roll(readings, 1, axis=0)).all(axis=1) & ~first_rows(test.rows)
        new = ~np.isnan(readings).all(axis=1) & ~repeated
        streamed = np.flatnonzero(new & ~np.isnan(readings[:, 0]))
        variance = float(self.sites.elevation.var())
        pool = pools_of(csr_array(readings[streamed, :1]), walk_numbers(test.rows)[streamed], variance)
        count = np.bincount(pool)
        new[np.delete(streamed, count.cumsum() - (count + 1) // 2)] = False
        rows = test.rows.assign(elevation=readings[:, 0], direction=readings[:, 1])
        return test._replace(rows=rows), News(new, repeated, np.zeros(len(new), bool))

    def evidence(self, heard: Log, route: Route) -> Evidence:
        """A station has one reading: the fullest of the rows around it, and of those the nearest."""
        readings = heard.rows[READING].to_numpy()
        station = route.stations.of_rows()
        away = abs(np.arange(len(station)) - route.stations.row[station])
        best = np.lexsort([away, np.isnan(readings).sum(axis=1), station])
        seen = readings[best[np.unique(station[best], return_index=True)[1]]]
        facings = [facing(seen[:, 1], *convention) for convention in self.conventions]
        walks = (self.emissions(seen[stations]) for stations in route.walks)
        return Evidence(chain.from_iterable(walks), facings, self.offset_chances, OFFSET_KEPT)
