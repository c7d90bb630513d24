"""A run's measure, costs and baseline, against scikit-learn."""

import numpy as np
import polars as pl
import pytest
from sklearn import dummy, metrics

import iblearn
from ibl_core.errors import InputError

COSTS = {"sick": {"well": 5}}


@pytest.fixture
def rows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    size = np.random.default_rng(0).normal(size=(200, 2))
    return pl.DataFrame({"a": size[:, 0], "b": size[:, 1]}).with_columns(
        y=np.where(size[:, 0] + np.sin(np.arange(200)) > 1, "sick", "well")
    )


def run(rows, **options):
    return iblearn.run(rows, **{"name": "d", "target": "y", "trials": 3} | options)


def measures():
    views = "summary", "comparisons", "ranks", "frontier"
    return {name for view in views for name in iblearn.sql(f"from {view}")["measure"]}


def test_the_latest_run_chooses_the_measure_and_no_trial_runs_again(rows):
    assert "Compared by AUC, as the classes are uneven" in repr(run(rows))
    assert measures() == {"auc"}
    result = run(rows, measure="F1")
    assert (result.outcome.computed, measures()) == (0, {"f1"})
    assert result.summary["score"].to_list() == result.summary["f1"].to_list()
    run(rows, name="other", measure="kappa")
    assert measures() == {"f1", "kappa"}
    run(rows)
    assert measures() == {"auc", "kappa"}


def test_cost_and_the_majority_baseline_follow_from_the_test_rows(rows):
    run(rows, learners="ib1")
    result = run(rows, learners="ib1", measure="cost", costs=COSTS)
    tested = iblearn.sql("from predictions")
    [[_, false_alarms], [misses, _]] = metrics.confusion_matrix(
        tested["label"], tested["prediction"], labels=["well", "sick"]
    )
    assert result.summary["cost"].item() == pytest.approx((5 * misses + false_alarms) / len(tested))
    [baseline], sick = result.outcome.baselines, (tested["label"] == "sick").mean()
    assert [baseline[name] for name in ("accuracy", "auc", "cost")] == pytest.approx(
        [1 - sick, 0.5, 5 * sick]
    )
    [line] = [line for line in repr(result).splitlines() if "majority baseline" in line]
    assert f"{100 * (1 - sick):.1f}" in line.split()
    assert len(iblearn.sql("from trials")) == 3


def test_the_baseline_for_numbers_is_the_training_rows_mean(rows):
    result = run(rows, target="a", trials=1, learners="knn-regressor", measure="mae")
    is_tested = np.isin(np.arange(200), iblearn.sql("from predictions")["row_id"])
    y = rows["a"].to_numpy()
    mean = dummy.DummyRegressor().fit(y[~is_tested], y[~is_tested]).predict(y[is_tested])
    [baseline] = result.outcome.baselines
    assert baseline["mae"] == pytest.approx(metrics.mean_absolute_error(y[is_tested], mean))
    assert "mean baseline" in repr(result)
    assert result.summary["measure"].to_list() == ["mae"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"measure": "roc"}, "'roc' is none of accuracy"),
        ({"measure": "rmse"}, "is for regression, and this is classification"),
        ({"measure": "auc", "target": "a"}, "Choose one of rmse, mae, r2"),
        ({"measure": "cost"}, "a matrix of `costs`"),
        ({"costs": {"Sick": {"well": 2}}}, "names 'Sick', but its classes are"),
        ({"costs": {"sick": {"well": float("nan")}}}, "sick.well"),
    ],
)
def test_what_cannot_be_measured_is_refused(rows, options, message):
    with pytest.raises(InputError, match=message):
        run(rows, **options)
