"""Turning files into a stored data set."""

import hashlib
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import pyarrow.parquet as pq

from ibl_core.errors import InputError

from ..reading import files
from ..reading.decisions import READER, Reading
from ..reading.formats.sources import columns_of
from ..reading.names import position_of
from ..reading.options import ReadOptions
from ..reading.table import read_into
from ..workspace import Workspace
from . import source_files, store
from .store import AttributeSummary, Dataset

_NO_OVERRIDES = ReadOptions()


@dataclass
class Staged:
    """A data set that has been read, and enters the workspace only on `commit`."""

    workspace: Workspace
    dataset: Dataset
    reused: bool
    paths: Sequence[Path] = ()
    alias: str | None = None
    """The version that this reading would have had, if it proved to be a stored one."""

    def commit(self) -> Dataset:
        self.dataset = replace(self.dataset, folder=store.store(self.workspace, self.dataset))
        if self.alias:
            store.add_alias(self.workspace, self.alias, self.dataset)
        source_files.record(self.workspace, self.dataset, self.paths)
        return self.dataset


@contextmanager
def stage(
    workspace: Workspace,
    given: list[files.File],
    name: str | None = None,
    options: ReadOptions = _NO_OVERRIDES,
    like: Reading | None = None,
    remember: bool = False,
    keep_id: bool = True,
) -> Iterator[Staged]:
    """Read a data set, unless it is already stored, and leave the workspace alone until `commit`.

    `like` reads a test file as its training data set was read. With `remember`, a file that has
    the columns of the name's latest version keeps that version's overrides and decisions. With
    `keep_id`, all of the name's versions are searched for one that holds the same rows.
    """
    with workspace.staging() as scratch:
        if name is not None and not (name.strip() and name.isprintable()):
            raise InputError(f"{name!r} cannot name a data set: give some printable text.")
        content = files.content_hash(given)
        request = _Request(workspace, given, content, name, scratch / "dataset", keep_id)
        options = options.over(like.portable_options if like else _NO_OVERRIDES)
        earlier = store.latest(workspace, request.name) if remember and not like else None
        staged = request.continuing(earlier, options) if earlier else None
        yield staged or request.found(options, like) or request.read(options, like)


@dataclass(frozen=True)
class _Request:
    workspace: Workspace
    given: list[files.File]
    content_hash: str
    chosen_name: str | None
    folder: Path
    keep_id: bool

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
        elif options.over(kept) == kept and before.reader == READER:
            return Staged(self.workspace, earlier, reused=True)
        options = options.over(kept)
        # Another target, missing token or reader calls for fresh decisions.
        stands = (options.target, options.missing) == (kept.target, kept.missing)
        stands &= before.reader == READER
        return self.found(options) or self.read(options, earlier=before if stands else None)

    def found(self, options: ReadOptions, like: Reading | None = None) -> Staged | None:
        """The same content, read the same way. Under a new name it shares the stored files."""
        key = self._key(options, like)
        if known := store.stored_or_aliased(self.workspace, self._version(key)):
            return Staged(self.workspace, known, reused=True)
        twins = sorted(self.workspace.root.glob(f"datasets/{key}*"))
        if not twins:
            return None
        twin = store.load(twins[0])
        # A name that is in use must get this content too, or its history would have a gap.
        named = self.chosen_name or store.latest(self.workspace, self.name)
        if named or twin != store.latest(self.workspace, twin.name):
            self.folder.mkdir()
            for file in ("rows.parquet", "rejected.parquet", "strays.parquet"):
                _share(twin.folder / file, self.folder / file)
            twin = replace(twin, folder=self.folder, name=self.name, version=self._version(key))
            store.describe(twin)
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
            c.name: AttributeSummary(
                i, c.name, c.kind, table.missing[i], table.distinct[i], c.reason
            )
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
        versions = store.versions_of(self.workspace, self.name, self.content_hash)
        for earlier_version in versions if self.keep_id else ():
            if _is_read_again(dataset, earlier_version):
                return Staged(self.workspace, earlier_version, reused=True, alias=dataset.version)
        store.describe(dataset)
        return Staged(self.workspace, dataset, reused=False)

    def _key(self, options: ReadOptions, saved: Reading | None) -> str:
        # Without defaults, so that a new option or field changes no version.
        parts = (p.model_dump_json(exclude_defaults=True) if p else "" for p in (options, saved))
        how = [f"reader {READER}", *parts]
        return hashlib.sha256("\n".join([self.content_hash, *how]).encode()).hexdigest()[:16]

    def _version(self, key: str) -> str:
        return key + store.name_hash(self.name)[:8]


def _is_read_again(new: Dataset, old: Dataset) -> bool:
    """Whether nothing that a trial or a later file depends on differs. Then the old ID stands."""

    def effect(dataset: Dataset) -> object:
        reading = dataset.reading
        columns = [(c.name, c.kind, c.source_type) for c in reading.columns]
        return dataset.content_hash, dataset.rows, reading.options, reading.target, columns

    if effect(new) != effect(old):
        return False
    with pq.ParquetFile(new.parquet) as ours, pq.ParquetFile(old.parquet) as theirs:
        return all(ours.read([n]).equals(theirs.read([n])) for n in ours.schema_arrow.names)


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
