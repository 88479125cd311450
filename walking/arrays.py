"""Small numerical tools that several parts share."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.spatial import KDTree

from solution import Array, coordinates

type Sparse = Any  # a SciPy sparse array


def distance_to(targets: Array, position: Array) -> Array:
    """From each position to the nearest of the targets."""
    return KDTree(coordinates(targets)).query(coordinates(position))[0]


def group_sums(group: Array, values: Array) -> Array:
    """np.bincount, for complex values."""
    return np.bincount(group, values.real) + 1j * np.bincount(group, values.imag)


def pooling(group: Array, weight: Array) -> Sparse:
    """The matrix that sums rows by group, each times its weight."""
    return csr_array((weight.astype(np.float32), (group, np.arange(len(group)))))


def squares_of(position: Array, floor: Array, size: float) -> Array:
    """Numbers 0, 1, ... for the squares of that size that hold a position, floor by floor."""
    square = pd.factorize(np.round(position / size))[0]
    return pd.factorize(square + len(square) * floor)[0]


def robust_fit(features: Array, target: Array, scale: Array) -> Array:
    """Least squares for errors of about `scale`, reweighted a few times so that wild rows have no say."""
    weight = 1 / scale
    for _ in range(6):
        fit = np.linalg.lstsq(weight[:, None] * features, weight * target, rcond=1e-6)[0]
        miss = abs(target - features @ fit) / scale
        usual_miss = 1.5 * np.median(miss) + 1e-9  # the standard deviation, if errors are Gaussian
        weight = 1 / scale / np.hypot(1, miss / usual_miss)
    return fit


def shared_variance(errors: Array, group: Array, weight: Array) -> float:
    """The weighted mean product of two errors, real or complex, made in the same group."""

    def over_pairs(values: Array) -> float:
        """The square of a group's sum holds each pair's product, and each value's own square."""
        return float(np.sum(abs(group_sums(group, values)) ** 2) - np.sum(abs(values) ** 2))

    return max(over_pairs(weight * errors), 0) / (over_pairs(weight) + 1e-9)
