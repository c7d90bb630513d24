"""Condensing a data set: choose the rows, bill them on held-out rows, and save the concept."""

from dataclasses import dataclass

from flows.condensing.bill import Bill, draw_up, protocol_for
from flows.condensing.size import Budget, Choice, choose
from flows.progress import progress_bar
from flows.trials import load_examples
from ibl_core import registry
from ibl_core.arrays import Ints
from ibl_core.errors import InputError
from warehouse import results
from warehouse.concepts import store
from warehouse.concepts.saved import SavedConcept
from warehouse.datasets import Dataset
from warehouse.workspace import Workspace


@dataclass(frozen=True)
class Condensed:
    """The saved concept, and what it costs."""

    dataset: Dataset
    saved: SavedConcept
    version: store.Version
    bill: Bill

    @property
    def row_ids(self) -> Ints:
        assert self.saved.retained_ids is not None
        return self.saved.retained_ids


def selectors() -> list[str]:
    """The learners that pick a subset of the rows. Finding them loads every learner."""
    learners = registry.LEARNERS.items()
    return [name for name, entry in learners if hasattr(entry.load(), "fit_resample")]


def require_possible(choice: Choice) -> None:
    entry = registry.LEARNERS.get(choice.learner)
    if entry is None or not hasattr(entry.load(), "fit_resample"):
        raise InputError(
            f"{choice.learner!r} is not a learner that picks a subset of the rows. "
            f"Choose from {', '.join(selectors())}."
        )
    if choice.budget != Budget() and not choice.takes_budget:
        raise InputError(
            f"{choice.learner} sets its own size, so --keep and --max-loss do not apply to it."
        )


def condense(
    workspace: Workspace, dataset: Dataset, choice: Choice, name: str | None = None
) -> Condensed:
    """Record the held-out trials, fit on all labelled rows, and store the concept as `name`."""
    require_possible(choice)
    examples = load_examples(workspace, dataset.version)
    choice = choice.settled(examples)
    protocol, splits = protocol_for(len(examples), choice.splits)
    with (
        results.recording(workspace, f"condense {dataset.name}", choice.to_json()) as run,
        progress_bar("selections: one for each held-out split, then all rows", splits + 1) as done,
    ):
        bill = draw_up(run, dataset, choice, protocol, splits, lambda: done(1))
        learner = registry.build(choice.learner, choose(choice, examples), choice.seed)
        learner.fit(examples.attributes, examples.labels)
        saved = SavedConcept.trained_on(
            dataset,
            learner,
            examples.row_ids,
            accuracy=bill.condensed.accuracy.mean,
            balanced_accuracy=bill.condensed.balanced_accuracy.mean,
            measured_by=bill.condensed.trial_ids,
        )
        version = store.add(workspace, name or f"{dataset.name}-condensed", saved)
    return Condensed(dataset, saved, version, bill)
