"""The report, with the one thing that the views cannot give it: a trial's learner."""

from functools import partial
from pathlib import Path
from typing import Any

from iblearn import reporting as report
from iblearn.warehouse.datasets.labelled_rows import LabelledRows
from iblearn.warehouse.workspace import Workspace


def write_report(workspace: Workspace, path: Path, selection: report.Selection) -> list[str]:
    """Write the page. Returns what it says that it left out."""
    return report.write(workspace, path, selection, partial(_learner_and_rows, workspace))


def _learner_and_rows(workspace: Workspace, trial_id: str) -> tuple[Any, LabelledRows]:
    from iblearn.flows.concepts.loading import (
        refit,  # It loads the learners, which few reports need.
    )

    fitted = refit(workspace, trial_id)
    return fitted.learner, fitted.train
