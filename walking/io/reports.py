"""The texts that walks.py prints."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

import solution
from solution import positions_of
from walking.scoring import FLOOR_PENALTY, PERCENTILES, WHOLE, misses, percentiles


def truth_report(answer: pd.DataFrame, truth: pd.DataFrame) -> str:
    miss = abs(positions_of(answer) - positions_of(truth))
    median, upper, tail = percentiles(misses(answer, truth)).values()
    parts = [f"mean distance {miss.mean():.2f} m", f"median {median:.2f} m"]
    parts += [f"75th percentile {upper:.2f} m", f"95th {tail:.2f} m"]
    if "floor" in answer and "floor" in truth:
        parts.append(f"{np.mean(answer['floor'].to_numpy() == truth['floor'].to_numpy()):.1%} on the right floor")
        parts.append(f"{misses(answer, truth).mean():.2f} m with {FLOOR_PENALTY} m a floor missed")
    if "radius" in answer:
        parts.append(f"{np.mean(miss <= answer['radius'].to_numpy()):.1%} inside their circles")
    return ", ".join(parts)


def search_notes(source: object, answer: pd.DataFrame, names: pd.Series[Any]) -> list[str]:
    """On the moves and fixes that were not believed. `names` are those of each row's walk."""
    notes = []
    if len(wrong := names[answer["set_aside"].to_numpy(bool)].unique()):
        count = f"{len(wrong)} of {names.nunique()} walk(s), first {wrong[0]}"
        cure = "check their unit and axes"
        notes.append(f"{source}: the moves of {count}, do not fit the readings and were set aside; {cure}")
    if len(astray := names[answer["fix_off_map"].to_numpy(bool)]):
        count = f"{len(astray)} fix(es), first in walk {astray.iloc[0]}"
        notes.append(f"{source}: {count}, lie far off the map and were ignored; check their unit and axes")
    return notes


def figures_table(heading: str, results: Mapping[str, pd.DataFrame]) -> str:
    """A line for each set of `scored` rows. The standard error is over the groups in their index."""
    has_floors = any("right floor" in rows for rows in results.values())
    width = max(map(len, [heading, *results])) + 2
    titles = "".join(f"{title:>12}" for title in ["mean", "std error", *PERCENTILES])
    lines = [f"{heading:{width}}{titles}" + "  right floor" * has_floors]
    for name, rows in results.items():
        error: Any = solution.by_group(rows[["miss"]])["miss"].sem()
        figures = [rows["miss"].mean(), error, *percentiles(rows["miss"].to_numpy()).values()]
        floors = f"{rows['right floor'].mean():13.1%}" if has_floors else ""
        lines.append(f"{name:{width}}" + "".join(f"{figure:10.2f} m" for figure in figures) + floors)
    return "\n".join(lines) + "\n"


def cv_report(methods: Mapping[str, pd.DataFrame]) -> str:
    rows = next(iter(methods.values()))
    plural = f"{rows.index.name}s".replace("chs", "ches")
    text = f"5-fold cross-validation by {rows.index.name}, {rows.index.nunique()} {plural}.\n\n"
    text += figures_table("method", methods)
    if "right floor" in rows:
        text += (
            f"\nBeside the share of rows on the right floor, a floor missed adds {FLOOR_PENALTY} m to every figure.\n"
        )
    return text


def leading(held: pd.DataFrame) -> pd.DataFrame:
    """The rows of the traces that are as long as the test's, or all if there is no such trace."""
    return held[held["long"]] if held["long"].any() else held


def by_site(held: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """A folder's held-out rows as `scored` ones, for each site and for all together."""
    rows = held.assign(**{"right floor": held["floor"] == held["true_floor"]}).set_index("file")
    sites = {str(name): site for name, site in rows.groupby("site")}
    return sites | {"all sites": rows} if len(sites) > 1 else sites


def worst_traces(held: pd.DataFrame, count: int) -> pd.Series[float]:
    """Their files, and their shares of all the error."""
    totals = held.groupby("file")["miss"].sum()
    return totals.nlargest(count) / (totals.sum() or 1)


def folder_cv_report(held: pd.DataFrame, shortest: int, worst: int) -> str:
    text = f"5-fold cross-validation of {WHOLE} by trace, {held['file'].nunique()} traces.\n"
    text += f"An estimate, not a leaderboard score. A floor missed adds {FLOOR_PENALTY} m to every figure.\n"
    kinds = {True: f"with {shortest} waypoints or more, like the test's", False: "shorter, unlike the test's"}
    for is_long, kind in kinds.items():
        if len(rows := held[held["long"] == is_long]):
            text += f"\n{rows['file'].nunique()} traces {kind}:\n" + figures_table("site", by_site(rows))

    lead = leading(held)
    text += f"\nThe worst of the first {lead['file'].nunique()}, with their shares of the error:\n"
    for file, share in worst_traces(lead, worst).items():
        miss = lead.loc[lead["file"] == file, "miss"]
        text += f"{share:6.0%}  {file}  ({miss.mean():.2f} m over {len(miss)} waypoints)\n"

    moved = lead.groupby("file")[["true_x", "true_y"]].diff()
    axis = abs(moved - lead[["dx", "dy"]].to_numpy()).mean().mean()
    distance = abs(np.hypot(moved["true_x"], moved["true_y"]) - lead["distance"]).mean()
    return text + f"\nThe moves of those traces err by {axis:.2f} m an axis, and {distance:.2f} m in distance.\n"


def submission_text(rows: pd.DataFrame) -> str:
    return rows.to_csv(index=False, float_format="%.2f", lineterminator="\n")
