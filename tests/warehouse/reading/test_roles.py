import numpy as np
import polars as pl
import pytest

from ibl_core.errors import InputError
from iblearn.warehouse.reading.columns import roles

ROWS = 200


def as_csv(**columns):
    return pl.DataFrame(columns).write_csv()


def test_roles_and_their_reasons(read):
    rng = np.random.default_rng(0)
    columns = {
        "n": list(range(1, ROWS + 1)),
        "CustomerID": rng.choice(10**6, ROWS, replace=False).tolist(),
        "card": [str(10**19 + 7 * n) for n in range(ROWS)],
        "who": [f"Person {n}" for n in range(ROWS)],
        "remark": [
            f"A long remark, number {n}, on this very row of the table" for n in range(ROWS)
        ],
        "same": ["x"] * ROWS,
        "nothing": [None] * ROWS,
        "income": rng.choice(10**6, ROWS, replace=False).tolist(),
        "year": list(range(1820, 1820 + ROWS)),
        "ticked": ["t", None] * (ROWS // 2),
    }
    found = read(as_csv(**columns))
    assert found.columns == columns
    assert found.dataset.used == ["income", "year", "ticked"]
    reasons = [
        "row number",
        "identifier",
        "identifier",
        "identifier",
        "free text",
        "constant",
        "empty",
    ]
    assert [a.reason for a in found.dataset.attributes[:7]] == reasons
    assert read(as_csv(**columns), numeric=["n"], nominal=["who"]).dataset.used[:2] == ["n", "who"]


def test_a_giveaway_is_pointed_out(read):
    change, noise = np.random.default_rng(0).normal(size=(2, ROWS))
    label, code = np.where(change > 0, "up", "down"), np.where(change > 0, "u", "d")
    found = read(as_csv(noise=noise, change=change, code=code, label=label))
    assert found.notes.startswith("change, code alone gives the class away")
    assert read(as_csv(noise=noise + change, label=np.sort(label))).notes == ""


@pytest.mark.parametrize(("wrong", "is_named"), [(0.01, True), (0.05, False)])
@pytest.mark.parametrize("share", [0.5, 0.1])
def test_a_column_that_gives_nearly_all_labels_is_pointed_out(read, share, wrong, is_named):
    rng = np.random.default_rng(0)
    score = rng.random(2000)
    label = (score < share) ^ (np.arange(2000) < wrong * 2000)
    found = read(as_csv(score=score, code=np.where(score < share, "u", "d"), label=label))
    assert found.notes.startswith("score, code alone gives") == is_named


def test_the_target_is_never_guessed(read):
    text = "kind,size,{}\na,1.5,x\nb,2.5,y\n"
    assert read(text.format("Label")).dataset.target == "Label"
    for wanted in ("kind", "KIND", 0, -3):
        assert read(text.format("class"), target=wanted).dataset.target == "kind"
    assert read("class,label\na,x\nb,y\n").dataset.target is None
    with pytest.raises(InputError, match=r"Candidates: kind \(2 values\), last \(2 values\)"):
        read(text.format("last")).dataset.labelled()
    with pytest.raises(InputError, match=r"no column 'knd'\. Did you mean 'kind'"):
        read(text.format("last"), target="knd")


@pytest.mark.parametrize(
    ("cells", "task"),
    [
        ([0, 1, 2] * 9, "classification"),
        ([0.5, 1.0] * 9, "classification"),
        (list(range(300)) * 3, "classification"),
        ([n / 7 for n in range(30)], "regression"),
        ([n * n for n in range(30)], "regression"),
    ],
)
def test_classes_or_amounts(column, cells, task):
    assert column(cells, target="x").dataset.task == task
    assert column(cells, target="x", numeric=["x"]).columns["x"] == cells
    assert column(cells, target="x", nominal=["x"]).columns["x"] == list(map(str, cells))


def test_rows_without_a_label_are_counted_and_left_out(read):
    dataset = read("id,a,class\n7,1,x\n8,2,?\n9,3,\n5,4,y\n").dataset
    expected = {"row_id": [0, 3], "a": [1, 4], "class": ["x", "y"]}
    assert (dataset.unlabelled, dataset.classes, dataset.labelled().to_pydict()) == (2, 2, expected)
    assert [batch["row_id"].to_pylist() for batch in dataset.labelled_batches(2)] == [[0], [3]]


def test_large_tables_get_the_same_roles(read, monkeypatch, small_blocks):
    text = as_csv(
        n=range(ROWS),
        who=[f"w{n}" for n in range(ROWS)],
        late=[1] * (ROWS - 1) + [2],
        long=["x" * 9000, None] * (ROWS // 2),
    )
    monkeypatch.setattr(roles, "_EXACTLY_COUNTED_CELLS", 0)
    monkeypatch.setattr(roles, "_COLUMNS_AT_ONCE", 2)
    found = [(a.reason, a.missing) for a in read(text).dataset.attributes]
    assert found == [("row number", 0), ("identifier", 0), ("", 0), ("", ROWS // 2)]


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        ("age", range(1, 31), "numeric"),
        ("salary", range(1000, 1030), "numeric"),
        ("Atomic number", [n * n % 37 for n in range(30)], "numeric"),
        ("obs", range(1, 31), "ignored"),
        ("", [832, 7, 41, 7, 19], "ignored"),
        ("OBJECTID", [n * n for n in range(30)], "ignored"),
        ("geoid", [n * n for n in range(30)], "ignored"),
        ("amount paid", [n * n for n in range(30)], "numeric"),
        ("...1", [1, 4, 7], "ignored"),
        ("Unnamed: 0.1", [0, 1, 0, 1], "ignored"),
        ("", ["Mazda", "Fiat", "Volvo"], "ignored"),
        ("zip", [10001, 94110, 60614] * 3, "nominal"),
        ("store_id", [3, 17, 4] * 3, "nominal"),
        ("Bird ID", [f"T{n % 120}" for n in range(200)], "ignored"),
        ("town", [f"T{n % 120}" for n in range(200)], "nominal"),
    ],
)
def test_measurements_codes_and_indexes(read, name, cells, kind):
    found = read(
        f"{name},b\n" + "".join(f"{cell},{n}.5\n" for n, cell in enumerate(cells)), header=True
    )
    assert found.dataset.attributes[0].kind == kind


def test_incomes_that_stand_first_with_no_header_are_used(read):
    assert read("".join(f"{20_000 + 977 * n},1.5\n" for n in range(30))).kinds["c0"] == "numeric"


def test_whole_numbers_called_class_are_classes(read):
    text = "a,{}\n" + "".join(f"1.5,{n * 70}\n" for n in range(10))
    assert read(text.format("class")).dataset.task == "classification"
    assert read(text.format("price"), target="price").dataset.task == "regression"
