"""A user's own estimator or sampler, with the interface that trials need."""

from typing import Any, Self

import numpy as np
import pyarrow as pa
from sklearn.base import is_regressor
from sklearn.neighbors import KNeighborsClassifier

from ibl_core.arrays import Floats, Ints
from ibl_core.concept import Concept, Instances
from ibl_core.encoding import Encoding
from ibl_core.errors import InputError
from ibl_core.learners.base import ConceptLearner, KeepsRows, parameter, with_parameters
from ibl_core.learners.models import (
    ModelClassifier,
    ModelRegressor,
    probabilities_of,
    seeded,
)


def adapted(estimator: Any, as_table: bool, seed: int) -> Any:
    """The estimator as a learner. It gets an encoded matrix or, `as_table`, a polars frame."""
    if isinstance(estimator, ConceptLearner):
        has_seed = "random_state" in estimator.get_params()
        return estimator.set_params(random_state=seed) if has_seed else estimator
    is_sampler = hasattr(estimator, "fit_resample") and not hasattr(estimator, "predict")
    if not (hasattr(estimator, "get_params") and (is_sampler or hasattr(estimator, "predict"))):
        raise InputError("it is no scikit-learn estimator with `predict` or `fit_resample`")
    if is_sampler and as_table:
        raise InputError("a sampler gets the encoded matrix, so `as_table` does not apply")
    kinds = (
        (_Regressor, _TableRegressor)
        if is_regressor(estimator)
        else (_Classifier, _TableClassifier)
    )
    kind = _Sampler if is_sampler else kinds[as_table]
    return kind(estimator=estimator, random_state=seed)


@with_parameters
class _Given:
    estimator: Any = parameter(object, default=None)

    def _estimator(self, for_numbers: bool) -> Any:
        return self.estimator


@with_parameters
class _Classifier(_Given, ModelClassifier):
    def predict_encoded(self, queries: Floats) -> Any:
        """By its own rule, which need not be the highest probability."""
        if self.model_ is None:
            return super().predict_encoded(queries)
        return np.asarray(self.model_.predict(self.encoding_.apply(queries)), np.int64)

    def predict_with_proba(self, X: Any) -> tuple[Any, Floats]:
        return np.searchsorted(self.classes_, self.predict(X)), self.predict_proba(X)


@with_parameters
class _Regressor(_Given, ModelRegressor):
    pass


@with_parameters
class _Sampler(KeepsRows, _Classifier):
    """Scored by 1-NN on what it returns: under our distance, if those are real rows."""

    def _learn(self, concept: Concept, rows: Instances) -> Concept:
        self.encoding_ = Encoding(concept.schema.nominal, rows.values, concept.schema.vectors)
        self.model_ = None
        sampler, matrix = seeded(self.estimator, concept.seed), self.encoding_.apply(rows.values)
        resampled = sampler.fit_resample(matrix, rows.labels)
        concept = concept.having_seen(rows)
        if (kept := getattr(sampler, "sample_indices_", None)) is not None:
            return concept.holding(rows.take(np.unique(kept)))
        self.model_ = KNeighborsClassifier(1).fit(*resampled)
        return concept

    def _probabilities(self, queries: Floats) -> Floats:
        if self.model_ is None:
            return self.concept_.probabilities(queries)
        return super()._probabilities(queries)


class _OnTable:
    """Encodes the labels alone."""

    concept_: Concept
    _fitted: Any

    def own_input(self, given: Any, positions: Ints, matrix: Floats) -> Any:
        return _frame(given.take(positions))

    def _learn(self, concept: Concept, rows: Instances) -> Concept:
        X = _frame(self.__dict__.pop("_table").take(rows.positions))
        self.model_ = self._fitted(X, concept, rows)
        return concept.having_seen(rows)

    def fit(self, X: pa.Table, y: Any, *, shuffle: bool | None = None) -> Self:
        self._table = X
        return super().fit(X, y, shuffle=shuffle)  # type: ignore[misc, no-any-return]

    def predict(self, X: pa.Table) -> Any:
        predicted = np.asarray(self.model_.predict(_frame(X))).ravel()
        return predicted if is_regressor(self) else self.concept_.classes[predicted.astype(int)]


@with_parameters
class _TableClassifier(_OnTable, _Classifier):
    def predict_proba(self, X: pa.Table) -> Floats:
        return probabilities_of(self.model_, _frame(X), len(self.classes_))


@with_parameters
class _TableRegressor(_OnTable, _Regressor):
    pass


def _frame(table: pa.Table) -> Any:
    import polars as pl

    return pl.DataFrame(table)
