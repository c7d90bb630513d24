"""Taking out of a concept the text of rows that it does not store.

The distance only asks whether two categories are equal, so one that no stored row has can go: it
then counts as unseen, and differs from every stored one as it did. One stays if the learner's state
holds something for it. docs/concepts.md has the rule.
"""

from collections.abc import Collection, Hashable, Mapping
from copy import copy
from dataclasses import replace

import numpy as np

from ibl_core.arrays import Ints
from ibl_core.concept import Concept
from ibl_core.data.schema import Attribute

from ..reading.columns.categories import family
from ..reading.decisions import Column
from ..reading.values import MISSING
from .saved import SavedConcept


def stripped(saved: SavedConcept) -> SavedConcept:
    """The concept with only the categories that its stored rows call for."""
    concept, reading = saved.concept, saved.reading
    axes = {
        name: declared.axes.index("category")
        for name, declared in saved.learner._state.items()
        if "category" in declared.axes and name in concept.state
    }
    kept = {
        attribute.name: _held(attribute, {*values[~np.isnan(values)].tolist(), *learned.tolist()})
        for attribute, values, learned in zip(
            concept.schema.attributes, concept.stored.values.T, _learned(concept, axes), strict=True
        )
        if attribute.kind == "nominal"
    }
    if reading is None:  # Files are then read by the attributes' own categories.
        for attribute in concept.schema.attributes:
            if texts := tuple(value for value in attribute.codes if isinstance(value, str)):
                column = Column(name=attribute.name, categories=texts)
                kept[attribute.name].update(_column(column, kept[attribute.name]).categories)
    else:
        columns = tuple(
            _column(c, set(c.categories) if c.name == reading.target else kept.get(c.name, set()))
            for c in reading.columns
        )
        reading = reading.model_copy(update={"columns": columns})
    learner = copy(saved.learner)
    learner.concept_ = _recoded(concept, kept, axes)
    return replace(saved, learner=learner, reading=reading)


def _learned(concept: Concept, axes: Mapping[str, int]) -> list[Ints]:
    """For each attribute, the codes whose state is not all zeros. `axes` run over categories."""
    starts = concept.schema.category_starts
    has_state = np.zeros(starts[-1], bool)
    for name, axis in axes.items():
        has_state[concept.state[name].nonzero()[axis]] = True
    return [np.flatnonzero(part) for part in np.split(has_state, starts[1:-1])]


def _held(attribute: Attribute, codes: Collection[float]) -> set[Hashable]:
    return {category for category, code in attribute.codes.items() if code in codes}


def _recoded(
    concept: Concept, kept: Mapping[str, Collection[Hashable]], axes: Mapping[str, int]
) -> Concept:
    """The codes close up and keep their order, on which a linear map's columns depend."""
    attributes, metric = list(concept.schema.attributes), concept.metric.copy()
    values, starts = concept.stored.values.copy(), concept.schema.category_starts
    staying: list[int] = []
    for at, attribute in enumerate(concept.schema.attributes):
        old = {c: code for c, code in attribute.codes.items() if c in kept[attribute.name]}
        staying.extend(starts[at] + code for code in old.values())
        if len(old) == len(attribute.codes):
            continue
        attributes[at] = replace(attribute, codes={c: code for code, c in enumerate(old)})
        present = ~np.isnan(values[:, at])
        values[present, at] = np.searchsorted(list(old.values()), values[present, at])
        metric.low[at], metric.high[at] = (0, len(old) - 1) if old else (np.inf, -np.inf)
    state = {name: concept.state[name].take(staying, axis) for name, axis in axes.items()}
    return replace(
        concept,
        schema=replace(concept.schema, attributes=tuple(attributes)),
        metric=metric,
        stored=replace(concept.stored, values=values),
    ).with_state(**state)


def _column(column: Column, held: Collection[Hashable]) -> Column:
    """The least of a column's reading that takes just the same cells for the `held` categories."""
    # A reason may go on to quote cells, as in "mixed units: kg, lb".
    update: dict[str, object] = {"reason": column.reason.partition(":")[0]}
    if column.kind != "nominal":
        return column.model_copy(update=update | {"categories": (), "merged": {}})
    # Only its own family has a say in how a cell is read. Were NA not listed, it would be missing.
    families = {family(c) for c in column.categories if c in held}
    families |= {family(spelling) for spelling, value in column.merged.items() if value in held}
    categories = tuple(
        c
        for c in column.categories
        if c in held or (not column.verbatim and (c in MISSING or family(c) in families))
    )
    merged = {spelling: value for spelling, value in column.merged.items() if value in categories}
    return column.model_copy(update=update | {"categories": categories, "merged": merged})
