"""A concept's attributes, with their ranges and weights, to and from a file's description."""

import numpy as np

from ibl_core.arrays import Floats
from ibl_core.concept import Concept
from ibl_core.data.schema import Attribute, Schema

from .description import Description, SavedAttribute
from .packing import pack, pack_array, unpack, unpack_array
from .validation import require


def described(concept: Concept) -> list[SavedAttribute]:
    schema, metric = concept.schema, concept.metric
    numbers = np.column_stack([metric.low, metric.high, metric.weight])
    pairs = zip(schema.columns, schema.parts, strict=True)
    return [_described(attribute, numbers[part]) for attribute, part in pairs]


def restored(about: Description) -> tuple[Schema, Floats]:
    """The schema and, for its metric, a row each of lows, highs and weights."""
    attributes, numbers = zip(*map(_restored, about.attributes), strict=True)
    return Schema.of(attributes, about.named), np.vstack(numbers).T


def _described(attribute: Attribute, numbers: Floats) -> SavedAttribute:
    low, high, _ = numbers[0].tolist()
    return SavedAttribute(
        name=attribute.name,
        kind=attribute.kind,
        weight=float(numbers[:, 2].sum()),
        range=(low, high) if low <= high and not attribute.length else None,
        categories=pack(list(attribute.codes)) if attribute.kind == "nominal" else None,
        numbers=pack_array(numbers) if attribute.length else None,
    )


def _restored(about: SavedAttribute) -> tuple[Attribute, Floats]:
    if about.kind == "vector":
        numbers = unpack_array(about.numbers).astype(float) if about.numbers else np.empty(0)
        is_table = numbers.size and numbers.shape[1:] == (3,)
        require(
            is_table and ((numbers[:, 2] >= 0) & (numbers[:, 2] <= 1e30)).all(),
            f"{about.name!r} lacks the ranges and weights of its numbers",
        )
        return Attribute(about.name, "vector", length=len(numbers)), numbers
    categories = unpack(about.categories) if about.categories else []
    codes = {category: code for code, category in enumerate(categories)}
    require(len(codes) == len(categories), f"{about.name!r} lists a category twice")
    low, high = about.range or (np.inf, -np.inf)
    return Attribute(about.name, about.kind, codes), np.array([[low, high, about.weight]])
