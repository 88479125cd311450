"""Whether a walk's moves are wrong: in feet, say, or with the axes swapped, or from a phone held sideways.

That is one more hypothesis, under which the walk has no measured moves. Following it costs more than
following all the others. So walks are tried in order of how badly their moves predicted their readings,
until the last few show little against them.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np

from solution import Array
from walking.search.decoder import Fit, ForwardBackward, Walk, advanced, log_evidence

WRONG_MOVES = 0.002  # prior chance, for one walk and also for a whole file
DECISIVE = 10  # log likelihood ratio at which later rows need not be heard
INDEPENDENT_ROWS = 8  # the most that a walk is worth: where the map is wrong, all its rows err together
MOST_ROWS = 50  # heard in any case
SLIGHT = 3  # one that the most suspect walks of a sound file reach
LAST_FEW = 3
MANY = 0.2  # once this share of a file's walks is found wrong, all are tried


def by_suspicion(fits: Sequence[Fit]) -> Array:
    """The order of the walks, from the one that foresaw the least share of what its readings told."""
    return np.argsort([fit.log_evidence / (abs(fit.information) + 1) for fit in fits], kind="stable")


def log_ratio(walk: Walk) -> float:
    """Of the likelihoods without the moves and with them, by forward passes over the same emissions."""
    sides = [walk.hypotheses, walk.without_moves]
    passes = [[ForwardBackward(walk, hypothesis) for hypothesis in side] for side in sides]
    for row, emission in enumerate(walk.emissions):
        passes = [advanced(side, row, emission) for side in passes]
        for one in (one for side in passes for one in side):
            del one.steps[:-1]  # there is no backward pass
        with_moves, without = map(log_evidence, passes, sides)
        ratio = (without - with_moves) / max(1, (row + 1) / INDEPENDENT_ROWS)
        if abs(ratio) > DECISIVE or row == MOST_ROWS:
            break
    return ratio - walk.rest_evidence


def wrong_moves(walks: Iterable[Walk], count: int) -> Array:
    """Whether each of so many walks, most suspect first, had better do without its moves."""
    ratios = np.full(count, -np.inf)
    needed = -np.log(WRONG_MOVES)
    for tried, walk in enumerate(walks, 1):
        ratios[tried - 1] = log_ratio(walk)
        if ratios[0] < -SLIGHT:  # even the most suspect walk is clearly sound
            break
        if tried >= LAST_FEW and ratios[tried - LAST_FEW : tried].mean() < SLIGHT and np.mean(ratios > needed) < MANY:
            break
    # A slip of unit spoils every walk, even one that cannot show it by itself.
    all_wrong = ratios.sum() - needed
    each_alone = np.logaddexp(0, ratios - needed).sum()
    return (ratios > needed) | (all_wrong > each_alone)
