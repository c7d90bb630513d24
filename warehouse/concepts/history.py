"""The rows that a concept has met, by ID: where each is stored, and hashes to know it by.

A concept's `History` says where its rows are. Their hashes are in no concept file. They follow from
the data sets, and the latest version's are cached beside it, so that an update opens no old ones.
"""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from ibl_core.arrays import Flags, Ints

from .. import datasets
from ..datasets import Dataset, as_columns
from ..reading.decisions import Column, Reading
from ..workspace import Workspace, publish
from .description import History, LearnedFile, Source

Rows = NDArray[np.void]
ROW = np.dtype(
    [(name, "u8") for name in ("key", "attributes", "label", "values")]
    + [("source", "i4"), ("row", "i8"), ("held_out", "?")]
)
"""Four hashes, which are 0 for a missing key or label, and the row's place in a data set."""
NOWHERE = -1
_CACHED = ("key", "attributes", "label")


def learned_columns(reading: Reading) -> list[Column]:
    """The attributes that count, and then the target."""
    assert reading.target is not None
    used = (c for c in reading.columns if c.kind != "ignored" and c.name != reading.target)
    return [*used, reading.column(reading.target)]


@dataclass(frozen=True)
class Cache:
    """`reading` has the spellings that a concept file leaves out."""

    reading: Reading
    hashes: pa.Table

    @classmethod
    def at(cls, path: Path, history: History) -> "Cache | None":
        """None if the file is absent, damaged, or of another version of the concept."""
        with suppress(OSError, pa.ArrowException), pa.OSFile(bytes(path)) as source:
            hashes = pq.ParquetFile(source, page_checksum_verification=True).read()
            about = hashes.schema.metadata or {}
            if about.get(b"history") == _digest(history.model_dump_json()):
                return cls(Reading.from_json(about[b"reading"]), hashes)
        return None


class RowIndex:
    """`rows` has a `ROW` for each ID. One whose data set the workspace lacks is `NOWHERE`."""

    def __init__(
        self, workspace: Workspace, history: History, reading: Reading, cache: Cache | None
    ) -> None:
        self._workspace, self._history, self.reading = workspace, history, reading
        self.columns, self.key = learned_columns(reading), history.key or []
        self.absent = absent_sources(workspace, history)
        present = [source for source in history.sources if source not in self.absent]
        self.sources = [(source.dataset, source.dataset_version) for source in present]
        self._loaded: dict[str, Dataset] = {}
        self.rows: Rows = np.zeros(history.next_id, ROW)
        self.rows["source"] = NOWHERE
        for number, source in reversed(list(enumerate(present))):
            for first_id, first_row, count in source.placed():
                self.rows["source"][first_id : first_id + count] = number
                self.rows["row"][first_id : first_id + count] = first_row + np.arange(count)
        if cache and cache.hashes.schema.metadata[b"hashed"] == self._hashed():
            _set_hashes(self.rows, *(cache.hashes[name].to_numpy() for name in _CACHED))
        else:
            for dataset, rows, ids in self.parts(self.stored_ids):
                self.rows[ids] = self.hashed(dataset, rows)
        self.rows["held_out"][history.held_out] = True
        self.files = list(history.files) or self._files_of_sources()

    @property
    def stored_ids(self) -> Ints:
        return np.flatnonzero(self.rows["source"] != NOWHERE)

    @property
    def is_complete(self) -> bool:
        """Whether the workspace has every row, so that the concept can be rebuilt."""
        return bool((self.rows["source"] != NOWHERE).all())

    @property
    def is_learned(self) -> Flags:
        return np.asarray((self.rows["label"] != 0) & ~self.rows["held_out"])

    def dataset(self, source: int) -> Dataset:
        name, version = self.sources[source]
        if version not in self._loaded:
            self._loaded[version] = datasets.find(self._workspace, name, version)
        return self._loaded[version]

    def parts(self, ids: Ints) -> Iterator[tuple[Dataset, Ints, Ints]]:
        """Each data set that has some of these rows, their places in it, ascending, and IDs."""
        rows = self.rows[ids]
        for source, own in zip(*_grouped(rows), strict=True):
            yield self.dataset(source), rows["row"][own], ids[own]

    def values(self, rows: Rows) -> pl.DataFrame:
        """The attributes and labels of a few rows."""
        frames = []
        for source, row in zip(*_grouped(rows), strict=True):
            found = as_columns.batches(self.dataset(source), self.columns, rows["row"][row])
            frames.append(pl.concat(found).with_columns(at=row))
        return pl.concat(frames).sort("at").drop("at")

    def hashed(self, dataset: Dataset, rows: Ints) -> Rows:
        """These rows of a data set, which may only be staged."""
        if (source := (dataset.name, dataset.version)) not in self.sources:
            self.sources.append(source)
        self._loaded[dataset.version] = dataset
        found: Rows = np.zeros(len(rows), ROW)
        found["source"], found["row"] = self.sources.index(source), rows
        hashes = [
            (batch[:, :-1].hash_rows().to_numpy(), _hashes_or_zero(batch[:, -1:]))
            for batch in as_columns.batches(dataset, self.columns, rows)
        ]
        _set_hashes(found, self.keys(dataset, rows, self.key), *np.concatenate(hashes, axis=1))
        return found

    def keys(self, dataset: Dataset, rows: Ints, key: Sequence[str]) -> NDArray[np.uint64]:
        if not key:
            return np.zeros(len(rows), np.uint64)
        columns = [self.reading.column(name) for name in key]
        return np.concatenate(list(map(_hashes_or_zero, as_columns.keys(dataset, columns, rows))))

    def stored_keys(self, key: Sequence[str]) -> NDArray[np.uint64]:
        """By ID, the hashes that the rows would have under another key."""
        found = np.zeros(len(self.rows), np.uint64)
        for dataset, rows, ids in self.parts(self.stored_ids):
            found[ids] = self.keys(dataset, rows, key)
        return found

    def history(self, key_is_given: bool) -> History:
        """Without the data sets to which no ID points any more."""
        ids, rows = self.stored_ids, self.rows[self.stored_ids]
        steps = np.diff([ids, rows["row"], rows["source"]], prepend=-2)
        starts = np.flatnonzero((steps != [[1], [1], [0]]).any(axis=0))
        spans: dict[int, list[tuple[int, int, int]]] = {}
        for start, count in zip(starts, np.diff(starts, append=len(ids)).tolist(), strict=True):
            span = int(ids[start]), int(rows["row"][start]), count
            spans.setdefault(int(rows["source"][start]), []).append(span)
        sources = [source.model_copy(update={"elsewhere": True}) for source in self.absent]
        sources += [Source.of(*self.sources[number], own) for number, own in sorted(spans.items())]
        return History(
            sources=sources,
            next_id=len(self.rows),
            held_out=np.flatnonzero(self.rows["held_out"]).tolist(),
            origin=self._history.origin,
            files=self.files,
            key=self.key,
            key_is_given=key_is_given,
        )

    def cache(self, path: Path, history: History, reading: Reading) -> None:
        about = {
            b"history": _digest(history.model_dump_json()),
            b"hashed": self._hashed(),
            b"reading": reading.to_json(),
        }
        table = pa.table({name: self.rows[name] for name in _CACHED}, metadata=about)
        with self._workspace.staging() as scratch:
            with (scratch / path.name).open("wb") as out:
                pq.write_table(table, out, use_dictionary=["label"], write_page_checksum=True)
            publish(scratch / path.name, path)

    def _hashed(self) -> bytes:
        """All that decides the hashes. They differ between versions of polars."""
        absent = [source.dataset_version for source in self.absent]
        kinds = [(column.name, column.kind) for column in self.columns]
        return _digest(repr((1, pl.__version__, kinds, self.key, absent)))

    def _files_of_sources(self) -> list[LearnedFile]:
        """For a concept that lists no files. One with held-out rows must be read again."""
        sources, files = self.rows["source"], []
        for first in np.flatnonzero(np.diff(sources, prepend=NOWHERE - 1)).tolist():
            found = None if sources[first] == NOWHERE else self.dataset(sources[first])
            content = found.content_hash if found and not self._history.held_out else ""
            name = found.name if found else ""
            files.append(LearnedFile(name=name, content_hash=content, first_id=first))
        return files


def absent_sources(workspace: Workspace, history: History) -> list[Source]:
    return [s for s in history.sources if not datasets.is_stored(workspace, s.dataset_version)]


def _grouped(rows: Rows) -> tuple[Ints, list[Ints]]:
    """The sources of the rows and, for each, the positions of its own in the data set's order."""
    order = np.lexsort((rows["row"], rows["source"]))
    sources, starts = np.unique(rows["source"][order], return_index=True)
    return sources, np.split(order, starts[1:])[: len(sources)]


def _set_hashes(rows: Rows, *hashes: Any) -> None:
    rows["key"], rows["attributes"], rows["label"] = hashes
    rows["values"] = rows["attributes"] * (rows["label"] | np.uint64(1))


def _hashes_or_zero(columns: pl.DataFrame) -> NDArray[np.uint64]:
    is_whole = columns.select(pl.all_horizontal(pl.all().is_not_null())).to_series().to_numpy()
    return np.where(is_whole, columns.hash_rows().to_numpy(), np.uint64(0))


def _digest(text: str) -> bytes:
    return hashlib.sha256(text.encode()).hexdigest().encode()
