"""The learners leave the user's process as they found it, and run wherever they are installed."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import ibl_core

TWO_CALLERS = """
import threading
from threadpoolctl import threadpool_info, threadpool_limits
from ibl_core.threads import team

with threadpool_limits(2):
    pass
before = threadpool_info()
entered, first_left = threading.Event(), threading.Event()

def second():
    with team():
        entered.set()
        first_left.wait()

with team():
    thread = threading.Thread(target=second)
    thread.start()
    entered.wait()
first_left.set()
thread.join()
assert threadpool_info() == before, threadpool_info()
"""

NO_BLAS = """
import threadpoolctl
threadpoolctl.OpenBLASController.filename_prefixes = ()
from ibl_core.threads import team

assert not threadpoolctl.ThreadpoolController().select(user_api="blas").lib_controllers
with team() as threads:
    print(threads.size)
"""


def python(script, cwd=None, **environment):
    done = subprocess.run(
        [sys.executable, "-c", script],
        cwd=cwd,
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def test_blas_gets_its_threads_back_when_the_last_caller_is_not_the_first():
    python(TWO_CALLERS, OPENBLAS_NUM_THREADS="2")


def test_without_a_visible_blas_the_usual_limit_still_decides():
    assert python(NO_BLAS, OMP_NUM_THREADS="3") == "3"


def test_a_learner_runs_where_no_cache_can_be_written(tmp_path):
    # A file in each folder's place stops even root from making it.
    installed = tmp_path / "ibl_core"
    source = Path(ibl_core.__file__).parent
    shutil.copytree(source, installed, ignore=shutil.ignore_patterns("__pycache__"))
    for package in list(installed.rglob("__init__.py")):
        package.with_name("__pycache__").touch()
    (tmp_path / "home").touch()
    nowhere = dict.fromkeys(("HOME", "XDG_CACHE_HOME"), str(tmp_path / "home"))
    script = "import ibl_core; print(ibl_core.__file__, ibl_core.RandomSubset(1).fit([[0]], [1]))"

    assert python(script, tmp_path, NUMBA_CACHE_DIR="", **nowhere).startswith(str(installed))
