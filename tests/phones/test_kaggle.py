"""walks.py on a folder in Kaggle's layout."""

import io
import os
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.transform import Rotation

import simulate_mall
from conftest import ROOT, process
from solution import InputError
from walking.phones import folders, kaggle
from walking.phones.sites import SiteModel
from walking.scoring import misses

TEST, TRAIN = Path("mall/test/site0F1x20.txt"), Path("mall/train/site0")


@pytest.fixture
def mall(original, walk):
    shutil.copytree(original, "mall")
    return lambda *options: walk(None, None, "mall", *options)


def errors(result):
    assert result.code == 0, result.err
    answer, truth = pd.read_csv(io.StringIO(result.out)), pd.read_csv("mall/truth.csv")
    assert answer.columns[:4].equals(truth.columns)
    assert answer[folders.ID].equals(pd.read_csv("mall/sample_submission.csv")[folders.ID])
    truth = truth.set_index(folders.ID).loc[answer[folders.ID]].reset_index()
    return np.hypot(answer["x"] - truth["x"], answer["y"] - truth["y"]) + 15 * abs(answer["floor"] - truth["floor"])


def without(kind, path):
    path.write_text("".join(line for line in path.read_text().splitlines(True) if not re.search(kind, line)))


def test_a_submission_in_the_samples_order_with_truth_and_a_picture(mall):
    sample = pd.read_csv("mall/sample_submission.csv")
    sample.sample(frac=1, random_state=0).to_csv("mall/sample_submission.csv", index=False)
    result = mall("--truth", "mall/truth.csv", "--plot", "walks.svg", "--radius")
    assert errors(result).mean() < 0.5 and "100.0% on the right floor" in result.err
    assert result.out.startswith("site_path_timestamp,floor,x,y,radius\n")
    assert "site0, B1" in Path("walks.svg").read_text()


def test_damage_is_noted_and_every_id_is_answered(mall):
    (TRAIN / "F1/site0F1x0.txt").write_bytes(bytes(range(256)) * 9)
    (TRAIN / "F1/site0F1x1.txt").write_text("")
    with open(TRAIN / "F1/site0F1x2.txt", "a") as trace:
        trace.write("1570000001000\tTYPE_WAYPOINT\t2157000000\t3\n1570000001000\tTYPE_WAYPOINT\t215700000\t3\n")
    shutil.copytree(TRAIN / "B1", TRAIN / "LM")
    (Path("mall/train/unused/F1")).mkdir(parents=True)
    Path("mall/train/unused/F1/never.txt").write_text("damaged")
    without("WIFI", TEST)
    without("ACCEL|GYRO|ROTATION", TEST.with_name("site0F1x21.txt"))
    TEST.with_name("site0F1x22.txt").write_text("")
    result = mall()
    assert errors(result)[:24].mean() < 1 and errors(result)[32:40].mean() < 6
    for note in (
        "x0.txt: damaged",
        "x1.txt: damaged",
        "floor LM: no number",
        "x20.txt: no Wi-Fi",
        "x21.txt: no sensors",
    ):
        assert note in result.err
    assert "x2.txt: damaged" in result.err and "never" not in result.err


def test_it_runs_without_a_plan_or_with_a_broken_one(mall, original):
    Path("mall/metadata/site0/F1/geojson_map.json").write_text('{"features": []}')
    shutil.rmtree("mall/metadata/site0/B1")
    result = mall()
    assert errors(result).median() < 1 and result.err.count("no usable floor plan") == 2
    shutil.rmtree("mall/metadata")
    Path("shapely.py").write_text("raise ModuleNotFoundError(name='shapely')")
    without_shapely = os.environ | {"PYTHONPATH": os.getcwd()}
    again = process(ROOT / "walks.py", "mall", env=without_shapely)
    assert again.out == result.out and "floor B1, F1: no usable floor plan" in again.err
    assert process(ROOT / "walks.py", original, env=without_shapely).refused("pip install shapely")


@pytest.mark.parametrize(
    ("spoil", "options", "words"),
    [
        (TEST.unlink, [], ["site0F1x20.txt", "needs this trace"]),
        (lambda: TRAIN.rename(TRAIN.with_name("other")), [], ["site site0"]),
        (lambda: shutil.rmtree("mall/train"), [], ["expected train/"]),
        (Path("mall/sample_submission.csv").unlink, [], ["sample_submission.csv", "--cv"]),
        (lambda: Path("mall/sample_submission.csv").write_text(simulate_mall.ID + "a_../b_1,0,0,0\n"), [], ["line 2"]),
        (lambda: os.truncate(TEST, folders.MAX_TRACE_BYTES + 1), [], ["x20.txt", "100 MB"]),
        (lambda: without("F1x20", Path("mall/truth.csv")), ["--truth", "mall/truth.csv"], ["truth.csv", "F1x20"]),
        (list, ["-o", "mall/sample_submission.csv"], ["overwrite"]),
        (list, ["-o", str(TEST)], ["overwrite"]),
        (list, ["test.csv"], ["no test file"]),
    ],
)
def test_refusals_come_before_any_trace_is_read(mall, monkeypatch, spoil, options, words):
    monkeypatch.delattr(folders, "read_site")
    spoil()
    result = mall(*options)
    assert result.refused(*words), result


def test_cv_on_the_public_samples_layout_holds_out_whole_traces(mall, walk, monkeypatch):
    for floor in simulate_mall.FLOORS:
        shutil.copytree(f"mall/metadata/site0/{floor}", f"clone/data/site0/{floor}")
        shutil.copytree(TRAIN / floor, f"clone/data/site0/{floor}/path_data_files")
    result = walk(None, None, "clone", "--cv", "--plot", "cv.svg")
    assert (
        not result.err and "40 traces with 6 waypoints" in result.out and "alone (Wi-Fi)" in Path("cv.svg").read_text()
    )
    assert float(re.search(r"site0 +([\d.]+) m", result.out)[1]) < 2 and "100.0%" in result.out
    sizes = []
    monkeypatch.setattr(kaggle, "SiteModel", lambda walks, plans: sizes.append(len(walks)) or SiteModel(walks, plans))
    held = kaggle.Folder("clone").held_out()
    assert sizes == [32] * 5 and f"{held['miss'].mean():.2f} m" in result.out


def test_folds_take_neighbours_in_time_apart(training):
    traces = [one._replace(features=one.features._replace(start=-number)) for number, one in enumerate(training.traces)]
    for out in kaggle.even_folds(training._replace(traces=traces), shortest=6):
        assert set(np.diff(np.flatnonzero(out))) == {5}


def test_the_manuals_code_runs_and_its_moves_are_used(mall):
    (code,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/kaggle.md").read_text("utf-8"), re.DOTALL)
    printed = pd.read_csv(io.StringIO(mall().out))
    exec(code, names := {})
    pd.testing.assert_frame_equal(names["submission"], printed, check_dtype=False, atol=0.006)
    assert not names["mine"].equals(names["submission"])
    assert names["mine"][folders.ID].tolist() == printed[folders.ID].tolist()
    assert misses(names["joint"], names["theirs"]).mean() < misses(names["submission"], names["theirs"]).mean()
    held, again = names["held"], names["again"]
    assert {"site", "trace", "time", "true_x", "true_y", "true_floor", "radius"} <= set(held)
    assert again["dx"].to_numpy() == pytest.approx(0.9 * held["dx"].to_numpy(), nan_ok=True)
    assert not again["x"].equals(held["x"])


def test_rows_may_come_back_in_any_order_but_not_from_elsewhere(original):
    folder = kaggle.Folder(original)
    rows = folder.rows()
    assert folder.submission(rows[::-1][["file", "time", "dx", "dy"]]).equals(folder.submission())
    with pytest.raises(InputError, match="dx and dy"):
        folder.submission(rows.drop(columns="dx"))
    with pytest.raises(InputError, match="none of these traces"):
        folder.submission(rows.assign(file="other.txt"))


def edited(change, paths="test/*.txt"):
    for path in Path("mall").glob(paths):
        path.write_text(change(path.read_text()))


def on_the_real_clock(text):
    return re.sub(r"\b0000000(?=\d{6}\b)", "1570000", text)


def capital_suffixes():
    for path in [*Path("mall").glob("**/*.txt")]:
        path.rename(path.with_suffix(".TXT"))


def copied_traces():
    for path in [*TRAIN.glob("*/*.txt")]:
        shutil.copy(path, path.with_stem(path.stem + " (1)"))


HARMLESS = {
    "the real clock": lambda: edited(on_the_real_clock),
    "addresses in capitals": lambda: edited(lambda text: text.replace("bssid", "BSSID")),
    "last seen is zero": lambda: edited(lambda text: re.sub(r"\t2412\t\d+", "\t2412\t0", text), "**/*.txt"),
    "capital suffixes": capital_suffixes,
    "copied traces": copied_traces,
    "width and height swapped": lambda: edited(
        lambda text: text.replace("52", "x").replace("76", "52").replace("x", "76"), "**/floor_info.json"
    ),
}


@pytest.mark.parametrize("change", HARMLESS.values(), ids=HARMLESS)
def test_odd_but_sound_folders_cost_nothing(mall, change):
    change()
    assert errors(mall()).mean() < 0.3


def test_copies_of_a_trace_count_once(mall):
    copied_traces()
    notes = []
    assert len(folders.read_site(*folders.find_sites(Path("mall"), None), notes, map, iter).traces) == len(notes) == 40


def gyroscope_in_degrees(text):
    def scaled(match):
        return match[1] + "\t".join(f"{float(value) * 57.3:.3f}" for value in match[2].split())

    return re.sub(r"(TYPE_GYROSCOPE\t)(\S+\t\S+\t\S+)", scaled, text)


def held_sideways(text):
    def turned(match):
        axes = np.array(match[2].split(), float)
        if "ROTATION" not in match[1]:
            return match[1] + "\t".join(map(str, [axes[1], -axes[0], axes[2]]))
        pose = Rotation.from_quat([*axes, np.sqrt(abs(1 - axes @ axes))]) * Rotation.from_euler("z", np.pi / 2)
        return match[1] + "\t".join(map(str, pose.as_quat()[:3] * np.sign(pose.as_quat()[3])))

    return re.sub(r"(TYPE_(?:ACCELEROMETER|GYROSCOPE|ROTATION_VECTOR)\t)(\S+\t\S+\t\S+)", turned, text)


@pytest.mark.parametrize("slip", [gyroscope_in_degrees, held_sideways])
def test_wrong_sensors_cost_no_more_than_none(mall, slip):
    edited(slip)
    result = mall()
    edited(lambda text: re.sub(r".*TYPE_ACCELEROMETER.*\n", "", text))
    assert errors(result).mean() < 1.1 * errors(mall()).mean() and "set aside" in result.err


def test_wifi_that_is_missing_and_traces_that_are_cut_are_noted(mall):
    edited(lambda text: re.sub(r".*TYPE_WIFI.*\n", "", text), "train/site0/B1/*.txt")
    TEST.write_text("".join(re.findall(r"^000000000\d{4}\t.*\n", TEST.read_text(), re.MULTILINE)))
    err = mall().err
    assert "floor B1: no Wi-Fi" in err and "F1x20.txt: its records end before" in err


def test_the_mended_plan_is_the_one_used(mall):
    HARMLESS["width and height swapped"]()
    notes = []
    plans = folders.read_site(*folders.find_sites(Path("mall"), None), notes, map, iter).plans
    assert plans[0].corridors.bounds == pytest.approx((0, 0, 52, 76), rel=0.05) and "scaled" in notes[0]


def with_holes(text):
    """No sensor records from the 10th second to the 15th of every 20."""
    return re.sub(r"^\d{8}[13579][0-4]\d{3}\tTYPE_(?!WIFI).*\n", "", text, flags=re.MULTILINE)


def test_a_move_across_a_hole_in_the_sensors_is_unknown_and_the_rest_still_help(mall):
    edited(with_holes)
    holed, unknown = errors(mall()).mean(), kaggle.Folder("mall").rows().groupby("trace")["dx"].count()
    edited(lambda text: re.sub(r".*TYPE_ACCELEROMETER.*\n", "", text))
    assert unknown.between(2, 5).all() and holed < errors(mall()).mean()


def test_true_moves_are_no_worse_than_ours(original):
    folder = kaggle.Folder(original)
    rows, truth = folder.rows(), pd.read_csv(original / "truth.csv")
    moved = truth.groupby(rows["trace"])[["x", "y"]].diff()
    ours, true = (misses(folder.submission(one), truth) for one in (None, rows.assign(dx=moved["x"], dy=moved["y"])))
    assert true.mean() <= ours.mean() + 0.01
