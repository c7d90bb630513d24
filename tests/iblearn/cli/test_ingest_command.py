import json
import subprocess
import sys

import polars as pl
import pytest

TEXT = "id,size,town,y\n1,1.5,\x1b[31m[red],a\n2,?,Rome,b\n3,2,Rome,a\n4,1\n"


@pytest.fixture(autouse=True)
def _data(tmp_path):
    (tmp_path / "data.csv").write_text(TEXT)


def test_json(ibl):
    found = json.loads(ibl("ingest", "data.csv", "--target", "y", "--json").stdout)
    assert (found["rows"], found["target"]) == (3, "y")
    assert [(line["line"], line["reason"]) for line in found["rejected"]] == [
        (5, "2 fields, not 4")
    ]
    attributes = [(a["name"], a["kind"], a["missing"]) for a in found["attributes"]]
    assert attributes == [("id", "ignored", 0), ("size", "numeric", 1), ("town", "nominal", 0)]
    assert pl.read_parquet(found["parquet"]).columns == ["row_id", "id", "size", "town", "y"]


def test_decisions_are_printed_as_text(ibl):
    shown = ibl("ingest", "data.csv", "--target", "y").stdout
    for part in ("comma-separated", "row number", "missing is ?", r"\x1b[31m[red]", "line 5"):
        assert part in shown
    assert "Already ingested" in ibl("ingest", "data.csv").stderr


def test_overrides_are_kept_until_forgotten(ibl):
    def ingest(*flags):
        found = json.loads(ibl("ingest", "data.csv", "--json", *flags).stdout)
        return found["classes"], [attribute["kind"] for attribute in found["attributes"]]

    flags = ("--target", "-1", "--nominal", "id,size", "--label", "b=a")
    assert ingest(*flags) == (1, ["nominal"] * 3)
    assert ingest("--ignore", "size") == (1, ["nominal", "ignored", "nominal"])
    assert ingest("--afresh") == (None, ["ignored", "numeric", "nominal", "nominal"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent.csv"], "There is no file absent.csv"),
        (["."], "is a folder"),
        (["data.csv", "--target", "z"], "no column 'z'"),
        (["data.csv", "--delimiter", "ab"], "--delimiter: must be one"),
        (["data.csv", "--encoding", "hex"], "not a text encoding"),
        (["data.csv", "--names", "a,b"], "4 columns, but 2 names"),
        (["data.csv", "--numeric", "id", "--ignore", "0"], "both numeric and ignored"),
        (["data.csv", "--like", "other"], "no data set called 'other'"),
    ],
)
def test_a_mistake_gives_one_message_and_no_workspace(ibl, tmp_path, arguments, message):
    assert message in ibl("ingest", *arguments, succeeds=False).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["data.csv"]


def test_processes_may_ingest_one_file_at_once(ibl_process):
    processes = [ibl_process("ingest", "data.csv", "--json") for _ in range(3)]
    assert len({json.loads(process.communicate()[0])["parquet"] for process in processes}) == 1


def test_a_pipe_is_read_and_nothing_heavy_is_imported(tmp_path):
    script = (
        "import sys; from iblearn.cli import main;"
        "main(['ingest', '/dev/stdin'], standalone_mode=False);"
        "assert not {'sklearn', 'numba', 'prefect'} & set(sys.modules)"
    )
    command = [sys.executable, "-c", script]
    done = subprocess.run(command, cwd=tmp_path, input=TEXT, text=True, capture_output=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert "stdin: 3 rows" in done.stdout


def test_a_column_called_class_is_a_measurement_if_its_numbers_hardly_recur(ibl, query, tmp_path):
    lines = (f"{row % 7},{row * 37 % 110 * 3}" for row in range(200))
    (tmp_path / "cpu.csv").write_text("\n".join(["cache,class", *lines]) + "\n")

    ibl("run", "cpu.csv", "--trials", 1, "--direct")

    assert {trial["learner"] for trial in query("from trials")} == {"knn-regressor", "lwr"}
