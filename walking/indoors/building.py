"""Indoors, from tables: waypoints around the surveyed places, and Wi-Fi evidence on them."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice

import numpy as np
import pandas as pd

import solution
from solution import FEWEST_RECORDINGS, FEWEST_TO_JUDGE, Array, InputError, batches, positions_of
from walking.indoors.radio import Fingerprints, Radio, Scans, held_out_gaps, scans_of
from walking.io.tables import Log
from walking.search.decoder import Evidence, Walk, Waypoints
from walking.search.movement import Mover, column, distance_to, learn_gait, previous_rows, stations, ties

STALE = 0.1  # weight of a strength equal to the last row's: phones repeat cached scans
WILD = 0.01  # evidence that no waypoint falls below, so that a walk outlives a wild scan
PACES = (1, 3, 9, 27)  # metres between rows, for a walk that does not say
SAME_PLACE = 0.5  # metres; scans this close give each other away, as repeats do
MOST_GENERATED = 10_000  # or two for each surveyed place, if that is more


def floors_of(rows: pd.DataFrame) -> Array:
    return np.nan_to_num(column(rows, "floor")).astype(int)


def places_of(rows: pd.DataFrame, size: float = SAME_PLACE) -> Array:
    """Numbers the squares of that size that hold a row, floor by floor."""
    return pd.factorize(pd.factorize(np.round(positions_of(rows) / size))[0] + len(rows) * floors_of(rows))[0]


def groups_of(rows: pd.DataFrame) -> Array:
    """Numbers for the rows that are held out together: a walk or, if rows are not in walks, a place."""
    if "track" in rows and FEWEST_RECORDINGS <= rows["track"].nunique() < len(rows):
        return pd.factorize(rows["track"])[0]
    return places_of(rows)


def grid_around(known: Array, step: float, reach: float) -> tuple[Array, Array]:
    """The nodes of a square grid within `reach` of the known places, and how far each is from them."""
    steps = np.arange(-np.ceil(reach / step), np.ceil(reach / step) + 1)
    nodes = np.unique(np.round(known / step))
    for way in (1, 1j):
        nodes = np.unique(nodes[:, None] + way * steps)
    away = distance_to(known, step * nodes)
    return step * nodes[away < reach], away[away < reach]


def waypoints_around(position: Array, floor: Array, gaps: Array, novel: float) -> Waypoints:
    """The surveyed places, and a grid that thins out away from them as the held-out `gaps` do."""
    step, fade, reach = np.median(gaps) / 3, np.mean(gaps), 1.2 * np.quantile(gaps, 0.95)
    levels = np.unique(floor)
    while True:
        grids = [grid_around(position[floor == level], step := max(step, reach / 30), reach) for level in levels]
        nodes, away = map(np.concatenate, zip(*grids, strict=True))
        if len(nodes) <= (most := max(MOST_GENERATED, 2 * len(position))):
            break
        step *= 1.05 * np.sqrt(len(nodes) / most)
    share = np.exp(-away / fade)
    prior = np.r_[np.full(len(position), (1 - novel) / len(position)), novel * share / share.sum()]
    floors = np.r_[floor, np.repeat(levels, [len(grid) for grid, _ in grids])]
    return Waypoints(np.r_[position, nodes], floors, prior / prior.sum(), float(step))


def evidence_of(log_likelihood: Array, prior: Array) -> Iterator[Evidence]:
    """From (rows, waypoints) log likelihoods."""
    likelihood = np.exp(np.maximum(log_likelihood - log_likelihood.max(axis=1, keepdims=True), -60))
    likelihood /= (likelihood * prior.astype(np.float32)).sum(axis=1, keepdims=True)
    return map(Evidence, (likelihood + WILD)[..., None])


class Building:
    """The ground for rows that hold Wi-Fi scans."""

    def __init__(self, train: Log) -> None:
        self.access_points, self.gait = pd.Index(train.access_points), learn_gait(train.rows)
        position, floor, group = positions_of(train.rows), floors_of(train.rows), groups_of(train.rows)
        solution.check_metres(position)
        first = np.unique(places_of(train.rows, SAME_PLACE / 10), return_index=True)[1]
        gaps = held_out_gaps(position, floor, group)
        # Walks tell how often a walker stands where none stood before. Lone scans cannot.
        novel = np.clip(np.mean(gaps > 0), 0.05, 0.9) if (gaps == 0).any() else 0.5
        gaps = gaps[first][(gaps[first] > 0) & np.isfinite(gaps[first])]
        gaps = np.clip(gaps, SAME_PLACE, 10 * max(SAME_PLACE, float(np.median(gaps)))) if len(gaps) else np.ones(1)
        waypoints = waypoints_around(position[first], floor[first], gaps, novel)
        scanned = np.flatnonzero(np.diff(train.strengths.indptr))
        known = Fingerprints(self.scans(train), position, floor).take(scanned)
        self.radio = Radio(known, pd.factorize(group[scanned])[0], float(np.median(gaps)), *waypoints[:2])
        self.mover = Mover(waypoints, self.gait)

    def scans(self, log: Log) -> Scans:
        """The log's strengths by our access points. Others are ignored."""
        cells, previous = log.strengths.tocoo(), previous_rows(log.rows)
        before = np.asarray(log.strengths[previous[cells.row], cells.col]).ravel() if cells.nnz else cells.data
        stale = (previous[cells.row] >= 0) & (cells.data == before)
        point = self.access_points.get_indexer(pd.Index(log.access_points))[cells.col]
        fields = cells.row, point, cells.data, np.where(stale, STALE, 1)
        row, point, dbm, weight = (field[point >= 0] for field in fields)
        return scans_of(row, point, dbm, weight, (len(log.rows), len(self.access_points)))

    def check_fit(self, test: Log, scans: Scans) -> None:
        """Refuse test rows that, as a whole, hold no strengths or name other access points."""
        heard = np.diff(test.strengths.indptr) > 0
        if len(heard) and heard.mean() <= (0.1 if len(heard) >= FEWEST_TO_JUDGE else 0):
            raise InputError("hardly a row has a Wi-Fi strength; cells must be dBm, between -100 and 0, not percent")
        strangers = pd.Index(test.access_points).difference(self.access_points)
        absent = self.access_points.difference(test.access_points)
        renamed = len(strangers) > len(test.access_points) / 2 and len(absent) > len(self.access_points) / 2
        if renamed and scans.weight.nnz < test.strengths.nnz / 2:
            raise InputError(f"most access points, such as {strangers[0]}, are not in training; name them alike")

    def walks(self, test: Log, groups: list[Array]) -> Iterator[tuple[Array, Walk]]:
        """For each group of rows, the station of each row and the walk along those stations."""
        scans, strides, waypoints = self.scans(test), self.gait.strides(test.rows), self.mover.waypoints
        self.check_fit(test, scans)
        order = np.concatenate([np.zeros(0, int), *groups])
        company, resting = np.ones(len(test.rows)), np.ones((len(test.rows), 1), np.float32)
        for rows in filter(lambda rows: len(rows) > 1, groups):
            company[rows] += ties(strides.take(rows))
            # The scans of a rest share one scan's weight. They keep their own rows: a lift moves no distance.
            station = stations(strides.take(rows), waypoints.grain / 4)[0]
            resting[rows, 0] = np.bincount(station)[station]

        def evidence() -> Iterator[Evidence]:
            for batch in batches(len(order), 1 + 1_000_000 // len(waypoints.prior)):
                log = self.radio.log_likelihood(scans.take(order[batch]), company[order[batch]])
                yield from evidence_of(log / resting[order[batch]], waypoints.prior)

        seen = evidence()
        for rows in groups:
            styles = self.mover.styles(strides.take(rows), PACES)
            yield np.arange(len(rows)), Walk(waypoints, islice(seen, len(rows)), styles)
