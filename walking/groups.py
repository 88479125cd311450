"""The rows that would give each other away, and so are held out together."""

from typing import Any

import numpy as np
import pandas as pd

from solution import FOLDS, positions_of
from walking.arrays import squares_of
from walking.log import floors_of, walk_numbers

PLACE_SIZE = 0.5  # metres; scans this close give each other away, as repeats do
STRETCHES = 40  # into which a few long walks are cut
LONG_WALK = 80  # rows


def held_out_groups(rows: pd.DataFrame, fewest_walks: int) -> pd.Index[Any]:
    """Numbers 0, 1, ..., named for what they count: a `track`, a `stretch` of a few long ones, or a `place`."""
    walk, position = walk_numbers(rows), positions_of(rows)
    walks = walk.max() + 1
    is_dense = len(rows) > LONG_WALK * walks and len(np.unique(position)) > len(rows) / 2
    if (fewest_walks if is_dense else FOLDS) <= walks < len(rows):
        return pd.Index(walk, name="track")
    if is_dense:
        rank = np.argsort(np.argsort(walk, kind="stable"))
        return pd.Index(pd.factorize(walk * STRETCHES + rank * STRETCHES // len(rows))[0], name="stretch")
    return pd.Index(squares_of(position, floors_of(rows), PLACE_SIZE), name="place")
