"""`ibl serve`, from an installed wheel, on a real Prefect server."""

import os
import signal
import stat
import sys
from itertools import pairwise
from pathlib import Path

import httpx
import pytest

ENDED = "from runs where status != 'running' order by started_at"


@pytest.fixture
def wheel_ibl(wheel_bin):
    return wheel_bin / "ibl"


class Serving:
    """An `ibl serve` process, and its server's API."""

    def __init__(self, process, password_file):
        self.process = process
        lines = [process.stdout.readline() for _ in range(2)]
        assert all(lines), process.communicate()
        self.ui, self.api = (line.split()[-1] for line in lines)
        self.password = password_file.read_text()

    def post(self, path, **body):
        auth = tuple(self.password.split(":"))
        url = f"{self.api}/{path}"
        return httpx.post(url, json=body, auth=auth, timeout=120, trust_env=False)

    def list(self, kind):
        return self.post(f"{kind}/filter").raise_for_status().json()


def test_a_schedule_fires_again_and_takes_up_appended_rows(
    wheel_ibl, ibl, processes, experiment, pets, query, wait_for, workspace, tmp_path
):
    (tmp_path / "flows.py").write_text("raise SystemExit('the user’s own flows.py was imported')")
    file = experiment(
        "trials = 2\nschedule = { interval = '3s', timezone = 'Asia/Tokyo' }",
        "[[concepts]]\nname = 'nightly'\npath = 'pets.csv'\ntarget = 'kind'",
    )
    by_hand = ("update", "nightly", pets, "--target", "kind", "--workspace", "by-hand")
    home = {"PREFECT_HOME": str(tmp_path / "prefect")}
    password_file = tmp_path / "prefect/iblearn/password"
    process = processes.start(wheel_ibl, "serve", file.name, "--port", 0, **home)
    serving = Serving(process, password_file)

    def runs_with_new_trials(count):
        def reached():
            processes.alive()
            if not any(workspace.results.glob("runs/*-completed.parquet")):
                return False
            return sum(run["new_trials"] > 0 for run in query(ENDED)) == count

        wait_for(reached, serving.process, seconds=600, pause=0.5)

    ibl(*by_hand)  # While the server starts.
    runs_with_new_trials(1)
    with pets.open("a") as growing:
        growing.write("3.5,long,cat\n")
    second = processes.start(wheel_ibl, "serve", file.name, "--port", 0, **home)
    ibl(*by_hand)
    runs_with_new_trials(2)

    assert "being served already" in second.communicate(timeout=120)[1]
    assert serving.ui.startswith("http://127.0.0.1:")
    page = httpx.get(serving.ui, follow_redirects=True, timeout=120, trust_env=False)
    assert "<html" in page.raise_for_status().text
    assert serving.list("deployments")[0]["schedules"][0]["schedule"]["timezone"] == "Asia/Tokyo"
    names = {"ingest pets.csv", "update nightly", "pets: ib1, ib2, ib3, repetitions 0–1"}
    wait_for(lambda: names <= {task["name"] for task in serving.list("task_runs")}, pause=0.5)
    assert "accuracy" in serving.list("artifacts")[0]["data"]

    os.killpg(serving.process.pid, signal.SIGINT)
    _, err = serving.process.communicate(timeout=120)
    assert (serving.process.returncode, "Traceback" in err) == (0, False), err
    wait_for(lambda: not processes.alive(), seconds=60)
    runs = query("from runs order by started_at")
    assert [run["new_trials"] for run in runs if run["new_trials"]] == [6, 6]
    assert all(one["ended_at"] < following["started_at"] for one, following in pairwise(runs))
    assert query("select distinct rows from datasets order by 1") == [{"rows": 120}, {"rows": 121}]
    updates = "select * exclude (run_id, updated_at) from updates order by version"
    assert [update["rows_learned"] for update in query(updates)] == [118, 1]
    assert query(updates) == query(updates, "--workspace", "by-hand")
    assert len(query("from updates join runs using (run_id)")) == 2


TRIGGER = """
from prefect.deployments import run_deployment
for parameters in ({"workspace": "elsewhere"}, None):
    print(run_deployment("ibl-serve/study", parameters=parameters, poll_interval=1).state.name)
"""


def test_a_trigger_needs_the_password_and_cannot_redirect_the_run(
    ibl_process, processes, experiment, query, proxy, tmp_path
):
    experiment("trials = 1")
    password_file = Path(os.environ["PREFECT_HOME"], "iblearn/password")
    process = ibl_process("serve", "study.toml", "--port", 0, **proxy.variables)
    serving = Serving(process, password_file)
    stranger = ibl_process("run", "study.toml", PREFECT_API_URL=serving.api, **proxy.variables)
    client = {"PREFECT_API_URL": serving.api, "PREFECT_API_AUTH_STRING": serving.password}
    trigger = processes.start(sys.executable, "-c", TRIGGER, no_proxy="127.0.0.1", **client)

    assert stat.S_IMODE(password_file.stat().st_mode) == 0o600
    assert "wants a password" in stranger.communicate(timeout=300)[1]
    ui = httpx.get(f"{serving.ui}/ui-settings", timeout=120, trust_env=False).json()
    assert (ui["auth"], ui["api_url"]) == ("BASIC", "/api")
    (deployment,) = [one for one in serving.list("deployments") if one["name"] == "study"]
    assert deployment["parameters"] == deployment["parameter_openapi_schema"]["properties"] == {}
    out, err = trigger.communicate(timeout=600)
    assert out.split() == ["Crashed", "Completed"], err
    assert not (tmp_path / "elsewhere").exists()
    assert query("select status from runs") == [{"status": "completed"}]

    process.terminate()
    out, err = process.communicate(timeout=120)
    assert str(password_file) in err
    assert serving.password not in out + err
    assert proxy.requests == []


def test_killed_during_a_run_it_leaves_nothing_and_serves_again(
    ibl_process, processes, experiment, pets, query, wait_for, workspace, tmp_path
):
    experiment("trials = 100_000\nschedule = { interval = 2 }")
    home = {"PREFECT_HOME": str(tmp_path / "prefect")}
    first = ibl_process("serve", "study.toml", "--port", 0, **home)
    wait_for(lambda: list(workspace.results.glob("runs/*-running.parquet")), first)
    assert len(processes.alive()) > 1
    first.kill()
    wait_for(lambda: not processes.alive(), seconds=60)

    pets.unlink()
    again = ibl_process("serve", "study.toml", "--port", 0, **home)
    wait_for(lambda: list(workspace.results.glob("runs/*-failed.parquet")), again)
    processes.alive()
    again.terminate()
    _, err = again.communicate(timeout=120)

    assert (again.returncode, "Traceback" in err) == (0, False), err
    assert "A run would fail now" in err
    assert not (tmp_path / "prefect/prefect.db").exists()
    wait_for(lambda: not processes.alive(), seconds=60)
    crashed, failed, *_ = query(ENDED)
    assert (crashed["status"], failed["status"]) == ("crashed", "failed")
    assert "pets.csv" in failed["error"]
