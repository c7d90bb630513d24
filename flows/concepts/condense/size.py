"""How many rows to keep: as asked, by default, or the fewest within a loss."""

import math
from functools import cache
from typing import Any

import numpy as np

from ibl_core import registry
from ibl_core.evaluation.measures import is_uneven

from ....warehouse.datasets.labelled_rows import LabelledRows
from ...experiments.inner_splits import inner_splits
from ...experiments.scoring import scores_of
from ...experiments.spec import CondenseSpec

_USUAL_SHARE = 0.05
_FEWEST_ROWS = 15
_FEWEST_PER_CLASS = 3
_VALIDATION_ROWS = 4000
"""Enough to tell two learners apart to within about a point."""
_MOST_VALIDATION_ROWS = 10_000
_STEP = 4
_HALVINGS = 2


def measure_for(labelled: LabelledRows) -> str:
    """Where classes are uneven, accuracy rewards ignoring the rare ones."""
    if labelled.source.task == "regression":
        return "r2"
    return "auc" if is_uneven(np.array(list(labelled.class_counts.values()))) else "accuracy"


def reference_for(measure: str) -> str:
    """The line from which a loss is counted. One neighbour's vote cannot rank."""
    return "boosting" if measure == "auc" else "full"


def nearest_neighbours(labelled: LabelledRows) -> str:
    """The learner that keeps all rows."""
    return "knn-regressor" if labelled.source.task == "regression" else "ib1"


def choose(
    learner: str, spec: CondenseSpec, seed: int, rows: int, train: LabelledRows
) -> dict[str, Any]:
    """The learner's parameters for these training rows, which are all that a search sees.

    The default depends on the `rows` of the whole table, and never on a score.
    """
    if "budget" not in registry.entry(learner).can:
        return {}
    if spec.max_loss is not None:
        return {"keep": _fewest_within(spec.max_loss / 100, learner, seed, train)}
    floor = min(max(_FEWEST_ROWS, _FEWEST_PER_CLASS * len(train.class_counts)), rows // 3)
    return {"keep": spec.keep or (floor if floor > _USUAL_SHARE * rows else _USUAL_SHARE)}


def _fewest_within(loss: float, selector: str, seed: int, train: LabelledRows) -> int:
    """Climb from a row a class until a size passes inner validation, then narrow the last step.

    Small sizes are quick to fit, which is why it climbs. The result is the share that passed, of
    all the rows: a margin against a size that passed by luck. If none passes, it is the best.
    """
    if len(train) < 3:
        return len(train)
    splits, measure = _inner_splits(train, seed), measure_for(train)
    rows = len(splits[0][0])

    @cache
    def score(learner: str, keep: int | None = None) -> float:
        model = registry.build(learner, {"keep": keep} if keep else {}, seed, train.source.task)
        found = [
            scores_of(model.fit(inner.attributes, inner.y), inner, held)[measure]
            for inner, held in splits
        ]
        return float(np.mean([value for value in found if value is not None] or [0]))

    is_boosting = reference_for(measure) == "boosting"
    needed = score("boosting" if is_boosting else nearest_neighbours(train)) - loss - 1e-12
    sizes = [min(len(np.unique(train.strata)), rows)]
    while sizes[-1] < rows and score(selector, sizes[-1]) < needed:
        sizes.append(min(sizes[-1] * _STEP, rows))
    failed, size = [0, *sizes][-2:]
    if score(selector, size) < needed:
        failed, size = 0, max(sizes, key=lambda size: score(selector, size))
    for _ in range(_HALVINGS):
        if not failed or (middle := round(math.sqrt(failed * size))) in (failed, size):
            break
        failed, size = (failed, middle) if score(selector, middle) >= needed else (middle, size)
    return math.ceil(size * len(train) / rows)


def _inner_splits(train: LabelledRows, seed: int) -> list[tuple[LabelledRows, LabelledRows]]:
    folds = max(3, len(train) // _MOST_VALIDATION_ROWS)
    count = min(folds, math.ceil(_VALIDATION_ROWS * folds / len(train)))
    return inner_splits(train, folds, seed, count)
