"""The teacher: an ensemble that labels made-up rows, so that few kept rows can learn from many.

Each fold fits every kind of member. Their scores are added with weights that are fitted on the
folds' validation rows, which also calibrates them.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from ibl_core.arrays import Floats, Singles
from ibl_core.selectors.condenser.embedding import Slots
from ibl_core.selectors.condenser.examples import Examples
from ibl_core.selectors.condenser.members import Fold, Scorer, other_kinds, vote
from ibl_core.selectors.condenser.training import Model
from ibl_core.threads import blocks, one_openmp_thread, team

_PARTS = 5
_MOST_FOLDS = 3
_ENOUGH_VALIDATION_ROWS = 6000
_EVENNESS = 2.0
"""The penalty on weights that stray from an even blend."""
_ROWS_AT_ONCE = 1 << 14


class Teacher(NamedTuple):
    model: Model
    """One fold's vote. Rows are chosen in its space, and the final vote starts from it."""
    members: list[list[Scorer]]
    """By fold and kind."""
    blend: Floats
    """By kind."""

    @classmethod
    def fitted(cls, table: Slots, examples: Examples, rng: np.random.Generator) -> "Teacher":
        folds, kinds = _folds(examples, rng), other_kinds(examples)
        votes: dict[int, Model] = {}
        others: list[list[Scorer]] = []

        def fit_vote(at: int) -> None:
            votes[at] = vote(table, examples, folds[at])

        def fit_others() -> None:
            # In one thread, since scikit-learn swaps the process's warning filters as it works.
            with one_openmp_thread():
                others.extend([kind(table, examples, fold) for kind in kinds] for fold in folds)

        with team() as threads:
            jobs: list[Callable[[], None]] = [
                fit_others,
                *(partial(fit_vote, at) for at in range(len(folds))),
            ]
            threads.run(lambda job: job(), jobs)
        members = [[votes[at].predict, *others[at]] for at in range(len(folds))]
        even = cls(votes[0], members, np.full(len(kinds) + 1, 1 / (len(kinds) + 1)))
        return even._replace(blend=even._best_blend(examples, folds))

    def scores(self, slots: Floats) -> Singles:
        """The folds take the rows in turn, which costs less than their mean and trains as well."""
        scores = np.empty((len(slots), len(self.model.prior)), np.float32)
        for fold in range(len(self.members)):
            own = slice(fold, None, len(self.members))
            for part in blocks(len(slots[own]), _ROWS_AT_ONCE):
                scores[own][part] = self._by_kind(fold, slots[own][part]) @ self.blend
        return scores + self.model.prior

    def mean_scores(self, slots: Floats) -> Singles:
        each = self.scores(np.repeat(slots, len(self.members), axis=0))
        means: Singles = each.reshape(len(slots), len(self.members), -1).mean(axis=1)
        return means

    def _by_kind(self, fold: int, slots: Floats) -> Singles:
        by_kind = [member(slots) for member in self.members[fold]]
        return np.stack(by_kind, axis=2) - self.model.prior[:, None]

    def _best_blend(self, examples: Examples, folds: list[Fold]) -> Floats:
        even, prior = self.blend, self.model.prior
        if not len(folds[0].validation):
            return even
        held = examples.take(np.concatenate([fold.validation for fold in folds]))
        by_kind = np.concatenate(
            [self._by_kind(at, examples.slots[fold.validation]) for at, fold in enumerate(folds)]
        )
        # A squared error is a log likelihood only in units of the noise.
        least = min(held.loss(scores + prior) for scores in np.moveaxis(by_kind, 2, 0))
        noise = 2 * least / held.weights.sum() + 1e-6 if held.is_numeric else 1

        def loss(blend: Floats) -> tuple[float, Floats]:
            scores, stray = by_kind @ blend + prior, blend - even
            errors = (held.expected(scores) - held.targets) * held.weights[:, None]
            slope = np.einsum("ij,ijk->k", errors, by_kind) / noise + 2 * _EVENNESS * stray
            return held.loss(scores) / noise + _EVENNESS * float(stray @ stray), slope

        found: Floats = minimize(loss, even, jac=True, bounds=[(0, 3)] * len(even)).x
        return found


def _folds(examples: Examples, rng: np.random.Generator) -> list[Fold]:
    """Stratified. A class's first row is never held out, so that every fold knows every class."""
    labels = examples.labels()
    firsts = np.unique(labels, return_index=True)[1]
    rest = np.delete(np.arange(len(labels)), firsts)
    parts = max(_PARTS, len(rest) // _ENOUGH_VALIDATION_ROWS)
    part = np.empty(len(rest), np.int64)
    part[np.argsort(labels[rest], kind="stable")] = np.arange(len(rest)) % parts
    needed = -(-_ENOUGH_VALIDATION_ROWS // (len(rest) // parts + 1))
    return [
        Fold(np.append(firsts, rest[part != at]), rest[part == at], int(rng.integers(2**31)))
        for at in range(max(min(needed, _MOST_FOLDS, len(rest)), 1))
    ]
