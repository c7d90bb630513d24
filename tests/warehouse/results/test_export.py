"""`ibl export`, and workspaces in other places and older clients."""

import json
import shutil
import sys

import duckdb
import pytest

RUN = ("run", "shades.csv", "--trials", 2, "--direct")
JOIN = "select count(*) from retained join data.shades using (dataset_version, row_id)"
QUERIES = [
    JOIN,
    "select sum(trials + accuracy_low) from summary",
    "select sum(p_value + high) from comparisons",
    "select sum(mean_rank * mean_rank) from ranks",
    "select sum(storage) from frontier",
]
OLD_CLIENT = """
import duckdb, json, sys
client = duckdb.connect(sys.argv[1], read_only=True)
client.execute("set enable_progress_bar = false")
for schema, name in client.sql(
    "select table_schema, table_name from information_schema.tables"
).fetchall():
    client.sql(f'select count(columns(*)) from {schema}."{name}"').fetchall()
print(json.dumps([duckdb.__version__[:2], *(client.sql(q).fetchone()[0] for q in sys.argv[2:])]))
"""


@pytest.fixture(autouse=True)
def shades(ibl, tmp_path):
    path = tmp_path / "shades.csv"
    path.write_text("x,class\n" + "".join(f"{n}.5,{('dark', 'light')[n > 9]}\n" for n in range(20)))
    ibl(*RUN)
    return path


def test_an_export_has_the_views_as_tables_and_needs_no_workspace(ibl, workspace, tmp_path):
    names = ["attributes", "runs", "trials", "retained", "summary", "data.shades"]
    names += ["recall", "comparisons", "ranks", "frontier"]
    with duckdb.connect(workspace.database, read_only=True) as client:
        viewed = [client.sql(f"from {name} order by all").to_arrow_table() for name in names]
        ibl("export", "it's all.duckdb")
    shutil.rmtree(workspace.root)

    with duckdb.connect(tmp_path / "it's all.duckdb", read_only=True) as client:
        assert [client.sql(f"from {n} order by all").to_arrow_table() for n in names] == viewed
        kinds = client.sql("select distinct table_type from information_schema.tables")
        assert kinds.fetchall() == [("BASE TABLE",)]


def test_an_export_replaces_nothing_unasked(ibl, shades, workspace):
    before = shades.read_bytes()
    assert "not a DuckDB file" in ibl("export", shades, "--force", succeeds=False).stderr
    assert "views" in ibl("export", workspace.database, "--force", succeeds=False).stderr
    assert "no folder" in ibl("export", "absent/all.duckdb", succeeds=False).stderr
    assert shades.read_bytes() == before
    ibl("export", "all.duckdb")
    assert "--force" in ibl("export", "all.duckdb", succeeds=False).stderr
    ibl("export", "all.duckdb", "--force")


@pytest.mark.parametrize("version", ["1.1.3", "1.4.*"])
def test_duckdb_1_opens_a_copied_workspace_and_an_export(
    ibl, uv, processes, shades, workspace, tmp_path, version
):
    old = tmp_path / "old"
    uv("pip", "install", "--python", sys.executable, "--target", old, f"duckdb=={version}")
    shades.write_text(shades.read_text() + "20.5,light\n")
    ibl(*RUN, "--trials", 5)
    with duckdb.connect(workspace.database) as client:
        expected = [client.sql(query).fetchall()[0][0] for query in QUERIES]
    shutil.copytree(workspace.root, tmp_path / "copy")
    shutil.rmtree(workspace.root)
    ibl("export", "all.duckdb", "--workspace", "copy")

    for file in ("copy/results.duckdb", "all.duckdb"):
        client = processes.start(
            sys.executable, "-c", OLD_CLIENT, file, *QUERIES, PYTHONPATH=str(old)
        )
        out, err = client.communicate(timeout=120)
        assert out, err
        assert json.loads(out) == ["1.", *map(pytest.approx, expected)]
