"""From traces to rows and scans."""

import numpy as np
import pytest

from conftest import TRACE, trace_of
from walking.phones import sensors
from walking.phones.features import features_of, scan_rows, scans_of


def test_each_reading_counts_once_and_by_its_age_whatever_the_clock():
    trace = features_of(trace_of(TRACE))
    assert trace.readings["scan"].tolist() == [0, 0, 1]
    assert trace.readings["freshness"].tolist() == pytest.approx([1, 0.12, 1], abs=0.01)
    zeroed = features_of(trace_of(TRACE.replace("\n157000000", "\n000000000")))
    assert zeroed.readings["freshness"].tolist() == pytest.approx(trace.readings["freshness"].tolist())


def test_scans_are_placed_by_effort_not_by_the_clock():
    time = np.arange(11.0)
    standing_first = sensors.Motion(time, np.maximum(time - 5, 0)[:, None], None, None, None, 1)
    trace = features_of(trace_of(TRACE))._replace(times=time[::10], scan_times=np.array([4, 7.5]))
    row, lead = scan_rows(trace._replace(motion=standing_first))
    assert row.tolist() == [0, 1] and lead == pytest.approx([0, -0.5], abs=0.005)


def test_the_scans_of_several_traces_follow_their_rows():
    first = features_of(trace_of(TRACE))
    scans = scans_of([first, features_of(trace_of(TRACE.replace("one", "three")))])
    assert scans.row.tolist() == [0, 1, 2, 3] and scans.access_points.tolist() == ["one", "two", "three"]
    assert scans.dbm.toarray().tolist() == [[-50, -60, 0], [0, -65, 0], [0, -60, -50], [0, -65, 0]]
