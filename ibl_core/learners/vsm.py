"""Variable-kernel similarity metric learning."""

from dataclasses import replace

import numpy as np
from scipy.optimize import minimize

from ibl_core.arrays import Floats, Ints
from ibl_core.compiled import kernel, step
from ibl_core.concept import Concept, Instances
from ibl_core.learners.base import (
    Distance,
    KeepsRows,
    ScoringClassifier,
    Shuffling,
    with_parameters,
)
from ibl_core.metric import Metric, squared_differences
from ibl_core.search.index import Index
from ibl_core.search.voting import tallies
from ibl_core.state import Declared
from ibl_core.threads import team

NEIGHBOURS = 10
_ROUNDS = 10
_PENALTY = 0.25
"""Lowe's penalty of 1, for weights that multiply squared differences and not differences."""
_MOST_VALIDATION_ROWS = 5000
_MOST_TERMS = 10_000_000
_TINY = 1e-12


@with_parameters
class VSM(KeepsRows, ScoringClassifier, Distance, Shuffling):
    """Ten neighbours vote under a Gaussian kernel as wide as the nearer five are far. The weights
    and that width minimise the leave-one-out squared error (after Lowe, 1995).

    >>> X = np.random.default_rng(0).random((200, 4))
    >>> int(VSM().fit(X, X[:, 1] > 0.5).weights_.argmax())
    1
    """

    _state = {"kernel_width": Declared(low=1e-30)}

    @property
    def weights_(self) -> Floats:
        """What each attribute's squared difference is multiplied by."""
        return self.concept_.weights

    def _learn(self, concept: Concept, rows: Instances) -> Concept:
        concept = concept.having_seen(rows).holding(rows)
        if len(rows) == 1:
            return concept.with_state(kernel_width=1.0)
        with team():  # One BLAS thread, so that the optimiser takes one path on any count.
            metric, width = _fit(concept, rows, np.random.default_rng(concept.seed))
        return replace(concept, metric=metric).with_state(kernel_width=width)

    def _probabilities(self, queries: Floats) -> Floats:
        concept = self.concept_
        rows, distances = concept.nearest(queries, NEIGHBOURS)
        shares = self._shares_of(distances)
        return tallies(concept.predictors.labels[rows], shares, len(concept.classes))

    @property
    def n_voters_(self) -> int:
        return NEIGHBOURS

    def _shares_of(self, squared: Floats) -> Floats:
        return _all_shares(squared, self.concept_.state["kernel_width"])


def _fit(concept: Concept, rows: Instances, rng: np.random.Generator) -> tuple[Metric, float]:
    schema, metric, values, labels = concept.schema, concept.metric, rows.values, rows.labels
    # A vector learns one weight, which its numbers share. HVDM's metric does not list vectors.
    share = 1 / np.maximum(schema.lengths, 1)

    def weighted(logs: Floats) -> Metric:
        return metric._replace(weight=schema.repeated(np.exp(logs[:-1])) * share)

    def terms(partners: Ints) -> Floats:
        each = squared_differences(metric, values[validation_rows], values, partners)
        return schema.totals(each * share[:, None, None], axis=0) if schema.vectors else each

    count = min(len(rows), _MOST_VALIDATION_ROWS, _MOST_TERMS // (NEIGHBOURS * values.shape[1]) + 1)
    validation_rows = rng.choice(len(rows), count, replace=False)
    partners = rng.integers(len(rows), size=(count, 4))
    spread = terms(partners).mean(axis=(1, 2))
    # The last entry is the kernel's width. Weights start at equal spread, as z-scores have it.
    logs = start = np.append(-np.log(len(spread) * (spread + 1e-4)), np.log(0.3))
    for _ in range(_ROUNDS):
        index = Index(values, weighted(logs))
        neighbours, _ = index.nearest(values[validation_rows], NEIGHBOURS, own=validation_rows)
        problem = terms(neighbours), labels[neighbours], labels[validation_rows], start
        found = minimize(loss, logs, problem, "CG", True, options={"maxiter": 2}).x
        # The neighbours were found under the old weights, so the error holds only near those.
        logs = logs + np.clip(found - logs, -1, 1)
    return weighted(logs), float(np.exp(logs[-1]))


def loss(
    logs: Floats, differences: Floats, voters: Ints, truth: Ints, start: Floats
) -> tuple[float, Floats]:
    """The mean squared error of the class probabilities plus the penalty, and its gradient."""
    factors = np.exp(np.clip(logs, -50, 50))
    weight, width = factors[:-1], float(factors[-1])
    distance = np.tensordot(weight, differences, 1)
    share = _all_shares(distance, width)
    agrees = voters == truth[:, None]
    own_class_share = np.einsum("ijk,ik->ij", voters[:, :, None] == voters[:, None], share)
    error = len(truth) + (share * (own_class_share - 2 * agrees)).sum()

    by_share = 2 * (own_class_share - agrees)
    by_exponent = share * (by_share - (share * by_share).sum(axis=1, keepdims=True))
    nearer = np.sqrt(distance[:, : (distance.shape[1] + 1) // 2] + _TINY)
    reach = nearer.mean(axis=1, keepdims=True)
    variance = (width * reach) ** 2
    by_log_width = (by_exponent * distance).sum(axis=1, keepdims=True) / variance
    by_distance = -by_exponent / (2 * variance)
    by_distance[:, : nearer.shape[1]] += by_log_width / (2 * nearer.shape[1] * reach * nearer)
    gradient = np.append(weight * np.tensordot(differences, by_distance, 2), by_log_width.sum())

    stray = logs - start
    penalty = _PENALTY * stray @ stray
    return (error + penalty) / len(truth), (gradient + 2 * _PENALTY * stray) / len(truth)


@step
def kernel_shares(distances: Floats, width: float, out: Floats) -> None:
    """Each neighbour's share of the vote, from their squared distances, nearest first."""
    nearer, reach, least = (len(distances) + 1) // 2, 0.0, 1e300
    for rank in range(len(distances)):
        least = min(least, distances[rank])
        reach += np.sqrt(min(distances[rank], 1e300) + _TINY) / nearer if rank < nearer else 0.0
    total = 0.0
    for rank in range(len(distances)):
        out[rank] = np.exp((least - min(distances[rank], 1e300)) / (2 * (width * reach) ** 2))
        total += out[rank]
    for rank in range(len(distances)):
        out[rank] /= total


def _all_shares(distances: Floats, width: float) -> Floats:
    out = np.empty(distances.shape)
    _fill_shares(distances, width, out)
    return out


@kernel
def _fill_shares(distances: Floats, width: float, out: Floats) -> None:
    for row in range(len(distances)):
        kernel_shares(distances[row], width, out[row])
