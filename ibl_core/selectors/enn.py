"""The edited nearest neighbour rule."""

import numpy as np

from ibl_core.arrays import Ints
from ibl_core.concept import Concept, Instances
from ibl_core.metric import Metric
from ibl_core.search.index import Index
from ibl_core.search.voting import pluralities
from ibl_core.selectors.base import Selector

NEIGHBOURS = 3


class ENN(Selector):
    """Drops each row that its three nearest other rows misclassify (Wilson, 1972).

    >>> ENN().fit([[1], [2], [3], [4], [5]], ["a", "a", "b", "a", "a"]).sample_indices_
    array([0, 1, 3, 4])
    """

    def _select(self, concept: Concept, rows: Instances) -> Concept:
        return concept.holding(rows.take(edited(concept.metric, rows)))


def edited(metric: Metric, rows: Instances) -> Ints:
    """The rows that their neighbours agree with, or all of them if there is none."""
    everyone = np.arange(len(rows))
    neighbours, _ = Index(rows.values, metric).nearest(rows.values, NEIGHBOURS, own=everyone)
    # Sorted, so that a three-way draw goes to the first class, as it does in imbalanced-learn.
    agreed = pluralities(np.sort(rows.labels[neighbours], axis=1)) == rows.labels
    return everyone[agreed] if agreed.any() else everyone
