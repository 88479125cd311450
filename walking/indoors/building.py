"""The ground indoors: waypoints, and the emissions of Wi-Fi scans on them. Tables and phone traces both feed it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from itertools import islice

import numpy as np
import pandas as pd

import solution
from solution import FEWEST_TO_JUDGE, Array, InputError, Table, positions_of
from walking.arrays import squares_of
from walking.indoors.layout import PLACE_SIZE, Visits, around_places, over_plans
from walking.indoors.plans import Plan
from walking.indoors.radio import FAINTEST, Radio
from walking.indoors.radio_map import Fingerprints, Signals, signals_of
from walking.log import PLACE, Log, floors_of, placed, previous_rows, walk_numbers
from walking.search.decoder import Emission, Walk
from walking.search.moves import Gait, Moves, learn_gait, stations
from walking.search.transitions import Transitions

STALE = 0.1  # weight of a strength equal to the last row's: phones repeat cached scans
WILD = 0.01  # the least emission, so that a walk outlives a wild scan
PACES = (1, 3, 9, 27)  # metres between rows, for a walk that does not say
FEWEST_WALKS = 3  # to hold out walks rather than places
BATCH_CELLS = 1_000_000  # rows times waypoints worked out at once


def guessed_freshness(log: Log, scan: Array, access_point: Array, dbm: Array) -> Array:
    """For the readings of a table, which does not say how old they are."""
    previous = previous_rows(log.rows)[scan]
    before = np.asarray(log.scans.dbm[previous, access_point]).ravel() if len(dbm) else dbm
    return np.where((previous >= 0) & (dbm == before), STALE, 1)


class Building:
    """The ground for rows with Wi-Fi scans.

    A mall comes with the `gait` of its dead reckoning, and with `plans` for any of its floors. Its
    walks keep to one floor each.
    """

    place = PLACE

    def __init__(self, train: Log, gait: Gait | None = None, plans: Mapping[int, Plan] | None = None) -> None:
        self.access_points = train.scans.access_points
        visits = Visits(positions_of(train.rows), floors_of(train.rows), self.held_out_groups(train.rows))
        heard = np.flatnonzero(train.scans.heard())
        row = train.scans.row[heard]
        scans = Visits(train.scans.along(visits.position)[heard], visits.floor[row], pd.factorize(visits.group[row])[0])
        if plans is None:
            solution.check_metres(visits.position)
            self.layout = around_places(visits)
        else:
            self.layout = over_plans(visits, scans, plans)
        self.transitions = Transitions(self.layout.waypoints, gait or learn_gait(train.rows), stairs=plans is None)
        known = Fingerprints(self.signals(train).take(heard), scans.position, scans.floor)
        self.radio = Radio(known, scans.group, self.layout.gap, *self.layout.spots) if len(heard) else None

    @staticmethod
    def held_out_groups(rows: pd.DataFrame) -> Array:
        """Numbers for the rows that are held out together: a walk or, if rows are not in walks, a place."""
        walk = walk_numbers(rows)
        if FEWEST_WALKS <= walk.max() + 1 < len(rows):
            return walk
        return squares_of(positions_of(rows), floors_of(rows), PLACE_SIZE)

    def signals(self, log: Log) -> Signals:
        """The log's scans by our access points. Others are ignored."""
        cells = log.scans.dbm.tocoo()
        if log.scans.freshness is None:
            weight = guessed_freshness(log, cells.row, cells.col, cells.data)
        else:
            weight = log.scans.freshness.data
        ours = self.access_points.get_indexer(log.scans.access_points)[cells.col]
        known = ours >= 0
        shape = cells.shape[0], len(self.access_points)
        return signals_of(cells.row[known], ours[known], cells.data[known], weight[known], shape)

    def check(self, test: Log) -> None:
        """Refuse test rows that, as a whole, hold no strengths or name other access points."""
        if "track" not in test.rows and {"dx", "distance"} & set(test.rows):
            raise InputError("no track column; name each row's walk, or remove the moves")
        heard = test.scans.heard() > 0
        if len(heard) and heard.mean() <= (0.1 if len(heard) >= FEWEST_TO_JUDGE else 0):
            raise InputError("hardly a row has a Wi-Fi strength; cells must be dBm, between -100 and 0, not percent")
        strangers = test.scans.access_points.difference(self.access_points)
        absent = self.access_points.difference(test.scans.access_points)
        renamed = len(strangers) > len(test.scans.access_points) / 2 and len(absent) > len(self.access_points) / 2
        if renamed and self.signals(test).weight.nnz < test.scans.dbm.nnz / 2:
            raise InputError(f"most access points, such as {strangers[0]}, are not in training; name them alike")

    @staticmethod
    def training_notes(table: Table) -> list[str]:
        return table.note(table.rows.index[~placed(table.rows, PLACE)], "without a position left out")

    def reading_notes(self, table: Table, test: Log) -> list[str]:
        silent = np.diff(self.signals(test).weight.indptr) == 0
        return table.empty_notes() + table.note(table.rows.index[silent], "without a known access point")

    def sharing(self, test: Log, moves: Moves, groups: list[Array]) -> tuple[Array, Array]:
        """For each row: how many scans its walk's moves tie together, and how many rows share its station."""
        scans = np.bincount(test.scans.row, minlength=len(test.rows))
        tied = np.ones(len(test.rows))
        resting = np.ones(len(test.rows), np.float32)
        for rows in (rows for rows in groups if len(rows) > 1):
            walk = moves.take(rows)
            tied[rows] = max(1, scans[rows].mean() * (1 + walk.tied_rows()))
            # The scans of a rest share one scan's weight. They keep their own rows: a lift moves no distance.
            station = stations(walk, self.layout.waypoints.grain / 4)[0]
            resting[rows] = np.bincount(station)[station]
        return tied, resting

    def emissions(self, test: Log, moves: Moves, groups: list[Array]) -> Iterator[Emission]:
        """For the rows of one group after another. Every scan counts for its nearest row, from where it was made."""
        prior = self.layout.waypoints.prior.astype(np.float32)
        signals = self.signals(test)
        tied, resting = self.sharing(test, moves, groups)
        path = np.nan_to_num(moves.offset).cumsum()
        shift = test.scans.along(path) - path[test.scans.row]
        first_scan = np.searchsorted(test.scans.row, np.arange(len(path) + 1))
        order = np.concatenate([np.zeros(0, int), *groups])
        for batch in solution.batches(len(order), 1 + BATCH_CELLS // len(prior)):
            rows = order[batch]
            log = np.zeros((len(rows), len(prior)), np.float32)
            scans = np.concatenate([np.arange(*first_scan[row : row + 2]) for row in rows])
            if self.radio is not None and len(scans):
                fits = self.radio.log_likelihood(signals.take(scans), tied[test.scans.row[scans]])
                owners = np.repeat(np.arange(len(rows)), first_scan[rows + 1] - first_scan[rows])
                for owner, scan, fit in zip(owners, scans, fits, strict=True):
                    log[owner] += fit[self.layout.spot_index.at(shift[scan])] if self.layout.spot_index else fit
            log /= resting[rows, None]
            likelihood = np.exp(np.maximum(log - log.max(axis=1, keepdims=True), FAINTEST))
            likelihood /= (likelihood * prior).sum(axis=1, keepdims=True)
            yield from map(Emission, (likelihood + WILD)[..., None])

    def walks(self, test: Log, groups: list[Array]) -> Iterator[tuple[Array, Walk]]:
        """For each group of rows, the station of each row and the walk along those stations."""
        moves = self.transitions.gait.moves(test.rows)
        emissions = self.emissions(test, moves, groups)
        for rows in groups:
            hypotheses = self.transitions.hypotheses(moves.take(rows), PACES)
            yield np.arange(len(rows)), Walk(self.layout.waypoints, islice(emissions, len(rows)), hypotheses)
