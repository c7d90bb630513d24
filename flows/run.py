"""An experiment from start to end: ingest, plan, run what is not yet recorded, summarise.

Nothing here knows where the work is done. `orchestration` supplies that, as `Steps`.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Protocol, TypeVar

import pyarrow as pa

from ibl_core.errors import InputError

from ..warehouse.results import analyses, recording, scorings, views
from ..warehouse.workspace import Workspace
from .concepts.condense import Condensed, condense
from .concepts.scoring import ScoredFile, files_to_score, identify, score
from .concepts.update import Updated, update
from .experiments import measuring
from .experiments.batches import Batch, Collect, reason, record
from .experiments.datasets import PreparedDataset, prepare
from .experiments.downloads import UnavailableError
from .experiments.plan import Plan, left_idle, plan_of, settings
from .experiments.spec import CondenseSpec, Experiment, Published
from .experiments.studies import Alteration
from .experiments.trials import Trial
from .outputs import require_writable

T = TypeVar("T")
_KEYS = [key for key in analyses.SETTING if key != "dataset"]
_HOW_TO_SUPPLY = "Put the files in one folder, set IBL_DATA_DIR to it, and run again."


@dataclass(frozen=True)
class Outcome:
    """What a run found. `summary` covers all of its trials, whichever run recorded them.

    It has the columns of the `summary` view, and `published` has others' figures for its rows.
    `baselines` score a constant prediction on each data set, and `measure` is the one asked for.
    """

    data: list[PreparedDataset]
    summary: pa.Table
    published: list[Published | None]
    computed: int
    concepts: list[Updated | Condensed]
    baselines: list[dict[str, Any]]
    measure: str | None
    scored: tuple[ScoredFile, ...] = ()


class IncompleteError(InputError):
    """Some data sets or learners failed. `outcome` holds the results of the rest."""

    def __init__(self, message: str, outcome: Outcome | None = None) -> None:
        super().__init__(message)
        self.outcome = outcome


class Steps(Protocol):
    """How the working steps are carried out."""

    def call(self, kind: str, label: str, work: Callable[[], T]) -> T:
        """Do one step on one data set or concept."""

    def share_out(self, batches: list[Batch], collect: Collect) -> None:
        """Have every batch computed and collected, in any order and from any thread."""


def execute(
    experiment: Experiment, workspace: Workspace, steps: Steps, unattended: bool = False
) -> Outcome:
    """Run all of an experiment that can be run, and then raise what could not.

    If nothing can be run the workspace is left alone, unless nobody is there to see the error.
    """
    name, as_json = experiment.name, experiment.model_dump_json()
    try:
        learners = settings(experiment)
        data, failures = _ingest(experiment, workspace, steps)
        if not (data or experiment.concept_jobs or experiment.predict):
            raise IncompleteError(_listed(failures))
        plan = plan_of(experiment, data, learners)
        if not failures:
            measuring.require_suited(experiment.measure, plan)
    except InputError as error:
        if unattended:
            recording.record_failure(workspace, name, error, as_json)
        raise
    if data and len(data) == len(experiment.datasets):
        failures += left_idle(data, learners)
    published = _published(plan)

    with recording.record_run(workspace, name, as_json, _as_recorded(published)) as run:
        concepts, not_updated = _concept_jobs(experiment, run, steps)
        scored, not_scored = _score_files(experiment, run, steps)
        measuring.record_choices(workspace, experiment.measure, plan)
        computed, failed = record(run, plan, steps.share_out, experiment.predictions)
        failures += not_updated + not_scored + failed
        summary, theirs = _summary(workspace, plan, published)
        baselines = list(measuring.baselines(workspace, plan, summary))
        outcome = Outcome(data, summary, theirs, computed, concepts, baselines, experiment.measure)
        outcome = replace(outcome, scored=tuple(scored))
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
            work = partial(prepare, spec, experiment, workspace, taken)
            data.append(steps.call("ingest", spec.label, work))
        except UnavailableError as error:
            failures.append(str(error))
            advice = [_HOW_TO_SUPPLY]
        except Exception as error:
            why = reason(error)
            failures.append(why if spec.label in why else f"{spec.label}: {why}")
    return data, failures + advice


def _concept_jobs(
    experiment: Experiment, run: recording.Run, steps: Steps
) -> tuple[list[Updated | Condensed], list[str]]:
    done: list[Updated | Condensed] = []
    workspace, failures = run.workspace, []
    for spec in experiment.concept_jobs:
        label = spec.name or spec.label
        try:
            if isinstance(spec, CondenseSpec):
                if spec.out:
                    require_writable(spec.out, workspace, experiment.references)
                work = partial(
                    condense,
                    spec,
                    workspace,
                    experiment.seed,
                    steps.share_out,
                    run,
                    experiment.folder,
                )
                done.append(steps.call("condense", label, work))
            else:
                done.append(steps.call("update", label, partial(update, spec, workspace, run.id)))
        except Exception as error:
            failures.append(f"concept {label}: {reason(error)}")
    return done, failures


def _score_files(
    experiment: Experiment, run: recording.Run, steps: Steps
) -> tuple[list[ScoredFile], list[str]]:
    """A file that fails holds up no other."""
    done, failures = [], []
    for spec in experiment.predict:
        try:
            outs = files_to_score(spec)
        except Exception as error:
            failures.append(f"predict {spec.concept}: {reason(error)}")
            continue
        for path, out in outs.items():
            try:
                scoring_id, _ = identify(spec, path, out, experiment)
                if not scorings.file_of(run.workspace, scoring_id).exists():
                    work = partial(score, spec, path, out, experiment, run)
                    done.append(steps.call("predict", path.name, work))
            except Exception as error:
                failures.append(f"predict {path.name}: {reason(error)}")
    return done, failures


def _setting(trial: Trial) -> tuple[Any, ...]:
    return tuple(getattr(trial, key) for key in _KEYS)


def _published(plan: Plan) -> dict[Trial, Published]:
    """The published figures, under a trial of each setting that they stand beside."""
    return {
        trial: prepared.published[trial.learner]
        for prepared, trials in plan
        for trial in trials
        if trial.repetition == 0 and trial.learner in prepared.published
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


def _summary(
    workspace: Workspace, plan: Plan, published: dict[Trial, Published]
) -> tuple[pa.Table, list[Published | None]]:
    """The summary of the planned trials, in the experiment's order, with curves last."""
    planned = [t for _, trials in plan for t in sorted(trials, key=lambda t: bool(t.train_size))]
    found = views.summary_of(workspace, [trial.id for trial in planned])
    places = {tuple(row.values()): at for at, row in enumerate(found.select(_KEYS).to_pylist())}
    firsts = {_setting(t): t for t in planned if t.repetition == 0 and _setting(t) in places}
    order = pa.array([places[key] for key in firsts], pa.int64())
    return found.take(order), [published.get(trial) for trial in firsts.values()]


def _listed(failures: list[str]) -> str:
    return "\n  ".join(["These were left out:"] * (len(failures) > 1) + failures)
