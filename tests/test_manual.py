"""Each page's commands, Python and SQL run as printed, in order, on the sample files.

The pages that `test_docs.py` covers, and commands that need a server or a cluster, are left to
their own tests.
"""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from ibl_core.registry import LEARNERS
from iblearn.flows.experiments import spec as experiment
from iblearn.warehouse.case_files import read_library

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[1]
PAGES = {
    page.name: page.read_text("utf-8") for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]
}
ELSEWHERE = {
    "api.md",
    "comparing.md",
    "cookbook.md",
    "experiments.md",
    "scheduling.md",
    "warehouse.md",
}
TAKEN_AS_DONE = {
    "concepts.md": "condense customers.csv --target churned --name churn --trials 2",
    "report.md": "run demo --trials 2 --direct",
}


def blocks(page):
    return re.findall(r"```(\w+)\n(.*?)```", PAGES[page], re.DOTALL)


@pytest.fixture
def samples(tmp_path):
    shutil.copytree(ROOT / "data", tmp_path / "data")
    lines = (ROOT / "data" / "customers.csv").read_text("utf-8").splitlines(keepends=True)
    (tmp_path / "days").mkdir()
    (tmp_path / "customers.csv").write_text("".join(lines[:-100]), "utf-8")
    for name in ("new.csv", "new-customers.csv", "days/monday.csv"):
        (tmp_path / name).write_text("".join(lines[:3] + lines[-100:]), "utf-8")


@pytest.mark.parametrize("page", sorted(page for page in PAGES.keys() - ELSEWHERE if blocks(page)))
def test_the_examples_run(page, samples, ibl, query, tmp_path):
    if page in TAKEN_AS_DONE:
        ibl(*TAKEN_AS_DONE[page].split())
    for language, text in blocks(page):
        if language == "console":
            for line in re.findall(r"^\$ ibl (?!serve)(.*)", text, re.MULTILINE):
                words = shlex.split(line, comments=True)
                ibl(*words, *["--direct"] * (words[0] == "run"))
        elif language == "python":
            exec(text, {"__name__": __name__})
        elif language == "sql":
            assert query(text), text
        elif language == "toml":
            (tmp_path / "nightly.toml").write_text(text)
            assert experiment.load(tmp_path / "nightly.toml").name
        elif language == "json":
            (tmp_path / "cases.json").write_text(text)
            assert read_library(tmp_path / "cases.json")


def test_one_file_compares_five_learners_on_ten_data_sets(samples, ibl_process, tmp_path):
    page = PAGES["comparing.md"]
    for name, text in re.findall(r'```\w+ title="(.*?)"\n(.*?)```', page, re.DOTALL):
        (tmp_path / name).write_text(text)
    for line in re.findall(r"^\$ ibl (.*)", page, re.MULTILINE):
        process = ibl_process(*shlex.split(line))
        printed, errors = process.communicate()
        assert process.returncode == 0, errors
    assert (tmp_path / "ranks.pdf").read_bytes().startswith(b"%PDF")
    ranked = re.findall(r"^(\S+) +& +10 +&", printed, re.MULTILINE)
    assert sorted(ranked) == ["boosting", "condenser", "knn", "mine:Medoids", "sklearn.svm:SVC"]


def test_links_lead_to_pages_and_headings_that_exist():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", PAGES[page], re.MULTILINE)
        return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}

    for page, text in PAGES.items():
        folder = ROOT if page == "README.md" else ROOT / "docs"
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
            assert (folder / path).exists(), (page, path)
            assert not anchor or anchor in anchors(Path(path).name or page), (page, anchor)


def test_every_page_is_in_the_readme_and_every_learner_on_its_page():
    assert {page for page in PAGES if f"(docs/{page})" not in PAGES["README.md"]} == {"README.md"}
    assert [name for name in LEARNERS if f"`{name}`" not in PAGES["learners.md"]] == []
