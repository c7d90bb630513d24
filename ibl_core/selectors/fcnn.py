"""The fast condensed nearest neighbour rule."""

import numpy as np

from ibl_core.arrays import Ints
from ibl_core.concept import Concept, Instances
from ibl_core.metric import TIE
from ibl_core.search.index import Index
from ibl_core.search.points import find_points
from ibl_core.search.ties import tied_order
from ibl_core.search.voting import commonest_by_group
from ibl_core.selectors.base import Selector
from ibl_core.selectors.centres import central_rows


class FCNN(Selector):
    """Starts from each class's centre. In each round, every kept row adds the nearest of the
    misclassified rows in its Voronoi cell, until there is none (Angiulli, 2005).

    >>> FCNN().fit([[1], [2], [3], [7], [8], [9]], list("aaabbb")).sample_indices_
    array([1, 4])
    """

    def _select(self, concept: Concept, rows: Instances) -> Concept:
        rows = rows.take(_undisputed(rows))
        metric, values, labels = concept.metric, rows.values, rows.labels
        kept, added = np.empty(0, np.int64), central_rows(metric, rows)
        cell, distance = np.zeros(len(rows), np.int64), np.full(len(rows), np.inf)
        is_wrong = np.zeros(len(rows), bool)
        while len(added):
            kept = np.concatenate([kept, added])
            found = Index(values[added], metric).nearest(values, 1)
            nearest, to_added = found[0][:, 0], found[1][:, 0]
            moved = to_added * TIE < distance
            touched = to_added <= distance * TIE
            cell[moved], distance[moved] = added[nearest[moved]], to_added[moved]
            index = Index(values[kept], metric, labels[kept])
            is_wrong[touched] = index.classify(values[touched]) != labels[touched]
            is_wrong[kept] = False
            wrong = np.flatnonzero(is_wrong)
            wrong = wrong[tied_order(distance[wrong])]
            added = wrong[np.unique(cell[wrong], return_index=True)[1]]
        return concept.holding(rows.take(kept))


def _undisputed(rows: Instances) -> Ints:
    """One of each set of equal rows, of its commonest class. The rest could never all be right."""
    point = find_points(rows.values).of_row
    eligible = np.flatnonzero(rows.labels == commonest_by_group(point, rows.labels)[1][point])
    return np.sort(eligible[np.unique(point[eligible], return_index=True)[1]])
