"""From posteriors to answers. The miss is a plain distance, so medians are best, not means."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import islice

import numpy as np
import pandas as pd

from solution import Array
from walking.search.decoder import Posterior

CIRCLE_SHARE = 0.95  # of the posterior; a model is never quite right, and this holds nine walkers in ten
BATCH = 64  # rows summarised at once, as one long array of runs


def quantiles(values: Array, chance: Array, counts: Array, share: float) -> Array:
    """A weighted quantile for each run of `counts` values, whose chances sum to one."""
    run = np.repeat(np.arange(len(counts)), counts)
    order = np.lexsort([values, run])
    held = chance[order].cumsum()  # reaches k at the end of the k-th run
    return values[order[np.searchsorted(held, np.arange(len(counts)) + share)]]


def geometric_medians(place: Array, chance: Array, counts: Array) -> Array:
    """For each run of `counts` places, the point with the least expected distance.

    Weiszfeld's iteration: take a weighted mean, then divide each weight by its distance from that.
    """
    first = counts.cumsum() - counts
    pull = chance
    for _ in range(40):
        centre = np.add.reduceat(pull * place, first) / np.add.reduceat(pull, first)
        pull = chance / (abs(place - np.repeat(centre, counts)) + 1e-3)  # a millimetre keeps it finite
    return centre


def summary(rows: list[Posterior]) -> Array:
    """(rows, 4): x, y, floor and radius."""
    counts = np.array([len(row.chance) for row in rows])
    place = np.concatenate([row.position for row in rows])
    floor = np.concatenate([row.floor for row in rows])
    chance = np.concatenate([row.chance / row.chance.sum(dtype=float) for row in rows])
    centre = geometric_medians(place, chance, counts)
    radius = quantiles(abs(place - np.repeat(centre, counts)), chance, counts, CIRCLE_SHARE)
    radius = np.hypot(radius, [row.grain for row in rows])
    return np.c_[centre.imag, centre.real, quantiles(floor, chance, counts, 0.5), radius]


def answers(posteriors: Iterable[Posterior]) -> pd.DataFrame:
    rows = iter(posteriors)
    parts = [np.zeros((0, 4))]
    while batch := list(islice(rows, BATCH)):
        parts.append(summary(batch))
    return pd.DataFrame(np.concatenate(parts), columns=["x", "y", "floor", "radius"]).astype({"floor": int})
