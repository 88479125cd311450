"""walks.py on tables, from the command line."""

import re

import numpy as np
import pandas as pd
import pytest

from conftest import ASKED, LINE, ROOT, SCANS, WALK, process


def test_walks_of_one_and_of_ten_thousand(walk):
    assert walk(LINE, "track,elevation,direction\n1,20,90\n").rows.shape == (1, 2)
    there_and_back = "1,15,90,100\n1,25,90,100\n1,35,90,100\n1,45,270,100\n1,35,270,100\n1,25,270,100\n"
    slope = pd.DataFrame({"x": range(0, 400, 10), "y": 0, "elevation": range(10, 50), "direction": [90, 270] * 20})
    rows = walk(slope, "track,elevation,direction,distance\n" + there_and_back * 1700).rows
    assert rows[-6:, 0] == pytest.approx([50, 150, 250, 350, 250, 150], abs=15)
    assert len(rows) == 10_200


@pytest.mark.parametrize(
    ("train", "test", "options", "words"),
    [
        (LINE, "elevation,direction\n20,90\n", [], ["test.csv", "track"]),
        (LINE, "track,wifi_1\na,-50\n", [], ["test.csv", "elevation and direction"]),
        (LINE, "track,elevation,direction,dx\na,20,90,1\n", [], ["test.csv", "dx and dy"]),
        (LINE, WALK + ",30,90,5\n", [], ["test.csv", "line 5", "track"]),
        (LINE, WALK + "a,30,90,-5\n", [], ["test.csv", "line 5", "distance"]),
        (LINE, WALK + "End of log\n", [], ["test.csv", "line 5", "End of log"]),
        (LINE, "track,elevation,direction,fix_x,fix_y\na,20,90,1,2\n", [], ["test.csv", "line 2", "fix_radius"]),
        (LINE, WALK, ["-o", "train.csv"], ["overwrite"]),
        (LINE, None, ["--cv"], ["train.csv", "no track column"]),
        ("track,x,y,elevation,direction\n", None, ["--cv"], ["train.csv", "at least one"]),
        (SCANS, None, ["--cv"], ["train.csv", "at least 5"]),
        (SCANS, ASKED.replace("-", ""), [], ["test.csv", "dBm"]),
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


def test_the_example_through_the_real_command(tmp_path):
    data, options = ROOT / "data", ["-o", "answer.txt", "--plot", "walks.png", "--radius", "--truth"]
    command = ROOT / "walks.py", data / "train.csv", data / "walks.csv", *options, data / "walks-truth.csv"
    assert float(re.match(r"mean distance (.*?) m", process(*command, cwd=tmp_path).err)[1]) < 100
    assert np.loadtxt(tmp_path / "answer.txt").shape == (200, 3)
    assert (tmp_path / "walks.png").read_bytes().startswith(b"\x89PNG")
