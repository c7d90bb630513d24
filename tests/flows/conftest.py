import json
import socketserver
import threading

import numpy as np
import pytest


@pytest.fixture
def pets(tmp_path):
    """pets.csv: 120 rows of mixed types with gaps. Rows 5 and 50 have no label."""
    rng = np.random.default_rng(0)
    lines = ["weight,coat,kind"]
    for row in range(120):
        kind = ("cat", "dog", "pony")[row % 3]
        weight = "?" if row % 17 == 0 else f"{rng.normal(10 * (row % 3), 4):.2f}"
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
