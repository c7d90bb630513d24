"""Testing a fitted learner: its predictions for the test rows, and their measures."""

import time
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ibl_core.evaluation.measures import MEASURES, Predicted, is_uneven
from ibl_core.evaluation.scores import Errors

from ...warehouse.datasets.labelled_rows import LabelledRows
from ...warehouse.results.schemas import PREDICTION

MOST_PROBABILITIES = 50_000_000
MOST_RECORDED = 1_000_000
"""Probabilities or numbers that the trials of one setting record, over `RECORDING_TRIALS`."""
RECORDING_TRIALS = 10


def scores_of(
    learner: Any, train: LabelledRows, test: LabelledRows, repetition: int | None = None
) -> dict[str, Any]:
    """The columns of a trial that come from testing.

    With its `repetition`, they include each prediction if the earlier trials have left room.
    """

    def has_room(width: int) -> bool:
        is_early = repetition is not None and repetition < RECORDING_TRIALS
        return is_early and ((repetition or 0) + 1) * len(test) * width <= MOST_RECORDED

    started = time.perf_counter()
    if test.is_numeric:
        truth = test.labels.to_numpy()
        predicted = np.concatenate([learner.predict(X) for X, _ in test.batches()])
        scores: dict[str, Any] = {"predict_seconds": time.perf_counter() - started}
        if has_room(1):
            scores["predictions"] = _each(test, value=truth, predicted_value=predicted)
        return Errors.of(truth, predicted).scores | scores
    labels, found = predictions_of(learner, train, test)
    scores = {"predict_seconds": time.perf_counter() - started}
    if found.probabilities is not None and has_room(len(labels)):
        shares = pa.FixedSizeListArray.from_arrays(found.probabilities.ravel(), len(labels))
        each = _each(test, label=found.truth, prediction=found.predicted, probabilities=shares)
        scores |= {"labels": labels, "predictions": each}
    rows, _, hits = found.tallies.tolist()
    return scores | {
        **{name: measure(found) for name, measure in MEASURES.items()},
        "positive": None if found.positive is None else labels[found.positive],
        "uneven": is_uneven(found.counts),
        "confusion": [(labels[true], labels[named], n) for true, named, n in found.confusion],
        "classes": [
            {"label": label, "n_test": tested, "hits": right}
            for label, tested, right in zip(labels, rows, hits, strict=True)
            if tested
        ],
    }


def mean_cost(
    confusion: Sequence[tuple[str, str, int]], costs: Mapping[str, Mapping[str, float]]
) -> float:
    """For a test row. Unless listed, a mistake costs 1 and a right answer nothing."""
    total = sum(n * costs.get(true, {}).get(named, true != named) for true, named, n in confusion)
    return total / sum(n for *_, n in confusion)


def _each(test: LabelledRows, **columns: Any) -> pa.StructArray:
    columns["row_id"] = test.row_ids
    arrays = [
        pa.array(columns[f.name]).cast(f.type) if f.name in columns else pa.nulls(len(test), f.type)
        for f in PREDICTION
    ]
    return pa.StructArray.from_arrays(arrays, fields=list(PREDICTION))


def predictions_of(
    learner: Any, train: LabelledRows, test: LabelledRows
) -> tuple[list[str], Predicted]:
    """The classes of both sides, sorted, and the predictions in terms of them."""
    classes = pa.concat_arrays([train.classes, test.classes]).unique().sort()

    def codes(labels: pa.Array) -> Any:
        return pc.index_in(labels, classes).to_numpy()

    own = codes(train.as_labels(learner.classes_))
    if len(test) * len(classes) > MOST_PROBABILITIES:
        probabilities = None
        predicted = np.concatenate([learner.predict(X) for X, _ in test.batches()])
        predicted = codes(train.as_labels(predicted))
    else:
        both = [learner.predict_with_proba(X) for X, _ in test.batches()]
        probabilities = np.zeros((len(test), len(classes)))
        predicted, probabilities[:, own] = map(np.concatenate, zip(*both, strict=True))
        predicted = own[predicted]
    # Of the whole data set, so that every split has the same positive class.
    counts = np.zeros(len(classes), np.int64)
    counts[codes(pa.array(list(train.class_counts), classes.type))] = list(
        train.class_counts.values()
    )
    truth = codes(test.classes)[test.codes]
    return classes.to_pylist(), Predicted(truth, predicted, probabilities, counts)
