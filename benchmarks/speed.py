"""The learners beside their peers: `python -m benchmarks.speed [SUITE]...`."""

from functools import partial

import faiss
import numba
import numpy as np
from imblearn.under_sampling import CondensedNearestNeighbour, EditedNearestNeighbours
from pykdtree.kdtree import KDTree
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder

from benchmarks.harness import Race, generated, run
from benchmarks.public_data import given_split, is_available
from ibl_core import CNN, ENN, IB1, IB2, IB3, Condenser, KNNClassifier
from tests.reference import reference


def noisy_cube(rows, seed=0):
    """Four uniform attributes, a plane between the classes, and 5% wrong labels."""
    rng = np.random.default_rng(seed)
    X = rng.random((rows, 4))
    return X, (X.sum(axis=1) > 2) ^ (rng.random(rows) < 0.05)


def fit_predict(model, X, y, queries):
    return lambda: model.fit(X, y).predict(queries)


def scikit_learn(algorithms, *data, k=1):
    return [
        fit_predict(KNeighborsClassifier(k, algorithm=algorithm, n_jobs=jobs), *data)
        for algorithm in algorithms
        for jobs in (None, -1)
    ]


def dense():
    X, y = generated("waveform", 50_000)
    queries, _ = generated("waveform", 10_000, seed=1)

    def flat_index():
        index = faiss.IndexFlatL2(X.shape[1])
        index.add(X.astype(np.float32))
        return y[index.search(queries.astype(np.float32), 1)[1][:, 0]]

    work, ours = "IB1, 50,000 × 10,000 queries, 21 attributes", fit_predict(IB1(), X, y, queries)
    yield Race(work, "faiss IndexFlatL2", ours, flat_index, 1.2, 2)
    peers = scikit_learn(["brute", "kd_tree"], X, y, queries)
    yield Race("the same", "scikit-learn's best", ours, peers, 4, 8)


def five_neighbours():
    X, y = generated("waveform", 50_000)
    data = X, y, generated("waveform", 10_000, seed=1)[0]
    ours, peers = fit_predict(KNNClassifier(5), *data), scikit_learn(["brute"], *data, k=5)
    yield Race("k-NN with k = 5, the same rows", "scikit-learn's best", ours, peers, 2)


def few_attributes():
    (X, y), (queries, _) = noisy_cube(1_000_000), noisy_cube(100_000, seed=1)
    work, ours = "IB1, 1,000,000 × 100,000 queries, 4 attributes", fit_predict(IB1(), X, y, queries)
    yield Race(work, "scikit-learn's best", ours, scikit_learn(["kd_tree"], X, y, queries), 3)
    yield Race("the same", "pykdtree", ours, lambda: y[KDTree(X).query(queries)[1]], target=2)


def mixed():
    if not is_available():
        return
    X, y, queries, _ = given_split("adult")
    one_hot = make_column_transformer(
        (MinMaxScaler(), make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )
    peer = fit_predict(make_pipeline(one_hot, KNeighborsClassifier(1)), X, y, queries)
    ours = fit_predict(IB1(), X, y, queries)
    yield Race("IB1 on adult", "scikit-learn on one-hot columns", ours, peer, 2, 5)


def training():
    X, y = generated("waveform", 50_000)
    nominal, draws = np.zeros(X.shape[1], bool), np.random.default_rng(0).random(len(X))
    loop = reference(numba.njit).train
    for algorithm, learner in ((2, IB2), (3, IB3)):
        model = learner(shuffle=False)
        by_range = learner(shuffle=False, scaling="range")
        stored = loop(X[:2000], y[:2000], nominal, algorithm, draws)[0]
        assert stored.tolist() == by_range.fit(X[:2000], y[:2000]).stored_indices_.tolist()
        yield Race(
            f"{learner.__name__} training, 50,000 Waveform rows",
            "the reference loop, compiled",
            partial(model.fit, X, y),
            partial(loop, X, y, nominal, algorithm, draws),
            floor=20,
            target=50,
        )


def selectors():
    X, y = generated("waveform", 20_000)
    peer = partial(CondensedNearestNeighbour(random_state=0).fit_resample, X[:5000], y[:5000])
    for learner in (IB2, CNN):
        ours = partial(learner().fit_resample, X[:5000], y[:5000])
        work = f"{learner.__name__}, 5,000 Waveform rows"
        yield Race(work, "imbalanced-learn's CNN", ours, peer, 100, 1000)
    editor = EditedNearestNeighbours(sampling_strategy="all", kind_sel="mode")
    ours, peer = (partial(model.fit_resample, X, y) for model in (ENN(), editor))
    yield Race("ENN, 20,000 Waveform rows", "imbalanced-learn's ENN", ours, peer, 2, 5)


def condenser():
    X, y = generated("waveform", 1_000_000)
    if is_available():
        ours = partial(Condenser().fit, *given_split("adult")[:2])
        cnn = CondensedNearestNeighbour(random_state=0)
        peer = partial(cnn.fit_resample, X[:10_000], y[:10_000])
        yield Race(
            "Condenser on adult", "imbalanced-learn's CNN, 10,000 Waveform rows", ours, peer, 1
        )
    yield tenfold("Condenser to 1,000 Waveform rows", Condenser(keep=1000), X, y, 12, None)


def tenfold(work, model, X, y, floor, target):
    tenth = len(y) // 10
    jobs = partial(model.fit, X, y), partial(model.fit, X[:tenth], y[:tenth])
    return Race(f"{work}, {len(y):,} rows", f"itself at {tenth:,}", *jobs, floor, target, True)


class ScoredIB1(IB1):
    """IB1's `fit` only stores the rows, so time it with a prediction for each."""

    def fit(self, X, y):
        return super().fit(X, y).predict(X)


def scaling():
    yield tenfold("IB3, 4 attributes, 5% wrong labels", IB3(), *noisy_cube(1_000_000), 25, 13)
    X, y = generated("led", 1_000_000)
    for name, learner in (("IB1", ScoredIB1), ("IB2", IB2), ("IB3", IB3)):
        yield tenfold(f"{name} on LED", learner(nominal=range(7)), X, y, 25, 12)


def awkward():
    X, y = generated("waveform", 50_000)
    variants = {
        "a sorted timestamp column": np.column_stack([X, 1e9 + np.arange(len(X))]),
        "20% of cells missing": np.where(np.random.default_rng(1).random(X.shape) < 0.2, np.nan, X),
    }
    for trait, changed in variants.items():
        jobs = (partial(IB3(shuffle=False).fit, rows, y) for rows in (changed, X))
        yield Race(f"IB3 training with {trait}", "itself without", *jobs, 4, 2, slower=True)


if __name__ == "__main__":
    suites = (
        dense,
        five_neighbours,
        few_attributes,
        mixed,
        training,
        selectors,
        condenser,
        scaling,
        awkward,
    )
    run({suite.__name__: suite for suite in suites})
