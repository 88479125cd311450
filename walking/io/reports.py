"""The texts that walks.py prints."""

from __future__ import annotations

import numpy as np
import pandas as pd

import solution
from solution import POSITION, Array, positions_of
from walking.phones.folders import ID
from walking.validation import FLOOR_PENALTY, misses


def set_aside_notes(source: object, answer: pd.DataFrame, walk: Array) -> list[str]:
    """`walk` names or numbers each row's."""
    wrong = pd.unique(walk[answer["set_aside"].to_numpy()])
    if not len(wrong):
        return []
    count = f"{len(wrong)} of {len(pd.unique(walk))} walk(s), first {wrong[0]}"
    return [f"{source}: the moves of {count}, do not fit the readings and were set aside; check their unit and axes"]


def truth_report(answer: pd.DataFrame, truth: pd.DataFrame) -> str:
    miss = abs(positions_of(answer) - positions_of(truth))
    parts = [f"mean distance {miss.mean():.2f} m", f"median {np.median(miss):.2f} m"]
    if "floor" in answer and "floor" in truth:
        parts.append(f"{np.mean(answer['floor'].to_numpy() == truth['floor'].to_numpy()):.1%} on the right floor")
        parts.append(f"{misses(answer, truth).mean():.2f} m with {FLOOR_PENALTY} m a floor missed")
    if "radius" in answer:
        parts.append(f"{np.mean(miss <= answer['radius'].to_numpy()):.1%} inside their circles")
    return ", ".join(parts)


def error_table(errors: pd.DataFrame, heading: str) -> str:
    rows = zip(errors.columns, errors.mean(), errors.sem(), strict=True)
    lines = [f"{name:26}{mean:12.2f} m{standard_error:9.2f} m\n" for name, mean, standard_error in rows]
    return f"{heading:26}{'mean distance':>14}{'std error':>11}\n" + "".join(lines)


def cv_report(errors: pd.DataFrame) -> str:
    text = f"5-fold cross-validation by {errors.index.name}, {len(errors)} {errors.index.name}s.\n\n"
    text += error_table(errors.drop(columns="right floor", errors="ignore"), "method")
    if "right floor" in errors:
        right = errors["right floor"].mean()
        text += f"\n{right:.1%} of rows on the right floor; a floor missed adds {FLOOR_PENALTY} m.\n"
    return text


def site_errors(errors: pd.DataFrame) -> pd.DataFrame:
    """A column a site, and a row a trace."""
    sites = errors[["whole walks"]].groupby(level="site")
    return pd.concat({name: solution.by_group(site.droplevel("site"))["whole walks"] for name, site in sites}, axis=1)


def folder_cv_report(errors: pd.DataFrame) -> str:
    floors = errors["right floor"].groupby(level=["site", "trace"]).first()
    axis, distance = errors[["an axis", "distance"]].mean()
    return (
        f"5-fold cross-validation by trace, {len(floors)} traces. An estimate, not a leaderboard score.\n\n"
        + error_table(site_errors(errors), "site")
        + f"\nmean over all waypoints  {errors['whole walks'].mean():.2f} m, with {FLOOR_PENALTY} m a floor missed\n"
        + f"right floor              {floors.mean():.1%} of traces\n"
        + f"movement error           {axis:.2f} m an axis, {distance:.2f} m in distance\n"
    )


def submission_text(rows: pd.DataFrame, radius: bool) -> str:
    columns = [ID, "floor", *POSITION] + ["radius"] * radius
    return rows[columns].to_csv(index=False, float_format="%.2f", lineterminator="\n")
