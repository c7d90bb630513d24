"""The concept that a user means: by a file, a name, or the ID of a recorded trial."""

import math
import re
from pathlib import Path
from typing import Any

import numpy as np

from ibl_core.errors import InputError

from ...warehouse import datasets
from ...warehouse.concepts import file, store
from ...warehouse.concepts.description import is_concept_file
from ...warehouse.concepts.saved import SavedConcept
from ...warehouse.reading.names import listing
from ...warehouse.results import views
from ...warehouse.workspace import Workspace
from ..experiments import trials
from ..experiments.studies import Alteration


def resolve(workspace: Workspace, reference: str) -> SavedConcept:
    """A concept file comes before a name, and a name before any other file."""
    path = Path(reference)
    version = store.find(workspace, reference)
    if path.is_file() and (version is None or is_concept_file(path)):
        return file.read(path)
    if version:
        return file.read(version.parquet)
    if re.fullmatch("[0-9a-f]{24}", reference):
        return of_trial(workspace, reference)
    known = listing([str(version) for version in store.listing(workspace)])
    raise InputError(
        f"{reference!r} is no concept file, no concept's name and no trial's ID. "
        + (f"The workspace has: {known}." if known else "Condense a data set to make one.")
    )


def refit(workspace: Workspace, trial_id: str) -> trials.Fitted:
    """Run a recorded trial again, and check that it gives the score and rows that were recorded."""
    recorded, trial = views.trial(workspace, trial_id), trials.Trial.recorded(workspace, trial_id)
    fitted = trials.fit(workspace, trial)
    again: dict[str, Any] = {"retained_ids": None} | trials.measure(trial, fitted)
    score = "rmse" if recorded["accuracy"] is None else "accuracy"
    if not (
        math.isclose(again[score], recorded[score], abs_tol=1e-12)
        and np.array_equal(again["retained_ids"], recorded["retained_ids"])
    ):
        raise InputError(
            f"Run again, trial {trial_id} gives another result than was recorded. It may have "
            "run on another kind of machine, or with other versions of numpy or SciPy."
        )
    return fitted


def of_trial(workspace: Workspace, trial_id: str) -> SavedConcept:
    """A recorded trial's concept, fitted again."""
    recorded = views.trial(workspace, trial_id)
    trial = trials.Trial.recorded(workspace, trial_id)
    if trial.alteration != Alteration():
        raise InputError(
            f"Trial {trial_id} learned from rows with added noise or attributes, so its concept "
            "does not fit the data set. Take a trial without them."
        )
    fitted = refit(workspace, trial_id)
    return SavedConcept.trained_on(
        datasets.find(workspace, recorded["dataset"], trial.dataset_version),
        fitted.learner,
        fitted.train.row_ids,
        trial_id=trial_id,
        accuracy=recorded["accuracy"],
        balanced_accuracy=recorded["balanced_accuracy"],
        **{key: recorded[key] for key in ("rmse", "mae", "r2") if recorded[key] is not None},
    )
