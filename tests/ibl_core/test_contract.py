"""What every learner in the registry must do."""

import inspect
import pickle
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from imblearn.pipeline import make_pipeline
from sklearn.base import is_classifier
from sklearn.linear_model import LogisticRegression
from sklearn.utils.estimator_checks import parametrize_with_checks

import ibl_core
from ibl_core.errors import InputError
from ibl_core.registry import LEARNERS, build
from tests.awkward import awkward_table

pytestmark = pytest.mark.slow

CLASSIFIERS = [name for name in LEARNERS if is_classifier(build(name))]
SAMPLERS = [name for name in CLASSIFIERS if hasattr(build(name), "fit_resample")]


@pytest.fixture(scope="module")
def mixed():
    rng = np.random.default_rng(0)
    y = rng.choice(["apple", "pear", "plum"], 300)
    size = np.select([y == "apple", y == "pear"], [0.0, 4.0], 8.0) + rng.normal(size=300)
    table = pl.DataFrame(
        {
            "size": np.where(rng.random(300) < 0.03, np.nan, size),
            "colour": [None if rng.random() < 0.03 else f"{label} red" for label in y],
            "ripe": rng.random(300) < 0.5,
        }
    )
    return table, y


def expected_failures(learner):
    reason = "`keep` is a share of the rows, so repeating a row is not the same as weighting it"
    budgeted = "keep" in learner.get_params()
    checks = (f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse"))
    return dict.fromkeys(checks, reason) if budgeted else {}


def with_few_trees(name):
    return build(name, {"trees": 20} if "trees" in build(name).get_params() else {})


@parametrize_with_checks(
    list(map(with_few_trees, LEARNERS)), expected_failed_checks=expected_failures
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("name", LEARNERS)
def test_the_class_is_importable_from_the_package(name):
    assert getattr(ibl_core, LEARNERS[name].class_name) is type(build(name))


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_every_kind_of_table_and_column_order_gives_the_same_answers(name, mixed):
    table, y = mixed
    model = build(name).fit(table, y)
    want = model.predict(table).tolist()

    for form in (table.to_pandas(), table.to_arrow(), table.rows()):
        assert build(name).fit(form, y).predict(form).tolist() == want
    assert model.predict(table.select("ripe", pl.lit(1), "size", "colour")).tolist() == want
    assert pickle.loads(pickle.dumps(model)).predict(table).tolist() == want
    assert model.classes_[model.predict_proba(table).argmax(axis=1)].tolist() == want


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_unseen_categories_and_empty_rows_get_a_class(name, mixed):
    strange = pd.DataFrame({"size": [1e6, None], "colour": ["mauve", None], "ripe": [True, None]})

    assert set(build(name).fit(*mixed).predict(strange)) <= {"apple", "pear", "plum"}


@pytest.mark.parametrize("name", LEARNERS)
@pytest.mark.parametrize("seed", range(12))
def test_awkward_tables_give_finite_and_repeatable_answers(name, seed):
    X, y, nominal = awkward_table(seed, [3, 40, 300][seed % 3] + 20)
    models = [build(name, {"nominal": np.flatnonzero(nominal)}) for _ in range(2)]
    method = "predict_proba" if name in CLASSIFIERS else "predict"

    with warnings.catch_warnings(action="error", category=RuntimeWarning):
        first, second = (getattr(model.fit(X[20:], y[20:]), method)(X) for model in models)

    assert np.isfinite(first).all()
    assert np.array_equal(first, second)
    assert name not in CLASSIFIERS or np.allclose(first.sum(axis=1), 1)


@pytest.mark.parametrize("name", LEARNERS)
def test_the_registry_knows_the_task(name):
    assert (LEARNERS[name].task == "classification") == (name in CLASSIFIERS)


@pytest.mark.parametrize("name", SAMPLERS)
def test_fit_resample_returns_original_rows_that_predict_well(name, mixed):
    table, y = mixed
    model = build(name)

    rows, labels = model.fit_resample(table, y)

    assert rows.equals(table[model.sample_indices_])
    assert labels.tolist() == y[model.sample_indices_].tolist()
    assert set(model.sample_indices_) <= set(model.stored_indices_)
    assert (np.diff(model.stored_indices_) > 0).all()
    assert model.score(table, y) > 0.85


@pytest.mark.parametrize("name", SAMPLERS)
def test_samplers_work_in_an_imbalanced_learn_pipeline(name):
    X = np.random.default_rng(0).normal(size=(600, 2))
    y = X[:, 0] > 0

    assert make_pipeline(build(name), LogisticRegression()).fit(X * 9, y).score(X * 9, y) > 0.8


@pytest.mark.parametrize(
    ("name", "params", "message"),
    [
        ("ib9", {}, "no learner 'ib9'"),
        ("ib2", {"z_drop": 1}, "no parameter 'z_drop'"),
        ("ib3", {"interval": "exact"}, "'interval' parameter"),
    ],
)
def test_the_registry_names_what_is_wrong(name, params, message):
    with pytest.raises(InputError, match=message):
        build(name, params)


@pytest.mark.parametrize("entry", LEARNERS.values(), ids=list(LEARNERS))
def test_the_registry_says_what_each_learner_can_do(entry):
    learner = entry.load()
    has = {
        "keep_rows": hasattr(learner, "sample_indices_"),
        "select": hasattr(learner, "fit_resample"),
        "budget": "keep" in learner().get_params(),
        "start": "start" in inspect.signature(learner.fit).parameters,
        "continue": hasattr(learner, "partial_fit"),
    }
    assert entry.can == {capability for capability, found in has.items() if found}
