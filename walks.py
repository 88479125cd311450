#!/usr/bin/env python3
"""The command line for whole walks. The method is in walking/, which must lie beside this file."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

try:
    from threadpoolctl import threadpool_limits

    import solution
    from solution import READING, InputError, Outcome, naming, progress_bar
    from walking import WalkLocator, cross_validate
    from walking.io import pictures, reports
    from walking.io.tables import read_log, read_truth
    from walking.locator import ground_for
    from walking.phones import folders, kaggle
except KeyboardInterrupt:  # these imports are much of a short run
    sys.exit(130)

if TYPE_CHECKING:
    from matplotlib.figure import Figure

EXAMPLES = """TRAIN may also be a folder in the layout of Kaggle's Indoor Location & Navigation.

examples:
  %(prog)s train.csv walks.csv > answer.txt
  %(prog)s train.csv walks.csv --radius --truth truth.csv --plot walks.png
  %(prog)s train.csv --cv
  %(prog)s FOLDER > submission.csv
  %(prog)s FOLDER --cv"""


def drawn(path: Path | None, draw: Callable[..., Figure], *what: Any) -> dict[Path, bytes]:
    return {path: solution.picture(draw(*what), path)} if path else {}


def compare_table(args: argparse.Namespace) -> Outcome:
    table, train, notes = read_log(args.train)
    with naming(args.train):
        errors = cross_validate(train, progress_bar)
    methods = errors.drop(columns="right floor", errors="ignore")
    files = drawn(args.plot, solution.comparison_figure, methods, "mean distance (m)")
    notes += ground_for(train).training_notes(table)
    return Outcome(reports.cv_report(errors), files, notes)


def locate_table(args: argparse.Namespace) -> Outcome:
    train_table, train, notes = read_log(args.train)
    test_table, test, _ = read_log(args.test, train)
    if set(READING) <= set(train.rows) & set(test.rows):
        train_table, test_table = solution.in_one_unit(train_table, test_table)
        train, test = train._replace(rows=train_table.rows), test._replace(rows=test_table.rows)
    with naming(args.train):
        locator = WalkLocator(progress_bar).fit(train)
        ground = locator.ground(test)
    columns = locator.columns(ground)
    truth = read_truth(args.truth, columns, len(test.rows)) if args.truth else None
    with naming(args.test):
        answer = locator.answer(test, radius=bool(args.radius or args.plot))

    printed = answer[columns + ["radius"] * args.radius]
    notes += ground.training_notes(train_table)
    answer = answer.assign(track=test.rows.get("track", answer.index))
    notes += ground.reading_notes(test_table, test) + reports.set_aside_notes(
        args.test, answer, answer["track"].to_numpy()
    )
    if truth is not None:
        notes.append(reports.truth_report(printed, truth))
    files = drawn(args.plot, pictures.table_figure, answer, truth, locator.train.rows[columns].dropna())
    return Outcome(solution.answer_text(printed), files, notes)


def compare_folder(args: argparse.Namespace) -> Outcome:
    notes: list[str] = []
    with solution.workers(2) as spread:
        errors = kaggle.cross_validate(args.train, notes, spread, progress_bar)
    files = drawn(args.plot, solution.comparison_figure, reports.site_errors(errors), "mean distance (m)")
    return Outcome(reports.folder_cv_report(errors), files, notes)


def locate_folder(args: argparse.Namespace) -> Outcome:
    if not (sample := args.train / "sample_submission.csv").exists():
        raise InputError(f"{sample}: missing; add it, or use --cv on a folder that has no test traces")
    ids, notes = folders.read_ids(sample, []), list[str]()
    truth = folders.read_truth(args.truth, ids) if args.truth else None
    with solution.workers(2) as spread:
        rows, walls = kaggle.submission(args.train, ids, notes, spread, progress_bar)
    notes += reports.set_aside_notes(args.train, rows, rows["path"].to_numpy())
    if truth is not None:
        notes.append(reports.truth_report(rows if args.radius else rows.drop(columns="radius"), truth))
    files = drawn(args.plot, pictures.folder_figure, rows, truth, walls) if len(rows) else {}
    return Outcome(reports.submission_text(rows, args.radius), files, notes)


def solve(argv: Sequence[str] | None) -> Outcome:
    parser = solution.Parser("Locate every row of whole walks, from elevation and direction or from Wi-Fi.", EXAMPLES)
    args = parser.checked(argv)
    if args.train.is_dir():
        if args.test:
            parser.error("a folder holds its own test traces, so give no test file")
        for path in filter(None, [args.output, args.plot]):
            folders.check_not_an_input(path, args.train)
        job = compare_folder if args.cv else locate_folder
    else:
        if not (args.test or args.cv):
            parser.error("give a test file or --cv, or else a folder")
        job = compare_table if args.cv else locate_table
    with threadpool_limits(1):  # the matrices are small, and idle threads would only spin
        return job(args).sent_to(args.output)


def main(argv: Sequence[str] | None = None) -> int:
    return solution.main(argv, solve)


if __name__ == "__main__":
    sys.exit(main())
