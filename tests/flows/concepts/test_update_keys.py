"""`ibl update` on rows that have a key."""

from datetime import date
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow.parquet as pq
import pytest

import iblearn
from iblearn.warehouse.concepts import store
from iblearn.warehouse.datasets import store as dataset_store

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def customers(count, first=1, seed=0):
    rng = np.random.default_rng([seed, first])
    x, y = rng.random((2, count)).round(5)
    ids = [f"K{number:05}z" for number in range(first, first + count)]
    return pl.DataFrame({"customer_id": ids, "x": x, "y": y, "class": np.where(x > y, "a", "b")})


def numbered(rows):
    return rows.drop("customer_id").with_row_index("id", 1)


def edited(rows, at, column, value):
    rows = rows.clone()
    rows[at, column] = value
    return rows


def update(rows, file="a.csv", concept="c", learner="ib1", **options):
    rows.write_csv(file)
    return iblearn.update(concept, file, learner=learner, **options)


def said(result):
    return " ".join(result.news())


def held(concept="c"):
    """The rows of an IB1 concept, which stores all that it has learned."""
    (path,) = iblearn.sql(
        f"select arg_max(parquet, version) from concepts where name = '{concept}'"
    ).row(0)
    return values(pl.read_parquet(path))


def values(rows):
    return sorted(rows.select("x", "y", "class").drop_nulls().rows())


def test_sorted_rows_are_known_and_familiar_customers_are_new():
    rows = customers(60).with_columns(pl.col("x", "y").round())
    assert "matched by customer_id" in said(update(rows))
    assert update(rows.sort("x")).concept == "c@1"
    assert update(rows.with_columns(pl.col("customer_id") + "2")).rows_learned == 60
    assert held() == values(pl.concat([rows, rows]))


@pytest.mark.parametrize("form", [pl.DataFrame.clone, numbered])
def test_a_corrected_label_rebuilds_the_concept_as_from_the_corrected_file(form):
    rows = form(customers(120))
    update(rows[:100], learner="ib3")
    fixed = edited(rows, 7, "class", "b" if rows[7, "class"] == "a" else "a")
    result = update(fixed, learner="ib3")
    assert "1 learned row(s) have changed. The concept was rebuilt" in said(result)
    assert result.rows_learned == 20
    update(fixed, concept="whole", learner="ib3")
    ours, theirs = (iblearn.load(name).concept_ for name in ("c", "whole"))
    np.testing.assert_array_equal(ours.stored.values, theirs.stored.values)
    assert ours.rows_seen == 120


def test_random_nights_end_with_the_latest_row_of_each_key(workspace):
    rng, latest, pool = np.random.default_rng(1), {}, customers(80)
    for night in range(8):
        chosen = rng.permutation(20 + 8 * night)[:25]
        rows = pool = edited(pool, int(chosen[0]), "x", night + 2.0)
        rows = edited(rows[chosen], 1, "class", None)
        latest |= {row["customer_id"]: row for row in rows.to_dicts()}
        update(rows, f"{night % 3}.csv", key="customer_id")
        assert held() == values(pl.DataFrame(list(latest.values())))
        if night == 4:
            store.index_file(workspace, "c").write_bytes(b"damaged")
    tables = " union all by name ".join(f'from data."{name}"' for name in range(3))
    found = iblearn.sql(
        f"select x, y, class from concept_rows join ({tables}) using (dataset_version, row_id) "
        "where version = 8 and retained"
    )
    assert values(found) == held()


def test_the_last_file_has_the_last_word_and_a_restored_file_counts():
    rows = customers(40)
    update(rows[:30])
    fixed = edited(rows, 3, "x", 5.0)
    update(fixed[3:4], "b.csv")
    assert iblearn.update("c", "a.csv").concept == "c@2"
    rows.write_csv("a.csv")
    assert "rebuilt" not in said(iblearn.update("c", ["a.csv", "b.csv"]))
    assert held() == values(fixed)
    update(edited(rows, 9, "x", 6.0))
    update(rows)
    assert held() == values(rows)


def test_a_row_that_gains_its_label_is_learned_without_a_rebuild():
    rows = customers(30)
    assert update(edited(rows, 4, "class", None)).rows_learned == 29
    result = update(rows[4:5], "b.csv")
    assert (result.rows_learned, "rebuilt" in said(result), held()) == (1, False, values(rows))


def test_a_key_that_repeats_in_a_file_counts_last_only_if_it_was_named():
    rows = customers(30)
    update(rows)
    log = pl.concat([rows, edited(rows, 5, "x", 5.0)[5:6]])
    with pytest.raises(iblearn.InputError, match=r"row_id 5 and 30 .* `key='customer_id'`"):
        update(log)
    assert "a later one has the same customer_id" in said(update(log, key="customer_id"))
    assert update(pl.concat([log, customers(2, 31)])).rows_learned == 2
    assert held() == values(pl.concat([rows[:5], log[6:], customers(2, 31)]))


def test_a_missing_key_stops():
    update(customers(30))
    later = customers(5, 31)
    for rows, count in ((edited(later, 2, "customer_id", None), 1), (later[:, 1:], 5)):
        with pytest.raises(
            iblearn.InputError, match=rf"{count} row\(s\) of b.csv have no customer_id"
        ):
            update(rows, "b.csv")
    assert update(later[:, 1:], "b.csv", key="none").rows_learned == 5
    for key, message in (("custmer_id", "Did you mean"), ("class", "both the target")):
        with pytest.raises(iblearn.InputError, match=message):
            update(later, key=key)


def test_a_row_number_that_starts_again_replaces_no_row():
    days = [numbered(customers(30, seed=day)) for day in range(3)]
    notes = [said(update(day, "today.csv")) for day in days]
    assert "id starts again" in notes[1]
    assert held() == values(pl.concat(days))


def test_an_identifier_in_doubt_stops():
    rows = customers(40)
    update(numbered(rows))
    update(rows, concept="text")
    for concept, later in (
        ("c", numbered(rows.with_columns(pl.col("x") + 1))),
        ("c", numbered(pl.concat([rows[:30], rows[31:]]))),
        ("text", customers(40, seed=1)),
    ):
        with pytest.raises(iblearn.InputError, match="may not identify a row"):
            update(later, "b.csv", concept)
    assert update(customers(40, seed=1), "b.csv", "text", as_new=True).rows_learned == 40
    assert len(held("text")) == 80


def test_a_key_of_two_columns_from_the_command_line_and_an_experiment(ibl):
    days = [numbered(customers(20, seed=n)).with_columns(day=date(2026, 1, n)) for n in (1, 2)]
    days[0].write_csv("1.csv")
    ibl("update", "c", "1.csv", "--learner", "ib1", "--key", "day,id")
    days[1].write_csv("2.csv")
    Path("e.toml").write_text("[[concepts]]\nname = 'c'\npath = '*.csv'\nkey = ['id', 'day']\n")
    ibl("run", "e.toml", "--direct")
    assert iblearn.update("c", pl.concat(days).reverse()).concept == "c@2"
    assert held() == values(pl.concat(days))


def test_a_key_is_the_same_in_any_type_and_labels_keep_theirs():
    rows = customers(40).select("x", "y", (pl.col("class") == "a").alias("class"))
    ref = pl.Series("ref", np.arange(40) * 7 + 3)
    iblearn.update("c", rows[:30].with_columns(ref[:30]), learner="ib1", key="ref")
    for same in (ref.cast(float), ref.cast(str).str.zfill(6)):
        assert iblearn.update("c", rows.with_columns(same)[:30].reverse()).concept == "c@1"
    rows = edited(rows.with_columns(ref.cast(str)), 39, "ref", "A-1")
    assert iblearn.update("c", edited(rows, 2, "x", 5.0)).rows_learned == 10
    model = iblearn.load("c")
    assert model.concept_.schema.names == ["x", "y"]
    assert [(type(label), label) for label in model.classes_.tolist()] == [
        (bool, False),
        (bool, True),
    ]


def test_a_key_that_is_named_later_drops_the_rows_learned_twice():
    rows = customers(30)
    update(rows, key="none")
    fixed = edited(rows, 3, "x", 5.0)
    update(fixed, as_new=True)
    assert len(held()) == 31
    update(fixed, key="customer_id")
    assert held() == values(fixed)


def test_condensed_and_trial_concepts_are_rebuilt_without_their_test_rows():
    rows = customers(50)
    rows.write_csv("a.csv")
    iblearn.condense("a.csv", learner="ib1", name="c", trials=2)
    trial, trained = iblearn.sql(
        "select trial_id, retained_ids from trials where learner = 'ib1'"
    ).row(0)
    fixed = edited(rows, trained[-1], "x", 5.0)
    fixed[trained[-1:]].write_csv("fix.csv")
    iblearn.update("c", "fix.csv")
    iblearn.update(trial, "fix.csv", name="t")
    assert (held(), held("t")) == (values(fixed), values(fixed[trained]))
    assert update(fixed, concept="t").rows_learned == 50 - len(trained)


def test_the_concept_file_holds_no_key(workspace):
    update(customers(90)[:60], learner="ib2")
    update(customers(90).reverse(), learner="ib2")
    path = store.find(workspace, "c").parquet
    assert "K000" not in str(pq.read_metadata(path).metadata) + str(pq.read_table(path).to_pydict())


@pytest.mark.parametrize("grows", [False, True])
def test_a_night_opens_no_more_data_sets_after_many_nights(monkeypatch, grows):
    opened, read, rows = [], dataset_store._read, customers(100)
    monkeypatch.setattr(dataset_store, "_read", lambda path: opened.append(path) or read(path))
    counts = []
    for end in range(20, 101, 20):
        opened.clear()
        rows[0 if grows else end - 20 : end].write_csv("a.csv" if grows else f"{end:03}.csv")
        assert iblearn.update("c", "*.csv", learner="ib2").rows_learned == 20
        counts.append(len(opened))
    assert len(set(counts[1:])) == 1
