"""The learned space: a row's place is the sum of one vector for each of its values.

All vectors are in one table, and a value's slot says where. A number's slot lies between those of
two knots, whose vectors it interpolates. Slot 0 is zero, and stands for every category that has no
vector of its own. Slot 1 + a is for a missing value of attribute a.
"""

from typing import NamedTuple

import numpy as np

from ibl_core.arrays import Flags, Floats, Ints, Singles
from ibl_core.compiled import kernel
from ibl_core.data.schema import Schema
from ibl_core.scaling import Scaling

_MOST_KNOTS = 64
_MOST_KNOTS_IN_ALL = 2400
_REACH = 2.5
"""A change at one knot spreads over about so many, or a tenth of its attribute's if fewer."""
_ROWS_FOR_KNOTS = 100_000
_MOST_CATEGORIES = 1000
_FEWEST_ROWS_OF_CATEGORY = 2


class Lookup(NamedTuple):
    """What takes encoded values to slots."""

    knots: Floats
    knot_slots: Floats
    """With `knots`, a `Scaling` from numbers to slots."""
    category_slots: Ints
    """In the order of `Schema.category_starts`."""

    def slots(self, schema: Schema, values: Floats) -> Floats:
        slots = Scaling(self.knots, self.knot_slots).apply(values)
        for at in np.flatnonzero(schema.nominal):
            known = values[:, at] >= 0
            codes = values[known, at].astype(np.int64)
            slots[:, at] = np.where(np.isnan(values[:, at]), np.nan, 0)
            slots[known, at] = self.category_slots[schema.category_starts[at] + codes]
        np.copyto(slots, np.arange(1.0, len(schema) + 1), where=np.isnan(slots))
        return slots

    def without(self, categories: Ints) -> "Lookup":
        """For a table from which these categories' slots, which ascend, have been deleted."""
        slots = np.where(np.isin(self.category_slots, categories), 0, self.category_slots)
        return Lookup(
            self.knots,
            self.knot_slots - np.searchsorted(categories, self.knot_slots),
            slots - np.searchsorted(categories, slots),
        )


class Slots(NamedTuple):
    """What training needs to know of each slot."""

    attribute: Ints
    is_category: Flags
    value: Singles
    """A knot's standardised value."""
    level: Singles
    """Its rank plus its clipped value, standardised. Training starts from it."""
    link: Singles
    """How much of a change to the previous slot's vector this one shares: 0 but between knots."""


def lay_out(schema: Schema, values: Floats) -> tuple[Lookup, Slots]:
    """Give slots to the knots and the common categories of these rows, which are shuffled."""
    width, starts = len(schema), schema.category_starts
    most = int(np.clip(min(len(values) ** 0.5 / 2, _MOST_KNOTS_IN_ALL / width), 3, _MOST_KNOTS))
    knots, knot_slots = np.zeros((2, width, most))
    lookup = Lookup(knots, knot_slots, np.zeros(starts[-1], np.int64))
    attribute, numbers = [0, *range(width)], [np.zeros((3, width + 1))]
    for at, column in enumerate(values.T):
        present = column[~np.isnan(column)]
        if schema.nominal[at]:
            codes = _common(present.astype(np.int64))
            lookup.category_slots[starts[at] + codes] = len(attribute) + np.arange(len(codes))
            attribute += [at] * len(codes)
            numbers.append(np.zeros((3, len(codes))))
        elif len(present) and present.min() < present.max():
            sample = np.append(present[:_ROWS_FOR_KNOTS], [present.min(), present.max()])
            own, value, level = _knots(sample, most)
            padded = np.minimum(np.arange(most), len(own) - 1)
            knots[at], knot_slots[at] = own[padded], len(attribute) + padded
            link = np.exp(-1 / min(_REACH, len(own) / 10)) * (np.arange(len(own)) > 0)
            attribute += [at] * len(own)
            numbers.append(np.array([value, level, link]))
    is_category = np.isin(
        np.arange(len(attribute)), lookup.category_slots[lookup.category_slots > 0]
    )
    return lookup, Slots(np.array(attribute), is_category, *np.hstack(numbers, dtype=np.float32))


def _common(codes: Ints) -> Ints:
    counts = np.bincount(codes)
    commonest = np.argsort(-counts, kind="stable")[:_MOST_CATEGORIES]
    return commonest[counts[commonest] >= _FEWEST_ROWS_OF_CATEGORY]


def _knots(values: Floats, most: int) -> tuple[Floats, Floats, Floats]:
    """Knots, values and levels. Spacing by rank alone would spend most on one common value."""
    distinct, counts = np.unique(values, return_counts=True)
    rank = (counts.cumsum() - counts / 2) / len(values)
    unit = (distinct - distinct[0]) / (distinct[-1] - distinct[0])
    value = _standardised(unit, counts)
    level = _standardised(rank, counts) + np.clip(value, -4, 4)
    chosen = np.arange(len(distinct))
    if len(distinct) > most:
        spacing = rank + chosen / len(distinct) + 0.2 * unit
        chosen = np.unique(np.searchsorted(spacing, np.linspace(spacing[0], spacing[-1], most)))
    return distinct[chosen], value[chosen], _standardised(level, counts)[chosen]


def _standardised(values: Floats, counts: Ints) -> Floats:
    centred = values - np.average(values, weights=counts)
    standardised: Floats = centred / np.sqrt(np.average(centred**2, weights=counts))
    return standardised


def embed(slots: Floats, vectors: Singles) -> Singles:
    """Each row's place. Equal rows get equal places, as they might not from a matrix product."""
    places = np.zeros((len(slots), vectors.shape[1]), vectors.dtype)
    _add_vectors(np.ascontiguousarray(slots), np.require(vectors, None, ["C", "W"]), places)
    return places


def vector_gradient(slots: Floats, by_place: Singles, count: int) -> Singles:
    """The gradient for a table of `count` vectors, from that for the places that `embed` gave."""
    by_vector = np.zeros((count, by_place.shape[1]), by_place.dtype)
    _add_to_vectors(slots, by_place, by_vector)
    return by_vector


@kernel
def _add_vectors(slots: Floats, vectors: Singles, places: Singles) -> None:
    for row in range(len(slots)):
        place = places[row]
        for slot in slots[row]:
            lower = int(slot)
            share = np.float32(slot - lower)
            below, above = vectors[lower], vectors[min(lower + 1, len(vectors) - 1)]
            for axis in range(len(place)):
                place[axis] += below[axis] + share * (above[axis] - below[axis])


@kernel
def _add_to_vectors(slots: Floats, by_place: Singles, by_vector: Singles) -> None:
    for row in range(len(slots)):
        change = by_place[row]
        for slot in slots[row]:
            lower = int(slot)
            share, below = np.float32(slot - lower), by_vector[lower]
            for axis in range(len(change)):
                below[axis] += change[axis] - share * change[axis]
            if share:
                above = by_vector[lower + 1]
                for axis in range(len(change)):
                    above[axis] += share * change[axis]
