"""One name and one type for each column of `data.NAME`, whatever its versions hold."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from itertools import pairwise

VERSION = "dataset_version"
_TEXT = "VARCHAR"
_WIDER = {"BIGINT": "DOUBLE", "DATE": "TIMESTAMP"}

Layout = tuple[tuple[str, str], ...]
"""The name and DuckDB type of each column of a file."""


@dataclass(frozen=True)
class RowColumn:
    name: str
    type: str


def folded(name: str) -> str:
    """To DuckDB, names that differ only in the case of ASCII letters are one name."""
    return name.encode().lower().decode()


def reconciled(layouts: Collection[Layout]) -> dict[str, RowColumn] | None:
    """The view's column for each of the files'. None if DuckDB unites them rightly by itself."""
    spellings = sorted({name for layout in layouts for name, _ in layout})
    clashes = set()
    for layout in layouts:
        keys = sorted(folded(name) for name, _ in layout)
        clashes |= {key for key, following in pairwise(keys) if key == following}
    taken = {*map(folded, spellings), VERSION}
    names = {}
    for spelling in spellings:
        names[spelling] = spelling
        # None keeps the bare name, or a query for one would silently get another's values.
        if folded(spelling) in clashes:
            names[spelling] = _numbered(spelling, " ({})", taken)
        elif folded(spelling) == VERSION:
            names[spelling] = _numbered(spelling, "_{}", taken)
    types = defaultdict(set)
    for layout in layouts:
        for name, kind in layout:
            types[folded(names[name])].add(kind)
    if not clashes and all(len(_widened(kinds) - {_TEXT}) <= 1 for kinds in types.values()):
        return None
    return {old: RowColumn(new, _common(types[folded(new)])) for old, new in names.items()}


def _numbered(spelling: str, ending: str, taken: set[str]) -> str:
    number = 1
    while folded(name := spelling + ending.format(number)) in taken:
        number += 1
    taken.add(folded(name))
    return name


def _widened(types: set[str]) -> set[str]:
    return {_WIDER.get(kind, kind) for kind in types}


def _common(types: set[str]) -> str:
    return next((min(same) for same in (types, _widened(types)) if len(same) == 1), _TEXT)
