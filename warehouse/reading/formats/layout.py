"""Where the table starts in a file, how wide it is, and whether it has a header."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from itertools import takewhile
from string import ascii_lowercase, digits

from ibl_core.errors import InputError

from ..errors import EmptyFileError
from ..names import TARGET_NAMES, fold, listing
from ..values import is_word, looks_like_value
from .headers import HEADER_DEPTH, Body, Row
from .raw import Expected

_UNIT = re.compile(
    r"|[-=:_+]+|[(\[].*|.*[%°/].*"
    r"|[kcmµun]?(m|g|s|l|v|a|w|n|hz|pa)|sec|min|h|deg ?[cf]?|[cfk]|eur|usd",
    re.I,
)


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
    file: str, rows: list[Row], header: bool | None, expected: Expected, clues: Collection[str]
) -> Layout:
    """`clues` are the names of any columns that the user has spoken of."""
    rows = [row for row in rows if row.filled]
    if not rows:
        raise EmptyFileError(f"{file} is empty.")
    found = _by_known_names(rows, expected.names)
    rows = rows[rows.index(found) :] if found else rows
    uncommented = [row for row in rows if not row.commented]
    widths = Counter(len(row.cells) for row in (uncommented if len(uncommented) > 1 else rows))
    width = max(widths, key=lambda n: (widths[n] * (3 if n > 1 else 1), n))
    if len(rows) == 2 and not rows[0].commented:
        width = max(len(row.cells) for row in rows)
    body = Body([row for row in rows if len(row.cells) == width], width, clues)
    rows = _without_comments(rows, width)
    if not found and header is not False:
        found = body.header_among(rows, required=bool(header))
        if header is None and expected.headerless:
            found = found if found and body.is_plainly_names(found) else None
        elif header is None:
            found = _beyond_doubt(file, found, rows, body)
    above = rows[: rows.index(found)] if found else list(takewhile(body.is_apart, rows))
    _require_titles(file, above, body, has_header=found is not None)
    if found:
        return _with_header(file, found, rows[len(above) + 1 :], body)
    first = next((r for r in rows if not body.is_title(r) or _is_data(r, expected)), rows[0])
    optional = width - max(row.extent for row in body.rows)
    return Layout(first.line - 1, [""] * width, None, optional, [], 0 in body.typed)


def _is_data(row: Row, expected: Expected) -> bool:
    """Where the columns are known, a line that has fields or a known category is no title."""
    if not expected.names or row.commented:
        return False
    categories = expected.categories.get(expected.names[0], ())
    return row.filled > 1 or fold(row.cells[0]) in map(fold, categories)


def _beyond_doubt(file: str, found: Row | None, rows: list[Row], body: Body) -> Row | None:
    """The header, after a second look at the top of the table. Stops where it could be either."""
    first = found or next((row for row in rows if not body.is_apart(row)), None)
    if first is None or body.is_spoken_of(first):
        return found
    if found and body.width <= 2 and body.typed:
        return _below_settings(file, rows[rows.index(found) :], body)
    if body.is_plainly_names(first):
        return found
    if found:
        is_doubtful = not body.typed and bool(body.novel_and_recurring(found)[1])
    elif body.is_unlike_numbers(first):
        if first.cells[:3] in (list("012"), list("123")):
            return first
        is_doubtful = True
    else:
        start = "".join(first.cells).lower()
        counts_along = len(start) == body.width >= 3 and (
            ascii_lowercase.startswith(start) or digits.startswith(start)
        )
        is_doubtful = counts_along and len(body.rows) > 4
    if is_doubtful:
        raise InputError(
            f"{file}: line {first.line} ({listing(first.cells, 5)}) may be the names of the "
            "columns or a row of data. Give `header=True` or `header=False`."
        )
    return found


def _below_settings(file: str, rows: list[Row], body: Body) -> Row:
    """In one or two columns, a title or a key with its value has the shape of a header."""
    top = list(takewhile(lambda row: any(map(is_word, body.typed_cells(row))), rows))
    names = [
        row
        for row in top[1:]
        if all(map(is_word, row.cells))
        and body.is_subheader(row, rows[0])
        and not all(map(_UNIT.fullmatch, row.cells))
    ]
    if not names:
        return rows[0]
    has_setting = any(looks_like_value(row.cells[-1]) for row in top[: top.index(names[-1])])
    has_title = body.width == 1 and " " in rows[0].cells[0] and " " not in names[-1].cells[0]
    if has_setting or has_title or body.is_spoken_of(names[-1]):
        return names[-1]
    raise InputError(
        f"{file}: line {rows[0].line} ({listing(rows[0].cells)}) or line {names[-1].line} "
        f"({listing(names[-1].cells)}) may name the columns. Give `header=True` for the first, or "
        f"`skip={names[-1].line - 1}` for the second."
    )


def _by_known_names(rows: list[Row], known: Collection[str]) -> Row | None:
    top = rows[0].cells
    if len(set(top)) == len(top) >= max(2, len(known) - 1) and set(top) <= set(known):
        return rows[0]  # Even if the names are numbers.
    names = {fold(name) for name in known if not looks_like_value(name)}
    for row in rows[:HEADER_DEPTH] if names else ():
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


def _require_titles(file: str, above: list[Row], body: Body, *, has_header: bool) -> None:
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
            f"from line {body.rows[0].line} have {body.width}. Mend the file, or give `skip` to "
            "pass over the lines above the table, or `delimiter`."
        )


def _with_header(file: str, header: Row, below: list[Row], body: Body) -> Layout:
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
        subheaders=list(takewhile(lambda row: body.is_subheader(row, header), below[:2])),
        starts_with_values=0 in body.typed,
    )


def _with_unnamed_column(
    file: str, header: Row, names: list[str], rows: list[Row], body: Body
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
        f"{body.extent} fields. Mend the header, or give `skip={header.end}` and `names`."
    )
