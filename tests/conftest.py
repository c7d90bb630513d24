import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from flows.cli import main
from warehouse.workspace import Workspace


@pytest.fixture(scope="session", autouse=True)
def private_environment(tmp_path_factory):
    """No test sees the developer's Prefect server, workspace or downloads."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith("PREFECT_") or name == "IBL_WORKSPACE":
                patch.delenv(name)
        patch.setenv("PREFECT_HOME", str(tmp_path_factory.mktemp("prefect")))
        # An empty folder, so that nothing can fall back on a download.
        patch.setenv("IBL_DATA_DIR", str(tmp_path_factory.mktemp("no-data")))
        yield


@pytest.fixture(scope="session")
def shared_data():
    """The folder of public data sets that are too large, or not ours, to commit."""
    if not os.environ.get("IBL_SHARED_DATA"):
        pytest.skip("IBL_SHARED_DATA is not set")
    return Path(os.environ["IBL_SHARED_DATA"])


@pytest.fixture
def workspace(tmp_path):
    """The default workspace of `ibl` and `ibl_process`. It does not exist yet."""
    return Workspace.at(tmp_path / "ibl-workspace")


@pytest.fixture
def ibl(tmp_path, monkeypatch):
    """Call the command in this process, in an empty folder. A traceback fails the test."""
    monkeypatch.chdir(tmp_path)

    def call(*arguments, succeeds=True):
        result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        assert (result.exit_code == 0) == succeeds, result.output
        return result

    return call


@pytest.fixture
def ibl_process(tmp_path):
    """Start the installed command in an empty folder. What still runs afterwards is killed."""
    started = []

    def start(*arguments, **environment):
        process = subprocess.Popen(
            [Path(sys.executable).with_name("ibl"), *map(str, arguments)],
            cwd=tmp_path,
            env=os.environ | environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
            # A test run in the background would pass on that Ctrl-C is to be ignored.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
        )
        started.append(process)
        return process

    yield start
    for process in started:
        with process:
            process.kill()
