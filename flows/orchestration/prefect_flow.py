"""The Prefect flows: `steps.execute`, with each ingest and each batch of trials as a task.

Tasks take specs, and batches only return their rows: the flow alone commits trials.
"""

import errno
from collections.abc import Callable, Mapping
from datetime import datetime
from pathlib import Path
from typing import Any

from prefect import Flow, State, flow, task
from prefect.artifacts import create_table_artifact
from prefect.cache_policies import NO_CACHE
from prefect.utilities.annotations import quote

from ibl_core.errors import InputError
from iblearn.cli.printing import note
from iblearn.cli.summary import summary_table

from ...warehouse.reading.errors import ChangingFileError
from ...warehouse.results import recording
from ...warehouse.workspace import Workspace
from ..concepts import update as updating
from ..concepts.condense.renewing import Renewed, renew
from ..concepts.update import Updated
from ..experiments import datasets as sources
from ..experiments import spec as experiments
from ..experiments.batches import Batch, BatchResult, Compute, compute, reason
from ..experiments.datasets import PreparedDataset
from ..experiments.spec import ConceptSpec, CondenseSpec, DatasetSpec, Experiment
from ..run import IncompleteError, Outcome, Steps, execute
from .start import end_with_parent

RETRY_DELAYS_SECONDS = [1.0, 5.0, 20.0]
_LASTING = (errno.ENOENT, errno.ENOTDIR, errno.EISDIR, errno.EACCES, errno.EROFS, errno.ENOSPC)
_ARTIFACT_ROWS = 1000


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
_task = task(
    cache_policy=NO_CACHE,
    persist_result=False,
    retries=len(RETRY_DELAYS_SECONDS),
    retry_delay_seconds=RETRY_DELAYS_SECONDS,
    retry_condition_fn=_may_pass,
)


def _batch(batch: Batch, compute: Compute = compute) -> BatchResult:
    return compute(batch)


ingest_task: Any = _task(sources.ingest).with_options(
    name="ingest", task_run_name="ingest {spec.label}"
)
update_task: Any = _task(updating.update).with_options(
    name="update", task_run_name="update {spec.name}"
)
condense_task: Any = _task(renew).with_options(
    name="condense", task_run_name="condense {spec.name}"
)
batch_task: Any = _task(_batch).with_options(name="trials", task_run_name="{batch}")


class _Tasks(Steps):
    def __init__(self, scheduler: str | None) -> None:
        self._scheduler = scheduler

    def ingest(
        self,
        spec: DatasetSpec,
        experiment: Experiment,
        workspace: Workspace,
        taken: Mapping[str, str],
    ) -> PreparedDataset:
        prepared: PreparedDataset = ingest_task(spec, quote(experiment), workspace, taken)
        return prepared

    def update(self, spec: ConceptSpec, workspace: Workspace, run_id: str) -> Updated:
        updated: Updated = update_task(spec, workspace, run_id)
        return updated

    def condense(self, spec: CondenseSpec, workspace: Workspace, seed: int) -> Renewed:
        renewed: Renewed = condense_task(spec, workspace, seed)
        return renewed

    def batch(self, batch: Batch, compute: Compute) -> BatchResult:
        done: BatchResult = batch_task(batch, compute)
        return done

    def trials(self, batches: list[Batch], collect: Callable[[BatchResult], None]) -> None:
        if self._scheduler and batches:
            from . import cluster

            cluster.share_out(self._scheduler, batch_task, batches, collect)
        else:
            super().trials(batches, collect)


@flow(name="ibl-run", flow_run_name="{experiment.name}", persist_result=False)
def experiment_flow(
    experiment: Experiment, workspace: str, scheduler: str | None = None
) -> Outcome:
    """Ingest an experiment's data, run the trials that are not yet recorded, and record them."""
    return _execute(experiment, Workspace.at(workspace), scheduler, unattended=False)


def served_flow(file: Path, workspace: Workspace, scheduler: str | None) -> Flow[[], None]:
    """The flow of one experiment file. It has no parameters, which a trigger could override."""

    @flow(name="ibl-serve", persist_result=False)
    def run() -> None:
        """Run the experiment file as it reads now."""
        _run_file(file, workspace, scheduler)

    return run


def _run_file(file: Path, workspace: Workspace, scheduler: str | None) -> None:
    end_with_parent()
    try:
        try:
            experiment = experiments.load(file)
        except (InputError, OSError) as error:
            recording.record_failure(workspace, file.stem, error)
            raise
        _log(str(_execute(experiment, workspace, scheduler, unattended=True)))
    except Exception as error:
        _log(f"Failed: {reason(error)}")
        raise


def _log(message: str) -> None:
    for line in f"{datetime.now():%Y-%m-%d %H:%M:%S} {message}".split("\n"):
        note(line)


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


def _show(outcome: Outcome) -> None:
    rows = summary_table(outcome.cells[:_ARTIFACT_ROWS])
    create_table_artifact(rows, key="ibl-summary", description=str(outcome))
