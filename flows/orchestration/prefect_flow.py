"""The Prefect flows: `run.execute`, with each of its steps as a task.

Batches only return their rows: the flow alone commits trials.
"""

import errno
import multiprocessing
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from prefect import Flow, State, flow, task
from prefect.artifacts import create_table_artifact
from prefect.cache_policies import NO_CACHE
from prefect.events import emit_event

from ibl_core.errors import InputError

from ...warehouse.reading.errors import ChangingFileError
from ...warehouse.results import recording
from ...warehouse.workspace import Workspace
from ..experiments.batches import Batch, BatchResult, Collect, Compute, compute
from ..experiments.spec import Experiment, load
from ..job import job
from ..run import IncompleteError, Outcome, execute
from . import pool

T = TypeVar("T")
RETRY_DELAYS_SECONDS = [1.0, 5.0, 20.0]
_LASTING = (errno.ENOENT, errno.ENOTDIR, errno.EISDIR, errno.EACCES, errno.EROFS, errno.ENOSPC)
_ARTIFACT_ROWS = 1000
_DETAILS = ("dataset_version", "test_version", "learner_version")


def _may_pass(_task: object, _run: object, state: State[Any]) -> bool:
    """Whether a task failed on I/O or a file being written, and not on the input itself."""
    error = state.data
    if isinstance(error, InputError):
        while isinstance(error, InputError):  # Each layer adds its own context to the message.
            if isinstance(error, ChangingFileError):
                return True
            error = error.__cause__
        # A damaged archive is an OSError too, but not one of the system's.
        return isinstance(error, OSError) and error.errno not in (None, *_LASTING)
    return isinstance(error, OSError) and error.errno not in _LASTING


# The warehouse is both the cache and the record, so Prefect keeps no results.
as_task = task(
    cache_policy=NO_CACHE,
    persist_result=False,
    retries=len(RETRY_DELAYS_SECONDS),
    retry_delay_seconds=RETRY_DELAYS_SECONDS,
    retry_condition_fn=_may_pass,
)


@as_task
def _step(label: str, work: Callable[[], T]) -> T:
    return work()


def _batch(batch: Batch, compute: Compute = compute) -> BatchResult:
    return compute(batch)


_batch_task: Any = as_task(_batch).with_options(name="trials", task_run_name="{batch}")


class _Tasks:
    def __init__(self, scheduler: str | None) -> None:
        self._scheduler = scheduler

    def call(self, kind: str, label: str, work: Callable[[], T]) -> T:
        step: Any = _step.with_options(name=kind, task_run_name=f"{kind} {{label}}")
        done: T = step(label, work)
        return done

    def share_out(self, batches: list[Batch], collect: Collect) -> None:
        if self._scheduler and batches:
            from . import cluster  # It needs the dask extra.

            cluster.share_out(self._scheduler, _batch_task, batches, collect)
        else:
            pool.share_out(batches, collect, _batch_task)


def run_flow(experiment: Experiment, workspace: Workspace, scheduler: str | None) -> Outcome:
    """Run an experiment as the flow `ibl-run`."""

    @flow(name="ibl-run", flow_run_name="{name}", persist_result=False)
    def run(name: str) -> Outcome:
        """Ingest an experiment's data, run the trials that are new, and record them."""
        return _execute(experiment, workspace, scheduler, unattended=False)

    return run(experiment.name)


def served_flow(
    file: Path,
    workspace: Workspace,
    scheduler: str | None,
    ended: Callable[[Outcome | Exception], None],
) -> Flow[[], None]:
    """The flow of one experiment file. It has no parameters, which a trigger could override.

    It runs in a process of its own, where it calls `ended`.
    """

    @flow(name="ibl-serve", persist_result=False)
    def run() -> None:
        """Run the experiment file as it reads now."""
        if parent := multiprocessing.parent_process():
            pool.end_after(parent.join)  # Or it would outlive a killed server.
        try:
            with job(workspace.root):
                ended(_execute(_load(file, workspace), workspace, scheduler, unattended=True))
        except Exception as error:
            ended(error)
            raise

    return run


def _load(file: Path, workspace: Workspace) -> Experiment:
    try:
        return load(file)
    except (InputError, OSError) as error:
        recording.record_failure(workspace, file.stem, error)
        raise


def _execute(
    experiment: Experiment, workspace: Workspace, scheduler: str | None, unattended: bool
) -> Outcome:
    try:
        outcome = execute(experiment, workspace, _Tasks(scheduler), unattended)
    except IncompleteError as error:
        if error.outcome:
            _show(error.outcome)
        raise
    _show(outcome)
    return outcome


def _emit_drift(outcome: Outcome) -> None:
    for each in outcome.scored:
        if reasons := {drift.attribute: drift.reason for drift in each.drift if drift.reason}:
            emit_event(
                "iblearn.drift",
                {"prefect.resource.id": f"iblearn.concept.{each.concept}"},
                payload={"scoring_id": each.scoring_id, "file": each.file, "attributes": reasons},
            )


def _show(outcome: Outcome) -> None:
    _emit_drift(outcome)
    summary = outcome.summary.slice(0, _ARTIFACT_ROWS).drop_columns(list(_DETAILS))
    filled = [name for name in summary.column_names if summary[name].null_count < len(summary)]
    rows = summary.select(filled).to_pylist()
    create_table_artifact(rows, key="ibl-summary", description=f"{outcome.computed:,} new trials")
