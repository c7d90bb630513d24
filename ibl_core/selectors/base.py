"""What selectors share."""

from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from sklearn.utils._param_validation import Interval, RealNotInt

from ibl_core.arrays import Ints
from ibl_core.concept import Concept, Instances
from ibl_core.learners.base import Missing, Nominal, RandomState, SubsetClassifier


class Selector(SubsetClassifier):
    """A subclass writes `_select`. Ranges are those of all the training rows."""

    def _select(self, concept: Concept, rows: Instances) -> Concept:
        """`concept`, which has seen the rows, holding some of them."""
        raise NotImplementedError

    def _learn(self, concept: Concept, rows: Instances) -> Concept:
        return self._select(concept.having_seen(rows), rows)


class BudgetedSelector(Selector):
    """A selector that is told how many rows to keep.

    Parameters
    ----------
    keep : float or int
        A share of the rows or, as an int, their number. Every class keeps one whatever this says.
    missing, nominal, shuffle, random_state
        As for `ConceptClassifier`.
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **Selector._parameter_constraints,
        "keep": [
            Interval(RealNotInt, 0, 1, closed="right"),
            Interval(Integral, 1, None, closed="left"),
        ],
    }

    def __init__(
        self,
        keep: float | int = 0.05,
        *,
        missing: Missing = "one",
        nominal: Nominal = None,
        shuffle: bool = True,
        random_state: RandomState = 0,
    ) -> None:
        super().__init__(
            missing=missing, nominal=nominal, shuffle=shuffle, random_state=random_state
        )
        self.keep = keep

    def _budget(self, concept: Concept) -> int:
        rows = concept.rows_seen
        # The margin keeps 0.29 × 100 from rounding down to 28.
        asked = self.keep if isinstance(self.keep, Integral) else self.keep * rows + 1e-6
        return max(min(int(asked), rows), len(concept.classes))


def members_by_class(labels: Ints) -> list[Ints]:
    """The rows of each class that has any, oldest first."""
    order = np.argsort(labels, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(labels[order])) + 1)
