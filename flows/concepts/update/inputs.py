"""Reading what is given to a concept, as its first rows were read, and refusing other columns."""

import tempfile
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

from ibl_core.errors import InputError

from ....warehouse import datasets
from ....warehouse.concepts.description import History
from ....warehouse.concepts.history import Memory, Rows
from ....warehouse.datasets import Dataset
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

Input = files.File | Dataset
_NOTHING_ELSE = {"table": None, "ingested": None}


def of(spec: ConceptSpec, workspace: Workspace, scratch: Path) -> list[Input]:
    if spec.ingested and isinstance(found := references.stored(workspace, spec.ingested), Dataset):
        return [found]
    given, _ = ingest.files_of(workspace, spec, scratch)
    if spec.table is None:
        return [*given]
    return [replace(given[0], name=f"{spec.name.replace('/', '-')}_rows.arrow")]


@dataclass
class Reader:
    """Stages one file after another. `reading` grows by their new categories and classes."""

    workspace: Workspace
    spec: ConceptSpec
    stack: ExitStack
    scratch: Path
    reading: Reading | None
    notes: list[str] = field(default_factory=list)

    def first(self, given: Input) -> Staged:
        """Read the rows that a concept starts from."""
        if isinstance(given, Dataset):
            staged = ingest.stage(self.stack, self.workspace, self.spec)
        else:
            still = self.spec.model_copy(update={"path": [self._still(given)], **_NOTHING_ELSE})
            staged = ingest.stage(self.stack, self.workspace, still, given.stem)
        require_learnable(staged.dataset)
        if staged.dataset.task == "regression":
            raise InputError(why_not(["an incremental learner"], staged.dataset))
        self.reading = staged.dataset.reading
        return staged

    def later(self, given: Input, memory: Memory) -> Staged | None:
        """Read further rows. None for a file that has none yet, as today's may."""
        assert self.reading is not None
        options = self.spec.options
        _require_same_roles(options, self.reading)
        if isinstance(given, Dataset):
            path, name, content = given.parquet, f"{given.name}_update", given.content_hash
            stored: Dataset | None = given
        else:
            path, name = self._still(given), given.stem
            content = files.content_hash([files.File.at(path, given.name)])
            stored = datasets.latest(self.workspace, name)
        if known := memory.dataset_with(content):
            return Staged(self.workspace, known, reused=True)
        if stored and not isinstance(given, Dataset):
            options = options.over(ReadOptions(skip=stored.reading.options.skip))
        try:
            staged = self._stage(path, name, options)
        except EmptyFileError:
            self.notes.append(f"{given.name} has no rows.")
            return None
        own = given if isinstance(given, Dataset) else staged.dataset
        added = _require_no_new_columns(own, self.reading, options)
        self.reading = _extended(self.reading, staged.dataset.reading, added)
        # An experiment's trials may have stored these very rows a moment ago.
        if stored and stored.content_hash == content and self._are_alike(stored, staged.dataset):
            return Staged(self.workspace, stored, reused=True)
        return staged

    def _stage(self, path: Path, name: str, options: ReadOptions) -> Staged:
        assert self.reading is not None
        spec = DataSpec(path=[path], **dict(options))
        try:
            return ingest.stage(self.stack, self.workspace, spec, name, self.reading)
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
        return ingest.stage(self.stack, self.workspace, spec, name, like)

    def _are_alike(self, one: Dataset, other: Dataset) -> bool:
        assert self.reading is not None
        columns = learned_columns(self.reading)
        return {c.name for c in columns} <= set(one.reading.names) and np.array_equal(
            Rows(one, columns).hashes, Rows(other, columns).hashes
        )

    def _still(self, file: files.File) -> Path:
        endings = self.reading.columns[-1].categories if self.reading else ()
        still = still_copy(file, Path(tempfile.mkdtemp(dir=self.scratch)), endings)
        if still.waiting:
            self.notes.append(
                f"The last line of {file.name} may be half written. It waits for its line end."
            )
        return still.path


def recalled(workspace: Workspace, reading: Reading, history: History) -> Reading:
    """The reading with the spellings that a concept file leaves out, from the data sets learned.

    Without them, a learned row could be read differently now, and be taken for an edited one.
    """
    for source in history.sources:
        if dataset := datasets.stored(workspace, source.dataset_version):
            reading = _extended(reading, dataset.reading, ())
    return reading


def learned_columns(reading: Reading) -> list[Column]:
    """The attributes that count, and then the target."""
    assert reading.target is not None
    used = (c for c in reading.columns if c.kind != "ignored" and c.name != reading.target)
    return [*used, reading.column(reading.target)]


def reading_notes(dataset: Dataset, is_first: bool) -> list[str]:
    """What could surprise in how the rows were read. The update counts unlabelled rows itself."""
    ignored = [f"{a.name} ({a.reason})" for a in dataset.attributes if a.kind == "ignored"]
    notes = [note for note in dataset.notes if "have no label" not in note]
    return [f"Ignored: {listing(ignored)}."] * (is_first and bool(ignored)) + notes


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


def _require_no_new_columns(dataset: Dataset, reading: Reading, options: ReadOptions) -> list[str]:
    """The columns that the concept has never met, if the user has said to ignore them."""
    names = match_names(dataset.reading.names, reading.names)
    added = [name for name in names if name not in reading.names]
    waived = match_names(options.ignore, added)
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
