"""What a concept tells of each attribute's values in training."""

from dataclasses import dataclass

import numpy as np

from ibl_core.arrays import Floats
from ibl_core.data.schema import Kind

from ....warehouse.concepts.saved import SavedConcept

_FEWEST_TO_SHOW_ORDER = 6


@dataclass(frozen=True)
class Trained:
    """`values` are a sample of the training rows' if `is_sample`, and else the stored rows'."""

    name: str
    kind: Kind
    rows: int
    low: float
    high: float
    values: Floats
    missing: float
    is_sample: bool
    is_date: bool
    is_ordered: bool
    """Whether it followed the order of the training file, as a counter or a month's name does."""


def attributes_of(saved: SavedConcept) -> list[Trained]:
    """In the order of the schema's columns. A vector is known by its first number."""
    assert saved.reading is not None
    concept, ids = saved.concept, saved.row_ids
    attributes = []
    for attribute, part in zip(concept.schema.columns, concept.schema.parts, strict=True):
        at = part.start
        stored = values = concept.stored.values[:, at]
        is_sample = len(stored) == concept.rows_seen
        if not is_sample and concept.sample is not None and attribute.kind == "numeric":
            values, is_sample = concept.sample.columns[at], True
        in_order = stored[:0] if ids is None else stored[ids.argsort()]
        attributes.append(
            Trained(
                attribute.name,
                attribute.kind,
                concept.rows_seen,
                float(concept.metric.low[at]),
                float(concept.metric.high[at]),
                present(values),
                float(np.isnan(values).mean()),
                is_sample,
                saved.reading.column(attribute.name).form in ("date", "datetime"),
                _is_ordered(present(in_order), attribute.kind),
            )
        )
    return attributes


def present(values: Floats) -> Floats:
    return values[~np.isnan(values)]


def _is_ordered(values: Floats, kind: Kind) -> bool:
    if len(values) < _FEWEST_TO_SHOW_ORDER or values.min() == values.max():
        return False
    if kind == "nominal":
        return int((values[1:] != values[:-1]).sum()) < len(np.unique(values))
    return bool((values[1:] >= values[:-1]).all() or (values[1:] <= values[:-1]).all())
