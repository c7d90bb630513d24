"""Columns of number lists, and sparse matrices, given to the estimators."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.base import is_classifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from ibl_core import IB1, IB2, IB3, IB4, LVQ, VSM, KNNClassifier
from ibl_core.errors import InputError
from ibl_core.registry import LEARNERS, build
from ibl_core.search.exhaustive import all_distances

SCALINGS = pytest.mark.parametrize("scaling", ["robust", "range"])


def vectors(rows, length=6, seed=0):
    """Numbers of unlike spreads and centres, whose geometry a scale for each would change."""
    rng = np.random.default_rng(seed)
    matrix = rng.normal(size=(rows, length)) * np.geomspace(1, 0.05, length) + np.arange(length)
    return matrix, (matrix[:, 0] + matrix[:, 1] > 1).astype(int)


def table(matrix, gaps=(), **others):
    lists = [None if at in gaps else row for at, row in enumerate(matrix.tolist())]
    return pa.table({"v": pa.array(lists, pa.list_(pa.float64())), **others})


HOLDERS = {
    "list": table,
    "large_list": lambda m: table(m).cast(pa.schema({"v": pa.large_list(pa.float64())})),
    "fixed_size_list": lambda m: table(m).cast(pa.schema({"v": pa.list_(pa.float64(), 6)})),
    "sliced": lambda m: table(np.vstack([m, m]))[len(m) :],
    "polars List": lambda m: pl.DataFrame({"v": m.tolist()}),
    "polars Array": lambda m: pl.DataFrame({"v": m}),
    "pandas lists": lambda m: pd.DataFrame({"v": m.tolist()}),
    "pandas arrays": lambda m: pd.DataFrame({"v": list(m)}),
}


@SCALINGS
@pytest.mark.parametrize("hold", HOLDERS.values(), ids=HOLDERS)
def test_distances_are_euclidean_over_the_diagonal_of_the_bounding_box(hold, scaling):
    (matrix, y), (queries, _) = vectors(80), vectors(20, seed=1)
    model = IB1(scaling=scaling).fit(hold(matrix), y)
    distances, rows = model.kneighbors(hold(queries), 3)
    plain = cdist(queries, matrix)
    assert np.array_equal(rows, plain.argsort(axis=1)[:, :3])
    assert np.allclose(distances * np.linalg.norm(np.ptp(matrix, axis=0)), np.sort(plain)[:, :3])
    assert (model.n_features_in_, model.feature_names_in_.tolist()) == (1, ["v"])


def test_without_scaling_distances_are_plain():
    matrix, y = vectors(40)
    distances, _ = KNNClassifier(scale=False).fit(table(matrix), y).kneighbors(table(matrix), 2)
    assert np.allclose(distances, np.sort(cdist(matrix, matrix))[:, :2])


@SCALINGS
def test_ib2_stores_the_rows_that_plain_euclidean_distance_would(scaling):
    matrix, y = vectors(1500, 24)
    kept = [0]
    for row in range(1, len(y)):
        if y[kept[cdist(matrix[[row]], matrix[kept]).argmin()]] != y[row]:
            kept.append(row)
    model = IB2(scaling=scaling, shuffle=False).fit(table(matrix), y)
    assert model.sample_indices_.tolist() == kept


@SCALINGS
@pytest.mark.parametrize("size", [1, 7])
def test_batch_size_makes_no_difference_even_if_the_first_vectors_are_missing(scaling, size):
    matrix, y = vectors(70)
    X = table(matrix, {0, 1, 2, 40}, size=matrix[:, 0] ** 3, colour=np.array(["a", "b"])[y])
    X = X.select(["size", "v", "colour"])
    whole, parts = (IB3(scaling=scaling, shuffle=False) for _ in range(2))
    for start in range(0, len(y), size):
        parts.partial_fit(X[start : start + size], y[start : start + size])
    assert np.array_equal(whole.fit(X, y).stored_indices_, parts.stored_indices_)
    assert np.array_equal(whole.kneighbors(X)[0], parts.kneighbors(X)[0])


@pytest.mark.parametrize("missing", ["one", "farthest"])
def test_a_missing_vector_is_one_from_any_other_and_the_search_stays_exact(missing):
    matrix, y = vectors(700, 20)
    X = table(matrix, set(range(0, 700, 9)), size=matrix[:, 0])
    model = IB1(missing=missing, scaling="range", shuffle=False).fit(X, y)
    assert model.kneighbors(X[:1])[0].item() == pytest.approx(1)
    values = model.concept_.stored.values
    every = all_distances(model.concept_.metric, values, np.ascontiguousarray(values.T))
    assert np.allclose(model.kneighbors(X, 3)[0] ** 2, np.sort(every)[:, :3])


def test_a_long_vector_of_noise_does_not_drown_a_number_beside_it():
    rng = np.random.default_rng(0)
    size = rng.normal(size=400)
    X = table(1000 * rng.normal(size=(400, 200)), size=size)
    assert IB1().fit(X[:300], size[:300] > 0).score(X[300:], size[300:] > 0) > 0.85


@pytest.mark.parametrize("learner", [IB4, VSM])
def test_a_vector_learns_one_weight(learner):
    matrix, y = vectors(200)
    model = learner().fit(table(matrix, noise=np.random.default_rng(1).random(200)), y)
    assert len(set(model.concept_.metric.weight[:6])) == 1
    assert model.weights_[0] > model.weights_[1]


def test_prototypes_are_in_the_vectors_own_units():
    matrix, y = vectors(200)
    stored = LVQ(per_class=1, epochs=1, learning_rate=1e-12).fit(table(matrix), y).concept_.stored
    assert np.allclose(cdist(stored.values, matrix).min(axis=1), 0)


@pytest.mark.slow
@pytest.mark.parametrize("name", [*LEARNERS, "hvdm"])
def test_every_learner_takes_a_vector_as_one_attribute(name):
    matrix, y = vectors(120)
    X = table(matrix, {5}, flag=np.arange(120) % 2 == 0)
    model = VSM(distance="hvdm") if name == "hvdm" else build(name, {})
    model.set_params(**{"keep": 60} if "keep" in model.get_params() else {})
    predicted = model.fit(X, y if is_classifier(model) else 1.0 * y).predict(X)
    assert name == "majority" or ((predicted > 0.5) == y).mean() > 0.6
    assert model.feature_names_in_.tolist() == ["v", "flag"]
    assert len(getattr(model, "weights_", "vf")) == 2 + (name == "hvdm")


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([[1.0, 2.0]], "'v' had 6 numbers in each row in training, but now has a row of 2"),
        ([[1.0] * 6, []], "now has a row of 0"),
        ([1.5], "'v' had 6 numbers in each row in training, but now holds double"),
        ([[np.inf] * 6], "'v' holds inf"),
    ],
)
def test_other_cells_than_in_training_are_refused(cells, message):
    matrix, y = vectors(10)
    with pytest.raises(InputError, match=message):
        IB1().fit(table(matrix), y).predict(pa.table({"v": cells}))


def test_ragged_lists_are_refused():
    with pytest.raises(InputError, match="'v' holds lists of 1 and 2 numbers"):
        IB1().fit(pa.table({"v": [[1], [1, 2]]}), [0, 1])


def test_a_one_hot_encoder_can_come_first():
    X = np.random.default_rng(0).integers(12, size=(100, 3)).astype(str)
    y = X[:, 0] < "5"
    of_sparse, of_dense = (
        make_pipeline(OneHotEncoder(sparse_output=flag), IB2()).fit(X, y) for flag in (True, False)
    )
    assert np.array_equal(of_sparse.predict_proba(X), of_dense.predict_proba(X))


def test_a_sparse_matrix_is_resampled_as_one():
    matrix, y = vectors(30)
    kept, _ = (model := IB2()).fit_resample(sparse.coo_matrix(matrix), y)
    assert np.array_equal(kept.toarray(), matrix[model.sample_indices_])


def test_a_sparse_matrix_too_large_to_make_dense_is_refused():
    with pytest.raises(InputError, match=r"80\.0 GB\. The limit is 100,000,000 cells"):
        IB1().fit(sparse.eye(100_000), np.arange(100_000) % 2)
