"""Large-margin nearest neighbour."""

from dataclasses import replace
from numbers import Real

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from sklearn.utils._param_validation import Interval

from ibl_core.arrays import Flags, Floats, Ints
from ibl_core.concept import Concept, Instances, members_by_class
from ibl_core.flattening import plain_metric
from ibl_core.learners.base import (
    COUNT,
    ConceptClassifier,
    KeepsRows,
    Scaled,
    Shuffling,
    parameter,
    with_parameters,
)
from ibl_core.search.index import Index
from ibl_core.state import Declared
from ibl_core.threads import team

_MOST_ROWS = 5000
_MOST_DIMENSIONS = 64
_IMPOSTORS = 30
_ROUNDS = 5
_STEPS = {"maxiter": 10}


@with_parameters
class LMNN(KeepsRows, ConceptClassifier, Scaled, Shuffling):
    """Learns a linear map that draws each row's `k` nearest of its class in, and pushes other
    classes a margin further out; then `k` rows vote (Weinberger, Blitzer and Saul, 2005).

    `push` is the weight μ of pushing against pulling. The map is fitted on a sample of the rows.

    >>> X = np.random.default_rng(0).random((200, 4))
    >>> int(LMNN().fit(X, X[:, 3] > 0.5).weights_.argmax())
    3
    """

    k: int = parameter(COUNT, default=3, kw_only=False)
    push: float = parameter(Interval(Real, 0, 1, closed="neither"), default=0.5)

    _state = {"projection": Declared(("dimension", "flattened"))}

    @staticmethod
    def _embed(concept: Concept, values: Floats) -> Floats:
        flat = concept.flattening.apply(values)
        # Not by BLAS, under which equal rows can round differently and so cease to tie.
        vectors: Floats = np.einsum("ij,kj->ik", flat, concept.state["projection"])
        return vectors

    @classmethod
    def _check_state(cls, concept: Concept, **lengths: int) -> None:
        super()._check_state(concept, flattened=len(concept.flattening.attribute), **lengths)

    @property
    def weights_(self) -> Floats:
        """The squared distance added by each attribute's whole range, or a change of category."""
        concept = self.concept_
        attribute = concept.flattening.attribute
        squares = np.bincount(attribute, (concept.state["projection"] ** 2).sum(axis=0))
        return concept.schema.totals(squares / np.bincount(attribute) * concept.metric.share)

    def _learn(self, concept: Concept, rows: Instances) -> Concept:
        concept = concept.having_seen(rows).holding(rows)
        rng = np.random.default_rng(concept.seed)
        sample = rows.take(np.sort(rng.permutation(len(rows))[:_MOST_ROWS]))
        with team():  # One BLAS thread, so that the optimiser takes one path on any count.
            projection = self._fit(concept.flattening.apply(sample.values), sample.labels)
        return replace(concept, k=int(self.k)).with_state(projection=projection)

    def _fit(self, vectors: Floats, labels: Ints) -> Floats:
        projection = np.linalg.svd(vectors, full_matrices=False)[2][:_MOST_DIMENSIONS]
        for _ in range(_ROUNDS if len(vectors) > 1 else 0):
            mapped = vectors @ projection.T
            targets, impostors = (
                _targets(mapped, labels, self.k),
                _nearest_others(mapped, _IMPOSTORS)[0],
            )
            problem = vectors, targets, impostors, labels[impostors] != labels[:, None], self.push
            found = minimize(loss, projection.ravel(), problem, "L-BFGS-B", True, options=_STEPS)
            projection = found.x.reshape(projection.shape)
        return np.ascontiguousarray(projection)


def _nearest_others(vectors: Floats, count: int) -> tuple[Ints, Floats]:
    return Index(vectors, plain_metric(vectors)).nearest(vectors, count, np.arange(len(vectors)))


def _targets(vectors: Floats, labels: Ints, k: int) -> Ints:
    """Each row's nearest of its own class. Where there are too few, the row itself fills in."""
    targets = np.repeat(np.arange(len(labels))[:, None], min(k, len(labels)), axis=1)
    for members in members_by_class(labels):
        nearest, _ = _nearest_others(vectors[members], k)
        targets[members, : nearest.shape[1]] = members[nearest]
    return targets


def loss(
    flat: Floats, vectors: Floats, targets: Ints, impostors: Ints, is_other: Flags, push: float
) -> tuple[float, Floats]:
    """The mean loss per row under the map `flat`, and its gradient."""
    count, k = targets.shape
    mapped = vectors @ flat.reshape(-1, vectors.shape[1]).T
    rows = np.broadcast_to(np.arange(count)[:, None], (count, k + impostors.shape[1]))
    partners = np.hstack([targets, impostors])
    counts = np.hstack([targets != rows[:, :k], is_other])
    gaps = mapped[rows[counts]] - mapped[partners[counts]]
    distance = np.zeros(counts.shape)
    distance[counts] = np.einsum("ij,ij->i", gaps, gaps)

    shortfall = 1 + distance[:, :k, None] - distance[:, None, k:]
    violated = (shortfall > 0) & counts[:, :k, None] & counts[:, None, k:]
    value = (1 - push) * distance[:, :k].sum() + push * shortfall.sum(where=violated)
    by_distance = np.hstack([1 - push + push * violated.sum(axis=2), -push * violated.sum(axis=1)])

    pairs = sparse.csr_array(
        (by_distance[counts], (rows[counts], partners[counts])), (count, count)
    )
    pairs = pairs + pairs.T
    by_mapped = pairs.sum(axis=1)[:, None] * mapped - pairs @ mapped
    return value / count, 2 * (by_mapped.T @ vectors).ravel() / count
