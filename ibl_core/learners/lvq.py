"""Learning vector quantisation."""

from numbers import Real

import numpy as np
from sklearn.utils._param_validation import Interval

from ibl_core.arrays import Floats, Ints
from ibl_core.compiled import kernel
from ibl_core.concept import Concept, Instances, members_by_class
from ibl_core.flattening import Flattening, plain_metric
from ibl_core.learners.base import (
    COUNT,
    ConceptClassifier,
    Distance,
    Shuffling,
    parameter,
    with_parameters,
)
from ibl_core.metric import Metric, measure
from ibl_core.threads import blocks


@with_parameters
class LVQ(ConceptClassifier, Distance, Shuffling):
    """Kohonen's LVQ1: each row draws the nearest prototype toward itself if their classes agree,
    and pushes it away if not. The step falls from `learning_rate` to zero over the `epochs`.

    >>> model = LVQ(per_class=1).fit([[0], [2], [10], [12]], list("aabb"))
    >>> model.predict([[4], [8]]).tolist()
    ['a', 'b']
    """

    per_class: int = parameter(COUNT, default=5)
    epochs: int = parameter(COUNT, default=20)
    learning_rate: float = parameter(Interval(Real, 0, 1, closed="right"), default=0.05)

    def _learn(self, concept: Concept, rows: Instances) -> Concept:
        concept, rng = concept.having_seen(rows), np.random.default_rng(concept.seed)
        flattening = Flattening(concept.metric, rows.values)
        vectors = flattening.apply(rows.values)
        starts = [rng.permutation(m)[: self.per_class] for m in members_by_class(rows.labels)]
        first = np.concatenate(starts)
        columns, owner = np.ascontiguousarray(vectors[first].T), rows.labels[first]
        metric, distance = plain_metric(vectors), np.empty(len(first))
        for epoch in range(self.epochs):
            order = rng.permutation(len(rows))
            rates = self.learning_rate * (
                1 - (epoch + np.arange(len(rows)) / len(rows)) / self.epochs
            )
            for part in blocks(len(rows), 8192):  # Lets Ctrl-C in.
                _move(
                    metric, vectors, rows.labels, order[part], rates[part], columns, owner, distance
                )
        return concept.holding(Instances.made_up(flattening.invert(columns.T), owner))


@kernel
def _move(
    metric: Metric,
    vectors: Floats,
    labels: Ints,
    order: Ints,
    rates: Floats,
    columns: Floats,
    owner: Ints,
    distance: Floats,
) -> None:
    for at, row in enumerate(order):
        measure(metric, vectors[row], columns, distance)
        nearest = 0
        for prototype in range(len(distance)):
            if distance[prototype] < distance[nearest]:
                nearest = prototype
        rate = rates[at] if owner[nearest] == labels[row] else -rates[at]
        for column in range(len(columns)):
            was = columns[column, nearest]
            moved = was + rate * (vectors[row, column] - was)
            # Where classes overlap, pushing would otherwise drive a prototype off for ever.
            columns[column, nearest] = min(max(moved, metric.low[column]), metric.high[column])
