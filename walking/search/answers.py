"""From posteriors to answers. The miss is a plain distance, so medians are best, not means."""

from collections.abc import Iterable
from itertools import islice

import numpy as np
import pandas as pd

from solution import Array
from walking.search.decoder import Posterior

STEPS = 40  # of Weiszfeld's iteration
HEDGED_STEPS = 12  # a hedge smooths the pull, so fewer do
CIRCLE_SHARE = 0.95  # of the posterior; a model is never quite right, and this holds about nine walkers in ten
BATCH = 64  # rows summarised at once, as one long array of runs
COLUMNS = ["x", "y", "floor", "radius", "log_evidence", "information", "alone_x", "alone_y"]


def quantiles(values: Array, chance: Array, counts: Array, share: float) -> Array:
    """A weighted quantile for each run of `counts` values, whose chances sum to one."""
    run = np.repeat(np.arange(len(counts)), counts)
    order = np.lexsort([values, run])
    held = chance[order].cumsum()  # reaches k at the end of the k-th run
    return values[order[np.searchsorted(held, np.arange(len(counts)) + share)]]


def geometric_medians(place: Array, chance: Array, counts: Array, hedge: Array) -> Array:
    """For each run of `counts` places, the point with the least expected distance.

    Weiszfeld's iteration: take a weighted mean, then divide each weight by its distance from that.
    Places within `hedge` times the expected miss pull as in a mean, which allows for a rough posterior.
    """
    first = counts.cumsum() - counts
    pull = chance
    for _ in range(HEDGED_STEPS if hedge.all() else STEPS):
        centre = np.add.reduceat(pull * place, first) / np.add.reduceat(pull, first)
        away = abs(place - np.repeat(centre, counts))
        blur = hedge * np.add.reduceat(chance * away, first) + 1e-3  # a millimetre keeps the pull finite
        pull = chance / np.sqrt(away**2 + np.repeat(blur**2, counts))
    return centre


def summary(rows: list[Posterior]) -> Array:
    """(rows, COLUMNS)."""
    counts = np.array([len(row.chance) for row in rows])
    place = np.concatenate([row.position for row in rows])
    floor = np.concatenate([row.floor for row in rows])
    chance = np.concatenate([row.chance / row.chance.sum(dtype=float) for row in rows])
    centre = geometric_medians(place, chance, counts, np.array([row.hedge for row in rows]))
    radius = quantiles(abs(place - np.repeat(centre, counts)), chance, counts, CIRCLE_SHARE)
    radius = np.hypot(radius, [row.grain for row in rows])
    fits = [(row.log_evidence, row.information, row.alone.imag, row.alone.real) for row in rows]
    return np.c_[centre.imag, centre.real, quantiles(floor, chance, counts, 0.5), radius, fits]


def answers(posteriors: Iterable[Posterior]) -> pd.DataFrame:
    rows = iter(posteriors)
    parts = [np.zeros((0, len(COLUMNS)))]
    while batch := list(islice(rows, BATCH)):
        parts.append(summary(batch))
    return pd.DataFrame(np.concatenate(parts), columns=COLUMNS).astype({"floor": int})
