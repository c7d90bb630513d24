"""Trials on several cores, and on a Dask cluster."""

import json
import os
import sys
import sysconfig
import venv
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from ibl_core.errors import InputError
from iblearn.flows.experiments import batches
from iblearn.flows.orchestration import pool

pytestmark = pytest.mark.slow

RESULTS = "select trial_id, accuracy, retained_ids from trials order by trial_id"
PETS = ("run", "pets.csv", "--target", "kind")


@pytest.mark.parametrize("dies", [False, True])
def test_a_local_worker_changes_no_result_even_if_it_dies(
    ibl, pets, query, monkeypatch, wait_for, tmp_path, dies
):
    (tmp_path / "flows.py").write_text("raise SystemExit('the user’s own flows.py was imported')")
    ibl(*PETS, "--direct", "--workspace", "alone")
    started, delegated, start = [], [], pool._worker

    def watched(threads):
        worker = start(threads)
        submit = worker.submit

        def watching(work, *batch):
            delegated.extend(batch)
            if batch and dies:
                started[0].kill()
            return submit(work, *batch)

        worker.submit = watching
        started.append(psutil.Process(submit(os.getpid).result()))
        return worker

    def leave_the_worker_some(batch, compute):
        if compute is batches.compute:
            wait_for(lambda: delegated or not started)
        return compute(batch)

    monkeypatch.setattr(batches, "_BATCH_TRIALS", 3)
    monkeypatch.setattr(pool, "WORTH_SHARING_SECONDS", 0)
    monkeypatch.setattr(pool, "_BUSY_SHARE", 1000)
    monkeypatch.setattr(pool, "_cores", lambda: 2)
    monkeypatch.setattr(pool, "_worker", watched)
    monkeypatch.setattr(pool.share_out, "__defaults__", (leave_the_worker_some,))
    assert "Ran 30 trials" in ibl(*PETS, "--direct").stderr

    assert delegated
    assert query(RESULTS) == query(RESULTS, "--workspace", "alone")
    assert [one.is_running() for one in started] == [False]


def test_a_worker_dies_with_its_killed_parent(processes, wait_for):
    script = (
        "from iblearn.flows.orchestration import pool; import time; w = pool._worker(1);"
        "w.submit(int).result(); w.submit(time.sleep, 600); print(flush=True); time.sleep(600)"
    )
    parent = processes.start(sys.executable, "-c", script)
    parent.stdout.readline()
    assert len(processes.alive()) > 1
    parent.kill()
    wait_for(lambda: not processes.alive(), seconds=60)


def our_plugins(client):
    names = client.run_on_scheduler(lambda dask_scheduler: list(dask_scheduler.worker_plugins))
    return [name for name in names if "iblearn" in name]


def test_workers_without_iblearn_are_refused_and_can_still_join(
    processes, workspace, wait_for, tmp_path
):
    distributed = pytest.importorskip("distributed")
    from iblearn.flows.orchestration import cluster, cluster_checks

    venv.create(tmp_path / "bare", symlinks=True)
    (packages,) = tmp_path.glob("bare/lib/*/site-packages")
    # The .pth files in there are not read, so iblearn cannot be imported.
    (packages / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    private = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp"}
    with (
        distributed.LocalCluster(n_workers=0, processes=False, **private) as local,
        distributed.Client(local, set_as_default=False) as client,
    ):

        def join(count):
            process = processes.start(
                *(tmp_path / "bare/bin/python", "-m", "dask", "worker", local.scheduler_address),
                *("--host", "127.0.0.1", "--no-nanny", "--no-dashboard", "--nthreads", 1),
                *("--dashboard-address", "127.0.0.1:0", "--local-directory", tmp_path),
            )
            wait_for(lambda: len(client.nthreads()) == count, process, pause=0.2)

        join(1)
        batch = SimpleNamespace(workspace=workspace)
        with pytest.raises(InputError, match=r"Install iblearn\[dask\]"):
            cluster.share_out(local.scheduler_address, None, [batch], print)
        assert our_plugins(client) == []

        client.register_plugin(cluster_checks.privacy_plugin(), name="left by a killed run")
        join(2)
        plugins = client.run(lambda dask_worker: list(dask_worker.plugins))
        assert ["left by a killed run" in names for names in plugins.values()] == [True, True]


def test_a_cluster_that_loses_a_worker_gives_the_same_trials(
    ibl, ibl_process, processes, pets, query, wait_for, tmp_path
):
    distributed = pytest.importorskip("distributed")
    dask = Path(sys.executable).with_name("dask")
    private = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
    private += ("--scheduler-file", "scheduler.json")
    quiet = {"DASK_LOGGING__DISTRIBUTED": "error", "DASK_TEMPORARY_DIRECTORY": str(tmp_path)}
    quiet["PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL"] = "CRITICAL"  # Nobody reads their pipes.
    scheduler = processes.start(dask, "scheduler", *private, "--port", 0, **quiet)
    workers = {
        name: processes.start(
            dask, "worker", *private, "--no-nanny", "--nthreads", 1, "--name", name, **quiet
        )
        for name in ("a", "b")
    }
    found = tmp_path / "scheduler.json"
    wait_for(lambda: found.exists() and found.read_text().endswith("}"), scheduler)
    address = json.loads(found.read_text())["address"]
    run = (*PETS, "--trials", 600)

    with distributed.Client(address, set_as_default=False, timeout=120) as client:
        client.wait_for_workers(2, timeout=300)
        flow = ibl_process(*run, "--scheduler", address)
        busy = wait_for(lambda: [at for at, keys in client.processing().items() if keys], flow)
        workers[client.scheduler_info()["workers"][busy[0]]["name"]].kill()
        _, err = flow.communicate(timeout=300)
        assert len(client.nthreads()) == 1
        assert our_plugins(client) == []

    assert flow.returncode == 0, err
    ibl(*run, "--direct", "--workspace", "direct")
    assert len(query(RESULTS)) == 1800
    assert query(RESULTS) == query(RESULTS, "--workspace", "direct")
