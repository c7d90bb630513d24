"""Finding a user's files, and telling whether they have changed."""

import glob
import hashlib
import os
import re
import shutil
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa

from ibl_core.errors import InputError

from .errors import ChangingFileError

BLOCK_BYTES = 8_000_000
STANDARD_INPUT = "-"
PARQUET = b"PAR1\x15"


@dataclass(frozen=True)
class File:
    """A regular file, the name to show for it, and its state when it was first seen.

    The name of one part of a Parquet folder starts with the folder's.
    """

    path: Path
    name: str
    state: tuple[int, ...]

    @classmethod
    def at(cls, path: Path, name: str) -> "File":
        return cls(path, os.fsencode(name).decode(errors="replace"), _state(path))

    @property
    def stem(self) -> str:
        return Path(re.sub(r"(?i)\.(gz|bz2|xz)$", "", self.name.partition("/")[0])).stem

    @property
    def partitions(self) -> dict[str, str]:
        """The `column=value` folders that a Parquet file is in, as Hive writes them."""
        folders = takewhile(lambda name: "=" in name[1:], self.path.absolute().parts[-2::-1])
        pairs = [name.split("=", 1) for name in folders] if self.starts_with(PARQUET) else []
        return {unquote(column): unquote(value) for column, value in reversed(pairs)}

    def starts_with(self, pattern: bytes) -> bool:
        with self.path.open("rb") as file:
            return re.match(pattern, file.read(16)) is not None


def resolve(sources: str | Path | Sequence[str | Path], scratch: Path) -> list[File]:
    """Expand globs and folders, and copy pipes into `scratch`, since a file is read repeatedly."""
    found: dict[Path, File] = {}
    for source in dict.fromkeys([sources] if isinstance(sources, str | Path) else sources):
        paths = [Path(source)] if str(source) == STANDARD_INPUT else matching(source)
        if not paths:
            raise InputError(f"There is no file {source}.")
        for path in paths:
            file = _regular_file(path, Path(source), scratch / f"pipe-{len(found)}")
            found.setdefault(file.path.resolve(), file)
    if not found:
        raise InputError("No file was given.")
    return list(found.values())


def _regular_file(path: Path, source: Path, copy: Path) -> File:
    if str(source) == STANDARD_INPUT:
        with copy.open("wb") as out:
            shutil.copyfileobj(sys.stdin.buffer, out)
        return File.at(copy, "stdin")
    if path.is_fifo():
        with path.open("rb") as pipe, copy.open("wb") as out:
            shutil.copyfileobj(pipe, out)
        return File.at(copy, path.name)
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name its files, as in '{path / '*.csv'}'.")
    if not path.is_file():
        raise InputError(f"{path} is not a regular file.")
    depth = len(File.at(path, "").partitions)
    shown = path.absolute().parts[-depth - 2 :] if depth or source.is_dir() else [path.name]
    return File.at(path, "/".join(shown))


def matching(source: str | Path) -> list[Path]:
    """The path itself if it exists, else what it matches as a glob. A folder is its parts."""
    given = Path(os.path.expanduser(source))  # noqa: PTH111 - leaves an unknown ~name alone
    paths = [given] if given.exists() else sorted(map(Path, glob.glob(str(given))))  # noqa: PTH207
    return [part for path in paths for part in _parquet_parts(path) or [path]]


def _parquet_parts(folder: Path) -> list[Path]:
    """Writers keep their own records under names that start with a point or an underscore."""
    if not folder.is_dir() or (folder / "_delta_log").exists():  # That holds deleted rows too.
        return []
    parts = []
    for path in sorted(folder.glob("[!._]*")):
        if path.is_dir() and "=" in path.name:
            parts += _parquet_parts(path)
        elif path.is_file() and (
            path.suffix == ".parquet" or File.at(path, "").starts_with(PARQUET)
        ):
            parts.append(path)
    return parts


def of_table(table: pa.Table, scratch: Path) -> list[File]:
    """A table in memory as an Arrow file, so that it is hashed and read like any other."""
    path = scratch / "table.arrow"
    with pa.ipc.new_file(str(path), table.schema) as writer:
        writer.write_table(table.combine_chunks(), max_chunksize=65_536)
    return [File.at(path, path.name)]


def content_hash(files: Sequence[File]) -> str:
    """SHA-256 of the one file, or of the files' hashes and partitions in order."""
    hashes = []
    for file in files:
        with file.path.open("rb") as content:
            hashes.append(hashlib.file_digest(content, "sha256").hexdigest())
        hashes += map(repr, file.partitions.items())
    return hashes[0] if len(hashes) == 1 else hashlib.sha256("".join(hashes).encode()).hexdigest()


def require_unchanged(files: Sequence[File]) -> None:
    for file in files:
        if not file.path.exists() or _state(file.path) != file.state:
            raise ChangingFileError(f"{file.name} changed while it was being read. Try again.")


def _state(path: Path) -> tuple[int, ...]:
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
