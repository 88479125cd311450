"""Tables of walks, from files or DataFrames. Wi-Fi strengths are kept sparse."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

import solution
from solution import POSITION, READING, Array, Column, InputError, Table
from walking.search.movement import column, previous_rows

PLACE = [*POSITION, "floor"]
NUMBERS = [*PLACE, *READING, "distance", "dx", "dy"]
ALIASES = {"longitude": "x", "latitude": "y"}  # UJIIndoorLoc's names for metres; degrees are refused later
MAC = re.compile(r"(?<![0-9a-f])[0-9a-f]{2}([:-])[0-9a-f]{2}(\1[0-9a-f]{2}){4}(?![0-9a-f])|^[0-9a-f]{12}$")
NUMBERED = re.compile(r"(wap|mac|ap)[_ ]?\d+")
WEAKEST = -100  # dBm; this and less, like 0 and more, stands for unheard


class Log(NamedTuple):
    """Rows of walks, with their scans apart."""

    rows: pd.DataFrame
    strengths: Any  # sparse (rows, access points), in dBm
    access_points: list[str]

    def take(self, keep: Array) -> Log:
        return Log(self.rows[keep], self.strengths[np.flatnonzero(keep)], self.access_points)


def access_point(title: str) -> str:
    """The name of the access point that a column holds, or nothing. An address is a name wherever it stands."""
    text = title.strip("#'\" \t\xa0").lower()
    if address := MAC.search(text):
        return "wifi_" + re.sub("[:-]", "", address[0])
    name, rest = solution.split_title(title)
    if not (name.startswith("wifi_") or NUMBERED.fullmatch(name)):
        return ""
    if re.search(r"%|percent|\bmw\b", rest):
        raise InputError(f"column {title.strip()!r:.40}: strengths must be in dBm; convert them")
    return "wifi_" + name.removeprefix("wifi_") + ("" if "dbm" in rest else rest.strip())


def walk_column(title: str, aliased: bool) -> Column:
    name = solution.split_title(title)[0]
    if aliased and name in ALIASES:
        return Column(ALIASES[name], solution.stated_unit(title, solution.LENGTHS))
    if name == "floor":
        return Column(name)
    known = solution.contest_column(title, [*NUMBERS, "track"])
    return known if known.name else Column(access_point(title))


def heard(strength: Array) -> Array:
    return (strength > WEAKEST) & (strength < 0)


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


def log_of(table: pd.DataFrame | Log) -> Log:
    """A DataFrame with the columns that a file would have."""
    if isinstance(table, Log):
        return table
    if not isinstance(table, pd.DataFrame):
        raise InputError(f"expected a DataFrame, found {type(table).__name__}")
    columns = [walk_column(str(title), aliased="x" not in table) for title in table.columns]
    named = table.set_axis([name for name, _ in columns], axis=1).drop(columns="", errors="ignore")
    if named.columns.has_duplicates:
        raise InputError(f"two columns are named {named.columns[named.columns.duplicated()][0]}; remove one")
    names = [name for name in NUMBERS if name in named]
    points = [name for name, _ in columns if name.startswith("wifi_")]
    numbers = solution.numbers_of(named, names) * [dict(columns)[name] or 1 for name in names]
    rows = pd.DataFrame(numbers, table.index, names)
    if "track" in named:
        rows["track"] = named["track"].to_numpy()
    check_rows(rows, "row")
    strength = solution.numbers_of(named, points)
    return Log(rows, csr_array(np.where(heard(strength), strength, 0).astype(np.float32)), points)


def read_log(path: Path, placed: bool, bare: Sequence[str] = ()) -> tuple[Table, Log]:
    """`placed`: the rows must have positions. Otherwise any positions and floors are ignored."""

    def read(aliased: bool) -> solution.Sheet:
        def column_of(title: str) -> Column:
            ignored = not placed and solution.split_title(title)[0] in PLACE
            return Column("") if ignored else walk_column(title, aliased)

        return solution.read_sheet(path, POSITION if placed else [], column_of, bare)

    with solution.naming(path):
        try:
            sheet = read(aliased=False)
        except InputError as fault:
            try:  # only a file that lacks x and y has its longitude and latitude read
                sheet = read(aliased=True)
            except InputError:
                raise fault from None
        numbers, names = solution.numbers_in(sheet), np.array([name for name, _ in sheet.header.columns])
        if (wifi := np.char.startswith(names, "wifi_")).all():  # then a row of blanks is a scan that heard nothing
            sheet = sheet._replace(lines=np.union1d(sheet.lines, sheet.skipped), skipped=sheet.skipped[:0])
        rows = solution.frame_of(sheet, numbers, [*NUMBERS, "track"])
        check_rows(rows, "line")
    cells = np.flatnonzero(heard(numbers)[sheet.code] & wifi[sheet.column])
    where = np.searchsorted(sheet.lines, sheet.line[cells]), (wifi.cumsum() - 1)[sheet.column[cells]]
    strengths = csr_array((numbers[sheet.code[cells]].astype(np.float32), where), (len(rows), wifi.sum()))
    return solution.table_of(path, sheet, rows), Log(rows, strengths, names[wifi].tolist())
