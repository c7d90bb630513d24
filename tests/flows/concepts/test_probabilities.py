import json

import numpy as np
import polars as pl
import pytest

import iblearn
from ibl_core import IB1, Condenser, KNNClassifier, KNNRegressor

SIZES = pl.DataFrame({"size": np.arange(30.0)})


@pytest.fixture
def saved(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def save(labels, learner=None):
        model = (learner or KNNClassifier(k=10)).fit(SIZES, labels)
        return model, iblearn.save(model, "m.parquet")

    return save


def test_the_columns_are_the_estimators_probabilities(saved):
    model, file = saved([10] * 12 + [2] * 10 + [1] * 8)
    found = iblearn.predict(file, SIZES)
    assert found.columns[1:] == ["prediction", "probability_1", "probability_2", "probability_10"]
    assert np.array_equal(found[:, 2:], model.predict_proba(SIZES))


@pytest.mark.parametrize("threshold", [0.2, "20%", "<=5=0.2", {"<=5": 0.2}])
def test_a_threshold_is_for_the_rarer_class_unless_one_is_named(saved, threshold):
    _, file = saved(["<=5"] * 6 + ["big"] * 24)
    found = iblearn.predict(file, SIZES, threshold=threshold)
    assert (found["prediction"] == "<=5").equals(found["probability_<=5"] >= 0.2)
    assert (found["prediction"] == "<=5").sum() > 6


def test_below_its_threshold_a_class_gives_way_to_the_next_likeliest(saved, ibl):
    _, file = saved([0] * 10 + [1] * 10 + [2] * 10)
    SIZES[[13, 17]].write_csv("new.csv")
    lines = ibl("predict", file, "new.csv", "--threshold", "1=0.95").stdout.splitlines()
    assert [line.split(",")[1] for line in lines[1:]] == ["0", "2"]


@pytest.mark.parametrize(
    ("threshold", "message"),
    [("0.5", "CLASS=0.5, with one of"), ("9=0.5", "with one of"), ("1=2", "is a probability")],
)
def test_a_threshold_that_does_not_fit_is_refused(saved, threshold, message):
    with pytest.raises(iblearn.InputError, match=message):
        iblearn.predict(saved([0, 1, 2] * 10)[1], SIZES, threshold=threshold)


def test_a_regressor_has_no_threshold(saved):
    with pytest.raises(iblearn.InputError, match="predicts numbers"):
        iblearn.predict(saved(np.arange(30.0), KNNRegressor())[1], SIZES, threshold=0.5)


def test_with_very_many_classes_only_the_predicted_one_has_a_column(tmp_path):
    rows = pl.DataFrame({"size": np.arange(303) // 3})
    file = iblearn.save(IB1().fit(rows, rows["size"].cast(pl.String)), tmp_path / "m.parquet")
    assert iblearn.predict(file, rows).columns == ["size", "prediction", "probability"]


def test_the_voters_shares_and_scores_add_up_to_the_prediction(saved):
    model, file = saved([0] * 15 + [1] * 15, Condenser(keep=5))
    found = iblearn.predict(file, SIZES, explain=True)
    shares, scores = (found.select(f"^nearest_.*_{end}$").to_numpy() for end in ("share", "score"))
    assert shares.shape == (30, 5)
    assert np.allclose(shares.sum(axis=1), 1)
    likeliest = model.predict_proba(SIZES).max(axis=1)
    assert np.allclose(1 / (1 + np.exp(-(shares * scores).sum(axis=1))), likeliest)
    values = [json.loads(text) for text in found["nearest_2_values"]]
    assert values == SIZES[found["nearest_2_row_id"]].to_dicts()
