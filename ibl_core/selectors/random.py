"""A stratified random subset: the baseline that every other selector has to beat."""

from typing import Any

import numpy as np

from ibl_core.arrays import Ints
from ibl_core.concept import Concept, Instances, members_by_class
from ibl_core.selectors.base import BudgetedSelector


class RandomSubset(BudgetedSelector):
    """Keeps rows at random, from each class in proportion.

    >>> RandomSubset(keep=5).fit_resample([[x] for x in range(50)], [0] * 40 + [1] * 10)[1]
    [0, 0, 0, 0, 1]
    """

    def _select(self, concept: Concept, rows: Instances) -> Concept:
        rng = np.random.default_rng(concept.seed)
        budget = self._budget(len(rows), len(concept.classes))
        return concept.holding(rows.take(stratified_sample(rows.labels, budget, rng)))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # It does not try to choose well.
        return tags


def stratified_sample(strata: Ints, size: int, rng: np.random.Generator, fewest: int = 1) -> Ints:
    """Rows in ascending order. They are more than `size` if each stratum's `fewest` need that."""
    members = members_by_class(strata)
    counts = np.array([len(own) for own in members])
    return _drawn(
        members, np.maximum(_quotas(counts, size, counts), np.minimum(counts, fewest)), rng
    )


def balanced_sample(strata: Ints, size: int, rng: np.random.Generator) -> Ints:
    """Rows in ascending order: as many of each stratum, as far as it has them."""
    members = members_by_class(strata)
    counts = np.array([len(own) for own in members])
    return _drawn(members, _quotas(counts, size, np.ones_like(counts)), rng)


def _drawn(members: list[Ints], quotas: Ints, rng: np.random.Generator) -> Ints:
    chosen = [rng.choice(*each, replace=False) for each in zip(members, quotas, strict=True)]
    return np.sort(np.concatenate(chosen))


def _quotas(counts: Ints, budget: int, shares: Ints) -> Ints:
    """One row for each class; each further one to the class furthest below its share."""
    owner = np.repeat(np.arange(len(counts)), counts)
    already_has = np.arange(len(owner)) - (np.cumsum(counts) - counts)[owner]
    due = np.where(already_has, (already_has + 0.5) / shares[owner], 0)
    return np.bincount(owner[np.argsort(due, kind="stable")[:budget]], minlength=len(counts))
