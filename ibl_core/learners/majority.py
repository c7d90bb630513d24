"""The floor for every comparison."""

from typing import Any

import numpy as np

from ibl_core.arrays import Floats
from ibl_core.concept import Concept, Instances
from ibl_core.learners.base import ConceptRegressor, ScoringClassifier


class Majority(ScoringClassifier):
    """Always predicts the commonest class.

    >>> Majority().fit([[1], [2], [3]], list("abb")).predict([[1]]).tolist()
    ['b']
    """

    def _learn(self, concept: Concept, rows: Instances) -> Concept:
        return concept.having_seen(rows)

    def _probabilities(self, queries: Floats) -> Floats:
        return np.tile(self.concept_.class_counts / self.concept_.rows_seen, (len(queries), 1))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # It does not look at the attributes.
        return tags


class Mean(ConceptRegressor):
    """Always predicts the mean target."""

    def _learn(self, concept: Concept, rows: Instances) -> Concept:
        return concept.having_seen(rows)

    def predict_encoded(self, queries: Floats) -> Floats:
        concept = self.concept_
        return np.full(len(queries), np.average(concept.classes, weights=concept.class_counts))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.regressor_tags.poor_score = True
        return tags
