"""Other kinds of model, on an encoded matrix: the usual rivals, and users' own estimators."""

import warnings
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from scipy.special import softmax
from sklearn.base import clone, is_regressor
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import Pipeline
from sklearn.utils._param_validation import Interval
from sklearn.utils.validation import has_fit_parameter

from ibl_core.arrays import Floats, Ints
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
class Model(ConceptLearner, Shuffling):
    """Keeps no rows. A subclass writes `_estimator`."""

    def _estimator(self, for_numbers: bool) -> Any:
        raise NotImplementedError

    def fit_weighted(self, X: Any, y: Any, weights: Floats | None) -> Self:
        """`fit`, with a weight for each row if the estimator takes any."""
        self._weights = weights
        try:
            return self.fit(X, y)
        finally:
            del self._weights

    def own_input(self, given: Any, positions: Ints, matrix: Floats) -> Any:
        """What its estimator takes for these rows of the `given` table, which `matrix` encodes."""
        return matrix

    def _fitted(self, X: Any, concept: Concept, rows: Instances) -> Any:
        for_numbers, weights = is_regressor(self), getattr(self, "_weights", None)
        model = seeded(self._estimator(for_numbers), concept.seed)
        y = concept.classes[rows.labels] if for_numbers else rows.labels
        return fitted(model, X, y, None if weights is None else weights[rows.positions])

    def _learn(self, concept: Concept, rows: Instances) -> Concept:
        self.encoding_ = Encoding(concept.schema.nominal, rows.values, concept.schema.vectors)
        self.model_ = None
        if is_regressor(self) or len(concept.classes) > 1:
            self.model_ = self._fitted(self.encoding_.apply(rows.values), concept, rows)
        return concept.having_seen(rows)


class ModelClassifier(Model, ScoringClassifier):
    def _probabilities(self, queries: Floats) -> Floats:
        if self.model_ is None or not len(queries):
            return np.ones((len(queries), len(self.classes_)))
        return probabilities_of(self.model_, self.encoding_.apply(queries), len(self.classes_))


class ModelRegressor(Model, ConceptRegressor):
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


def weight_keyword(model: Any) -> str | None:
    """The keyword under which its `fit` takes the rows' weights, if it does."""
    if isinstance(model, Pipeline):
        name, last = model.steps[-1]
        # A sampler among the steps would leave the weights with other rows than they belong to.
        resamples = any(hasattr(step, "fit_resample") for _, step in model.steps)
        inner = None if resamples else weight_keyword(last)
        return inner and f"{name}__{inner}"
    if isinstance(model, TransformedTargetRegressor):
        return weight_keyword(model.regressor)
    return "sample_weight" if has_fit_parameter(model, "sample_weight") else None


def is_slow_with_weights(model: Any) -> bool:
    """scikit-learn's boosting finds each weighted bin edge apart, which takes most of its time."""
    return isinstance(model, HistGradientBoostingClassifier | HistGradientBoostingRegressor)


def _coarsened(X: Floats, bins: int) -> Floats:
    """Each column rounded to the nearest of so many of its quantiles, which then are its bins."""
    X = X.copy()
    for column in X.T:
        present = ~np.isnan(column)
        if len(np.unique(values := column[present])) > bins:
            levels = np.unique(np.quantile(values, np.linspace(0, 1, bins), method="nearest"))
            column[present] = levels[np.searchsorted(levels[:-1] / 2 + levels[1:] / 2, values)]
    return X


def fitted(model: Any, X: Any, y: Any, weights: Floats | None = None) -> Any:
    """A model that takes no weights is fitted without them."""
    keyword = None if weights is None or (weights == 1).all() else weight_keyword(model)
    how = {keyword: weights} if keyword else {}
    if how and is_slow_with_weights(model) and isinstance(X, np.ndarray) and X.dtype.kind == "f":
        X = _coarsened(X, model.max_bins)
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
class _Boosting(Model):
    trees: int = parameter(COUNT, default=100)
    learning_rate: float = parameter(_POSITIVE, default=0.1)
    leaves: int = parameter(Interval(Integral, 2, None, closed="left"), default=31)

    def _estimator(self, for_numbers: bool) -> Any:
        kind = HistGradientBoostingRegressor if for_numbers else HistGradientBoostingClassifier
        return kind(
            max_iter=self.trees,
            learning_rate=self.learning_rate,
            max_leaf_nodes=self.leaves,
            # Without it, the first leaves of rare classes overshoot, and the fit diverges.
            l2_regularization=0 if for_numbers else 0.1,
            early_stopping=False,
        )


@with_parameters
class _Forest(Model):
    trees: int = parameter(COUNT, default=100)

    def _estimator(self, for_numbers: bool) -> Any:
        if for_numbers:
            return RandomForestRegressor(self.trees, max_features=0.5)
        return RandomForestClassifier(self.trees)


@with_parameters
class _Linear(Model):
    C: float = parameter(_POSITIVE, default=1.0)

    def _estimator(self, for_numbers: bool) -> Any:
        from sklearn.linear_model import LogisticRegression, Ridge

        return Ridge(1 / self.C) if for_numbers else LogisticRegression(C=self.C, max_iter=1000)


@with_parameters
class _SVM(Model):
    C: float = parameter(_POSITIVE, default=1.0)

    def _estimator(self, for_numbers: bool) -> Any:
        from sklearn.preprocessing import StandardScaler
        from sklearn.svm import SVC, SVR

        if for_numbers:  # Its margin and `C` are in the target's units.
            return TransformedTargetRegressor(SVR(C=self.C), transformer=StandardScaler())
        return SVC(C=self.C)


@with_parameters
class BoostingClassifier(_Boosting, ModelClassifier):
    """scikit-learn's histogram gradient boosting, at LightGBM's settings and a small penalty."""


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


MODELS: dict[str, type[Model]] = {
    "boosting": _Boosting,
    "forest": _Forest,
    "logistic": _Linear,
    "svm": _SVM,
}


def built_in(name: str, for_numbers: bool, **params: Any) -> Any:
    """The scikit-learn estimator behind one of `MODELS`."""
    return MODELS[name](**params)._estimator(for_numbers)
