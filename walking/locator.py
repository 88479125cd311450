"""The Python interface for tables of walks, and the one place that chooses the kind of ground."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pandas as pd

from solution import POSITION, READING, InputError, Progress
from walking.indoors.building import Building
from walking.io.tables import log_of
from walking.log import Log, placed, walk_numbers
from walking.mountains.trails import Trails
from walking.search.answers import answers
from walking.search.decoder import Posterior, decode

Ground = Trails | Building


def ground_for(train: Log, test: Log | None = None) -> type[Ground]:
    """Wi-Fi, unless the training rows or the readings to come have elevations instead."""

    def has_readings(log: Log) -> bool:
        return set(READING) <= set(log.rows)

    def is_scanned(log: Log) -> bool:
        """A few stray strengths among elevations do not make it so."""
        readings = log.rows[READING].notna().all(axis=1).sum() if has_readings(log) else 0
        return bool(np.count_nonzero(log.scans.heard()) > readings / 2)

    if not has_readings(train) and not is_scanned(train):
        raise InputError("expected columns elevation and direction, or Wi-Fi strengths in dBm, between -100 and 0")
    asks_for_trails = test is not None and has_readings(train) and has_readings(test) and not is_scanned(test)
    return Building if is_scanned(train) and not asks_for_trails else Trails


def locate(ground: Ground, test: Log, progress: Progress = iter) -> pd.DataFrame:
    """x, y, floor and radius for each row."""
    walk = walk_numbers(test.rows)
    groups = np.split(np.argsort(walk, kind="stable"), np.bincount(walk).cumsum())[:-1]
    answer_of = np.zeros(len(walk), int)

    def posteriors() -> Iterator[Posterior]:
        done = 0
        for (station, model), rows in zip(ground.walks(test, groups), progress(groups), strict=True):
            answer_of[rows] = done + station
            done += station[-1] + 1
            yield from decode(model)

    return answers(posteriors()).iloc[answer_of].set_axis(test.rows.index)


class WalkLocator:
    """`WalkLocator().fit(train).predict(test)`, for DataFrames with the columns of the files."""

    def __init__(self, progress: Progress = iter) -> None:
        self.progress = progress

    def fit(self, train: pd.DataFrame | Log) -> WalkLocator:
        log = log_of(train)
        self.train = log.take(placed(log.rows, POSITION))
        self.grounds: dict[type, Ground] = {}
        self.ground()
        return self

    def ground(self, test: Log | None = None) -> Ground:
        """The model for such test rows. A table with both elevations and scans may need one of each."""
        if not hasattr(self, "train"):
            raise InputError("this WalkLocator is not fitted yet; call fit before predict")
        kind = ground_for(self.train, test)
        if kind not in self.grounds:
            self.grounds[kind] = kind(self.train.take(placed(self.train.rows, kind.place)))
        return self.grounds[kind]

    def columns(self, ground: Ground) -> list[str]:
        """Those of an answer."""
        return [name for name in ground.place if name in self.train.rows]

    def predict(self, test: pd.DataFrame | Log, radius: bool = False) -> pd.DataFrame:
        """x and y, `floor` if the training rows had one, and `radius` if asked for, indexed like `test`."""
        log = log_of(test)
        ground = self.ground(log)
        ground.check(log)
        return locate(ground, log, self.progress)[self.columns(ground) + ["radius"] * radius]
