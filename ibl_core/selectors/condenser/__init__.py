"""The condenser: a given number of real rows, a distance learned for them, and their scores.

A row's place is a sum of learned vectors (`embedding`). The kept rows nearest to it `vote`, each
with its learned scores. A fit (`distilling`) trains a `teacher`, chooses the rows (`selection`),
and has their vote imitate the teacher (`training`). docs/condenser.md gives the reasons.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, ClassVar, Literal, Self

import numpy as np
from scipy.special import softmax
from sklearn.utils import compute_class_weight
from sklearn.utils._param_validation import StrOptions
from sklearn.utils.validation import _check_sample_weight

from ibl_core.arrays import Floats, Ints, Singles
from ibl_core.concept import Concept, Instances
from ibl_core.errors import InputError
from ibl_core.learners.base import (
    ConceptClassifier,
    ConceptLearner,
    ConceptRegressor,
    Distance,
    Resamples,
    Shuffling,
    parameter,
    with_parameters,
)
from ibl_core.scaling import Scaling
from ibl_core.search.voting import Votes
from ibl_core.selectors.base import Budgeted
from ibl_core.selectors.condenser.distilling import distil
from ibl_core.selectors.condenser.embedding import Lookup, embed
from ibl_core.selectors.condenser.renewal import Start
from ibl_core.selectors.condenser.vote import VOTERS, Vote
from ibl_core.state import Declared
from ibl_core.threads import blocks, one_openmp_thread, team

_ANY = float(np.finfo(float).max)
_LEAST_WEIGHT = 1e-12
"""Beside the greatest, so that none is 0 in single precision."""
_QUERIES_AT_ONCE = 1 << 15
_SPACE = {
    "knots": Declared(("attribute", "knot"), low=-_ANY, high=_ANY),
    "knot_slots": Declared(("attribute", "knot"), low=0),
    "category_slots": Declared(("category",), np.int64, low=0),
    "vectors": Declared(("slot", "dimension"), np.float32, low=-1e9, high=1e9),
}


def _lookup(concept: Concept) -> Lookup:
    return Lookup(*(concept.state[name] for name in Lookup._fields))


@with_parameters
class _Condensing(Budgeted, Resamples, ConceptLearner, Distance, Shuffling):
    """What the classifier and the regressor share."""

    @property
    def weights_(self) -> Floats:
        """Each attribute's share of the squared distance between training rows."""
        return self.concept_.weights

    @property
    def n_voters_(self) -> int:
        return VOTERS if self.concept_.state else 1

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        shuffle: bool | None = None,
        start: Start | None = None,
    ) -> Self:
        """Learn anew, keeping the rows of `start`. A row whose weight is 0 is never kept."""
        return self._fit_with(X, y, shuffle, sample_weight=sample_weight, start=start)

    def voters_encoded(self, queries: Floats) -> Votes:
        rows, squared = self.concept_.nearest(queries, VOTERS)
        return Votes(
            rows, np.sqrt(squared), Vote.of(rows, squared, len(self.concept_.stored)).shares
        )

    @staticmethod
    def _embed(concept: Concept, values: Floats) -> Floats:
        slots = _lookup(concept).slots(concept.schema, values)
        return embed(slots, concept.state["vectors"]).astype(float)

    @classmethod
    def _check_state(cls, concept: Concept, **lengths: int) -> None:
        super()._check_state(concept, **lengths)
        knots, knot_slots, category_slots = _lookup(concept)
        last = max(len(concept.schema), knot_slots.max(), category_slots.max(initial=0))
        if last > len(concept.state["vectors"]) - 1 or not Scaling(knots, knot_slots).is_valid():
            raise ValueError("its knots and categories do not fit its vectors")
        if not concept.retained.all():
            raise ValueError("it has scores for rows that it does not retain")

    def _scores(self, queries: Floats) -> Iterator[tuple[slice, Floats]]:
        """Block by block, the mean of each query's voters' scores."""
        concept = self.concept_
        for part in blocks(len(queries), _QUERIES_AT_ONCE):
            vote = Vote.of(*concept.nearest(queries[part], VOTERS), len(concept.stored))
            yield part, vote.mean(concept.state["scores"])

    @staticmethod
    def _condensed(
        concept: Concept,
        rows: Instances,
        targets: Singles,
        weights: Floats,
        budget: int,
        start: Start | None,
    ) -> Concept:
        """`targets` have a column for each class, or are a vector of standardised numbers."""
        if not weights.all():
            counted = np.flatnonzero(weights)
            rows, targets, weights = rows.take(counted), targets[counted], weights[counted]
        if start:
            if not 0 <= start.renew <= 1:
                raise InputError("The share of `start` to renew must be from 0 to 1.")
            start = start._replace(rows=np.flatnonzero(np.isin(rows.positions, start.rows)))
        rng, columns = np.random.default_rng(concept.seed), targets.reshape(len(rows), -1)
        # With one thread in each library, sums and hence choices are the same on any count.
        with team(), one_openmp_thread():
            found = distil(
                concept.schema, rows.values, columns, weights, targets.ndim == 1, budget, rng, start
            )
        concept = replace(concept, metric=concept.metric._replace(weight=found.importance))
        return concept.holding(rows.take(found.kept)).with_state(
            **found.lookup._asdict(), vectors=found.vectors, scores=found.scores
        )


def _row_weights(sample_weight: Any, rows: Instances) -> Floats:
    """In the order of `rows`, and at most 1."""
    try:
        weights = _check_sample_weight(
            sample_weight, rows.values, dtype=np.float64, ensure_non_negative=True
        )
    except ValueError as error:
        raise InputError(str(error)) from None
    if not weights.any():
        raise InputError("Every sample weight is zero.")
    own = weights[rows.positions]
    return np.where(own > 0, np.maximum(own / own.max(), _LEAST_WEIGHT), 0)


@with_parameters
class Condenser(_Condensing, ConceptClassifier):
    """Keeps `keep` rows, with a distance and class scores under which their vote is accurate.

    Probabilities are calibrated. `class_weight`, as a dict or "balanced", multiplies them.

    >>> X = np.random.default_rng(0).random((400, 5))
    >>> model = Condenser(keep=4).fit(X, X[:, 2] > 0.5)
    >>> len(model.sample_indices_), int(model.weights_.argmax())
    (4, 2)
    """

    class_weight: Literal["balanced"] | Mapping[Any, float] | None = parameter(
        StrOptions({"balanced"}), dict, None, default=None
    )

    _state: ClassVar = _SPACE | {"scores": Declared(("row", "class"))}

    @classmethod
    def from_concept(cls, concept: Concept, **params: Any) -> Self:
        """A concept of version 1 has no state: its nearest row decides, by weighted attributes."""
        if concept.state:
            return super().from_concept(concept, **params)
        learner = cls(**params)
        learner._validate_params()
        learner.concept_ = concept
        return learner

    def predict_encoded(self, queries: Floats) -> Ints:
        if not self.concept_.state:
            return super().predict_encoded(queries)
        winners = np.empty(len(queries), np.int64)
        for part, scores in self._scores(queries):
            winners[part] = softmax(scores, axis=1).argmax(axis=1)
        return winners

    def voters_encoded(self, queries: Floats) -> Votes:
        voting = _Condensing if self.concept_.state else ConceptLearner
        return voting.voters_encoded(self, queries)

    def _probabilities(self, queries: Floats) -> Floats:
        if not self.concept_.state:
            return super()._probabilities(queries)
        probabilities = np.empty((len(queries), len(self.classes_)))
        for part, scores in self._scores(queries):
            probabilities[part] = softmax(scores, axis=1)
        return probabilities

    def _learn(
        self,
        concept: Concept,
        rows: Instances,
        sample_weight: Any = None,
        start: Start | None = None,
    ) -> Concept:
        concept, weights = concept.having_seen(rows), _row_weights(sample_weight, rows)
        shift = np.log(self._class_weights(concept, np.bincount(rows.labels, weights)) + 1e-300)
        targets = (rows.labels[:, None] == np.arange(len(concept.classes))).astype(np.float32)
        budget = self._budget(len(rows), len(concept.classes))
        concept = self._condensed(concept, rows, targets, weights, budget, start)
        # By Bayes' rule, weighting a class in training comes to the same as this shift.
        return concept.with_state(scores=concept.state["scores"] + shift)

    def _class_weights(self, concept: Concept, totals: Any) -> Floats:
        if self.class_weight == "balanced":
            balanced: Floats = totals.max() / np.where(totals > 0, totals, np.inf)
            return balanced
        # The keys in a TOML or concept file can only be text.
        classes = concept.classes
        labels = {str(label): label for label in classes.tolist()}
        given = {labels.get(key, key): weight for key, weight in (self.class_weight or {}).items()}
        weights: Floats = compute_class_weight(given, classes=classes, y=classes)
        if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
            raise InputError("`class_weight` must be finite, not negative, and not all zero.")
        return weights


@with_parameters
class CondenserRegressor(_Condensing, ConceptRegressor):
    """Keeps `keep` rows, and at least two. It predicts a weighted mean of their learned values.

    >>> X = np.random.default_rng(0).random((400, 5))
    >>> model = CondenserRegressor(keep=10).fit(X, 100 * X[:, 2])
    >>> round(float(model.predict([[0.9, 0.9, 0.3, 0.9, 0.9]])[0]), -1)
    30.0
    """

    _state: ClassVar = _SPACE | {"scores": Declared(("row", 1), low=-_ANY, high=_ANY)}

    def predict_encoded(self, queries: Floats) -> Floats:
        predicted = np.empty(len(queries))
        for part, scores in self._scores(queries):
            predicted[part] = scores[:, 0]
        return predicted

    def _learn(
        self,
        concept: Concept,
        rows: Instances,
        sample_weight: Any = None,
        start: Start | None = None,
    ) -> Concept:
        concept, weights = concept.having_seen(rows), _row_weights(sample_weight, rows)
        numbers = np.where(weights > 0, concept.classes[rows.labels], 0)
        unit = np.abs(numbers).max() or 1  # Squares could overflow.
        mean = np.average(numbers / unit, weights=weights)
        centred = numbers / unit - mean
        spread = np.sqrt(np.average(centred**2, weights=weights))
        targets = (centred / (spread or 1) * (weights > 0)).astype(np.float32)
        concept = self._condensed(
            concept, rows, targets, weights, self._budget(len(rows), 2), start
        )
        scores = (concept.state["scores"] * spread + mean) * unit
        return _with_kept_targets_only(concept.with_state(scores=scores))


def _with_kept_targets_only(concept: Concept) -> Concept:
    """The lowest and highest stay too. Each other row is counted with the next target below."""
    staying = np.union1d(concept.stored.labels, [0, len(concept.classes) - 1])
    return replace(
        concept,
        classes=concept.classes[staying],
        class_counts=np.add.reduceat(concept.class_counts, staying),
        stored=replace(concept.stored, labels=np.searchsorted(staying, concept.stored.labels)),
    )
