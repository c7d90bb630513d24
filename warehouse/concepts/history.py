"""Telling the rows that a concept has learned from those that are new to it.

A concept numbers its rows as if its files stood one after another. A row that is met again, in any
file, gets the ID that it had. Rows are compared as they were read, so their spelling is free.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from ibl_core.arrays import Flags, Ints
from ibl_core.errors import InputError

from .. import datasets
from ..datasets import Dataset, as_columns
from ..reading.decisions import Column
from ..workspace import Workspace
from . import overlap
from .description import History, Source
from .overlap import Hashes

_SAMPLE_ROWS = 256
_UNNUMBERED = -1


class Rows:
    """A data set's rows, in the columns that a concept uses. The target is the last of those."""

    def __init__(self, dataset: Dataset, columns: list[Column]) -> None:
        self.dataset, self._used = dataset, columns
        self.columns = [column.name for column in columns]

    @cached_property
    def hashes(self) -> Hashes:
        """They differ between versions of polars, and so are never stored."""
        hashes, done = np.empty(self.dataset.rows, np.uint64), 0
        for batch in as_columns.batches(self.dataset, self._used):
            hashes[done : done + len(batch)] = batch.hash_rows().to_numpy()
            done += len(batch)
        return hashes

    @cached_property
    def first(self) -> pa.RecordBatch:
        return next(self._batches(None, _SAMPLE_ROWS))

    def at(self, row: int) -> pl.DataFrame:
        for batch in self._batches(self.columns):
            if row < len(batch):
                break
            row -= len(batch)
        return _comparable(batch.slice(row, 1))

    def _batches(self, columns: list[str] | None, size: int = 65_536) -> Iterator[pa.RecordBatch]:
        with pq.ParquetFile(self.dataset.parquet, pre_buffer=False) as file:
            for batch in file.iter_batches(size):
                yield batch.select(columns) if columns else batch


@dataclass(frozen=True)
class Recognised:
    """Each row's ID in the concept, and whether it is yet to be learned.

    `outgrown` is the learned data set that this one is a later state of.
    """

    dataset: Dataset
    ids: Ints
    is_new: Flags
    outgrown: Dataset | None
    notes: list[str]


class Memory:
    """A concept's history, which grows by each data set that it is shown."""

    def __init__(self, workspace: Workspace, history: History, columns: list[Column]) -> None:
        self.history, self._columns = history, columns
        stored = (datasets.stored(workspace, s.dataset_version) for s in history.sources)
        self._rows = {dataset.version: Rows(dataset, columns) for dataset in stored if dataset}

    def dataset_with(self, content_hash: str) -> Dataset | None:
        """The learned data set that was read from just these bytes."""
        known = (rows.dataset for _, rows in self._known())
        return next((dataset for dataset in known if dataset.content_hash == content_hash), None)

    def show(self, dataset: Dataset, as_new: bool = False) -> Recognised:
        """Number the rows. Those that look like edited ones are refused, unless `as_new`."""
        self._require_present(as_new)
        history = self.history
        rows = self._rows.get(dataset.version) or Rows(dataset, self._columns)
        ids = np.full(dataset.rows, _UNNUMBERED)
        again: list[int] = []
        notes: list[str] = []
        outgrown = self._number_known(rows, ids, again, notes)
        fresh = ids == _UNNUMBERED
        if fresh.any() and not (as_new or outgrown):
            self._require_unedited(rows, fresh)
        count = int(fresh.sum())
        ids[fresh] = np.arange(history.next_id, history.next_id + count)
        is_owed = np.isin(ids, np.array([*history.held_out, *again], np.int64))
        is_new = fresh | is_owed
        if is_new.any():
            sources = [source for source in history.sources if source != outgrown]
            self._rows[dataset.version] = rows
            self.history = history.model_copy(
                update={
                    "sources": [*sources, source_of(dataset, ids)],
                    "next_id": history.next_id + count,
                    "held_out": sorted(set(history.held_out) - set(ids[is_owed].tolist())),
                }
            )
        before = self._rows[outgrown.dataset_version].dataset if outgrown else None
        return Recognised(dataset, ids, is_new, before, notes)

    def everything(self) -> list[Recognised] | None:
        """Each row that has been learned, once. None if the workspace lacks some."""
        is_due = np.ones(self.history.next_id, bool)
        is_due[self.history.held_out] = False
        parts = []
        for source, rows in self._known():
            ids = ids_of(source)
            parts.append(Recognised(rows.dataset, ids, is_due[ids], None, []))
            is_due[ids] = False
        return None if is_due.any() else parts

    def _known(self) -> list[tuple[Source, Rows]]:
        sources = self.history.sources
        return [
            (s, self._rows[s.dataset_version]) for s in sources if s.dataset_version in self._rows
        ]

    def _require_present(self, as_new: bool) -> None:
        sources = self.history.sources
        absent = [s for s in sources if not (s.elsewhere or s.dataset_version in self._rows)]
        if absent and not as_new:
            raise InputError(
                f"The concept learned from {absent[0].dataset}, which this workspace lacks, so it "
                "cannot tell which rows it knows. If all of these are new, give `as_new`."
            )
        marked = [s.model_copy(update={"elsewhere": True}) if s in absent else s for s in sources]
        self.history = self.history.model_copy(update={"sources": marked})

    def _number_known(
        self, rows: Rows, ids: Ints, again: list[int], notes: list[str]
    ) -> Source | None:
        """Fill in the IDs of learned rows. Returns the source that these rows have outgrown."""
        name, outgrown, known = rows.dataset.name, None, self._known()
        for source, earlier in known:
            if earlier is rows:
                ids[:] = ids_of(source)
                return source
        starts = [(self._start(rows, earlier), source, earlier) for source, earlier in known]
        found = [(*start, source, earlier) for start, source, earlier in starts if start]
        if not found:
            head = 0
        else:
            head, place, source, earlier = max(found, key=lambda f: (f[0], f[2].dataset == name))
            ids[:head] = ids_of(source)[place : place + head]
            if source.dataset == name and head == earlier.dataset.rows:
                outgrown = source
            elif source.dataset == name:
                notes.append(
                    f"{name} now has only {head:,} of the {earlier.dataset.rows:,} rows that it "
                    "had. The others stay learned."
                )
            if rows.hashes[head - 1] != earlier.hashes[place + head - 1]:
                if earlier.at(head - 1)[0, -1] is None:
                    again.append(int(ids[head - 1]))
                else:
                    notes.append(f"Row {head - 1} of {name} was learned before it was complete.")
        # Files that were learned one by one may come again joined together.
        for source, earlier in known:
            size = earlier.dataset.rows
            if head + size > len(ids):
                continue
            start = overlap.start_within(earlier.hashes, rows.hashes)
            if start is None or start < head or start + size > len(ids):
                continue
            if (ids[start : start + size] == _UNNUMBERED).all() and self._is_sure(earlier.hashes):
                ids[start : start + size] = ids_of(source)
        return outgrown

    def _start(self, rows: Rows, earlier: Rows) -> tuple[int, int] | None:
        """How many of the first rows are the earlier ones, and from which of those on."""
        ours, theirs = rows.hashes, earlier.hashes
        is_namesake = rows.dataset.name == earlier.dataset.name
        agreed = overlap.common_start(ours, theirs)
        if is_namesake and 0 < agreed == len(theirs) - 1 < len(ours):
            agreed += _completes(rows, earlier, agreed)
        if agreed == min(len(ours), len(theirs)):
            is_likely = is_namesake or len(ours) == len(theirs)
            if (is_likely and _rest_agrees(rows, earlier)) or self._is_sure(ours[:agreed]):
                return agreed, 0
        place = overlap.start_within(ours, theirs)
        if place is None:
            return None
        length = min(len(ours), len(theirs) - place)
        return (length, place) if self._is_sure(ours[:length]) else None

    def _is_sure(self, run: Hashes) -> bool:
        return overlap.is_beyond_chance(run, [rows.hashes for _, rows in self._known()])

    def _require_unedited(self, rows: Rows, fresh: Flags) -> None:
        head, unknown = int(fresh.argmax()), rows.hashes[fresh]
        for source, earlier in reversed(self._known()):
            is_namesake = source.dataset == rows.dataset.name
            agreed = overlap.common_start(rows.hashes, earlier.hashes)
            if agreed == earlier.dataset.rows:
                continue
            # Another file may well branch off where a learned one ended, but only there.
            diverges = agreed > head or (is_namesake and agreed > 0)
            rest = earlier.hashes[min(agreed, head) :]
            if (
                (diverges and self._is_sure(rows.hashes[:agreed]))
                or (not head and _cells_agree(rows, earlier))
                or overlap.shares_rows(unknown, rest, is_namesake)
            ):
                raise InputError(
                    f"{', '.join(rows.dataset.sources)} has rows that were learned from "
                    f"{', '.join(earlier.dataset.sources)}, but some are edited, removed or moved: "
                    f"the first difference is at row_id {agreed}. Rows cannot be unlearned. "
                    "Restore the file, start again with `afresh`, or learn these "
                    "rows on top with `as_new`."
                )


def source_of(dataset: Dataset, ids: Ints) -> Source:
    starts = np.flatnonzero(np.diff(ids, prepend=ids[0] - 2) != 1)
    lengths = np.diff(starts, append=len(ids))
    spans = list(zip(ids[starts].tolist(), lengths.tolist(), strict=True))
    return Source(dataset=dataset.name, dataset_version=dataset.version, spans=spans)


def ids_of(source: Source) -> Ints:
    return np.concatenate([np.arange(first, first + rows) for first, rows in source.spans])


def _comparable(batch: pa.RecordBatch) -> pl.DataFrame:
    """Later rows may widen whole numbers to fractions, and dates to times."""
    frame = pl.DataFrame(batch.rename_columns([str(at) for at in range(batch.num_columns)]))
    return frame.cast({pl.Int64: pl.Float64, pl.Date: pl.Datetime("us")})


def _completes(rows: Rows, earlier: Rows, row: int) -> bool:
    """Whether the row differs only in that its line was cut short within the last field."""
    last = earlier.dataset.reading.names[-1]
    now, before = rows.at(row).row(0), earlier.at(row).row(0)
    changed = [(c, n, b) for c, n, b in zip(rows.columns, now, before, strict=True) if n != b]
    if [column for column, *_ in changed] != [last]:
        return False
    _, whole, cut = changed[0]
    return cut is None or str(whole).startswith(str(cut).removesuffix(".0"))


def _rest_agrees(rows: Rows, earlier: Rows) -> bool:
    """Among a few rows, only an identifier or the like can tell a repeat from a copy."""
    length = min(len(rows.first), len(earlier.first))
    ours, theirs = rows.first.slice(0, length), earlier.first.slice(0, length)
    shared = (f.name for f in ours.schema if f in theirs.schema and f.name not in rows.columns)
    return all(ours[name].equals(theirs[name]) for name in shared)


def _cells_agree(rows: Rows, earlier: Rows) -> bool:
    """Whether most attributes are as they were, row for row, as after a column is rewritten."""
    length = min(len(rows.first), len(earlier.first))
    ours, theirs = (
        _comparable(side.first.select(rows.columns[:-1]).slice(0, length))
        .select(pl.all().hash())
        .to_numpy()
        for side in (rows, earlier)
    )
    return overlap.cells_agree(ours, theirs)
