"""An experiment from start to end: ingest, plan, run what is not yet recorded, summarise.

Nothing here knows Prefect. The flow runs `execute` with its two working steps wrapped as tasks.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from flows.experiment import MAX_TRIALS, Experiment, Published
from flows.progress import progress_bar
from flows.sources import Ready, ingest_all
from flows.trials import Trial, params_json, run_trials
from ibl_core import registry
from ibl_core.errors import InputError
from warehouse import results, views
from warehouse.workspace import Workspace

# A batch is a task, and all that an interruption loses. This much is about a second's work.
_BATCH_ROWS = 200_000
_BATCH_TRIALS = 300
_MAX_SETTINGS = 10_000

Ingest = Callable[[Experiment, Workspace], tuple[list[Ready], list[str]]]
RunBatch = Callable[[Workspace, str, list[Trial]], pa.Table]


@dataclass(frozen=True)
class Cell:
    """One learner's result on one data set: a row as in the `summary` view."""

    summary: dict[str, Any]
    published: Published | None


@dataclass(frozen=True)
class Outcome:
    """What a run found. `cells` cover all of its trials, whichever run recorded them."""

    data: list[Ready]
    cells: list[Cell]
    computed: int


class IncompleteError(InputError):
    """Some data could not be had. `outcome` holds the results on the rest."""

    def __init__(self, message: str, outcome: Outcome | None = None) -> None:
        super().__init__(message)
        self.outcome = outcome


def run_batch(workspace: Workspace, dataset: str, trials: list[Trial]) -> pa.Table:
    """Run some trials of one data set."""
    try:
        return run_trials(workspace, trials)
    except InputError as error:
        raise InputError(f"{dataset}: {error}") from error


def execute(
    experiment: Experiment,
    workspace: Workspace,
    ingest: Ingest = ingest_all,
    run_batch: RunBatch = run_batch,
) -> Outcome:
    """Run an experiment. Its input is checked whole before the workspace is touched."""
    workspace.check_format()
    learners = settings(experiment)
    data, unavailable = ingest(experiment, workspace)
    if not data:
        raise IncompleteError(_how_to_supply(unavailable))
    plan = [(ready, list(_trials(experiment, ready, learners))) for ready in data]

    with results.recording(workspace, experiment.name, experiment.model_dump_json()) as run:
        batches = list(_batches(plan, run.recorded()))
        computed = sum(len(trials) for _, trials in batches)
        with progress_bar("trials", computed) as advance:
            for dataset, trials in batches:
                run.add(run_batch(workspace, dataset, trials))
                advance(len(trials))
        run.commit()
        outcome = Outcome(data, _cells(workspace, plan), computed)
        if unavailable:
            raise IncompleteError(_how_to_supply(unavailable), outcome)
    return outcome


def settings(experiment: Experiment) -> list[tuple[str, str]]:
    """Each distinct learner and parameters of the experiment's grids, checked."""
    count = sum(math.prod(map(len, learner.axes)) for learner in experiment.learners)
    if count > _MAX_SETTINGS:
        raise InputError(f"The grids have {count:,} settings; the limit is {_MAX_SETTINGS:,}.")
    protocols = (spec.protocol or experiment.protocol for spec in experiment.datasets)
    total = count * sum(experiment.trials or protocol.folds or 1 for protocol in protocols)
    if total > MAX_TRIALS:
        raise InputError(f"That makes {total:,} trials; the limit is {MAX_TRIALS:,} a run.")
    found = (
        (learner.name, params_json(learner.name, params))
        for learner in experiment.learners
        for params in learner.grid()
    )
    return list(dict.fromkeys(found))


def _trials(
    experiment: Experiment, ready: Ready, learners: list[tuple[str, str]]
) -> Iterator[Trial]:
    protocol = ready.protocol.to_json()
    for repetition in range(experiment.trials or ready.protocol.usual_trials):
        for learner, params in learners:
            yield Trial(
                dataset_version=ready.dataset.version,
                test_version=ready.test.version if ready.test else None,
                protocol=protocol,
                learner=learner,
                learner_version=registry.LEARNERS[learner].version,
                params=params,
                repetition=repetition,
                seed=experiment.seed,
            )


def _batches(
    plan: list[tuple[Ready, list[Trial]]], recorded: set[str]
) -> Iterator[tuple[str, list[Trial]]]:
    taken: set[str] = set()
    for ready, trials in plan:
        new = [trial for trial in trials if trial.id not in recorded and trial.id not in taken]
        taken.update(trial.id for trial in new)
        rows = ready.protocol.rows_used(ready.dataset.rows) + (ready.test.rows if ready.test else 0)
        size = min(max(_BATCH_ROWS // rows, 1), _BATCH_TRIALS)
        for start in range(0, len(new), size):
            yield ready.dataset.name, new[start : start + size]


def _cells(workspace: Workspace, plan: list[tuple[Ready, list[Trial]]]) -> list[Cell]:
    """The summary of the planned trials, in the experiment's order."""
    keys = ("dataset_version", "test_version", "protocol", "learner", "params")
    ids = [trial.id for _, trials in plan for trial in trials]
    rows = {tuple(row[key] for key in keys): row for row in views.summary_of(workspace, ids)}
    published = {
        tuple(getattr(trial, key) for key in keys): ready.spec.published.get(trial.learner)
        for ready, trials in plan
        for trial in trials
    }
    return [Cell(rows[key], figures) for key, figures in published.items()]


def _how_to_supply(unavailable: list[str]) -> str:
    advice = "Put the files in one folder, set IBL_DATA_DIR to it, and run again."
    return "\n".join(["Some data sets were left out:", *(f"  {m}" for m in unavailable), advice])
