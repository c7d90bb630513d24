"""The SQL views over a workspace's Parquet files, and the connection that `ibl` reads them by.

The definitions use only SQL that DuckDB 1.x knows too, since they are stored for users' clients.
"""

import glob
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb

from ibl_core.errors import InputError
from warehouse.workspace import Workspace

# A trial is comparable with those that agree with it on all of these.
_SUMMARY = """
select dataset, learner, count(*) as trials,
    avg(accuracy) as accuracy,
    stddev_samp(accuracy) / sqrt(count(accuracy)) as accuracy_se,
    avg(storage) as storage,
    stddev_samp(storage) / sqrt(count(storage)) as storage_se,
    avg(balanced_accuracy) as balanced_accuracy,
    avg(n_retained) as n_retained, avg(n_stored) as n_stored,
    avg(fit_seconds) as fit_seconds, avg(predict_seconds) as predict_seconds,
    params, protocol, dataset_version, test_version, learner_version
from {trials}
group by dataset, dataset_version, test_version, learner, learner_version, params, protocol
order by dataset, dataset_version, test_version, learner, learner_version, params, protocol
"""


def definitions(workspace: Workspace) -> list[str]:
    """The statements that make every view, in order."""
    root = workspace.root
    folder = _text(str(root / "datasets") + "/")
    views = {
        "datasets": f"""select *, {folder} || version || '/rows.parquet' as parquet
            from {_files(root, "datasets/*/dataset.parquet")}""",
        "attributes": f"select * from {_files(root, 'datasets/*/attributes.parquet')}",
        "runs": f"""select * from {_files(workspace.results, "runs/*.parquet")}
            qualify row_number() over (partition by run_id order by status = 'running') = 1""",
        "trials": f"select * from {_files(workspace.results, 'trials/*.parquet')}",
        "retained": """select trial_id, unnest(retained_ids) as row_id,
            dataset, dataset_version, learner from trials""",
        "summary": _SUMMARY.format(trials="trials"),
        "concepts": f"""select * exclude (folder, fingerprint),
            {_text(str(root) + "/")} || folder || '/concept.parquet' as parquet
            from {_files(root, "concepts/*/*/about.parquet")}""",
    }
    return [f"create or replace view {name} as {query}" for name, query in views.items()]


def row_definitions(workspace: Workspace) -> list[str]:
    """The statements that make `data.NAME`: the rows of every version of each data set."""
    with opened() as connection:
        named = connection.sql(
            f"select name, version from {_files(workspace.root, 'datasets/*/dataset.parquet')} "
            "order by all"
        ).fetchall()
    versions = defaultdict(list)
    for name, version in named:
        rows = _files(workspace.root, f"datasets/{version}/rows.parquet")
        # To DuckDB, names that differ only in case are one name.
        versions[name.encode().lower().decode()].append(
            f"select * from (select {_text(version)} as dataset_version, * from {rows})"
        )
    return ["create schema if not exists data"] + [
        f"create or replace view data.{_name(name)} as {' union all by name '.join(queries)}"
        for name, queries in versions.items()
    ]


@contextmanager
def connect(workspace: Workspace) -> Iterator[duckdb.DuckDBPyConnection]:
    """A private connection with all views. It neither needs nor blocks `results.duckdb`."""
    workspace.check_format()
    with opened() as connection:
        if workspace.format_file.exists():
            for statement in definitions(workspace) + row_definitions(workspace):
                connection.execute(statement)
        yield connection


def summary_of(workspace: Workspace, trial_ids: Collection[str]) -> list[dict[str, Any]]:
    """The rows that the `summary` view would have if only these trials were recorded."""
    import pyarrow as pa

    trials = _files(workspace.results, "trials/*.parquet")
    with opened() as connection:
        connection.register("wanted", pa.table({"trial_id": pa.array(trial_ids, pa.string())}))
        query = _SUMMARY.format(trials=f"{trials} semi join wanted using (trial_id)")
        rows: list[dict[str, Any]] = connection.sql(query).to_arrow_table().to_pylist()
    return rows


def trial(workspace: Workspace, trial_id: str) -> dict[str, Any]:
    """A recorded trial's row."""
    if workspace.format_file.exists():
        query = f"from {_files(workspace.results, 'trials/*.parquet')} where trial_id = ?"
        with opened() as connection:
            for row in connection.sql(query, params=[trial_id]).to_arrow_table().to_pylist():
                return dict(row)
    raise InputError(f"No trial has the ID {trial_id!r} in {workspace.root}.")


def trial_ids_in(files: Collection[Path]) -> list[str]:
    """The IDs in these files of trials."""
    if not files:
        return []
    listed = ", ".join(_text(_literally(file)) for file in files)
    with opened() as connection:
        query = f"select trial_id from read_parquet([{listed}], hive_partitioning = false)"
        return [trial_id for (trial_id,) in connection.sql(query).fetchall()]


@contextmanager
def opened(database: Path | str = ":memory:", **config: str) -> Iterator[duckdb.DuckDBPyConnection]:
    """A DuckDB connection that downloads nothing, prints nothing and lets Ctrl-C through."""
    settings: dict[str, Any] = {"autoinstall_known_extensions": False, **config}
    try:
        with duckdb.connect(database, config=settings) as connection:
            connection.execute("set enable_progress_bar = false")
            connection.execute("set python_enable_replacements = false")
            yield connection
    except RuntimeError as error:
        if str(error) == "Query interrupted":  # DuckDB's only trace of a Ctrl-C.
            raise KeyboardInterrupt from error
        raise


def _files(folder: Path, pattern: str) -> str:
    # By name, or a column that only newer files have would vanish. Without hive partitioning,
    # or a folder called `a=b` would add a column.
    path = _text(f"{_literally(folder)}/{pattern}")
    return f"read_parquet({path}, union_by_name = true, hive_partitioning = false)"


def _literally(path: Path) -> str:
    return glob.escape(path.as_posix())


def _text(value: str) -> str:
    return "'" + value.replace("'", "''") + "'"


def _name(value: str) -> str:
    return '"' + value.replace('"', '""') + '"'
