"""Movement from a phone's raw sensors: signals along a trace, and a model of the offset that they add up to."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d

from solution import Array
from walking.search.movement import Gait, Strides, robust_fit

RATE = 25  # samples a second, resampled
KEPT_EVERY = 5  # running sums are smooth, so one sample in five is stored
LONGEST = 6 * 3600  # seconds; samples farther than this from the middle one have a damaged time
FEWEST_MOVES = 60  # to fit the signals; fewer fit only the effort, and none leave the usual stride
USUAL_STRIDE = 0.75  # metres for each unit of effort
CORE = 0.6  # width of the peak of the errors over their root mean square; the rest is tails
USUAL_NOISE = 0.4  # of a move's offset, in metres for each root metre


class Motion(NamedTuple):
    """Running sums of signals along a trace, so that any stretch is a difference. Column 0 is the effort."""

    time: Array
    plain: Array  # (samples, signals)
    directed: Array  # each signal times the unit heading
    compass: Array  # (samples, 1): the effort times the heading by the compass alone
    agreement: float  # of compass and gyroscope over the trace, up to 1; low if the compass is badly calibrated

    def between(self, sums: Array, times: Array) -> Array:
        return np.diff([np.interp(times, self.time, column) for column in sums.T]).T

    def effort(self, times: Array) -> Array:
        """Grows with the distance walked."""
        return np.interp(times, self.time, self.plain[:, 0])


def smooth(signal: Array, seconds: float) -> Array:
    return gaussian_filter1d(signal, seconds * RATE)


def world_axes(rotation: Array) -> tuple[Array, Array]:
    """The phone's three axes as seen from above (north + i * east), and their heights, from Android's quaternion."""
    x, y, z = rotation
    w = np.sqrt(np.maximum(1 - x * x - y * y - z * z, 0))
    east = np.array([1 - 2 * (y * y + z * z), 2 * (x * y - w * z), 2 * (x * z + w * y)])
    north = np.array([2 * (x * y + w * z), 1 - 2 * (x * x + z * z), 2 * (y * z - w * x)])
    return north + 1j * east, np.array([2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y)])


def motion_of(sensors: dict[str, Array]) -> Motion | None:
    """None if the trace lacks an accelerometer or an orientation. Without a gyroscope the compass steers."""
    pushes, spins, rotations = (sensors[name] for name in ("ACCELEROMETER", "GYROSCOPE", "ROTATION_VECTOR"))
    if min(len(pushes), len(rotations)) < RATE:
        return None
    times = pushes[abs(pushes[:, 0] - pushes[len(pushes) // 2, 0]) < LONGEST, 0]
    if len(time := np.arange(times[0], times[-1], 1 / RATE)) < RATE:
        return None

    def resampled(rows: Array) -> Array:
        return np.array([np.interp(time, rows[:, 0], gaussian_filter1d(axis, 1)) for axis in rows.T[1:]])

    # A quaternion flips its sign as the heading passes south, so it is picked, not interpolated.
    flat, up = world_axes(rotations[np.searchsorted(rotations[:-1, 0], time), 1:].T)
    compass = np.exp(1j * np.angle(flat[1]))
    whole = len(spins) > len(pushes) / 2
    turning = -(up * resampled(spins)).sum(axis=0) if whole else np.gradient(np.unwrap(np.angle(compass))) * RATE
    lift = (up * resampled(pushes)).sum(axis=0)
    bounce = smooth(lift, 0.06) - smooth(lift, 0.5)  # the band that steps are in
    energy = smooth(bounce**2, 0.35)
    vigour, walking = np.sqrt(energy), energy / (energy + 0.3)  # a phone held still stays under 0.3 (m/s^2)^2
    cadence = np.sqrt(smooth(np.gradient(bounce) ** 2, 0.35) / (energy + 0.01)) * RATE / (2 * np.pi)
    turn = smooth(turning, 0.4)
    signals = {
        "effort": np.sqrt(vigour),
        "time": np.ones(len(time)),
        "walking": walking,
        "vigour": vigour,
        "cadence": cadence * walking,
        "hurry": cadence**2 * walking,
        "turning": np.tanh(abs(turn)) * walking,
        "turning right": np.clip(turn, -1, 1),
        "sway": np.sqrt(smooth((turning - turn) ** 2, 0.4)),
        "roll": up[0] * walking,
    }
    # Steel bends the compass from metre to metre. The gyroscope knows each turn, but not north.
    gyroscope = np.exp(1j * turning.cumsum() / RATE)
    north = np.sum(compass / gyroscope * walking) / (walking.sum() + 1e-9)
    plain = np.column_stack(list(signals.values()))
    directed = plain * (gyroscope * np.exp(1j * np.angle(north)))[:, None]
    parts = plain, directed, plain[:, :1] * compass[:, None]
    plain, directed, by_compass = (part.cumsum(axis=0)[::KEPT_EVERY] / RATE for part in parts)
    return Motion(time[::KEPT_EVERY], plain, directed, by_compass, agreement=float(abs(north)))


class Segments(NamedTuple):
    """What the sensors say of the stretches between some moments."""

    vectors: Array  # (segments, n) complex: the offset is about linear in these
    context: Array  # (segments, m): what may tell when it is not


def segments_of(motion: Motion, times: Array) -> Segments:
    directed, duration = motion.between(motion.directed, times), np.diff(times)[:, None]
    shifted = [motion.between(motion.directed[:, :1], times + lag) for lag in (-1, 1)]  # a tap is early or late
    heading = np.exp(1j * np.angle(directed[:, :1]))
    turns = np.angle(np.hstack([*shifted, motion.between(motion.compass, times)]) / heading)
    order = np.arange(len(duration))[:, None]
    since_last = np.angle(heading / np.roll(heading, 1)) * (order > 0)
    rates = motion.between(motion.plain, times) / (duration + 1e-3)
    context = [duration, rates, turns, since_last, heading.real, heading.imag, order == 0, order[::-1] == 0]
    return Segments(np.hstack([directed, *shifted]), np.hstack([*context, np.full_like(duration, motion.agreement)]))


class Pedometer:
    """A robust linear fit of the offset, then extra trees on what it misses, and on how far."""

    def __init__(self, walks: list[tuple[Motion, Array, Array]]) -> None:
        """From each walk's motion, and the times and positions of its waypoints."""
        self.weights, self.gait = np.array([USUAL_STRIDE]), Gait()
        self.forest: Any = None
        if not walks:
            return
        vectors, context = map(np.concatenate, zip(*(segments_of(*walk[:2]) for walk in walks), strict=True))
        true = np.concatenate([np.diff(position) for _, _, position in walks])
        scale = self.scale(USUAL_STRIDE * vectors[:, 0])
        self.weights = robust_fit(vectors if len(true) >= FEWEST_MOVES else vectors[:, :1], true, scale)
        if len(true) < FEWEST_MOVES:
            return
        from sklearn.ensemble import ExtraTreesRegressor  # slow to import, so only where it is used

        guess, walk = self.linear(vectors), np.repeat(np.arange(len(walks)), [len(times) - 1 for _, times, _ in walks])
        self.gait = Gait().seen_in(true, guess, walk)
        miss = (true - guess) / np.exp(1j * np.angle(guess)) / self.scale(guess)
        misses = np.c_[miss.real, miss.imag, (abs(true) - abs(guess)) / self.scale(guess)]
        misses = np.clip(misses, *np.quantile(misses, [0.02, 0.98], axis=0))
        self.forest = ExtraTreesRegressor(50, min_samples_leaf=5, max_features=0.5, random_state=0)
        self.forest.fit(np.c_[abs(guess), context], np.c_[misses, misses[:, :2] ** 2])

    def linear(self, vectors: Array) -> Array:
        return vectors[:, : len(self.weights)] @ self.weights

    @staticmethod
    def scale(offset: Array) -> Array:
        return np.sqrt(abs(offset) + 3)  # even a short move errs, as its two ends are tapped by hand

    def strides(self, motion: Motion | None, times: Array) -> Strides:
        """The move to each of the moments from the one before; unknown where the sensors do not reach."""
        strides = Strides(np.full(len(times), np.nan, complex), *np.full((3, len(times)), np.nan))
        if motion is None or len(times) < 2:
            return strides
        vectors, context = segments_of(motion, times)
        guess, noise = self.linear(vectors), np.full((2, len(vectors)), USUAL_NOISE)
        scale, distance = self.scale(guess), abs(guess)
        if self.forest is not None:
            along, across, longer, *squares = self.forest.predict(np.c_[abs(guess), context]).T
            guess = guess + scale * (along + 1j * across) * np.exp(1j * np.angle(guess))
            distance = distance + scale * longer
            noise = CORE * np.sqrt(squares)
        covered = np.diff(np.clip(times, motion.time[0], motion.time[-1])) >= 0.8 * np.diff(times) - 0.5
        for field, values in zip(strides, (guess, *(scale * noise), np.maximum(distance, 0)), strict=True):
            field[1:][covered] = values[covered]
        return strides
