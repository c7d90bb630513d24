"""The report across data sets, and by another measure."""

from xml.etree import ElementTree

import pytest

import iblearn
from ibl_core.errors import InputError
from iblearn.reporting.ranks import Ranking

pytestmark = pytest.mark.slow


@pytest.fixture
def two_data_sets(ibl, plane):
    for name in ("one.csv", "two.csv"):
        file = plane(name, lambda x, y: "in" if x + y < 0.6 else "out", seed=ord(name[0]))
        ibl("run", file, "--target", "kind", "--trials", 2, "--measure", "log_loss", "--direct")


def test_a_bar_joins_each_longest_stretch_in_which_no_two_differ():
    def row(name):
        return {"learner": name, "learner_version": 1, "params": "{}"}

    pairs = [
        row(one) | {"rival": other, "rival_version": 1, "rival_params": "{}", "verdict": "better"}
        for one, other in ("ad", "ae", "be", "ce", "de")
    ]
    assert Ranking({}, list(map(row, "abcde")), pairs).groups() == [(0, 2), (1, 3)]


def test_the_report_goes_by_the_runs_measure_or_by_its_own(two_data_sets, report, query):
    page = report("--dataset", "one")
    losses = [float(row["Log loss"]) for row in page.part("Summary").rows]
    expected = query("select log_loss from summary where dataset = 'one' order by 1")
    assert losses == pytest.approx([row["log_loss"] for row in expected], rel=1e-3)
    assert "Across data sets" not in page.text
    part = report("--measure", "f1").part("Mean ranks of 3 learners")
    assert "By F1, on 2 data sets" in part.text
    assert "too few data sets" in part.text
    assert query("select distinct measure from ranks") == [{"measure": "log_loss"}]


def test_the_diagram_is_saved_alone_and_replaces_only_its_like(two_data_sets, query, tmp_path):
    for name in ("ranks.svg", "ranks.pdf") * 2:
        iblearn.report(name)
    assert (tmp_path / "ranks.pdf").read_bytes().startswith(b"%PDF")
    texts = set(ElementTree.parse(tmp_path / "ranks.svg").getroot().itertext())
    assert {f"{row['learner']} ({row['mean_rank']:.2f})" for row in query("from ranks")} < texts
    (tmp_path / "paper.pdf").write_bytes(b"%PDF mine")
    with pytest.raises(InputError, match="is no report"):
        iblearn.report("paper.pdf")
    with pytest.raises(InputError, match="two or more data sets"):
        iblearn.report("one.svg", datasets="one")
