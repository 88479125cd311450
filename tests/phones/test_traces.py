"""Phone traces: reading them, their sensors and scans, and floor plans."""

import numpy as np
import pytest
import shapely

import simulate_mall
from walking.indoors import plans
from walking.phones import sensors
from walking.phones.malls import outing_of, scan_places
from walking.phones.traces import parse_trace

TRACE = """#\tstartTime:1570000000000
#\tSiteID:a\tSiteName:商场
1570000002000\tTYPE_WAYPOINT\t3.5\t4
1570000001000\tTYPE_WAYPOINT\t1\t2
1570000001020\tTYPE_ACCELEROMETER\t0.1\t0.2\t9.8\t3
1570000001020\tTYPE_ACCELEROMETER_UNCALIBRATED\t7\t7\t7\t0\t0\t0\t3
1570000001030\tTYPE_BEACON\tu\t1\t2\t-56\t-90\t35.0\taddress\t1570000001030
1570000001500\tTYPE_WIFI\t\tone\t-50\t2412\t1570000001400
1570000001500\tTYPE_WIFI\t"my #1 TYPE_ café\ttwo\t-60\t2412\t1569999981400
1570000003500\tTYPE_WIFI\t\tone\t-50\t2412\t1570000001400
1570000003500\tTYPE_WIFI\tNA\ttwo\t-65\t2412\t1570000003400
#\tendTime:1570000004000
"""
ODDITIES = {
    "no end time": lambda text: text[: text.index("#\tendTime")],
    "no line ends": lambda text: text.replace("\n157", "157").replace("\n#\tend", "#\tend"),
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "a cut line": lambda text: text + "1570000005000\tTYPE_WAYPOINT\t9\n1570000005000\tTYPE_WIFI\tcut",
    "a garbled line": lambda text: (
        text + "15700\0\0\tTYPE_WAYPOINT\tx\ty\n1570000005000\tTYPE_ACCELEROMETER\t1\tnan\t-\n"
    ),
}


def trace_of(text):
    return parse_trace(text.encode())


@pytest.mark.parametrize("oddity", [str, *ODDITIES.values()], ids=["clean", *ODDITIES])
def test_every_oddity_is_read(oddity):
    trace = trace_of(oddity(TRACE))
    assert (trace.waypoints - [1570000000, 0, 0]).tolist() == [[1, 1, 2], [2, 3.5, 4]]
    assert trace.sensors["ACCELEROMETER"][:, 1:].tolist() == [[0.1, 0.2, 9.8]]
    assert trace.wifi[["access_point", "dbm"]].values.tolist() == [
        ["one", -50],
        ["two", -60],
        ["one", -50],
        ["two", -65],
    ]


def test_each_reading_counts_once_and_by_its_age_whatever_the_clock():
    outing = outing_of(trace_of(TRACE))
    assert outing.readings["scan"].tolist() == [0, 0, 1]
    assert outing.readings["weight"].tolist() == pytest.approx([1, 0.12, 1], abs=0.01)
    zeroed = outing_of(trace_of(TRACE.replace("\n157000000", "\n000000000")))
    assert zeroed.readings["weight"].tolist() == pytest.approx(outing.readings["weight"].tolist())


def walked(seed, folder, turns=8):
    rng = np.random.default_rng(seed)
    path = np.cumsum(np.r_[0, rng.uniform(3, 9, turns) * np.exp(1j * np.cumsum(rng.normal(0, 1.2, turns)))])
    times = np.r_[0, np.cumsum(abs(np.diff(path)) / rng.uniform(0.8, 1.6, turns))]
    simulate_mall.write_trace(folder / "walk.txt", "site", simulate_mall.sensor_records(rng, path, times), 0)
    return parse_trace((folder / "walk.txt").read_bytes()).sensors, times, path


@pytest.fixture(scope="module")
def outings(tmp_path_factory):
    return [walked(seed, tmp_path_factory.mktemp("walks")) for seed in range(30)]


@pytest.fixture(scope="module")
def pedometer(outings):
    return sensors.Pedometer([(sensors.motion_of(raw), times, path) for raw, times, path in outings[:22]])


def slips(pedometer, outings, change=dict):
    strides = [pedometer.strides(sensors.motion_of(change(raw)), times) for raw, times, _ in outings]
    return np.concatenate([one.offset[1:] - np.diff(path) for one, (*_, path) in zip(strides, outings, strict=True)])


def test_movement_is_learned_and_the_gyroscope_steadies_the_compass(pedometer, outings):
    error = abs(slips(pedometer, outings[22:])).mean()
    assert error < 0.7 and error < 0.7 * abs(slips(sensors.Pedometer([]), outings[22:])).mean()
    no_gyroscope = abs(slips(pedometer, outings[22:], lambda raw: raw | {"GYROSCOPE": raw["GYROSCOPE"][:0]})).mean()
    assert 1.2 * error < no_gyroscope < 1.5


def test_a_badly_calibrated_compass_is_trusted_less(outings):
    def spoilt(raw, seed):
        rotation, rng = raw["ROTATION_VECTOR"].copy(), np.random.default_rng(seed)
        angle = 2 * np.arcsin(rotation[:, 3]) + rng.normal(0, 0.4) + 0.8 * np.sin(rotation[:, 0])
        rotation[:, 3] = np.sin(np.angle(np.exp(1j * angle)) / 2)
        return raw | {"ROTATION_VECTOR": rotation}

    walks = [(sensors.motion_of(spoilt(raw, k) if k % 2 else raw), *rest) for k, (raw, *rest) in enumerate(outings)]
    pedometer = sensors.Pedometer(walks[:26])
    good, bad = (np.nanmean(pedometer.strides(*walk[:2]).across) for walk in walks[26:28])
    assert bad > 1.5 * good


def test_moves_beyond_the_sensors_are_unknown(pedometer, outings):
    raw, times, _ = outings[0]
    assert np.isnan(pedometer.strides(sensors.motion_of(raw), np.r_[times[:3], 900]).offset).tolist() == [1, 0, 0, 1]
    assert sensors.motion_of(raw | {"ROTATION_VECTOR": raw["ROTATION_VECTOR"][:0]}) is None


def test_scans_are_placed_by_effort_not_by_the_clock():
    time = np.arange(11.0)
    standing_first = sensors.Motion(time, np.maximum(time - 5, 0)[:, None], None, None, 1)
    outing = outing_of(trace_of(TRACE))._replace(times=time[::10], scan_times=np.array([4, 7.5]))
    assert scan_places(outing._replace(motion=standing_first), np.array([0, 10j])) == pytest.approx([0, 5j], abs=0.05)


@pytest.fixture
def plan(tmp_path):
    simulate_mall.write_plan(tmp_path)
    return plans.read_plan(tmp_path)


def test_the_plan_is_the_outline_less_the_shops_in_metres(plan):
    assert plan.corridors.bounds == pytest.approx((0, 0, 52, 52)) and plan.corridors.area == pytest.approx(52**2 - 1600)


def layout_of(plan, visited):
    return plans.Layout([plans.Storey(0, plan, visited, np.arange(len(visited)))])


def test_waypoints_keep_to_the_corridors(plan):
    layout = layout_of(plan, np.array([2 + 2j, 2 + 8j]))
    position = layout.waypoints.position
    assert not ((abs(position.real - 14) < 8.5) & (abs(position.imag - 14) < 8.5)).any()
    assert abs(position - (50 + 50j)).min() < 1


def test_generated_waypoints_favour_the_distances_that_known_ones_keep(plan):
    def share(visited, wanted):
        waypoints = layout_of(plan, visited).waypoints
        position, prior = waypoints.position[len(visited) :], waypoints.prior[len(visited) :]
        return prior[wanted(position)].sum() / prior.sum()

    def from_walls(visited):  # in a corridor far from all of them
        position, _, prior, _ = layout_of(plan, visited).waypoints
        away = shapely.distance(plan.corridors.boundary, shapely.points(position.imag, position.real))
        return np.average(away, weights=prior * (position.real > 48))

    along = np.arange(7.0, 22, 1)
    middle, beside = (np.r_[off + 1j * along, along + 1j * off] for off in (26, 24.5))
    assert from_walls(beside) < 0.7 * from_walls(middle)
    assert share(middle, lambda at: at.real > 48) < 0.5 * share(middle[::9], lambda at: at.real > 48)


def test_generated_waypoints_favour_corners_if_known_ones_do(plan):
    def share(corners):
        waypoints = layout_of(plan._replace(corners=corners), visited).waypoints
        position, prior = waypoints.position[len(visited) :], waypoints.prior[len(visited) :]
        return prior[plans.distance_to(plan.corners, position) < 1.2].sum() / prior.sum()

    visited = plan.corners[abs(plan.corners.real - 26) < 23][::2]
    visited = np.unique(np.r_[visited + 0.3, visited + 0.3j])
    assert share(plan.corners) > 1.1 * share(np.array([1000j]))


def test_liking_is_the_ratio_of_shares():
    offered = np.repeat([1.0, 4.0], 5000)
    assert plans.liking(np.repeat([1.0, 4.0], [900, 100]), offered)[[0, -1]] == pytest.approx([1.8, 0.2], abs=0.01)


def test_the_trees_learn_what_the_linear_fit_cannot(outings):
    def stretched(path):  # as if strides were longer on the diagonals
        return np.r_[0, np.cumsum(np.diff(path) * (1 + 0.3 * np.sin(2 * np.angle(np.diff(path)))))]

    walks = [(raw, times, stretched(path)) for raw, times, path in outings]
    pedometer = sensors.Pedometer([(sensors.motion_of(raw), *rest) for raw, *rest in walks[:24]])
    with_trees, pedometer.forest = abs(slips(pedometer, walks[24:])).mean(), None
    assert with_trees < 0.9 * abs(slips(pedometer, walks[24:])).mean()
