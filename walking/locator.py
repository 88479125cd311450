"""The Python interface for tables of walks, and the one place that chooses the kind of ground."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np
import pandas as pd

from solution import POSITION, READING, Estimator, InputError, Progress
from walking.indoors.building import Building
from walking.indoors.circles import circle_scale
from walking.io.tables import log_of, places_of, with_places
from walking.log import Log, placed
from walking.mountains.trails import Trails
from walking.search.locating import Basis, locate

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
        raise InputError("expected columns elevation and direction, or Wi-Fi strengths in dBm, such as -60")
    asks_for_trails = test is not None and has_readings(train) and has_readings(test) and not is_scanned(test)
    return Building if is_scanned(train) and not asks_for_trails else Trails


def set_aside_notes(source: object, set_aside: pd.Series[bool], names: pd.Series[Any]) -> list[str]:
    """`names` are those of each row's walk."""
    wrong = names[set_aside.to_numpy(bool)].unique()
    if not len(wrong):
        return []
    count = f"{len(wrong)} of {names.nunique()} walk(s), first {wrong[0]}"
    return [f"{source}: the moves of {count}, do not fit the readings and were set aside; check their unit and axes"]


class WalkLocator(Estimator):
    """`WalkLocator().fit(train).predict(test)`, for DataFrames with the columns of the files, or arrays of dBm."""

    _parameters = ("progress",)

    def __init__(self, progress: Progress = iter) -> None:
        self.progress = progress

    def fit(self, X: Any, y: Any = None) -> WalkLocator:
        """Learn from rows X and their x, y and any floor; or from one table that has both."""
        log = log_of(X if y is None else with_places(X, y))
        self.train = log.take(placed(log.rows, POSITION))
        self.grounds: dict[type, Ground] = {}
        self.circle_scales: dict[int, float] = {}  # each costs a fit, so it is found when first needed
        answered = self.columns(self.ground())
        if not isinstance(X, Log):
            self.n_features_in_ = np.shape(X)[1] - (len(answered) if y is None else 0)
        return self

    def predict(self, X: Any, radius: bool = False) -> Any:
        """x and y, `floor` if training had one, and `radius` if asked for: a DataFrame for one, else an array."""
        if not self.__sklearn_is_fitted__():
            from sklearn.exceptions import NotFittedError

            error = type("NotFittedError", (NotFittedError, InputError), {})
            raise error("this WalkLocator is not fitted yet; call fit before predict")
        is_table = isinstance(X, pd.DataFrame)
        if not is_table and np.shape(X)[1:] != (self.n_features_in_,):
            raise InputError(f"expected a DataFrame, or an array of {self.n_features_in_} columns as in training")
        log = log_of(X, self.train)
        found = self.answer(log, radius)
        if found["set_aside"].any():
            warnings.warn(set_aside_notes("X", found["set_aside"], log.rows["track"])[0], stacklevel=2)
        answer = found[self.columns(self.ground(log)) + ["radius"] * radius]
        return answer if is_table else answer.to_numpy()

    def score(self, X: Any, y: Any) -> float:
        """R^2 of the positions, as for solution.Locator. `walking.misses` gives the field's measure."""
        from sklearn.metrics import r2_score

        return float(
            r2_score(places_of(y)[POSITION], np.asarray(self.predict(X))[:, :2], multioutput="variance_weighted")
        )

    def ground(self, test: Log | None = None) -> Ground:
        """The model for such test rows. A table with both elevations and scans may need one of each."""
        kind = ground_for(self.train, test)
        if kind not in self.grounds:
            self.grounds[kind] = kind(self.train.take(placed(self.train.rows, kind.place)))
        return self.grounds[kind]

    def columns(self, ground: Ground) -> list[str]:
        """Those of an answer."""
        return [name for name in ground.place if name in self.train.rows]

    def answer(self, test: Log, radius: bool = False, check: bool = True) -> pd.DataFrame:
        """All that `locate` says of the rows."""
        ground = self.ground(test)
        if check:
            ground.check(test)
        found = locate(ground, test, self.progress)
        if radius and isinstance(ground, Building):
            for basis in set(found["basis"]) - self.circle_scales.keys():
                self.circle_scales[basis] = circle_scale(ground, Basis(basis))
            found["radius"] *= found["basis"].map(self.circle_scales)
        return found

    def __repr__(self) -> str:
        return "WalkLocator()"

    def __sklearn_is_fitted__(self) -> bool:
        return bool(getattr(self, "grounds", None))
