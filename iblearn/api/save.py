"""`iblearn.save`."""

import os
from pathlib import Path
from typing import Any

from iblearn.flows.concepts import loading
from iblearn.flows.job import job
from iblearn.warehouse.concepts.saved import SavedConcept


def save(
    estimator: Any,
    name_or_file: str | Path,
    *,
    target: str | None = None,
    workspace: str | Path | None = None,
) -> str:
    """Store a fitted estimator of `ibl_core` under a name, or write it as a Parquet file.

    A `Path`, or text with a slash or an ending of letters, is a file. `target` names the column of
    labels. Returns what `load` takes to give this very concept.
    """
    saved, path = SavedConcept.of(estimator, target), Path(name_or_file)
    with job(workspace) as place:
        if isinstance(name_or_file, Path) or os.sep in name_or_file or path.suffix[1:].isalpha():
            loading.save(place, saved, out=path.expanduser())
            return str(path.expanduser())
        return str(loading.save(place, saved, name=name_or_file))
