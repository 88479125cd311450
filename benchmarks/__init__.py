"""The jobs of python -m benchmarks, and what they share."""

import pandas as pd

FRESH_SEEDS = range(200, 240)  # no setting was chosen on these


def load_cases(args, simulated):
    """(name, train, test with its true positions) for each case."""
    cases = simulated
    if args.cases:
        cases = (read_case(path.parent) for path in sorted(args.cases.glob("*/train.csv")))
    return [(name, thinned(train, args.thin), test) for name, train, test in cases]


def read_case(folder):
    train, test, truth = (pd.read_csv(folder / f"{name}.csv") for name in ("train", "test", "truth"))
    return folder.name, train, test.join(truth)


def thinned(train, rows):
    return train.sample(rows, random_state=0).sort_index() if rows else train


def show(rows):
    table = pd.DataFrame(rows).T
    print(pd.concat([table, table.agg(["mean", "sem", "min", "max"])]).round(3).to_string())


def paired_changes(args, measure, changes):
    """`measure()` gives an error for each case. Prints what each change adds to it, with the paired standard error."""
    whole = pd.Series(measure())
    print(f"{'as it is':34}{whole.mean():9.4f}, worst {whole.max():.4f}", flush=True)
    for name, change in changes.items():
        if (args.only or "") in name:
            with change:
                added = pd.Series(measure()) - whole
            print(f"without {name:26}{added.mean():+9.4f} ± {added.sem():.4f}", flush=True)
