"""Cross-validation of walks and scans."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyRegressor

import simulate
from solution import InputError
from walking import WalkLocator, cross_validate


def test_cv_holds_out_whole_tracks(walk, indoor, monkeypatch):
    sizes, fit = set(), WalkLocator.learn
    monkeypatch.setattr(
        WalkLocator, "learn", lambda self, log: sizes.update(log.rows.groupby("track").size()) or fit(self, log)
    )
    report = walk(indoor[0][:72], None, "--cv", "--plot", "cv.png").out
    _, (alone, alone_error, *_), (whole, *_) = np.reshape(re.findall(r"([\d.]+) m\b", report), (3, 5)).astype(float)
    assert sizes == {8} and "9 tracks" in report and "tuned kNN" in report and whole < alone and alone_error > 0.1
    assert Path("cv.png").exists()


def test_cv_without_tracks_holds_out_whole_places(walk):
    table = simulate.simulate_survey(0, 10)
    errors = cross_validate(pd.concat([table] * 3))
    assert len(errors) == 30 and errors.index.nunique() == 10 and errors["each reading alone"].min() > 1
    assert "of rows on the right floor" in walk(table, None, "--cv").out


def test_own_models_are_compared_on_the_same_folds_and_see_no_answers():
    seen = set()

    class Spy(DummyRegressor):
        def fit(self, X, y):
            seen.update(X.columns)
            return super().fit(X, y)

    table = (
        simulate.simulate_survey(0, 60, routers=12).rename(columns={"x": "ECoord", "y": "NCoord"}).assign(building=1)
    )
    errors = cross_validate(table, {"again": WalkLocator(), "middle": Spy()})
    assert errors["again"].to_numpy() == pytest.approx(errors["each reading alone"].to_numpy())
    assert errors["middle"].mean() > 2 * errors["tuned kNN"].mean()
    assert seen == {f"wifi_{number}" for number in range(12)}
    with pytest.raises(InputError, match="taken"):
        cross_validate(table, {"tuned kNN": Spy()})


def test_own_models_of_walks_get_tracks_and_moves(indoor):
    errors = cross_validate(indoor[0][:48], {"again": WalkLocator()})
    assert errors["again"].to_numpy() == pytest.approx(errors["whole walks"].to_numpy())


def test_each_row_gets_its_real_miss_under_its_track(indoor):
    train = indoor[0][:43].sample(frac=1, random_state=0)
    errors = cross_validate(train, {"origin": DummyRegressor(strategy="constant", constant=[0, 0])})
    assert errors["origin"].to_numpy() == pytest.approx(np.hypot(train["x"], train["y"]))
    assert errors.index.name == "track" and errors.index.tolist() == pd.factorize(train["track"])[0].tolist()


def test_cv_of_a_few_long_walks_holds_out_stretches(walk):
    assert "by stretch, 40 stretches" in walk(simulate.simulate_laps(0, laps=2, rows=100), None, "--cv").out
