"""Turning files, or a table in memory, into a stored data set."""

import hashlib
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeAlias

import pyarrow as pa

from ibl_core.errors import InputError
from warehouse import datasets, source_files
from warehouse.concepts.description import is_concept_file
from warehouse.datasets import Attribute, Dataset
from warehouse.reading import files
from warehouse.reading.decisions import FORMAT, Reading
from warehouse.reading.names import position_of
from warehouse.reading.options import ReadOptions
from warehouse.reading.sources import columns_of
from warehouse.reading.table import read_into
from warehouse.workspace import Workspace

Sources: TypeAlias = str | Path | Sequence[str | Path] | pa.Table
_NO_OVERRIDES = ReadOptions()


@dataclass
class Staged:
    """A data set that has been read, and enters the workspace only on `commit`."""

    workspace: Workspace
    dataset: Dataset
    reused: bool
    paths: Sequence[Path] = ()

    def commit(self) -> Dataset:
        self.dataset = replace(self.dataset, folder=datasets.store(self.workspace, self.dataset))
        source_files.record(self.workspace, self.dataset, self.paths)
        return self.dataset


def ingest(
    workspace: Workspace,
    sources: Sources,
    name: str | None = None,
    options: ReadOptions = _NO_OVERRIDES,
    like: Dataset | None = None,
    remember: bool = False,
) -> Dataset:
    """Store files, globs or an Arrow table as a data set. See `stage`."""
    with stage(workspace, sources, name, options, like, remember) as staged:
        return staged.commit()


@contextmanager
def stage(
    workspace: Workspace,
    sources: Sources,
    name: str | None = None,
    options: ReadOptions = _NO_OVERRIDES,
    like: Dataset | Reading | None = None,
    remember: bool = False,
) -> Iterator[Staged]:
    """Read a data set, unless it is already stored, and leave the workspace alone until `commit`.

    `like` reads a test file as its training data set was read. With `remember`, a file that has
    the columns of the name's latest version keeps that version's overrides and decisions.
    """
    like = like.reading if isinstance(like, Dataset) else like
    with workspace.staging() as scratch:
        if isinstance(sources, pa.Table):
            given = files.of_table(sources, scratch)
        else:
            given = files.resolve(sources, scratch)
        any_scratch = scratch.name.rpartition("-")[0]  # A copy there is gone after this command.
        paths = [file.path for file in given if any_scratch not in str(file.path)]
        if any(is_concept_file(file.path) for file in given):
            given, roles = _concept_rows(given, scratch)
            options = options if like else options.over(roles)
        if name is not None and not (name.strip() and name.isprintable()):
            raise InputError(f"{name!r} cannot name a data set: give some printable text.")
        request = _Request(workspace, given, files.content_hash(given), name, scratch / "dataset")
        options = options.over(like.portable_options if like else _NO_OVERRIDES)
        earlier = datasets.latest(workspace, request.name) if remember and not like else None
        staged = request.continuing(earlier, options) if earlier else None
        staged = staged or request.found(options, like) or request.read(options, like)
        yield replace(staged, paths=paths)


@dataclass(frozen=True)
class _Request:
    workspace: Workspace
    given: list[files.File]
    content_hash: str
    chosen_name: str | None
    folder: Path

    @property
    def name(self) -> str:
        return self.chosen_name or self.given[0].stem

    def continuing(self, earlier: Dataset, options: ReadOptions) -> Staged | None:
        """Tomorrow's file, read like today's. None if it only shares the name."""
        before = earlier.reading
        kept = before.options
        if earlier.content_hash != self.content_hash:
            names = columns_of(self.given[0], options.over(kept), before)
            if names != before.names:
                if not (before.header and set(names) >= set(before.names)):
                    return None
                kept = _by_name(before)
        elif options.over(kept) == kept:
            return Staged(self.workspace, earlier, reused=True)
        options = options.over(kept)
        # Another target or missing token calls for fresh decisions.
        stands = (options.target, options.missing) == (kept.target, kept.missing)
        return self.found(options) or self.read(options, earlier=before if stands else None)

    def found(self, options: ReadOptions, like: Reading | None = None) -> Staged | None:
        """The same content, read the same way. Under a new name it shares the stored files."""
        key = self._key(options, like)
        if known := datasets.stored(self.workspace, self._version(key)):
            return Staged(self.workspace, known, reused=True)
        twins = sorted(self.workspace.root.glob(f"datasets/{key}*"))
        if not twins:
            return None
        twin = datasets.load(twins[0])
        # A name that is in use must get this content too, or its history would have a gap.
        named = self.chosen_name or datasets.latest(self.workspace, self.name)
        if named or twin != datasets.latest(self.workspace, twin.name):
            self.folder.mkdir()
            for file in ("rows.parquet", "rejected.parquet", "strays.parquet"):
                _share(twin.folder / file, self.folder / file)
            twin = replace(twin, folder=self.folder, name=self.name, version=self._version(key))
            datasets.describe(twin)
        return Staged(self.workspace, twin, reused=True)

    def read(
        self, options: ReadOptions, like: Reading | None = None, earlier: Reading | None = None
    ) -> Staged:
        self.folder.mkdir()
        try:
            table = read_into(self.folder, self.given, options, like, earlier)
        finally:
            files.require_unchanged(self.given)
        reading = table.reading
        attributes = {
            c.name: Attribute(i, c.name, c.kind, table.missing[i], table.distinct[i], c.reason)
            for i, c in enumerate(reading.columns)
        }
        target = None if reading.target is None else attributes.pop(reading.target)
        has_classes = target is not None and target.kind == "nominal"
        dataset = Dataset(
            folder=self.folder,
            name=self.name,
            version=self._version(self._key(options, like or earlier)),
            content_hash=self.content_hash,
            rows=table.rows,
            target=reading.target,
            task=None if target is None else "classification" if has_classes else "regression",
            classes=target.distinct if target and has_classes else None,
            unlabelled=target.missing if target else 0,
            attributes=tuple(attributes.values()),
            sources=tuple(file.name for file in self.given),
            layout=tuple(table.layout),
            notes=tuple(table.notes),
            reading=reading,
        )
        datasets.describe(dataset)
        return Staged(self.workspace, dataset, reused=False)

    def _key(self, options: ReadOptions, saved: Reading | None) -> str:
        how = [str(FORMAT), options.model_dump_json(), saved.to_json() if saved else ""]
        return hashlib.sha256("\n".join([self.content_hash, *how]).encode()).hexdigest()[:16]

    def _version(self, key: str) -> str:
        return key + datasets.name_hash(self.name)[:8]


def _concept_rows(given: list[files.File], scratch: Path) -> tuple[list[files.File], ReadOptions]:
    """A concept file stands for the rows that it retains, with their kinds and target declared."""
    from warehouse.concepts import columns, file

    if len(given) > 1:
        raise InputError("A concept file is a data set by itself: give it without other files.")
    table, roles = columns.training_table(file.read(given[0].path))
    return [replace(files.of_table(table, scratch)[0], name=given[0].name)], roles


def _by_name(reading: Reading) -> ReadOptions:
    """The overrides with names for positions, which mean other columns once columns have moved."""
    options, names = reading.options, reading.names
    lists = {
        key: tuple(names[position_of(column, names, "")] for column in getattr(options, key))
        for key in ("numeric", "nominal", "ignore", "verbatim")
    }
    return options.model_copy(update={**lists, "target": reading.target})


def _share(stored: Path, staged: Path) -> None:
    try:
        os.link(stored, staged)
    except OSError:  # Not every file system has hard links.
        shutil.copyfile(stored, staged)
