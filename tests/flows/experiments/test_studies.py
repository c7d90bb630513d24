"""Sweeps of noise, irrelevant attributes and training size."""

from itertools import pairwise

import numpy as np
import pytest

from ibl_core import IB3
from ibl_core.learners.incremental import base as incremental
from iblearn.flows.experiments import batches, trials
from iblearn.warehouse.datasets import labelled_rows
from iblearn.warehouse.results import views
from iblearn.warehouse.results.schemas import trial_table


def fitted(workspace, row):
    return trials.fit(workspace, trials.Trial.of(views.trial(workspace, row["trial_id"])))


def test_as_noise_rises_ib2_grows_and_falls_while_ib3_stays_small_and_ahead(ibl, query):
    printed = ibl(
        "run", "noise", "--trials", 4, "--learner=ib2", "--learner=ib3", "--direct"
    ).stdout
    assert "class noise" in printed
    found = query(
        "select list((ib2.accuracy, ib2.storage, ib3.accuracy, ib3.storage)::struct"
        "(a double, b double, c double, d double) order by class_noise) as levels "
        "from summary ib2 join summary ib3 using (dataset, class_noise, attribute_noise) "
        "where ib2.learner = 'ib2' and ib3.learner = 'ib3' and attribute_noise = 0 "
        "and ib2.train_size is null and ib3.train_size is null group by dataset"
    )
    assert len(found) == 3
    for row in found:
        ib2, ib2_storage, ib3, ib3_storage = np.array([[*v.values()] for v in row["levels"]]).T
        assert (np.diff(ib2_storage) > 0).all()
        assert ib2[-1] < ib2[0] - 0.05
        assert (ib3_storage < ib2_storage).all()
        assert (ib3[1:] > ib2[1:]).all()


def test_noise_leaves_the_test_rows_and_the_clean_trial_alone(ibl, experiment, query, workspace):
    top = 'trials = 1\nlearners = ["ib1"]\n'
    ibl("run", experiment(top), "--direct")
    both = "{ class_noise = 1, attribute_noise = 1, noisy_test = %s }"
    sweep = f"sweep = [{{ class_noise = 0, noisy_test = true }}, {both % 'false'}, {both % 'true'}]"
    assert "Ran 2 trials; 1 were" in ibl("run", experiment(top + sweep), "--direct").stderr

    rows = query("from trials order by class_noise, noisy_test")
    clean, noisy, all_noisy = (fitted(workspace, row) for row in rows)

    def changed(one, other):
        cells = [(e.attributes.to_pandas().astype(str), e.labels.to_pandas()) for e in (one, other)]
        (X, y), (other_X, other_y) = cells
        return {*(X["coat"] != other_X["coat"]), *(y != other_y)}

    assert changed(clean.train, noisy.train) == changed(clean.test, all_noisy.test) == {True}
    assert changed(clean.test, noisy.test) == changed(noisy.train, all_noisy.train) == {False}
    assert "added noise" in ibl("concept", rows[1]["trial_id"], succeeds=False).stderr


def test_a_curve_is_one_pass_and_equals_a_fresh_fit_at_each_size(
    ibl, experiment, query, workspace, monkeypatch
):
    learned, train = [], incremental.train

    def counting(rule, concept, rows):
        learned.append(len(rows))
        return train(rule, concept, rows)

    monkeypatch.setattr(incremental, "train", counting)
    monkeypatch.setattr(batches, "_BATCH_TRIALS", 1)
    sweep = "sweep = { class_noise = 0.2, irrelevant = 1, train_size = [1.0, 1, 20, 0.5, 83] }"
    ibl("run", experiment(f'trials = 2\nlearners = ["ib1", "ib3", "knn"]\n{sweep}'), "--direct")

    assert learned == [1, 19, 22, 41] * 2
    sizes = query("select train_size, trials from curves where learner = 'ib3'")
    assert sizes == [{"train_size": size, "trials": 2} for size in (1, 20, 42, 83)]
    for row in query("from trials"):
        trial = trials.Trial.of(views.trial(workspace, row["trial_id"]))
        (again,) = trial_table([trials.run(workspace, trial)[1]]).to_pylist()
        for column in ("accuracy", "retained_ids", "dropped_ids", "n_stored", "n_train"):
            assert again[column] == row[column]
    seen = query("from trials where learner = 'ib1' and repetition = 0 order by train_size")
    assert all({*a["retained_ids"]} < {*b["retained_ids"]} for a, b in pairwise(seen))


def test_a_study_of_streamed_rows_equals_one_of_held_rows(ibl, experiment, query, monkeypatch):
    sweep = "sweep = [{ attribute_noise = 0.3, irrelevant = 2 }, { train_size = [20, 60] }]"
    results = []
    for folder, held in {"held": 10_000, "streamed": 0}.items():
        monkeypatch.setattr(labelled_rows, "MOST_CELLS_HELD", held)
        ibl("run", experiment(f"trials = 1\n{sweep}"), "--direct", "--workspace", folder)
        columns = "select trial_id, accuracy, retained_ids from trials order by all"
        results.append(query(columns, "--workspace", folder))
    assert len(results[0]) == 9
    assert results[0] == results[1]


def test_mislabelled_rows_are_among_those_that_ib3_keeps_dropping(ibl, query, tmp_path):
    wrong = {20, 60, 140, 180}
    rows = (f"{n}.5,{'ab'[(n >= 100) != (n in wrong)]}\n" for n in range(200))
    (tmp_path / "line.csv").write_text("x,class\n" + "".join(rows))
    ibl("run", "line.csv", "--learner", "ib3", "--trials", 30, "--direct")
    most = query("select row_id from dropped group by all order by count(*) desc limit 8")
    assert {row["row_id"] for row in most} > wrong


@pytest.mark.parametrize("cuts", [[], [1, 2, 150]])
def test_dropped_rows_are_those_stored_at_some_time_and_no_longer(cuts):
    rng = np.random.default_rng(0)
    X, y = rng.random((300, 2)), rng.integers(2, size=300)
    stepwise, ever = IB3(), set()
    for row in range(300):
        ever.update(stepwise.partial_fit(X[[row]], y[[row]]).stored_indices_)
    first, *later = np.split(np.arange(300), cuts)
    model = IB3(shuffle=False).fit(X[::-1], y).fit(X[first], y[first])
    for part in later:
        model.partial_fit(X[part], y[part])

    assert model.dropped_indices_.tolist() == sorted(ever - {*model.stored_indices_})
    assert len(model.dropped_indices_) > 10
