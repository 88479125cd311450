"""How large the circle of a single scan must be, judged on places that the model has not seen."""

from __future__ import annotations

from collections.abc import Callable, Iterable

import numpy as np

import solution
from solution import FEWEST_TO_JUDGE, FOLDS, Array, positions_of
from walking.log import Log
from walking.search.answers import summary
from walking.search.decoder import CIRCLE_SHARE, Posterior

COVERAGE = 0.9
SCANS_A_FOLD = 200
ENOUGH_GROUPS = 100  # held-out places or walks; the scans of one err together
SHARES = (0.5, 0.995)  # bounds, since a few places can mislead


def shares_needed(posteriors: list[Posterior], truth: Array) -> Array:
    """For each scan, the least share of its posterior whose circle holds its true position."""
    centres = summary(posteriors)[:, :2] @ [1j, 1]
    return np.array(
        [
            one.chance[np.hypot(abs(one.position - centre), one.grain) < abs(true - centre)].sum()
            for one, centre, true in zip(posteriors, centres, truth, strict=True)
        ]
    )


def calibrated_share(train: Log, group: Array, decoded: Callable[[Log, Log], Iterable[Posterior]]) -> float:
    """`decoded(known, held)` gives the posterior of each held row alone, on a model of the known ones."""
    if group.max() + 1 < FEWEST_TO_JUDGE:
        return CIRCLE_SHARE
    rng = np.random.default_rng(0)
    needed = [np.zeros(0)]
    for done, out in enumerate(solution.folds(group), 1):
        scanned = train.scans.row[train.scans.heard() > 0]
        chosen = rng.permutation(scanned[out[scanned]])[:SCANS_A_FOLD]
        if len(chosen):
            held = train.take(np.isin(np.arange(len(out)), chosen))
            needed.append(shares_needed(list(decoded(train.take(~out), held)), positions_of(held.rows)))
        if done * (group.max() + 1) >= FOLDS * ENOUGH_GROUPS and len(needed) > 1:
            break
    return float(np.clip(np.quantile(np.concatenate(needed), COVERAGE), *SHARES))
