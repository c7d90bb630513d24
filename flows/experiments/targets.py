"""Which learners suit a target: classifiers for classes, and regressors for numbers."""

from collections.abc import Sequence

from ibl_core.errors import InputError
from ibl_core.registry import task_of

from ...warehouse.datasets import Dataset
from ...warehouse.datasets.labelled_rows import LabelledRows
from . import subsets
from .spec import LearnerSpec

_REGRESSORS = ["knn-regressor", "lwr"]
_USUAL = {"classification": ["ib1", "ib2", "ib3"], "regression": _REGRESSORS}


def suited(asked: Sequence[LearnerSpec], labelled: LabelledRows) -> list[str]:
    """Those of the learners that can learn the target, or the usual ones if none is asked for.

    Classes that are all numbers, such as an age in years, suit a regressor too.
    """
    dataset = labelled.source
    if not asked:
        return _USUAL[dataset.task or "classification"]
    tasks = {dataset.task, "regression" if labelled.has_numbers else None}
    if found := [a.name for a in asked if task_for(a, dataset) in tasks]:
        return found
    raise InputError(why_not([learner.name for learner in asked], dataset))


def task_for(learner: LearnerSpec, dataset: Dataset) -> str:
    """What the learner would do with the data set's target."""
    own = subsets.split(learner.name, next(learner.grid()))[0]
    return task_of(learner.name, own, dataset.task)


def why_not(learners: Sequence[str], dataset: Dataset) -> str:
    """What to say of learners that do not suit the data set's target."""
    names = list(dict.fromkeys(learners))
    who = f"{', '.join(names)} {'predicts' if len(names) == 1 else 'predict'}"
    target = f"The target {dataset.target!r} of {dataset.name}"
    if dataset.task == "regression":
        return (
            f"{target} holds measurements, and {who} classes. Run "
            f"{' or '.join(_REGRESSORS)}. If its values are classes, name it with `nominal`."
        )
    return (
        f"{target} holds classes, and {who} numbers. Use a classifier, such as knn or ib3. If its "
        "values are amounts, name it with `numeric`."
    )
