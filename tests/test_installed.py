"""The manual's API examples, as installed, beside a user's own `flows` package."""

import re
import subprocess
import sysconfig
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
SCRIPT, FLOW = re.findall(r"```python\n(.*?)```", (ROOT / "docs/api.md").read_text(), re.DOTALL)
THEIRS = "import flows\nassert flows.OWNER == 'the user'\n"


def run_beside_their_flows(processes, python, example, tmp_path):
    (tmp_path / "flows").mkdir()
    (tmp_path / "flows/__init__.py").write_text("OWNER = 'the user'")
    (tmp_path / "example.py").write_text(THEIRS + example + THEIRS)
    process = processes.start(python, "example.py", PREFECT_HOME=str(tmp_path / "prefect"))
    _, err = process.communicate(timeout=900)
    assert process.returncode == 0, err
    assert (tmp_path / "report.html").stat().st_size
    return err


def test_a_script_takes_a_frame_through_every_job_in_silence(wheel_bin, processes, tmp_path):
    assert run_beside_their_flows(processes, wheel_bin / "python", SCRIPT, tmp_path) == ""


def test_a_users_flow_takes_a_frame_through_every_task(wheel_bin, processes, tmp_path):
    assert "Task run 'condense" in run_beside_their_flows(
        processes, wheel_bin / "python", FLOW, tmp_path
    )


def test_only_two_packages_are_installed(wheel_bin):
    (packages,) = wheel_bin.parent.glob("lib/*/site-packages")
    assert {p.name for p in packages.iterdir() if p.is_dir() and "-" not in p.name} == {
        "ibl_core",
        "iblearn",
    }


def test_a_git_url_installs_the_same_layout(uv, tmp_path):
    if not (ROOT / ".git").exists():
        pytest.skip("not a git checkout")
    subprocess.run(["git", "clone", "-q", ROOT, tmp_path / "clone"], check=True)
    venv.create(tmp_path / "env", symlinks=True)
    python = tmp_path / "env/bin/python"
    uv("pip", "install", "--no-deps", "--python", python, f"git+{(tmp_path / 'clone').as_uri()}")
    (packages,) = tmp_path.glob("env/lib/*/site-packages")
    (packages / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    script = "import iblearn.flows.experiments.spec as s; print(s.bundled()['demo'])"
    found = subprocess.check_output([python, "-c", script], cwd=tmp_path, text=True)
    assert Path(found.strip()) == packages / "iblearn/data/demo.toml"
