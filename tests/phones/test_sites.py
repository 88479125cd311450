"""Traces on the indoor model."""

import numpy as np
import pandas as pd
import pytest

from walking.indoors.radio import Radio
from walking.phones import sites


@pytest.fixture(scope="module")
def model(training):
    return sites.SiteModel(training.traces[1:], training.plans)


@pytest.fixture
def trace(training):
    return training.traces[0].features


def test_scans_between_rows_count_from_where_they_were_made(model, trace):
    log = model.log_of([trace._replace(times=trace.times[[0, 3]])])
    _, walk = next(model.building.walks(log, [np.arange(2)]))
    first = next(iter(walk.emissions)).likelihood[:, 0]
    assert abs(np.average(walk.waypoints.position, weights=first**8) - trace.positions[0]) < 3


def test_all_the_scans_of_a_trace_share_their_error(model, trace, monkeypatch):
    asked, fit = [], Radio.log_likelihood
    monkeypatch.setattr(Radio, "log_likelihood", lambda *given: asked.extend(given[2]) or fit(*given))
    model.locate(model.log_of([trace]))
    assert asked and np.allclose(asked, len(trace.scan_times))


def test_a_trace_keeps_to_one_floor(model, trace, monkeypatch):
    monkeypatch.setattr(sites, "locate", lambda *_: pd.DataFrame({"floor": [0, -1, -1]}))
    assert model.locate(model.log_of([trace._replace(times=trace.times[:3])]))["floor"].tolist() == [-1] * 3
