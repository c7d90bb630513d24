"""The defaults on columns and labels as they really come."""

import numpy as np
import pytest

from benchmarks.scaling import TYPO, normal_rows, skewed, small_iris, with_typos
from ibl_core import IB1, IB3, KNNClassifier, KNNRegressor, LocallyWeightedRegressor
from ibl_core.errors import InputError
from ibl_core.registry import LEARNERS, build, from_stored, to_stored
from ibl_core.robust import SAMPLE_SIZE
from ibl_core.scaling import Scaling

MEASURING = [name for name in LEARNERS if "scaling" in build(name).get_params()]


def mean_accuracy(case, learner, *details):
    return np.mean([case(lambda s: learner(random_state=s), seed, *details) for seed in range(12)])


def scaled(column, values):
    concept = KNNClassifier().fit(column[:, None], np.arange(len(column)) % 2).concept_
    return concept.scale(np.array(values, float)[:, None]).ravel()


@pytest.mark.parametrize("learner", [IB1, IB3])
@pytest.mark.parametrize(("at", "update"), [((0, 1, 2), False), ((1900, 1901, 1950), True)])
def test_a_few_typos_cost_at_most_a_point(learner, at, update):
    clean = mean_accuracy(with_typos, learner)

    assert mean_accuracy(with_typos, learner, at, update) > clean - 0.01


@pytest.mark.parametrize("learner", [IB1, IB3])
@pytest.mark.parametrize("sigma", [0.5, 1, 2.5])
def test_skew_costs_at_most_three_points_against_logarithms(learner, sigma):
    assert mean_accuracy(skewed, learner, sigma) > mean_accuracy(with_typos, learner) - 0.03


def test_no_small_iris_fit_is_under_60_percent():
    assert min(small_iris(lambda seed: IB3(random_state=seed), 100)) >= 0.6
    assert min(small_iris(lambda seed: IB3(random_state=seed, fallback=False), 20)) < 0.4


def test_fallback_gives_a_mistyped_label_no_region():
    X, y = normal_rows(0)
    labels = np.where(np.arange(500) == 3, 2, y[:500])
    model = IB3(shuffle=False).fit(X[:500], labels)

    assert 3 in model.stored_indices_
    assert 2 not in model.predict(X)


def test_only_the_trees_and_the_majority_class_lack_scaling():
    assert not {"id3", "tree", "majority"} & set(MEASURING)
    assert {"ib1", "ib4", "knn", "lmnn", "lvq", "lwr", "drop3"} <= set(MEASURING)


@pytest.mark.parametrize("name", MEASURING)
def test_every_learner_bears_a_typo_and_stores_raw_values(name):
    X, _ = normal_rows(1)
    X, y = 50_000 + 10_000 * X[:900], 1 * (X[:900, 0] > 0)
    X[7, 0] = TYPO
    model = build(name).fit(X[:600], y[:600])
    stored = model.concept_.stored

    assert (model.predict(X[600:]).round() == y[600:]).mean() > 0.8
    if "keep_rows" in LEARNERS[name].can:
        assert np.array_equal(stored.values, X[stored.positions])


@pytest.mark.parametrize("draw", ["normal", "uniform", "triangular"])
def test_a_well_behaved_column_is_scaled_by_its_range(draw):
    arguments = (0, 0.3, 1) if draw == "triangular" else ()
    column = getattr(np.random.default_rng(0), draw)(*arguments, size=1000)

    np.testing.assert_allclose(scaled(column, column), (column - column.min()) / np.ptp(column))


@pytest.mark.parametrize("share", [0.5, 0.05, 0.005])
def test_a_binary_column_stays_0_and_1_despite_a_typo(share):
    column = 1.0 * (np.arange(2000) < 2000 * share)
    column[-1] = TYPO

    assert scaled(column, [0, 1]).tolist() == [0, 1]


@pytest.mark.parametrize("share", [0.5, 0.1])
def test_amounts_among_zeros_are_near_their_logarithms(share):
    rng = np.random.default_rng(0)
    column = rng.lognormal(8, 1.5, 4000) * (rng.random(4000) < share)

    assert np.corrcoef(scaled(column, column), np.log1p(column))[0, 1] > 0.9
    assert np.corrcoef(scaled(column, column[column > 0]), np.log(column[column > 0]))[0, 1] > 0.9


def test_new_values_far_beyond_the_old_are_told_apart():
    X = np.arange(1900.0)[:, None] + 5000 * (np.arange(1900) >= 1024)[:, None]
    y = np.arange(1900) // 100
    model = IB1().partial_fit(X[:1024], y[:1024]).partial_fit(X[1024:], y[1024:])

    assert model.score(X + 0.1, y) == 1


def test_the_sample_is_bounded_and_follows_all_rows():
    X = np.arange(100_000.0)[:, None]
    columns = IB1(shuffle=False).fit(X, X[:, 0] % 2).concept_.sample.columns

    assert columns.shape[1] < SAMPLE_SIZE
    np.testing.assert_allclose(np.quantile(columns, [0.1, 0.5, 0.9]), [1e4, 5e4, 9e4], atol=500)


def test_local_regression_meets_a_linear_target_on_skewed_columns():
    X = np.random.default_rng(0).lognormal(0, 2, (400, 2))
    model = LocallyWeightedRegressor().fit(X[:300], X[:300] @ [2, 3])

    np.testing.assert_allclose(model.predict(X[300:]), X[300:] @ [2, 3], rtol=1e-6)


@pytest.mark.parametrize("seed", range(5))
def test_a_scaling_interpolates_as_numpy_does(seed):
    rng = np.random.default_rng(seed)
    knots, levels = np.sort(rng.normal(size=(2, 3, 6)))
    rows = np.vstack([rng.normal(size=(200, 3)) * 2, knots.T, np.full(3, np.nan)])
    want = [*(np.interp(rows[:, a], knots[a], levels[a]) for a in (0, 1)), rows[:, 2]]

    found = Scaling(knots, levels).leaving(np.array([False, False, True])).apply(rows)

    np.testing.assert_allclose(found.T, want, atol=1e-12)


def test_an_absent_stored_parameter_means_what_the_release_did():
    as_released = {"scaling": "range", "distance": "overlap"}
    assert from_stored("ib3", {}) == as_released | {"fallback": False}
    assert from_stored("ib1", {"scaling": "robust"}) == as_released | {"scaling": "robust"}
    assert from_stored("tree", {}) == {}
    assert to_stored({"scaling": "range", "fallback": True, "k": [1]}) == {
        "fallback": True,
        "k": [1],
    }


@pytest.mark.parametrize("dtype", [int, float])
def test_a_classifier_refuses_prices_and_points_to_the_regressors(dtype):
    X, _ = normal_rows(0)
    prices = (200_000 + 5000 * X[:1200, 0]).round().astype(dtype)

    with pytest.raises(InputError, match=r"look like measurements.*KNNRegressor"):
        IB3().fit(X[:1200], prices)
    with pytest.raises(InputError, match="look like measurements"):
        IB3().fit_streamed(1200, lambda order: [(X[order], prices[order])])
    assert KNNRegressor().fit(X[:1200], prices).score(X[:1200], prices) > 0.8
    assert len(IB1().fit(X[:1200], prices.astype(str)).classes_) > 1000


@pytest.mark.parametrize(("classes", "rows"), [(77, 77), (77, 700), (1000, 2000)])
def test_many_real_classes_are_accepted(classes, rows):
    X, _ = normal_rows(0)

    assert len(IB1().fit(X[:rows], np.arange(rows) % classes).classes_) == classes
