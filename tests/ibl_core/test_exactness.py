"""IB1, IB2 and IB3 against the plain reference loop."""

import numpy as np
import pytest

from ibl_core import IB1, IB2, IB3
from tests.awkward import awkward_table, compiled_reference
from tests.reference import reference, robustly_scaled, training_views

pytestmark = pytest.mark.slow

LEARNERS = {1: IB1, 2: IB2, 3: IB3}


def settings_for(seed, algorithm):
    settings = {"missing": ["one", "farthest"][seed % 2], "random_state": seed}
    if seed % 5 < 2:
        settings |= {"scaling": "range"} | ({"fallback": False} if algorithm == 3 else {})
    if algorithm == 3 and seed % 3 == 0:
        settings |= {"interval": "wald", "z_accept": 1.64, "z_drop": 1.15}
    return settings


def expected(loops, model, algorithm, X, y, queries, nominal):
    farthest = model.missing == "farthest"
    draws = np.random.default_rng(model.random_state).random(len(X))
    tests = 0.0, 0.0, False, False
    if algorithm == 3:
        tests = float(model.z_accept), float(model.z_drop), model.interval == "wald", model.fallback
    views = training_views(X, nominal) if model.scaling == "robust" else None
    stored, retained, low, high, before = loops.train(
        X, y, nominal, algorithm, draws, farthest, *tests, views
    )
    if model.scaling == "robust":
        queries, X = (robustly_scaled(rows, X, nominal) for rows in (queries, X))
        low, high = np.zeros(len(low)), np.ones(len(low))
    predictions = loops.predict(queries, X[retained], y[retained], nominal, low, high, farthest)
    return [stored.tolist(), retained.tolist(), predictions.tolist()], before


def outcome(model, queries):
    found = model.stored_indices_, model.sample_indices_, model.predict(queries)
    return [array.tolist() for array in found]


@pytest.mark.parametrize("algorithm", LEARNERS)
@pytest.mark.parametrize("seed", range(40))
def test_fit_matches_the_reference(seed, algorithm, search_method):
    rows = [30, 400, 1500, 3000][seed // 2 % 4]
    X, y, nominal = awkward_table(seed, rows + 300)
    X, y, queries = X[:rows], y[:rows], X[rows:]
    model = LEARNERS[algorithm](nominal=np.flatnonzero(nominal), **settings_for(seed, algorithm))
    want, _ = expected(compiled_reference(), model, algorithm, X, y, queries, nominal)

    assert outcome(model.fit(X, y, shuffle=False), queries) == want


@pytest.mark.parametrize("algorithm", LEARNERS)
@pytest.mark.parametrize("seed", range(100, 125))
def test_batch_sizes_and_column_order_make_no_difference(seed, algorithm):
    rng = np.random.default_rng(seed)
    X, y, nominal = awkward_table(seed, 1400)
    X, y, queries = X[:1200], y[:1200], X[1200:]
    order = rng.permutation(X.shape[1])
    settings = {"nominal": np.flatnonzero(nominal[order]), **settings_for(seed, algorithm)}
    model, tested = LEARNERS[algorithm](**settings), LEARNERS[algorithm](**settings)
    want, before = expected(compiled_reference(), model, algorithm, X, y, queries, nominal)

    predictions = []
    cuts = np.unique([1, 2, 3, *rng.integers(1, 1200, rng.choice([1, 30]))])
    for part in np.split(np.arange(1200), cuts):
        model.partial_fit(X[part][:, order], y[part])
        predictions.extend(tested.predict_then_fit(X[part][:, order], y[part]))

    assert outcome(model, queries[:, order]) == outcome(tested, queries[:, order]) == want
    assert predictions == [None, *before[1:]]


@pytest.mark.parametrize("algorithm", [2, 3])
@pytest.mark.parametrize("interval_seed", [0, 1])
def test_many_instances_at_few_points(algorithm, interval_seed):
    rng = np.random.default_rng(5)
    y = rng.integers(0, 4, 12_000)
    X = ((rng.random((4, 3)) < 0.5)[y] ^ (rng.random((len(y), 3)) < 0.25)).astype(float)
    nominal = np.ones(3, bool)
    model = LEARNERS[algorithm](nominal=range(3), **settings_for(interval_seed, algorithm))
    want, _ = expected(compiled_reference(), model, algorithm, X, y, X[:50], nominal)

    assert outcome(model.fit(X, y, shuffle=False), X[:50]) == want


@pytest.mark.parametrize("z", [0, 1, 2])
def test_bounds_that_are_exactly_equal_are_not_significant(z):
    for seed in range(150):
        X, y, nominal = awkward_table(seed, 50)
        model = IB3(
            nominal=np.flatnonzero(nominal),
            z_accept=z,
            z_drop=z,
            random_state=seed,
            scaling="range",
        )
        want, _ = expected(compiled_reference(), model, 3, X, y, X, nominal)

        assert outcome(model.fit(X, y, shuffle=False), X) == want


def test_the_uncompiled_reference_agrees_too():
    X, y, nominal = awkward_table(7, 150)
    model = IB3(nominal=np.flatnonzero(nominal), shuffle=False)
    want, _ = expected(reference(), model, 3, X[:100], y[:100], X[100:], nominal)

    assert outcome(model.fit(X[:100], y[:100]), X[100:]) == want


@pytest.mark.parametrize("algorithm", LEARNERS)
def test_a_shuffled_fit_is_the_reference_on_that_order(algorithm):
    X, y, nominal = awkward_table(11, 500)
    settings = {"nominal": np.flatnonzero(nominal), "random_state": 4}
    order = IB1(**settings).fit(X, y).concept_.stored.positions
    model = LEARNERS[algorithm](**settings).fit(X, y)
    (stored, retained, predictions), _ = expected(
        compiled_reference(), model, algorithm, X[order], y[order], X, nominal
    )

    assert order.tolist() != sorted(order)
    assert outcome(model, X) == [sorted(order[stored]), sorted(order[retained]), predictions]
