"""Offsets learned from the sensors."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import simulate_mall
from walking.phones import sensors
from walking.phones.reckoning import DeadReckoning
from walking.phones.traces import parse_trace


def walked(seed, folder, turns=8):
    rng = np.random.default_rng(seed)
    path = np.cumsum(np.r_[0, rng.uniform(3, 9, turns) * np.exp(1j * np.cumsum(rng.normal(0, 1.2, turns)))])
    times = np.r_[0, np.cumsum(abs(np.diff(path)) / rng.uniform(0.8, 1.6, turns))]
    simulate_mall.write_trace(folder / "walk.txt", "site", simulate_mall.sensor_records(rng, path, times), 0)
    return parse_trace((folder / "walk.txt").read_bytes()).sensors, times, path


@pytest.fixture(scope="module")
def walks(tmp_path_factory):
    return [walked(seed, tmp_path_factory.mktemp("walks")) for seed in range(45)]


@pytest.fixture(scope="module")
def reckoning(walks):
    return DeadReckoning([(sensors.motion_of(raw), times, path) for raw, times, path in walks[:22]])


def slips(reckoning, walks, change=dict):
    strides = [reckoning.moves(sensors.motion_of(change(raw)), times) for raw, times, _ in walks]
    return np.concatenate([one.offset[1:] - np.diff(path) for one, (*_, path) in zip(strides, walks, strict=True)])


def test_movement_is_learned_and_the_gyroscope_steadies_the_compass(reckoning, walks):
    error = abs(slips(reckoning, walks[22:])).mean()
    assert error < 0.7 and error < 0.7 * abs(slips(DeadReckoning([]), walks[22:])).mean()
    no_gyroscope = abs(slips(reckoning, walks[22:], lambda raw: raw | {"GYROSCOPE": raw["GYROSCOPE"][:0]})).mean()
    assert 1.2 * error < no_gyroscope < 1.5


def test_ten_moves_a_second_add_up_to_the_same_path_and_doubt(reckoning, walks):
    for raw, times, _ in walks[22:26]:
        motion, often = sensors.motion_of(raw), np.linspace(0, times[-1], int(10 * times[-1]))
        tapped, fine = (reckoning.moves(motion, moments).take(slice(1, None)) for moments in (times, often))
        assert abs(fine.offset.sum() - tapped.offset.sum()) < 3
        assert np.linalg.norm(fine.along) == pytest.approx(np.linalg.norm(tapped.along), rel=0.4)


def test_a_badly_calibrated_compass_is_trusted_less(walks):
    def spoilt(raw, seed):
        rotation, rng = raw["ROTATION_VECTOR"].copy(), np.random.default_rng(seed)
        true = Rotation.from_quat(np.c_[rotation[:, 1:], np.sqrt(abs(1 - np.sum(rotation[:, 1:] ** 2, axis=1)))])
        error = rng.normal(0, 0.4) + 0.8 * np.sin(rotation[:, 0])
        quaternion = (Rotation.from_rotvec(np.outer(error, [0, 0, 1])) * true).as_quat()
        rotation[:, 1:] = quaternion[:, :3] * np.sign(quaternion[:, 3:])
        return raw | {"ROTATION_VECTOR": rotation}

    mixed = [(sensors.motion_of(spoilt(raw, k) if k % 2 else raw), *rest) for k, (raw, *rest) in enumerate(walks)]
    reckoning = DeadReckoning(mixed[:42])
    good, bad = (np.nanmean(reckoning.moves(*walk[:2]).across) for walk in mixed[42:44])
    assert bad > 1.5 * good


def test_moves_beyond_the_sensors_are_unknown(reckoning, walks):
    raw, times, _ = walks[0]
    assert np.isnan(reckoning.moves(sensors.motion_of(raw), np.r_[times[:3], 900]).offset).tolist() == [1, 0, 0, 1]
    assert sensors.motion_of(raw | {"ROTATION_VECTOR": raw["ROTATION_VECTOR"][:0]}) is None


def test_the_trees_learn_what_the_linear_fit_cannot(walks):
    def stretched(path):  # as if strides were longer on the diagonals
        return np.r_[0, np.cumsum(np.diff(path) * (1 + 0.3 * np.sin(2 * np.angle(np.diff(path)))))]

    walks = [(raw, times, stretched(path)) for raw, times, path in walks]
    reckoning = DeadReckoning([(sensors.motion_of(raw), *rest) for raw, *rest in walks[:24]])
    with_trees, reckoning.forest = abs(slips(reckoning, walks[24:])).mean(), None
    assert with_trees < 0.9 * abs(slips(reckoning, walks[24:])).mean()
