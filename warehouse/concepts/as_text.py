"""A concept's labels and categories as text, as the reader gives them, and in their own types."""

from collections.abc import Hashable, Sequence
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from ibl_core.concept import Concept
from ibl_core.data.schema import Schema

from ..reading.decisions import Column, Reading, source_type_of
from ..reading.names import unique_names
from ..reading.options import ReadOptions
from .packing import as_column
from .saved import SavedConcept


def for_files(saved: SavedConcept) -> SavedConcept:
    """The concept with a reading, and with names, categories and classes as that gives them.

    Codes stay as they are, so the classes may no longer be sorted: it is for predicting only.
    """
    saved = saved if saved.reading else _with_reading(saved)
    assert saved.reading is not None
    concept, target = saved.concept, saved.reading.column(saved.target)
    if saved.is_regression or isinstance(concept.classes[0], str):
        return saved
    typed = target.typed(pa.array(target.categories, pa.string()))
    texts = dict(zip(typed.to_pylist(), target.categories, strict=True))
    classes = [texts.get(label, _text(label)) for label in pa.array(concept.classes).to_pylist()]
    return _holding(saved, replace(concept, classes=np.array(classes, object)))


def for_python(saved: SavedConcept) -> SavedConcept:
    """The concept with categories in the types that its data set's source gave them."""
    if saved.reading is None:
        return saved
    attributes = list(saved.concept.schema.attributes)
    for at, attribute in enumerate(attributes):
        if (column := saved.reading.column(attribute.name)).source_type:
            typed = column.typed(pa.array(list(attribute.codes), pa.string())).to_pylist()
            attributes[at] = replace(attribute, codes={v: code for code, v in enumerate(typed)})
    schema = replace(saved.concept.schema, attributes=tuple(attributes))
    return _holding(saved, replace(saved.concept, schema=schema))


def _with_reading(saved: SavedConcept) -> SavedConcept:
    """For a concept that was fitted in Python."""
    concept = saved.concept
    *names, target = unique_names([*concept.schema.names, saved.target])
    attributes, columns = [], []
    for name, attribute in zip(names, concept.schema.columns, strict=True):
        codes: dict[Hashable, int] = {_text(v): code for v, code in attribute.codes.items()}
        attributes.append(replace(attribute, name=name, codes=codes))
        if attribute.length:
            columns.append(Column(name=name, form="vector", kind="vector", length=attribute.length))
        else:
            columns.append(_column(name, attribute.kind == "numeric", list(attribute.codes)))
    columns.append(_column(target, saved.is_regression, concept.classes.tolist()))
    reading = Reading(options=ReadOptions(), columns=tuple(columns), target=target, header=True)
    named = replace(concept, schema=Schema.of(attributes, named=True))
    return replace(_holding(saved, named), target=target, reading=reading)


def _column(name: str, is_numeric: bool, values: Sequence[Any]) -> Column:
    if is_numeric:
        return Column(name=name, form="number", kind="numeric")
    kind = source_type_of(as_column(values).type)
    return Column(name=name, categories=tuple(map(_text, values)), source_type=kind)


def _holding(saved: SavedConcept, concept: Concept) -> SavedConcept:
    learner = copy(saved.learner)
    learner.concept_ = concept
    return replace(saved, learner=learner)


def _text(value: Any) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)
