"""Where the table starts in a file, how wide it is, and whether it has a header."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise, takewhile

from ibl_core.errors import InputError
from warehouse.reading.dialect import COMMENT
from warehouse.reading.names import TARGET_NAMES, fold
from warehouse.reading.values import is_missing_token, looks_like_value

_HEADER_DEPTH = 60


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


@dataclass(frozen=True)
class Layout:
    """Rows start after `skip` lines, and may lack the last `optional` fields."""

    skip: int
    names: list[str]
    header: Row | None = None
    optional: int = 0
    subheaders: list[Row] = field(default_factory=list)
    starts_with_values: bool = False


def find_layout(
    file: str, rows: list[Row], header: bool | None, known: Collection[str], clues: Collection[str]
) -> Layout:
    """`known` are the names of columns read before, and `clues` any that the user has spoken of."""
    rows = [row for row in rows if row.filled]
    if not rows:
        raise InputError(f"{file} is empty.")
    found = _by_known_names(rows, known)
    rows = rows[rows.index(found) :] if found else rows
    uncommented = [row for row in rows if not row.commented]
    widths = Counter(len(row.cells) for row in (uncommented if len(uncommented) > 1 else rows))
    width = max(widths, key=lambda n: (widths[n] * (3 if n > 1 else 1), n))
    if len(rows) == 2 and not rows[0].commented:
        width = max(len(row.cells) for row in rows)
    body = _Body([row for row in rows if len(row.cells) == width], width, clues)
    rows = _without_comments(rows, width)
    if not found and header is not False:
        found = body.header_among(rows, required=bool(header))
    above = rows[: rows.index(found)] if found else list(takewhile(body.is_apart, rows))
    _require_titles(file, above, body, has_header=found is not None)
    if found:
        return _with_header(file, found, rows[len(above) + 1 :], body)
    first = next((row for row in rows if not body.is_title(row)), rows[0])
    optional = width - max(row.extent for row in body.rows)
    return Layout(first.line - 1, [""] * width, None, optional, [], 0 in body.typed)


class _Body:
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

    def is_title(self, row: Row) -> bool:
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
        for index, row in enumerate(candidates[:_HEADER_DEPTH]):
            has_words = any(_vote(cell) < 0 for cell in self._typed_cells(row))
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
        if any(fold(cell) in self.clues for cell in cells):
            return True
        votes = [self._vote_in(at, cell) for at, cell in enumerate(cells) if at in self.typed]
        words, values = votes.count(-1), votes.count(1)
        others = [other for other in self.rows if other.cells != row.cells]
        twins = len(self.rows) - len(others) - 1
        if not words and twins > 0 and twins * 8 > len(self.rows):
            return False
        novel = recurring = 0
        for position, cell in enumerate(cells):
            is_text = bool(cell) and position not in self.typed
            column = [other.cells[position] for other in others] if is_text else []
            if is_text and (cell in column or is_missing_token(cell)):
                recurring += 1
            elif fold(cell) in TARGET_NAMES:
                return True
            elif is_text:
                novel += len(set(column)) * 2 <= len(column)
        if values and not recurring and self._is_numbered(row, words + novel):
            return True
        return words >= values and 2 * words - values + novel >= 2 * recurring

    def is_subheader(self, row: Row) -> bool:
        """Units, a second row of names, or a rule of dashes."""
        is_rule = all(re.fullmatch(r"[-=:_+]*", cell) for cell in row.cells)
        return is_rule or (sum(map(_vote, self._typed_cells(row))) < 0 and self.is_names(row))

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

    def _typed_cells(self, row: Row) -> list[str]:
        return [cell for position, cell in enumerate(self._aligned(row)) if position in self.typed]


def _vote(cell: str) -> int:
    """1 for a number or date, -1 for a word, 0 for a missing value."""
    if looks_like_value(cell):
        return 1
    return 0 if not cell or is_missing_token(cell) else -1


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


def _by_known_names(rows: list[Row], known: Collection[str]) -> Row | None:
    names = {fold(name) for name in known if not looks_like_value(name)}
    for row in rows[:_HEADER_DEPTH] if names else ():
        matched = len({fold(cell) for cell in row.cells} & names)
        if matched * 2 > len(names):
            return row
    return None


def _without_comments(rows: list[Row], width: int) -> list[Row]:
    """Drop comments, but keep one that may be the header, as in numpy's `# x y z`."""
    kept: list[Row] = []
    for row, following in zip(rows, [*rows[1:], None], strict=True):
        is_last = not kept and following is not None and not following.commented
        if not row.commented or len(row.cells) == width:
            kept.append(row)
        elif is_last and len(row.cells) == width + 1 and row.cells[0] in ("#", "%"):
            kept.append(replace(row, cells=[f"# {row.cells[1]}", *row.cells[2:]]))
    return kept or rows


def _require_titles(file: str, above: list[Row], body: _Body, *, has_header: bool) -> None:
    """Refuse to pass over lines that look like a table, or like a header of the wrong width."""
    tabular = [row for row in above if row.filled >= 3 and not row.commented]
    if has_header:
        suspects = tabular if len(tabular) > 8 else []
    else:
        wide = [row for row in above if row.filled >= max(2, body.width / 2)]
        suspects = [row for row in wide if not any(map(looks_like_value, row.cells))]
    if suspects:
        raise InputError(
            f"{file}: line {suspects[0].line} has {len(suspects[0].cells)} fields, but the rows "
            f"from line {body.rows[0].line} have {body.width}. Mend the file, or give --skip to "
            "pass over the lines above the table, or --delimiter."
        )


def _with_header(file: str, header: Row, below: list[Row], body: _Body) -> Layout:
    rows = [row for row in below if len(row.cells) == body.width]
    extent = max((row.extent for row in rows), default=0)
    names = [re.sub(r"^# +(?!of )", "", header.cells[0]), *header.cells[1 : header.extent]]
    if len(header.cells) == body.extent - 1:
        names = _with_unnamed_column(file, header, names, rows, body)
    width = max(body.width, len(names))
    return Layout(
        skip=header.end,
        names=names + [""] * (width - len(names)),
        header=header,
        optional=width - max(extent, len(names)),
        subheaders=list(takewhile(body.is_subheader, below[:2])),
        starts_with_values=0 in body.typed,
    )


def _with_unnamed_column(
    file: str, header: Row, names: list[str], rows: list[Row], body: _Body
) -> list[str]:
    """One name too few: R leaves out the row names', and some files the class's."""
    first = [row.cells[0] for row in rows]
    counts_up = first == [str(number + 1) for number in range(len(first))] and names[0] != "id"
    is_quoted = all(row.starts_quoted for row in rows)
    are_row_names = len(set(first)) == len(first) and (
        counts_up or is_quoted or 0 not in body.typed
    )
    first_is_text, last_is_text = (end not in body.typed for end in (0, body.extent - 1))
    if are_row_names or (first_is_text and not last_is_text):
        return ["", *names]
    # With no point anywhere, the extra field may come from an unquoted decimal comma.
    is_measured = any("." in cell for row in rows for cell in row.cells)
    is_target_named = fold(names[-1]) in {*body.clues, *TARGET_NAMES}
    if last_is_text and not first_is_text and is_measured and not is_target_named:
        return names
    raise InputError(
        f"{file}: line {header.line} has {len(header.cells)} names, but the rows have "
        f"{body.extent} fields. Mend the header, or give --skip {header.end} and --names."
    )
