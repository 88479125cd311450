"""Cross-validation of walks and scans in tables, for our methods and anyone's."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

import solution
from solution import FOLDS, Answers, Array, InputError, Progress
from walking.groups import held_out_groups
from walking.indoors.building import Building
from walking.indoors.neighbours import tuned_neighbours
from walking.io.tables import columns_for, log_of
from walking.locator import WalkLocator, ground_for
from walking.log import PLACE, Log, placed, walk_numbers
from walking.scoring import ALONE, WHOLE, scored


def given_to_models(train: pd.DataFrame, log: Log, in_walks: bool) -> pd.DataFrame:
    """The user's own columns that we use too, less the answer. Others, like a building's number, may give it away."""
    used = {*log.rows, *log.scans.access_points} - {*PLACE} - (set() if in_walks else {"track"})
    names = [column.name for column in columns_for([str(title) for title in train.columns], None)]
    given = train.loc[:, [name in used for name in names]].copy()
    if "track" in used:  # named on every row, whichever rows a fold takes
        given[train.columns[names.index("track")]] = log.rows["track"].to_numpy()
    return given


def rivals(train: Log, group: Array, test: Log) -> dict[str, pd.DataFrame]:
    """Other methods' answers for Wi-Fi. solution.py compares those for elevations."""
    scanned = train.scans.heard() > 0
    if len(np.unique(group[scanned])) < 2:
        return {}
    return {"tuned kNN": tuned_neighbours(train.take(scanned), group[scanned], test)}


def our_answers(log: Log, group: pd.Index[Any], out: Array) -> Answers:
    known, held = log.take(~out), log.take(out)
    locator = WalkLocator().learn(known)
    answers = rivals(known, group[~out].to_numpy(), held) if ground_for(log) is Building else {}
    answers[ALONE] = locator.answer(held._replace(rows=held.rows.assign(track=np.arange(out.sum()))))
    if group.name != "place":
        answers[WHOLE] = locator.answer(held)
    return answers


def groups_of(log: Log) -> pd.Index[Any]:
    if ground_for(log) is Building:
        group = held_out_groups(log.rows, FOLDS)
    elif "track" in log.rows:
        group = pd.Index(walk_numbers(log.rows), name="track")
    else:
        raise InputError("no track column, and --cv splits by track; for single readings use solution.py --cv")
    if group.nunique() < FOLDS:
        raise InputError(f"five folds need at least 5 different {group.name}s, found {group.nunique()}; add more")
    return group


def held_out(
    train: pd.DataFrame | Log, estimators: Mapping[str, Any] | None = None, progress: Progress = iter
) -> dict[str, pd.DataFrame]:
    """For each method, every row `scored` by a model of the other folds, in the rows' order and by their groups."""
    whole = log_of(train)
    usable = placed(whole.rows, ground_for(whole).place)
    log = whole.take(usable)
    group = groups_of(log)
    if group.name == "stretch":
        log = log._replace(rows=log.rows.assign(track=group))
    own = {}
    if estimators and isinstance(train, pd.DataFrame):
        given = given_to_models(train[usable], log, in_walks=group.name != "place")
        own = {name: (model, given) for name, model in estimators.items()}
    if "right floor" in own:
        raise InputError("the name 'right floor' is taken by a built-in column; choose another")
    masks, place = solution.folds(group.to_numpy()), log.rows.filter(ground_for(whole).place)
    answers = solution.held_out_answers(masks, (our_answers(log, group, out) for out in progress(masks)), own, place)
    return {name: scored(one.sort_index(), place, group) for name, one in answers.items() if len(one) == len(place)}


def cross_validate(
    train: pd.DataFrame, estimators: Mapping[str, Any] | None = None, progress: Progress = iter
) -> pd.DataFrame:
    """Each row's held-out miss in metres, indexed by its track, stretch or place: a column a method.

    `estimators` adds models, by name, that have `fit(X, y)` and `predict(X)`.
    """
    methods = held_out(train, estimators, progress)
    errors = {name: rows["miss"].to_numpy() for name, rows in methods.items()}
    ours = methods.get(WHOLE, methods[ALONE])
    if "right floor" in ours:
        errors["right floor"] = ours["right floor"].to_numpy()
    return pd.DataFrame(errors, ours.index, dtype=float)
