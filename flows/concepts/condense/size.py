"""How many rows to keep: as asked, by default, or the fewest within a loss."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from ibl_core import registry
from ibl_core.evaluation.measures import is_uneven
from ibl_core.selectors.coreset.students import ModelError

from ....warehouse.datasets.labelled_rows import LabelledRows
from ...experiments import subsets
from ...experiments.inner_splits import inner_splits
from ...experiments.scoring import scores_of
from ...experiments.spec import CondenseSpec
from .models import evaluated, on_all_rows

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
    params = {} if spec.model in (None, subsets.ANY) else {"model": spec.model}
    if spec.max_loss is not None:
        return params | {"keep": _fewest_within(spec, learner, params, seed, train)}
    floor = min(max(_FEWEST_ROWS, _FEWEST_PER_CLASS * len(train.class_counts)), rows // 3)
    return params | {"keep": spec.keep or (floor if floor > _USUAL_SHARE * rows else _USUAL_SHARE)}


def _fewest_within(
    spec: CondenseSpec, selector: str, params: dict[str, Any], seed: int, train: LabelledRows
) -> int:
    """Climb from a row a class until a size passes inner validation, then narrow the last step.

    Small sizes are quick to fit, which is why it climbs. The result is the share that passed, of
    all the rows: a margin against a size that passed by luck. If none passes, it is the best.
    """
    if len(train) < 3:
        return len(train)
    splits, measure = _inner_splits(train, seed), measure_for(train)
    rows = len(splits[0][0])

    models = evaluated(spec.model) if spec.model else []

    def build(learner: str, **params: Any) -> Any:
        return registry.build(learner, params, seed, train.source.task)

    def on_kept(inner: LabelledRows, keep: int) -> list[Any]:
        chooser = build(selector, keep=keep, **params).fit(inner.attributes, inner.y)
        positions, weights = subsets.Selection.of(chooser)
        return [subsets.fit(build(m), inner.take(positions), weights) for m in models] or [chooser]

    def on_all(inner: LabelledRows, learner: str) -> Any:
        if subset := on_all_rows(learner, len(inner)):
            inner = inner.take(subsets.drawn(subset, inner, seed).positions)
        return subsets.fit(build(learner), inner, None)

    def mean_score(fits: Callable[[LabelledRows], list[Any]]) -> float:
        found = [scores_of(f, inner, held)[measure] for inner, held in splits for f in fits(inner)]
        return float(np.mean([value for value in found if value is not None] or [0]))

    @cache
    def score(keep: int) -> float:
        try:
            return mean_score(lambda inner: on_kept(inner, keep))
        except ModelError:  # It has been seen to work on more rows.
            return -math.inf

    rival = "boosting" if reference_for(measure) == "boosting" else nearest_neighbours(train)
    needed = mean_score(lambda inner: [on_all(inner, learner) for learner in models or [rival]])
    needed -= (spec.max_loss or 0) / 100 + 1e-12
    sizes = [min(len(np.unique(train.strata)), rows)]
    while sizes[-1] < rows and score(sizes[-1]) < needed:
        sizes.append(min(sizes[-1] * _STEP, rows))
    failed, size = [0, *sizes][-2:]
    if score(size) < needed:
        failed, size = 0, max(sizes, key=score)
    for _ in range(_HALVINGS):
        if not failed or (middle := round(math.sqrt(failed * size))) in (failed, size):
            break
        failed, size = (failed, middle) if score(middle) >= needed else (middle, size)
    return math.ceil(size * len(train) / rows)


def _inner_splits(train: LabelledRows, seed: int) -> list[tuple[LabelledRows, LabelledRows]]:
    folds = max(3, len(train) // _MOST_VALIDATION_ROWS)
    count = min(folds, math.ceil(_VALIDATION_ROWS * folds / len(train)))
    return inner_splits(train, folds, seed, count)
