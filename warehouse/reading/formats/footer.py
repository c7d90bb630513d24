"""Totals and notes under a table, which would otherwise pass for rows."""

import re
from collections.abc import Collection, Mapping

import polars as pl

from ..decisions import FOOTNOTE, LONE_FIELD, TOTALS
from ..names import fold
from ..values import is_word, looks_like_value
from .raw import RawBatch

_DEPTH = 10
_TOTAL = re.compile(
    r"((grand |sub-?)?totals?( .{0,20})?|sum|summe|gesamt|average|mean|median):?", re.I
)
_NOTE = re.compile(r"[*©†]|\w+( \w+)?:\s|(sources?|notes?)\b", re.I)


def reasons(
    batch: RawBatch, categories: Mapping[int, Collection[str]], *, starts_with_values: bool
) -> dict[int, str]:
    """The lines of a file's last batch that are its footer, each with the reason.

    A line that opens with one of its column's known `categories` is a row.
    """
    found: dict[int, str] = {}
    last = batch.cells.height - 1
    lone: list[int] = []
    while last >= 2 and len(found) + len(lone) < _DEPTH:
        cells = [(cell or "").strip() for cell in batch.cells.row(last)]
        line = batch.lines[last]
        start = next((at for at, cell in enumerate(cells) if cell), 0)
        if fold(cells[start]) in map(fold, categories.get(start, ())):
            break
        if _is_totals(cells, batch.cells.head(last)):
            found |= dict.fromkeys(lone, FOOTNOTE) | {line: TOTALS}
            lone = []
        elif len(cells) > 1 and is_word(cells[0]) and not any(cells[1:]):
            # A name with no values may be a row, unless it stands apart or reads as a note.
            lone.append(line)
            if starts_with_values or _NOTE.match(cells[0]) or batch.lines[last - 1] + 1 < line:
                found |= dict.fromkeys(lone, FOOTNOTE)
                lone = []
        else:
            break
        last -= 1
    if last < 0:
        return found
    if found and not starts_with_values and _has_lone_cells(batch.cells.head(last + 1)):
        found = {line: reason for line, reason in found.items() if reason == TOTALS}
    below = [misfit for misfit in batch.rejected if misfit.line > batch.lines[last]][:_DEPTH]
    in_notes, previous = False, batch.lines[last]
    for misfit in below:
        in_notes |= misfit.line > previous + 1 or _NOTE.match(misfit.text.lstrip('"')) is not None
        if misfit.reason == LONE_FIELD or (
            in_notes and is_word(re.split("[,;\t|]", misfit.text)[0])
        ):
            found[misfit.line] = FOOTNOTE
        previous = misfit.line
    return found


def _has_lone_cells(rows: pl.DataFrame) -> bool:
    return rows.width > 1 and rows[:, 1:].select(pl.all_horizontal(pl.all().is_null()).any()).item()


def _is_totals(cells: list[str], above: pl.DataFrame) -> bool:
    """A row that opens with a word for it, or that has a gap at its start and sums after."""
    filled = [at for at, cell in enumerate(cells) if cell]
    if not filled or any(is_word(cells[at]) for at in filled[1:]):
        return False
    first = cells[filled[0]]
    if not looks_like_value(first):
        is_new = first not in above[:, filled[0]].str.strip_chars()
        return is_new and _TOTAL.fullmatch(first) is not None
    if filled[0] == 0:
        return False
    totals = pl.Series([cells[at] for at in filled]).cast(pl.Float64, strict=False)
    numbers = above[:, filled].cast(pl.Float64, strict=False)
    return all(
        total and (column > 0).sum() > 2 and abs(float(column.sum()) - total) < 0.005
        for total, column in zip(totals, numbers, strict=True)
    )
