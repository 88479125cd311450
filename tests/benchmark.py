"""Accuracy, ablations, time and memory. Figures in docs/ come from here.

A CASES folder holds one folder a case, each with train.csv, test.csv and truth.csv.
Without one, fresh worlds are simulated.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.multioutput import MultiOutputRegressor

ROOT = Path(__file__).resolve().parents[1]
sys.path[:0] = [str(ROOT), str(ROOT / "data")]

import simulate  # noqa: E402
import solution  # noqa: E402
import walks  # noqa: E402
from solution import POSITION, READING, Locator, positions_of  # noqa: E402

FRESH_SEEDS = range(100, 116)


def load_cases(args, simulated):
    """(name, train, test with its true positions) for each case."""
    cases = simulated
    if args.cases:
        cases = (
            (path.parent.name, pd.read_csv(path), pd.read_csv(path.with_name("test.csv")).join(truth))
            for path in sorted(args.cases.glob("*/train.csv"))
            for truth in [pd.read_csv(path.with_name("truth.csv"))]
        )
    return [
        (name, train.sample(args.thin, random_state=0) if args.thin else train, test) for name, train, test in cases
    ]


def worlds():
    return ((f"seed-{seed}", *simulate.simulate(seed, steady=seed % 2)) for seed in FRESH_SEEDS)


def split_floor(seed, train_walks=100, test_walks=25, corridors=4):
    table = simulate.simulate_floor(seed, train_walks + test_walks, corridors)
    return table[table["track"] < train_walks], table[table["track"] >= train_walks]


def misses(answer, test):
    return abs(positions_of(answer) - positions_of(test))


def area(method, train, test):
    return np.pi * np.mean(misses(Locator(method).fit(train).predict(test[READING]), test) ** 2)


def tuned_area(model, grid, train, test):
    """A scikit-learn model, tuned by cross-validation, that sees the bearing both axially and in full."""

    def features(table):
        angles = np.radians(table[["direction"]].to_numpy()) * [1, 2]
        return np.c_[table["elevation"], np.cos(angles), np.sin(angles)]

    search = GridSearchCV(model, grid, scoring="neg_mean_squared_error", cv=KFold(5), n_jobs=-1)
    answer = search.fit(features(train), train[POSITION]).predict(features(test))
    return np.pi * np.mean(misses(pd.DataFrame(answer, columns=POSITION), test) ** 2)


def show(rows):
    table = pd.DataFrame(rows).T
    print(pd.concat([table, table.agg(["mean", "min", "max"])]).round(3).to_string())


def accuracy(args):
    """Error over the classic method's, and how often the search circles hold the hiker."""
    forest = (
        RandomForestRegressor(200, random_state=0),
        {"min_samples_leaf": [2, 5, 10, 20], "max_features": [0.5, 1.0]},
    )
    boosting = (
        MultiOutputRegressor(HistGradientBoostingRegressor(learning_rate=0.05, random_state=0)),
        {"estimator__max_iter": [40, 100, 250], "estimator__max_leaf_nodes": [6, 16]},
    )
    rows = {}
    for name, train, test in load_cases(args, worlds()):
        answer = Locator().fit(train).predict(test[READING], radius=True)
        miss = misses(answer, test)
        inside, classic = np.mean(miss <= answer["radius"]), area("classic", train, test)
        neighbours = solution.rival_answers(train, test)["kNN, k = 20"]
        rows[name] = {
            "learned": np.pi * np.mean(miss**2) / classic,
            "kNN 20": solution.search_area(neighbours, positions_of(test)).mean() / classic,
            "forest": tuned_area(*forest, train, test) / classic,
            "boosting": tuned_area(*boosting, train, test) / classic,
            "inside": inside,
            "radius / fixed": answer["radius"].mean() / np.quantile(miss, inside),
        }
    show(rows)


def without_features(*columns):
    def masked(near, features=solution.traffic_features):
        values = features(near)
        values[..., columns] = 0
        return values

    return patch.object(solution, "traffic_features", masked)


def straight_height(survey, near, *shape, kriged=solution.trail_height):
    ends = survey.elevation[near.middle(near.point, 1)]
    return kriged(survey, near, *shape)._replace(mean=ends[:, :1] + near.share * np.diff(ends))


def chord_bearing(survey, near, *shape, kriged=solution.trail_bearing):
    chord = np.angle(np.diff(survey.position[near.middle(near.point, 1)]))
    return kriged(survey, near, *shape)._replace(mean=chord + 0 * near.share)


def ablation(args):
    """Mean error over the classic method's, with one part of the learned map taken out."""
    changes = {
        "nothing": nullcontext(),
        "compass in linking": patch.object(solution, "SIDESTEP_COST", 0),
        "separate layers": patch.object(solution, "LAYER_GAP", np.inf),
        "curved height": patch.object(solution, "trail_height", straight_height),
        "curved bearing": patch.object(solution, "trail_bearing", chord_bearing),
        "learned shape": patch.object(solution, "minimise", lambda loss, start: start),
        "local noise": patch.object(solution.Estimate, "widened", lambda self, noise, trust: self.variance * noise),
        "stray compass": patch.object(solution, "STRAY_COMPASS", 0),
        "traffic level": without_features(1, 2),
        "doubt of long links": without_features(3),
        "one-way traffic": without_features(4),
        "steady-rate gaps": without_features(5, 6, 7),
    }
    cases = [(train, test, area("classic", train, test)) for _, train, test in load_cases(args, worlds())]
    for name, change in changes.items():
        with change:
            print(f"without {name:22}{np.mean([area('learned', *case) / base for *case, base in cases]):.3f}")


def walk_ablation(args):
    """Mean distance in metres, with one part of walks.py taken out."""
    hikes = ((seed, simulate.simulate(seed)[0], simulate.simulate_walks(seed)) for seed in FRESH_SEEDS[:5])
    cases = load_cases(args, hikes)

    def report(name, change=None, edit=lambda test: test):
        with change or nullcontext():
            errors = [misses(walks.locate(train, edit(test).drop(columns=POSITION)), test) for _, train, test in cases]
        print(f"without {name:22}{np.mean([error.mean() for error in errors]):9.2f} m")

    setting = partial(patch.object, walks)
    report("nothing")
    report("walks", edit=lambda test: test.assign(track=range(len(test))))
    report("movement columns", edit=lambda test: test.drop(columns=["dx", "dy", "distance"], errors="ignore"))
    means = setting("geometric_medians", lambda at, chances: [at[beam] @ chance for beam, chance in chances])
    report("geometric median", means)
    if walks.wifi_columns(cases[0][1]):
        report("generated waypoints", setting("generated_waypoints", lambda known: (known[:0], np.zeros(0))))
        report("stale scans", setting("STALE", 1))
        report("learned gait", setting("learn_gait", lambda train: walks.Gait()))
    else:
        report("way of travel", setting("BACKWARD", 1))
        report("finer sites", setting("SITES_PER_LINK", 4))


def growth(args):
    """Error at 1, 10 and 100 times contest size, and what rounding readings to a grid costs."""
    pool = pd.read_csv(args.rows) if args.rows else simulate.simulate(100, 150_000)[0]
    test = pool[-13_340:]
    for rows in (1334, 13_340, 133_400):
        print(f"{rows:7} training rows: error {area('learned', pool[:rows], test):.3e}")
    test = test + np.random.default_rng(0).uniform(-0.5, 0.5, test.shape) * test.columns.isin(READING)
    rounded = area("learned", pool[:1334], test)
    with patch.object(solution, "EXACT_READINGS", np.inf):
        print(f"rounding changes the error by {rounded / area('learned', pool[:1334], test) - 1:+.3%}")


MEASURE = """import resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""
PANDAS_ALONE = """import sys, pandas
(pandas.read_csv(sys.argv[1]) * 123.456).to_csv(sys.stdout, sep=" ", header=False, index=False, float_format="%.2f")"""


def timed(name, *command, runs=3):
    """Median wall time and peak memory (Linux). A small go-between keeps our own memory out of the peak."""
    line = [sys.executable, "-c", MEASURE, sys.executable, *map(str, command)]
    seconds, memory = zip(*(map(float, subprocess.check_output(line).split()) for _ in range(runs)), strict=True)
    print(f"{name:44}{statistics.median(seconds):7.2f} s{max(memory) / 1024:7.0f} MiB", flush=True)


def speed(args):
    """Whole-process time and memory of each command."""
    pool = pd.read_csv(args.rows) if args.rows else simulate.simulate(100, 266_900)[0]
    solver, walker = ROOT / "solution.py", ROOT / "walks.py"
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        files = folder / "train.csv", folder / "test.csv"
        for scale in (1, 10, 100):
            rows = 1334 * scale
            simulate.write_case(folder, *(simulate.simulate(100) if scale == 1 else (pool[:rows], pool[-rows:])))
            run = partial(timed, runs=7 if scale == 1 else 1)
            if args.peer and scale < 100:
                run(f"{scale}x peer", args.peer, *files)
            for options in ([], ["--method", "classic"], ["--radius"], ["--plot", folder / "map.png"]):
                run(
                    f"{scale}x {' '.join(word for word in options if isinstance(word, str)) or 'default'}",
                    solver,
                    *files,
                    *options,
                )
            run(f"{scale}x --cv", solver, files[0], "--cv")
        train, test = simulate.simulate(100, readings=10**6)
        fractions = np.random.default_rng(0).random(test.shape).round(4)
        for name, readings in (("whole", test), ("fractional", (test + fractions).round(4))):
            simulate.write_case(folder, train, readings)
            timed(f"1,000,000 {name} readings", solver, *files)
            timed("  pandas reading and writing them", "-c", PANDAS_ALONE, files[1])
        wide = pd.concat(
            [train.assign(x=train["x"] + 2e5 * k, elevation=train["elevation"] + 40 * k) for k in range(10)]
        )
        for name, case in {
            "hikes": (train, simulate.simulate_walks(100)),
            "hikes, 10x walks": (train, simulate.simulate_walks(100, 1000)),
            "hikes, 10x waypoints": (wide, simulate.simulate_walks(100)),
            "hikes, one walk of 10,000": (train, simulate.simulate_walks(100, 1, 10_000)),
            "indoor": split_floor(100),
            "indoor, 10x walks": split_floor(100, test_walks=250),
            "indoor, 10x waypoints": split_floor(100, 1000, corridors=13),
        }.items():
            simulate.write_case(folder, *case)
            timed(f"walks.py {name}", walker, *files)


if __name__ == "__main__":
    jobs = {"accuracy": accuracy, "ablation": ablation, "growth": growth, "speed": speed, "walks": walk_ablation}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=jobs)
    parser.add_argument("cases", type=Path, nargs="?", metavar="CASES")
    parser.add_argument("--thin", type=int, metavar="N", help="train on N rows drawn at random")
    parser.add_argument("--rows", type=Path, help="growth, speed: a CSV file of 150,000 or more shuffled rows")
    parser.add_argument("--peer", type=Path, help="speed: a script to time beside ours")
    arguments = parser.parse_args()
    jobs[arguments.job](arguments)
