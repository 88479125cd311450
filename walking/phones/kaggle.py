"""Kaggle's two jobs, a site at a time: a submission, and cross-validation."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import solution
from solution import FOLDS, Array, InputError, Progress, positions_of
from walking.phones.folders import Mapper, Training, find_sites, find_tests, read_features, read_ids, read_site
from walking.phones.sites import SiteModel
from walking.search.moves import offsets_of
from walking.validation import misses

Walls = dict[tuple[str, int], list[Array]]  # by site and floor


class Located(NamedTuple):
    """The answers for all the sites, and the walls of their floors."""

    rows: pd.DataFrame  # site, path, x, y, floor and radius
    walls: Walls


def locate_site(
    files: dict[str, Path], ids: pd.DataFrame, training: Training, notes: list[str], spread: Mapper
) -> pd.DataFrame:
    ids = ids.sort_values(["path", "time"], kind="stable")
    times = {files[str(name)]: rows["time"].to_numpy() for name, rows in ids.groupby("path")}
    read = spread(read_features, times)  # goes on while the model is fitted
    model = SiteModel(*training)
    traces = [trace.asked_at(at) for trace, at in zip(read, times.values(), strict=True)]
    for path, trace in zip(times, traces, strict=True):
        heard = trace.readings["access_point"].cat.categories.isin(model.building.access_points).any()
        if lacks := [
            what for what, has in (("Wi-Fi that training knows", heard), ("sensors", trace.motion)) if not has
        ]:
            notes.append(f"{path}: no {' or '.join(lacks)}; answered from the rest")
        if trace.is_cut():
            notes.append(f"{path}: its records end before its last rows, which are guesses; was the file cut short?")
    return ids.join(model.locate(model.log_of(traces)).set_axis(ids.index))


def submission(folder: Path, ids: pd.DataFrame, notes: list[str], spread: Mapper, progress: Progress) -> Located:
    """An answer for each id, in their order. One site at a time is in memory."""
    files = find_tests(folder, ids["path"].unique())
    parts = [ids[:0].assign(x=0.0, y=0.0, floor=0, radius=0.0, set_aside=False)]
    walls = Walls()
    for site in progress(find_sites(folder, ids["site"].unique())):
        training = read_site(site, notes, spread, progress)
        parts.append(locate_site(files, ids[ids["site"] == site.name], training, notes, spread))
        walls |= {(site.name, level): plan.walls for level, plan in training.plans.items()}
    return Located(pd.concat(parts).sort_index(), walls)


def held_out_misses(training: Training, progress: Progress) -> Iterator[pd.DataFrame]:
    """For each fold, by a model of the others: the errors at each waypoint, indexed by trace."""
    traces = training.traces
    for out in progress(solution.folds(np.arange(len(traces)))):
        model = SiteModel([traces[index] for index in np.flatnonzero(~out)], training.plans)
        held = {index: traces[index] for index in np.flatnonzero(out)}
        log = model.log_of([trace.features for trace in held.values()])
        answer = model.locate(log)
        truth = pd.concat({index: trace.rows() for index, trace in held.items()}).droplevel(1)
        moved = np.diff(positions_of(truth), prepend=np.nan)
        slip = moved - offsets_of(log.rows)
        errors = {
            "whole walks": misses(answer, truth),
            "right floor": answer["floor"].to_numpy() == truth["floor"].to_numpy(),
            "an axis": (abs(slip.real) + abs(slip.imag)) / 2,
            "distance": abs(abs(moved) - log.rows["distance"].to_numpy()),
        }
        yield pd.DataFrame(errors, truth.index, dtype=float)


def cross_validate(folder: Path, notes: list[str], spread: Mapper, progress: Progress) -> pd.DataFrame:
    """Errors at each waypoint, indexed by site and trace, with whole traces held out."""
    sample = folder / "sample_submission.csv"
    found = {}
    for site in progress(find_sites(folder, read_ids(sample, [])["site"].unique() if sample.exists() else None)):
        training = read_site(site, notes, spread, progress)
        if len(training.traces) < FOLDS:
            notes.append(f"{site.name}: under {FOLDS} traces; left out")
        else:
            found[site.name] = pd.concat(held_out_misses(training, progress))
    if not found:
        raise InputError(f"{folder}: five folds need a site with at least 5 traces; add more")
    return pd.concat(found, names=["site", "trace"])
