"""The Prefect flow: `steps.execute`, with ingest and each batch of trials as a task.

Tasks take specs, and batches only return their rows: the flow alone commits trials.
"""

import pyarrow as pa
from prefect import flow, task
from prefect.cache_policies import NO_CACHE
from prefect.utilities.annotations import quote

from flows import sources, steps
from flows.experiment import Experiment
from flows.trials import Trial
from warehouse.workspace import Workspace

# The warehouse is both the cache and the record, so Prefect keeps no results.
_task = task(cache_policy=NO_CACHE, persist_result=False)
_ingest = _task(sources.ingest_all).with_options(name="ingest", task_run_name="ingest")
_batch = _task(steps.run_batch).with_options(name="trials", task_run_name="trials on {dataset}")


@flow(name="ibl-run", flow_run_name="{experiment.name}", persist_result=False)
def experiment_flow(experiment: Experiment, workspace: str) -> steps.Outcome:
    """Ingest an experiment's data, run the trials that are not yet recorded, and record them."""
    return steps.execute(experiment, Workspace.at(workspace), _ingest, _run_batch)


def _run_batch(workspace: Workspace, dataset: str, trials: list[Trial]) -> pa.Table:
    # Unquoted, every field of every trial would be searched for futures.
    return _batch(workspace, dataset, quote(trials))  # type: ignore[call-overload]
