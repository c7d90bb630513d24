"""Streaming a file through a concept, a batch at a time."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from ibl_core.arrays import Floats
from ibl_core.data.batch import UNSEEN, encode
from ibl_core.data.tables import Columns
from ibl_core.errors import InputError
from ibl_core.evaluation.scores import Errors

from ...warehouse.concepts.as_text import for_files
from ...warehouse.concepts.columns import class_column
from ...warehouse.concepts.description import is_concept_file
from ...warehouse.concepts.saved import SavedConcept, free_name
from ...warehouse.datasets import Dataset
from ...warehouse.reading.decisions import ROW_ID
from ...warehouse.reading.names import listing
from ...warehouse.reading.options import ReadOptions
from ...warehouse.reading.stream import Chunk, Stream, read_like
from ...warehouse.workspace import Workspace
from ..ingest import files_of, source_paths
from ..references import DataSpec, stored
from .classifying import classify, threshold_of
from .drift.monitor import Monitor, described
from .drift.rules import Drift
from .explaining import Explanations

PREDICTION = "prediction"
REASON = "no_prediction_reason"
_SETTLED = ("target", "numeric", "nominal", "ignore", "verbatim")


@dataclass
class Tally:
    """What the rows so far came to. `tested` and `hits` count labelled rows by their label.

    A regressor has `errors` instead.
    """

    rows: int = 0
    tested: Counter[str] = field(default_factory=Counter)
    hits: Counter[str] = field(default_factory=Counter)
    unseen: Counter[str] = field(default_factory=Counter)
    errors: Errors = field(default_factory=Errors)
    unscored: int = 0
    predicted: Counter[str] = field(default_factory=Counter)

    @property
    def accuracy(self) -> float:
        return self.hits.total() / self.tested.total()

    @property
    def balanced_accuracy(self) -> float:
        return float(np.mean([self.hits[label] / rows for label, rows in self.tested.items()]))


class Predictions:
    """Iterate once for the output's batches. `tally`, `drift` and `notes` are complete after that.

    Attributes that have plainly changed raise a `DriftError` after the last batch. Output that
    cannot be taken back calls `check_ahead` first.
    """

    def __init__(
        self,
        saved: SavedConcept,
        as_read: SavedConcept,
        stream: Stream,
        explain: bool,
        typed: bool,
        threshold: Any,
        allow_drift: bool,
    ) -> None:
        self._saved, self._stream, self._typed = as_read, stream, typed
        self._texts = class_column(as_read.concept.classes)
        self._classes = class_column(saved.concept.classes) if typed else self._texts
        self._explanations = Explanations(as_read, self._classes) if explain else None
        texts = self._texts.to_pylist()
        self._threshold = None if threshold is None else threshold_of(threshold, saved, texts)
        self._renamed: dict[str, str] = {}
        self._has_reasons = stream.has_rejected_lines()  # All batches must have one schema.
        self._monitor, self._allow_drift = Monitor(as_read, stream.absent), allow_drift
        self.tally = Tally()
        self.drift: list[Drift] = []

    def distance(self) -> float | None:
        return self._monitor.distance()

    def check_ahead(self) -> None:
        """Raise any `DriftError` now, at the cost of reading the files twice."""
        if not self._allow_drift:
            monitor = Monitor(self._saved, self._stream.absent)
            for chunk in self._stream.again():
                if len(chunk.typed):
                    monitor.add(*self._encoded(chunk))
            monitor.require_unchanged(self._stream.file)

    @property
    def notes(self) -> list[str]:
        notes = [
            f"The file's own column {old} is written as {new}."
            for old, new in self._renamed.items()
        ]
        if absent := self._stream.absent:
            notes.append(f"Absent, and taken as missing in every row: {listing(absent)}.")
        if unseen := [f"{name} ({rows:,})" for name, rows in self.tally.unseen.most_common()]:
            notes.append(f"Rows with a category that no stored row has: {listing(unseen, 5)}.")
        if self._saved.is_regression:  # A number that training never met is no surprise.
            self._stream.unknown_labels.clear()
        if rows := self.tally.unscored:
            notes.append(f"Not scored: {rows:,} row(s) whose target is not a plain number.")
        if changed := described(self.drift, "changed"):
            notes.append(f"Changed since training, and allowed. {changed}")
        if drifted := described(self.drift, "drifted"):
            notes.append(f"Drift since training. {drifted}")
        return notes + self._stream.notes

    def __iter__(self) -> Iterator[pa.Table]:
        for chunk in self._stream:
            if chunk.rejected:
                yield self._with_rejected(self._predicted(chunk), chunk)
            elif len(chunk.typed):
                yield self._predicted(chunk)
        if not self._allow_drift:
            self._monitor.require_unchanged(self._stream.file)
        self.drift = self._monitor.drift()

    def _with_rejected(self, predicted: pa.Table, chunk: Chunk) -> pa.Table:
        """Give each rejected line a row in its place, with its text cells and the reason."""
        columns = [pa.nulls(len(chunk.rejected), kind) for kind in predicted.schema.types]
        for at, cells in enumerate(chunk.rejected_cells.columns):
            if cells.type == columns[at].type:
                columns[at] = cells
        reasons = [f"line {line.line}: {line.reason}" for line in chunk.rejected]
        columns[-1] = pa.array(reasons, pa.string())
        rows = pa.concat_tables([predicted, pa.table(columns, schema=predicted.schema)])
        self.tally.rows += len(reasons)
        lines = [*chunk.lines, *(line.line for line in chunk.rejected)]
        return rows.take(np.argsort(lines))

    def _encoded(self, chunk: Chunk) -> tuple[pa.Table, Floats]:
        table = chunk.typed
        for name in self._stream.absent:
            table = table.append_column(name, pa.nulls(len(table)))
        return table, encode(Columns.of(table), self._saved.concept.schema, learning=False)[0]

    def _predicted(self, chunk: Chunk) -> pa.Table:
        table, queries = self._encoded(chunk)
        self._monitor.add(table, queries)
        self._monitor.constants.add(chunk.cells)
        self._count_rows(queries)
        truth = table[self._saved.target] if self._stream.has_target else None
        if self._saved.is_regression:
            codes, predicted = None, self._saved.learner.predict_encoded(queries)
            added = {PREDICTION: pa.array(predicted)}
            self._count_errors(truth, predicted)
        else:
            codes, probabilities = classify(self._saved.learner, table, self._threshold)
            added = {PREDICTION: self._classes.take(codes), **probabilities}
            self._count_hits(truth, self._texts.take(codes))
        added |= self._explanations.of(queries, codes) if self._explanations else {}
        added |= {REASON: pa.nulls(len(table), pa.string())} if self._has_reasons else {}
        own = self._own_columns(chunk)
        names = own.column_names
        taken = {name.lower() for name in added}
        for at, name in enumerate(names):
            if name.lower() in taken:
                names[at] = self._renamed[name] = free_name(f"source_{name}", names)
        return pa.table([*own.columns, *added.values()], names=[*names, *added])

    def _own_columns(self, chunk: Chunk) -> pa.Table:
        if self._typed and chunk.original is not None:
            return chunk.original
        cells = chunk.cells.drop_columns(ROW_ID)
        names = cells.column_names
        used = set(chunk.typed.column_names if self._typed else ()) - {self._saved.target}
        columns = [chunk.typed[name] if name in used else cells[name] for name in names]
        return pa.table(columns, names=[self._stream.headings[name] for name in names])

    def _count_rows(self, queries: Floats) -> None:
        tally, schema = self.tally, self._saved.concept.schema
        tally.rows += len(queries)
        unseen = (queries[:, schema.nominal] == UNSEEN).sum(axis=0)
        for at, rows in zip(np.flatnonzero(schema.nominal), unseen.tolist(), strict=True):
            if rows:
                tally.unseen[schema.attributes[at].name] += rows

    def _count_errors(self, truth: pa.ChunkedArray | None, predicted: Floats) -> None:
        if truth is not None:  # It is text where the training file's numbers were read as classes.
            numbers = pl.Series(truth).cast(pl.Float64, strict=False).to_numpy()
            known = np.isfinite(numbers)
            self.tally.unscored += int((~known).sum()) - truth.null_count
            self.tally.errors += Errors.of(numbers[known], predicted[known])

    def _count_hits(self, truth: pa.ChunkedArray | None, predicted: pa.Array) -> None:
        self.tally.predicted.update(_counts(predicted))
        if truth is not None:
            tally, labels = self.tally, truth.cast(predicted.type)
            right = labels.filter(pc.equal(labels, predicted))
            for counter, column in ((tally.tested, labels.drop_null()), (tally.hits, right)):
                counter.update(_counts(column))


def _counts(labels: pa.Array | pa.ChunkedArray) -> dict[str, int]:
    return {each["values"]: each["counts"] for each in labels.value_counts().to_pylist()}


@contextmanager
def predicting(
    workspace: Workspace,
    saved: SavedConcept,
    data: Sequence[DataSpec],
    options: ReadOptions,
    *,
    explain: bool = False,
    allow_absent: bool = False,
    allow_drift: bool = False,
    typed: bool = False,
    threshold: Any = None,
) -> Iterator[Predictions]:
    """Open the data. Their columns come out as they are spelled or, if `typed`, as values."""
    if options.target == saved.target:
        options = options.model_copy(update={"target": None})
    if settled := [key for key in _SETTLED if getattr(options, key)]:
        raise InputError(
            f"`{settled[0]}` does not apply: the concept has settled its attributes, and its "
            f"target is {saved.target!r}."
        )
    as_read = for_files(saved)
    assert as_read.reading is not None
    with ExitStack() as stack:
        paths = [path for spec in data for path in _paths(stack, workspace, spec)]
        stream = stack.enter_context(read_like(paths, as_read.reading, options))
        if stream.absent and not allow_absent:
            raise InputError(
                f"{stream.file} lacks columns that the concept uses: {listing(stream.absent)}. "
                "Add them, or give `allow_absent` to take them as missing."
            )
        yield Predictions(saved, as_read, stream, explain, typed, threshold, allow_drift)


def _paths(stack: ExitStack, workspace: Workspace, spec: DataSpec) -> list[Path]:
    """Files and stored data sets are streamed from where they are."""
    if spec.path and not any(map(is_concept_file, source_paths(spec))):
        return spec.path
    if spec.ingested and isinstance(found := stored(workspace, spec.ingested), Dataset):
        return [found.parquet]
    scratch = Path(stack.enter_context(TemporaryDirectory(prefix="ibl-")))
    return [file.path for file in files_of(workspace, spec, scratch)[0]]
