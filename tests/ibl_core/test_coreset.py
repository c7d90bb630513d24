import numpy as np
import polars as pl
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import balanced_accuracy_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC, SVR

import iblearn
from ibl_core import Coreset, CoresetRegressor
from ibl_core.errors import InputError
from ibl_core.learners.models import fitted
from ibl_core.selectors import coreset

pytestmark = pytest.mark.slow


def rings(rows, seed, noise=0.0):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-2, 2, (rows, 2))
    return X, (np.hypot(*X.T) // 0.8 % 2 == 1) ^ (rng.random(rows) < noise)


def rare(rows, seed):
    """About 5% are positive, and hardly any of them is more likely than not."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 4))
    return X, rng.random(rows) < 1 / (1 + np.exp(3.4 - X[:, 0]))


def trained(model, selector, X, y):
    kept = selector.fit(X, y).sample_indices_
    return model.fit(X[kept], y[kept], sample_weight=selector.sample_weight_)


@pytest.fixture(scope="module")
def shop():
    rng = np.random.default_rng(0)
    size, colour = rng.normal(size=300), rng.choice(["red", "blue"], 300)
    y = np.where((size > 0) | (colour == "red"), "sold", "left")
    return pl.DataFrame({"size": size, "colour": colour}), y


def test_it_leaves_out_wrong_labels_and_beats_random_rows_with_or_without_weights():
    (X, y), test = rings(2000, 0, noise=0.1), rings(2000, 1)
    selector = Coreset(keep=100, model=SVC(C=30))

    weighted = trained(SVC(C=30), selector, X, y).score(*test)

    kept = selector.sample_indices_
    random = np.mean([SVC(C=30).fit(X[at::20], y[at::20]).score(*test) for at in range(5)])
    assert len(set(kept)) == 100
    assert (y != rings(2000, 0)[1])[kept].mean() < 0.05
    assert weighted > random + 0.1
    assert SVC(C=30).fit(X[kept], y[kept]).score(*test) > random + 0.03


def test_a_regressor_gains_on_random_rows():
    rng = np.random.default_rng(0)
    X = rng.uniform(-2, 2, (1500, 2))
    truth = np.sin(2 * X[:, 0]) * X[:, 1]
    y = truth + rng.normal(0, 0.5, 1500)

    score = trained(SVR(), CoresetRegressor(60, SVR()), X, y).score(X, truth)

    random = np.mean([SVR().fit(X[at::25], y[at::25]).score(X, truth) for at in range(5)])
    assert score > random + 0.15


@pytest.mark.parametrize("model", [LogisticRegression(), HistGradientBoostingClassifier()])
def test_the_mean_probability_of_a_rare_class_is_its_share(model):
    X, y = rare(4000, 0)

    fit = trained(model, Coreset(model=model), X, y)

    assert fit.predict_proba(rare(4000, 1)[0])[:, 1].mean() == pytest.approx(y.mean(), rel=0.25)


def test_weighted_boosting_on_coarsened_columns_predicts_raw_ones():
    (X, y), test = rings(1500, 0), rings(1000, 1)
    weights = np.where(X[:, 0] > 0, 1e-6, 1)

    model = fitted(HistGradientBoostingClassifier(), X, y ^ (X[:, 0] > 0), weights)

    left = test[0][:, 0] < 0
    assert np.array_equal(X, rings(1500, 0)[0])
    assert model.score(test[0][left], test[1][left]) > 0.9
    assert model.score(test[0][~left], ~test[1][~left]) < 0.75


def test_a_model_with_class_weights_still_finds_the_rare_class():
    (X, y), (X_test, y_test) = rare(3000, 0), rare(4000, 1)
    model = LogisticRegression(class_weight="balanced")

    fit = trained(model, Coreset(model=model), X, y)

    assert balanced_accuracy_score(y_test, fit.predict(X_test)) > 0.63


def test_every_class_keeps_a_row_when_the_candidates_are_a_sample(monkeypatch):
    monkeypatch.setattr(coreset, "_FEWEST_CANDIDATES", 200)
    X = np.random.default_rng(0).normal(size=(2000, 2))
    y = np.r_[2, 3, 3, X[3:, 0] > 0]

    selector = Coreset(keep=20, model=LogisticRegression()).fit(X, y)

    assert (len(selector.sample_indices_), set(y[selector.sample_indices_])) == (20, {0, 1, 2, 3})
    assert selector.score(X, y) > 0.9


@pytest.mark.parametrize(
    "params",
    [
        {"model": KNeighborsClassifier(9)},  # More neighbours than the first rounds have rows.
        {"model": "logistic", "weighted": False},
        {"keep": 1.0},
    ],
)
def test_there_are_no_weights_where_none_can_be_used(params, shop):
    assert Coreset(**{"keep": 20} | params).fit(*shop).sample_weight_ is None


def test_a_pipeline_gets_the_table_as_given_and_a_bare_model_gets_it_encoded(shop):
    columns = make_column_transformer((OneHotEncoder(), ["colour"]), (StandardScaler(), ["size"]))
    for model in (make_pipeline(columns, LogisticRegression()), LogisticRegression()):
        selector = Coreset(keep=30, model=model).fit(*shop)

        assert len(selector.sample_weight_) == 30
        assert selector.score(*shop) > 0.95
        assert not hasattr(model, "classes_")


def test_a_saved_coreset_predicts_the_same_and_names_no_code(shop, tmp_path):
    selector = Coreset(keep=30, model=SVC()).fit(*shop)

    iblearn.save(selector, tmp_path / "rows.parquet")

    loaded = iblearn.load(tmp_path / "rows.parquet")
    assert loaded.model is None
    assert np.array_equal(loaded.sample_weight_, selector.sample_weight_)
    assert np.array_equal(loaded.predict_proba(shop[0]), selector.predict_proba(shop[0]))


class NoScores(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        return self


class NaNScores(NoScores):
    def predict_proba(self, X):
        return np.full((len(X), 2), np.nan)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (NoScores(), "NoScores cannot give scores: .*neither predict_proba nor decision_function"),
        (NaNScores(), "NaNScores cannot give scores: .*NaN"),
        (SVC(C=-1), "SVC cannot be fitted on 200 rows: .*'C' parameter"),
        (KNeighborsClassifier(50), "KNeighborsClassifier cannot give scores: .*n_neighbors"),
        (Ridge(), "Ridge is a regressor, but the target is classes"),
        (SVC, r"as SVC\(\), and not its class"),
    ],
)
def test_a_model_that_cannot_be_used_is_named_with_the_cause(model, message):
    with pytest.raises(InputError, match=message):
        Coreset(model=model).fit(*rings(200, 0))
