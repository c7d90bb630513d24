"""The public functions, on tables in memory."""

import re
from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import iblearn
from ibl_core import IB2
from iblearn.flows.options import parse_keep

pytestmark = pytest.mark.slow

LABELS = {
    "integers": [2, 10, 1],
    "booleans": [True, False, True],
    "floats": [2.0, 10.0, 1.0],
    "dates": [date(2020, 1, day) for day in (3, 1, 2)],
    "text": ["b", "a", "c"],
}
QUICK = {"learner": "cnn", "trials": 2}


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def frame(labels=("b", "a", "c"), rows=90):
    kind = np.arange(rows) % 3
    size = kind * 10 + np.random.default_rng(0).random(rows)
    flags = {"size": size, "large": kind == 2, "y": [labels[k] for k in kind]}
    return pl.DataFrame(flags)


def typed(values):
    return [(type(value), value) for value in values]


@pytest.mark.parametrize("labels", LABELS.values(), ids=LABELS)
def test_labels_and_categories_keep_their_types_through_every_job(labels):
    table = frame(labels)
    truth, roles = typed(table["y"]), {"target": "y", "nominal": "y"}
    condensed = iblearn.condense(table, name="few", **roles, **QUICK)
    assert condensed.rows.drop("row_id").equals(table[condensed.rows["row_id"]])
    iblearn.update("online", table[:60], learner="ib1", **roles)
    assert iblearn.update("online", table).rows_learned == 30
    trial = iblearn.sql("select trial_id from trials where learner = 'ib1'").item(0, 0)
    for concept in ("few", "online", trial):
        assert typed(iblearn.predict(concept, table)["prediction"]) == truth
        model = iblearn.load(concept)
        assert typed(pl.Series(model.predict(table).tolist())) == truth
        assert model.classes_.tolist() == sorted(set(labels))
    assert iblearn.condense("frame", **QUICK).rows.schema == condensed.rows.schema
    assert iblearn.run(table, learners="ib1", trials=1, **roles).summary["accuracy"].item() == 1


def test_a_concept_from_python_keeps_its_label_type_when_it_is_updated():
    table = frame(LABELS["integers"])
    assert iblearn.save(IB2().fit(table[:30].drop("y"), table["y"][:30]), "m", target="y") == "m@1"
    iblearn.update("m", table[30:])
    assert iblearn.load("m@2").predict(table).tolist() == table["y"].to_list()


@pytest.mark.parametrize("form", [pl.DataFrame.lazy, pl.DataFrame.to_pandas, pa.table])
def test_every_kind_of_table_gives_the_same_rows(form):
    assert iblearn.ingest(form(frame()), target="y").table.drop("row_id").equals(frame())


def test_a_pandas_index_is_a_column_only_if_it_has_a_name():
    shuffled = frame().to_pandas().sample(frac=1, random_state=0)
    assert iblearn.ingest(shuffled, target="y").columns["name"].to_list() == ["size", "large"]
    assert "id" in iblearn.ingest(shuffled.rename_axis("id"), target="y").table.columns


def test_options_for_an_unnamed_table_do_not_carry_over():
    assert iblearn.ingest(frame(), target="y", ignore="large").used == ["size"]
    assert iblearn.ingest(frame(), target="y").used == ["size", "large"]


def test_data_means_the_same_to_every_job():
    frame().write_csv("shapes.csv")
    kept = iblearn.condense("shapes.csv", target="y", name="few", **QUICK).rows
    iblearn.concept("few", out="few.parquet")
    for data, rows in {
        "shapes": 90,
        "sha*.csv": 90,
        "few": len(kept),
        "few.parquet": len(kept),
    }.items():
        assert len(iblearn.predict("few", data)) == rows
        assert iblearn.ingest(data, name="copy", target="y").rows == rows
        assert iblearn.update(f"from {data}", data, learner="ib1", target="y").rows_learned == rows
        summary = iblearn.run("shapes", test=data, learners="ib1").summary
        assert summary["accuracy"].to_list() == [1]


def test_a_test_table_and_learners_with_parameters():
    knn = {"name": "knn", "params": {"k": [1, 3]}}
    result = iblearn.run(frame(), name="shapes", target="y", test=frame(rows=9), learners=[knn])
    assert result.summary.select("dataset", "trials").rows() == [("shapes", 1)] * 2


def test_nothing_is_printed_and_progress_is_a_callback(capfd):
    seen = []
    iblearn.run(frame(), target="y", trials=2, progress=seen.append)
    iblearn.condense(frame(), target="y", **QUICK)
    assert (seen[0], seen[-1]) == (
        iblearn.Progress("trials", 0, 6),
        iblearn.Progress("trials", 6, 6),
    )
    assert capfd.readouterr() == ("", "")


def test_results_display_as_text_and_as_html_in_which_users_text_stays_text():
    table = frame(["<script>", "a", "b"]).rename({"size": "<b>"})
    results = [
        iblearn.ingest(table, name="<i>", target="y"),
        iblearn.run("<i>", trials=2),
        iblearn.condense("<i>", name="few", **QUICK),
        iblearn.concept("few"),
        iblearn.export("all.duckdb"),
    ]
    for result in results:
        assert "──" in repr(result)
        assert "<table>" in result._repr_html_()
        assert not re.search("<(script|b|i)>", result._repr_html_())


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: iblearn.run(frame()), "with `target`"),
        (lambda: iblearn.run(frame(), targt="y"), "Did you mean target"),
        (lambda: iblearn.run(np.eye(3)), "not a ndarray"),
        (lambda: iblearn.ingest(pd.DataFrame({"a": [1, "x"]})), "'a' mixes types"),
        (lambda: iblearn.condense(frame(), target="y", keep="lots"), "`keep`: give a share"),
        (lambda: iblearn.condense(frame(), target="y", learner="cnn", keep=5), "`keep` and"),
        (lambda: iblearn.update("none", frame()), "`learner='ib3'`"),
        (lambda: iblearn.save(IB2().fit([[0]], [1]), "model.pkl"), "is Parquet"),
        (lambda: iblearn.sql("from trials"), "no results"),
    ],
)
def test_bad_input_names_a_keyword_and_no_flag(call, message, tmp_path):
    with pytest.raises(iblearn.InputError, match=re.escape(message)) as raised:
        call()
    assert "--" not in str(raised.value)
    assert list(tmp_path.iterdir()) == []


def test_the_command_names_a_flag_and_an_experiment_file_a_key(ibl, tmp_path):
    frame().write_csv("shapes.csv")
    (tmp_path / "study.toml").write_text("[[datasets]]\npath = 'shapes.csv'")
    assert "with --target." in ibl("run", "shapes.csv", "--direct", succeeds=False).stderr
    assert "with `target`." in ibl("run", "study.toml", "--direct", succeeds=False).stderr


def test_a_run_that_partly_fails_holds_the_rest():
    with pytest.raises(iblearn.InputError, match="lwr predicts numbers") as raised:
        iblearn.run(frame(), target="y", learners=["ib1", "lwr"], trials=1)
    assert raised.value.result.summary["learner"].to_list() == ["ib1"]


@pytest.mark.parametrize(
    ("keep", "size"),
    [("5%", 0.05), (" 200 ", 200), (".5", 0.5), ("100%", 1.0), (1, 1), (np.int64(7), 7)],
)
def test_keep_is_a_share_or_a_count(keep, size):
    assert typed([parse_keep(keep)]) == typed([size])


@pytest.mark.parametrize("keep", [0, "1.0", "101%", "-3", 2.5, True, "nan", "5%%", ""])
def test_any_other_keep_is_refused(keep):
    with pytest.raises(ValueError, match="give a share"):
        parse_keep(keep)
