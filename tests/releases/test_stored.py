"""What a release stored opens whole, and gives the answers that it gave then."""

import csv
import io
import json
import shutil
from pathlib import Path

import duckdb
import pytest

pytestmark = pytest.mark.slow

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/expected.json"))


@pytest.fixture(params=RELEASES, ids=lambda release: release.name)
def expected(request, tmp_path):
    shutil.copytree(request.param, tmp_path, dirs_exist_ok=True)
    (tmp_path / "workspace").rename(tmp_path / "ibl-workspace")
    return json.loads((tmp_path / "expected.json").read_text())


def predictions(ibl, concept):
    rows = csv.DictReader(io.StringIO(ibl("predict", concept, "new.csv").stdout))
    return [row["prediction"] for row in rows]


def test_every_view_has_its_rows_in_sql_in_a_client_and_in_an_export(expected, ibl, query):
    ibl("export", "all.duckdb")
    for view, rows in expected["rows"].items():
        assert len(query(f"from {view}")) == rows, view
    for file in ("ibl-workspace/results.duckdb", "all.duckdb"):
        with duckdb.connect(file, read_only=True) as client:
            for view, rows in expected["rows"].items():
                assert client.sql(f"select count(*) from {view}").fetchall() == [(rows,)], view


def test_concepts_predict_the_same_from_the_workspace_and_once_exported(expected, ibl):
    for concept, answers in expected["predictions"].items():
        ibl("concept", concept, "--out", "exported.parquet")
        for found in (predictions(ibl, concept), predictions(ibl, "exported.parquet")):
            if concept.startswith("lwr"):
                assert list(map(float, found)) == pytest.approx(list(map(float, answers.split())))
            else:
                assert found == answers.split(), concept


def test_an_updated_concept_continues_and_learns_no_row_twice(expected, ibl, query):
    ibl("update", "updated", "customers.csv", "monday.csv")
    assert len(query("from updates")) == expected["rows"]["main.updates"]
    ibl("update", "updated", "tuesday.csv")
    (latest,) = query("from concepts where name = 'updated' and version = 3")
    assert latest["retained_ids"] == expected["continued"]["retained_ids"]
    assert predictions(ibl, "updated") == expected["continued"]["predictions"].split()


def test_an_updated_concept_knows_its_rows_by_their_key(expected, ibl, query):
    *titles, rows = Path("monday.csv").read_text("utf-8").split("\n", 3)
    first, *others = rows.splitlines()
    Path("sorted.csv").write_text("\n".join([*titles, *others[::-1], first, ""]), "utf-8")
    assert "up to date" in ibl("update", "updated", "sorted.csv").stdout
    Path("fixed.csv").write_text(
        "\n".join([*titles, first.removesuffix("yes") + "no", ""]), "utf-8"
    )
    assert "1 learned row(s) have changed" in ibl("update", "updated", "fixed.csv").stderr
    seen = query("select rows_seen from concepts where name = 'updated' and version > 1")
    assert seen == [{"rows_seen": 260}] * 2
    assert "rebuilt" not in ibl("update", "updated", "tuesday.csv").stderr
    ibl("report")


def test_an_ib3_trial_is_fitted_again_to_the_same_rows(expected, ibl, query):
    (trial,) = query("from trials where learner = 'ib3' and repetition = 1")
    ibl("concept", trial["trial_id"], "--name", "again")
    assert query("from concepts where name = 'again'")[0]["retained_ids"] == trial["retained_ids"]


def test_the_same_file_keeps_its_version(expected, ibl):
    for afresh in ([], ["--afresh"]):
        printed = ibl("ingest", "customers.csv", "--target", "churned", "--json", *afresh).stdout
        assert json.loads(printed)["version"] == expected["versions"]["customers"]


def test_new_trials_join_the_old_in_the_views_and_the_report(expected, ibl, query, tmp_path):
    ibl("run", "customers", "--direct", "--trials", 2, "--learner", "cnn")
    assert len(query("from summary")) == expected["rows"]["main.summary"] + 1
    ibl("report")
    assert "spending" in (tmp_path / "report.html").read_text()


def test_the_case_library_gives_the_same_design(expected, ibl):
    design = json.loads(ibl("cases", "cases.json", "wanted.json", "--json").stdout)
    assert [part["case"] for part in design["parts"]] == expected["design"]
