"""Where each version of a data set was read from, so that no output replaces those files."""

import os
from collections.abc import Iterable
from pathlib import Path

from ..reading.decisions import ROW_ID
from ..reading.files import File
from ..reading.formats.sources import columns_of
from ..workspace import Workspace, publish
from .store import Dataset, name_hash

FOLDER = "dataset-sources"


def record(workspace: Workspace, dataset: Dataset, paths: Iterable[Path]) -> None:
    """Keep each path whole, and as seen from the workspace, since the two may move together."""
    real = [os.path.realpath(path) for path in paths]
    listed = "\0".join([*real, *(os.path.relpath(path, workspace.root) for path in real)])
    final = workspace.root / FOLDER / dataset.version / name_hash(listed)
    if real and not final.exists():
        with workspace.staging() as scratch:
            (scratch / "paths").write_bytes(os.fsencode(listed))
            publish(scratch / "paths", final)


def is_source(workspace: Workspace, dataset: Dataset, path: Path) -> bool:
    """Whether this version was read from the file, whatever the file holds now.

    Where a source's path is unknown or has gone, a file of its name is taken for it.
    """
    recorded = [
        workspace.root / os.fsdecode(listed)
        for record in (workspace.root / FOLDER / dataset.version).glob("*")
        for listed in record.read_bytes().split(b"\0")
    ]
    present = [source for source in recorded if os.path.exists(source)]  # noqa: PTH110
    if any(map(path.samefile, present)):
        return True
    lost = set(dataset.sources) - {source.name for source in present}
    return bool(lost & {path.name, path.resolve().name}) and not _is_output(path, dataset)


def _is_output(path: Path, dataset: Dataset) -> bool:
    """Whether the file has a column that iblearn adds, and that the data set lacks."""
    reading = dataset.reading
    options = reading.portable_options.model_copy(update={"delimiter": None, "encoding": None})
    added = set(columns_of(File.at(path, path.name), options, reading)) - set(reading.names)
    return any(ROW_ID in name or name == "prediction" for name in added)
