"""From the scans of a log to the signals that the radio map takes: known access points, and what is new in each."""

from __future__ import annotations

import numpy as np
import pandas as pd

from solution import Array, InputError, Table
from walking.indoors.radio_map import Signals, signals_of
from walking.log import Log, Scans, previous_rows, walk_numbers

STALE = 0.1  # weight of a strength equal to the last row's: phones repeat cached scans
SHARED_SCAN = 3  # rows that may share one scan as their nearest; in a longer run it was made at the first
QUIET_SHARE = 0.01  # levels count from QUIET_MARGIN under the weakest so many of the survey's readings
QUIET_MARGIN = 4  # dB


def guessed_freshness(log: Log, scan: Array, access_point: Array, dbm: Array) -> Array:
    """For the readings of a table, which does not say how old they are. A throttled phone repeats whole scans."""
    previous = previous_rows(log.rows)[scan]
    before = np.asarray(log.scans.dbm[previous, access_point]).ravel() if len(dbm) else dbm
    repeated = (previous >= 0) & (dbm == before)
    if not repeated.any():
        return np.ones(len(dbm))
    has_news = pd.Series(np.bincount(scan, ~repeated, len(log.rows)) > 0)
    walk = walk_numbers(log.rows)
    run = has_news.groupby([walk, has_news.groupby(walk).cumsum()]).transform("size")
    counts = (has_news | (run <= SHARED_SCAN)).to_numpy()
    return np.where(repeated, STALE, 1) * counts[scan]


class ScanReader:
    """Reads any log in the terms of the training scans."""

    def __init__(self, train: Scans) -> None:
        self.access_points = train.access_points
        self.quiet = float(np.quantile(train.dbm.data, QUIET_SHARE)) - QUIET_MARGIN if train.dbm.nnz else 0

    def signals(self, log: Log) -> Signals:
        """The log's scans by our access points. Others are ignored."""
        cells = log.scans.dbm.tocoo()
        if log.scans.freshness is None:
            weight = guessed_freshness(log, cells.row, cells.col, cells.data)
        else:
            weight = log.scans.freshness.data
        ours = self.access_points.get_indexer(log.scans.access_points)[cells.col]
        known = (ours >= 0) & (weight > 0)
        shape = cells.shape[0], len(self.access_points)
        return signals_of(cells.row[known], ours[known], cells.data[known] - self.quiet, weight[known], shape)

    def known_readings(self, test: Log) -> Array:
        """How many of our access points each scan heard."""
        return (test.scans.dbm != 0) @ test.scans.access_points.isin(self.access_points).astype(int)

    def check(self, test: Log) -> None:
        """Refuse rows of which the radio map can use next to nothing. One scan alone proves no fault."""
        heard = test.scans.heard() > 0
        if len(heard) > 1 and not heard.any():
            raise InputError("no row has a Wi-Fi strength; cells must be in dBm, such as -60")
        if heard.sum() > 1 and np.mean(self.known_readings(test)[heard] == 0) >= 0.5:
            stranger = test.scans.access_points.difference(self.access_points)[0]
            raise InputError(f"most access points, such as {stranger}, are not in training; name them alike")

    def notes(self, table: Table, test: Log) -> list[str]:
        """On the Wi-Fi that could not be used."""
        known = self.known_readings(test)
        notes = table.note(table.rows.index[known == 0], "without a known access point")
        if known.sum() < test.scans.dbm.nnz / 2:
            unused = 1 - known.sum() / test.scans.dbm.nnz
            notes.append(f"{table.path}: {unused:.0%} of the strengths are of access points that training lacks")
        return notes
