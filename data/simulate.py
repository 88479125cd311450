"""Simulated trail worlds with known truth, near the published statistics of the contest's data.

    python data/simulate.py FOLDER [--seed 0] [--rows 1334] [--steady]

writes train.csv, test.csv and truth.csv, and walks.csv with walks-truth.csv for walks.py.
"""

import argparse
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

type Array = np.ndarray[Any, np.dtype[Any]]

STEP = 10.0  # metres between the stored points of a trail
TRAIL_KM = (70, 50, 40, 30, 20)
ALTIMETER_NOISE = 1.5  # metres
COMPASS_NOISE = 10.0  # degrees


class World(NamedTuple):
    """Every stored point of every trail, one trail after another."""

    trail: Array
    position: Array  # north + i * east
    height: Array
    bearing: Array  # radians
    traffic: Array  # sums to one


def waves(rng: np.random.Generator, places: Array, shortest: float, longest: float, power: float) -> Array:
    """A smooth random field of unit variance, whose amplitudes grow as wavelength ** power."""
    lengths = np.geomspace(shortest, longest, 60)
    heading = np.exp(2j * np.pi * rng.random(60))
    phase = (places[:, None] / heading).real / lengths + rng.random(60)
    amplitude = lengths**power
    return np.sin(2 * np.pi * phase) @ amplitude / np.sqrt((amplitude**2).sum() / 2)


def make_world(rng: np.random.Generator) -> World:
    positions: list[Array] = []
    bearings, traffic = [], []
    for kilometres in TRAIL_KM:
        along = np.arange(0, 1000 * kilometres, STEP)
        bearing = rng.uniform(0, 2 * np.pi) + 0.7 * waves(rng, along, 200, 30_000, 0.25)
        junction = rng.choice(np.concatenate(positions)) if positions else 0
        positions.append(junction + np.cumsum(STEP * np.exp(1j * bearing)))
        bearings.append(bearing)
        traffic.append(np.exp(rng.normal(0, 0.3) + 0.3 * waves(rng, along, 3000, 30_000, 0)))
    position, weight = np.concatenate(positions), np.concatenate(traffic)
    height = 50 * waves(rng, position, 500, 60_000, 0.75)
    trail = np.repeat(np.arange(len(positions)), [len(part) for part in positions])
    return World(trail, position, height - height.min() + 10, np.concatenate(bearings), weight / weight.sum())


def observe(rng: np.random.Generator, world: World, spot: Array, backward: Array) -> pd.DataFrame:
    """Whole-number readings made at the given stored points."""
    position = world.position[spot] + STEP * rng.uniform(-0.5, 0.5, len(spot)) * np.exp(1j * world.bearing[spot])
    compass = np.degrees(world.bearing[spot]) + 180 * backward + rng.normal(0, COMPASS_NOISE, len(spot))
    return pd.DataFrame(
        {
            "x": position.imag.round(1),
            "y": position.real.round(1),
            "elevation": rng.normal(world.height[spot], ALTIMETER_NOISE).round().astype(int),
            "direction": compass.round().astype(int) % 360,
        }
    )


def simulate(
    seed: int, rows: int = 1334, readings: int = 1335, steady: bool = False, backward_share: float = 0.5
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Training and test tables, both with positions. `steady` logs one trip out and back at a fixed rate."""
    rng = np.random.default_rng(seed)
    world, count = make_world(rng), rows + readings
    if steady:
        trip = np.r_[world.traffic, world.traffic[::-1]].cumsum() / 2
        logged = np.searchsorted(trip, (rng.permutation(count) + rng.uniform(0.2, 0.5, count)) / count)
        backward = logged >= len(world.traffic)
        spot = np.where(backward, len(trip) - 1 - logged, logged)
    else:
        spot, backward = rng.choice(len(world.traffic), count, p=world.traffic), rng.random(count) < backward_share
    table = observe(rng, world, spot, backward)
    return table[:rows], table[rows:].reset_index(drop=True)


def simulate_walks(seed: int, walks: int = 100, calls: int = 8, apart: float = 250) -> pd.DataFrame:
    """Walks in the world of `simulate(seed)`. A walker turns round at a trail's end; `distance` is 10 % off."""
    rng = np.random.default_rng(seed)
    world, tables = make_world(rng), []
    for track in range(walks):
        start = rng.choice(len(world.traffic), p=world.traffic)
        trail = np.flatnonzero(world.trail == world.trail[start])
        loop = np.r_[trail, trail[::-1]]
        steps = (apart / STEP * rng.uniform(0.7, 1.3, calls)).astype(int)
        reached = (rng.choice(np.flatnonzero(loop == start)) + steps.cumsum()) % len(loop)
        distance = (STEP * steps * rng.normal(1, 0.1, calls)).round()
        distance[0] = np.nan
        tables.append(observe(rng, world, loop[reached], reached >= len(trail)).assign(track=track, distance=distance))
    return pd.concat(tables, ignore_index=True)


def simulate_recordings(seed: int, recordings: int = 24, offset: float = 12) -> pd.DataFrame:
    """One-way hikes of 110 rows along the first trail, each with an altimeter that is off by about `offset`."""
    rng = np.random.default_rng(seed)
    world, tables = make_world(rng), []
    for track in range(recordings):
        spot = rng.integers(np.sum(world.trail == 0) - 2750) + 25 * np.arange(110)
        table = observe(rng, world, spot, np.zeros(len(spot)))
        tables.append(table.assign(elevation=table["elevation"] + round(rng.normal(0, offset)), track=track))
    return pd.concat(tables, ignore_index=True)


def strengths(rng: np.random.Generator, distance: Array, noise: float) -> Array:
    """dBm at some distances from a router; NaN where too weak to hear."""
    strength = -35 - 35 * np.log10(2 + distance) + rng.normal(0, noise, distance.shape)
    return np.where(strength > -85, strength.round(), np.nan)


def simulate_survey(seed: int, scans: int = 400, side: float = 40, floors: int = 2, routers: int = 30) -> pd.DataFrame:
    """Single scans at random spots of a square building. A floor weakens a signal as a quarter of its side does."""
    rng = np.random.default_rng(seed)
    router, router_floor = side * rng.random((routers, 2)) @ [1, 1j], np.arange(routers) % floors
    position, floor = (side * rng.random((scans, 2))).round(2) @ [1, 1j], rng.integers(floors, size=scans)
    apart = abs(position[:, None] - router) + side / 4 * abs(floor[:, None] - router_floor)
    wifi = pd.DataFrame(strengths(rng, apart, 3)).add_prefix("wifi_")
    return pd.DataFrame({"x": position.imag, "y": position.real, "floor": floor}).join(wifi)


def lattice_path(rng: np.random.Generator, corridors: int, length: int = 8) -> Array:
    """Waypoints 6 m apart along a square lattice of corridors 24 m apart."""
    side, path = 4 * (corridors - 1), [4 * complex(*rng.integers(corridors, size=2))]
    while len(path) < length:
        ways = [path[-1] + way for way in (1, -1, 1j, -1j) if path[-1] + way not in path[-2:]]
        inside = [way for way in ways if 0 <= way.real <= side and 0 <= way.imag <= side]
        path.append(rng.choice([way for way in inside if way.real % 4 == 0 or way.imag % 4 == 0]))
    return 6 * np.array(path)


def simulate_floor(seed: int, walks: int = 100, corridors: int = 4) -> pd.DataFrame:
    """Wi-Fi walks of 8 rows on a lattice of corridors, with offsets that are 12 % too long."""
    rng = np.random.default_rng(seed)
    side, tables = 4 * (corridors - 1), []
    routers = 6 * side * (rng.random(10 * corridors**2) + 1j * rng.random(10 * corridors**2))
    for track in range(walks):
        position = lattice_path(rng, corridors)
        moved = 1.12 * np.diff(position, prepend=np.nan) + rng.normal(0, 1.2, (8, 2)) @ [1, 1j]
        wifi = pd.DataFrame(strengths(rng, abs(position[:, None] - routers), 8)).add_prefix("wifi_")
        dx, dy = np.where(np.isnan(moved), np.nan, [moved.imag, moved.real]).round(2)
        tables.append(
            pd.DataFrame({"track": track, "x": position.imag, "y": position.real, "dx": dx, "dy": dy}).join(wifi)
        )
    return pd.concat(tables, ignore_index=True)


def simulate_laps(seed: int, laps: int = 6, rows: int = 250) -> pd.DataFrame:
    """Laps of a room, with a noisy scan of a few beacons every 20 cm or so, and no moves."""
    rng = np.random.default_rng(seed)
    beacons, track = rng.uniform(-12, 12, (8, 2)) @ [1, 1j], np.repeat(np.arange(laps), rows)
    angle = 2 * np.pi * np.arange(laps * rows) / rows
    position = (8 + np.sin(0.7 * angle)) * np.exp(1j * angle)
    wifi = pd.DataFrame(strengths(rng, abs(position[:, None] - beacons), 6)).add_prefix("wifi_")
    return pd.DataFrame({"track": track, "x": position.imag, "y": position.real}).join(wifi)


def write_case(folder: Path, train: pd.DataFrame, test: pd.DataFrame) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    train.to_csv(folder / "train.csv", index=False)
    truth = test.filter(["x", "y", "floor"])
    test.drop(columns=truth.columns).to_csv(folder / "test.csv", index=False)
    truth.to_csv(folder / "truth.csv", index=False)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--rows", type=int, default=1334, help="training rows; the test file gets one more")
    parser.add_argument("--steady", action="store_true", help="log one trip out and back at a fixed rate")
    args = parser.parse_args()
    write_case(args.folder, *simulate(args.seed, args.rows, args.rows + 1, args.steady))
    walked = simulate_walks(args.seed, 25)
    walked[["track", "elevation", "direction", "distance"]].to_csv(args.folder / "walks.csv", index=False)
    walked[["x", "y"]].to_csv(args.folder / "walks-truth.csv", index=False)
