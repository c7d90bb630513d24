import json

import numpy as np
import polars as pl
import pytest

import iblearn


@pytest.fixture
def noisy(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    x, flips = np.random.default_rng(0).random((2, 300))
    return pl.DataFrame({"x": x, "y": (x > 0.5) != (flips < 0.25)})


@pytest.mark.parametrize(
    "learner",
    [
        {"name": "knn", "tune": {"k": [1, 25]}},
        {"name": "knn", "params": {"k": [1, 25]}, "tune": True},
    ],
)
def test_the_choice_is_recorded_and_gives_that_settings_result(noisy, learner):
    fixed = {"name": "knn", "params": {"k": 25}}
    result = iblearn.run(noisy, target="y", learners=[learner, fixed], trials=3)
    assert "knn k=tuned" in repr(result)
    assert result.summary["accuracy"].n_unique() == 1
    tuned = iblearn.sql("select tuned, trial_id from trials where tuned is not null")
    assert list(map(json.loads, tuned["tuned"])) == [{"k": 25}] * 3
    assert iblearn.load(tuned["trial_id"][0]).k == 25


def test_the_test_rows_have_no_say(noisy):
    """They are the training rows, on which one neighbour is perfect."""
    iblearn.run(noisy, target="y", test=noisy, learners={"name": "knn", "tune": {"k": [1, 25]}})
    assert iblearn.sql("select tuned from trials").item() == '{"k": 25}'


@pytest.mark.parametrize(("dear", "chosen"), [("rare", 1), ("usual", 25)])
def test_tuning_by_cost_follows_the_costs(tmp_path, monkeypatch, dear, chosen):
    """Labels are noise, so only one neighbour ever predicts the rare class."""
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    labels = rng.choice(["rare", "usual"], 900, p=[0.15, 0.85])
    pl.DataFrame({"x": rng.random(900), "y": labels}).write_csv("noise.csv")
    other = "usual" if dear == "rare" else "rare"
    (tmp_path / "cost.toml").write_text(
        f'trials = 2\nmeasure = "cost"\ncosts.{dear}.{other} = 100\n'
        'learners = [{ name = "knn", tune = { k = [25, 1] } }]\n'
        'datasets = [{ path = "noise.csv", target = "y" }]'
    )
    iblearn.run("cost.toml")
    assert iblearn.sql("select distinct tuned from trials").item() == f'{{"k": {chosen}}}'


def test_every_value_is_checked_first(noisy, tmp_path):
    with pytest.raises(iblearn.InputError, match="'k' parameter"):
        iblearn.run(noisy, target="y", learners={"name": "knn", "tune": {"k": [1, 0]}})
    assert list(tmp_path.iterdir()) == []
