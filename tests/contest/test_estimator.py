"""Locator in notebooks and among scikit-learn's tools."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.base import clone, is_regressor
from sklearn.dummy import DummyRegressor
from sklearn.exceptions import NotFittedError
from sklearn.impute import SimpleImputer
from sklearn.metrics import r2_score
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline

import solution
from conftest import ROOT
from solution import POSITION, READING, InputError, Locator


@pytest.fixture
def rows(world):
    return world[0][READING][:500], world[0][POSITION][:500]


def test_tables_arrays_pipelines_and_pickles_give_the_same_answers(rows):
    X, y = rows
    expected = Locator().fit(X.join(y)).predict(X)
    turned = Locator().fit(X[READING[::-1]], y[POSITION[::-1]])
    assert turned.predict(X).equals(expected[["y", "x"]]) and turned.feature_names_in_.tolist() == READING[::-1]
    assert np.array_equal(turned.predict(X[READING[::-1]].to_numpy()), expected[["y", "x"]])
    assert np.array_equal(Locator().fit(X.to_numpy(), y.to_numpy()).predict(X.to_numpy()), expected)
    assert np.array_equal(make_pipeline(SimpleImputer(), Locator()).fit(X, y).predict(X), expected)
    assert pickle.loads(pickle.dumps(Locator().fit(X, y))).predict(X).equals(expected)


def test_answers_are_in_the_units_of_y_so_named_scorers_work(rows):
    X, y = rows
    feet = (y / 0.3048).add_suffix(" (ft)")
    plain, answer = (Locator().fit(X, places).predict(X[:9], radius=True) for places in (y, feet))
    assert list(answer) == ["x (ft)", "y (ft)", "radius"] and np.allclose(answer, plain / 0.3048, rtol=1e-3)
    scores = [cross_val_score(Locator("classic"), X, places, scoring="r2") for places in (y, feet.iloc[:, ::-1])]
    assert scores[0] == pytest.approx(scores[1], abs=1e-3)


def test_a_stated_unit_is_believed_and_checked_as_by_the_command(rows, tmp_path):
    X, y = rows
    assert len(Locator("classic").fit(X, (y / 1e6).add_suffix(" (m)")).predict(X[:2])) == 2
    in_feet = X.assign(elevation=X["elevation"] / 0.3048)
    train = in_feet.join(y).rename(columns={"elevation": "elevation (ft)"})
    train.to_csv(tmp_path / "train.csv", index=False)
    expected = Locator().fit(X, y).predict(X)
    for table in (train, solution.read_table(tmp_path / "train.csv", POSITION + READING).rows):
        locator = Locator().fit(table)
        assert np.median(abs(locator.predict(in_feet) - expected)) < 50
        with pytest.raises(InputError, match="state it in both"):
            locator.predict(in_feet[:3])


def test_a_pipeline_scores_with_metadata_routing(rows):
    with config_context(enable_metadata_routing=True):
        assert make_pipeline(SimpleImputer(), Locator("classic")).fit(*rows).score(*rows) > 0.2


def test_parameters_clone_and_take_effect_at_fit(rows):
    locator = clone(Locator("classic", sigma=3)).set_params(kappa=2)
    assert is_regressor(locator) and locator.get_params()["sigma"] == 3
    assert {*locator.fit(*rows).map.sites.spread, *locator.map.sites.concentration} == {3, 2}
    locator.method = "learned"
    assert "compass noise" in locator.fit(*rows).map.learned


def test_score_and_model_selection(rows):
    X, y = rows
    locator = Locator().fit(X[:400], y[:400])
    expected = r2_score(y[400:], locator.predict(X[400:]), multioutput="variance_weighted")
    assert locator.score(X[400:], y[400:]) == pytest.approx(expected)
    assert cross_val_score(Locator(), X, y)[-1] == pytest.approx(expected)
    search = GridSearchCV(Locator("classic"), {"sigma": [0.01, 4, 900]}, error_score="raise").fit(X, y)
    assert search.best_params_ == {"sigma": 4}


def test_own_estimators_join_the_paired_comparison(rows):
    train, mine = rows[0].join(rows[1]), {"dummy": DummyRegressor(), "again": Locator("classic")}
    errors = solution.cross_validate(train, mine, methods=["classic"])
    assert errors["dummy"].to_numpy() == pytest.approx(errors["mean position"].to_numpy())
    assert errors["again"].to_numpy() == pytest.approx(errors["classic"].to_numpy())
    with pytest.raises(InputError, match="taken"):
        solution.cross_validate(train, {"classic": DummyRegressor()}, methods=["classic"])


def test_the_features_are_counted(rows):
    X, y = rows
    assert Locator("classic").fit(X, y).n_features_in_ == Locator("classic").fit(X.join(y)).n_features_in_ == 2


def test_the_index_is_kept(world):
    test = world[1][:3].set_axis(list("abc"))
    assert list(Locator().fit(world[0]).predict(test).index) == list("abc")


def test_predicting_before_fitting_says_so(rows):
    with pytest.raises(NotFittedError, match="call fit"):
        Locator().predict(rows[0])


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda X, y: Locator().fit(X[["elevation"]], y), "add direction"),
        (lambda X, y: Locator().fit(X.assign(elevation=np.inf), y), "within"),
        (lambda X, y: Locator().fit(X.assign(direction="NW"), y), "row 0, column"),
        (lambda X, y: Locator().fit(X, y).predict(X.assign(elevation="high")), "row 0, column"),
        (lambda X, y: Locator().fit(X, y["x"].to_numpy()), "expected 2 columns"),
        (lambda X, y: Locator().fit(X, y[1:]), "499 positions"),
        (lambda X, y: Locator("magic").fit(X, y), "unknown method"),
        (lambda X, y: Locator("classic", sigma=0).fit(X, y), "sigma"),
        (lambda X, y: Locator().set_params(gamma=1), "gamma"),
    ],
)
def test_bad_input_is_an_input_error(rows, call, words):
    with pytest.raises(InputError, match=words):
        call(*rows)


@pytest.mark.parametrize("kind", ["learned", "classic", "recordings"])
def test_a_locator_pickled_by_release_2_0_answers_as_it_did(kind):
    locator, readings, answers = pd.read_pickle(ROOT / "tests/contest/locators-2.0.0.pickle")[kind]
    found, answers = locator.predict(np.array(readings), radius=True), np.array(answers)
    assert found[:, :2] == pytest.approx(answers[:, :2], rel=1e-4)
    assert np.median(found[:, 2] / answers[:, 2]) == pytest.approx(1, abs=0.2)  # circles are no longer calibrated
