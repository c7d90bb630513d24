import datetime as dt
import io

import numpy as np
import polars as pl
import pytest

import iblearn
from ibl_core import IB1, IB2, IB3
from ibl_core.data.batch import encode
from ibl_core.data.tables import Columns
from ibl_core.errors import InputError
from iblearn.flows.concepts.drift.monitor import Monitor
from iblearn.warehouse.concepts import file
from iblearn.warehouse.concepts.as_text import for_files
from iblearn.warehouse.reading import files

col = pl.col


def customers(rows, seed, first=0):
    random = np.random.default_rng(seed)
    age, plan = random.integers(18, 90, rows), random.choice(["basic", "plus", "pro"], rows)
    return pl.DataFrame(
        {
            "visit": np.arange(first, first + rows) // 2,
            "age": age,
            "balance": random.lognormal(6, 1.5, rows).round(2) * (random.random(rows) < 0.7),
            "plan": plan,
            "seats": np.where(plan == "basic", np.nan, random.integers(1, 9, rows)),
            "churned": np.where(age + random.normal(0, 8, rows) < 35, "yes", "no"),
        }
    ).fill_nan(None)


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module", params=[IB1(), IB3(), IB2(scaling="range")], ids=repr)
def concept(request, tmp_path_factory):
    rows, path = customers(1500, 0), tmp_path_factory.mktemp("drift") / "churn.parquet"
    iblearn.save(request.param.fit(rows.drop("churned"), rows["churned"]), path, target="churned")
    return path


NEW = customers(3000, 1, first=1500)
CHANGES = {
    "age": [col("age") * 12, col("age") / 12, col("age") * 0 - 9999],
    "balance": [col("balance") * 100, pl.lit(None, pl.Float64)],
    "plan": [col("plan").str.slice(0, 2), pl.lit(None, pl.String)],
    "seats": [pl.lit(None, pl.Float64)],
}


@pytest.mark.parametrize(("name", "change"), [(n, c) for n in CHANGES for c in CHANGES[n]], ids=str)
def test_a_plain_change_stops_and_is_named_alone(concept, name, change):
    with pytest.raises(InputError, match=rf"written\. {name}: [^:]*`allow_drift`"):
        iblearn.predict(concept, NEW.head(300).with_columns(change.alias(name)))


@pytest.mark.parametrize(
    "rows",
    [
        NEW.head(1),
        NEW.head(20).with_columns(col("age") * 12),
        NEW.filter(churned="yes"),
        NEW.filter(plan="basic"),
        NEW.top_k(60, by="balance"),
        NEW.filter(col("balance") < 40),
        NEW.with_columns(col("visit") * 50),
        NEW.with_columns(plan=pl.lit("team")),
    ],
    ids=["one", "few", "class", "no seats", "rich", "poor", "counter", "new segment"],
)
def test_segments_and_counters_are_scored(concept, rows):
    assert len(iblearn.predict(concept, rows)) == len(rows)


def test_nothing_is_written_or_replaced_until_it_is_allowed(concept, ibl, tmp_path, monkeypatch):
    monkeypatch.setattr(files, "BLOCK_BYTES", 4096)
    NEW.head(400).with_columns(col("age") * 12, col("balance") * 100).write_csv("new.csv")
    (out := tmp_path / "out.csv").write_text("yesterday")
    stopped = ibl("predict", concept, "new.csv", "--out", out, succeeds=False)
    assert all(word in stopped.stderr for word in ("age:", "balance:", "--allow-drift"))
    assert out.read_text() == "yesterday"
    with pytest.raises(InputError, match="age:"):
        iblearn.predict(concept, "new.csv", out=(pipe := io.BytesIO()))
    assert not pipe.getvalue()
    allowed = ibl("predict", concept, "new.csv", "--out", out, "--allow-drift")
    assert "and allowed. age:" in allowed.stderr
    assert len(pl.read_csv(out)) == 400


def test_only_real_drift_is_noted(concept):
    def notes(rows):
        return " ".join(iblearn.predict(concept, rows, out="out.csv").notes)

    alike = customers(1500, 2)
    assert "Drift" not in notes(alike)
    assert "Drift since training. age:" in notes(alike.with_columns(col("age") + 40))


def test_later_dates_are_no_drift(ibl):
    def dated(rows, days):
        day = pl.lit(dt.date(2020, 1, 1)) + pl.duration(days=days + col("age") % 20)
        return rows.drop("visit").with_columns(day=day)

    dated(customers(200, 0), 0).write_csv("old.csv")
    dated(customers(200, 1), 2000).write_csv("new.csv")
    ibl("update", "churn", "old.csv", "--learner", "ib1", "--target", "churned")
    assert "day" in iblearn.load("churn").feature_names_in_
    assert "day:" not in ibl("predict", "churn", "new.csv").stderr


def test_slices_of_one_table_raise_no_alarm(concept):
    saved, table = for_files(file.read(concept)), customers(10_000, 3).drop("churned").to_arrow()
    table = table.set_column(0, "visit", [np.random.default_rng(0).integers(0, 750, len(table))])
    queries, _ = encode(Columns.of(table), saved.concept.schema, learning=False)
    for first in range(0, len(table), 100):
        monitor = Monitor(saved, [])
        monitor.add(table.slice(first, 100), queries[first : first + 100])
        assert {each.level for each in monitor.drift()} == {"none"}
