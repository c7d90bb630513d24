"""Robust scaling in a concept file: arrays that have a row for each numeric attribute."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ibl_core.arrays import Flags, Floats
from ibl_core.concept import Concept
from ibl_core.robust import SAMPLE_SIZE, Sample
from ibl_core.scaling import Scaling
from ibl_core.state import Declared, require_declared

from .validation import require

_ANY = float(np.finfo(float).max)
_KNOTS, _LEVELS = Declared(("numeric", "knot"), low=-_ANY, high=_ANY), Declared(("numeric", "knot"))
_TO_PREDICT = {"knots": _KNOTS, "levels": _LEVELS}
_TO_CONTINUE = {
    "sample": Declared(("numeric", "value"), low=-_ANY, high=_ANY, allows_nan=True),
    "checkpoint_knots": _KNOTS,
    "checkpoint_levels": _LEVELS,
}
NAMES = (*_TO_PREDICT, *_TO_CONTINUE)


def arrays_of(concept: Concept) -> dict[str, Floats]:
    """Nothing under scaling by range."""
    arrays = list(concept.scaling or ())
    if concept.sample is not None:
        arrays += [concept.sample.columns, *concept.sample.checkpoint]
    return {name: array[_numeric(concept)] for name, array in zip(NAMES, arrays, strict=False)}


def with_arrays(concept: Concept, arrays: Mapping[str, Any]) -> Concept:
    """The concept with what `arrays_of` took from it. Raises a ValueError if that does not fit."""
    if not arrays:
        return concept
    numeric = _numeric(concept)
    declared = _TO_PREDICT | (_TO_CONTINUE if "sample" in arrays else {})
    require_declared(arrays, declared, {"numeric": int(numeric.sum())})

    def full(name: str, elsewhere: float = 0.0) -> Floats:
        array = np.full((len(numeric), arrays[name].shape[1]), elsewhere)
        array[numeric] = arrays[name]
        return array

    scaling, sample = Scaling(full("knots"), full("levels")), None
    require(scaling.is_valid(), "its scaling is not monotone")
    if "sample" in arrays:
        checkpoint = Scaling(full("checkpoint_knots"), full("checkpoint_levels"))
        require(checkpoint.is_valid(), "its scaling is not monotone")
        sample = Sample(full("sample", np.nan), checkpoint)
        values, metric = sample.columns.T, concept.metric
        is_outside = (values < metric.low) | (values > metric.high)
        require(len(values) < SAMPLE_SIZE and not is_outside.any(), "its sample is impossible")
    return replace(concept, scaling=scaling.leaving(concept.metric.unmapped), sample=sample)


def _numeric(concept: Concept) -> Flags:
    return np.array([attribute.kind == "numeric" for attribute in concept.schema.attributes])
