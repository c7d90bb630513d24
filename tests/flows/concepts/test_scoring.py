from pathlib import Path

import polars as pl
import pytest

import iblearn
from ibl_core import IB1
from ibl_core.errors import InputError

TABLE = '[[predict]]\nconcept = "pets"\npath = "inbox/*.csv"\nout = "scored/{name}.csv"\n'
HEAVIER = pl.col("weight") + pl.col("weight").max()


@pytest.fixture(autouse=True)
def nightly(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder in ("inbox", "scored"):
        (tmp_path / folder).mkdir()
    (tmp_path / "nightly.toml").write_text(TABLE)


def learn(rows, target):
    iblearn.save(IB1().fit(rows.drop(target), rows[target]), "pets", target=target)


@pytest.fixture
def rows(pets):
    rows = pl.read_csv(pets).cast({"weight": pl.Float64}, strict=False).drop_nulls()
    learn(rows, "kind")
    return rows


def scored():
    return [each.file for each in iblearn.run("nightly.toml").outcome.scored]


def test_each_file_is_scored_once_and_recorded(rows):
    assert scored() == []
    rows.write_csv("inbox/monday.csv")
    assert scored() == ["monday.csv"]
    rows.drop("kind").head(7).write_csv("inbox/tuesday.csv")
    assert scored() == ["tuesday.csv"]
    monday, tuesday = iblearn.sql("from scorings order by file").to_dicts()
    written = pl.read_csv("scored/monday.csv")
    assert monday["accuracy"] == (written["kind"] == written["prediction"]).mean()
    shares = dict(written["prediction"].value_counts(normalize=True).rows())
    assert {c["label"]: c["share"] for c in monday["classes"]} == shares
    assert (monday["distance"], monday["level"], monday["concept_version"]) == (0, "none", 1)
    assert (tuesday["rows"], tuesday["accuracy"]) == (7, None)
    rows.head(9).write_csv("inbox/tuesday.csv")
    assert scored() == ["tuesday.csv"]


def test_a_changed_file_fails_the_run_until_it_is_allowed(rows):
    rows.with_columns(pl.col("weight") * 1000).write_csv("inbox/grams.csv")
    rows.write_csv("inbox/kilograms.csv")
    for _ in range(2):
        with pytest.raises(InputError, match=r"grams.csv.* weight: .*`allow_drift`"):
            scored()
    assert [file.name for file in Path("scored").iterdir()] == ["kilograms.csv"]
    query = "select status, attribute from scorings join drift using (scoring_id) where reason > ''"
    assert iblearn.sql(query).rows() == [("stopped", "weight")]
    Path("nightly.toml").write_text(TABLE + "allow_drift = true")
    assert scored() == ["grams.csv"]


@pytest.mark.parametrize(
    ("out", "why"), [("inbox/{name}-scored.csv", "`path` matches it"), ("all.csv", "both be")]
)
def test_outputs_are_neither_inputs_nor_shared(rows, out, why):
    for name in "ab":
        rows.write_csv(f"inbox/{name}.csv")
    Path("nightly.toml").write_text(TABLE.replace("scored/{name}.csv", out))
    with pytest.raises(InputError, match=why):
        scored()


def test_milder_drift_is_an_event(rows, monkeypatch):
    from iblearn.flows.orchestration import prefect_flow

    events = []
    monkeypatch.setattr(prefect_flow, "emit_event", lambda *_, payload: events.append(payload))
    rows.write_csv("inbox/alike.csv")
    rows.with_columns(HEAVIER).write_csv("inbox/heavier.csv")
    prefect_flow._emit_drift(iblearn.run("nightly.toml").outcome)
    assert [(e["file"], list(e["attributes"])) for e in events] == [("heavier.csv", ["weight"])]


@pytest.mark.parametrize("is_ignored", [False, True])
def test_the_view_shows_when_victoria_starts_to_vary(shared_data, is_ignored):
    table = pl.read_csv(shared_data / "tables" / "electricity.csv")
    if is_ignored:
        iblearn.update("pets", table.head(4000), learner="ib1", target="class")
    else:
        learn(table.head(4000), "class")
    start = (table["vicdemand"] != table["vicdemand"][0]).arg_true()[0]
    for first in range(12_000, 22_000, 2000):
        table.slice(first, 2000).write_csv(f"inbox/{first}.csv")
    scored()
    query = "select min(file) from drift where attribute = 'vicdemand' and level != 'none'"
    assert iblearn.sql(query).item() == f"{start // 2000 * 2000}.csv"
