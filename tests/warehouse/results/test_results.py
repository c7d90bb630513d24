"""Recording trials, and reading them with a plain DuckDB client."""

import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import duckdb
import pytest

from iblearn.warehouse.results import catalog, views
from iblearn.warehouse.results.recording import record_run
from iblearn.warehouse.results.schemas import trial_table


def record(workspace, *ids):
    with record_run(workspace, "test") as run:
        run.add(trial_table({"trial_id": str(id_)} for id_ in ids))
    return run.new_trials


@pytest.fixture
def shades(tmp_path):
    path = tmp_path / "shades.csv"
    path.write_text("x,class\n" + "".join(f"{n}.5,{('dark', 'light')[n > 9]}\n" for n in range(20)))
    return path


@pytest.mark.parametrize("folder", ["plain", "it's [a] *b?/k=v/é"])
def test_a_stock_client_joins_retained_to_each_versions_rows(ibl, shades, tmp_path, folder):
    run = ("run", shades, "--trials", 2, "--direct", "--workspace", folder)
    ibl(*run)
    shades.write_text(shades.read_text().replace(".5,", ".25,"))
    ibl(*run)
    with duckdb.connect(tmp_path / folder / "results.duckdb", read_only=True) as client:
        joined = client.sql(
            "select x - row_id, count(*) from retained join data.shades "
            "using (dataset_version, row_id) where learner = 'ib1' group by all order by all"
        )
        assert joined.fetchall() == [(0.25, 28), (0.5, 28)]
        stored = trial_table([]).drop_columns(["labels", "predictions"])
        assert client.sql("from trials").columns == stored.column_names


def test_a_moved_workspace_is_repaired_and_keeps_the_users_tables(ibl, shades, workspace, tmp_path):
    ibl("run", shades, "--trials", 1, "--direct")
    with duckdb.connect(workspace.database) as client:
        client.execute("create table mine as select 42")
    shutil.move(workspace.root, tmp_path / "moved")
    ibl("sql", "select 1", "--workspace", "moved")
    with duckdb.connect(tmp_path / "moved/results.duckdb") as client:
        counts = "select (from mine), (select count(*) from trials), count(*) from data.shades"
        assert client.sql(counts).fetchall() == [(42, 3, 20)]


@pytest.mark.parametrize("read_only", [True, False])
def test_an_open_client_blocks_nothing_and_sees_new_trials(ibl, shades, workspace, read_only):
    catalog.prepare(workspace)
    client = (
        f"import duckdb, sys; db = duckdb.connect(sys.argv[1], read_only={read_only})\n"
        "for query in sys.stdin: print(db.sql(query).fetchall()[0][0], flush=True)"
    )
    command = [sys.executable, "-c", client, workspace.database]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as db:
        print("select count(*) from trials", file=db.stdin, flush=True)
        assert db.stdout.readline() == "0\n"
        assert "open elsewhere" in ibl("run", shades, "--trials", 2, "--direct").stderr
        assert db.communicate("select count(*) from trials\n")[0] == "6\n"
    ibl("sql", "select 1")
    with duckdb.connect(workspace.database) as reopened:
        assert len(reopened.sql("from data.shades")) == 20


def test_runs_at_once_store_each_trial_once(workspace):
    with ThreadPoolExecutor(4) as pool:
        new = pool.map(lambda start: record(workspace, start, *range(start, 20)), [0, 0, 5, 10])
        assert sum(new) == 20
    with views.connect(workspace) as connection:
        counts = connection.sql("select count(*), count(distinct trial_id) from trials")
        assert counts.fetchall() == [(20, 20)]
        assert connection.sql("select status from runs").fetchall() == [("completed",)] * 4


def test_a_short_run_adds_one_file_of_trials(workspace):
    with record_run(workspace, "test") as run:
        for number in range(5):
            run.add(trial_table([{"trial_id": str(number)}]))
    assert len(list(workspace.results.glob(f"trials/{run.id}*"))) == 1


def test_a_path_that_duckdb_cannot_read_is_refused(ibl):
    assert "backslash" in ibl("run", "demo", "--workspace", "a\\b", succeeds=False).stderr


def test_a_newer_workspace_is_refused(ibl, workspace):
    record(workspace, 1)
    workspace.format_file.write_text("2\n")
    assert "Upgrade iblearn" in ibl("sql", "from trials", succeeds=False).stderr
