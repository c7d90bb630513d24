"""IB2: store only what would have been misclassified."""

from ibl_core.learners.incremental.base import IncrementalClassifier
from ibl_core.learners.incremental.kernel import Rule


class IB2(IncrementalClassifier):
    """Stores a row when the rows stored so far misclassify it (Aha, Kibler and Albert, 1991).

    >>> IB2(shuffle=False).fit([[1], [2], [8], [9]], ["a", "a", "b", "b"]).sample_indices_
    array([0, 2])
    """

    def _rule(self) -> Rule:
        return Rule()
