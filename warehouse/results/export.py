"""A workspace as one DuckDB file of real tables, which needs nothing beside it."""

import os
from pathlib import Path

import duckdb

from ibl_core.errors import InputError

from ..output import require_unowned, whole_file
from ..workspace import Workspace
from . import views


def export(workspace: Workspace, path: Path, force: bool = False) -> dict[str, int]:
    """Write every view as a table, whole or not at all. Returns each table's number of rows."""
    final = Path(os.path.realpath(path))
    if not workspace.format_file.exists():
        raise InputError(f"There are no results in {workspace.root}. Try `workspace`.")
    require_unowned(path, workspace)
    if final.exists() and not final.is_file():
        raise InputError(f"Cannot write {path}: it is not a file.")
    if final.exists() and not _is_database(final):
        raise InputError(f"Cannot write {path}: it exists, and is not a DuckDB file.")
    if final.exists() and not force:
        raise InputError(f"{path} exists. Give another name, or replace it with `force`.")
    with whole_file(path) as staged:
        try:
            counts = _copy(workspace, staged.with_name("export.duckdb"))
        except duckdb.Error as error:
            raise InputError(f"Cannot write {path}: {error}") from error
        staged.with_name("export.duckdb").replace(staged)  # DuckDB cannot write every name.
        # DuckDB would replay the old file's log into the new one.
        final.with_name(f"{final.name}.wal").unlink(missing_ok=True)
    return counts


def _is_database(file: Path) -> bool:
    """An empty file counts, as `mktemp` leaves one."""
    with file.open("rb") as content:
        start = content.read(12)
    return not start or start[8:] == b"DUCK"


def _copy(workspace: Workspace, file: Path) -> dict[str, int]:
    # No trial is committed under the lock, so `trials`, `retained` and `summary` agree.
    with workspace.lock(), views.connect(workspace) as connection:
        listed = connection.sql(
            "select schema_name, view_name from duckdb_views() where not internal "
            "order by schema_name desc, view_name"
        ).fetchall()
        attached = views.text(str(file))
        connection.execute(f"attach {attached} as export (storage_version 'v1.0.0')")
        connection.execute("create schema export.data")
        counts = {}
        for schema, view in listed:
            name = f"{schema}.{views.name(view)}"
            # A path into the workspace means nothing elsewhere.
            columns = "columns(lambda c: c != 'parquet')" if schema == "main" else "*"
            query = f"create table export.{name} as select {columns} from memory.{name}"
            [(counts[f"{schema}.{view}".removeprefix("main.")],)] = connection.execute(
                query
            ).fetchall()
        connection.execute("checkpoint export")
    return counts
