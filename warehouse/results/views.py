"""The SQL views over a workspace's Parquet files, and the connection that `ibl` reads them by.

The definitions use only SQL that DuckDB 1.x knows too, since they are stored for users' clients.
"""

import glob
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import duckdb

from ibl_core.errors import InputError

from ..workspace import Workspace
from . import analyses, choices, comparisons, predictions, ranking, scorings
from .row_columns import VERSION, Layout, RowColumn, folded, reconciled

if TYPE_CHECKING:
    import pyarrow as pa

TRIALS_ENDING = f".{len(analyses.ADDED)}.parquet"
QUERIES = analyses.QUERIES | {
    "comparisons": comparisons.COMPARISONS,
    "ranks": ranking.RANKS,
    "friedman": ranking.FRIEDMAN,
    "pairs": ranking.PAIRS,
}

_CONCEPT_ROWS = """
select name, version, id, retained, dataset, dataset_version, id - first_id + first_row as row_id
from (
    select name, version, unnest(retained_ids) as id, true as retained from {concepts}
    union all select name, version, unnest(made_by.dropped_ids), false from {concepts}
) as ids asof left join (
    select name as owner, version as number, unnest(spans, recursive := true) from {concepts}
) as spans on name = owner and version = number and id >= first_id
"""

# Versions that were stored before there were rejections lack the last two columns.
_CONCEPTS = """
select * exclude (folder, fingerprint, made_by, spans, tallies, promoted, newest),
    {root} || folder || '/concept.parquet' as parquet,
    version is not distinct from coalesce(
        max(version) filter (rejected is null and version > coalesce(newest, 0))
            over (partition by name),
        promoted
    ) as serving
from (
    from {concepts} union all by name select null::varchar as rejected, null as tallies where false
) left join (
    select content ->> 'name' as name, (content ->> 'version')::bigint as promoted,
        (content ->> 'newest')::bigint as newest
    from read_text({promotions})
) using (name)
"""


def definitions(workspace: Workspace, lazy: bool = False) -> list[str]:
    """The statements that make every view, in order."""
    root = workspace.root
    folder = text(str(root / "datasets") + "/")
    concepts = _files(root, "concepts/*/*/about.parquet")
    read = sources(workspace)
    runs, trials = read["runs"], read["trials"]
    scored = f"({scorings.NO_ROWS})"  # In an older workspace that is read-only.
    if (root / scorings.SEED).exists():
        scored = _files(workspace.results, "scorings/*.parquet")
    views = {
        "datasets": f"""select *, {folder} || version || '/rows.parquet' as parquet
            from {_files(root, "datasets/*/dataset.parquet")}""",
        "attributes": f"select * from {_files(root, 'datasets/*/attributes.parquet')}",
        "runs": f"""select * exclude (published) from {runs}
            qualify row_number() over (partition by run_id order by status = 'running') = 1""",
        "trials": f"select * from {trials}",
        **{view: query.format(**read) for view, query in QUERIES.items()},
        **{
            view: query.format(trials=_trials(workspace, with_predictions=True))
            for view, query in predictions.QUERIES.items()
        },
        "concepts": _CONCEPTS.format(
            concepts=concepts,
            root=text(f"{root}/"),
            promotions=text(f"{_literally(root)}/concepts/*/promotion.json"),
        ),
        "updates": f"""select name, version, saved_at as updated_at, learner, unnest(made_by),
            rows_seen, n_retained, n_stored, storage
            from {concepts} where made_by is not null""",
        **{view: query.format(scorings=scored) for view, query in scorings.QUERIES.items()},
        "concept_rows": _CONCEPT_ROWS.format(concepts=concepts),
    }
    return [_create(view, query, lazy) for view, query in views.items()]


def sources(workspace: Workspace) -> dict[str, str]:
    """What the names in braces in `QUERIES` stand for."""
    trials, chosen = _trials(workspace), _choices(workspace)
    return {
        "trials": trials,
        "runs": _files(workspace.results, "runs/*.parquet"),
        "costs": analyses.COSTS.format(trials=trials, choices=chosen),
        "asked": f"(select dataset_version, max(measure) as asked from {chosen} group by all)",
    }


def row_definitions(workspace: Workspace, lazy: bool = False) -> list[str]:
    """The statements that make `data.NAME`: the rows of every version of each data set."""
    return ["create schema if not exists data"] + [
        _create(f"data.{name(called)}", query, lazy)
        for called, query in _row_queries(workspace).items()
    ]


def _row_queries(workspace: Workspace) -> dict[str, str]:
    """The query for each name's rows.

    A glob finds the versions, so that a client which is left open sees new ones. Only where
    columns must be renamed or cast are the files listed.
    """
    patterns = defaultdict(list)
    queries = {}
    with opened() as connection:
        for ending, version in families(workspace).items():
            about = _files(workspace.root, f"datasets/{version}/dataset.parquet")
            [(called,)] = connection.sql(f"select name from {about}").fetchall()
            patterns[folded(called)].append(f"datasets/*{ending}/rows.parquet")
        for called, own in patterns.items():
            layouts = _layouts(connection, workspace.root, own)
            if columns := reconciled(layouts):
                parts = [_listed_rows(files, layout, columns) for layout, files in layouts.items()]
            else:
                parts = [_globbed_rows(workspace.root, pattern) for pattern in own]
            queries[called] = " union all by name ".join(parts)
    return queries


def _layouts(
    connection: duckdb.DuckDBPyConnection, root: Path, patterns: list[str]
) -> dict[Layout, list[Path]]:
    """The files of rows, by their columns."""
    globs = ", ".join(text(f"{_literally(root)}/{pattern}") for pattern in patterns)
    query = f"""select file_name, list((name, duckdb_type) order by column_id)
        from parquet_schema([{globs}]) where type is not null group by all order by all"""
    layouts = defaultdict(list)
    # A damaged file is to fail only the queries that read it.
    with suppress(duckdb.InvalidInputException, duckdb.IOException):
        for file, columns in connection.sql(query).fetchall():
            layouts[tuple(columns)].append(Path(file))
    return layouts


def _globbed_rows(root: Path, pattern: str) -> str:
    # A data set's column names are never blank, so this one is free.
    rows = _files(root, pattern, ", filename = ' '")
    return f"""select * from (select split_part(" ", '/', -2) as {VERSION},
        * exclude (" ") from {rows})"""


def _listed_rows(files: list[Path], layout: Layout, columns: dict[str, RowColumn]) -> str:
    # By position, since names cannot tell `Age` from `age`.
    listed = ", ".join(text(_literally(file)) for file in files)
    places = {f"c{at}": columns[own] for at, (own, _) in enumerate(layout)}
    selected = ", ".join(f"rows.{at}::{to.type} as {name(to.name)}" for at, to in places.items())
    return f"""select split_part(rows.file, '/', -2) as {VERSION}, {selected}
        from read_parquet([{listed}], hive_partitioning = false, filename = ' ')
        as rows({", ".join(places)}, file)"""


def versions(workspace: Workspace) -> list[str]:
    """Every version of every data set."""
    return sorted(path.name for path in workspace.root.glob("datasets/[0-9a-f]*"))


def families(workspace: Workspace) -> dict[str, str]:
    """One version of each data set, under the ending that its name gives all of its versions."""
    return dict(sorted((version[-8:], version) for version in versions(workspace)))


@contextmanager
def connect(workspace: Workspace) -> Iterator[duckdb.DuckDBPyConnection]:
    """A private connection with all views. It neither needs nor blocks `results.duckdb`."""
    workspace.check_format()
    with opened() as connection:
        if workspace.format_file.exists():
            for statement in definitions(workspace, lazy=True) + row_definitions(workspace, True):
                connection.execute(statement)
        yield connection


def summary_of(workspace: Workspace, trial_ids: Collection[str]) -> "pa.Table":
    """The rows that the `summary` view would have if only these trials were recorded."""
    import pyarrow as pa

    read = sources(workspace)
    read["trials"] = f"(from {read['trials']} semi join planned using (trial_id))"
    with opened() as connection:
        connection.register("planned", pa.table({"trial_id": pa.array(trial_ids, pa.string())}))
        return connection.sql(analyses.SUMMARY.format(**read)).to_arrow_table()


def trials(workspace: Workspace, trial_ids: Collection[str]) -> dict[str, dict[str, Any]]:
    """The rows of those of these trials that are recorded, by ID."""
    if not workspace.format_file.exists():
        return {}
    query = f"from {_trials(workspace)} where list_contains(?, trial_id)"
    with opened() as connection:
        rows = connection.sql(query, params=[list(trial_ids)]).to_arrow_table().to_pylist()
    return {row["trial_id"]: row for row in rows}


def trial(workspace: Workspace, trial_id: str) -> dict[str, Any]:
    """A recorded trial's row."""
    if found := trials(workspace, [trial_id]):
        return found[trial_id]
    raise InputError(f"No trial has the ID {trial_id!r} in {workspace.root}.")


def trial_ids_in(files: Collection[Path]) -> list[str]:
    """The IDs in these files of trials."""
    if not files:
        return []
    listed = ", ".join(text(_literally(file)) for file in files)
    with opened() as connection:
        query = f"select trial_id from read_parquet([{listed}], hive_partitioning = false)"
        ids: list[str] = connection.sql(query).to_arrow_table()["trial_id"].to_pylist()
    return ids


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


def _create(view: str, query: str, lazy: bool) -> str:
    # Binding reads every file's footer, so a lazy view waits to be used. DuckDB 1.x has none.
    return f"create or replace view {view} {'with (defer_binding)' * lazy} as {query}"


def _files(folder: Path, pattern: str, options: str = "") -> str:
    # By name, or a column that only newer files have would vanish. Without hive partitioning,
    # or a folder called `a=b` would add a column.
    path = text(f"{_literally(folder)}/{pattern}")
    return f"read_parquet({path}, union_by_name = true, hive_partitioning = false{options})"


def _trials(workspace: Workspace, with_predictions: bool = False) -> str:
    """All trials. Like files are read together, as uniting all by name would double the time."""
    endings = {"".join(path.suffixes[:-1]) for path in workspace.results.glob("trials/*.parquet")}
    parts = []
    for ending in sorted(endings):
        pattern = f"*{ending}" if ending else "*-????????"
        if not ending and not any(workspace.results.glob(f"trials/{pattern}.parquet")):
            pattern = "_empty"
        lacking = list(analyses.ADDED.items())[int(ending[1:] or 0) :]
        columns = "*"
        if with_predictions and not ending:
            lacking += predictions.TYPES.items()
        elif ending and not with_predictions:
            columns += f" exclude ({', '.join(predictions.TYPES)})"
        nulls = "".join(f", null::{kind} as {column}" for column, kind in lacking)
        path = text(f"{_literally(workspace.results)}/trials/{pattern}.parquet")
        parts.append(
            f"select {columns}{nulls} from read_parquet({path}, hive_partitioning = false)"
        )
    return f"({' union all by name '.join(parts)})"


def _choices(workspace: Workspace) -> str:
    file = choices.file_of(workspace)
    if not file.exists():  # In an older workspace that is read-only.
        nulls = ", ".join(f"null::{kind} as {column}" for column, kind in choices.COLUMNS.items())
        return f"(select {nulls} where false)"
    return f"""read_csv({text(_literally(file))}, columns = {choices.COLUMNS}, header = true,
        auto_detect = false, quote = '"', escape = '"', new_line = '\\r\\n', parallel = false,
        hive_partitioning = false)"""


def _literally(path: Path) -> str:
    return glob.escape(path.as_posix())


def text(value: str) -> str:
    """A string as SQL."""
    return "'" + value.replace("'", "''") + "'"


def name(value: str) -> str:
    """An identifier as SQL."""
    return '"' + value.replace('"', '""') + '"'
