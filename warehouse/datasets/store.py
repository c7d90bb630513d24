"""Stored data sets: one immutable folder for each version, and a pointer for each name."""

import hashlib
import os
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from ibl_core.errors import InputError

from ..reading.decisions import ROW_ID, Kind, Reading, Rejected, Task, require_known_format
from ..workspace import Workspace, publish

FORMAT = 1
_TEXTS = pl.List(pl.String)
DATASET_COLUMNS = pl.Schema(
    {
        "name": pl.String(),
        "version": pl.String(),
        "content_hash": pl.String(),
        "rows": pl.Int64(),
        "target": pl.String(),
        "task": pl.String(),
        "classes": pl.Int64(),
        "unlabelled": pl.Int64(),
        "rejected": pl.Int64(),
        "sources": _TEXTS,
        "ingested_at": pl.Datetime("us"),
        "layout": _TEXTS,
        "notes": _TEXTS,
        "reading": pl.String(),
        "format": pl.Int64(),
    }
)
ATTRIBUTE_COLUMNS = pl.Schema(
    {
        "dataset": pl.String(),
        "version": pl.String(),
        "position": pl.Int64(),
        "name": pl.String(),
        "kind": pl.String(),
        "missing": pl.Int64(),
        "distinct": pl.Int64(),
        "reason": pl.String(),
    }
)
_MOST_CANDIDATES = 12
_MOST_CANDIDATE_CLASSES = 50


@dataclass(frozen=True)
class AttributeSummary:
    """A column other than the target. `distinct` is counted for text and whole numbers only."""

    position: int
    name: str
    kind: Kind
    missing: int
    distinct: int | None
    reason: str


@dataclass(frozen=True)
class Dataset:
    """One version of a data set: the same content, read the same way, under one name."""

    folder: Path
    name: str
    version: str
    content_hash: str
    rows: int
    target: str | None
    task: Task | None
    classes: int | None
    unlabelled: int
    attributes: tuple[AttributeSummary, ...]
    sources: tuple[str, ...]
    layout: tuple[str, ...]
    notes: tuple[str, ...]
    reading: Reading

    @property
    def parquet(self) -> Path:
        return self.folder / "rows.parquet"

    @property
    def rejected(self) -> tuple[Rejected, ...]:
        return tuple(Rejected(*row) for row in _read(self.folder / "rejected.parquet").rows())

    @property
    def used(self) -> list[str]:
        """The names of the attributes that count towards distance."""
        return [attribute.name for attribute in self.attributes if attribute.kind != "ignored"]

    @property
    def width(self) -> int:
        """How many values of a row count towards distance. Each number of a vector does."""
        return len(self.used) + sum(
            c.length - 1 for c in self.reading.columns if c.kind == "vector"
        )

    def without_groups(self, names: Collection[str]) -> "Dataset":
        """The same stored rows, in which these columns name groups and are not learned from."""
        dropped, reason = set(names) & set(self.used), "the group"
        ignored = {"kind": "ignored", "reason": reason, "categories": ()}
        columns = tuple(
            c.model_copy(update=ignored) if c.name in dropped else c for c in self.reading.columns
        )
        attributes = tuple(
            replace(a, kind="ignored", reason=reason) if a.name in dropped else a
            for a in self.attributes
        )
        reading = self.reading.model_copy(update={"columns": columns})
        return replace(self, attributes=attributes, reading=reading)

    def require_target(self) -> str:
        """The target's name, or an error that lists the candidates."""
        if self.target is not None:
            return self.target
        few = [a for a in self.attributes if 2 <= (a.distinct or 0) <= _MOST_CANDIDATE_CLASSES]
        candidates = few or list(self.attributes)
        shown = [f"{a.name} ({a.distinct} values)" if few else a.name for a in candidates]
        if len(shown) > _MOST_CANDIDATES:
            shown[_MOST_CANDIDATES // 2 : -_MOST_CANDIDATES // 2] = ["…"]
        raise InputError(
            f"Which column of {self.name} is the target? Give its name or position with `target`. "
            f"Candidates: {', '.join(shown)}."
        )

    def typed(self, rows: pa.Table) -> pa.Table:
        """Stored rows, with categories and labels in the types that their source gave them."""
        for column in self.reading.columns:
            if column.source_type and (at := rows.schema.get_field_index(column.name)) >= 0:
                rows = rows.set_column(at, column.name, column.typed(rows[column.name]))
        return rows

    def labelled(self) -> pa.Table:
        """The rows that have a label, in file order: `row_id`, the used attributes, the target."""
        with pq.ParquetFile(self.parquet) as file:
            return self._with_labels(file.read())

    def labelled_batches(self, batch_rows: int = 65_536) -> Iterator[pa.RecordBatch]:
        """The same rows as `labelled`, without holding them all."""
        with pq.ParquetFile(self.parquet) as file:
            yield from map(self._with_labels, file.iter_batches(batch_rows))

    def _with_labels(self, rows: pa.Table | pa.RecordBatch) -> pa.Table | pa.RecordBatch:
        target = self.require_target()
        rows = rows.select([ROW_ID, *self.used, target])
        return rows.filter(rows.column(target).is_valid()) if self.unlabelled else rows


def find(workspace: Workspace, name: str, version: str | None = None) -> Dataset:
    """That version of a data set, or the one last ingested under the name."""
    found = stored(workspace, version) if version else latest(workspace, name)
    if found is not None and found.name == name:
        return found
    known = sorted(
        {load(path.parent).name for path in workspace.root.glob("datasets/[0-9a-f]*/dataset.*")}
    )
    wanted = f"version {version} of {name!r}" if version else f"data set called {name!r}"
    raise InputError(f"{workspace.root} has no {wanted}. It has: {', '.join(known) or 'none'}.")


def latest(workspace: Workspace, name: str) -> Dataset | None:
    pointer = _pointer(workspace, name)
    return stored(workspace, pointer.read_text()) if pointer.is_file() else None


def is_stored(workspace: Workspace, version: str) -> bool:
    return (
        bool(re.fullmatch("[0-9a-f]+", version))
        and (workspace.root / "datasets" / version).is_dir()
    )


def stored(workspace: Workspace, version: str) -> Dataset | None:
    return load(workspace.root / "datasets" / version) if is_stored(workspace, version) else None


def stored_or_aliased(workspace: Workspace, version: str) -> Dataset | None:
    """The version, or the earlier one that its file proved to give."""
    alias = workspace.root / "dataset-names" / version
    return stored(workspace, alias.read_text() if alias.is_file() else version)


def versions_of(workspace: Workspace, name: str, content_hash: str) -> Iterator[Dataset]:
    """Those of a name that were read from these bytes."""
    for file in sorted(workspace.root.glob(f"datasets/*{name_hash(name)[:8]}/dataset.parquet")):
        if _read(file).select("name", "content_hash").row(0) == (name, content_hash):
            yield load(file.parent)


def load(folder: Path) -> Dataset:
    """The data set in a version's folder."""
    facts = _read(folder / "dataset.parquet").row(0, named=True)
    require_known_format(facts["format"], f"The data set in {folder}", FORMAT)
    attributes = _read(folder / "attributes.parquet").drop("dataset", "version")
    plain = ("name", "version", "content_hash", "rows", "target", "task", "classes", "unlabelled")
    return Dataset(
        folder=folder,
        attributes=tuple(AttributeSummary(**row) for row in attributes.rows(named=True)),
        sources=tuple(facts["sources"]),
        layout=tuple(facts["layout"]),
        notes=tuple(facts["notes"]),
        reading=Reading.from_json(facts["reading"]),
        **{key: facts[key] for key in plain},
    )


def describe(dataset: Dataset) -> None:
    """Write the two files that the `datasets` and `attributes` views read."""
    facts = vars(dataset) | {
        "rejected": _read(dataset.folder / "rejected.parquet").height,
        "ingested_at": datetime.now(UTC).replace(tzinfo=None),
        "reading": dataset.reading.to_json(),
        "format": FORMAT,
    }
    owner = {"dataset": dataset.name, "version": dataset.version}
    attributes = [owner | vars(attribute) for attribute in dataset.attributes]
    for file, rows, schema in (
        ("dataset.parquet", [{key: facts[key] for key in DATASET_COLUMNS}], DATASET_COLUMNS),
        ("attributes.parquet", attributes, ATTRIBUTE_COLUMNS),
    ):
        pl.DataFrame(rows, schema=schema).write_parquet(dataset.folder / file)


def store(workspace: Workspace, dataset: Dataset) -> Path:
    """Publish a staged data set, make it its name's latest version, and return its folder."""
    final = workspace.root / "datasets" / dataset.version
    if not final.is_dir():
        try:
            publish(dataset.folder, final)
        except OSError:
            if not final.is_dir():  # Else another process has just published the same version.
                raise
    _point(workspace, _pointer(workspace, dataset.name), dataset)
    return final


def add_alias(workspace: Workspace, version: str, dataset: Dataset) -> None:
    """Record that reading for `version` gave this data set, so that it is not read again."""
    _point(workspace, workspace.root / "dataset-names" / version, dataset)


def _point(workspace: Workspace, pointer: Path, dataset: Dataset) -> None:
    if not pointer.is_file() or pointer.read_text() != dataset.version:
        with workspace.staging() as scratch:
            (scratch / "pointer").write_text(dataset.version)
            publish(scratch / "pointer", pointer)


def name_hash(name: str) -> str:
    """What stands for a user's name in a path."""
    return hashlib.sha256(os.fsencode(name)).hexdigest()[:32]


def _pointer(workspace: Workspace, name: str) -> Path:
    return workspace.root / "dataset-names" / name_hash(name)


def _read(path: Path) -> pl.DataFrame:
    try:
        return pl.read_parquet(path.read_bytes())
    except pl.exceptions.PolarsError as error:
        raise InputError(f"{path} is damaged. Delete its folder and ingest again.") from error
