"""The defaults beside the paper's rules: `python -m benchmarks.scaling`."""

import numpy as np
from sklearn.datasets import load_iris
from sklearn.model_selection import StratifiedKFold

from benchmarks.public_data import folder, is_available, table
from ibl_core import IB1, IB3

SETTINGS = {
    "IB1, range": lambda seed: IB1(scaling="range", random_state=seed),
    "IB1": lambda seed: IB1(random_state=seed),
    "IB3, range, no fallback": lambda seed: IB3(scaling="range", fallback=False, random_state=seed),
    "IB3": lambda seed: IB3(random_state=seed),
}
TYPO = 9_999_999
# Each with whether it has a header, its target's position, and the columns left out.
TABLES = {
    "bench/adult.data": (False, -1, []),
    "bench/letter-recognition.data": (False, 0, []),
    "panel/magic.csv": (False, -1, []),
    "panel/spambase.csv": (False, -1, []),
    "panel/satimage.csv": (False, -1, []),
    "tables/telco.csv": (True, -1, ["customerID"]),
    "tables/bank.csv": (True, -1, []),
    "tables/electricity.csv": (True, -1, []),
}


def normal_rows(seed):
    """4,000 rows of four normal attributes, whose sum decides the class."""
    X = np.random.default_rng(seed).normal(size=(4000, 4))
    return X, X.sum(axis=1) > 0


def with_typos(make, seed, at=(), update=False):
    """Accuracy after 2,000 rows, those `at` mistyped. With `update`, the last 100 come later."""
    X, y = normal_rows(seed)
    X = 50_000 + 10_000 * X
    for count, row in enumerate(at):
        X[row, count % 2] = TYPO
    first = 1900 if update else 2000
    model = make(seed).fit(X[:first], y[:first], shuffle=False)
    if update:
        model.partial_fit(X[first:2000], y[first:2000])
    return model.score(X[2000:], y[2000:])


def skewed(make, seed, sigma):
    """Accuracy on lognormal columns. Their logarithms are the rows with no typo."""
    X, y = normal_rows(seed)
    X = 1000 * np.exp(sigma * X)
    return make(seed).fit(X[:2000], y[:2000], shuffle=False).score(X[2000:], y[2000:])


def small_iris(make, fits):
    """Accuracies from 20 to 42 rows, on the others."""
    X, y = load_iris(return_X_y=True)
    orders = (np.random.default_rng(seed).permutation(len(y)) for seed in range(fits))
    splits = (np.split(order, [20 + seed % 23]) for seed, order in enumerate(orders))
    return [make(s).fit(X[a], y[a]).score(X[b], y[b]) for s, (a, b) in enumerate(splits)]


def shuffled(X, y, most):
    order = np.random.default_rng(0).permutation(len(y))[:most]
    return X.iloc[order], y[order]


def panel_splits():
    for path in sorted(folder("panel").glob("*.csv")):
        X, y = shuffled(*table(path), 3000)
        for train, test in StratifiedKFold(3).split(X, y):
            yield X.iloc[train], y[train], X.iloc[test], y[test]


def table_splits():
    for name, (header, target, left_out) in TABLES.items():
        X, y = shuffled(*table(folder(name), target, header), 16_000)
        X, cut = X.drop(columns=left_out), len(y) * 3 // 4
        yield X[:cut], y[:cut], X[cut:], y[cut:]


def on_splits(splits):
    return lambda make, seed: np.mean([make(seed).fit(*s[:2]).score(*s[2:]) for s in splits])


def over_seeds(case, seeds):
    return lambda make: np.mean([case(make, seed) for seed in range(seeds)])


def show(name, figure):
    cells = (f"{100 * figure(make):.1f}" for make in SETTINGS.values())
    print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    cases = {
        "normal columns": with_typos,
        "three typos, in rows 2, 3 and 1,000": lambda *a: with_typos(*a, (1, 2, 999)),
        "three typos in a later batch": lambda *a: with_typos(*a, (1900, 1901, 1950), True),
        "lognormal columns, σ = 1": lambda *a: skewed(*a, 1),
        "lognormal columns, σ = 2.5": lambda *a: skewed(*a, 2.5),
    }
    print(f"| accuracy, % | {' | '.join(SETTINGS)} |\n|---" + "|--:" * len(SETTINGS) + "|")
    show("iris, the worst of 1,000 fits", lambda make: min(small_iris(make, 1000)))
    for name, case in cases.items():
        show(name, over_seeds(case, 10))
    if is_available():
        show("twelve small sets", over_seeds(on_splits(list(panel_splits())), 10))
        show("eight tables", over_seeds(on_splits(list(table_splits())), 2))
