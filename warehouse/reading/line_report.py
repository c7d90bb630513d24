"""What the reader tells the user, and the points at which it stops instead."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import polars as pl

from ibl_core.errors import InputError

from .columns.categories import families
from .decisions import FOOTNOTE, SUBHEADER, TOTALS, Column, Rejected
from .formats.raw import RawBatch
from .names import listing

_ALWAYS_TOLERATED = 2
_EARLY_VERDICT = 20_000
_SHOWN = 5


@dataclass
class Ledger:
    """What became of every line, and of every stray cell."""

    max_rejected: float
    rows: int = 0
    skipped: int = 0
    rejected: int = 0
    explained: int = 0
    first_rejected: list[Rejected] = field(default_factory=list)
    strays: Counter[str] = field(default_factory=Counter)
    first_strays: dict[str, list[str]] = field(default_factory=dict)
    format_notes: set[str] = field(default_factory=set)

    def add(self, batch: RawBatch, strays: pl.DataFrame) -> None:
        self.rows += batch.cells.height
        self.skipped += batch.skipped
        self.format_notes |= batch.source.notes if batch.source else set()
        self.rejected += len(batch.rejected)
        self.explained += sum(r.reason in (SUBHEADER, TOTALS, FOOTNOTE) for r in batch.rejected)
        self.first_rejected = (self.first_rejected + batch.rejected[:_SHOWN])[:_SHOWN]
        if strays.height:
            self.strays.update(dict(strays.group_by("column").len().rows()))
            for _, line, column, text in strays.filter(
                pl.int_range(pl.len()).over("column") < _SHOWN
            ).rows():
                self.first_strays.setdefault(column, []).append(f"{text[:40]!r} on line {line}")
        if self.rejected > max(_EARLY_VERDICT, self.rows):
            self.require_few_rejects()

    def require_few_rejects(self) -> None:
        lines = self.rows + self.rejected
        misfits = self.rejected - self.explained
        is_odd_line = self.max_rejected and misfits <= min(_ALWAYS_TOLERATED, self.rows / 2)
        if self.rejected > self.max_rejected * lines and not is_odd_line:
            first = self.first_rejected[0]
            raise InputError(
                f"{first.file}: {self.rejected:,} of {lines:,} lines do not fit the table, so the "
                f"delimiter, header or quoting is probably misread. The first is line {first.line} "
                f"({first.reason}): {first.text[:80]!r}. Mend the file, give `delimiter` or "
                "`skip`, or accept the loss with `max_rejected`."
            )

    def notes(self) -> list[str]:
        notes = sorted(self.format_notes)
        if self.rejected:
            shown = "; ".join(
                f"line {r.line} of {r.file} ({r.reason})" for r in self.first_rejected
            )
            more = "; …" if self.rejected > _SHOWN else ""
            notes.append(f"{self.rejected:,} line(s) rejected: {shown}{more}.")
        for column, examples in self.first_strays.items():
            count = self.strays[column]
            shown = ", ".join(examples[:_SHOWN]) + (", …" if count > _SHOWN else "")
            notes.append(f"{column}: {count:,} stray value(s) read as missing: {shown}.")
        return notes


def spellings(columns: Sequence[Column]) -> list[str]:
    """Those that were merged, and those that are alike and were not."""
    notes = []
    for column in columns:
        if pairs := [f"{old!r} as {new!r}" for old, new in column.merged.items()]:
            notes.append(f"{column.name}: read {listing(pairs, _SHOWN)}.")
        groups = families(() if column.verbatim else column.categories).values()
        if alike := [" and ".join(map(repr, group)) for group in groups if len(group) > 1]:
            notes.append(f"{column.name}: kept apart, though alike: {listing(alike, _SHOWN)}.")
    return notes


def unknown_labels(target: Column, counts: Mapping[str, int], trained: Column) -> dict[str, int]:
    """The labels that the training data lacks, and the number of rows that have each."""
    known = {*trained.categories, *target.missing_tokens}
    if trained.form != "text":
        return {}
    return {word: n for word, n in counts.items() if target.merged.get(word, word) not in known}


def label_mismatch(file: str, unknown: Mapping[str, int], trained: Column) -> str:
    return (
        f"{sum(unknown.values()):,} row(s) of {file} have labels that the training data lacks: "
        f"{listing(list(map(repr, unknown)), _SHOWN)}. It has "
        f"{listing(list(map(repr, trained.categories)), _SHOWN)}."
    )
