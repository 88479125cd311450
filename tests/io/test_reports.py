"""What walks.py says."""

import numpy as np
import pandas as pd

from conftest import ASKED, LINE, SCANS, WALK
from walking.io import reports


def test_odd_readings_get_the_notes_of_single_readings(walk):
    err = walk(LINE, WALK + "a,9000,90,10\n,,,\na,,90,10\na,20,90,1e5\n").err
    assert all(note in err for note in ("far outside", "skipped as empty", "with a blank"))
    assert "without a known access point" in walk(SCANS, "track," + ASKED.replace("\n", "\n1,") + ",,\n2,,,\n").err


def test_the_truth_gives_the_fields_figures():
    truth = pd.DataFrame({"x": np.zeros(101), "y": 0, "floor": 0})
    report = reports.truth_report(truth.assign(x=np.arange(101), floor=np.arange(101) > 90), truth)
    assert "median 50.00 m, 75th percentile 75.00 m, 95th 110.00 m, 90.1% on the right floor" in report


def test_a_folders_report_leads_with_long_traces_and_names_the_worst(held):
    long, short, worst, _ = reports.folder_cv_report(held, shortest=3, worst=1).split("\n\n")[1:]
    assert long.startswith("2 traces with 3 waypoints") and "      2.00 m" in long
    assert short.startswith("1 traces shorter") and "     50.00 m" in short
    assert "75%  $b$.txt" in worst and "c.txt" not in worst
