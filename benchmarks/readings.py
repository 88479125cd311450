"""Single readings: solution.py against its rivals, an oracle and itself."""

import json
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.model_selection import GridSearchCV
from sklearn.multioutput import MultiOutputRegressor

import simulate
import solution
from benchmarks import FRESH_SEEDS, load_cases, paired_changes, show
from solution import POSITION, READING, Locator, middle, positions_of


def worlds(args):
    return ((seed, *simulate.simulate(seed, steady=args.steady)) for seed in FRESH_SEEDS)


def landing(method, train, test):
    return positions_of(Locator(method).fit(train).predict(test[READING]))


def area(answer, truth):
    return solution.search_area(answer, truth).mean()


def tuned(model, grid, train, test):
    """A scikit-learn model, tuned by cross-validation, that sees the bearing both axially and in full."""

    def features(table):
        angles = np.radians(table[["direction"]].to_numpy()) * [1, 2]
        return np.c_[table["elevation"], np.cos(angles), np.sin(angles)]

    search = GridSearchCV(model, grid, scoring="neg_mean_squared_error", cv=3)
    return search.fit(features(train), train[POSITION]).predict(features(test)) @ [1j, 1]


def accuracy(args):
    """Error over the classic method's, and how often the search circles hold the hiker."""
    forest = RandomForestRegressor(100, max_features=0.6, random_state=0), {"min_samples_leaf": [3, 8, 20]}
    boosting = MultiOutputRegressor(HistGradientBoostingRegressor(learning_rate=0.07, max_leaf_nodes=10))
    rows = {}
    for name, train, test in load_cases(args, worlds(args)):
        answer, truth = Locator().fit(train).predict(test[READING], radius=True), positions_of(test)
        both = pd.concat([train, test])
        rivals = solution.rival_answers(both, np.arange(len(both)) >= len(train))
        answers = {
            "learned": positions_of(answer),
            "mean position": positions_of(rivals["mean position"]),
            "kNN 20": positions_of(rivals["kNN, k = 20"]),
            "forest": tuned(*forest, train, test),
            "boosting": tuned(boosting, {"estimator__max_iter": [30, 100]}, train, test),
        }
        classic = area(landing("classic", train, test), truth)
        rows[name] = {method: area(at, truth) / classic for method, at in answers.items()}
        rows[name]["inside"] = np.mean(abs(answers["learned"] - truth) <= answer["radius"])
    show(rows)


def tutorial_solver():
    """The names that the notebook's solver cells define."""
    cells = json.loads((Path(__file__).parents[1] / "docs/tutorial.ipynb").read_text("utf-8"))["cells"]
    names = {}
    exec("\n".join("".join(cell["source"]) for cell in cells if "solver" in cell["metadata"].get("tags", [])), names)
    return names


def tutorial(args):
    """Error over the classic method's after each step of the tutorial, and that of the mean position."""
    names, rows = tutorial_solver(), {}
    steps = [names[name] for name in ("link", "weigh_by_traffic", "widen_in_gaps")]
    for name, train, test in load_cases(args, worlds(args)):
        truth = positions_of(test)
        errors = {"mean position": area(positions_of(train).mean(), truth)}
        for count, step in enumerate(steps, 1):
            model = names["ByHand"](*steps[:count]).fit(train[READING], train[POSITION])
            errors[step.__name__] = area(model.predict(test[READING]) @ [1j, 1], truth)
        rows[name] = pd.Series(errors) / area(landing("classic", train, test), truth)
    show(rows)


def oracle(seed, test):
    """The landing points of someone who knows the world of that seed exactly."""
    world = simulate.make_world(np.random.default_rng(seed))
    sigma, kappa = np.hypot(simulate.ALTIMETER_NOISE, 12**-0.5), 0.5 + np.radians(2 * simulate.COMPASS_NOISE) ** -2
    sites = solution.plain_sites(world.position, world.height, world.bearing, sigma, kappa)
    return solution.posterior_mean(
        sites._replace(mass=sites.mass * world.traffic[:, None]), test[READING].to_numpy(float)
    )


def regret(args):
    """Expected error is the oracle's plus the regret: the mean area between our answer and the oracle's."""
    rows = {}
    for seed in FRESH_SEEDS:
        train, test = simulate.simulate(seed)
        best = oracle(seed, test)
        floor, ours, classic = (
            area(at, best) for at in (positions_of(test), *(landing(m, train, test) for m in ("learned", "classic")))
        )
        rows[seed] = pd.Series({"oracle": floor, "regret": ours, "expected": floor + ours}) / (floor + classic)
    show(rows)


def without_feature(*names, features=solution.traffic_features):
    def others(context, same_log):
        return {name: values for name, values in features(context, same_log).items() if name not in names}

    return patch.object(solution, "traffic_features", others)


def straight(name, mean_of):
    """The kriged variance, around the mean of a straight link."""
    kriged = getattr(solution, name)

    def estimate(points, context):
        return lambda *shape: kriged(points, context)(*shape)._replace(
            mean=mean_of(points, middle(context.point, 1), context.share)
        )

    return patch.object(solution, name, estimate)


def even_climb(points, ends, share):
    return points.elevation[ends[:, :1]] + share * np.diff(points.elevation[ends])


def chord(points, ends, share):
    return np.angle(np.diff(points.position[ends])) + 0 * share


def ablation(args):
    """Error over the classic method's, with one part taken out. On random simulated rows it is the regret."""
    cases = []
    for name, train, test in load_cases(args, worlds(args)):
        truth = positions_of(test)
        aim = truth if args.cases or args.steady else oracle(name, test)
        cases.append((train, test, aim, area(landing("classic", train, test), truth)))
    changes = {
        "compass in linking": patch.object(solution, "SIDESTEP_COST", 0),
        "oncoming in linking": patch.object(solution, "ONCOMING_COST", 0),
        "second choices": patch.object(solution, "TAKEN_COST", 1),
        "separate layers": patch.object(solution, "LAYER_GAP", np.inf),
        "curved height": straight("trail_height", even_climb),
        "curved bearing": straight("trail_bearing", chord),
        "climb across a site": patch.object(np, "gradient", lambda mean, axis: 0 * mean),
        "learned shape": patch.object(solution, "minimise", lambda loss, start, factors: start),
        "local noise": patch.object(solution, "LOCAL_PULL", 0),
        "stray compass": patch.object(solution, "learn_stray", lambda *_: 0),
        **{
            name: without_feature(name)
            for name in ("spacing", "near spacing", "long link", "one-way", "beside a point")
        },
    }
    if "track" in cases[0][0]:
        changes = {
            "recordings": patch.object(solution, "FEWEST_RECORDINGS", np.inf),
            "drift": patch.object(solution, "DRIFTS", 0 * solution.DRIFTS),
            "oncoming hikers": patch.object(solution, "HABITS", [1 - 1e-9, 1e-9]),
            "the readings' say": patch.object(solution, "DECISIVE", np.inf),
            "popularity": patch.object(solution, "ONE_OFF", 0),
        }
    # Without recordings the readings have no say, or they would make up for a part that was taken out.
    with patch.object(solution, "DECISIVE", solution.DECISIVE if "track" in cases[0][0] else np.inf):
        paired_changes(args, lambda: [area(landing("learned", *one[:2]), one[2]) / one[3] for one in cases], changes)


def growth(args):
    """Error at 1, 10 and 100 times contest size, and what rounding readings to a grid costs."""

    def error(rows):
        return area(landing("learned", pool[:rows], test), positions_of(test))

    pool = pd.read_csv(args.rows) if args.rows else simulate.simulate(FRESH_SEEDS[0], 150_000)[0]
    test = pool[-13_340:]
    for rows in (1334, 13_340, 133_400):
        print(f"{rows:7} training rows: error {error(rows):.3e}")
    test = test + np.random.default_rng(0).uniform(-0.5, 0.5, test.shape) * test.columns.isin(READING)
    rounded = error(1334)
    with patch.object(solution, "EXACT_READINGS", np.inf):
        print(f"rounding changes the error by {rounded / error(1334) - 1:+.3%}")
