"""The manual's example experiment and queries work as printed."""

import re
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

DOCS = Path(__file__).parents[1] / "docs"


def examples(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL)


def test_the_warehouse_queries_find_rows_after_the_demo(ibl, query):
    ibl("run", "demo", "--trials", 2, "--direct")
    queries = examples("warehouse.md", "sql")
    assert queries
    assert all(map(query, queries))


def test_the_example_experiment_runs(ibl, pets, query, tmp_path):
    customers = pets.read_text().replace("weight,coat,kind", "spend,postcode,churned")
    (tmp_path / "customers.csv").write_text(customers)
    (tmp_path / "churn.toml").write_text(examples("experiments.md", "toml")[0])
    ibl("run", "churn.toml", "--trials", 1, "--direct")
    assert len(query("from summary")) == 8


def test_the_cookbook_finds_rows_after_the_runs_that_it_names(ibl, query):
    for command in examples("cookbook.md", "console")[0].splitlines():
        ibl(*command.split()[2:], "--trials", 1, "--direct")
    queries = examples("cookbook.md", "sql")
    assert len(queries) >= 10
    for text in queries:
        assert query(text), text


def test_the_example_study_runs(ibl, query, tmp_path):
    (tmp_path / "study.toml").write_text(examples("experiments.md", "toml")[1])
    ibl("run", "study.toml", "--trials", 1, "--learner", "ib2", "--direct")
    assert len(query("from summary")) == 9


def test_the_example_concept_is_updated_and_queried(ibl, pets, query, tmp_path):
    lines = pets.read_text().replace("kind", "churned").splitlines(keepends=True)
    (tmp_path / "churn.toml").write_text(examples("updating.md", "toml")[0])
    for rows in (80, 121):
        (tmp_path / "customers.csv").write_text("".join(lines[:rows]))
        ibl("run", "churn.toml", "--direct")
    drift, retained = map(query, examples("updating.md", "sql"))
    assert drift[1]["change"] is not None
    assert len(retained) == query("from concepts where version = 2")[0]["n_retained"]
