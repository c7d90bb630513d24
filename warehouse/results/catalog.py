"""Upkeep of `results.duckdb`, which holds the views for users' own DuckDB clients."""

import hashlib
import os
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

import duckdb

from .. import liveness
from ..workspace import FORMAT_VERSION, Workspace, is_denial, publish
from . import choices, scorings, views

_NO_TRIALS = f"results/trials/_empty{views.TRIALS_ENDING}"
_ROW_VIEWS_REVISION = 2
"""Raise it when the same versions are to get another `data.NAME`."""


def prepare(workspace: Workspace) -> bool:
    """Make the workspace if need be, and point `results.duckdb` at what it holds, where it is.

    False if the file is out of date and a client has it open; the next call tries again.
    A read-only workspace is left as it is: commands read it through views of their own.
    """
    workspace.check_format()
    try:
        return _prepare(workspace)
    except OSError as error:
        if is_denial(error) and workspace.format_file.exists():
            return True
        raise


def _prepare(workspace: Workspace) -> bool:
    seeded = workspace.format_file, workspace.root / _NO_TRIALS, workspace.root / scorings.SEED
    if not all(file.exists() for file in seeded):
        with workspace.lock():
            _seed(workspace)
    recover(workspace)
    stamp = workspace.results / ".views"
    if workspace.database.exists() and _stamped(stamp)[1:] == [_state(workspace)]:
        return True
    if not os.access(workspace.root, os.W_OK):
        return True
    with workspace.lock():
        state = _state(workspace)
        statements = views.definitions(workspace) + views.row_definitions(workspace)
        # DuckDB cannot write where the path has a question mark, so users have no tables there.
        if workspace.database.exists() and "?" not in str(workspace.root):
            # In place, never by replacing the file: users may keep tables of their own in it.
            try:
                _define_views(statements, workspace.database)
            except (duckdb.IOException, duckdb.ConnectionException):
                # New versions show through the old views, which lack only their new columns.
                return _stamped(stamp)[:1] == [_hash(statements)]
        else:
            with tempfile.TemporaryDirectory() as elsewhere, workspace.staging() as scratch:
                fresh = Path(elsewhere, workspace.database.name)
                _define_views(statements, fresh)
                publish(Path(shutil.copy(fresh, scratch)), workspace.database)
        stamp.write_text(f"{_hash(statements)} {state}")
    return True


def recover(workspace: Workspace) -> None:
    """Clear up after processes that were killed. Without room or leave to write, that waits."""
    with suppress(OSError):
        workspace.sweep()
        for marker in liveness.abandoned(workspace.running.glob("*")):
            from .files import close_dead_run  # It loads Arrow, which a query can do without.

            close_dead_run(workspace, marker.name)


def is_workspace(workspace: Workspace) -> bool:
    """Whether anything has been ingested or recorded there."""
    stored = ("results/format-version", "datasets/*/dataset.parquet", "concepts/*/1/about.parquet")
    return any(any(workspace.root.glob(pattern)) for pattern in stored)


def _state(workspace: Workspace) -> str:
    """A hash of all that the views follow from. It needs no query."""
    return _hash([_ROW_VIEWS_REVISION, views.definitions(workspace), views.versions(workspace)])


def _hash(texts: object) -> str:
    return hashlib.sha256(repr(texts).encode()).hexdigest()


def _stamped(stamp: Path) -> list[str]:
    """The hashes of the statements and of the state, as of the last update of the views."""
    return stamp.read_text().split() if stamp.exists() else []


def _define_views(statements: list[str], database: Path) -> None:
    # Older clients open the file only if it is written in their format.
    with views.opened(database, storage_compatibility_version="v1.0.0") as connection:
        connection.execute(";\n".join(["begin", *statements, "commit"]))


def _seed(workspace: Workspace) -> None:
    """Give each view a file with no rows, because DuckDB fails on a glob that matches nothing."""
    import polars as pl

    from ..concepts.store import CONCEPTS
    from ..datasets.store import ATTRIBUTE_COLUMNS, DATASET_COLUMNS
    from . import schemas

    with views.opened() as connection:
        no_scorings = connection.sql(scorings.NO_ROWS).to_arrow_table()
    seeds = {
        scorings.SEED: pl.DataFrame(no_scorings),
        "datasets/_empty/dataset.parquet": pl.DataFrame(schema=DATASET_COLUMNS),
        "datasets/_empty/attributes.parquet": pl.DataFrame(schema=ATTRIBUTE_COLUMNS),
        "results/runs/_empty.parquet": pl.DataFrame(schemas.RUNS.empty_table()),
        _NO_TRIALS: pl.DataFrame(schemas.TRIALS.empty_table()),
        "concepts/_empty/0/about.parquet": pl.DataFrame(CONCEPTS.empty_table()),
    }
    with workspace.staging() as scratch:
        staged = scratch / "seed"
        for name, no_rows in seeds.items():
            if (workspace.root / name).exists():
                continue
            with staged.open("wb") as file:
                no_rows.write_parquet(file)
            publish(staged, workspace.root / name)
        choices.record(workspace, {})
        staged.write_text(f"{FORMAT_VERSION}\n")
        publish(staged, workspace.format_file)
