"""What is learned from all the candidates: each one's out-of-fold prediction, and its like."""

import warnings
from typing import Any

import numpy as np
from scipy.optimize import nnls
from scipy.sparse import csr_array
from sklearn import ensemble
from sklearn.linear_model import LogisticRegression, Ridge

from ibl_core.arrays import Floats, Ints
from ibl_core.learners.models import fitted, probabilities_of, seeded
from ibl_core.selectors.random import stratified_sample

MOST_BOOSTED_CLASSES = 10
"""Boosting grows a tree for each class, and with many it is no better than a forest."""
_FEWEST_BOOSTED_ROWS = 500
_FOLDS = 3
_MANY_ROWS = 60_000
_MOST_LINEAR_ROWS = 20_000
_ROWS_PER_TREE = 10_000
_LEAF_TREES = 30
_LEAF_ROWS = 8


def out_of_fold(matrix: Floats, y: Any, targets: Floats, rng: np.random.Generator) -> Floats:
    """A blend of boosting, a forest and a linear model, none of which has seen the row.

    `targets` is y as a matrix: one column of numbers, or a column of 0 and 1 for each class.
    """
    columns, is_large = targets.shape[1], len(y) > _MANY_ROWS
    boosting = {
        "max_iter": 80 if is_large else 50,
        "max_leaf_nodes": 63 if is_large else 31,
        "learning_rate": 0.15,
        "l2_regularization": 1,
        "max_bins": 127,
        "early_stopping": False,
    }
    if columns == 1:
        models = {Ridge(): _MOST_LINEAR_ROWS}
        booster = ensemble.HistGradientBoostingRegressor
    else:
        models = {LogisticRegression(max_iter=50): _MOST_LINEAR_ROWS}
        booster = ensemble.HistGradientBoostingClassifier
    if columns <= MOST_BOOSTED_CLASSES and len(y) >= _FEWEST_BOOSTED_ROWS:
        models[booster(**boosting)] = len(y)
    members = [_out_of_bag(matrix, y, columns, rng)]
    members += [_folded(model, most, matrix, y, targets, rng) for model, most in models.items()]
    stacked = np.stack(members, axis=2)
    some = rng.permutation(len(y))[: _MANY_ROWS * 10 // columns]
    # An even part, since the least-squares blend of a small table is itself noisy.
    blend = nnls(stacked[some].reshape(-1, len(members)), targets[some].ravel())[0] + 0.05
    blended: Floats = stacked @ (blend / blend.sum())
    return blended


def _out_of_bag(matrix: Floats, y: Any, columns: int, rng: np.random.Generator) -> Floats:
    trees = 20 if len(y) > _MANY_ROWS and columns <= MOST_BOOSTED_CLASSES else 50
    shared = {"max_samples": min(len(y), _ROWS_PER_TREE), "oob_score": True}
    if columns == 1:
        forest = ensemble.RandomForestRegressor(
            trees, max_features=0.33, min_samples_leaf=3, **shared
        )
    else:
        forest = ensemble.RandomForestClassifier(trees, min_samples_leaf=2, **shared)
    with warnings.catch_warnings(action="ignore"):  # Of very few rows, one may be in every tree.
        forest = seeded(forest, _seed(rng)).fit(matrix, y)
    found = forest.oob_prediction_[:, None] if columns == 1 else forest.oob_decision_function_
    return np.asarray(np.nan_to_num(found))


def _folded(
    model: Any, most_rows: int, matrix: Floats, y: Any, targets: Floats, rng: np.random.Generator
) -> Floats:
    columns, out = targets.shape[1], np.empty_like(targets)
    folds = 2 if len(y) > _MANY_ROWS else min(_FOLDS, len(y))
    order = rng.permutation(len(y))
    order = order[np.argsort(y[order], kind="stable")]
    for fold in range(folds):
        held = order[fold::folds]
        train = rng.permutation(np.setdiff1d(order, held))[:most_rows]
        if (y[train] == y[train[0]]).all():
            out[held] = targets[train[0]]
            continue
        fit = fitted(seeded(model, _seed(rng)), matrix[train], y[train])
        if columns == 1:
            out[held, 0] = fit.predict(matrix[held])
        else:
            out[held] = probabilities_of(fit, matrix[held], columns)
    return out


class Leaves:
    """Rows are alike as far as they share the leaves of random trees that predict the target.

    Unlike a distance, that ignores the attributes which do not matter.
    """

    def __init__(self, matrix: Floats, y: Any, strata: Ints, rng: np.random.Generator) -> None:
        for_numbers = y.dtype.kind == "f"
        kind = ensemble.ExtraTreesRegressor if for_numbers else ensemble.ExtraTreesClassifier
        some = stratified_sample(strata, min(len(y), _ROWS_PER_TREE), rng)
        tried = min(matrix.shape[1] // 3 + 1, 40)
        trees = kind(_LEAF_TREES, max_features=tried, min_samples_leaf=_LEAF_ROWS)
        leaves = fitted(seeded(trees, _seed(rng)), matrix[some], y[some]).apply(matrix)
        leaves += np.arange(_LEAF_TREES) * (leaves.max() + 1)
        leaves = (np.cumsum(np.bincount(leaves.ravel()) > 0) - 1)[leaves]
        starts = np.arange(0, leaves.size + 1, _LEAF_TREES)
        self._members = csr_array((np.ones(leaves.size), leaves.ravel(), starts))
        self._sizes = np.bincount(leaves.ravel())[:, None] * _LEAF_TREES
        self.cells: Ints = leaves * (strata.max() + 1) + strata[:, None]
        """By row and tree: a number for its leaf and class together."""

    def smoothed(self, values: Floats) -> Floats:
        """For each row, the mean of the rows like it."""
        return np.asarray(self._members @ (self._members.T @ values / self._sizes))


def _seed(rng: np.random.Generator) -> int:
    return int(rng.integers(2**31))
