"""walks.py on tables: reading, refusals, reports and pictures."""

import ast
import re
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import simulate
import solution
from conftest import LINE, ROOT, misses, process
from solution import InputError, positions_of
from walking import WalkLocator, cross_validate
from walking.io import pictures
from walking.io.tables import read_log

WALK = "track,elevation,direction,distance\na,12,90,\na,22,90,100\na,33,90,110\n"
SCANS = "x,y,wifi_1,wifi_2,wifi_3\n0,0,-40,-70,\n10,0,-55,-55,-80\n20,0,-70,-40,-60\n"
ASKED = "wifi_1,wifi_2,wifi_3\n-41,-70,\n-70,-41,-60\n"


def test_walks_of_one_and_of_ten_thousand(walk):
    assert walk(LINE, "track,elevation,direction\n1,20,90\n").rows.shape == (1, 2)
    there_and_back = "1,15,90,100\n1,25,90,100\n1,35,270,100\n1,25,270,100\n"
    slope = pd.DataFrame({"x": range(0, 400, 10), "y": 0, "elevation": range(10, 50), "direction": [90, 270] * 20})
    rows = walk(slope, "track,elevation,direction,distance\n" + there_and_back * 2500).rows
    assert rows[-4:, 0] == pytest.approx([50, 150, 250, 150], abs=15)
    assert len(rows) == 10_000


def test_saved_forms_units_and_an_empty_file(walk):
    clean = walk(LINE, WALK)
    assert walk(LINE, ("Track, and more\r\n" + WALK.replace(",", ";").title()).encode("utf-16")) == clean
    assert (
        walk(LINE, WALK.replace("distance", "distance (km)").replace(",100", ",0.1").replace(",110", ",0.11")) == clean
    )
    assert walk(LINE, "track,elevation,direction\n", "--plot", "a.png") == (0, "", "")
    assert walk(SCANS, "wifi_1\n") == (0, "", "")


def test_one_stray_strength_leaves_the_elevations_in_use(walk):
    train, test = (text.replace("\n", ",wifi_a\n", 1) for text in (LINE, WALK))
    assert walk(train.replace("10,90", "10,90,-50"), test.replace("12,90,", "12,90,,-50")) == walk(LINE, WALK)


def test_odd_readings_get_the_notes_of_single_readings(walk):
    err = walk(LINE, WALK + "a,9000,90,10\n,,,\na,,90,10\na,20,90,1e5\n").err
    assert all(note in err for note in ("far outside", "skipped as empty", "with a blank", "longer than the map"))
    assert "without a known access point" in walk(SCANS, "track," + ASKED.replace("\n", "\n1,") + ",,\n").err


@pytest.mark.parametrize(
    "name", ["WAP00{}", "MAC{}", "a4:5e:60:00:00:0{}", "guest (A4-5E-60-00-00-0{})", "WiFi {} (dBm)"]
)
def test_access_points_as_the_field_names_them(walk, name):
    def renamed(text):
        return re.sub(r"wifi_(\d)", lambda match: name.format(match[1]), text).replace(",\n", ",100\n")

    assert walk(renamed(SCANS), renamed(ASKED)) == walk(SCANS, ASKED)


def test_floors_print_and_ujis_columns_are_read(walk):
    table = simulate.simulate_survey(0, 120)
    table = table.assign(x=table["x"] - 7600, y=table["y"] + 4_864_900)
    uji = table.fillna(100).rename(columns={"x": "LONGITUDE", "y": "LATITUDE", "floor": "FLOOR"}).assign(USERID=3)
    uji[100:].to_csv("truth.csv", index=False)
    result = walk(uji[:100], uji[100:], "--truth", "truth.csv", "--radius", "--plot", "floors.svg")
    assert re.fullmatch(r"(-\d+\.\d\d \d+\.\d\d [01] \d+\.\d\d\n){20}", result.out)
    assert result.rows[:, :3] == pytest.approx(walk(table[:100], table[100:]).rows)
    assert "on the right floor" in result.err and "inside their circles" in result.err
    assert all(f"Floor {level}" in Path("floors.svg").read_text() for level in (0, 1))
    walk(table[:100], table[100:], "-o", "answer.txt")
    assert "0.00 m with 15 m" in walk(table[:100], table[100:], "--truth", "answer.txt").err


def test_positions_in_a_test_file_and_floors_on_trails_are_ignored(walk):
    assert walk(SCANS, "x,floor," + ASKED.replace("\n-", "\n?,?,-")) == walk(SCANS, ASKED)
    assert walk(LINE.replace("n\n", "n,floor\n").replace("90", "90,3"), WALK) == walk(LINE, WALK)


def test_a_row_of_blanks_among_single_scans_is_a_scan(walk):
    rows = walk(SCANS, ASKED.replace(",\n", ",\n,,\n")).rows
    assert rows[[0, 2]] == pytest.approx(walk(SCANS, ASKED).rows)


def test_offsets_serve_in_the_mountains_too(example):
    train, _, hikes = example
    moved = hikes.groupby("track")[["x", "y"]].diff().set_axis(["dx", "dy"], axis=1)
    assert misses(WalkLocator().fit(train), hikes.drop(columns="distance").join(moved)[:80]).mean() < 40


def test_walks_use_only_the_names_that_the_solver_declares():
    used = set()
    for path in [ROOT / "walks.py", *ROOT.glob("walking/**/*.py")]:
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module == "solution":
                used |= {alias.name for alias in node.names}
            elif isinstance(node, ast.Attribute) and getattr(node.value, "id", "") == "solution":
                used.add(node.attr)
    assert used == {name for names in solution.FOR_WALKS.values() for name in names.split()}


def test_longitude_beside_x_is_ignored(walk):
    assert walk(SCANS.replace("\n", ",longitude (deg)\n", 1), ASKED) == walk(SCANS, ASKED)


def test_a_wide_blank_table_costs_far_under_fifty_bytes_a_cell(tmp_path):
    header = "x,y" + "".join(f",wifi_{i}" for i in range(1000))
    (tmp_path / "wide.csv").write_text(header + ("\n1,2" + ",-50" * 10 + "," * 990) * 2000)
    tracemalloc.start()
    _, log = read_log(tmp_path / "wide.csv", placed=True)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert log.strengths.nnz == 20_000 and peak < 5 * 2000 * 1000


RUNNING = "track,elevation,direction,distance\n" + "".join(f"a,{10 + 4 * i},90,{40 * i}\n" for i in range(8))


@pytest.mark.parametrize(
    ("train", "test", "options", "words"),
    [
        (LINE, "elevation,direction\n20,90\n", [], ["test.csv", "track"]),
        (LINE, "track,wifi_1\na,-50\n", [], ["test.csv", "elevation and direction"]),
        (LINE, "track,elevation,direction,dx\na,20,90,1\n", [], ["test.csv", "dx and dy"]),
        (LINE, WALK + ",30,90,5\n", [], ["test.csv", "line 5", "track"]),
        (LINE, WALK + "a,30,90,-5\n", [], ["test.csv", "line 5", "distance"]),
        (LINE, WALK + "End of log\n", [], ["test.csv", "line 5", "End of log"]),
        (LINE, WALK.replace("distance", "distance (steps)"), [], ["test.csv", "steps", "metres"]),
        (LINE, RUNNING, [], ["test.csv", "running total"]),
        (LINE, WALK, ["-o", "train.csv"], ["overwrite"]),
        (LINE, None, ["--cv"], ["train.csv", "no track column"]),
        ("track,x,y,elevation,direction\n", None, ["--cv"], ["train.csv", "at least one"]),
        (SCANS, None, ["--cv"], ["train.csv", "at least 5"]),
        (SCANS, ASKED.replace("-", ""), [], ["test.csv", "dBm"]),
        (SCANS, "track,wifi_1\na,\nb,\n", [], ["test.csv", "dBm"]),
        (SCANS, ASKED.replace("wifi_1", "wifi_1 (%)"), [], ["test.csv", "dBm"]),
        (SCANS, ASKED.replace("_1", "_01").replace("_2", "_02"), [], ["test.csv", "wifi_01", "name them alike"]),
        (SCANS, ASKED.replace("wifi_3", "wifi_3,distance"), [], ["test.csv", "track"]),
        (SCANS.replace("-", ""), ASKED, [], ["train.csv", "dBm"]),
        ("x,y,floor,wifi_1\n0,0,0.5,-40\n", ASKED, [], ["train.csv", "line 2", "floor"]),
        ("LONGITUDE,LATITUDE,WAP1\n18.001,59.301,-40\n18.002,59.301,-50\n", ASKED, [], ["train.csv", "metres"]),
    ],
)
def test_refusals(walk, train, test, options, words):
    result = walk(train, test, *options)
    assert result.refused(*words), result


def test_the_python_interface_checks_its_input(indoor):
    train, test = indoor[0][:80], indoor[1][:3].set_axis(list("abc"))
    with pytest.raises(InputError, match="not fitted"):
        WalkLocator().predict(test)
    locator = WalkLocator().fit(train)
    assert list(locator.predict(test).index) == list("abc")
    with pytest.raises(InputError, match="row b, column track"):
        locator.predict(test.assign(track=[1, np.nan, 1]))
    with pytest.raises(InputError, match="must hold numbers"):
        locator.predict(test.assign(wifi_1="weak"))


def test_cv_holds_out_whole_tracks(walk, indoor, monkeypatch):
    sizes, fit = set(), WalkLocator.fit
    monkeypatch.setattr(
        WalkLocator, "fit", lambda self, log: sizes.update(log.rows.groupby("track").size()) or fit(self, log)
    )
    report = walk(indoor[0][:72], None, "--cv", "--plot", "cv.png").out
    alone, alone_error, whole, _ = map(float, re.findall(r"([\d.]+) m\b", report))
    assert sizes == {8} and "9 tracks" in report and whole < alone and alone_error > 0.1
    assert Path("cv.png").exists()


def test_cv_without_tracks_holds_out_whole_places(walk):
    table = simulate.simulate_survey(0, 10)
    errors = cross_validate(pd.concat([table] * 3))
    assert len(errors) == 10 and errors["each reading alone"].min() > 1
    assert "of rows on the right floor" in walk(table, None, "--cv").out


def test_the_picture_tells_walks_apart_and_keeps_names_as_text():
    answer = pd.DataFrame({"track": ["$\\a$", "b"] * 2, "x": [0, 9, 1, 8], "y": [0, 5, 2, 6], "radius": [1, 1, 3, 4]})
    panel = pictures.Panel("Walks", np.ones(4, bool), np.zeros(1, complex), [])
    figure = pictures.walks_figure(answer, positions_of(answer) + 1, [panel])
    figure.draw_without_rendering()  # would fail on the name, were it read as mathematics
    ends = [line for line in figure.axes[0].lines if line.get_marker() == "s" and len(line.get_xdata())]
    assert [line.get_xydata().tolist() for line in ends] == [[[1, 2]], [[8, 6]]]
    assert ends[0].get_color() != ends[1].get_color()
    assert [circles.get_offsets().tolist() for circles in figure.axes[0].collections[:2]] == [[[1, 2]], [[8, 6]]]
    assert "true position" in [text.get_text() for text in figure.legends[0].get_texts()]


def test_the_example_through_the_real_command(tmp_path):
    data, options = ROOT / "data", ["-o", "answer.txt", "--plot", "walks.png", "--radius", "--truth"]
    command = ROOT / "walks.py", data / "train.csv", data / "walks.csv", *options, data / "walks-truth.csv"
    assert float(re.match(r"mean distance (.*?) m", process(*command, cwd=tmp_path).err)[1]) < 100
    assert np.loadtxt(tmp_path / "answer.txt").shape == (200, 3)
    assert (tmp_path / "walks.png").read_bytes().startswith(b"\x89PNG")
