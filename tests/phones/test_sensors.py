"""Signals from a phone's raw sensors."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import simulate_mall
from conftest import trace_of
from walking.phones import sensors


def test_the_axes_are_those_of_the_quaternion():
    rotation = Rotation.from_euler("ZXY", [1, 0.6, -0.2])
    flat, up = sensors.world_axes(rotation.as_quat()[:3])
    assert np.array([flat.imag, flat.real, up]) == pytest.approx(rotation.as_matrix())


@pytest.mark.parametrize("seed", range(3))
def test_a_right_turn_is_a_right_angle_however_the_phone_tilts(seed):
    times = np.array([0, 10.0, 20])
    records = simulate_mall.sensor_records(np.random.default_rng(seed), np.array([0, 12, 12 + 12j]), times)
    motion = sensors.motion_of(trace_of("".join(f"{1000 * at:013.0f}\t{line}\n" for at, line in records)).sensors)
    north, east = motion.between(motion.directed, times)[:, 0]
    assert np.angle(east / north) == pytest.approx(np.pi / 2, abs=0.06)


@pytest.mark.parametrize("pitch", [0.5, np.pi / 2, 1.7])
def test_a_phone_held_upright_heads_the_way_of_its_back(pitch):
    time = np.arange(0, 8, 0.02)
    pose = Rotation.from_euler("ZX", [-1, pitch])  # one radian east of north
    lift = np.outer(9.81 + 3 * np.sin(11 * time), pose.inv().apply([0, 0, 1]))
    rotation = np.c_[time, np.tile(pose.as_quat()[:3], (len(time), 1))]
    motion = sensors.motion_of({"ACCELEROMETER": np.c_[time, lift], "GYROSCOPE": [], "ROTATION_VECTOR": rotation})
    assert np.angle(motion.directed[-1, 0]) == pytest.approx(1, abs=0.01)
