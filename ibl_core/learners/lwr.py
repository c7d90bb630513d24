"""Locally weighted regression."""

from numbers import Real

import numpy as np
from sklearn.utils._param_validation import Interval

from ibl_core.arrays import Floats
from ibl_core.concept import Concept, Instances
from ibl_core.flattening import Flattening
from ibl_core.learners.base import (
    COUNT,
    ConceptRegressor,
    Distance,
    KeepsRows,
    parameter,
    with_parameters,
)
from ibl_core.threads import blocks

_MOST_CELLS = 1 << 22


@with_parameters
class LocallyWeightedRegressor(KeepsRows, ConceptRegressor, Distance):
    """For each query, fits a line to the `k` nearest rows under a Gaussian kernel.

    `ridge` pulls the line's slopes toward those of one line through all the rows, and not toward
    zero, so a linear target is met exactly.

    >>> LocallyWeightedRegressor().fit([[1], [2], [3]], [3, 5, 7]).predict([[10]]).round(9)
    array([21.])
    """

    k: int = parameter(COUNT, default=100, kw_only=False)
    ridge: float = parameter(Interval(Real, 0, None, closed="neither"), default=0.03)

    def _learn(self, concept: Concept, rows: Instances) -> Concept:
        return concept.having_seen(rows).holding(rows)

    def predict_encoded(self, queries: Floats) -> Floats:
        concept, out = self.concept_, np.empty(len(queries))
        flattening, vectors, slopes, residuals = concept.derived(_overall_line)
        k = min(self.k, len(vectors))
        for part in blocks(len(queries), _MOST_CELLS // (k * vectors.shape[1]) + 1):
            rows, distance = concept.nearest(queries[part], k)
            distance = np.minimum(distance, 1e300)
            kernel = np.exp(-2 * distance / np.maximum(distance[:, -1:], 1e-300))
            here = flattening.apply(queries[part])
            correction = self._local_line(here, vectors[rows], residuals[rows], kernel)
            out[part] = here @ slopes + correction
        return out

    def _local_line(self, here: Floats, near: Floats, targets: Floats, kernel: Floats) -> Floats:
        shares = kernel / kernel.sum(axis=1, keepdims=True)
        centre, level = shares[:, None] @ near, (shares * targets).sum(axis=1, keepdims=True)
        root = np.sqrt(kernel)[..., None]
        X, y = root * (near - centre), root * (targets - level)[..., None]
        if X.shape[2] <= X.shape[1]:
            slopes = np.linalg.solve(X.mT @ X + self.ridge * np.eye(X.shape[2]), X.mT @ y)
        else:  # The same slopes, from a system the size of the neighbours and not of the columns.
            slopes = X.mT @ np.linalg.solve(X @ X.mT + self.ridge * np.eye(X.shape[1]), y)
        values: Floats = level[:, 0] + ((here[:, None] - centre) @ slopes)[:, 0, 0]
        return values


def _overall_line(concept: Concept) -> tuple[Flattening, Floats, Floats, Floats]:
    """The flattened rows, the least-squares slopes, and what those leave of each target."""
    metric = concept.metric
    if concept.scaling is not None:
        # Lines are straight in the raw values, so take only the range without outliers.
        ends = concept.scaling.inverse().apply(np.repeat([[0.0], [1.0]], len(metric.low), axis=1))
        low, high = np.where(metric.unmapped, [metric.low, metric.high], ends)
        metric = metric._replace(low=low, high=high).copy()
    flattening = Flattening(metric, concept.stored.values)
    vectors = flattening.apply(concept.stored.values)
    targets = concept.classes[concept.stored.labels]
    slopes = np.linalg.lstsq(vectors, targets - targets.mean(), rcond=1e-9)[0]
    return flattening, vectors, slopes, targets - vectors @ slopes
