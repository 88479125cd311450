"""The field's figures for a set of answers."""

from typing import Any

import numpy as np
import pandas as pd

from solution import POSITION, Array, InputError, numbers_of
from walking.io.tables import places_of
from walking.log import column

WHOLE = "whole walks"  # our method, in every report and picture
ALONE = "each reading alone"  # and the same without the rest of the walk
FLOOR_PENALTY = 15  # metres for each floor missed, as on Kaggle
PERCENTILES = {"median": 0.5, "75th": 0.75, "95th": 0.95}


def misses(answer: Any, truth: Any) -> Array:
    """Row by row: the distance in metres, plus FLOOR_PENALTY for each floor missed if both have floors.

    Each is whatever `fit` takes as y.
    """
    answer, truth = places_of(answer).rows, places_of(truth).rows
    if len(answer) != len(truth):
        raise InputError(f"{len(answer)} answers but {len(truth)} true positions; give one for each")
    miss = np.hypot(*(numbers_of(answer, POSITION) - numbers_of(truth, POSITION)).T)
    return miss + FLOOR_PENALTY * np.nan_to_num(abs(column(answer, "floor") - column(truth, "floor")))


def scored(answer: pd.DataFrame, truth: pd.DataFrame, group: pd.Index[Any]) -> pd.DataFrame:
    """Each row's `miss` and, if there are floors, whether it is on the `right floor`; indexed by its group."""
    rows = pd.DataFrame({"miss": misses(answer, truth)}, group)
    if "floor" in answer and "floor" in truth:
        rows["right floor"] = answer["floor"].to_numpy() == truth["floor"].to_numpy()
    return rows


def percentiles(miss: Array) -> dict[str, float]:
    return {name: float(np.quantile(miss, share)) for name, share in PERCENTILES.items()}
