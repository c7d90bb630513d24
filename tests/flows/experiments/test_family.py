"""Every kind of learner, from an experiment to its trials, concepts and predictions."""

import io

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import iblearn
from ibl_core import KNNRegressor
from ibl_core.registry import LEARNERS
from iblearn.flows.experiments import trials
from iblearn.warehouse.results import views

pytestmark = pytest.mark.slow


@pytest.fixture
def houses(tmp_path):
    """houses.csv: `price` is a measurement, and `rooms` a small whole number."""
    rng = np.random.default_rng(0)
    area, town = rng.uniform(30, 200, 150).round(1), rng.choice(["north", "south"], 150)
    price = (2 * area + 40 * (town == "south") + rng.normal(0, 5, 150)).round(2)
    rows = pd.DataFrame({"area": area, "town": town, "rooms": 1 + area // 40, "price": price})
    rows.astype({"rooms": int}).to_csv(tmp_path / "houses.csv", index=False)
    return rows


def fitted(workspace, row):
    return trials.fit(workspace, trials.Trial.of(views.trial(workspace, row["trial_id"])))


def test_every_learner_runs_and_its_concept_predicts_as_it_did(
    ibl, experiment, houses, query, workspace
):
    priced = '[[datasets]]\npath = "houses.csv"\ntarget = "price"'
    ibl("run", experiment(f"trials = 1\nlearners = {list(LEARNERS)}", priced), "--direct")
    rows = [(row["learner"], row) for row in query("from trials")]
    assert dict(rows).keys() == LEARNERS.keys()
    assert query("select count(*) as n from summary") == [{"n": len(rows)}]

    for name, row in rows:
        is_regressor = row["dataset"] == "houses"
        assert ("regression" if is_regressor else "classification") in LEARNERS[name].tasks
        assert (row["accuracy"] is None, row["rmse"] is None) == (is_regressor, not is_regressor)
        trial = fitted(workspace, row)
        model = trial.learner
        if row["n_retained"] is None:
            assert "keeps no rows" in ibl("concept", row["trial_id"], succeeds=False).stderr
            continue
        assert row["storage"] == len(model.concept_.predictors) / row["n_train"]
        assert (row["retained_ids"] is None) == (not hasattr(model, "sample_indices_"))
        assert [w["weight"] for w in row["weights"] or ()] == list(getattr(model, "weights_", ()))
        printed = ibl("predict", row["trial_id"], f"{row['dataset']}.csv", "--explain").stdout
        predicted = pd.read_csv(io.StringIO(printed))["prediction"][trial.test.row_ids].tolist()
        assert predicted == pytest.approx(model.predict(trial.test.attributes).tolist()), name

    weighed = query("select learner, sum(share) as total from weights group by all")
    weighing = {"condenser", "condenser-regressor", "ib4", "vsm", "vsm-edit", "lmnn"}
    assert {row["learner"] for row in weighed} == weighing
    assert [row["total"] for row in weighed] == pytest.approx([1] * len(weighing))


def test_a_numeric_target_gets_the_regressors_and_their_errors(ibl, houses, query):
    printed = ibl("run", "houses.csv", "--target", "price", "--trials", 1, "--direct").stdout
    knn, lwr = query("from trials order by learner")
    X, y = houses.drop(columns="price"), houses["price"]
    train, test = knn["retained_ids"], houses.index.drop(knn["retained_ids"])
    predicted = KNNRegressor().fit(X.loc[train], y[train]).predict(X.loc[test])

    assert knn["rmse"] == pytest.approx(metrics.root_mean_squared_error(y[test], predicted))
    assert knn["mae"] == pytest.approx(metrics.mean_absolute_error(y[test], predicted))
    assert knn["r2"] == pytest.approx(metrics.r2_score(y[test], predicted))
    assert f"{lwr['rmse']:.3f}" in printed
    assert "accuracy" not in printed


def test_each_round_of_folds_deals_measurements_anew(ibl, houses, query):
    ibl("run", "houses.csv", "--target", "price", "--folds", 2, "--trials", 4, "--direct")
    assert len(query("select distinct retained_ids from trials")) == 4


@pytest.mark.parametrize("target", ["price", "rooms"])
def test_a_regressors_concept_is_saved_scored_and_trained_on(ibl, houses, query, target):
    ibl("run", "houses.csv", "--target", target, "--learner", "lwr", "--trials", 1, "--direct")
    (row,) = query("from trials")
    assert f"RMSE {row['rmse']:,.6g}" in ibl("concept", row["trial_id"], "--name", "kept").stdout

    later = houses.assign(**{target: (houses[target] + 0.5).mask(houses.index < 10)})
    later.to_csv("later.csv", index=False)
    result = ibl("predict", "kept", "later.csv")
    gaps = pd.read_csv(io.StringIO(result.stdout))["prediction"] - later[target]
    assert result.stderr.startswith(f"RMSE {(gaps**2).mean() ** 0.5:,.6g}")
    assert "140 labelled rows" in result.stderr
    assert "R²" in ibl("run", "kept", "--test", "later.csv", "--direct").stdout


def test_a_target_that_is_no_number_is_left_out_of_the_score_and_said_to_be(ibl, houses, query):
    ibl("run", "houses.csv", "--target", "rooms", "--learner", "lwr", "--trials", 1, "--direct")
    houses.assign(rooms=["many", None, *[2] * 148]).to_csv("later.csv", index=False)
    said = ibl("predict", query("from trials")[0]["trial_id"], "later.csv").stderr
    assert "Not scored: 1 row" in said
    assert "148 labelled rows" in said


def test_a_regressor_from_python_predicts_a_file(ibl, houses):
    X, y = houses.drop(columns="price"), houses["price"]
    model = KNNRegressor().fit(X, y)
    iblearn.save(model, "prices.parquet", target="price")
    said = ibl("predict", "prices.parquet", "houses.csv").stderr
    assert f"MAE {(model.predict(X) - y).abs().mean():.6g}, R² {model.score(X, y):.3f}" in said


def test_a_learner_that_suits_no_data_set_fails_the_run_but_not_the_others(ibl, experiment, query):
    file = experiment('trials = 1\nlearners = ["lwr", "ib2"]')
    assert "lwr predicts numbers" in ibl("run", file, "--direct", succeeds=False).stderr
    assert query("select learner from trials") == [{"learner": "ib2"}]


def test_condense_offers_only_learners_that_pick_rows(ibl, houses):
    offered = ibl("condense", "--help").stdout
    assert "drop3" in offered
    for name in ("lvq", "tree", "lwr"):
        assert name not in offered
        assert "drop3" in ibl("condense", "houses.csv", "--learner", name, succeeds=False).stderr
