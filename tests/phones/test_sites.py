"""Traces on the indoor model."""

import numpy as np
import pandas as pd
import pytest

from walking.indoors.radio import Radio
from walking.phones import sites
from walking.search import locating


@pytest.fixture(scope="module")
def model(training):
    return sites.SiteModel(training.traces[1:], training.plans)


@pytest.fixture
def trace(training):
    return training.traces[0].features


def test_scans_between_rows_count_from_where_they_were_made(model, trace):
    log = model.log_of([trace._replace(times=trace.times[[0, 3]])])
    route, evidence, _ = locating.prepared(model.building, log, trust_moves=True)
    walk = next(locating.walks_along(model.building, route, evidence))
    first = next(iter(walk.emissions)).likelihood[:, 0]
    assert abs(np.average(walk.waypoints.position, weights=first**8) - trace.positions[0]) < 3


def test_all_the_scans_of_a_trace_share_their_error(model, trace, monkeypatch):
    asked, worth = [], Radio.worth
    monkeypatch.setattr(Radio, "worth", lambda *given: asked.append(given[1]) or worth(*given))
    model.locate(model.log_of([trace]))
    assert asked[0] == pytest.approx(len(trace.scan_times), rel=0.1)
    assert asked[1] == pytest.approx(asked[0], rel=0.2)  # on trial too, since it has eight stations


def test_a_trace_keeps_to_one_floor(model, trace, monkeypatch):
    monkeypatch.setattr(sites, "locate", lambda *_: pd.DataFrame({"floor": [0, -1, -1]}))
    assert model.locate(model.log_of([trace._replace(times=trace.times[:3])]))["floor"].tolist() == [-1] * 3
