"""Files as people save them: the same answer, a sensible one, or a refusal that names the cause."""

import io
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import solution
from conftest import LINE, READINGS
from walking import WalkLocator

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
    "empty rows": lambda text: text.replace("\n", "\n\n") + ",,,\n",
    "spaces and units": lambda text: each_line(lambda line: line + " 12")(
        text.replace(",", " ").replace("on d", "on (m) d")
    ),
    "a note of two lines": each_line(lambda line: line + (",note" if "direction" in line else ',"a\nb"')),
    "words that are no unit": lambda text: text.replace("elevation,direction", "elevation (GPS),direction (true)"),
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


def test_an_empty_row_between_readings_is_skipped_with_a_note(run):
    result = run(LINE, READINGS.replace("90\n", "90\n,\n"))
    assert result.out == run().out and "1 row(s) skipped as empty" in result.err and "line 3" in result.err


def restated(table, title, size):
    """x and y are restated together."""
    name = solution.split_title(title)[0]
    names = table.columns.intersection(["x", "y"] if name in ("x", "y") else [name])
    scaled = table.assign(**{one: table[one] / size for one in names})
    return scaled.rename(columns={one: title.replace(name, one, 1) for one in names})


@pytest.mark.parametrize(
    ("title", "size"),
    [
        ("x (km)", 1000),
        ("y_km", 1000),
        ("y [yd]", 0.9144),
        ("elevation (ft)", 0.3048),
        ("direction (rad)", 180 / np.pi),
    ],
)
def test_stated_units_are_converted(run, title, size):
    train, test = (pd.read_csv(io.StringIO(text)) for text in (TRAIN, TEST))
    assert run(restated(train, title, size), restated(test, title, size)).rows == pytest.approx(
        run(TRAIN, TEST).rows, abs=1
    )


@pytest.mark.parametrize(
    ("in_train", "in_test"),
    [
        (("elevation (ft MSL)", 0.3048), ("elevation (ft)", 0.3048)),
        (("elevation (m)", 1), ("elevation (ft)", 0.3048)),
        (("elevation", 1), ("elevation (ft)", 0.3048)),
        (("elevation", 0.3048), ("elevation (ft)", 0.3048)),
        (("elevation (ft)", 0.3048), ("elevation", 0.3048)),
        (("elevation (ft)", 0.3048), ("elevation", 1)),
    ],
)
def test_the_two_files_may_state_their_elevations_differently(run, example, in_train, in_test):
    train, test = example[0], example[1][:400]
    answer = run(restated(train, *in_train), restated(test, *in_test)).rows
    assert np.median(abs(answer - run(train, test).rows)) < 50


@pytest.mark.parametrize(
    "titles", ["elevation (ft),direction", "elevation,direction (rad)", "elevation,direction (from east)"]
)
def test_a_typed_reading_is_in_the_training_files_units(run, titles):
    train = "x,y," + titles + "".join(f"\n{9 * k},{k * k},{k % 7},{k / 5}" for k in range(15))
    assert run(train, None, "--reading", "3", "2").out == run(train, f"{titles}\n3,2\n").out != ""


SLIPS = {
    "radians": lambda table: table.assign(direction=np.radians(table["direction"])),
    "mils": lambda table: table.assign(direction=table["direction"] * 160 // 9),
    "elevations are in feet": lambda table: table.assign(elevation=table["elevation"] // 0.3048),
    "training elevations are in feet": lambda table: table.assign(elevation=table["elevation"] * 0.3048),
    "too high": lambda table: table.assign(elevation=table["elevation"] + 1000),
    "too low": lambda table: table.assign(elevation=table["elevation"] - 60),
    "counterclockwise": lambda table: table.assign(direction=-table["direction"] % 360),
    "from east": lambda table: table.assign(direction=(90 - table["direction"]) % 360),
    "swapped": lambda table: table.assign(elevation=table["direction"], direction=table["elevation"]),
}


@pytest.mark.parametrize("cause", SLIPS)
def test_a_test_file_that_does_not_fit_is_refused_by_both_scripts(run, walk, example, cause):
    train, test, _ = example
    assert run(train, SLIPS[cause](test)).refused("test.csv", cause)
    assert walk(train, SLIPS[cause](test.assign(track=test.index // 8))).refused("test.csv", cause)


def test_readings_all_off_the_map_are_refused_whatever_the_cause(run, example):
    assert run(example[0], example[1].assign(elevation=7000)).refused("do not fit")


PARTS = {
    "lowland": lambda test: test[test["elevation"] < 50],
    "highland": lambda test: test[test["elevation"] > 130],
    "a valley": lambda test: test[test["y"] < -45_000],
    "due north, with decimals": lambda test: test.nsmallest(20, "direction").eval("direction = direction * 0.8 + 0.25"),
}


@pytest.mark.parametrize("part", PARTS.values(), ids=PARTS)
def test_any_part_of_a_sound_file_is_answered(run, example, part):
    assert len(run(example[0], part(example[1])).rows) == len(part(example[1])) >= 20


def test_the_map_tells_the_unit_of_lowland_readings_under_a_plain_title(run, example):
    train, low = example[0], example[1].query("elevation < 60")
    answer = run(restated(train, "elevation (ft)", 0.3048), restated(low, "elevation", 0.3048)).rows
    assert np.median(abs(answer - run(train, low).rows)) < 50


def test_a_stated_unit_is_believed(run, example):
    train, test, _ = example
    assert run(train, restated(SLIPS["radians"](test), "direction (deg)", 1)).code == 0
    assert "feet" not in run(restated(train, "elevation (m)", 1), SLIPS["training elevations are in feet"](test)).err
    room = pd.DataFrame(
        {"x": 20 + np.arange(60) // 2 / 2 + np.arange(60) % 2 / 200, "y": 30, "elevation": 20, "direction": 90}
    )
    assert run(room).refused("longitude") and run(restated(room, "x (m)", 1)).code == 0


@pytest.mark.parametrize("code", [-9999, -1])
def test_a_code_for_no_bearing_is_a_blank(run, example, code):
    train, test = example[0], example[1][:50]
    coded = train.index % 16 == 0
    result = run(train.assign(direction=train["direction"].mask(coded, code)), test)
    assert result.out == run(train[~coded], test).out and f"{coded.sum()} row(s) with a blank" in result.err
    assert run(train, f"{READINGS}90,{code}\n") == run(train, f"{READINGS}90,\n")


def test_minus_one_among_other_negative_bearings_is_a_bearing(run):
    assert run(LINE, f"{READINGS}20,-1\n20,-70\n") == run(LINE, f"{READINGS}20,359\n20,290\n")


def test_a_parser_that_runs_out_of_memory_is_one_line(run, monkeypatch):
    def fail(*_, **__):
        raise pd.errors.ParserError("Error tokenizing data. C error: out of memory")

    monkeypatch.setattr(pd, "read_csv", fail)
    assert run().refused("out of memory")


@pytest.mark.parametrize(("unit", "size"), [("radians", 180 / np.pi), ("gon", 0.9), ("mils", 360 / 6400)])
def test_a_training_compass_in_another_unit_does_not_follow_the_trails(run, example, unit, size):
    assert run(restated(example[0], "direction", size)).refused("train.csv", unit)


NOTES = [
    "elevation (GPS, smoothed)",
    "elevation (barometric)",
    "elevation (above sea level)",
    "elevation (m, 30 m DEM)",
    "x (SWEREF99 TM)",
    "x (EPSG:3006)",
    "elevation (m, 2024)",
    "elevation (m, from hPa)",
    "elevation (ft x 10)",
    "elevation (hundreds of feet)",
    "x (m, 3006)",
    "direction (°M)",
    "direction (degrees clockwise, quantized)",
    "direction (azimuth)",
    "direction (from north)",
    "direction (0-360°, clockwise)",
]


@pytest.mark.parametrize("quote", ["", '"'])
@pytest.mark.parametrize("title", NOTES)
def test_a_note_in_a_title_is_harmless(run, title, quote):
    noted = [text.replace(title.split()[0], quote + title + quote, 1) for text in (TRAIN, TEST)]
    assert run(*noted) == run(TRAIN, TEST)


def test_a_unit_is_never_half_applied(run):
    assert run(TRAIN.replace("x", "x (ft)", 1), TEST).refused("train.csv", "unit")


def test_an_unknown_unit_is_judged_as_under_a_plain_title(run, example):
    assert run(example[0], restated(example[1], "direction (mils)", 360 / 6400)).refused("test.csv", "mils")


@pytest.mark.parametrize(
    ("title", "shown"),
    [
        ("direction (degrees counterclockwise)", lambda bearing: 360 - bearing),
        ("direction (from east)", lambda bearing: 90 - bearing),
        ("direction (deg CW from east)", lambda bearing: bearing - 90),
        ("direction (clockwise from south)", lambda bearing: bearing + 180),
    ],
)
def test_a_stated_sense_and_zero_are_applied(run, walk, example, title, shown):
    train, test = example[0], example[2][:8]
    turned = test.assign(direction=shown(test["direction"])).rename(columns={"direction": title})
    assert run(train, turned) == run(train, test)
    assert WalkLocator().fit(train).predict(turned).round(2).to_numpy() == pytest.approx(walk(train, test).rows)


@pytest.mark.parametrize(("rows", "east"), [(1, 5e5), (20, 5e5), (70, 5e5), (70, 20_000)])
def test_rows_without_a_fix_are_left_out_with_a_note(run, walk, example, rows, east):
    train, test, hikes = example
    train = train.assign(x=train["x"] + east, y=train["y"] + (6e6 if east > 1e5 else 20_000))
    spoilt = pd.concat([train, test[:rows].assign(x=0, y=0)])
    for script, readings in ((run, test[:50]), (walk, hikes[:8])):
        result = script(spoilt, readings)
        assert result.out == script(train, readings).out and f"{rows} row(s) without a GPS fix" in result.err


def test_degrees_are_refused_despite_a_row_without_a_fix(run, example):
    degrees = example[0].assign(x=example[0]["x"] / 2e4 + 18, y=example[0]["y"] / 2e4 + 63)
    for train in (degrees, degrees[:4].assign(x=18 + np.arange(4) / 99, y=63.1)):
        assert run(pd.concat([train, train[:1].assign(x=0, y=0)])).refused("train.csv", "longitude", "metres")


def test_a_small_room_is_in_metres(run):
    room = "x (m),y (m),elevation,direction\n" + "".join(
        f"{i / 4 + 20},{i % 7 + 30},{20 + i / 4},90\n" for i in range(60)
    )
    assert run(room).rows.shape == (2, 2)


def test_twins_do_not_pile_up_in_one_leaf_of_the_tree():
    tree = solution.position_tree(np.full(1000, 6e6 + 5e5j))
    assert tree.size > 1000 / tree.leafsize and np.ptp(tree.data, axis=0).max() < 1e-3


def test_memory_follows_the_columns_used(tmp_path):
    header = "x,y,elevation,direction" + "".join(f",extra{i}" for i in range(2000))
    (tmp_path / "wide.csv").write_text(header + "\n1,2,3,4" * 20_000)
    tracemalloc.start()
    table = solution.read_table(tmp_path / "wide.csv", ["x", "y"])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(table.rows) == 20_000 and peak < 10e6  # a full grid of pointers would take 320 MB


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
        (LINE, "Elevation [ft],direction\n9,9\n", ["test.csv", "unit", "both"]),
        (LINE, "elevation direction local time\n20 90 12\n", ["test.csv", "line 2", "shift"]),
        (LINE, 'note,elevation,direction\n"a\nb",20,90\nc,20,NW\n', ["line 4", "'NW'", "digits alone"]),
        (LINE, 'elevation,direction,note\n20,90,"a\n30,90,b\n', ["test.csv", "line 2", "quote"]),
        (LINE, "time,elevation,direction\n1,20,90\nEnd of log\n", ["test.csv", "line 3", "End of log"]),
        (LINE, "elevation,direction\n20,90°\n".encode("cp1252"), ["test.csv", "line 2", "digits alone"]),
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


def test_the_rows_are_a_plain_frame_by_line_with_any_text_column(tmp_path):
    (tmp_path / "a.csv").write_text('Title\nname,x (km),other\nNA,1,"a\nb"\n\n 007 ,,c\n,,\n,2.5\n')
    table = solution.read_table(tmp_path / "a.csv", ["x"], text="name")
    assert type(table.rows) is pd.DataFrame and list(table.empty) == [7]
    assert table.rows.fillna(-1).to_dict() == {"name": {3: "NA", 6: "007", 8: -1}, "x": {3: 1000, 6: -1, 8: 2500}}


def test_many_short_rows_are_read(tmp_path):
    blanks = np.random.default_rng(0).integers(300, size=2000)
    header = "x" + "".join(f",extra{i}" for i in range(300))
    (tmp_path / "a.csv").write_text(header + "".join(f"\n{count}" + "," * count for count in blanks))
    assert solution.read_table(tmp_path / "a.csv", ["x"]).rows["x"].tolist() == blanks.tolist()


def test_a_column_may_turn_to_text_in_a_later_chunk(run, monkeypatch):
    monkeypatch.setattr(solution, "CHUNK", 4)
    assert run(TRAIN.replace(",270", ",270°"), TEST) == run(TRAIN, TEST)


def test_one_valleys_readings_that_fit_another_by_chance_are_answered(run):
    step = np.arange(200)
    side = np.where(step < 100, 1, -1)  # one trail runs at 40 degrees and a higher one at 320
    trails = pd.DataFrame({"x": side * 64 * step, "y": 77 * step, "elevation": step, "direction": side * 40 % 360})
    assert len(run(trails, trails[110:].assign(direction=40)).rows) == 90
