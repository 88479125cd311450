#!/usr/bin/env python3
"""The command line for whole walks. The method is in walking/, which must lie beside this file."""

import argparse
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

try:
    from threadpoolctl import threadpool_limits

    import solution
    from solution import Outcome, naming, progress_bar
    from walking import Folder, WalkLocator
    from walking.io import diagnosis, pictures, reports
    from walking.io.tables import read_log, read_truth
    from walking.locator import ground_for
    from walking.phones import folders
    from walking.phones.kaggle import SUBMISSION, WORST
    from walking.validation import held_out
except KeyboardInterrupt:  # these imports are much of a short run
    sys.exit(130)

lazy from matplotlib.figure import Figure

EXAMPLES = """TRAIN may also be a folder in the layout of Kaggle's Indoor Location & Navigation.

examples:
  %(prog)s train.csv walks.csv > answer.txt
  %(prog)s train.csv walks.csv --radius --truth truth.csv --plot walks.png
  %(prog)s train.csv --cv
  %(prog)s FOLDER > submission.csv
  %(prog)s FOLDER --cv"""
PROCESSES = 2  # for a folder


def drawn(path: Path | None, draw: Callable[..., Figure], *what: Any) -> dict[Path, bytes]:
    return {path: solution.picture(draw(*what), path)} if path else {}


def compare_table(args: argparse.Namespace) -> Outcome:
    table, train, notes = read_log(args.train)
    with naming(args.train):
        methods = held_out(train, progress=progress_bar)
    notes += ground_for(train).training_notes(table)
    return Outcome(reports.cv_report(methods), drawn(args.plot, diagnosis.distribution_figure, methods), notes)


def locate_table(args: argparse.Namespace) -> Outcome:
    train_table, train, notes = read_log(args.train)
    test_table, test, _ = read_log(args.test, train)
    with naming(args.train):
        locator = WalkLocator(progress_bar).learn(train)
        ground = locator.ground(test)
    columns = locator.columns(ground)
    truth = read_truth(args.truth, columns, len(test.rows)) if args.truth else None
    with naming(args.test):
        test = ground.vetted(test)
    answer = locator.answer(test, args.radius or bool(args.plot))

    printed = answer[columns + ["radius"] * args.radius]
    answer["track"] = test.rows.get("track", answer.index)
    notes += ground.training_notes(train_table) + ground.reading_notes(test_table._replace(rows=test.rows), test)
    notes += reports.search_notes(args.test, answer, answer["track"])
    if truth is not None:
        notes.append(reports.truth_report(printed, truth))
    shown = answer[[*columns, "radius", "track"]]
    files = drawn(args.plot, pictures.table_figure, shown, truth, locator.train.rows[columns].dropna())
    return Outcome(solution.answer_text(printed), files, notes)


def compare_folder(args: argparse.Namespace) -> Outcome:
    folder = Folder(args.train, PROCESSES, progress_bar)
    held, floors = folder.validated(wifi_of_worst=bool(args.plot))
    files = drawn(args.plot, diagnosis.folder_cv_figure, held, floors, WORST)
    return Outcome(reports.folder_cv_report(held, folder.shortest_test(), WORST), files, folder.notes)


def locate_folder(args: argparse.Namespace) -> Outcome:
    folder = Folder(args.train, PROCESSES, progress_bar)
    truth = folders.read_truth(args.truth, folder.ids()) if args.truth else None
    rows, floors = folder.located()
    printed = rows[SUBMISSION + ["radius"] * args.radius]
    notes = folder.notes + ([] if truth is None else [reports.truth_report(printed, truth)])
    files = drawn(args.plot, pictures.folder_figure, rows, truth, floors) if len(rows) else {}
    return Outcome(reports.submission_text(printed), files, notes)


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
        return job(args)._replace(output=args.output)


def main(argv: Sequence[str] | None = None) -> int:
    return solution.main(argv, solve)


if __name__ == "__main__":
    sys.exit(main())
