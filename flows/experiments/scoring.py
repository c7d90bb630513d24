"""Testing a fitted learner: its predictions for the test rows, and their measures."""

import time
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ibl_core.evaluation.measures import MEASURES, Predicted
from ibl_core.evaluation.scores import Errors

from ...warehouse.datasets.labelled_rows import LabelledRows

MOST_PROBABILITIES = 50_000_000


def scores_of(learner: Any, train: LabelledRows, test: LabelledRows) -> dict[str, Any]:
    """The columns of a trial that come from testing."""
    started = time.perf_counter()
    if pa.types.is_floating(test.classes.type):
        predicted = np.concatenate([learner.predict(X) for X, _ in test.batches()])
        took = {"predict_seconds": time.perf_counter() - started}
        return Errors.of(test.labels.to_numpy(), predicted).scores | took
    labels, found = predictions_of(learner, train, test)
    rows, _, hits = found.tallies.tolist()
    return {
        "predict_seconds": time.perf_counter() - started,
        **{name: measure(found) for name, measure in MEASURES.items()},
        "positive": None if found.positive is None else labels[found.positive],
        "classes": [
            {"label": label, "n_test": tested, "hits": right}
            for label, tested, right in zip(labels, rows, hits, strict=True)
            if tested
        ],
    }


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
