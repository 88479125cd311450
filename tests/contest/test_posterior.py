"""The fast sums against slow, obvious formulas."""

import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import simulate
import solution
from conftest import area
from solution import Locator, Sites

site = st.tuples(
    st.complex_numbers(max_magnitude=5e4),
    st.integers(0, 60),
    st.floats(0.3, 9),
    st.integers(0, 62).map(lambda tenths: 0.01 + tenths / 10),
    st.floats(0.1, 25),
    st.sampled_from([0, 0.02]),
    st.tuples(st.floats(0.1, 3), st.floats(0.1, 3)),
)
reading = st.tuples(st.integers(-200, 300) | st.just(math.nan), st.integers(0, 359) | st.just(math.nan))


def slow_chances(sites, elevation, degrees):
    logs = []
    for _, height, spread, bearing, kappa, stray, (along, against) in sites:
        log = 0 if math.isnan(elevation) else -((elevation - height) ** 2) / (2 * spread**2) - math.log(spread)
        turn = math.radians(degrees) - bearing
        if math.isnan(degrees):
            weight = (along + against) / 2 * (1 + stray)
        else:
            weight = math.exp(kappa * math.cos(2 * turn)) / np.i0(kappa) + stray
            weight *= along if math.cos(turn) > 0 else against
        logs.append(log + math.log(weight))
    weights = np.exp(np.array(logs) - max(logs))
    return weights / weights.sum()


@given(st.lists(site, min_size=1, max_size=8), st.lists(reading, min_size=1, max_size=6))
def test_posterior_and_its_mean_match_the_formula(rows, readings):
    sites, readings = Sites(*map(np.array, zip(*rows, strict=True))), np.array(readings, float)
    expected = np.array([slow_chances(rows, *pair) for pair in readings])
    assert solution.posterior(sites, readings) == pytest.approx(expected, abs=1e-9)
    assert solution.posterior_mean(sites, readings) == pytest.approx(expected @ sites.position, abs=0.01)


def test_blocks_and_skipped_sites_leave_the_mean_exact(world):
    sites = Locator().fit(world[0]).map.sites
    readings = world[1][solution.READING].to_numpy()[:300] + np.random.default_rng(0).random((300, 2))
    exact = solution.posterior(sites, readings) @ sites.position
    assert solution.posterior_mean(sites, readings) == pytest.approx(exact, abs=0.001)


def test_rounding_many_readings_costs_under_a_thousandth(monkeypatch):
    train, test = simulate.simulate(4, readings=solution.EXACT_READINGS + 1)
    test = test + np.random.default_rng(0).uniform(-0.5, 0.5, test.shape)
    locator = Locator().fit(train)
    rounded = locator.predict(test)
    monkeypatch.setattr(solution, "EXACT_READINGS", len(test))
    assert not rounded.equals(exact := locator.predict(test))
    assert area(rounded, test) == pytest.approx(area(exact, test), rel=0.001)


def test_rings_give_the_radius_that_sorting_gives(world):
    sites, readings = Locator().fit(world[0]).map.sites, world[1][solution.READING].to_numpy(float)[:40]
    landing = solution.posterior_mean(sites, readings)
    radii = solution.search_radii(sites, readings, landing)[:, None]
    chance, distance = solution.posterior(sites, readings), abs(sites.position - landing[:, None])
    assert ((chance * (distance <= 1.05 * radii)).sum(axis=1) > 0.895).all()
    assert ((chance * (distance <= 0.95 * radii)).sum(axis=1) < 0.905).all()


@given(st.integers(0, 10**6), st.integers(4, 12))
def test_classic_is_the_published_recipe(seed, count):
    rng = np.random.default_rng(seed)
    points = rng.uniform(0, [1200, 1200, 50, 360], (count, 4))
    joined, sites = set(), []
    for i, here in enumerate(points):
        for j in sorted(range(count), key=lambda j: math.dist(here[:2], points[j, :2]))[1:4]:
            east, north, climb = points[j, :3] - here[:3]
            if math.hypot(east, north) <= 800 and frozenset((i, j)) not in joined:
                joined.add(frozenset((i, j)))
                pieces = max(2, int(math.hypot(east, north) / 25))
                for x, y, height in (here[:3] + np.array([east, north, climb]) * k / pieces for k in range(pieces)):
                    sites.append((y + 1j * x, height, 4, math.atan2(east, north), 4, 0, (1, 1)))
    table = pd.DataFrame(points, columns=solution.POSITION + solution.READING)
    expected = [slow_chances(sites, *row[2:]) @ [site[0] for site in sites] for row in points]
    assert solution.positions_of(Locator("classic").fit(table).predict(table)) == pytest.approx(expected, abs=0.001)
