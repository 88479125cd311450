"""The ground indoors: waypoints, and the emissions of Wi-Fi scans on them. Tables and phone traces both feed it."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

import solution
from solution import Array, InputError, Table, positions_of
from walking.groups import held_out_groups
from walking.indoors.layout import Visits, around_places, over_plans
from walking.indoors.plans import Plan
from walking.indoors.radio import FEWEST_GROUPS, Radio, Tuning, tune
from walking.indoors.radio_map import FAINTEST, Fingerprints, RadioMap, Signals
from walking.indoors.scans import ScanReader
from walking.log import PLACE, Log, floors_of, placed
from walking.search.decoder import Emission
from walking.search.ground import Evidence, Route
from walking.search.moves import Gait, learn_gait, marked_rows
from walking.search.stations import News
from walking.search.transitions import Transitions

WILD = 0.01  # the least emission, so that a walk outlives a wild scan
PACES = (0.5, 1.5, 4.5, 13.5, 40)  # metres between rows, for a walk that does not say
HEDGE = 0.6  # of a single scan's answer, whose posterior is rough; see geometric_medians
APART = 5  # metres between stations; a shorter move is lost in a grid that suits Wi-Fi
SCAN_SPACING = 1  # metres that a walker must go for a scan to be new evidence
UNTIED = 4  # stations in a row whose scans err together where no moves tie them
UNTIED_IN_A_MALL = 8  # its corridors lead far from the survey, where a sound walk must not seem to have wrong moves
BATCH_CELLS = 1_000_000  # rows times waypoints worked out at once


class Building:
    """The ground for rows with Wi-Fi scans.

    A mall comes with the `gait` of its dead reckoning, and with `plans` for any of its floors. Its
    walks keep to one floor each. A `tuning` that is given is not learned again.
    """

    place = PLACE
    self_locating = 4.0 * APART

    def __init__(
        self,
        train: Log,
        gait: Gait | None = None,
        plans: Mapping[int, Plan] | None = None,
        tuning: Tuning | None = None,
    ) -> None:
        self.train = train
        self.reader = ScanReader(train.scans)
        self.group = held_out_groups(train.rows, FEWEST_GROUPS).to_numpy()
        visits = Visits(positions_of(train.rows), floors_of(train.rows), self.group)
        signals = self.reader.signals(train)
        heard = np.flatnonzero(signals.heard())
        row = train.scans.row[heard]
        scans = Visits(train.scans.along(visits.position)[heard], visits.floor[row], pd.factorize(visits.group[row])[0])
        new, has_moves = np.isin(np.arange(len(train.rows)), row), {"dx", "distance"} & set(train.rows)
        if plans is None:
            if "x" not in train.units:
                solution.check_metres(train.rows, indoors=True)
            self.layout = around_places(visits.take(marked_rows(train.rows, APART, new)) if has_moves else visits)
        else:
            self.layout = over_plans(visits, scans, plans)
        apart = max(APART, self.layout.waypoints.grain)
        gait = gait or learn_gait(train.rows, apart, new)
        self.transitions = Transitions(self.layout.waypoints, gait, apart, PACES, stairs=plans is None)
        known = Fingerprints(signals.take(heard), scans.position, scans.floor)
        self.untied = UNTIED if plans is None else UNTIED_IN_A_MALL
        self.radio = None
        if len(heard):
            tuning = tuning or tune(known, scans.group, self.layout.gap)
            self.radio = Radio(RadioMap(known, *self.layout.spots, tuning.shape), tuning)

    def vetted(self, test: Log) -> Log:
        if "track" not in test.rows and {"dx", "distance"} & set(test.rows):
            raise InputError("no track column; name each row's walk, or remove the moves")
        self.reader.check(test)
        return test

    @staticmethod
    def training_notes(table: Table) -> list[str]:
        return table.note(table.rows.index[~placed(table.rows, PLACE)], "without a position left out")

    def reading_notes(self, table: Table, test: Log) -> list[str]:
        return table.empty_notes() + self.reader.notes(table, test)

    def heard(self, test: Log) -> tuple[Log, News]:
        return self.reader.heard(test)

    def worth(self, radio: Radio, route: Route, station: Array, made_at: Array) -> Array:
        """The weight of each scan, given its station and its place on the reported path."""
        scans = np.bincount(station, minlength=len(route.stations.row))
        walked = np.bincount(station[1:], abs(np.diff(made_at)) * (np.diff(station) == 0), len(scans))
        counted = np.minimum(scans, 1 + walked / SCAN_SPACING)  # so the scans of a rest count as one
        worth = np.ones(len(scans))
        for stations in (stations for stations in route.walks if len(stations) > 1):
            moves = route.moves.take(stations)
            tied = 1 + moves.tied_rows()
            if moves.unmeasured().all():
                tied = 1 if route.elsewhere[stations].mean() > 0.5 else self.untied  # such rows merely share a name
            worth[stations] = radio.worth(max(1, tied * counted[stations].mean()))
        return (worth * counted / np.maximum(scans, 1))[station].astype(np.float32)

    def emissions(self, heard: Log, route: Route) -> Iterator[Emission]:
        """For one station after another. Every scan counts for its nearest station, from where it was made."""
        prior = self.layout.waypoints.prior.astype(np.float32)
        signals = Signals(heard.scans.dbm, heard.scans.freshness)
        station = route.stations.of_rows()[heard.scans.row]
        made_at = heard.scans.along(route.path)
        shift = made_at - route.path[route.stations.row[station]]
        worth = self.worth(self.radio, route, station, made_at) if self.radio else np.zeros(0)
        first_scan = np.searchsorted(station, np.arange(len(route.stations.row) + 1))
        size = 1 + BATCH_CELLS // max(len(prior), len(self.reader.access_points))
        for batch in solution.batches(len(route.stations.row), size):
            log = np.zeros((len(batch), len(prior)), np.float32)
            scans = np.arange(first_scan[batch[0]], first_scan[batch[-1] + 1])
            if self.radio is not None and len(scans):
                fits = self.radio.log_likelihood(signals.take(scans)) * worth[scans, None]
                for scan, fit in zip(scans, fits, strict=True):
                    index = self.layout.spot_index
                    log[station[scan] - batch[0]] += fit[index.at(shift[scan])] if index else fit
            likelihood = np.exp(np.maximum(log - log.max(axis=1, keepdims=True), FAINTEST))
            likelihood /= (likelihood * prior).sum(axis=1, keepdims=True)
            yield from map(Emission, (likelihood + WILD)[..., None])

    def evidence(self, heard: Log, route: Route) -> Evidence:
        return Evidence(self.emissions(heard, route), lone_hedge=HEDGE)
