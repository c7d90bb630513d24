"""A learner that is trained on only the rows that a selector keeps.

Any learner takes the parameters `selector`, `keep` and `for`. They say which rows it gets, and are
not passed on to it.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ibl_core import registry
from ibl_core.arrays import Floats, Ints
from ibl_core.errors import InputError
from ibl_core.learners.models import MODELS, Model
from ibl_core.selectors.random import RandomSubset, balanced_sample, stratified_sample

from ...warehouse.datasets.labelled_rows import LabelledRows

KEY = "selector"
ANY = "any"
DRAWS = ("random", "balanced")
"""Selectors that need no fit: classes in proportion, or as even as their rows allow."""
CORESETS = ("coreset", "coreset-regressor")

Params = dict[str, Any]


class Selection(NamedTuple):
    positions: Ints
    weights: Floats | None

    @classmethod
    def of(cls, selector: Any) -> "Selection":
        """From a fitted selector."""
        return cls(selector.sample_indices_, getattr(selector, "sample_weight_", None))


def split(learner: str, params: Mapping[str, Any]) -> tuple[Params, Params]:
    """The learner's own parameters, and those of its subset, checked and complete."""
    own = dict(params)
    selectors = [*dict.fromkeys([*DRAWS, *registry.able_to("select")])]
    if own.get(KEY) not in selectors:
        if KEY in own and registry.entry(learner).factory is None:
            raise InputError(f"{learner}: `selector` is one of {', '.join(selectors)}.")
        return own, {}
    subset = {KEY: own.pop(KEY)}
    if subset[KEY] in DRAWS or subset[KEY] in registry.able_to("budget"):
        subset["keep"] = own.pop("keep", RandomSubset.keep)
        registry.build("random", {"keep": subset["keep"]})
    if subset[KEY] in CORESETS:
        is_model = learner in MODELS or registry.is_registered(learner)
        subset["for"] = own.pop("for", learner if is_model else ANY)
        registry.build(*selector_of(subset))
    return own, subset


def selector_of(subset: Params) -> tuple[str, Params]:
    """The learner that selects, and its parameters."""
    params = {"keep": subset["keep"]} if "keep" in subset else {}
    if subset.get("for", ANY) != ANY:
        params["model"] = subset["for"]
    return subset[KEY], params


def strata_of(rows: LabelledRows) -> Ints:
    """Each row's class. Numbers are all one stratum."""
    return np.zeros(len(rows), np.int64) if rows.is_numeric else rows.codes.astype(np.int64)


def drawn(subset: Params, train: LabelledRows, seed: int) -> Selection:
    """By one of `DRAWS`."""
    strata = strata_of(train)
    size = RandomSubset(subset["keep"])._budget(len(train), len(np.unique(strata)))
    draw = balanced_sample if subset[KEY] == "balanced" else stratified_sample
    return Selection(draw(strata, size, np.random.default_rng(seed)), None)


def fit(learner: Any, kept: LabelledRows, weights: Floats | None) -> Any:
    """Only scikit-learn's models and users' own can take the weights."""
    if isinstance(learner, Model):
        return learner.fit_weighted(kept.attributes, kept.y, weights)
    return learner.fit(kept.attributes, kept.y)
