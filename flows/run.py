"""An experiment from start to end: ingest, plan, run what is not yet recorded, summarise.

Nothing here knows Prefect. The flow runs `execute` with a `Steps` that makes each step a task.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from ibl_core.errors import InputError

from ..warehouse.results import analyses, recording, views
from ..warehouse.workspace import Workspace
from .concepts import update as updating
from .concepts.condense.renewing import Renewed, renew, require_out_writable
from .concepts.update import Updated
from .experiments import datasets as sources
from .experiments.batches import Batch, BatchResult, Compute, batches_of, reason
from .experiments.datasets import PreparedDataset
from .experiments.downloads import UnavailableError
from .experiments.plan import Plan, left_idle, plan_of, settings
from .experiments.spec import ConceptSpec, CondenseSpec, DatasetSpec, Experiment, Published
from .experiments.studies import Alteration
from .experiments.trials import Trial
from .orchestration import pool
from .progress import progress_bar

_KEYS = [key for key in analyses.SETTING if key != "dataset"]
_HOW_TO_SUPPLY = "Put the files in one folder, set IBL_DATA_DIR to it, and run again."


@dataclass(frozen=True)
class SummaryRow:
    """One learner's result on one data set: a row as in the `summary` view."""

    summary: dict[str, Any]
    published: Published | None


@dataclass(frozen=True)
class Outcome:
    """What a run found. `cells` cover all of its trials, whichever run recorded them."""

    data: list[PreparedDataset]
    cells: list[SummaryRow]
    computed: int
    updates: tuple[Updated | Renewed, ...] = ()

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
    ) -> PreparedDataset:
        """Store one data set. `taken` has the version of each name that is in use already."""
        return sources.ingest(spec, experiment, workspace, taken)

    def update(self, spec: ConceptSpec, workspace: Workspace, run_id: str) -> Updated:
        """Continue one concept."""
        return updating.update(spec, workspace, run_id)

    def condense(self, spec: CondenseSpec, workspace: Workspace, seed: int) -> Renewed:
        """Condense one data set."""
        return renew(spec, workspace, seed)

    def batch(self, batch: Batch, compute: Compute) -> BatchResult:
        """Have one batch computed."""
        return compute(batch)

    def trials(self, batches: list[Batch], collect: Callable[[BatchResult], None]) -> None:
        """Have every batch computed and collected, in any order and from any thread."""
        pool.share_out(batches, self.batch, collect)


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
        if not (data or experiment.concept_jobs):
            raise IncompleteError(_listed(failures))
    except InputError as error:
        if unattended:
            recording.record_failure(workspace, name, error, as_json)
        raise
    plan = plan_of(experiment, data, learners)
    if data and len(data) == len(experiment.datasets):
        failures += left_idle(data, learners)
    published = _published(plan)

    with recording.record_run(workspace, name, as_json, _as_recorded(published)) as run:
        updates, not_updated = _update(experiment, run, steps)
        computed, failed = _run_trials(plan, run, steps)
        failures += not_updated + failed
        outcome = Outcome(data, _cells(workspace, plan, published), computed, tuple(updates))
        if failures:
            raise IncompleteError(_listed(failures), outcome)
    return outcome


def _ingest(
    experiment: Experiment, workspace: Workspace, steps: Steps
) -> tuple[list[PreparedDataset], list[str]]:
    data: list[PreparedDataset] = []
    failures, advice = [], []
    for spec in experiment.datasets:
        taken = {prepared.dataset.name: prepared.dataset.version for prepared in data}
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
    experiment: Experiment, run: recording.Run, steps: Steps
) -> tuple[list[Updated | Renewed], list[str]]:
    updates: list[Updated | Renewed] = []
    failures = []
    for spec in experiment.concept_jobs:
        try:
            if isinstance(spec, CondenseSpec):
                require_out_writable(spec, experiment, run.workspace)
                updates.append(steps.condense(spec, run.workspace, experiment.seed))
            else:
                updates.append(steps.update(spec, run.workspace, run.id))
        except Exception as error:
            failures.append(f"concept {spec.name}: {reason(error)}")
    return updates, failures


def _run_trials(plan: Plan, run: recording.Run, steps: Steps) -> tuple[int, list[str]]:
    """The number of trials computed, and why others were not."""
    batches = list(batches_of(run.workspace, plan, run.recorded()))
    computed: list[int] = []
    failures: dict[str, str] = {}
    with progress_bar("trials", sum(len(batch.trials) for batch in batches)) as advance:

        def collect(done: BatchResult) -> None:
            run.add(done.rows)
            computed.append(len(done.rows))
            failures.update(done.failures)
            advance(done.attempted)

        steps.trials(batches, collect)
    run.commit()
    return sum(computed), [f"{what}: {why}" for what, why in sorted(failures.items())]


def _setting(trial: Trial) -> tuple[Any, ...]:
    return tuple(getattr(trial, key) for key in _KEYS)


def _published(plan: Plan) -> dict[Trial, Published]:
    """The published figures, under a trial of each setting that they stand beside."""
    return {
        trial: prepared.spec.published[trial.learner]
        for prepared, trials in plan
        for trial in trials
        if trial.repetition == 0 and trial.learner in prepared.spec.published
        if trial.alteration == Alteration() and trial.train_size is None
    }


def _as_recorded(published: dict[Trial, Published]) -> recording.Published:
    return [
        {key: getattr(trial, key) for key in ("dataset_version", "protocol", "learner", "params")}
        | {
            "published_accuracy": figures.accuracy / 100,
            "published_storage": figures.storage and figures.storage / 100,
            "published_name": figures.name,
        }
        for trial, figures in published.items()
    ]


def _cells(workspace: Workspace, plan: Plan, published: dict[Trial, Published]) -> list[SummaryRow]:
    """The summary of the planned trials, in the experiment's order, with curves last."""
    planned = [t for _, trials in plan for t in sorted(trials, key=lambda t: bool(t.train_size))]
    found = views.summary_of(workspace, [trial.id for trial in planned])
    rows = {tuple(row[key] for key in _KEYS): row for row in found}
    firsts = {_setting(trial): trial for trial in planned if trial.repetition == 0}
    return [
        SummaryRow(rows[key], published.get(trial)) for key, trial in firsts.items() if key in rows
    ]


def _listed(failures: list[str]) -> str:
    return "\n  ".join(["These were left out:"] * (len(failures) > 1) + failures)
