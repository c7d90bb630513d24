import duckdb
import numpy as np
import polars as pl
import pytest
from sklearn import metrics

import iblearn
from iblearn.flows.experiments import scoring


@pytest.fixture
def table(tmp_path, monkeypatch):
    """A quarter are `yes`. Every twentieth label is wrong."""
    monkeypatch.chdir(tmp_path)
    x, z = np.random.default_rng(0).random((2, 400))
    labels = np.where((x > 0.75) != (np.arange(400) % 20 == 0), "yes", "no")
    return pl.DataFrame({"x": x, "z": z, "y": labels})


def test_every_measure_is_scikit_learns_on_the_view(table):
    iblearn.run(table, target="y", learners=["ib1", "ib3", "logistic"], trials=2)
    for trial in iblearn.sql("from trials").rows(named=True):
        rows = iblearn.sql(
            f"""select label = 'yes', prediction = 'yes', probabilities['yes'], y = label
            from predictions join data.frame using (dataset_version, row_id)
            where trial_id = '{trial["trial_id"]}' """
        )
        truth, predicted, share, joins = (column.to_numpy() for column in rows)
        assert (joins.sum(), trial["positive"]) == (trial["n_test"], "yes")
        assert len(set(share)) > 20
        assert np.array_equal(predicted, share > 0.5)
        expected = {
            "accuracy": metrics.accuracy_score(truth, predicted),
            "auc": metrics.roc_auc_score(truth, share),
            "average_precision": metrics.average_precision_score(truth, share),
            "log_loss": metrics.log_loss(truth, share),
            "f1": metrics.f1_score(truth, predicted),
            "kappa": metrics.cohen_kappa_score(truth, predicted),
        }
        assert {key: trial[key] for key in expected} == pytest.approx(expected)


def test_a_regressors_predictions_are_numbers(table):
    (rmse,) = iblearn.run(table, target="x", learners="lwr", trials=1).summary["rmse"]
    found = iblearn.sql("select sqrt(avg((value - predicted_value) ** 2)) from predictions")
    assert found.item() == pytest.approx(rmse)


def test_wrong_labels_head_the_suspects_in_a_client_too(table):
    iblearn.run(table, target="y")
    with duckdb.connect("ibl-workspace/results.duckdb", read_only=True) as client:
        top = client.sql("select row_id, label != likelier_label from suspects limit 15").fetchall()
    assert sum(row_id % 20 == 0 and differs for row_id, differs in top) >= 13


def test_the_record_is_bounded_and_can_be_turned_off(table, monkeypatch, tmp_path):
    def recorded():
        return iblearn.sql("select count(distinct trial_id) from predictions").item()

    iblearn.run(table, target="y", learners="ib2", trials=12)
    assert recorded() == 10
    monkeypatch.setattr(scoring, "MOST_RECORDED", 3 * 120 * 2)
    iblearn.run("frame", learners="ib1", trials=5)
    iblearn.run("frame", learners="ib1", trials=1, curve=True)
    (tmp_path / "off.toml").write_text("predictions = false\n[[datasets]]\ningested = 'frame'")
    iblearn.run("off.toml", learners="ib3")
    assert recorded() == 13
