"""The command group, `ibl sql` and `ibl generate`."""

import signal
import subprocess
import sys
import time

import pyarrow.parquet as pq
import pytest

from iblearn.cli import COMMANDS
from iblearn.cli.printing import print_wide_table


def test_help_imports_nothing_heavy():
    code = (
        "import sys, iblearn.cli as c; c.main(['-h'], standalone_mode=False); print(*sys.modules)"
    )
    output = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "generate" in output
    assert not {"numpy", "duckdb", "pyarrow", "prefect", "rich", "pydantic"} & set(output)


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_shows_examples(ibl, command):
    assert f"ibl {command} " in ibl(command, "--help").stdout.partition("Example")[2]


def test_the_workspace_is_chosen_before_or_after_the_command(ibl, pets, query, monkeypatch):
    ibl("--workspace", "there", "ingest", "pets.csv")
    assert query("select name from datasets", "--workspace", "there") == [{"name": "pets"}]
    assert "no results in" in ibl("sql", "from datasets", succeeds=False).stderr
    monkeypatch.setenv("IBL_WORKSPACE", "there")
    assert query("from trials") == []


def test_a_query_creates_no_workspace(query, workspace):
    assert query("select 1 as one") == [{"one": 1}]
    assert not workspace.root.exists()


def test_json_is_valid_for_every_type(query):
    row = "'nan'::double as a, 1.5 as b, date '2020-01-02' as c, [{k: 1}] as d, 1 as e, 2 as e"
    assert query(f"select {row}") == [
        {"a": None, "b": 1.5, "c": "2020-01-02", "d": [{"k": 1}], "e": 1, "e_1": 2}
    ]
    assert len(query("from range(25000)")) == 25_000


def test_csv_holds_no_formula(ibl):
    lines = ibl("sql", "select '=1+1' as a, -2 as b", "--format", "csv").stdout.splitlines()
    assert lines == ["a,b", "'=1+1,-2"]


def test_a_long_table_says_that_it_was_cut(ibl):
    assert "first 1,000 rows" in ibl("sql", "from range(10000000000)").stderr


@pytest.mark.parametrize("form", ["table", "csv", "json"])
@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("selec 1", "syntax error"),
        ("select if(range > 900000, error('late'), 1) from range(1000000) offset 899990", "late"),
    ],
)
def test_a_failing_query_gives_its_reason(ibl, form, text, named):
    assert named in ibl("sql", text, "--format", form, succeeds=False).stderr


def test_generated_files_run_as_they_are(ibl, query, tmp_path):
    (tmp_path / "led.csv").write_text(ibl("generate", "led", "--irrelevant", 17).stdout)
    ibl("generate", "waveform", "--rows", 200, "--out", "waveform.parquet")
    assert pq.read_table(tmp_path / "waveform.parquet").shape == (200, 22)
    for file in ("led.csv", "waveform.parquet"):
        ibl("run", file, "--trials", 1, "--direct")
    assert query("select dataset, kind, count(*) as n from attributes group by all order by 1") == [
        {"dataset": "led", "kind": "nominal", "n": 24},
        {"dataset": "waveform", "kind": "numeric", "n": 21},
    ]


def test_generating_too_much_is_refused(ibl):
    assert "at most" in ibl("generate", "led", "--rows", 10**12, succeeds=False).stderr


def test_ctrl_c_stops_a_query(ibl_process, tmp_path):
    endless = "select sum(hash(a, b)) from range(100000000) x(a), range(100000000) y(b)"
    process = ibl_process("sql", f"copy (select 1) to 'started.csv'; {endless}")
    while not (tmp_path / "started.csv").exists():
        assert process.poll() is None
        time.sleep(0.05)
    time.sleep(0.3)
    process.send_signal(signal.SIGINT)
    assert process.communicate(timeout=20) == ("", "Interrupted.\n")


def test_a_table_wider_than_the_terminal_keeps_its_cells_whole(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "40")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    cells = [f"value-number-{n}" for n in range(10)]
    print_wide_table(list("abcdefghij"), [cells])
    assert set(cells) <= set(capsys.readouterr().out.split())
