"""Opening files of any kind, and lining several up as one table by column name."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial

import polars as pl

from ibl_core.errors import InputError

from .. import files
from ..decisions import Reading
from ..errors import EmptyFileError
from ..files import File
from ..names import listing, match_names, unique_names
from ..options import ReadOptions
from . import arff, typed
from .delimited import open_delimited
from .raw import Declared, Expected, RawBatch, Source


@dataclass(frozen=True)
class Combined:
    """Files read as one table. `spare` names the columns that may be only trailing delimiters."""

    sources: list[Source]
    names: list[str]
    spare: set[str]

    @property
    def first(self) -> Source:
        return self.sources[0]

    @property
    def declared(self) -> dict[str, Declared]:
        return {self.first.names[at]: declared for at, declared in self.first.declared.items()}

    def batches(self) -> Iterator[RawBatch]:
        """Every file's rows, parsed one batch ahead of the caller."""
        aligned = (self._aligned(batch, s) for s in self.sources for batch in s.batches())
        with ThreadPoolExecutor(1) as reader:
            upcoming = reader.submit(next, aligned, None)
            while batch := upcoming.result():
                upcoming = reader.submit(next, aligned, None)
                yield batch

    def _aligned(self, batch: RawBatch, source: Source) -> RawBatch:
        batch = replace(batch, source=source)
        if source.names == self.names:
            return batch
        own = dict(zip(source.names, batch.cells, strict=True))
        absent = pl.repeat(None, batch.cells.height, dtype=pl.String, eager=True)
        cells = {str(at): own.get(name, absent) for at, name in enumerate(self.names)}
        return replace(batch, cells=pl.DataFrame(cells))


def combine(
    given: Sequence[File],
    options: ReadOptions,
    like: Reading | None = None,
    earlier: Reading | None = None,
    possible_categories: Sequence[str] = (),
) -> Combined:
    """Open the files. With `like`, its columns come first and in its order."""
    known = like.names if like else []
    model = like or earlier
    categories = {
        c.name: (*c.categories, *possible_categories) if c.kind == "nominal" else ()
        for c in (model.columns if model else ())
    }
    expected = Expected(known, model is not None and not model.header, categories)
    first = _open(given[0], options, expected, like.target if like else None)
    required = _required(first)
    sources = [first]
    for file in given[1:]:
        source = _open(file, options, Expected(required, not first.header, categories))
        if odd := sorted(set(required) ^ set(_required(source))):
            raise InputError(
                f"{first.file} and {source.file} do not have the same columns. "
                f"Only one of them has: {listing(odd)}."
            )
        sources.append(source)
    present = dict.fromkeys(name for source in sources for name in source.names)
    names = list(dict.fromkeys([*(name for name in known if name in present), *present]))
    return Combined(sources, names, set(names) - set(required) - set(known))


def columns_of(file: File, options: ReadOptions, earlier: Reading) -> list[str]:
    """A file's columns, spelled as in an earlier reading. Empty if the options do not suit it."""
    try:
        source = _open(file, options, Expected(headerless=not earlier.header))
    except InputError:
        return []
    return match_names(_required(source), earlier.names)


def _required(source: Source) -> list[str]:
    return source.names[: len(source.names) - source.optional]


def _open(
    file: File, options: ReadOptions, expected: Expected, target: str | None = None
) -> Source:
    source = _open_by_content(file, options, expected)
    known = list(expected.names)
    names = source.names
    if not names:
        raise EmptyFileError(f"{file.name} is empty: it has no columns.")
    width = len(names) - source.optional
    is_named = source.header and (not expected.headerless or set(names) & set(known))
    if known and not is_named:
        unlabelled = [name for name in known if name != target]
        fitting = [some for some in (known, unlabelled) if width <= len(some) <= len(names)]
        if not fitting:
            raise InputError(
                f"{file.name} has no header and {width} columns, where {len(known)} are expected: "
                f"{listing(known)}."
            )
        chosen = fitting[0]
    elif options.names and not (known and set(_required(source)) <= set(known)):
        chosen = list(options.names)
        if not width <= len(chosen) <= len(names):
            raise InputError(f"{file.name} has {width} columns, but {len(chosen)} names are given.")
    else:
        chosen = names[:width]
    names = unique_names(chosen + [""] * (len(names) - len(chosen)))
    matched, optional = match_names(names, known), len(names) - len(chosen)
    return replace(source, names=matched, optional=optional, headings=chosen)


def _open_by_content(file: File, options: ReadOptions, expected: Expected) -> Source:
    if file.starts_with(b"PAR1\x15"):
        return typed.open_parquet(file)
    if file.starts_with(b"ARROW1\0"):
        return typed.open_arrow(file)
    if file.starts_with(b"PK\x03\x04|\xd0\xcf\x11\xe0"):
        return typed.open_spreadsheet(file, options, expected)
    encoding = options.encoding or files.detect_encoding(file)
    blocks = partial(files.blocks, file, encoding)
    if arff.is_arff(blocks):
        return arff.open_arff(file.name, blocks)
    return open_delimited(file.name, blocks, options, expected, encoding)
