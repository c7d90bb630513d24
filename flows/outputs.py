"""The guard on every file that a job writes for the user."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import pyarrow.parquet as pq

from ibl_core.errors import InputError

from ..warehouse import datasets, output
from ..warehouse.concepts import store
from ..warehouse.concepts.description import Description, is_concept_file
from ..warehouse.datasets import source_files
from ..warehouse.reading import files
from ..warehouse.results import views
from ..warehouse.workspace import Workspace
from .references import is_trial_id


def require_writable(path: Path, workspace: Workspace, using: Iterable[str | Path] = ()) -> None:
    """Refuse an output that cannot be written, or must not be. Call it before any long work.

    `using` is what the job reads: files, globs, names of data sets and concepts, and trials' IDs.
    """
    output.require_unowned(path, workspace)
    if path.is_file() and (problem := _in_use(path, workspace, list(map(str, using)))):
        raise InputError(f"Cannot write {path}: {problem}. Choose another name.")


def _in_use(path: Path, workspace: Workspace, references: list[str]) -> str | None:
    if any(output.is_same(file, path) for given in references for file in files.matching(given)):
        return "it is the input"
    names, hashes = _lineage(workspace, references)
    folders = (found.parent for found in workspace.root.glob("datasets/[0-9a-f]*/dataset.parquet"))
    used = [dataset for dataset in map(datasets.load, folders) if dataset.name in names]
    hashes |= {dataset.content_hash: dataset.name for dataset in used}
    name = next((d.name for d in used if source_files.is_source(workspace, d, path)), None)
    if hashes and name is None:
        name = hashes.get(files.content_hash([files.File.at(path, path.name)]))
    return name and f"it is a source of the data set {name}"


def _lineage(workspace: Workspace, references: list[str]) -> tuple[set[str], dict[str, str]]:
    """The data sets behind the references, with their test sets, and the hashes that concepts give.

    A concept may be learned from another, so each name that is found is followed in turn.
    """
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
        if is_trial_id(name):
            with suppress(InputError):
                waiting.append(views.trial(workspace, name)["dataset"])
    return names | {f"{name}_test" for name in names}, hashes


def _concept_files(workspace: Workspace, name: str, given: list[Path]) -> Iterator[Path]:
    yield from filter(is_concept_file, given)
    named = store.find(workspace, name)
    yield from (each.parquet for each in store.versions(workspace, named.name if named else name))
