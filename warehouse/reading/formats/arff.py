"""Weka's ARFF and KEEL's variant of it: declarations, and then delimited rows."""

import re
from collections.abc import Iterator

import polars as pl

from ibl_core.errors import InputError

from .. import limits
from ..options import Order
from .delimited import Blocks, Parser, sample_after
from .dialect import Dialect
from .layout import Layout
from .raw import Declared, Source

_COMMAS = Dialect(",", quotes="'\"", backslash=True)
_ATTRIBUTE = re.compile(rf"({_COMMAS.quoted}|[^\s{{]+)\s*(.*)")
_SPARSE_CELL = re.compile(rf"(\d{{1,9}})\s+({_COMMAS.quoted}|[^,}}]*)")


def is_arff(blocks: Blocks) -> bool:
    pattern = rb"(?:[ \t]*+(?:%[^\n]*+)?\n)*+[ \t]*@(relation|attribute)\s"
    return re.match(pattern, next(blocks(), b""), re.I) is not None


def open_arff(file: str, blocks: Blocks) -> Source:
    names: list[str] = []
    types: list[str] = []
    roles: dict[str, list[str]] = {}
    lines = (line for block in blocks() for line in block.decode().split("\n")[:-1])
    for number, line in enumerate(lines, 1):
        keyword, *rest = line.split(maxsplit=1) or [""]
        keyword = keyword.lower()
        if keyword == "@data":
            break
        if keyword == "@attribute":
            parts = _ATTRIBUTE.match("".join(rest))
            if not parts or parts[2].lower().startswith("relational"):
                raise InputError(f"{file}: line {number} is not an attribute of a flat table.")
            names.append(parts[1])
            types.append(parts[2])
            limits.require_columns(len(names), file)
        elif keyword in ("@input", "@inputs", "@output", "@outputs"):
            roles[keyword.rstrip("s")] = _split(rest or [""])[0]
        elif types and types[-1].startswith("{") and "}" not in types[-1] and keyword[:1] != "%":
            types[-1] += line
    else:
        raise InputError(f"{file} declares attributes but has no @data line.")
    if not names:
        raise InputError(f"{file} declares no attributes.")
    names = [cells[0] for cells in _split(names)]
    declared = _declarations(types)
    inputs, outputs = roles.get("@input", []), roles.get("@output", [])
    if inputs and set(inputs) <= set(names):
        unused = (at for at, name in enumerate(names) if name not in {*inputs, *outputs})
        declared |= dict.fromkeys(unused if outputs else (), Declared("ignored"))
    first_row = re.search(r"(?m)^\s*[^%\s].*", sample_after(blocks, number))
    is_spaced = first_row and len(names) > 1 and not re.search("[,{]", first_row[0])
    dialect = Dialect(" ", _COMMAS.quotes, backslash=True) if is_spaced else _COMMAS
    categories = {at: column.values for at, column in declared.items()}
    parser = Parser(file, dialect, Layout(number, names), categories)
    zeros = [_zero(declared.get(position)) for position in range(len(names))]
    return Source(
        file=file,
        description=f"{'KEEL' if roles else 'ARFF'}, with declared kinds",
        names=names,
        batches=lambda: parser.batches(_as_plain_rows(blocks(), zeros)),
        declared=declared,
        target=names.index(outputs[0]) if len(outputs) == 1 and outputs[0] in names else None,
        decimal=".",
        date_order=_date_order(types),
    )


def _split(lists: list[str]) -> list[list[str]]:
    fields = _COMMAS.split(pl.Series(lists, dtype=pl.String))
    return [[cell.strip() for cell in cells] for cells in fields.to_list()]


def _declarations(types: list[str]) -> dict[int, Declared]:
    declared = {}
    listed = _split([kind[1 : kind.rfind("}")] for kind in types])
    for position, (kind, values) in enumerate(zip(types, listed, strict=True)):
        if kind.startswith("{"):
            declared[position] = Declared("nominal", tuple(values))
        elif re.match("(?i)numeric|real|integer", kind):
            declared[position] = Declared("numeric")
        elif re.match("(?i)string", kind):
            declared[position] = Declared("text")
    return declared


def _date_order(types: list[str]) -> Order | None:
    """From patterns such as `date "dd/MM/yyyy"`, if they agree."""
    orders: dict[str, Order] = {"d": "dmy", "M": "mdy", "y": "ymd"}
    patterns = (re.match(r"(?i:date)\W+([dM]|y(?!yy))", kind) for kind in types)
    found = {orders[match[1]] for match in patterns if match}
    return found.pop() if len(found) == 1 else None


def _zero(declared: Declared | None) -> str:
    """What a sparse row means by leaving a cell out."""
    if declared and declared.values:
        return "'{}'".format(re.sub(r"['\\]", r"\\\g<0>", declared.values[0]))
    return "0" if declared and declared.kind == "numeric" else "?"


def _as_plain_rows(blocks: Iterator[bytes], zeros: list[str]) -> Iterator[bytes]:
    """Blank the comments and spell out the sparse rows, keeping every line in its place."""
    for block in blocks:
        if b"%" not in block and b"{" not in block:
            yield block
            continue
        lines = block.decode().split("\n")[:-1]
        step = max(1, 2 * limits.MB // len(zeros))
        for start in range(0, len(lines), step):
            yield "".join(
                f"{_plain(line, zeros)}\n" for line in lines[start : start + step]
            ).encode()


def _plain(line: str, zeros: list[str]) -> str:
    line = line.strip()
    if "%" in line and (code := re.match(rf"((?:[^%'\"]|{_COMMAS.quoted})*+)(?<!\d)%", line)):
        line = code[1]
    if not (line.startswith("{") and line.rstrip().endswith("}")):
        return line
    given = {int(position): cell for position, cell in _SPARSE_CELL.findall(line)}
    if max(given, default=0) >= len(zeros):
        return line
    return ",".join(given.get(position, zero) for position, zero in enumerate(zeros))
