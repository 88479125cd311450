"""The files of a folder in the layout of Kaggle's Indoor Location & Navigation, or of Microsoft's public sample."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import solution
from solution import FEWEST_TO_JUDGE, Array, InputError, Progress
from walking.indoors.fitting import fitted
from walking.indoors.plans import Plan, read_plan
from walking.log import PLACE
from walking.phones.features import TraceFeatures, features_of
from walking.phones.sites import Surveyed
from walking.phones.traces import MAX_TRACE_BYTES, Trace, parse_trace

ID = "site_path_timestamp"
ID_PARTS = r"^([^\W_][\w-]*)_([^\W_][^\W_]*)_(\d{1,15})$"  # no dots or slashes: the parts name files
GARBLED = 20  # times as far from the site's middle as nine waypoints in ten
type Mapper = Callable[..., Iterable[Any]]  # like map, perhaps on several processes


class Site(NamedTuple):
    name: str
    traces: dict[str, list[Path]]  # by the name of their floor
    plans: Path  # holds a folder for each floor

    def floors(self) -> dict[int, str]:
        """The names of those that have a number and traces."""
        return {level: name for name, paths in self.traces.items() if paths and (level := level_of(name)) is not None}


class Floor(NamedTuple):
    """What pictures need of one."""

    name: str  # of its folder
    walls: list[Array]
    known: Array  # the training waypoints


type Floors = dict[tuple[str, int], Floor]  # by site and number


def level_of(floor: str) -> int | None:
    """F1 and 1F are 0, B1 and 1B are -1. Kaggle gives other names, such as LM, no number."""
    match = re.fullmatch(r"([FB])(\d+)|(\d+)([FB])", floor.upper())
    if not match:
        return None
    letter, number = match[1] or match[4], int(match[2] or match[3])
    return number - 1 if letter == "F" else -number


def traces_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("*.[tT][xX][tT]") if not path.name.startswith("."))


def find_tests(folder: Path, names: Iterable[str]) -> dict[str, Path]:
    """The file of each. One that is missing or oversized is refused before any is read."""
    found = {path.stem: path for path in traces_in(folder / "test")}
    if missing := [name for name in names if name not in found]:
        path = folder / "test" / f"{missing[0]}.txt"
        raise InputError(f"{path}: the submission needs this trace ({len(missing)} missing in all); add it")
    check_sizes(found[name] for name in names)
    return found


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


def read_ids(path: Path, numbers: list[str]) -> pd.DataFrame:
    """A submission or its sample, with each id split into site, trace and time."""
    table = solution.read_table(path, [ID, *numbers], text=ID).rows
    parts = table[ID].astype(object).fillna("").str.extract(ID_PARTS)
    if len(lines := table.index[parts[0].isna()]):
        raise InputError(f"{path}: line {lines[0]}: {table[ID][lines[0]]!r:.60} is no id; expected SITE_PATH_TIMESTAMP")
    return table.assign(site=parts[0], trace=parts[1], time=parts[2].astype(float) / 1000)


def read_truth(path: Path, ids: pd.DataFrame) -> pd.DataFrame:
    """The true x, y and floor of each id."""
    truth = read_ids(path, PLACE).drop_duplicates(ID).set_index(ID).reindex(ids[ID])
    missing = truth.index[truth[PLACE].isna().any(axis=1)]
    if len(missing) or truth.empty:
        raise InputError(f"{path}: no floor, x and y for {missing[0] if len(missing) else 'any id'}; give one for each")
    return truth


def read_trace(path: str | Path) -> Trace:
    """A trace's waypoints, raw sensors and Wi-Fi readings."""
    with solution.naming(path):
        return parse_trace(Path(path).read_bytes())


def read_features(path: Path) -> TraceFeatures:
    """Empty ones if the file cannot be read at all."""
    try:
        return features_of(read_trace(path))
    except ValueError:
        return features_of(parse_trace(b""))


def garbled(traces: list[TraceFeatures]) -> list[bool]:
    """Whether each has a waypoint too far from the site's others to be true."""
    visited = np.concatenate([trace.positions for trace in traces])
    if len(visited) < FEWEST_TO_JUDGE:
        return [False] * len(traces)
    centre = np.median(visited.real) + 1j * np.median(visited.imag)
    limit = GARBLED * np.quantile(abs(visited - centre), 0.9)
    return [bool((abs(trace.positions - centre) > limit).any()) for trace in traces]


class Training(NamedTuple):
    traces: list[Surveyed]
    plans: dict[int, Plan]

    def floors(self, site: Site) -> Floors:
        found = {}
        for level, name in site.floors().items():
            known = np.concatenate([[], *(one.features.positions for one in self.traces if one.floor == level)])
            found[site.name, level] = Floor(name, self.plans[level].walls if level in self.plans else [], known)
        return found


def sound_traces(levels: dict[Path, int], read: list[TraceFeatures], notes: list[str]) -> list[Surveyed]:
    """Each once, and without those that are damaged."""
    traces: dict[bytes, Surveyed] = {}
    for path, trace, astray in zip(levels, read, garbled(read), strict=True):
        if astray or not len(trace.times) or not (trace.motion or len(trace.scan_times)):
            notes.append(f"{path}: damaged, with no readings or no sound waypoints; left out")
        elif (key := trace.times.tobytes() + trace.positions.tobytes()) in traces:
            notes.append(f"{path}: the same walk as {traces[key].path.name}; counted once")
        else:
            traces[key] = Surveyed(path, levels[path], trace)
    return list(traces.values())


def floor_plan(folder: Path, traces: list[TraceFeatures]) -> tuple[Plan | None, str]:
    """And what was wrong with it, if anything."""
    try:
        return fitted(read_plan(folder), np.concatenate([trace.positions for trace in traces]))
    except InputError as fault:
        return None, f"{fault}; waypoints are generated around the known ones"


def read_site(site: Site, notes: list[str], spread: Mapper, progress: Progress) -> Training:
    """The site's traces and plans. What has to be left out or mended is added to `notes`, once for all its floors."""
    levels: dict[Path, int] = {}
    floors_with: dict[str, list[str]] = defaultdict(list)
    for floor, paths in site.traces.items():
        level = level_of(floor)
        if level is None:
            floors_with["no number in the name; the traces are left out"].append(floor)
        elif not paths:
            floors_with["no traces named *.txt, so no answer lies there"].append(floor)
        else:
            levels |= dict.fromkeys(paths, level)
    read = [trace for _, trace in zip(progress(list(levels)), spread(read_features, levels), strict=True)]
    traces = sound_traces(levels, read, notes)
    if not traces:
        raise InputError(f"site {site.name}: none of its training traces can be read; check the files")
    plans = {}
    for level, floor in site.floors().items():
        here = [trace.features for trace in traces if trace.floor == level]
        if not any(len(trace.scan_times) for trace in here):
            floors_with["no Wi-Fi in the training traces, so walks there may be lost"].append(floor)
        plan, fault = floor_plan(site.plans / floor, here) if here else (None, "")
        if plan:
            plans[level] = plan
        if fault:
            floors_with[fault].append(floor)
    notes += [f"{site.name}, floor {', '.join(floors)}: {fault}" for fault, floors in floors_with.items()]
    return Training(traces, plans)
