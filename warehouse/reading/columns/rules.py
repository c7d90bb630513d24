"""What the user, a saved reading or the file itself asks of each column."""

from dataclasses import dataclass, field, replace
from typing import Literal

import polars as pl

from ibl_core.errors import InputError

from ..decisions import Column, Kind, Reading
from ..formats.sources import Combined
from ..names import TARGET_NAMES, fold, position_of
from ..options import ReadOptions
from . import roles


@dataclass(frozen=True)
class ColumnRule:
    """`kind` is None where the cells decide. `saved` is the column as it was read before.

    A `fixed` column gains no categories. Once `settled`, its decimal mark and date order stay too.
    """

    name: str
    kind: Kind | Literal["text"] | None = None
    reason: str = ""
    is_target: bool = False
    verbatim: bool = False
    known: dict[str, str] = field(default_factory=dict)
    saved: Column | None = None
    fixed: bool = False
    settled: bool = False
    has_lists: bool = False

    @property
    def is_firm(self) -> bool:
        return self.kind not in (None, "text")


def from_options(
    table: Combined, options: ReadOptions, earlier: Reading | None
) -> list[ColumnRule]:
    """Overrides first, then the file's declarations, then an earlier version's decisions."""
    names, file = table.names, table.first.file
    asked: dict[int, Kind] = {}
    lists: dict[Kind, tuple[str, ...]] = {
        "numeric": options.numeric,
        "nominal": options.nominal,
        "ignored": options.ignore,
    }
    for kind, columns in lists.items():
        for at in (position_of(column, names, file) for column in columns):
            if asked.setdefault(at, kind) != kind:
                raise InputError(f"{names[at]!r} cannot be both {asked[at]} and {kind}.")
    target = _target(table, options, {at for at, kind in asked.items() if kind == "ignored"})
    verbatim = {position_of(column, names, file) for column in options.verbatim}
    before = {column.name: column for column in earlier.columns} if earlier else {}
    declarations = {table.first.names[at]: one for at, one in table.first.declared.items()}
    rules = []
    for at, name in enumerate(names):
        declared, saved = declarations.get(name), before.get(name)
        wanted: Kind | Literal["text"] | None = None
        reason = ""
        if at in asked:
            wanted, reason = asked[at], "as asked"
        elif declared and (at != target or declared.kind in ("nominal", "text")):
            wanted, reason = declared.kind, "" if declared.kind == "text" else "as declared"
        elif saved and saved.kind == "nominal":
            wanted = "text"
        known = {value: value for value in declared.values} if declared else {}
        known |= _known_values(saved) if saved and not (at == target and options.labels) else {}
        rules.append(ColumnRule(name, wanted, reason, at == target, at in verbatim, known, saved))
    return [replace(rule, has_lists=rule.name in table.lists) for rule in rules]


def from_reading(table: Combined, like: Reading, *, fixed: bool = False) -> list[ColumnRule]:
    """Every column as it was read before. A new one is kept and not used."""
    before = {
        c.name: ColumnRule(
            c.name, c.kind, c.reason, c.name == like.target, c.verbatim, _known_values(c), c, fixed
        )
        for c in like.columns
    }
    rules = (
        before.get(n, ColumnRule(n, "ignored", "not in the training data")) for n in table.names
    )
    return [replace(rule, has_lists=rule.name in table.lists) for rule in rules]


def _known_values(saved: Column) -> dict[str, str]:
    return {value: value for value in saved.categories} | saved.merged


def _target(table: Combined, options: ReadOptions, ignored: set[int]) -> int | None:
    if options.target is not None:
        target = position_of(options.target, table.names, table.first.file)
        if target in ignored:
            raise InputError(f"{table.names[target]!r} cannot be both the target and ignored.")
        return target
    if table.first.target is not None:
        return table.first.target
    named = [at for at, name in enumerate(table.first.headings) if fold(name) in TARGET_NAMES]
    if len(named := [at for at in named if at not in ignored]) == 1:
        return named[0]
    if options.labels:
        raise InputError("Labels are renamed, but there is no target. Give `target`.")
    return None


def with_codes(rules: list[ColumnRule], numbers: pl.DataFrame) -> list[ColumnRule]:
    """Numbers that name things, such as postcodes and `store_id`, are categories."""

    def is_code(rule: ColumnRule, cells: pl.Series) -> bool:
        is_open = rule.kind is None and not rule.is_target and not rule.saved
        return is_open and roles.is_code(rule.name, cells)

    return [
        replace(rule, kind="text") if is_code(rule, cells) else rule
        for rule, cells in zip(rules, numbers, strict=True)
    ]


def spelled(rules: list[ColumnRule]) -> list[int]:
    """The columns in which a number may be the name of a category."""
    return [at for at, rule in enumerate(rules) if rule.is_target or rule.kind == "nominal"]
