"""Condensing for a model, and trials that train on a selector's rows."""

import json

import numpy as np
import polars as pl
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import iblearn
from ibl_core import Coreset
from ibl_core.errors import InputError
from iblearn.flows.concepts.condense import comparison, models
from iblearn.flows.experiments import batches

pytestmark = pytest.mark.slow

MINE = """
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

near, broken, ridge = KNeighborsClassifier(5), SVC(C=-1), Ridge()

class Mute(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        return self

    def predict(self, X):
        return [0] * len(X)
"""


@pytest.fixture
def shop(ibl, tmp_path):
    rng = np.random.default_rng(0)
    size, age = rng.normal(size=(2, 400)).round(4)
    colour = rng.choice(["red", "blue"], 400)
    sold = np.where(size + age + (colour == "red") > 0.7, "yes", "no")
    table = pl.DataFrame({"size": size, "age": age, "colour": colour, "class": sold})
    table.write_csv(tmp_path / "shop.csv")
    (tmp_path / "mine.py").write_text(MINE)
    return table


@pytest.fixture
def condense(ibl, shop):
    common = ("condense", "shop.csv", "--trials", 2, "--json")
    return lambda *more: json.loads(ibl(*common, *more).stdout)


def test_the_model_is_recorded_on_kept_random_balanced_and_all_rows(condense, query):
    found = condense("--for", "logistic", "--keep", 30)["models"]["logistic"]

    trials = {row["trial_id"]: row for row in query("select * from trials")}
    selectors = {"condensed": "coreset", "random": "random", "balanced": "balanced", "full": None}
    for key, selector in selectors.items():
        own = [trials[trial_id] for trial_id in found[key]["trial_ids"]]
        assert {json.loads(row["params"]).get("selector") for row in own} == {selector}
        assert {(r["learner"], r["n_train"], r["n_retained"]) for r in own} == {
            ("logistic", 360, selector and 30)
        }
        assert found[key]["accuracy"]["mean"] == pytest.approx(
            np.mean([r["accuracy"] for r in own])
        )
    assert found["condensed"]["accuracy"]["mean"] > 0.9
    condense("--for", "logistic", "--keep", 30)
    assert len(query("select trial_id from trials")) == len(trials)


def test_the_export_has_the_weights_and_they_are_no_attribute(condense, ibl, tmp_path):
    condense("--for", "svm", "--out", "few.csv")
    ibl("concept", "shop-condensed", "--rows", "again.csv")

    few, concept = pl.read_csv(tmp_path / "few.csv"), iblearn.load("shop-condensed")
    assert few.columns == ["row_id", "sample_weight", "size", "age", "colour", "class"]
    assert few["row_id"].to_list() == concept.sample_indices_.tolist()
    assert few["sample_weight"].to_list() == pytest.approx(concept.sample_weight_)
    assert few.equals(pl.read_csv(tmp_path / "again.csv"))
    again = iblearn.condense(tmp_path / "few.csv", learner="random", trials=2)
    assert again.details.saved.concept.schema.names == ["size", "age", "colour"]


def test_any_is_tried_on_four_models_with_one_selection_a_split(shop, ibl, monkeypatch):
    learn, fits = Coreset._learn, []
    monkeypatch.setattr(Coreset, "_learn", lambda *given: fits.append(1) or learn(*given))
    monkeypatch.setattr(batches, "_BATCH_ROWS", 1000)
    monkeypatch.setattr(models, "MOST_SVM_ROWS", 100)
    monkeypatch.setattr(comparison, "_STEP", 8)
    monkeypatch.setattr(
        "iblearn.api.condense.share_out",
        lambda some, collect: [collect(batches.compute(batch)) for batch in some[::-1]],
    )

    text = ibl("condense", "shop.csv", "--for", "any", "--trials", 2).stdout

    assert len(fits) == 2 + 1
    assert text.count("on balanced rows") == text.count("They are worth") == 4
    assert (text.count("on all rows"), text.count("on 100 random rows")) == (3, 1)
    assert max(map(len, text.splitlines())) < 80


def test_numbers_and_a_loss_against_the_model_on_all_rows(condense):
    found = condense("--target", "size", "--for", "logistic", "--max-loss", 5)

    lines = found["models"]["logistic"]
    assert (found["learner"], found["measure"]) == ("coreset-regressor", "r2")
    assert found["kept"] < 100
    assert lines["full"]["r2_gap"]["mean"] > -0.15


def test_an_experiment_imports_its_model_and_the_concept_needs_no_code(shop, ibl, tmp_path, query):
    (tmp_path / "night.toml").write_text(
        '[[condense]]\nname = "few"\npath = "shop.csv"\nfor = "mine:near"\ntrials = 2\nkeep = 40'
    )

    (result,) = iblearn.run(tmp_path / "night.toml").concepts

    assert "mine:near" in {row["learner"] for row in query("select learner from trials")}
    assert "sample_weight" not in result.rows.columns
    assert b"mine:" not in result.details.version.parquet.read_bytes()
    assert (iblearn.predict("few", shop)["prediction"] == shop["class"]).mean() > 0.85


def test_a_pipeline_that_names_its_columns(shop):
    columns = make_column_transformer((OneHotEncoder(), ["colour"]), remainder="passthrough")

    result = iblearn.condense(shop, model=make_pipeline(columns, LogisticRegression()), trials=2)

    (kept,) = result.evaluation.filter(learner="python:Pipeline on kept rows")["accuracy"]
    assert kept > 0.85
    assert result.rows.columns[:2] == ["row_id", "sample_weight"]


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("xgboost", "There is no model 'xgboost'"),
        ("absent:model", "Cannot import absent:model: ModuleNotFoundError"),
        ("mine:broken", "for mine:broken. SVC cannot be fitted on 400 rows: .*'C' parameter"),
        ("mine:Mute", "for mine:Mute. Mute cannot give scores"),
        ("mine:ridge", "Ridge is a regressor, but the target is classes"),
    ],
)
def test_an_unusable_model_gets_one_message_and_stores_nothing(shop, tmp_path, model, message):
    with pytest.raises(InputError, match=message) as caught:
        iblearn.condense(tmp_path / "shop.csv", model=model, out=tmp_path / "few.csv")

    assert "\n" not in str(caught.value)
    assert not [*tmp_path.rglob("*.parquet"), *tmp_path.rglob("few.csv")]


def test_any_learner_can_be_trained_on_a_selectors_rows(shop, query):
    params = {"selector": ["balanced", "coreset"], "keep": 20}
    uneven = shop.filter((pl.col("class") == "no") | (pl.col("age") > 1))

    iblearn.run(uneven, learners=[{"name": n, "params": params} for n in ("ib1", "svm")], trials=1)

    rows = query("select params ->> 'selector' as selector, retained_ids from trials")
    balanced = [row["retained_ids"] for row in rows if row["selector"] == "balanced"]
    assert [len(row["retained_ids"]) for row in rows] == [20] * 4
    assert balanced[0] == balanced[1]
    assert (uneven["class"].gather(balanced[0]) == "yes").sum() == 10
