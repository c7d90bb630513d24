"""Recording runs and trials as Parquet files that never change once they are in place.

A run writes one file when it starts and one when it ends. Its trials are committed in batches,
under a lock that is held just long enough to drop those that another run has recorded meanwhile.
So no trial is ever stored twice, and the views need not weed out duplicates.
"""

import time
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from warehouse import catalog, views
from warehouse.workspace import Workspace, publish

COMMIT_EVERY_SECONDS = 10.0

_TIME = pa.timestamp("us", tz="UTC")
_CLASS_SCORE = pa.struct({"label": pa.string(), "n_test": pa.int64(), "hits": pa.int64()})

RUNS = pa.schema(
    {
        "run_id": pa.string(),
        "experiment": pa.string(),
        "started_at": _TIME,
        "ended_at": _TIME,
        "status": pa.string(),
        "error": pa.string(),
        "new_trials": pa.int64(),
        "package_version": pa.string(),
        "settings": pa.string(),
    }
)

TRIALS = pa.schema(
    {
        "trial_id": pa.string(),
        "run_id": pa.string(),
        "dataset": pa.string(),
        "learner": pa.string(),
        "params": pa.string(),
        "protocol": pa.string(),
        "repetition": pa.int64(),
        "seed": pa.int64(),
        "n_train": pa.int64(),
        "n_test": pa.int64(),
        "accuracy": pa.float64(),
        "balanced_accuracy": pa.float64(),
        "n_retained": pa.int64(),
        "n_stored": pa.int64(),
        "storage": pa.float64(),
        "retained_ids": pa.list_(pa.int64()),
        "classes": pa.list_(_CLASS_SCORE),
        "fit_seconds": pa.float64(),
        "predict_seconds": pa.float64(),
        "dataset_version": pa.string(),
        "test_version": pa.string(),
        "learner_version": pa.int64(),
        "learner_seed": pa.int64(),
        "recorded_at": _TIME,
    }
)


def trial_table(trials: Iterable[dict[str, Any]]) -> pa.Table:
    """Trials in their stored form. A column that a trial leaves out is NULL."""
    return pa.Table.from_pylist(list(trials), schema=TRIALS)


class Run:
    """An execution that is being recorded. Get one from `recording`."""

    def __init__(self, workspace: Workspace, experiment: str, settings: str) -> None:
        self.workspace = workspace
        self.started_at = datetime.now(UTC)
        self.id = f"{self.started_at:%Y%m%dT%H%M%S}-{uuid.uuid4().hex[:8]}"
        self.new_trials = 0
        self._about = {"experiment": experiment, "settings": settings}
        self._waiting: list[pa.Table] = []
        self._committed_at = time.monotonic()
        self._recorded: set[str] = set()
        self._files_read: set[Path] = set()

    def recorded(self) -> set[str]:
        """The IDs of all trials that any run has committed by now."""
        files = set((self.workspace.results / "trials").glob("*.parquet")) - self._files_read
        self._recorded.update(views.trial_ids_in(files))
        self._files_read |= files
        return self._recorded

    def add(self, trials: pa.Table) -> None:
        """Record a `trial_table`: with the next commit, which is at most seconds away."""
        self._waiting.append(trials)
        if time.monotonic() - self._committed_at >= COMMIT_EVERY_SECONDS:
            self.commit()

    def commit(self) -> None:
        """Write the waiting trials as one file, less those that are recorded already."""
        if not self._waiting:
            return
        trials = pa.concat_tables(self._waiting)
        with self.workspace.lock():
            positions = {id_: row for row, id_ in enumerate(trials["trial_id"].to_pylist())}
            new = sorted(positions[id_] for id_ in positions.keys() - self.recorded())
            if new:
                trials = _filled(trials.take(new), run_id=self.id, recorded_at=datetime.now(UTC))
                self._publish(trials, f"trials/{self.id}-{uuid.uuid4().hex[:8]}.parquet")
                self.new_trials += len(new)
        self._waiting.clear()
        self._committed_at = time.monotonic()

    def _mark(self, status: str, **outcome: object) -> None:
        row = {"run_id": self.id, "started_at": self.started_at, "status": status}
        row |= {"package_version": version("iblearn"), **self._about, **outcome}
        self._publish(pa.Table.from_pylist([row], schema=RUNS), f"runs/{self.id}-{status}.parquet")

    def _publish(self, table: pa.Table, name: str) -> None:
        with self.workspace.staging() as scratch:
            with (scratch / "part").open("wb") as file:
                pq.write_table(table, file, compression="zstd")
            publish(scratch / "part", self.workspace.results / name)


@contextmanager
def recording(workspace: Workspace, experiment: str, settings: str = "{}") -> Iterator[Run]:
    """Record a run. However the block ends, the trials added so far are kept."""
    catalog.prepare(workspace)
    run = Run(workspace, experiment, settings)

    def end(status: str, error: str | None = None) -> None:
        run._mark(status, error=error, ended_at=datetime.now(UTC), new_trials=run.new_trials)

    try:
        try:
            run._mark("running")
            yield run
        finally:
            run.commit()
    except Exception as error:
        end("failed", str(error) or type(error).__name__)
        raise
    except BaseException:
        end("interrupted")
        raise
    end("completed")


def _filled(table: pa.Table, **values: object) -> pa.Table:
    for name, value in values.items():
        field = table.field(name)
        column = pa.repeat(pa.scalar(value, field.type), len(table))
        table = table.set_column(table.schema.get_field_index(name), field, column)
    return table
