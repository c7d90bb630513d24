"""Learners named as MODULE:NAME."""

import pytest

PETS = ("run", "pets.csv", "--target", "kind", "--direct", "--trials", 1)
MINE = """
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier
from ibl_core.selectors.base import Selector
from settings import DEPTH

def tree():
    return DecisionTreeClassifier(max_depth=DEPTH)

by_name = make_pipeline(make_column_transformer(("passthrough", ["weight"])), tree())

class First(Selector):
    def _select(self, concept, rows):
        return concept.holding(rows.take(list(range(20))))
"""


@pytest.fixture
def mine(tmp_path):
    (tmp_path / "mine.py").write_text(MINE)
    (tmp_path / "settings.py").write_text("DEPTH = 1")


def test_estimators_samplers_and_selectors_run_in_grids(ibl, experiment, mine, query, monkeypatch):
    file = experiment(
        """trials = 2
        learners = [
            { name = "sklearn.svm:SVC", params = { C = [1, 10] } },
            { name = "mine:by_name", params = { as_table = true } },
            "mine:First",
            "imblearn.under_sampling:TomekLinks",
            "imblearn.over_sampling:SMOTE",
        ]"""
    )
    (file.parent / "elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    assert "sklearn.svm:SVC C=10" in ibl("run", file, "--direct").stdout
    summary = query("from summary")
    assert len(summary) == 6
    assert all(row["accuracy"] > 0.5 and row["auc"] > 0.6 for row in summary)
    kept = {row["learner"]: row["n_retained"] for row in summary if row["n_retained"]}
    assert kept.keys() == {"mine:First", "imblearn.under_sampling:TomekLinks"}
    assert kept["mine:First"] == 20


def test_an_edit_runs_it_again_even_in_a_module_that_it_imports(ibl, pets, mine, query, tmp_path):
    assert "Ran 1 trials" in ibl(*PETS, "--learner", "mine:tree").stderr
    assert "Ran 0 trials" in ibl(*PETS, "--learner", "mine:tree").stderr
    (tmp_path / "settings.py").write_text("DEPTH = 3")
    assert "Ran 1 trials" in ibl(*PETS, "--learner", "mine:tree").stderr
    stump, deeper = query("from trials order by recorded_at")
    assert stump["accuracy"] < deeper["accuracy"]
    assert "your own learner" in ibl("concept", stump["trial_id"], succeeds=False).stderr


def test_numbers_have_their_models_too(ibl, pets, query):
    names = ["boosting", "forest", "logistic", "majority", "sklearn.linear_model:Lasso", "svm"]
    ibl(*PETS[:3], "weight", *PETS[4:], *(word for name in names for word in ("--learner", name)))
    scores = {row["learner"]: row["r2"] for row in query("from trials")}
    assert [name for name in names if scores[name] < 0.5] == ["majority"]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("absent:Thing", "Cannot import absent:Thing: ModuleNotFoundError"),
        ("mine:absent", "has no attribute 'absent'"),
        ("mine:DEPTH", "cannot be made"),
        ("sklearn.preprocessing:StandardScaler", "cannot be a learner"),
        ("sklearn.linear_model:Lasso", "predicts numbers"),
    ],
)
def test_a_bad_name_gets_one_message_and_stores_nothing(ibl, pets, mine, workspace, name, message):
    assert message in ibl(*PETS, "--learner", name, succeeds=False).stderr
    assert not workspace.root.exists()
