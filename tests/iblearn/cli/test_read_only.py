"""Commands that only read work on a workspace that cannot be written."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

# Root obeys a file's mode only without this capability.
OBEYING = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-all"] * (os.geteuid() == 0)


def test_a_read_only_copy_serves_every_command_that_reads(ibl, query, pets, workspace, tmp_path):
    if OBEYING and (not shutil.which("setpriv") or subprocess.call([*OBEYING, "true"])):
        pytest.skip("root cannot give up its leave to write here")
    ibl("run", pets, "--target", "kind", "--learner", "ib2", "--trials", 2, "--direct")
    trial = query("select trial_id from trials where learner = 'ib2'")[0]["trial_id"]
    ibl("concept", trial, "--name", "kept")
    copy = shutil.copytree(workspace.root, tmp_path / "copy")
    shutil.rmtree(workspace.root)
    for path in (copy, *copy.rglob("*")):
        path.chmod(path.stat().st_mode & ~0o222)

    def call(*arguments):
        command = [*OBEYING, Path(sys.executable).with_name("ibl"), "--workspace", copy, *arguments]
        return subprocess.run(command, capture_output=True, text=True, check=False)

    for *arguments, expected in (
        ("sql", "select count(*) from data.pets", "120"),
        ("concept", trial, "--rows", "rows.csv", "retains"),
        ("predict", "kept", pets, "prediction"),
        ("report", "report.html"),
        ("export", "all.duckdb", "all.duckdb"),
    ):
        done = call(*arguments)
        assert done.returncode == 0, done.stderr
        assert expected in done.stdout + done.stderr
        assert "results.duckdb" not in done.stderr
    refused = call("ingest", pets, "--name", "more")
    assert refused.returncode == 1
    assert "Permission denied" in refused.stderr
    assert "Traceback" not in refused.stderr
