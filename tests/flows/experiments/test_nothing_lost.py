"""Runs that are killed, run out of disk, or share a workspace."""

import errno
import os
import random
import sys
import time

import duckdb

from iblearn.warehouse.results import files, recording, schemas

RESULTS = "select * exclude (run_id, recorded_at, fit_seconds, predict_seconds) from trials"
RESULTS += " order by trial_id"
PETS = ("run", "pets.csv", "--target", "kind")

# Each life is forked from a process that has done the imports, which saves a minute. Commits come
# at once and are slow, so that many kills land inside one.
LIVES = """
import os, sys, time
import numpy as np
from iblearn.flows.experiments import batches
from iblearn import run
from iblearn.cli import main
from ibl_core import IB1, IB2, IB3
from iblearn.warehouse import workspace
from iblearn.warehouse.results import recording

for learner in IB1, IB2, IB3:
    learner().fit(np.eye(9), np.arange(9) % 2).predict(np.eye(9))
batches._BATCH_TRIALS, recording.LEAST_WAIT_SECONDS = 2, 0
sync = workspace._sync
workspace._sync = lambda path: (time.sleep(0.004), sync(path))
orders = open("orders")
for _ in orders:
    if not (pid := os.fork()):
        os.dup2(2, 1)
        main(sys.argv[1:])
    print(pid, flush=True)
    orders.readline()
    os.kill(pid, 9)
    print(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), flush=True)
"""


def read_every_view(workspace):
    with duckdb.connect(workspace.database, read_only=True) as client:
        for view in ("datasets", "attributes", "runs", "trials", "retained", "summary"):
            client.sql(f"from {view}").fetchall()


def test_killed_twenty_times_an_experiment_ends_as_an_undisturbed_one(
    ibl, processes, pets, query, wait_for, workspace, tmp_path
):
    run = (*PETS, "--trials", 600, "--direct")
    os.mkfifo(tmp_path / "orders")
    parent = processes.start(sys.executable, "-c", LIVES, *run)
    chance = random.Random(0)
    # A kill comes at a random time after one of these, so a slow machine is tested as widely.
    signs = ["*scratch*"] * 2 + ["*/datasets/*/*"] + ["*/results/runs/*"] * 5
    signs += ["*/results/trials/*"] * 12
    with (tmp_path / "orders").open("w", buffering=1) as orders:
        for sign in signs:
            pattern = sign if not workspace.root.exists() else sign.replace("*scr", "*/*scr")
            before = set() if "datasets" in sign else set(tmp_path.glob(pattern))
            orders.write("start\n")
            assert parent.stdout.readline()
            wait_for(lambda: set(tmp_path.glob(pattern)) - before, parent)  # noqa: B023
            time.sleep(chance.uniform(0, 0.1))
            orders.write("kill\n")
            assert parent.stdout.readline() == "-9\n"
            if workspace.database.exists():
                read_every_view(workspace)
    kept = len(query(RESULTS))

    assert f"{kept:,} were recorded already" in ibl(*run).stderr
    ibl(*run, "--workspace", "undisturbed")
    assert 12 <= kept < 1800
    assert query(RESULTS) == query(RESULTS, "--workspace", "undisturbed")
    runs = query("from runs order by started_at")
    assert [run["status"] for run in runs] == ["crashed"] * (len(runs) - 1) + ["completed"]
    assert sum(run["new_trials"] for run in runs) == 1800
    assert not list(tmp_path.rglob(".ibl-*"))


def test_a_killed_flow_leaves_no_server_or_worker_and_is_not_running_for_ever(
    ibl_process, processes, pets, query, wait_for, workspace
):
    flow = ibl_process(*PETS, "--trials", 40_000)
    wait_for(lambda: list(workspace.results.glob("trials/2*")), flow)
    assert query("select status from runs") == [{"status": "running"}]
    assert processes.alive()
    flow.kill()
    wait_for(lambda: not processes.alive(), seconds=60)

    (run,) = query("from runs")
    assert run["status"] == "crashed"
    assert run["new_trials"] == len(query("select trial_id from trials")) > 0


def test_after_a_full_disk_the_next_run_does_what_is_missing(
    ibl, pets, query, monkeypatch, workspace
):
    ibl(*PETS, "--trials", 2, "--direct")
    write_table = files.pq.write_table

    def fill_up(table, file, **options):
        if "status" in table.column_names and table["status"].to_pylist() == ["running"]:
            return write_table(table, file, **options)
        file.write(b"PAR1 and half of the rest")
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(files.pq, "write_table", fill_up)
        assert "No space left" in ibl(*PETS, "--direct", succeeds=False).stderr
        read_every_view(workspace)
        assert len(query("from trials")) == 6
    assert "Ran 24 trials" in ibl(*PETS, "--direct").stderr
    statuses = [run["status"] for run in query("from runs order by started_at")]
    assert statuses == ["completed", "crashed", "completed"]


def test_trials_are_committed_while_a_slow_one_runs(workspace, wait_for, monkeypatch):
    monkeypatch.setattr(recording, "LEAST_WAIT_SECONDS", 0.01)
    with recording.record_run(workspace, "test") as run:
        run.add(schemas.trial_table([{"trial_id": "quick"}]))
        assert wait_for(run.recorded, seconds=60) == {"quick"}


def test_four_first_runs_at_once_lose_nothing_and_count_nothing_twice(
    ibl, ibl_process, pets, query, tmp_path
):
    """The two identical ones are flows, and the first ever to start Prefect's embedded server."""
    ways = [[], [], ["--direct", "--trials", 20], ["--direct", "--seed", 1]]
    home = str(tmp_path / "fresh-prefect")
    for process in [ibl_process(*PETS, *way, PREFECT_HOME=home) for way in ways]:
        _, err = process.communicate(timeout=600)
        assert process.returncode == 0, err
    for way in ways[2:]:
        ibl(*PETS, *way, "--workspace", "in-turn")

    assert query(RESULTS) == query(RESULTS, "--workspace", "in-turn")
    assert query("select status, count(*) n, sum(new_trials) new from runs group by all") == [
        {"status": "completed", "n": 4, "new": 90}
    ]


def test_appended_rows_keep_earlier_ids_and_old_trials_keep_their_rows(ibl, pets, query):
    ibl(*PETS, "--trials", 1, "--direct")
    seen = "from retained join data.pets using (dataset_version, row_id) order by all"
    before = query(seen)
    pets.write_text(pets.read_text() + "3.5,long,cat\n")
    assert "Ran 3 trials" in ibl(*PETS, "--trials", 1, "--direct").stderr

    old = before[0]["dataset_version"]
    assert [row for row in query(seen) if row["dataset_version"] == old] == before
    assert len(query("select distinct * exclude (dataset_version) from data.pets")) == 121
    assert len(query("from data.pets")) == 241
