"""Other kinds of model, on an encoded matrix: the usual rivals, and users' own estimators."""

import warnings
from numbers import Integral, Real
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.base import clone, is_regressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils._param_validation import Interval

from ibl_core.arrays import Floats
from ibl_core.concept import Concept, Instances
from ibl_core.encoding import Encoding
from ibl_core.learners.base import (
    COUNT,
    ConceptLearner,
    ConceptRegressor,
    ScoringClassifier,
    Shuffling,
    parameter,
    with_parameters,
)

_POSITIVE = Interval(Real, 0, None, closed="neither")


@with_parameters
class _Model(ConceptLearner, Shuffling):
    """Keeps no rows. A subclass writes `_estimator`."""

    def _estimator(self, for_numbers: bool) -> Any:
        raise NotImplementedError

    def _learn(self, concept: Concept, rows: Instances) -> Concept:
        for_numbers = is_regressor(self)
        self.encoding_ = Encoding(concept.schema.nominal, rows.values)
        self.model_ = None
        if for_numbers or len(concept.classes) > 1:
            model = seeded(self._estimator(for_numbers), concept.seed)
            y = concept.classes[rows.labels] if for_numbers else rows.labels
            self.model_ = fitted(model, self.encoding_.apply(rows.values), y)
        return concept.having_seen(rows)


class ModelClassifier(_Model, ScoringClassifier):
    def _probabilities(self, queries: Floats) -> Floats:
        if self.model_ is None or not len(queries):
            return np.ones((len(queries), len(self.classes_)))
        return probabilities_of(self.model_, self.encoding_.apply(queries), len(self.classes_))


class ModelRegressor(_Model, ConceptRegressor):
    def predict_encoded(self, queries: Floats) -> Floats:
        assert self.model_ is not None
        if not len(queries):
            return np.empty(0)
        return np.asarray(self.model_.predict(self.encoding_.apply(queries)), float).ravel()


def seeded(model: Any, seed: int) -> Any:
    """An unfitted copy, in which each `random_state` that is left to chance has the seed."""
    model = clone(model)
    unset = [k for k, v in model.get_params().items() if k.endswith("random_state") and v is None]
    return model.set_params(**dict.fromkeys(unset, seed % 2**31))


def fitted(model: Any, X: Any, y: Any, **how: Any) -> Any:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        # A small subset has about as many classes as rows, which looks like regression to it.
        warnings.filterwarnings("ignore", "The number of unique classes")
        model.fit(X, y, **how)
    return model


def probabilities_of(model: Any, X: Any, classes: int) -> Floats:
    """Of a model fitted on class codes. Margins go through a softmax, and a bare class gets 1."""
    out = np.zeros((X.shape[0], classes))
    if hasattr(model, "predict_proba"):
        shares = np.asarray(model.predict_proba(X), float)
        out[:, model.classes_] = shares / shares.sum(axis=1, keepdims=True)
    elif hasattr(model, "decision_function"):
        margins = np.asarray(model.decision_function(X), float)
        both = np.c_[-margins, margins] if margins.ndim == 1 else margins
        out[:, model.classes_] = softmax(both, axis=1)
    else:
        out[np.arange(len(out)), np.asarray(model.predict(X), int)] = 1
    return out


@with_parameters
class _Boosting(_Model):
    trees: int = parameter(COUNT, default=100)
    learning_rate: float = parameter(_POSITIVE, default=0.1)
    leaves: int = parameter(Interval(Integral, 2, None, closed="left"), default=31)

    def _estimator(self, for_numbers: bool) -> Any:
        from sklearn import ensemble

        kind = (
            ensemble.HistGradientBoostingRegressor
            if for_numbers
            else ensemble.HistGradientBoostingClassifier
        )
        return kind(
            max_iter=self.trees,
            learning_rate=self.learning_rate,
            max_leaf_nodes=self.leaves,
            early_stopping=False,
        )


@with_parameters
class _Forest(_Model):
    trees: int = parameter(COUNT, default=100)

    def _estimator(self, for_numbers: bool) -> Any:
        from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

        if for_numbers:
            return RandomForestRegressor(self.trees, max_features=0.5)
        return RandomForestClassifier(self.trees)


@with_parameters
class _Linear(_Model):
    C: float = parameter(_POSITIVE, default=1.0)

    def _estimator(self, for_numbers: bool) -> Any:
        from sklearn.linear_model import LogisticRegression, Ridge

        return Ridge(1 / self.C) if for_numbers else LogisticRegression(C=self.C, max_iter=1000)


@with_parameters
class _SVM(_Model):
    C: float = parameter(_POSITIVE, default=1.0)

    def _estimator(self, for_numbers: bool) -> Any:
        from sklearn.compose import TransformedTargetRegressor
        from sklearn.preprocessing import StandardScaler
        from sklearn.svm import SVC, SVR

        if for_numbers:  # Its margin and `C` are in the target's units.
            return TransformedTargetRegressor(SVR(C=self.C), transformer=StandardScaler())
        return SVC(C=self.C)


@with_parameters
class BoostingClassifier(_Boosting, ModelClassifier):
    """scikit-learn's histogram gradient boosting, at the settings that LightGBM has too."""


@with_parameters
class BoostingRegressor(_Boosting, ModelRegressor):
    """As `BoostingClassifier`, for numbers."""


@with_parameters
class ForestClassifier(_Forest, ModelClassifier):
    """scikit-learn's random forest."""


@with_parameters
class ForestRegressor(_Forest, ModelRegressor):
    """As `ForestClassifier`, for numbers. Each split tries half of the columns."""


@with_parameters
class LogisticClassifier(_Linear, ModelClassifier):
    """scikit-learn's logistic regression; for numbers, ridge regression."""


@with_parameters
class LinearRegressor(_Linear, ModelRegressor):
    """scikit-learn's ridge regression, with a penalty of 1 / `C`."""


@with_parameters
class SVMClassifier(_SVM, ModelClassifier):
    """scikit-learn's RBF support vector machine. Its probabilities rank, but are not calibrated."""


@with_parameters
class SVMRegressor(_SVM, ModelRegressor):
    """As `SVMClassifier`, for numbers."""
