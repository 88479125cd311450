"""Folders in the layout of Kaggle's Indoor Location & Navigation, or of Microsoft's public sample."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import solution
from solution import POSITION, Column, InputError, Progress, naming
from walking.indoors.plans import Plan, read_plan
from walking.locator import misses
from walking.phones.malls import Mall, Outing, outing_of
from walking.phones.traces import MAX_TRACE_BYTES, parse_trace

ID = "site_path_timestamp"
Mapper = Callable[..., Iterable[Any]]  # like map, perhaps on several processes
Walls = dict[tuple[str, int], list[solution.Array]]  # by site and floor


class Site(NamedTuple):
    name: str
    traces: dict[str, list[Path]]  # by the name of their floor
    plans: Path  # holds a folder for each floor


def level_of(floor: str) -> int | None:
    """F1 and 1F are 0, B1 and 1B are -1. Kaggle gives other names, such as LM, no number."""
    match = re.fullmatch(r"([FB])(\d+)|(\d+)([FB])", floor.upper())
    if not match:
        return None
    letter, number = match[1] or match[4], int(match[2] or match[3])
    return number - 1 if letter == "F" else -number


def traces_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("*.txt") if not path.name.startswith("."))


def site_at(folder: Path, plans: Path) -> Site:
    floors = sorted(path for path in folder.iterdir() if path.is_dir())
    return Site(folder.name, {on.name: traces_in(on) + traces_in(on / "path_data_files") for on in floors}, plans)


def find_sites(folder: Path, names: Iterable[str] | None) -> list[Site]:
    """The named sites, or else all. A missing site or an oversized trace is refused before any is read."""
    if (folder / "train").is_dir():
        found = {path.name: (path, folder / "metadata" / path.name) for path in (folder / "train").iterdir()}
    else:
        floors = [path for depth in (1, 2, 3) for path in folder.glob("*/" * depth + "path_data_files")]
        found = {path.parents[1].name: (path.parents[1], path.parents[1]) for path in floors}
    found = {name: places for name, places in sorted(found.items()) if places[0].is_dir()}
    if not found:
        raise InputError(f"{folder}: expected train/SITE/FLOOR/*.txt, or SITE/FLOOR/path_data_files; check the path")
    sites = []
    for name in found if names is None else names:
        site = site_at(*found[name]) if name in found else Site(name, {}, folder)
        if any(paths for floor, paths in site.traces.items() if level_of(floor) is not None):
            sites.append(site)
            check_sizes(path for paths in site.traces.values() for path in paths)
        elif names is not None:
            raise InputError(f"{folder}: site {name} has no training traces on floors such as F1 or B1; add them")
    return sites


def check_sizes(paths: Iterable[Path]) -> None:
    for path in paths:
        if path.is_file() and path.stat().st_size > MAX_TRACE_BYTES:
            raise InputError(f"{path}: over the limit of {MAX_TRACE_BYTES // 10**6} MB a trace; split or remove it")


def check_not_an_input(path: Path, folder: Path) -> None:
    real, root = Path(os.path.realpath(path)), folder.resolve()
    inside = real.relative_to(root).parts if real.is_relative_to(root) else ("",)
    if "path_data_files" in inside or inside[:1] in [("train",), ("test",), ("metadata",), ("sample_submission.csv",)]:
        raise InputError(f"{path}: writing it would overwrite or add to the input in {folder}; choose another path")


def read_ids(path: Path, required: list[str]) -> pd.DataFrame:
    """A submission or its sample, with each id split into site, path and time."""

    def column_of(title: str) -> Column:
        name = solution.split_title(title)[0]
        return Column("track" if name == ID else name if name in required else "")

    with naming(path):
        try:
            sheet = solution.read_sheet(path, ["track", *required], column_of)
        except InputError as fault:
            raise InputError(str(fault).replace("naming track", f"naming {ID}")) from None
        table = solution.frame_of(sheet, solution.numbers_in(sheet), ["track", *required]).rename(columns={"track": ID})
        parts = table[ID].astype(object).fillna("").str.extract(r"^([^\W_][\w-]*)_([^\W_][^\W_]*)_(\d{1,15})$")
        if len(lines := table.index[parts[0].isna()]):
            raise InputError(f"line {lines[0]}: {table[ID][lines[0]]!r:.60} is no id; expected SITE_PATH_TIMESTAMP")
    return table.assign(site=parts[0], path=parts[1], time=parts[2].astype(float) / 1000)


def read_outing(path: Path) -> Outing:
    """An empty one if the file cannot be read at all."""
    try:
        return outing_of(parse_trace(path.read_bytes()))
    except (OSError, ValueError):
        return outing_of(parse_trace(b""))


def far_off(outings: list[Outing]) -> list[bool]:
    """Whether each has a waypoint so far from the site's others that it must be garbled."""
    visited = np.concatenate([outing.positions for outing in outings])
    if len(visited) < solution.FEWEST_TO_JUDGE:
        return [False] * len(outings)
    centre = np.median(visited.real) + 1j * np.median(visited.imag)
    limit = 20 * np.quantile(abs(visited - centre), 0.9)
    return [bool((abs(outing.positions - centre) > limit).any()) for outing in outings]


class Training(NamedTuple):
    walks: list[tuple[int, Outing]]  # each with its floor
    plans: dict[int, Plan]


def read_site(site: Site, notes: list[str], spread: Mapper, progress: Progress) -> Training:
    """The site's traces and plans. What has to be left out is added to `notes`."""
    paths, plans = list[tuple[int, Path]](), dict[int, Plan]()
    for floor, traces in site.traces.items():
        if (level := level_of(floor)) is None:
            notes.append(f"{site.name}: floor {floor} has no number; its {len(traces)} trace(s) left out")
        elif traces:
            paths += [(level, path) for path in traces]
            try:
                plans[level] = read_plan(site.plans / floor)
            except InputError as fault:
                notes.append(f"{fault}; waypoints are generated around the known ones")
    read = zip(progress(paths), spread(read_outing, [path for _, path in paths]), strict=True)
    outings, walks = [outing for _, outing in read], []
    for (level, path), outing, astray in zip(paths, outings, far_off(outings), strict=True):
        if len(outing.times) and (outing.motion or len(outing.scan_times)) and not astray:
            walks.append((level, outing))
        else:
            notes.append(f"{path}: damaged, with no readings or no sound waypoints; left out")
    if not walks:
        raise InputError(f"site {site.name}: none of its training traces can be read; check the files")
    return Training(walks, plans)


class Located(NamedTuple):
    """The answers for all the sites, and the walls of their floors."""

    rows: pd.DataFrame  # site, path, x, y, floor and radius
    walls: Walls


def walls_of(site: Site, training: Training) -> Walls:
    return {(site.name, level): plan.walls for level, plan in training.plans.items()}


def locate_site(folder: Path, ids: pd.DataFrame, training: Training, notes: list[str], spread: Mapper) -> Iterator[Any]:
    walks = {
        folder / "test" / f"{name}.txt": rows for name, rows in ids.sort_values("time", kind="stable").groupby("path")
    }
    outings, mall = spread(read_outing, walks), Mall(*training)
    for (path, rows), outing in zip(walks.items(), outings, strict=True):
        outing = outing._replace(times=rows["time"].to_numpy())
        if lacks := [what for what, has in (("Wi-Fi", len(outing.scan_times)), ("sensors", outing.motion)) if not has]:
            notes.append(f"{path}: no {' or '.join(lacks)}; answered from the rest")
        yield rows.join(mall.locate(outing).set_axis(rows.index))


def submission(folder: Path, ids: pd.DataFrame, notes: list[str], spread: Mapper, progress: Progress) -> Located:
    """An answer for each id, in their order. One site at a time is in memory."""
    tests = [folder / "test" / f"{name}.txt" for name in ids["path"].unique()]
    if missing := [path for path in tests if not path.is_file()]:
        raise InputError(f"{missing[0]}: the submission needs this trace ({len(missing)} missing in all); add it")
    check_sizes(tests)
    parts, walls = [ids[:0].assign(x=0.0, y=0.0, floor=0, radius=0.0)], Walls()
    for site in progress(find_sites(folder, ids["site"].unique())):
        training = read_site(site, notes, spread, progress)
        parts += locate_site(folder, ids[ids["site"] == site.name], training, notes, spread)
        walls |= walls_of(site, training)
    return Located(pd.concat(parts).sort_index(), walls)


def held_out_misses(training: Training, progress: Progress) -> Iterator[pd.DataFrame]:
    """For each trace, by a model of the other folds: its errors at each waypoint."""
    walks = training.walks
    for out in progress(solution.folds(np.arange(len(walks)), solution.FOLDS, 0)):
        mall = Mall([walk for walk, held in zip(walks, out, strict=True) if not held], training.plans)
        for level, outing in (walks[index] for index in np.flatnonzero(out)):
            truth = pd.DataFrame({"x": outing.positions.imag, "y": outing.positions.real, "floor": level})
            answer, strides = mall.locate(outing), mall.pedometer.strides(outing.motion, outing.times)
            moved = np.diff(outing.positions, prepend=np.nan)
            slip = moved - strides.offset
            errors = {
                "whole walks": misses(answer, truth),
                "right floor": answer["floor"] == level,
                "an axis": (abs(slip.real) + abs(slip.imag)) / 2,
                "distance": abs(abs(moved) - strides.distance),
            }
            yield pd.DataFrame(errors, dtype=float)


def cross_validate(folder: Path, notes: list[str], spread: Mapper, progress: Progress) -> pd.DataFrame:
    """Errors at each waypoint, indexed by site and trace, with whole traces held out."""
    sample = folder / "sample_submission.csv"
    found = dict[tuple[str, int], pd.DataFrame]()
    for site in progress(find_sites(folder, read_ids(sample, [])["site"].unique() if sample.exists() else None)):
        training = read_site(site, notes, spread, progress)
        if len(training.walks) < solution.FOLDS:
            notes.append(f"{site.name}: under {solution.FOLDS} traces; left out")
        else:
            found |= {(site.name, trace): one for trace, one in enumerate(held_out_misses(training, progress))}
    if not found:
        raise InputError(f"{folder}: five folds need a site with at least 5 traces; add more")
    return pd.concat(found, names=["site", "trace"]).droplevel(2)


def read_truth(path: Path, ids: pd.DataFrame) -> pd.DataFrame:
    """The true floor, x and y of each id."""
    truth = read_ids(path, ["floor", *POSITION]).drop_duplicates(ID).set_index(ID).reindex(ids[ID])
    if len(missing := truth.index[truth[["floor", *POSITION]].isna().any(axis=1)]) or truth.empty:
        raise InputError(f"{path}: no floor, x and y for {missing[0] if len(missing) else 'any id'}; give one for each")
    return truth
