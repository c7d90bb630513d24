"""What DATA and CONCEPT mean, for every job.

DATA is a table in memory; else a file; else a data set's name; else a concept's name; else a glob.
CONCEPT is a concept file; else a concept's name; else any other file; else a trial's ID.
"""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import pyarrow as pa
from pydantic import Field, InstanceOf

from ibl_core.errors import InputError

from ..warehouse import datasets
from ..warehouse.concepts import store
from ..warehouse.concepts.description import is_concept_file
from ..warehouse.datasets import Dataset
from ..warehouse.reading.options import ReadOptions
from ..warehouse.workspace import Workspace
from .options import File, OneOrMore, Strict

Data: TypeAlias = Any
"""A path, a glob, a list of those, a stored name, or a polars, pandas or Arrow table."""
FRAME = "frame"
"""The name of a table in memory that is given none."""


class DataSpec(ReadOptions, Strict):
    """Where rows come from, and how to read them."""

    path: OneOrMore[File] | None = None
    ingested: str | None = None
    table: InstanceOf[pa.Table] | None = Field(default=None, exclude=True, repr=False)
    remember: bool = False

    @property
    def options(self) -> ReadOptions:
        """The reading options alone."""
        return ReadOptions(**{key: getattr(self, key) for key in ReadOptions.model_fields})

    @property
    def label(self) -> str:
        """What to call the rows before they have been read."""
        return self.path[0].name if self.path else self.ingested or FRAME

    @property
    def references(self) -> list[str | Path]:
        """The files and names that it reads."""
        return [*(self.path or ()), *filter(None, [self.ingested])]


@dataclass(frozen=True)
class TrialId:
    id: str


def data_keys(workspace: Workspace, data: Data) -> dict[str, Any]:
    """DATA as keys of a `DataSpec`."""
    if isinstance(data, list | tuple) and all(isinstance(p, str | os.PathLike) for p in data):
        if len(data) != 1:
            return {"path": list(data), "remember": True}
        (data,) = data
    if not isinstance(data, str | os.PathLike):
        return {"table": _as_table(data)}
    name = os.fspath(data)
    if not Path(name).is_file() and _stored(workspace, name):
        return {"ingested": name}
    return {"path": name, "remember": True}


def stored(workspace: Workspace, name: str) -> Dataset | store.Version:
    """The data set of this name, or else the concept."""
    return _stored(workspace, name) or datasets.find(workspace, name)


def concept(workspace: Workspace, reference: str | Path) -> Path | store.Version | TrialId | None:
    """Where the concept is, if anywhere."""
    path, version = Path(reference), store.find(workspace, str(reference))
    if path.is_file() and (version is None or is_concept_file(path)):
        return path
    return version or (TrialId(str(reference)) if is_trial_id(str(reference)) else None)


def is_trial_id(text: str) -> bool:
    return re.fullmatch("[0-9a-f]{24}", text) is not None


def _stored(workspace: Workspace, name: str) -> Dataset | store.Version | None:
    return datasets.latest(workspace, name) or store.find(workspace, name)


def _as_table(frame: Any) -> pa.Table:
    if hasattr(frame, "iloc") and frame.ndim == 2:
        return _of_pandas(frame)
    if hasattr(frame, "collect_schema"):
        return frame.lazy().collect().to_arrow()
    if hasattr(frame, "schema") and hasattr(frame, "__arrow_c_stream__"):
        return pa.table(frame).replace_schema_metadata()
    raise InputError(
        "Data is a path, a glob, a stored name, or a polars, pandas or Arrow table with the target "
        f"among its columns, and not a {type(frame).__name__}."
    )


def _of_pandas(frame: Any) -> pa.Table:
    """An index with a name is a column. One without only numbers the rows."""
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    columns = [(name, frame.index.get_level_values(name)) for name in levels] + list(frame.items())
    arrays = []
    for name, values in columns:
        try:
            arrays.append(pa.array(values, from_pandas=True))
        except (pa.ArrowException, OverflowError) as error:
            raise InputError(f"Column {name!r} mixes types. Give it one: {error}") from None
    return pa.table(arrays, names=[str(name) for name, _ in columns])
