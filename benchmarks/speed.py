"""Whole-process time and memory of each command (Linux)."""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import simulate
import simulate_mall
import solution
import walks
from benchmarks import FRESH_SEEDS, read_case
from benchmarks.laws import finer
from walking import Folder, WalkLocator, cross_validate

SEED = FRESH_SEEDS[0]
MEASURE = """import resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""
PANDAS_ALONE = """import sys, pandas
(pandas.read_csv(sys.argv[1]) * 123.456).to_csv(sys.stdout, sep=" ", header=False, index=False, float_format="%.2f")"""


def timed(name, *command, runs=1):
    """Median wall time, and the peak memory of the largest process. A small go-between keeps ours out of it."""
    line = [sys.executable, "-c", MEASURE, sys.executable, *map(str, command)]
    seconds, memory = zip(*(map(float, subprocess.check_output(line).split()) for _ in range(runs)), strict=True)
    print(f"{name:44}{statistics.median(seconds):7.2f} s{max(memory) / 1024:7.0f} MiB", flush=True)


def single_readings(args):
    pool = pd.read_csv(args.rows) if args.rows else simulate.simulate(SEED, 266_900)[0]
    with tempfile.TemporaryDirectory() as scratch:
        train, test, picture = (Path(scratch, name) for name in ("train.csv", "test.csv", "map.png"))
        commands = {
            "default": [test],
            "--cv": ["--cv"],
            "classic": [test, "--method", "classic"],
            "--radius": [test, "--radius"],
            "--plot": [test, "--plot", picture],
        }
        for rows in (1334, 13_340, 133_400):
            simulate.write_case(
                Path(scratch), *(simulate.simulate(SEED) if rows == 1334 else (pool[:rows], pool[-rows:]))
            )
            for name, options in commands.items():
                if name == "--cv" and rows > 10**5:  # takes minutes
                    continue
                runs = 7 if rows == 1334 else 1
                if args.peer and (name == "default" and rows < 10**5 or name == "--cv" and rows == 1334):
                    timed(f"{rows} rows, {name}, peer", args.peer, train, *options, runs=runs)
                timed(f"{rows} rows, {name}", solution.__file__, train, *options, runs=runs)
        known, readings = simulate.simulate(SEED, readings=10**6)
        fractions = np.random.default_rng(0).random(readings.shape).round(4)
        for name, asked in (("whole", readings), ("fractional", (readings + fractions).round(4))):
            simulate.write_case(Path(scratch), known, asked)
            timed(f"1,000,000 {name} readings", solution.__file__, train, test)
            timed("  pandas reading and writing them", "-c", PANDAS_ALONE, test)


def split_floor(train_walks=100, test_walks=25, corridors=4):
    table = simulate.simulate_floor(SEED, train_walks + test_walks, corridors)
    return table[table["track"] < train_walks], table[table["track"] >= train_walks]


def whole_walks(args):
    train = simulate.simulate(SEED)[0]
    tables = {
        "hikes": (train, simulate.simulate_walks(SEED)),
        "hikes, 10x walks": (train, simulate.simulate_walks(SEED, 1000)),
        "hikes, 10x training rows": (simulate.simulate(SEED, 13_340)[0], simulate.simulate_walks(SEED)),
        "hikes, one walk of 10,000": (train, simulate.simulate_walks(SEED, 1, 10_000)),
        "indoor": split_floor(),
        "indoor, 10x walks": split_floor(test_walks=250),
        "steps": tuple(map(finer, split_floor())),
        "steps, 10x walks": tuple(map(finer, split_floor(test_walks=250))),
        "indoor, 10x training rows": split_floor(1000, corridors=13),
    }
    with tempfile.TemporaryDirectory() as scratch:
        for name, case in tables.items():
            simulate.write_case(Path(scratch), *case)
            timed(
                name,
                walks.__file__,
                Path(scratch, "train.csv"),
                Path(scratch, "test.csv"),
                runs=3 if "," not in name else 1,
            )
        for sites in (1, 10):
            folder = Path(scratch, f"{sites}-sites")
            if args.cases:
                repeat_site(args.cases.resolve(), folder, sites)
            else:
                simulate_mall.write_mall(folder, SEED, sites)
            timed(f"Kaggle's layout, {sites} site(s)", walks.__file__, folder)


def clocked(name, call, runs=1):
    """The least time of a call in this process."""
    seconds = []
    for _ in range(runs):
        started = time.perf_counter()
        call()
        seconds.append(time.perf_counter() - started)
    print(f"{name:44}{min(seconds):9.4f} s", flush=True)


def python_calls(args):
    """Here CASES is one survey's folder, or a folder in Kaggle's layout. Without it, both are simulated."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = args.cases
        if not folder:
            readings = Path(scratch, "readings.csv")
            pd.DataFrame(
                np.random.default_rng(0).uniform(0, 360, (10**6, 2)).round(4), columns=solution.READING
            ).to_csv(readings, index=False)
            clocked("a million readings, pandas.read_csv", lambda: pd.read_csv(readings), runs=5)
            clocked("a million readings, read_table", lambda: solution.read_table(readings, solution.READING), runs=5)
            survey = simulate.simulate_survey(SEED, 900)
            simulate.write_case(folder := Path(scratch), survey[:600], survey[600:])
            simulate_mall.write_mall(folder, SEED)
        if (folder / "train.csv").exists():
            _, train, test = read_case(folder)
            clocked("WalkLocator.fit", lambda: WalkLocator().fit(train))
            locator = WalkLocator().fit(train)
            clocked("predict, one scan", lambda: locator.predict(test[:1]), runs=30)
            clocked(f"predict, {len(test)} scans", lambda: locator.predict(test))
            clocked("cross_validate", lambda: cross_validate(train))
        if (folder / "train").exists():
            for call in (Folder.rows, Folder.submission, Folder.held_out):
                clocked(f"Folder.{call.__name__}", lambda call=call: call(Folder(folder)))


def repeat_site(source, folder, copies):
    """A folder with the one site of `source` under several names. Here CASES is a folder in Kaggle's layout."""
    (site,), (header, *ids) = (
        (source / "train").iterdir(),
        (source / "sample_submission.csv").read_text().splitlines(True),
    )
    for part in ("train", "metadata"):
        (folder / part).mkdir(parents=True)
        for copy in range(copies):
            (folder / part / f"copy{copy}{site.name}").symlink_to(source / part / site.name)
    (folder / "test").symlink_to(source / "test")
    (folder / "sample_submission.csv").write_text(
        header + "".join(f"copy{k}{row}" for k in range(copies) for row in ids)
    )
