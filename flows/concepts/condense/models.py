"""The model that rows are chosen for: finding it, and trying it before anything is stored."""

import secrets
from pathlib import Path
from typing import Any

import numpy as np

from ibl_core import registry
from ibl_core.errors import InputError
from ibl_core.learners.foreign import adapted
from ibl_core.learners.models import MODELS
from ibl_core.selectors.random import stratified_sample

from ....warehouse.datasets.labelled_rows import LabelledRows
from ...experiments import subsets, user_code

MOST_SVM_ROWS = 20_000
_TRIAL_ROWS = 500
_TRIAL_ROWS_PER_CLASS = 10


def named(model: Any, folder: Path | None) -> str:
    """The name under which trials know it. An object is new code at every call."""
    if isinstance(model, str):
        if user_code.is_import(model):
            user_code.load(model, filter(None, [folder]))
            return model
        if model.lower() not in (subsets.ANY, *MODELS):
            raise InputError(
                f"There is no model {model!r}. Choose from any, {', '.join(MODELS)}, or give "
                "MODULE:NAME."
            )
        return model.lower()
    name = f"python:{getattr(model, '__name__', type(model).__name__)}"
    registry.register(name, model, secrets.randbits(48))
    return name


def require_usable(name: str, labelled: LabelledRows) -> bool:
    """Fit a user's model on a few rows: encoded or, failing that, as a table.

    Gives whether it is now registered to take the table, as only this process knows.
    """
    if not registry.is_registered(name):
        return False
    strata = subsets.strata_of(labelled)
    size, rng = min(_TRIAL_ROWS, len(labelled)), np.random.default_rng(0)
    some = labelled.take(stratified_sample(strata, size, rng, _TRIAL_ROWS_PER_CLASS))
    coreset = registry.build(subsets.CORESETS[some.is_numeric], {"model": name})
    try:
        coreset.check_model(some.attributes, some.y)
    except InputError as error:
        try:
            on_table = adapted(registry.estimator(name), True, 0)
            coreset.set_params(model=on_table).check_model(some.attributes, some.y)
        except InputError:
            raise InputError(f"Cannot choose rows for {name}. {error}") from error
        registry.register(name, on_table, registry.entry(name).version + 1)
        return True
    return False


def evaluated(name: str) -> list[str]:
    """The learners that the rows are tried on."""
    return list(MODELS) if name == subsets.ANY else [name]


def on_all_rows(model: str, rows: int) -> dict[str, Any]:
    """Its parameters. An SVM's time grows with the square of the rows, so it gets a sample."""
    is_capped = model == "svm" and rows > MOST_SVM_ROWS
    return {subsets.KEY: "random", "keep": MOST_SVM_ROWS} if is_capped else {}
