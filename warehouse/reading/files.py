"""Finding a user's files, and turning their bytes into blocks of UTF-8 lines."""

import bz2
import codecs
import glob
import gzip
import hashlib
import io
import lzma
import os
import re
import shutil
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import charset_normalizer
import pyarrow as pa

from ibl_core.errors import InputError

from . import limits
from .errors import ChangingFileError

BLOCK_BYTES = 8 * limits.MB
_SAMPLE_BYTES = 65_536
_UNPACKERS: dict[bytes, Callable[[Path], io.BufferedIOBase]] = {
    b"\x1f\x8b": gzip.GzipFile,
    rb"BZh\d1AY&SY": bz2.BZ2File,
    b"\xfd7zXZ": lzma.LZMAFile,
}


@dataclass(frozen=True)
class File:
    """A regular file, the name to show for it, and its state when it was first seen."""

    path: Path
    name: str
    state: tuple[int, ...]

    @classmethod
    def at(cls, path: Path, name: str) -> "File":
        return cls(path, os.fsencode(name).decode(errors="replace"), _state(path))

    @property
    def stem(self) -> str:
        return Path(re.sub(r"(?i)\.(gz|bz2|xz)$", "", self.name)).stem

    def starts_with(self, pattern: bytes) -> bool:
        with self.path.open("rb") as file:
            return re.match(pattern, file.read(16)) is not None


def resolve(sources: str | Path | Sequence[str | Path], scratch: Path) -> list[File]:
    """Expand globs, and copy pipes into `scratch`, since a file is read more than once."""
    found: dict[Path, File] = {}
    for source in [sources] if isinstance(sources, str | Path) else sources:
        matches = matching(source)
        if not matches:
            raise InputError(f"There is no file {source}.")
        for path in matches:
            name = path.name
            if path.is_dir():
                raise InputError(f"{path} is a folder. Name its files, as in '{path / '*.csv'}'.")
            if path.is_fifo():
                with path.open("rb") as pipe, (scratch / f"pipe-{len(found)}").open("wb") as copy:
                    shutil.copyfileobj(pipe, copy)
                path = Path(copy.name)
            elif not path.is_file():
                raise InputError(f"{path} is not a regular file.")
            found.setdefault(path.resolve(), File.at(path, name))
    if not found:
        raise InputError("No file was given.")
    return list(found.values())


def matching(source: str | Path) -> list[Path]:
    """The path itself if it exists, else what it matches as a glob."""
    given = Path(os.path.expanduser(source))  # noqa: PTH111 - leaves an unknown ~name alone
    return [given] if given.exists() else sorted(map(Path, glob.glob(str(given))))  # noqa: PTH207


def of_table(table: pa.Table, scratch: Path) -> list[File]:
    """A table in memory as an Arrow file, so that it is hashed and read like any other."""
    path = scratch / "table.arrow"
    with pa.ipc.new_file(str(path), table.schema) as writer:
        writer.write_table(table.combine_chunks(), max_chunksize=65_536)
    return [File.at(path, path.name)]


def content_hash(files: Sequence[File]) -> str:
    """SHA-256 of the one file, or of the files' hashes in order."""
    hashes = []
    for file in files:
        with file.path.open("rb") as content:
            hashes.append(hashlib.file_digest(content, "sha256").hexdigest())
    return hashes[0] if len(hashes) == 1 else hashlib.sha256("".join(hashes).encode()).hexdigest()


def require_unchanged(files: Sequence[File]) -> None:
    for file in files:
        if not file.path.exists() or _state(file.path) != file.state:
            raise ChangingFileError(f"{file.name} changed while it was being read. Try again.")


def detect_encoding(file: File) -> str:
    """The encoding of the first lines that are not plain ASCII, wherever they are."""
    sample = b""
    for index, chunk in enumerate(_chunks(file)):  # To the end, so that a bomb is refused early.
        if index == 0 and chunk.count(0, 0, 1024) * 8 > min(len(chunk), 1024):
            sample = chunk[:_SAMPLE_BYTES]
        elif not sample and not chunk.isascii():
            lines = chunk.splitlines(keepends=True)
            start = next(number for number, line in enumerate(lines) if not line.isascii())
            sample = b"".join(lines[start : start + 1000])
            sample = sample.rstrip(bytes(range(128, 256))) if len(chunk) == BLOCK_BYTES else sample
    if not sample:
        return "utf-8"
    is_wide = sample[:2] in (codecs.BOM_LE, codecs.BOM_BE) or sample.count(0) * 8 > len(sample)
    candidates = ["utf_16", "utf_16_le", "utf_16_be"] if is_wide else ["utf_8", "cp1252"]
    matches = charset_normalizer.from_bytes(
        sample, cp_isolation=candidates, threshold=100, preemptive_behaviour=False
    )
    # Bytes that happen to be valid UTF-8 are next to never anything else.
    best = next((match for match in matches if match.encoding == "utf_8"), matches.best())
    if best is None:
        raise InputError(
            f"{file.name} is not text in UTF-8, UTF-16 or cp1252. If it is text, give `encoding`."
        )
    return best.encoding.replace("_", "-")


def blocks(file: File, encoding: str) -> Iterator[bytes]:
    """The text as UTF-8, in blocks of whole lines that each end with a line feed."""
    decoder = codecs.getincrementaldecoder(encoding)()
    is_utf8 = codecs.lookup(encoding).name == "utf-8"
    rest = b""
    try:
        for index, chunk in enumerate(_chunks(file)):
            if not (is_utf8 and chunk.isascii() and not decoder.getstate()[0]):
                chunk = decoder.decode(chunk).encode()
            text = rest + (chunk if index else chunk.removeprefix(codecs.BOM_UTF8))
            # A carriage return at the very end may be half of a line end.
            end = max(text.rfind(b"\n"), text.rfind(b"\r", 0, len(text.rstrip(b"\r")))) + 1
            rest = text[end:]
            if len(rest) > limits.LINE_BYTES:
                size = limits.LINE_BYTES // limits.MB
                raise InputError(f"{file.name} has a line longer than the limit of {size} MB.")
            if end:
                yield _with_line_feeds(text[:end])
        decoder.decode(b"", final=True)
    except UnicodeError as error:
        near = getattr(error, "object", b"")[max(0, getattr(error, "start", 0) - 20) :][:40]
        raise InputError(
            f"{file.name} is not all {encoding}: see {near!r}. Give the right one with `encoding`."
        ) from error
    if rest := rest.removesuffix(b"\x1a"):  # DOS ends a file with Ctrl-Z.
        yield _with_line_feeds(rest + b"\n")


def _with_line_feeds(text: bytes) -> bytes:
    if b"\r" not in text:
        return text
    return text.replace(b"\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")


def _chunks(file: File) -> Iterator[bytes]:
    unpack = next((opener for magic, opener in _UNPACKERS.items() if file.starts_with(magic)), None)
    packed = file.path.stat().st_size
    size = 0
    with unpack(file.path) if unpack else file.path.open("rb") as content:
        try:
            while chunk := content.read(BLOCK_BYTES):
                size += len(chunk)
                limits.require_unpacked(size, packed, file.name)
                yield chunk
        except (EOFError, OSError, zlib.error, lzma.LZMAError) as error:
            raise InputError(f"{file.name} is damaged or cut short: {error}") from error


def _state(path: Path) -> tuple[int, ...]:
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
