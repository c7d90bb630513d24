"""`ibl run --direct`, from the command line to the views."""

import json
import re

import numpy as np
import pytest

from ibl_core import IB3
from iblearn.flows.experiments import batches, trials
from iblearn.warehouse.results import views

PETS = ("run", "pets.csv", "--target", "kind", "--direct")


def test_a_second_identical_run_computes_and_duplicates_nothing(ibl, pets, query, monkeypatch):
    first = ibl(*PETS)
    before = query("from trials order by trial_id")
    monkeypatch.setattr(trials, "fit", None)
    second = ibl(*PETS)

    assert len(before) == 30
    assert query("from trials order by trial_id") == before
    assert second.stdout == first.stdout
    assert query("select status, new_trials from runs order by started_at") == [
        {"status": "completed", "new_trials": 30},
        {"status": "completed", "new_trials": 0},
    ]


def test_more_trials_add_only_the_new_ones_and_fewer_print_only_their_own(ibl, pets, query):
    ibl(*PETS, "--trials", 2)
    assert "Ran 9 trials; 6 were recorded" in ibl(*PETS, "--trials", 5).stderr
    assert re.search(r"pets +ib3 +3 ", ibl(*PETS, "--trials", 3).stdout)
    assert query("select distinct trials from summary") == [{"trials": 5}]


def test_a_recorded_trial_is_refitted_from_its_id_alone(ibl, pets, query, workspace):
    ibl(*PETS, "--trials", 2, "--seed", 7)
    pets.unlink()
    for row in query("from trials"):
        trial = trials.Trial.of(views.trial(workspace, row["trial_id"]))
        fitted = trials.fit(workspace, trial)
        assert trial.id == row["trial_id"]
        assert fitted.train.row_ids[fitted.learner.sample_indices_].tolist() == row["retained_ids"]
        assert not {*fitted.train.row_ids} & {*fitted.test.row_ids}
        assert {*fitted.train.row_ids, *fitted.test.row_ids} == set(range(120)) - {5, 50}


def test_a_trial_equals_the_estimator_on_the_training_rows_alone(ibl, pets, query):
    import pandas as pd

    ibl(*PETS, "--trials", 1)
    ib1, _, ib3 = query("from trials order by learner")
    rows = pd.read_csv(pets, na_values="?").dropna(subset="kind")
    train, test = rows.loc[ib1["retained_ids"]], rows.drop(ib1["retained_ids"])
    model = IB3(random_state=ib3["learner_seed"]).fit(train.drop(columns="kind"), train["kind"])
    right = test["kind"] == model.predict(test.drop(columns="kind"))
    by_class = right.groupby(test["kind"])

    assert ib3["retained_ids"] == train.index[model.sample_indices_].tolist()
    assert ib3["n_stored"] == len(model.stored_indices_)
    assert ib3["storage"] == len(model.sample_indices_) / len(train)
    assert ib3["accuracy"] == right.mean()
    assert ib3["balanced_accuracy"] == pytest.approx(by_class.mean().mean())
    assert {c["label"]: (c["hits"], c["n_test"]) for c in ib3["classes"]} == {
        label: (hits.sum(), len(hits)) for label, hits in by_class
    }


def test_defaults_spelled_out_are_the_same_trial_and_a_grid_adds_others(ibl, experiment, query):
    ibl("run", experiment('trials = 2\nlearners = ["ib3"]'), "--direct")
    grid = '{ name = "ib3", params = { missing = "one", z_accept = [1.2816, 2.0, 2] } }'
    result = ibl("run", experiment(f"trials = 2\nlearners = [{grid}]"), "--direct")

    assert "Ran 2 trials; 2 were recorded" in result.stderr
    assert "ib3 z_accept=2" in result.stdout
    assert [json.loads(r["params"])["z_accept"] for r in query("from summary")] == [1.2816, 2]


def test_summary_keeps_versions_and_protocols_apart(ibl, pets, query):
    ibl(*PETS, "--learner", "ib2", "--trials", 4)
    ibl(*PETS, "--learner", "ib2", "--folds", 3)
    pets.write_text(pets.read_text() + "3.5,long,cat\n")
    ibl(*PETS, "--learner", "ib2", "--folds", 3)

    summary = query("from summary order by trials")
    assert [row["trials"] for row in summary] == [3, 3, 4]
    accuracies = [r["accuracy"] for r in query("from trials where protocol like '%random%'")]
    assert summary[2]["accuracy"] == pytest.approx(np.mean(accuracies))
    assert summary[2]["accuracy_se"] == pytest.approx(np.std(accuracies, ddof=1) / 2)


def test_a_class_with_one_row_does_not_stop_cross_validation(ibl, pets, query):
    pets.write_text(pets.read_text() + "90.5,long,yak\n")
    ibl(*PETS, "--folds", 10, "--learner", "ib1")
    assert query("select sum(n_test) as tested from trials") == [{"tested": 119}]


def test_a_test_file_is_matched_by_column_and_label_not_by_position(ibl, tmp_path, query):
    (tmp_path / "a.csv").write_text("x,class\n1.5,low\n2.5,low\n8.5,high\n9.5,high\n")
    (tmp_path / "b.csv").write_text("class,x\nhigh,700.5\nlow,0.5\nlow,9.25\nhigh,7.5\n")
    ibl("run", "a.csv", "--test", "b.csv", "--learner", "ib1", "--direct")
    assert query("select n_train, n_test, accuracy from trials") == [
        {"n_train": 4, "n_test": 4, "accuracy": 0.75}
    ]


def test_an_ingested_data_set_runs_by_name_with_any_target(ibl, pets, query):
    ibl("ingest", "pets.csv", "--name", "animals")
    pets.unlink()
    ibl("run", "animals", "--target", "kind", "--trials", 1, "--direct")
    assert "Ran 0 trials" in ibl("run", "animals", "--trials", 1, "--direct").stderr
    assert query("select distinct dataset, n_train + n_test as n from trials") == [
        {"dataset": "animals", "n": 118}
    ]


@pytest.mark.parametrize(
    ("accident", "status"), [(KeyboardInterrupt(), "interrupted"), (OSError("disk"), "failed")]
)
def test_a_stopped_run_keeps_its_finished_trials(ibl, pets, query, monkeypatch, accident, status):
    fit = trials.fit

    def stop_at_the_third_split(workspace, trial):
        if trial.repetition == 2:
            raise accident
        return fit(workspace, trial)

    with monkeypatch.context() as patch:
        patch.setattr(batches, "_BATCH_TRIALS", 3)
        patch.setattr(trials, "fit", stop_at_the_third_split)
        ibl(*PETS, succeeds=False)
    assert query("select status, new_trials from runs") == [{"status": status, "new_trials": 6}]
    assert "Ran 24 trials" in ibl(*PETS).stderr


def test_users_text_is_printed_as_text(ibl, experiment, query):
    result = ibl("run", experiment("trials = 1", """name = '[/red] "it" :x:'"""), "--direct")
    assert '[/red] "it" :x:' in result.stdout
    assert query('select count(*) as n from data."[/red] ""it"" :x:"') == [{"n": 120}]
    assert r"a\x1b[2J" in ibl("sql", "select 'a' || chr(27) || '[2J' as cell").stdout


def test_one_data_set_under_two_protocols_is_told_apart(ibl, experiment):
    again = '[[datasets]]\npath = "pets.csv"\ntarget = "kind"\nprotocol = { folds = 3 }'
    printed = ibl("run", experiment("trials = 1", again), "--direct").stdout
    assert "pets (83 train, 35 test)" in printed
    assert "pets (3 folds)" in printed


def test_a_dotted_name_is_kept_and_prototypes_are_not_rows(ibl, pets, query):
    ibl("ingest", pets, "--name", "pets.v2", "--target", "kind")
    ibl("run", "pets.v2", "--learner", "lvq", "--trials", 1, "--direct")
    assert query("select experiment from runs") == [{"experiment": "pets.v2"}]
    [trial] = query("select trial_id from trials")
    refused = ibl("concept", trial["trial_id"], "--rows", "rows.csv", succeeds=False)
    assert "are prototypes" in refused.stderr


def test_a_users_data_set_comes_before_a_bundled_experiment_of_its_name(ibl, pets, query):
    ibl("ingest", pets, "--name", "demo", "--target", "kind")
    ibl("run", "demo", "--direct", "--trials", 1, "--learner", "ib1")
    assert query("select dataset from trials") == [{"dataset": "demo"}]
    ibl("run", "bundled:demo", "--direct", "--trials", 1, "--learner", "ib1")
    assert {"dataset": "voting"} in query("select dataset from trials")


def test_the_old_rules_are_absent_from_params_but_shown_in_the_summary(ibl, query, tmp_path):
    (tmp_path / "both.toml").write_text(
        'trials = 1\nlearners = [{ name = "ib1", params = { scaling = ["range", "robust"] } }]\n'
        '[[datasets]]\nsklearn = "iris"\n'
    )

    printed = ibl("run", "both.toml", "--direct").stdout

    assert "scaling=range" in printed
    assert "scaling=robust" not in printed
    stored = {json.loads(row["params"]).get("scaling") for row in query("from trials")}
    assert stored == {None, "robust"}
