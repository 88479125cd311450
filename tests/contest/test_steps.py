"""Each step of the learned map, against known truth or an independent formula."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize

import solution
from solution import DEGREE, HOPS, Estimate, LinkContext, Noise


def points_at(x, y=0.0, elevation=10.0, direction=90.0):
    return solution.points_of(pd.DataFrame({"x": x, "y": y, "elevation": elevation, "direction": direction}))


def links(points):
    following = solution.thread(points)
    return {frozenset((heading // 2, onward // 2)) for heading, onward in enumerate(following) if heading != onward}


def chain(points):
    return {frozenset(pair) for pair in zip(points[:-1], points[1:], strict=True)}


def around(points, first, share):
    """The stretches of the links that leave the `first` points along their compasses."""
    following, start = solution.thread(points), 2 * np.array(first)
    return solution.context_of(points, following, start ^ 1, following[start], np.tile(share, (len(start), 1)))


def test_thread_follows_a_bend_walked_both_ways():
    rng = np.random.default_rng(0)
    angle = np.cumsum(rng.uniform(0.01, 0.08, 60))
    direction = np.degrees(angle) + 90 + 180 * rng.integers(2, size=60)
    assert links(points_at(1000 * np.sin(angle), 1000 * np.cos(angle), 10, direction)) == chain(range(60))


def test_thread_keeps_to_a_trail_beside_a_closer_one():
    x, y = np.r_[0:1000:100, 50:1000:100], np.repeat([0, 60], 10)
    assert links(points_at(x, y)) >= chain(range(10)) | chain(range(10, 20))


def test_thread_keeps_recordings_at_different_altitudes_apart():
    x, elevation = np.r_[0:3000:100, 50:600:100], np.r_[10:40, 110:116]
    assert links(points_at(x, 0, elevation)) >= chain(range(30)) | chain(range(30, 36))


def test_thread_keeps_oncoming_traffic_apart_where_most_goes_one_way():
    x, direction = np.r_[0:6000:100, 1050:1400:100], np.repeat([90, 270], [60, 4])
    assert links(points_at(x, 0, 10, direction)) >= chain(range(60))


def test_thread_bridges_a_gap_instead_of_joining_a_taken_point():
    x, y = np.r_[0:1100:100, 0:400:100, 700:1100:100], np.repeat([0, 70], [11, 8])
    assert frozenset((14, 15)) in links(points_at(x, y))


def test_krige_is_a_gaussian_process_with_a_vague_level():
    rng = np.random.default_rng(1)
    at, values = rng.uniform(0, 5, 8), rng.normal(3, 2, (1, 6))
    kernel = 4 * np.exp(-abs(at - at[:, None])) + 1e7
    among, cross = kernel[:6, :6] + np.eye(6), kernel[:6, 6:]
    found = solution.krige(values, among[None] - kernel[0, 0], cross[None] - kernel[0, 0])
    weights = np.linalg.solve(among, cross)
    assert found.mean == pytest.approx(values @ weights, abs=1e-4)
    assert found.variance[0] == pytest.approx(kernel[0, 0] + 1 - (cross * weights).sum(axis=0), abs=1e-4)
    assert found.local_noise == pytest.approx(values @ np.linalg.solve(among, values.T) / 5, abs=1e-4)


def test_the_height_curves_over_a_hilltop():
    x = np.arange(-550, 600, 100.0)
    points = points_at(x, 0, 100 - (x / 50) ** 2)
    assert solution.trail_height(points, around(points, [5], [0.5]))(1e4).mean == pytest.approx(100, abs=0.2)


def test_the_bearing_is_that_of_a_finely_simulated_random_walk():
    rng = np.random.default_rng(2)
    points = points_at([0, 70, 200, 260], rng.normal(0, 8, 4), 10, rng.normal(90, 8, 4))
    near, (winding, jitter, corners) = around(points, [1], [0.3]), (3, 0.5, 2)
    ends, spot = solution.middle(near.along, 2)[0], 0.3 * near.length.item()
    views = [[end] for end in ends] + [np.linspace(*ends[k : k + 2], 400) for k in range(3)] + [[spot]]
    kernel = np.array([[1e6 + winding * np.minimum.outer(one, two).mean() for one in views] for two in views])
    noise = np.r_[1, 1, 1, 1, jitter / np.diff(ends) ** 2] + corners * np.array([1, 0, 0, 1, 1, 0, 1])
    weights = np.linalg.solve(kernel[:7, :7] + np.diag(noise), kernel[:7, 7])
    found = solution.trail_bearing(points, near)(winding, jitter, corners)
    assert found.mean == pytest.approx(np.r_[points.compass, np.angle(np.diff(points.position))] @ weights, abs=1e-3)
    assert found.variance == pytest.approx(kernel[7, 7] + 1 - kernel[7, :7] @ weights, abs=0.01)


def test_minimise_finds_the_least_on_its_ladder():
    assert solution.minimise(lambda a, b: np.log(a / 32) ** 2 + np.log(8 * b) ** 2, [1, 1], (4, 2)) == [32, 1 / 8]


def test_learn_noise_recovers_noise_and_shape_despite_wild_readings():
    rng = np.random.default_rng(3)
    gap = rng.exponential(1, (4000, 1))
    seen = rng.normal(0, 2 * np.sqrt(1 + 16 * gap**2))
    seen[:20] = 9999

    def estimate(roughness):
        return Estimate(0 * gap, 1 + roughness * gap**2, 4 + 0 * gap)

    noise = solution.learn_noise(estimate, lambda guess: guess - seen, Noise(1, 4, [1]), step=0.01)
    assert noise.shape == [16] and noise.variance == pytest.approx(4, rel=0.15)


def test_the_spread_widens_where_readings_disagree():
    rng = np.random.default_rng(4)
    x = np.sort(rng.uniform(0, 50_000, 600))
    points = points_at(x, 0, rng.normal(100, np.where(x < 25_000, 1, 8)))
    sites = solution.trail_map(points, same_log=False).sites
    quiet = sites.position.imag < 25_000
    assert np.median(sites.spread[~quiet]) > 1.5 * np.median(sites.spread[quiet])


def test_a_site_spreads_over_the_climb_across_it():
    points = points_at(np.arange(0, 3000, 100.0), 0, np.arange(30) * 60.0)._replace(resolution=0.1)
    exact = Noise(variance=1e-8, trust=1e9, shape=[1e4])
    settings = solution.Settings(exact, Noise(0.01, 4, [3, 1, 1]), 0.02, {}, same_log=False)
    sites = solution.lay_sites(points, around(points, [10], (np.arange(6) + 0.5) / 6), np.ones((1, 1)), settings)
    assert sites.spread == pytest.approx(np.full(6, 10 / np.sqrt(12)), rel=0.05)


@pytest.mark.parametrize("share", [0, 0.15])
def test_the_share_of_stray_compass_readings_is_learned(share):
    rng = np.random.default_rng(5)
    x, stray = np.sort(rng.uniform(0, 90_000, 1000)), rng.random(1000) < share
    points = points_at(x, 0, 10, np.where(stray, rng.uniform(0, 360, 1000), rng.normal(90, 3, 1000)))
    assert solution.trail_map(points, same_log=False).sites.stray[0] == pytest.approx(
        share, abs=0.1 * share**0.1 + 0.01
    )


def test_learn_traffic_is_poisson_regression():
    rng = np.random.default_rng(6)
    feature, exposure = rng.normal(size=(3000, 1, 2)), rng.uniform(0.5, 1.5, 6000)
    rate = exposure * np.exp(-1 + 0.7 * feature.ravel())
    seen = np.repeat(feature.ravel(), rng.poisson(rate))[:, None, None]
    found = solution.learn_traffic(
        {"level": 1 + 0 * seen, "f": seen}, {"level": 1 + 0 * feature, "f": feature}, exposure
    )
    best = minimize(lambda w: exposure @ np.exp(w[0] + w[1] * feature.ravel()) - np.sum(w[0] + w[1] * seen), [0, 0]).x
    assert [found["level"], found["f"]] == pytest.approx(best, abs=0.01)
    assert best == pytest.approx([-1, 0.7], abs=0.06)


def test_traffic_features_on_a_known_stretch():
    steps = np.r_[np.zeros(6), np.ones(6), np.full(3, 0.5), 9, np.full(3, 0.5), np.ones(12)]  # starts at a dead end
    along = np.r_[0, steps.cumsum()][None] - steps[: HOPS - 1].sum()
    against = np.arange(2 * HOPS)[None] == HOPS - 1
    features = solution.traffic_features(LinkContext(along, against, along, np.array([[0, 0.5]])), same_log=True)
    wide = 30 / 25 + 0.02
    assert np.exp(features["spacing"]) == pytest.approx(wide)
    assert np.exp(features["near spacing"]) == pytest.approx((12 / 7 + 0.02) / wide)
    assert np.exp(features["long link"]) == pytest.approx(3 / wide)
    assert np.exp(features["one-way"]).ravel() == pytest.approx([5 / 6 + 0.025, 1 / 6 + 0.025])
    assert features["beside a point"].ravel() == pytest.approx([np.exp(-((0.5 / 0.4 / wide) ** 2)), 1, 0, 0], abs=1e-6)


def test_the_compass_is_never_taken_as_finer_than_whole_degrees():
    certain = Estimate(np.zeros(1), np.ones(1), np.zeros(1))
    assert solution.concentration_of(certain, Noise(1e-12, 4, [])) < 1 / DEGREE**2


def test_a_link_that_one_end_chose_counts_half():
    points = points_at(np.r_[0:1000:100, 450], np.r_[np.zeros(10), 120])
    assert solution.trail_map(points, same_log=False).learned["trail length"] == pytest.approx(900 + 130)


def test_a_wild_value_stays_wild_however_often_it_repeats():
    assert solution.off_centre(np.r_[np.arange(200), np.full(50, -9999)])[-1] > 2


def test_a_left_out_point_has_no_part_in_its_own_prediction():
    points = points_at(np.arange(0, 1000, 100.0))
    point, context = solution.leave_out(points, solution.thread(points), np.arange(10))
    assert point.tolist() == list(range(1, 9))  # the two ends have a trail on one side only
    assert not (context.point == point[:, None]).any()
