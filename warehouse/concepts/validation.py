"""What must hold of a concept from a file, since compiled code checks no bounds.

A learner checks its own state, in `from_concept`.
"""

import numpy as np

from ibl_core.concept import Concept
from ibl_core.data.batch import LARGEST
from ibl_core.data.labels import Classes

from .description import Description

_MOST_ROWS = 2**53


def require(holds: object, otherwise: str) -> None:
    if not holds:
        raise ValueError(otherwise)


def require_classes(classes: Classes) -> None:
    require(classes.ndim == 1 and len(classes), "it lists no classes")
    require(
        not any(label is None or isinstance(label, list | dict) for label in classes.tolist()),
        "a class is not a single value",
    )
    require((classes[:-1] < classes[1:]).all(), "its classes are repeated or out of order")


def require_numbers(classes: Classes) -> None:
    require(classes.dtype == float and np.isfinite(classes).all(), "its target is not all numbers")


def require_valid(concept: Concept) -> None:
    """Raise a ValueError that names the first thing wrong."""
    stored, counts = concept.stored, concept.class_counts
    require(concept.retained.any(), "it retains no row")
    names = concept.schema.names
    require(len(set(names)) == len(names), "two attributes share a name")
    require(len(counts) == len(concept.classes), "it has not one count for each class")
    require(0 < sum(counts.tolist()) < _MOST_ROWS, "its class counts are impossible")
    require((stored.labels >= 0).all(), "a row's label is not among its classes")
    require(
        (np.bincount(stored.labels, minlength=len(counts)) <= counts).all(),
        "it stores more rows of a class than it has seen",
    )
    require(
        ((stored.hits >= 0) & (stored.hits <= stored.attempts)).all(),
        "a row's hits do not fit its attempts",
    )
    require(type(concept.seed) is int and concept.seed >= 0, "its seed is not a whole number")
    require(type(concept.k) is int and 0 < concept.k < _MOST_ROWS, "its k is not a count")
    power = concept.metric.power
    require(type(power) is int and 0 <= power <= 2, "its power is not 0, 1 or 2")
    _require_within_ranges(concept)


def require_matching(about: Description, concept: Concept) -> None:
    """The saved reading must yield the columns that the concept measures."""
    target = about.columns["target"]
    require(target not in concept.schema.names, "its target is also an attribute")
    if about.reading is None:
        return
    kinds = {column.name: column.kind for column in about.reading.columns}
    require(len(kinds) == len(about.reading.columns), "its reading lists a column twice")
    require(about.reading.target == target and target in kinds, "its reading has another target")
    for attribute in concept.schema.columns:
        read_as = kinds.get(attribute.name, "ignored")
        require(
            read_as != "ignored" and attribute.kind in (read_as, "undecided"),
            f"its reading does not fit {attribute.name!r}",
        )


def _require_within_ranges(concept: Concept) -> None:
    metric, values = concept.metric, concept.stored.values
    lowest, highest = np.fmin.reduce(values), np.fmax.reduce(values)
    for at, attribute in enumerate(concept.schema.attributes):
        name, low, high = repr(attribute.name), metric.low[at], metric.high[at]
        if attribute.kind == "nominal":
            require(not lowest[at] < 0, f"{name} holds a value that is not among its categories")
        if low != np.inf:
            is_code = low.is_integer() and high.is_integer() and low >= 0
            possible = {
                "numeric": max(-low, high) <= LARGEST,
                "vector": max(-low, high) <= LARGEST,
                "nominal": is_code and high < len(attribute.codes),
                "undecided": False,
            }
            require(low <= high and possible[attribute.kind], f"{name} has an impossible range")
        require(not (lowest[at] < low or highest[at] > high), f"{name} has a value out of range")
