"""Coresets: the few rows, with weights, on which another kind of model trains best.

It is IB3's idea with that model in place of the nearest neighbour: keep the rows that it gets
wrong, unless they are noise.

    reference.py    a strong model's out-of-fold predictions, and which rows are alike
    objectives.py   how far the model is from those, and what each row would do about it
    students.py     the model that the rows are for, fitted on some of them
    selection.py    the rounds that add rows, and then fit their weights
"""

from collections.abc import Callable
from functools import cache, partial
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import is_regressor
from sklearn.utils._param_validation import HasMethods, StrOptions

from ibl_core.arrays import Floats
from ibl_core.concept import Concept, Instances
from ibl_core.encoding import Encoding
from ibl_core.learners.base import (
    ConceptLearner,
    ConceptRegressor,
    Resamples,
    ScoringClassifier,
    Shuffling,
    parameter,
    with_parameters,
)
from ibl_core.learners.models import MODELS, built_in, fitted, probabilities_of, seeded
from ibl_core.selectors.base import Budgeted
from ibl_core.selectors.coreset.objectives import ForClasses, ForNumbers, Objective
from ibl_core.selectors.coreset.selection import select
from ibl_core.selectors.coreset.students import students_for
from ibl_core.selectors.random import stratified_sample
from ibl_core.state import Declared

_FEWEST_CANDIDATES = 50_000
_CANDIDATES_PER_KEPT_ROW = 4
_FEWEST_CANDIDATES_PER_CLASS = 5


@with_parameters
class _Coreset(Budgeted, Resamples, ConceptLearner, Shuffling):
    model: Any = parameter(
        StrOptions({*MODELS, "any"}), HasMethods("fit"), None, default=None, kw_only=False
    )
    weighted: bool = parameter("boolean", default=True)

    _state: ClassVar = {"sample_weight": Declared(("row",), low=1e-30)}

    def fit(self, X: Any, y: Any, *, shuffle: bool | None = None) -> Self:
        """Choose the rows. `shuffle` overrides the parameter of that name for this call."""
        self._given = X
        try:
            return super().fit(X, y, shuffle=shuffle)
        finally:
            del self._given

    def check_model(self, X: Any, y: Any) -> None:
        """Raise what `fit` would, if `model` cannot be fitted on such rows or gives no scores."""
        concept, rows = self._read_training(X, y, None)
        matrix = Encoding(concept.schema.nominal, rows.values, concept.schema.vectors).apply(
            rows.values
        )
        students_for(self.model, X, matrix, rows, concept, len(rows), is_regressor(self))

    @property
    def sample_weight_(self) -> Floats | None:
        """To train with, in the order of `sample_indices_`. None if the rows need no weights."""
        weights: Floats = self.concept_.state["sample_weight"]
        return None if (weights == 1).all() else weights

    @property
    def predictor(self) -> str:
        """The built-in model that `predict` trains on the rows."""
        return self.model if isinstance(self.model, str) and self.model in MODELS else "forest"

    def _learn(self, concept: Concept, rows: Instances) -> Concept:
        concept, rng = concept.having_seen(rows), np.random.default_rng(concept.seed)
        for_numbers, total = is_regressor(self), len(rows)
        budget = self._budget(total, 1 if for_numbers else len(concept.classes))
        strata = np.zeros(total, np.int64) if for_numbers else rows.labels
        size = max(_FEWEST_CANDIDATES, _CANDIDATES_PER_KEPT_ROW * budget)
        if size < total:
            drawn = stratified_sample(strata, size, rng, _FEWEST_CANDIDATES_PER_CLASS)
            rows, strata = rows.take(drawn), strata[drawn]
        if budget == total or len(concept.classes) == 1:
            kept, weights = stratified_sample(strata, budget, rng), np.ones(budget)
        else:
            matrix = Encoding(concept.schema.nominal, rows.values, concept.schema.vectors).apply(
                rows.values
            )
            students = students_for(
                self.model, self._given, matrix, rows, concept, budget, for_numbers
            )
            objective: Objective = (
                ForNumbers(matrix, concept.classes[rows.labels], rng)
                if for_numbers
                else ForClasses(matrix, rows.labels, students[0].class_weights(), rng)
            )
            # Between no weight and the rows that each stands for, which overfits most models.
            has_weights = self.weighted and students[0].takes_weights
            scale = np.sqrt(total / budget) if has_weights else None
            kept, weights = select(objective, students, budget, scale, rng)
        order = np.argsort(rows.positions[kept])
        return concept.holding(rows.take(kept[order])).with_state(sample_weight=weights[order])

    def _trained(self) -> tuple[Encoding, Any]:
        return self.concept_.derived(_trainer(self.predictor, is_regressor(self)))


@with_parameters
class Coreset(_Coreset, ScoringClassifier):
    """Keeps the rows on which `model` trains best, and weights for them in `sample_weight_`.

    `model` is a scikit-learn classifier or pipeline, or "boosting", "forest", "logistic" or "svm".
    None serves all four. An estimator gets X as it is given or, if it cannot take X's text or
    missing values, encoded. With `weighted=False` the rows are chosen to be used without weights.
    `predict` trains the named model on the rows; for any other `model`, a forest.

    >>> X = np.random.default_rng(0).normal(size=(1000, 2))
    >>> coreset = Coreset(keep=30, model="logistic").fit(X, X[:, 0] > X[:, 1])
    >>> len(coreset.sample_indices_), coreset.predict([[1, 0], [0, 1]]).tolist()
    (30, [True, False])
    """

    def _probabilities(self, queries: Floats) -> Floats:
        if len(self.classes_) == 1 or not len(queries):
            return np.ones((len(queries), len(self.classes_)))
        encoding, model = self._trained()
        return probabilities_of(model, encoding.apply(queries), len(self.classes_))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # 5% of a check's table is a few rows.
        return tags


@with_parameters
class CoresetRegressor(_Coreset, ConceptRegressor):
    """As `Coreset`, for a numeric target. "logistic" stands for ridge regression."""

    def predict_encoded(self, queries: Floats) -> Floats:
        if not len(queries):
            return np.empty(0)
        encoding, model = self._trained()
        return np.asarray(model.predict(encoding.apply(queries)), float)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.regressor_tags.poor_score = True
        return tags


@cache
def _trainer(name: str, for_numbers: bool) -> Callable[[Concept], tuple[Encoding, Any]]:
    """The same function each time, by which a concept knows what it has already derived."""
    return partial(_train, name, for_numbers)


def _train(name: str, for_numbers: bool, concept: Concept) -> tuple[Encoding, Any]:
    rows = concept.stored
    encoding = Encoding(concept.schema.nominal, rows.values, concept.schema.vectors)
    model = seeded(built_in(name, for_numbers), concept.seed)
    y = concept.classes[rows.labels] if for_numbers else rows.labels
    return encoding, fitted(model, encoding.apply(rows.values), y, concept.state["sample_weight"])
