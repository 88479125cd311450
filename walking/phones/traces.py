"""Phone traces in the text format of Kaggle's Indoor Location & Navigation."""

from __future__ import annotations

import csv
import io
from typing import NamedTuple

import numpy as np
import pandas as pd

from solution import MAX_VALUE, Array

MAX_TRACE_BYTES = 100_000_000  # about three hours of walking
TIME_DIGITS = 13  # milliseconds since 1970, or since the start and padded with zeros
SENSORS = ["ACCELEROMETER", "GYROSCOPE", "ROTATION_VECTOR"]
KINDS = [*SENSORS, "WAYPOINT", "WIFI"]
LATEST = 1e10  # seconds; a time beyond this is two numbers run together


class Trace(NamedTuple):
    """Times are in seconds, and every table is in time order."""

    waypoints: Array  # (rows, 3): time, x, y
    sensors: dict[str, Array]  # (rows, 4): time and three axes
    wifi: pd.DataFrame  # time, access_point, dbm, seen (on a clock of its own)


def with_line_ends(raw: bytes) -> Array:
    """The bytes, with a line end put back wherever one record runs into the next."""
    text = np.frombuffer(b"\n" * TIME_DIGITS + raw.replace(b"#\tendTime", b"\n#\tendTime") + b"\n" * 32, np.uint8)
    marks = np.flatnonzero(text[6:] == ord("_")) + 1  # where a tab would be, if this is the _ of TYPE_
    marks = marks[begins_with(text, marks, b"\tTYPE_")]
    time = text[marks[:, None] - np.arange(1, TIME_DIGITS + 2)]
    run_on = marks[(time != ord("\n")).all(axis=1)]
    return np.insert(text, run_on - TIME_DIGITS, ord("\n")) if len(run_on) else text


def begins_with(text: Array, starts: Array, word: bytes) -> Array:
    windows = np.lib.stride_tricks.sliding_window_view(text, len(word))
    return windows[starts].view(f"S{len(word)}").ravel() == word


def parsed(text: Array, lengths: Array, chosen: Array, columns: list[int]) -> pd.DataFrame:
    """Those columns of the chosen lines. Our own header lets any line be too short or too long."""
    header = "\t".join(map(str, range(max(columns) + 1))).encode() + b"\n"
    lines = io.BytesIO(header + text[np.repeat(chosen, lengths)].tobytes())
    return pd.read_csv(
        lines, sep="\t", usecols=columns, index_col=False, quoting=csv.QUOTE_NONE, lineterminator="\n",
        encoding_errors="replace", dtype={"3": object} if 6 in columns else None, low_memory=False,
    )  # fmt: skip


def as_numbers(table: pd.DataFrame) -> Array:
    """A damaged cell becomes NaN."""
    return np.column_stack([pd.to_numeric(table[name], errors="coerce").to_numpy(float) for name in table])


def in_order(rows: Array) -> Array:
    """The sound rows, with their times in seconds."""
    rows = rows[(abs(rows[:, 1:]) < MAX_VALUE).all(axis=1) & (abs(rows[:, 0]) < 1000 * LATEST)]
    rows[:, 0] /= 1000
    return rows[np.argsort(rows[:, 0], kind="stable")]


def parse_trace(raw: bytes) -> Trace:
    """Whatever can be read. Lines are sorted by kind with array operations, and pandas parses each kind."""
    text = with_line_ends(raw)
    ends, tabs = np.flatnonzero(text == ord("\n")), np.r_[np.flatnonzero(text == ord("\t")), len(text) - 32]
    lengths = np.diff(ends, prepend=-1)
    first_tab = tabs[np.minimum(np.searchsorted(tabs, ends - lengths), len(tabs) - 1)]
    kind = np.full(len(ends), -1)
    for index, name in enumerate(KINDS):
        kind[begins_with(text, first_tab, f"\tTYPE_{name}\t".encode()) & (first_tab < ends)] = index
    wifi = kind == KINDS.index("WIFI")
    plain = (kind >= 0) & ~wifi
    rows, kind = as_numbers(parsed(text, lengths, plain, [0, 2, 3, 4])), kind[plain]
    scans = parsed(text, lengths, wifi, [0, 3, 4, 6])
    time, dbm, seen = as_numbers(scans[["0", "4", "6"]]).T
    table = pd.DataFrame({"time": time / 1000, "access_point": scans["3"], "dbm": dbm, "seen": seen / 1000})
    return Trace(
        waypoints=in_order(rows[kind == KINDS.index("WAYPOINT"), :3]),
        sensors={name: in_order(rows[kind == index]) for index, name in enumerate(SENSORS)},
        wifi=table[(table["time"] < LATEST) & (table["seen"] < LATEST)].dropna().sort_values("time", kind="stable"),
    )
