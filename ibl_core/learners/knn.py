"""k nearest neighbours, for classes and for numbers."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Literal

import numpy as np
from sklearn.utils._param_validation import StrOptions

from ibl_core.arrays import Floats, Ints
from ibl_core.concept import Concept, Instances
from ibl_core.learners.base import (
    COUNT,
    ConceptRegressor,
    Distance,
    KeepsRows,
    ScoringClassifier,
    parameter,
    with_parameters,
)
from ibl_core.search.exhaustive import all_distances
from ibl_core.search.voting import Votes, tallies
from ibl_core.threads import blocks

_POWERS = {"euclidean": 2, "manhattan": 1, "hamming": 0}
_MOST_PAIRS = 1 << 21


@with_parameters
class _Neighbours(KeepsRows, Distance):
    """`k` rows count, or all if it is None; alike, or by the inverse of their distance.

    A tie for the last place goes to the earlier row. `scale=False` keeps the attributes' own units.
    """

    k: int | None = parameter(COUNT, None, default=5, kw_only=False)
    weights: Literal["uniform", "distance"] = parameter(
        StrOptions({"uniform", "distance"}), default="uniform"
    )
    metric: Literal["euclidean", "manhattan", "hamming"] = parameter(
        StrOptions(set(_POWERS)), default="euclidean"
    )
    scale: bool = parameter("boolean", default=True)

    def _scales_robustly(self) -> bool:
        return self.scaling == "robust" and self.scale and self.metric != "hamming"

    def _learn(self, concept: Concept, rows: Instances) -> Concept:
        concept = concept.having_seen(rows).holding(rows)
        metric = concept.metric._replace(power=_POWERS[self.metric])
        return replace(concept, metric=metric if self.scale and metric.power else metric.unscaled())

    @property
    def n_voters_(self) -> int:
        return self.k or len(self.concept_.stored)

    def voters_encoded(self, queries: Floats) -> Votes:
        concept = self.concept_
        rows, squared = concept.nearest(queries, self.k or len(concept.stored))
        return Votes(rows, concept.metric.as_length(squared), self._shares_of(squared))

    def _shares_of(self, squared: Floats) -> Floats:
        votes = np.ones(squared.shape)
        if self.weights == "distance":
            # Relative to the nearest, so that exact matches alone decide where there are any.
            length = self.concept_.metric.as_length(squared)
            least = length.min(axis=1, keepdims=True)
            np.divide(least, length, out=votes, where=length > least)
        shares: Floats = votes / votes.sum(axis=1, keepdims=True)
        return shares

    def _shares(self, queries: Floats) -> Iterator[tuple[slice, Ints, Floats]]:
        """Block by block: the rows that count for each query, and their shares of the vote."""
        concept, queries = self.concept_.scaled, self.concept_.scale(queries)
        stored = len(concept.stored)
        k = min(self.k or stored, stored)
        columns = np.ascontiguousarray(concept.stored.values.T) if k == stored else None
        for part in blocks(len(queries), _MOST_PAIRS // k + 1):
            if columns is None:
                rows, distance = concept.nearest(queries[part], k)
            else:
                distance = all_distances(concept.metric, queries[part], columns)
                rows = np.broadcast_to(np.arange(k), distance.shape)
            yield part, rows, self._shares_of(distance)


@with_parameters
class KNNClassifier(_Neighbours, ScoringClassifier):
    """Lets the k nearest rows vote. A drawn vote goes to the first class, as in scikit-learn.

    >>> KNNClassifier(k=3).fit([[1], [2], [3], [9]], list("abaa")).predict([[2]]).tolist()
    ['a']
    """

    def _probabilities(self, queries: Floats) -> Floats:
        out = np.empty((len(queries), len(self.classes_)))
        for part, rows, shares in self._shares(queries):
            out[part] = tallies(self.concept_.stored.labels[rows], shares, out.shape[1])
        return out


@with_parameters
class KNNRegressor(_Neighbours, ConceptRegressor):
    """Predicts the mean target of the k nearest rows.

    >>> KNNRegressor(k=2).fit([[1], [2], [9]], [10, 20, 90]).predict([[0]])
    array([15.])
    """

    def predict_encoded(self, queries: Floats) -> Floats:
        out, targets = np.empty(len(queries)), self._targets()
        for part, rows, shares in self._shares(queries):
            out[part] = (targets[rows] * shares).sum(axis=1)
        return out
