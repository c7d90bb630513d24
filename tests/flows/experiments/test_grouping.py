import json

import numpy as np
import polars as pl
import pytest

import iblearn
from ibl_core.errors import InputError
from ibl_core.evaluation.splits import SplitKeys
from iblearn.flows.experiments import spec, trials
from iblearn.flows.experiments.grouping import grouped
from iblearn.flows.experiments.inner_splits import inner_splits
from iblearn.warehouse import datasets
from iblearn.warehouse.datasets import labelled_rows
from iblearn.warehouse.datasets.labelled_rows import LabelledRows

CUSTOMER = np.repeat(np.arange(60), 5)
MONTH = np.tile(np.arange(1, 6), 60)
ROW = np.arange(300)


def table(noise=0.001, **columns):
    """Five rows of each customer, whose label is a coin's flip."""
    rng = np.random.default_rng(0)
    values = rng.random((60, 3))[CUSTOMER] + noise * rng.random((300, 3))
    label = rng.choice(["yes", "no"], 60)[CUSTOMER]
    return pl.DataFrame({**columns, **dict(zip("abc", values.T, strict=True)), "label": label})


@pytest.fixture
def decide(workspace):
    def decided(frame, **asked):
        iblearn.ingest(frame, name="rows", target="label", workspace=workspace.root)
        return grouped(LabelledRows.of(datasets.find(workspace, "rows")), spec.Grouping(**asked))

    return decided


@pytest.fixture
def run(workspace):
    def ran(frame, **options):
        options = {"target": "label", "learners": "ib1", "trials": 4} | options
        return iblearn.run(frame, workspace=workspace.root, **options)

    return ran


@pytest.mark.parametrize(
    ("columns", "group", "count"),
    [
        ({"customer_id": CUSTOMER}, ("customer_id",), 60),
        ({"Customer": [f"C{c}" for c in CUSTOMER]}, ("Customer",), 60),
        ({"accountNumber": CUSTOMER + 5000}, ("accountNumber",), 60),
        ({"user_id": [None if c < 10 else int(c) for c in CUSTOMER]}, ("user_id",), 100),
        ({"store_id": ROW % 12, "zip": 10_000 + ROW % 40, "paid": ROW % 30}, (), None),
        ({"id": ROW, "week number": ROW % 52}, (), None),
        ({"customer_id": CUSTOMER, "order_id": ROW * 2 // 5}, ("order_id", "customer_id"), 60),
        ({"product_id": ROW % 23, "customer_id": CUSTOMER}, ("customer_id",), 60),
    ],
)
def test_an_identifier_that_repeats_is_the_group(decide, columns, group, count):
    found = decide(table(**columns))
    assert (found.keys, found.rows.n_groups) == (SplitKeys(group), count)
    assert not set(group) & set(found.rows.attributes.column_names)
    assert any("`group='product_id'`" in n for n in found.notes) == ("product_id" in columns)


def test_copies_are_groups_only_among_measurements(decide, monkeypatch):
    copies = table(noise=0, id=ROW)
    held = decide(copies)
    assert held.keys == SplitKeys(copies=True)
    assert held.rows.groups.tolist() == CUSTOMER.tolist()
    assert decide(copies, group=False).keys == SplitKeys()
    assert decide(copies.with_columns((pl.col("a", "b", "c") * 9).round())).keys == SplitKeys()
    gaps = table(a_kind=ROW % 2).with_columns(
        pl.when(pl.Series(ROW > 40)).then(pl.col("a", "b", "c"))
    )
    assert decide(gaps).keys == SplitKeys()
    monkeypatch.setattr(labelled_rows, "MOST_CELLS_HELD", 0)
    on_disk = decide(table(noise=0, order_id=ROW * 2 // 5)).rows
    assert on_disk.groups.tolist() == CUSTOMER.tolist()
    assert on_disk.attributes.column_names == ["a", "b", "c"]


@pytest.mark.slow
@pytest.mark.parametrize("frame", [table(noise=0), table(customer_id=CUSTOMER)])
def test_coin_flips_score_as_chance_and_the_interval_counts_groups(run, frame):
    (honest,), (leaky,) = (run(frame, group=g).summary.to_dicts() for g in (None, False))
    assert honest["accuracy"] < 0.7 < 0.95 < leaky["accuracy"]
    assert leaky["protocol"] == '{"kind": "random", "train": 210, "test": 90}'


@pytest.mark.slow
def test_a_perfect_score_is_as_certain_as_the_groups_are_many(run):
    frame = table(customer_id=CUSTOMER).with_columns(kind=pl.col("label") + "!")
    (row,) = run(frame, folds=4, nominal="kind").summary.to_dicts()
    assert row["accuracy"] == 1
    assert row["accuracy_low"] == pytest.approx(60 / (60 + 1.96**2), abs=1e-4)


@pytest.mark.slow
def test_the_commands_say_how_they_split_and_concepts_leave_the_group_out(ibl, query, tmp_path):
    dates = [f"2024-0{month}-01" for month in MONTH]
    table(customer_id=CUSTOMER, billed=dates).write_csv(tmp_path / "t.csv")
    said = ibl("run", "t.csv", "--target", "label", "--learner", "ib1", "--curve", "--direct")
    said = " ".join(said.stderr.split())
    assert "same customer_id on one side: 60 groups" in said
    assert "--no-group" in said
    assert "--time billed" in said
    trial = query("from trials")[0]
    assert (trial["n_groups"], trial["n_test_groups"]) == (60, 18)
    ibl("predict", trial["trial_id"], "t.csv")

    done = ibl("condense", "t", "--learner", "ib2", "--trials", 2, "--name", "c", "--json")
    result = json.loads(done.stdout)
    assert result["evaluation"]["full"]["accuracy"]["mean"] < 0.9
    assert "customer_id" not in result["weights"]
    table(noise=0.002, customer_id=CUSTOMER + 99, billed=dates).write_csv(tmp_path / "new.csv")
    ibl("predict", "c", "new.csv")
    ibl("update", "c", "new.csv")

    ibl("condense", "t", "--time", "billed", "--trials", 2)
    sizes = query("select distinct n_train from trials where protocol like '%forward%' order by 1")
    assert [row["n_train"] for row in sizes] == [180, 240]
    assert "not both" in ibl("run", "t", "--group", "a", "--no-group", succeeds=False).stderr


@pytest.mark.slow
def test_in_time_order_each_period_is_tested_once_on_earlier_rows(run, workspace):
    frame = table(customer_id=CUSTOMER, month=[f"2024-0{m}" for m in 6 - MONTH])
    run(frame, time="month", trials=50)
    rows = iblearn.sql("from trials order by repetition", workspace=workspace.root).to_dicts()
    assert len(rows) == 4
    for period, row in enumerate(rows, 2):
        fitted = trials.fit(workspace, trials.Trial.of(row))
        assert set(6 - MONTH[fitted.test.row_ids]) == {period}
        assert set(6 - MONTH[fitted.train.row_ids]) == set(range(1, period))


def test_inner_splits_keep_to_groups_and_time(decide):
    frame = table(customer_id=CUSTOMER, month=MONTH)
    train = decide(frame).rows.take(np.flatnonzero(CUSTOMER % 20 == 3))
    sides = inner_splits(train, 5, seed=0)
    assert len(sides) == 3
    assert all(not set(CUSTOMER[a.row_ids]) & set(CUSTOMER[b.row_ids]) for a, b in sides)

    assert (np.diff(decide(frame, time="row_id").rows.times) > 0).all()
    timed = decide(frame, time="month").rows
    sides = inner_splits(timed, 3, seed=0, count=2)
    months = [(MONTH[a.row_ids].max(), set(MONTH[b.row_ids])) for a, b in sides]
    assert months == [(3, {4}), (4, {5})]
    assert len(inner_splits(timed.take(np.flatnonzero(MONTH == 1)), 3, seed=0)) == 3


@pytest.mark.slow
def test_a_test_file_that_shares_rows_is_pointed_out(run):
    frame = table(customer_id=CUSTOMER)
    (data,) = run(frame[:200], test=frame[193:], trials=1).outcome.data
    assert [note.split(",")[0] for note in data.notes] == [
        "7 of the 107 test rows have a customer_id that training has too",
        "7 of the 107 test rows are copies of training rows",
    ]
    assert run(frame[:200], test=frame[200:], trials=1).outcome.data[0].notes == ()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"group": "stor"}, "Did you mean 'store'"),
        ({"group": "label"}, "is the target"),
        ({"group": True}, "name or position"),
        ({"group": "store", "folds": 4}, "more than its 3 group"),
        ({"time": "store"}, "order in time is not known"),
        ({"time": "month", "folds": 5}, "need 6 distinct times"),
        ({"time": "month", "group": "store"}, "no store that is new"),
    ],
)
def test_splits_that_cannot_be_made_are_refused(run, options, message):
    with pytest.raises(InputError, match=message):
        run(table(month=MONTH, store=np.array(["n", "s", "w"])[ROW % 3]), **options)


def test_a_data_sets_protocol_takes_what_it_lacks_from_the_experiments():
    general = spec.ProtocolSpec(train=0.8, group="customer")
    assert spec.ProtocolSpec(folds=3).over(general) == spec.ProtocolSpec(folds=3, group="customer")
    assert spec.ProtocolSpec(group=False).over(general) == spec.ProtocolSpec(train=0.8, group=False)
    assert spec.ProtocolSpec(time=0).over(general) == spec.ProtocolSpec(time="0", group="customer")


def test_the_paper_is_split_row_by_row():
    paper = spec.load(spec.bundled()["paper"])
    assert all(data.protocol.over(paper.protocol).group is False for data in paper.datasets)
