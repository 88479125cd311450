"""Pictures of cross-validation: how the misses are spread, and the worst traces close up."""

from collections import Counter
from collections.abc import Mapping
from itertools import cycle

import numpy as np
import pandas as pd
lazy from matplotlib.axes import Axes
lazy from matplotlib.figure import Figure

from solution import coordinates, positions_of
from walking.io.pictures import COLOURS, draw_plan
from walking.io.reports import by_site, leading, worst_traces
from walking.phones.folders import Floor, Floors
from walking.scoring import ALONE, WHOLE
from walking.search.moves import offsets_of

SHARES = np.linspace(0, 1, 401)  # at which a curve is drawn
WIDE_RANGE = 30  # times the least median, beyond which misses need a logarithmic axis
MARGIN = 8  # metres of plan around a trace


def draw_distribution(axes: Axes, results: Mapping[str, pd.DataFrame]) -> None:
    """The cumulative distribution of each set of `scored` rows."""
    curves = {name: np.quantile(rows["miss"], SHARES) for name, rows in results.items()}
    styles = ((dashes, colour) for dashes in cycle(["-", "--", ":", "-."]) for colour in COLOURS)
    for (name, miss), (dashes, colour) in zip(curves.items(), styles, strict=False):
        axes.plot(miss, 100 * SHARES, dashes, color=colour, label=f"{name}: mean {results[name]['miss'].mean():.2f} m")
    least = max(min(np.median(miss) for miss in curves.values()), 1)
    most = max(1, *(np.quantile(miss, 0.98) for miss in curves.values()))
    if most > WIDE_RANGE * least:
        axes.set_xscale("symlog", linthresh=10 ** np.floor(np.log10(least)))
        axes.xaxis.set_major_formatter("{x:g}")
    axes.set(xlim=(0, most), ylim=(0, 100), xlabel="miss (m)", ylabel="rows that miss by no more (%)")
    axes.set_yticks([0, 25, 50, 75, 95, 100])
    axes.grid(alpha=0.3)
    legend = axes.legend(loc="lower right", fontsize=9 if len(curves) < 8 else 6, ncols=1 + len(curves) // 13)
    for label in legend.get_texts():
        label.set_parse_math(False)


def distribution_figure(results: Mapping[str, pd.DataFrame]) -> Figure:
    figure = Figure(figsize=(7.5, 5), layout="constrained")
    draw_distribution(figure.add_subplot(title="Cross-validation"), results)
    return figure


def draw_trace(axes: Axes, rows: pd.DataFrame, floor: Floor) -> None:
    truth = rows["true_y"].to_numpy() + 1j * rows["true_x"].to_numpy()
    paths = {
        "true path (square: start)": (truth, "k", "-o"),
        WHOLE: (positions_of(rows), COLOURS[0], "-o"),
        "sensors alone, from the true start": (truth[0] + np.nan_to_num(offsets_of(rows)).cumsum(), COLOURS[1], "--."),
        f"{ALONE} (Wi-Fi)": (rows["wifi_y"].to_numpy() + 1j * rows["wifi_x"].to_numpy(), COLOURS[2], ":^"),
    }
    for label, (path, colour, style) in paths.items():
        axes.plot(path.imag, path.real, style, color=colour, label=label, markersize=4, linewidth=1.2)
    axes.plot(truth[0].imag, truth[0].real, "ks", markersize=9, fillstyle="none")
    visits = Counter(floor.known.tolist()) - Counter(truth.tolist())  # a held-out trace's own are unknown to its model
    known = np.array(list(visits), complex)
    axes.plot(known.imag, known.real, "+", color="0.45", markersize=5, zorder=1, label="waypoints of other traces")
    draw_plan(axes, floor.walls)
    # A stray scan must not shrink the trace to a dot, so Wi-Fi has no say in the view.
    shown = coordinates(np.concatenate([path for path, _, _ in list(paths.values())[:-1]]))
    x, y = (shown.min(axis=0) + shown.max(axis=0)) / 2
    half = np.ptp(shown, axis=0).max() / 2 + MARGIN
    axes.set(xlim=(x - half, x + half), ylim=(y - half, y + half), aspect="equal", xlabel="x (m)", ylabel="y (m)")


def folder_cv_figure(held: pd.DataFrame, floors: Floors, count: int) -> Figure:
    """The distribution for each site, and below it the worst traces over the plans of their true floors."""
    lead = leading(held)
    worst = worst_traces(lead, count)
    figure = Figure(figsize=(13, 9), layout="constrained")
    grid = figure.add_gridspec(2, len(worst), height_ratios=[4, 5])
    which = "as long as the test's" if held["long"].any() else "all shorter than the test's"
    draw_distribution(
        figure.add_subplot(grid[0, :], title=f"{WHOLE.capitalize()}: held-out traces, {which}"), by_site(lead)
    )
    for index, (file, share) in enumerate(worst.items()):
        rows = lead[lead["file"] == file]
        site, trace, true_floor, floor = rows[["site", "trace", "true_floor", "floor"]].iloc[0]
        axes = figure.add_subplot(grid[1, index])
        draw_trace(axes, rows, floors[site, true_floor])
        title = f"{trace}: {share:.0%} of the error\n{site}, {floors[site, true_floor].name}"
        if floor != true_floor:
            title += f" (we say {floors[site, floor].name})"
        axes.set_title(title, fontsize=10, parse_math=False)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=6, frameon=False)
    return figure
