"""Dead reckoning: the offset that a stretch of a trace's signals adds up to, learned from the training walks."""

from typing import Any, NamedTuple

import numpy as np
lazy from sklearn.ensemble import ExtraTreesRegressor

from solution import TINY, Array
from walking.arrays import group_sums, robust_fit
from walking.phones.sensors import Motion
from walking.search.moves import Gait, Moves
from walking.search.stations import thinned

FEWEST_MOVES = 60  # to fit the signals; fewer fit only the effort, and none leave the usual stride
USUAL_STRIDE = 0.75  # metres for each unit of effort
USUAL_NOISE = 0.4  # of a move's offset, in metres for each root metre
TAP_LENGTH = 3  # metres: even a move of none errs like one this long, as its two ends are tapped by hand
LEG = 5  # metres: about the shortest move that is usual between two taps
TAP_LAGS = (-1, 1)  # seconds that a tap may be early or late
CORE = 0.6  # width of the peak of the errors over their root mean square; the rest is tails
WILDEST = 0.02  # share of the misses at either end that is clipped before the trees see them
COVERED = 0.8  # share of a move's time, less half a second, that the sensors must cover


class Segments(NamedTuple):
    """What the sensors say of the stretches between some moments."""

    vectors: Array  # (segments, n) complex: the offset is about linear in these
    context: Array  # (segments, m): what may tell when it is not


def segments_of(motion: Motion, times: Array) -> Segments:
    directed = motion.between(motion.directed, times)
    lagged = [motion.between(motion.directed[:, :1], times + lag) for lag in TAP_LAGS]
    duration = np.diff(times)[:, None]
    heading = np.exp(1j * np.angle(directed[:, :1]))
    order = np.arange(len(duration))[:, None]
    context = [
        duration,
        motion.between(motion.plain, times) / (duration + 1e-3),  # the mean of each signal
        np.angle(np.hstack([*lagged, motion.between(motion.compass, times)]) / heading),  # other views of the heading
        np.angle(heading / np.roll(heading, 1)) * (order > 0),  # the turn since the last segment
        heading.real,
        heading.imag,
        order == 0,
        order[::-1] == 0,
        np.full_like(duration, motion.agreement),
    ]
    return Segments(np.hstack([directed, *lagged]), np.hstack(context))


def is_covered(motion: Motion, times: Array) -> Array:
    """Whether the sensors recorded enough of each stretch between the moments."""
    return motion.between(motion.sensed, times)[:, 0] >= COVERED * np.diff(times) - 0.5


def unknown_moves(count: int) -> Moves:
    return Moves(np.full(count, complex(np.nan, np.nan)), *np.full((3, count), np.nan))


def error_scale(offset: Array) -> Array:
    """Errors add up at random, so they grow as the root of the length."""
    return np.sqrt(abs(offset) + TAP_LENGTH)


class DeadReckoning:
    """A robust linear fit of the offset, then extra trees on what it misses, and on how far."""

    def __init__(self, walks: list[tuple[Motion, Array, Array]]) -> None:
        """From each walk's motion, and the times and positions of its waypoints."""
        self.weights = np.array([USUAL_STRIDE])
        self.gait = Gait(straightness=1)
        self.forest: Any = None
        covered = np.concatenate([np.zeros(0, bool), *(is_covered(motion, times) for motion, times, _ in walks)])
        if not covered.any():
            return
        segments = [segments_of(motion, times) for motion, times, _ in walks]
        vectors, context = (np.concatenate(part)[covered] for part in zip(*segments, strict=True))
        true = np.concatenate([np.diff(position) for _, _, position in walks])[covered]
        enough = len(true) >= FEWEST_MOVES
        scale = error_scale(USUAL_STRIDE * vectors[:, 0])
        self.weights = robust_fit(vectors if enough else vectors[:, :1], true, scale)
        if enough:
            guess = self.linear(vectors)
            walk = np.repeat(np.arange(len(walks)), [len(part.vectors) for part in segments])[covered]
            self.gait = self.gait.seen_in(true, guess, walk)
            self.forest = self.trees_on_misses(true, guess, context)

    @staticmethod
    def trees_on_misses(true: Array, guess: Array, context: Array) -> Any:
        """They predict the miss along, across and in length, and the squares of the first two."""
        scale = error_scale(guess)
        miss = (true - guess) / np.exp(1j * np.angle(guess)) / scale
        misses = np.c_[miss.real, miss.imag, (abs(true) - abs(guess)) / scale]
        misses = np.clip(misses, *np.quantile(misses, [WILDEST, 1 - WILDEST], axis=0))
        forest = ExtraTreesRegressor(50, min_samples_leaf=5, max_features=0.5, random_state=0)
        return forest.fit(np.c_[abs(guess), context], np.c_[misses, misses[:, :2] ** 2])

    def linear(self, vectors: Array) -> Array:
        return vectors[:, : len(self.weights)] @ self.weights

    def moves(self, motion: Motion | None, times: Array) -> Moves:
        """The move to each of the moments from the one before; unknown where the sensors recorded too little."""
        if motion is None or len(times) < 2:
            return unknown_moves(len(times))
        steps = np.r_[0, self.linear(segments_of(motion, times).vectors)]
        if np.median(abs(steps[1:])) > LEG / 2:
            return self.between_taps(motion, times)
        # The trees know only moves as long as a surveyor's, so finer ones share out what they say of legs.
        length = abs(steps) + TINY
        ends = np.r_[0, thinned(length.cumsum(), np.arange(len(times)), LEG)[:-1], len(times) - 1].astype(int)
        leg = np.searchsorted(ends, np.arange(len(times)))
        share = length / np.bincount(leg, length)[leg]
        offset, along, across, distance = self.between_taps(motion, times[ends]).take(leg)
        correction = offset - group_sums(leg, steps)[leg]
        return Moves(steps + share * correction, along * share**0.5, across * share**0.5, distance * share)

    def between_taps(self, motion: Motion, times: Array) -> Moves:
        moves = unknown_moves(len(times))
        vectors, context = segments_of(motion, times)
        offset = self.linear(vectors)
        distance = abs(offset)
        scale = error_scale(offset)
        noise = np.full((2, len(vectors)), USUAL_NOISE)
        if self.forest is not None:
            along, across, longer, *squares = self.forest.predict(np.c_[distance, context]).T
            offset = offset + scale * (along + 1j * across) * np.exp(1j * np.angle(offset))
            distance = np.maximum(distance + scale * longer, 0)
            noise = CORE * np.sqrt(squares)
        covered = is_covered(motion, times)
        for field, values in zip(moves, (offset, *(scale * noise), distance), strict=True):
            field[1:][covered] = values[covered]
        return moves
