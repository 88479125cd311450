"""Tables of walks as people save them."""

import re
import tracemalloc
from pathlib import Path

import pytest

import simulate
from conftest import ASKED, LINE, SCANS, WALK
from walking.io.tables import read_log


def test_saved_forms_units_and_an_empty_file(walk):
    clean = walk(LINE, WALK)
    assert walk(LINE, ("Track, and more\r\n" + WALK.replace(",", ";").title()).encode("utf-16")) == clean
    assert (
        walk(LINE, WALK.replace("distance", "distance (km)").replace(",100", ",0.1").replace(",110", ",0.11")) == clean
    )
    assert walk(LINE, "track,elevation,direction\n", "--plot", "a.png") == (0, "", "")
    assert walk(SCANS, "wifi_1\n") == (0, "", "")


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


def test_longitude_beside_x_is_ignored(walk):
    assert walk(SCANS.replace("\n", ",longitude (deg)\n", 1), ASKED) == walk(SCANS, ASKED)


def test_a_wide_blank_table_costs_under_30_bytes_a_cell(tmp_path):
    header = "x,y" + "".join(f",wifi_{i}" for i in range(1000))
    (tmp_path / "wide.csv").write_text(header + ("\n1,2" + ",-50" * 10 + "," * 990) * 2000)
    tracemalloc.start()
    _, log, _ = read_log(tmp_path / "wide.csv")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert log.scans.dbm.nnz == 20_000 and peak < 30 * 2000 * 1000
