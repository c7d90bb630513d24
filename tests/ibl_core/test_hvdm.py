import numpy as np
import pytest

import iblearn
from ibl_core import IB1, IB3, KNNRegressor
from ibl_core.errors import InputError
from ibl_core.registry import LEARNERS, build

TAKERS = [
    name
    for name, entry in LEARNERS.items()
    if entry.task == "classification" and "distance" in build(name).get_params()
]


def table(rows, seed):
    rng = np.random.default_rng(seed)
    X = np.c_[rng.normal(size=rows), rng.integers(12, size=rows), rng.integers(3, size=rows)]
    y = X[:, 1].astype(int) % 3
    X[rng.random(X.shape) < 0.05] = np.nan
    return X, y


def plain_hvdm(a, b, X, y):
    def shares(at, value):
        own = y[X[:, at] == value]
        return np.bincount(own, minlength=3) / max(len(own), 1)

    terms = [((a[0] - b[0]) / (4 * np.nanstd(X[:, 0]))) ** 2]
    terms += [((shares(at, a[at]) - shares(at, b[at])) ** 2).sum() for at in (1, 2)]
    return np.sqrt(np.where(np.isnan(a) | np.isnan(b), 1, terms).sum())


def test_distances_are_those_of_the_definition():
    (X, y), (queries, _) = table(80, 0), table(20, 1)
    queries[0, 1] = 99
    distances, rows = IB1(distance="hvdm", nominal=[1, 2]).fit(X, y).kneighbors(queries, 80)
    expected = [
        [plain_hvdm(q, X[r], X, y) for r in own] for q, own in zip(queries, rows, strict=True)
    ]
    np.testing.assert_allclose(distances, expected, atol=1e-9)


@pytest.mark.parametrize("name", TAKERS)
def test_every_learner_that_takes_it_learns(name):
    model = build(name, {"distance": "hvdm", "nominal": [1, 2]}).fit(*table(300, 0))
    assert model.score(*table(100, 1)) > 0.8
    assert model.n_features_in_ == 3


def test_what_it_cannot_do_is_refused(tmp_path):
    X, y = table(30, 0)
    with pytest.raises(InputError, match="all the rows at once"):
        IB3(distance="hvdm").partial_fit(X, y)
    with pytest.raises(InputError, match="needs classes"):
        KNNRegressor(distance="hvdm").fit(X, y)
    with pytest.raises(InputError, match="cannot be saved"):
        iblearn.save(IB1(distance="hvdm").fit(X, y), tmp_path / "c.parquet")
