"""Cross-validation of walks and scans in tables, for our methods and anyone's."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

import solution
from solution import FOLDS, Array, InputError, Progress
from walking.groups import held_out_groups
from walking.indoors.neighbours import tuned_neighbours
from walking.io.tables import columns_for, log_of
from walking.locator import WalkLocator, ground_for
from walking.log import PLACE, Log, placed, walk_numbers
from walking.mountains.trails import Trails
from walking.scoring import scored

ALONE = "each reading alone"
WHOLE = "whole walks"


def given_to_models(train: pd.DataFrame, log: Log, in_walks: bool) -> pd.DataFrame:
    """The user's own columns that we use too, less the answer. Others, like a building's number, may give it away."""
    used = {*log.rows, *log.scans.access_points} - {*PLACE} - (set() if in_walks else {"track"})
    names = [column.name for column in columns_for([str(title) for title in train.columns], None)]
    given = train.loc[:, [name in used for name in names]].copy()
    if "track" in used:  # named on every row, whichever rows a fold takes
        given[train.columns[names.index("track")]] = log.rows["track"].to_numpy()
    return given


def own_answers(estimator: Any, given: pd.DataFrame, place: pd.DataFrame, out: Array) -> pd.DataFrame:
    from sklearn.base import clone

    answer = clone(estimator, safe=False).fit(given[~out], place[~out]).predict(given[out])
    values = solution.numbers_of(answer, list(place.columns))
    if len(values) != out.sum() or np.isnan(values).any():
        raise InputError(f"{estimator!r} must answer every row with {', '.join(place.columns)}")
    return pd.DataFrame(values, columns=place.columns).round({"floor": 0})


def rivals(train: Log, group: Array, test: Log) -> dict[str, pd.DataFrame]:
    """Other methods' answers for Wi-Fi. solution.py compares those for elevations."""
    scanned = train.scans.heard() > 0
    if len(np.unique(group[scanned])) < 2:
        return {}
    return {"tuned kNN": tuned_neighbours(train.take(scanned), group[scanned], test)}


def held_out(
    train: pd.DataFrame | Log, estimators: Mapping[str, Any] | None = None, progress: Progress = iter
) -> dict[str, pd.DataFrame]:
    """For each method, every row `scored` by a model of the other folds, and indexed by its track or place."""
    estimators = estimators or {}
    whole = log_of(train)
    kind = ground_for(whole)
    usable = placed(whole.rows, kind.place)
    log = whole.take(usable)
    if kind is Trails and "track" not in log.rows:
        raise InputError("no track column, and --cv splits by track; for single readings use solution.py --cv")
    index = pd.Index(walk_numbers(log.rows), name="track") if kind is Trails else held_out_groups(log.rows, FOLDS)
    group, unit = index.to_numpy(), str(index.name)
    groups, by_track = group.max() + 1, unit != "place"
    if unit == "stretch":
        log = log._replace(rows=log.rows.assign(track=group))
    if groups < FOLDS:
        raise InputError(f"five folds need at least 5 different {unit}s, found {groups}; add more")
    place = log.rows[[name for name in kind.place if name in log.rows]]
    given = given_to_models(train, whole, by_track)[usable] if isinstance(train, pd.DataFrame) and estimators else None

    found: dict[str, list[pd.DataFrame]] = {}
    for out in progress(solution.folds(group)):
        known, held = log.take(~out), log.take(out)
        locator = WalkLocator().fit(known)
        answers = {} if kind is Trails else rivals(known, group[~out], held)
        answers[ALONE] = locator.answer(held._replace(rows=held.rows.assign(track=np.arange(out.sum()))), check=False)
        if by_track:
            answers[WHOLE] = locator.answer(held, check=False)
        if taken := estimators.keys() & {*answers, "right floor"}:
            raise InputError(f"the name {min(taken)!r} is taken by a built-in method; choose another")
        if given is not None:
            answers |= {name: own_answers(model, given, place, out) for name, model in estimators.items()}
        for name, answer in answers.items():
            found.setdefault(name, []).append(scored(answer, place[out], group[out]).rename_axis(unit))
    return {name: pd.concat(parts) for name, parts in found.items()}


def cross_validate(
    train: pd.DataFrame, estimators: Mapping[str, Any] | None = None, progress: Progress = iter
) -> pd.DataFrame:
    """Held-out misses in metres: a column a method, and a row a track or, without tracks, a place.

    `estimators` adds models, by name, that have `fit(X, y)` and `predict(X)`.
    """
    methods = held_out(train, estimators, progress)
    errors = {name: rows["miss"].to_numpy() for name, rows in methods.items()}
    ours = methods.get(WHOLE, methods[ALONE])
    if "right floor" in ours:
        errors["right floor"] = ours["right floor"].to_numpy()
    return solution.by_group(pd.DataFrame(errors, ours.index, dtype=float))
