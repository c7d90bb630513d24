"""`iblearn.load`."""

from pathlib import Path
from typing import Any

from iblearn.flows.concepts import loading
from iblearn.flows.job import job
from iblearn.warehouse.concepts.as_text import for_python


def load(name_or_file: str | Path, *, workspace: str | Path | None = None) -> Any:
    """A concept as a fitted scikit-learn estimator, by name, NAME@VERSION, file or trial's ID."""
    with job(workspace) as place:
        return for_python(loading.load(place, name_or_file)).learner
