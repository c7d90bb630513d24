"""The bytes of a text file, compressed or not, as blocks of UTF-8 lines."""

import bz2
import codecs
import csv
import gzip
import io
import lzma
import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import charset_normalizer

from ibl_core.errors import InputError

from .. import files, limits
from ..files import File

UNDECODED = "\uffff"
"""Stands for bytes that do not decode. Unicode keeps it for a program's own use."""
codecs.register_error("iblearn-mark", lambda error: (UNDECODED, getattr(error, "end", 0)))

_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp1252"]
_UNPACKERS: dict[bytes, Callable[[Path], io.BufferedIOBase]] = {
    b"\x1f\x8b": gzip.GzipFile,
    rb"BZh\d1AY&SY": bz2.BZ2File,
    b"\xfd7zXZ": lzma.LZMAFile,
}


def detect_encoding(file: File) -> str:
    """The encoding of the first lines that are not plain ASCII."""
    sample = b""
    for chunk in _chunks(file):  # To the end, so that a file past the limit is refused early.
        if not sample and (b"\0" in chunk or not chunk.isascii()):
            end = len(chunk)
            while len(chunk) == files.BLOCK_BYTES and end and (end % 2 or chunk[end - 1] > 127):
                end -= 1  # A block may end inside a character.
            # Plain lines say nothing, and would hide a few that are garbled. UTF-16 has none.
            sample = re.sub(rb"(?<=\n)[\t -~]+\r?\n", b"", chunk[:end])
    if b"\0" not in sample and sample.decode(errors="ignore").encode() == sample:
        return "utf-8"  # The library takes valid UTF-8 with cells such as €120 for cp1252.
    best = charset_normalizer.from_bytes(
        sample, cp_isolation=_ENCODINGS, preemptive_behaviour=False
    ).best()
    if best is None:
        raise InputError(
            f"{file.name} is not text in UTF-8, UTF-16 or cp1252. If it is text, give `encoding`."
        )
    return best.encoding.replace("_", "-")


def blocks(file: File, encoding: str, *, strict: bool) -> Iterator[bytes]:
    """Whole lines that each end with a line feed. Unless `strict`, bad bytes are `UNDECODED`."""
    decoder = codecs.getincrementaldecoder(encoding)("strict" if strict else "iblearn-mark")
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
        rest += decoder.decode(b"", final=True).encode()
    except UnicodeError as error:
        near = getattr(error, "object", b"")[max(0, getattr(error, "start", 0) - 20) :][:40]
        raise InputError(
            f"{file.name} is not all {encoding}: see {near!r}. Give the right one with `encoding`."
        ) from error
    if rest := rest.removesuffix(b"\x1a"):  # DOS ends a file with Ctrl-Z.
        yield _with_line_feeds(rest + b"\n")


def after(blocks: Iterator[bytes], skip: int) -> Iterator[bytes]:
    """The blocks without their first lines."""
    for block in blocks:
        if skip:
            *passed, block = block.split(b"\n", min(skip, len(block)))
            skip -= len(passed)
        if block:
            yield block


def as_csv(rows: Iterable[Iterable[str]]) -> bytes:
    csv.writer(out := io.StringIO(), lineterminator="\n").writerows(rows)
    return out.getvalue().encode()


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
            while chunk := content.read(files.BLOCK_BYTES):
                size += len(chunk)
                limits.require_unpacked(size, packed, file.name)
                yield chunk
        except (EOFError, OSError, zlib.error, lzma.LZMAError) as error:
            raise InputError(f"{file.name} is damaged or cut short: {error}") from error
