"""Tables of walks, from files or DataFrames, as logs."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import solution
from solution import POSITION, Column, InputError, Table
from walking.io.strengths import holds_dbm, scans_of
from walking.io.titles import MEASURED, PREFIX, columns_of
from walking.log import PLACE, Log, column

FLOOR_LIKE = re.compile(r"floor|storey|story|level|etage|våning|^wifi_z$")
LARGEST = 1e6  # a column with more, such as a time, holds no strengths and is no fault
ROUNDING = 1e-6  # of a floor that went through a spreadsheet's arithmetic


def check_rows(rows: pd.DataFrame, counted: str) -> None:
    """`counted` is what the index counts: lines of a file, or rows of a DataFrame."""
    if ("dx" in rows) != ("dy" in rows):
        raise InputError("found only one of the columns dx and dy; give both or neither")
    floor = column(rows, "floor")
    faults: dict[str, Any] = {
        "track: blank; name the walk on every row": rows["track"].isna() if "track" in rows else [],
        "distance: negative; give the length walked, or leave it blank": column(rows, "distance") < 0,
        "floor: not a whole number; number the floors": abs(floor - np.round(floor)) > ROUNDING,
    }
    for fault, found in faults.items():
        if np.any(found):
            raise InputError(f"{counted} {rows.index[int(np.argmax(found))]}, column {fault}")


def split(table: pd.DataFrame, columns: list[Column], train: Log | None, counted: str) -> Log:
    """A table under our own names, with its strengths set apart as scans. Without `train`, it is for training."""
    rows = table[[one.name for one in columns if one.name and not one.name.startswith(PREFIX)]]
    if train is None:
        rows = solution.with_recordings(rows)
    check_rows(rows, counted)
    if "floor" in rows:
        rows = rows.assign(floor=rows["floor"].round()) if rows["floor"].notna().any() else rows.drop(columns="floor")
    wifi = [one for one in columns if one.name.startswith(PREFIX)]
    names = [one.name for one in wifi if not one.optional or holds_dbm(table[one.name].to_numpy())]
    for name in {one.name for one in wifi if one.optional}.intersection(names):
        if len(unreadable := table.index[np.isinf(table[name])]):
            raise InputError(
                f"{counted} {unreadable[0]}, column {name.removeprefix(PREFIX)}: no number; write one like -60"
            )
    return Log(rows, scans_of(table, pd.Index(names, dtype=object), train.scans if train else None))


def columns_for(titles: list[str], train: Log | None) -> list[Column]:
    """The positions and floors of test rows are ignored."""
    if train is None:
        return columns_of(titles, PLACE + MEASURED)
    return columns_of(titles, MEASURED, train.scans.access_points)


def frame_of(table: Any) -> pd.DataFrame:
    """An array holds scans, a column an access point."""
    if isinstance(table, pd.DataFrame):
        return table
    if np.ndim(table) != 2:
        raise InputError(f"expected a DataFrame or a two-dimensional array of dBm, found {type(table).__name__}")
    return pd.DataFrame(table).add_prefix(PREFIX)


def places_of(y: Any) -> pd.DataFrame:
    """x, y and any floor, from scikit-learn's y: by their titles, or else in that order."""
    if isinstance(y, pd.DataFrame) and not isinstance(y.columns, pd.RangeIndex):
        y = log_of(y).rows
        has_floor = "floor" in y
    else:
        has_floor = np.shape(y)[1:] == (len(PLACE),)
    names = PLACE if has_floor else POSITION
    return pd.DataFrame(solution.numbers_of(y, names), columns=names)


def with_places(X: Any, y: Any) -> pd.DataFrame:
    """A training table from scikit-learn's X and y."""
    rows, places = frame_of(X), places_of(y)
    if len(rows) != len(places):
        raise InputError(f"{len(rows)} rows but {len(places)} positions; give one x, y for each")
    return pd.concat([rows.drop(columns=PLACE, errors="ignore"), places.set_axis(rows.index)], axis=1)


def log_of(table: Any, train: Log | None = None) -> Log:
    """A DataFrame with the columns that a file would have: test rows for `train`, or else training rows."""
    if isinstance(table, Log):
        return table
    table = frame_of(table)
    columns = columns_for([str(title) for title in table.columns], train)
    named = table.copy()  # which joins the columns into a few blocks; every step is slow on hundreds
    named = named.set_axis([one.name for one in columns], axis=1).drop(columns="", errors="ignore")
    if named.columns.has_duplicates:
        raise InputError(f"two columns are named {named.columns[named.columns.duplicated()][0]}; remove one")
    if optional := [one.name for one in columns if one.optional]:
        texts = [name for name in optional if named[name].dtype.kind not in "if"]
        named = named.assign(**{name: pd.to_numeric(named[name].astype(str), errors="coerce") for name in texts})
        named[optional] = named[optional].clip(-LARGEST, LARGEST)
    numeric = [one for one in columns if one.name and not one.text]
    numbers = solution.numbers_of(named, [one.name for one in numeric]) * [one.unit or 1 for one in numeric]
    rows = pd.DataFrame(numbers + [one.zero for one in numeric], table.index, [one.name for one in numeric])
    rows.attrs["units"] = {one.name: one.unit for one in numeric if one.unit}
    if "track" in named:
        rows["track"] = named["track"].to_numpy()
    return split(rows, columns, train, "row")


def read_log(path: Path, train: Log | None = None) -> tuple[Table, Log, list[str]]:
    """A file of test rows for `train`, or else of training rows; and notes on the columns that were not used."""
    columns: dict[str, Column] = {}

    def named(titles: list[str]) -> list[Column]:
        found = columns_for(titles, train)
        columns.update((one.name, one) for one in found)
        return found

    table = solution.read_table(path, [] if train else POSITION, named=named)
    used = [columns[name] for name in table.rows.columns]
    if all(one.name.startswith(PREFIX) and not one.optional for one in used):  # a row of blanks is then a scan
        table = table._replace(rows=table.rows.reindex(table.rows.index.union(list(table.empty))), empty=())
    with solution.naming(path):
        log = split(table.rows, used, train, "line")
    notes = []
    if train is None and "floor" not in log.rows:
        ignored = [one.name for one in used if one.optional and one.name not in log.scans.access_points]
        for name in filter(FLOOR_LIKE.search, ignored):
            title = name.removeprefix(PREFIX)
            notes.append(f"{path}: column {title!r} is ignored; if it numbers floors, title it floor")
    return table._replace(rows=log.rows), log, notes


def read_truth(path: Path, columns: list[str], count: int) -> pd.DataFrame:
    """Those of an answer's `columns` that the file has, for so many rows."""

    def places(titles: list[str]) -> list[Column]:
        return [one if one.name in columns else Column("") for one in columns_of(titles, columns)]

    return solution.read_table(path, POSITION, bare=columns, named=places).as_truth(count).round(6)
