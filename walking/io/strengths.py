"""The Wi-Fi cells of a table: which columns hold dBm, and which value stands for unheard."""

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, hstack

from solution import Array, InputError, Table, batches
from walking.arrays import Sparse
from walking.log import Scans

LOUDEST = -3  # dBm; no receiver hears more, so -1, 0 and 100 stand for unheard
USUAL_FLOOR = -100  # and Wi-Fi hears no less, though long-range radios do
TYPICAL = (-255, -25)  # where the median of a column of strengths lies, stand-ins for unheard included
STAND_INS = 3  # different values above LOUDEST that a column may hold, such as 0, 100 and 127
SPIKE = 4  # times as common as any other value: a stand-in, not a reading
APART = 5  # dB under all the readings, likewise
DENSE_CELLS = 1_000_000  # made sparse at once


def holds_dbm(cells: Array) -> bool:
    """Whether a column without a telling title has strengths, and beside them only stand-ins for unheard."""
    strengths = np.unique(cells[cells <= LOUDEST])
    others = np.unique(cells[(cells > LOUDEST) & np.isfinite(cells)])
    return bool(len(strengths) and TYPICAL[0] <= np.median(strengths) <= TYPICAL[1] and len(others) <= STAND_INS)


def unheard_level(dbm: Array, known: Scans | None) -> float:
    """The weak value that stands for unheard, with all below it. `known` are the training scans, for a test file."""
    values, counts = np.unique(dbm, return_counts=True)
    level = -np.inf if known is None else min(USUAL_FLOOR, known.dbm.data.min(initial=0) - 1)
    while (above := values > level).sum() > 1:  # a file may mix two stand-ins
        values, counts = values[above], counts[above]
        commonest = counts.argmax()
        if counts[commonest] > SPIKE * np.sort(counts)[-2] and commonest <= len(values) // 4:
            level = values[commonest]
        elif known is None and values[0] <= USUAL_FLOOR and values[1] - values[0] >= APART:
            level = values[0]
        else:
            break
    return float(level)


def negative_cells(table: Table, names: pd.Index[str]) -> Sparse:
    parts, positives = [], {}
    for columns in batches(len(names), 1 + DENSE_CELLS // (len(table.rows) + 1)):
        cells = table.rows[names[columns]].to_numpy(np.float32)
        parts.append(csr_array(np.where(cells <= LOUDEST, cells, 0)))
        for index in np.flatnonzero((cells > 0).any(axis=0)):
            positives[names[columns[index]]] = set(pd.unique(cells[cells[:, index] > 0, index]))
    dbm = csr_array(hstack(parts, format="csr")) if parts else csr_array((len(table.rows), 0), dtype=np.float32)
    all_positive = not dbm.nnz and len(set().union(*positives.values())) > 1
    if wrong := [name for name, values in positives.items() if all_positive or len(values) > STAND_INS]:
        title = table.columns[wrong[0]].title.strip()
        raise InputError(f"column {title}: positive strengths; give dBm, such as -60, not percent or dBm + 256")
    return dbm


def scans_of(table: Table, names: pd.Index[str], known: Scans | None) -> Scans:
    """From the columns of those names, an access point each."""
    dbm = negative_cells(table, names)
    dbm.data[dbm.data <= unheard_level(dbm.data, known)] = 0
    dbm.eliminate_zeros()
    return Scans(dbm, None, names, row=np.arange(dbm.shape[0]), lead=np.zeros(dbm.shape[0]))
