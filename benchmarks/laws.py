"""The same walks logged another way, or with more input: neither may make the answers worse."""

import warnings
from unittest.mock import patch

import numpy as np
import pandas as pd

import simulate
from benchmarks import FRESH_SEEDS, load_cases, show
from walking import WalkLocator
from walking.log import PLACE
from walking.scoring import misses
from walking.search import decoder

MOVES = ["dx", "dy", "distance"]


def readings(walks):
    return walks.columns.difference([*PLACE, *MOVES, "track"])


def finer(walks, step=0.7, repeat=False):
    """Each move cut into rows of about `step`. The added rows are blank or `repeat` the last reading.

    The old rows keep their index, and the added ones get negative numbers.
    """
    moves = walks.filter(MOVES)
    length = np.hypot(walks["dx"], walks["dy"]) if "dx" in walks else walks["distance"]
    parts = np.maximum(length.fillna(0) // step, 1).astype(int).to_numpy()
    source = np.repeat(np.arange(len(walks)), parts)
    is_old = np.diff(source, append=-1) != 0
    cut = walks.iloc[source - ~is_old].astype(dict.fromkeys(readings(walks), float)).reset_index(drop=True)
    cut[moves.columns] = moves.div(parts, axis=0).to_numpy()[source]
    if "x" in walks:
        share = 1 - (parts.cumsum()[source] - 1 - np.arange(len(source))) / parts[source]
        ends = walks[["x", "y"]].to_numpy()
        cut[["x", "y"]] = ends[source - 1] + share[:, None] * (ends[source] - ends[source - 1])
    if not repeat:
        cut[readings(walks)] = cut[readings(walks)].where(pd.Series(is_old), axis=0)
    return cut.set_axis(np.where(is_old, walks.index[source], -1 - np.arange(len(cut))))


def standing(walks, rows=4):
    """Each row logged so many times over, without moving. The first of them keeps its index."""
    again = walks.iloc[np.repeat(np.arange(len(walks)), rows)].reset_index(drop=True)
    is_copy = again.index % rows > 0
    again.loc[is_copy, walks.columns.intersection(MOVES)] = 0
    return again.set_axis(np.where(is_copy, -1 - np.arange(len(again)), np.repeat(walks.index, rows)))


def unmoved(walks):
    return walks.drop(columns=MOVES, errors="ignore")


def alone(walks):
    return unmoved(walks).assign(track=np.arange(len(walks)))


def truly_moved(walks):
    moved = walks.groupby("track")[["x", "y"]].diff()
    return unmoved(walks).join(moved.add_prefix("d"))


def fixed(walks, radius, rows=True, noise=0):
    """With the truth, plus so much noise an axis, as a fix on those rows."""
    off = np.random.default_rng(0).normal(0, noise, (2, len(walks)))
    fix_x, fix_y = (np.where(rows, walks[axis] + by, np.nan) for axis, by in zip("xy", off, strict=True))
    return walks.join(pd.DataFrame({"fix_x": fix_x, "fix_y": fix_y, "fix_radius": radius}, walks.index))


def mirrored(walks):
    return walks.assign(y=-walks["y"])


def mean_miss(locator, test, rows=None):
    """Over the `rows` of that index, or else all that were not added."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        answer = locator.predict(test.drop(columns=PLACE, errors="ignore"))
    miss = pd.Series(misses(answer, test), test.index)
    return miss[test.index >= 0].mean() if rows is None else miss[rows].mean()


def ratios(train, test):
    """The miss after a change, over that before. Rows without a reading are left out when readings stand alone."""
    locator = WalkLocator().fit(train)
    whole, free = mean_miss(locator, test), mean_miss(locator, unmoved(test))
    heard = test[test[readings(test)].notna().any(axis=1)]
    single = mean_miss(locator, alone(heard))
    found = {
        "standing": mean_miss(locator, standing(test)) / whole,
        "one name": mean_miss(locator, test.assign(track=0)) / whole,
        "mirrored": mean_miss(WalkLocator().fit(mirrored(train)), mirrored(test)) / whole,
        "walk/alone": mean_miss(locator, unmoved(test), heard.index) / single,
        "track/none": single
        / mean_miss(WalkLocator().fit(unmoved(train).drop(columns="track", errors="ignore")), alone(heard)),
    }
    with patch.multiple(decoder, NARROWEST_BEAM=1000, WIDEST_BEAM=6000):
        found["wide beam"] = mean_miss(locator, test) / whole
    if test.filter(MOVES).notna().any(axis=None):
        step = 0.7 if "dx" in test else 10
        found["cut, blank"] = mean_miss(locator, finer(test, step)) / whole
        found["cut, repeated"] = mean_miss(locator, finer(test, step, repeat=True)) / whole
        found["moves/none"] = whole / free
        found["true/ours"] = (
            mean_miss(WalkLocator().fit(truly_moved(train) if "dx" in train else train), truly_moved(test)) / whole
        )
    return found


def table(args):
    """Each law as a ratio of mean misses, which should be about 1 or under."""
    floors = ((seed, simulate.simulate_floor(seed, 80)) for seed in FRESH_SEEDS[:6])
    cases = load_cases(args, ((seed, walks[:400], walks[400:]) for seed, walks in floors))
    show({name: ratios(train, test) for name, train, test in cases if (args.only or "") in str(name)})
