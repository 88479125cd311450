"""Whether a walk's moves are wrong: in feet, say, or with the axes swapped, or from a phone held sideways.

That is one more hypothesis, under which the walk has no measured moves. Following it costs more than
following all the others. So walks are tried in order of how badly their moves predicted their readings,
until the rest can be expected to clear the file.

Vague readings fit a wrong path about as well as none, but far better the right one. So where they trace
the reported paths turned, mirrored or enlarged, the moves must also stand against those.
"""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from solution import Array
from walking.arrays import group_sums, robust_fit
from walking.search.decoder import ForwardBackward, Hypothesis, Walk, advanced, log_evidence
from walking.search.moves import Gait

WRONG_MOVES = 0.002  # prior chance, for one walk and also for a whole file
LOOKING_WRONG = (0.7, 0.1)  # share of the walks of a spoilt file; and of a sound one, where the map is blank
DECISIVE = 10  # log likelihood ratio at which later rows need not be heard
INDEPENDENT_ROWS = 8  # the most that a walk is worth: where the map is wrong, all its rows err together
MOST_ROWS = 50  # heard in any case
ACQUITTAL = 3  # one for the moves of the most suspect walk that clears the whole file
LAST_FEW = 3
GROSS = 0.6  # of each move: with a smaller error, moves are still better than none


def centred(place: Array, run: Array, weight: Array) -> Array:
    return place - (group_sums(run, weight * place) / np.bincount(run, weight))[run]


def rival_gait(gait: Gait, fits: pd.DataFrame) -> Gait | None:
    """The gait under which the paths best follow where each reading alone puts the walker, if that is another."""
    told = fits[fits["information"] > 0]
    run, weight = pd.factorize(told["run"])[0], told["information"].to_numpy()
    if not told["run"].duplicated().any():
        return None
    seen, path = (centred(told[name].to_numpy(), run, weight) for name in ("alone", "path"))
    mirror = gait._replace(stride=gait.stride.conjugate(), mirrored=not gait.mirrored)
    rival, least = None, weight @ abs(seen - path)
    for start, shape in ((gait, path), (mirror, path.conj())):
        (fitted,) = robust_fit(shape[:, None], seen, weight**-0.5)
        size = max(abs(fitted), 1)  # vague readings shrink any path, so only a larger one means something
        factor = size * np.exp(1j * np.angle(fitted))
        miss = weight @ abs(seen - factor * shape)
        if miss < least and (start is mirror or abs(factor - 1) > GROSS):
            rival = start._replace(stride=factor * start.stride, drift=size * start.drift)
            least = miss
    return rival


def by_suspicion(fits: pd.DataFrame) -> Array:
    """The walks that index the fits, from the one that foresaw the least share of what its readings told."""
    later = fits.index.duplicated()  # nothing foresees a walk's first row
    fits = fits[["log_evidence", "information"]].mul(later, axis=0).groupby(level=0).sum()
    foreseen = fits["log_evidence"] / (abs(fits["information"]) + 1)
    return foreseen.sort_values(kind="stable").index.to_numpy()


def log_ratio(walk: Walk, rivals: Sequence[Sequence[Hypothesis]]) -> float:
    """Of the likelihoods of the best rival and of the moves, by forward passes over the same emissions."""
    sides = [walk.hypotheses, *rivals]
    passes = [[ForwardBackward(walk, hypothesis) for hypothesis in side] for side in sides]
    for row, emission in enumerate(walk.emissions):
        passes = [advanced(side, row, emission) for side in passes]
        for one in (one for side in passes for one in side):
            del one.steps[:-1]  # there is no backward pass
        with_moves, *others = map(log_evidence, passes, sides, strict=True)
        ratio = (max(others) - with_moves) / max(1, (row + 1) / INDEPENDENT_ROWS)
        if abs(ratio) > DECISIVE or row == MOST_ROWS:
            break
    return ratio


def for_the_file(ratio: float) -> float:
    """The log ratio by which one walk's `log_ratio` favours a slip that spoils them all."""
    if_spoilt, if_sound = (np.logaddexp(np.log(share) + ratio, np.log(1 - share)) for share in LOOKING_WRONG)
    return float(if_spoilt - if_sound)


def wrong_moves(walks: Iterable[tuple[Walk, Sequence[Sequence[Hypothesis]]]], count: int) -> Array:
    """Whether each of so many walks, most suspect first, had better do without its moves."""
    ratios = np.full(count, -np.inf)
    needed = -np.log(WRONG_MOVES)
    votes: list[float] = []
    for tried, walk in enumerate(walks, 1):
        ratios[tried - 1] = log_ratio(*walk)
        votes.append(for_the_file(ratios[tried - 1]))
        expected = sum(votes) + (count - tried) * np.mean(votes[-LAST_FEW:])  # if the rest vote like the last few
        if ratios[0] < -ACQUITTAL or (tried >= LAST_FEW and expected < 0):
            break
    return (ratios > needed) | (len(votes) == count and sum(votes) > needed)
