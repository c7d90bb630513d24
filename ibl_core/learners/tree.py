"""A pruned decision tree, from the `c50py` package."""

import warnings
from numbers import Real

import numpy as np
from c50py import C5Classifier
from sklearn.utils._param_validation import Interval

from ibl_core.arrays import Floats
from ibl_core.concept import Concept, Instances
from ibl_core.learners.base import COUNT, ScoringClassifier, parameter, with_parameters


@with_parameters
class PrunedTree(ScoringClassifier):
    """A C5.0-style tree: gain-ratio splits and pessimistic pruning. It is not Quinlan's own code.

    A lower `confidence` prunes more. A split leaves at least `min_rows` on each side.

    >>> PrunedTree().fit([[x] for x in range(20)], [0] * 10 + [1] * 10).predict([[3], [15]])
    array([0, 1])
    """

    confidence: float = parameter(Interval(Real, 0, 1, closed="neither"), default=0.25)
    min_rows: int = parameter(COUNT, default=2)

    @classmethod
    def _check_state(cls, concept: Concept, **lengths: int) -> None:
        raise ValueError("a concept holds no tree")

    def _learn(self, concept: Concept, rows: Instances) -> Concept:
        self.tree_ = C5Classifier(
            cf=self.confidence,
            min_samples_leaf=self.min_rows,
            categorical_features=np.flatnonzero(concept.schema.nominal).tolist(),
            infer_categorical=False,
        )
        with warnings.catch_warnings():  # The labels have been checked, however many there are.
            warnings.filterwarnings("ignore", "The number of unique classes", UserWarning)
            self.tree_.fit(rows.values, rows.labels)
        return concept.having_seen(rows)

    def _probabilities(self, queries: Floats) -> Floats:
        if not len(queries):
            return np.empty((0, len(self.classes_)))
        return np.asarray(self.tree_.predict_proba(queries), float)
