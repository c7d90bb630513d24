"""Condensing a data set: choose the rows, evaluate them on held-out rows, and save the concept."""

from dataclasses import dataclass

from ibl_core import registry
from ibl_core.arrays import Ints
from ibl_core.errors import InputError

from ....warehouse.concepts import store
from ....warehouse.concepts.saved import SavedConcept
from ....warehouse.datasets import Dataset
from ....warehouse.results import recording
from ....warehouse.workspace import Workspace
from ...experiments.trials import load_labelled
from ...progress import progress_bar
from .evaluation import Evaluation, draw_up, protocol_for
from .size import Budget, CondenseOptions, choose


@dataclass(frozen=True)
class Condensed:
    """The saved concept, and what it costs."""

    dataset: Dataset
    saved: SavedConcept
    version: store.Version
    evaluation: Evaluation

    @property
    def row_ids(self) -> Ints:
        assert self.saved.retained_ids is not None
        return self.saved.retained_ids


def selectors() -> list[str]:
    """The learners that pick a subset of the rows. Finding them loads every learner."""
    learners = registry.LEARNERS.items()
    return [name for name, entry in learners if hasattr(entry.load(), "fit_resample")]


def require_possible(choice: CondenseOptions) -> None:
    entry = registry.LEARNERS.get(choice.learner)
    if entry is None or not hasattr(entry.load(), "fit_resample"):
        raise InputError(
            f"{choice.learner!r} is not a learner that picks a subset of the rows. "
            f"Choose from {', '.join(selectors())}."
        )
    if choice.budget != Budget() and not choice.takes_budget:
        raise InputError(
            f"{choice.learner} sets its own size, so `keep` and `max_loss` do not apply to it."
        )


def condense(
    workspace: Workspace, dataset: Dataset, choice: CondenseOptions, name: str | None = None
) -> Condensed:
    """Record the held-out trials, fit on all labelled rows, and store the concept as `name`."""
    require_possible(choice)
    labelled = load_labelled(workspace, dataset.version)
    choice = choice.settled(labelled)
    protocol, splits = protocol_for(len(labelled), choice.splits)
    with (
        recording.record_run(workspace, f"condense {dataset.name}", choice.to_json()) as run,
        progress_bar("selections: one for each held-out split, then all rows", splits + 1) as done,
    ):
        evaluation = draw_up(run, dataset, choice, protocol, splits, lambda: done(1))
        learner = registry.build(choice.learner, choose(choice, labelled), choice.seed)
        learner.fit(labelled.attributes, labelled.labels)
        saved = SavedConcept.trained_on(
            dataset,
            learner,
            labelled.row_ids,
            accuracy=evaluation.condensed.accuracy.mean,
            balanced_accuracy=evaluation.condensed.balanced_accuracy.mean,
            measured_by=evaluation.condensed.trial_ids,
        )
        version = store.add(workspace, name or f"{dataset.name}-condensed", saved)
    return Condensed(dataset, saved, version, evaluation)
