"""Totals and notes under a table, which would otherwise pass for rows."""

import re
from collections.abc import Collection, Mapping

import polars as pl

from ..decisions import FOOTNOTE, TOTALS
from ..names import fold
from ..values import is_word, looks_like_value
from .raw import RawBatch

_DEPTH = 10
_TOTAL = re.compile(
    r"((grand |sub-?)?totals?( .{0,20})?|sum|summe|gesamt|average|mean|median):?", re.I
)
_NOTE = re.compile(r'"?([*©†]|\w+( \w+)?:\s|(sources?|notes?)\b)', re.I)


def reasons(
    batch: RawBatch, categories: Mapping[int, Collection[str]], starts_with_values: bool
) -> dict[int, str]:
    """The lines of a file's last batch that are its footer, each with the reason.

    It starts at totals, or at words that stand apart or read as a note. No row follows it, and a
    line that opens with one of its column's known `categories` is a row.
    """
    rows, lines = batch.cells, batch.lines
    is_lone = rows.select(pl.sum_horizontal(pl.all().is_not_null()) == 1).to_series()
    found: dict[int, str] = {}
    start = last = rows.height
    while last > max(2, rows.height - _DEPTH):
        last -= 1
        cells = [(cell or "").strip() for cell in rows.row(last)]
        at = next((at for at, cell in enumerate(cells) if cell), 0)
        if fold(cells[at]) in map(fold, categories.get(at, ())):
            break
        if _is_totals(cells, at, rows.head(last)):
            found[lines[last]], start = TOTALS, last
        elif not (rows.width > 1 and is_lone[last] and is_word(cells[0])):
            break
        elif starts_with_values or _NOTE.match(cells[0]) or lines[last - 1] + 1 < lines[last]:
            start = last
    if starts_with_values or not is_lone.head(start).any():
        found = dict.fromkeys(lines[start:], FOOTNOTE) | found
    below = [misfit for misfit in batch.rejected if start and misfit.line > lines[start - 1]]
    if below and (below[0].line > lines[start - 1] + 1 or _NOTE.match(below[0].text)):
        notes = (r.line for r in below[:_DEPTH] if is_word(re.split("[,;\t|]", r.text)[0]))
        found |= dict.fromkeys(notes, FOOTNOTE)
    return found


def _is_totals(cells: list[str], start: int, above: pl.DataFrame) -> bool:
    """A row that opens with a word for it, or that has a gap at its start and sums after."""
    filled = [at for at, cell in enumerate(cells) if cell]
    if any(is_word(cells[at]) for at in filled[1:]):
        return False
    if not looks_like_value(first := cells[start]):
        return bool(_TOTAL.fullmatch(first)) and first not in above[:, start].str.strip_chars()
    totals = pl.Series([cells[at] for at in filled]).cast(pl.Float64, strict=False)
    return start > 0 and all(
        total and (column > 0).sum() > 2 and abs(float(column.sum()) - total) < 0.005
        for total, column in zip(
            totals, above[:, filled].cast(pl.Float64, strict=False), strict=True
        )
    )
