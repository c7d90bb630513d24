"""Learners that can go on from where they stopped."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, Self

import numpy as np

from ibl_core.arrays import Ints
from ibl_core.concept import Concept, Instances
from ibl_core.data.labels import Classes
from ibl_core.data.schema import Schema
from ibl_core.errors import InputError
from ibl_core.learners.base import SubsetClassifier
from ibl_core.learners.incremental.kernel import Rule
from ibl_core.learners.incremental.training import train
from ibl_core.robust import Sample


class IncrementalClassifier(SubsetClassifier):
    """One pass over the rows, under a `Rule`. How they are cut into batches makes no difference."""

    def _rule(self) -> Rule:
        raise NotImplementedError

    def _learn(self, concept: Concept, rows: Instances) -> Concept:
        return self._train(concept, rows)[0]

    def _learn_raw(self, concept: Concept, rows: Instances, **given: Any) -> Concept:
        return self._learn(concept, rows)  # `train` applies the scaling, which changes.

    def _blank(self, schema: Schema) -> Concept:
        sample = Sample.blank(len(schema)) if self._scales_robustly() else None
        return replace(super()._blank(schema), sample=sample)

    @classmethod
    def _check_state(cls, concept: Concept, **lengths: int) -> None:
        if (concept.scaling is None) != (concept.sample is None):
            raise ValueError("it lacks its scaling, or the sample behind that")
        super()._check_state(concept, **lengths)

    def _train(self, concept: Concept, rows: Instances) -> tuple[Concept, Ints]:
        learned, predicted = train(self._rule(), concept, rows)
        earlier = self._once_stored(concept) if concept.rows_seen else rows.positions[:0]
        self._admitted = np.concatenate([earlier, rows.positions[predicted != rows.labels]])
        return learned, predicted

    def _read_further(self, *given: Any) -> tuple[Concept, Instances]:
        if self._uses_hvdm() or self._hvdm:
            raise InputError("HVDM is learned from all the rows at once, so only `fit` takes it.")
        return self._read_training(*given)

    def _once_stored(self, concept: Concept) -> Ints:
        return getattr(self, "_admitted", concept.stored.positions)

    @property
    def dropped_indices_(self) -> Ints:
        """Positions of the rows that were stored and then dropped for a poor record, ascending.

        A concept file does not hold them, so a loaded learner lists only those dropped since.
        """
        if not self._rule().keeps_records:
            raise AttributeError(f"{type(self).__name__} never drops a row.")
        return np.setdiff1d(self._once_stored(self.concept_), self.concept_.stored.positions)

    def partial_fit(self, X: Any, y: Any, classes: Any = None) -> Self:
        """Learn more rows, in their order. New classes and categories may come at any time."""
        concept, rows = self._read_further(X, y, getattr(self, "concept_", None), classes)
        self.concept_ = self._learn(concept, replace(rows, values=rows.values.copy()))
        return self

    def fit_streamed(self, rows: int, read: Callable[[Ints], Iterable[tuple[Any, Any]]]) -> Self:
        """As `fit`, for a table of `rows` rows that need never be in memory at once.

        `read` is given the positions of all the rows, and yields (X, y) batches in that order.
        """
        self._validate_params()
        concept, seed = None, self._seed()
        order = self._order(rows, seed)
        for X, y in read(order):
            concept, batch = self._read_further(X, y, concept)
            batch = Instances.new(batch.values.copy(), batch.labels, order[batch.positions])
            concept = self._learn(replace(concept, seed=seed), batch)
        if concept is None or concept.rows_seen != rows:
            raise InputError(f"`read` must yield all {rows} rows, and at least one.")
        self._check_target(concept.classes, concept.class_counts)
        self.concept_ = concept
        return self

    def predict_then_fit(self, X: Any, y: Any) -> Classes:
        """As `partial_fit`, returning the class that each row was given just before it was learned.

        The result holds objects: the first row of all has nothing to go by, and gets None.
        """
        concept, rows = self._read_further(X, y, getattr(self, "concept_", None))
        self.concept_, predicted = self._train(concept, rows)
        return np.array([*self.classes_.tolist(), None], dtype=object)[predicted]
