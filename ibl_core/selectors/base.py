"""What selectors share."""

from numbers import Integral

from sklearn.utils._param_validation import Interval, RealNotInt

from ibl_core.concept import Concept, Instances
from ibl_core.learners.base import COUNT, SubsetClassifier, parameter, with_parameters

_SHARE = Interval(RealNotInt, 0, 1, closed="right")


class Selector(SubsetClassifier):
    """A subclass writes `_select`. Ranges are those of all the training rows."""

    def _select(self, concept: Concept, rows: Instances) -> Concept:
        """`concept`, which has seen the rows, holding some of them."""
        raise NotImplementedError

    def _learn(self, concept: Concept, rows: Instances) -> Concept:
        return self._select(concept.having_seen(rows), rows)


@with_parameters
class Budgeted:
    """`keep` is a share of the rows or, as an int, their number. Every class keeps at least one."""

    keep: float | int = parameter(_SHARE, COUNT, default=0.05, kw_only=False)

    def _budget(self, rows: int, fewest: int) -> int:
        # The margin keeps 0.29 × 100 from rounding down to 28.
        asked = self.keep if isinstance(self.keep, Integral) else self.keep * rows + 1e-6
        return min(max(int(asked), fewest), rows)


@with_parameters
class BudgetedSelector(Budgeted, Selector):
    """A selector that is told how many rows to keep."""
