"""Delimited text into batches of cells, with every line accounted for.

pyarrow parses a block in which each line is one well-formed row. Any other block goes through
`dialect.records`, which is slower, and names each line that it cannot use.
"""

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain

import polars as pl
import pyarrow as pa
import pyarrow.csv

from ibl_core.errors import InputError

from .. import limits
from ..decisions import LONE_FIELD, SUBHEADER, Rejected
from ..formulas import unguard
from ..names import match_names
from ..options import ReadOptions
from ..values import BLANKS, is_word
from . import footer, orange, rewrites
from .dialect import COMMENT, NAMES, Dialect, records, sniff
from .headers import Row
from .layout import Layout, find_layout
from .raw import Expected, RawBatch, Source, positions

Blocks = Callable[[], Iterator[bytes]]

_SAMPLE_LINES = 300
_SAMPLE_BYTES = 200_000
_FEWEST_SAMPLE_LINES = 12
_NOT_A_TABLE = {
    "JSON": r'\A\s*(\[\s*)?\{\s*"',
    "XML or HTML": r"\A\s*<(\?xml|!doctype|html)",
    "a PDF file": r"\A%PDF",
    "a Git LFS pointer": r"\Aversion https://git",
    "a script of SQL": r"\A(\s*+(--|/\*|set |use |pragma |begin|drop ).*+\n)*+"
    r"\s*(create table|insert into) ",
    "in LIBSVM's format": r"\A[-+.\d]+( +\d+:(?!\d\d\s)[-+.e\d]+){2}\s",
}


def open_delimited(
    file: str, blocks: Blocks, options: ReadOptions, expected: Expected, encoding: str
) -> Source:
    skip, delimiter = options.skip or 0, options.delimiter
    sample = sample_after(blocks, skip)
    if hint := re.match(r'"?sep=([ -!#-~\t])"?[,;]*\n', sample):  # Excel's own way to say it.
        skip, delimiter, sample = skip + 1, delimiter or hint[1], sample[hint.end() :]
    if len(re.findall(r"[\x01-\x08\x0e-\x1a]", sample)) * 50 > len(sample) and not delimiter:
        raise InputError(f"{file} is not a table: it holds binary data.")
    for kind, pattern in _NOT_A_TABLE.items():
        if re.match(pattern, sample, re.I):
            raise InputError(f"{file} is not a table: it is {kind}. Export the data as CSV.")
    if expected.names and delimiter and delimiter not in sample:
        delimiter = None
    if not delimiter and _is_one_column_with_commas(file, sample, options):
        delimiter = ";"
    dialect = sniff(sample, delimiter)
    if not delimiter and (rewrite := rewrites.needed(sample, dialect)):
        blocks = partial(rewrite.applied, blocks)
        sample = sample_after(blocks, skip)
        dialect = sniff(sample, None)
        encoding += f" ({rewrite.description})"
    found = records(sample, dialect, final=True)
    fields = dialect.split(found.texts)
    limits.require_columns(max(fields.list.len(), default=0), file)
    trimmed = fields.list.eval(unguard(pl.element().str.strip_chars(BLANKS)))
    rows = [
        Row(skip + first + 1, skip + first + 1 + text.count("\n"), cells, text.startswith('"'))
        for first, text, cells in zip(found.first, found.texts, trimmed.to_list(), strict=True)
    ]
    clues = [options.target or "", *options.numeric, *options.nominal, *options.ignore]
    clues += options.names
    declaring = None if options.header is False else orange.find_header(rows)
    layout = (
        declaring.layout if declaring else find_layout(file, rows, options.header, expected, clues)
    )
    titles = layout.header.line - 1 if layout.header else layout.skip
    description = [
        f"{NAMES.get(dialect.delimiter, repr(dialect.delimiter))}-separated {encoding}"
        if encoding
        else "",
        f"header on line {layout.header.line}" if layout.header else "no header",
        "with Orange's declared kinds" if declaring else "",
        f"{titles} line(s) above the table skipped" if titles else "",
    ]
    known = list(expected.categories)
    names = match_names(layout.names, known) if layout.header else known
    categories = {at: expected.categories.get(name, ()) for at, name in enumerate(names)}
    return Source(
        file=file,
        description=", ".join(filter(None, description)),
        names=layout.names,
        batches=lambda: Parser(file, dialect, layout, categories).batches(blocks()),
        header=layout.header is not None,
        optional=layout.optional,
        declared=declaring.declared if declaring else {},
        target=declaring.target if declaring else None,
        delimiter=dialect.delimiter,
        titles=titles,
    )


def _is_one_column_with_commas(file: str, sample: str, options: ReadOptions) -> bool:
    """A spreadsheet that separates with semicolons writes a lone column of 1,5 with no quotes."""
    top, *lines = [line.strip() for line in sample.split("\n") if line.strip()] or [""]
    pairs = sum("," in line for line in lines)
    is_named = is_word(top) and not re.search("[,;\t|]", top) and not re.match(COMMENT, top)
    values = lines if is_named else [top, *lines]
    if not pairs or not all(re.fullmatch(r"-?\d+(,\d+)?", line) for line in values):
        return False
    if options.decimal == "," or (is_named and pairs < len(lines)):
        return True
    if is_named and not options.decimal and options.header is not False:
        raise InputError(
            f"{file}: {lines[0]!r} under {top[:40]!r} may be one number or two. Give "
            "`decimal=','` for one column, or `delimiter=','` for two."
        )
    return False


def sample_after(blocks: Blocks, skip: int) -> str:
    """The first lines, not counting comments against the allowance."""
    lines: list[str] = []
    counted = size = 0
    for block in _after(blocks(), skip):
        for match in re.finditer(b".*\n", block):
            lines.append(match[0].decode())
            if not re.match(COMMENT + r"|\s*$", lines[-1]) or len(lines) > 20 * _SAMPLE_LINES:
                counted += 1
            size += len(match[0])
            enough = counted >= _FEWEST_SAMPLE_LINES and size > _SAMPLE_BYTES
            if counted >= _SAMPLE_LINES or enough or size > limits.FIELD_BYTES:
                return "".join(lines)
    return "".join(lines)


def _after(blocks: Iterator[bytes], skip: int) -> Iterator[bytes]:
    for block in blocks:
        if skip:
            *passed, block = block.split(b"\n", min(skip, len(block)))
            skip -= len(passed)
        if block:
            yield block


@dataclass(frozen=True)
class Parser:
    file: str
    dialect: Dialect
    layout: Layout
    categories: Mapping[int, Collection[str]]

    def batches(self, blocks: Iterator[bytes]) -> Iterator[RawBatch]:
        line = self.layout.skip + 1
        unfinished = b""
        blocks = _after(blocks, self.layout.skip)
        block = next(blocks, b"")
        for following in chain(blocks, [b""]) if block else ():
            block = unfinished + block
            if batch := self._regular(block, line):
                lines, unfinished = batch.cells.height, b""
            else:
                batch, lines, unfinished = self._irregular(block, line, final=not following)
            if len(block) > limits.FIELD_BYTES:
                self._require_field_size(batch)
            batch = self._without_furniture(batch)
            yield batch if following else self._without_footer(batch)
            line, block = line + lines, following

    def _regular(self, block: bytes, line: int) -> RawBatch | None:
        dialect = self.dialect
        if dialect.delimiter == " " or dialect != Dialect(dialect.delimiter):
            return None
        if b'"' in block:
            field = f'(?:"(?:[^"\\n]|"")*"|[^"\\n{dialect.stops}]*)[\\n{dialect.stops}]'
            if not pl.Series([block.decode()]).str.contains(rf"\A(?:{field})*\z").item():
                return None
        names = positions(len(self.layout.names))
        try:
            table = pyarrow.csv.read_csv(
                pa.BufferReader(block),
                pyarrow.csv.ReadOptions(
                    column_names=names, use_threads=False, block_size=len(block) + 1
                ),
                pyarrow.csv.ParseOptions(delimiter=dialect.delimiter, ignore_empty_lines=False),
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.string()),
                    null_values=[""],
                    strings_can_be_null=True,
                    check_utf8=False,
                ),
            )
        except pa.ArrowInvalid:
            return None
        if table.num_rows != block.count(b"\n"):
            return None
        lines = pl.int_range(line, line + table.num_rows, eager=True)
        return RawBatch(self.file, pl.DataFrame(table), lines)

    def _irregular(self, block: bytes, line: int, *, final: bool) -> tuple[RawBatch, int, bytes]:
        found = records(block.decode(), self.dialect, final=final)
        width = len(self.layout.names)
        fields, count = pl.col("fields"), pl.col("fields").list.len()
        frame = pl.DataFrame(
            {
                "line": found.first + line,
                "text": found.texts,
                "unclosed": found.unclosed,
                "fields": self.dialect.split(found.texts),
            }
        ).with_columns(
            fits=~pl.col("unclosed")
            & (count >= width - self.layout.optional)
            & (fields.list.slice(width).list.join("").str.strip_chars(BLANKS) == "")
        )
        rows = frame.filter("fits")
        cells = rows.select(
            fields.list.get(position, null_on_oob=True).alias(str(position))
            for position in range(width)
        ).select(pl.all().replace("", None))
        misfits = frame.filter(~pl.col("fits"))
        unusable = misfits.filter(
            fields.list.join("").str.strip_chars(BLANKS) != "",
            ~pl.col("text").str.contains(COMMENT + r"[^0-9A-Za-z]|^#[^,;\t|]*$|^```|^[#%]$"),
            ~pl.col("text").str.contains(r"^[+| ]*[-=]{3}[-=+| ]*$"),
        )
        rejected = [
            Rejected(
                self.file, number, _reason(unclosed, fields, width - self.layout.optional), text
            )
            for number, text, unclosed, fields in unusable.select(
                "line", "text", "unclosed", count
            ).rows()
        ]
        batch = RawBatch(self.file, cells, rows["line"], rejected, misfits.height - unusable.height)
        return batch, found.lines, found.unfinished.encode()

    def _without_furniture(self, batch: RawBatch) -> RawBatch:
        """Leave out blank rows, comments, rows of units, and repeats of the header with titles."""
        header = self.layout.header
        units = {row.line: row for row in self.layout.subheaders}
        if found := [units[line] for line in batch.lines.head(2) if line in units]:
            batch = self._rejecting(batch, {row.line: SUBHEADER for row in found})
        first = batch.cells["0"].fill_null("").str.strip_chars(BLANKS)
        suspect = (first == "") | (first == header.cells[0]) if header else first == ""
        comment = first.str.starts_with("#") & self.layout.starts_with_values
        if not (suspect.any() or comment.any()):
            return batch
        joined = pl.concat_str(pl.all().fill_null("").str.strip_chars(BLANKS), separator="\0")
        texts = batch.cells.filter(suspect).select(joined.str.strip_chars_end("\0")).to_series()
        lines = batch.lines.filter(suspect)
        passed = set(lines.filter(texts == ""))
        passed |= set(batch.lines.filter(comment & first.str.contains(r"^#(\s|$)")))
        heading = "\0".join(header.cells).rstrip("\0") if header else None
        repeats = lines.filter(texts.eq_missing(heading)).to_list()
        above = {line - 1 for line in repeats}
        if above and batch.cells.width > 2:
            is_lone = (
                batch.cells.drop("0").select(pl.all_horizontal(pl.all().is_null())).to_series()
            )
            passed |= above & set(batch.lines.filter(is_lone))
        above |= {line - 1 for line in above}
        delimiter = self.dialect.delimiter.strip(" ") or "\0"
        rejected = [r for r in batch.rejected if r.line not in above or delimiter in r.text]
        keep = ~batch.lines.is_in([*passed, *repeats])
        skipped = batch.skipped + len(keep) - int(keep.sum()) + len(batch.rejected) - len(rejected)
        return RawBatch(
            self.file, batch.cells.filter(keep), batch.lines.filter(keep), rejected, skipped
        )

    def _without_footer(self, batch: RawBatch) -> RawBatch:
        reasons = footer.reasons(
            batch, self.categories, starts_with_values=self.layout.starts_with_values
        )
        return self._rejecting(batch, reasons) if reasons else batch

    def _rejecting(self, batch: RawBatch, reasons: dict[int, str]) -> RawBatch:
        chosen = batch.lines.is_in(list(reasons))
        rejected = [
            Rejected(
                self.file, line, reasons[line], self.dialect.delimiter.join(c or "" for c in row)
            )
            for line, row in zip(
                batch.lines.filter(chosen), batch.cells.filter(chosen).rows(), strict=True
            )
        ]
        rejected += [replace(r, reason=reasons.get(r.line, r.reason)) for r in batch.rejected]
        return replace(
            batch,
            cells=batch.cells.filter(~chosen),
            lines=batch.lines.filter(~chosen),
            rejected=sorted(rejected, key=lambda line: line.line),
        )

    def _require_field_size(self, batch: RawBatch) -> None:
        too_long = pl.any_horizontal(pl.all().str.len_bytes() > limits.FIELD_BYTES)
        for line in batch.lines.filter(batch.cells.select(too_long).to_series()):
            raise InputError(
                f"{self.file}: line {line} has a field longer than the limit of "
                f"{limits.FIELD_BYTES // limits.MB} MB."
            )


def _reason(unclosed: bool, fields: int, width: int) -> str:
    if unclosed:
        return "a quote opens and does not close"
    return LONE_FIELD if fields == 1 else f"{fields} fields, not {width}"
