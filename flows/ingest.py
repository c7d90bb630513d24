"""The one way in: from whatever DATA means to files for the reader, and on to a data set."""

from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from ibl_core.errors import InputError

from ..warehouse.concepts.description import is_concept_file
from ..warehouse.datasets import Dataset, ingest
from ..warehouse.datasets.ingest import Staged
from ..warehouse.reading import files
from ..warehouse.reading.decisions import ROW_ID, Reading
from ..warehouse.reading.options import ReadOptions
from ..warehouse.workspace import Workspace
from . import references
from .references import FRAME, DataSpec


def stage(
    stack: ExitStack,
    workspace: Workspace,
    spec: DataSpec,
    name: str | None = None,
    like: Reading | None = None,
    keep_id: bool = True,
) -> Staged:
    """Read the rows as a data set, which enters the workspace only on `commit`.

    `like` reads a test file as its training data was read.
    """
    options = spec.options
    if spec.ingested is not None:
        found = references.stored(workspace, spec.ingested)
        is_asked_anew = like or name not in (None, spec.ingested)
        if not isinstance(found, Dataset):
            name = name or str(found)
        elif options in (ReadOptions(), ReadOptions(target=found.target)) and not is_asked_anew:
            return Staged(workspace, found, reused=True)
    scratch = stack.enter_context(workspace.staging())
    given, roles = files_of(workspace, spec, scratch)
    options = options if like else options.over(roles)
    name = name or spec.ingested or (FRAME if spec.table is not None else None)
    staged = stack.enter_context(
        ingest.stage(workspace, given, name, options, like, spec.remember, keep_id)
    )
    return replace(staged, paths=source_paths(spec))


def files_of(
    workspace: Workspace, spec: DataSpec, scratch: Path
) -> tuple[list[files.File], ReadOptions]:
    """The rows as files, and what a stored data set or concept says of its columns."""
    if spec.table is not None:
        return _as_file(spec.table, FRAME, scratch), ReadOptions()
    if spec.ingested is None:
        given = files.resolve(spec.path or (), scratch)
        if not any(is_concept_file(file.path) for file in given):
            return given, ReadOptions()
        if len(given) > 1:
            raise InputError("A concept file is a data set by itself: give it without other files.")
        return _concept_rows(given[0].path, given[0].name, scratch)
    found = references.stored(workspace, spec.ingested)
    if not isinstance(found, Dataset):
        return _concept_rows(found.parquet, f"{found}.parquet", scratch)
    with pq.ParquetFile(found.parquet) as file:
        rows = found.typed(file.read().drop_columns(ROW_ID))
    # What the user has said of its columns, without what concerned its file's form.
    roles = found.reading.options.model_dump(include={"numeric", "nominal", "ignore", "verbatim"})
    return _as_file(rows, found.name, scratch), ReadOptions(target=found.target, **roles)


def source_paths(spec: DataSpec) -> list[Path]:
    """The user's files that no output may replace."""
    return [path for source in spec.path or () for path in files.matching(source) if path.is_file()]


def _concept_rows(path: Path, name: str, scratch: Path) -> tuple[list[files.File], ReadOptions]:
    """A concept stands for the rows that it retains, with their kinds and target declared."""
    from ..warehouse.concepts import columns, file  # They load the learners.

    table, roles = columns.training_table(file.read(path))
    return [replace(files.of_table(table, scratch)[0], name=name)], roles


def _as_file(table: pa.Table, name: str, scratch: Path) -> list[files.File]:
    return [replace(files.of_table(table, scratch)[0], name=f"{name}.arrow")]
