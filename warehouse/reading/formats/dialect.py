"""How lines split into fields, and which way of splitting a sample bears out."""

import re
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from .. import limits
from ..values import looks_like_value

NAMES = {"\t": "tab", ";": "semicolon", "|": "pipe", ",": "comma", " ": "space"}
COMMENT = r"^\s*(#|%|//|;;;?\s|```)"

_WRITTEN_NUMBER = (
    r"[^\w,]{0,3}(\d{1,3}([ \u00a0\u202f.,']\d{3})+|\d+)([.,]\d+)?([eE][-+]?\d+)?[^\d,]{0,6}"
)


@dataclass(frozen=True)
class Dialect:
    """A space as delimiter stands for any run of spaces and tabs."""

    delimiter: str = ","
    quotes: str = '"'
    backslash: bool = False

    @property
    def stops(self) -> str:
        """The delimiter, as the inside of a regex character class."""
        return r" \t" if self.delimiter == " " else f"\\x{ord(self.delimiter):02x}"

    @property
    def padding(self) -> str:
        return {" ": "", "\t": " *"}.get(self.delimiter, r"[ \t]*")

    def inside(self, quote: str) -> str:
        if self.backslash:
            return rf"(?:[^{quote}\\]|\\(?s:.))*"
        return f"(?:[^{quote}]|{quote}{quote})*"

    @property
    def quoted(self) -> str:
        return f"(?:{'|'.join(q + self.inside(q) + q for q in self.quotes)})"

    def split(self, records: pl.Series) -> pl.Series:
        """Each record's fields, without their quotes."""
        spaced = self.delimiter == " "
        if not records.str.contains(f"[{self.quotes}]").any():
            return (
                records.str.extract_all(r"[^ \t]+") if spaced else records.str.split(self.delimiter)
            )
        bare = f"[^{self.stops}]{'+' if spaced else '*'}"
        field = f"(?:{self.padding}{self.quoted}{self.padding}|{bare})[{self.stops}]"
        cell = pl.element().str.head(-1).str.strip_chars(" \t")
        unquoted = cell.str.slice(1).str.head(-1)
        if self.backslash:
            unquoted = unquoted.str.replace_all(r"""\\([\\"'%])""", "${1}")
        else:
            unquoted = unquoted.str.replace_all(self.quotes * 2, self.quotes, literal=True)
        value = pl.when(cell.str.contains(f"^{self.quoted}$")).then(unquoted).otherwise(cell)
        return (records + self.delimiter).str.extract_all(field).list.eval(value)

    def leaves_open(self, lines: pl.Series) -> pl.Series:
        """Whether each line ends inside a quoted field."""
        blank = "" if self.delimiter == " " else " "
        more = f"[^{self.stops}]*"
        closed = f"{self.quoted}(?:[^{self.stops}{self.quotes}]{more})?"
        bare = f"[^{self.stops}{self.quotes}{blank}]{more}"
        opened = "|".join(q + self.inside(q) for q in self.quotes)
        field = f"{self.padding}(?:{closed}|{bare})?[{self.stops}]"
        return lines.str.contains(f"^(?:{field})*{self.padding}(?:{opened})$")


@dataclass(frozen=True)
class Records:
    """Lines joined where a quoted field spans them. `first` counts lines from 0.

    `unfinished` is the last record, if its quote may yet close in text that is still to come.
    """

    texts: pl.Series
    first: pl.Series
    unclosed: pl.Series
    unfinished: str
    lines: int


def records(text: str, dialect: Dialect, *, final: bool) -> Records:
    """Cut whole lines into records. A stray quote costs its own line and no other."""
    lines = pl.Series(text.split("\n")[:-1], dtype=pl.String)
    starts = np.ones(len(lines), dtype=bool)
    unclosed = np.zeros(len(lines), dtype=bool)
    taken = len(lines)
    is_open = dialect.leaves_open(lines) & ~lines.str.contains(COMMENT + r"\s")
    if is_open.any():
        continued = dialect.quotes[0] + lines
        after = f"[^{dialect.stops}{dialect.quotes} ]"
        broken = continued.str.contains(f"^{dialect.quoted}{dialect.padding}{after}").to_numpy()
        ends = np.flatnonzero(broken | ~dialect.leaves_open(continued).to_numpy())
        offsets = np.cumsum(lines.str.len_bytes().to_numpy() + 1, dtype=np.int64)
        texts = lines.to_list()
        opened = np.flatnonzero(is_open.to_numpy())
        closing = np.append(ends, len(lines))[np.searchsorted(ends, opened, side="right")]
        for start, end in zip(opened.tolist(), closing.tolist(), strict=True):
            if not starts[start]:
                continue
            fits = offsets[end - 1] - offsets[start] <= limits.FIELD_BYTES
            if end == len(lines) and fits and not final:
                taken = start
                break
            if (
                end == len(lines)
                or broken[end]
                or not fits
                or _are_rows(texts, start, end, dialect)
            ):
                unclosed[start] = True
            else:
                texts[start] = "\n".join(texts[start : end + 1])
                starts[start + 1 : end + 1] = False
        lines = pl.Series(texts, dtype=pl.String)
    first = np.flatnonzero(starts[:taken])
    unfinished = "".join(f"{line}\n" for line in lines[taken:])
    return Records(lines[first], pl.Series(first), pl.Series(unclosed[first]), unfinished, taken)


def _are_rows(lines: list[str], start: int, end: int, dialect: Dialect) -> bool:
    """Whether the lines between two quotes are rows of the table, and not one cell's prose."""
    between = lines[start + 1 : min(end, start + 31)]
    if not between:
        return False
    delimiter = dialect.delimiter.strip(" ") or None
    first, last = (lines[at].replace(dialect.quotes[0], "").split(delimiter) for at in (start, end))
    alike = 0
    for line in between:
        cells = line.split(delimiter)
        if len(cells) > 1 and len(cells) in (len(first), len(last)):
            pairs = zip(cells, first, strict=False)
            has_values = any(
                looks_like_value(a.strip()) and looks_like_value(b.strip()) for a, b in pairs
            )
            is_terse = len(between) >= 3 and delimiter is not None and f"{delimiter} " not in line
            alike += has_values or is_terse
    return alike * 2 > len(between)


def sniff(sample: str, delimiter: str | None) -> Dialect:
    """The dialect that cuts the sample into the most even rows of the cleanest cells.

    `csv.Sniffer` will not do: it knows neither titles, aligned spaces nor decimal commas.
    """
    present = [delimiter] if delimiter else [mark for mark in NAMES if mark in sample]
    if not delimiter and "\t" in sample and " " not in present:
        present.append(" ")
    candidates = []
    for mark in present:
        dialect = Dialect(mark)
        edge = f"[{dialect.stops}\\n]"
        single = re.findall(f"{edge} ?'[^'\\n]*'(?={edge})", sample)
        if '"' not in sample and len(single) * 2 > sample.count("\n"):
            dialect = replace(dialect, quotes="'")
        quote = dialect.quotes
        escapes = re.search(rf"\\{quote}(?!{edge}|{quote})", sample)
        candidates += [dialect, replace(dialect, backslash=True)] if escapes else [dialect]
    scores = {dialect: fit(sample, dialect) for dialect in candidates}
    best = max(scores, key=scores.__getitem__, default=Dialect())
    return best if delimiter or scores.get(best, 0) > 0 else Dialect()


def fit(sample: str, dialect: Dialect) -> float:
    """How well the dialect suits the sample. 0 if it does not split it."""
    found = records(sample, dialect, final=True)
    filled = found.texts.str.contains(r"\S")
    content = filled & ~found.texts.str.contains(COMMENT)
    texts = found.texts.filter(content if content.sum() > 1 else filled)
    rows = dialect.split(texts)
    widths = Counter(rows.list.len().to_list())
    width = max(widths, key=lambda count: (count > 1, widths[count], count), default=1)
    share = widths[width] / max(len(rows), 1)
    if width < 2 or widths[1] > len(rows) * (0.5 if dialect.delimiter == " " else 0.7):
        return 0
    even = rows.list.len() == width
    if widths[width] == 1 and not even[-1]:  # Only a title has this delimiter.
        return 0
    last_rows = rows.filter(even).tail(20).list.head(50).to_list()
    cells = [
        (cell.strip(), _was_quoted(cell, text, dialect))
        for row, text in zip(last_rows, texts.filter(even).tail(20), strict=True)
        for cell in row
    ]
    clean = sum(quoted or _is_clean(cell) for cell, quoted in cells) / len(cells)
    score = (share + 0.5) * (clean + 0.2)
    above = texts.head(even.arg_max() or 0).tail(1)
    if any(set(text) & (set(NAMES) - {" ", dialect.delimiter}) for text in above):
        score *= 0.7  # The header, it seems, has another delimiter.
    if dialect.delimiter == " " and not all(looks_like_value(cell) for cell, _ in cells):
        score *= 0.9  # Most text has spaces, so they must do clearly better.
    return score


def _is_clean(cell: str) -> bool:
    """Whether a cell looks like one value, and not like several under another delimiter."""
    if re.search(r"""[\t|]|;(?! )|^["',]|[,"]$""", cell):
        return False
    if re.fullmatch(_WRITTEN_NUMBER, cell):
        return True
    return not re.search(r",(?! )|(^| )[-+]?[\d.]+[,;]? +[-+]?[\d.]+[,;]?( |$)", cell)


def _was_quoted(cell: str, record: str, dialect: Dialect) -> bool:
    quote = dialect.quotes
    escaped = cell.replace(quote, ("\\" if dialect.backslash else quote) + quote)
    return quote + escaped + quote in record
