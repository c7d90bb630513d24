"""Every learner that keeps rows or prototypes survives a concept file."""

from dataclasses import replace

import numpy as np
import pytest

from ibl_core import IB4, LMNN, VSM, KNNClassifier
from ibl_core.errors import InputError
from ibl_core.registry import LEARNERS, build
from iblearn.warehouse import concepts
from tests.awkward import awkward_table

SETTINGS = [(name, {}) for name in LEARNERS] + [
    ("knn", {"metric": metric, "scale": False, "weights": "distance"})
    for metric in ("euclidean", "manhattan", "hamming")
]


@pytest.mark.parametrize(("name", "params"), SETTINGS)
@pytest.mark.parametrize("seed", [2, 4, 9])
def test_it_predicts_as_before_or_is_refused_for_keeping_nothing(name, params, seed, tmp_path):
    X, y, nominal = awkward_table(seed, 260)
    model = build(name, {"nominal": np.flatnonzero(nominal), **params}).fit(X[:200], y[:200])
    if not len(model.concept_.stored):
        with pytest.raises(InputError, match="keeps no rows"):
            concepts.save(model, tmp_path / "concept.parquet")
        return

    concepts.save(model, tmp_path / "concept.parquet")

    assert np.array_equal(concepts.load(tmp_path / "concept.parquet").predict(X), model.predict(X))


@pytest.mark.parametrize(
    ("learner", "change"),
    [
        (IB4, {"class_weights": np.ones((2, 1))}),
        (IB4, {"class_rows": np.ones((2, 1), bool)}),
        (IB4, {"class_rows": None}),
        (LMNN, {"projection": np.ones((2, 9))}),
        (LMNN, {"projection": 3}),
        (VSM, {"kernel_width": -1.0}),
        (KNNClassifier, {"kernel_width": "wide"}),
    ],
)
def test_parts_that_do_not_fit_are_refused(learner, change, tmp_path):
    X = np.random.default_rng(0).random((60, 3))
    model = learner().fit(X, X[:, 0] > 0.5)
    model.concept_ = replace(model.concept_, **change)
    concepts.save(model, tmp_path / "concept.parquet")

    with pytest.raises(InputError, match=r"damaged|without `class_rows`"):
        concepts.load(tmp_path / "concept.parquet")
