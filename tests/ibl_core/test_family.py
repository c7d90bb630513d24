"""The learners beyond IB1 to IB3, against worked values, peers and plain loops."""

import os
from collections import Counter

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.stats import entropy
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.preprocessing import minmax_scale

from benchmarks import public_data
from ibl_core import (
    IB1,
    IB3,
    IB4,
    ID3,
    LMNN,
    LVQ,
    SOM,
    VSM,
    EditedVSM,
    KNNClassifier,
    KNNRegressor,
    LocallyWeightedRegressor,
    PrunedTree,
)
from ibl_core.errors import InputError
from ibl_core.evaluation.generators import DOMAINS
from ibl_core.learners import lmnn, vsm
from ibl_core.search.exhaustive import all_distances
from tests.awkward import awkward_table
from tests.reference import ranked


def padded(domain, irrelevant):
    table = DOMAINS[domain].table(3000, 0, irrelevant)
    X, y = table.drop_columns("class"), table["class"].to_numpy()
    return (X[:1000], y[:1000]), (X[1000:], y[1000:])


def test_worked_example_sport():
    ages = [32, 40, 16, 34, 55, 40, 20, 15, 55, 15]
    sexes = [0, 0, 1, 1, 0, 0, 1, 0, 1, 0]
    sports = [{"F": "Football", "N": "Neither", "C": "Cricket"}[s] for s in "FNCCNCNCFF"]
    model = KNNClassifier(k=3, scale=False).fit(np.column_stack([ages, sexes]), sports)

    assert model.predict([[5, 1]]).tolist() == ["Cricket"]


def test_worked_example_colour():
    X = [(40, 20), (10, 25), (60, 10), (50, 50), (60, 90), (70, 70), (25, 80)]
    model = KNNClassifier(k=5, scale=False).fit(X, ["Red"] * 3 + ["Blue"] * 4)

    assert model.predict([[20, 35]]).tolist() == ["Red"]


def test_worked_example_with_a_tie_for_the_last_place():
    model = KNNRegressor(k=3, weights="distance", scale=False)
    model.fit([[1], [2], [3], [4], [5]], [2, 3, 5, 4, 7])

    assert model.predict([[3.5], [4]]).round(4).tolist() == [4.2857, 4]


@pytest.mark.parametrize("k", [1, 5, None])
@pytest.mark.parametrize("weights", ["uniform", "distance"])
@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
def test_knn_equals_scikit_learn(k, weights, metric, search_method):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(700, 5)) * [1, 50, 0.01, 3, 0] + 100
    queries = rng.normal(size=(60, 5)) * [2, 50, 0.01, 3, 1] + 100
    classes, numbers = rng.integers(4, size=700), rng.normal(size=700)
    ours = {"k": k, "weights": weights, "metric": metric, "scale": False}
    theirs = {"n_neighbors": k or 700, "weights": weights, "metric": metric, "algorithm": "kd_tree"}
    model, peer = KNNClassifier(**ours), KNeighborsClassifier(**theirs).fit(X, classes)

    assert model.fit(X, classes).predict(queries).tolist() == peer.predict(queries).tolist()
    np.testing.assert_allclose(model.predict_proba(queries), peer.predict_proba(queries))
    np.testing.assert_allclose(
        KNNRegressor(**ours).fit(X, numbers).predict(queries),
        KNeighborsRegressor(**theirs).fit(X, numbers).predict(queries),
    )


def test_knn_scales_well_behaved_columns_by_range():
    X, y = DOMAINS["waveform"].draw(np.random.default_rng(0), 500)
    scaled = minmax_scale(X)

    want = KNeighborsClassifier().fit(scaled, y).predict(scaled)

    assert KNNClassifier().fit(X, y).predict(X).tolist() == want.tolist()


@pytest.mark.parametrize("metric", ["manhattan", "hamming"])
@pytest.mark.parametrize("seed", range(10))
def test_other_metrics_search_exactly(metric, seed, search_method):
    X, y, nominal = awkward_table(seed, 660)
    X, y, queries = X[:600], y[:600], X[600:]
    model = KNNClassifier(metric=metric, scaling="range", nominal=np.flatnonzero(nominal)).fit(X, y)
    span = np.fmax.reduce(X) - np.fmin.reduce(X)
    gaps = np.abs(queries[:, None] - X)
    as_category = nominal | (metric == "hamming")
    terms = np.where(as_category, gaps > 0, gaps / np.where(span > 0, span, np.inf))
    distances = np.where(np.isnan(gaps), 1, terms).sum(axis=2)

    assert model.kneighbors(queries, 4)[1].tolist() == [ranked(row, 4) for row in distances]


def test_ib4_and_vsm_see_through_irrelevant_segments():
    train, test = padded("led", 17)

    for model, baseline, lead in ((IB4(), IB3(), 0.15), (VSM(), IB1(), 0.10)):
        assert model.fit(*train).score(*test) > baseline.fit(*train).score(*test) + lead
        assert model.weights_[:7].min() > model.weights_[7:].max()


@pytest.mark.parametrize("learner", [VSM, LMNN])
def test_learned_metrics_beat_ib1_on_padded_waveform(learner):
    train, test = padded("waveform", 19)
    model = learner().fit(*train)

    assert model.score(*test) > IB1().fit(*train).score(*test) + 0.05
    assert model.weights_[4:17].mean() > 1.5 * model.weights_[21:].mean()


def test_ib4_weights_follow_the_update_rule():
    # Row 1 meets row 0 of the other class; row 2 meets one of them, and is missing an attribute.
    X = np.array([[0, 0, 0], [1, 0, 1], [1, 0, np.nan]])
    model = IB4(shuffle=False).fit(X[:2], [0, 1])
    assert model.class_weights_.tolist() == [[0.5, 0, 0.5]] * 2

    model = IB4(shuffle=False).fit(X, [0, 1, 1])
    assert model.class_weights_[:, 2].tolist() == [0.5, 0.5]


def test_the_vsm_gradient_matches_finite_differences():
    rng = np.random.default_rng(0)
    voters, truth = rng.integers(3, size=(30, 10)), rng.integers(3, size=30)
    problem, at = (rng.random((4, 30, 10)), voters, truth, np.zeros(5)), rng.normal(size=5) / 2

    numeric = approx_fprime(at, lambda logs: vsm.loss(logs, *problem)[0])

    np.testing.assert_allclose(vsm.loss(at, *problem)[1], numeric, atol=1e-6)


def test_the_lmnn_gradient_matches_finite_differences():
    rng = np.random.default_rng(0)
    targets, suspects = rng.integers(30, size=(30, 3)), rng.integers(30, size=(30, 8))
    problem = rng.normal(size=(30, 4)), targets, suspects, rng.random((30, 8)) < 0.5, 0.3
    at = rng.normal(size=12) / 2

    numeric = approx_fprime(at, lambda flat: lmnn.loss(flat, *problem)[0])

    np.testing.assert_allclose(lmnn.loss(at, *problem)[1], numeric, atol=1e-4)


def test_vsm_editing_matches_a_plain_loop():
    rng = np.random.default_rng(0)
    X = rng.random((300, 2))
    y = (X[:, 0] > 0.4) ^ (rng.random(300) < 0.03)
    model = EditedVSM(shuffle=False).fit(X, y)
    distances = all_distances(model.concept_.metric, X, X.T.copy())

    def neighbours(row):
        return [other for other in kept[np.argsort(distances[row, kept])] if other != row][:10]

    def sure_class(row):
        squared = distances[row, neighbours(row)]
        width = model.concept_.state["kernel_width"] * np.sqrt(squared[:5]).mean()
        share = np.average(y[neighbours(row)], weights=np.exp(-squared / (2 * width**2)))
        return True if share > 0.6 else False if share < 0.4 else None

    kept, before = np.arange(300), np.inf
    while len(kept) <= 0.95 * before:
        before = len(kept)
        for row in kept:
            if {sure_class(neighbour) for neighbour in neighbours(row)} in ({True}, {False}):
                kept = kept[kept != row]

    assert model.sample_indices_.tolist() == kept.tolist()
    assert len(kept) < 150


@pytest.mark.parametrize("width", [3, 40])
def test_local_regression_is_exact_on_linear_data(width):
    rng = np.random.default_rng(0)
    numbers, colour = rng.normal(size=(400, width)), rng.choice(["red", "blue", "green"], 400)
    X = [[*row, word] for row, word in zip(numbers.tolist(), colour.tolist(), strict=True)]
    y = 1e3 + numbers @ rng.normal(size=width) + 5 * (colour == "red")

    model = LocallyWeightedRegressor(k=20).fit(X[:300], y[:300])

    np.testing.assert_allclose(model.predict(X[300:]), y[300:], rtol=1e-10)


def test_local_regression_follows_a_curve():
    X = np.random.default_rng(0).random((1200, 2))
    y = np.sin(6 * X[:, 0]) * X[:, 1]

    assert LocallyWeightedRegressor(k=30).fit(X[:1000], y[:1000]).score(X[1000:], y[1000:]) > 0.99


@pytest.mark.skipif("IBL_SHARED_DATA" not in os.environ, reason="needs the abalone data")
def test_local_regression_beats_knn_on_abalone():
    X, rings = public_data.table(public_data.folder("bench") / "abalone.data")
    train, test = (X[:3133], rings[:3133].astype(float)), (X[3133:], rings[3133:].astype(float))
    best_knn = max(KNNRegressor(k).fit(*train).score(*test) for k in (5, 10, 20, 40))

    assert LocallyWeightedRegressor().fit(*train).score(*test) > best_knn


def test_classifiers_and_regressors_refuse_each_others_targets():
    with pytest.raises(InputError, match="use KNNRegressor"):
        IB3().fit([[1], [2]], [0.5, 1.5])
    with pytest.raises(InputError, match="needs numbers, but y holds 'a'"):
        KNNRegressor().fit([[1], [2]], ["a", "b"])


@pytest.mark.parametrize("learner", [LVQ, SOM])
def test_prototypes_beat_ib1_on_waveform(learner):
    train, test = padded("waveform", 0)
    model = learner().fit(*train)

    assert model.score(*test) > IB1().fit(*train).score(*test)
    assert len(model.concept_.stored) <= 64
    assert not hasattr(model, "sample_indices_")


def plain_id3(X, y, query):
    splittable = [a for a in range(X.shape[1]) if len(set(X[:, a])) > 1]
    if len(set(y)) > 1 and splittable:
        left = [
            sum((X[:, a] == v).sum() * entropy(np.bincount(y[X[:, a] == v])) for v in set(X[:, a]))
            for a in splittable
        ]
        best = splittable[np.argmax(left < min(left) + 1e-9)]
        follows = X[:, best] == query[best]
        if follows.any():
            return plain_id3(X[follows], y[follows], query)
    return Counter(sorted(y)).most_common(1)[0][0]


@pytest.mark.parametrize("seed", range(5))
def test_id3_matches_a_plain_recursion(seed):
    rng = np.random.default_rng(seed)
    X = rng.integers([2, 3, 4, 7], size=(160, 4))
    y = (X[:, 0] + X[:, 2] + rng.integers(2, size=160)) % 3

    model = ID3(nominal=range(4)).fit(X[:120], y[:120])

    assert model.predict(X[120:]).tolist() == [plain_id3(X[:120], y[:120], q) for q in X[120:]]


@pytest.mark.filterwarnings("error")
def test_the_tree_takes_many_rare_classes_quietly():
    model = PrunedTree().fit(np.arange(60)[:, None], np.arange(60) * 2 // 3)

    assert len(model.classes_) == 40
