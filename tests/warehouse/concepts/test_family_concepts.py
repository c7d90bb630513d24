"""Every learner that keeps rows or prototypes survives a concept file."""

from typing import ClassVar

import numpy as np
import pyarrow.parquet as pq
import pytest

import iblearn
from ibl_core import IB4, LMNN, VSM, KNNClassifier
from ibl_core.errors import InputError
from ibl_core.learners.base import ConceptClassifier
from ibl_core.registry import LEARNERS, Entry, build
from ibl_core.state import Declared
from tests.awkward import awkward_table

pytestmark = pytest.mark.slow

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
            iblearn.save(model, tmp_path / "concept.parquet")
        return

    iblearn.save(model, tmp_path / "concept.parquet")

    assert np.array_equal(iblearn.load(tmp_path / "concept.parquet").predict(X), model.predict(X))


@pytest.mark.parametrize(
    ("learner", "change"),
    [
        (IB4, {"class_weights": np.ones((2, 1))}),
        (IB4, {"class_rows": np.ones((2, 1), bool)}),
        (IB4, {"class_rows": None}),
        (LMNN, {"projection": np.ones((2, 9))}),
        (LMNN, {"projection": 3}),
        (VSM, {"kernel_width": -1.0}),
        (VSM, {"kernel_width": "wide"}),
        (KNNClassifier, {"kernel_width": 1.0}),
    ],
)
def test_parts_that_do_not_fit_are_refused(learner, change, tmp_path):
    X = np.random.default_rng(0).random((60, 3))
    model = learner().fit(X, X[:, 0] > 0.5)
    model.concept_ = model.concept_.with_state(**change)
    iblearn.save(model, tmp_path / "concept.parquet")

    with pytest.raises(InputError, match=r"damaged|does not know"):
        iblearn.load(tmp_path / "concept.parquet")


class CategoryVectors(ConceptClassifier):
    """Keeps the first two rows, and places a row at the sum of its categories' numbers."""

    _state: ClassVar = {"vectors": Declared(("category", 1))}

    @staticmethod
    def _embed(concept, values):
        places = (values + concept.schema.category_starts[:-1]).astype(int)
        return (concept.state["vectors"][places] * (values >= 0)[..., None]).sum(axis=1)

    def _learn(self, concept, rows):
        vectors = np.array([[1.0], [9], [0], [7], [0], [0], [-4]])
        return concept.having_seen(rows).holding(rows.take([0, 1])).with_state(vectors=vectors)


def test_state_by_category_follows_the_categories_that_a_file_keeps(tmp_path, monkeypatch):
    monkeypatch.setattr(CategoryVectors, "__module__", "ibl_core.own")
    monkeypatch.setitem(LEARNERS, "own", Entry("own", "own.CategoryVectors", ""))
    monkeypatch.setattr(Entry, "load", lambda *_: CategoryVectors)
    X = [["ant", "up"], ["bee", "up"], ["secret", "hidden"], ["cow", "down"]]
    model = CategoryVectors().fit(X, [0, 1, 0, 1])

    iblearn.save(model, tmp_path / "concept.parquet")

    loaded = iblearn.load(tmp_path / "concept.parquet")
    assert loaded.concept_.state["vectors"].ravel().tolist() == [1, 9, 7, 0, -4]
    assert loaded.kneighbors(X)[0].ravel().tolist() == pytest.approx([0, 0, 1, 2])
    description = str(pq.read_metadata(tmp_path / "concept.parquet").metadata)
    assert "cow" in description
    assert "secret" not in description
