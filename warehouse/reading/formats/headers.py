"""Telling a row of names from a row of data, by the rows below it."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from ..names import TARGET_NAMES, fold
from ..values import is_missing_token, is_word, looks_like_value
from .dialect import COMMENT

HEADER_DEPTH = 60


@dataclass(frozen=True)
class Row:
    """A record of the sample, from `line` to `end` inclusive, with trimmed cells."""

    line: int
    end: int
    cells: list[str]
    starts_quoted: bool

    @cached_property
    def filled(self) -> int:
        return sum(map(bool, self.cells))

    @cached_property
    def extent(self) -> int:
        """The number of cells, less the empty ones at the end."""
        return max((index + 1 for index, cell in enumerate(self.cells) if cell), default=0)

    @property
    def commented(self) -> bool:
        return re.match(COMMENT, self.cells[0] + " ") is not None


class Body:
    """The sample's rows of the usual width, against which a row is judged to be names or data."""

    def __init__(self, rows: list[Row], width: int, clues: Collection[str]) -> None:
        self.rows, self.width = rows, width
        self.clues = {fold(name) for name in clues if _vote(name) < 0}
        self.lower = rows[len(rows) // 2 :][-40:]
        self.extent = max(row.extent for row in self.lower)
        self.typed = {
            position
            for position, cells in enumerate(zip(*(row.cells for row in self.lower), strict=True))
            if sum(_vote(cell) for cell in cells) > 0
        }

    def has_words(self, row: Row) -> bool:
        """Whether the row has more words than values where the rows below have values."""
        return sum(map(_vote, self.typed_cells(row))) < 0

    def is_spoken_of(self, row: Row) -> bool:
        return any(fold(cell) in self.clues for cell in row.cells)

    def is_plainly_names(self, row: Row) -> bool:
        has_target = any(fold(cell) in TARGET_NAMES for cell in row.cells)
        return has_target or self.has_words(row) or self.is_spoken_of(row)

    def is_title(self, row: Row) -> bool:
        keys = [cell.endswith(":") for cell in (*row.cells, self.lower[-1].cells[0])]
        if self.width == 2 and keys == [True, False, False]:  # Station:,Oslo
            return True
        if row.extent != 1 or self.extent == 1:
            return False
        recurs = any(other.cells[0] == row.cells[0] and other.extent > 1 for other in self.rows)
        return not (len(row.cells) == self.width and (looks_like_value(row.cells[0]) or recurs))

    def is_apart(self, row: Row) -> bool:
        return len(row.cells) != self.width or self.is_title(row)

    def header_among(self, rows: list[Row], *, required: bool) -> Row | None:
        """The fullest row of names that has no data above it."""
        candidates = [
            row
            for row, following in zip(rows, [*rows[1:], None], strict=True)
            if self._could_name(row, following)
        ]
        names: list[Row] = []
        fullest_data = 0
        for index, row in enumerate(candidates[:HEADER_DEPTH]):
            has_words = any(_vote(cell) < 0 for cell in self.typed_cells(row))
            if not has_words and any(self._is_full(r) and not r.commented for r in names):
                break
            if has_words and 0 < index < 15 and candidates[index - 1].end + 1 < row.line:
                names, fullest_data = [], 0  # What stood above the blank line was a preamble.
            if row.filled > fullest_data * (1 if has_words else 2) and self.is_names(row):
                names.append(row)
            elif names and self._is_full(row):
                break
            else:
                fullest_data = max(fullest_data, row.filled)
        return max(names, key=_name_count, default=[*candidates, *rows][0] if required else None)

    def is_names(self, row: Row) -> bool:
        """Names are words above numbers, and do not recur below as categories do."""
        cells = self._aligned(row)
        if self.is_spoken_of(row):
            return True
        votes = [self._vote_in(at, cell) for at, cell in enumerate(cells) if at in self.typed]
        words, values = votes.count(-1), votes.count(1)
        twins = sum(other.cells == row.cells for other in self.rows) - 1
        if not words and twins > 0 and twins * 8 > len(self.rows):
            return False
        novel, recurring = self.novel_and_recurring(row)
        if any(fold(cell) in TARGET_NAMES and cell not in recurring for cell in cells):
            return True
        if values and not recurring and self._is_numbered(row, words + novel):
            return True
        return words >= values and 2 * words - values + novel >= 2 * len(recurring)

    def novel_and_recurring(self, row: Row) -> tuple[int, list[str]]:
        """How many of the row's texts are new to a column of categories, and those that recur.

        A code such as P17 recurs in P18.
        """
        others = [other for other in self.rows if other.cells != row.cells]
        novel, recurring = 0, []
        for position, cell in enumerate(self._aligned(row)):
            if not cell or position in self.typed:
                continue
            column = [other.cells[position] for other in others]
            shape = _shape(cell)
            is_code = shape != cell and list(map(_shape, column)).count(shape) * 2 > len(column)
            if cell in column or is_code or is_missing_token(cell):
                recurring.append(cell)
            else:
                novel += len(set(column)) * 2 <= len(column)
        return novel, recurring

    def is_subheader(self, row: Row, header: Row) -> bool:
        """Units, a second row of names, or a rule of dashes."""
        if all(re.fullmatch(r"[-=:_+]*", cell) for cell in row.cells):
            return True
        if not header.cells[0] and row.extent == 1 < self.extent:  # pandas names its index so.
            return is_word(row.cells[0]) and not any(r.extent == 1 for r in self.lower)
        gaps = [at for at, name in enumerate(header.cells[: header.extent]) if at and not name]
        if gaps and not row.cells[0] and not any(map(looks_like_value, row.cells)):
            # Surveys put a question above its choices, which recur as the answers.
            fills_gaps = row.extent > gaps[-1] and all(row.cells[at] for at in gaps)
            return fills_gaps and all(other.cells[0] for other in self.lower if other != row)
        is_data = any(not is_missing_token(cell) for cell in self.novel_and_recurring(row)[1])
        return self.has_words(row) and self.is_names(row) and not is_data

    def is_unlike_numbers(self, row: Row) -> bool:
        """Rising whole numbers, above columns that have only fractions or far smaller numbers."""
        numbers = [int(cell) for cell in row.cells if cell.isdecimal() and len(cell) < 10]
        below = [other.cells for other in self.rows if other != row]
        if len(numbers) != self.width or self.width < 2 or len(below) < 4:
            return False
        columns = [[_as_number(cells[at]) for cells in below] for at in range(self.width)]
        unlike = [
            not any(map(str.isdecimal, (cells[at] for cells in below)))
            or all(other is not None and abs(other) * 10 < number for other in columns[at])
            for at, number in enumerate(numbers)
        ]
        if numbers[:3] == [0, 1, 2]:  # pandas' names, perhaps with a column of labels appended.
            return sum(unlike[:3]) >= 2
        return all(unlike) and numbers == sorted(set(numbers))

    def _is_full(self, row: Row) -> bool:
        return row.filled * 2 > self.extent

    def _vote_in(self, position: int, cell: str) -> int:
        """As `_vote`, but a date above plain numbers is a name."""
        below = self.lower[-1].cells[position]
        return (
            -1
            if re.search(r"\d[-/]\d+[-/]\d", cell) and _as_number(below) is not None
            else _vote(cell)
        )

    def _is_numbered(self, row: Row, words: int) -> bool:
        """Years, wavelengths or 0, 1, 2, … as names: in order along this row and along no other."""
        if len(self.rows) > 5 and _is_scale(row) and not any(map(_is_scale, self.lower)):
            return True
        numbers = _even_count(row)
        if len(self.rows) < 3 or any(len(_even_count(other)) > 2 for other in self.lower):
            return False
        if len(numbers) > 1 and _are_years(row) and not any(map(_are_years, self.lower)):
            return True
        if words or not row.cells[0]:
            return len(numbers) >= 3 or numbers == [0, 1]
        return numbers == list(range(max(4, len(numbers))))

    def _could_name(self, row: Row, following: Row | None) -> bool:
        if row.extent > self.width or self.is_title(row):
            return False
        is_above_rows = following is not None and len(following.cells) == self.width
        return len(row.cells) >= self.extent or (
            len(row.cells) == self.extent - 1 and is_above_rows
        )

    def _aligned(self, row: Row) -> list[str]:
        return ["", *row.cells] if len(row.cells) < self.extent else row.cells[: self.width]

    def typed_cells(self, row: Row) -> list[str]:
        return [cell for position, cell in enumerate(self._aligned(row)) if position in self.typed]


def _vote(cell: str) -> int:
    """1 for a number or date, -1 for a word, 0 for a missing value."""
    return -1 if is_word(cell) else int(looks_like_value(cell))


def _shape(cell: str) -> str:
    return re.sub(r"\d+", "#", cell)


def _name_count(row: Row) -> tuple[int, int]:
    distinct = set(row.cells) - {""}
    return len(distinct) - row.commented, -sum(map(looks_like_value, distinct))


def _as_number(cell: str) -> float | None:
    return float(cell) if re.fullmatch(r"-?[0-9]+(\.[0-9]*)?", cell) else None


def _is_scale(row: Row) -> bool:
    numbers = [number for number in map(_as_number, row.cells) if number is not None]
    ascending = sorted(set(numbers))
    return len(numbers) >= 8 and numbers in (ascending, ascending[::-1])


def _are_years(row: Row) -> bool:
    return all(re.fullmatch(r"(19|20)\d\d", cell) for cell in row.cells if looks_like_value(cell))


def _even_count(row: Row) -> list[int]:
    cells = [cell for cell in row.cells if looks_like_value(cell)]
    numbers = [int(cell) for cell in cells if cell.isdecimal() and len(cell) < 10]
    steps = {b - a for a, b in pairwise(numbers)}
    return numbers if len(numbers) == len(cells) and len(steps) == 1 and 0 not in steps else []
