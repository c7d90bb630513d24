"""The columns of recorded runs and trials."""

from collections.abc import Iterable
from itertools import accumulate
from typing import Any

import pyarrow as pa

from .analyses import ADDED, CONFUSION

_TIME = pa.timestamp("us", tz="UTC")
_CLASS_SCORE = pa.struct({"label": pa.string(), "n_test": pa.int64(), "hits": pa.int64()})
_WEIGHT = pa.struct({"attribute": pa.string(), "weight": pa.float64()})
PREDICTION = pa.struct(
    {"row_id": pa.int64(), "label": pa.int32(), "prediction": pa.int32()}
    | {"probabilities": pa.list_(pa.float64())}
    | {"value": pa.float64(), "predicted_value": pa.float64()}
)
_CELL = pa.struct({"label": pa.string(), "prediction": pa.string(), "n_test": pa.int64()})
_NESTED = {CONFUSION: pa.list_(_CELL)}
_PUBLISHED = pa.struct(
    dict.fromkeys(("dataset_version", "protocol", "learner", "params"), pa.string())
    | {"published_accuracy": pa.float64(), "published_storage": pa.float64()}
    | {"published_name": pa.string()}
)

RUNS = pa.schema(
    {
        "run_id": pa.string(),
        "experiment": pa.string(),
        "started_at": _TIME,
        "ended_at": _TIME,
        "status": pa.string(),
        "error": pa.string(),
        "new_trials": pa.int64(),
        "package_version": pa.string(),
        "settings": pa.string(),
        "published": pa.list_(_PUBLISHED),
    }
)

TRIALS = pa.schema(
    {
        "trial_id": pa.string(),
        "run_id": pa.string(),
        "dataset": pa.string(),
        "learner": pa.string(),
        "params": pa.string(),
        "protocol": pa.string(),
        "repetition": pa.int64(),
        "seed": pa.int64(),
        "attribute_noise": pa.float64(),
        "class_noise": pa.float64(),
        "noisy_test": pa.bool_(),
        "irrelevant": pa.int64(),
        "train_size": pa.int64(),
        "n_train": pa.int64(),
        "n_test": pa.int64(),
        "n_labelled": pa.int64(),
        "accuracy": pa.float64(),
        "balanced_accuracy": pa.float64(),
        "rmse": pa.float64(),
        "mae": pa.float64(),
        "r2": pa.float64(),
        "n_retained": pa.int64(),
        "n_stored": pa.int64(),
        "storage": pa.float64(),
        "retained_ids": pa.list_(pa.int64()),
        "dropped_ids": pa.list_(pa.int64()),
        "classes": pa.list_(_CLASS_SCORE),
        "weights": pa.list_(_WEIGHT),
        "fit_seconds": pa.float64(),
        "predict_seconds": pa.float64(),
        "dataset_version": pa.string(),
        "test_version": pa.string(),
        "learner_version": pa.int64(),
        "learner_seed": pa.int64(),
        "recorded_at": _TIME,
        "labels": pa.list_(pa.string()),
        "predictions": pa.list_(PREDICTION),
    }
    | {column: _NESTED.get(kind) or pa.type_for_alias(kind) for column, kind in ADDED.items()}
)


def trial_table(trials: Iterable[dict[str, Any]]) -> pa.Table:
    """Trials in their stored form. A column that a trial leaves out is NULL."""
    rows, field = list(trials), TRIALS.field("predictions")
    table = pa.Table.from_pylist([row | {field.name: None} for row in rows], schema=TRIALS)
    # They are Arrow arrays already, which `from_pylist` would take apart.
    each = [row.get(field.name, pa.array([], PREDICTION)) for row in rows]
    ends = pa.array(accumulate(map(len, each), initial=0), pa.int32())
    column = pa.ListArray.from_arrays(ends, pa.concat_arrays([pa.array([], PREDICTION), *each]))
    return table.set_column(TRIALS.get_field_index(field.name), field, column)


def without_predictions(trials: pa.Table) -> pa.Table:
    field = TRIALS.field("predictions")
    none = pa.nulls(len(trials), field.type)
    return trials.set_column(TRIALS.get_field_index(field.name), field, none)
