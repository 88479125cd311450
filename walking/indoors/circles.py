"""How large the circles must be in one building, judged on walks and places that the model has not seen."""

import numpy as np

import solution
from solution import COVERAGE, FEWEST_TO_JUDGE, Array, positions_of
from walking.indoors.building import Building
from walking.log import Log
from walking.search.locating import Basis, decoded, without_moves

MOST_SCANS = 150  # of a fold
ENOUGH_GROUPS = {Basis.ONE_READING: 100, Basis.READINGS: 15, Basis.MOVES: 15}  # the rows of one err together
IMAGINED_GROUPS = 3  # whose circles were right, since a few real ones can mislead
# Moves make a walk too sure of itself where the survey has holes, and held-out walks seldom cross those.
LEAST_SCALE = {Basis.ONE_READING: 0.3, Basis.READINGS: 0.5, Basis.MOVES: 1.15}
MOST_SCALE = 3


def held_out_rows(train: Log, group: Array, out: Array, basis: Basis) -> Log:
    """Some of the rows that are `out`, as a test of that basis would give them."""
    rng = np.random.default_rng(0)
    scanned = out & (train.scans.heard() > 0)
    if basis == Basis.ONE_READING:
        held = train.take(rng.permutation(np.flatnonzero(scanned))[:MOST_SCANS])
        return held._replace(rows=held.rows.assign(track=np.arange(len(held.rows))))
    scans = np.bincount(group, scanned)
    order = rng.permutation(np.flatnonzero(scans))
    rows = np.flatnonzero(np.isin(group, order[scans[order].cumsum() - scans[order] < MOST_SCANS]))
    rows = rows[np.argsort(group[rows], kind="stable")]
    held = train.take(rows)
    held = held._replace(rows=held.rows.assign(track=group[rows]))
    return held if basis == Basis.MOVES else without_moves(held)


def circle_scale(building: Building, basis: Basis) -> float:
    """The factor on the radii with which held-out circles hold COVERAGE of their rows."""
    train, group = building.train, building.group
    if basis == Basis.FIXES or building.radio is None or group.max() + 1 < FEWEST_TO_JUDGE:
        return 1
    needed, groups = [np.ones(0)], 0
    for out in solution.folds(group):
        held = held_out_rows(train, group, out, basis)
        rest = Building(train.take(~out), building.transitions.gait, tuning=building.radio.tuning)
        answer = decoded(rest, held)[0]
        needed.append(abs(positions_of(answer) - positions_of(held.rows)) / answer["radius"].to_numpy())
        groups += min(held.rows["track"].nunique(), len(np.unique(group[out])))
        if groups >= ENOUGH_GROUPS[basis]:
            break
    scale = np.clip(np.quantile(np.concatenate(needed), COVERAGE), LEAST_SCALE[basis], MOST_SCALE)
    return float(scale ** (groups / (groups + IMAGINED_GROUPS)))
