"""Saved concepts: the Parquet file that holds one, and a workspace's store of named ones.

`save` and `load` need no workspace. They import the learners only when called, since the views
and the reader use this package too.
"""

from pathlib import Path
from typing import Any


def save(learner: Any, path: str | Path, *, target: str | None = None) -> None:
    """Write a fitted learner as a concept file. `target` names the column of labels in it."""
    from . import file, saved

    file.write(saved.SavedConcept.of(learner, target), Path(path))


def load(path: str | Path) -> Any:
    """The fitted learner in a concept file. An incremental one can go on learning."""
    from . import file

    return file.read(Path(path)).learner
