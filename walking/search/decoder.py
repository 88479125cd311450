"""Forward-backward over waypoints: where the walker was at each row, given the whole walk."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from solution import Array

NARROWEST_BEAM, WIDEST_BEAM = 250, 1500
BEAM_SHARE = 0.99  # of the belief, between those widths
HOPELESS = 0.01  # a style this much less likely than the best is dropped
WINDOW, LAG = 96, 32  # rows kept in memory, and the later rows that every answer sees at least
CIRCLE_SHARE = 0.95  # of the posterior; a model is never quite right, and this holds nine walkers in ten

Moves = Sequence[Any]  # sparse matrices that, applied in turn, carry the belief of a beam to all waypoints


class Waypoints(NamedTuple):
    position: Array
    floor: Array
    prior: Array  # sums to one
    grain: float  # metres between neighbours: nothing finer can be told


class Style(NamedTuple):
    chance: float
    moves: Callable[[int, Array], Moves]  # given the row, and the beam of the row before
    jumps: Array  # for each row, the chance of arriving from anywhere at all


class Evidence(NamedTuple):
    """What one row's reading says."""

    seen: Array  # (waypoints, biases)
    rest: float = 0.0  # the weight of having stood still and merely repeated the last reading


class Walk(NamedTuple):
    """A state is a waypoint and a bias, such as the altimeter's, that changes little from row to row."""

    waypoints: Waypoints
    evidence: Iterable[Evidence]
    styles: list[Style]
    biases: Array = np.ones(1)  # their prior
    bias_kept: float = 1.0  # chance that a row has the last row's bias, not one drawn anew


class Step(NamedTuple):
    """What the forward pass leaves for the backward one."""

    beam: Array
    belief: Array  # (beam, biases)
    seen: Array  # (beam, biases)
    moves: Moves
    jump: float
    rest: float


class Chances(NamedTuple):
    """Where the walker may be at one row."""

    position: Array
    floor: Array
    chance: Array
    grain: float


def beam_of(belief: Array) -> Array:
    """The waypoints worth following. On a small map that is all of them, and decoding is exact."""
    likely = np.sort(belief[belief > (1 - BEAM_SHARE) / 2 / len(belief)])[::-1]
    width = min(max(int(np.searchsorted(likely.cumsum(), BEAM_SHARE)) + 1, NARROWEST_BEAM), WIDEST_BEAM, len(belief))
    return np.sort(np.argpartition(-belief, width - 1)[:width])


class Follower:
    """The forward and backward passes for one style of one walk."""

    def __init__(self, walk: Walk, style: Style) -> None:
        self.walk, self.style, self.log_chance = walk, style, np.log(style.chance)
        self.prior, self.steps = walk.waypoints.prior.astype(np.float32), list[Step]()
        change = walk.bias_kept * np.eye(len(walk.biases)) + (1 - walk.bias_kept) * walk.biases
        self.change = change.astype(np.float32)

    def forward(self, row: int, seen: Array, rest: float) -> None:
        moves: Moves = []
        jump = float(self.style.jumps[row])
        if not self.steps:
            belief = np.outer(self.prior, self.walk.biases.astype(np.float32)) * seen
        else:
            last = self.steps[-1]
            arrived, moves = last.belief @ self.change, self.style.moves(row, last.beam)
            belief = np.einsum("w,b->wb", self.prior, jump * arrived.sum(axis=0))
            for matrix in moves:
                arrived = matrix @ arrived
            belief += arrived
            belief *= seen
            belief[last.beam] += rest * last.belief
        anywhere = belief @ np.ones(belief.shape[1], np.float32)
        beam = beam_of(anywhere / (total := anywhere.sum()))
        self.log_chance += np.log(total)
        self.steps.append(Step(beam, belief[beam] / total, seen[beam], moves, jump, rest))

    def backward(self) -> list[Array]:
        """For each stored step, the chance of each waypoint of its beam."""
        later, chances = np.ones_like(self.steps[-1].belief), []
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
        onward[step.beam] *= step.seen
        jumping = step.jump * self.prior[step.beam] @ onward[step.beam]
        for matrix in reversed(step.moves):
            onward = matrix.T @ onward
        return (onward + jumping) @ self.change.T + resting


def blended(followers: list[Follower], waypoints: Waypoints, rows: int) -> Iterator[Chances]:
    """The first `rows` stored steps, with each style weighted by how well it explains the walk."""
    weights = np.exp([one.log_chance - max(other.log_chance for other in followers) for one in followers])
    passes = [(one.steps, one.backward(), weight) for one, weight in zip(followers, weights, strict=True)]
    for row in range(rows):
        index = np.concatenate([steps[row].beam for steps, _, _ in passes])
        chance = np.concatenate([weight * chances[row] for _, chances, weight in passes])
        keep = chance > 1e-4 * chance.max()
        index, chance = index[keep], chance[keep] / chance[keep].sum()
        yield Chances(waypoints.position[index], waypoints.floor[index], chance, waypoints.grain)


def follow(walk: Walk) -> Iterator[Chances]:
    """Each row's posterior. Time is linear in rows, and memory is bounded by WINDOW."""
    followers = [Follower(walk, style) for style in walk.styles]
    for row, evidence in enumerate(walk.evidence):
        for follower in followers:
            follower.forward(row, *evidence)
        least = max(follower.log_chance for follower in followers) + np.log(HOPELESS)
        followers = [follower for follower in followers if follower.log_chance >= least]
        if len(followers[0].steps) == WINDOW:
            yield from blended(followers, walk.waypoints, WINDOW - LAG)
            for follower in followers:
                del follower.steps[:-LAG]
    yield from blended(followers, walk.waypoints, len(followers[0].steps))


def quantiles(values: Array, chance: Array, counts: Array, share: float) -> Array:
    """A weighted quantile for each run of `counts` values, whose chances sum to one."""
    row = np.repeat(np.arange(len(counts)), counts)
    order = np.lexsort([values, row])
    held = chance[order].cumsum()
    return values[order[np.searchsorted(held, np.arange(len(counts)) + share)]]


def geometric_medians(place: Array, chance: Array, counts: Array) -> Array:
    """For each run of `counts` places, the point with the least expected distance (Weiszfeld's iteration)."""
    first, pull = counts.cumsum() - counts, chance
    for _ in range(40):
        centre = np.add.reduceat(pull * place, first) / np.add.reduceat(pull, first)
        pull = chance / (abs(place - np.repeat(centre, counts)) + 1e-3)
    return centre


def summary(rows: list[Chances]) -> Array:
    counts = np.array([len(row.chance) for row in rows])
    place, floor, chance = (np.concatenate(field) for field in zip(*(row[:3] for row in rows), strict=True))
    chance = chance / np.repeat(np.add.reduceat(chance.astype(float), counts.cumsum() - counts), counts)
    centre = geometric_medians(place, chance, counts)
    radius = quantiles(abs(place - np.repeat(centre, counts)), chance, counts, CIRCLE_SHARE)
    radius = np.hypot(radius, [row.grain for row in rows])
    return np.c_[centre.imag, centre.real, quantiles(floor, chance, counts, 0.5), radius]


def answers(walks: Iterable[Walk]) -> pd.DataFrame:
    """x, y, floor and radius for the rows of one walk after another. Medians minimise the expected miss."""
    rows, parts = (row for walk in walks for row in follow(walk)), [np.zeros((0, 4))]
    while batch := list(islice(rows, 64)):
        parts.append(summary(batch))
    return pd.DataFrame(np.concatenate(parts), columns=["x", "y", "floor", "radius"]).astype({"floor": int})
