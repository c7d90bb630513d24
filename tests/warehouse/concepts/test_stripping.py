"""A concept file holds no text from rows that it does not store, and behaves as if it did."""

import base64
import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import iblearn
from ibl_core import IB2
from ibl_core.registry import LEARNERS, build
from iblearn.flows.concepts.predict import predicting
from iblearn.flows.references import DataSpec
from iblearn.warehouse.concepts import file, store
from iblearn.warehouse.concepts.description import KEY
from iblearn.warehouse.concepts.saved import SavedConcept
from iblearn.warehouse.reading.options import ReadOptions
from tests.ingesting import ingest

KEEP_NO_ROWS = ("majority", "id3", "tree", "boosting", "forest", "logistic", "svm")
SURNAMES = [f"Surname{number:03}x" for number in range(80)]


def people(rows, seed=0):
    rng = np.random.default_rng(seed)
    size = rng.random(rows).round(3)
    rare = np.where(np.arange(rows) == rows - 1, "kuru", None)
    table = pa.table({"size": size, "surname": rng.choice(SURNAMES, rows), "illness": rare})
    return table, np.where(size > 0.5, "big", "small")


def surnames_in(path):
    """In the bytes, the Arrow schema that they encode, and the unpacked rows."""
    schema = base64.b64decode(pq.read_metadata(path).metadata[b"ARROW:schema"])
    content = (path.read_bytes() + schema).decode("latin-1") + str(pq.read_table(path).to_pydict())
    return {name for name in SURNAMES if name.lower() in content.lower()}


def stored_surnames(path):
    return set(pq.read_table(path)["surname"].to_pylist())


def write_csv(path, rows):
    path.write_text("".join(",".join(map(str, row)) + "\n" for row in rows))
    return path


@pytest.mark.parametrize("name", [n for n in LEARNERS if n not in KEEP_NO_ROWS])
def test_every_learner_lists_only_its_rows_categories_and_goes_on_as_before(name, tmp_path):
    path, (X, y), (later, labels) = tmp_path / "c.parquet", people(120), people(200, 1)
    is_regression = LEARNERS[name].task == "regression"
    model = build(name, {}).fit(X, X["size"].to_numpy() if is_regression else y)
    iblearn.save(model, path)
    again = iblearn.load(path)

    assert surnames_in(path) == stored_surnames(path)
    assert (b"kuru" in path.read_bytes()) == ("kuru" in pq.read_table(path)["illness"].to_pylist())
    assert np.array_equal(again.predict(later), model.predict(later))
    assert np.array_equal(again.kneighbors(later), model.kneighbors(later))
    if hasattr(model, "predict_then_fit"):
        foreseen = [learner.predict_then_fit(later, labels) for learner in (again, model)]
        assert np.array_equal(*foreseen)
        assert np.array_equal(again.stored_indices_, model.stored_indices_)


@pytest.fixture
def rows():
    """With other spellings of the surnames, and an ignored column that has them too."""
    X, y = people(600)
    cells = zip(X["size"].to_pylist(), X["surname"].to_pylist(), y, strict=True)
    return [("size", "surname", "remark", "class")] + [
        (size, name.upper() if at % 7 == 0 else name, f"{name} said {at // 2}", label)
        for at, (size, name, label) in enumerate(cells)
    ]


def test_an_update_leaves_them_out_and_still_knows_its_rows(rows, ibl, workspace, tmp_path):
    data = write_csv(tmp_path / "people.csv", rows)
    ibl("update", "people", data, "--learner", "ib2")
    # The other spelling becomes the commonest.
    write_csv(data, rows + [(size, name.upper(), *rest) for size, name, *rest in rows[1:]])

    assert "learned 600 new rows" in ibl("update", "people", data).output

    for version in ("people@1", "people@2"):
        path = store.find(workspace, version).parquet
        assert surnames_in(path) == stored_surnames(path) != set(SURNAMES)


def test_copies_of_a_file_that_lists_every_category_are_stripped(
    rows, ibl, workspace, tmp_path, monkeypatch
):
    data = write_csv(tmp_path / "people.csv", rows)
    with monkeypatch.context() as patch:  # As 0.1.0 wrote it.
        patch.setattr(file, "stripped", lambda saved: saved, raising=False)
        ibl("update", "old", data, "--learner", "ib2")
    assert surnames_in(store.find(workspace, "old").parquet) == set(SURNAMES)

    ibl("concept", "old", "--out", "out.parquet", "--name", "new")

    for path in (tmp_path / "out.parquet", store.find(workspace, "new").parquet):
        assert surnames_in(path) == stored_surnames(path) != set(SURNAMES)
    old, new = (ibl("predict", name, data, "--explain").stdout for name in ("old", "new"))
    assert old == new
    assert len(old.splitlines()) >= len(rows)


@pytest.mark.parametrize("from_python", [False, True])
@pytest.mark.parametrize(
    ("held", "others", "asked"),
    [("M", ["m", "k"], "m"), ("St", ["St.", "Rd"], "St."), ("Oslo", ["Bergen", "Bodø"], "OSLO")],
)
def test_a_cell_matches_a_stored_category_only_if_it_did(
    held, others, asked, from_python, workspace, tmp_path
):
    codes = [held, *others] * 10
    train = write_csv(tmp_path / "train.csv", [("code", "class"), *((c, "yes") for c in codes)])
    model = IB2(shuffle=False).fit(pa.table({"code": codes}), ["yes"] * 30)
    saved = SavedConcept.trained_on(ingest(workspace, train), model, np.arange(30))
    saved = SavedConcept.of(model) if from_python else saved
    file.write(saved, tmp_path / "c.parquet")
    queries = write_csv(tmp_path / "new.csv", [("code", "class"), (asked, "yes")])

    def distances(concept):
        with predicting(
            workspace, concept, [DataSpec(path=queries)], ReadOptions(), explain=True
        ) as batches:
            return pa.concat_tables(batches)["nearest_1_distance"].to_pylist()

    assert distances(file.read(tmp_path / "c.parquet")) == distances(saved)
    described = json.loads(pq.read_metadata(tmp_path / "c.parquet").metadata[KEY])
    assert json.dumps(others[-1]) not in json.dumps(described)
