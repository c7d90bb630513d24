"""What a run's results are judged by: its measure, its costs, and the baseline to beat."""

import json
from collections.abc import Iterator
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ibl_core import registry
from ibl_core.errors import InputError
from ibl_core.evaluation import measures
from ibl_core.evaluation.scores import Errors

from ...warehouse.datasets.labelled_rows import LabelledRows
from ...warehouse.results import choices
from ...warehouse.results.analyses import MEASURES
from ...warehouse.workspace import Workspace
from . import tuning
from .datasets import PreparedDataset
from .plan import Plan
from .scoring import MOST_PROBABILITIES, mean_cost
from .spec import Costs
from .studies import Alteration
from .trials import Trial, rows_of

Scores = dict[str, float | None]


def require_suited(measure: str | None, plan: Plan) -> None:
    """A measure is for classes or for numbers, and some data set must have that kind of target."""
    tasks = {task for prepared, trials in plan for task in _tasks(prepared, trials)}
    if measure and tasks and MEASURES[measure].task not in tasks:
        suited = ", ".join(name for name, other in MEASURES.items() if other.task in tasks)
        raise InputError(
            f"`measure={measure!r}` is for {MEASURES[measure].task}, and this is {tasks.pop()}. "
            f"Choose one of {suited}."
        )


def record_choices(workspace: Workspace, measure: str | None, plan: Plan) -> None:
    """Have the views go by this run's measure and costs, on its data sets."""
    chosen = {data.dataset.version: choices.Choice(measure, data.costs) for data, _ in plan}
    with workspace.lock():
        choices.record(workspace, chosen)


def baselines(workspace: Workspace, plan: Plan, summary: pa.Table) -> Iterator[dict[str, Any]]:
    """Each data set's mean scores for a constant prediction, on the run's splits, unaltered."""
    # Only where a learner succeeded, since what made all fail may be the rows themselves.
    done = {
        (row["dataset_version"], row["protocol"], MEASURES[row["measure"]].task)
        for row in summary.select(["dataset_version", "protocol", "measure"]).to_pylist()
    }
    for prepared, trials in plan:
        splits = {trial.repetition: trial for trial in trials}.values()
        for task in _tasks(prepared, trials):
            if (prepared.dataset.version, prepared.protocol_json, task) not in done:
                continue
            scores = []
            for trial in splits:
                train, test = rows_of(workspace, _unaltered(trial))
                is_mean = task == "regression"
                scores.append(
                    _mean(train, test) if is_mean else _majority(train, test, prepared.costs)
                )
            known = {name: [x for s in scores if (x := s[name]) is not None] for name in scores[0]}
            yield {
                **{key: getattr(trials[0], key) for key in ("dataset_version", "test_version")},
                **{"protocol": prepared.protocol_json, "task": task, "trials": len(scores)},
                **{name: float(np.mean(values)) for name, values in known.items() if values},
            }


def _tasks(prepared: PreparedDataset, trials: list[Trial]) -> set[str]:
    tasks: set[str] = set()
    for learner, stored in {(trial.learner, trial.params) for trial in trials}:
        params = json.loads(stored)
        params.pop(tuning.KEY, None)
        tasks.add(registry.task_of(learner, params, prepared.dataset.task))
    return tasks


def _unaltered(trial: Trial) -> Trial:
    return replace(trial, train_size=None, **asdict(Alteration()))


def _mean(train: LabelledRows, test: LabelledRows) -> Scores:
    truth = test.as_numbers().labels.to_numpy()
    mean = train.as_numbers().labels.to_numpy().mean()
    return Errors.of(truth, np.full(len(truth), mean)).scores


def _majority(train: LabelledRows, test: LabelledRows, costs: Costs) -> Scores:
    """It names the commonest training class, and gives the classes' shares as probabilities."""
    classes = pa.concat_arrays([train.classes, test.classes]).unique().sort()
    labels = classes.to_pylist()
    seen, truth = (pc.index_in(s.classes, classes).to_numpy()[s.codes] for s in (train, test))
    shares = np.bincount(seen, minlength=len(labels)) / len(seen)
    probabilities = np.broadcast_to(shares, (len(truth), len(labels)))
    found = measures.Predicted(
        truth,
        np.full(len(truth), shares.argmax()),
        probabilities if probabilities.size <= MOST_PROBABILITIES else None,
        np.array([train.class_counts.get(label, 0) for label in labels]),
    )
    confusion = [(labels[true], labels[named], rows) for true, named, rows in found.confusion]
    scores = {name: measure(found) for name, measure in measures.MEASURES.items()}
    return scores | {"cost": mean_cost(confusion, costs) if any(costs.values()) else None}
