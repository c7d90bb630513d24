"""ID3, grown a whole level at a time."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import xlogy

from ibl_core.arrays import Floats, Ints
from ibl_core.concept import Concept, Instances
from ibl_core.learners.base import COUNT, ScoringClassifier, parameter, with_parameters

_LEAF = -1


class _Level(NamedTuple):
    branches: Ints
    """Per node, ascending: its parent times `_stride`, plus the value that leads to it."""
    counts: sparse.csr_array
    """Training rows by node and class."""
    attribute: Ints
    """What each node splits on, or `_LEAF`."""


@with_parameters
class ID3(ScoringClassifier):
    """Multiway splits by information gain, with no pruning (Quinlan, 1986).

    Numbers fall into `bins` of about equal count, and missing is a value like any other. A query
    with no branch to follow takes the classes of the node where it stops.

    >>> ID3().fit([["sun"], ["rain"], ["sun"]], ["out", "in", "out"]).predict([["rain"]]).tolist()
    ['in']
    """

    bins: int = parameter(COUNT, default=5)

    @classmethod
    def _check_state(cls, concept: Concept, **lengths: int) -> None:
        raise ValueError("a concept holds no tree")

    def _learn(self, concept: Concept, rows: Instances) -> Concept:
        self._edges = [
            None if is_nominal else _edges(column, self.bins)
            for column, is_nominal in zip(rows.values.T, concept.schema.nominal, strict=True)
        ]
        values, labels = self._symbols(rows.values), rows.labels
        self._stride = int(max(values.max(), self.bins)) + 3
        self.levels_, branch = [], np.zeros(len(rows), np.int64)
        while len(branch):
            branches, node = np.unique(branch, return_inverse=True)
            shape = len(branches), len(concept.classes)
            counts = sparse.csr_array((np.ones(len(node)), (node, labels)), shape)
            attribute = self._best_splits(values, labels, node, counts)
            self.levels_.append(_Level(branches, counts, attribute))
            goes_on, branch = self._descend(values, node, attribute)
            values, labels = values[goes_on], labels[goes_on]
        return concept.having_seen(rows)

    def _probabilities(self, queries: Floats) -> Floats:
        out = np.empty((len(queries), len(self.classes_)))
        values, rows = self._symbols(queries), np.arange(len(queries))
        branch = np.zeros(len(queries), np.int64)
        for level in self.levels_:
            node = np.searchsorted(level.branches, branch).clip(max=len(level.branches) - 1)
            arrives = level.branches[node] == branch
            rows, node = rows[arrives], node[arrives]
            out[rows] = level.counts[node].toarray()
            goes_on, branch = self._descend(values[rows], node, level.attribute)
            rows = rows[goes_on]
        shares: Floats = out / out.sum(axis=1, keepdims=True)
        return shares

    def _symbols(self, rows: Floats) -> Ints:
        """Each cell as a whole number: 0 for missing, 1 for an unseen category, and so on."""
        columns = [
            column if edges is None else np.searchsorted(edges, column)
            for column, edges in zip(rows.T, self._edges, strict=True)
        ]
        return np.where(np.isnan(rows), 0, np.column_stack(columns) + 2).astype(np.int64)

    def _descend(self, values: Ints, node: Ints, attribute: Ints) -> tuple[Ints, Ints]:
        goes_on = np.flatnonzero(attribute[node] != _LEAF)
        node = node[goes_on]
        return goes_on, node * self._stride + values[goes_on, attribute[node]]

    def _best_splits(
        self, values: Ints, labels: Ints, node: Ints, counts: sparse.csr_array
    ) -> Ints:
        nodes, classes = counts.shape
        best, least = np.full(nodes, _LEAF), np.full(nodes, np.inf)
        is_mixed = np.diff(counts.indptr) > 1
        for attribute, column in enumerate(values.T):
            cells, in_cell = np.unique(
                (node * self._stride + column) * classes + labels, return_counts=True
            )
            branches, branch = np.unique(cells // classes, return_inverse=True)
            in_branch = np.bincount(branch, in_cell)
            # Rows times entropy, which is least where the gain is greatest.
            disorder = xlogy(in_branch, in_branch) - np.bincount(branch, xlogy(in_cell, in_cell))
            parent = branches // self._stride
            left = np.bincount(parent, disorder)
            is_better = is_mixed & (np.bincount(parent) > 1) & (left < least - 1e-9)
            best[is_better], least[is_better] = attribute, left[is_better]
        return best


def _edges(column: Floats, bins: int) -> Floats:
    """The highest value of each bin but the last."""
    present = column[~np.isnan(column)]
    distinct = np.unique(present)
    if len(distinct) <= bins:
        return distinct[:-1]
    return np.unique(np.quantile(present, np.arange(1, bins) / bins))
