"""Keywords that several functions share."""

from collections.abc import Mapping
from typing import Any

from iblearn.flows.options import Strict, given, validated
from iblearn.warehouse.reading.options import ReadOptions

_LISTS = ("names", "missing", "numeric", "nominal", "ignore", "verbatim")


class _Reading(ReadOptions, Strict):
    pass


def reading_options(keywords: Mapping[str, Any]) -> dict[str, Any]:
    """The reading options, checked. One value may stand for a list of one."""
    found = given(**keywords)
    found |= {key: [found[key]] for key in _LISTS if isinstance(found.get(key), str | int | float)}
    return validated(_Reading, found).model_dump(exclude_defaults=True)


def several(some: Any) -> list[Any]:
    """None, one, or a list of them."""
    return [] if some is None else [some] if isinstance(some, str | Mapping) else list(some)
