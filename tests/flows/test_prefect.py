"""`ibl run` as a Prefect flow, in real processes."""

import os
import signal
import socket
import sqlite3
import time
from contextlib import closing

import pytest

RESULTS = "select trial_id, accuracy, retained_ids from trials order by trial_id"


def assert_no_process_is_left(process):
    with pytest.raises(ProcessLookupError):
        os.killpg(process.pid, 0)


def test_the_demo_flow_is_quiet_and_equals_a_direct_run(ibl, ibl_process, query, tmp_path):
    (tmp_path / "flows.py").write_text("raise SystemExit('the user’s own flows.py was imported')")
    process = ibl_process("run", "demo", "--trials", "2")
    out, err = process.communicate(timeout=300)
    direct = ibl("run", "demo", "--trials", 2, "--direct", "--workspace", "direct")

    assert process.returncode == 0, err
    assert out == direct.stdout
    assert err.replace("ibl-workspace", "direct") == direct.stderr
    assert len(query(RESULTS)) == 24
    assert query(RESULTS) == query(RESULTS, "--workspace", "direct")
    assert_no_process_is_left(process)
    with closing(sqlite3.connect(f"{os.environ['PREFECT_HOME']}/prefect.db")) as prefect:
        states = prefect.execute("select state_name from flow_run where name = 'demo'").fetchall()
    assert states == [("Completed",)]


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
