"""Telling a line of names from a row of data, by the rows below it."""

import re
from collections import Counter
from collections.abc import Collection
from itertools import pairwise
from string import ascii_lowercase

from ..names import fold
from ..values import is_missing_token, is_word, looks_like_value

Cells = list[str]


class Body:
    """The first rows that have the table's number of fields. `clues` are names to look out for."""

    def __init__(self, rows: list[Cells], clues: Collection[str]) -> None:
        self._rows = rows
        self._clues = {fold(name) for name in clues if is_word(name)}
        self.typed: dict[int, str] = {}  # The columns that hold mostly numbers or dates, and which.
        for at, cells in enumerate(zip(*rows[len(rows) // 2 :][-40:], strict=True)):
            if sum(map(looks_like_value, cells)) > sum(map(is_word, cells)):
                self.typed[at] = _shape(next(filter(looks_like_value, reversed(cells))))

    def words_above_values(self, cells: Cells) -> int:
        """A date above plain numbers counts as a word."""
        return sum(
            is_word(cell) or (_shape(cell), self.typed[at]) == ("<date>", "<number>")
            for at, cell in enumerate(cells)
            if at in self.typed
        )

    def values(self, cells: Cells) -> int:
        return sum(at in self.typed and looks_like_value(c) for at, c in enumerate(cells))

    def has_clue(self, cells: Cells) -> bool:
        """Whether a cell is a name that is looked out for, and is no category of its column."""
        return any(
            fold(cell) in self._clues and all(r[at] != cell or r == cells for r in self._rows)
            for at, cell in enumerate(cells[: len(self._rows[0])])
        ) and (bool(self.typed) or self._rows.count(cells) * 8 <= len(self._rows) + 8)

    def is_names(self, cells: Cells) -> bool | None:
        """Each column is evidence for or against. None unless one side has twice the other's."""
        if self.has_clue(cells):
            return True
        words = self.words_above_values(cells)
        values = sum(_shape(cell) == self.typed.get(at) for at, cell in enumerate(cells))
        others = [row for row in self._rows if row != cells]
        if not words and (len(self._rows) - len(others) - 1) * 8 > len(self._rows):
            return False
        new = recurring = 0
        for at, cell in enumerate(cells[: len(self._rows[0])]):
            if cell and at not in self.typed:
                shapes = Counter(_shape(row[at]) for row in others)
                singles = list(shapes.values()).count(1)
                if _shape(cell) in shapes or is_missing_token(cell):
                    recurring += 1
                elif len(others) > singles <= max(1, len(others) / 20) and any(shapes):
                    new += 1
        if values and not recurring and (numbered := self._is_numbered(cells, others)) is not False:
            return numbered
        if len(cells) > 2 and ascii_lowercase.startswith("".join(cells).lower()) and not words:
            return None if recurring or not new else True
        pro, contra = words + (new if words or not self.typed else 0), values + recurring
        if pro > contra > 0 and not self.typed:
            return None
        return pro > contra if max(pro, contra) >= max(1, 2 * min(pro, contra)) else None

    def _is_numbered(self, cells: Cells, others: list[Cells]) -> bool | None:
        """Different numbers that are unlike the rows below: names if they count, else in doubt."""
        is_ordered = _are_in_order(numbers := _numbers(cells))
        if len(others) < 2 or not (is_ordered or 2 < len(numbers) == len({*numbers.values()})):
            return False
        below, unlike = list(map(_numbers, others)), 0
        for at, number in numbers.items():
            if column := [row[at] for row in below if at in row]:
                is_far = abs(number) > 10 * max(map(abs, column))
                unlike += is_far or (cells[at].isdecimal() and all("." in r[at] for r in others))
        counts = {b - a for a, b in pairwise(numbers.values())} == {1}
        is_alone = len(numbers) >= (4 if counts else 8) and not any(map(_are_in_order, below))
        if not (is_alone and is_ordered) and unlike * 2 <= len(numbers):
            return False
        if counts and (len(numbers) > 2 or len(cells) > len(numbers)):
            return True
        return None if len(below) > 4 else False


def _shape(cell: str) -> str:
    """What cells of one column share. A code such as P17 recurs in P18."""
    if looks_like_value(cell):
        return "<date>" if re.search(r"\d[-/.]\d+[-/.]\d+(\s|$|T)", cell) else "<number>"
    return re.sub(r"\d+", "#", cell)


def _numbers(cells: Cells) -> dict[int, float]:
    plain = {at: cell for at, cell in enumerate(cells) if re.fullmatch(r"-?[0-9]*\.?[0-9]+", cell)}
    if list(plain.values())[:3] == ["0", "1", "2"] and cells[-1] == "0":
        del plain[len(cells) - 1]  # pandas numbers an appended column of labels from 0 again.
    return {at: float(cell) for at, cell in plain.items()}


def _are_in_order(numbers: dict[int, float]) -> bool:
    given = list(numbers.values())
    rising = sorted(set(given))
    return len(given) > 1 and (given == rising or (len(given) > 3 and given == rising[::-1]))
