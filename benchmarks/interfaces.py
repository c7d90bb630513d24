"""What Prefect and start-up cost, in whole processes: `python -m benchmarks.interfaces`.

`ibl run paper` downloads its files, unless `IBL_DATA_DIR` has them.
"""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.harness import Race, run
from iblearn.flows.orchestration.prefect_settings import configure_prefect

IBL = Path(sys.executable).with_name("ibl")
EMPTY_FLOW = "from prefect import flow; flow(lambda: None, name='empty')()"
# On the server that `ibl` embeds, which starts sooner than Prefect's own temporary one.
EMPTY_FLOW_EMBEDDED = f"""
from iblearn.flows.orchestration.embedded_server import embedded_server
with embedded_server(): {EMPTY_FLOW}
"""


def call(*command):
    subprocess.run(command, check=True, capture_output=True)


def flow():
    def paper(*options):
        with tempfile.TemporaryDirectory() as folder:
            call(IBL, "run", "paper", "--trials", "50", "--workspace", folder, *options)

    def direct_and(script):
        paper("--direct")
        call(sys.executable, "-c", script)

    with tempfile.TemporaryDirectory() as home:
        configure_prefect()
        os.environ.pop("PREFECT_API_URL", None)
        os.environ.update(PREFECT_HOME=home, PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS="300")
        paper()  # Makes Prefect's database, and compiles the learners.
        yield Race(
            "`ibl run paper --trials 50` as a flow",
            "`--direct` plus an empty Prefect flow",
            paper,
            [partial(direct_and, script) for script in (EMPTY_FLOW, EMPTY_FLOW_EMBEDDED)],
            floor=1.3,
            target=1.1,
            slower=True,
        )


def startup():
    with tempfile.TemporaryDirectory() as folder:
        call(IBL, "run", "demo", "--direct", "--workspace", folder)
        for work, arguments in {
            "`ibl --help`": ["--help"],
            '`ibl sql "select 1"`, after the demo': ["sql", "select 1", "--workspace", folder],
        }.items():
            yield Race(
                work,
                '`python -c "import duckdb"`',
                partial(call, IBL, *arguments),
                partial(call, sys.executable, "-c", "import duckdb"),
                floor=4,
                target=2,
                slower=True,
            )


if __name__ == "__main__":
    run({"flow": flow, "startup": startup})
