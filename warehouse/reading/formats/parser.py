"""Blocks of delimited text into batches of cells, with every line accounted for.

pyarrow parses a block in which each line is one well-formed row. Any other block is read line by
line, which is slower, and names each line that it cannot use.
"""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import chain, islice

import polars as pl
import pyarrow as pa
import pyarrow.csv

from ibl_core.errors import InputError

from .. import limits
from ..decisions import SUBHEADER, Rejected
from ..values import BLANKS
from . import footer
from .dialect import Dialect, Row
from .layout import Layout
from .raw import RawBatch, positions
from .text import UNDECODED

_ROWS_AT_ONCE = 5_000  # As Python's objects, rows take many times the memory of their text.


@dataclass(frozen=True)
class Parser:
    file: str
    dialect: Dialect
    layout: Layout
    categories: Mapping[int, Collection[str]]
    every_line: bool = False

    def batches(self, blocks: Iterator[bytes]) -> Iterator[RawBatch]:
        """The blocks start below the lines that the layout skips."""
        line, unfinished, block = self.layout.skip + 1, b"", next(blocks, b"")
        widths = (len(self.layout.names), self.layout.fields)
        for following in chain(blocks, [b""]) if block else ():
            block = unfinished + block
            if batch := self._regular(block, line):
                lines, unfinished = batch.cells.height, b""
            else:
                rows = self.dialect.rows(block.decode(), line, widths, final=not following)
                batch, lines = self._irregular(rows)
                unfinished = block.split(b"\n", lines)[-1]
            if len(block) > limits.FIELD_BYTES:
                self._require_field_size(batch)
            batch = self._without_headings(batch)
            reasons = {at: SUBHEADER for at in self.layout.subheaders if at >= line}
            if not following:
                reasons |= footer.reasons(batch, self.categories, self.layout.starts_with_values)
            yield batch.rejecting(reasons, self.dialect.delimiter)
            line, block = line + lines, following

    def _regular(self, block: bytes, line: int) -> RawBatch | None:
        delimiter, width = self.dialect.delimiter, len(self.layout.names)
        is_marked = not block.isascii() and UNDECODED.encode() in block
        if self.dialect.quote != '"' or is_marked or (delimiter == " " and b'"' in block):
            return None
        if delimiter == " ":
            text = pl.Series([block.decode()]).str.replace_all(r"[ \t]{2,}|\t", " ")
            block = text.item().replace(" \n", "\n").replace("\n ", "\n").lstrip(" ").encode()
        stop = f"\\n\\x{ord(delimiter):02x}"
        fields = rf'\A(?:(?:"(?:[^"\n]|"")*"|[^"{stop}]*)[{stop}])*\z'
        if b'"' in block and not pl.Series([block.decode()]).str.contains(fields).item():
            return None
        names = positions(max(width, self.layout.fields))
        try:
            table = pyarrow.csv.read_csv(
                pa.BufferReader(block),
                pyarrow.csv.ReadOptions(
                    column_names=names, use_threads=False, block_size=len(block) + 1
                ),
                pyarrow.csv.ParseOptions(delimiter=delimiter, ignore_empty_lines=False),
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.string()),
                    null_values=[""],
                    strings_can_be_null=True,
                    check_utf8=False,
                ),
            )
        except pa.ArrowInvalid:
            return None
        has_surplus = any(cells.null_count < len(cells) for cells in table.columns[width:])
        if has_surplus or table.num_rows != block.count(b"\n"):
            return None
        lines = pl.int_range(line, line + table.num_rows, eager=True)
        return RawBatch(self.file, pl.DataFrame(table.select(names[:width])), lines)

    def _irregular(self, rows: Iterator[Row]) -> tuple[RawBatch, int]:
        """The batch, and the number of lines that it accounts for."""
        schema = dict.fromkeys(positions(len(self.layout.names)), pl.String)
        parts, numbers, rejected, skipped, lines = [pl.DataFrame(schema=schema)], [], [], 0, 0
        while some := list(islice(rows, _ROWS_AT_ONCE)):
            kept = []
            for row in some:
                is_blank = not row.text.strip(BLANKS + self.dialect.delimiter)
                if not (fault := self._fault(row)):
                    kept.append(row.cells)
                    numbers.append(row.line)
                elif is_blank or self.dialect.is_comment(row.text, strict=self.every_line):
                    skipped += 1
                else:
                    rejected.append(Rejected(self.file, row.line, fault, row.text))
            columns = zip(schema, zip(*kept, strict=False), strict=False)
            parts.append(pl.DataFrame(dict(columns), schema))
            lines += some[-1].end + 1 - some[0].line
        cells = pl.concat(parts, rechunk=True).select(pl.all().replace("", None))
        return RawBatch(
            self.file, cells, pl.Series(numbers, dtype=pl.Int64), rejected, skipped
        ), lines

    def _fault(self, row: Row) -> str | None:
        count, width = len(row.cells), len(self.layout.names)
        if UNDECODED in row.text:
            return "bytes that are not of the `encoding` given"
        if not count:
            return "a quote opens and does not close"
        if count != width and (count < width or "".join(row.cells[width:]).strip(BLANKS)):
            return "a single field" if count == 1 else f"{count} fields, not {width}"
        is_open = "\n" in row.text and self.dialect.multiline is None
        if is_open and self.dialect.are_rows(row.text):
            raise InputError(
                f"{self.file}: lines {row.line} to {row.end} may be one row with a quoted cell, or "
                "rows with two stray quotes. Give `multiline=True` or `multiline=False`."
            )
        return None

    def _without_headings(self, batch: RawBatch) -> RawBatch:
        """Leave out blank rows, comments, and repeats of the header with their titles."""
        header = self.layout.header
        first = batch.cells["0"].fill_null("").str.strip_chars(BLANKS)
        suspect = (first == "") | (first == header.cells[0]) if header else first == ""
        comment = first.str.starts_with("# ") & self.layout.starts_with_values
        if not (suspect.any() or comment.any()):
            return batch
        joined = pl.concat_str(pl.all().fill_null("").str.strip_chars(BLANKS), separator="\0")
        texts = batch.cells.select(joined.str.strip_chars_end("\0")).to_series()
        heading = "\0".join(header.cells).rstrip("\0") if header else None
        repeats = batch.lines.filter(texts.eq_missing(heading))
        is_title = batch.lines.is_in((repeats - 1).implode()) & ~texts.str.contains("\0")
        is_passed = (texts == "") | comment | (is_title & (batch.cells.width > 2))
        passed = {*batch.lines.filter(is_passed), *repeats}
        above, delimiter = {*(repeats - 1), *(repeats - 2)}, self.dialect.delimiter.strip(" ")
        rejected = [
            r for r in batch.rejected if r.line not in above or (delimiter or "\0") in r.text
        ]
        skipped = batch.skipped + len(passed) + len(batch.rejected) - len(rejected)
        return replace(batch.without(passed), rejected=rejected, skipped=skipped)

    def _require_field_size(self, batch: RawBatch) -> None:
        too_long = pl.any_horizontal(pl.all().str.len_bytes() > limits.FIELD_BYTES)
        for line in batch.lines.filter(batch.cells.select(too_long).to_series()):
            raise InputError(
                f"{self.file}: line {line} has a field longer than the limit of "
                f"{limits.FIELD_BYTES // limits.MB} MB."
            )
