"""The field's usual method for single scans, to compare ourselves with: k nearest neighbours, tuned."""

from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd

import solution
from solution import Array, positions_of
from walking.arrays import Sparse
from walking.log import Log, floors_of
from walking.scoring import misses

COUNTS = (1, 3, 5, 9, 15, 25)
POWERS = (1, 2, 3)  # on the strength above the weakest, so that strong access points stand out
TUNING_SCANS = 300
BATCH_CELLS = 4_000_000  # pairs of scans compared at once


class Choice(NamedTuple):
    neighbours: int
    power: int
    cosine: bool  # or else the Euclidean distance


def features(log: Log, weakest: float, power: int, cosine: bool) -> tuple[Sparse, Array]:
    """The scans as vectors, and their squared lengths."""
    vectors = log.scans.dbm.astype(np.float32)
    vectors.data = (np.maximum(vectors.data - weakest + 1, 0) / 50) ** power  # 50 dB keep the powers near one
    squares = vectors.power(2) @ np.ones(vectors.shape[1], np.float32)
    if cosine:
        vectors.data /= np.repeat(np.sqrt(squares) + 1e-9, log.scans.heard())
        squares = (squares > 0).astype(np.float32)
    return vectors, squares


def most_alike(known: Log, asked: Log, power: int, cosine: bool) -> tuple[Array, Array]:
    """(asked, the most COUNTS): the known scans that are most alike, and their distances, nearest first."""
    weakest = known.scans.dbm.data.min(initial=0)
    ours, our_squares = features(known, weakest, power, cosine)
    theirs, their_squares = features(asked, weakest, power, cosine)
    count = min(max(COUNTS), len(our_squares))
    parts = []
    for rows in solution.batches(len(their_squares), 1 + BATCH_CELLS // len(our_squares)):
        squares = our_squares + their_squares[rows, None] - 2 * (ours @ theirs[rows].toarray().T).T
        near = np.argpartition(squares, count - 1, axis=1)[:, :count]
        squares = np.take_along_axis(squares, near, axis=1)
        parts.append((np.take_along_axis(near, squares.argsort(axis=1), axis=1), np.sort(squares, axis=1)))
    near, squares = map(np.concatenate, zip(*parts, strict=True))
    return near, np.sqrt(np.maximum(squares, 0))


def blend(known: Log, near: Array, distance: Array) -> pd.DataFrame:
    """The mean position of the neighbours and their commonest floor, with the nearer counting more."""
    weight = 1 / (distance + 1e-6)
    position = (weight * positions_of(known.rows)[near]).sum(axis=1) / weight.sum(axis=1)
    floor = floors_of(known.rows)
    levels = np.unique(floor)
    votes = [(weight * (floor[near] == level)).sum(axis=1) for level in levels]
    return pd.DataFrame({"x": position.imag, "y": position.real, "floor": levels[np.argmax(votes, axis=0)]})


def tuned_choice(train: Log, group: Array) -> Choice:
    """The one that best locates a fifth of the groups from the rest."""
    out = solution.folds(pd.factorize(group)[0])[0]
    chosen = np.random.default_rng(0).permutation(np.flatnonzero(out))[:TUNING_SCANS]
    known, held = train.take(~out), train.take(np.isin(np.arange(len(out)), chosen))
    errors = {}
    for power, cosine in product(POWERS, (False, True)):
        near, distance = most_alike(known, held, power, cosine)
        for count in COUNTS:
            errors[Choice(count, power, cosine)] = misses(
                blend(known, near[:, :count], distance[:, :count]), held.rows
            ).mean()
    return min(errors, key=errors.__getitem__)


def tuned_neighbours(train: Log, group: Array, test: Log) -> pd.DataFrame:
    """x, y and floor for the test rows, which have the training rows' access points."""
    count, power, cosine = tuned_choice(train, group)
    near, distance = most_alike(train, test, power, cosine)
    return blend(train, near[:, :count], distance[:, :count])
