"""The models that rows are chosen for, each fitted on some candidates and scored on all."""

import warnings
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import is_classifier, is_regressor
from sklearn.utils import _safe_indexing
from sklearn.utils.class_weight import compute_class_weight

from ibl_core.arrays import Floats, Ints
from ibl_core.concept import Concept, Instances
from ibl_core.errors import InputError
from ibl_core.learners.models import MODELS, Model, built_in, fitted, seeded, weight_keyword
from ibl_core.selectors.coreset.reference import MOST_BOOSTED_CLASSES
from ibl_core.selectors.random import stratified_sample

_MOST_ROWS_FOR_SLOW_MODELS = 3000
_FEWEST_ROWS_TO_BOOST = 80  # Its leaves have 20 rows or more.
_STAND_IN_TREES = 50
_TRIAL_ROWS = 500
_TRIAL_ROWS_PER_CLASS = 10


class ModelError(InputError):
    """The model that the rows are for cannot be used."""


class Scores(NamedTuple):
    values: Floats
    """By row: probabilities or margins for each class, or one predicted number."""
    are_probabilities: bool


@dataclass(frozen=True)
class Student:
    estimator: Any
    X: Any
    y: Any
    columns: int
    """Of its scores: one for each class, or one for a number."""

    @property
    def takes_weights(self) -> bool:
        return weight_keyword(self.estimator) is not None

    @property
    def gives_probabilities(self) -> bool:
        return self.columns > 1 and hasattr(self.estimator, "predict_proba")

    def class_weights(self) -> Floats | None:
        """By class, if the model has been given any."""
        for name, value in self.estimator.get_params().items():
            if name.rpartition("__")[2] == "class_weight" and value is not None:
                how = "balanced" if isinstance(value, str) else value
                return np.asarray(compute_class_weight(how, classes=np.unique(self.y), y=self.y))
        return None

    def scores(self, rows: Ints, weights: Floats | None) -> Scores:
        """For all candidates, after training on `rows`, which have every class."""
        doing = f"be fitted on {len(rows):,} rows"
        try:
            with warnings.catch_warnings(action="ignore"):  # Or each round would repeat them.
                X = _safe_indexing(self.X, rows)
                model = fitted(seeded(self.estimator, 0), X, self.y[rows], weights)
                doing = "give scores"
                return self._scores_of(model)
        except Exception as error:
            cause = str(error).strip().partition("\n")[0]
            name = type(self.estimator).__name__
            raise ModelError(f"{name} cannot {doing}: {type(error).__name__}: {cause}") from error

    def _scores_of(self, model: Any) -> Scores:
        are_probabilities = self.columns > 1 and hasattr(model, "predict_proba")
        if self.columns == 1:
            values = model.predict(self.X)
        elif are_probabilities:
            values = model.predict_proba(self.X)
        elif hasattr(model, "decision_function"):
            values = model.decision_function(self.X)
        else:
            raise TypeError("it has neither predict_proba nor decision_function")
        values = np.asarray(values, float).reshape(len(self.y), -1)
        if (self.columns, values.shape[1]) == (2, 1) and not are_probabilities:
            values = np.c_[-values, values]
        if values.shape[1] != self.columns:
            raise ValueError(f"it gives {values.shape[1]} for each row, and not {self.columns}")
        if not np.isfinite(values).all() or (are_probabilities and values.min() < 0):
            raise ValueError("some are NaN, infinite or impossible")
        return Scores(values, are_probabilities)


def students_for(
    model: Any,
    given: Any,
    matrix: Floats,
    rows: Instances,
    concept: Concept,
    budget: int,
    for_numbers: bool,
) -> list[Student]:
    """`matrix` is `rows` encoded, and `given` is the table in which they have their positions."""
    columns, labels = 1 if for_numbers else len(concept.classes), concept.classes[rows.labels]
    codes = labels if for_numbers else rows.labels
    if model is None or isinstance(model, str):
        named = {model: {}} if model in MODELS else _stand_ins(budget, columns)
        estimators = [built_in(name, for_numbers, **params) for name, params in named.items()]
        return [Student(seeded(each, concept.seed), matrix, codes, columns) for each in estimators]
    if (is_classifier if for_numbers else is_regressor)(_checked(model)):
        kind, target = ("classifier", "numbers") if for_numbers else ("regressor", "classes")
        own = model._estimator(for_numbers) if isinstance(model, Model) else model
        raise ModelError(f"{type(own).__name__} is a {kind}, but the target is {target}.")
    if isinstance(model, Model):
        X = model.own_input(given, rows.positions, matrix)
        ways = [Student(seeded(model._estimator(for_numbers), concept.seed), X, codes, columns)]
    else:
        X = _safe_indexing(given, rows.positions)
        ways = [Student(seeded(model, concept.seed), X, labels, columns)]
        if concept.schema.nominal.any() or np.isnan(rows.values).any():
            ways.append(replace(ways[0], X=matrix))
    return [_first_that_works(ways, np.zeros_like(rows.labels) if for_numbers else rows.labels)]


def _stand_ins(budget: int, classes: int) -> dict[str, dict[str, Any]]:
    """For any model: the built-in ones, but for any that is too slow or has too few rows."""
    boosts = classes <= MOST_BOOSTED_CLASSES and budget >= _FEWEST_ROWS_TO_BOOST
    is_small = budget <= _MOST_ROWS_FOR_SLOW_MODELS
    used = {"boosting": boosts, "svm": is_small, "logistic": True, "forest": is_small or not boosts}
    trees = {"trees": min(budget, _STAND_IN_TREES)}
    return {name: trees if name == "forest" else {} for name in used if used[name]}


def _checked(model: Any) -> Any:
    if isinstance(model, type):
        raise ModelError(f"Give an estimator, as {model.__name__}(), and not its class.")
    if not (hasattr(model, "get_params") and hasattr(model, "__sklearn_tags__")):
        raise ModelError(f"{type(model).__name__} is no scikit-learn estimator.")
    return model


def _first_that_works(ways: list[Student], strata: Ints) -> Student:
    """Tried on a few rows, so that a broken model is refused before the long work."""
    size, failures = min(_TRIAL_ROWS, len(strata)), []
    some = stratified_sample(strata, size, np.random.default_rng(0), _TRIAL_ROWS_PER_CLASS)
    for student in ways:
        try:
            student.scores(some, None)
        except ModelError as error:
            failures.append(error)
        else:
            return student
    if str(failures[0]) == str(failures[-1]):
        raise failures[0]
    raise ModelError(f"{failures[0]} (With X encoded as numbers, {failures[1]})") from failures[0]
