"""Choosing a learner's parameters inside a trial's training side."""

from collections.abc import Callable, Mapping
from itertools import product
from typing import Any

import numpy as np

from ibl_core.evaluation.measures import is_uneven

from ...warehouse.datasets.labelled_rows import LabelledRows
from ...warehouse.results.analyses import MEASURES
from .inner_splits import inner_splits
from .scoring import mean_cost, scores_of

KEY = "tune"
"""Among a trial's parameters: the `grid` to try, the `measure` to choose by, and its `costs`."""
FOLDS = 3


def grid(axes: Mapping[str, list[Any]]) -> list[dict[str, Any]]:
    return [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]


def best(
    tune: Mapping[str, Any], build: Callable[[dict[str, Any]], Any], train: LabelledRows, seed: int
) -> dict[str, Any]:
    """The values with the best mean score on inner splits; the first of those that are level."""
    counts = np.array(list(train.class_counts.values()))
    usual = "rmse" if train.is_numeric else "auc" if is_uneven(counts) else "accuracy"
    measure = tune.get("measure", usual)
    if MEASURES[measure].task != MEASURES[usual].task:
        measure = usual
    splits = inner_splits(train, FOLDS, seed)

    def score(values: dict[str, Any], inner: LabelledRows, held: LabelledRows) -> Any:
        found = scores_of(build(values).fit(inner.attributes, inner.y), inner, held)
        if measure == "cost":
            return mean_cost(found["confusion"], tune["costs"])
        return found[measure]

    def merit(values: dict[str, Any]) -> float:
        found = [score(values, *split) for split in splits]
        mean = np.mean([one for one in found if one is not None] or [0])
        return float(-mean if MEASURES[measure].lower_is_better else mean)

    return max(grid(tune["grid"]), key=merit)
