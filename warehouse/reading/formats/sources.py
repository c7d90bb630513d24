"""Opening files of any format, and lining several up as one table by column name."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property

import polars as pl

from ibl_core.errors import InputError

from .. import limits
from ..decisions import Reading
from ..errors import EmptyFileError
from ..files import File
from ..names import listing, match_names, unique_names
from ..options import ReadOptions
from . import arff, arrow, delimited, spreadsheet
from .raw import RawBatch, Request, Source

FORMATS: tuple[Callable[[Request], Source | None], ...] = (
    arrow.open_parquet,
    arrow.open_arrow,
    spreadsheet.open_spreadsheet,
    arff.open_arff,
    delimited.open_delimited,
)
"""Tried in order. Each gives None for a file whose content is not of its format."""

# They also open rows of totals, but a concept does not list every category of its training data.
_MAY_BE_CATEGORIES = ("average", "mean", "median")


@dataclass(frozen=True)
class Combined:
    """Files read as one table."""

    sources: list[Source]
    names: list[str]

    @property
    def first(self) -> Source:
        return self.sources[0]

    @cached_property
    def lists(self) -> dict[str, pl.DataType]:
        """The columns of number lists, each with a type that serves every file."""
        found: dict[str, pl.DataType] = {}
        for name, kind in ((s.names[at], k) for s in self.sources for at, k in s.lists.items()):
            found[name] = kind if found.get(name, kind) == kind else pl.List(pl.Float64)
        return found

    def batches(self) -> Iterator[RawBatch]:
        """Every file's rows, parsed one batch ahead of the caller."""
        aligned = (self._aligned(batch, s) for s in self.sources for batch in s.batches())
        with ThreadPoolExecutor(1) as reader:
            upcoming = reader.submit(next, aligned, None)
            while batch := upcoming.result():
                upcoming = reader.submit(next, aligned, None)
                yield batch

    def _aligned(self, batch: RawBatch, source: Source) -> RawBatch:
        own = dict(zip(source.names, batch.cells, strict=True))
        for name, kind in self.lists.items():
            if own[name].dtype == pl.String and own[name].count():
                raise InputError(
                    f"Column {name!r} holds lists of numbers, but not in {source.file}."
                )
            own[name] = own[name].cast(kind)
        cells = pl.DataFrame({str(at): own[name] for at, name in enumerate(self.names)})
        return replace(batch, cells=cells, source=source)


def combine(
    given: Sequence[File],
    options: ReadOptions,
    like: Reading | None = None,
    earlier: Reading | None = None,
    *,
    every_line: bool = False,
) -> Combined:
    """Open the files. With `like`, its columns come first and in its order."""
    known, target = (like.names, like.target) if like else ([], None)
    model, possible = like or earlier, _MAY_BE_CATEGORIES if every_line else ()
    categories = {
        c.name: (*c.categories, *possible) if c.kind == "nominal" else ()
        for c in (model.columns if model else ())
    }
    headerless = model is not None and not model.header
    request = Request(given[0], options, known, target, headerless, categories, every_line)
    sources = [first := _open(request)]
    request = replace(request, names=first.names, target=None, headerless=not first.header)
    for file in given[1:]:
        sources.append(source := _open(replace(request, file=file)))
        if odd := sorted(set(first.names) ^ set(source.names)):
            raise InputError(
                f"{first.file} and {source.file} do not have the same columns. "
                f"Only one of them has: {listing(odd)}."
            )
    present = set(first.names)
    return Combined(sources, [n for n in dict.fromkeys([*known, *first.names]) if n in present])


def columns_of(file: File, options: ReadOptions, earlier: Reading) -> list[str]:
    """A file's columns, spelled as in an earlier reading. Empty if the options do not suit it."""
    categories = dict.fromkeys(earlier.names, ())
    try:
        source = _open(Request(file, options, (), None, not earlier.header, categories))
    except InputError:
        return []
    return match_names(source.names, earlier.names)


def _open(request: Request) -> Source:
    source = next(filter(None, (open_format(request) for open_format in FORMATS)))
    file, names, known = source.file, source.names, list(request.names)
    if not names:
        raise EmptyFileError(f"{file} is empty: it has no columns.")
    limits.require_columns(width := len(names), file)
    if known and not (source.header and (not request.headerless or set(names) & set(known))):
        names = [name for name in known if name != request.target or width == len(known)]
        if len(names) != width:
            raise InputError(
                f"{file} has no header and {width} columns, where {len(known)} are expected: "
                f"{listing(known)}."
            )
    elif request.options.names and not (known and set(names) <= set(known)):
        names = list(request.options.names)
        if len(names) != width:
            raise InputError(f"{file} has {width} columns, but {len(names)} names are given.")
    return replace(source, names=match_names(unique_names(names), known), headings=names)
