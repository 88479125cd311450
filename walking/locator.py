"""The Python interface for tables of walks, and the one place that chooses the kind of ground."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pandas as pd

import solution
from solution import POSITION, READING, Array, InputError, Progress, positions_of
from walking.indoors.building import Building, groups_of
from walking.io.tables import PLACE, Log, log_of
from walking.mountains.trails import Trails
from walking.search.decoder import Walk, answers

FLOOR_PENALTY = 15  # metres for each floor missed, as on Kaggle


def is_indoors(log: Log) -> bool:
    """Whether Wi-Fi is what the rows hold. A few stray strengths among elevations do not make it so."""
    scanned = np.count_nonzero(np.diff(log.strengths.indptr))
    read = log.rows[READING].notna().all(axis=1).sum() if set(READING) <= set(log.rows) else 0
    return bool(scanned > read / 2)


def ground_for(train: Log, test: Log | None = None) -> type[Trails | Building]:
    """Wi-Fi, unless the training rows or the readings to come have elevations instead."""
    readable = set(READING) <= set(train.rows)
    if is_indoors(train) and not (readable and test and set(READING) <= set(test.rows) and not is_indoors(test)):
        return Building
    if not readable:
        raise InputError("expected columns elevation and direction, or Wi-Fi strengths in dBm, between -100 and 0")
    return Trails


def placed(train: Log) -> Array:
    """The training rows with a position that can be used."""
    if missing := [name for name in POSITION if name not in train.rows]:
        raise InputError(f"expected columns x, y; add {', '.join(missing)}")
    keep = train.rows.filter(PLACE if is_indoors(train) else POSITION).notna().all(axis=1).to_numpy(copy=True)
    if not keep.any():
        raise InputError("no row has a position; add at least one")
    keep[keep] = ~solution.without_fix(positions_of(train.rows[keep]), np.zeros(keep.sum()))
    return keep


class WalkLocator:
    """`WalkLocator().fit(train).predict(test)`, for DataFrames with the columns of the files."""

    def __init__(self, progress: Progress = iter) -> None:
        self.progress = progress

    def fit(self, train: pd.DataFrame | Log) -> WalkLocator:
        log = log_of(train)
        self.train, self.grounds = log.take(placed(log)), dict[type, Trails | Building]()
        self.ground()
        return self

    def ground(self, test: Log | None = None) -> Trails | Building:
        if not hasattr(self, "train"):
            raise InputError("this WalkLocator is not fitted yet; call fit before predict")
        if (kind := ground_for(self.train, test)) not in self.grounds:
            self.grounds[kind] = kind(self.train)
        return self.grounds[kind]

    def columns(self, ground: Trails | Building) -> list[str]:
        return PLACE if isinstance(ground, Building) and "floor" in self.train.rows else POSITION

    def predict(self, test: pd.DataFrame | Log, radius: bool = False) -> pd.DataFrame:
        """x and y, `floor` if the training rows had one, and `radius` if asked for, indexed like `test`."""
        ground, rows = self.ground(log := log_of(test)), log.rows
        if isinstance(ground, Trails) and not set(READING) <= set(rows):
            raise InputError("expected columns elevation and direction, as in the training rows")
        if "track" not in rows and (isinstance(ground, Trails) or len(rows.filter(["dx", "distance"]).columns)):
            raise InputError("no track column; name each row's walk (for single readings, use solution.py)")
        track = pd.factorize(rows["track"])[0] if "track" in rows else np.arange(len(rows))
        groups = np.split(np.argsort(track, kind="stable"), np.bincount(track).cumsum())[:-1]
        answer_of = np.zeros(len(rows), int)

        def walks() -> Iterator[Walk]:
            done = 0
            for (station, walk), group in zip(ground.walks(log, groups), self.progress(groups), strict=True):
                answer_of[group], done = done + station, done + station[-1] + 1
                yield walk

        answer = answers(walks()).iloc[answer_of].set_axis(rows.index)
        return answer[[*self.columns(ground), "radius"] if radius else self.columns(ground)]


def misses(answer: pd.DataFrame, truth: pd.DataFrame) -> Array:
    """The distance, plus FLOOR_PENALTY for each floor missed if both have floors."""
    miss = abs(positions_of(answer) - positions_of(truth))
    if "floor" in answer and "floor" in truth:
        return miss + FLOOR_PENALTY * abs(answer["floor"].to_numpy() - truth["floor"].to_numpy())
    return miss


def cross_validate(train: pd.DataFrame | Log, progress: Progress = iter) -> pd.DataFrame:
    """Held-out misses in metres: a column a method, and a row a track or, without tracks, a place."""
    log = log_of(train)
    log = log.take(placed(log))
    on_trails = ground_for(log) is Trails
    if "track" not in log.rows and on_trails:
        raise InputError("no track column, and --cv splits by track; for single readings use solution.py --cv")
    group = pd.factorize(log.rows["track"])[0] if on_trails else groups_of(log.rows)
    in_walks = "track" in log.rows and log.rows["track"].nunique() == group.max() + 1 < len(group)
    unit, found = "track" if in_walks or on_trails else "place", []
    if group.max() + 1 < solution.FOLDS:
        raise InputError(f"five folds need at least 5 different {unit}s, found {group.max() + 1}; add more")
    for out in progress(solution.folds(group, solution.FOLDS, 0)):
        locator, held = WalkLocator().fit(log.take(~out)), log.take(out)
        alone = locator.predict(held._replace(rows=held.rows.assign(track=np.arange(out.sum()))))
        answer = locator.predict(held) if in_walks else alone
        errors = {"each reading alone": misses(alone, held.rows)}
        if in_walks:
            errors["whole walks"] = misses(answer, held.rows)
        if "floor" in answer:
            errors["right floor"] = answer["floor"].to_numpy() == held.rows["floor"].to_numpy()
        found.append(pd.DataFrame(errors, group[out], dtype=float))
    return solution.by_group(pd.concat(found)).rename_axis(unit)
