"""Whether a condensed concept may serve, by the evaluation that its verdict goes by."""

import json

from ibl_core.evaluation.intervals import Estimate

from ....warehouse.concepts import store
from ...experiments.grouping import Grouped
from ...experiments.spec import CondenseSpec
from ..gaps import short_of_guessing
from ..publishing import worse_than
from .evaluation import Evaluation
from .splits import protocol_for

_FEWEST_SPLITS = 5


def with_enough_splits(spec: CondenseSpec, grouping: Grouped) -> CondenseSpec:
    """Two or three splits give so wide an interval that a lead of 40 points may not count."""
    if spec.trials is None or spec.trials >= _FEWEST_SPLITS:
        return spec
    fewest = min(_FEWEST_SPLITS, protocol_for(grouping, None)[1])
    return spec.model_copy(update={"trials": max(spec.trials, fewest)})


def review(evaluation: Evaluation, serving: store.Version | None) -> store.Review:
    measure, scores = evaluation.measure, evaluation.lines["condensed"].scores
    if measure not in scores:
        return store.Review("The splits have too few rows to score.")
    rejected = short_of_guessing(evaluation.lines["majority"].gaps[measure], measure)
    if serving and not rejected:
        theirs = _recorded_scores(serving)
        shared = (m for m in (measure, "balanced_accuracy") if m in theirs and m in scores)
        if by := next(shared, None):
            rejected = worse_than(serving, theirs[by], scores[by], by)
    return store.Review(rejected)


def _recorded_scores(version: store.Version) -> dict[str, Estimate]:
    """A score that was stored without an interval is taken as exact."""
    provenance = json.loads(version.about("provenance"))
    intervals = provenance.get("intervals", {})
    return {
        measure: Estimate(mean, *intervals.get(measure, (mean, mean)))
        for measure, mean in provenance.items()
        if isinstance(mean, float)
    }
