import csv
import json
from dataclasses import replace

import numpy as np
import pyarrow.parquet as pq
import pytest

import iblearn
from ibl_core.evaluation.splits import Protocol
from iblearn.flows.concepts.condense import evaluation as evaluating
from iblearn.warehouse.datasets.labelled_rows import LabelledRows

pytestmark = pytest.mark.slow


@pytest.fixture
def condense(ibl):
    return lambda *arguments: json.loads(ibl("condense", *arguments, "--json").stdout)


def write(path, header, rows, **dialect):
    with path.open("w", newline="") as file:
        csv.writer(file, **dialect).writerows([header, *rows])


def read(path):
    with path.open(newline="") as file:
        return list(csv.reader(file))


@pytest.fixture
def points(tmp_path):
    """400 rows whose class is the side of a line in one of four attributes."""
    values = np.random.default_rng(0).random((400, 4)).round(4)
    rows = [[*row, "high" if row[0] > 0.5 else "low"] for row in values]
    write(tmp_path / "points.csv", ["a", "b", "c", "d", "class"], rows)
    return rows


def test_the_evaluation_is_that_of_recorded_trials_on_shared_splits(condense, points, query):
    result = condense("points.csv", "--trials", 6)
    assert (result["kept"], result["rows"], result["concept"]) == (20, 400, "points-condensed@1")
    summary = {row["learner"]: row for row in query("from summary")}
    for key, learner in {"condensed": "condenser", "full": "ib1", "random": "random"}.items():
        accuracy = result["evaluation"][key]["accuracy"]
        assert accuracy["mean"] == pytest.approx(summary[learner]["accuracy"])
        assert accuracy["low"] < accuracy["mean"] <= accuracy["high"]
    assert summary["random"]["n_retained"] == summary["condenser"]["n_retained"] == 18
    assert result["accuracy"] > 0.95
    assert "Better than random rows" in result["verdict"]
    (listed,) = query("from concepts")
    assert (listed["n_retained"], listed["accuracy"]) == (20, result["accuracy"])
    assert max(listed["weights"], key=lambda weight: weight["weight"])["attribute"] == "a"

    assert condense("points", "--trials", 6) == result
    assert query("select count(*) as n from trials") == [{"n": 30}]


@pytest.mark.parametrize("budget", [("--keep", "20%"), ("--max-loss", 0, "--learner", "random")])
def test_with_shuffled_labels_the_reported_accuracy_is_chance(condense, points, tmp_path, budget):
    labels = np.random.default_rng(1).permutation([row[4] for row in points])
    rows = [[*row[:4], label] for row, label in zip(points, labels, strict=True)]
    write(tmp_path / "points.csv", ["a", "b", "c", "d", "class"], rows)
    result = condense("points.csv", *budget)
    accuracy = result["evaluation"]["condensed"]["accuracy"]
    assert accuracy["low"] < 0.5 < accuracy["high"]
    assert accuracy["mean"] == pytest.approx(0.5, abs=0.06)
    assert "No better than always guessing" in result["verdict"]
    assert "No better than random" in result["verdict"]


def test_the_search_for_a_size_never_sees_the_rows_that_test_it(
    condense, points, query, workspace, monkeypatch
):
    searched, choose = [], evaluating.choose
    monkeypatch.setattr(
        evaluating,
        "choose",
        lambda *given: searched.append(given[-1].row_ids) or choose(*given),
    )
    result = condense("points.csv", "--max-loss", 1, "--trials", 2)
    assert result["kept"] <= 12
    assert result["evaluation"]["full"]["gap"]["mean"] > -0.01
    trials = query("from trials where learner = 'condenser' order by repetition")
    codes = LabelledRows.load(workspace, trials[0]["dataset_version"]).codes
    for trial, seen in zip(trials, searched, strict=True):
        split = Protocol.from_json(trial["protocol"]).split(codes, 0, trial["repetition"])
        assert len(split.test)
        assert not set(seen) & set(split.test)


def test_a_tighter_loss_keeps_more_rows(condense, points):
    common = ("points.csv", "--learner", "random", "--trials", 2, "--max-loss")
    assert condense(*common, 50)["kept"] < 5 < 30 < condense(*common, 1)["kept"]


def test_exported_rows_are_the_original_ones(condense, tmp_path, query):
    header = ["id", "price", "colour", "note", "class"]
    rows = [
        [
            f"{n:04}",
            "?" if n == 7 else f"${n}.50",
            ("Red", "red", "blue")[n % 3],
            f"n{n}",
            "ab"[n > 30],
        ]
        for n in range(60)
    ]
    rows[2][4], rows[3][3] = "", "=1+1"
    write(tmp_path / "shop.csv", header, [*rows[:9], ["ragged", "line"], *rows[9:]], delimiter=";")
    condense("shop.csv", "--learner", "ib1", "--trials", 2, "--out", "all.csv")
    rows[3][3] = "'=1+1"
    expected = [[str(n), *row] for n, row in enumerate(rows) if n != 2]
    assert read(tmp_path / "all.csv") == [["row_id", *header], *expected]

    condense("shop.csv", "--keep", 6, "--trials", 2, "--name", "six", "--out", "six.parquet")
    table = pq.read_table(tmp_path / "six.parquet")
    (listed,) = query("select retained_ids from concepts where name = 'six'")
    assert table["row_id"].to_pylist() == listed["retained_ids"]
    assert table["note"].to_pylist() == [rows[n][3].lstrip("'") for n in listed["retained_ids"]]


def test_every_class_keeps_a_row_and_a_small_table_keeps_more(condense, pets):
    common = ("pets.csv", "--target", "kind", "--trials", 2)
    assert [row["kept"] for row in condense(*common, "--keep", 1)["classes"]] == [1, 1, 1]
    assert condense(*common)["kept"] == 15


@pytest.mark.parametrize("model", ["logistic", "forest"])
def test_another_model_is_measured_on_kept_all_and_random_rows(condense, pets, model):
    result = condense("pets.csv", "--target", "kind", "--trials", 2, "--evaluate-with", model)
    lines = result["evaluate_with"]
    assert [lines[key]["rows"] for key in ("condensed", "random", "full")] == [15, 15, 106]
    assert lines["full"]["accuracy"]["mean"] > 0.6


def test_the_text_fits_a_terminal_and_says_what_the_figure_is_for(ibl, points):
    text = ibl("condense", "points.csv", "--trials", 2, "--evaluate-with", "logistic").stdout
    assert max(map(len, text.splitlines())) < 80
    assert "saved concept, with all that it has learned" in text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--keep", "0"], "such as 5%"),
        (["--keep", "150%"], "such as 5%"),
        (["--max-loss", "nan"], "from 0 to 100"),
        (["--keep", "5", "--max-loss", "1"], "not both"),
        (["--learner", "cnn", "--keep", "5"], "its own size"),
        (["--out", "points.csv"], "it is the input"),
        (["--out", "nowhere/x.csv"], "no folder"),
        (["--name", "a@1"], "cannot name"),
    ],
)
def test_a_mistake_is_refused_before_any_work(ibl, points, workspace, arguments, message):
    assert message in ibl("condense", "points.csv", *arguments, succeeds=False).stderr
    assert not workspace.root.exists()


@pytest.fixture
def trial(ibl, pets, query, tmp_path):
    """Without the fallback, so that some rows are on probation."""
    (tmp_path / "one.toml").write_text(
        'trials = 1\nseed = 2\n[[datasets]]\npath = "pets.csv"\ntarget = "kind"\n'
        '[[learners]]\nname = "ib3"\nparams = { scaling = "range", fallback = false }\n'
    )
    ibl("run", "one.toml", "--direct")
    (row,) = query("from trials")
    assert row["n_stored"] > row["n_retained"]
    return row


def test_a_trial_gives_its_concept(ibl, trial, query, tmp_path):
    ibl("concept", trial["trial_id"], "--name", "t", "--out", "t.parquet", "--rows", "t.csv")
    (listed,) = query("from concepts")
    assert (listed["trial_id"], listed["retained_ids"]) == (
        trial["trial_id"],
        trial["retained_ids"],
    )
    assert [int(row[0]) for row in read(tmp_path / "t.csv")[1:]] == trial["retained_ids"]
    assert len(iblearn.load(tmp_path / "t.parquet").stored_indices_) == trial["n_stored"]
    names = (trial["trial_id"], "t", "t@1", "t.parquet")
    assert len({ibl("predict", name, "pets.csv", "--explain").stdout for name in names}) == 1


def test_a_refit_that_differs_from_the_record_is_refused(ibl, trial, monkeypatch):
    from iblearn.flows.experiments import trials

    fit = trials.fit
    monkeypatch.setattr(trials, "fit", lambda space, one: fit(space, replace(one, seed=1)))
    assert "another result" in ibl("concept", trial["trial_id"], succeeds=False).stderr


@pytest.mark.parametrize(("given", "name"), [("t", "t@1"), ("t.parquet", "t")])
def test_a_concept_is_training_data_without_its_bookkeeping(ibl, trial, query, given, name):
    ibl("concept", trial["trial_id"], "--name", "t", "--out", "t.parquet")
    ibl("run", given, "--test", "pets.csv", "--learner", "ib1", "--direct")
    (trained,) = query(f"from trials where dataset = '{name}'")
    assert (trained["n_train"], trained["n_test"]) == (trial["n_retained"], 118)
    kinds = query(f"select name, kind from attributes where dataset = '{name}' order by position")
    assert kinds == [{"name": "weight", "kind": "numeric"}, {"name": "coat", "kind": "nominal"}]


def test_a_category_spelled_like_a_gap_stays_one_in_a_concept_s_rows(ibl, query, tmp_path):
    rows = [[n % 2 + 0.5, "EU" if n < 2 else "NA", "ab"[n % 2]] for n in range(200)]
    write(tmp_path / "sales.csv", ["x", "region", "class"], rows)
    ibl("condense", "sales.csv", "--learner", "random", "--keep", 4, "--trials", 2)
    ibl("ingest", query("from concepts")[0]["parquet"], "--name", "kept")
    assert query("select distinct region from data.kept") == [{"region": "NA"}]


@pytest.fixture
def rare(tmp_path):
    """rare.csv: 5% positives, which can be ranked but are nowhere the likelier class."""
    rng = np.random.default_rng(0)
    risk, noise = rng.random((2, 1500))
    labels = np.where(rng.random(1500) < 0.25 * risk**4, "yes", "no")
    write(tmp_path / "rare.csv", ["risk", "noise", "class"], zip(risk, noise, labels, strict=True))


def test_uneven_classes_go_by_auc_and_guessing_is_never_called_better(condense, rare):
    result = condense("rare.csv", "--trials", 3)
    assert result["measure"] == "auc"
    assert result["evaluation"]["boosting"]["auc"]["mean"] > 0.65
    assert result["verdict"].startswith("No better than always guessing")
    assert "Better than" not in result["verdict"]
    assert "boosting on all rows" in result["verdict"]
    assert "% of yes. Rank by probability" in result["verdict"]


def test_a_numeric_target_is_condensed_and_goes_by_r2(ibl, condense, tmp_path):
    area, noise = np.random.default_rng(0).random((2, 300))
    write(
        tmp_path / "flats.csv", ["area", "noise", "rent"], zip(area, noise, 9 * area, strict=True)
    )
    result = condense("flats.csv", "--target", "rent", "--trials", 2, "--out", "few.csv")
    assert (result["learner"], result["measure"]) == ("condenser-regressor", "r2")
    assert result["r2"] > 0.95
    assert "R² 0.9" in ibl("predict", "flats-condensed", "flats.csv").stderr.replace("1.0", "0.9")
    assert "the mean" in ibl("condense", "flats", "--trials", 2).stdout
