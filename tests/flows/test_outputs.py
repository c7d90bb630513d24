"""No output replaces a source or a workspace's file, and none leaves anything behind."""

import shutil
import signal
import stat
import sys
from pathlib import Path

import pytest

CONDENSE = ("--learner", "ib2", "--trials", 2)
KILLED_WHILE_PUBLISHING = """
import os, pathlib, signal, sys
from iblearn.cli import main
replace = pathlib.Path.replace
def dying(staged, final):
    if final.parent.name == "out":
        os.kill(os.getpid(), signal.SIGKILL)
    return replace(staged, final)
pathlib.Path.replace = dying
main(sys.argv[1:])
"""


@pytest.fixture
def refused(ibl, pets):
    """With the concept `small` of pets.csv, check that a command leaves its last argument alone."""
    ibl("condense", pets, "--target", "kind", "--name", "small", *CONDENSE)
    Path("new.csv").write_text("weight,coat\n1.5,long\n")

    def check(*arguments, file=None):
        file = Path(file or arguments[-1])
        before = file.read_bytes()
        assert "Cannot write" in ibl(*arguments, succeeds=False).stderr
        assert file.read_bytes() == before

    return check


def grow(path):
    path.write_text(path.read_text() + "1.25,long,cat\n")


@pytest.mark.parametrize("paths_on_record", [True, False])
def test_no_command_replaces_a_source(ibl, refused, pets, query, workspace, paths_on_record):
    if not paths_on_record:  # As in a workspace of 0.1.0.
        shutil.rmtree(workspace.root / "dataset-sources", ignore_errors=True)
    Path("soft.csv").symlink_to(pets)
    Path("hard.csv").hardlink_to(pets)
    ibl("concept", "small", "--out", "small.parquet")
    trial = query("select trial_id from trials")[0]["trial_id"]
    for out in ("pets.csv", "soft.csv", "hard.csv"):
        refused("condense", "pets", "--out", out)
        refused("condense", "small", "--out", out)
        refused("concept", "small@1", "--rows", out)
        refused("concept", trial, "--rows", out)
        refused("predict", "small", "new.csv", "--out", out)
        refused("predict", "small.parquet", "new.csv", "--workspace", "none", "--out", out)
    grow(pets)
    refused("condense", "pets", "--out", "soft.csv")
    assert len(query("from runs")) == 1

    Path("out").mkdir()
    for _ in range(2):
        ibl("concept", "small", "--rows", "out/pets.csv")
    for _ in range(2):
        ibl("predict", "small", "new.csv", "--out", "out/pets.csv")


def test_earlier_versions_parts_and_test_files_are_sources(ibl, refused, pets, monkeypatch):
    for name in ("a.csv", "b.csv", "held.csv", "more.csv"):
        grow(pets)
        shutil.copy(pets, name)
    ibl("ingest", "[ab].csv", "--name", "pets", "--target", "kind")
    ibl("run", "pets", "--test", "held.csv", "--learner", "ib1", "--trials", 1, "--direct")
    ibl("update", "small", "more.csv")
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    monkeypatch.setenv("IBL_WORKSPACE", "../ibl-workspace")
    for name in ("pets.csv", "a.csv", "b.csv", "held.csv", "more.csv"):
        grow(pets.with_name(name))
        refused("concept", "small", "--rows", f"../{name}")


def test_an_experiment_replaces_nothing_that_it_reads(refused, pets):
    shutil.copy(pets, "held.csv")
    grow(Path("held.csv"))
    other = '[[datasets]]\npath = "pets.csv"\nname = "x"\ntarget = "kind"\ntest_file = "held.csv"'
    for out, more in (("pets.csv", ""), ("study.toml", ""), ("held.csv", other)):
        Path("study.toml").write_text(
            'trials = 1\nlearners = ["ib1"]\n[[condense]]\nname = "c"\ningested = "pets"\n'
            f'learner = "ib2"\nout = "{out}"\n{more}'
        )
        refused("run", "study.toml", "--direct", file=out)


def test_no_command_replaces_a_workspace_s_file(ibl, refused, workspace):
    Path("link.parquet").symlink_to(next(workspace.root.glob("datasets/*/rows.parquet")))
    stored = next(workspace.root.glob("concepts/*/1/concept.parquet"))
    for out in ("link.parquet", stored, workspace.database):
        refused("generate", "disc", "--out", out)
        refused("condense", "pets", "--out", out)
        refused("concept", "small", "--out", out)
        refused("predict", "small", "new.csv", "--out", out)
    ibl("ingest", "new.csv", "--workspace", "other")
    refused("export", "--force", "other/results.duckdb")
    ibl("report", "--out", workspace.results / "page.html", succeeds=False)
    ibl("generate", "disc", "--out", workspace.root / "mine.csv")


def test_a_replaced_file_keeps_its_mode(ibl, refused):
    for *command, out in (
        ("generate", "disc", "--out", "disc.csv"),
        ("concept", "small", "--out", "small.parquet"),
        ("report", "--out", "page.html"),
        ("export", "--force", "all.duckdb"),
    ):
        Path(out).touch(0o600)
        ibl(*command, out)
        assert Path(out).stat().st_size
        assert stat.S_IMODE(Path(out).stat().st_mode) == 0o600


@pytest.mark.parametrize(
    "command", [("export", "out/all.duckdb"), ("generate", "disc", "--out", "out/disc.csv")]
)
def test_what_a_killed_command_staged_is_removed(ibl, pets, processes, command):
    ibl("ingest", pets)
    Path("out").mkdir()
    killed = processes.start(sys.executable, "-c", KILLED_WHILE_PUBLISHING, *command)
    assert killed.wait(120) == -signal.SIGKILL
    assert list(Path("out").iterdir())
    ibl(*command)
    assert list(Path("out").iterdir()) == [Path(command[-1])]
