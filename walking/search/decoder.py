"""Forward-backward over waypoints: where the walker was at each row, given the whole walk.

The forward pass carries a belief from row to row: apply the transition, multiply by the emission,
normalise. The backward pass carries what the later rows say the other way. Their product is the
posterior. Each hypothesis has its own passes, and is weighed by how well it predicted the rows.
The rows here are a walk's stations.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from solution import Array
from walking.arrays import Sparse

BEAM_SHARE = 0.99  # of the belief; only the waypoints that hold it are followed to the next row
NARROWEST_BEAM = 250  # narrower saves no time
WIDEST_BEAM = 1500  # wider helps hardly a walk
HOPELESS = 0.01  # a hypothesis this much less likely than the best is dropped
NEGLIGIBLE = 1e-4  # of the likeliest waypoint's chance; less cannot move an answer
WINDOW = 96  # rows kept in memory
LAG = 32  # later rows that every answer sees at least

type Transition = Sequence[Sparse]  # matrices that, applied in turn, carry the belief of a beam to all waypoints
type Fit = tuple[float, float, complex]  # the last three fields of a Posterior


class Waypoints(NamedTuple):
    position: Array
    floor: Array
    prior: Array  # sums to one
    grain: float  # metres between neighbours: nothing finer can be told


class Hypothesis(NamedTuple):
    prior: float
    transition: Callable[[int, Array], Transition]  # given the row, and the beam of the row before
    jumps: Array  # for each row, the chance of arriving from anywhere at all
    may_rest: Array | None = None  # for each row, whether its emission's `rest` counts; None is always


class Emission(NamedTuple):
    """What one row's reading says."""

    likelihood: Array  # (waypoints, biases)
    rest: float = 0.0  # the weight of having stood still and merely repeated the last reading


class Walk(NamedTuple):
    """A state is a waypoint and a bias, such as the altimeter's, that changes little from row to row."""

    waypoints: Waypoints
    emissions: Iterable[Emission]
    hypotheses: list[Hypothesis]
    biases: Array = np.ones(1)  # their prior
    bias_kept: float = 1.0  # chance that a row has the last row's bias, not one drawn anew
    hedge: float = 0.0  # handed on to each Posterior


class Step(NamedTuple):
    """What the forward pass leaves for the backward one."""

    beam: Array
    belief: Array  # (beam, biases)
    likelihood: Array  # (beam, biases)
    transition: Transition
    jump: float
    rest: float


class Posterior(NamedTuple):
    """Where the walker may be at one row."""

    position: Array
    floor: Array
    chance: Array
    grain: float
    hedge: float = 0.0  # see geometric_medians
    log_evidence: float = 0.0  # how well the row was predicted, against a row from a random waypoint
    information: float = 0.0  # about what that would be if its waypoint had been foreseen exactly
    alone: complex = 0  # about where the row's own reading puts the walker


def beam_of(belief: Array) -> Array:
    """The waypoints worth following. On a small map that is all of them, and decoding is exact."""
    faint = (1 - BEAM_SHARE) / 2 / len(belief)  # all those below this hold too little to need sorting
    likely = np.sort(belief[belief > faint])[::-1]
    needed = int(np.searchsorted(likely.cumsum(), BEAM_SHARE)) + 1
    width = min(max(needed, NARROWEST_BEAM), WIDEST_BEAM, len(belief))
    return np.sort(np.argpartition(-belief, width - 1)[:width])


class ForwardBackward:
    """The two passes for one hypothesis about one walk. Single precision halves their time."""

    def __init__(self, walk: Walk, hypothesis: Hypothesis) -> None:
        self.hypothesis = hypothesis
        self.log_chance = np.log(hypothesis.prior)  # of the hypothesis and the rows so far
        self.prior = walk.waypoints.prior.astype(np.float32)
        self.biases = walk.biases.astype(np.float32)
        change = walk.bias_kept * np.eye(len(walk.biases)) + (1 - walk.bias_kept) * walk.biases
        self.bias_change = change.astype(np.float32)
        self.steps: list[Step] = []

    def forward(self, row: int, emission: Emission) -> None:
        transition: Transition = []
        jump = float(self.hypothesis.jumps[row])
        rest = emission.rest if self.hypothesis.may_rest is None or self.hypothesis.may_rest[row] else 0
        if not self.steps:
            belief = np.outer(self.prior, self.biases) * emission.likelihood
        else:
            last = self.steps[-1]
            transition = self.hypothesis.transition(row, last.beam)
            moved = last.belief @ self.bias_change
            belief = np.einsum("w,b->wb", self.prior, jump * moved.sum(axis=0))  # those who jumped
            for matrix in transition:
                moved = matrix @ moved
            belief += moved
            belief *= emission.likelihood
            belief[last.beam] += rest * last.belief
        by_waypoint = belief @ np.ones(belief.shape[1], np.float32)  # far quicker than a sum over short rows
        total = by_waypoint.sum()
        beam = beam_of(by_waypoint / total)
        self.log_chance += np.log(total)
        self.steps.append(Step(beam, belief[beam] / total, emission.likelihood[beam], transition, jump, rest))

    def backward(self) -> list[Array]:
        """For each stored step, the chance of each waypoint of its beam."""
        later = np.ones_like(self.steps[-1].belief)
        chances = []
        for index in reversed(range(len(self.steps))):
            step = self.steps[index]
            chance = (step.belief * later).sum(axis=1)
            chances.append(chance / chance.sum())
            if index:
                later = self.looking_ahead(self.steps[index - 1].beam, step, later / later.max())
        return chances[::-1]

    def looking_ahead(self, beam: Array, step: Step, later: Array) -> Array:
        """How well each state of `beam` explains the next step and, through `later`, the steps after it."""
        onward = np.zeros((len(self.prior), later.shape[1]), np.float32)
        onward[step.beam] = later
        resting = step.rest * onward[beam]
        onward[step.beam] *= step.likelihood
        jumping = step.jump * self.prior[step.beam] @ onward[step.beam]
        for matrix in reversed(step.transition):
            onward = matrix.T @ onward
        return (onward + jumping) @ self.bias_change.T + resting


def blended(passes: list[ForwardBackward], walk: Walk, fits: list[Fit]) -> Iterator[Posterior]:
    """A stored step for each of the `fits`, with each hypothesis weighted by how well it explains the walk."""
    position, floor, _, grain = walk.waypoints
    log_chances = np.array([one.log_chance for one in passes])
    weights = np.exp(log_chances - log_chances.max())
    chances = [one.backward() for one in passes]
    for row, fit in enumerate(fits):
        index = np.concatenate([one.steps[row].beam for one in passes])
        chance = np.concatenate([weight * by_row[row] for weight, by_row in zip(weights, chances, strict=True)])
        keep = chance > NEGLIGIBLE * chance.max()
        index = index[keep]
        chance = chance[keep] / chance[keep].sum()
        yield Posterior(position[index], floor[index], chance, grain, walk.hedge, *fit)


def advanced(passes: list[ForwardBackward], row: int, emission: Emission) -> list[ForwardBackward]:
    """Those that are not hopeless after one more row."""
    for one in passes:
        one.forward(row, emission)
    least = max(one.log_chance for one in passes) + np.log(HOPELESS)
    return [one for one in passes if one.log_chance >= least]


def log_evidence(passes: list[ForwardBackward], hypotheses: Sequence[Hypothesis]) -> float:
    total = np.logaddexp.reduce([one.log_chance for one in passes])
    return float(total - np.log(sum(hypothesis.prior for hypothesis in hypotheses)))


def told_by(emission: Emission, walk: Walk) -> tuple[float, complex]:
    """A row's `information`, and where it puts the walker `alone`."""
    sharpened = walk.waypoints.prior * (emission.likelihood**2 @ walk.biases.astype(np.float32))
    return np.log(sharpened.sum()), sharpened @ walk.waypoints.position / sharpened.sum()


def decode(walk: Walk) -> Iterator[Posterior]:
    """Each row's posterior. Time is linear in rows, and memory is bounded by WINDOW."""
    passes = [ForwardBackward(walk, hypothesis) for hypothesis in walk.hypotheses]
    fits: list[Fit] = []
    so_far = 0.0
    for row, emission in enumerate(walk.emissions):
        passes = advanced(passes, row, emission)
        earlier, so_far = so_far, log_evidence(passes, walk.hypotheses)
        fits.append((so_far - earlier, *told_by(emission, walk)))
        if len(fits) == WINDOW:
            yield from blended(passes, walk, fits[:-LAG])
            del fits[:-LAG]
            for one in passes:
                del one.steps[:-LAG]
    yield from blended(passes, walk, fits)
