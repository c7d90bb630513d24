"""A classifier's columns in the output of `predict`: its class, and its probabilities."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pyarrow as pa

from ibl_core.arrays import Floats, Ints
from ibl_core.errors import InputError
from ibl_core.evaluation.measures import positive_class
from ibl_core.threads import blocks

from ...warehouse.concepts.saved import SavedConcept
from ...warehouse.reading.names import listing

MOST_COLUMNS = 100
"""With more classes than this, only the predicted one's probability is given."""
_MOST_PROBABILITIES = 1 << 23


@dataclass(frozen=True)
class Threshold:
    """A class that is predicted just where its probability is at least `least`."""

    code: int
    least: float


def threshold_of(given: Any, saved: SavedConcept, texts: Sequence[str]) -> Threshold:
    """From 0.3, which is for the rarer of two classes, or from "yes=0.3" or {"yes": 0.3}."""
    if saved.is_regression:
        raise InputError("`threshold` is for classes, and this concept predicts numbers.")
    label: Any = None
    if isinstance(given, Mapping) and len(given) == 1:
        ((label, given),) = given.items()
    elif isinstance(given, str):
        named, _, number = given.rpartition("=")
        label, given = named.strip() or None, _number(number)
    if isinstance(given, bool) or not (isinstance(given, Real) and 0 <= float(given) <= 1):
        raise InputError("`threshold` is a probability, such as 0.3, or CLASS=0.3.")
    if label is None:
        code = positive_class(saved.concept.class_counts)
    else:
        names = list(texts) if isinstance(label, str) else saved.concept.classes.tolist()
        code = names.index(label) if label in names else None
    if code is None:
        raise InputError(
            f"Give `threshold` as CLASS={given:g}, with one of {listing(list(texts))}."
        )
    return Threshold(code, float(given))


def _number(text: str) -> float | None:
    try:
        return float(text.strip().removesuffix("%")) / (100 if "%" in text else 1)
    except ValueError:
        return None


def classify(
    learner: Any, rows: pa.Table, threshold: Threshold | None
) -> tuple[Ints, dict[str, Floats]]:
    """Positions among the learner's classes, and the columns of probabilities."""
    labels = learner.classes_.tolist()
    is_few = len(labels) <= MOST_COLUMNS
    names = [f"probability_{label}" for label in labels] if is_few else ["probability"]
    predicted, shown = np.empty(len(rows), np.int64), np.empty((len(names), len(rows)))
    for part in blocks(len(rows), _MOST_PROBABILITIES // len(labels) + 1):
        codes, shares = learner.predict_with_proba(rows[part])
        if threshold:
            others = np.where(np.arange(len(labels)) == threshold.code, -1, shares).argmax(axis=1)
            codes = np.where(shares[:, threshold.code] >= threshold.least, threshold.code, others)
        predicted[part] = codes
        shown[:, part] = shares.T if is_few else shares[np.arange(len(codes)), codes]
    return predicted, dict(zip(names, shown, strict=True))
