"""Where the table starts in a file, how wide it is, and which line names its columns."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from itertools import pairwise, takewhile

from ibl_core.errors import InputError

from ..errors import EmptyFileError
from ..names import TARGET_NAMES, fold, listing
from ..values import is_word, looks_like_value
from .dialect import Dialect, Row
from .header import Body
from .raw import Declared, Request

_DEPTH = 60
_MOST_TITLES = 8


@dataclass(frozen=True)
class Layout:
    """Rows start after `skip` lines. Most have `fields`, of which any past the names are empty."""

    skip: int
    names: list[str]
    fields: int
    header: Row | None = None
    subheaders: Collection[int] = ()
    starts_with_values: bool = False
    declared: dict[int, Declared] = field(default_factory=dict)
    target: int | None = None


def find_layout(request: Request, lines: list[Row], dialect: Dialect) -> Layout:
    file, options = request.file.name, request.options
    unclosed = [row for row in lines if not row.cells and not row.commented]
    if not (lines := [row for row in lines if row.filled]):
        raise EmptyFileError(f"{file} is empty.")
    header = None if options.header is False else _by_known_names(lines, request)
    lines = lines[lines.index(header) :] if header else lines
    uncommented = [row for row in lines if not row.commented]
    widths = Counter(len(row.cells) for row in (uncommented if len(uncommented) > 1 else lines))
    fields = max(widths, key=lambda n: (widths[n] * (3 if n > 1 else 1), n))
    rows = [row for row in lines if len(row.cells) == fields]
    # A last field that hardly any line fills is a trailing delimiter, and those lines are shifted.
    extents = sorted(row.extent for row in rows)
    width = extents[-1 - (max(1, len(rows) // 20) if len(rows) > 4 else 0)]
    clues = [options.target or "", *options.numeric, *options.nominal, *options.ignore]
    body = Body([row.cells for row in rows], [*clues, *options.names, *TARGET_NAMES])
    if not header and options.header is not False:
        header = _header(request, _candidates(lines, rows[0], width, body, dialect), body, width)
    if header := header or (rows[0] if options.header else None):
        return _with_header(request, header, lines, rows, width, body)

    def is_title(row: Row) -> bool:
        if request.every_line:
            return dialect.is_comment(row.text, strict=True)
        recurs = any(other.cells[0] == row.cells[0] and other.extent > 1 for other in rows)
        is_row = len(row.cells) == fields and (recurs or looks_like_value(row.cells[0]))
        return (row.extent == 1 < width and not is_row) or (row.commented and row not in rows)

    for row in () if request.every_line else lines[: lines.index(rows[0])]:
        names = row.cells if row.extent > 1 else re.split(r"[,;\t|](?=\w|\")", row.cells[0])
        is_wide = sum(map(bool, names)) >= max(2, width / 2) and not row.commented
        if is_wide and not any(map(looks_like_value, names)):
            raise _unlike_rows(file, row, rows[0])
    known = len(request.names or request.categories)
    counts = (len(options.names), known, known - 1)  # Perhaps without the target.
    width = next((count for count in counts if width <= count <= fields), width)
    first = next((row for row in lines if not is_title(row)), lines[0])
    skip = min(row.line for row in (first, *unclosed)) - 1
    return Layout(skip, [""] * width, fields, None, (), 0 in body.typed)


def _by_known_names(lines: list[Row], request: Request) -> Row | None:
    known, first = set(request.names or request.categories), lines[0].cells
    if len(set(first)) == len(first) >= max(2, len(known) - 1) and set(first) <= known:
        return lines[0]  # Even if the names are numbers.
    names = {fold(name) for name in known if not looks_like_value(name)}
    matching = (r for r in lines[:_DEPTH] if len(names & set(map(fold, r.cells))) * 2 > len(names))
    return next(matching, None) if names else None


def _candidates(
    lines: list[Row], first: Row, width: int, body: Body, dialect: Dialect
) -> list[Row]:
    """The first lines that have a field for each column, or for all but one."""
    found, fields = [], len(first.cells)
    for row, following in pairwise([*lines[:_DEPTH], first]):
        is_top = first in (row, following) and row.line <= first.line
        if is_top and not body.is_names(following.cells):
            row = _unwrapped(row, fields, dialect)
        is_short = len(row.cells) == width - 1 and following is first and not row.commented
        if (len(row.cells) >= width or is_short) and min(2, width) <= row.extent <= fields:
            found.append(row)
    return found


def _unwrapped(row: Row, fields: int, dialect: Dialect) -> Row:
    """Names may be wrapped in quotes as one cell, or follow a comment's mark, as in `# x y z`."""
    if row.cells[0] in ("#", "%") and len(row.cells) == fields + 1:
        return replace(row, cells=row.cells[1:])
    for delimiter in (dialect.delimiter, *",;\t|") if row.extent == 1 else ():
        if len(cells := Dialect(delimiter).split(row.cells[0])) == fields:
            return replace(row, cells=[cell.strip() for cell in cells])
    return row


def _header(request: Request, candidates: list[Row], body: Body, width: int) -> Row | None:
    """The fullest line of names above the first row of data. Stops where it could be either."""
    file, is_given = request.file.name, request.options.header
    names: list[Row] = []
    fullest = 0
    for row in candidates:
        cells = [""] * (width - len(row.cells)) + row.cells
        is_full = row.filled * 2 > width and (row.filled > 2 or row.line > _MOST_TITLES)
        if body.words_above_values(cells) and body.is_names(cells):
            names += [row] if row.filled > fullest or names else []
        elif is_full and not row.commented:
            break
        elif not names:
            fullest = max(fullest, row.filled)
    if names:
        best = max(names, key=lambda row: len({*row.cells, ""}) - row.commented)
        rivals = [r for r in names if r.cells != best.cells and r.filled >= best.filled]
        rivals = [r for r in rivals if re.search(r"\w", r.text) and not r.commented]
        if width > 2 or is_given or not rivals or body.has_clue(best.cells):
            return best
        if body.has_clue((other := rivals[-1]).cells):
            return other
        raise InputError(
            f"{file}: line {best.line} ({listing(best.cells)}) or line {other.line} "
            f"({listing(other.cells)}) may name the columns. Give `header=True` for the first, or "
            f"`skip={other.line - 1}` for the second."
        )
    full = [row for row in candidates if row.filled * 2 > width] or candidates
    first = next((r for r in full[:3] if body.has_clue(r.cells)), full[0] if full else None)
    if first is None or is_given or body.has_clue(first.cells):
        return first
    if request.headerless:
        return None
    verdict = body.is_names([""] * (width - len(first.cells)) + first.cells)
    if verdict is None and len(candidates) > 1:
        raise InputError(
            f"{file}: line {first.line} ({listing(first.cells, 5)}) may be the names of the "
            "columns or a row of data. Give `header=True` or `header=False`."
        )
    return None if verdict is False else first


def _with_header(
    request: Request, header: Row, lines: list[Row], rows: list[Row], width: int, body: Body
) -> Layout:
    file, fields = request.file.name, len(rows[0].cells)
    above = [r for r in lines if r.line < header.line and r.filled > 2 and not r.commented]
    below = [row for row in rows if row.line > header.line]
    if len(above) > _MOST_TITLES:
        raise _unlike_rows(file, above[0], rows[0])
    names = [re.sub(r"^# +(?!of )", "", header.cells[0]), *header.cells[1 : header.extent]]
    if len(header.cells) == width - 1:
        # R leaves out the name of the row names, and some files that of the class.
        first = [row.cells[0] for row in below]
        counts_up = first == [str(n + 1) for n in range(len(first))] and names[0] != "id"
        are_quoted = len(set(first)) == len(first) and all(r.text[0] == '"' for r in below)
        is_text = 0 not in body.typed and (width - 1 in body.typed or len(set(first)) == len(first))
        if not (counts_up or are_quoted or is_text):
            raise InputError(
                f"{file}: line {header.line} has {len(header.cells)} names, but the rows have "
                f"{width} fields. Mend the header, or give `skip={header.end}` and `names`."
            )
        names.insert(0, "")
    elif width <= len(request.options.names) <= fields:
        width = len(request.options.names)
    names += [""] * (width - len(names))

    def is_subheader(row: Row) -> bool:
        """A rule of dashes; or no value, but units, or the names that the header leaves blank."""
        if all(re.fullmatch(r"[-=:_+]*", cell) for cell in row.cells):
            return True
        if not body.typed or body.values(row.cells):
            return False
        if body.words_above_values(row.cells):
            return bool(body.is_names(row.cells))
        unnamed = [cell for name, cell in zip(names, row.cells, strict=False) if not name]
        is_usual = any(not body.values(other.cells) for other in below[2:])
        return bool(unnamed) and all(map(is_word, unnamed)) and not is_usual

    subheaders = [
        row.line for row in takewhile(is_subheader, below[:2]) if row.cells != header.cells
    ]
    return Layout(header.end, names, fields, header, subheaders, 0 in body.typed)


def _unlike_rows(file: str, line: Row, first: Row) -> InputError:
    return InputError(
        f"{file}: line {line.line} has {len(line.cells)} fields, but the rows from line "
        f"{first.line} have {len(first.cells)}. Mend the file, or give `skip` to pass over the "
        "lines above the table, or `delimiter`."
    )
