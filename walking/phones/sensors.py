"""From a phone's raw sensors to signals that tell how fast, and which way, its carrier walks."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d

from solution import Array
from walking.arrays import group_sums

RATE = 25  # samples a second, resampled
KEPT_EVERY = 5  # running sums are smooth, so one sample in five is stored
LONGEST = 6 * 3600  # seconds; samples farther than this from the middle one have a damaged time
HOLE = 1.0  # seconds without a record, in which steps and turns are lost
UPRIGHT = 0.9  # height of a phone's top axis, beyond which its back shows the way better

# Widths of Gaussian smoothing, in seconds. A step takes about half a second.
JITTER = 0.06  # quicker changes are no steps
SWELL = 0.5  # nor are slower ones
STEP = 0.35  # averages over a step or two
TURN = 0.4  # parts a turn from the sway of each step
STILL = 0.3  # (m/s^2)^2: the bounce of a phone held still stays under this


class Motion(NamedTuple):
    """Running sums of signals along a trace, so that any stretch is a difference. Column 0 is the effort."""

    time: Array
    plain: Array  # (samples, signals)
    directed: Array  # each signal times the unit heading
    compass: Array  # (samples, 1): the effort times the heading by the compass alone
    sensed: Array  # (samples, 1): the seconds for which there are records
    agreement: float  # of compass and gyroscope over the trace, up to 1; low if the compass is badly calibrated

    def between(self, sums: Array, times: Array) -> Array:
        """What each column of `sums` gains from each of the times to the next."""
        return np.diff([np.interp(times, self.time, column) for column in sums.T]).T

    def effort(self, times: Array) -> Array:
        """Grows with the distance walked."""
        return np.interp(times, self.time, self.plain[:, 0])


def smooth(signal: Array, seconds: float) -> Array:
    return gaussian_filter1d(signal, seconds * RATE)


def world_axes(rotation: Array) -> tuple[Array, Array]:
    """The phone's three axes as seen from above (north + i * east), and their heights, from Android's quaternion.

    The axes point to the screen's right, to its top, and out of it.
    """
    x, y, z = rotation
    w = np.sqrt(np.maximum(1 - x * x - y * y - z * z, 0))
    east = np.array([1 - 2 * (y * y + z * z), 2 * (x * y - w * z), 2 * (x * z + w * y)])
    north = np.array([2 * (x * y + w * z), 1 - 2 * (x * x + z * z), 2 * (y * z - w * x)])
    up = np.array([2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y)])
    return north + 1j * east, up


def gait_signals(lift: Array, turning: Array, roll: Array) -> dict[str, Array]:
    """What the speed may be linear in, from the upward acceleration, the clockwise turning and the sideways tilt."""
    bounce = smooth(lift, JITTER) - smooth(lift, SWELL)
    energy = smooth(bounce**2, STEP)
    vigour = np.sqrt(energy)
    walking = energy / (energy + STILL)
    # A wave's slope over its height is its frequency.
    cadence = np.sqrt(smooth(np.gradient(bounce) ** 2, STEP) / (energy + 0.01)) * RATE / (2 * np.pi)
    turn = smooth(turning, TURN)
    return {
        "effort": np.sqrt(vigour),
        "time": np.ones(len(lift)),
        "walking": walking,
        "vigour": vigour,
        "cadence": cadence * walking,
        "hurry": cadence**2 * walking,
        "turning": np.tanh(abs(turn)) * walking,
        "turning right": np.clip(turn, -1, 1),
        "sway": np.sqrt(smooth((turning - turn) ** 2, TURN)),
        "roll": roll * walking,
    }


def in_hole(recorded: Array, time: Array) -> Array:
    """Whether each time lies between two records that are a HOLE apart."""
    return np.r_[False, np.diff(recorded) > HOLE, False][np.searchsorted(recorded, time)]


def motion_of(sensors: dict[str, Array]) -> Motion | None:
    """None if the trace lacks an accelerometer or an orientation. Without a gyroscope the compass steers."""
    pushes, spins, rotations = (sensors[name] for name in ("ACCELEROMETER", "GYROSCOPE", "ROTATION_VECTOR"))
    if min(len(pushes), len(rotations)) < RATE:
        return None
    times = pushes[abs(pushes[:, 0] - pushes[len(pushes) // 2, 0]) < LONGEST, 0]
    time = np.arange(times[0], times[-1], 1 / RATE)
    if len(time) < RATE:
        return None
    # A quaternion flips its sign as the heading passes south, so it is picked, not interpolated.
    flat, up = world_axes(rotations[np.searchsorted(rotations[:-1, 0], time), 1:].T)
    compass = np.exp(1j * np.angle(np.where(up[1] < UPRIGHT, flat[1], -flat[2])))
    sensed = ~in_hole(pushes[:, 0], time) & ~in_hole(rotations[:, 0], time)

    def upward(rows: Array) -> Array:
        """The vertical part of a sensor's three axes, however the phone is tilted."""
        resampled = [np.interp(time, rows[:, 0], gaussian_filter1d(axis, 1)) for axis in rows.T[1:]]
        return (up * resampled).sum(axis=0)

    has_gyroscope = len(spins) > len(pushes) / 2
    turning = -upward(spins) if has_gyroscope else np.gradient(np.unwrap(np.angle(compass))) * RATE
    signals = gait_signals(upward(pushes), turning, roll=up[0])
    # Steel bends the compass from metre to metre. The gyroscope knows each turn, but not north.
    gyroscope = np.exp(1j * turning.cumsum() / RATE)
    run = np.cumsum(np.diff(sensed, prepend=sensed[0]))  # a turn may be lost in a hole, so each run finds its own
    weight = signals["walking"] * sensed
    north = group_sums(run, compass / gyroscope * weight)
    heading = gyroscope * np.exp(1j * np.angle(north))[run]
    plain = np.column_stack(list(signals.values()))
    parts = plain, plain * heading[:, None], plain[:, :1] * compass[:, None], sensed[:, None]
    plain, directed, by_compass, seconds = (part.cumsum(axis=0)[::KEPT_EVERY] / RATE for part in parts)
    agreement = float(abs(north).sum() / (weight.sum() + 1e-9))
    return Motion(time[::KEPT_EVERY], plain, directed, by_compass, seconds, agreement)
