"""A run's version serves only if it beats guessing and is not clearly worse than the last."""

import shutil
import sys
from pathlib import Path

import duckdb
import numpy as np
import polars as pl
import pytest

import iblearn

pytestmark = pytest.mark.slow

RUN = ("run", "nightly.toml", "--direct")
STANDING = "select version, serving, rejected is not null as rejected from concepts order by 1"


def customers(rows=300, share=0.5, seed=0, first=0):
    """`churned` follows from `spend`, and `worth` nearly so."""
    rng = np.random.default_rng(seed)
    spend, age = rng.random((2, rows)).round(5)
    return pl.DataFrame(
        {
            "customer_id": [f"C{n:05}" for n in range(first, first + rows)],
            "spend": spend,
            "age": age,
            "churned": np.where(spend < share, "yes", "no"),
            "worth": (10 * spend + rng.normal(0, 0.3, rows)).round(3),
        }
    )


def shuffled(table, share=1.0):
    """With the targets of this share of the rows dealt out anew."""
    order, rows = np.arange(len(table)), round(share * len(table))
    order[:rows] = np.random.default_rng(1).permutation(rows)
    return table.with_columns(pl.col("churned", "worth").gather(order))


def schedule(kind="condense", target="churned", learner="cnn"):
    other = "worth" if target == "churned" else "churned"
    text = f"[[{kind}]]\nname = 'churn'\npath = 'customers.csv'\ntarget = '{target}'\n"
    text += f"ignore = ['{other}']\n" + f"learner = '{learner}'\n" * bool(learner)
    Path("nightly.toml").write_text(text + "out = 'fewer.csv'\ntrials = 2\n" * (kind == "condense"))


@pytest.fixture
def night(ibl):
    def run(table, succeeds=True):
        table.write_csv("customers.csv")
        return " ".join(ibl(*RUN, succeeds=succeeds).stderr.split())

    return run


@pytest.fixture
def standing(query):
    """The serving version, on which the view and the name must agree, and the rejected ones."""

    def find():
        rows = query(STANDING)
        (serving,) = [row["version"] for row in rows if row["serving"]] or [None]
        if serving:
            assert iblearn.concept("churn").standing[0] == f"churn@{serving} serves."
        return serving, [row["version"] for row in rows if row["rejected"]]

    return find


def test_shuffled_labels_are_rejected_each_night_until_the_file_is_mended(
    ibl, night, standing, query
):
    schedule()
    night(customers())
    good, predicted = Path("fewer.csv").read_text(), ibl("predict", "churn", "customers.csv").stdout
    shutil.copy("customers.csv", "monday.csv")
    for _ in range(2):
        error = night(shuffled(customers()), succeeds=False)
        assert "churn@2 was rejected. No better than always guessing the majority class" in error
        assert standing() == (1, [2])
    assert Path("fewer.csv").read_text() == good
    assert ibl("predict", "churn", "monday.csv").stdout == predicted
    assert "churn@2 was rejected" in ibl("concept", "churn").stdout
    assert len(query("from runs where status = 'failed' and error like '%majority class%'")) == 2
    ibl("report")
    assert "No better than always guessing" in Path("report.html").read_text()

    night(customers())
    assert standing() == (1, [2])
    night(customers(320))
    assert standing() == (3, [2])
    assert Path("fewer.csv").read_text() != good


def test_a_clearly_worse_version_serves_once_promoted_and_a_rollback_holds(
    ibl, night, standing, workspace
):
    schedule()
    night(customers())
    good, noisy = Path("fewer.csv").read_text(), shuffled(customers(), 0.25)
    assert "Clearly worse than churn@1" in night(noisy, succeeds=False)

    with duckdb.connect(workspace.database, read_only=True) as client:
        assert "churn@2 serves" in ibl("concept", "churn@2", "--promote").stdout
        assert client.sql("select version from concepts where serving").fetchall() == [(2,)]
    night(noisy)
    assert standing() == (2, [2])
    assert Path("fewer.csv").read_text() != good

    night(customers(320))
    iblearn.concept("churn@1", promote=True, rows="fewer.csv")
    restored = Path("fewer.csv").read_text()
    assert "churn@3 was rolled back" in night(customers(320), succeeds=False)
    assert (standing(), Path("fewer.csv").read_text()) == ((1, [2]), restored)
    night(customers(340))
    assert standing() == (4, [2])


@pytest.mark.parametrize(
    ("target", "learner", "measure"), [("churned", "cnn", "AUC"), ("worth", None, "R²")]
)
def test_uneven_classes_and_numbers_go_by_their_own_measures(
    ibl, night, standing, target, learner, measure
):
    schedule(target=target, learner=learner)
    error = night(shuffled(customers(share=0.1)), succeeds=False)
    assert f"points of {measure}" in error
    assert standing() == (None, [1])
    assert not Path("fewer.csv").exists()
    assert "churn@1 was rejected" in ibl("predict", "churn", "customers.csv", succeeds=False).stderr
    night(customers(share=0.1))
    assert standing() == (2, [1])


def test_a_version_made_by_hand_always_serves(ibl, night, standing):
    schedule()
    night(shuffled(customers()), succeeds=False)
    options = ("--target", "churned", "--learner", "cnn", "--trials", 5, "--name", "churn")
    ibl("condense", "customers.csv", "--ignore", "worth", *options)
    assert standing() == (2, [1])
    for reference in ("churn", "churn@9"):
        assert reference in ibl("concept", reference, "--promote", succeeds=False).stderr


@pytest.mark.parametrize("share", [0.5, 0.15])
def test_an_update_from_shuffled_labels_is_rejected_and_its_rows_stay_new(night, standing, share):
    schedule("concepts", learner="ib2")
    known, new = customers(share=share), customers(200, share, seed=1, first=300)
    night(known)
    for _ in range(2):
        assert "Clearly worse than churn@1" in night(pl.concat([known, shuffled(new)]), False)
        assert standing() == (1, [2])
    assert "learned 200 new rows" in night(pl.concat([known, new]))
    assert standing() == (3, [2])


def test_a_concept_that_is_rebuilt_from_shuffled_labels_is_rejected(night, standing):
    schedule("concepts", learner="ib2")
    night(customers())
    assert "always guessing the majority class" in night(shuffled(customers()), succeeds=False)
    assert "churn@1 is up to date" in night(customers())
    assert standing() == (1, [2])


def test_one_wrong_row_or_a_night_of_one_class_or_a_new_class_is_no_drop(night, standing):
    schedule("concepts", learner="ib2")
    rare = customers(400, 0.15, seed=1, first=400).filter(pl.col("churned") == "yes")
    wrong = customers(1, seed=2, first=900).with_columns(spend=0.01, churned=pl.lit("no"))
    novel = customers(60, seed=3, first=901).with_columns(churned=pl.lit("paused"))
    nights = [customers(share=0.15), rare, wrong, novel]
    for count in range(1, 5):
        night(pl.concat(nights[:count]))
    assert standing() == (4, [])


def test_promoting_an_update_sets_a_new_level(ibl, night, standing):
    schedule("concepts", learner="ib2")
    noisy = [shuffled(customers(300, seed=n, first=300 * n), 0.3) for n in (1, 2)]
    night(customers())
    night(pl.concat([customers(), noisy[0]]), succeeds=False)
    ibl("concept", "churn@2", "--promote")
    assert "learned 300 new rows" in night(pl.concat([customers(), *noisy]))
    assert standing() == (3, [2])


def test_a_workspace_of_the_release_serves_its_latest_and_can_roll_back(ibl, query, tmp_path):
    release = Path(__file__).parents[2] / "releases/0.1.0"
    shutil.copytree(release / "workspace", tmp_path / "ibl-workspace")
    serving = "select version, rejected from concepts where name = 'updated' and serving"
    assert query(serving) == [{"version": 2, "rejected": None}]
    ibl("concept", "updated@1", "--promote")
    assert query(serving) == [{"version": 1, "rejected": None}]
    ibl("update", "updated", release / "tuesday.csv")
    assert query(serving) == [{"version": 3, "rejected": None}]


KILLED_AT_A_RENAME = """
import os, signal, sys
from iblearn.cli import main

rename, when = os.replace, sys.argv.pop(1)

def fatal(old, new):
    is_fatal = os.path.basename(new) in ("2", "promotion.json")
    if when == "after" or not is_fatal:
        rename(old, new)
    if is_fatal:
        os.kill(os.getpid(), signal.SIGKILL)

os.replace = fatal
main()
"""


@pytest.mark.parametrize("when", ["before", "after"])
def test_a_kill_lets_no_rejected_version_serve(night, standing, processes, when):
    def killed(*arguments):
        process = processes.start(sys.executable, "-c", KILLED_AT_A_RENAME, when, *arguments)
        assert process.wait(300) == -9, process.communicate()

    schedule()
    night(customers())
    good = Path("fewer.csv").read_text()
    shuffled(customers()).write_csv("customers.csv")
    killed(*RUN)
    assert standing() == (1, [2] * (when == "after"))
    assert "churn@2 was rejected" in night(shuffled(customers()), succeeds=False)
    assert Path("fewer.csv").read_text() == good
    killed("concept", "churn@2", "--promote")
    assert standing() == (2 if when == "after" else 1, [2])


def test_each_night_goes_on_from_the_last_selection(ibl, night, standing):
    def kept():
        return set(pl.read_csv("fewer.csv")["customer_id"])

    schedule(learner=None)
    night(customers())
    before = kept()
    grown = pl.concat([customers(), customers(8, seed=1, first=300)])
    grown = grown.filter(pl.col("customer_id") != min(before)).sort("age")
    for _ in range(2):
        night(grown)
        assert standing() == (2, [])
        assert (len(kept()), len(before - kept())) == (15, 1)
    ibl("concept", "churn@1", "--promote")
    assert "churn@2 was rolled back" in night(grown, succeeds=False)
