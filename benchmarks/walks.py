"""Whole walks, Wi-Fi surveys and Kaggle's folders."""

from unittest.mock import patch

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.model_selection import GroupKFold, cross_val_score
from sklearn.neighbors import KNeighborsRegressor

import simulate
import solution
from benchmarks import FRESH_SEEDS, load_cases, paired_changes, show
from solution import POSITION
from walking import WalkLocator
from walking.groups import held_out_groups
from walking.indoors import building, layout, radio, radio_map, scans
from walking.log import PLACE, floors_of
from walking.mountains import trails
from walking.phones import features, folders, kaggle, reckoning, sensors, sites
from walking.scoring import misses
from walking.search import moves, stations, transitions, trial


def located(train, test, radius=False):
    return WalkLocator().fit(train).predict(test.drop(columns=PLACE, errors="ignore"), radius)


def without_term(index, terms=radio_map.RadioMap.terms):
    kept = np.float32(np.arange(3) != index)[:, None, None]
    return patch.object(radio_map.RadioMap, "terms", lambda *given, **named: terms(*given, **named) * kept)


def without_doubt(*given, tile_of=radio_map.tile_of):
    tile = tile_of(*given)
    return tile._replace(doubt=0 * tile.doubt)


def radio_changes():
    return {
        **{f"{name} term": without_term(index) for index, name in enumerate(["strength", "hearing", "cosine"])},
        "doubt of the map": patch.object(radio_map, "tile_of", without_doubt),
        "sum over the gain": patch.object(radio_map, "SAME_GAIN", 0),
        "learned radio": patch.object(radio, "FEWEST_GROUPS", np.inf),
    }


def indoor_changes():
    return radio_changes() | {
        "shared errors of scans": patch.object(radio, "shared_variance", lambda *_: 0),
        "learned credit": patch.object(radio, "fit_credit", lambda *_: radio.USUAL_CREDIT),
        "shared heading error": patch.object(transitions, "HEADING_ERRORS", np.zeros(1)),
    }


def ablation(args):
    """The miss in metres of walks in tables, and what taking one part out adds to it."""
    hikes = ((seed, simulate.simulate(seed)[0], simulate.simulate_walks(seed, 50)) for seed in FRESH_SEEDS[:10])
    cases, rows = load_cases(args, hikes), {}
    for name, train, test in cases:
        miss = misses(answer := located(train, test, radius=True), test)
        alone = misses(located(train, test.assign(track=range(len(test)))), test).mean()
        rows[name] = {
            "mean": miss.mean(),
            "median": np.median(miss),
            "alone": alone,
            "inside": np.mean(miss <= answer["radius"]),
        }
    show(rows)
    changes = {
        "way of travel": patch.object(transitions, "BACKWARD", 1),
        "altimeter offset": patch.object(trails, "OFFSET_STEPS", np.array([0, 1e-3])),
        "rests": patch.object(trails.Trails, "rests", lambda self, readings: np.zeros((2, len(readings)))),
        "passing offsets": patch.object(trails, "PASSING_OFFSET", 0),
        "lasting offsets": patch.object(trails, "OFFSET_KEPT", 0),
        "beaten trails": patch.object(trails, "Transitions", lambda *given, beaten: transitions.Transitions(*given)),
        "trial of the moves": patch.object(trial, "log_ratio", lambda *_: -1),
        "popularity": patch.object(solution, "ONE_OFF", 0),
        "recordings": patch.object(solution, "FEWEST_RECORDINGS", np.inf),
    }
    if "elevation" not in cases[0][1]:
        changes = indoor_changes() | {
            "generated waypoints": patch.object(layout, "grid_around", lambda known, *_: (known[:1], np.zeros(1))),
            "pooled streams": patch.object(stations, "FEWEST_STREAMED", np.inf),
            "stations on corners": patch.object(stations, "CORNER", np.inf),
            "stale scans": patch.object(scans, "STALE", 1),
            "learned gait": patch.object(building, "learn_gait", lambda *_: moves.Gait()),
        }
    paired_changes(args, lambda: [misses(located(train, test), test).mean() for _, train, test in cases], changes)


def rival_positions(train, test):
    """Plain 5-NN, and the two Wi-Fi models of Kaggle's winners: a tuned kNN and gradient boosting."""
    train = train.assign(floor=floors_of(train))
    names = train.columns[train.columns.str.startswith("wifi_") & train.notna().any()]
    known, asked = (table.reindex(columns=names).fillna(-105).to_numpy(np.float32) + 105 for table in (train, test))
    target, place = train[PLACE].to_numpy(), held_out_groups(train[PLACE], solution.FOLDS)

    def neighbours(count, power):
        return KNeighborsRegressor(count, weights="distance", metric="cosine"), known**power

    def held_out(settings):
        model, rows = neighbours(*settings)
        scoring = "neg_mean_absolute_error"
        return cross_val_score(model, rows, target, groups=place, cv=GroupKFold(3), scoring=scoring).mean()

    count, power = max(((count, power) for count in (3, 7, 15, 40) for power in (1, 2, 3)), key=held_out)
    options = {"max_iter": 100, "learning_rate": 0.12, "max_bins": 63, "early_stopping": False}
    boosted = [HistGradientBoostingRegressor(**options).fit(known, train[axis]).predict(asked) for axis in POSITION]
    floor = HistGradientBoostingClassifier(max_iter=30, l2_regularization=1, random_state=0).fit(known, train["floor"])
    answers = {
        "5-NN": KNeighborsRegressor().fit(known, target).predict(asked),
        "tuned kNN": neighbours(count, power)[0].fit(known**power, target).predict(asked**power),
        "boosting": np.c_[np.transpose(boosted), floor.predict(asked)],
    }
    levels = np.unique(train["floor"])
    return {
        name: pd.DataFrame({"x": at[:, 0], "y": at[:, 1], "floor": levels[abs(at[:, 2:] - levels).argmin(axis=1)]})
        for name, at in answers.items()
    }


def survey_cases(args):
    tables = ((seed, simulate.simulate_survey(seed, 900)) for seed in FRESH_SEEDS[:6])
    return load_cases(args, ((seed, table[:600], table[600:]) for seed, table in tables))


def rivals(args):
    """Single scans by the usual methods: the distance plus 15 m a floor."""
    show(
        {
            name: {method: misses(answer, test).mean() for method, answer in rival_positions(train, test).items()}
            for name, train, test in survey_cases(args)
        }
    )


def surveys(args):
    """Single scans: the distance plus 15 m a floor, the floors and circles, and what each part adds as a share."""
    cases, rows = survey_cases(args), {}
    for name, train, test in cases:
        answer = located(train, test, radius=True)
        rows[name] = {
            "mean": misses(answer, test).mean(),
            "right floor": np.mean(floors_of(answer) == floors_of(test)),
            "inside": np.mean(misses(answer[POSITION], test) <= answer["radius"]),
        }
    show(rows)
    whole = [row["mean"] for row in rows.values()]
    changes = radio_changes() | {"hedging": patch.object(building, "HEDGE", 0)}
    paired_changes(
        args, lambda: np.divide([misses(located(*case[1:]), case[2]).mean() for case in cases], whole), changes
    )


def nearest_scans(self, traces, log_of=sites.SiteModel.log_of):
    log = log_of(self, traces)
    by_lead = np.lexsort([abs(log.scans.lead), log.scans.row])
    return log._replace(scans=log.scans.take(by_lead[np.unique(log.scans.row[by_lead], return_index=True)[1]]))


def compass_alone(found, motion_of=sensors.motion_of):
    return motion_of(found | {"GYROSCOPE": found["GYROSCOPE"][:0]})


def even_noise(self, motion, times, moves_of=reckoning.DeadReckoning.moves):
    found = moves_of(self, motion, times)
    usual = reckoning.USUAL_NOISE * reckoning.error_scale(found.offset)
    return found._replace(along=0.6 * usual, across=usual)


def malls(args):
    """Kaggle's error in metres on each case, and what taking one part out adds to it."""
    read, traces = folders.read_features, {}

    def read_once(path):  # the folds share their traces, which need reading again only if the reading changes
        if (key := (path.parts[-2:], features.motion_of, features.FADES_IN)) not in traces:
            traces[key] = read(path)
        return traces[key]

    @patch.object(folders, "read_features", read_once)
    def errors():
        found = {
            truth: kaggle.Folder(truth.with_name("data")).submission()
            for truth in sorted(args.cases.glob("*/truth.csv"))
        }
        return [misses(rows, folders.read_truth(truth, rows)).mean() for truth, rows in found.items()]

    changes = indoor_changes() | {
        "gyroscope": patch.object(features, "motion_of", compass_alone),
        "learned movement": patch.object(reckoning, "FEWEST_MOVES", np.inf),
        "a move's own uncertainty": patch.object(reckoning.DeadReckoning, "moves", even_noise),
        "scans between waypoints": patch.object(sites.SiteModel, "log_of", nearest_scans),
        "age of readings": patch.object(features, "FADES_IN", 1e9),
        "floor plans": patch.object(kaggle, "SiteModel", lambda walks, _: sites.SiteModel(walks, {})),
        "learned spacing": patch.object(layout, "density_ratio", lambda chosen, offered: np.ones(len(offered))),
        "a 1.25 m grid (2.5 m)": patch.object(layout, "GRID", 2.5),
    }
    paired_changes(args, errors, changes)
