"""`ibl update`, and concepts in experiment files."""

import shutil
from itertools import cycle
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import iblearn
from ibl_core import IB2, IB3, registry
from iblearn.warehouse.concepts import store
from iblearn.warehouse.datasets import reordering

pytestmark = pytest.mark.slow

HEADER = "x,coat,y,class\n"


def made_up(count, seed=0):
    rng = np.random.default_rng(seed)
    labels = rng.integers(3, size=count)
    x, y = rng.normal(labels, 0.7, (2, count))
    coats = rng.choice(["long", "short", ""], count)
    names = np.array(["cat", "dog", "pony"])[labels]
    return [f"{a:.4f},{c},{b:.4f},{k}\n" for a, c, b, k in zip(x, coats, y, names, strict=True)]


ROWS = made_up(600)


def write(name, rows, header=HEADER):
    Path(name).write_text(header + "".join(rows))
    return name


def table(rows):
    frame = pl.read_csv((HEADER + "".join(rows)).encode())
    return frame.drop("class"), frame["class"]


@pytest.fixture
def start(ibl):
    """Start the concept `c` on the first 200 rows, in a.csv."""
    return lambda learner="ib1": ibl(
        "update", "c", write("a.csv", ROWS[:200]), "--learner", learner
    )


@pytest.fixture
def learned(query):
    return lambda: [row["rows_learned"] for row in query("from updates order by version")]


@pytest.mark.parametrize("learner", ["ib1", "ib2", "ib3"])
def test_updates_equal_learning_in_memory(ibl, start, query, learner, monkeypatch):
    start(learner)
    monkeypatch.setattr(reordering, "BATCH_CELLS", 4 * 70)
    ibl("update", "c", write("a.csv", ROWS[:400]))
    ibl("update", "c", write("b.csv", ROWS[400:]))

    model = registry.build(learner).fit(*table(ROWS[:200]))
    updates = query("from updates join concepts using (name, version) order by version")
    assert updates[0]["retained_ids"] == updates[0]["added_ids"] == model.sample_indices_.tolist()
    scores = query("select accuracy from updates where version > 1 order by version")
    for update, score, rows in zip(updates[1:], scores, (ROWS[200:400], ROWS[400:]), strict=True):
        before = set(model.sample_indices_)
        attributes, labels = table(rows)
        predicted = model.predict_then_fit(attributes, labels)
        assert score["accuracy"] == np.mean(predicted == labels.to_numpy())
        assert update["retained_ids"] == model.sample_indices_.tolist()
        assert update["added_ids"] == sorted(set(model.sample_indices_) - before)
        assert update["dropped_ids"] == sorted(before - set(model.sample_indices_))
    assert "of 200 rows" in ibl("concept", "c@1").stdout


def test_ids_from_several_files_join_to_their_rows(ibl, start, query):
    start()
    ibl("update", "c", write("b.csv", ROWS[200:300]))
    ibl("update", "c", write("a.csv", ROWS[:200] + ROWS[300:350]))
    found = query(
        "select id, x from concept_rows join (from data.a union all by name from data.b) "
        "using (dataset_version, row_id) where version = 3 order by id"
    )
    assert [(r["id"], r["x"]) for r in found] == list(enumerate(table(ROWS[:350])[0]["x"]))
    assert query("select dataset from concepts where version = 3") == [{"dataset": None}]


def test_rows_offered_again_are_learned_once(ibl, start, learned):
    start()
    ibl("update", "c", write("b.csv", ROWS[200:300]))
    respelled = [row.replace(",", ";").replace("\n", "\r\n").upper() for row in ROWS[:200]]
    for again in (
        "a.csv",
        "b.csv",
        "a",
        shutil.copy("b.csv", "renamed.csv"),
        write("excel.csv", respelled, HEADER.replace(",", ";")),
        write("older.csv", ROWS[:150]),
        write("no-rows-yet.csv", []),
        write("just-made.csv", [], ""),
        write("middle.csv", ROWS[20:60]),
        write("joined.csv", ROWS[200:300] + ROWS[:200]),
    ):
        assert "c@2 is up to date" in ibl("update", "c", again).stdout
    ibl("update", "c", write("all.csv", ROWS[:310]))
    ibl("update", "c", write("window.csv", ROWS[280:330]))
    ibl("update", "c", write("window.csv", ROWS[400:430]))
    assert learned() == [200, 100, 10, 20, 30]


def test_rows_that_repeat_are_still_rows(ibl, start, learned):
    start()
    ibl("update", "c", write("a.csv", ROWS[:200] * 2))
    ibl("update", "c", write("b.csv", [ROWS[7], ROWS[7], *ROWS[300:320], ROWS[3]]))
    ibl("update", "c", write("one.csv", [ROWS[9]]))
    ibl("update", "c", "one.csv")
    assert learned() == [200, 200, 23, 1]


def test_files_of_few_distinct_rows_are_not_taken_for_each_other(ibl, learned):
    for seed, rows in enumerate([500, 500, 20, 3, 2000]):
        ibl("generate", "led", "--rows", rows, "--seed", seed, "--out", "today.csv")
        ibl("update", "c", "today.csv", "--learner", "ib2")
    lines = Path("today.csv").read_text().splitlines(keepends=True)
    Path("copy.csv").write_text("".join(lines[:1] + lines[2:900] + lines[901:]))
    assert "edited" in ibl("update", "c", "copy.csv", succeeds=False).stderr
    assert learned() == [500, 500, 20, 3, 2000]


def relabelled(row):
    return row.rpartition(",")[0] + (",cat\n" if row.endswith("dog\n") else ",dog\n")


EDITS = {
    "first label": lambda rows: [relabelled(rows[0]), *rows[1:]],
    "last label": lambda rows: [*rows[:-1], relabelled(rows[-1])],
    "all labels": lambda rows: list(map(relabelled, rows)),
    "a value": lambda rows: [*rows[:50], "9" + rows[50].lstrip("-"), *rows[51:]],
    "and sorted": lambda rows: sorted([relabelled(rows[0]), *rows[1:]]),
}


@pytest.mark.parametrize("repeated", [[], ROWS[300:303] * 2], ids=["distinct", "repeating"])
def test_edits_without_a_key_stop_until_the_user_decides(ibl, learned, query, repeated):
    rows = ROWS[:90] + repeated + ROWS[90 : 200 - len(repeated)]
    ibl("update", "c", write("a.csv", rows), "--learner", "ib1")
    for name, edit in zip(cycle(["a.csv", "copy.csv"]), EDITS.values()):
        write(name, edit(rows) + ROWS[200:210])
        assert "--key" in ibl("update", "c", name, succeeds=False).stderr
    write("a.csv", [row.replace(".", ".0", 1) for row in rows] + ROWS[200:210])
    assert "--key" in ibl("update", "c", "a.csv", succeeds=False).stderr
    assert len(query("from datasets")) == 1
    ibl("update", "c", "a.csv", "--as-new")
    ibl("update", "c", "a.csv", "--afresh")
    assert learned() == [200, 210, 210]
    assert [c["rows_seen"] for c in query("from concepts order by version")] == [200, 410, 210]


def test_where_no_rows_repeat_their_values_are_their_key(ibl, start, learned):
    start()
    unlabelled = ROWS[203].rpartition(",")[0] + ",\n"
    for rows in (
        sorted(ROWS[:200]),
        ROWS[:50] + ROWS[51:201],
        sorted([*ROWS[:203], unlabelled]),
        ROWS[:204],
    ):
        ibl("update", "c", write("a.csv", rows))
    assert learned() == [200, 1, 2, 1]


def test_where_rows_repeat_learned_files_and_runs_are_known(ibl, learned):
    a, b = ROWS[:100] + ROWS[:3] + ROWS[100:150], ROWS[200:260]
    ibl("update", "c", write("a.csv", a), write("b.csv", b), "--learner", "ib1")
    for name, rows in {"a": sorted(a), "joined": b + a, "stretch": a[20:120]}.items():
        assert "up to date" in ibl("update", "c", write(f"{name}.csv", rows)).stdout
    ibl("update", "c", write("a.csv", a + ROWS[:2]))
    ibl("update", "c", write("window.csv", b[30:] + ROWS[300:305]))
    for rows in (sorted(a + ROWS[400:600]), a + ROWS[1:2] + ROWS[400:402]):
        assert "--key" in ibl("update", "c", write("a.csv", rows), succeeds=False).stderr
    assert learned() == [213, 2, 5]


def test_sorted_daily_files_of_familiar_rows_are_all_learned(ibl, learned):
    rng = np.random.default_rng(0)
    for day in range(12):
        cells = rng.integers(4, size=(150, 3))
        rows = sorted(f"{x},c{coat},{y},{'ab'[x > y]}\n" for x, coat, y in cells.tolist())
        ibl("update", "c", write(f"{day}.csv", rows), "--learner", "ib2")
    assert learned() == [150] * 12


def test_days_that_share_their_hours_and_idle_columns_are_all_learned(ibl, learned):
    for day in range(3):
        idle = f"{min(day, 1)}," * 5
        rows = [f"{hour},{idle}{row}" for hour, row in enumerate(ROWS[24 * day : 24 * day + 24])]
        ibl("update", "c", write("today.csv", rows, "hour,a,b,c,d,e," + HEADER), "--learner", "ib1")
    assert learned() == [24] * 3


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_many_files_are_read_as_one_and_known_singly(ibl, query, learned, suffix):
    for day in range(30):
        name = write(f"day{day:02}.csv", ROWS[20 * day : 20 * day + 20])
        pl.read_csv(name).write_parquet(Path(name).with_suffix(".parquet"))
    ibl("update", "c", f"day*.{suffix}", "--learner", "ib2")
    assert [len(d["sources"]) for d in query("from datasets order by rows")] == [1, 29]
    assert "up to date" in ibl("update", "c", f"day17.{suffix}").stdout
    (concept,) = query("from concepts")
    assert concept["retained_ids"] == IB2().fit(*table(ROWS)).sample_indices_.tolist()
    assert learned() == [600]


def test_a_fault_among_many_files_names_its_file(ibl, learned):
    for day in range(24):
        write(f"day{day:02}.csv", ROWS[20 * day : 20 * day + 20] + ["1,2\n"] * (day == 19))
    assert "line 22 of day19.csv" in ibl("update", "c", "day*.csv", "--learner", "ib1").stderr
    assert learned() == [480]


def test_a_changed_schema_is_refused(ibl, start, learned):
    start()
    new = ROWS[200:230]
    wider = write("wider.csv", [f"{n % 3},{row}" for n, row in enumerate(new)], "z," + HEADER)
    words = ["tall," + row.partition(",")[2] for row in new[:8]]
    recoded = [r.replace("cat", "1").replace("dog", "2").replace("pony", "3") for r in new]
    for arguments, cause in [
        ([wider], "never had: z"),
        ([write("less.csv", [r.partition(",")[2] for r in new], HEADER[2:])], "lacks columns"),
        ([write("words.csv", words)], "should be numeric"),
        ([write("a.csv", ROWS[:200] + words)], "most of the new rows"),
        ([write("recoded.csv", recoded)], "--label"),
        ([wider, "--target", "coat"], "the target is 'class'"),
        ([wider, "--learner", "ib2"], "is of ib1"),
    ]:
        assert cause in ibl("update", "c", *arguments, succeeds=False).stderr
    ibl("update", "c", wider, "--ignore", "z")
    foxes = write(
        "foxes.csv", ["1," + r.rpartition(",")[0] + ",fox\n" for r in ROWS[300:320]], "z," + HEADER
    )
    assert "New classes: fox" in ibl("update", "c", foxes).stderr
    assert learned() == [200, 30, 20]


@pytest.mark.parametrize("together", [False, True])
def test_columns_are_used_once_they_vary_as_in_one_file_of_all_rows(ibl, together):
    header = "fee;note;count;site;same;" + HEADER.replace(",", ";")
    early = ["0,5 €;;0;north;7;" + row.replace(",", ";").replace(".", ",") for row in ROWS[:80]]
    late = [
        f"{n % 9},25 €;{'ab'[n % 2]};{n % 4};south;7;" + row.replace(",", ";").replace(".", ",")
        for n, row in enumerate(ROWS[80:120])
    ]
    days = [
        write(f"{n}.csv", rows, header) for n, rows in enumerate([early[:40], early[40:], late])
    ]
    for files in [days] if together else [[day] for day in days]:
        said = ibl("update", "daily", *files, "--learner", "ib2").stderr
    assert "started to vary: fee, note, count, site." in said
    ibl("update", "whole", write("all.csv", early + late, header), "--learner", "ib2")
    daily, whole = (iblearn.load(name).concept_ for name in ("daily", "whole"))
    assert daily.schema.names == whole.schema.names
    np.testing.assert_array_equal(daily.stored.values, whole.stored.values)
    assert "up to date" in ibl("update", "daily", "all.csv").stdout


def test_a_half_written_line_waits(ibl, learned, query):
    whole = (HEADER + "".join(ROWS[:102])).encode()
    first_cut = len(HEADER + "".join(ROWS[:100])) + 1
    for cut in [*range(first_cut, len(whole), 3), len(whole) - 1, len(whole)]:
        Path("a.csv").write_bytes(whole[:cut])
        ibl("update", "c", "a.csv", "--learner", "ib1")
    assert learned() == [100, 1, 1]
    (latest,) = query("select parquet from concepts where version = 3")
    assert list(iblearn.load(latest["parquet"]).classes_) == ["cat", "dog", "pony"]


def test_a_number_cut_short_is_not_learned_and_wedges_nothing(ibl, learned):
    rows = [f"{'ab'[n % 2]},{n * 37.25}\n" for n in range(41)]
    write("a.csv", [*rows[:40], rows[40][:4]], "class,x\n")
    assert "half written" in ibl("update", "c", "a.csv", "--learner", "ib1").stderr
    ibl("condense", "a.csv", "--learner", "ib1", "--name", "early", "--trials", 2)
    write("a.csv", [*rows, "b,0.5\n"], "class,x\n")
    ibl("update", "c", "a.csv")
    assert "1 learned row(s) have changed" in ibl("update", "early", "a.csv").stderr
    assert sorted(learned()) == [1, 2, 40]


def test_files_sorted_by_class_lose_no_accuracy(ibl, query, monkeypatch):
    rows = sorted(made_up(1500), key=lambda row: row.rpartition(",")[2])
    write("sorted.csv", rows)
    for label in ("cat", "dog", "pony"):
        write(f"only-{label}.csv", [row for row in rows if label in row])
    monkeypatch.setattr(reordering, "BATCH_CELLS", 4 * 200)
    ibl("update", "piles", "sorted.csv", "--learner", "ib3")
    ibl("update", "files", "only-*.csv", "--learner", "ib3")
    ibl("update", "later", write("few.csv", ROWS[-20:]), "--learner", "ib3")
    ibl("update", "later", "sorted.csv")
    ibl("update", "unshuffled", "sorted.csv", "--learner", "ib3", "--keep-order")
    attributes, labels = table(made_up(2000, seed=1))
    scores = {
        row["name"]: iblearn.load(row["parquet"]).score(attributes, labels)
        for row in query("from concepts where rows_seen >= 1500")
    }
    best = IB3().fit(*table(rows)).score(attributes, labels)
    assert scores.pop("unshuffled") < best - 0.04 < min(scores.values())
    assert len(scores) == 3


def test_condensed_and_trial_concepts_go_on(ibl, query):
    write("a.csv", ROWS[:200])
    ibl("condense", "a.csv", "--learner", "ib3", "--name", "c", "--trials", 2)
    ibl("condense", "a.csv", "--learner", "cnn", "--name", "fixed", "--trials", 2)
    (trial,) = query("from trials where learner = 'ib1' limit 1")
    write("a.csv", ROWS[:250])
    assert "These can: ib1, ib2, ib3" in ibl("update", "fixed", "a.csv", succeeds=False).stderr
    assert "learned 50 new" in ibl("update", "c", "a.csv").stdout
    ibl("update", trial["trial_id"], write("b.csv", ROWS[300:310]), "--name", "t")
    assert f"learned {250 - trial['n_train']} new" in ibl("update", "t", "a.csv").stdout
    assert "up to date" in ibl("update", trial["trial_id"], "a.csv", "--name", "t").stdout
    (latest,) = query("from concepts where name = 't' and version = 2")
    assert latest["retained_ids"] == list(range(260))
    assert "--name" in ibl("update", "c@1", "a.csv", succeeds=False).stderr
    assert "another concept" in ibl("update", "c@1", "a.csv", "--name", "t", succeeds=False).stderr
    assert "no concept 'tt'" in ibl("update", "tt", "a.csv", succeeds=False).stderr

    ibl("concept", "c", "--out", "moved.parquet")
    there = ("update", "moved.parquet", "b.csv", "--workspace", "there")
    assert "--as-new" in ibl(*there, succeeds=False).stderr
    ibl(*there, "--as-new")
    assert "up to date" in ibl(*there).stdout


def test_a_concept_from_python_goes_on(ibl, query):
    rng = np.random.default_rng(0)
    values, labels = rng.random((90, 2)).round(5), rng.choice([2, 10, 33], 90)
    model = IB2().fit(values[:60], labels[:60])
    iblearn.save(model, "model.parquet")
    rows = [f"{a},{b},{label}\n" for (a, b), label in zip(values[60:], labels[60:], strict=True)]
    ibl("update", "model.parquet", write("new.csv", rows, "c0,c1,class\n"))
    model.partial_fit(values[60:], labels[60:])
    assert query("select retained_ids as i from concepts")[0]["i"] == model.sample_indices_.tolist()


def test_a_failing_concept_does_not_stop_an_experiment(ibl, query, learned):
    tables = [f"[[concepts]]\nname = '{name}'\npath = '{name}.csv'\n" for name in ("gone", "a")]
    Path("study.toml").write_text("".join(tables) + "params = { z_accept = 1.0 }\n")
    for rows in (100, 100, 130):
        write("a.csv", ROWS[:rows])
        assert "concept gone" in ibl("run", "study.toml", "--direct", succeeds=False).stderr
    assert learned() == [100, 30]
    assert query("select distinct params ->> 'z_accept' as z from concepts") == [{"z": "1.0"}]


def test_updates_at_once_lose_no_rows_and_learn_none_twice(ibl, ibl_process, query):
    names = [write("a.csv", ROWS[:200]), write("b.csv", ROWS[200:500]), "b.csv"]
    running = [ibl_process("update", "c", name, "--learner", "ib1") for name in names]
    for process in running:
        _, err = process.communicate(timeout=120)
        assert process.returncode == 0, err
    assert sorted(row["rows_learned"] for row in query("from updates")) == [200, 300]
    (latest,) = query("from concepts where version = 2")
    assert sorted(pl.read_parquet(latest["parquet"])["x"]) == sorted(table(ROWS[:500])[0]["x"])


def test_an_update_that_is_overtaken_goes_on_from_the_winner(ibl, start, learned, monkeypatch):
    start()
    add = store.add

    def overtaken(*arguments, **options):
        monkeypatch.setattr(store, "add", add)
        ibl("update", "c", write("b.csv", ROWS[200:300]))
        return add(*arguments, **options)

    monkeypatch.setattr(store, "add", overtaken)
    ibl("update", "c", write("more.csv", ROWS[200:350]))
    assert learned() == [200, 100, 50]


def test_a_killed_update_leaves_nothing_partial(
    ibl, start, ibl_process, learned, wait_for, workspace
):
    start()
    write("b.csv", ROWS[200:])
    for stage in ("dataset/rows.parquet", "version"):
        process = ibl_process("update", "c", "b.csv")
        wait_for(
            lambda: process.poll() is not None or has(workspace.root, f".ibl-scratch-*/{stage}"),  # noqa: B023
            pause=0.001,
        )
        process.kill()
        process.wait()
        assert learned() in ([200], [200, 400])
    ibl("update", "c", "b.csv")
    assert learned() == [200, 400]
    assert not has(workspace.root, ".ibl-scratch-*")


def has(folder, pattern):
    try:
        return any(folder.glob(pattern))
    except FileNotFoundError:  # A scratch folder went while it was searched.
        return False
