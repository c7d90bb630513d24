"""Seeded tables with every trait that has tripped a neighbour search."""

from functools import cache

import numba
import numpy as np

from tests.reference import reference

COLUMNS = {
    "normal": lambda rng, n: rng.normal(size=n),
    "grid": lambda rng, n: rng.integers(0, 5, n) / 10,
    "constant": lambda rng, n: np.full(n, 7.5),
    "sorted": lambda rng, n: np.sort(rng.normal(size=n)),
    "timestamp": lambda rng, n: 1e9 + np.cumsum(rng.integers(0, 3, n)),
    "near 1e9": lambda rng, n: 1e9 + rng.random(n),
    "outliers": lambda rng, n: rng.standard_cauchy(n) ** 3,
    "late start": lambda rng, n: np.where(np.arange(n) < n // 3, np.nan, rng.random(n)),
    "empty": lambda rng, n: np.full(n, np.nan),
    "binary code": lambda rng, n: rng.integers(0, 2, n),
    "few code": lambda rng, n: rng.integers(0, 5, n),
    "many code": lambda rng, n: rng.zipf(1.3, n) % 300,
}


@cache
def compiled_reference():
    return reference(numba.njit)


def awkward_table(seed, rows):
    """X, y and which columns are nominal."""
    rng = np.random.default_rng(seed)
    kinds = rng.choice(list(COLUMNS), rng.choice([1, 2, 3, 5, 12]))
    X = np.column_stack([COLUMNS[kind](rng, rows) for kind in kinds]).astype(float)
    signal = sum(np.argsort(np.argsort(column)) for column in X.T[:2])
    classes = rng.choice([2, 3, 9])
    y = np.argsort(np.argsort(signal)) * classes // rows
    y = np.where(rng.random(rows) < rng.choice([0, 0.1, 0.5]), rng.integers(0, classes, rows), y)
    X[rng.random(X.shape) < rng.choice([0, 0, 0.05, 0.4], len(kinds))] = np.nan
    repeats = rng.random(rows) < rng.choice([0, 0.3])
    X[repeats] = X[rng.integers(0, rows // 10 + 1, repeats.sum())]
    return X, y, np.array([kind.endswith("code") for kind in kinds])
