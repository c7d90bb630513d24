"""`ibl run` as a Prefect flow, in real processes."""

import json
import os
import signal
import socket
import sqlite3
import sys
import time
from contextlib import closing
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

RESULTS = "select trial_id, accuracy, retained_ids from trials order by trial_id"


def assert_no_process_is_left(process):
    with pytest.raises(ProcessLookupError):
        os.killpg(process.pid, 0)


def history(text):
    (database,) = Path(os.environ["PREFECT_HOME"]).glob("iblearn/*/prefect.db")
    with closing(sqlite3.connect(database, timeout=60)) as connection:
        return connection.execute(text).fetchall()


def test_the_demo_flow_is_quiet_skips_the_proxy_and_equals_a_direct_run(
    ibl, ibl_process, query, proxy, tmp_path
):
    (tmp_path / "flows.py").write_text("raise SystemExit('the user’s own flows.py was imported')")
    process = ibl_process("run", "demo", "--trials", "2", **proxy.variables)
    out, err = process.communicate(timeout=300)
    direct = ibl("run", "demo", "--trials", 2, "--direct", "--workspace", "direct")

    assert process.returncode == 0, err
    assert out == direct.stdout
    assert err.replace("ibl-workspace", "direct") == direct.stderr
    assert len(query(RESULTS)) == 24
    assert query(RESULTS) == query(RESULTS, "--workspace", "direct")
    assert_no_process_is_left(process)
    assert proxy.requests == []
    assert history("select state_name from flow_run where name = 'demo'") == [("Completed",)]
    assert not Path(os.environ["PREFECT_HOME"], "prefect.db").exists()


# Starts the server twice, and makes the first start's run old in between.
FROM_PYTHON = """
import json, logging, os, sqlite3, sys
from pathlib import Path

del os.environ["DO_NOT_TRACK"], os.environ["PREFECT_SERVER_ANALYTICS_ENABLED"]
environment = dict(os.environ)
from iblearn.flows.orchestration.embedded_server import embedded_server
seen = {"imported early": "prefect" in sys.modules}

def run(name):
    from prefect import flow, task
    from prefect.artifacts import create_markdown_artifact
    step = task(lambda: create_markdown_artifact(name, key=name), name=name)
    flow(lambda: step(), name="from-python", flow_run_name=name)()

with embedded_server():
    import httpx
    from prefect.analytics import is_telemetry_enabled
    from prefect.settings import Settings, get_current_settings
    run("old")
    settings = get_current_settings()
    url = f"{settings.api.url}/admin/settings"
    seen["without password"] = httpx.get(url, timeout=60).status_code
    server = httpx.get(url, auth=("me", "mine"), timeout=60).json()["server"]
    seen["analytics"] = [server["analytics_enabled"], is_telemetry_enabled()]

(database,) = Path(os.environ["PREFECT_HOME"]).glob("iblearn/*/prefect.db")
with sqlite3.connect(database, timeout=60) as connection:
    connection.execute(
        "update flow_run set expected_start_time = '2020-01-01 00:00:00.000000' where name = 'old'"
    )
unused = database.parent.with_name("prefect-3.0.0")
unused.mkdir()
os.utime(unused, (0, 0))
with embedded_server():
    run("new")

seen["unused database"] = unused.exists()
seen["environment changed"] = sorted(dict(environment.items() ^ os.environ.items()))
seen["settings changed"] = get_current_settings().model_dump() != Settings().model_dump()
seen["console level"] = [h.level for h in logging.root.handlers if h.name == "console"]
print(json.dumps(seen))
"""


def test_from_python_the_server_is_private_prunes_its_history_and_changes_nothing(
    processes, proxy, tmp_path
):
    theirs = tmp_path / "theirs.db"
    process = processes.start(
        *(sys.executable, "-c", FROM_PYTHON),
        PREFECT_SERVER_API_AUTH_STRING="me:mine",
        PREFECT_API_DATABASE_CONNECTION_URL=f"sqlite+aiosqlite:///{theirs}",
        **proxy.variables,
    )
    out, err = process.communicate(timeout=600)

    assert process.returncode == 0, err
    assert json.loads(out) == {
        "imported early": False,
        "without password": 401,
        "analytics": [False, False],
        "unused database": False,
        "environment changed": [],
        "settings changed": False,
        "console level": [0],
    }
    assert proxy.requests == []
    assert not theirs.exists()
    for names in ("name from flow_run", "substr(name, 1, 3) from task_run", "key from artifact"):
        assert {("old",), ("new",)} & set(history(f"select {names}")) == {("new",)}, names


def test_ctrl_c_ends_a_flow_with_one_word(ibl_process, pets, query, workspace):
    process = ibl_process("run", "pets.csv", "--target", "kind", "--trials", "30000")
    deadline = time.monotonic() + 300
    while not any(workspace.results.glob("runs/*-running.parquet")):
        assert process.poll() is None
        assert time.monotonic() < deadline
        time.sleep(0.1)
    os.killpg(process.pid, signal.SIGINT)

    assert process.communicate(timeout=60) == ("", "Interrupted.\n")
    assert process.returncode == 130
    assert query("select status from runs") == [{"status": "interrupted"}]
    assert_no_process_is_left(process)


def test_a_configured_server_that_is_down_is_named(ibl_process, pets, workspace):
    with socket.socket() as never_listens:
        never_listens.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{never_listens.getsockname()[1]}/api"
        process = ibl_process("run", "pets.csv", "--target", "kind", PREFECT_API_URL=url)
        _, err = process.communicate(timeout=120)
    assert process.returncode == 1
    assert err.startswith(f"Error: The Prefect server at {url}")
    assert not workspace.root.exists()
