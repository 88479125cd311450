"""Files as people save them: the same answer, a sensible one, or a refusal that names the cause."""

from pathlib import Path

import numpy as np
import pytest

import solution
from conftest import LINE, READINGS

TRAIN = "x,y,elevation,direction\n0.5,-2.25,1010.5,90\n1000.5,3,1020,85\n2000,0,1030.5,95\n3000,7.5,1040,270\n"
TEST = "elevation,direction\n1020.5,90\n1035,270\n"


def each_line(change):
    return lambda text: "".join(change(line) + "\n" for line in text.splitlines())


def european(text):
    return text.replace(",", ";").replace(".", ",")


SAVED_FORMS = {
    "semicolons and decimal commas": european,
    "semicolons and points": lambda text: text.replace(",", ";"),
    "thousands points": lambda text: european(text).replace("1020", "1.020"),
    "thousands points, tabs": lambda text: european(text).replace("1020", "1.020").replace(";", "\t"),
    "thousands spaces": lambda text: european(text).replace("1020", "1\xa0020"),
    "thousands commas": lambda text: text.replace(",", "\t").replace("1020", "1,020"),
    "quoted decimal commas": each_line(lambda line: '"' + european(line).replace(";", '","') + '"'),
    "tabs": lambda text: text.replace(",", "\t"),
    "aligned by spaces": lambda text: text.replace(",", "   "),
    "spaces after commas": lambda text: text.replace(",", ", "),
    "BOM": lambda text: text.encode("utf-8-sig"),
    "UTF-16": lambda text: text.encode("utf-16"),
    "Windows code page": lambda text: text.replace("direction", "direction (°)").encode("cp1252"),
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "title": lambda text: 'Hike "log, by elevation\n\n' + text,
    "title that names the columns": lambda text: "x y elevation direction of my hike\n" + text,
    "sep line": lambda text: "sep=;\n" + european(text),
    "empty rows": lambda text: text.replace("\n", "\n\n,,,\n"),
    "trailing commas": each_line(lambda line: line + ",,"),
    "trailing commas under the header": each_line(lambda line: line if "direction" in line else line + ","),
    "case, spaces, units": lambda text: text.replace("elevation,direction", " Elevation (m) ,DIRECTION_deg"),
    "column order": each_line(lambda line: ",".join(line.split(",")[::-1])),
    "index and notes": each_line(lambda line: f",{line},note" if "direction" in line else f'7,{line},"a, b"'),
    "bearings past a turn": lambda text: text.replace(",90\n", ",810\n").replace(",270\n", ",-90\n"),
    "degree signs, true minus": lambda text: text.replace(",90\n", ",90°\n").replace("-", "−"),
}


@pytest.mark.parametrize("form", SAVED_FORMS.values(), ids=SAVED_FORMS)
def test_saved_forms_give_the_clean_answers(run, form):
    clean = run(TRAIN, TEST)
    assert clean.rows.shape == (2, 2)
    assert run(form(TRAIN), TEST) == clean
    assert run(TRAIN, form(TEST)) == clean


def test_a_blank_training_cell_is_left_out_and_reported(run):
    result = run(LINE + "150,0,,90\n")
    assert result.out == run().out
    assert "1 row(s) with a blank left out, first on line 6" in result.err


def test_half_a_reading_is_answered_from_the_other_half(run):
    rows = run(LINE, "elevation,direction\n15,\n,90\n35,90\n").rows
    assert len(rows) == 3
    assert rows[0, 0] < 120 and rows[1, 0] == pytest.approx(150, abs=1) and rows[2, 0] > 180


@pytest.mark.parametrize("method", solution.METHODS)
def test_far_readings_are_answered_and_counted(run, method):
    result = run(LINE, READINGS + "9000,90\n-9999,0\n", "--method", method)
    assert len(result.rows) == 4
    assert "2 row(s) far outside" in result.err


def test_a_lone_point_is_kept(run):
    assert run(LINE + "50000,0,500,90\n", "elevation,direction\n500,90\n").rows[0] == pytest.approx([50000, 0], abs=50)


@pytest.mark.parametrize("method", solution.METHODS)
@pytest.mark.parametrize(
    "rows",
    [
        [(5, 7, 20, 90)],
        [(0, 0, 20, 90), (100, 0, 30, 0)],
        [(0, 0, 20, 90), (5000, 0, 30, 90), (0, 9000, 40, 0)],
        [(50 * i, i * i, 20, 90) for i in range(150)],
        [(500, 700, 20 + i % 9, 7 * i) for i in range(150)],
    ],
    ids=["one row", "two rows", "far apart", "level", "one position"],
)
def test_degenerate_maps_are_answered_within_their_bounds(run, rows, method):
    text = "x,y,elevation,direction\n" + "".join(",".join(map(str, row)) + "\n" for row in rows)
    answer, corners = run(text, READINGS, "--method", method, "--radius").rows[:, :2], np.array(rows)[:, :2]
    assert (answer >= corners.min(axis=0)).all() and (answer <= corners.max(axis=0)).all()


def test_a_test_file_with_only_a_header_gives_no_output(run):
    assert run(LINE, "elevation,direction\n", "--radius") == (0, "", "")


RADIANS = "x,y,elevation,direction\n" + "".join(f"{100 * i},0,{i},1.57\n" for i in range(60))


@pytest.mark.parametrize(
    ("train", "test", "words"),
    [
        (LINE.replace("20,90", "12O,90"), READINGS, ["train.csv", "line 3", "elevation", "12O"]),
        ("Title\n\n" + LINE.replace("200", "inf"), READINGS, ["train.csv", "line 6", "column x"]),
        (LINE, READINGS + "\n5,1e200\n", ["test.csv", "line 5", "direction"]),
        (LINE, "elevation,direction\n20,5,90\n", ["test.csv", "line 2", "decimal comma"]),
        (LINE, READINGS + "20,5,90\n", ["test.csv", "line 4", "decimal comma"]),
        (LINE, "elevation;direction\n1.020;90\n", ["test.csv", "line 2", "ambiguous"]),
        (LINE, READINGS + '"20,90\n', ["test.csv", "quote"]),
        (READINGS, LINE, ["train.csv", "x, y, elevation, direction", "'elevation,direction'", "comes first"]),
        (LINE, "elevation\n20\n", ["test.csv", "elevation, direction", "found 'elevation'"]),
        (LINE, "20,90\n", ["test.csv", "header", "found '20,90'"]),
        (LINE, "elevation,Elevation,direction\n1,2,3\n", ["test.csv", "two columns", "elevation"]),
        ("", READINGS, ["train.csv", "empty"]),
        ("x,y,elevation,direction\n", READINGS, ["train.csv", "at least one"]),
        (b"PK\x03\x04\x14\x00\x00\x00\xff", READINGS, ["train.csv", "binary"]),
        ("x,y,elevation,direction\n18.01,59.3,10,90\n18.02,59.31,20,90\n", READINGS, ["train.csv", "metres"]),
        (RADIANS, READINGS, ["train.csv", "radians"]),
        (LINE.replace("elevation", "elevation (m)"), "Elevation [ft],direction\n9,9\n", ["test.csv", "one unit"]),
    ],
)
def test_refusals_name_the_cause_and_spoil_nothing(run, train, test, words):
    Path("answer.txt").write_text("earlier")
    result = run(train, test, "-o", "answer.txt")
    assert result.refused(*words), result
    assert Path("answer.txt").read_text() == "earlier"


def test_a_missing_file_is_named(run):
    assert run(LINE, None, "absent.csv").refused("absent.csv", "No such file")


def test_an_oversized_file_is_refused_unread(run):
    with open("huge.csv", "wb") as file:
        file.truncate(solution.MAX_FILE_BYTES + 1)
    assert run(LINE, None, "huge.csv").refused("huge.csv", "100 MB")
