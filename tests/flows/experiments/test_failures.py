"""What fails does not stop the rest, and only what may pass is tried again."""

import json
import sys

import pytest

from ibl_core import IB2

pytestmark = pytest.mark.slow

COUNTS = "select dataset, learner, trials from summary"


@pytest.mark.parametrize(
    ("other", "named"),
    [
        ("path = 'absent.csv'", "absent.csv"),
        ("path = 'pets.csv'\nname = 'typo'\ntarget = 'knid'", "knid"),
        ("path = 'pets.csv'\ntarget = 'coat'", "Two data sets are called"),
    ],
)
def test_a_failing_data_set_does_not_stop_the_others(ibl, experiment, query, other, named):
    later = "[[datasets]]\nsklearn = 'iris'"
    file = experiment("trials = 2\nlearners = ['ib1']", f"[[datasets]]\n{other}\n{later}")
    result = ibl("run", file, "--direct", succeeds=False)

    assert [tuple(row.values()) for row in query(COUNTS)] == [
        ("iris", "ib1", 2),
        ("pets", "ib1", 2),
    ]
    (run,) = query("from runs")
    assert run["status"] == "failed"
    assert named in run["error"]
    assert named in result.stderr
    assert "iris" in result.stdout


def test_a_failing_learner_does_not_stop_the_others(ibl, experiment, query, monkeypatch):
    file = experiment("trials = 2")
    with monkeypatch.context() as patch:
        patch.setattr(IB2, "fit", lambda *_: 1 / 0)
        assert "ib3" in ibl("run", file, "--direct", succeeds=False).stdout
        ibl("run", file, "--direct", "--learner", "ib2", succeeds=False)
    error = "ib2 on pets: ZeroDivisionError: division by zero"
    assert query("select status, error, new_trials from runs order by started_at") == [
        {"status": "failed", "error": error, "new_trials": 4},
        {"status": "failed", "error": error, "new_trials": 0},
    ]
    assert "Ran 2 trials" in ibl("run", file, "--direct").stderr


FLAKY = """
import collections, errno, json, sys
from iblearn.flows.experiments import trials
from iblearn.cli import main
from iblearn.warehouse.datasets import ingest

calls = collections.Counter()
read_into, fit = ingest.read_into, trials.fit

def read_while_it_grows(folder, files, *more):
    calls[files[0].path.name] += 1
    if calls == {"pets.csv": 1}:
        with open("pets.csv", "a") as file:
            file.write("3.5,long,cat\\n")
    return read_into(folder, files, *more)

def fit_after_a_hiccup(*arguments):
    calls["fit"] += 1
    if calls["fit"] == 1:
        raise OSError(errno.EIO, "Input/output error")
    return fit(*arguments)

ingest.read_into, trials.fit = read_while_it_grows, fit_after_a_hiccup
try:
    main(["run", "study.toml"])
finally:
    print(json.dumps(calls))
"""


def test_a_flow_retries_io_and_a_changing_file_but_not_bad_input(
    processes, experiment, query, tmp_path
):
    (tmp_path / "bad.csv").write_text("x,y\n1,a\n2,b\n")
    experiment("trials = 1", "[[datasets]]\npath = 'bad.csv'\ntarget = 'z'")
    out, err = processes.start(sys.executable, "-c", FLAKY).communicate(timeout=300)

    assert json.loads(out.splitlines()[-1]) == {"pets.csv": 2, "bad.csv": 1, "fit": 4}, err
    assert query("select rows from datasets") == [{"rows": 121}]
    (run,) = query("from runs")
    assert (run["status"], run["new_trials"]) == ("failed", 3)
    assert "no column 'z'" in run["error"]
