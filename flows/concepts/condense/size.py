"""How many rows to keep: as asked, by default, or the fewest within a loss of accuracy."""

import math
from typing import Any

import numpy as np

from ibl_core import registry
from ibl_core.evaluation.splits import StratifiedFolds

from ....warehouse.datasets.labelled_rows import LabelledRows
from ...experiments.spec import CondenseSpec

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


def choose(spec: CondenseSpec, seed: int, rows: int, train: LabelledRows) -> dict[str, Any]:
    """The learner's parameters for these training rows, which are all that a search sees.

    The default depends on the `rows` of the whole table, and never on a score.
    """
    if "budget" not in registry.LEARNERS[spec.learner].can:
        return {}
    if spec.max_loss is not None:
        return {"keep": _fewest_within(spec.max_loss / 100, spec.learner, seed, train)}
    floor = min(max(_FEWEST_ROWS, _FEWEST_PER_CLASS * len(train.classes)), rows // 3)
    return {"keep": spec.keep or (floor if floor > _USUAL_SHARE * rows else _USUAL_SHARE)}


def _fewest_within(loss: float, selector: str, seed: int, train: LabelledRows) -> int:
    """Climb from a row a class until a size passes inner validation, then narrow the last step.

    Small sizes are quick to fit, which is why it climbs. The result is the share that passed, of
    all the rows: a margin against a size that passed by luck.
    """
    if len(train) < 3:
        return len(train)
    splits = _inner_splits(train, seed)
    rows = len(splits[0][0])

    def accuracy(learner: str, **params: int) -> float:
        model = registry.build(learner, params, seed)
        hits = [
            model.fit(inner.attributes, inner.labels).predict(held.attributes)
            == held.labels.to_numpy(zero_copy_only=False)
            for inner, held in splits
        ]
        return float(np.concatenate(hits).mean())

    needed = accuracy(ALL_ROWS) - loss - 1e-12
    failed, size = None, len(np.unique(train.codes))
    while size < rows and accuracy(selector, keep=size) < needed:
        failed, size = size, max(size * _STEP, size + 1)
    size = min(size, rows)
    for _ in range(_HALVINGS):
        if failed is None or (middle := round(math.sqrt(failed * size))) in (failed, size):
            break
        if accuracy(selector, keep=middle) >= needed:
            size = middle
        else:
            failed = middle
    return math.ceil(size * len(train) / rows)


def _inner_splits(train: LabelledRows, seed: int) -> list[tuple[LabelledRows, LabelledRows]]:
    folds = max(3, len(train) // _MOST_VALIDATION_ROWS)
    count = min(folds, math.ceil(_VALIDATION_ROWS * folds / len(train)))
    splits = (StratifiedFolds(folds).split(train.codes, seed, fold) for fold in range(count))
    return [(train.take(inner), train.take(held)) for inner, held in splits if held is not None]
