"""How many rows to keep: as asked, by default, or the fewest within a loss of accuracy."""

import json
import math
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from ibl_core import registry
from ibl_core.evaluation.splits import StratifiedFolds

from ....warehouse.datasets.labelled_rows import LabelledRows

ALL_ROWS = "ib1"
"""The learner that a subset is held against."""

_USUAL_SHARE = 0.05
_FEWEST_ROWS = 15
_FEWEST_PER_CLASS = 3
_VALIDATION_ROWS = 4000
"""Enough to tell two learners apart to within about a point."""
_MOST_VALIDATION_ROWS = 10_000
_STEP = 4
_HALVINGS = 2


@dataclass(frozen=True)
class Budget:
    """At most one of: a share or number of rows, and the points of accuracy that may be lost."""

    keep: float | int | None = None
    max_loss: float | None = None


@dataclass(frozen=True)
class CondenseOptions:
    """All that the user chose. `model` is a further model to measure the kept rows with."""

    learner: str = "condenser"
    budget: Budget = Budget()
    splits: int | None = None
    seed: int = 0
    model: str | None = None

    @property
    def takes_budget(self) -> bool:
        return "keep" in registry.build(self.learner).get_params()

    def settled(self, labelled: LabelledRows) -> "CondenseOptions":
        """With the default budget filled in. It depends on the table's size, never on a score."""
        if self.budget != Budget() or not self.takes_budget:
            return self
        floor = max(_FEWEST_ROWS, _FEWEST_PER_CLASS * len(labelled.classes))
        floor = min(floor, len(labelled) // 3)
        keep = floor if floor > _USUAL_SHARE * len(labelled) else _USUAL_SHARE
        return replace(self, budget=Budget(keep))

    def to_json(self) -> str:
        return json.dumps(asdict(self))


def choose(choice: CondenseOptions, train: LabelledRows) -> dict[str, Any]:
    """The learner's parameters for these training rows, which are all that a search sees."""
    if choice.budget.max_loss is not None:
        return {"keep": _fewest_within(choice.budget.max_loss / 100, choice, train)}
    return {} if choice.budget.keep is None else {"keep": choice.budget.keep}


def _fewest_within(loss: float, choice: CondenseOptions, train: LabelledRows) -> int:
    """Climb from a row a class until a size passes inner validation, then narrow the last step.

    Small sizes are quick to fit, which is why it climbs. The result is the share that passed, of
    all the rows: a margin against a size that passed by luck.
    """
    if len(train) < 3:
        return len(train)
    splits = _inner_splits(train, choice.seed)
    rows = len(splits[0][0])

    def accuracy(learner: str, **params: int) -> float:
        model = registry.build(learner, params, choice.seed)
        hits = [
            model.fit(inner.attributes, inner.labels).predict(held.attributes)
            == held.labels.to_numpy(zero_copy_only=False)
            for inner, held in splits
        ]
        return float(np.concatenate(hits).mean())

    needed = accuracy(ALL_ROWS) - loss - 1e-12
    failed, size = None, len(np.unique(train.codes))
    while size < rows and accuracy(choice.learner, keep=size) < needed:
        failed, size = size, max(size * _STEP, size + 1)
    size = min(size, rows)
    for _ in range(_HALVINGS):
        if failed is None or (middle := round(math.sqrt(failed * size))) in (failed, size):
            break
        if accuracy(choice.learner, keep=middle) >= needed:
            size = middle
        else:
            failed = middle
    return math.ceil(size * len(train) / rows)


def _inner_splits(train: LabelledRows, seed: int) -> list[tuple[LabelledRows, LabelledRows]]:
    folds = max(3, len(train) // _MOST_VALIDATION_ROWS)
    count = min(folds, math.ceil(_VALIDATION_ROWS * folds / len(train)))
    splits = (StratifiedFolds(folds).split(train.codes, seed, fold) for fold in range(count))
    return [(train.take(inner), train.take(held)) for inner, held in splits if held is not None]
