#!/usr/bin/env python3
"""Lost in the Mountains: choose where to land, given a hiker's elevation and compass bearing.

The error is pi * distance^2, so the best landing point is the posterior mean of the position:

    read tables -> trail map (sites) -> likelihood of a reading at each site -> weighted mean

reading   an elevation and a bearing (degrees clockwise from north); either may be blank
point     a training row: a position and the reading made there
link      two points taken to be neighbours on a trail
site      a spot on a link, with a prior mass and the reading expected there
heading   a point and a way to leave it: 2 * point along its compass bearing, 2 * point + 1 against,
          so heading // 2 is the point and heading ^ 1 turns round

Positions are complex numbers, north + i * east, so abs() is a distance and angle() is a bearing.
"""

from __future__ import annotations

import argparse
import atexit
import csv
import gc
import io
import json
import math
import os
import re
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

try:
    import numpy as np
    import pandas as pd
    from scipy.spatial import KDTree
    from scipy.special import i0e
except KeyboardInterrupt:  # these imports are most of a short run
    sys.exit(130)

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Array = np.ndarray[Any, np.dtype[Any]]
Progress = Callable[[Sequence[Any]], Iterable[Any]]  # wraps a long loop, perhaps to draw a bar

POSITION, READING = ["x", "y"], ["elevation", "direction"]
METHODS = ("classic", "learned")
MAX_FILE_BYTES = 100_000_000  # about 4 million training rows or 12 million readings
MAX_VALUE = 1e9  # no map is this wide, and its square is still safe
KATTIS_BYTES = 128 * 1024  # the default source limit of Kattis's problem tools
ZERO_SCORE_ERROR, FULL_SCORE_ERROR = 1.7e9, 1.0e9  # m^2
DEGREE = math.pi / 180
COVERAGE = 0.9  # chance that the search circle holds the hiker

# Settings of the learned map. None is in metres: lengths count in spacings between points.
CANDIDATES = 24  # nearest points considered for a link
SIDESTEP_COST = 4.0  # how much more a link pays for going across a compass bearing than along it
LAYER_GAP = 2.0  # typical elevation gaps beyond which two points look like separate recordings
HOPS = 16  # points on each side of a link that tell its traffic
HILL_LENGTH = 4.5  # spacings over which the trail keeps its slope
STRAY_COMPASS = 0.02  # weight of a bearing that has nothing to do with the trail
SITE_BUDGET = 60_000  # dense maps have short links, which need fewer sites
LEARNING_ROWS = 4000  # enough to learn a dozen numbers
EXACT_READINGS = 5000  # more readings than this are rounded to a fine grid
CIRCLE_SITES = 20_000  # a sample this large is enough to size a search circle
MAX_POINTS = 300_000  # larger training sets are thinned, which bounds time and memory


class InputError(ValueError):
    """A fault that the user can mend; the message says how."""


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Put a file's name in front of the faults found while working on it."""
    try:
        yield
    except (InputError, csv.Error) as error:
        raise InputError(f"{path}: {error}") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; expected a file here, so check the path") from None


# ---- Reading tables ------------------------------------------------------------------------------

BLANKS = {"", "na", "n/a", "#n/a", "nan", "null", "none"}
UNIT = r"(m|met(er|re)s?|ft|f[eo]+t|deg(rees?)?|°|dbm)"
DECORATION = re.compile(r"^'|(?<=\d)\s*(m|deg|°|dbm)$|(?<=\d)[\s'’](?=\d{3}(?!\d))")  # '12, 34°, 1 234
EITHER_WAY = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")  # 1,234: a thousand, or just over one?
THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(?P<mark>[.,])\d{3}(\1\d{3})*(?!\1)(?P<fraction>[.,]\d+)?")
NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?")


def column_name(cell: str) -> str:
    """'Elevation (m)' -> 'elevation', 'WiFi 12' -> 'wifi_12'."""
    return re.sub(rf"\s*[(\[].*|[\s_/,]+{UNIT}$", "", cell.strip("#'\" \t\xa0").lower()).replace(" ", "_")


def find_header(lines: list[str], required: list[str], known: re.Pattern[str]) -> tuple[int, str, list[str]]:
    """The line index, separator and cells of the header: the top line that names most known columns."""
    headers = []
    for (index, line), separator in product(enumerate(lines[:50]), ",;\t| "):
        if separator in line and required[0] in line.lower():
            titles = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
            names = {*filter(known.fullmatch, map(column_name, titles))}
            headers.append((not names.issuperset(required), -len(names), len(titles), index, separator, titles))
    if headers and not min(headers)[0]:
        return min(headers)[3:]
    found = lines[min(headers)[3]] if headers else next(filter(str.strip, lines), "")
    raise InputError(
        f"expected a header naming {', '.join(required)}, found {repr(found[:60]) if found else 'an empty file'}; "
        "check the header, and that the training file comes first"
    )


def parse_number(cell: str, decimal_marks: str) -> float:
    """A cell as people write it, given the decimal marks seen in its file."""
    text = DECORATION.sub("", cell.strip().lower()).replace("−", "-")
    if text in BLANKS:
        return np.nan
    if EITHER_WAY.fullmatch(text) and len(decimal_marks) != 1:
        return np.inf
    if (match := THOUSANDS.fullmatch(text)) and (match["fraction"] or match["mark"] not in decimal_marks):
        text = text.replace(match["mark"], "")
    return float(text.replace(",", ".")) if NUMBER.fullmatch(text) else np.inf


def parse_numbers(cells: Array, separator: str) -> Array:
    """Cells as numbers: NaN where blank, infinite where unreadable or ambiguous."""
    numbers = np.array(pd.to_numeric(cells, errors="coerce"), float)
    doubtful, marks = np.isnan(numbers), "."
    if separator == ";" or "," in "".join(cells[doubtful]):  # then even 1.234 may mean a thousand and more
        telling = " ".join(cell for cell in cells if not EITHER_WAY.fullmatch(cell.strip()))
        doubtful[:], marks = True, "".join({*re.findall(r"([.,])\d+(?![\d.,])", telling)})
    numbers[doubtful] = [parse_number(cell, marks) for cell in cells[doubtful]]
    return numbers


def split_cells(lines: list[str], header: int, separator: str, width: int) -> Array:
    """(lines, width) texts. Blank stand-ins for the top lines keep the numbering and fix the width."""
    top, padding = [separator.join(['""'] * width)] * (header + 1), separator + " \t"
    body = io.BytesIO("\n".join(top + [line.rstrip(padding) for line in lines[header + 1 :]]).encode())
    try:
        return pd.read_csv(
            body, sep=separator, header=None, dtype=object, na_filter=False,
            skip_blank_lines=False, skipinitialspace=True, low_memory=False,
        ).to_numpy()  # fmt: skip
    except pd.errors.ParserError as error:
        cure = "a decimal comma is likely, so write 20.5 for 20,5" if "fields" in str(error) else "close the quote"
        raise InputError(f"{str(error).split('error: ')[-1].strip()}; {cure}") from None


def parse_table(text: str, required: list[str], optional: Sequence[str], label: str) -> pd.DataFrame:
    if "\0" in text:
        raise InputError("expected CSV text, found binary data; unzip it, or save it as CSV")
    lines, known = re.split("\r\n?|\n", text), re.compile("|".join([*required, *optional]))
    header, separator, titles = find_header(lines, required, known)
    while not titles[-1].strip():
        titles.pop()
    names = pd.Index([column_name(title) for title in titles])
    if repeated := [name for name in names[names.duplicated()] if known.fullmatch(name)]:
        raise InputError(f"two columns are named {repeated[0]}; rename or remove one")
    cells = split_cells(lines, header, separator, len(names))
    rows = np.flatnonzero((cells != "").any(axis=1))
    columns = [index for index, name in enumerate(names) if known.fullmatch(name) and name != label]
    codes, distinct = pd.factorize(cells[rows[:, None], columns].ravel())
    values = parse_numbers(distinct, separator)[codes].reshape(len(rows), len(columns))
    if len(faults := np.argwhere(abs(values) > MAX_VALUE)):
        row, column = faults[0]
        raise InputError(
            f"line {rows[row] + 1}, column {names[columns[column]]}: {cells[rows[row], columns[column]]!r:.40} is "
            f"unreadable, ambiguous or beyond {MAX_VALUE:.0e}; write it like 1234.5, with no thousands mark"
        )
    table = pd.DataFrame(values, rows + 1, names[columns], copy=False)
    if label and label in names:
        if stray := [row for row in rows if separator not in lines[row]]:  # such text would pass for a label
            raise InputError(f"line {stray[0] + 1}: {lines[stray[0]]!r:.40} is no row of the table; remove it")
        table[label] = [cell.strip() for cell in cells[rows, names.get_loc(label)]]
    table.attrs = {name: title for name, title in zip(names, titles, strict=True) if name == "elevation"}
    return table


def read_table(path: Path, required: list[str], optional: Sequence[str] = (), label: str = "") -> pd.DataFrame:
    """The required columns and any that match an `optional` pattern, by line number. Only `label` stays text."""
    with naming(path), open(path, "rb") as file:
        if os.path.getsize(path) > MAX_FILE_BYTES or len(raw := file.read(MAX_FILE_BYTES + 1)) > MAX_FILE_BYTES:
            raise InputError(f"over the limit of {MAX_FILE_BYTES // 10**6} MB; split or thin the file")
        return parse_table(raw.decode(json.detect_encoding(raw), "backslashreplace"), required, optional, label)


def check_same_unit(train: pd.DataFrame, test: pd.DataFrame, path: Path) -> None:
    titles = [table.attrs.get("elevation", "") for table in (train, test)]
    if len({unit[0] for title in titles for unit in re.findall(r"[\W_](m|f)\w*\W*$", title.lower())}) > 1:
        raise InputError(f"{path}: column {titles[1]!r} differs from training's {titles[0]!r}; use one unit")


def numbers_of(table: pd.DataFrame, columns: list[str]) -> Array:
    """A table's columns as a (rows, columns) array, checked, for tables that came from elsewhere."""
    if missing := [name for name in columns if name not in table]:
        raise InputError(f"expected columns {', '.join(columns)}; add {', '.join(missing)}")
    values = table[columns].to_numpy(float, na_value=np.nan)
    if (abs(values) > MAX_VALUE).any():
        raise InputError(f"{', '.join(columns)} must be within {MAX_VALUE:.0e}; blank the wild values")
    return values


def positions_of(table: pd.DataFrame) -> Array:
    return numbers_of(table, POSITION) @ [1j, 1]


def place_of(points: pd.DataFrame) -> Array:
    """Numbers the distinct positions 0, 1, ..., so that twins can be kept in one fold."""
    return pd.factorize(positions_of(points))[0]


def training_points(table: pd.DataFrame) -> pd.DataFrame:
    """The complete rows, each once. Refuses units that would give nonsense."""
    points = pd.DataFrame(numbers_of(table, POSITION + READING), columns=POSITION + READING).dropna()
    if points.empty:
        raise InputError("no row has all of x, y, elevation and direction; add at least one")
    extent, size = np.ptp(points[POSITION].to_numpy(), axis=0).max(), points.abs().max()
    if size[POSITION].max() <= 180 and size[POSITION].min() <= 90 and 0 < extent < (20 if len(points) > 50 else 2):
        raise InputError("x and y look like longitude and latitude; project them to metres, as in UTM")
    if size["direction"] < 6.3 and (points["direction"] % 1 > 0).mean() > 0.5 and len(points) > 50:
        raise InputError("direction looks like radians; convert it to degrees in both files")
    return points.assign(direction=points["direction"] % 360).drop_duplicates()


# ---- The trail map -------------------------------------------------------------------------------


class Sites(NamedTuple):
    """Where a hiker may be, and what the instruments would show there. One row a site."""

    position: Array
    elevation: Array
    spread: Array  # standard deviation of an altimeter reading
    bearing: Array  # radians
    concentration: Array  # von Mises kappa of the doubled compass angle, about 1 / (4 * variance)
    stray: Array  # weight of a compass reading that could be anything
    mass: Array  # (sites, 2): prior for walking along the bearing, and against it

    def take(self, index: Array) -> Sites:
        return Sites(*(field[index] for field in self))


class TrailMap(NamedTuple):
    sites: Sites
    links: Array  # (links, 2) end positions
    learned: dict[str, float]
    convention: tuple[int, float] = (1, 0.0)  # see compass_convention


def plain_sites(position: Array, elevation: Array, bearing: Array, spread: float, kappa: float) -> Sites:
    """Sites with equal mass, two-way traffic and one noise level."""
    one = np.ones(len(position))
    return Sites(position, elevation, spread * one, bearing, kappa * one, 0 * one, np.c_[one, one])


def unpack(points: pd.DataFrame) -> tuple[Array, Array, Array]:
    return positions_of(points), points["elevation"].to_numpy(), np.radians(points["direction"].to_numpy())


def coordinates(position: Array) -> Array:
    """(points, 2) x and y, for the libraries that take no complex numbers."""
    return np.c_[position.imag, position.real]


def nearest(position: Array, count: int, among: Array | slice = slice(None)) -> Array:
    """(points, count) indices of each point's nearest others, nearest first; itself if alone."""
    flat = coordinates(position)
    ranks = list(range(2, min(count + 1, len(flat)) + 1)) or [1]
    return np.asarray(KDTree(flat).query(flat[among], ranks, workers=-1)[1])


def classic_map(points: pd.DataFrame) -> TrailMap:
    """The write-up's map: links to 3 neighbours within 800 m, a site every 25 m, sigma 4, kappa 4."""
    position, elevation, compass = unpack(points)
    neighbours = nearest(position, 3)
    start, end = np.repeat(np.arange(len(position)), neighbours.shape[1]), neighbours.ravel()
    length = abs(position[end] - position[start])
    repeated = (end < start) & (neighbours[end] == start[:, None]).any(axis=1)
    keep = (length > 0) & (length <= 800) & ~repeated
    start, end, count = start[keep], end[keep], np.maximum(2, length[keep] // 25).astype(int)
    links = position[np.c_[start, end]]
    if not keep.any():
        return TrailMap(plain_sites(position, elevation, compass, 4, 4), links, {})
    share = (np.arange(count.sum()) - np.repeat(count.cumsum() - count, count)) / np.repeat(count, count)
    start, end = np.repeat(start, count), np.repeat(end, count)
    chord, climb = position[end] - position[start], elevation[end] - elevation[start]
    sites = plain_sites(position[start] + share * chord, elevation[start] + share * climb, np.angle(chord), 4, 4)
    return TrailMap(sites, links, {})


# The learned map, step 1: thread the points into trails.


class Survey(NamedTuple):
    """The training points, and the scales that stand in for metres."""

    position: Array
    elevation: Array
    compass: Array  # radians clockwise from north
    convention: tuple[int, float]  # what made the file's bearings so
    spacing: float  # typical distance between neighbours
    gap: float  # typical elevation difference between neighbours
    resolution: float  # the altimeter's rounding step
    wild: Array  # points so far off the rest, in position or elevation, that they may be typos


def axial(angle: Array) -> Array:
    """An angle folded into a quarter turn each way: a trail has no front or back."""
    return (angle + np.pi / 2) % np.pi - np.pi / 2


def compass_convention(compass: Array, chord: Array) -> tuple[int, float]:
    """(sign, offset) that turn readings into bearings, in case x and y are swapped or zero is east."""
    conventions = [(1, 0.0), (-1, np.pi / 2), (-1, 0.0), (1, np.pi / 2)]
    fits = np.array([np.cos(2 * (sign * compass + zero - np.angle(chord))).mean() for sign, zero in conventions])
    fits[0] += 4 / np.sqrt(len(compass))  # chance alone must not overrule the usual one
    return conventions[fits.argmax()]


def off_centre(values: Array) -> Array:
    """Distances from the median, in units that put 99 % of the values within 1."""
    distance = abs(values - np.median(values.real) - 1j * np.median(values.imag))
    return distance / (np.quantile(distance, 0.99, method="lower") or np.inf)


def without_echoes(points: pd.DataFrame) -> pd.DataFrame:
    """At most MAX_POINTS, sorted so that row order cannot matter. Near copies would teach zero noise."""
    points = points.sort_values(READING + POSITION)
    position = positions_of(points)
    hair = 1e-4 * np.ptp(np.quantile(points[POSITION], [0.1, 0.9], axis=0), axis=0).max()
    echo = (abs(np.diff(position)) < hair) & ~np.diff(points[READING], axis=0).any(axis=1)
    points = points[np.r_[True, ~echo]]
    return points.sample(min(len(points), MAX_POINTS), random_state=0).sort_values(POSITION + READING)


def survey_of(points: pd.DataFrame) -> Survey:
    position, elevation, compass = unpack(points)
    distinct = np.unique(position, return_index=True)[1]
    neighbours = distinct[nearest(position[distinct], 3)]
    chord = position[neighbours] - position[distinct, None]
    sign, zero = compass_convention(compass[distinct], chord[:, -1])
    spacing = float(np.median(abs(chord))) or 1.0
    steps = np.diff(np.unique(elevation))
    resolution = float(np.quantile(steps, 0.25, method="lower")) if len(steps) else 1.0
    gaps = abs(elevation[neighbours] - elevation[distinct, None]) / np.hypot(1, abs(chord) / spacing / 2)
    gap = float(np.hypot(np.median(gaps), resolution / 2))
    wild = np.maximum(off_centre(position), off_centre(elevation)) > 2
    return Survey(position, elevation, sign * compass + zero, (sign, zero), spacing, gap, resolution, wild)


def batches(count: int, size: int) -> list[Array]:
    return [np.arange(first, min(first + size, count)) for first in range(0, count, size)]


def thread(survey: Survey) -> Array:
    """The heading that follows each heading: the cheapest point ahead, or itself at a dead end."""
    position, elevation, forward = survey.position, survey.elevation, np.exp(1j * survey.compass)
    following = np.arange(2 * len(position))
    for point in batches(len(position), 50_000):
        other = nearest(position, CANDIDATES, point)
        chord = position[other] - position[point, None]
        leaving, arriving, length = chord / forward[point, None], chord / forward[other], abs(chord)
        climb = abs(elevation[other] - elevation[point, None]) / np.hypot(1, length / survey.spacing / 2)
        # Recordings of one road can differ by 100 m in altitude; each is best kept as its own trail.
        layer = survey.spacing * np.maximum(climb / survey.gap - LAYER_GAP, 0)
        cost = length**2 + SIDESTEP_COST * (leaving.imag**2 + arriving.imag**2) + layer**2
        for against, sign in enumerate((1, -1)):
            allowed = (sign * leaving.real > 0) & (survey.wild[other] == survey.wild[point, None])
            row = np.flatnonzero(allowed.any(axis=1))
            best = np.where(allowed, cost, np.inf)[row].argmin(axis=1)
            following[2 * point[row] + against] = 2 * other[row, best] + (arriving.real[row, best] < 0)
    return following


class Stretches(NamedTuple):
    """The trail around each of some links: HOPS points up to its start, and HOPS from its end on."""

    point: Array  # (links, 2 * HOPS)
    against: Array  # whether that point's hiker faced against the link's direction
    along: Array  # distance along the trail from the link's start, in spacings
    share: Array  # (links, spots): how far along the link each spot of interest lies, 0 to 1

    def middle(self, field: Array, hops: int) -> Array:
        return field[:, HOPS - hops : HOPS + hops]

    @property
    def length(self) -> Array:
        return self.along[:, HOPS, None]


def stretches(survey: Survey, following: Array, back: Array, onward: Array, share: Array) -> Stretches:
    """Walk out both ways from links, given the headings that lead away from their two ends."""
    ends = [np.array([back, onward])]
    for _ in range(HOPS - 1):
        ends.append(following[ends[-1]])
    walked = np.stack(ends, axis=-1)
    heading = np.c_[walked[0, :, ::-1] ^ 1, walked[1]]
    position = survey.position[heading // 2]
    along = abs(np.diff(position, prepend=position[:, :1])).cumsum(axis=1) / survey.spacing
    return Stretches(heading // 2, heading % 2 == 1, along - along[:, HOPS - 1, None], share)


# Step 2: the height and bearing of the trail between points, and how unsure they are.


class Noise(NamedTuple):
    """What is learned about one instrument."""

    variance: float
    trust: float  # weight of that map-wide variance against the one seen near a link
    shape: list[float]  # how fast the trail changes, relative to the noise


class Estimate(NamedTuple):
    mean: Array  # (links, spots)
    variance: Array  # of a new reading, in units of the instrument's noise variance
    misfit: Array  # (links, 1): mean squared surprise of the nearby readings, in the same units

    def widened(self, variance: float, trust: float) -> Array:
        """The variance in real units: the map-wide noise, pulled towards what is seen nearby."""
        return self.variance * (trust * variance + self.misfit) / (trust + 1)


def krige(values: Array, covariance: Array, cross: Array, own: Array | float) -> Estimate:
    """Gaussian-process regression around an unknown level, for a whole batch of small problems.

    values (links, n) have covariance (links, n, n); a new reading at each spot has variance `own`
    and covariance `cross` (links, n, spots) with them.
    """
    count = values.shape[1]
    system = np.pad(covariance, ((0, 0), (0, 1), (0, 1)), constant_values=1)
    system[:, count, count] = 0  # the extra row makes the weights sum to one
    values = np.pad(values, ((0, 0), (0, 1)))[..., None]
    cross = np.pad(cross, ((0, 0), (0, 1), (0, 0)), constant_values=1)
    solved = np.linalg.solve(system, np.concatenate([values, cross], axis=2))
    variance = np.maximum(own - (cross * solved[..., 1:]).sum(axis=1), 1)
    misfit = abs((values * solved[..., :1]).sum(axis=1)) / (count - 1)
    return Estimate((values * solved[..., 1:]).sum(axis=1), variance, misfit)


def trail_height(survey: Survey, near: Stretches, hilliness: float) -> Estimate:
    """A smooth (Matern 3/2) profile through the elevations of the six nearest points on the trail."""

    def covariance(apart: Array) -> Array:
        hills = abs(apart) / HILL_LENGTH
        return hilliness * (1 + hills) * np.exp(-hills)

    along, spots = near.middle(near.along, 3)[..., None], (near.share * near.length)[:, None]
    among = covariance(along - along.swapaxes(1, 2)) + np.eye(6)
    return krige(survey.elevation[near.middle(near.point, 3)], among, covariance(along - spots), hilliness + 1)


def trail_bearing(survey: Survey, near: Stretches, winding: float, jitter: float) -> Estimate:
    """A bearing that drifts at random, seen thrice: by compass at each end, and on average as the chord."""
    ends, share, length = near.middle(near.point, 1), near.share, near.length + 1e-6
    seen = np.c_[survey.compass[ends], np.angle(np.diff(survey.position[ends]))]
    axis = np.angle(np.exp(2j * seen) @ [1, 1, 0.5])[:, None] / 2
    axis += np.pi * (np.cos(axis - seen[:, 2:]) < 0)
    drift = winding * length
    among = drift[..., None] * np.array([[0, 0, 0], [0, 1, 1 / 2], [0, 1 / 2, 1 / 3]]) + np.diag([1, 1, 0])
    among[:, 2:, 2] += jitter / length**2  # position errors swing a short chord
    cross = drift[..., None] * np.stack([0 * share, share, share - share**2 / 2], axis=1)
    estimate = krige(axial(seen - axis), among, cross, drift * share + 1)
    return estimate._replace(mean=estimate.mean + axis)


def minimise(loss: Callable[..., float], start: list[float]) -> list[float]:
    """Scale one positive setting at a time, by 4 and then by 2, for as long as the loss falls."""
    best, least = start, loss(*start)
    for factor, index, power in product((4, 2), range(len(start)), (1, -1)):
        for _ in range(4):
            trial = [*best[:index], best[index] * factor**power, *best[index + 1 :]]
            if not (value := loss(*trial)) < least - 2e-4:
                break
            best, least = trial, value
    return best


def learn_noise(estimate: Callable[..., Estimate], miss: Callable[[Array], Array], start: Noise, step: float) -> Noise:
    """The noise under which left-out readings, rounded to `step`, are likeliest.

    Likelihood is by Student's t with 2 degrees of freedom, so that wild readings have little say.
    """

    @cache
    def left_out(*shape: float) -> tuple[Estimate, Array]:
        guess = estimate(*shape)
        return guess, miss(guess.mean) ** 2 + step**2 / 12

    @cache
    def scaled(trust: float, *shape: float) -> tuple[float, float]:
        guess, squares = left_out(*shape)
        noise = 2 * float(np.median(squares / guess.variance))
        for _ in range(4):  # fixed-point steps to the best noise for this shape
            variance = guess.widened(noise, trust)
            noise *= float(np.mean(3 * squares / (2 * variance + squares))) ** 1.5
        variance = guess.widened(noise, trust)
        return float(np.mean(np.log(variance) + 3 * np.log1p(squares / variance / 2))) / 2, noise

    trust, *shape = minimise(lambda *settings: scaled(*settings)[0], [start.trust, *start.shape])
    return Noise(1.85 * scaled(trust, *shape)[1], trust, shape)  # 1.85 turns Student's scale into a variance


# Step 3: traffic, the density of hikers along each link in each direction.

USUAL_TRAFFIC = np.array([0, -1, 0, -1, 0, 0, 0, 0.0])  # as dense as the points nearby; two-way
GAP_FEATURES = 3  # the last ones


def traffic_features(near: Stretches) -> Array:
    """(links, spots, 2 directions, features): what the log density of hikers is linear in."""

    def spacing(hops: int) -> Array:
        return np.ptp(near.middle(near.along, hops), axis=1)[:, None, None] / (2 * hops - 1) + 0.02

    wide, length, spot = spacing(HOPS), near.length[..., None], (near.share * near.length)[..., None]
    same_way = np.stack([~near.against, near.against], axis=-1)  # (links, 2 * HOPS, 2)
    apart = np.where(same_way, abs(near.along)[..., None], np.inf)
    to_same_way = np.minimum(spot + apart[:, :HOPS].min(axis=1)[:, None], apart[:, HOPS:].min(axis=1)[:, None] - spot)
    features = [
        np.ones(1),
        np.log(wide),
        np.log(spacing(4) / wide),
        np.log(np.maximum(length / wide / 3, 1)),  # a very long link may be no trail at all
        np.log(near.middle(same_way, 3).mean(axis=1)[:, None] + 0.025),  # one-way traffic
        # A log kept at a steady rate has no second point close to the one it has.
        *(np.exp(-((to_same_way / wide / width) ** 2)) for width in (0.5, 1)),
        np.exp(-((np.minimum(spot, length - spot) / wide / 0.3) ** 2)),
    ]
    return np.stack(np.broadcast_arrays(*features), axis=-1)


def learn_traffic(at_points: Array, at_sites: Array, exposure: Array) -> Array:
    """Poisson regression: weights that make the sites' features average out like left-out points'."""
    usual, ridge = USUAL_TRAFFIC.copy(), 3 * np.eye(len(USUAL_TRAFFIC))
    usual[0] = np.log(len(at_points) / (exposure @ np.exp(at_sites @ usual)))
    weights = usual.copy()
    for _ in range(20):  # Newton's method, with a cap on the step
        expected = exposure * np.exp(at_sites @ weights)
        slope = at_points.sum(axis=0) - expected @ at_sites - ridge @ (weights - usual)
        step = np.linalg.solve((at_sites.T * expected) @ at_sites + ridge, slope)
        weights += step / max(1, abs(step).max())
        if abs(step).max() < 0.01:
            break
    return weights


# Step 4: learn the settings by predicting each point from the trail around it, then lay the sites.


def leave_out(survey: Survey, following: Array, point: Array) -> tuple[Array, Stretches]:
    """Those points that have a trail on both sides, and that trail as it would be without them."""
    back, onward = following[2 * point + 1], following[2 * point]
    before, after = abs(survey.position[np.array([back, onward]) // 2] - survey.position[point])
    near = stretches(survey, following, back, onward, (before / (before + after + 1e-12))[:, None])
    fair = (near.middle(near.point, 3) != point[:, None]).all(axis=1) & (near.length[:, 0] > 0)
    return point[fair], Stretches(*(field[fair] for field in near))


def lay_sites(
    survey: Survey, near: Stretches, belief: Array, altimeter: Noise, compass: Noise, traffic: Array
) -> Sites:
    ends, (sign, zero) = near.middle(near.point, 1), survey.convention
    position = survey.position[ends[:, :1]] + near.share * np.diff(survey.position[ends])
    height, bearing = trail_height(survey, near, *altimeter.shape), trail_bearing(survey, near, *compass.shape)
    # A site stands for a piece of the link, so it also spreads over the climb across that piece.
    blur = (np.gradient(height.mean, axis=1) ** 2 + survey.resolution**2) / 12
    spread = np.sqrt(height.widened(altimeter.variance, altimeter.trust) + blur)
    kappa = 1 / (4 * bearing.widened(compass.variance, compass.trust) + (2 * DEGREE) ** 2 / 3)
    mass = (belief * near.length)[..., None] * np.exp(traffic_features(near) @ traffic)
    # A dead end keeps a little mass. Far off the map it is probably a typo: a last resort.
    mass += ((near.length == 0) * np.where(survey.wild[ends[:, :1]], 1e-6, 0.1))[..., None]
    fields = position, height.mean, spread, sign * (bearing.mean - zero), kappa, np.full_like(kappa, STRAY_COMPASS)
    return Sites._make([*map(np.ravel, fields), mass.reshape(-1, 2) / near.share.shape[1]])


def learned_map(points: pd.DataFrame, progress: Progress, sites_per_link: int, same_log: bool) -> TrailMap:
    """`same_log`: the readings to come may be rows of the training log, and so favour its gaps."""
    survey = survey_of(without_echoes(points))
    following = thread(survey)

    # Every heading gives half a link, so a link that both ends chose counts in full.
    heading = np.arange(len(following))
    mutual = following[following ^ 1] == heading ^ 1
    start = heading[~mutual | (heading // 2 <= following // 2)]
    belief = np.where(mutual[start], 1, 0.5)[:, None]
    count = int(np.clip(SITE_BUDGET // len(start), 2, sites_per_link))

    def around(link: Array) -> Stretches:
        share = np.tile((np.arange(count) + 0.5) / count, (len(link), 1))
        return stretches(survey, following, start[link] ^ 1, following[start[link]], share)

    stride = math.ceil(len(survey.position) / LEARNING_ROWS)
    point, held = leave_out(survey, following, np.arange(0, len(survey.position), stride))
    altimeter, compass, traffic = Noise(survey.gap**2, 2, [50]), Noise((10 * DEGREE) ** 2, 2, [3, 1]), USUAL_TRAFFIC
    if len(point) >= 20:  # fewer cannot improve on these guesses
        level, way = survey.elevation[point, None], survey.compass[point, None]
        altimeter = learn_noise(
            partial(trail_height, survey, held), lambda at: at - level, altimeter, survey.resolution
        )
        compass = learn_noise(partial(trail_bearing, survey, held), lambda at: axial(at - way), compass, DEGREE)
        near = around(np.arange(0, len(start), stride))
        exposure = np.repeat(belief[::stride] * near.length / count, 2 * count) + 1e-12
        at_points, at_sites = traffic_features(held)[:, 0, 0], traffic_features(near).reshape(len(exposure), -1)
        used = same_log | (np.arange(len(traffic)) < len(traffic) - GAP_FEATURES)
        traffic = learn_traffic(at_points * used, at_sites * used, exposure)

    chunks = progress(batches(len(start), 20_000))
    parts = [lay_sites(survey, around(link), belief[link], altimeter, compass, traffic) for link in chunks]
    sites = Sites._make(map(np.concatenate, zip(*parts, strict=True)))

    # For people to see: leave out the links that next to nobody is thought to walk.
    links = survey.position[np.c_[start, following[start]] // 2]
    length, mass = (belief * abs(np.diff(links))).ravel(), sites.mass.reshape(len(links), -1).sum(axis=1)
    walked = mass * length.sum() >= 0.05 * mass.sum() * length
    learned = {
        "altimeter noise": math.sqrt(altimeter.variance),
        "compass noise": math.sqrt(compass.variance) / DEGREE,
        "trail length": float(length[walked].sum()),
        "one-way": max(0.0, float(1 - 2 * held.against.mean())) if len(point) else 0.0,
    }
    return TrailMap(sites, links[walked], learned, survey.convention)


# ---- The posterior -------------------------------------------------------------------------------


def log_elevation_likelihood(sites: Sites, elevation: Array) -> Array:
    """Gaussian altimeter noise. `elevation` broadcasts against the sites; a blank says nothing."""
    log = -0.5 * ((elevation - sites.elevation) / sites.spread) ** 2 - np.log(sites.spread)
    return np.where(np.isnan(elevation), 0, log)


def bearing_weight(sites: Sites, degrees: Array) -> Array:
    """(bearings, sites): prior mass for the way the hiker faces, times axial von Mises compass noise."""
    angle = np.radians(degrees)
    cosine = np.c_[np.cos(angle), np.sin(angle)] @ [np.cos(sites.bearing), np.sin(sites.bearing)]
    weight = np.exp(np.maximum(2 * sites.concentration * (cosine**2 - 1), -60))  # cos 2a = 2 cos^2 a - 1
    weight /= i0e(sites.concentration)
    weight += sites.stray
    weight *= np.where(cosine > 0, *sites.mass.T)
    weight[np.isnan(angle)] = sites.mass.mean(axis=1) * (1 + sites.stray)
    return weight


def posterior(sites: Sites, readings: Array) -> Array:
    """(readings, sites): the chance of each site given each (elevation, bearing), by Bayes' rule."""
    levels, level = np.unique(readings[:, 0], return_inverse=True)
    log = log_elevation_likelihood(sites, levels[:, None])
    chance = np.exp(np.maximum(log - log.max(axis=1, keepdims=True), -200))[level]
    chance *= bearing_weight(sites, readings[:, 1])
    return chance / chance.sum(axis=1, keepdims=True)


def in_reach(sites: Sites, levels: Array, margin: float) -> Sites:
    """The sites within exp(-margin) of the best for some of the sorted `levels`. Sites sort by elevation."""
    if np.isnan(levels[-1]):
        return sites
    above = np.searchsorted(sites.elevation, levels)
    beside = sites.take(np.clip([above - 1, above], 0, len(sites.elevation) - 1))
    attained = log_elevation_likelihood(beside, levels).max(axis=0).min()
    possible = log_elevation_likelihood(sites, np.clip(sites.elevation, levels[0], levels[-1]))
    return sites.take(np.flatnonzero(possible >= attained - margin))


def posterior_mean(sites: Sites, readings: Array, progress: Progress = iter) -> Array:
    """The landing point for each reading.

    A weight is an elevation term times a bearing term, so the sums for every pairing of 64
    elevations with their bearings are one matrix product, and each reading is a look-up.
    """
    sites, landing = sites.take(np.argsort(sites.elevation, kind="stable")), np.zeros(len(readings), complex)
    order = np.argsort(readings[:, 0])
    firsts = np.unique(readings[order, 0], return_index=True)[1]
    for rows in progress(np.split(order, firsts[64::64]) if len(order) else []):
        (levels, level), (bearings, way) = (np.unique(part, return_inverse=True) for part in readings[rows].T)
        near = in_reach(sites, levels, 32)
        sums, peak = np.zeros((3, len(levels), len(bearings))), np.full((len(levels), 1), -np.inf)
        for chunk in map(near.take, batches(len(near.position), 256)):
            log = log_elevation_likelihood(chunk, levels[:, None])
            earlier, peak = peak, np.maximum(peak, log.max(axis=1, keepdims=True))  # so nothing underflows
            moments = np.array([chunk.position.real, chunk.position.imag, np.ones(len(chunk.position))])
            weighted = np.exp(np.maximum(log - peak, -200)) * moments[:, None]
            sums *= np.exp(earlier - peak)
            sums += (weighted.reshape(3 * len(levels), -1) @ bearing_weight(chunk, bearings).T).reshape(sums.shape)
        landing[rows] = ((sums[0] + 1j * sums[1]) / sums[2])[level, way]
    return landing


def search_radii(sites: Sites, readings: Array, landing: Array, shares: Array, progress: Progress = iter) -> Array:
    """(readings, shares): the radius around each landing point that holds each share of the posterior."""
    stride, rings = math.ceil(len(sites.position) / CIRCLE_SITES), 600
    sites = sites.take(np.argsort(sites.elevation, kind="stable")[::stride])
    level, way = (np.unique(part, return_inverse=True)[1] for part in readings.T)
    _, first, reading = np.unique(level * len(readings) + way, return_index=True, return_inverse=True)
    radii = np.zeros((len(first), len(shares)))
    for batch in progress(batches(len(first), 16)):
        rows = first[batch]
        near = in_reach(sites, np.unique(readings[rows, 0]), 8)
        # Counting into rings, each 4 % wider than the last, is cheaper than sorting by distance.
        ring = (25 * np.log1p(abs(near.position - landing[rows, None]))).astype(int)
        ring += rings * np.arange(len(rows))[:, None]
        held = np.bincount(ring.ravel(), posterior(near, readings[rows]).ravel(), rings * len(rows))
        inside = held.reshape(-1, rings).cumsum(axis=1)
        radii[batch] = [np.expm1((1 + np.interp(shares, row, np.arange(rings))) / 25) for row in inside]
    return radii[reading]


class Locator:
    """The solver, for notebooks too: `Locator().fit(train).predict(test)`, all DataFrames."""

    def __init__(
        self, method: str = "learned", progress: Progress = iter, sites_per_link: int = 4, same_log: bool = True
    ) -> None:
        if method not in METHODS:
            raise InputError(f"unknown method {method!r}; choose from {', '.join(METHODS)}")
        self.method, self.progress = method, progress
        learned = partial(learned_map, progress=progress, sites_per_link=sites_per_link, same_log=same_log)
        self.make_map = learned if method == "learned" else classic_map

    def fit(self, train: pd.DataFrame) -> Locator:
        """Learn the map from columns x, y, elevation and direction. Incomplete rows are left out."""
        self.points = training_points(train)
        self.map = self.make_map(self.points)
        self.circle_share: Array | None = None  # costs several fits, so found when first needed
        return self

    def predict(self, test: pd.DataFrame, radius: bool = False) -> pd.DataFrame:
        """Columns x and y, and `radius` if asked for, from columns elevation and direction."""
        readings = self.readings(test)
        landing = posterior_mean(self.map.sites, readings, self.progress)
        answer = pd.DataFrame({"x": landing.imag, "y": landing.real}, test.index)
        if radius:
            if self.circle_share is None:
                self.circle_share = self.honest_share()
            answer["radius"] = search_radii(self.map.sites, readings, landing, self.circle_share, self.progress)[:, 0]
        return answer

    def off_the_map(self, elevation: Array) -> Array:
        """Elevations that miss the training range by a quarter of it, and by far more than noise."""
        low, high = self.points["elevation"].min(), self.points["elevation"].max()
        return abs(elevation - (low + high) / 2) > 0.75 * (high - low) + 10 * np.median(self.map.sites.spread)

    def readings(self, test: pd.DataFrame) -> Array:
        """(rows, 2) readings as the posterior takes them."""
        elevation, bearing = numbers_of(test, READING).T
        if self.method == "learned":
            elevation = np.where(self.off_the_map(elevation), np.nan, elevation)
            if len(test) > EXACT_READINGS:
                # A grid far finer than the noise lets readings share their sums. Whole numbers lie on it.
                step = 2 ** min(0, np.floor(np.log2(np.quantile(self.map.sites.spread, 0.1) / 4)))
                elevation, bearing = np.round(elevation / step) * step, np.round(bearing * 2) / 2
        return np.c_[elevation, bearing % 360]

    def honest_share(self) -> Array:
        """The share of the posterior whose circle holds COVERAGE of hikers that the map has not seen."""
        shares, found = 1 - np.geomspace(0.4, 0.001, 25), list[Array]()
        fold = np.random.default_rng(0).permutation(len(self.points))[place_of(self.points)] % 10
        if min(np.bincount(fold, minlength=10)) < 10:  # too few to judge by
            return np.array([COVERAGE])
        for index in self.progress(range(min(10, math.ceil(20_000 / len(fold))))):  # until 2000 are tried
            inner, held = Locator(self.method).fit(self.points[fold != index]), self.points[fold == index][:2000]
            readings = inner.readings(held)
            landing = posterior_mean(inner.map.sites, readings)
            miss = abs(landing - positions_of(held))[:, None]
            found.append(miss <= search_radii(inner.map.sites, readings, landing, shares))
        return np.interp([COVERAGE], np.concatenate(found).mean(axis=0), shares)


# ---- Cross-validation ----------------------------------------------------------------------------


def search_area(answer: Array, truth: Array) -> Array:
    return np.pi * abs(answer - truth) ** 2


def contest_score(error: float) -> float:
    return float(np.clip(100 * (ZERO_SCORE_ERROR - error) / (ZERO_SCORE_ERROR - FULL_SCORE_ERROR), 0, 100))


def folds(group: Array, seeds: Sequence[int], unit: str) -> list[Array]:
    """Masks of held-out rows: five folds for each shuffle. Rows of one group (0, 1, ...) stay together."""
    from sklearn.model_selection import KFold  # slow to import, so only where it is used

    groups = np.arange(group.max() + 1)
    if len(groups) < 5:
        raise InputError(f"five folds need at least 5 different {unit}, found {len(groups)}; add more")
    splits = [held for seed in seeds for _, held in KFold(5, shuffle=True, random_state=seed).split(groups)]
    return [np.isin(group, held) for held in splits]


def rival_answers(train: pd.DataFrame, test: pd.DataFrame) -> dict[str, Array]:
    """Landing points by the methods that the write-up compares itself with."""
    from sklearn.ensemble import RandomForestRegressor
    from sklearn.neighbors import KNeighborsRegressor

    def features(table: pd.DataFrame) -> Array:
        _, elevation, compass = unpack(table)
        return np.c_[elevation / 20, np.cos(2 * compass), np.sin(2 * compass)]

    models = {f"kNN, k = {k}": KNeighborsRegressor(min(k, len(train))) for k in (5, 20)}
    models["random forest"] = RandomForestRegressor(
        min_samples_leaf=10, max_samples=min(len(train), 20_000), random_state=0, n_jobs=-1
    )
    answers = {"mean position": np.full(len(test), positions_of(train).mean())}
    for name, model in models.items():
        answers[name] = model.fit(features(train), train[POSITION]).predict(features(test)) @ [1j, 1]
    answers["kernel on points"] = posterior_mean(plain_sites(*unpack(train), 8, 5), numbers_of(test, READING))
    return answers


def cross_validate(train: pd.DataFrame, methods: Sequence[str] = METHODS, progress: Progress = iter) -> pd.DataFrame:
    """Each method's held-out error at each distinct position, averaged over the write-up's two shuffles.

    Averaging first keeps a row that both shuffles test from counting as two pieces of evidence.
    """
    points, errors = training_points(train), []
    place = place_of(points)
    for held in progress(folds(place, (0, 1), "positions")):
        answers = rival_answers(points[~held], points[held])
        answers |= {name: positions_of(Locator(name).fit(points[~held]).predict(points[held])) for name in methods}
        truth = positions_of(points[held])
        errors.append(pd.DataFrame({name: search_area(at, truth) for name, at in answers.items()}, place[held]))
    return pd.concat(errors).groupby(level=0).mean()


# ---- Outputs -------------------------------------------------------------------------------------


def answer_text(answer: pd.DataFrame) -> str:
    line = " ".join(["%.2f"] * answer.shape[1]) + "\n"
    values = answer.to_numpy()
    return "".join(line * len(rows) % tuple(values[rows].ravel().tolist()) for rows in batches(len(values), 100_000))


def kattis_program(text: str, path: Path) -> bytes:
    program = f'#!/usr/bin/env python3\n# Lost in the Mountains: the landing points.\nprint("""\\\n{text}""", end="")\n'
    if len(program) > KATTIS_BYTES:
        raise InputError(f"{path}: {len(program)} bytes is over Kattis's limit of 128 KiB; use fewer readings")
    return program.encode("ascii")


def cv_report(errors: pd.DataFrame, learned: dict[str, float]) -> str:
    lines = [
        f"5-fold cross-validation, two shuffles, {len(errors)} positions. An estimate, not an official score.",
        "",
        f"{'method':18}{'mean error':>11}{'std error':>11}{'score':>7}{'share':>8}",
    ]
    for name, mean, standard_error in zip(errors.columns, errors.mean(), errors.sem(), strict=True):
        share = mean / (errors["mean position"].mean() or np.inf)
        lines.append(f"{name:18}{mean:11.3e}{standard_error:11.1e}{contest_score(mean):7.1f}{share:8.1%}")
    lines += ["", "The score's 0-100 scale fits the contest's map only; share is of the mean position's error."]
    if learned:
        change = errors["learned"] - errors["classic"]
        mean, margin = change.mean(), 1.96 * np.sqrt(change.var() / len(change))
        lines += [
            f"learned - classic: {mean:+.3e}, 95% interval {mean - margin:+.3e} to {mean + margin:+.3e}",
            "",
            "Learned from all the rows:",
            f"  altimeter noise  {learned['altimeter noise']:.1f} m (or the file's elevation unit)",
            f"  compass noise    {learned['compass noise']:.1f} degrees",
            f"  trail length     {learned['trail length'] / 1000:.1f} km",
            f"  one-way traffic  {learned['one-way']:.0%} (0% is both ways alike)",
        ]
    return "\n".join(lines) + "\n"


def truth_report(answer: pd.DataFrame, truth: Array) -> str:
    miss, error = abs(positions_of(answer) - truth), search_area(positions_of(answer), truth).mean()
    report = f"mean distance {miss.mean():.2f} m, mean error {error:.3e}, unofficial score {contest_score(error):.1f}"
    return report + (f", {np.mean(miss <= answer['radius']):.1%} inside their circles" if "radius" in answer else "")


def new_figure(panels: int) -> tuple[Figure, list[Axes]]:
    from matplotlib.figure import Figure  # optional and slow to import

    figure = Figure(figsize=(7 * panels, 6), layout="constrained")
    return figure, list(figure.subplots(1, panels, squeeze=False, sharex=True, sharey=True)[0])


def draw_map(axes: Axes, links: Array, spots: Array, colours: Array, label: str, **style: Any) -> None:
    """Trails in grey under coloured spots, on equal axes in km."""
    trail = np.c_[links, np.full(len(links), complex(np.nan, np.nan))].ravel() / 1000
    axes.plot(trail.imag, trail.real, color="0.6", linewidth=0.7, zorder=0, label="recovered trails")
    dots = axes.scatter(spots.imag / 1000, spots.real / 1000, c=colours, lw=0, rasterized=len(spots) > 5000, **style)
    axes.figure.colorbar(dots, ax=axes, label=label, shrink=0.8)
    axes.set(xlabel="x (km)", ylabel="y (km)", aspect="equal")


def draw_points(axes: Axes, locator: Locator) -> None:
    position, elevation, _ = unpack(locator.points)
    low, high = np.quantile(elevation, [0.002, 0.998])  # one wild row must not take the whole scale
    draw_map(axes, locator.map.links, position, elevation, "elevation", s=7, cmap="viridis", vmin=low, vmax=high)


def map_figure(locator: Locator, first: pd.DataFrame) -> Figure:
    """The training points and, if there is a first reading, its posterior."""
    figure, panels = new_figure(1 + len(first))
    draw_points(panels[0], locator)
    panels[0].set_title("Training points and recovered trails")
    if len(first):
        chance = posterior(locator.map.sites, locator.readings(first))[0]
        shown = np.argsort(chance)[np.sort(chance) > chance.max() / 100]
        spots, label = locator.map.sites.position[shown], "posterior probability of a site (%)"
        draw_map(panels[1], locator.map.links, spots, 100 * chance[shown], label, s=35, cmap="plasma_r", vmin=0)
        x, y, radius = locator.predict(first, radius=True).iloc[0] / 1000
        circle = radius * np.exp(1j * np.linspace(0, 2 * np.pi, 200))
        panels[1].plot(x, y, "k*", markersize=14, label="landing point")
        panels[1].plot(x + circle.real, y + circle.imag, "k--", lw=1, label=f"{COVERAGE:.0%} search circle")
        panels[1].set_title("Elevation {:g}, bearing {:g}°".format(*first[READING].iloc[0]))
        figure.legend(*panels[1].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    return figure


def comparison_figure(errors: pd.DataFrame, label: str) -> Figure:
    figure, (axes,) = new_figure(1)
    axes.errorbar(errors.mean(), errors.columns, xerr=errors.sem(), fmt="o", capsize=4, color="#0072b2")
    axes.set(title="5-fold cross-validation", xlabel=f"{label} ± one standard error; lower is better")
    axes.invert_yaxis()
    axes.grid(axis="x", alpha=0.3)
    return figure


def picture(figure: Figure, path: Path) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format=path.suffix[1:], dpi=110, bbox_inches="tight")
    return buffer.getvalue()


def write_files(contents: dict[Path, bytes]) -> None:
    """Each file whole or not at all: drafts are written beside their targets, then renamed."""
    drafts: dict[Path, Path] = {}
    try:
        for path, content in contents.items():
            with naming(path):
                if path.exists() and not path.is_file():  # a device or pipe must not be replaced
                    path.write_bytes(content)
                    continue
                drafts[path] = path.resolve().with_name(f".mountains-{os.getpid()}-{len(drafts)}")
                drafts[path].write_bytes(content)
                if path.exists():
                    drafts[path].chmod(path.stat().st_mode)
        for path, draft in drafts.items():
            draft.replace(path.resolve())
    finally:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)


def progress_bar(steps: Sequence[Any]) -> Iterator[Any]:
    """Draws on stderr, if that is a terminal, once a loop has taken half a second."""
    started, drawn = time.monotonic(), ""
    try:
        for done, step in enumerate(steps):
            bar = f"\r[{'#' * (30 * done // len(steps)):30}] {done / len(steps):4.0%}"
            if bar != drawn and time.monotonic() - started > 0.5 and sys.stderr.isatty():
                print(drawn := bar, end="", file=sys.stderr, flush=True)
            yield step
    finally:
        if drawn:
            print("\r" + " " * len(drawn), end="\r", file=sys.stderr, flush=True)


# ---- The command line ----------------------------------------------------------------------------

EXAMPLES = """examples:
  %(prog)s train.csv test.csv > answer.txt
  %(prog)s train.csv test.csv --kattis mountains.py
  %(prog)s train.csv --cv --plot comparison.png
  %(prog)s train.csv test.csv --radius --truth truth.csv
  %(prog)s train.csv --reading 143 34 --plot map.png"""
CLASHES = [("cv", "test"), ("cv", "reading"), ("cv", "radius"), ("reading", "test"), ("kattis", "radius")]


class Parser(argparse.ArgumentParser):
    """The options that every command of this project has."""

    def __init__(self, description: str, examples: str) -> None:
        super().__init__(description=description, epilog=examples, formatter_class=argparse.RawTextHelpFormatter)
        self.add_argument("train", type=Path, help="CSV file of readings with their positions x, y in metres")
        self.add_argument("test", type=Path, nargs="?", help="CSV file of readings to locate")
        self.add_argument("--cv", action="store_true", help="cross-validate on the training file")
        self.add_argument("-o", "--output", type=Path, metavar="FILE", help="write here instead of to stdout")
        self.add_argument("--truth", type=Path, metavar="FILE", help="score against true x, y, on stderr")
        self.add_argument("--plot", type=Path, metavar="FILE", help="draw a picture: .png, .svg or .pdf")

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}; see --help")

    def checked(self, argv: Sequence[str] | None) -> argparse.Namespace:
        args = self.parse_intermixed_args(argv)
        given = {name: value for name, value in vars(args).items() if value}
        for one, two in CLASHES:
            if one in given and two in given:
                self.error(f"--{one} makes no sense with --{two}".replace("--test", "a test file"))
        if args.plot and args.plot.suffix.lower() not in (".png", ".svg", ".pdf"):
            self.error(f"{args.plot}: a picture's name must end in .png, .svg or .pdf")
        for name in ("truth", "kattis"):
            if name in given and not args.test:
                self.error(f"--{name} needs a test file")
        taken = [Path(__file__), Path(sys.argv[0]), *filter(None, [args.train, args.test, args.truth])]
        for path in (given[name] for name in ("output", "plot", "kattis") if name in given):
            for other in taken:
                if path.resolve() == other.resolve() or (path.is_file() and other.exists() and path.samefile(other)):
                    raise InputError(f"{path}: writing it would overwrite {other}; choose another path")
            taken.append(path)
        return args


class Outcome(NamedTuple):
    """Everything a run produces. Nothing is written until all of it exists."""

    text: str
    files: dict[Path, bytes]
    notes: list[str]

    def sent_to(self, output: Path | None) -> Outcome:
        return Outcome("", {output: self.text.encode(), **self.files}, self.notes) if output else self


def read_truth(path: Path, rows: int) -> Array:
    truth = read_table(path, POSITION).dropna()
    if len(truth) != rows or not rows:
        raise InputError(
            f"{path}: {len(truth)} complete rows for {rows} readings; give one x, y for each, at least one"
        )
    return positions_of(truth)


def note_rows(path: Path | str, rows: pd.Series[Any], what: str) -> list[str]:
    return [f"{path}: {rows.sum()} row(s) {what}, first on line {rows.idxmax()}"] if rows.any() else []


def solve(argv: Sequence[str] | None) -> Outcome:
    parser = Parser("Choose a landing point for each reading of elevation and direction.", EXAMPLES)
    parser.add_argument("--method", choices=METHODS, default="learned", help="classic is the write-up's method")
    parser.add_argument("--reading", type=float, nargs=2, metavar=("ELEVATION", "DIRECTION"), help="locate just this")
    parser.add_argument("--radius", action="store_true", help="add a column: the radius of the 90%% search circle")
    parser.add_argument("--kattis", type=Path, metavar="FILE", help="write a submission that prints the answers")
    args = parser.checked(argv)
    if not (args.test or args.reading or args.cv or (args.plot and not args.radius and not args.output)):
        parser.error("give a test file, --reading or --cv")
    train = read_table(args.train, POSITION + READING)
    test = pd.DataFrame([args.reading] if args.reading else [], columns=READING).rename({0: 1})
    if args.test:
        check_same_unit(train, test := read_table(args.test, READING), args.test)
    truth = read_truth(args.truth, len(test)) if args.truth else None
    notes = note_rows(args.train, train.isna().any(axis=1), "with a blank left out")
    with naming(args.train):
        locator = Locator(args.method, progress_bar).fit(train)
        if args.cv:
            errors = cross_validate(train, METHODS[: METHODS.index(args.method) + 1], progress_bar)
            files = {args.plot: picture(comparison_figure(errors, "mean error (m²)"), args.plot)} if args.plot else {}
            return Outcome(cv_report(errors, locator.map.learned), files, notes).sent_to(args.output)

    answer, source = locator.predict(test, args.radius), args.test or "--reading"
    far = pd.Series(locator.off_the_map(test["elevation"].to_numpy(float)), test.index)
    notes += note_rows(source, far, "far outside the training elevations")
    notes += note_rows(source, test.isna().any(axis=1), "with a blank answered from the rest")
    notes += [] if truth is None else [truth_report(answer, truth)]
    text, files = answer_text(answer), {}
    if args.kattis:
        files[args.kattis] = kattis_program(text, args.kattis)
        notes.append(f"{args.kattis}: prints {len(answer)} answers; submit it as Python 3")
        text = text if args.output else ""
    if args.plot:
        files[args.plot] = picture(map_figure(locator, test[:1]), args.plot)
    return Outcome(text, files, notes).sent_to(args.output)


def main(argv: Sequence[str] | None = None, job: Callable[[Sequence[str] | None], Outcome] = solve) -> int:
    """Run a job and deliver its outcome. Whatever the user can mend becomes one line on stderr."""
    atexit.register(gc.freeze)  # collecting the libraries' objects at exit is a tenth of a short run
    try:
        text, files, notes = job(argv)
        write_files(files)
        sys.stderr.writelines(f"{note}\n" for note in notes)
        print(text, end="", flush=True)
        return 0
    except BrokenPipeError:  # the reader has seen enough; keep Python's last flush quiet too
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except KeyboardInterrupt:
        return 130
    except ModuleNotFoundError as error:
        message = f"{error}; run: pip install matplotlib scikit-learn"
    except MemoryError:
        message = "out of memory; split or thin the files"
    except (InputError, OSError) as error:
        message = str(error)
    print(f"error: {message}", file=sys.stderr)
    return 2


if __name__ == "__main__":
    sys.exit(main())
