"""IB1: nearest neighbour on every training row."""

from ibl_core.concept import Concept, Instances
from ibl_core.learners.incremental.base import IncrementalClassifier
from ibl_core.learners.incremental.kernel import Rule


class IB1(IncrementalClassifier):
    """Stores every row and predicts from the nearest (Aha, Kibler and Albert, 1991).

    >>> IB1().fit([[1.0, "red"], [2.0, "red"], [9.0, "blue"]], ["a", "a", "b"]).predict(
    ...     [[8.0, None]]
    ... ).tolist()
    ['b']
    """

    def _rule(self) -> Rule:
        return Rule(stores_all=True)

    def _learn(self, concept: Concept, rows: Instances) -> Concept:
        # What is stored does not depend on any prediction, so there is nothing to search.
        return concept.having_seen(rows).holding(concept.stored.followed_by(rows))
