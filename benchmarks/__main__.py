"""Accuracy, ablations, time and memory. The figures in docs/ come from here.

A CASES folder holds one folder a case, each with train.csv, test.csv and truth.csv; for `malls`,
with data/ in Kaggle's layout and truth.csv. Without one, fresh cases are simulated.
"""

import argparse
import sys
from pathlib import Path

from threadpoolctl import threadpool_limits

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "data"))  # for the simulators

from benchmarks import fixes, guards, laws, readings, speed, walks  # noqa: E402

JOBS = {
    "accuracy": readings.accuracy,
    "tutorial": readings.tutorial,
    "regret": readings.regret,
    "ablation": readings.ablation,
    "growth": readings.growth,
    "guards": guards.rates,
    "drifts": guards.drifts,
    "walks": walks.ablation,
    "laws": laws.table,
    "trailheads": fixes.trailheads,
    "mall-fixes": fixes.malls,
    "rivals": walks.rivals,
    "surveys": walks.surveys,
    "malls": walks.malls,
    "speed": speed.single_readings,
    "call-speed": speed.python_calls,
    "walk-speed": speed.whole_walks,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=JOBS)
    parser.add_argument("cases", type=Path, nargs="?", metavar="CASES")
    parser.add_argument("--steady", action="store_true", help="simulate steady-rate logs instead of random rows")
    parser.add_argument("--thin", type=int, metavar="N", help="train on N rows drawn at random")
    parser.add_argument(
        "--only", metavar="NAME", help="just the ablated parts, or the cases of laws, whose names hold this"
    )
    parser.add_argument("--rows", type=Path, help="growth, speed: a CSV file of 150,000 or more shuffled rows")
    parser.add_argument("--peer", type=Path, help="speed: a script to time beside ours")
    arguments = parser.parse_args()
    with threadpool_limits(1):
        JOBS[arguments.job](arguments)
