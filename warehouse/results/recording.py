"""Recording runs and trials as Parquet files that never change once they are in place.

A run writes one file when it starts and one when it ends. Its trials are committed in batches,
under a lock that is held just long enough to drop those that another run has recorded meanwhile.
So no trial is ever stored twice, and the views need not weed out duplicates.
"""

import threading
import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pyarrow as pa

from .. import liveness
from ..workspace import Workspace
from . import catalog, views
from .files import add_file, mark_run

# Trials wait a tenth of the run's age, within these bounds, so that a long run makes few files.
LEAST_WAIT_SECONDS = 5.0
MOST_WAIT_SECONDS = 60.0
_FAILED_COMMITS_ALLOWED = 2

Published = Sequence[dict[str, Any]]
"""Others' figures, each for one of a run's settings."""


class Run:
    """An execution that is being recorded. Get one from `record_run`. Threads may share it."""

    def __init__(
        self, workspace: Workspace, experiment: str, settings: str, published: Published = ()
    ) -> None:
        self.workspace = workspace
        self.started_at = datetime.now(UTC)
        self.id = f"{self.started_at:%Y%m%dT%H%M%S}-{uuid.uuid4().hex[:8]}"
        self.new_trials = 0
        self._about = {"experiment": experiment, "settings": settings, "published": published}
        self._waiting: list[pa.Table] = []
        self._began = time.monotonic()
        self._guard = threading.RLock()
        self._timer: threading.Timer | None = None
        self._failed_commits = 0
        self._recorded: set[str] = set()
        self._files_read: set[Path] = set()

    def recorded(self) -> set[str]:
        """The IDs of all trials that any run has committed by now."""
        with self._guard:
            files = set((self.workspace.results / "trials").glob("*.parquet")) - self._files_read
            self._recorded.update(views.trial_ids_in(files))
            self._files_read |= files
            return self._recorded

    def add(self, trials: pa.Table) -> None:
        """Record a `trial_table`. It is committed soon, however long the next one takes."""
        with self._guard:
            self._waiting.append(trials)
            if self._failed_commits > _FAILED_COMMITS_ALLOWED:
                self.commit()  # Raises, so that a run does not compute for hours on a full disk.
            elif self._timer is None:
                self._commit_later()

    def commit(self) -> None:
        """Write the waiting trials as one file, less those that are recorded already."""
        with self._guard:
            if self._timer:
                self._timer.cancel()
                self._timer = None
            if not self._waiting:
                return
            trials = pa.concat_tables(self._waiting)
            with self.workspace.lock():
                positions = {id_: row for row, id_ in enumerate(trials["trial_id"].to_pylist())}
                new = sorted(positions[id_] for id_ in positions.keys() - self.recorded())
                if new:
                    now = datetime.now(UTC)
                    trials = _filled(trials.take(new), run_id=self.id, recorded_at=now)
                    name = f"trials/{self.id}-{uuid.uuid4().hex[:8]}{views.TRIALS_ENDING}"
                    add_file(self.workspace, trials, name)
                    self.new_trials += len(new)
            self._waiting.clear()
            self._failed_commits = 0

    def _commit_later(self) -> None:
        def commit() -> None:
            with self._guard:
                if self._timer is not timer:
                    return
                try:
                    self.commit()
                except Exception:  # It may pass. If not, `add` or the run's end raises it.
                    self._failed_commits += 1
                    self._commit_later()

        age = time.monotonic() - self._began
        wait = min(max(age / 10, LEAST_WAIT_SECONDS), MOST_WAIT_SECONDS)
        timer = self._timer = threading.Timer(wait, commit)
        timer.daemon = True
        timer.start()

    def _mark(self, status: str, **outcome: object) -> None:
        row = {"run_id": self.id, "started_at": self.started_at, "status": status}
        mark_run(
            self.workspace, row | {"package_version": version("iblearn")} | self._about | outcome
        )


@contextmanager
def record_run(
    workspace: Workspace, experiment: str, settings: str = "{}", published: Published = ()
) -> Iterator[Run]:
    """Record a run. However the block ends, the trials added so far are kept."""
    catalog.prepare(workspace)
    run = Run(workspace, experiment, settings, published)
    workspace.running.mkdir(exist_ok=True)
    marker = workspace.running / run.id

    def end(status: str, error: str | None = None) -> None:
        run._mark(status, error=error, ended_at=datetime.now(UTC), new_trials=run.new_trials)
        marker.unlink()

    with liveness.alive(marker):
        try:
            try:
                run._mark("running")
                yield run
            finally:
                run.commit()
        except BaseException as error:
            # On a full disk the marker stays instead, and a later command closes the run.
            with suppress(OSError):
                if isinstance(error, Exception):
                    end("failed", str(error) or type(error).__name__)
                else:
                    end("interrupted")
            raise
        end("completed")


def record_failure(
    workspace: Workspace, experiment: str, error: Exception, settings: str = "{}"
) -> None:
    """Record a run that failed before it could begin."""
    catalog.prepare(workspace)
    run = Run(workspace, experiment, settings)
    run._mark("failed", error=str(error), ended_at=run.started_at, new_trials=0)


def _filled(table: pa.Table, **values: object) -> pa.Table:
    for name, value in values.items():
        field = table.field(name)
        column = pa.repeat(pa.scalar(value, field.type), len(table))
        table = table.set_column(table.schema.get_field_index(name), field, column)
    return table
