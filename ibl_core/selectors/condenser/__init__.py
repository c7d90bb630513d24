"""The budgeted condenser: a given number of real rows, and attribute weights to go with them."""

from dataclasses import replace

import numpy as np

from ibl_core.arrays import Floats, Ints
from ibl_core.concept import Concept, Instances
from ibl_core.metric import Metric, squared_differences
from ibl_core.search.index import Index
from ibl_core.selectors.base import BudgetedSelector
from ibl_core.selectors.centres import central_rows
from ibl_core.selectors.condenser import moves
from ibl_core.selectors.condenser.soft_vote import fit_weights
from ibl_core.threads import team

_HEARD = 16
"""Kept rows that each judge hears."""
_JUDGES_PER_KEPT = 60
_FEWEST_JUDGES = 4000
_WEIGHING_ROWS = 4000
_WEIGHING_TERMS = 10_000_000
_GROWTH = 0.6
_CHURN = (0.3, 0.3, 0.2, 0.2, 0.2, 0.15, 0.1, 0.05)
"""Once the budget is spent: the share of it that each round adds on top, and then removes."""
_BLUR = 0.02
"""As a share of the usual squared distance between neighbours."""


class Condenser(BudgetedSelector):
    """Picks `keep` rows, and learns attribute weights, so that 1-NN on them is accurate.

    It grows the set from each class's most typical row. Every round swaps rows for better ones
    nearby, adds the most useful, and refits the weights, all to raise a soft leave-one-out
    accuracy. Its accuracy depends on the weights, which are in `weights_`.

    >>> X = np.random.default_rng(0).random((400, 5))
    >>> model = Condenser(keep=4).fit(X, X[:, 2] > 0.5)
    >>> len(model.sample_indices_), int(model.weights_.argmax())
    (4, 2)
    """

    @property
    def weights_(self) -> Floats:
        """What each attribute's squared difference is multiplied by."""
        return self.concept_.metric.weight

    def _select(self, concept: Concept, rows: Instances) -> Concept:
        budget = self._budget(concept)
        if len(rows) == 1:
            return concept.holding(rows)
        with team():  # One BLAS thread, so that sums and hence choices are the same on any count.
            search = _Search(concept.metric, rows, np.random.default_rng(concept.seed))
            search.grow(budget)
            search.refine()
            search.pad(budget)
        return replace(concept, metric=search.metric).holding(rows.take(np.sort(search.kept)))


class _Search:
    def __init__(self, metric: Metric, rows: Instances, rng: np.random.Generator) -> None:
        self.rows, self.rng = rows, rng
        self.kept = self._sample(_WEIGHING_ROWS)
        self.start = self._even_weights(metric)
        self.metric = metric._replace(weight=self.start)
        # With no rows chosen yet, the first weights are those that suit 1-NN on a whole sample.
        for _ in range(2):
            distances = self._nearest(self.kept[:: len(self.kept) // 256 + 1], 20)[1]
            self.blur = _BLUR * float(distances.mean()) + 1e-6
            self._reweigh(30, self.kept)
        self.kept = central_rows(self.metric, rows)

    def grow(self, budget: int) -> None:
        rounds = 4 + 2 * np.log(budget / len(self.kept)) / np.log(1 + _GROWTH)
        for _ in range(int(rounds)):
            if len(self.kept) == budget:
                break
            self._swap_and_add(min(budget - len(self.kept), int(_GROWTH * len(self.kept)) + 1))
            self._reweigh(_HEARD, self._sample(_WEIGHING_ROWS))

    def refine(self) -> None:
        size = len(self.kept)
        for churn in _CHURN:
            self._swap_and_add(int(churn * size) + 1)
            hearing = self._hearing()
            offers = moves.swap(hearing, self.metric, self.rng)
            self.kept = moves.remove(hearing, offers, len(self.kept) - size)
            self._reweigh(_HEARD, self._sample(_WEIGHING_ROWS))
        self._swap_and_add(0)

    def pad(self, budget: int) -> None:
        """Where growth found too little to add, fill up with rows that it already gets right."""
        if len(self.kept) < budget:
            values, labels = self.rows.values, self.rows.labels
            spare = self.rng.permutation(np.setdiff1d(self._sample(4 * budget), self.kept))
            index = Index(values[self.kept], self.metric, labels[self.kept])
            right_first = np.argsort(index.classify(values[spare]) != labels[spare], kind="stable")
            self.kept = np.append(self.kept, spare[right_first[: budget - len(self.kept)]])

    def _swap_and_add(self, most: int) -> None:
        hearing = self._hearing()
        offers = moves.swap(hearing, self.metric, self.rng)
        self.kept = moves.add(hearing, self.metric, offers, most)

    def _hearing(self) -> moves.Hearing:
        judges = self._sample(max(_FEWEST_JUDGES, _JUDGES_PER_KEPT * len(self.kept)))
        nearest = self._nearest(judges, _HEARD)
        rows = self.rows
        return moves.Hearing.of(rows.values, rows.labels, self.kept, judges, nearest, self.blur)

    def _reweigh(self, heard: int, judges: Ints) -> None:
        values, labels = self.rows.values, self.rows.labels
        judges = judges[:: len(judges) * heard * values.shape[1] // _WEIGHING_TERMS + 1]
        voters = self.kept[self._nearest(judges, heard)[0]]
        weight = fit_weights(
            squared_differences(self.metric, values[judges], values, voters),
            labels[voters] == labels[judges, None],
            voters != judges[:, None],
            self.metric.weight,
            self.start,
            self.blur,
        )
        self.metric = self.metric._replace(weight=weight)

    def _nearest(self, judges: Ints, count: int) -> tuple[Ints, Floats]:
        values = self.rows.values
        return Index(values[self.kept], self.metric).nearest(values[judges], count)

    def _even_weights(self, metric: Metric) -> Floats:
        """Most of the way from scaling by range to scaling by spread, with a mean distance of 1."""
        partners = self.rng.choice(self.kept, (len(self.kept), 2))
        values = self.rows.values
        spread = squared_differences(metric, values[self.kept], values, partners).mean(axis=(1, 2))
        weight: Floats = (spread + 1e-4) ** -0.75
        return weight / float(weight @ spread + 1e-9)

    def _sample(self, size: int) -> Ints:
        if size >= len(self.rows):
            return np.arange(len(self.rows))
        return np.sort(self.rng.choice(len(self.rows), size, replace=False))
