"""Tables of walks, from files or DataFrames, as logs."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import solution
from solution import POSITION, READING, Column, InputError, Table
from walking.io.strengths import holds_dbm, scans_of
from walking.io.titles import MEASURED, PREFIX, log_columns, place_columns
from walking.log import FIX, PLACE, Log, column

ROUNDING = 1e-6  # of a floor that went through a spreadsheet's arithmetic
MOST_NAMED = 20  # columns in a note
PIVOT = 'table.pivot_table(index=["scan", "x", "y"], columns="bssid", values="rssi").reset_index()'


def refuse_first(table: Table, faulty: Any, name: str, fault: str) -> None:
    if np.any(faulty):
        row = f"{table.rows.index.name or 'row'} {table.rows.index[int(np.argmax(faulty))]}"
        title = table.columns[name].title.strip() if name in table.columns else name
        raise InputError(f"{row}, column {title}: {fault}")


def check_rows(table: Table) -> None:
    rows = table.rows
    if ("dx" in rows) != ("dy" in rows):
        raise InputError("found only one of the columns dx and dy; give both or neither")
    if "track" in rows:
        refuse_first(table, rows["track"].isna(), "track", "blank; name the walk on every row")
    refuse_first(table, column(rows, "distance") < 0, "distance", "negative; give the length walked, or leave it blank")
    for name in ("floor", "fix_floor"):
        floor = column(rows, name)
        refuse_first(table, abs(floor - np.round(floor)) > ROUNDING, name, "not a whole number; number the floors")
    blank = {name: np.isnan(column(rows, name)) for name in FIX}
    for name in FIX[:3]:
        is_partial = blank[name] & ~(blank["fix_x"] & blank["fix_y"])
        refuse_first(table, is_partial, name, "blank; a fix needs fix_x, fix_y and fix_radius")
    is_negative = (column(rows, "fix_radius") < 0) & ~blank["fix_x"]
    refuse_first(table, is_negative, "fix_radius", "negative; give metres, or leave the fix blank")


def access_points_of(table: Table) -> list[str]:
    """The columns that hold strengths."""
    wifi = [one for one in table.columns.values() if one.name.startswith(PREFIX)]
    wifi = [one for one in wifi if not one.optional or holds_dbm(table.rows[one.name].to_numpy())]
    for one in (one for one in wifi if one.optional):
        refuse_first(table, np.isinf(table.rows[one.name]), one.name, "no number; write one like -60")
    return [one.name for one in wifi]


def check_one_row_a_scan(table: Table, names: list[str]) -> None:
    """A lone column of strengths, whose title has no number or address, is that of a row for each reading."""
    if len(names) == 1 and not any(map(str.isdigit, names[0])) and not set(READING) <= set(table.rows):
        title = table.columns[names[0]].title.strip()
        raise InputError(f"column {title}: expected a column for each access point, like wifi_1; in pandas, {PIVOT}")


def split(table: Table, train: Log | None) -> Log:
    """The table with its strengths set apart as scans. Without `train`, it is for training."""
    rows = table.rows[[name for name in table.columns if not name.startswith(PREFIX)]]
    names = access_points_of(table)
    if train is None:
        rows = solution.with_recordings(rows)
        check_one_row_a_scan(table, names)
    check_rows(table._replace(rows=rows))
    if "floor" in rows:
        rows = rows.assign(floor=rows["floor"].round()) if rows["floor"].notna().any() else rows.drop(columns="floor")
    return Log(rows, scans_of(table, pd.Index(names, dtype=object), train.scans if train else None), table.units)


def columns_for(titles: list[str], train: Log | None) -> list[Column]:
    """The positions and floors of test rows are ignored, and so are the fixes of training rows."""
    if train is None:
        return log_columns(titles, PLACE + MEASURED)
    return log_columns(titles, MEASURED + FIX, train.scans.access_points)


def log_of(frame: pd.DataFrame | Log, train: Log | None = None) -> Log:
    """A DataFrame with the columns that a file would have: test rows for `train`, or else training rows."""
    if isinstance(frame, Log):
        return frame
    return split(solution.table_of(frame, named=partial(columns_for, train=train)), train)


def places_of(y: Any) -> Table:
    """x, y and any floor: by their titles, or else in that order."""
    titles = PLACE if np.shape(y)[1:] == (len(PLACE),) else POSITION
    return solution.table_of(solution.titled(y, titles), named=place_columns)


def listed(titles: list[str]) -> str:
    if len(titles) > MOST_NAMED:
        titles = [*titles[: MOST_NAMED // 2], f"{len(titles) - MOST_NAMED} more", *titles[-MOST_NAMED // 2 :]]
    return ", ".join(title.strip() for title in titles)


def guess_notes(table: Table, log: Log) -> list[str]:
    """On the columns whose titles do not say whether they are access points."""
    guessed = [one for one in table.columns.values() if one.optional]
    taken = [one.title for one in guessed if one.name in log.scans.access_points]
    dropped = [one.title for one in guessed if one.name not in log.scans.access_points]
    notes = [f"{table.path}: taken for access points, by their numbers: {listed(taken)}"] if taken else []
    if dropped:
        hint = "" if "floor" in log.rows else "; if one numbers the floors, title it floor"
        notes.append(f"{table.path}: ignored, as holding no dBm: {listed(dropped)}{hint}")
    return notes


def read_log(path: Path, train: Log | None = None) -> tuple[Table, Log, list[str]]:
    """A file of test rows for `train`, or else of training rows; and notes on the columns that were guessed."""
    table = solution.read_table(path, [] if train else POSITION, named=partial(columns_for, train=train))
    if all(name.startswith(PREFIX) and not one.optional for name, one in table.columns.items()):
        lines = table.rows.index.union(list(table.empty)).rename("line")  # a row of blanks is then a scan
        table = table._replace(rows=table.rows.reindex(lines), empty=())
    with solution.naming(path):
        log = split(table, train)
    return table._replace(rows=log.rows), log, [] if train else guess_notes(table, log)


def read_truth(path: Path, columns: list[str], count: int) -> pd.DataFrame:
    """Those of an answer's `columns` that the file has, for so many rows."""
    named = partial(place_columns, wanted=columns)
    return solution.read_table(path, POSITION, bare=columns, named=named).as_truth(count).round(6)
