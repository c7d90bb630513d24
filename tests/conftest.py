import json
import os
import shutil
import signal
import socketserver
import subprocess
import sys
import sysconfig
import threading
import time
import venv
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import psutil
import pytest
from click.testing import CliRunner

from iblearn.cli import main
from iblearn.warehouse.workspace import Workspace


def pytest_collection_modifyitems(items):
    for item in items:
        if {"processes", "shared_data", "uv"} & set(getattr(item, "fixturenames", ())):
            item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session", autouse=True)
def private_environment(tmp_path_factory):
    """No test sees the developer's Prefect server, workspace or downloads."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith("PREFECT_") or name == "IBL_WORKSPACE":
                patch.delenv(name)
        patch.setenv("PREFECT_HOME", str(tmp_path_factory.mktemp("prefect")))
        patch.setenv("DO_NOT_TRACK", "1")
        patch.setenv("PREFECT_SERVER_ANALYTICS_ENABLED", "false")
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
def wait_for():
    """Wait until a condition holds, and return its value. The `alive` processes must not end."""

    def wait(condition, *alive, seconds=300, pause=0.02):
        deadline = time.monotonic() + seconds
        while not (value := condition()):
            for process in alive:
                assert process.poll() is None, process.communicate()
            assert time.monotonic() < deadline, "waited in vain"
            time.sleep(pause)
        return value

    return wait


class Processes:
    """Starts programs in a folder, and finds them and their descendants, even when orphaned."""

    def __init__(self, folder):
        self.folder, self.started, self._seen = folder, [], []

    def start(self, *command, **environment):
        process = subprocess.Popen(
            list(map(str, command)),
            cwd=self.folder,
            env=os.environ | environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
            # A test run in the background would pass on that Ctrl-C is to be ignored.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
        )
        self.started.append(process)
        self._seen.append(psutil.Process(process.pid))
        return process

    def alive(self):
        """Of those started and the descendants that they had at any call, the ones that run."""
        for process in list(self._seen):
            with suppress(psutil.NoSuchProcess):
                self._seen += [p for p in process.children(recursive=True) if p not in self._seen]
        return [process for process in self._seen if _runs(process)]


def _runs(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


@pytest.fixture
def processes(tmp_path):
    """Start programs in an empty folder. What still runs afterwards is killed."""
    processes = Processes(tmp_path)
    yield processes
    for process in processes.alive():
        with suppress(psutil.NoSuchProcess):
            process.kill()
    for process in processes.started:
        with process:
            process.kill()


@pytest.fixture
def ibl_process(processes):
    """Start the installed command in an empty folder."""
    return partial(processes.start, Path(sys.executable).with_name("ibl"))


@pytest.fixture(scope="session")
def uv():
    """Call uv, which `make` puts in .tools/."""
    local = Path(__file__).parents[1] / ".tools" / "bin"
    program = shutil.which("uv", path=local) or shutil.which("uv") or pytest.skip("uv is needed")
    return lambda *arguments: subprocess.run([program, "-q", *map(str, arguments)], check=True)


@pytest.fixture(scope="session")
def wheel_bin(uv, tmp_path_factory):
    """The programs of a new environment, which has our wheel and borrows the libraries."""
    home = tmp_path_factory.mktemp("wheel")
    uv("build", "--python", sys.executable, "-o", home, Path(__file__).parents[1])
    venv.create(home / "env", symlinks=True)
    uv("pip", "install", "--no-deps", "--python", home / "env/bin/python", *home.glob("*.whl"))
    (packages,) = home.glob("env/lib/*/site-packages")
    # The .pth files in there are not read, so the checkout stays out of sight.
    (packages / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    return home / "env/bin"


@pytest.fixture
def pets(tmp_path):
    """pets.csv: 120 rows of mixed types with gaps and no copies. Rows 5 and 50 have no label."""
    rng = np.random.default_rng(0)
    lines = ["weight,coat,kind"]
    for row in range(120):
        kind = ("cat", "dog", "pony")[row % 3]
        weight = "?" if row % 17 == 0 else f"{rng.normal(10 * (row % 3), 4):.4f}"
        lines.append(f"{weight},{rng.choice(['long', 'short'])},{'' if row in (5, 50) else kind}")
    path = tmp_path / "pets.csv"
    path.write_text("\n".join(lines) + "\n")
    return path


@pytest.fixture
def query(ibl):
    return lambda text, *options: json.loads(ibl("sql", text, "--format", "json", *options).stdout)


@pytest.fixture
def experiment(tmp_path, pets):
    """Write an experiment on pets.csv, with more keys at the top and in the data set's table."""

    def write(top="", dataset=""):
        path = tmp_path / "study.toml"
        path.write_text(f'{top}\n[[datasets]]\npath = "pets.csv"\ntarget = "kind"\n{dataset}\n')
        return path

    return write


@pytest.fixture
def proxy():
    """A loopback proxy that forwards nothing. It has `requests`, and `variables` that name it."""

    class Record(socketserver.StreamRequestHandler):
        def handle(self):
            self.server.requests.append(self.rfile.readline())

    with socketserver.TCPServer(("127.0.0.1", 0), Record) as server:
        url = f"http://127.0.0.1:{server.server_address[1]}"
        variables = {"http_proxy": url, "https_proxy": url, "no_proxy": "intranet.invalid"}
        server.variables = variables | {name.upper(): value for name, value in variables.items()}
        server.requests = []
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield server
        server.shutdown()
