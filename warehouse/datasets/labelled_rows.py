"""A data set's labelled rows, in the form that learners take."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

from ibl_core.errors import InputError
from ibl_core.evaluation.splits import Codes, Protocol, Split, SplitKeys

from ..reading.decisions import ROW_ID
from ..workspace import Workspace
from . import row_keys, store
from .reordering import rows_in_order
from .store import Dataset

MOST_CELLS_HELD = 10_000_000


@dataclass(frozen=True)
class LabelledRows:
    """Rows with their IDs and classes. `codes` point into `classes`, the labels as text.

    For a target of measurements, `classes` holds its distinct numbers.

    A large data set's attributes are not `held`: they stay on disk until they are asked for.
    """

    source: Dataset
    held: pa.Table | None
    row_ids: NDArray[np.int64]
    codes: NDArray[np.int32]
    classes: pa.Array
    class_counts: Mapping[str, int]
    """The whole data set's rows of each class. It is empty for measurements."""
    groups: Codes | None = None
    """Each row's group, where rows are not independent. `under` sets it, and `times`."""
    times: Codes | None = None

    @classmethod
    def load(cls, workspace: Workspace, version: str) -> "LabelledRows":
        dataset = store.stored(workspace, version)
        if dataset is None:
            raise InputError(f"{workspace.root} has no data set version {version}.")
        return cls.of(dataset)

    @classmethod
    def of(cls, dataset: Dataset) -> "LabelledRows":
        target, held = dataset.require_target(), None
        if dataset.rows * dataset.width <= MOST_CELLS_HELD:
            rows = dataset.labelled()
            held = _attributes(dataset, rows)
        else:
            with pq.ParquetFile(dataset.parquet) as file:
                rows = file.read([ROW_ID, target]).drop_null()
        labels = (
            _measurements(dataset, rows)
            if dataset.task == "regression"
            else _categories(rows[target])
        )
        codes, classes = labels.indices.to_numpy(), labels.dictionary
        named = [] if dataset.task == "regression" else classes.to_pylist()
        counts = dict(zip(named, np.bincount(codes).tolist(), strict=False))
        return cls(dataset, held, rows[ROW_ID].to_numpy(), codes, classes, counts)

    def __len__(self) -> int:
        return len(self.codes)

    @property
    def dataset(self) -> str:
        return self.source.name

    @property
    def labels(self) -> pa.Array:
        return self.classes.take(self.codes)

    @property
    def is_numeric(self) -> bool:
        """Whether the labels are for a regressor."""
        return bool(pa.types.is_floating(self.classes.type))

    @property
    def y(self) -> pa.Array:
        """The labels as learners get them: in the type that the source gave them."""
        return self._typed_classes.take(self.codes)

    def as_labels(self, predicted: NDArray[Any]) -> pa.Array:
        """What a classifier of `y` predicts, as `labels` spells it."""
        typed = self._typed_classes
        return self.classes.take(pc.index_in(pa.array(predicted).cast(typed.type), typed))

    @property
    def _typed_classes(self) -> pa.Array:
        if self.is_numeric:
            return self.classes
        return self.source.reading.column(self.source.require_target()).as_classes(self.classes)

    @property
    def has_numbers(self) -> bool:
        """Whether every label is a number, even if it was read as the name of a class."""
        try:
            return bool(pc.all(pc.is_finite(self.classes.cast(pa.float64()))).as_py())
        except pa.ArrowInvalid:
            return False

    @property
    def strata(self) -> NDArray[np.int32]:
        """What folds must balance. Measurements have no classes to balance."""
        return np.zeros_like(self.codes) if self.source.task == "regression" else self.codes

    @property
    def n_groups(self) -> int | None:
        return None if self.groups is None else len(np.unique(self.groups))

    def under(self, keys: SplitKeys) -> "LabelledRows":
        """With their groups and times. The columns that name groups are no longer attributes."""
        if keys == SplitKeys():
            return self
        source, ids = self.source.without_groups(keys.group), self.row_ids
        ties = [row_keys.first_with_value(source, column, ids) for column in keys.group]
        ties += [row_keys.first_copy(source, ids)] if keys.copies else []
        return replace(
            self,
            source=source,
            held=None if self.held is None else self.held.select(source.used),
            groups=row_keys.groups_of(ties) if ties else None,
            times=row_keys.times_of(source, keys.time, ids) if keys.time else None,
        )

    def split(self, protocol: Protocol, seed: int, repetition: int) -> Split:
        """For rows that are `under` the protocol's keys."""
        return protocol.split(self.strata, seed, repetition, self.groups, self.times)

    def as_numbers(self) -> "LabelledRows":
        """With labels for a regressor."""
        return replace(self, classes=self.classes.cast(pa.float64()))

    def holding(self, attributes: pa.Table, labels: pa.Array) -> "LabelledRows":
        """The same rows with other values."""
        codes = pc.index_in(labels, classes := pa.concat_arrays([self.classes, labels]).unique())
        return replace(self, held=attributes, codes=codes.to_numpy(), classes=classes)

    @cached_property
    def attributes(self) -> pa.Table:
        """All of them in memory."""
        if self.held is not None:
            return self.held
        return _attributes(self.source, pa.concat_tables(X for X, _ in self.batches()))

    def take(self, positions: NDArray[np.intp]) -> "LabelledRows":
        return replace(
            self,
            held=None if self.held is None else self.held.take(positions),
            row_ids=self.row_ids[positions],
            codes=self.codes[positions],
            groups=None if self.groups is None else self.groups[positions],
            times=None if self.times is None else self.times[positions],
        )

    def batches(self, order: NDArray[np.intp] | None = None) -> Iterator[tuple[pa.Table, pa.Array]]:
        """Attributes and labels, in `order` if one is given, with few of them in memory at once."""
        labelled = self if order is None else self.take(order)
        if labelled.held is not None:
            yield labelled.held, labelled.y
            return
        done = 0
        source = self.source
        for rows in rows_in_order(source.parquet, source.used, source.width, labelled.row_ids):
            yield rows, self._typed_classes.take(labelled.codes[done : done + len(rows)])
            done += len(rows)


def _attributes(dataset: Dataset, rows: pa.Table) -> pa.Table:
    nominal = {a.name for a in dataset.attributes if a.kind == "nominal"}
    columns = {n: _categories(rows[n]) if n in nominal else rows[n] for n in dataset.used}
    return pa.table(columns).combine_chunks()


def _measurements(dataset: Dataset, rows: pa.Table) -> pa.DictionaryArray:
    column = rows[dataset.target]
    if pa.types.is_temporal(column.type):
        raise InputError(
            f"The target {dataset.target!r} of {dataset.name} holds dates or times. Give it as a "
            "number, such as a count of days, or as classes with `nominal`."
        )
    return column.cast(pa.float64(), safe=False).combine_chunks().dictionary_encode()


def _categories(column: pa.ChunkedArray) -> pa.DictionaryArray:
    return column.cast(pa.large_string()).combine_chunks().dictionary_encode()
