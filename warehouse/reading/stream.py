"""Reading files of any size, batch by batch, as saved decisions say. No workspace is needed."""

import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl
import pyarrow as pa

from ibl_core.errors import InputError

from . import files, line_report
from .columns import rules
from .columns.conversion import comma_columns, convert
from .columns.inference import Inference
from .columns.profile import Profile
from .columns.scan import scan
from .decisions import ROW_ID, Column, Reading, Rejected
from .formats.dialect import Dialect
from .formats.raw import RawBatch, Source
from .formats.sources import Combined, combine
from .names import listing
from .options import ReadOptions

_NO_OVERRIDES = ReadOptions()


@dataclass(frozen=True)
class Chunk:
    """The same rows twice, each with `row_id` first.

    `typed` has the used attributes and the target, as far as the file has them, in saved order.
    `cells` has all the file's columns, in its own order, as trimmed text or lists of numbers.
    `original` has them in their own types and without `row_id`, for one Parquet or Arrow file.
    `lines` has the line on which each row starts, and `rejected_cells` has the fields of the
    `rejected` lines under the file's columns, as far as they go.
    """

    typed: pa.Table
    cells: pa.Table
    rejected: list[Rejected]
    original: pa.Table | None
    lines: pl.Series
    rejected_cells: pa.Table


class Stream:
    """Iterate once for the chunks. `notes` and `unknown_labels` are complete after that."""

    def __init__(self, table: Combined, reading: Reading, options: ReadOptions) -> None:
        self._table, self._reading, self._options = table, reading, options
        self._ledger = line_report.Ledger(options.max_rejected)
        used = [c.name for c in reading.columns if c.kind != "ignored" and c.name != reading.target]
        present = set(table.names)
        self.file = table.first.file
        self.headings = _headings(table.first)
        self.absent = [name for name in used if name not in present]
        self.has_target = reading.target in present
        self.unknown_labels: dict[str, int] = {}
        if self.absent == used:
            raise InputError(f"{table.first.file} has none of the columns needed: {listing(used)}.")

    @property
    def notes(self) -> list[str]:
        notes = self._ledger.notes()
        if titles := sum(source.titles for source in self._table.sources):
            notes.append(f"{titles:,} line(s) above the table skipped.")
        if skipped := self._ledger.skipped:
            notes.append(f"{skipped:,} blank, comment or heading line(s) among the rows skipped.")
        if self.unknown_labels:
            trained = next(c for c in self._reading.columns if c.name == self._reading.target)
            notes.append(
                line_report.label_mismatch(self._table.first.file, self.unknown_labels, trained)
            )
        return notes

    def again(self) -> "Stream":
        """The same files, from their start."""
        return Stream(self._table, self._reading, self._options)

    def has_rejected_lines(self) -> bool:
        """Look ahead, at the cost of splitting text files twice. Typed files have no such lines."""
        texts = (source for source in self._table.sources if not source.types)
        return any(batch.rejected for source in texts for batch in source.batches())

    def __iter__(self) -> Iterator[Chunk]:
        table, options, ledger = self._table, self._options, self._ledger
        asked = rules.from_reading(table, self._reading, fixed=True)
        places = {name: at for at, name in enumerate(table.names)}
        own = [places[name] for name in table.first.names]
        for batch in table.batches():
            scanned = scan(batch, options.missing)
            profile = Profile(len(asked), rules.spelled(asked))
            profile.add(scanned)
            applied = Inference(table.first, asked, evidence := profile.evidence(), options)
            applied.require_certain()
            columns = applied.columns
            if commas := comma_columns(columns):
                scanned = scan(batch, options.missing, commas)
            typed, strays = convert(scanned, columns)
            ids = pl.int_range(ledger.rows, ledger.rows + typed.height, eager=True).alias(ROW_ID)
            ledger.add(batch, strays)
            for at, (rule, column) in enumerate(zip(asked, columns, strict=False)):
                if rule.saved and column.kind == "numeric":  # Later batches keep these conventions.
                    asked[at] = replace(rule, saved=column, settled=bool(typed.height))
                elif rule.saved and rule.is_target:
                    self._count_unknown(column, evidence[at].words, rule.saved)
            used = [at for at, column in enumerate(columns) if column.kind != "ignored"]
            texts = scan(batch, ()).texts if options.missing else scanned.texts
            texts = texts.with_columns(cells for cells in batch.cells if cells.dtype == pl.List)
            original = None
            if batch.original is not None and len(table.sources) == 1:
                original = pa.table(batch.original).rename_columns(list(self.headings.values()))
            yield Chunk(
                self._named(ids, typed, used),
                self._named(ids, texts, own),
                batch.rejected,
                original,
                batch.lines,
                _rejected_cells(batch, [table.names[at] for at in own]),
            )
        ledger.require_few_rejects()

    def _named(self, ids: pl.Series, frame: pl.DataFrame, chosen: list[int]) -> pa.Table:
        names = [ROW_ID, *(self._table.names[at] for at in chosen)]
        return (
            pl.DataFrame([ids, *(frame[:, at] for at in chosen)]).to_arrow().rename_columns(names)
        )

    def _count_unknown(self, target: Column, counts: dict[str, int], trained: Column) -> None:
        for label, count in line_report.unknown_labels(target, counts, trained).items():
            self.unknown_labels[label] = self.unknown_labels.get(label, 0) + count


def _rejected_cells(batch: RawBatch, names: list[str]) -> pa.Table:
    assert batch.source is not None
    split, own = Dialect(batch.source.delimiter or ",").split, batch.source.names
    rows = [dict(zip(own, split(line.text), strict=False)) for line in batch.rejected]
    cells = {name: [row.get(name, "").strip() or None for row in rows] for name in names}
    return pa.table(cells, pa.schema(dict.fromkeys(names, pa.large_string())))


def _headings(source: Source) -> dict[str, str]:
    """For each column, the file's own name for it, unless that is blank or not its alone."""
    counts = Counter(source.headings)
    own = dict(zip(source.names, source.headings, strict=False))
    return {
        n: own[n] if own.get(n, "").strip() and counts[own[n]] == 1 else n for n in source.names
    }


@contextmanager
def read_like(
    sources: str | Path | Sequence[str | Path],
    reading: Reading,
    options: ReadOptions = _NO_OVERRIDES,
) -> Iterator[Stream]:
    """Open files whose columns may be reordered, absent or extra, to be read as `reading` says."""
    with tempfile.TemporaryDirectory(prefix="ibl-") as scratch:
        given = files.resolve(sources, Path(scratch))
        options = options.over(reading.portable_options)
        table = combine(given, options, reading, every_line=True)
        yield Stream(table, reading, options)
        files.require_unchanged(given)
