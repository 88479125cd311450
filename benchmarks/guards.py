"""The check that readings fit the map, both ways: sound files that it refuses, and slips that it catches."""

import numpy as np
import pandas as pd

import solution
from benchmarks import load_cases
from benchmarks.readings import worlds
from solution import FEWEST_TO_JUDGE, FOOT, READING, InputError, Locator, positions_of

SLIPS = {
    "feet": lambda rows: rows.assign(elevation=(rows["elevation"] / FOOT).round()),
    "training in feet": lambda rows: rows.assign(elevation=rows["elevation"] * FOOT),
    "kilometres": lambda rows: rows.assign(elevation=rows["elevation"] / 1000),
    "100 m too high": lambda rows: rows.assign(elevation=rows["elevation"] + 100),
    "radians": lambda rows: rows.assign(direction=np.radians(rows["direction"])),
    "mils": lambda rows: rows.assign(direction=(rows["direction"] * 6400 / 360).round()),
    "gon": lambda rows: rows.assign(direction=(rows["direction"] / 0.9).round()),
    "from east": lambda rows: rows.assign(direction=(90 - rows["direction"]) % 360),
    "counterclockwise": lambda rows: rows.assign(direction=-rows["direction"] % 360),
    "swapped": lambda rows: rows.assign(elevation=rows["direction"], direction=rows["elevation"]),
}


def sound_parts(test):
    """(how it was chosen, rows): the whole file, and runs of it in order of height, heading, distance or time."""
    rng = np.random.default_rng(0)
    position = positions_of(test)
    yield "whole", test
    for size in (FEWEST_TO_JUDGE, 60, 200, 500):
        for start in np.linspace(0, max(len(test) - size, 0), 4).astype(int):
            yield "height", test.sort_values("elevation", kind="stable")[start : start + size]
            yield "heading", test.sort_values("direction", kind="stable")[start : start + size]
            yield "valley", test.iloc[np.argsort(abs(position - rng.choice(position)))[:size]]
            yield "file order", test[start : start + size]
    if "track" in test:
        for _, rows in test.groupby(pd.factorize(test["track"])[0] // 4):
            yield "recording", rows


def refuses(locator, rows):
    try:
        solution.check_fit(locator.map, locator.points, rows[READING], stated=set())
    except InputError:
        return True
    return False


def drift_cost(locator, rows):
    """The error over that on the unchanged map, if the readings are taken to show a drift; or else NaN."""
    readings = solution.readings_for(locator.map, locator.points, rows)
    maps = solution.trusted(locator.map, locator.points, readings), locator.map
    if maps[0] is maps[1]:
        return np.nan
    errors = (solution.search_area(solution.posterior_mean(one.sites, readings), positions_of(rows)) for one in maps)
    return np.divide(*map(np.mean, errors))


def drifts(args):
    """How many sound parts are taken to show a drift, and what that does to their error."""
    costs = []
    for _, train, test in load_cases(args, worlds(args)):
        locator = Locator().fit(train)
        costs += [(kind, drift_cost(locator, rows)) for kind, rows in sound_parts(test)]
    table = pd.DataFrame(costs, columns=["part", "cost"]).groupby("part", sort=False)["cost"]
    print(table.agg(drifted="count", of="size", median="median", worst="max").round(2).to_string())


def rates(args):
    """How many sound parts, and how many whole files with a slip, are refused."""
    sound, slipped = [], []
    for _, train, test in load_cases(args, worlds(args)):
        locator = Locator().fit(train)
        sound += [(kind, refuses(locator, rows)) for kind, rows in sound_parts(test)]
        slipped += [(kind, refuses(locator, slip(test))) for kind, slip in SLIPS.items()]
    for heading, found in (("sound", sound), ("slip", slipped)):
        table = pd.DataFrame(found, columns=[heading, "refused"]).groupby(heading, sort=False)["refused"]
        table = table.agg(refused="sum", of="count")
        table.loc["all"] = table.sum()
        print(table.T.to_string())
