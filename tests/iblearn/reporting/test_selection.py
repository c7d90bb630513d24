"""What goes into a report, what is refused, and how large it gets."""

import json

import polars as pl
import pytest

from iblearn.reporting.page import Section
from iblearn.warehouse.results import recording, schemas

pytestmark = pytest.mark.slow


@pytest.fixture
def run(ibl, plane):
    def on(name, *options):
        plane(f"{name}.csv", lambda x, y: f"{name}{x < y}")
        ibl("run", f"{name}.csv", "--target", "kind", "--ignore", "north", "--direct", *options)

    return on


def test_runs_data_sets_and_learners_narrow_the_report(run, report, query):
    run("first", "--trials", 2, "--learner", "ib1")
    run("second", "--trials", 2, "--learner", "ib1")
    run("first", "--trials", 3, "--learner", "ib1", "--learner", "majority")
    run("first", "--trials", 1, "--learner", "ib1")  # Records nothing.

    def shown(*options):
        return {
            section.texts("h2")[0]: {row["Learner"]: row["Trials"] for row in section.rows}
            for section in report(*options).each("section")
        }

    earliest = query("from runs order by started_at")[0]
    assert shown("--dataset", "second") == {"second": {"ib1": "2"}}
    assert shown("--learner", "IB1") == {"first": {"ib1": "3"}, "second": {"ib1": "2"}}
    assert shown("--run", earliest["run_id"]) == {"first": {"ib1": "2"}}
    assert shown("--run", "latest") == {"first": {"ib1": "1", "majority": "3"}}
    assert shown("--run", earliest["experiment"]) == {"first": {"ib1": "3", "majority": "3"}}


def test_mistakes_get_a_message_and_lose_nothing(ibl, run, query, tmp_path, workspace):
    def refusal(*options):
        return ibl("report", *options, succeeds=False).stderr

    assert "no results" in refusal()
    assert not workspace.root.exists()
    run("a", "--trials", 1, "--learner", "ib1")
    run("a", "--trials", 1, "--learner", "ib1")
    run("b", "--trials", 1, "--learner", "ib2")
    [idle] = query("from runs where new_trials = 0")
    (tmp_path / "mine.html").write_text("<p>mine")
    assert "There are: a, b." in refusal("--dataset", "c' or true --")
    assert "There are: ib1, ib2." in refusal("--learner", "ib3")
    assert "no run or experiment" in refusal("--run", "never")
    assert "recorded nothing" in refusal("--run", idle["run_id"])
    assert "Nothing in" in refusal("--dataset", "a", "--learner", "ib2")
    assert "end the name with .html" in refusal("--out", "a.csv")
    assert "no folder" in refusal("--out", "absent/a.html")
    assert "no report" in refusal("--out", "mine.html")
    assert (tmp_path / "mine.html").read_text() == "<p>mine"
    assert not (tmp_path / "report.html").exists()


def test_100_000_trials_make_a_small_page_that_says_what_it_left_out(run, report, workspace):
    run("real", "--trials", 5, "--learner", "ib3")
    real = pl.read_parquet(workspace.results / "trials" / "[0-9]*.parquet")
    params = json.loads(real["params"][0])
    grid = pl.DataFrame({"params": [json.dumps(params | {"z_accept": z}) for z in range(100)]})
    versions = pl.DataFrame(
        {"dataset": f"set{number % 2}", "dataset_version": f"{number:024x}"}
        for number in range(200)
    )
    copies = real.drop(*grid.columns, *versions.columns)
    copies = copies.join(grid, how="cross").join(versions, how="cross")
    copies = copies.with_columns(trial_id=pl.int_range(pl.len()).cast(pl.String))
    with recording.record_run(workspace, "copies") as copying:
        copying.add(copies.select(schemas.TRIALS.names).to_arrow().cast(schemas.TRIALS))

    page = report()
    assert "100,005 trials" in page.text
    assert len(page.html.encode()) < 5_000_000
    assert page.texts("h2")[:-1] == ["Across data sets", "real", "set0", "set1"]
    for told in ("198 earlier versions", "24 of 100 settings", "60 of 100 versions"):
        assert told in page.text


def test_data_sets_beyond_the_limit_are_named(run, report, monkeypatch):
    monkeypatch.setattr("iblearn.reporting.cases.MOST_CASES", 2)
    for name in "abc":
        run(name, "--trials", 1, "--learner", "ib1")
    page = report()
    assert page.texts("h2")[:-1] == ["b", "c"]
    assert "leaves out 1 on a. Select them by name" in page.text
    most = len(page.html.encode())
    monkeypatch.setattr("iblearn.reporting.MOST_BYTES", most + 2 * Section("", "", []).size)
    page = report()
    assert page.texts("h2")[:-1] == ["b"]
    assert "the page leaves out c. Select" in page.text
