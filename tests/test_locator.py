"""WalkLocator, and the choice of ground."""

import lzma
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone, is_regressor
from sklearn.exceptions import NotFittedError
from sklearn.metrics import r2_score
from sklearn.model_selection import cross_val_score

from conftest import LINE, ROOT, WALK, wifi
from solution import InputError
from walking import WalkLocator
from walking.log import PLACE


def test_one_stray_strength_leaves_the_elevations_in_use(walk):
    train, test = (text.replace("\n", ",wifi_a\n", 1) for text in (LINE, WALK))
    assert walk(train.replace("10,90", "10,90,-50"), test.replace("12,90,", "12,90,,-50")) == walk(LINE, WALK)


def test_the_python_interface_checks_its_input(indoor):
    train, test = indoor[0][:80], indoor[1][:3].set_axis(list("abc"))
    with pytest.raises(NotFittedError, match="not fitted"):
        WalkLocator().predict(test)
    locator = WalkLocator().fit(train)
    assert list(locator.predict(test).index) == list("abc")
    with pytest.raises(InputError, match="row b, column track"):
        locator.predict(test.assign(track=[1, np.nan, 1]))
    with pytest.raises(InputError, match="row a, column wifi_1"):
        locator.predict(test.assign(wifi_1="weak"))


def test_it_is_a_scikit_learn_estimator(survey):
    locator, train, test = survey
    X, y = wifi(train), train[PLACE]
    fitted, expected = clone(locator).fit(X, y), locator.predict(test)
    assert is_regressor(fitted) and fitted.n_features_in_ == locator.n_features_in_ == X.shape[1]
    assert fitted.predict(test).equals(expected) and pickle.loads(pickle.dumps(fitted)).predict(test).equals(expected)
    assert np.array_equal(WalkLocator().fit(X.to_numpy(), y.to_numpy()).predict(wifi(test).to_numpy()), expected)
    score = r2_score(test[["x", "y"]], expected[["x", "y"]], multioutput="variance_weighted")
    assert cross_val_score(WalkLocator(), wifi(both := pd.concat([train, test])), both[PLACE])[-1] == pytest.approx(
        score
    )
    with pytest.raises(NotFittedError):
        clone(fitted).predict(test)
    with pytest.raises(InputError, match="30 columns"):
        fitted.predict(wifi(test).to_numpy()[:, 1:])


def test_a_locator_on_trails_pickles_and_warns_of_wrong_moves(example):
    train, _, hikes = example
    locator = WalkLocator().fit(train[["elevation", "direction"]], train[["x", "y"]])
    assert locator.score(hikes[:16], hikes[:16][["x", "y"]]) > 0.99
    with pytest.warns(UserWarning, match="set aside"):
        pickle.loads(pickle.dumps(locator)).predict(hikes[:16].assign(distance=5000))


def test_arrays_and_titled_frames_are_matched_by_position(survey):
    locator, train, test = survey
    X, asked = (wifi(rows).rename(columns=lambda name: f"WAP{int(name[5:]) + 1:03}") for rows in (train, test[:5]))
    named, nameless = (WalkLocator().fit(rows, train[PLACE]) for rows in (X, X.to_numpy()))
    expected = locator.predict(test[:5])
    assert np.allclose(named.predict(asked.to_numpy()), expected) and np.allclose(nameless.predict(asked), expected)
    assert named.feature_names_in_.tolist() == list(X) and not hasattr(nameless, "feature_names_in_")


def test_answers_have_the_columns_of_y(survey):
    locator, train, test = survey
    titles = {"floor": "FloorID", "x": "ECoord", "y": "NCoord"}
    fitted = WalkLocator().fit(wifi(train), train[list(titles)].rename(columns=titles))
    assert fitted.predict(test).equals(locator.predict(test)[list(titles)].rename(columns=titles))
    assert fitted.score(test, test[list(titles)].to_numpy()) == pytest.approx(locator.score(test, test[PLACE]))


def test_a_pickle_holds_the_rows_and_no_class_of_ours_but_its_own(survey):
    locator, train, _ = survey
    stored = pickle.dumps(locator)
    assert len(stored) < 2 * len(train.to_csv()) and stored.count(b"walking.") == 1 and b"solution" not in stored
    assert repr(pickle.loads(pickle.dumps(WalkLocator()))) == "WalkLocator()"


@pytest.mark.parametrize("kind", ["trails", "walks", "array"])
def test_a_locator_pickled_by_release_3_0_opens_whole(kind):
    """The fixture was written under the oldest libraries that it allowed."""
    locator, train, test = pickle.loads(lzma.decompress((ROOT / "tests/walk-locators-3.0.0.pickle.xz").read_bytes()))[
        kind
    ]
    X, y = pd.DataFrame(train).drop(columns=PLACE, errors="ignore"), pd.DataFrame(train).filter(PLACE)
    X, test = (X.to_numpy(), pd.DataFrame(test).to_numpy()) if kind == "array" else (X, pd.DataFrame(test))
    assert np.allclose(locator.predict(test, radius=True), WalkLocator().fit(X, y).predict(test, radius=True))
