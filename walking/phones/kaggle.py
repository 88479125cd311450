"""Kaggle's jobs on a folder, a site at a time: a submission, cross-validation, and the rows that both decode."""

from collections.abc import Iterator
from contextlib import nullcontext
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import solution
from solution import FOLDS, Array, InputError, Progress
from walking.io.reports import search_notes
from walking.io.tables import check_rows
from walking.log import FIX, PLACE, Log
from walking.phones import folders
from walking.phones.folders import ID, Floors, Mapper, Site, Training
from walking.phones.sites import SiteModel
from walking.scoring import misses
from walking.search.moves import MOVE

SUBMISSION = [ID, "floor", "x", "y"]
USUAL_TEST_ROWS = 6  # the fewest of any trace in Kaggle's test set
WORST = 3  # traces that are named and drawn


def with_given(rows: pd.DataFrame, given: pd.DataFrame | None) -> pd.DataFrame:
    """The rows, with the moves and fixes of those `given` that have the same file and time. The rest stay ours."""

    def key(table: pd.DataFrame) -> pd.MultiIndex:
        parts = [table["file"].map(str), (1000 * table["time"]).round()]
        return pd.MultiIndex.from_arrays([*parts, table.groupby(parts).cumcount()])  # a time may occur twice

    if given is None:
        return rows
    match = key(given.reset_index(drop=True)).get_indexer(key(rows))
    columns = [name for name in MOVE + FIX if name in given]
    rows = rows.assign(**{name: np.nan for name in columns if name not in rows})
    rows.loc[match >= 0, columns] = solution.numbers_of(given, columns)[match[match >= 0]]
    return rows


def even_folds(training: Training, shortest: int) -> list[Array]:
    """Masks of held-out traces, dealt in turn: long ones first, floor by floor, in the order that they were walked.

    Shuffling could take all the traces of one corridor at once, which thins the map more than a test set does.
    """
    order = np.lexsort(
        np.transpose([(one.features.start, one.floor, len(one.features.times) < shortest) for one in training.traces])
    )
    fold = np.argsort(order) % FOLDS
    return [fold == number for number in range(FOLDS)]


def wifi_alone(model: SiteModel, log: Log, rows: pd.DataFrame, traces: Array) -> pd.DataFrame:
    """wifi_x and wifi_y for the rows of some traces: where each row's own scans would put it."""
    keep = rows["file"].isin(traces).to_numpy()
    some = log.take(keep)
    alone = some._replace(rows=pd.DataFrame({"track": np.arange(keep.sum())}, some.rows.index))
    return model.locate(alone)[["x", "y"]].add_prefix("wifi_")


def held_out_fold(training: Training, given: pd.DataFrame | None, shortest: int | None, out: Array) -> pd.DataFrame:
    """A fold's traces, located by a model of the others. The worst with `shortest` rows or more get `wifi_alone`."""
    model = SiteModel([training.traces[index] for index in np.flatnonzero(~out)], training.plans)
    held = [training.traces[index] for index in np.flatnonzero(out)]
    log = model.log_of([trace.features for trace in held])
    truth = pd.concat([trace.rows() for trace in held], ignore_index=True)
    rows = with_given(truth[["trace", "time", "file"]].join(log.rows), given)
    log = log._replace(rows=rows)
    answer = model.locate(log)
    rows = rows.drop(columns="track").join([answer, truth[PLACE].add_prefix("true_")])
    rows["miss"] = misses(answer, truth)
    if shortest is None:
        return rows
    traces = rows.groupby("file")["miss"].agg(["sum", "size"])
    worst = traces.sort_values("sum").assign(long=traces["size"] >= shortest).groupby("long").tail(WORST).index
    return rows.join(wifi_alone(model, log, rows, worst.to_numpy()))


class Folder:
    """A folder in Kaggle's layout. `notes` says what the last call had to leave out or mend.

    With more than one of `processes`, a script needs the guard `if __name__ == "__main__"`.
    """

    def __init__(self, path: str | Path, processes: int = 1, progress: Progress = iter) -> None:
        self.path = Path(path)
        self.sample = self.path / "sample_submission.csv"
        self.processes = processes
        self.progress = progress
        self.notes: list[str] = []

    def ids(self) -> pd.DataFrame:
        """The sample submission's rows: the id, and its site, trace and time in seconds."""
        if not self.sample.exists():
            raise InputError(f"{self.sample}: missing; add it, or use --cv on a folder that has no test traces")
        return folders.read_ids(self.sample, []).reset_index(drop=True)

    def shortest_test(self) -> int:
        """The fewest rows of a test trace."""
        counts = self.ids().groupby(["site", "trace"]).size().tolist() if self.sample.exists() else []
        return min(counts, default=USUAL_TEST_ROWS)

    def _sites(self, sites: list[Site]) -> Iterator[tuple[Site, Training, Mapper]]:
        """One at a time, so that memory follows the largest; each with a `map` for its work."""
        self.notes = []
        with (
            threadpool_limits(1),
            solution.workers(self.processes) if self.processes > 1 else nullcontext(map) as spread,
        ):
            for site in self.progress(sites):
                yield site, folders.read_site(site, self.notes, spread, self.progress), spread

    def _test_logs(self, ids: pd.DataFrame) -> Iterator[tuple[SiteModel, Log, Floors]]:
        files = folders.find_tests(self.path, ids["trace"].unique())
        ids = ids.assign(file=ids["trace"].map(files).map(str)).sort_values(["trace", "time"], kind="stable")
        for site, training, spread in self._sites(folders.find_sites(self.path, ids["site"].unique())):
            rows = ids[ids["site"] == site.name]
            times = {files[str(name)]: asked.to_numpy() for name, asked in rows.groupby("trace")["time"]}
            read = spread(folders.read_features, times)  # goes on while the model is fitted
            model = SiteModel(*training)
            traces = [trace.asked_at(at) for trace, at in zip(read, times.values(), strict=True)]
            for path, trace in zip(times, traces, strict=True):
                self.notes += [f"{path}: {fault}" for fault in model.faults(trace)]
            log = model.log_of(traces)
            yield model, log._replace(rows=rows.join(log.rows.set_axis(rows.index))), training.floors(site)

    def _checked(self, rows: pd.DataFrame | None) -> pd.DataFrame | None:
        """The moves and fixes of rows that were handed back, as numbers."""
        if rows is None:
            return None
        if missing := {"file", "time"} - set(getattr(rows, "columns", [])):
            raise InputError(f"the rows lack {min(missing)}; hand back those of rows() or held_out(), changed")
        check_rows(table := solution.table_of(rows, MOVE + FIX))
        if table.rows.columns.empty:
            raise InputError("the rows have no moves and no fixes; give dx and dy, or fix_x, fix_y and fix_radius")
        if (table.rows.filter(["along", "across"]) < 0).any(axis=None):
            raise InputError("along and across must not be negative; leave them blank if unknown")
        return table.rows.assign(file=rows["file"].to_numpy(), time=rows["time"].to_numpy())

    def _report(self, answered: pd.DataFrame, given: pd.DataFrame | None) -> None:
        if given is not None and (strangers := set(given["file"].map(str)) - set(answered["file"])):
            raise InputError(f"{min(strangers)} is none of these traces; submission takes rows(), held_out its own")
        self.notes += search_notes(self.path, answered, answered["trace"])

    def rows(self) -> pd.DataFrame:
        """What the decoder is given for each id: site, trace, time, file, and the move from the row before."""
        ids = self.ids()
        parts = [log.rows.drop(columns="track") for _, log, _ in self._test_logs(ids)]
        return pd.concat(parts or [ids.reindex(columns=[*ids, "file", *MOVE])]).sort_index()

    def located(self, rows: pd.DataFrame | None = None) -> tuple[pd.DataFrame, Floors]:
        """`rows()` with all that the search says of them, and the floors of their sites."""
        given, ids = self._checked(rows), self.ids()
        parts = []
        floors: Floors = {}
        for model, log, of_site in self._test_logs(ids):
            floors |= of_site
            log = log._replace(rows=with_given(log.rows, given))
            parts.append(log.rows.drop(columns="track").join(model.locate(log)))
        empty = ids.assign(file="", x=0.0, y=0.0, floor=0, radius=0.0, set_aside=False, fix_off_map=False)
        answered = pd.concat(parts or [empty]).sort_index()
        self._report(answered, given)
        return answered, floors

    def submission(self, rows: pd.DataFrame | None = None, radius: bool = False) -> pd.DataFrame:
        """An answer for each id, in the sample's order. `rows` are some of `rows()`, with moves or fixes."""
        return self.located(rows)[0][SUBMISSION + ["radius"] * radius]

    def held_out(self, rows: pd.DataFrame | None = None) -> pd.DataFrame:
        """Every training waypoint, located with its trace held out: its move, answer, truth and miss.

        `rows` are some of an earlier result, with moves or fixes.
        """
        return self.validated(rows)[0].drop(columns="basis")

    def validated(self, rows: pd.DataFrame | None = None, wifi_of_worst: bool = False) -> tuple[pd.DataFrame, Floors]:
        """`held_out`, and the floors of the sites."""
        given = self._checked(rows)
        names = self.ids()["site"].unique() if self.sample.exists() else None
        shortest = self.shortest_test()
        found = []
        floors: Floors = {}
        for site, training, spread in self._sites(folders.find_sites(self.path, names)):
            if len(training.traces) < FOLDS:
                self.notes.append(f"{site.name}: under {FOLDS} traces; left out")
                continue
            floors |= training.floors(site)
            masks = even_folds(training, shortest)
            parts = spread(partial(held_out_fold, training, given, shortest if wifi_of_worst else None), masks)
            found += [part.assign(site=site.name) for _, part in zip(self.progress(masks), parts, strict=True)]
        if not found:
            raise InputError(f"{self.path}: five folds need a site with at least 5 traces; add more")
        answered = pd.concat(found).sort_values(["site", "file"], kind="stable", ignore_index=True)
        answered["long"] = answered.groupby("file")["time"].transform("size") >= shortest
        self._report(answered, given)
        return answered[["site", *answered.columns.drop("site")]], floors
