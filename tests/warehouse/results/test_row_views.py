"""`data.NAME` and its export, where versions' columns disagree."""

import duckdb
import pytest


@pytest.fixture
def rows_of(ibl, workspace, tmp_path):
    """Ingest each text as a version. The query must give the same in all three places."""

    def ask(query, *versions):
        for text in versions:
            (tmp_path / "visits.csv").write_text(text)
            ibl("ingest", "visits.csv", "--afresh")
        ibl("export", "all.duckdb", "--force")
        printed = ibl("sql", query, "--format", "csv").stdout.splitlines()[1:]
        found = []
        for database in (workspace.database, tmp_path / "all.duckdb"):
            with duckdb.connect(database, read_only=True) as connection:
                found.append(connection.sql(query).fetchall())
        assert found[0] == found[1]
        assert len(printed) == len(found[0])
        return found[0]

    return ask


@pytest.mark.parametrize(
    "cells",
    [
        ("2024-01-05", "7"),
        ("2024-01-05 10:30:00", "7.5"),
        ("10:30:00", "2024-01-05"),
        ("10:30:00", "7"),
        ("2024-01-05", "7", "soon"),
    ],
)
def test_a_column_whose_types_conflict_is_text(cells, rows_of):
    versions = [
        f"seen,size,class\n{cell},{at + 0.5},a\n{cell},2,b\n" for at, cell in enumerate(cells)
    ]
    query = "select seen, size from data.visits where row_id = 0 order by size"
    assert rows_of(query, *versions) == [(cell, at + 0.5) for at, cell in enumerate(cells)]


def test_columns_that_differ_only_in_case_are_numbered(rows_of, ibl):
    found = rows_of(
        'select "Age (1)", "age (2)" from data.visits where row_id = 0 order by 2',
        "Age,age,class\n30,1,a\n40,9,b\n",
        "Age,age,class\n31,2,a\n40,9,b\n",
        "age,Age,class\n3,32,a\n9,40,b\n",
        "age,dataset_version,class\n4,x,a\n9,y,b\n",
    )
    assert found == [(30, 1), (31, 2), (32, 3), (None, 4)]
    assert "age (2)" in ibl("sql", 'select "age" from data.visits', succeeds=False).output


def test_a_heading_that_changes_case_between_versions_is_one_column(rows_of):
    versions = "Age,class\n30,a\n40,b\n", "age,class\n1,a\n2,b\n"
    assert rows_of("select sum(age) from data.visits", *versions) == [(73,)]
