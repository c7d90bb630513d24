"""The selectors against their definitions."""

import numpy as np
import pytest
from imblearn.under_sampling import EditedNearestNeighbours
from sklearn.preprocessing import minmax_scale

from ibl_core import CNN, DROP3, ENN, FCNN, IB1, Condenser, RandomSubset
from ibl_core.evaluation.generators import DOMAINS
from tests.awkward import awkward_table, compiled_reference
from tests.reference import TIE, ranked

pytestmark = pytest.mark.slow


def waveform(rows, seed=0):
    return DOMAINS["waveform"].draw(np.random.default_rng(seed), rows)


def all_distances(model, X):
    metric, X = model.concept_.scaled.metric, model.concept_.scale(X)
    return compiled_reference().distances(X, X, *metric[:3], metric.farthest)


def fitted(selector, seed, rows, **settings):
    X, y, nominal = awkward_table(seed, rows)
    missing = ["one", "farthest"][seed % 2]
    model = selector(nominal=np.flatnonzero(nominal), shuffle=False, missing=missing, **settings)
    return model.fit(X, y), X, y


def plain_drop3(distances, y):
    def neighbours(row, among, k):
        others = [other for other in among if other != row]
        return [others[at] for at in ranked(distances[row, others], k)]

    def commonest(labels):
        return max(labels, key=labels.count, default=None)

    everyone = list(range(len(y)))
    kept = [r for r in everyone if commonest(sorted(y[neighbours(r, everyone, 3)])) == y[r]]
    kept = kept or everyone
    enemy = {r: min((distances[r, o] for o in kept if y[o] != y[r]), default=np.inf) for r in kept}
    watched = {row: neighbours(row, kept, 4) for row in everyone}
    while enemy and len(kept) > 1:
        furthest = max(enemy.values())
        row = min(r for r in enemy if enemy[r] * TIE >= furthest)
        del enemy[row]
        associates = [a for a in everyone if row in watched[a]]
        right_with = sum(commonest(list(y[watched[a][:3]])) == y[a] for a in associates)
        right_without = sum(
            commonest([y[n] for n in watched[a] if n != row][:3]) == y[a] for a in associates
        )
        if right_without >= right_with:
            kept = [other for other in kept if other != row]
            watched |= {a: neighbours(a, kept, 4) for a in associates}
    return kept


@pytest.mark.parametrize("seed", range(16))
def test_drop3_matches_a_plain_loop(seed):
    model, X, y = fitted(DROP3, seed, [5, 60, 300, 300][seed % 4])

    assert model.sample_indices_.tolist() == plain_drop3(all_distances(model, X), y)


def test_drop3_predicts_by_three_votes():
    X, y = waveform(400)
    model = DROP3().fit(X[:300], y[:300])
    kept, metric = model.sample_indices_, model.concept_.metric
    table = compiled_reference().distances(X[300:], X[kept], *metric[:3], False)
    voters = [y[kept][ranked(row, 3)].tolist() for row in table]

    assert model.predict(X[300:]).tolist() == [max(v, key=v.count) for v in voters]
    shares = [[v.count(label) / 3 for label in range(3)] for v in voters]
    np.testing.assert_allclose(model.predict_proba(X[300:]), shares)


def test_enn_agrees_with_imbalanced_learn():
    X, y = waveform(1500)
    peer = EditedNearestNeighbours(sampling_strategy="all", kind_sel="mode")
    peer.fit_resample(minmax_scale(X), y)

    assert ENN().fit(X, y).sample_indices_.tolist() == sorted(peer.sample_indices_)


@pytest.mark.parametrize("selector", [CNN, FCNN])
@pytest.mark.parametrize("seed", range(20))
def test_consistent_selectors_classify_rows_that_do_not_conflict(selector, seed):
    X, y, nominal = awkward_table(seed, 600)
    distances = all_distances(IB1(nominal=np.flatnonzero(nominal)).fit(X, y), X)
    as_near_as_itself = distances <= distances.diagonal()[:, None] * TIE
    clear = ~(as_near_as_itself & (y[:, None] != y)).any(axis=1)

    model = selector(nominal=np.flatnonzero(nominal)).fit(X, y)

    assert model.predict(X)[clear].tolist() == y[clear].tolist()


@pytest.mark.parametrize("selector", [CNN, FCNN])
def test_consistent_selectors_need_under_half_of_waveform(selector):
    X, y = waveform(2000)
    model = selector().fit(X, y)

    assert model.score(X, y) == 1
    assert len(model.sample_indices_) < 1000


@pytest.mark.parametrize("selector", [Condenser, RandomSubset])
@pytest.mark.parametrize("seed", range(18))
def test_the_budget_is_met_and_every_class_keeps_a_row(selector, seed):
    keep, rows = [(0.05, 20), (1, 1), (37, 37), (0.29, 116), (1.0, 400), (9999, 400)][seed % 6]
    model, _, y = fitted(selector, seed, 400, keep=keep)

    assert len(set(model.sample_indices_)) == len(model.sample_indices_) == max(rows, len(set(y)))
    assert set(y[model.sample_indices_]) == set(y)
    assert np.isfinite(model.concept_.metric.weight).all()


def test_fcnn_gives_equal_rows_their_commonest_class():
    model = FCNN().fit([[0]] * 5 + [[1]] * 3, list("baaab" + "bab"))

    assert model.predict([[0], [1]]).tolist() == ["a", "b"]
    assert len(model.sample_indices_) == 2


def test_a_random_subset_is_stratified():
    y = np.repeat([0, 1, 2], [700, 299, 1])
    kept = RandomSubset(keep=101).fit(np.arange(1000)[:, None], y).sample_indices_

    assert np.bincount(y[kept]).tolist() == [70, 30, 1]
