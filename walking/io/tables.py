"""Tables of walks, from files or DataFrames, as logs."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, hstack

import solution
from solution import POSITION, READING, Array, Column, InputError, Table
from walking.log import PLACE, Log, Scans, column, previous_rows

MEASURED = [*READING, "distance", "dx", "dy"]
ALIASES = {"longitude": "x", "latitude": "y"}  # UJIIndoorLoc's names for metres; degrees are refused later
MAC = re.compile(r"(?<![0-9a-f])[0-9a-f]{2}([:-])[0-9a-f]{2}(\1[0-9a-f]{2}){4}(?![0-9a-f])|^[0-9a-f]{12}$")
NUMBERED = re.compile(r"(wap|mac|ap)[_ ]?\d+")
WEAKEST = -100  # dBm; this and less, like 0 and more, stands for unheard
DENSE_CELLS = 1_000_000  # strengths that are made sparse at once


def access_point(title: str) -> str:
    """The name of the access point that a column holds, or nothing. An address is a name wherever it stands."""
    if address := MAC.search(title.strip("#'\" \t\xa0").lower()):
        return "wifi_" + re.sub("[:-]", "", address[0])
    name, rest = solution.split_title(title)
    if not (name.startswith("wifi_") or NUMBERED.fullmatch(name)):
        return ""
    if re.search(r"%|percent|\bmw\b", rest):
        raise InputError(f"column {title.strip()!r:.40}: strengths must be in dBm; convert them")
    return "wifi_" + name.removeprefix("wifi_") + ("" if "dbm" in rest else rest.strip())


def columns_of(titles: list[str], wanted: Sequence[str]) -> list[Column]:
    """The `wanted` columns of numbers, the `track` and the access points."""
    names = [solution.split_title(title)[0] for title in titles]
    aliases = {} if "x" in names else ALIASES
    columns = []
    for title, name in zip(titles, names, strict=True):
        known = Column(name) if name == "floor" in wanted else solution.column_of(title, wanted, "track", aliases)
        columns.append(known if known.name else Column(access_point(title)))
    return columns


def check_rows(rows: pd.DataFrame, place: str) -> None:
    """`place` is what the index counts: lines of a file, or rows of a DataFrame."""
    if ("dx" in rows) != ("dy" in rows):
        raise InputError("found only one of the columns dx and dy; give both or neither")
    distance = column(rows, "distance")
    faults: dict[str, Any] = {
        "track: blank; name the walk on every row": rows["track"].isna() if "track" in rows else [],
        "distance: negative; give the length walked, or leave it blank": distance < 0,
        "floor: not a whole number; number the floors": column(rows, "floor") % 1 > 0,
    }
    for fault, found in faults.items():
        if np.any(found):
            raise InputError(f"{place} {rows.index[int(np.argmax(found))]}, column {fault}")
    previous = previous_rows(rows)
    growth = (distance - distance[previous])[previous >= 0]
    if np.sum(growth > 0) >= 6 + 20 * np.sum(growth < 0):  # moves rise and fall; a total only rises
        raise InputError("column distance only grows, like a running total; give the length since the last row")


def heard(dbm: Array) -> Array:
    return np.where((dbm > WEAKEST) & (dbm < 0), dbm, 0).astype(np.float32)


def split(table: pd.DataFrame, place: str) -> Log:
    """A table of numbers under our own names, with its strengths set apart as sparse scans."""
    names = table.columns[table.columns.str.startswith("wifi_")]
    rows = table.drop(columns=names)
    check_rows(rows, place)
    parts = solution.batches(len(names), 1 + DENSE_CELLS // (len(table) + 1)) or [np.zeros(0, int)]
    dbm = csr_array(hstack([csr_array(heard(table[names[part]].to_numpy(float))) for part in parts], format="csr"))
    return Log(rows, Scans(dbm, None, names, row=np.arange(len(rows)), lead=np.zeros(len(rows))))


def log_of(table: pd.DataFrame | Log) -> Log:
    """A DataFrame with the columns that a file would have."""
    if isinstance(table, Log):
        return table
    if not isinstance(table, pd.DataFrame):
        raise InputError(f"expected a DataFrame, found {type(table).__name__}")
    columns = columns_of([str(title) for title in table.columns], PLACE + MEASURED)
    named = table.set_axis([column.name for column in columns], axis=1).drop(columns="", errors="ignore")
    if named.columns.has_duplicates:
        raise InputError(f"two columns are named {named.columns[named.columns.duplicated()][0]}; remove one")
    units = {column.name: column.unit or 1 for column in columns if column.name and not column.text}
    numbers = pd.DataFrame(solution.numbers_of(named, list(units)) * list(units.values()), table.index, list(units))
    return split(numbers.assign(track=named["track"].to_numpy()) if "track" in named else numbers, "row")


def read_log(path: Path, placed: bool) -> tuple[Table, Log]:
    """`placed`: the rows must have positions. Otherwise any positions and floors are ignored."""
    wanted = PLACE + MEASURED if placed else MEASURED
    table = solution.read_table(path, POSITION if placed else [], columns_of=lambda titles: columns_of(titles, wanted))
    if table.rows.columns.str.startswith("wifi_").all():  # then a row of blanks is a scan that heard nothing
        table = table._replace(rows=table.rows.reindex(table.rows.index.union(list(table.empty))), empty=())
    with solution.naming(path):
        log = split(table.rows, "line")
    return table._replace(rows=log.rows), log


def read_truth(path: Path, columns: list[str], count: int) -> pd.DataFrame:
    """Those of an answer's `columns` that the file has, for so many rows."""

    def places(titles: list[str]) -> list[Column]:
        return [column if column.name in columns else Column("") for column in columns_of(titles, columns)]

    return solution.read_table(path, POSITION, bare=columns, columns_of=places).as_truth(count)
