"""The report, with the one thing that the views cannot give it: a trial's learner."""

import math
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ibl_core.errors import InputError
from warehouse import report, views
from warehouse.examples import Examples
from warehouse.workspace import Workspace


def write_report(workspace: Workspace, path: Path, selection: report.Selection) -> list[str]:
    """Write the page. Returns what it says that it left out."""
    return report.write(workspace, path, selection, partial(refit, workspace))


def refit(workspace: Workspace, trial_id: str) -> tuple[Any, Examples]:
    """A trial's learner and training rows, if running it again gives what was recorded."""
    from flows import trials  # It loads the learners, which few reports need.

    recorded, trial = views.trial(workspace, trial_id), trials.Trial.recorded(workspace, trial_id)
    fitted = trials.fit(workspace, trial)
    again = trials.measure(trial, fitted)
    score = "rmse" if recorded["accuracy"] is None else "accuracy"
    if not (
        math.isclose(again[score], recorded[score], abs_tol=1e-12)
        and np.array_equal(again.get("retained_ids"), recorded["retained_ids"])  # type: ignore[arg-type]
    ):
        raise InputError(f"Run again, trial {trial_id} gives another result than was recorded.")
    return fitted.learner, fitted.train
