"""A self-organising map as a classifier."""

import numpy as np
from minisom import MiniSom

from ibl_core.concept import Concept, Instances
from ibl_core.flattening import Flattening
from ibl_core.learners.base import (
    COUNT,
    ConceptClassifier,
    Distance,
    Shuffling,
    parameter,
    with_parameters,
)
from ibl_core.search.index import Index
from ibl_core.search.voting import commonest_by_group


@with_parameters
class SOM(ConceptClassifier, Distance, Shuffling):
    """Fits a `side` × `side` Kohonen map to `steps` random rows. Each unit then takes the commonest
    class of the rows nearest to it, and units with no rows are left out.

    >>> SOM(side=2).fit([[0], [2], [10], [12]], list("aabb")).predict([[1], [11]]).tolist()
    ['a', 'b']
    """

    side: int = parameter(COUNT, default=8)
    steps: int = parameter(COUNT, default=4000)

    def _learn(self, concept: Concept, rows: Instances) -> Concept:
        concept, rng = concept.having_seen(rows), np.random.default_rng(concept.seed)
        flattening = Flattening(concept.metric, rows.values)
        shown = flattening.apply(rows.values[rng.integers(len(rows), size=self.steps)])
        grid = MiniSom(
            self.side,
            self.side,
            shown.shape[1],
            sigma=self.side / 4,
            decay_function="linear_decay_to_zero",
            random_seed=int(rng.integers(2**32)),
        )
        grid.random_weights_init(shown)
        grid.train(shown, self.steps)
        units = flattening.invert(grid.get_weights().reshape(self.side**2, -1))
        nearest, _ = Index(units, concept.metric).nearest(rows.values, 1)
        used, labels = commonest_by_group(nearest[:, 0], rows.labels)
        return concept.holding(Instances.made_up(units[used], labels))
