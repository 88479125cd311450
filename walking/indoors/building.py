"""The ground indoors: waypoints, and the emissions of Wi-Fi scans on them. Tables and phone traces both feed it."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Mapping
from itertools import islice

import numpy as np
import pandas as pd

import solution
from solution import Array, InputError, Table, positions_of
from walking.arrays import squares_of
from walking.indoors.circles import calibrated_share
from walking.indoors.layout import PLACE_SIZE, Visits, around_places, over_plans
from walking.indoors.neighbours import tuned_neighbours
from walking.indoors.plans import Plan
from walking.indoors.radio import Radio, Tuning, tune
from walking.indoors.radio_map import FAINTEST, Fingerprints, RadioMap
from walking.indoors.scans import ScanReader
from walking.log import PLACE, Log, floors_of, placed, walk_numbers
from walking.search.decoder import CIRCLE_SHARE, Emission, Posterior, Walk, decode
from walking.search.moves import Gait, Moves, learn_gait, offsets_of, stations
from walking.search.transitions import Transitions

WILD = 0.01  # the least emission, so that a walk outlives a wild scan
PACES = (1, 3, 9, 27)  # metres between rows, for a walk that does not say
FEWEST_WALKS = 3  # to hold out walks rather than places
HEDGE = 0.6  # of a single scan's answer, whose posterior is rough; see geometric_medians
STANDSTILL = 0.1  # of a usual move: a walk whose moves are mostly shorter hardly moves
STANDSTILL_EVIDENCE = -5  # log chance of that, where the training walks move; several such walks show a slip
BATCH_CELLS = 1_000_000  # rows times waypoints worked out at once


class Building:
    """The ground for rows with Wi-Fi scans.

    A mall comes with the `gait` of its dead reckoning, and with `plans` for any of its floors. Its
    walks keep to one floor each. A model for held-out rows comes with the whole one's `tuning`.
    """

    place = PLACE

    def __init__(
        self,
        train: Log,
        gait: Gait | None = None,
        plans: Mapping[int, Plan] | None = None,
        tuning: Tuning | None = None,
    ) -> None:
        self.train = train
        self.lone_share: float | None = None  # costs more fits, so found when first needed
        self.reader = ScanReader(train.scans)
        visits = Visits(positions_of(train.rows), floors_of(train.rows), self.held_out_groups(train.rows))
        signals = self.reader.signals(train)
        heard = np.flatnonzero(signals.heard())
        row = train.scans.row[heard]
        scans = Visits(train.scans.along(visits.position)[heard], visits.floor[row], pd.factorize(visits.group[row])[0])
        if plans is None:
            solution.check_metres(train.rows)
            self.layout = around_places(visits, all_new=tuning is not None)
        else:
            self.layout = over_plans(visits, scans, plans)
        self.transitions = Transitions(self.layout.waypoints, gait or learn_gait(train.rows), stairs=plans is None)
        known = Fingerprints(signals.take(heard), scans.position, scans.floor)
        self.radio = None
        if len(heard):
            tuning = tuning or tune(known, scans.group, self.layout.gap)
            self.radio = Radio(RadioMap(known, *self.layout.spots, tuning.shape), tuning)

    @staticmethod
    def held_out_groups(rows: pd.DataFrame) -> Array:
        """Numbers for the rows that are held out together: a walk or, if rows are not in walks, a place."""
        walk = walk_numbers(rows)
        if FEWEST_WALKS <= walk.max() + 1 < len(rows):
            return walk
        return squares_of(positions_of(rows), floors_of(rows), PLACE_SIZE)

    @staticmethod
    def rivals(train: Log, group: Array, test: Log) -> dict[str, pd.DataFrame]:
        """Other methods' answers, for cross-validation."""
        scanned = train.scans.heard() > 0
        if len(np.unique(group[scanned])) < 2:
            return {}
        return {"tuned kNN": tuned_neighbours(train.take(scanned), group[scanned], test)}

    def check(self, test: Log) -> None:
        if "track" not in test.rows and {"dx", "distance"} & set(test.rows):
            raise InputError("no track column; name each row's walk, or remove the moves")
        self.reader.check(test)

    def size_circles(self, test: Log) -> None:
        """Learn `lone_share`, if the test rows have single scans."""

        def decoded(known: Log, held: Log) -> Iterator[Posterior]:
            inner = Building(known, tuning=self.radio.tuning if self.radio else None)
            alone = held._replace(rows=held.rows.drop(columns="track", errors="ignore"))
            for _, walk in inner.walks(alone, list(np.arange(len(held.rows))[:, None])):
                yield from decode(walk)

        if self.lone_share is None and (np.bincount(walk_numbers(test.rows)) == 1).any():
            self.lone_share = calibrated_share(self.train, self.held_out_groups(self.train.rows), decoded)

    @staticmethod
    def training_notes(table: Table) -> list[str]:
        return table.note(table.rows.index[~placed(table.rows, PLACE)], "without a position left out")

    def reading_notes(self, table: Table, test: Log) -> list[str]:
        return table.empty_notes() + self.reader.notes(table, test)

    def sharing(self, scans: Array, moves: Moves, groups: list[Array]) -> tuple[Array, Array]:
        """For each row: how many scans its walk's moves tie together, and how many share its station.

        `scans` counts each row's own.
        """
        tied = np.ones(len(scans))
        resting = np.ones(len(scans), np.float32)
        for rows in (rows for rows in groups if len(rows) > 1):
            walk = moves.take(rows)
            tied[rows] = max(1, scans[rows].mean() * (1 + walk.tied_rows()))
            # The scans of a rest share one scan's weight. They keep their own rows: a lift moves no distance.
            station = stations(walk, self.layout.waypoints.grain / 4)[0]
            resting[rows] = np.maximum(np.bincount(station, scans[rows] > 0), 1)[station]
        return tied, resting

    def emissions(self, test: Log, moves: Moves, groups: list[Array], on_trial: bool) -> Iterator[Emission]:
        """For the rows of one group after another. Every scan counts for its nearest row, from where it was made."""
        prior = self.layout.waypoints.prior.astype(np.float32)
        signals = self.reader.signals(test)
        usable = np.flatnonzero(signals.heard())
        signals, made = signals.take(usable), test.scans.take(usable)
        tied, resting = self.sharing(np.bincount(made.row, minlength=len(test.rows)), moves, groups)
        if on_trial:  # moves that may be wrong must not weaken the scans that speak against them
            resting[:] = 1
        path = np.nan_to_num(moves.offset).cumsum()
        shift = made.along(path) - path[made.row]
        first_scan = np.searchsorted(made.row, np.arange(len(path) + 1))
        order = np.concatenate([np.zeros(0, int), *groups])
        for batch in solution.batches(len(order), 1 + BATCH_CELLS // max(len(prior), len(self.reader.access_points))):
            rows = order[batch]
            log = np.zeros((len(rows), len(prior)), np.float32)
            scans = np.concatenate([np.arange(*first_scan[row : row + 2]) for row in rows])
            if self.radio is not None and len(scans):
                fits = self.radio.log_likelihood(signals.take(scans), tied[made.row[scans]])
                owners = np.repeat(np.arange(len(rows)), first_scan[rows + 1] - first_scan[rows])
                for owner, scan, fit in zip(owners, scans, fits, strict=True):
                    log[owner] += fit[self.layout.spot_index.at(shift[scan])] if self.layout.spot_index else fit
            log /= resting[rows, None]
            likelihood = np.exp(np.maximum(log - log.max(axis=1, keepdims=True), FAINTEST))
            likelihood /= (likelihood * prior).sum(axis=1, keepdims=True)
            yield from map(Emission, (likelihood + WILD)[..., None])

    def walks(self, test: Log, groups: list[Array], on_trial: bool = False) -> Iterator[tuple[Array, Walk]]:
        """For each group of rows, the station of each row and the walk along those stations."""
        moves = self.transitions.gait.moves(test.rows)
        emissions = self.emissions(test, moves, groups, on_trial)
        reported = abs(offsets_of(test.rows))
        for rows in groups:
            own = islice(emissions, len(rows))
            hypotheses = self.transitions.hypotheses(moves.take(rows), PACES, on_trial=on_trial)
            walk = Walk(self.layout.waypoints, own, hypotheses)
            if len(rows) == 1:
                walk = walk._replace(hedge=HEDGE, share=self.lone_share or CIRCLE_SHARE)
            elif np.mean(reported[rows[1:]] < STANDSTILL * self.transitions.gait.step) > 0.5:
                walk = walk._replace(rest_evidence=STANDSTILL_EVIDENCE)
            if on_trial:
                walk = walk._replace(without_moves=self.transitions.hypotheses(moves.take(rows).blank(), PACES))
            yield np.arange(len(rows)), walk
            deque(own, maxlen=0)  # a trial may stop early
