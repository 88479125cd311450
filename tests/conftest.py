import subprocess
import sys
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from hypothesis import settings
from threadpoolctl import threadpool_limits

import simulate
import simulate_mall
import solution
import walks
from walking import WalkLocator
from walking.indoors.plans import read_plan
from walking.phones import folders
from walking.phones.traces import parse_trace

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")

ROOT = Path(__file__).resolve().parents[1]
EXAMPLE = [ROOT / "data/train.csv", ROOT / "data/test.csv"]
LINE = "x,y,elevation,direction\n0,0,10,90\n100,0,20,90\n200,0,30,90\n300,0,40,90\n"
READINGS = "elevation,direction\n20,90\n35,270\n"


class Result(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def rows(self):
        assert self.code == 0, self.err
        rows = np.array([line.split() for line in self.out.splitlines()], float)
        assert np.isfinite(rows).all()
        return rows

    def refused(self, *words):
        return self.code == 2 and not self.out and self.err.count("\n") == 1 and all(w in self.err for w in words)


def process(*command, **options):
    done = subprocess.run([sys.executable, *map(str, command)], capture_output=True, text=True, **options)
    return Result(done.returncode, done.stdout, done.stderr)


def area(answer, truth):
    return solution.search_area(solution.positions_of(answer), solution.positions_of(truth)).mean()


def misses(locator, test):
    """Of a fitted locator of either kind, which is not shown the true positions."""
    answer = locator.predict(test.drop(columns=["x", "y", "floor"], errors="ignore"))
    return abs(solution.positions_of(answer) - solution.positions_of(test))


@pytest.fixture
def run(tmp_path, monkeypatch, capfd):
    """Run a command line in an empty folder, after saving train.csv and test.csv (text, bytes or a table)."""
    monkeypatch.chdir(tmp_path)

    def run(train=LINE, test=READINGS, *options, main=solution.main):
        files = {name: content for name, content in (("train.csv", train), ("test.csv", test)) if content is not None}
        for name, content in files.items():
            content = content if isinstance(content, str | bytes) else content.to_csv(index=False)
            Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return Result(main([*files, *options]), *capfd.readouterr())

    return run


@pytest.fixture
def walk(run):
    return partial(run, main=walks.main)


@pytest.fixture(scope="session", autouse=True)
def one_thread():
    with threadpool_limits(1):
        yield


@pytest.fixture(scope="session")
def example():
    """A steady log as training rows, test readings with their truth, and walks with theirs."""
    return *simulate.simulate(15, steady=True), simulate.simulate_walks(15, 25)


@pytest.fixture(scope="session")
def indoor():
    table = simulate.simulate_floor(0, 55)
    return table[table["track"] < 40], table[table["track"] >= 40].reset_index(drop=True)


@pytest.fixture(scope="session")
def world():
    return simulate.simulate(3)


@pytest.fixture(scope="session")
def survey():
    table = simulate.simulate_survey(0, 500)
    return WalkLocator().fit(table[:400]), table[:400], table[400:]


def wifi(table):
    return table.filter(like="wifi_")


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


def trace_of(text):
    return parse_trace(text.encode())


@pytest.fixture
def plan(tmp_path):
    simulate_mall.write_plan(tmp_path)
    return read_plan(tmp_path)


@pytest.fixture(scope="session")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mall")
    simulate_mall.write_mall(folder)
    return folder


@pytest.fixture(scope="session")
def training(original):
    """The simulated mall's traces and plans."""
    (site,) = folders.find_sites(original, None)
    return folders.read_site(site, [], map, iter)


WALK = "track,elevation,direction,distance\na,12,90,\na,22,90,100\na,33,90,110\n"


SCANS = "x,y,wifi_1,wifi_2,wifi_3\n0,0,-40,-70,\n10,0,-55,-55,-80\n20,0,-70,-40,-60\n"


ASKED = "wifi_1,wifi_2,wifi_3\n-41,-70,\n-70,-41,-60\n"


@pytest.fixture
def held():
    """Like Folder.held_out(): two traces of three rows that miss by 1 and 3 m, and a short one that misses by 50."""
    trace = np.repeat(["a", "$b$", "c"], [3, 3, 1])
    miss = np.repeat([1.0, 3, 50], [3, 3, 1])
    rows = pd.DataFrame({"site": "s", "trace": trace, "miss": miss, "long": trace != "c", "true_x": np.arange(7.0)})
    rows = rows.assign(file=rows["trace"] + ".txt", true_y=0.0, true_floor=0, x=rows["true_x"], y=miss, floor=0)
    return rows.assign(dx=np.where(rows["trace"].duplicated(), 2, np.nan), dy=0.0, distance=1.0, wifi_x=9.0, wifi_y=9.0)
