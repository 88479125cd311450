"""How far the answers miss, on rows that the model has not seen."""

from __future__ import annotations

import numpy as np
import pandas as pd

import solution
from solution import FOLDS, Array, InputError, Progress, positions_of
from walking.io.tables import log_of
from walking.locator import WalkLocator, ground_for
from walking.log import Log, placed, walk_numbers

FLOOR_PENALTY = 15  # metres for each floor missed, as on Kaggle


def misses(answer: pd.DataFrame, truth: pd.DataFrame) -> Array:
    """The distance, plus FLOOR_PENALTY for each floor missed if both have floors."""
    miss = abs(positions_of(answer) - positions_of(truth))
    if "floor" in answer and "floor" in truth:
        return miss + FLOOR_PENALTY * abs(answer["floor"].to_numpy() - truth["floor"].to_numpy())
    return miss


def cross_validate(train: pd.DataFrame | Log, progress: Progress = iter) -> pd.DataFrame:
    """Held-out misses in metres: a column a method, and a row a track or, without tracks, a place."""
    log = log_of(train)
    kind = ground_for(log)
    log = log.take(placed(log.rows, kind.place))
    group = kind.held_out_groups(log.rows)
    groups = group.max() + 1
    by_track = "track" in log.rows and np.array_equal(group, walk_numbers(log.rows))
    in_walks = by_track and groups < len(group)
    unit = "track" if by_track else "place"
    if groups < FOLDS:
        raise InputError(f"five folds need at least 5 different {unit}s, found {groups}; add more")
    found = []
    for out in progress(solution.folds(group)):
        locator = WalkLocator().fit(log.take(~out))
        held = log.take(out)
        answer = locator.predict(held._replace(rows=held.rows.assign(track=np.arange(out.sum()))))
        errors = {"each reading alone": misses(answer, held.rows)}
        if in_walks:
            answer = locator.predict(held)
            errors["whole walks"] = misses(answer, held.rows)
        if "floor" in answer:
            errors["right floor"] = answer["floor"].to_numpy() == held.rows["floor"].to_numpy()
        found.append(pd.DataFrame(errors, group[out], dtype=float))
    return solution.by_group(pd.concat(found)).rename_axis(unit)
