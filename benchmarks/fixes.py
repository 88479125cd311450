"""What positions that rows bring along are worth."""

import numpy as np
import pandas as pd
from sklearn.neighbors import KNeighborsRegressor

import simulate
from benchmarks import FRESH_SEEDS, load_cases, show
from benchmarks.laws import fixed, mean_miss
from solution import COVERAGE, coordinates, positions_of
from walking import Folder, WalkLocator, misses
from walking.phones import folders

TRAILHEAD = 50  # metres
NOISE = 2  # metres an axis
RAYLEIGH = np.sqrt(-2 * np.log(1 - COVERAGE))  # standard deviations that hold COVERAGE of Gaussian misses in a plane


def trailheads(args):
    """The miss in metres with a fix on each walk's first row: a sound one, and one from another walk."""
    hikes = ((seed, simulate.simulate(seed)[0], simulate.simulate_walks(seed, 50)) for seed in FRESH_SEEDS[:10])
    rows = {}
    for name, train, test in load_cases(args, hikes):
        locator = WalkLocator().fit(train)
        started = fixed(test, TRAILHEAD, ~test["track"].duplicated(), noise=TRAILHEAD / RAYLEIGH)
        wrong, first = started.copy(), started["fix_x"].notna()
        wrong.loc[first, ["fix_x", "fix_y"]] = np.roll(started.loc[first, ["fix_x", "fix_y"]], 1, axis=0)
        rows[name] = {"none": test, "trailhead": started, "wrong": wrong}
        rows[name] = {kind: mean_miss(locator, walks) for kind, walks in rows[name].items()}
    show(rows)


def plain_neighbours(train, test):
    """x and y by 5-NN on each test row's nearest scan; NaN for a row without one."""
    known, asked = (
        pd.DataFrame(log.scans.dbm.toarray(), columns=log.scans.access_points).replace(0, -100) for log in (train, test)
    )
    model = KNeighborsRegressor().fit(known, coordinates(train.scans.along(positions_of(train.rows))))
    found = pd.DataFrame(model.predict(asked.reindex(columns=known.columns, fill_value=-100)), test.scans.row)
    nearest = found.iloc[np.argsort(abs(test.scans.lead))].groupby(level=0).first()
    return nearest.reindex(range(len(test.rows))).set_axis(["x", "y"], axis=1).set_axis(test.rows.index)


def malls(args):
    """Kaggle's error in metres with fixes on every row."""
    rows = {}
    for path in sorted(args.cases.glob("*/truth.csv")):
        folder = Folder(path.with_name("data"), processes=2)
        ((model, log, _),) = folder._test_logs(folder.ids())
        truth = folders.read_truth(path, log.rows)[["x", "y", "floor"]].set_axis(log.rows.index)
        other = plain_neighbours(model.building.train, log)
        fixes = {
            "none": truth,
            "truth and noise": fixed(truth, RAYLEIGH * NOISE, noise=NOISE),
            "and the floor": fixed(truth, RAYLEIGH * NOISE, noise=NOISE).assign(fix_floor=truth["floor"]),
            "5-NN": fixed(other, np.nanquantile(misses(other, truth), COVERAGE)),
        }
        rows[path.parent.name] = {}
        for kind, fix in fixes.items():
            given = log._replace(rows=log.rows.join(fix.filter(like="fix_")))
            rows[path.parent.name][kind] = misses(model.locate(given), truth).mean()
    show(rows)
