"""A still copy of a file that may be growing, without a last line that may be half written."""

import re
import shutil
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from ..reading import files
from ..reading.files import File

_LOOK_BACK_BYTES = 1_000_000
_PACKED = (b"BZh", b"\x1f\x8b", b"PAR1")
_DELIMITERS = b",;\t|"


@dataclass(frozen=True)
class Still:
    """`waiting` says that the last line was left out."""

    path: Path
    waiting: bool = False


def still_copy(file: File, folder: Path, endings: Collection[str] = ()) -> Still:
    """Copy plain text into the folder. `endings` are known values of its last column."""
    with file.path.open("rb") as source:
        start = source.read(4096)
    if b"\0" in start or start.startswith(_PACKED):
        return Still(file.path)
    copy = folder / file.name
    shutil.copyfile(file.path, copy)
    if File.at(file.path, file.name) != file and not _starts_with(file.path, copy):
        files.require_unchanged([file])
    with copy.open("r+b") as text:
        size = text.seek(0, 2)
        text.seek(max(0, size - _LOOK_BACK_BYTES))
        *lines, last = re.split(rb"[\r\n]", text.read())
        if not lines or not last.strip(b" \t\x1a") or _is_whole(last, lines, endings):
            return Still(copy)
        text.truncate(size - len(last))
    return Still(copy, waiting=True)


def _starts_with(path: Path, start: Path) -> bool:
    with path.open("rb") as whole, start.open("rb") as part:
        while block := part.read(files.BLOCK_BYTES):
            if whole.read(len(block)) != block:
                return False
    return True


def _is_whole(last: bytes, lines: list[bytes], endings: Collection[str]) -> bool:
    """Whether a line with no line end has all its fields, and the last could not go on.

    Many a finished file lacks its final line end, so that alone proves nothing.
    """
    lines = [line for line in lines[-5000:] if line.strip()]
    delimiter = bytes([max(_DELIMITERS, key=lambda d: sum(d in line for line in lines))])
    separator = delimiter if any(delimiter in line for line in lines) else None
    rows = [line.split(separator) for line in lines]
    fields = last.split(separator)
    if not rows or len(fields) < min(map(len, rows[-20:])) or last.count(b'"') % 2:
        return False
    ending = fields[-1].strip()
    if ending.endswith(b'"'):
        return True
    seen = {row[-1].strip() for row in rows} | {value.encode() for value in endings}
    if any(other != ending and other.startswith(ending) for other in seen):
        return False
    return bool(ending) and (ending in seen or 0 < _decimals(ending) >= max(map(_decimals, seen)))


def _decimals(field: bytes) -> int:
    number = re.fullmatch(rb"[-+]?\d*[.,](\d+)", field)
    return len(number[1]) if number else 0
