"""Making a concept that was fitted in Python fit for files, whose categories are all text."""

from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np

from ibl_core.data.schema import Attribute, Schema

from ..reading.decisions import Column, Reading
from ..reading.names import unique_names
from ..reading.options import ReadOptions
from .saved import SavedConcept


def for_files(saved: SavedConcept) -> SavedConcept:
    """The concept with a reading, and with names, categories and classes as that gives them.

    Codes stay as they are, so the classes may no longer be sorted: it is for predicting only.
    """
    if saved.reading is not None:
        return saved
    concept = saved.concept
    *names, target = unique_names([*concept.schema.names, saved.target])
    attributes = tuple(
        Attribute(name, attribute.kind, {_text(v): code for v, code in attribute.codes.items()})
        for name, attribute in zip(names, concept.schema.attributes, strict=True)
    )
    classes = tuple(map(_text, concept.classes))
    columns = [
        Column(name=a.name, form="number", kind="numeric")
        if a.kind == "numeric"
        else Column(name=a.name, categories=tuple(map(str, a.codes)))
        for a in attributes
    ]
    if saved.is_regression:
        columns.append(Column(name=target, form="number", kind="numeric"))
    else:
        columns.append(Column(name=target, categories=classes))
        concept = replace(concept, classes=np.array(classes, object))
    learner = copy(saved.learner)
    learner.concept_ = replace(concept, schema=Schema(attributes, named=True))
    reading = Reading(options=ReadOptions(), columns=tuple(columns), target=target, header=True)
    return replace(saved, learner=learner, target=target, reading=reading)


def _text(value: Any) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)
