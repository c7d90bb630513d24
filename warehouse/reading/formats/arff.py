"""ARFF as Weka's loader reads it, and KEEL's variant: declarations, and then delimited rows."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import datetime

import polars as pl

from ibl_core.errors import InputError

from .. import limits
from . import text
from .dialect import Dialect
from .layout import Layout
from .parser import Parser
from .raw import Declared, RawBatch, Request, Source

_QUOTED = r"""(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""
_START = re.compile(rb"(?:[ \t]*+(?:%[^\n]*+)?\n)*+[ \t]*@(relation|attribute)\s", re.I)
_ATTRIBUTE = re.compile(rf"({_QUOTED}|[^\s{{]+)\s*(.*)")
_FIELD = re.compile(rf"\s*({_QUOTED}|[^,]*?)\s*,")
_TOKEN = re.compile(rf"{_QUOTED}|[^\s,]+")
_BEFORE_COMMENT = re.compile(rf"(?:{_QUOTED}|[^%])*+")
_WEIGHT = re.compile(r"(?<=[^\s,])[\s,]*+\{\s*[-+.\deE]+\s*\}$")
_SPARSE_CELL = re.compile(rf"(\d{{1,9}})\s+({_QUOTED}|[^,}}]*)")
# Java's letters for the parts of a date, and Python's.
_DATE_PARTS = {"yy": "y", "y": "Y", "MMMM": "B", "MMM": "b", "M": "m", "d": "d", "D": "j", "H": "H"}
_DATE_PARTS |= {"h": "I", "m": "M", "s": "S", "S": "f", "a": "p", "EEEE": "A", "E": "a"}
_DATE_PARTS |= {"Z": "z", "X": "z", "z": "Z"}


def open_arff(request: Request) -> Source | None:
    if not _START.match(next(request.blocks(), b"")):
        return None
    file = request.file.name
    skip, names, types, roles = _header(file, request.blocks())
    declared, patterns = {}, {}
    for at, kind in enumerate(types):
        if kind.startswith("{"):
            values = _split(kind[1 : kind.rfind("}")])
            declared[at] = Declared("nominal", tuple(value for value in values if value != "?"))
        elif re.match("(?i)numeric|real|integer|string", kind):
            declared[at] = Declared("text" if kind[0] in "sS" else "numeric")
        elif re.match(r"(?i)date\s+\S", kind):
            patterns[at] = _unquoted(kind[4:].strip())
    zeros = [_zero(declared.get(at, Declared("text"))) for at in range(len(names))]
    categories = {at: column.values for at, column in declared.items() if column.values}
    inputs, outputs = roles.get("@input", []), roles.get("@output", [])
    if inputs and outputs and set(inputs) <= set(names):
        unused = (at for at, name in enumerate(names) if name not in {*inputs, *outputs})
        declared |= dict.fromkeys(unused, Declared("ignored"))
    parser = Parser(file, Dialect(multiline=False), Layout(skip, names, len(names)), categories)
    notes: set[str] = set()

    def batches() -> Iterator[RawBatch]:
        rows = _as_plain_rows(text.after(request.blocks(), skip), zeros, notes)
        for batch in parser.batches(rows):
            yield _as_declared(batch, names, {} if roles else categories, patterns)

    target = names.index(outputs[0]) if len(outputs) == 1 and outputs[0] in names else None
    description = f"{'KEEL' if roles else 'ARFF'}, with declared kinds"
    return Source(file, description, names, batches, True, declared, target, None, ".", notes=notes)


def _header(
    file: str, blocks: Iterator[bytes]
) -> tuple[int, list[str], list[str], dict[str, list[str]]]:
    """The line of @data, the attributes' names and types, and KEEL's inputs and outputs."""
    names: list[str] = []
    types: list[str] = []
    roles: dict[str, list[str]] = {}
    lines = (_uncommented(line) for block in blocks for line in block.decode().split("\n")[:-1])
    for number, line in enumerate(lines, 1):
        keyword, *rest = line.split(maxsplit=1) or [""]
        keyword = keyword.lower()
        if keyword == "@data" and names:
            return number, names, types, roles
        if keyword == "@attribute":
            parts = _ATTRIBUTE.match("".join(rest))
            if not parts or parts[2].lower().startswith("relational"):
                raise InputError(f"{file}: line {number} is not an attribute of a flat table.")
            names.append(_unquoted(parts[1]))
            types.append(parts[2])
        elif keyword in ("@input", "@inputs", "@output", "@outputs"):
            roles[keyword.rstrip("s")] = _split("".join(rest))
        elif types and types[-1].startswith("{") and "}" not in types[-1]:
            types[-1] += line
    raise InputError(f"{file} has no @data line below its attributes.")


def _uncommented(line: str) -> str:
    code = _BEFORE_COMMENT.match(line) if "%" in line else None
    return (code[0] if code else line).strip()


def _unquoted(cell: str) -> str:
    is_quoted = cell[:1] in ("'", '"') and re.fullmatch(_QUOTED, cell)
    return re.sub(r"""\\([\\"'%])""", r"\1", cell[1:-1]).strip() if is_quoted else cell.strip()


def _split(line: str, width: int = 2) -> list[str]:
    """Values are separated by commas or, where those are too few, by spaces too."""
    cells = _FIELD.findall(line + ",")
    return list(map(_unquoted, cells if len(cells) >= width else _TOKEN.findall(line)))


def _zero(declared: Declared) -> str:
    """What a sparse row means by leaving a cell out."""
    return declared.values[0] if declared.values else "0" if declared.kind == "numeric" else "?"


def _as_plain_rows(blocks: Iterator[bytes], zeros: list[str], notes: set[str]) -> Iterator[bytes]:
    """As CSV, with every cell and no comment or weight, and with each line in its place."""

    def cells(line: str) -> list[str]:
        line = _uncommented(line)
        if line.endswith("}") and (weight := _WEIGHT.search(line)):
            notes.add("The file gives instance weights. They are not used: every row counts once.")
            line = line[: weight.start()]
        if line.startswith("{") and line.endswith("}"):
            given = {int(at): _unquoted(cell) for at, cell in _SPARSE_CELL.findall(line)}
            if max(given, default=0) < len(zeros):
                return [given.get(at, zero) for at, zero in enumerate(zeros)]
        is_plain = line.count(",") == len(zeros) - 1 and "'" not in line and '"' not in line
        return line.split(",") if is_plain and line else _split(line, len(zeros))

    step = max(1, 2 * limits.MB // len(zeros))
    for block in blocks:
        lines = block.decode().split("\n")[:-1]
        for start in range(0, len(lines), step):
            yield text.as_csv(map(cells, lines[start : start + step]))


def _as_declared(
    batch: RawBatch,
    names: list[str],
    categories: Mapping[int, tuple[str, ...]],
    patterns: Mapping[int, str],
) -> RawBatch:
    """Write dates as ISO does, and reject a line whose value its attribute does not declare."""
    reasons, dates = {}, []
    for at in (*categories, *patterns):
        cells = batch.cells[:, at].str.strip_chars().replace(["?", ""], None)
        if at in patterns:
            iso = {cell: _iso(cell, patterns[at]) for cell in cells.drop_nulls().unique()}
            dates.append(cells.replace_strict(iso, default=None, return_dtype=pl.String))
        is_odd = dates[-1].is_null() if at in patterns else ~cells.is_in(categories[at])
        is_odd &= cells.is_not_null()
        for line, cell in zip(batch.lines.filter(is_odd), cells.filter(is_odd), strict=True):
            reasons[line] = f"{cell[:40]!r} is not a value that {names[at]} declares"
    return replace(batch, cells=batch.cells.with_columns(dates)).rejecting(reasons, ",")


def _iso(cell: str, pattern: str) -> str | None:
    def directive(part: re.Match[str]) -> str:
        return part[1] or "%" + _DATE_PARTS.get(part[0], _DATE_PARTS.get(part[0][0], "?"))

    try:
        moment = datetime.strptime(cell, re.sub(r"'(.*?)'|([A-Za-z])\2*", directive, pattern))
    except (ValueError, re.error):
        return None
    return moment.isoformat() if re.search("[yMd]", pattern) else moment.time().isoformat()
