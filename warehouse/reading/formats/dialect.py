"""How lines split into fields, and which delimiter the first lines bear out."""

import csv
import re
from collections import Counter
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from .. import limits
from ..values import looks_like_value

NAMES = {"\t": "tab", ";": "semicolon", "|": "pipe", ",": "comma", " ": "space"}
_COMMENT = re.compile(r"\s*(#|%|//|;;;?\s|```)")
_NUMBER = re.compile(r"\s*[-+]?\d*[.,]?\d+\.?([eE][-+]?\d+)?\s*")

csv.field_size_limit(max(csv.field_size_limit(), 2 * limits.LINE_BYTES))


@dataclass
class Row:
    """A line, or the lines that a quoted cell spans. It has no cells if a quote does not close."""

    line: int
    text: str
    cells: list[str]

    @property
    def end(self) -> int:
        return self.line + self.text.count("\n")

    @cached_property
    def filled(self) -> int:
        return sum(map(bool, self.cells))

    @cached_property
    def extent(self) -> int:
        """The number of cells, less the empty ones at the end."""
        return max((index + 1 for index, cell in enumerate(self.cells) if cell), default=0)

    @property
    def commented(self) -> bool:
        return _COMMENT.match(self.text) is not None


@dataclass(frozen=True)
class Dialect:
    """A space as delimiter stands for any run of spaces and tabs."""

    delimiter: str = ","
    quote: str = '"'
    multiline: bool | None = None

    def split(self, line: str) -> list[str]:
        """The last field ends with a line feed if its quote is still open."""
        if self.quote not in line:
            return line.split(self.delimiter) if self.delimiter != " " else line.split() or [""]
        return self._parse([line])[0]

    def rows(
        self, text: str, first: int, widths: Container[int] = (), *, final: bool = True
    ) -> Iterator[Row]:
        """Lines join at an open quote if that gives one of `widths` fields; else it costs its line.

        Unless `final`, stop at a quote that may yet close.
        """
        lines, at, failed_at = text.split("\n")[:-1], 0, 0
        while at < len(lines):
            row, count = Row(first + at, lines[at], self.split(lines[at])), 1
            if row.cells[-1].endswith("\n"):
                row.cells = []
                if self.multiline is not False and at >= failed_at and not row.commented:
                    cells, count = self._parse(lines, at, strict=True)
                    joined = "\n".join(lines[at : at + count])
                    if not (cells or final) and at + count == len(lines):
                        if len(joined) <= limits.FIELD_BYTES:
                            return
                    elif cells and (not widths or len(cells) in widths):
                        row = Row(first + at, joined, cells)
                    if not row.cells:  # Not trying again on the lines between keeps this linear.
                        failed_at, count = at + count - 1, 1
            yield row
            at += count

    def are_rows(self, text: str) -> bool:
        """Whether, without their quotes, several lines would each be a row like the first."""
        if self.delimiter != " " and len({n.count(self.delimiter) for n in text.split("\n")}) > 1:
            return False
        shapes = (
            [(looks_like_value(cell.strip()), cell[:1] == " ") for cell in self.split(line)]
            for line in text.replace(self.quote, "").split("\n")
        )
        first = next(shapes)
        is_telling = len(first) > 1 and (text.count("\n") > 1 or any(value for value, _ in first))
        return is_telling and all(shape == first for shape in shapes)

    def is_comment(self, line: str, *, strict: bool) -> bool:
        """A mark with a space after it or, unless `strict`, with no delimiter on its line."""
        if re.match(r"\s*(#+|%+|//|;;;?) +[^\s,;|]|```|[+| ]*[-=]{3}[-=+| ]*$", line):
            return True
        return not strict and bool(_COMMENT.match(line)) and self.delimiter not in line

    def unescaped(self, blocks: Iterable[bytes]) -> Iterator[bytes]:
        """With quotes doubled, from the first block that has a backslash before one in mid-cell."""
        quote, edge = self.quote.encode(), re.escape(self.delimiter).encode()
        has_escapes = False
        for block in blocks:
            if b"\\" in block:
                has_escapes |= bool(
                    re.search(rb"\\%b(?! *[%b\n]|%b)" % (quote, edge, quote), block)
                )
            if has_escapes:
                parts = block.split(b"\\\\")
                yield b"\\".join(part.replace(b"\\" + quote, quote * 2) for part in parts)
            else:
                yield block

    def _parse(self, lines: list[str], at: int = 0, strict: bool = False) -> tuple[list[str], int]:
        """The fields of the record at a line, or none if it is malformed, and the lines taken."""
        texts = (lines[index] + "\n" for index in range(at, len(lines)))
        if self.delimiter == " " and not strict:
            texts = (
                re.sub(r'("[^"]*")|\t', lambda m: m[1] or " ", t.strip()) + "\n" for t in texts
            )
        reader = csv.reader(
            texts,
            delimiter=self.delimiter,
            quotechar=self.quote,
            skipinitialspace=True,
            strict=strict,
        )
        try:
            return next(reader), reader.line_num
        except csv.Error:
            return [], reader.line_num


def sniff(sample: str, given: str | None, multiline: bool | None) -> Dialect:
    """The delimiter that gives most lines the same number of fields.

    Of equals, the one that leaves the most text in numbers, and then the first.
    Neither `csv.Sniffer` nor CleverCSV knows columns that are aligned with spaces.
    """
    lines = sample.count("\n")
    fits = {}
    for mark in given or [mark for mark in NAMES if mark in sample or mark == " "]:
        edge = rf"[{re.escape(mark)}\n]"
        singles = re.findall(f"{edge} ?'[^'\\n]*'(?={edge})", sample)
        dialect = Dialect(
            mark, "'" if '"' not in sample and len(singles) * 2 > lines else '"', multiline
        )
        fits[dialect] = _fit(sample, dialect)
    best = max(fits, key=fits.__getitem__)
    return best if given or fits[best][0] else Dialect(multiline=multiline)


def _fit(sample: str, dialect: Dialect) -> tuple[float, int]:
    """The share of lines that split evenly, with uneven ones as half, and the text in numbers."""
    (text,) = dialect.unescaped([sample.encode()])
    rows = [row for row in dialect.rows(text.decode(), 0) if row.text.strip()]
    rows = content if len(content := [row for row in rows if not row.commented]) > 1 else rows
    widths = Counter(len(row.cells) for row in rows if len(row.cells) > 1)
    if widths.total() <= 0.3 * len(rows) or (widths.total() == 1 and len(rows[-1].cells) < 2):
        return 0, 0
    # A lone quote at the end of a field shows that it was split in the wrong place.
    torn = sum(any(c.strip()[-1:] == '"' and c.count('"') == 1 for c in r.cells) for r in rows)
    share = (max(widths.values()) + widths.total() - torn / 2) / (2 * len(rows))
    digits = sum(len(c.strip()) for row in rows[-20:] for c in row.cells if _NUMBER.fullmatch(c))
    if dialect.delimiter == " " and " " in sample and (len(widths) > 1 or not digits):
        # Most text has spaces, so they must do clearly better. Under one word they are prose.
        share *= 0.7 * (share > 0.5 and bool(digits or len(rows[0].cells) > 1))
    return share, digits
