"""Orange's headers: a line each of names, types and flags, or names such as `cD#iris`."""

import re

from .dialect import Row
from .layout import Layout
from .raw import Declared

_TYPE = re.compile(r"c|continuous|d|discrete|s|string|text|t|time|")
_FLAGS = re.compile(r"((c|class|m|meta|i|ignore|w|weight|\S+=\S*)( +|$))*")
_PREFIX = re.compile(r"(?:(?=[^#])([cmi]?)([CDST]?)#(?=[^\W\d]))?(.*)", re.S)


def find_layout(rows: list[Row]) -> Layout | None:
    names = rows[0].cells if rows else []
    if len(names) < 2:
        return None
    parts = [match.groups("") for match in map(_PREFIX.fullmatch, names) if match]
    if sum(bool(flag) + bool(kind) for flag, kind, _ in parts) > 1:
        flags, types, names = map(list, zip(*parts, strict=True))
        return _layout(rows[0], rows[0].end, names, [kind.lower() for kind in types], flags)
    if len(rows) < 3 or any(row.extent > len(names) for row in rows[1:3]):
        return None
    types, flags = ((row.cells + [""] * len(names))[: len(names)] for row in rows[1:3])
    keywords = [kind for kind in types if kind and _TYPE.fullmatch(kind)]
    # Letters alone could be a row of data, unless a line with no flags follows them.
    is_plain = bool({"class", "continuous", "discrete"} & {*flags, *keywords}) or (
        len(keywords) == len(names) and not any(flags) and len(rows[2].cells) == len(names)
    )
    are_types = all(_TYPE.fullmatch(kind) or " " in kind for kind in types)
    if are_types and all(map(_FLAGS.fullmatch, flags)) and is_plain:
        return _layout(rows[0], rows[2].end, names, types, flags)
    return None


def _layout(row: Row, end: int, names: list[str], types: list[str], flags: list[str]) -> Layout:
    declared, targets = {}, []
    for at, (kind, listed) in enumerate(zip(types, flags, strict=True)):
        roles = {flag[0] for flag in listed.split() if "=" not in flag}
        targets += [at] if "c" in roles else []
        if roles - {"c"} or kind in ("s", "string", "text"):
            declared[at] = Declared("ignored")
        elif kind in ("d", "discrete") or " " in kind:
            declared[at] = Declared("nominal")
        elif kind in ("c", "continuous"):
            declared[at] = Declared("numeric")
    target = targets[0] if len(targets) == 1 else None
    return Layout(end, names, len(names), row, declared=declared, target=target)
