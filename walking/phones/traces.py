"""Phone traces in the text format of Kaggle's Indoor Location & Navigation.

A line is a time, a kind of record and its values, with tabs between. A site has millions of lines, so
they are sorted by kind with array operations on the bytes, and pandas parses each kind.
"""

import csv
import io
import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from solution import Array

MAX_TRACE_BYTES = 100_000_000  # about three hours of walking
TIME_DIGITS = 13  # milliseconds since 1970, or since the start and padded with zeros
PADDING = 32  # line ends after the text: more than any word that is looked for
SENSORS = ["ACCELEROMETER", "GYROSCOPE", "ROTATION_VECTOR"]
KINDS = [*SENSORS, "WAYPOINT", "WIFI"]
LATEST = 1e10  # seconds; a time beyond this is two numbers run together
LARGEST = 1e9  # and so is a value beyond this
START = re.compile(rb"startTime[:\t](\d{1,13})")

# The fields of a line that are used, counting from 0.
TIME = 0
AXES = [2, 3, 4]
ADDRESS, DBM, LAST_SEEN = 3, 4, 6


class Trace(NamedTuple):
    """Times are in seconds, and every table is in time order."""

    waypoints: Array  # (rows, 3): time, x, y
    sensors: dict[str, Array]  # (rows, 4): time and three axes
    wifi: pd.DataFrame  # time, access_point, dbm, seen (on a clock of its own)
    start: float  # what the clock showed when the recording began


def begins_with(text: Array, starts: Array, word: bytes) -> Array:
    """Whether the word stands at each of the `starts` in the bytes."""
    windows = np.lib.stride_tricks.sliding_window_view(text, len(word))
    return windows[starts].view(f"S{len(word)}").ravel() == word


def with_line_ends(raw: bytes) -> Array:
    """The bytes, with a line end put back wherever one record runs into the next."""
    mark = b"\tTYPE_"
    padded = b"\n" * TIME_DIGITS + raw.replace(b"#\tendTime", b"\n#\tendTime") + b"\n" * PADDING
    text = np.frombuffer(padded, np.uint8)
    marks = np.flatnonzero(text[len(mark) :] == ord("_")) + 1  # underscores are few, so look for those first
    marks = marks[begins_with(text, marks, mark)]
    before = text[marks[:, None] - np.arange(1, TIME_DIGITS + 2)]
    run_on = marks[(before != ord("\n")).all(axis=1)]  # more than a time stands before the mark
    return np.insert(text, run_on - TIME_DIGITS, ord("\n")) if len(run_on) else text


def kinds_of_lines(text: Array) -> tuple[Array, Array]:
    """Each line's index into KINDS, or -1; and its length."""
    ends = np.flatnonzero(text == ord("\n"))
    lengths = np.diff(ends, prepend=-1)
    tabs = np.r_[np.flatnonzero(text == ord("\t")), len(text) - PADDING]
    first_tab = tabs[np.minimum(np.searchsorted(tabs, ends - lengths), len(tabs) - 1)]
    kind = np.full(len(ends), -1)
    for index, name in enumerate(KINDS):
        kind[begins_with(text, first_tab, f"\tTYPE_{name}\t".encode()) & (first_tab < ends)] = index
    return kind, lengths


def parsed(lines: Array, numbers: list[int], texts: tuple[int, ...] = ()) -> pd.DataFrame:
    """Those fields of the lines. A damaged number becomes NaN."""
    fields = [*numbers, *texts]
    header = "\t".join(map(str, range(max(fields) + 1))).encode() + b"\n"  # lets any line be too short or too long
    table = pd.read_csv(
        io.BytesIO(header + lines.tobytes()),
        sep="\t",
        usecols=fields,
        dtype={str(field): object for field in texts},
        index_col=False,
        quoting=csv.QUOTE_NONE,
        lineterminator="\n",
        encoding_errors="replace",
        low_memory=False,
    )
    found = {field: pd.to_numeric(table[str(field)], errors="coerce").astype(float) for field in numbers}
    return pd.DataFrame(found | {field: table[str(field)] for field in texts})


def in_order(rows: Array) -> Array:
    """The sound rows, with their times in seconds."""
    rows = rows[(abs(rows[:, 1:]) < LARGEST).all(axis=1) & (abs(rows[:, 0]) < 1000 * LATEST)]
    rows[:, 0] /= 1000
    return rows[np.argsort(rows[:, 0], kind="stable")]


def parse_trace(raw: bytes) -> Trace:
    """Whatever can be read."""
    text = with_line_ends(raw)
    kind, lengths = kinds_of_lines(text)
    is_wifi = kind == KINDS.index("WIFI")
    is_plain = (kind >= 0) & ~is_wifi
    rows = parsed(text[np.repeat(is_plain, lengths)], [TIME, *AXES]).to_numpy()
    kind = kind[is_plain]
    scans = parsed(text[np.repeat(is_wifi, lengths)], [TIME, DBM, LAST_SEEN], texts=(ADDRESS,))
    wifi = pd.DataFrame({"time": scans[TIME] / 1000, "access_point": scans[ADDRESS], "dbm": scans[DBM]})
    # A last-seen clock that is missing or stands still says nothing, so the readings count as fresh.
    wifi["seen"] = scans[LAST_SEEN] / 1000 if scans[LAST_SEEN].nunique() > 1 else wifi["time"]
    start = START.search(raw, 0, 1000)
    return Trace(
        waypoints=in_order(rows[kind == KINDS.index("WAYPOINT"), :3]),
        sensors={name: in_order(rows[kind == index]) for index, name in enumerate(SENSORS)},
        wifi=wifi[(wifi["time"] < LATEST) & (wifi["seen"] < LATEST)].dropna().sort_values("time", kind="stable"),
        start=int(start[1]) / 1000 if start else float(np.fmin.reduce(rows[:, 0], initial=1000 * LATEST)) / 1000,
    )
