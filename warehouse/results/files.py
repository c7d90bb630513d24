"""Writing a file of runs or trials, and ending the record of a run whose process has died."""

from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from ..workspace import Workspace, publish
from .schemas import RUNS


def close_dead_run(workspace: Workspace, run_id: str) -> None:
    """Record the end of a run whose process could not. It ended at its last sign of life."""
    marks = list(workspace.results.glob(f"runs/{run_id}-*.parquet"))
    if [mark.stem for mark in marks] != [f"{run_id}-running"]:
        return
    (row,) = _read(marks[0], RUNS.names).to_pylist()
    times = [
        recorded_at
        for file in workspace.results.glob(f"trials/{run_id}-*.parquet")
        for recorded_at in _read(file, ["recorded_at"])["recorded_at"].to_pylist()
    ]
    outcome = {
        "status": "crashed",
        "error": "The process was killed, or could not write to the workspace.",
        "ended_at": max(times, default=row["started_at"]),
        "new_trials": len(times),
    }
    mark_run(workspace, row | outcome)


def _read(path: Path, columns: list[str]) -> pa.Table:
    with pq.ParquetFile(path) as file:
        return file.read(columns)


def mark_run(workspace: Workspace, row: dict[str, Any]) -> None:
    name = f"runs/{row['run_id']}-{row['status']}.parquet"
    add_file(workspace, pa.Table.from_pylist([row], schema=RUNS), name)


def add_file(workspace: Workspace, table: pa.Table, name: str) -> None:
    with workspace.staging() as scratch:
        with (scratch / "part").open("wb") as file:
            pq.write_table(table, file, compression="zstd")
        publish(scratch / "part", workspace.results / name)
