"""Loading a concept, and saving it under a name, as a file, or as rows."""

from collections.abc import Iterator
from pathlib import Path

from ibl_core.errors import InputError

from ...warehouse import datasets
from ...warehouse.concepts import file, serving, store
from ...warehouse.concepts.saved import SavedConcept
from ...warehouse.datasets import exported_rows
from ...warehouse.output import is_parquet
from ...warehouse.reading.names import listing
from ...warehouse.results import views
from ...warehouse.workspace import Workspace
from .. import references
from ..experiments import trials
from ..experiments.studies import Alteration
from ..outputs import require_writable
from .publishing import how_to_override


def load(workspace: Workspace, reference: str | Path) -> SavedConcept:
    """The concept that CONCEPT means."""
    match references.concept(workspace, reference):
        case Path() as path:
            return file.read(path)
        case store.Version() as version:
            return file.read(version.parquet)
        case references.TrialId(trial_id):
            return of_trial(workspace, trial_id)
    if rejected := store.versions(workspace, str(reference)):
        raise InputError(
            f"No version of {reference} serves. {rejected[0]} was rejected. "
            f"{rejected[0].rejected} {how_to_override(rejected[0])}"
        )
    known = listing([str(version) for version in store.listing(workspace)])
    raise InputError(
        f"{str(reference)!r} is no concept file, no concept's name and no trial's ID. "
        + (f"The workspace has: {known}." if known else "Condense a data set to make one.")
    )


def to_promote(workspace: Workspace, reference: str | Path) -> store.Version:
    """The version that NAME@N means. A bare name would mean the one that serves already."""
    version = references.concept(workspace, reference)
    if not isinstance(version, store.Version) or version.name == str(reference):
        raise InputError(f"`promote` takes a version, as NAME@N, and not {str(reference)!r}.")
    return version


def promote(workspace: Workspace, version: store.Version) -> None:
    serving.promote(workspace, version.name, version.folder)


def standing(workspace: Workspace, reference: str | Path) -> Iterator[str]:
    """Of a named concept: which version serves, and why this one or the newest was rejected."""
    version = references.concept(workspace, reference)
    if isinstance(version, store.Version):
        current = store.find(workspace, version.name)
        yield f"{current} serves." if current else f"No version of {version.name} serves."
        for each in dict.fromkeys([version, store.versions(workspace, version.name)[0]]):
            if each.rejected:
                yield f"{each} was rejected{', then promoted' * (each == current)}. {each.rejected}"


def of_trial(workspace: Workspace, trial_id: str) -> SavedConcept:
    """A recorded trial's concept, fitted again."""
    recorded = views.trial(workspace, trial_id)
    trial = trials.Trial.of(recorded)
    if trial.alteration != Alteration():
        raise InputError(
            f"Trial {trial_id} learned from rows with added noise or attributes, so its concept "
            "does not fit the data set. Take a trial without them."
        )
    fitted = trials.refit(workspace, trial_id)
    return SavedConcept.trained_on(
        fitted.train.source,
        fitted.learner,
        fitted.train.row_ids,
        trial_id=trial_id,
        accuracy=recorded["accuracy"],
        balanced_accuracy=recorded["balanced_accuracy"],
        **{key: recorded[key] for key in ("rmse", "mae", "r2") if recorded[key] is not None},
    )


def save(
    workspace: Workspace,
    saved: SavedConcept,
    reference: str | Path | None = None,
    name: str | None = None,
    out: Path | None = None,
    rows: Path | None = None,
) -> store.Version | None:
    """Store it as `name`, write it to `out`, and write its data set's retained rows to `rows`."""
    for path in filter(None, (out, rows)):
        require_writable(path, workspace, filter(None, [reference]))
    if out and rows and out.resolve() == rows.resolve():
        raise InputError(f"`out` and `rows` are both {out}. Give each its own file.")
    if out and not is_parquet(out):
        raise InputError(f"A concept file is Parquet. For its rows as CSV, give `rows={out}`.")
    version = None if name is None else store.add(workspace, name, saved)
    if out:
        file.write(saved, out)
    if rows:
        _export_rows(workspace, saved, rows)
    return version


def _export_rows(workspace: Workspace, saved: SavedConcept, out: Path) -> None:
    dataset = datasets.stored(workspace, saved.provenance.dataset_version or "")
    if dataset is None or saved.retained_ids is None:
        why = f"are not of one data set in {workspace.root}"
        if saved.row_ids is None:
            why = "are prototypes, which no data set has"
        raise InputError(
            f"This concept's rows {why}. The concept file (`out`) holds their attributes and "
            "labels, and any Parquet reader opens it."
        )
    rows = exported_rows.read(dataset, saved.retained_ids)
    exported_rows.write(dataset, rows, out, weights=saved.row_weights)
