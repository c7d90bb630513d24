"""The condensed nearest neighbour rule."""

import numpy as np

from ibl_core.concept import Concept, Instances
from ibl_core.learners.incremental.kernel import Rule
from ibl_core.learners.incremental.training import train
from ibl_core.selectors.base import Selector


class CNN(Selector):
    """Repeats IB2's pass until one stores nothing (Hart, 1968). All classes are treated alike.

    >>> CNN(shuffle=False).fit([[0], [1], [9], [6], [5]], list("aabba")).sample_indices_
    array([0, 2, 3, 4])
    """

    def _select(self, concept: Concept, rows: Instances) -> Concept:
        passed, left = concept, rows
        while len(left):
            passed, predicted = train(Rule(), passed, left)
            right = np.flatnonzero(predicted == left.labels)
            if len(right) == len(left):
                break
            left = left.take(right)
        return concept.holding(passed.stored)
