"""A column of number lists, from a file through every job and back to a file."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pyarrow.parquet as pq
import pytest

import iblearn
from ibl_core import IB2, IB3
from ibl_core.errors import InputError
from ibl_core.evaluation.alterations import with_noise
from iblearn.warehouse.datasets import labelled_rows
from iblearn.warehouse.datasets.labelled_rows import LabelledRows

pytestmark = pytest.mark.slow
LENGTH = 40


@pytest.fixture
def rows(tmp_path, monkeypatch):
    """Also written to rows.parquet. Row 3 has no vector, and row 4 lacks one number."""
    monkeypatch.chdir(tmp_path)
    rng, kind = np.random.default_rng(0), np.arange(90) % 3
    lists = (rng.normal(size=(3, LENGTH))[kind] + rng.normal(size=(90, LENGTH))).tolist()
    lists[3], lists[4][0] = None, None
    vector = pl.Series(lists, dtype=pl.Array(pl.Float32, LENGTH))
    frame = pl.DataFrame({"v": vector, "size": rng.random(90), "label": [*"abc"] * 30})
    frame.write_parquet("rows.parquet")
    return frame


def test_ingest_lists_one_attribute_and_ignores_ragged_lists_with_the_reason(rows, ibl):
    ragged = pl.Series([[2**60 + 1] * (1 + at % 4) for at in range(90)])
    rows.with_columns(ragged=ragged).write_parquet("rows.parquet")
    assert f"lists of {LENGTH} numbers" in ibl("ingest", "rows.parquet").output
    assert iblearn.sql("select name, kind, missing, reason from attributes order by 1").rows() == [
        ("ragged", "ignored", 0, "lists of different lengths: 1 to 4"),
        ("size", "numeric", 0, ""),
        ("v", "vector", 1, ""),
    ]
    kept = iblearn.condense("rows.parquet", learner="cnn", trials=2).rows
    assert kept["ragged"].to_list() == ragged[kept["row_id"]].to_list()


def test_a_vector_keeps_its_name_and_numbers_in_every_output(rows, ibl):
    iblearn.run("rows.parquet", learners=["ib4"], trials=2)
    assert iblearn.sql("select distinct attribute from weights order by 1").rows() == [
        ("size",),
        ("v",),
    ]
    ibl("report")
    iblearn.condense("rows.parquet", learner="ib1", trials=2, name="all", out="kept.csv")
    cells = [cell and json.loads(cell) for cell in pl.read_csv("kept.csv")["v"]]
    assert pl.Series(cells, dtype=rows["v"].dtype).to_list() == rows["v"].to_list()
    shown = iblearn.concept("all", out="all.parquet", rows="kept.parquet")
    assert sorted(shown.weights.rows()) == [
        ("size", "numeric", pytest.approx(1)),
        ("v", "vector", pytest.approx(1)),
    ]
    for name in ("all.parquet", "kept.parquet"):
        written = pl.read_parquet(name).sort("row_id")["v"]
        assert (written.dtype.inner, written.to_list()) == (pl.Float32, rows["v"].to_list())
    ibl("predict", "all.parquet", "rows.parquet", "--explain", "--out", "predicted.csv")
    first = pl.read_csv("predicted.csv").row(0, named=True)
    assert len(json.loads(first["v"])) == LENGTH
    assert json.loads(first["nearest_1_values"]) == {"v": "40 numbers", "size": rows["size"][0]}
    assert iblearn.ingest("all.parquet").used == ["v", "size"]


@pytest.mark.parametrize("scaling", ["robust", "range"])
def test_a_saved_estimator_predicts_and_learns_as_it_did(rows, scaling):
    X, y = rows.select("v"), rows["label"]
    model = IB3(scaling=scaling).fit(X[:60], y[:60])
    iblearn.save(model, "model.parquet")
    assert iblearn.predict("model.parquet", X)["prediction"].to_list() == model.predict(X).tolist()
    loaded = iblearn.load("model.parquet").partial_fit(X[60:], y[60:])
    assert np.array_equal(loaded.kneighbors(X), model.partial_fit(X[60:], y[60:]).kneighbors(X))


def test_a_concept_file_keeps_no_sample_of_the_numbers(rows):
    X = pl.DataFrame({"v": np.random.default_rng(0).normal(size=(500, LENGTH))})
    iblearn.save(IB2().fit(X, np.zeros(500, int)), "model.parquet")
    assert len(pq.read_metadata("model.parquet").metadata[b"iblearn.concept"]) < 5000


def test_an_update_knows_its_rows_in_any_type_of_list(rows):
    iblearn.update("online", rows[:60], learner="ib1")
    grown = pd.DataFrame(rows.to_dict(as_series=False))
    assert iblearn.update("online", grown).rows_learned == 30
    assert iblearn.update("online", "rows.parquet").rows_learned == 0


def test_other_cells_than_in_training_are_refused_and_nulls_are_not(rows):
    iblearn.update("online", rows, learner="ib1")
    for cells, found in (([1.0, 2.0], "lists of 2"), (pl.lit("[1, 2]"), "single values")):
        for job in (iblearn.predict, iblearn.update):
            with pytest.raises(InputError, match=f"had 40 numbers .* but now has {found}"):
                job("online", rows.with_columns(v=cells))
    scored = iblearn.predict("online", rows.with_columns(v=None), allow_drift=True)
    assert scored["prediction"].count() == 90


@pytest.mark.parametrize("option", ["target", "nominal", "numeric", "group"])
def test_a_vector_takes_no_other_role(rows, option):
    with pytest.raises(InputError, match="holds lists of numbers, so it cannot be"):
        iblearn.run(rows, name="rows", learners=["ib1"], trials=2, **{option: "v"})


def test_files_of_unlike_lists_are_one_table_that_can_be_streamed(rows, monkeypatch):
    rows[:10].with_columns(v=None).write_parquet("part1.parquet")
    rows[10:50].write_parquet("part2.parquet")
    rows[50:].cast({"v": pl.List(pl.Float64)}).write_parquet("part3.parquet")
    held = LabelledRows.of(dataset := iblearn.ingest("part*.parquet", name="parts"))
    assert held.attributes["v"].to_pylist() == [None] * 10 + rows["v"][10:].to_list()
    monkeypatch.setattr(labelled_rows, "MOST_CELLS_HELD", 90 * LENGTH)
    streamed = LabelledRows.of(dataset)
    assert streamed.held is None
    assert streamed.attributes["v"].to_pylist() == held.attributes["v"].to_pylist()


def test_noise_swaps_whole_vectors(rows):
    column = rows["v"].to_arrow()
    before = column.to_pylist()
    after = with_noise(column, 0.5, column, np.random.default_rng(0)).to_pylist()
    assert after[3] is None
    assert all(vector in before for vector in after)
    assert 30 < sum(old != new for old, new in zip(before, after, strict=True)) < 60
