"""The rows that are decoded."""

import numpy as np
import pytest
from scipy.sparse import csr_array

from walking.search.stations import News, pools_of, stations_of


def along(offset, new=None):
    rows = np.arange(len(offset) + 1)
    news = None if new is None else News(np.isin(rows, new), rows < 0, rows < 0)
    return stations_of(rows == 0, np.r_[np.nan, offset] + 0j, abs(np.r_[np.nan, offset]), 5, news)


def test_steps_add_up_between_stations_that_stand_on_the_corners():
    steps = np.repeat([1, 1j], [12, 10])
    stations = along(steps)
    assert stations.row.tolist() == [0, 5, 12, 17, 22] and not stations.given.any()
    assert stations.legs(np.r_[0, steps]) == pytest.approx([0, 5, 7, 5j, 5j])
    assert stations.between(stations.row) == pytest.approx(np.arange(23))


def test_long_moves_and_rare_readings_are_stations_and_a_standstill_is_none():
    assert along([4, 0, 0, 9, 3]).row.tolist() == [0, 1, 4, 5]
    assert along(np.repeat([1, 1j], [12, 10]), new=[0, 7, 16]).row.tolist() == [0, 7, 12, 16, 22]


def test_a_rest_does_not_make_rare_readings_frequent():
    assert along(np.repeat([1, 0.01, 1], [14, 6, 9]), new=[0, *range(14, 21), 29]).row.tolist() == [0, 14, 29]


def test_without_moves_each_new_reading_and_the_end_is_a_station():
    assert along(np.full(6, np.nan), new=[2, 3]).row.tolist() == [0, 2, 3, 6]


@pytest.mark.parametrize(("speed", "sizes"), [(0.02, range(4, 40)), (3, [1])])
def test_a_stream_is_pooled_as_far_as_its_noise_outweighs_the_motion(speed, sizes):
    values = speed * np.arange(400)[:, None] + np.random.default_rng(0).normal(size=(400, 6))
    pool = pools_of(csr_array(values), np.zeros(400, int), variance=1000)
    assert np.bincount(pool).min() in sizes


def test_unrelated_readings_are_not_pooled():
    values = np.random.default_rng(0).normal(size=(400, 6))
    assert pools_of(csr_array(values), np.zeros(400, int), variance=6).max() == 399


def test_distances_without_readings_are_summed_however_long():
    rows = np.arange(10)
    news = News(rows % 3 == 0, rows < 0, rows < 0)
    assert stations_of(rows == 0, np.full(10, np.nan + 0j), np.full(10, 9.0), 5, news).row.tolist() == [0, 3, 6, 9]
