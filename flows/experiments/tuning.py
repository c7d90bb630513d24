"""Choosing a learner's parameters inside a trial's training side."""

from collections.abc import Callable, Mapping
from itertools import product
from typing import Any

import numpy as np

from ibl_core.evaluation.measures import is_uneven

from ...warehouse.datasets.labelled_rows import LabelledRows
from .inner_splits import inner_splits
from .scoring import scores_of

KEY = "tune"
"""Among a trial's parameters: the `grid` of values to try, and the `measure` to choose by."""
FOLDS = 3
_LOWER_IS_BETTER = ("log_loss", "rmse", "mae")


def grid(axes: Mapping[str, list[Any]]) -> list[dict[str, Any]]:
    return [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]


def best(
    tune: Mapping[str, Any], build: Callable[[dict[str, Any]], Any], train: LabelledRows, seed: int
) -> dict[str, Any]:
    """The values with the best mean score on inner splits; the first of those that are level."""
    counts = np.array(list(train.class_counts.values()))
    usual = "rmse" if train.is_numeric else "auc" if is_uneven(counts) else "accuracy"
    measure = tune.get("measure", usual)
    splits = inner_splits(train, FOLDS, seed)

    def merit(values: dict[str, Any]) -> float:
        found = [
            scores_of(build(values).fit(inner.attributes, inner.y), inner, held).get(measure)
            for inner, held in splits
        ]
        mean = np.mean([score for score in found if score is not None] or [0])
        return float(-mean if measure in _LOWER_IS_BETTER else mean)

    return max(grid(tune["grid"]), key=merit)
