"""What learners share: checking and encoding input, and predicting from a concept."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any, ClassVar, Literal, Self, TypeVar, cast, dataclass_transform

import numpy as np
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, is_regressor
from sklearn.utils import _safe_indexing
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import check_is_fitted

from ibl_core.arrays import Floats, Ints
from ibl_core.concept import Concept, Instances
from ibl_core.data.batch import blank_schema, encode
from ibl_core.data.labels import (
    Classes,
    encode_labels,
    encode_measurements,
    merge_classes,
    require_classes,
)
from ibl_core.data.schema import Schema
from ibl_core.data.tables import Columns
from ibl_core.errors import InputError
from ibl_core.hvdm import HVDM
from ibl_core.metric import TIE
from ibl_core.robust import estimate, sorted_columns
from ibl_core.search.voting import Votes
from ibl_core.state import Declared, require_declared
from ibl_core.threads import blocks

Learner = TypeVar("Learner", bound=type)

COUNT = Interval(Integral, 1, None, closed="left")
_MOST_SCORES = 1 << 23
_MOST_TIED = 10
"""`voters` lists so many rows where the nearest decides, since those that tie with it vote too."""


def parameter(*allowed: Any, default: Any, kw_only: bool = True) -> Any:
    """A learner's parameter, with scikit-learn's constraints on its value."""
    return field(default=default, kw_only=kw_only, metadata={"allowed": list(allowed)})


@dataclass_transform(kw_only_default=True, field_specifiers=(parameter, field))
def with_parameters(learner: Learner) -> Learner:
    """Write `__init__` and the constraints from the class's parameters and its bases'."""
    made: Any = dataclass(learner, repr=False, eq=False)
    fields = made.__dataclass_fields__.items()
    made._parameter_constraints = {n: f.metadata["allowed"] for n, f in fields if f.metadata}
    return learner


def shuffled_order(rows: int, seed: int) -> Ints:
    """From a stream of its own, apart from the one that the learner draws from."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(0,))).permutation(rows)


@with_parameters
class Scaled:
    """`scaling` puts numbers on one scale: so that outliers and skew do no harm, or by range."""

    scaling: Literal["robust", "range"] = parameter(
        StrOptions({"robust", "range"}), default="robust"
    )


@with_parameters
class Distance(Scaled):
    """`missing` is how far a missing number is from a present one: 1, or as far as could be.

    With `distance="hvdm"`, categories are near if they predict alike, and those two do not apply.
    """

    missing: Literal["one", "farthest"] = parameter(StrOptions({"one", "farthest"}), default="one")
    distance: Literal["overlap", "hvdm"] = parameter(
        StrOptions({"overlap", "hvdm"}), default="overlap"
    )


@with_parameters
class Shuffling:
    """Order matters, and files are often sorted by class, so `fit` shuffles unless told not to."""

    shuffle: bool = parameter("boolean", default=True)
    random_state: int | np.random.RandomState | None = parameter(
        Interval(Integral, 0, None, closed="left"), np.random.RandomState, None, default=0
    )


@with_parameters
class ConceptLearner(BaseEstimator):  # type: ignore[misc]
    """A learner that keeps what it has learned in `concept_`. A subclass writes `_learn`.

    `nominal` names or numbers the columns of numbers that are categories. Text, categorical and
    boolean columns always are.
    """

    nominal: Iterable[str | int] | None = parameter("array-like", set, range, None, default=None)
    concept_: Concept = field(init=False)

    _hvdm = cast(HVDM | None, None)  # Not a field, which `__init__` would set.
    _state: ClassVar[Mapping[str, Declared]] = {}
    """What it keeps in `concept_.state`."""
    _embed: ClassVar[Any] = None
    """If it has a space of its own: a static method from (concept, encoded rows) to vectors."""

    @staticmethod
    def _encode_target(y: Any) -> tuple[Ints, Classes]:
        return encode_labels(y)

    @staticmethod
    def _check_target(classes: Classes, counts: Ints) -> None:
        require_classes(classes, counts)

    def _learn(self, concept: Concept, rows: Instances) -> Concept:
        """The concept after learning `rows`, in their order.

        Under robust scaling it is given scaled rows, and what it stores is made raw afterwards.
        """
        raise NotImplementedError

    def _uses_hvdm(self) -> bool:
        uses = isinstance(self, Distance) and self.distance == "hvdm"
        if uses and is_regressor(self):
            raise InputError("HVDM needs classes, by which it compares categories.")
        return uses

    @property
    def _input_schema(self) -> Schema:
        return self._hvdm.schema if self._hvdm else self.concept_.schema

    def _scales_robustly(self) -> bool:
        return isinstance(self, Scaled) and self.scaling == "robust"

    def _learn_raw(self, concept: Concept, rows: Instances, **given: Any) -> Concept:
        """`_learn`, from raw rows to a concept of raw rows."""
        if not self._scales_robustly():
            return self._learn(concept, rows, **given)
        ranges = concept.metric.widened(rows.values)
        scaling = estimate(sorted_columns(rows.values, ranges.unmapped), ranges)
        learned = self._learn(
            replace(concept, metric=concept.metric.for_scaled_values()),
            replace(rows, values=scaling.apply(rows.values)),
            **given,
        )
        stored = learned.stored
        if (stored.positions >= 0).all():
            place = np.empty(len(rows), np.int64)
            place[rows.positions] = np.arange(len(rows))
            values = rows.values.take(place[stored.positions], axis=0)
        else:
            values = np.clip(scaling.inverse().apply(stored.values), ranges.low, ranges.high)
            values[:, ranges.low > ranges.high] = np.nan
        metric = ranges._replace(weight=learned.metric.weight, power=learned.metric.power)
        stored = replace(stored, values=values)
        return replace(learned, metric=metric, stored=stored, scaling=scaling)

    def fit(self, X: Any, y: Any, *, shuffle: bool | None = None) -> Self:
        """Learn from scratch. `shuffle` overrides the parameter of that name for this call."""
        return self._fit_with(X, y, shuffle)

    def _fit_with(self, X: Any, y: Any, shuffle: bool | None, **given: Any) -> Self:
        """`given` goes to `_learn`, for a learner whose `fit` takes more."""
        concept, rows = self._read_training(X, y, None)
        self._check_target(concept.classes, np.bincount(rows.labels))
        order = self._order(len(rows), concept.seed, shuffle)
        rows = Instances.new(rows.values.take(order, axis=0), rows.labels.take(order), order)
        hvdm = None
        learn: Any = self._learn_raw
        if self._uses_hvdm():
            hvdm, learn = (
                HVDM(concept.schema, rows.values, rows.labels, concept.classes),
                self._learn,
            )
            blank = Concept.blank(hvdm.expanded, False, concept.seed)
            concept = replace(blank.extended(blank.schema, concept.classes), metric=hvdm.metric)
            rows = replace(rows, values=hvdm.apply(rows.values))
        self.concept_ = replace(learn(concept, rows, **given), embed=type(self)._embed)
        self._hvdm = hvdm
        return self

    @classmethod
    def from_concept(cls, concept: Concept, **params: Any) -> Self:
        """A fitted learner that predicts from `concept` and, if it is incremental, continues it."""
        learner = cls(**params)
        learner._validate_params()
        cls._check_state(concept)
        learner.concept_ = replace(concept, embed=cls._embed)
        return learner

    @classmethod
    def _check_state(cls, concept: Concept, **lengths: int) -> None:
        """Raise a ValueError if the state could lead compiled code astray.

        A subclass may add checks, and pass on the `lengths` of axes that it names itself.
        """
        lengths |= {
            "attribute": len(concept.schema),
            "class": len(concept.classes),
            "row": len(concept.stored),
            "category": int(concept.schema.category_starts[-1]),
        }
        require_declared(concept.state, cls._state, lengths)

    def kneighbors(self, X: Any, n_neighbors: int = 1) -> tuple[Floats, Ints]:
        """Distances to the nearest retained rows, and their positions in the training input."""
        queries = self._read_queries(X)
        nearest, distance = self.concept_.nearest(queries, n_neighbors)
        return self.concept_.metric.as_length(distance), self.concept_.predictors.positions[nearest]

    @property
    def n_voters_(self) -> int:
        """How many of the nearest rows have a say, ties apart."""
        return self.concept_.k

    def voters(self, X: Any) -> Votes:
        """The retained rows behind each prediction, and their shares of the vote."""
        return self.voters_encoded(self._read_queries(X))

    def voters_encoded(self, queries: Floats) -> Votes:
        """As `voters`, for encoded rows. Shares are NaN unless a subclass knows them."""
        rows, squared = self.concept_.nearest(queries, max(self.concept_.k, _MOST_TIED))
        return Votes(rows, self.concept_.metric.as_length(squared), self._shares_of(squared))

    def _shares_of(self, squared: Floats) -> Floats:
        """Of the nearest rows, which are at these squared distances."""
        return np.full(squared.shape, np.nan)

    @property
    def n_features_in_(self) -> int:
        return len(self._input_schema.columns)

    @property
    def feature_names_in_(self) -> Classes:
        if not self._input_schema.named:
            raise AttributeError("The training columns had no names.")
        return np.array(self._input_schema.names, dtype=object)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "concept_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    def _read_training(
        self, X: Any, y: Any, concept: Concept | None, classes: Any = None
    ) -> tuple[Concept, Instances]:
        """The rows, which may share memory with X, and the concept made ready for them."""
        columns = Columns.of(X)
        if concept is None:
            self._validate_params()
            concept = self._blank(blank_schema(columns, self.nominal))
        self._check_width(columns, concept.schema)
        values, schema = encode(columns, concept.schema, learning=True)
        if not len(values):
            raise InputError("The table has no rows to learn from.")
        codes, found = self._encode_target(y)
        if len(codes) != len(values):
            raise InputError(f"X has {len(values)} rows, but y has {len(codes)} labels.")
        known = merge_classes(concept.classes, found)
        if classes is not None:
            known = merge_classes(known, encode_labels(classes)[1])
        if known is not found:
            codes = np.searchsorted(known, found).take(codes)
        positions = np.arange(concept.rows_seen, concept.rows_seen + len(codes))
        return concept.extended(schema, known), Instances.new(values, codes, positions)

    def _blank(self, schema: Schema) -> Concept:
        return Concept.blank(schema, getattr(self, "missing", "") == "farthest", self._seed())

    def _read_queries(self, X: Any) -> Floats:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        columns = Columns.of(X)
        self._check_width(columns, self._input_schema)
        queries = encode(columns, self._input_schema, learning=False)[0]
        return self._hvdm.apply(queries) if self._hvdm else queries

    def _check_width(self, columns: Columns, schema: Schema) -> None:
        if not (schema.named and columns.names) and columns.width != len(schema.columns):
            raise InputError(
                f"X has {columns.width} features, but {type(self).__name__} is expecting "
                f"{len(schema.columns)} features as input."
            )

    def _order(self, rows: int, seed: int, shuffle: bool | None = None) -> Ints:
        shuffles = getattr(self, "shuffle", False) if shuffle is None else shuffle
        return shuffled_order(rows, seed) if shuffles else np.arange(rows)

    def _seed(self) -> int:
        state = getattr(self, "random_state", 0)
        if isinstance(state, np.random.RandomState):
            return int(state.randint(2**31))
        return int(np.random.default_rng().integers(2**31) if state is None else state)


class ConceptClassifier(ClassifierMixin, ConceptLearner):  # type: ignore[misc]
    """Predicts by the concept's own vote."""

    def predict(self, X: Any) -> Classes:
        queries = self._read_queries(X)
        return self.concept_.classes.take(self.predict_encoded(queries))

    def predict_encoded(self, queries: Floats) -> Ints:
        """Positions in `classes_`, for rows that are encoded under the concept's schema."""
        return self.concept_.classify(queries)

    def predict_proba(self, X: Any) -> Floats:
        """Each class's share of the vote, in the order of `classes_`."""
        return self._probabilities(self._read_queries(X))

    def predict_with_proba(self, X: Any) -> tuple[Ints, Floats]:
        """Positions in `classes_` and probabilities, for the cost of one search."""
        probabilities = self.predict_proba(X)
        return probabilities.argmax(axis=1), probabilities

    @property
    def classes_(self) -> Classes:
        return self.concept_.classes

    def _probabilities(self, queries: Floats) -> Floats:
        return self.concept_.probabilities(queries)

    def _shares_of(self, squared: Floats) -> Floats:
        votes = np.broadcast_to(np.arange(squared.shape[1]) < self.concept_.k, squared.shape)
        if self.concept_.k == 1:
            votes = squared <= squared.min(axis=1, keepdims=True) * TIE
        shares: Floats = votes / votes.sum(axis=1, keepdims=True)
        return shares


class ScoringClassifier(ConceptClassifier):
    """Predicts the class to which a subclass's `_probabilities` gives the most."""

    def _shares_of(self, squared: Floats) -> Floats:
        return ConceptLearner._shares_of(self, squared)

    def predict_encoded(self, queries: Floats) -> Ints:
        winners = np.empty(len(queries), np.int64)
        for part in blocks(len(queries), _MOST_SCORES // len(self.classes_) + 1):
            winners[part] = self._probabilities(queries[part]).argmax(axis=1)
        return winners


class ConceptRegressor(RegressorMixin, ConceptLearner):  # type: ignore[misc]
    """Stores every row. A subclass writes `predict_encoded`."""

    @staticmethod
    def _encode_target(y: Any) -> tuple[Ints, Classes]:
        return encode_measurements(y)

    @staticmethod
    def _check_target(classes: Classes, counts: Ints) -> None:
        """Any numbers will do."""

    def predict(self, X: Any) -> Floats:
        return self.predict_encoded(self._read_queries(X))

    def predict_encoded(self, queries: Floats) -> Floats:
        """As `predict`, for rows that are encoded under the concept's schema."""
        raise NotImplementedError

    def _targets(self) -> Floats:
        return self.concept_.classes[self.concept_.stored.labels]


class KeepsRows:
    """For a learner whose concept holds training rows as they are."""

    concept_: Concept

    @property
    def sample_indices_(self) -> Ints:
        """Positions in the training input of the rows used to predict, ascending."""
        return np.sort(self.concept_.predictors.positions)

    @property
    def stored_indices_(self) -> Ints:
        """`sample_indices_` and any rows on probation, ascending."""
        return np.sort(self.concept_.stored.positions)


class Resamples(KeepsRows):
    """For a learner that chooses which training rows to keep."""

    def fit_resample(self: Any, X: Any, y: Any) -> tuple[Any, Any]:
        """Fit, and return the retained rows of X and y, in their own types and order."""
        kept = self.fit(X, y).sample_indices_
        return _safe_indexing(X.tocsr() if issparse(X) else X, kept), _safe_indexing(y, kept)


@with_parameters
class SubsetClassifier(Resamples, ConceptClassifier, Distance, Shuffling):
    """A classifier that chooses which training rows to keep."""
