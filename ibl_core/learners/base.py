"""What learners share: checking and encoding input, and predicting from a concept."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any, ClassVar, Literal, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import _safe_indexing
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import check_is_fitted

from ibl_core.arrays import Floats, Ints
from ibl_core.batch import blank_schema, encode
from ibl_core.concept import Concept, Instances
from ibl_core.errors import InputError
from ibl_core.labels import Classes, encode_labels, merge_classes
from ibl_core.schema import Schema
from ibl_core.tables import Columns

Missing = Literal["one", "farthest"]
Nominal = Iterable[str | int] | None
RandomState = int | np.random.RandomState | None


class ConceptClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A classifier whose whole state is `concept_`. A subclass writes `_learn`.

    Parameters
    ----------
    missing : {"one", "farthest"}
        The difference between a missing number and a present one: 1, or as much as it could be.
    nominal : list of names or positions, optional
        Columns of numbers that are categories. Text, categorical and boolean columns always are.
    shuffle : bool
        Whether `fit` shuffles the rows. Order matters, and files are often sorted by class.
    random_state : int, RandomState or None
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "missing": [StrOptions({"one", "farthest"})],
        "nominal": ["array-like", set, range, None],
        "shuffle": ["boolean"],
        "random_state": [Interval(Integral, 0, None, closed="left"), np.random.RandomState, None],
    }

    concept_: Concept

    def __init__(
        self,
        *,
        missing: Missing = "one",
        nominal: Nominal = None,
        shuffle: bool = True,
        random_state: RandomState = 0,
    ) -> None:
        self.missing = missing
        self.nominal = nominal
        self.shuffle = shuffle
        self.random_state = random_state

    def _learn(self, concept: Concept, rows: Instances) -> Concept:
        """The concept after learning `rows`, in their order."""
        raise NotImplementedError

    def fit(self, X: Any, y: Any, *, shuffle: bool | None = None) -> Self:
        """Learn from scratch. `shuffle` overrides the parameter of that name for this call."""
        concept, rows = self._read_training(X, y, None)
        order = np.arange(len(rows))
        if self.shuffle if shuffle is None else shuffle:
            stream = np.random.SeedSequence(concept.seed, spawn_key=(0,))
            np.random.default_rng(stream).shuffle(order)
        rows = Instances.new(rows.values.take(order, axis=0), rows.labels.take(order), order)
        self.concept_ = self._learn(concept, rows)
        return self

    @classmethod
    def from_concept(cls, concept: Concept, **params: Any) -> Self:
        """A fitted learner that predicts from `concept` and, if it is incremental, continues it."""
        learner = cls(**params)
        learner._validate_params()
        learner.concept_ = concept
        return learner

    def kneighbors(self, X: Any, n_neighbors: int = 1) -> tuple[Floats, Ints]:
        """Distances to the nearest retained rows, and their positions in the training input."""
        queries = self._read_queries(X)
        nearest, squared = self.concept_.index.nearest(queries, n_neighbors)
        return np.sqrt(squared), self.concept_.predictors.positions[nearest]

    def predict(self, X: Any) -> Classes:
        queries = self._read_queries(X)
        return self.concept_.classes.take(self.concept_.classify(queries))

    def predict_proba(self, X: Any) -> Floats:
        """Each class's share of the vote, in the order of `classes_`."""
        queries = self._read_queries(X)
        return self.concept_.probabilities(queries)

    @property
    def classes_(self) -> Classes:
        return self.concept_.classes

    @property
    def n_features_in_(self) -> int:
        return len(self.concept_.schema)

    @property
    def feature_names_in_(self) -> Classes:
        if not self.concept_.schema.named:
            raise AttributeError("The training columns had no names.")
        return np.array(self.concept_.schema.names, dtype=object)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "concept_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _read_training(
        self, X: Any, y: Any, concept: Concept | None, classes: Any = None
    ) -> tuple[Concept, Instances]:
        """The rows, which may share memory with X, and the concept made ready for them."""
        columns = Columns.of(X)
        if concept is None:
            self._validate_params()
            schema = blank_schema(columns, self.nominal)
            concept = Concept.blank(schema, self.missing == "farthest", self._seed())
        self._check_width(columns, concept.schema)
        values, schema = encode(columns, concept.schema, learning=True)
        if not len(values):
            raise InputError("The table has no rows to learn from.")
        codes, found = encode_labels(y)
        if len(codes) != len(values):
            raise InputError(f"X has {len(values)} rows, but y has {len(codes)} labels.")
        known = merge_classes(concept.classes, found)
        if classes is not None:
            known = merge_classes(known, encode_labels(classes)[1])
        if known is not found:
            codes = np.searchsorted(known, found).take(codes)
        positions = np.arange(concept.rows_seen, concept.rows_seen + len(codes))
        return concept.extended(schema, known), Instances.new(values, codes, positions)

    def _read_queries(self, X: Any) -> Floats:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        columns = Columns.of(X)
        self._check_width(columns, self.concept_.schema)
        return encode(columns, self.concept_.schema, learning=False)[0]

    def _check_width(self, columns: Columns, schema: Schema) -> None:
        if not (schema.named and columns.names) and columns.width != len(schema):
            raise InputError(
                f"X has {columns.width} features, but {type(self).__name__} is expecting "
                f"{len(schema)} features as input."
            )

    def _seed(self) -> int:
        if isinstance(self.random_state, np.random.RandomState):
            return int(self.random_state.randint(2**31))
        if self.random_state is None:
            return int(np.random.default_rng().integers(2**31))
        return int(self.random_state)


class SubsetClassifier(ConceptClassifier):
    """A classifier that keeps some of its training rows as they are."""

    @property
    def sample_indices_(self) -> Ints:
        """Positions in the training input of the rows used to predict, ascending."""
        return np.sort(self.concept_.predictors.positions)

    @property
    def stored_indices_(self) -> Ints:
        """`sample_indices_` and any rows on probation, ascending."""
        return np.sort(self.concept_.stored.positions)

    def fit_resample(self, X: Any, y: Any) -> tuple[Any, Any]:
        """Fit, and return the retained rows of X and y, in their own types and order."""
        kept = self.fit(X, y).sample_indices_
        return _safe_indexing(X, kept), _safe_indexing(y, kept)
