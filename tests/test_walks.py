import itertools
import re
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import simulate
import walks
from conftest import LINE, ROOT, process
from solution import POSITION, positions_of

WALK = "track,elevation,direction,distance\na,12,90,\na,22,90,100\na,33,90,110\n"


def misses(train, test):
    return abs(positions_of(walks.locate(train, test.drop(columns=POSITION))) - positions_of(test))


@pytest.fixture
def walk(run):
    return partial(run, main=walks.main)


@pytest.fixture(scope="module")
def hikes(world):
    return world[0], simulate.simulate_walks(3, 12, 12)


@pytest.fixture(scope="module")
def indoor():
    table = simulate.simulate_floor(0, 55)
    return table[table["track"] < 40], table[table["track"] >= 40].reset_index(drop=True)


@pytest.fixture(params=["hikes", "indoor"])
def case(request):
    return request.getfixturevalue(request.param)


@given(st.integers(0, 10**6), st.integers(1, 4), st.integers(1, 5))
def test_forward_backward_matches_enumerating_every_path(seed, places, rows):
    rng = np.random.default_rng(seed)
    prior, evidence = rng.dirichlet(np.ones(places)), rng.random((rows, places)) + 1e-3
    chance = rng.random((rows, places, places)) * (rng.random((rows, places, places)) < 0.5)

    def moves(row, beam):
        source, target = np.nonzero(chance[row][beam])
        return walks.Moves(source, target, chance[row][beam[source], target])

    expected = np.zeros((rows, places))
    for path in itertools.product(range(places), repeat=rows):
        steps = [chance[row, path[row - 1], path[row]] + walks.JUMP * prior[path[row]] for row in range(1, rows)]
        expected[range(rows), path] += prior[path[0]] * np.prod(steps) * evidence[range(rows), path].prod()
    found, log_likelihood = walks.forward_backward(prior, evidence, moves)
    assert log_likelihood == pytest.approx(np.log(expected[0].sum()))
    for (beam, share), row in zip(found, expected, strict=True):
        assert share == pytest.approx(row[beam] / row.sum())


def test_the_beam_loses_nothing_against_the_exact_pass(indoor, monkeypatch):
    beamed = misses(*indoor).mean()
    monkeypatch.setattr(walks, "beam_of", lambda belief: np.arange(len(belief)))
    assert beamed == pytest.approx(misses(*indoor).mean(), abs=0.05)


@given(st.integers(0, 10**6))
def test_the_answer_minimises_expected_distance(seed):
    rng = np.random.default_rng(seed)
    places, chance = rng.random((6, 2)) @ [100, 100j], rng.dirichlet(np.ones(6))
    (answer,) = walks.geometric_medians(places, [(np.arange(6), chance)])
    grid = (np.arange(100) + 1j * np.arange(100)[:, None]).reshape(-1, 1)
    assert abs(answer - places) @ chance < 1.01 * (abs(grid - places) @ chance).min()


def test_walks_beat_single_readings_even_without_movement(case):
    train, test = case
    alone = misses(train, test.assign(track=test.index)).mean()
    assert misses(train, test).mean() < 0.3 * alone
    assert misses(train, test.drop(columns=["dx", "dy", "distance"], errors="ignore")).mean() < alone


def test_interleaved_tracks_keep_their_answers_and_order(case):
    train, test = case
    order = test.groupby("track").cumcount().sort_values(kind="stable").index
    assert misses(train, test.loc[order]) == pytest.approx(misses(train, test)[order])


@pytest.mark.parametrize("wild", [{"elevation": -9999}, {"elevation": 40, "direction": 0}, {"distance": 1e6}])
def test_a_wild_row_spoils_no_other(hikes, wild):
    train, test = hikes
    spoilt, row = test.copy(), test.index % 12 == 6
    spoilt.loc[row, list(wild)] = list(wild.values())
    assert np.quantile(misses(train, spoilt)[~row], 0.8) < 100


def test_a_jump_spoils_neither_side(hikes):
    train, test = hikes
    joined = test.assign(track=test["track"] // 2, distance=test["distance"].fillna(250))
    assert np.quantile(misses(train, joined), 0.9) < 100


def test_the_compass_convention_does_not_matter(hikes):
    from_east = [table.assign(direction=90 - table["direction"]) for table in hikes]
    assert misses(*from_east) == pytest.approx(misses(*hikes), abs=1)


def test_silent_rows_and_unknown_access_points(indoor):
    train, test = indoor
    silent = test.copy()
    silent.loc[test.index % 4 == 0, walks.wifi_columns(test)] = np.nan
    assert misses(train, silent).mean() < 2
    assert misses(train, pd.concat([test, pd.Series(-40, test.index, name="wifi_new")], axis=1)) == pytest.approx(
        misses(*indoor)
    )


def test_generated_waypoints_reach_unsurveyed_places(indoor):
    train, test = indoor
    unseen = test["x"] == 12
    assert np.median(misses(train[train["x"] != 12], test)[unseen]) < 3  # the nearest known one is 6 m off


def test_stride_is_learned(indoor):
    assert walks.learn_gait(indoor[0]).expected(6 * 1.12) == pytest.approx(6, abs=0.3)


def test_walks_of_one_and_of_ten_thousand(walk):
    assert walk(LINE, "track,elevation,direction\n1,20,90\n").rows.shape == (1, 2)
    there_and_back = "1,15,90,100\n1,25,90,100\n1,35,270,100\n1,25,270,100\n"
    slope = pd.DataFrame({"x": range(0, 400, 10), "y": 0, "elevation": range(10, 50), "direction": [90, 270] * 20})
    rows = walk(slope, "track,elevation,direction,distance\n" + there_and_back * 2500).rows
    assert rows[-4:, 0] == pytest.approx([50, 150, 250, 150], abs=15)
    assert len(rows) == 10_000


def test_saved_forms_and_an_empty_file(walk):
    assert walk(
        LINE, ("Track, and more\r\n" + WALK.replace(",", ";").replace("track", "Track")).encode("utf-16")
    ) == walk(LINE, WALK)
    assert walk(LINE, "track,elevation,direction\n") == (0, "", "")


@pytest.mark.parametrize(
    ("test", "options", "words"),
    [
        ("elevation,direction\n20,90\n", [], ["test.csv", "track"]),
        ("track,wifi_1\na,-50\n", [], ["test.csv", "elevation and direction"]),
        ("track,elevation,direction,dx\na,20,90,1\n", [], ["test.csv", "dx and dy"]),
        (WALK + ",30,90,5\n", [], ["test.csv", "line 5", "track"]),
        (WALK + "a,30,90,-5\n", [], ["test.csv", "line 5", "distance"]),
        (WALK + "End of log\n", [], ["test.csv", "line 5", "End of log"]),
        (WALK, ["-o", "train.csv"], ["overwrite"]),
        (None, ["--cv"], ["train.csv", "no track column"]),
    ],
)
def test_refusals(walk, test, options, words):
    result = walk(LINE, test, *options)
    assert result.refused(*words), result


def test_cv_holds_out_whole_tracks(walk, indoor, monkeypatch):
    shared, fit = [], walks.decoder_for
    monkeypatch.setattr(walks, "decoder_for", lambda a, b: shared.append({*a["track"]} & {*b["track"]}) or fit(a, b))
    alone, _, whole, _ = map(float, re.findall(r"([\d.]+) m\b", walk(indoor[0], None, "--cv", "--plot", "cv.png").out))
    assert shared == [set()] * 5
    assert whole < alone
    assert Path("cv.png").exists()


def test_the_example_through_the_real_command(tmp_path):
    data, options = ROOT / "data", ["-o", "answer.txt", "--plot", "walks.png", "--truth"]
    result = process(
        ROOT / "walks.py", data / "train.csv", data / "walks.csv", *options, data / "walks-truth.csv", cwd=tmp_path
    )
    assert float(re.fullmatch(r"mean distance (.*) m\n", result.err)[1]) < 500
    assert np.loadtxt(tmp_path / "answer.txt").shape == (200, 2)
    assert (tmp_path / "walks.png").read_bytes().startswith(b"\x89PNG")
