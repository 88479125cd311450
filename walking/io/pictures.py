"""Pictures of decoded walks."""

from typing import NamedTuple

import numpy as np
import pandas as pd
lazy from matplotlib.axes import Axes
lazy from matplotlib.collections import EllipseCollection
lazy from matplotlib.figure import Figure
lazy from matplotlib.lines import Line2D
lazy from matplotlib.patches import PathPatch
lazy from matplotlib.path import Path

import solution
from solution import Array, draw_lines, positions_of
from walking.log import floors_of, previous_rows
from walking.phones.folders import Floors

MOST_PANELS = 12
MOST_NAMED = 30  # walks in a panel; more names would hide the walks
COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#6a3d9a", "#8c510a"]


class Panel(NamedTuple):
    """One floor, or the whole map."""

    title: str
    rows: Array  # which answers lie on it
    known: Array  # training positions
    walls: list[Array]


def draw_walks(axes: Axes, answer: pd.DataFrame, rows: Array, unit: float) -> None:
    """Each walk in a colour, with a square at its end and, around that, the circle of its doubt."""
    position, previous = positions_of(answer) / unit, previous_rows(answer)
    walk, joined = pd.factorize(answer["track"])[0], rows & (previous >= 0) & rows[previous]
    ends = rows & ~np.isin(np.arange(len(answer)), previous)
    for index, colour in enumerate(COLOURS):
        mine = walk % len(COLOURS) == index
        steps = np.c_[position[previous], position][mine & joined]
        draw_lines(axes, steps, color=colour, linewidth=1.2, marker=".", markersize=3)
        end, width = solution.coordinates(position[mine & ends]), 2 * answer["radius"].to_numpy()[mine & ends] / unit
        axes.plot(*end.T, "s", color=colour, markersize=4, markeredgewidth=0)
        style = {"facecolors": "none", "edgecolors": colour, "alpha": np.clip(12 / (ends.sum() + 1), 0.08, 0.6)}
        circles = EllipseCollection(width, width, 0, units="xy", offsets=end, offset_transform=axes.transData, **style)
        axes.add_collection(circles, autolim=False)
    for row in np.flatnonzero(ends) if ends.sum() <= MOST_NAMED else []:
        name, place = str(answer["track"].iloc[row])[-8:], (position[row].imag, position[row].real)
        colour = COLOURS[walk[row] % len(COLOURS)]
        axes.annotate(name, place, (4, 4), textcoords="offset points", fontsize=7, color=colour, parse_math=False)


def draw_plan(axes: Axes, walls: list[Array]) -> None:
    """The corridors, shaded. The outlines of shops run the other way round, so they are holes."""
    if walls:
        outline = Path.make_compound_path(*(Path(solution.coordinates(wall), closed=True) for wall in walls))
        axes.add_patch(PathPatch(outline, facecolor="#fdf3d9", edgecolor="0.65", lw=0.5, zorder=0, label="corridors"))


def draw_scans(axes: Axes, position: Array) -> None:
    """Single scans, which have no path to join them."""
    axes.plot(position.imag, position.real, ".", color=COLOURS[0], markersize=4, rasterized=len(position) > 5000)


def walks_figure(answer: pd.DataFrame, truth: Array | None, panels: list[Panel]) -> Figure:
    """`answer` has track, x, y and radius, in the order of time within a walk."""
    position = positions_of(answer)
    in_walks = answer["track"].duplicated().any()
    shown = np.concatenate([position[panels[0].rows], panels[0].known, *panels[0].walls])
    unit, name = (1000, "km") if np.ptp(solution.coordinates(shown), axis=0).max() > 2000 else (1, "m")
    figure, all_axes = solution.new_figure(min(len(panels), MOST_PANELS), shown)
    for axes, panel in zip(all_axes, panels, strict=False):
        axes.plot(*solution.coordinates(panel.known / unit).T, ".", color="0.8", markersize=2, rasterized=True)
        draw_plan(axes, [wall / unit for wall in panel.walls])
        if truth is not None:
            draw_lines(axes, np.c_[position, truth][panel.rows] / unit, color="0.2", linewidth=0.4, alpha=0.5)
            axes.plot(*solution.coordinates(truth[panel.rows] / unit).T, "kx", markersize=3, markeredgewidth=0.5)
        if in_walks:
            draw_walks(axes, answer, panel.rows, unit)
        else:
            draw_scans(axes, position[panel.rows] / unit)
        axes.set_title(panel.title, parse_math=False)
        axes.set(xlabel=f"x ({name})", ylabel=f"y ({name})")
    if len(panels) > MOST_PANELS:
        figure.suptitle(f"The first {MOST_PANELS} of {len(panels)} floors")
    keys = [
        Line2D([], [], color="0.2", marker=".", label="a walk"),
        Line2D([], [], color="0.2", marker="s", linestyle="", label="its end"),
        Line2D([], [], color="0.2", marker="o", linestyle="", fillstyle="none", label="90% circle at its end"),
    ]
    if not in_walks:
        keys = [Line2D([], [], color=COLOURS[0], marker=".", linestyle="", label="answer")]
    if any(len(panel.known) for panel in panels):
        keys.append(Line2D([], [], color="0.8", marker=".", linestyle="", label="training"))
    if truth is not None:
        keys.append(Line2D([], [], color="k", marker="x", linestyle="", label="true position"))
    figure.legend(handles=keys, loc="outside lower center", ncols=len(keys), frameon=False)
    return figure


def table_figure(answer: pd.DataFrame, truth: pd.DataFrame | None, train: pd.DataFrame) -> Figure:
    """The walks over the training positions, with a panel a floor."""
    panels = []
    for level in np.unique(floors := floors_of(train)):
        title = f"Floor {level}" if "floor" in answer else "Answers"
        panels.append(Panel(title, floors_of(answer) == level, positions_of(train)[floors == level], walls=[]))
    return walks_figure(answer, None if truth is None else positions_of(truth), panels)


def folder_figure(rows: pd.DataFrame, truth: pd.DataFrame | None, floors: Floors) -> Figure:
    """The walks over the plans, with a panel for each floor that has any."""
    order = np.argsort(rows["time"].to_numpy(), kind="stable")
    answer, panels = rows.iloc[order].rename(columns={"trace": "track"}), []
    for site, level in sorted(set(zip(rows["site"], rows["floor"], strict=True))):
        here = ((answer["site"] == site) & (answer["floor"] == level)).to_numpy()
        floor = floors[site, level]
        panels.append(Panel(f"{site}, {floor.name}", here, floor.known, floor.walls))
    return walks_figure(answer, None if truth is None else positions_of(truth)[order], panels)
