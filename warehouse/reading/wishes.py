"""What the user, a saved reading or the file itself asks of each column."""

from dataclasses import dataclass, field, replace
from typing import Literal

import polars as pl

from ibl_core.errors import InputError

from . import roles
from .decisions import Column, Kind, Reading
from .names import TARGET_NAMES, fold, position_of
from .options import ReadOptions
from .sources import Combined


@dataclass(frozen=True)
class Wish:
    """`kind` is None where the cells decide. `saved` is the column as it was read before."""

    name: str
    kind: Kind | Literal["text"] | None = None
    reason: str = ""
    is_target: bool = False
    verbatim: bool = False
    known: dict[str, str] = field(default_factory=dict)
    saved: Column | None = None

    @property
    def is_firm(self) -> bool:
        return self.kind not in (None, "text")


def from_options(table: Combined, options: ReadOptions, earlier: Reading | None) -> list[Wish]:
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
    declarations = table.declared
    wishes = []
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
        wishes.append(Wish(name, wanted, reason, at == target, at in verbatim, known, saved))
    return wishes


def from_reading(table: Combined, like: Reading) -> list[Wish]:
    """Every column as it was read before. A new one is kept and not used."""
    before = {column.name: column for column in like.columns}
    return [
        Wish(
            name,
            saved.kind,
            saved.reason,
            name == like.target,
            saved.verbatim,
            _known_values(saved),
            saved,
        )
        if (saved := before.get(name))
        else Wish(name, "ignored", "not in the training data")
        for name in table.names
    ]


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
    named = [
        at
        for at, name in enumerate(table.names)
        if fold(name) in TARGET_NAMES and at not in ignored
    ]
    repeated = any(
        fold(name).removesuffix("_2") in TARGET_NAMES and name.endswith("_2")
        for name in table.names
    )
    if len(named) == 1 and not repeated:
        return named[0]
    if options.labels:
        raise InputError("Labels are renamed, but there is no target. Give `target`.")
    return None


def with_codes(wishes: list[Wish], numbers: pl.DataFrame) -> list[Wish]:
    """Numbers that name things, such as postcodes and `store_id`, are categories."""

    def is_code(wish: Wish, cells: pl.Series) -> bool:
        is_open = wish.kind is None and not wish.is_target and not wish.saved
        return is_open and roles.is_code(wish.name, cells)

    return [
        replace(wish, kind="text") if is_code(wish, cells) else wish
        for wish, cells in zip(wishes, numbers, strict=True)
    ]


def spelled(wishes: list[Wish]) -> list[int]:
    """The columns in which a number may be the name of a category."""
    return [at for at, wish in enumerate(wishes) if wish.is_target or wish.kind == "nominal"]
