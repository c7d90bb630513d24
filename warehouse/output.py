"""Which files a command may write: none of a workspace's, and no source of what it uses."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import pyarrow.parquet as pq

from ibl_core.errors import InputError

from . import datasets
from .datasets import source_files
from .reading import files
from .workspace import Workspace

_OTHER_FORMATS = (".xlsx", ".xls", ".json", ".arff", ".toml")
_OWNED = (
    "concepts",
    "dataset-names",
    "datasets",
    "results",
    "results.duckdb",
    "results.duckdb.wal",
    source_files.FOLDER,
)


def require_writable(
    path: Path, workspace: Workspace | None = None, using: Iterable[str | Path] = ()
) -> None:
    """Refuse an output that cannot be written, or must not be. Call it before any long work.

    `using` is what the job reads: files, globs, names of data sets and concepts, and trials' IDs.
    """
    if problem := _unusable(path) or _owned(path, workspace) or _in_use(path, workspace, using):
        raise InputError(f"Cannot write {path}: {problem}.")


def _unusable(path: Path) -> str | None:
    folder = _real(path).parent
    if path.is_dir():
        return "it is a folder"
    if path.exists() and not path.is_file():  # A pipe or device is written in place.
        return None
    if not folder.is_dir():
        return f"there is no folder {folder if path.parent.is_dir() else path.parent}"
    if not os.access(folder, os.W_OK | os.X_OK):
        return f"the folder {folder} is read-only"
    if path.suffix.lower() in _OTHER_FORMATS:
        return "end the name with .csv, .csv.gz, .tsv or .parquet"
    return None


def _owned(path: Path, workspace: Workspace | None) -> str | None:
    """Of any workspace. Users may keep files of their own beside a workspace's."""
    real = _real(path)
    around = map(Workspace, (*real.parents, *path.absolute().parents))
    owners = [found for found in around if os.path.exists(found.format_file)]  # noqa: PTH110
    for owner in [workspace, *owners] if workspace else owners:
        for name in _OWNED:
            if any(_same(owner.root / name, place) for place in (real, *real.parents)):
                part = "holds the views of" if name == owner.database.name else "belongs to"
                return f"it {part} the workspace {owner.root}. Choose another name"
    return None


def _in_use(path: Path, workspace: Workspace | None, using: Iterable[str | Path]) -> str | None:
    if not path.is_file():
        return None
    references = list(map(str, using))
    if any(_same(file, path) for given in references for file in files.matching(given)):
        return "it is the input. Choose another name"
    if workspace is None or not references:
        return None
    names, hashes = _lineage(workspace, references)
    folders = (found.parent for found in workspace.root.glob("datasets/[0-9a-f]*/dataset.parquet"))
    used = [dataset for dataset in map(datasets.load, folders) if dataset.name in names]
    hashes |= {dataset.content_hash: dataset.name for dataset in used}
    name = next((d.name for d in used if source_files.is_source(workspace, d, path)), None)
    if hashes and name is None:
        name = hashes.get(files.content_hash([files.File.at(path, path.name)]))
    return name and f"it is a source of the data set {name}. Choose another name"


def _lineage(workspace: Workspace, references: list[str]) -> tuple[set[str], dict[str, str]]:
    """The data sets behind the references, with their test sets, and the hashes that concepts give.

    A concept may be learned from another, so each name that is found is followed in turn.
    """
    from .concepts.description import Description
    from .results import views

    names: set[str] = set()
    hashes: dict[str, str] = {}
    waiting = list(references)
    while waiting:
        if (name := waiting.pop()) in names:
            continue
        names.add(name)
        given = [file for file in files.matching(name) if file.is_file()]
        names.update(files.File.at(file, file.name).stem for file in given)
        for concept in _concept_files(workspace, name, given):
            with pq.ParquetFile(concept) as file:
                origin = Description.from_metadata(file.metadata.metadata, concept).provenance
            waiting += [s.dataset for s in origin.history.sources] if origin.history else []
            waiting += [origin.dataset] if origin.dataset else []
            if origin.content_hash and origin.dataset:
                hashes[origin.content_hash] = origin.dataset
        if re.fullmatch("[0-9a-f]{24}", name):
            with suppress(InputError):
                waiting.append(views.trial(workspace, name)["dataset"])
    return names | {f"{name}_test" for name in names}, hashes


def _concept_files(workspace: Workspace, name: str, given: list[Path]) -> Iterator[Path]:
    from .concepts import store
    from .concepts.description import is_concept_file

    yield from filter(is_concept_file, given)
    if version := store.find(workspace, name):
        yield from version.folder.parent.glob(f"*/{version.parquet.name}")


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))


def _same(one: Path, other: Path) -> bool:
    try:
        return one.samefile(other)
    except OSError:
        return _real(one) == _real(other)
