"""An experiment from start to end: ingest, plan, run what is not yet recorded, summarise.

Nothing here knows Prefect. The flow runs `execute` with a `Steps` that makes each step a task.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from flows import cores, sources, updating
from flows.batches import Batch, Compute, Done, batches_of, reason
from flows.downloads import UnavailableError
from flows.experiment import MAX_TRIALS, ConceptSpec, DatasetSpec, Experiment, Published
from flows.progress import progress_bar
from flows.sources import Ready
from flows.trials import Trial, params_json
from flows.updating import Updated
from ibl_core import registry
from ibl_core.errors import InputError
from warehouse import results, views
from warehouse.workspace import Workspace

_MAX_SETTINGS = 10_000
_HOW_TO_SUPPLY = "Put the files in one folder, set IBL_DATA_DIR to it, and run again."

Plan = list[tuple[Ready, list[Trial]]]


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
    updates: tuple[Updated, ...] = ()

    def __str__(self) -> str:
        recorded = sum(cell.summary["trials"] for cell in self.cells) - self.computed
        ran = f"Ran {self.computed:,} trials; {recorded:,} were recorded already."
        lines = [line for update in self.updates for line in (*update.notes, str(update))]
        return "\n".join([*lines, ran] if self.data else lines)


class IncompleteError(InputError):
    """Some data sets or learners failed. `outcome` holds the results of the rest."""

    def __init__(self, message: str, outcome: Outcome | None = None) -> None:
        super().__init__(message)
        self.outcome = outcome


class Steps:
    """How the working steps are carried out. These are plain calls, on this machine's cores."""

    def ingest(
        self,
        spec: DatasetSpec,
        experiment: Experiment,
        workspace: Workspace,
        taken: Mapping[str, str],
    ) -> Ready:
        """Store one data set. `taken` has the version of each name that is in use already."""
        return sources.ingest(spec, experiment, workspace, taken)

    def update(self, spec: ConceptSpec, workspace: Workspace, run_id: str) -> Updated:
        """Continue one concept."""
        return updating.update(spec, workspace, run_id)

    def batch(self, batch: Batch, compute: Compute) -> Done:
        """Have one batch computed."""
        return compute(batch)

    def trials(self, batches: list[Batch], collect: Callable[[Done], None]) -> None:
        """Have every batch computed and collected, in any order and from any thread."""
        cores.share_out(batches, self.batch, collect)


def execute(
    experiment: Experiment,
    workspace: Workspace,
    steps: Steps | None = None,
    unattended: bool = False,
) -> Outcome:
    """Run all of an experiment that can be run, and then raise what could not.

    If nothing can be run the workspace is left alone, unless nobody is there to see the error.
    """
    steps = steps or Steps()
    workspace.check_format()
    name, as_json = experiment.name, experiment.model_dump_json()
    try:
        learners = settings(experiment)
        data, failures = _ingest(experiment, workspace, steps)
        if not (data or experiment.concepts):
            raise IncompleteError(_listed(failures))
    except InputError as error:
        if unattended:
            results.record_failure(workspace, name, error, as_json)
        raise
    plan = [(ready, list(_trials(experiment, ready, learners))) for ready in data]

    with results.recording(workspace, name, as_json) as run:
        updates, not_updated = _update(experiment, run, steps)
        computed, failed = _run_trials(plan, run, steps)
        failures += not_updated + failed
        outcome = Outcome(data, _cells(workspace, plan), computed, tuple(updates))
        if failures:
            raise IncompleteError(_listed(failures), outcome)
    return outcome


def _ingest(
    experiment: Experiment, workspace: Workspace, steps: Steps
) -> tuple[list[Ready], list[str]]:
    data: list[Ready] = []
    failures, advice = [], []
    for spec in experiment.datasets:
        taken = {ready.dataset.name: ready.dataset.version for ready in data}
        try:
            data.append(steps.ingest(spec, experiment, workspace, taken))
        except UnavailableError as error:
            failures.append(str(error))
            advice = [_HOW_TO_SUPPLY]
        except Exception as error:
            why = reason(error)
            failures.append(why if spec.label in why else f"{spec.label}: {why}")
    return data, failures + advice


def _update(
    experiment: Experiment, run: results.Run, steps: Steps
) -> tuple[list[Updated], list[str]]:
    updates, failures = [], []
    for spec in experiment.concepts:
        try:
            updates.append(steps.update(spec, run.workspace, run.id))
        except Exception as error:
            failures.append(f"concept {spec.name}: {reason(error)}")
    return updates, failures


def _run_trials(plan: Plan, run: results.Run, steps: Steps) -> tuple[int, list[str]]:
    """The number of trials computed, and why others were not."""
    batches = list(batches_of(run.workspace, plan, run.recorded()))
    computed: list[int] = []
    failures: dict[str, str] = {}
    with progress_bar("trials", sum(len(batch.trials) for batch in batches)) as advance:

        def collect(done: Done) -> None:
            run.add(done.rows)
            computed.append(len(done.rows))
            failures.update(done.failures)
            advance(done.attempted)

        steps.trials(batches, collect)
    run.commit()
    return sum(computed), [f"{what}: {why}" for what, why in sorted(failures.items())]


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


def _cells(workspace: Workspace, plan: Plan) -> list[Cell]:
    """The summary of the planned trials, in the experiment's order."""
    keys = ("dataset_version", "test_version", "protocol", "learner", "params")
    ids = [trial.id for _, trials in plan for trial in trials]
    rows = {tuple(row[key] for key in keys): row for row in views.summary_of(workspace, ids)}
    published = {
        tuple(getattr(trial, key) for key in keys): ready.spec.published.get(trial.learner)
        for ready, trials in plan
        for trial in trials
    }
    return [Cell(rows[key], figures) for key, figures in published.items() if key in rows]


def _listed(failures: list[str]) -> str:
    return "\n  ".join(["These were left out:"] * (len(failures) > 1) + failures)
