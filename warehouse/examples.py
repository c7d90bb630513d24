"""A data set's labelled rows, in the form that learners take."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ibl_core.errors import InputError
from warehouse import datasets
from warehouse.datasets import Dataset
from warehouse.reading.decisions import ROW_ID
from warehouse.workspace import Workspace


@dataclass(frozen=True)
class Examples:
    """Rows with their IDs and classes. `codes` point into `classes`, the labels as text."""

    dataset: str
    attributes: pa.Table
    row_ids: NDArray[np.int64]
    codes: NDArray[np.int32]
    classes: pa.Array

    @classmethod
    def load(cls, workspace: Workspace, version: str) -> "Examples":
        dataset = datasets.stored(workspace, version)
        if dataset is None:
            raise InputError(f"{workspace.root} has no data set version {version}.")
        return cls.of(dataset)

    @classmethod
    def of(cls, dataset: Dataset) -> "Examples":
        rows = dataset.labelled()
        nominal = {a.name for a in dataset.attributes if a.kind == "nominal"}
        columns = {n: _categories(rows[n]) if n in nominal else rows[n] for n in dataset.used}
        labels = _categories(rows[dataset.require_target()])
        return cls(
            dataset=dataset.name,
            attributes=pa.table(columns).combine_chunks(),
            row_ids=rows[ROW_ID].to_numpy(),
            codes=labels.indices.to_numpy(),
            classes=labels.dictionary,
        )

    def __len__(self) -> int:
        return len(self.codes)

    @property
    def labels(self) -> pa.Array:
        return self.classes.take(self.codes)

    def take(self, positions: NDArray[np.intp]) -> "Examples":
        return replace(
            self,
            attributes=self.attributes.take(positions),
            row_ids=self.row_ids[positions],
            codes=self.codes[positions],
        )


def _categories(column: pa.ChunkedArray) -> pa.DictionaryArray:
    return column.cast(pa.large_string()).combine_chunks().dictionary_encode()
