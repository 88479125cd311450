import ast
import io
import os
import re
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ttest_1samp
from sklearn.model_selection import KFold

import solution
from conftest import EXAMPLE, LINE, READINGS, ROOT, Result, area, process
from solution import POSITION, READING, Locator


def test_a_lone_copy_answers_alike_every_time_without_the_slow_imports(tmp_path):
    shutil.copy(ROOT / "solution.py", tmp_path)
    first = process("-X", "importtime", "solution.py", *EXAMPLE, cwd=tmp_path)
    assert re.fullmatch(r"(-?\d+\.\d\d -?\d+\.\d\d\n){1335}", first.out)
    assert "pandas" in first.err and "sklearn" not in first.err and "matplotlib" not in first.err
    assert process("solution.py", *EXAMPLE, "-o", "answer.txt", cwd=tmp_path) == (0, "", "")
    assert (tmp_path / "answer.txt").read_bytes() == first.out.encode()


def test_a_closed_pipe_is_quiet():
    command = [sys.executable, ROOT / "solution.py", *EXAMPLE]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as child:
        child.stdout.close()
        assert child.stderr.read() == b""
        assert child.wait() == 0


def test_help_shows_examples():
    assert "train.csv test.csv --kattis" in process(ROOT / "solution.py", "--help").out


def test_the_kattis_program_prints_the_answers(run):
    assert run(LINE, READINGS, "--kattis", "mountains.py").out == ""
    source = Path("mountains.py").read_text("ascii")
    assert source.startswith("#!/usr/bin/env python3\n")
    assert not any(isinstance(node, ast.Import | ast.ImportFrom) for node in ast.walk(ast.parse(source)))
    assert process("mountains.py", input="ignored").out == run().out


def test_an_oversized_kattis_program_is_refused(run):
    result = run(LINE, READINGS + "20,90\n" * 20_000, "--kattis", "mountains.py", "-o", "answer.txt")
    assert result.refused("mountains.py", "128 KiB")
    assert not Path("mountains.py").exists() and not Path("answer.txt").exists()


def test_cv_reports_the_table_on_the_write_ups_folds(run, world):
    train = world[0][:300].round().astype(int)
    report = run(train, None, "--cv", "--plot", "cv.svg").out
    splits = [split for seed in (0, 1) for split in KFold(5, shuffle=True, random_state=seed).split(train)]
    means = {}
    for method in solution.METHODS:
        errors = [area(Locator(method).fit(train.iloc[a]).predict(train.iloc[b]), train.iloc[b]) for a, b in splits]
        means[method] = np.mean(errors)
        scores = [f"{solution.contest_score(np.mean(half)):.1f}" for half in (errors[:5], errors[5:])]
        assert re.search(rf"{method} +{re.escape(f'{means[method]:.3e}')} .* {scores[0]} +{scores[1]}\n", report)
    assert f"learned - classic: {means['learned'] - means['classic']:+.3e}, 95% interval" in report
    for part in ("mean position", "k = 5", "k = 20", "random forest", "kernel on points", "compass noise", "one-way"):
        assert part in report
    assert "<svg" in Path("cv.svg").read_text()


def test_the_cv_picture_shows_paired_differences_from_classic():
    luck = np.random.default_rng(0).uniform(0, 200, 500)
    (axes,) = solution.comparison_figure(pd.DataFrame({"classic": luck, "learned": luck - 0.05 * luck.mean()})).axes
    (dots, _, (bars,)) = axes.containers[0]
    assert list(dots.get_xdata()) == pytest.approx([-5]) and np.ptp(bars.get_segments()[0][:, 0]) < 1e-6


def test_the_score_is_the_contests():
    assert [solution.contest_score(error) for error in (2e9, 1.35e9, 5e8)] == [0, 50, 100]


def test_truth_is_scored_on_stderr(run):
    answer = run().rows
    Path("truth.csv").write_text("x,y\n" + "".join(f"{x + 300},{y + 400}\n" for x, y in answer))
    result = run(LINE, READINGS, "--truth", "truth.csv")
    assert (result.rows == answer).all()
    assert "mean error 7.854e+05" in result.err and "mean distance 500.00 m" in result.err
    share = 500**2 / np.mean(np.sum((answer + [300, 400] - [150, 0]) ** 2, axis=1))
    assert f"{share:.1%} of the mean position's" in result.err and "score" not in result.err
    assert run(LINE, READINGS + "20,0\n", "--truth", "truth.csv").refused("truth.csv", "2 complete rows for 3")


def test_a_score_is_given_on_a_map_of_the_contests_size(run):
    assert "unofficial score" in run(None, None, *map(str, EXAMPLE), "--truth", str(ROOT / "data/truth.csv")).err


@pytest.mark.parametrize("options", [[], ["--radius"]])
def test_our_own_output_serves_as_truth(run, options):
    run(LINE, READINGS, "-o", "answer.txt", *options)
    assert "mean distance 0.00 m" in run(LINE, READINGS, "--truth", "answer.txt").err


def test_the_interval_is_students():
    change = pd.Series(np.random.default_rng(0).normal(1, 3, 12))
    assert solution.paired_interval(change) == pytest.approx(tuple(ttest_1samp(change, 0).confidence_interval()))


def test_readings_given_twice_are_both_answered(run):
    assert run(LINE, None, "--reading", "20", "90", "--reading", "35", "270") == run()


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_a_full_disk_is_one_line_and_exit_2(unbuffered):
    with open("/dev/full", "w") as full:
        command, environment = [sys.executable, ROOT / "solution.py", *EXAMPLE], {"PYTHONUNBUFFERED": unbuffered}
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True, env=os.environ | environment)
    assert Result(done.returncode, "", done.stderr).refused("stdout", "No space")


@pytest.mark.skipif(os.name != "posix", reason="needs /dev/stdout and symbolic links")
def test_odd_output_paths_lose_nothing(run):
    expected = run().out
    Path("log.txt").write_text("earlier\n")
    with open("log.txt", "a") as log:
        command = [sys.executable, ROOT / "solution.py", "train.csv", "test.csv", "-o", "/dev/stdout"]
        subprocess.run(command, stdout=log, check=True)
    assert Path("log.txt").read_text() == "earlier\n" + expected
    Path("loop").symlink_to("loop")
    assert run(LINE, READINGS, "-o", "loop").refused("loop", "symbolic links")


def test_no_threads_are_started_that_ctrl_c_could_crash(run, world, monkeypatch):
    started = []
    monkeypatch.setattr(threading.Thread, "start", started.append)
    assert len(run(world[0], READINGS, "--radius").rows) == 2 and not started


def test_places_pool_their_sites():
    crowd, lone = np.linspace(0, 300, 30) + 0j, np.array([9000j])
    place, share = solution.main_places(np.r_[lone, crowd], np.r_[0.4, np.full(30, 0.02)], reach=500)
    assert place == pytest.approx([150, 9000j]) and share == pytest.approx([0.6, 0.4])


def test_the_panels_follow_the_maps_shape():
    for shown, stacked in ((np.array([0, 10 + 90j]), True), (np.array([0, 90 + 40j]), False)):
        left, right = (axes.get_position() for axes in solution.new_figure(2, shown)[1])
        assert (left.x0 == right.x0) == stacked


def test_one_reading_equals_a_test_file_of_one(run):
    expected = run(LINE, "elevation,direction\n25,-34\n", "--radius")
    assert expected.rows.shape == (1, 3)
    assert run(LINE, None, "--reading", "25", "-34", "--radius") == expected


@pytest.mark.parametrize(("name", "start"), [("map.png", b"\x89PNG"), ("map.SVG", b"<?xml"), ("map.pdf", b"%PDF")])
def test_pictures_are_written_beside_the_answers(run, name, start):
    assert run(LINE, READINGS, "--plot", name).out == run().out
    assert Path(name).read_bytes().startswith(start)


def test_the_picture_shows_the_landing_point_the_shares_and_the_truth_in_km(world):
    locator, first = Locator().fit(world[0]), world[1][READING][:1]
    axes = solution.map_figure(locator, first, np.array([2000 + 1000j])).axes[1]
    (cross,) = (line for line in axes.lines if line.get_label() == "true position")
    assert cross.get_xydata().tolist() == [[1, 2]]
    assert 80 < sum(int(label.get_text()[:-1]) for label in axes.texts) <= 102
    (star,) = (line for line in axes.lines if line.get_label() == "landing point")
    assert star.get_xydata() == pytest.approx(locator.predict(first)[POSITION].to_numpy() / 1000)
    assert axes.get_aspect() == 1


@pytest.mark.parametrize(
    ("test", "options", "words"),
    [
        (None, [], ["give a test file"]),
        (None, ["--cv"], ["train.csv", "at least 5"]),
        (READINGS, ["--cv"], ["--cv", "test file"]),
        (None, ["--cv", "--radius"], ["--cv", "--radius"]),
        (None, ["--cv", "--kattis", "k.py"], ["--kattis needs a test file"]),
        (None, ["--reading", "1", "2", "--truth", "t.csv"], ["--truth needs a test file"]),
        (None, ["--reading", "inf", "2"], ["within"]),
        (READINGS, ["--reading", "1", "2"], ["--reading", "test file"]),
        (READINGS, ["--kattis", "k.py", "--radius"], ["--kattis", "--radius"]),
        (READINGS, ["--plot", "map.jpg"], [".png"]),
        (READINGS, ["-o", "./test.csv"], ["overwrite test.csv"]),
        (READINGS, ["-o", "k.py", "--kattis", "k.py"], ["overwrite k.py"]),
        (READINGS, ["-o", "a.txt", "--kattis", "absent/k.py"], ["k.py", "No such file"]),
    ],
)
def test_senseless_options_are_refused_and_write_nothing(run, test, options, words):
    result = run(LINE, test, *options)
    assert result.refused(*words), result
    assert {path.name for path in Path().iterdir()} <= {"train.csv", "test.csv"}


def test_the_solver_will_not_overwrite_itself(run, monkeypatch):
    monkeypatch.setattr(solution, "__file__", "solution.py")
    assert run(LINE, READINGS, "--kattis", "solution.py").refused("overwrite solution.py")


def test_ctrl_c_while_writing_leaves_the_old_file(run, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    Path("answer.txt").write_text("earlier")
    monkeypatch.setattr(Path, "replace", interrupt)
    assert run(LINE, READINGS, "-o", "answer.txt") == (130, "", "")
    assert Path("answer.txt").read_text() == "earlier"
    assert len(list(Path().iterdir())) == 3


@pytest.mark.parametrize("terminal", [True, False])
def test_progress_shows_only_on_a_terminal(capsys, monkeypatch, terminal):
    clock = iter(range(100))
    monkeypatch.setattr(solution.time, "monotonic", lambda: next(clock))
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    assert list(solution.progress_bar("abcd")) == list("abcd")
    assert ("50%" in capsys.readouterr().err) == terminal


def test_the_answers_go_to_sys_stdout(run):
    expected = run().out
    with redirect_stdout(io.StringIO()) as stdout:
        assert run() == (0, "", "")
    assert stdout.getvalue() == expected


@pytest.mark.skipif(os.name != "posix", reason="needs a shell that can close stdout")
def test_a_closed_stdout_matters_only_if_it_is_needed(run):
    expected = run().out
    Path("answer.txt").write_text("earlier")

    def closed(*options):
        return process(ROOT / "solution.py", "train.csv", "test.csv", *options, preexec_fn=lambda: os.close(1))

    assert closed("-o", "answer.txt") == (0, "", "") and Path("answer.txt").read_text() == expected
    assert closed().refused("stdout")


def die(*_):
    os._exit(9)


def test_a_killed_worker_is_one_line_and_exit_2(run, world, monkeypatch):
    monkeypatch.setattr(solution, "rival_answers", die)
    assert run(world[0][:50], None, "--cv").refused("worker was killed")


@pytest.mark.skipif(os.name != "posix", reason="needs fork")
def test_ctrl_c_while_the_workers_start_is_quiet(run, world):
    run(world[0][:50])
    script = """import multiprocessing, os, signal, sys, solution
multiprocessing.set_start_method("fork")
os.register_at_fork(after_in_parent=lambda: os.killpg(0, signal.SIGINT))
sys.exit(solution.main(["train.csv", "--cv"]))"""
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    assert process("-c", script, env=environment, start_new_session=True) == (130, "", "")


def test_workers_end_with_a_parent_that_is_killed():
    script = """import os, solution
with solution.workers(2) as spread:
    print(*spread(abs, [-1]), flush=True)
    os._exit(9)"""
    assert process("-c", script, cwd=ROOT, timeout=60).out == "1\n"  # a live worker would hold the pipe open


def test_workers_can_be_started_from_a_thread():
    def work():
        with solution.workers(1) as spread:
            return list(spread(abs, [-1]))

    with ThreadPoolExecutor(1) as thread:
        assert thread.submit(work).result() == [1]


@pytest.mark.skipif(os.name != "posix", reason="needs forkserver")
def test_fresh_workers_keep_to_one_thread_and_leave_ctrl_c_to_their_parent_from_the_start(tmp_path):
    (tmp_path / "job.py").write_text("""import multiprocessing, os, signal, solution, threadpoolctl
def threads(_):
    return max(library["num_threads"] for library in threadpoolctl.threadpool_info())
if __name__ == "__mp_main__":
    os.kill(os.getpid(), signal.SIGINT)
if __name__ == "__main__":
    multiprocessing.set_start_method("forkserver")
    with solution.workers(2) as spread:
        print(*spread(threads, range(2)))""")
    environment = os.environ | {"PYTHONPATH": str(ROOT), "OPENBLAS_NUM_THREADS": "2"}
    assert process(tmp_path / "job.py", env=environment) == (0, "1 1\n", "")
