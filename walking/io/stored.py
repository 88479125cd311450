"""What a pickled WalkLocator holds: its training rows and settings, as plain Python and NumPy values.

Version 1, of release 3.0.0, was the whole fitted object. Only its rows and settings are used, but the
classes that it names must stay importable for it to open.
"""

import sys
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from solution import READING, Column
from walking.log import Log, Scans

VERSION = 2
SETTINGS = ["progress", "titles", "n_features_in_", "feature_names_in_"]

# Version 1 names this module if it was written under SciPy 1.10, and pickle looks it up before any code of ours runs.
sys.modules.setdefault("scipy.sparse._arrays", sparse)


def state_of(attributes: dict[str, Any]) -> dict[str, Any]:
    state = {"version": VERSION} | {name: attributes[name] for name in SETTINGS if name in attributes}
    state["answered"] = [column._asdict() for column in attributes.get("answered", [])]
    if "train" in attributes:
        rows, scans, units = attributes["train"]
        state["rows"] = {name: rows[name].to_numpy(object if name == "track" else float) for name in rows}
        state["dbm"] = scans.dbm.data, scans.dbm.indices, scans.dbm.indptr
        state["access_points"] = list(scans.access_points)
        state["units"] = dict(units)
    return state


def from_version_1(attributes: dict[str, Any]) -> dict[str, Any]:
    if "train" in attributes:
        train = attributes["train"]
        attributes["train"] = train._replace(units=train.rows.attrs.get("units", {}))
        attributes["titles"] = list(train.scans.access_points) or READING
    return state_of(attributes)


def attributes_of(state: dict[str, Any]) -> dict[str, Any]:
    if "version" not in state:
        state = from_version_1(state)
    attributes = {name: state[name] for name in SETTINGS if name in state}
    attributes["answered"] = [Column(**column) for column in state["answered"]]
    if "rows" in state:
        rows, names = pd.DataFrame(state["rows"]), pd.Index(state["access_points"], dtype=object)
        dbm = sparse.csr_array(state["dbm"], (len(rows), len(names)))
        scans = Scans(dbm, None, names, row=np.arange(len(rows)), lead=np.zeros(len(rows)))
        attributes["train"] = Log(rows, scans, state["units"])
    return attributes
