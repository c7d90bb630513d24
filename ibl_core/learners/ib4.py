"""IB4: IB3 with attribute weights that are learned along the way, one set for each class."""

from dataclasses import replace

import numpy as np

from ibl_core.arrays import Floats
from ibl_core.concept import Concept, Instances
from ibl_core.learners.base import ScoringClassifier, SubsetClassifier, with_parameters
from ibl_core.learners.ib3 import RecordTests
from ibl_core.learners.incremental.training import train
from ibl_core.search.index import Index
from ibl_core.state import Declared


@with_parameters
class IB4(RecordTests, ScoringClassifier, SubsetClassifier):
    """Learns each class against the rest, with its own instances and weights (after Aha, 1992).

    A query goes to the class whose nearest member is closest relative to its nearest non-member.

    >>> bits = np.random.default_rng(0).integers(2, size=(300, 6))
    >>> int(IB4().fit(bits, bits[:, 4]).weights_.argmax())
    4
    """

    _state = {
        "class_weights": Declared(("class", "attribute"), low=0),
        "class_rows": Declared(("class", "row"), bool),  # Those that tell a class from the rest.
    }

    @property
    def class_weights_(self) -> Floats:
        """By class and attribute, what the squared difference is multiplied by."""
        return self.concept_.schema.totals(self.concept_.state["class_weights"])

    @property
    def weights_(self) -> Floats:
        """The mean of `class_weights_` over the classes."""
        return self.concept_.weights

    def _learn(self, concept: Concept, rows: Instances) -> Concept:
        rule = self._rule()._replace(learns_weights=True)
        binary = replace(concept, classes=np.arange(2), class_counts=np.zeros(2, np.int64))
        by_age = replace(rows, positions=np.arange(len(rows)))
        weights, retained, stored = [], [], np.zeros(len(rows), bool)
        for label in range(len(concept.classes)):
            membership = (rows.labels == label).astype(np.int64)
            part, _ = train(rule, binary, replace(by_age, labels=membership))
            stored[part.stored.positions] = True
            # A side with no acceptable instance would have no vote at all, so it uses what it has.
            has_vote = np.isin(part.stored.labels, part.predictors.labels)
            retained.append(part.stored.positions[part.retained | ~has_vote])
            weights.append(part.metric.weight)
        kept = np.flatnonzero(stored)
        class_rows = np.array([np.isin(kept, ages) for ages in retained])
        concept = concept.having_seen(rows)
        return replace(
            concept,
            metric=concept.metric._replace(weight=np.mean(weights, axis=0)),
            stored=rows.take(kept),
            retained=np.logical_or.reduce(class_rows),
        ).with_state(class_weights=np.array(weights), class_rows=class_rows)

    def _probabilities(self, queries: Floats) -> Floats:
        scores = np.empty((len(queries), len(self.classes_)))
        queries = self.concept_.scale(queries)
        for label, sides in enumerate(self.concept_.scaled.derived(_sides)):
            outsider, member = (
                np.minimum(side.nearest(queries, 1)[1][:, 0], 1e300) + 1e-9 if side else 1e300
                for side in sides
            )
            scores[:, label] = outsider / (outsider + member) + 1e-300
        shares: Floats = scores / scores.sum(axis=1, keepdims=True)
        return shares


def _sides(concept: Concept) -> list[list[Index | None]]:
    """For each class, a search of its non-members and one of its members."""
    stored, class_rows, sides = concept.stored, concept.state["class_rows"], []
    for label, weight in enumerate(concept.state["class_weights"]):
        metric = concept.metric._replace(weight=weight)
        masks = (class_rows[label] & ((stored.labels == label) == s) for s in (False, True))
        sides.append([Index(stored.values[m], metric) if m.any() else None for m in masks])
    return sides
