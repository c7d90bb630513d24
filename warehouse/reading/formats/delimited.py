"""Delimited text: finding its dialect and layout from its first lines."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace

import polars as pl

from ibl_core.errors import InputError

from .. import limits
from ..formulas import unguard
from ..names import match_names
from ..values import BLANKS
from . import orange, text
from .dialect import NAMES, sniff
from .layout import find_layout
from .parser import Parser
from .raw import Request, Source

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


def open_delimited(request: Request) -> Source:
    return open_text(request, request.blocks, "")


def open_text(request: Request, blocks: Callable[[], Iterator[bytes]], origin: str) -> Source:
    """`origin` describes text that was made from another format."""
    file, options = request.file.name, request.options
    skip, delimiter = options.skip or 0, options.delimiter
    sample = _first_lines(text.after(blocks(), skip))
    if hint := re.match(r'"?sep=([ -!#-~\t])"?[,;]*\n', sample):  # Excel's own way to say it.
        skip, delimiter, sample = skip + 1, delimiter or hint[1], sample[hint.end() :]
    if len(re.findall(r"[\x01-\x08\x0e-\x1a]", sample)) * 50 > len(sample) and not delimiter:
        raise InputError(f"{file} is not a table: it holds binary data.")
    for kind, pattern in _NOT_A_TABLE.items():
        if re.match(pattern, sample, re.I):
            raise InputError(f"{file} is not a table: it is {kind}. Export the data as CSV.")
    if request.names and delimiter and delimiter not in sample and not origin:
        delimiter = None
    if not delimiter and re.fullmatch(
        r"[^\W\d][^,;\t|\n]*\n(?=(?s:.*),)(-?\d+(,\d+)?\n+)+", sample
    ):
        if options.decimal != "," and options.header is not False:
            raise InputError(
                f"{file} has one name above lines like 1,5, which may be one number or two. Give "
                "`decimal=','` for one column, or `delimiter=','` for two."
            )
        delimiter = ";" if options.decimal == "," else ","
    # A spreadsheet that took each line for one cell saves it in quotes.
    is_wrapped = not delimiter and re.fullmatch(r'("(?=.*[,;\t|])([^"\n]|"")*+"\n+)+', sample)
    sample = _unwrapped(sample.encode()).decode() if is_wrapped else sample
    dialect = sniff(sample, delimiter, options.multiline)

    def plain(some: Iterator[bytes]) -> Iterator[bytes]:
        return some if origin else dialect.unescaped(map(_unwrapped, some) if is_wrapped else some)

    rows = list(dialect.rows(_first_lines(text.after(plain(blocks()), skip)), skip + 1))
    limits.require_columns(max((len(row.cells) for row in rows), default=0), file)
    cells = pl.Series([row.cells for row in rows], dtype=pl.List(pl.String))
    trimmed = cells.list.eval(unguard(pl.element().str.strip_chars(BLANKS))).to_list()
    rows = [replace(row, cells=cells) for row, cells in zip(rows, trimmed, strict=True)]
    layout = options.header is not False and orange.find_layout(rows)
    layout = layout or find_layout(request, rows, dialect)
    if text.UNDECODED in "".join(layout.names):
        raise InputError(f"The header of {file} is not {request.encoding}. Give its `encoding`.")
    titles = layout.header.line - 1 if layout.header else layout.skip
    separator = NAMES.get(dialect.delimiter, repr(dialect.delimiter))
    description = [
        origin or f"{separator}-separated {request.encoding}",
        f"header on line {layout.header.line}" if layout.header else "no header",
        "with Orange's declared kinds" if layout.declared else "",
        f"{titles} line(s) above the table skipped" if titles else "",
    ]
    known = list(request.categories)
    names = match_names(layout.names, known) if layout.header else known
    categories = {at: request.categories.get(name, ()) for at, name in enumerate(names)}
    parser = Parser(file, dialect, layout, categories, request.every_line)
    return Source(
        file=file,
        description=", ".join(filter(None, description)),
        names=layout.names,
        batches=lambda: parser.batches(text.after(plain(blocks()), layout.skip)),
        header=layout.header is not None,
        declared=layout.declared,
        target=layout.target,
        delimiter=dialect.delimiter,
        titles=titles,
    )


def _first_lines(blocks: Iterator[bytes]) -> str:
    """Comments and blank lines do not count against the allowance."""
    lines: list[str] = []
    counted = size = 0
    for match in (match for block in blocks for match in re.finditer(b".*\n", block)):
        lines.append(line := match[0].decode())
        counted += line[0] not in "#%\n" or len(lines) > 20 * _SAMPLE_LINES
        size += len(line)
        enough = counted >= _FEWEST_SAMPLE_LINES and size > _SAMPLE_BYTES
        if counted >= _SAMPLE_LINES or enough or size > limits.FIELD_BYTES:
            break
    return "".join(lines)


def _unwrapped(block: bytes) -> bytes:
    return re.sub(rb'(?m)^"(.*)"$', lambda line: line[1].replace(b'""', b'"'), block)
