"""The condenser's promises, and its gradients against finite differences."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, recall_score
from sklearn.neural_network import MLPClassifier
from threadpoolctl import threadpool_limits

from ibl_core import IB1, Condenser, CondenserRegressor, KNNRegressor
from ibl_core.errors import InputError
from ibl_core.evaluation.generators import DOMAINS
from ibl_core.registry import LEARNERS, build
from ibl_core.selectors.condenser import distilling
from ibl_core.selectors.condenser.embedding import embed, lay_out
from ibl_core.selectors.condenser.examples import Examples
from ibl_core.selectors.condenser.training import Model, Parameters
from ibl_core.selectors.condenser.vote import Vote
from tests.awkward import awkward_table

pytestmark = pytest.mark.slow


def waveform(rows, seed=0):
    return DOMAINS["waveform"].draw(np.random.default_rng(seed), rows)


def uneven(rows, seed=0):
    """X, y with about one positive in nine, and the true chance of a positive."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 6))
    chance = expit(1.5 * X[:, 0] - X[:, 1] - 3)
    return X, (rng.random(rows) < chance).astype(int), chance


def curved(rows, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.random((rows, 5))
    return X, 1000 + 50 * np.sin(6 * X[:, 0]) * X[:, 1] + rng.normal(size=rows)


@pytest.fixture(scope="module")
def on_uneven():
    return Condenser().fit(*uneven(1500)[:2])


def test_it_beats_all_rows_and_finds_the_irrelevant_attributes():
    X, y = waveform(3000)
    X = np.hstack([X, np.random.default_rng(1).normal(size=(3000, 19))])
    model = Condenser().fit(X[:1000], y[:1000])

    assert model.score(X[1000:], y[1000:]) > IB1().fit(X[:1000], y[:1000]).score(X[1000:], y[1000:])
    assert np.median(model.weights_[4:17]) > 2 * np.median(model.weights_[21:])
    assert model.weights_.sum() == pytest.approx(1)


def test_probabilities_are_near_the_true_ones(on_uneven):
    X, y, chance = uneven(10_000, seed=1)
    predicted = on_uneven.predict_proba(X)[:, 1]

    assert log_loss(y, predicted) < 1.06 * log_loss(y, chance)
    assert predicted.mean() == pytest.approx(chance.mean(), abs=0.02)


def test_the_kept_rows_train_another_model_better_than_random_ones(on_uneven):
    X, y, _ = uneven(1500)
    X_test, y_test, _ = uneven(10_000, seed=1)

    def loss(rows):
        return log_loss(y_test, LogisticRegression().fit(X[rows], y[rows]).predict_proba(X_test))

    assert loss(on_uneven.sample_indices_) < np.median(
        list(map(loss, np.arange(1500).reshape(20, 75)))
    )


def test_the_voters_account_for_the_whole_prediction(on_uneven):
    X = uneven(50, seed=2)[0]
    rows, distances, shares = on_uneven.voters(X)
    scores = np.einsum("ij,ijk->ik", shares, on_uneven.concept_.state["scores"][rows])
    nearest = on_uneven.kneighbors(X, rows.shape[1])

    np.testing.assert_allclose(softmax(scores, axis=1), on_uneven.predict_proba(X))
    np.testing.assert_allclose(shares.sum(axis=1), 1)
    assert (shares > 0).all()
    assert (np.diff(shares) <= 1e-9).all()
    assert np.array_equal(distances, nearest[0])
    assert np.array_equal(on_uneven.concept_.predictors.positions[rows], nearest[1])


@pytest.mark.parametrize(
    ("name", "params"),
    [("drop3", {}), ("vsm", {}), ("lmnn", {}), ("knn", {"weights": "distance"})],
)
def test_other_learners_voters_add_up_to_their_probabilities(name, params):
    X, y = waveform(300)
    model = build(name, params).fit(X[50:], y[50:])
    rows, _, shares = model.voters(X)
    labels = model.concept_.predictors.labels[rows]

    tallied = np.einsum("ij,ijk->ik", shares, np.eye(3)[labels])
    np.testing.assert_allclose(tallied, model.predict_proba(X), atol=1e-9)


def test_rows_that_tie_with_the_nearest_share_its_vote():
    model = IB1(shuffle=False).fit([[0], [0], [9], [0]], list("abab"))

    assert model.voters([[1], [8]]).shares.tolist() == [[1 / 3, 1 / 3, 1 / 3, 0], [1, 0, 0, 0]]


@pytest.mark.parametrize("name", ["ib4", "lwr"])
def test_a_learner_that_takes_no_plain_vote_gives_no_shares(name):
    X, y = waveform(100)

    assert np.isnan(LEARNERS[name].load()().fit(X, y).voters(X).shares).all()


def test_balancing_by_class_or_by_row_finds_the_rare_class(on_uneven):
    X, y, _ = uneven(1500)
    X_test, y_test, _ = uneven(5000, seed=1)
    by_class = Condenser(class_weight="balanced").fit(X, y)
    by_row = Condenser().fit(X, y, sample_weight=1 / np.bincount(y)[y])

    assert recall_score(y_test, on_uneven.predict(X_test)) < 0.5
    assert recall_score(y_test, by_class.predict(X_test)) > 0.72
    assert recall_score(y_test, by_row.predict(X_test)) > 0.68


@pytest.mark.parametrize("learner", [Condenser, CondenserRegressor])
def test_rows_without_weight_are_neither_kept_nor_learned_from(learner):
    X = np.random.default_rng(0).random((240, 2))
    counts = np.arange(240) % 3 == 0
    truth = (X[:, 0] > 0.5).astype(int)

    model = learner().fit(X, np.where(counts, truth, 1 - truth), sample_weight=counts)

    assert counts[model.sample_indices_].all()
    assert np.mean(model.predict(X).round() == truth) > 0.85


@pytest.mark.parametrize("weights", [[1, -1, 1, 1], [0, 0, 0, 0], [1, np.nan, 1, 1], [1, 1]])
def test_impossible_weights_are_refused(weights):
    with pytest.raises(InputError, match="weight"):
        Condenser().fit([[0], [1], [2], [3]], [0, 0, 1, 1], sample_weight=weights)


def test_the_regressor_beats_all_rows_and_keeps_no_other_targets():
    X, y = curved(3000)
    model = CondenserRegressor().fit(X[:1000], y[:1000])
    rival = KNNRegressor().fit(X[:1000], y[:1000])

    assert model.score(X[1000:], y[1000:]) > max(0.95, rival.score(X[1000:], y[1000:]))
    assert len(model.sample_indices_) == 50
    assert set(model.concept_.classes) == {
        *y[model.sample_indices_],
        y[:1000].min(),
        y[:1000].max(),
    }
    assert model.concept_.rows_seen == 1000


@pytest.mark.parametrize("scale", [0, 1e-300, 1e300])
def test_the_regressor_takes_targets_in_any_unit(scale):
    X = np.linspace(0, 1, 60)[:, None]
    predicted = CondenserRegressor(10).fit(X, X[:, 0] * scale).predict(X)

    np.testing.assert_allclose(predicted, X[:, 0] * scale, atol=0.15 * scale)


@pytest.mark.parametrize(
    ("learner", "table"), [(Condenser, waveform), (CondenserRegressor, curved)]
)
def test_rows_that_join_after_training_vote_as_well(learner, table, monkeypatch):
    X, y = table(3000)
    together = learner(100).fit(X[:600], y[:600])
    monkeypatch.setattr(distilling, "_MOST_IN_TRAINING", 50)
    later = learner(100).fit(X[:600], y[:600])

    assert np.array_equal(later.sample_indices_, together.sample_indices_)
    assert later.score(X[600:], y[600:]) > together.score(X[600:], y[600:]) - 0.02


def test_the_number_of_threads_changes_nothing():
    X, y = waveform(1200)
    fits = []
    for threads in (1, 3):
        with threadpool_limits(threads):
            fits.append(Condenser(keep=300).fit(X, y))

    assert np.array_equal(fits[0].sample_indices_, fits[1].sample_indices_)
    assert np.array_equal(fits[0].predict_proba(X), fits[1].predict_proba(X))


def test_an_interruption_is_not_swallowed_by_the_teachers_network(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(MLPClassifier, "_backprop", interrupt)

    with threadpool_limits(1), pytest.raises(KeyboardInterrupt):
        Condenser().fit(*waveform(30))


def test_a_class_of_one_row_and_weights_far_apart_are_taken():
    X, y = waveform(150)
    y[0] = 3
    model = Condenser().fit(X, y, sample_weight=np.logspace(-150, 150, 150))

    assert set(y[model.sample_indices_]) == {0, 1, 2, 3}
    np.testing.assert_allclose(model.predict_proba(X).sum(axis=1), 1)


@pytest.mark.parametrize("classes", [2, 3, 30])
def test_one_row_of_each_class_is_learned(classes):
    X, y = np.random.default_rng(0).random((classes, 4)), np.arange(classes)

    assert Condenser().fit(X, y).predict(X).tolist() == y.tolist()


@pytest.mark.parametrize("rows", [4, 150])
def test_constant_columns_give_the_class_shares(rows):
    X = [[1.0, "same", None]] * rows
    model = Condenser().fit(X, np.arange(rows) % 2)

    np.testing.assert_allclose(model.predict_proba(X), 0.5, atol=0.1)


@pytest.mark.parametrize("is_numeric", [False, True])
@pytest.mark.parametrize("kept", [5, 40])
def test_the_gradient_matches_finite_differences(is_numeric, kept):
    X, y, nominal = awkward_table(4, 120)
    concept = IB1(nominal=np.flatnonzero(nominal), shuffle=False).fit(X, y).concept_
    values, rng = concept.stored.values, np.random.default_rng(0)
    lookup, table = lay_out(concept.schema, values)
    targets = rng.normal(size=(120, 1)) if is_numeric else softmax(rng.normal(size=(120, 3)), 1)
    examples = Examples(lookup.slots(concept.schema, values), targets, np.ones(120), is_numeric)
    model = Model.initial(table, examples, np.arange(kept), rng)
    start = [rng.normal(size=part.shape) / 3 for part in model.parameters]
    start[2][0] = 0  # The slot of unseen categories stays at zero.
    own = np.where(np.arange(120) < kept, np.arange(120), -1)

    def loss(parameters):
        vectors = replace(model, parameters=parameters).vectors()
        vote = Vote.in_training(embed(examples.slots, vectors), embed(model.kept, vectors), own)
        return examples.loss(vote.mean(parameters.scores + model.prior))

    gradient = replace(model, parameters=Parameters(*start)).gradient(examples, own)
    for at, part in enumerate(start):
        step = 1e-6 * rng.normal(size=part.shape) * (part != 0)
        up, down = (Parameters(*start[:at], part + s, *start[at + 1 :]) for s in (step, -step))
        assert (loss(up) - loss(down)) / 2 == pytest.approx((gradient[at] * step).sum(), rel=1e-3)
