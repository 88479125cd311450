"""The rows of a walk that are decoded, so that the rate at which a device logs does not matter.

rows       o.o.o.o.o.o.o.o.o        A move shorter than the grid would land on the waypoint that it
stations   O       O       O.       left. So stations are a few grains apart, on the corners if there
                           o.       are any, and the moves between them are summed. Where nothing is
                           O        measured, each new reading is a station.

All here take the rows of one walk after another, with `first` marking where each begins.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.ndimage import maximum_filter1d

from solution import Array
from walking.arrays import Sparse, distance_to, pooling

LEAST_MOVE = 1 / 8  # of the distance between stations; after less, a walker stands where they stood
CORNER = 0.25  # radians by which a path must turn for a corner
CORNER_ROWS = 5  # among which it must turn most
SPARSE = 0.7  # of the distance between stations: readings farther apart get one each
UNKNOWN_MOVE = 100  # counts as so many stations' length, so that the rows before it stay with the last station
STEADY = 3  # a pool of readings spans this small a part of the run over which their mean is steadiest
FEWEST_STREAMED = 12  # readings of a walk that can show how their mean steadies
FLAT = 1.2  # times its least, within which the unsteadiness of a mean has not begun to grow
WHITE = 3  # a mean that steadies within this factor of as pure noise does shows no motion
UNRELATED = 0.8  # of the survey's variance: readings that differ by more from row to row are no stream


class News(NamedTuple):
    """What the reading of each row adds to its walk."""

    new: Array  # it is heard
    repeated: Array  # it is the last one again, so the walker may not have moved
    elsewhere: Array  # it cannot be from where the last one was, as after a ride in a lift


class Stations(NamedTuple):
    row: Array  # of each station
    before: Array  # for each row, the last station that it has reached
    after: Array  # and the next one of its walk; the same if there is none
    share: Array  # how far it is from the one to the other, 0 to 1
    given: Array  # for each station, whether the log marks it, or we chose it among many like rows

    def of_rows(self) -> Array:
        """The nearest to each."""
        return np.where(self.share > 0.5, self.after, self.before)

    def between(self, values: Array) -> Array:
        """For each row, from a value for each station."""
        return values[self.before] + self.share * (values[self.after] - values[self.before])

    def legs(self, values: Array) -> Array:
        """For each station, the sum of the rows' values since the last one. A blank spoils its sum."""
        if not len(self.row):
            return values
        return np.add.reduceat(values[: self.row[-1] + 1], np.r_[0, self.row[:-1] + 1])


def turns(path: Array, walked: Array, reach: float) -> Array:
    """The angle between the way that a path has come to each row and the way that it goes on."""
    behind, ahead = (np.interp(walked + way * reach, walked, path) for way in (-1, 1))
    return abs(np.angle((ahead - path) * np.conj(path - behind) + 1e-9))


def thinned(walked: Array, rows: Array, least: float) -> list[int]:
    """Those of the rows that are `least` past the last one kept, starting from row 0."""
    kept = [0]
    for row in rows.tolist():
        if walked[row] >= walked[kept[-1]] + least:
            kept.append(row)
    return kept[1:]


def at_readings(walked: Array, turn: Array, new: Array, apart: float) -> Array:
    """The rows with new readings, the corners between those, and the last row."""
    beside_a_reading = distance_to(walked[new], walked) < 2 * LEAST_MOVE * apart
    is_corner = (turn > CORNER) & (turn >= maximum_filter1d(turn, CORNER_ROWS)) & ~beside_a_reading
    return np.r_[np.flatnonzero(new | is_corner), len(walked) - 1]


def evenly(walked: Array, turn: Array, apart: float) -> list[int]:
    """Rows `apart` from each other, give or take half of that to stand on a corner."""
    chosen = [0]
    while walked[-1] >= walked[chosen[-1]] + apart / 2:
        near, usual, far = np.searchsorted(walked, walked[chosen[-1]] + apart * np.array([0.5, 1, 1.5]))
        sharpest = near + turn[near : max(far, near + 1)].argmax()
        chosen.append(int(sharpest if turn[sharpest] > CORNER else min(usual, len(walked) - 1)))
    return chosen[1:]


def spaced(path: Array, length: Array, new: Array, apart: float) -> tuple[list[int], bool]:
    """The stations after the first row of a run of measured moves, and whether they are `given`.

    Rows or readings that are already far apart are all kept, since they may mark surveyed places.
    """
    walked = length.cumsum()
    moved = length[length > 0]
    # Rows with a distance and no reading would only add the error of a ring each.
    is_padded = not np.diff(path).any() and 0 < new[length > 0].sum() < len(moved) / 2
    if not len(moved) or (np.median(moved) > apart / 2 and not is_padded):
        return thinned(walked, np.arange(len(walked)), LEAST_MOVE * apart), True
    turn = turns(path, walked, apart / 2)
    read_at = walked[[0, *thinned(walked, np.flatnonzero(new), LEAST_MOVE * apart)]]  # a rest's readings count once
    if len(read_at) > 1 and np.median(np.diff(read_at)) > SPARSE * apart:
        return thinned(walked, at_readings(walked, turn, new, apart), LEAST_MOVE * apart), True
    return evenly(walked, turn, apart), False


def stations_of(first: Array, offset: Array, length: Array, apart: float, news: News | None = None) -> Stations:
    """Stations about `apart` from each other, for rows with those moves. NaN is unknown."""
    measured = ~np.isnan(length) & ~first
    new, repeated, elsewhere = news or News(~measured, *np.zeros((2, len(first)), bool))
    starts = np.flatnonzero(~measured)
    ends = np.r_[starts[1:], len(first)]
    last = np.r_[first[1:], True]
    is_station = first | elsewhere | (~measured & (new | (last & ~repeated)))
    path, given = np.nan_to_num(offset).cumsum(), np.ones(len(first), bool)
    for start, end in zip(starts[ends > starts + 1], ends[ends > starts + 1], strict=True):
        is_station[start] = True
        run = slice(start, end)
        rows, given[run] = spaced(path[run], np.r_[0, length[run][1:]], new[run], apart)
        is_station[run][rows] = True

    row = np.flatnonzero(is_station)
    before = is_station.cumsum() - 1
    after = np.where(np.r_[first[row][1:], True][before], before, before + 1)
    clock = np.where(measured, length / apart, UNKNOWN_MOVE * ~repeated).cumsum()
    share = (clock - clock[row][before]) / (clock[row][after] - clock[row][before] + 1e-9)
    return Stations(row, before, after, np.where(after > before, share, 0), given[row])


def allan_variance(values: Sparse, walk: Array, block: Array, walks: int) -> Array:
    """For each walk, half the mean squared difference between the means of neighbouring blocks of readings."""
    means = pooling(block, 1 / np.bincount(block)[block]) @ values
    owner = walk[np.unique(block, return_index=True)[1]]
    squares = (means[1:] - means[:-1]).power(2) @ np.ones(values.shape[1]) / 2
    return pd.Series(squares).where(owner[1:] == owner[:-1]).groupby(owner[1:]).mean().reindex(range(walks)).to_numpy()


def pools_of(values: Sparse, walk: Array, variance: float) -> Array:
    """Numbers that join the readings of a fast stream into pools, each of which shows one place.

    The mean of a run of readings steadies as it grows, until the walker's motion outweighs their noise.
    `values` has a row a reading, and `variance` is theirs over the whole survey.
    """
    _, start, walk, count = np.unique(walk, return_index=True, return_inverse=True, return_counts=True)
    rank = np.arange(len(walk)) - start[walk]

    def blocks(size: Array | int) -> Array:
        """Of about that size in each walk, all equally long."""
        number = np.maximum(count // size, 1)
        return (number.cumsum() - number)[walk] + rank * number[walk] // count[walk]

    sizes = 2 ** np.arange(np.log2(count.max(initial=1) / 2 + 0.1)).astype(int)
    if count.max(initial=0) < FEWEST_STREAMED:
        return np.arange(len(walk))
    curve = np.array([allan_variance(values, walk, blocks(size), len(count)) for size in sizes])
    curve = np.where(3 * sizes[:, None] <= count, curve, np.inf)  # (sizes, walks)
    least = np.minimum.accumulate(curve)
    steps = np.maximum(np.logical_and.accumulate((curve <= FLAT * least) & np.isfinite(curve)).sum(axis=0), 1) - 1
    steady = sizes[steps]
    is_white = steady * least[steps, np.arange(len(count))] < WHITE * curve[0]
    streaming = (count >= FEWEST_STREAMED) & ~(is_white & (curve[0] > UNRELATED * variance))
    return blocks(np.where(streaming, np.maximum(steady // STEADY, 1), 1))
