"""From the scans of a log to the signals that the radio map takes: known access points, and what is new in each."""

import numpy as np
import pandas as pd

from solution import Array, InputError, Table
from walking.arrays import pooling
from walking.indoors.radio_map import Signals, row_sums, signals_of
from walking.log import Log, Scans, previous_rows, walk_numbers
from walking.search.stations import News, pools_of

STALE = 0.1  # weight of a strength equal to the last scan's: phones repeat cached readings
SHARED_SCAN = 3  # rows that may share one scan as their nearest; in a longer run it was made at the first
ELSEWHERE = 0.5  # cosine between two scans, under which they were not made at one place
QUIET_SHARE = 0.01  # levels count from QUIET_MARGIN under the weakest so many of the survey's readings
QUIET_MARGIN = 4  # dB


def guessed_freshness(log: Log, scan: Array, access_point: Array, dbm: Array) -> Array:
    """For the readings of a table, which does not say how old they are. A scan with no news counts nothing."""
    scanned = np.flatnonzero(log.scans.heard())
    previous = np.full(len(log.rows), -1)
    previous[scanned] = np.r_[scanned, -1][previous_rows(log.rows.filter(["track"]).iloc[scanned])]
    if (previous < 0).all():
        return np.ones(len(dbm))
    before = np.asarray(log.scans.dbm[previous[scan], access_point]).ravel()
    repeated = (previous[scan] >= 0) & (dbm == before)
    has_news = pd.Series(np.bincount(scan, ~repeated, len(log.rows)) > 0)
    walk = walk_numbers(log.rows)
    run = has_news.groupby([walk, has_news.groupby(walk).cumsum()]).transform("size")
    counts = (has_news | (run <= SHARED_SCAN)).to_numpy()
    return np.where(repeated, STALE, 1) * counts[scan]


def pooled(signals: Signals, pool: Array) -> Signals:
    """The mean scan of each pool. A reading weighs by the share of the pool's scans that have it."""
    count = np.bincount(pool)
    if len(count) == len(pool):
        return signals
    mean = pooling(pool, 1 / count[pool])
    heard, level = (mean @ part for part in (signals.holding(np.ones(signals.level.nnz)), signals.level))
    heard.sort_indices()
    level.sort_indices()
    level.data /= heard.data
    return Signals(level, heard)


def likeness(signals: Signals) -> Array:
    """The cosine between each scan and the one before; 1 for the first."""
    level = signals.level
    lengths = np.sqrt(row_sums(level.power(2)))
    return np.r_[1, row_sums(level[1:] * level[:-1]) / (lengths[1:] * lengths[:-1])][: len(lengths)]


class ScanReader:
    """Reads any log in the terms of the training scans."""

    def __init__(self, train: Scans) -> None:
        self.access_points = train.access_points
        self.quiet = float(np.quantile(train.dbm.data, QUIET_SHARE)) - QUIET_MARGIN if train.dbm.nnz else 0
        level = train.dbm.data - self.quiet
        scans = int(np.count_nonzero(train.heard())) or 1
        mean = np.bincount(train.dbm.indices, level) / scans
        self.variance = float(level @ level / scans - mean @ mean)  # of a scan, over the survey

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

    def heard(self, test: Log) -> tuple[Log, News]:
        """The log with only its new scans, and those of a fast stream pooled; as levels of our access points."""
        signals = self.signals(test)
        usable = signals.heard() > 0
        made = test.scans.take(np.flatnonzero(usable))
        signals = signals.take(np.flatnonzero(usable))
        walk = walk_numbers(test.rows)
        new, repeated, elsewhere = np.zeros((3, len(walk)), bool)
        repeated[test.scans.row[~usable & (self.known_readings(test) > 0)]] = True
        pool = np.arange(len(made.row))
        if made.freshness is None:  # a trace lists only what is new, so its scans differ without being noisy
            pool = pools_of(signals.level, walk[made.row], self.variance)
        signals = pooled(signals, pool)
        count = np.bincount(pool)
        middle = count.cumsum() - (count + 1) // 2
        row = made.row[middle]
        new[row] = True
        if len(row) > len(np.unique(walk[row])):
            elsewhere[row[likeness(signals) < ELSEWHERE]] = True
        scans = Scans(signals.level, signals.weight, self.access_points, row, made.lead[middle])
        return test._replace(scans=scans), News(new, repeated & ~new, elsewhere)

    def known_readings(self, test: Log) -> Array:
        """How many of our access points each scan heard."""
        return (test.scans.dbm != 0) @ test.scans.access_points.isin(self.access_points).astype(int)

    def check(self, test: Log) -> None:
        """Refuse rows of which the radio map can use next to nothing. One scan alone proves no fault."""
        heard = test.scans.heard() > 0
        if heard.sum() > 1 and np.mean(self.known_readings(test)[heard] == 0) >= 0.5:
            stranger = test.scans.access_points.difference(self.access_points)[0]
            raise InputError(f"most access points, such as {stranger}, are not in training; name them alike")

    def notes(self, table: Table, test: Log) -> list[str]:
        """On the Wi-Fi that could not be used."""
        known = self.known_readings(test)
        walk = walk_numbers(test.rows)
        between_scans = (test.scans.heard() == 0) & (np.bincount(walk, known)[walk] > 0)
        notes = table.note(table.rows.index[(known == 0) & ~between_scans], "without a known access point")
        if known.sum() < test.scans.dbm.nnz / 2:
            unused = 1 - known.sum() / test.scans.dbm.nnz
            notes.append(f"{table.path}: {unused:.0%} of the strengths are of access points that training lacks")
        return notes
