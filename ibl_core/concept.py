"""The concept description: all that a learner has learned, as plain arrays."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from ibl_core.arrays import Flags, Floats, Ints
from ibl_core.data.labels import Classes
from ibl_core.data.schema import Schema
from ibl_core.flattening import Flattening, plain_metric
from ibl_core.metric import TIE, Metric
from ibl_core.robust import Sample, estimate
from ibl_core.scaling import Scaling
from ibl_core.search.index import Index
from ibl_core.search.voting import pluralities, tallies

Derived = TypeVar("Derived")
_GRADING_ROWS = 40
_BLUR = 0.5
_PRIOR = 0.02
_LEAD = 0.1


@dataclass(frozen=True, eq=False)
class Instances:
    """Stored rows, oldest first."""

    values: Floats
    """Raw values, as in a batch."""
    labels: Ints
    """Codes into the concept's classes."""
    positions: Ints
    """Where each row stood in the training input, counting on across batches."""
    hits: Ints
    attempts: Ints

    @classmethod
    def new(cls, values: Floats, labels: Ints, positions: Ints) -> "Instances":
        """Rows that have no record yet."""
        return cls(values, labels, positions, *np.zeros((2, len(labels)), np.int64))

    @classmethod
    def made_up(cls, values: Floats, labels: Ints) -> "Instances":
        """Prototypes, which stood nowhere in the training input."""
        return cls.new(values, labels, np.full(len(labels), -1))

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, rows: Ints) -> "Instances":
        return Instances(*(column.take(rows, axis=0) for column in vars(self).values()))

    def followed_by(self, later: "Instances") -> "Instances":
        pairs = zip(vars(self).values(), vars(later).values(), strict=True)
        return Instances(*(np.concatenate(pair) for pair in pairs)) if len(self) else later


@dataclass(frozen=True, eq=False)
class Concept:
    """Learning never changes a concept: it returns a new one."""

    schema: Schema
    classes: Classes
    """Sorted. For a regressor they are the target's distinct values."""
    class_counts: Ints
    """Training rows seen of each class, stored or not."""
    metric: Metric
    stored: Instances
    retained: Flags
    """Which stored rows are used to predict."""
    seed: int = 0
    """Of the random stream that continued training draws from."""
    k: int = 1
    """How many neighbours vote. Above 1, a drawn vote goes to the nearest one's class."""
    state: Mapping[str, Any] = field(default_factory=dict)
    """The learner's own arrays and scalars, as it declares them in `_state`."""
    embed: "Callable[[Concept, Floats], Floats] | None" = None
    """The learner's `_embed`. With one, distances are Euclidean between the vectors it gives."""
    scaling: Scaling | None = None
    """Maps the numbers before they are measured or embedded. With none, their ranges scale them."""
    sample: Sample | None = None
    """What an incremental learner estimates `scaling` from."""

    @classmethod
    def blank(cls, schema: Schema, farthest: bool, seed: int) -> "Concept":
        none = np.empty(0, np.int64)
        stored = Instances.new(np.empty((0, len(schema))), none, none)
        metric = Metric.blank(schema.nominal, farthest, schema.lengths)
        return cls(schema, np.empty(0), none, metric, stored, np.empty(0, bool), seed)

    @property
    def rows_seen(self) -> int:
        return int(self.class_counts.sum())

    @property
    def weights(self) -> Floats:
        """The metric's, for each of the schema's `columns`."""
        return self.schema.totals(self.metric.weight)

    def extended(self, schema: Schema, classes: Classes) -> "Concept":
        """The same concept under a schema and classes that have grown."""
        concept = self if len(schema) == len(self.schema) else self._with_room_for(schema)
        if schema is not self.schema:
            metric = concept.metric._replace(nominal=schema.nominal, length=schema.lengths)
            concept = replace(concept, schema=schema, metric=metric)
        if classes is not self.classes:
            recode = np.searchsorted(classes, self.classes.astype(classes.dtype))
            counts = np.zeros(len(classes), np.int64)
            counts[recode] = self.class_counts
            stored = replace(concept.stored, labels=recode[self.stored.labels])
            concept = replace(concept, classes=classes, class_counts=counts, stored=stored)
        return concept

    def _with_room_for(self, schema: Schema) -> "Concept":
        """A column that has had no value proves to be a vector, so its gaps are repeated."""
        pairs = list(zip(self.schema.columns, schema.columns, strict=True))
        copies = self.schema.repeated(np.array([new.width // old.width for old, new in pairs]))
        old = np.repeat(np.arange(len(copies)), copies.astype(np.int64))
        metric, scaling, sample = self.metric, self.scaling, self.sample
        arrays = metric.low[old], metric.high[old], (metric.weight / copies)[old], schema.lengths
        metric = Metric.of(schema.nominal, *arrays, metric.farthest, metric.power, metric.fixed)
        return replace(
            self,
            metric=metric,
            stored=replace(self.stored, values=self.stored.values.take(old, axis=1)),
            scaling=scaling and scaling.take(old).leaving(metric.unmapped),
            sample=sample and Sample(sample.columns[old], sample.checkpoint.take(old)),
        )

    def having_seen(self, rows: Instances) -> "Concept":
        """The concept with `rows` counted and within its ranges, but not stored."""
        counts = self.class_counts + np.bincount(rows.labels, minlength=len(self.classes))
        seen = replace(self, class_counts=counts, metric=self.metric.widened(rows.values))
        if self.sample is None:
            return seen
        sample = self.sample.extended(rows.values, self.rows_seen, self.metric)
        return replace(seen, sample=sample, scaling=estimate(sample.columns, seen.metric))

    def scale(self, values: Floats) -> Floats:
        """Encoded rows in the units of `scaled`."""
        return values if self.scaling is None else self.scaling.apply(values)

    @property
    def scaled(self) -> "Concept":
        """The same concept with its `scaling` already applied to the stored rows."""
        return self if self.scaling is None else self.derived(_scaled)

    def holding(self, stored: Instances) -> "Concept":
        """The concept with just these rows, all retained."""
        return replace(self, stored=stored, retained=np.ones(len(stored), bool))

    def with_state(self, **state: Any) -> "Concept":
        return replace(self, state={**self.state, **state})

    @cached_property
    def predictors(self) -> Instances:
        """The retained rows."""
        everything = self.retained.all()
        return self.stored if everything else self.stored.take(np.flatnonzero(self.retained))

    @cached_property
    def index(self) -> Index:
        """The search over `predictors`."""
        if self.scaling is not None:
            return self.scaled.index
        rows = self._placed(self.predictors.values)
        metric = self.metric if self.embed is None else plain_metric(rows)
        return Index(rows, metric, self.predictors.labels)

    @cached_property
    def flattening(self) -> Flattening:
        return Flattening(self.metric, self.predictors.values)

    def derived(self, derive: Callable[["Concept"], Derived]) -> Derived:
        """`derive(self)`, worked out once. Like `index`, it is never saved or pickled."""
        known: dict[object, Derived] = self.__dict__.setdefault("_derived", {})
        if derive not in known:
            known[derive] = derive(self)
        return known[derive]

    def nearest(self, queries: Floats, k: int) -> tuple[Ints, Floats]:
        """The k nearest `predictors`, and their squared distances."""
        return self.index.nearest(self._placed(queries), k)

    def classify(self, queries: Floats) -> Ints:
        if self.k == 1:
            return self.index.classify(self._placed(queries))
        return pluralities(self._voters(queries))

    def probabilities(self, queries: Floats) -> Floats:
        """Shares of the vote. Where they tie, the winner's is one rounding step higher."""
        if self.k == 1:
            return self._graded(queries)
        voters = self._voters(queries)
        winners, shares = (
            pluralities(voters),
            tallies(voters, 1 / voters.shape[1], len(self.classes)),
        )
        tied = np.flatnonzero(shares.argmax(axis=1) != winners)
        shares[tied, winners[tied]] = np.nextafter(shares[tied, winners[tied]], 1)
        return shares

    def _graded(self, queries: Floats) -> Floats:
        """Scores from the similarity of the nearest rows, in which the nearest one's class leads.

        docs/algorithms.md has the rule.
        """
        rows, squared = self.nearest(queries, _GRADING_ROWS)
        squared, labels = np.minimum(squared, 1e300), self.predictors.labels[rows]
        winners = labels[:, 0].copy()
        if rows.shape[1] > 1:
            tied = np.flatnonzero(squared[:, 1] <= squared[:, 0] * TIE**2)
            winners[tied] = self.classify(queries[tied]) if len(tied) else 0
        similarity = 1 / (squared + _BLUR * squared[:, -1:] + 1e-300)
        similarity /= similarity.sum(axis=1, keepdims=True)
        shares = tallies(labels, similarity * (1 - _PRIOR), len(self.classes))
        shares += _PRIOR * self.class_counts / self.rows_seen
        own = np.arange(len(queries)), winners
        behind = shares.max(axis=1) - shares[own]
        shares[own] += behind / (1 - _LEAD * behind) + 1e-9
        graded: Floats = shares / shares.sum(axis=1, keepdims=True)
        return graded

    def _voters(self, queries: Floats) -> Ints:
        return self.predictors.labels[self.nearest(queries, self.k)[0]]

    def _placed(self, values: Floats) -> Floats:
        values = self.scale(values)
        return values if self.embed is None else self.embed(self.scaled, values)

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}


def _scaled(concept: Concept) -> Concept:
    stored = replace(concept.stored, values=concept.scale(concept.stored.values))
    metric = concept.metric.for_scaled_values()
    return replace(concept, metric=metric, stored=stored, scaling=None, sample=None)


def members_by_class(labels: Ints) -> list[Ints]:
    """The rows of each class that has any, oldest first."""
    order = np.argsort(labels, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(labels[order])) + 1)
