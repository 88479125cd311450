"""What every model takes, whether it came from a table or from phone traces: rows, and their Wi-Fi scans."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from solution import POSITION, Array, InputError, positions_of, without_fix
from walking.arrays import Sparse

PLACE = [*POSITION, "floor"]
FIX = ["fix_x", "fix_y", "fix_radius", "fix_floor"]


class Scans(NamedTuple):
    """A table has a scan on each row. A phone scans between its rows, and says how old each reading is."""

    dbm: Sparse  # (scans, access points)
    freshness: Sparse | None  # the same cells: 1 for a new reading, less for a cached one; None if unknown
    access_points: pd.Index[str]
    row: Array  # the nearest row of each scan, in rising order
    lead: Array  # how far past that row it was made, as a share of the way to the next; negative if before

    def take(self, index: Array) -> Scans:
        freshness = None if self.freshness is None else self.freshness[index]
        return Scans(self.dbm[index], freshness, self.access_points, self.row[index], self.lead[index])

    def heard(self) -> Array:
        """How many access points each scan heard."""
        return np.diff(self.dbm.indptr)

    def along(self, path: Array) -> Array:
        """Where each scan was made, given a position for each row."""
        return np.interp(self.row + self.lead, np.arange(len(path)), path) if len(path) else path


class Log(NamedTuple):
    rows: pd.DataFrame  # any of track, x, y, floor, elevation, direction, and the columns of a move
    scans: Scans
    units: Mapping[str, float] = {}  # those that titles stated

    def take(self, keep: Array) -> Log:
        """The rows of a mask or of some different indices, with their scans."""
        index = np.arange(len(self.rows))[keep]
        if np.array_equal(index, np.arange(len(self.rows))):
            return self
        new_row = np.full(len(self.rows), -1)
        new_row[index] = np.arange(len(index))
        row = new_row[self.scans.row]
        kept = np.argsort(row, kind="stable")[np.count_nonzero(row < 0) :]
        return self._replace(rows=self.rows.iloc[index], scans=self.scans.take(kept)._replace(row=row[kept]))


def column(rows: pd.DataFrame, name: str) -> Array:
    """A column of numbers; blanks if the rows lack it."""
    return rows[name].to_numpy(float) if name in rows else np.full(len(rows), np.nan)


def floors_of(rows: pd.DataFrame) -> Array:
    return np.nan_to_num(column(rows, "floor")).astype(int)


def walk_numbers(rows: pd.DataFrame) -> Array:
    """0, 1, ... for the walks. Without a `track`, each row is one."""
    return pd.factorize(rows["track"])[0] if "track" in rows else np.arange(len(rows))


def previous_rows(rows: pd.DataFrame) -> Array:
    """The index of the row before each in its walk, or -1."""
    walk = walk_numbers(rows)
    order = np.argsort(walk, kind="stable")
    previous = np.full(len(rows), -1)
    previous[order[1:]] = np.where(np.diff(walk[order]) == 0, order[:-1], -1)
    return previous


def first_rows(rows: pd.DataFrame) -> Array:
    """Whether each row begins its walk."""
    return previous_rows(rows) < 0


def placed(rows: pd.DataFrame, columns: list[str]) -> Array:
    """The training rows that have a GPS fix, and no blank in those of the columns that exist."""
    if missing := [name for name in POSITION if name not in rows]:
        raise InputError(f"expected columns x, y; add {', '.join(missing)}")
    keep = rows.filter(columns).notna().all(axis=1).to_numpy(copy=True)
    if not keep.any():
        raise InputError("no row has a position; add at least one")
    keep[keep] = ~without_fix(positions_of(rows[keep]), np.zeros(keep.sum()))
    return keep
