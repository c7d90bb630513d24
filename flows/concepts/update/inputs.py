"""Reading what is given to a concept, as its first rows were read, and refusing other columns."""

import tempfile
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path

import pyarrow.parquet as pq

from ibl_core.errors import InputError

from ....warehouse import datasets
from ....warehouse.concepts.description import History, LearnedFile
from ....warehouse.concepts.history import learned_columns
from ....warehouse.datasets import Dataset, as_columns, store
from ....warehouse.datasets.growing import still_copy
from ....warehouse.datasets.ingest import Staged
from ....warehouse.reading import files
from ....warehouse.reading.decisions import Column, Reading
from ....warehouse.reading.errors import EmptyFileError
from ....warehouse.reading.names import listing, match_names, position_of
from ....warehouse.reading.options import ReadOptions
from ....warehouse.reading.stream import read_like
from ....warehouse.workspace import Workspace
from ... import ingest, references
from ...experiments.datasets import require_learnable
from ...experiments.spec import ConceptSpec
from ...experiments.targets import why_not
from ...references import DataSpec
from .joining import join

Input = files.File | Dataset
_NOTHING_ELSE = {"table": None, "ingested": None}
_MOST_READ_SINGLY = 10


@dataclass(frozen=True)
class OfferedFile:
    """`path` does not change while it is read. `rows` is known once it has been."""

    given: Input
    path: Path
    name: str
    stem: str
    content: str
    rows: int = 0


@dataclass(frozen=True)
class Offer:
    """A data set, and the files whose rows it holds, in order."""

    staged: Staged
    files: list[OfferedFile]


def of(spec: ConceptSpec, workspace: Workspace, scratch: Path) -> list[Input]:
    if spec.ingested and isinstance(found := references.stored(workspace, spec.ingested), Dataset):
        return [found]
    given, _ = ingest.files_of(workspace, spec, scratch)
    if spec.table is None:
        return [*given]
    return [replace(given[0], name=f"{_rows_name(spec)}.arrow")]


def _rows_name(spec: ConceptSpec) -> str:
    """For rows that come from no one file."""
    return f"{spec.name.replace('/', '-')}_rows"


@dataclass
class Reader:
    """Stages one file after another. `reading` grows by their new categories and classes."""

    workspace: Workspace
    spec: ConceptSpec
    stack: ExitStack
    scratch: Path
    reading: Reading | None
    notes: list[str] = field(default_factory=list)

    def read(self, given: list[Input], known: Sequence[LearnedFile], may_edit: bool) -> list[Offer]:
        """The files that may have news. `may_edit` says that a file's rows can replace others."""
        offers = [] if self.reading else [self._first(self._still(given[0]))]
        assert self.reading is not None
        _require_same_roles(self.spec.options, self.reading)
        offered = [self._still(one) for one in given[len(offers) :]]
        contents, now = {file.content_hash for file in known}, {file.content for file in offered}
        latest = {file.name: file.content_hash for file in known}
        unread: list[OfferedFile] = []
        for file in offered:
            # A known file has the last word after one that is read, or where it has been restored.
            is_restored = latest.get(file.stem, file.content) not in now
            if file.content not in contents or (may_edit and (unread or is_restored)):
                unread.append(file)
        return offers + self._later(unread)

    def _first(self, file: OfferedFile) -> Offer:
        """Read the rows that a concept starts from."""
        if isinstance(file.given, Dataset):
            staged = ingest.stage(self.stack, self.workspace, self.spec)
        else:
            still = self.spec.model_copy(update={"path": [file.path], **_NOTHING_ELSE})
            staged = ingest.stage(self.stack, self.workspace, still, file.stem)
        require_learnable(staged.dataset)
        if staged.dataset.task == "regression":
            raise InputError(why_not(["an incremental learner"], staged.dataset))
        self.reading = staged.dataset.reading
        return Offer(staged, [replace(file, rows=staged.dataset.rows)])

    def _later(self, offered: list[OfferedFile]) -> list[Offer]:
        """Many files are read as one, but for those with a fault or a new class."""
        if len(offered) <= _MOST_READ_SINGLY:
            return [offer for file in offered if (offer := self._single(file))]
        if offer := self._joined(offered):
            return [offer]
        half = len(offered) // 2
        return self._later(offered[:half]) + self._later(offered[half:])

    def _joined(self, offered: list[OfferedFile]) -> Offer | None:
        assert self.reading is not None
        path = Path(tempfile.mkdtemp(dir=self.scratch)) / f"{len(offered)} files"
        if not (counts := join([file.path for file in offered], self.reading.names, path)):
            return None
        options = self.spec.options.model_copy(update={"skip": None})
        spec, name = DataSpec(path=[path], **dict(options)), _rows_name(self.spec)
        try:
            staged = ingest.stage(
                self.stack, self.workspace, spec, name, self.reading, keep_id=False
            )
            dataset = staged.dataset
            classes = [
                {*learned_columns(r)[-1].categories} for r in (dataset.reading, self.reading)
            ]
            if dataset.rows != sum(counts) or _strays(dataset) or classes[0] - classes[1]:
                return None
            self._extend(dataset, dataset)
        except InputError:
            return None
        if not staged.reused:
            staged.dataset = replace(dataset, sources=tuple(file.name for file in offered))
            store.describe(staged.dataset)
        return Offer(staged, [replace(f, rows=n) for f, n in zip(offered, counts, strict=True)])

    def _single(self, file: OfferedFile) -> Offer | None:
        """None for a file that has no rows yet, as today's may."""
        options, name = self.spec.options, file.stem
        stored: Dataset | None
        if isinstance(file.given, Dataset):
            stored, name = file.given, f"{name}_update"
        elif stored := datasets.latest(self.workspace, name):
            options = options.over(ReadOptions(skip=stored.reading.options.skip))
        try:
            staged = self._stage(file.path, name, options)
        except EmptyFileError:
            self.notes.append(f"{file.name} has no rows.")
            return None
        self._extend(
            staged.dataset, file.given if isinstance(file.given, Dataset) else staged.dataset
        )
        # An experiment's trials may have stored these very rows a moment ago.
        if stored and stored.content_hash == file.content and _are_alike(stored, staged.dataset):
            staged = Staged(self.workspace, stored, reused=True)
        return Offer(staged, [replace(file, rows=staged.dataset.rows)])

    def _extend(self, read: Dataset, own: Dataset) -> None:
        assert self.reading is not None
        keys = [name.strip() for text in self.spec.key or () for name in (text, *text.split(","))]
        added = _require_no_new_columns(own, self.reading, [*self.spec.ignore, *keys])
        self.reading = _extended(self.reading, read.reading, added)

    def _stage(self, path: Path, name: str, options: ReadOptions) -> Staged:
        assert self.reading is not None
        spec = DataSpec(path=[path], **dict(options))
        try:
            return ingest.stage(self.stack, self.workspace, spec, name, self.reading, keep_id=False)
        except InputError:
            # A test file may not have many unknown labels. Here they may be new classes.
            if not (classes := _new_classes(path, self.reading, options)):
                raise
        columns = [
            c.model_copy(update={"categories": (*c.categories, *classes)})
            if c.name == self.reading.target
            else c
            for c in self.reading.columns
        ]
        like = self.reading.model_copy(update={"columns": tuple(columns)})
        return ingest.stage(self.stack, self.workspace, spec, name, like, keep_id=False)

    def _still(self, given: Input) -> OfferedFile:
        if isinstance(given, Dataset):
            return OfferedFile(given, given.parquet, given.name, given.name, given.content_hash)
        endings = self.reading.columns[-1].categories if self.reading else ()
        still = still_copy(given, Path(tempfile.mkdtemp(dir=self.scratch)), endings)
        if still.waiting:
            self.notes.append(
                f"The last line of {given.name} may be half written. It waits for its line end."
            )
        content = files.content_hash([files.File.at(still.path, given.name)])
        return OfferedFile(given, still.path, given.name, given.stem, content)


def _are_alike(stored: Dataset, read: Dataset) -> bool:
    columns = learned_columns(read.reading)
    if stored.rows != read.rows or not {c.name for c in columns} <= set(stored.reading.names):
        return False
    ours, theirs = (as_columns.batches(dataset, columns) for dataset in (stored, read))
    return all(one.equals(other) for one, other in zip(ours, theirs, strict=False))


def recalled(workspace: Workspace, reading: Reading, history: History) -> Reading:
    """The reading with the spellings that a concept file leaves out, from the data sets learned.

    Without them, a learned row could be read differently now, and be taken for an edited one.
    """
    for source in history.sources:
        if dataset := datasets.stored(workspace, source.dataset_version):
            reading = _extended(reading, dataset.reading, ())
    return reading


def require_values_fit(dataset: Dataset, before: Dataset | None, new_rows: int) -> None:
    """Refuse a column whose new values are mostly not of its kind, however many old ones are."""
    strays = _strays(dataset) - (_strays(before) if before else Counter())
    for column in dataset.used:
        if strays[column] > max(new_rows / 2, 2):
            raise InputError(
                f"Column {column!r} of {', '.join(dataset.sources)} is numeric, but in most of the "
                "new rows its values are not. Mend them, or name a mark for gaps with `missing`."
            )


def _strays(dataset: Dataset) -> Counter[str]:
    with pq.ParquetFile(dataset.folder / "strays.parquet") as file:
        counts = file.read(["column"])["column"].value_counts().to_pylist()
    return Counter({count["values"]: count["counts"] for count in counts})


def _new_classes(path: Path, reading: Reading, options: ReadOptions) -> list[str]:
    """The unknown labels, unless they seem to be the known classes under other names."""
    labelled = 0
    with read_like(path, reading, options) as stream:
        if not stream.has_target:
            return []
        for chunk in stream:
            labelled += len(chunk.typed) - chunk.typed[reading.target].null_count
    unknown = stream.unknown_labels
    (known,) = (c.categories for c in reading.columns if c.name == reading.target)
    is_recoded = len(unknown) == len(known) > 1 and sum(unknown.values()) == labelled
    if is_recoded and not unknown.keys() <= set(options.labels.values()):
        return []
    return list(unknown)


def _require_same_roles(options: ReadOptions, reading: Reading) -> None:
    """The options that started a concept may be given again, but not others."""

    def column(wanted: str) -> Column:
        return reading.columns[position_of(wanted, reading.names, "The concept")]

    ignored = [name for name in options.ignore if name in reading.names]
    asked = {"numeric": options.numeric, "nominal": options.nominal, "ignored": ignored}
    changes = [
        f"{found.name!r} is {found.kind}"
        for kind, names in asked.items()
        for found in map(column, names)
        if found.kind != kind
    ]
    if options.target is not None and column(options.target).name != reading.target:
        changes.append(f"the target is {reading.target!r}")
    if changes:
        raise InputError(
            f"The concept has settled that {changes[0]}. To change that, start again with `afresh`."
        )


def _require_no_new_columns(dataset: Dataset, reading: Reading, ignore: list[str]) -> list[str]:
    """The columns that the concept has never met, if the user has said to ignore them."""
    names = match_names(dataset.reading.names, reading.names)
    added = [name for name in names if name not in reading.names]
    waived = match_names(ignore, added)
    if unasked := [name for name in added if name not in waived]:
        raise InputError(
            f"{', '.join(dataset.sources)} has columns that the concept has never had: "
            f"{listing(unasked)}. Leave them out with `ignore`, or start again with "
            "`afresh`."
        )
    return added


def _extended(reading: Reading, later: Reading, added: Sequence[str]) -> Reading:
    """The reading with the categories, spellings and ignored columns that a later file adds."""
    found = {column.name: column for column in later.columns}
    columns = [
        column.model_copy(
            update={
                "categories": tuple(sorted({*column.categories, *new.categories})),
                "merged": new.merged | column.merged,
            }
        )
        if (new := found.get(column.name)) and column.kind == "nominal"
        else column
        for column in reading.columns
    ]
    columns += [Column(name=name, kind="ignored", reason="as asked") for name in added]
    return reading.model_copy(update={"columns": tuple(columns)})
