"""The Python interface for tables of walks, and the one place that chooses the kind of ground."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from solution import POSITION, READING, Estimator, InputError, Progress, Table, titled
from walking.indoors.building import Building
from walking.indoors.circles import circle_scale
from walking.io import stored
from walking.io.reports import search_notes
from walking.io.tables import log_of, places_of
from walking.io.titles import array_titles
from walking.log import Log, placed
from walking.mountains.trails import Trails
from walking.search.locating import Basis, locate

FEWEST_ACCESS_POINTS = 3  # beside elevations; fewer are a radio's own signal, say, and no map


def ground_for(train: Log, test: Log | None = None) -> type[Trails | Building]:
    """Wi-Fi, unless the training rows or the readings to come have elevations instead."""

    def has_readings(log: Log) -> bool:
        return set(READING) <= set(log.rows)

    def is_scanned(log: Log) -> bool:
        """A few stray strengths among elevations do not make it so."""
        readings = log.rows[READING].notna().all(axis=1).sum() if has_readings(log) else 0
        if readings and len(log.scans.access_points) < FEWEST_ACCESS_POINTS:
            return False
        return bool(np.count_nonzero(log.scans.heard()) > readings / 2)

    if not has_readings(train) and not is_scanned(train):
        raise InputError("expected columns elevation and direction, or Wi-Fi strengths in dBm, such as -60")
    asks_for_trails = test is not None and has_readings(train) and has_readings(test) and not is_scanned(test)
    return Building if is_scanned(train) and not asks_for_trails else Trails


class WalkLocator(Estimator):
    """`WalkLocator().fit(train).predict(test)`, for DataFrames with the columns of the files, or arrays of dBm."""

    _parameters = ("progress",)

    def __init__(self, progress: Progress = iter) -> None:
        self.progress = progress

    def fit(self, X: Any, y: Any = None) -> Any:
        """An array holds scans, a column an access point."""
        rows = titled(X, array_titles(np.shape(X)[-1] if np.ndim(X) else 1))
        super().fit(rows, y)
        if rows is not X:
            del self.feature_names_in_
        return self

    def places(self, y: Any) -> Table:
        as_fitted = np.shape(y)[1:] == (len(self.answered),)
        return places_of(titled(y, [column.title for column in self.answered]) if as_fitted else y)

    def asked(self, X: Any) -> pd.DataFrame:
        """After a fit on an array, a DataFrame of scans that is just as wide is matched by position too."""
        rows = super().asked(titled(X, self.titles) if self.__sklearn_is_fitted__() else X)
        is_nameless = not hasattr(self, "feature_names_in_") and self.titles == array_titles(rows.shape[1])
        has_own_names = "track" in rows or set(rows) == set(self.titles)
        return rows.set_axis(self.titles, axis=1) if is_nameless and not has_own_names else rows

    def learn(self, train: pd.DataFrame | Log) -> WalkLocator:
        log = log_of(train)
        self.train = log.take(placed(log.rows, POSITION))
        self.grounds: dict[type, Trails | Building] = {}
        self.circle_scales: dict[int, float] = {}  # each costs a fit, so it is found when first needed
        self.ground()
        return self

    def locate(self, test: pd.DataFrame, radius: bool = False) -> pd.DataFrame:
        log = log_of(test, self.train)
        ground = self.ground(log)
        found = self.answer(ground.vetted(log), radius)
        for note in search_notes("X", found, log.rows.get("track", log.rows.index.to_series())):
            warnings.warn(note, stacklevel=3)
        return found[self.columns(ground) + ["radius"] * radius]

    def ground(self, test: Log | None = None) -> Trails | Building:
        """The model for such test rows. A table with both elevations and scans may need one of each."""
        kind = ground_for(self.train, test)
        if kind not in self.grounds:
            self.grounds[kind] = kind(self.train.take(placed(self.train.rows, kind.place)))
        return self.grounds[kind]

    def columns(self, ground: Trails | Building) -> list[str]:
        """Those of an answer."""
        return [name for name in ground.place if name in self.train.rows]

    def answer(self, test: Log, radius: bool = False) -> pd.DataFrame:
        """All that the search says of the rows. Only with `radius` are the circles sized for the building."""
        ground = self.ground(test)
        found = locate(ground, test, self.progress)
        if radius and isinstance(ground, Building):
            for basis in set(found["basis"]) - self.circle_scales.keys():
                self.circle_scales[basis] = circle_scale(ground, Basis(basis))
            found["radius"] *= found["basis"].map(self.circle_scales)
        return found

    def __getstate__(self) -> dict[str, Any]:
        return stored.state_of(vars(self))

    def __setstate__(self, state: dict[str, Any]) -> None:
        """The model is fitted anew from the stored rows."""
        vars(self).update(stored.attributes_of(state))
        if self.__sklearn_is_fitted__():
            self.learn(self.train)

    def __repr__(self) -> str:
        return "WalkLocator()"

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "train")
