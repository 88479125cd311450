"""The field's figures for a set of answers."""

from __future__ import annotations

import numpy as np
import pandas as pd

from solution import Array, positions_of

FLOOR_PENALTY = 15  # metres for each floor missed, as on Kaggle
PERCENTILES = {"median": 0.5, "75th": 0.75, "95th": 0.95}


def misses(answer: pd.DataFrame, truth: pd.DataFrame) -> Array:
    """Row by row: the distance, plus FLOOR_PENALTY for each floor missed if both have floors."""
    miss = abs(positions_of(answer) - positions_of(truth))
    if "floor" in answer and "floor" in truth:
        return miss + FLOOR_PENALTY * abs(answer["floor"].to_numpy() - truth["floor"].to_numpy())
    return miss


def scored(answer: pd.DataFrame, truth: pd.DataFrame, group: Array) -> pd.DataFrame:
    """Each row's `miss` and, if there are floors, whether it is on the `right floor`; indexed by its group."""
    rows = pd.DataFrame({"miss": misses(answer, truth)}, group)
    if "floor" in answer and "floor" in truth:
        rows["right floor"] = answer["floor"].to_numpy() == truth["floor"].to_numpy()
    return rows


def percentiles(miss: Array) -> dict[str, float]:
    return {name: float(np.quantile(miss, share)) for name, share in PERCENTILES.items()}
